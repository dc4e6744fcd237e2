//! Starts fewer scenarios while the CPU is under pressure.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::support::pressure::CpuPressure;
use crate::support::wait::Timer;

pub struct Gate {
    /// So many scenarios may run whatever the pressure is.
    floor: usize,
    running: Rc<Cell<usize>>,
    /// It runs after the pressure was high. Meanwhile scenarios start one by one, and not all that have waited at once.
    caution: Cell<Timer>,
    since_start: Cell<Timer>,
    /// Held by the scenario that is next.
    queue: tokio::sync::Mutex<()>,
}

/// A scenario's place among those that run.
pub struct Permit(Rc<Cell<usize>>);

impl Gate {
    pub fn new(jobs: usize) -> Self {
        let [caution, since_start] = [(); 2].map(|()| Cell::new(Timer::started(Duration::ZERO)));
        Self {
            floor: jobs.div_ceil(4),
            caution,
            since_start,
            running: Rc::default(),
            queue: tokio::sync::Mutex::default(),
        }
    }

    /// `held_back` is told the pressure and the number of running scenarios, whenever this one has to wait.
    pub async fn enter(&self, pressure: &CpuPressure, held_back: impl Fn(u8, usize)) -> Permit {
        let _turn = self.queue.lock().await;
        while self.running.get() >= self.floor {
            if let Some(percent) = pressure.high() {
                held_back(percent, self.running.get());
                self.caution.set(Timer::started(CAUTION));
            } else if pressure.is_known() && (self.caution.get().has_elapsed() || self.since_start.get().has_elapsed())
            {
                break;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        self.since_start.set(Timer::started(TIME_TO_SHOW));
        self.running.update(|count| count + 1);
        Permit(self.running.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

const CAUTION: Duration = Duration::from_mins(1);
/// How long a new scenario takes to show in the pressure.
const TIME_TO_SHOW: Duration = Duration::from_secs(2);
