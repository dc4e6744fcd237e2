//! A scenario's turn at the names that all scenarios share: literal hosts, other namespaces and cluster-wide objects.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::OwnedMutexGuard;

use super::baseline::Baseline;
use super::cleanup::{self, Removal};
use super::ledger::Ledger;
use super::notes::Notes;
use crate::lab::Lab;

/// One lock serves all such names, so that two scenarios can never wait for each other.
pub struct SharedNames {
    baseline: Rc<Baseline>,
    turn: Option<OwnedMutexGuard<()>>,
    waited: Duration,
    /// From then on, all that has a shared name is this scenario's or the lab's.
    pub(super) held_since: Option<Instant>,
}

impl SharedNames {
    pub(super) fn new(baseline: Rc<Baseline>) -> Self {
        Self { baseline, turn: None, waited: Duration::ZERO, held_since: None }
    }

    /// How long the scenario has waited for its turn.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    pub(super) fn forget_wait(&mut self) {
        self.waited = Duration::ZERO;
    }

    /// Waits for the turn, and then removes the kept scenarios that had shared names.
    pub(super) async fn hold(&mut self, lab: &Lab, ledger: &mut Ledger, notes: &mut Notes) -> Result<()> {
        if self.turn.is_some() {
            return Ok(());
        }
        let asked = Instant::now();
        self.turn = Some(lab.shared_names.clone().lock_owned().await);
        self.waited += asked.elapsed();
        ledger.write(|entries| entries.holds_shared_names = true)?;
        for earlier in Ledger::all_in(lab.folder.path())? {
            let entries = earlier.entries();
            if entries.is_kept && entries.holds_shared_names {
                cleanup::remove(lab, entries, Removal::Everything).await?;
                earlier.close()?;
                notes.insert(format!(
                    "removed the kept namespace {}, because its scenario used names that the whole lab shares",
                    entries.namespace
                ));
            }
        }
        self.held_since = Some(Instant::now());
        Ok(())
    }

    /// Puts the shared objects back as the baseline has them, and ends the turn.
    pub(super) async fn release(
        &mut self,
        lab: &Lab,
        ledger: &mut Ledger,
        notes: &mut Notes,
        removal: Removal,
    ) -> Result<()> {
        // Another scenario that has the turn has objects of its own among the shared ones, and compares at its end.
        let Some(_turn) = self.turn.take().or_else(|| lab.shared_names.clone().try_lock_owned().ok()) else {
            return Ok(());
        };
        ledger.write(|entries| entries.is_kept = removal == Removal::Nothing)?;
        let (restored, new) = cleanup::restore_shared(lab, &self.baseline).await?;
        notes.extend(restored);
        ledger.write(|entries| entries.objects.extend(new.clone()))?;
        if removal != Removal::Nothing {
            cleanup::delete_all(&lab.kubernetes, &new).await?;
            notes.extend(
                new.iter().map(|at| format!("removed {at}, which had appeared among the lab's shared objects")),
            );
        }
        Ok(())
    }
}
