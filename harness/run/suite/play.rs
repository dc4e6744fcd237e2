//! One scenario from its first step to its clean-up, and its result.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;

use super::Case;
use super::sharing::Effect;
use crate::net::client::now_ms;
use crate::run::report::{ScenarioResult, Status, StepResult};
use crate::run::scenario::cleanup::Removal;
use crate::run::scenario::losses::Losses;
use crate::run::scenario::timeline::Timeline;
use crate::run::scenario::traffic_report::TrafficReport;
use crate::run::scenario::{Ground, World, evidence, handover};
use crate::run::steps::{are_all_issued, count_revisions};
use crate::support::Secrets;
use crate::support::wait::is_timeout;

pub struct Play {
    case: Case,
    world: World,
    result: ScenarioResult,
    secrets: Secrets,
    /// For each of the world's final checks, the step that asked for it.
    asked_by: Vec<usize>,
    next_step: usize,
    step_began: SystemTime,
    /// `None` until the background of a scenario that may share its install has ended.
    install: Option<Install>,
}

/// What is known of an install that scenarios may share.
#[derive(Clone)]
struct Install {
    /// The name of the scenario that made it.
    maker: String,
    /// No Certificate was still being issued when the background had ended. Otherwise a scenario's change would meet
    /// that issuance if the scenario ran alone, and would miss it here.
    was_ready: bool,
}

/// A world that a scenario has left for the next.
pub struct Leftover(World, Option<Install>);

/// A step that failed, and why.
pub struct Failure(usize, anyhow::Error);

#[derive(Debug, thiserror::Error)]
#[error("a panic: {0}")]
struct Panic(String);

impl Play {
    pub fn new(case: Case, world: World) -> Self {
        let result = ScenarioResult { started_ms: now_ms(), ..as_written(&case) };
        Self {
            secrets: case.secrets.clone(),
            case,
            world,
            result,
            asked_by: Vec::new(),
            next_step: 0,
            step_began: SystemTime::now(),
            install: None,
        }
    }

    /// The steps that made the install are not run again.
    pub fn after(Leftover(mut world, install): Leftover, case: Case, timeout: Duration) -> Result<Self> {
        let (install, sharing) = install.zip(case.sharing.clone()).context("the install cannot be shared")?;
        handover::begin(&mut world, case.is_alone(), timeout)?;
        let mut play = Self::new(case, world);
        play.next_step = sharing.setup;
        play.result.steps[..sharing.setup].iter_mut().for_each(|step| step.status = Status::Passed);
        play.result.notes.push(format!("ran on the install of \"{}\"", install.maker));
        Ok(Self { install: Some(install), ..play })
    }

    /// Runs the next step. After the last come the checks that steps have left for the end.
    pub async fn step(&mut self) -> Result<(), Failure> {
        let (index, started, waited) = (self.next_step, Instant::now(), self.waited());
        self.step_began = SystemTime::now();
        if index == 0 {
            self.begin().await?;
        }
        let line = &self.case.lines[index];
        let written = format!("{} {}", line.step.keyword.trim(), line.step.value);
        self.world.history.begin_step(written, self.world.change_began_ms);
        let outcome = caught(self.world.run_with(&line.step.value, line.attachment.clone())).await;
        self.result.steps[index].duration_ms =
            started.elapsed().saturating_sub(self.waited() - waited).as_millis() as u64;
        outcome.map_err(|error| Failure(index, error))?;
        if let Some(reason) = self.world.reason_not_run() {
            return Err(Failure(index, anyhow!("{reason}")));
        }
        self.result.steps[index].status = Status::Passed;
        self.asked_by.resize(self.world.final_checks.len(), index);
        self.next_step += 1;
        self.note_install().await;
        if self.next_step == self.case.lines.len() {
            for (check, index) in std::mem::take(&mut self.world.final_checks).into_iter().zip(self.asked_by.clone()) {
                caught(check(&mut self.world)).await.map_err(|error| Failure(index, error))?;
            }
            caught(self.world.ground.ensure_verdict_is_valid()).await.map_err(|error| Failure(index, error))?;
            self.result.status = Status::Passed;
        }
        Ok(())
    }

