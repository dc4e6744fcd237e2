//! What the steps of one scenario share.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use futures::future::LocalBoxFuture;

use super::ground::Ground;
use super::history::History;
use super::real_client::Outcome;
use super::settle::CaughtUp;
use super::traffic::Traffic;
use super::{settle, shipping};
use crate::lab::topology::{Library, Topology};
use crate::net::client::{Exchange, Response};
use crate::objects::reference::Reference;
use crate::run::Attachment;
use crate::support::pressure::{CpuPressure, Starvation};
use crate::support::wait::Timer;
use crate::support::{Text, wait};

/// One scenario's state. A step of your own gets it, and can run other steps on it.
pub struct World {
    pub(crate) library: Library,
    /// As the steps have edited it.
    pub(crate) topology: Topology,
    pub(crate) ground: Ground,
    pub(crate) traffic: Traffic,
    pub(crate) history: History,
    /// How long an assertion waits.
    pub(crate) timeout: Duration,
    /// How long the lab may take over a change, such as a rollout. A step can make it longer, and never shorter.
    pub(crate) change_timeout: Duration,
    pub(crate) caught_up: Cell<CaughtUp>,
    /// The revision of each Certificate that the ingress has had its time to load.
    pub(crate) settled_revisions: RefCell<Vec<(Reference, u64)>>,
    pub(crate) pressure: Rc<CpuPressure>,
    /// Why the scenario gets no verdict, once a request was lost on a starved machine.
    starved: OnceCell<String>,
    /// When the last change began, by the ground's clock. What a balancer recorded earlier is not evidence.
    pub(crate) change_began_ms: u64,
    /// It runs from the end of the last change, for as long as a controller gets to act on it.
    pub(crate) reaction: Timer,
    /// What must still hold when the last step has run.
    pub(crate) final_checks: Vec<Deferred>,
    pub(crate) undos: Vec<Deferred>,
    pub(crate) steps: Rc<dyn StepRunner>,
    state: HashMap<TypeId, Box<dyn Any>>,
}

pub type Deferred = Box<dyn for<'a> FnOnce(&'a mut World) -> LocalBoxFuture<'a, Result<()>>>;

/// Runs a step by its line. The vocabulary does, and it lies in a higher layer.
pub trait StepRunner {
    fn run<'a>(&'a self, world: &'a mut World, line: &'a str, attachment: Attachment)
    -> LocalBoxFuture<'a, Result<()>>;

    /// Before the scenario's first step, lets a step begin to watch what it will speak of.
    fn prepare<'a>(&'a self, world: &'a mut World, line: &'a str) -> LocalBoxFuture<'a, Result<()>>;
}

impl World {
    /// Runs a step that takes no table or doc string, written without its Given, When or Then.
    ///
    /// # Errors
    /// If there is no such step, or it fails.
    pub async fn run(&mut self, line: &str) -> Result<()> {
        self.run_with(line, Attachment::None).await
    }

    /// Runs a step that takes a table of names and values.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub async fn run_with_table(
        &mut self,
        line: &str,
        rows: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<()> {
        let rows = rows.into_iter().map(|(name, value)| vec![name.into(), value.into()]);
        self.run_with(line, Attachment::Table(rows.collect())).await
    }

