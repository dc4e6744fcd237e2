//! Runs cases through Cucumber: first those that need no cluster, then the rest, a lab at a time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cucumber::event::{self, ScenarioFinished};
use cucumber::runner::{Basic, ScenarioType};
use cucumber::{Runner, step};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::Case;
use crate::client::now_ms;
use crate::lab::source::Source;
use crate::lab::{Lab, Labs};
use crate::report::{Console, ScenarioResult, Status, StepResult};
use crate::scenario::{Removal, Setting, World};
use crate::steps::Vocabulary;

pub struct Options {
    pub source: Source,
    pub jobs: usize,
    pub wait: Option<Duration>,
    pub keep: Keep,
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Keep {
    Never,
    OnFailure,
    Always,
}

struct Run {
    cases: Vec<Case>,
    outcomes: RefCell<Vec<ScenarioResult>>,
    vocabulary: Rc<Vocabulary>,
    options: Options,
    labs: Labs,
    console: Rc<Console>,
    stop: CancellationToken,
    /// Why the lab cannot be trusted any more, if it cannot.
    lab_error: RefCell<Option<String>>,
}

/// Cucumber makes its world from nothing, and a hook then fills it.
struct Slot(Option<Playing>);

struct Playing {
    run: Rc<Run>,
    index: usize,
    next_line: usize,
    world: World,
}

/// Every case gets an outcome, in the order given. The error, if any, is why the lab failed or was not removed.
pub async fn run(
    cases: Vec<Case>,
    vocabulary: Rc<Vocabulary>,
    options: Options,
    interrupted: CancellationToken,
) -> (Vec<ScenarioResult>, Option<String>) {
    let console = Rc::new(Console::new(cases.len()));
    let teller = console.clone();
    let run = Rc::new(Run {
        outcomes: RefCell::new(cases.iter().map(not_run).collect()),
        labs: Labs::new(options.source.clone(), move |line| teller.tell(line)),
        stop: interrupted.child_token(),
        lab_error: RefCell::default(),
        cases,
        vocabulary,
        options,
        console,
    });
    let mut groups: Vec<(Option<crate::topology::Cluster>, Vec<usize>)> = vec![(None, Vec::new())];
    for (index, case) in run.cases.iter().enumerate() {
        if let Some(missing) = case.programs.iter().find(|program| which::which(program).is_err()) {
            run.outcomes.borrow_mut()[index].explanation = vec![format!("{missing} is not on the PATH")];
            continue;
        }
        let cluster = case.needs_cluster.then(|| run.options.source.complete(&case.topology.cluster));
        match groups.iter_mut().find(|(known, _)| *known == cluster) {
            Some((_, members)) => members.push(index),
            None => groups.push((cluster, vec![index])),
        }
    }
    for (cluster, members) in groups {
        match cluster {
            None => run.play(members, None).await,
            Some(cluster) => match run.stop.run_until_cancelled(run.labs.for_cluster(&cluster)).await {
                Some(Ok(lab)) => run.play_in(Arc::new(lab), members).await,
                Some(Err(error)) => drop(run.lab_error.borrow_mut().get_or_insert(format!("{error:#}"))),
                None => {}
            },
        }
        if let Err(error) = run.labs.close().await {
            run.lab_error.borrow_mut().get_or_insert(format!("{error:#}"));
        }
    }
    run.console.finish();
    (run.outcomes.take(), run.lab_error.take())
}

impl Run {
    async fn play_in(self: &Rc<Self>, lab: Arc<Lab>, mut members: Vec<usize>) {
        // The long ones first, so that the run does not end with one of them alone.
        members.sort_by_key(|index| std::cmp::Reverse(self.cases[*index].lines.len()));
        let watch = async {
            while self.is_alive(&lab).await {
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            () = self.play(members.clone(), Some(lab.clone())) => {}
            () = watch => {}
        }
        let has_failure = members.iter().any(|index| self.outcomes.borrow()[*index].status == Status::Failed);
        if self.keeps(has_failure) && !self.stop.is_cancelled() {
            let kept = lab
                .keep()
                .map(|()| format!("kept the lab {}: KUBECONFIG={}", lab.name(), lab.folder.kubeconfig().display()));
            self.console.tell(&kept.unwrap_or_else(|error| format!("the lab cannot be kept: {error:#}")));
        }
    }

    async fn play(self: &Rc<Self>, members: Vec<usize>, lab: Option<Arc<Lab>>) {
        let (run, anything) = (self.clone(), Regex::new("").expect("it is a constant"));
        let alone = self.clone();
        // Lint has matched every line with its step, so Cucumber hands them all to one function.
        let runner = Basic::<Slot>::default()
            .steps(
                step::Collection::new()
                    .given(None, anything.clone(), perform)
                    .when(None, anything.clone(), perform)
                    .then(None, anything, perform),
            )
            .max_concurrent_scenarios(self.options.jobs)
            .which_scenario(move |feature, _, _| {
                if alone.cases[index_of(feature)].is_alone { ScenarioType::Serial } else { ScenarioType::Concurrent }
            })
            .before(move |feature, _, _, slot| {
                let (index, case) = (index_of(feature), &run.cases[index_of(feature)]);
                let setting = Setting {
                    library: case.library.clone(),
                    steps: run.vocabulary.clone(),
                    lab: lab.clone(),
                    is_alone: case.is_alone,
                    timeout: run.options.wait.unwrap_or(Duration::from_secs(if lab.is_some() { 180 } else { 20 })),
                };
                slot.0 = Some(Playing { run: run.clone(), index, next_line: 0, world: World::new(setting) });
                std::future::ready(()).boxed_local()
            })
            .after(|_, _, _, finished, slot| {
                let (playing, passed) =
                    (slot.and_then(|slot| slot.0.take()), matches!(finished, ScenarioFinished::StepPassed));
                futures::future::OptionFuture::from(playing.map(|playing| playing.finish(passed)))
                    .map(drop)
                    .boxed_local()
            });
        let features: Vec<_> = members.into_iter().map(|index| Ok(as_feature(index, &self.cases[index]))).collect();
        let mut events = runner.run(futures::stream::iter(features), Default::default());
        let mut started = HashMap::new();
        while let Some(Ok(event)) = events.next().await {
            if let event::Cucumber::Feature(feature, event::Feature::Scenario(_, scenario)) = event.into_inner() {
                self.observe(index_of(&feature), scenario.event, &mut started);
            }
        }
    }

    /// All reports come from the outcomes that this builds, so they cannot disagree.
    fn observe(&self, index: usize, event: event::Scenario<Slot>, started: &mut HashMap<usize, Instant>) {
        let outcome = &mut self.outcomes.borrow_mut()[index];
        let ended = match event {
            event::Scenario::Started => return outcome.started_ms = now_ms(),
            event::Scenario::Step(_, event::Step::Started) => return started.extend([(index, Instant::now())]),
            event::Scenario::Step(_, event::Step::Passed(..)) => None,
            event::Scenario::Step(_, event::Step::Failed(.., error)) => Some(message(&error)),
            event::Scenario::Hook(_, event::Hook::Failed(_, panic)) => {
                return outcome.explanation.push(message(&event::StepError::Panic(panic)));
            }
            event::Scenario::Finished => {
                outcome.duration_ms = now_ms().saturating_sub(outcome.started_ms);
                if outcome.steps.iter().all(|step| step.status == Status::Passed) {
                    outcome.status = Status::Passed;
                } else if outcome.steps.iter().any(|step| step.status == Status::Failed) {
                    outcome.status = Status::Failed;
                }
                return self.console.show(outcome);
            }
            _ => return,
        };
        if let Some(step) = outcome
            .steps
            .iter_mut()
            .find(|step| step.status == Status::NotRun)
            .filter(|_| ended.as_deref() != Some(STOPPED))
        {
            step.duration_ms = started.get(&index).map_or(0, |started| started.elapsed().as_millis() as u64);
            (step.status, step.error) = (if ended.is_some() { Status::Failed } else { Status::Passed }, ended);
        }
    }

    /// A dead lab ends the run at once, instead of letting every scenario time out.
    async fn is_alive(&self, lab: &Lab) -> bool {
        lab.is_alive().await.map_err(|error| self.give_up(format!("{error:#}"))).is_ok()
    }

    fn give_up(&self, cause: String) {
        if !self.stop.is_cancelled() {
            self.lab_error.borrow_mut().get_or_insert(cause);
        }
        self.stop.cancel();
    }

    fn keeps(&self, failed: bool) -> bool {
        self.options.keep == Keep::Always || (self.options.keep == Keep::OnFailure && failed)
    }
}

impl cucumber::World for Slot {
    type Error = Infallible;