    pub fn fail(&mut self, Failure(index, error): Failure) {
        let starvation =
            self.world.pressure.starvation(self.step_began, SystemTime::now()).filter(|_| is_timeout(&error));
        let starved = starvation.map(|starvation| format!("the step ran out of time while {starvation}\n{error:#}"));
        if let Some(reason) = self.world.reason_not_run().or(starved.as_deref()) {
            self.result.explanation = vec![format!("{}:{}: {reason}", self.case.file, self.result.steps[index].line)];
            return;
        }
        self.result.steps[index].status = Status::Failed;
        self.result.steps[index].error = Some(format!("{error:#}"));
        self.result.status = Status::Failed;
    }

    pub fn has_failed(&self) -> bool {
        self.result.status == Status::Failed
    }

    pub fn has_passed(&self) -> bool {
        self.result.status == Status::Passed
    }

    /// Whether the next scenario of the sequence may have the install. If so, call [`Self::into_result`] without
    /// [`Self::close`].
    pub async fn can_hand_over_to(&mut self, next: &Case) -> bool {
        let (Some(install), Some(own), Some(next)) = (&self.install, &self.case.sharing, &next.sharing) else {
            return false;
        };
        // A check that a step of the install has left for the end would not run again.
        let has_left_a_check = self.asked_by.iter().any(|step| *step < own.setup);
        let is_fit = own.effect != Effect::Changes && (install.was_ready || next.effect == Effect::Observes);
        if !self.has_passed() || has_left_a_check || !is_fit {
            return false;
        }
        let prepare = async {
            // The next scenario must not take this one's renewal for its own.
            ensure!(are_all_issued(&self.world).await?, "a certificate is being issued");
            count_revisions(&mut self.world).await?;
            handover::finish(&mut self.world).await
        };
        caught(prepare).await.is_ok()
    }

    /// Records the traffic, and after a failure the evidence, while the scenario's objects are still there.
    pub async fn look_back(&mut self, out: &Path) {
        self.note_applied_secrets();
        let looked = async {
            self.result.timeline = Timeline::of(&self.world).await;
            self.result.traffic = TrafficReport::of(&self.world).await;
            if self.result.status != Status::Failed {
                return Ok(());
            }
            let error = self.result.failed_step().and_then(|step| step.error.clone()).unwrap_or_default();
            self.result.losses = Losses::behind(&self.world, &error).await;
            evidence::add_live_secrets(&self.world, &mut self.secrets).await;
            let explanation = evidence::explain(&self.world, &self.result.traffic).await;
            (self.result.diagnosis, self.result.explanation) = (explanation.diagnosis, explanation.lines);
            // A wait that a crash has ended says so already.
            self.result.explanation.retain(|line| !line.contains('\n') || !error.contains(line));
            let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
            let words: String = self.secrets.redact(&self.case.name).chars().take(50).map(letter).collect();
            let folder = format!("evidence/{words}-{:04x}", fastrand::u16(..));
            evidence::save(&self.world, &self.secrets, &out.join(&folder)).await?;
            self.result.evidence = Some(folder);
            Ok(())
        };
        if let Err(error) = caught(looked).await {
            self.fail_after_the_steps(format!("the evidence cannot be saved: {error:#}"));
        }
    }

    /// Runs what users' steps have registered, each whatever became of the others.
    pub async fn undo(&mut self) {
        while let Some(undo) = self.world.undos.pop() {
            if let Err(error) = caught(undo(&mut self.world)).await {
                self.fail_after_the_steps(format!("a step's undo failed: {error:#}"));
            }
        }
    }

    /// After an error the lab cannot be trusted.
    pub async fn close(&mut self, removal: Removal) -> Result<()> {
        self.world.traffic.streams.clear();
        if let (Ground::Cluster(cluster), Removal::Nothing) = (&self.world.ground, removal) {
            self.result.notes.push(format!("kept the namespace {}", cluster.tenant.namespace()));
        }
        let closed = caught(self.world.ground.close(removal)).await;
        // On loopback, closing fails only if one of the balancer's tasks has panicked.
        match closed {
            Err(error) if error.is::<Panic>() || self.world.ground.loopback().is_ok() => {
                self.fail_after_the_steps(format!("the clean-up failed: {error:#}"));
                Err(error)
            }
            other => other,
        }
    }