    /// Runs a step that takes a doc string.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub async fn run_with_doc_string(&mut self, line: &str, text: &str) -> Result<()> {
        self.run_with(line, Attachment::DocString(Text::new("(doc string)", text))).await
    }

    /// The scenario's value of this type, made when it is first asked for. Use a type of your own.
    pub fn state<T: Default + 'static>(&mut self) -> &mut T {
        let value = self.state.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        value.downcast_mut().expect("it is filed under its type")
    }

    /// The answer to the last sending of the request that steps speak of. `None` if there is none, or it failed.
    pub fn last_response(&self) -> Option<Response> {
        self.traffic.last_exchange()?.result.ok()
    }

    /// Repeats `look` until it succeeds, for as long as assertions wait. Its error says what it saw instead.
    ///
    /// # Errors
    /// With `what` and the last error, if the time runs out.
    pub async fn eventually<T>(&mut self, what: &str, mut look: impl AsyncFnMut(&mut Self) -> Result<T>) -> Result<T> {
        wait::eventually(what, self.timeout, async || look(self).await).await
    }

    /// Repeats `look` about once a second for the whole window.
    ///
    /// # Errors
    /// As soon as `look` fails.
    pub async fn throughout(
        &mut self,
        what: &str,
        window: Duration,
        mut look: impl AsyncFnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        wait::throughout(what, window, async || look(self).await).await
    }

    /// Runs `undo` when the scenario ends, however it ends, while its namespace is still there. The last one registered
    /// runs first, and one that fails or panics fails the scenario. Register it before you make the change.
    pub fn will_undo(&mut self, undo: impl AsyncFnOnce(&mut Self) -> Result<()> + 'static) {
        self.undos.push(deferred(undo));
    }

    /// The scenario's namespace, if it runs in a cluster.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.ground.cluster().ok()?.tenant.namespace())
    }

    /// The lab's kubeconfig, if the scenario runs in a cluster.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        Some(self.ground.cluster().ok()?.lab().folder.kubeconfig())
    }

    pub(crate) fn new(
        library: Library,
        steps: Rc<dyn StepRunner>,
        ground: Ground,
        timeout: Duration,
        pressure: Rc<CpuPressure>,
    ) -> Self {
        let (topology, traffic, caught_up, final_checks, undos, state) = Default::default();
        Self {
            library,
            topology,
            ground,
            traffic,
            history: History::default(),
            timeout,
            change_timeout: timeout,
            caught_up,
            settled_revisions: RefCell::default(),
            pressure,
            starved: OnceCell::new(),
            change_began_ms: 0,
            reaction: Timer::started(Duration::ZERO),
            final_checks,
            undos,
            steps,
            state,
        }
    }

    /// Why the scenario gets no verdict, once that is known. No step that expects an error can swallow it.
    pub(crate) fn reason_not_run(&self) -> Option<&str> {
        self.ground.reason_not_run().or(self.starved.get().map(String::as_str))
    }

    pub(crate) fn starvation_behind(&self, exchange: &Exchange) -> Option<Starvation> {
        let [from, to] = [exchange.started_ms, exchange.ended_ms].map(|ms| UNIX_EPOCH + Duration::from_millis(ms));
        self.pressure.starvation(from, to)
    }

    /// The scenario gets no verdict if some of these requests failed, and starvation may be behind each failure.
    pub(crate) fn ensure_not_lost_to_starvation<'a>(
        &self,
        outcomes: impl IntoIterator<Item = &'a Outcome>,
    ) -> Result<()> {
        let mut reason = None;
        for failed in outcomes.into_iter().filter(|outcome| !outcome.is_success) {
            match self.starvation_behind(&failed.exchange).filter(|_| failed.is_lost()) {
                Some(starvation) => reason = Some(format!("a request got {} while {starvation}", failed.summary())),
                None => return Ok(()),
            }
        }
        reason.map_or(Ok(()), |reason| Err(wait::hopeless(self.starved.get_or_init(|| reason))))
    }

    pub(crate) async fn run_with(&mut self, line: &str, attachment: Attachment) -> Result<()> {
        self.steps.clone().run(self, line, attachment).await
    }

    pub(crate) fn existing_state<T: 'static>(&self) -> Option<&T> {
        self.state.get(&TypeId::of::<T>())?.downcast_ref()
    }

    pub(crate) fn check_at_end(&mut self, check: impl AsyncFnOnce(&mut Self) -> Result<()> + 'static) {
        self.final_checks.push(deferred(check));
    }

    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
        self.change_timeout = self.change_timeout.max(timeout);
        if let Ground::Cluster(cluster) = &mut self.ground {
            cluster.tenant.timeout = self.change_timeout;
        }
    }

    /// Makes the lab, or the loopback balancer, match the topology as it now stands.
    pub(crate) async fn deploy(&mut self) -> Result<()> {
        self.caught_up.set(CaughtUp::No);
        self.ground.deploy(&self.topology).await?;
        if self.ground.cluster().is_ok_and(|cluster| cluster.holds_back_names()) {
            settle::for_traffic(self).await?;
            self.ground.cluster_mut()?.release_names().await?;
        }
        shipping::move_hosts(self).await
    }

    pub(crate) async fn redeploy(&mut self) -> Result<()> {
        if self.ground.deployed().is_some() { self.deploy().await } else { Ok(()) }
    }
}

fn deferred(work: impl AsyncFnOnce(&mut World) -> Result<()> + 'static) -> Deferred {
    Box::new(move |world| Box::pin(work(world)))
}
