//! Starts fewer scenarios while the CPU is under pressure.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::support::pressure::CpuPressure;

pub struct Gate {
    /// So many scenarios may run whatever the pressure is.
    floor: usize,
    running: Rc<Cell<usize>>,
    /// Held by the scenario that is next.
    queue: tokio::sync::Mutex<()>,
}

/// A scenario's place among those that run.
pub struct Permit(Rc<Cell<usize>>);

impl Gate {
    pub fn new(jobs: usize) -> Self {
        Self { floor: jobs.div_ceil(4), running: Rc::default(), queue: tokio::sync::Mutex::default() }
    }

    /// `held_back` is told the pressure and the number of running scenarios, whenever this one has to wait.
    pub async fn enter(&self, pressure: &CpuPressure, held_back: impl Fn(u8, usize)) -> Permit {
        let _turn = self.queue.lock().await;
        let mut has_waited = false;
        while let Some(percent) = pressure.high().filter(|_| self.running.get() >= self.floor) {
            held_back(percent, self.running.get());
            has_waited = true;
            tokio::time::sleep(PAUSE).await;
        }
        self.running.update(|count| count + 1);
        let permit = Permit(self.running.clone());
        if has_waited {
            // Otherwise all that have waited would start at once.
            tokio::time::sleep(PAUSE).await;
        }
        permit
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

const PAUSE: Duration = Duration::from_millis(250);