    pub fn into_result(mut self) -> (ScenarioResult, Leftover) {
        self.note_applied_secrets();
        let notes = match &self.world.ground {
            Ground::Cluster(cluster) => &cluster.tenant.notes,
            Ground::Loopback(loopback) => &loopback.notes,
        };
        self.result.notes.splice(0..0, notes.lines().cloned());
        self.result.notes.extend(self.world.traffic.notes.take());
        let waited = self.waited();
        if waited.as_secs() > 0 {
            self.result.notes.push(format!(
                "waited {} s for its turn at the shared names, such as real host names; its time leaves that out",
                waited.as_secs()
            ));
        }
        self.result.waited_ms = waited.as_millis() as u64;
        self.result.duration_ms = now_ms().saturating_sub(self.result.started_ms + self.result.waited_ms);
        (redacted(self.result, &self.secrets), Leftover(self.world, self.install))
    }

    async fn note_install(&mut self) {
        let ends_background = self.case.sharing.as_ref().is_some_and(|it| it.background.len() == self.next_step);
        if ends_background && self.install.is_none() {
            let was_ready = are_all_issued(&self.world).await.unwrap_or(false);
            self.install = Some(Install { maker: self.case.name.clone(), was_ready });
        }
    }

    fn waited(&self) -> Duration {
        self.world.ground.cluster().map(|cluster| cluster.tenant.shared_names.waited()).unwrap_or_default()
    }

    async fn begin(&mut self) -> Result<(), Failure> {
        caught(self.world.ground.open()).await.map_err(|error| Failure(0, error))?;
        let steps = self.world.steps.clone();
        for (index, line) in self.case.lines.iter().enumerate() {
            caught(steps.prepare(&mut self.world, &line.step.value)).await.map_err(|error| Failure(index, error))?;
        }
        Ok(())
    }

    fn fail_after_the_steps(&mut self, cause: String) {
        self.result.status = Status::Failed;
        self.result.explanation.push(cause);
    }

    fn note_applied_secrets(&mut self) {
        if let Ground::Cluster(cluster) = &self.world.ground {
            self.secrets.extend(&cluster.objects.secrets);
        }
    }
}

pub fn not_run(case: &Case) -> ScenarioResult {
    redacted(as_written(case), &case.secrets)
}

fn as_written(case: &Case) -> ScenarioResult {
    let steps = case.lines.iter().map(|line| StepResult {
        keyword: line.step.keyword.trim().to_owned(),
        text: line.step.value.clone(),
        line: line.step.position.line,
        rows: line.attachment.rows().to_vec(),
        doc_string: line.attachment.doc_string().map(str::to_owned),
        ..StepResult::default()
    });
    let Case { feature, file, line, name, tags, needs_cluster, .. } = case.clone();
    let (provider, steps) = (case.topology.provider, steps.collect());
    ScenarioResult { feature, file, line, name, tags, needs_cluster, provider, steps, ..ScenarioResult::default() }
}

fn redacted(mut result: ScenarioResult, secrets: &Secrets) -> ScenarioResult {
    let of_steps = result.steps.iter_mut().flat_map(|step| {
        [&mut step.text]
            .into_iter()
            .chain(&mut step.error)
            .chain(&mut step.doc_string)
            .chain(step.rows.iter_mut().flatten())
    });
    let of_paths = result.traffic.paths.iter_mut().flat_map(|path| [&mut path.url, &mut path.outcome]);
    let of_timeline = result.timeline.iter_mut().flat_map(Timeline::texts_mut);
    let of_traffic = of_paths.chain(of_timeline).chain(result.losses.iter_mut().flat_map(Losses::texts_mut));
    for text in
        of_steps.chain(of_traffic).chain(&mut result.diagnosis).chain(&mut result.explanation).chain(&mut result.notes)
    {
        *text = secrets.redact(text);
    }
    result
}

/// Cucumber silences the panic hook during a run, so a panic that is not caught here goes unseen.
async fn caught(work: impl Future<Output = Result<()>>) -> Result<()> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(anyhow!(Panic(message.unwrap_or("it gave no message").to_owned())))
    })
}