    async fn new() -> Result<Self, Infallible> {
        Ok(Self(None))
    }
}

/// Cucumber learns of a failure by unwinding.
fn perform(slot: &mut Slot, _: step::Context) -> LocalBoxFuture<'_, ()> {
    Box::pin(async move {
        let Playing { run, index, next_line, world } = slot.0.as_mut().expect("the before hook has run");
        let line = &run.cases[*index].lines[*next_line];
        *next_line += 1;
        let failure = match (
            run.stop.run_until_cancelled(world.run_with(&line.step.value, line.attachment.clone())).await,
            &world.setting.lab,
        ) {
            (Some(Ok(())), _) => return,
            (Some(Err(_)), Some(lab)) if !run.is_alive(lab).await => STOPPED.to_owned(),
            (Some(Err(error)), _) => format!("{error:#}"),
            (None, _) => STOPPED.to_owned(),
        };
        std::panic::resume_unwind(Box::new(failure))
    })
}

impl Playing {
    async fn finish(self, passed: bool) {
        let Self { run, index, mut world, .. } = self;
        let (case, mut explanation, mut evidence) = (&run.cases[index], Vec::new(), None);
        let traffic_report = run.stop.run_until_cancelled(world.traffic_report()).await.unwrap_or_default();
        if !passed && !run.stop.is_cancelled() {
            explanation = world.explain(&traffic_report).await;
            let words: String = case
                .name
                .chars()
                .take(50)
                .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
                .collect();
            let folder = format!("evidence/{words}-{:04x}", fastrand::u16(..));
            match world.save_evidence(&run.options.out.join(&folder)).await {
                Ok(()) => evidence = Some(folder),
                Err(error) => explanation.push(format!("the evidence cannot be saved: {error:#}")),
            }
        }
        let mut notes: Vec<String> = world.cluster.iter().flat_map(|cluster| cluster.notes.clone()).collect();
        world.traffic.steady = None;
        let mut closed = Ok(());
        if let Some(balancer) = world.loopback.balancer.take() {
            closed = balancer.stop().await;
        }
        // After a stop, a lab of our own is about to go whole.
        if let Some(cluster) =
            world.cluster.take().filter(|cluster| !(run.stop.is_cancelled() && run.labs.made(&cluster.lab)))
        {
            let keeps = run.keeps(!passed) && !run.stop.is_cancelled();
            notes.extend(keeps.then(|| format!("kept the namespace {}", cluster.scope())));
            let is_ours = run.labs.made(&cluster.lab);
            let closing = cluster.close(match is_ours && run.options.keep == Keep::Never {
                _ if keeps => Removal::Nothing,
                true => Removal::WhatRuns,
                false => Removal::Everything,
            });
            closed =
                if is_ours { run.stop.run_until_cancelled(closing).await.unwrap_or(Ok(())) } else { closing.await };
        }
        if let Err(error) = closed {
            run.give_up(format!("\"{}\" could not be cleaned up after: {error:#}", case.name));
        }
        let outcome = &mut run.outcomes.borrow_mut()[index];
        (outcome.traffic, outcome.explanation, outcome.evidence, outcome.notes) =
            (traffic_report, explanation, evidence, notes);
    }
}

fn not_run(case: &Case) -> ScenarioResult {
    let steps = case.lines.iter().map(|line| StepResult {
        keyword: line.step.keyword.trim().to_owned(),
        text: line.step.value.clone(),
        line: line.step.position.line,
        rows: line.attachment.rows().to_vec(),
        doc_string: line.attachment.doc_string().map(str::to_owned),
        ..StepResult::default()
    });
    let Case { feature, file, line, name, tags, needs_cluster, .. } = case.clone();
    ScenarioResult {
        feature,
        file,
        line,
        name,
        tags,
        needs_cluster,
        provider: case.topology.provider,
        steps: steps.collect(),
        ..ScenarioResult::default()
    }
}

/// A feature of one scenario, named for the case's place in the run. Tags stay behind, so `@retry` cannot hide a flake.
fn as_feature(index: usize, case: &Case) -> gherkin::Feature {
    let steps = case.lines.iter().map(|line| line.step.clone()).collect();
    let scenario =
        gherkin::Scenario::builder().keyword("Scenario".to_owned()).name(case.name.clone()).steps(steps).build();
    gherkin::Feature::builder().keyword("Feature".to_owned()).name(index.to_string()).scenarios(vec![scenario]).build()
}

fn index_of(feature: &gherkin::Feature) -> usize {
    feature.name.parse().expect("as_feature named it")
}

fn message(error: &event::StepError) -> String {
    let event::StepError::Panic(payload) = error else { return error.to_string() };
    payload
        .downcast_ref::<String>()
        .cloned()
        .or(payload.downcast_ref::<&str>().map(|text| text.to_string()))
        .unwrap_or_else(|| "a step panicked".to_owned())
}

const STOPPED: &str = "the run was stopped";
