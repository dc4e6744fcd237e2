//! Runs cases through Cucumber: a kind of cluster at a time, and meanwhile those that need none.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cucumber::runner::{Basic, ScenarioType};
use cucumber::{Runner, step};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::gate::{Gate, Permit};
use super::play::{Leftover, Play, not_run};
use super::schedule::{Budget, Isolation, Lane, Member, Schedule};
use super::{Case, sharing};
use crate::lab::source::Source;
use crate::lab::state::folder_names;
use crate::lab::topology::Cluster;
use crate::lab::{Lab, Labs};
use crate::run::report::{Console, ScenarioResult, Status};
use crate::run::scenario::cleanup::{self, Removal};
use crate::run::scenario::controllers::RealControllers;
use crate::run::scenario::{Baseline, ClusterScenario, Ground, World};
use crate::run::steps::Vocabulary;
use crate::support::pressure::CpuPressure;
use crate::support::wait::DEFAULT_IN_A_LAB;

pub struct Options {
    pub source: Source,
    pub jobs: usize,
    pub wait: Option<Duration>,
    /// In percent.
    pub max_cpu_pressure: u8,
    pub keep: Keep,
    pub out: PathBuf,
    pub real_controllers: RealControllers,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Keep {
    Never,
    OnFailure,
    Always,
}

struct Run {
    cases: Vec<Case>,
    /// The places of the cases that run on one install, by the place of the first. Only that one is scheduled.
    sequences: HashMap<usize, Vec<usize>>,
    results: RefCell<Vec<ScenarioResult>>,
    vocabulary: Rc<Vocabulary>,
    options: Options,
    labs: Labs,
    console: Rc<Console>,
    pressure: Rc<CpuPressure>,
    /// The console has said that fewer scenarios are started.
    has_held_back: Cell<bool>,
    stop: CancellationToken,
    /// Why the lab cannot be trusted any more, if it cannot.
    lab_error: RefCell<Option<String>>,
}

#[derive(Clone)]
struct SharedLab {
    lab: Arc<Lab>,
    baseline: Rc<Baseline>,
}

/// Cucumber makes its world from nothing, and a hook then fills it.
struct Slot(Option<(Playing, Permit)>);

struct Playing {
    run: Rc<Run>,
    index: usize,
    shared: Option<SharedLab>,
    play: Play,
}

/// Every case gets a result, in the order given. The error, if any, is why the lab failed or was not removed.
pub async fn run(
    cases: Vec<Case>,
    vocabulary: Rc<Vocabulary>,
    options: Options,
    interrupted: CancellationToken,
) -> (Vec<ScenarioResult>, Option<String>) {
    let console = Rc::new(Console::new(cases.len()));
    let teller = console.clone();
    let run = Rc::new(Run {
        results: RefCell::new(cases.iter().map(not_run).collect()),
        sequences: sharing::sequences(&cases).into_iter().map(|sequence| (sequence[0], sequence)).collect(),
        labs: Labs::new(options.source.clone(), move |line| teller.tell(line)),
        pressure: Rc::new(CpuPressure::watch(options.max_cpu_pressure)),
        has_held_back: Cell::new(false),
        stop: interrupted.child_token(),
        lab_error: RefCell::default(),
        cases,
        vocabulary,
        options,
        console,
    });
    // Each of Cucumber's runners silences the panic hook, and puts back the one it found. Ours overlap.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    run.play_all().await;
    std::panic::set_hook(hook);
    run.console.finish();
    (run.results.take(), run.lab_error.take())
}

impl Run {
    async fn play_all(self: &Rc<Self>) {
        let mut groups = self.groups();
        let on_loopback = self.play(Lane { members: groups.remove(0).1, jobs: self.options.jobs }, None);
        let in_labs = async {
            for (cluster, members) in groups.iter().filter_map(|(cluster, members)| Some((cluster.as_ref()?, members)))
            {
                let played = self.play_on(cluster, members).await;
                for error in [played.err(), self.labs.close().await.err()].iter().flatten() {
                    self.note_lab_error(error);
                }
            }
        };
        let is_exclusive =
            |case: &Case| case.isolation == Isolation::Run || (case.isolation == Isolation::Lab && !case.needs_cluster);
        if self.options.jobs == 1 || self.cases.iter().any(is_exclusive) {
            on_loopback.await;
            in_labs.await;
        } else {
            tokio::join!(on_loopback, in_labs);
        }
    }

    /// The cases that can run, by the cluster that they need. The first group needs none.
    fn groups(&self) -> Vec<(Option<Cluster>, Vec<usize>)> {
        let mut groups: Vec<(Option<Cluster>, Vec<usize>)> = vec![(None, Vec::new())];
        for (index, case) in self.cases.iter().enumerate().filter(|(index, _)| self.sequences.contains_key(index)) {
            if let Some(missing) = case.programs.iter().find(|program| which::which(program).is_err()) {
                self.results.borrow_mut()[index].explanation = vec![format!("{missing} is not on the PATH")];
                continue;
            }
            if self.options.real_controllers.are_forced && !case.needs_cluster && case.topology.provider.is_some() {
                let note = "it runs without a cluster, and so without a real controller";
                self.console.tell(&format!("{}: {note}", case.name));
            }
            let cluster = case.needs_cluster.then(|| self.options.source.complete(&case.topology.needed_cluster()));
            match groups.iter_mut().find(|(known, _)| *known == cluster) {
                Some((_, members)) => members.push(index),
                None => groups.push((cluster, vec![index])),
            }
        }
        groups
    }

    async fn play_on(self: &Rc<Self>, cluster: &Cluster, members: &[usize]) -> Result<()> {
        let prepare = async {
            let repair = async |lab: &Lab| cleanup::repair(lab, |line| self.console.tell(line)).await;
            let warm = self.labs.warm(cluster, repair).await?;
            anyhow::Ok((self.lanes(cluster, members, warm.is_some()).await?, warm))
        };
        let Some((lanes, mut warm)) = self.stop.run_until_cancelled(prepare).await.transpose()? else { return Ok(()) };
        let lanes = lanes.into_iter().map(|lane| self.play_lane(cluster, lane, warm.take()));
        futures::future::join_all(lanes).await.into_iter().collect()
    }

    async fn lanes(&self, cluster: &Cluster, members: &[usize], is_warm: bool) -> Result<Vec<Lane>> {
        // One scenario fits into any lab, and reading the limits takes a container.
        if members.len() == 1 {
            return Ok(vec![Lane { members: members.to_vec(), jobs: 1 }]);
        }
        let budget = Budget {
            jobs: self.options.jobs,
            // Commands that use a lab by hand expect to find one, and two cannot have the same subnet.
            may_add_a_lab: !is_warm && self.options.keep == Keep::Never && cluster.node_subnet.is_none(),
            limits: self.labs.limits(cluster).await?,
            other_labs: folder_names().len().saturating_sub(is_warm.into()) as u64,
            nodes: cluster.node_names().len() as u64,
        };
        let members = members.iter().map(|index| self.member(*index)).collect();
        let Schedule { lanes, note } = Schedule::new(members, &budget)?;
        note.iter().for_each(|note| self.console.tell(note));
        Ok(lanes)
    }

    fn member(&self, first: usize) -> Member {
        Member::of(first, &self.sequences[&first].iter().map(|index| &self.cases[*index]).collect::<Vec<_>>())
    }

    async fn play_lane(self: &Rc<Self>, cluster: &Cluster, lane: Lane, warm: Option<Lab>) -> Result<()> {
        let open = async {
            let lab = match warm {
                Some(lab) => lab,
                None => self.labs.start(cluster, None).await?,
            };
            anyhow::Ok(SharedLab { baseline: Rc::new(Baseline::take(&lab).await?), lab: Arc::new(lab) })
        };
        let Some(shared) = self.stop.run_until_cancelled(open).await.transpose()? else { return Ok(()) };
        let lab = shared.lab.clone();
        self.play_in(shared, lane).await;
        self.labs.release(&lab).await
    }

    async fn play_in(self: &Rc<Self>, shared: SharedLab, lane: Lane) {
        let members: Vec<usize> = lane.members.iter().flat_map(|first| &self.sequences[first]).copied().collect();
        let lab = shared.lab.clone();
        let watch = async {
            while self.is_alive(&lab).await {
                tokio::time::sleep(Duration::from_secs(4)).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            () = self.play(lane, Some(shared)) => {}
            () = watch => {}
            () = lab.images.keep_loading_wanted(|line| self.console.tell(line)) => {}
        }
        if self.lab_error.borrow().is_none()
            && let Err(error) = Baseline::end(&lab)
        {
            self.note_lab_error(&error);
        }
        let has_failure = members.iter().any(|index| self.results.borrow()[*index].status == Status::Failed);
        if self.keeps(has_failure) {
            let kept = lab
                .keep()
                .map(|()| format!("kept the lab {}: KUBECONFIG={}", lab.name(), lab.folder.kubeconfig().display()));
            self.console.tell(&kept.unwrap_or_else(|error| format!("the lab cannot be kept: {error:#}")));
        }
    }

    /// Cucumber only schedules. Each scenario records its own result, and all reports come from those.
    async fn play(self: &Rc<Self>, lane: Lane, shared: Option<SharedLab>) {
        let (run, alone, anything) = (self.clone(), self.clone(), Regex::new("").expect("it is a constant"));
        // Lint has matched every line with its step, so Cucumber hands them all to one function.
        let steps = step::Collection::new()
            .given(None, anything.clone(), perform)
            .when(None, anything.clone(), perform)
            .then(None, anything, perform);
        let gate = Rc::new(Gate::new(lane.jobs));
        let runner = Basic::<Slot>::default()
            .steps(steps)
            .max_concurrent_scenarios(lane.jobs)
            .which_scenario(move |feature, _, _| match alone.member(index_of(feature)).isolation {
                Isolation::None => ScenarioType::Concurrent,
                Isolation::Lab | Isolation::Run => ScenarioType::Serial,
            })
            .before(move |feature, _, _, slot| {
                let (run, gate, shared) = (run.clone(), gate.clone(), shared.clone());
                Box::pin(async move {
                    let enter = gate.enter(&run.pressure, |percent, running| run.tell_held_back(percent, running));
                    if let Some(permit) = run.stop.run_until_cancelled(enter).await {
                        let begun = run.begin(index_of(feature), shared, None);
                        slot.0 = begun.map(|playing| (playing, permit));
                    }
                })
            })
            .after(|_, _, _, _, slot| {
                let playing = slot.and_then(|slot| slot.0.take());
                let finish = async |(playing, _permit): (Playing, Permit)| playing.finish_sequence().await;
                futures::future::OptionFuture::from(playing.map(finish)).map(drop).boxed_local()
            });
        let features: Vec<_> =
            lane.members.into_iter().map(|index| Ok(as_feature(index, &self.cases[index]))).collect();
        runner.run(futures::stream::iter(features), Default::default()).for_each(|_| std::future::ready(())).await;
    }

    fn tell_held_back(&self, percent: u8, running: usize) {
        if !self.has_held_back.replace(true) {
            self.console.tell(&format!(
                "the CPU pressure is {percent}%, so no scenario joins the {running} that run until it has fallen"
            ));
        }
    }

    fn begin(self: &Rc<Self>, index: usize, shared: Option<SharedLab>, leftover: Option<Leftover>) -> Option<Playing> {
        let case = self.cases[index].clone();
        let timeout =
            self.options.wait.unwrap_or(if shared.is_some() { DEFAULT_IN_A_LAB } else { Duration::from_secs(20) });
        let play = match leftover {
            Some(leftover) => Play::after(leftover, case, timeout),
            None => self.new_world(&case, shared.as_ref(), timeout).map(|world| Play::new(case, world)),
        };
        let play = play.map_err(|error| self.give_up(&error)).ok()?;
        Some(Playing { run: self.clone(), index, shared, play })
    }

    fn new_world(&self, case: &Case, shared: Option<&SharedLab>, timeout: Duration) -> Result<World> {
        let ground = match shared.cloned() {
            Some(SharedLab { lab, baseline }) => {
                let mut cluster = ClusterScenario::new(lab, baseline, case.is_alone(), case.echo, timeout)?;
                cluster.tenant.controllers.options = self.options.real_controllers.clone();
                Ground::Cluster(Box::new(cluster))
            }
            None => Ground::Loopback(Box::default()),
        };
        Ok(World::new(case.library.clone(), self.vocabulary.clone(), ground, timeout, self.pressure.clone()))
    }

    /// A dead lab ends the run at once, instead of letting every scenario time out.
    async fn is_alive(&self, lab: &Lab) -> bool {
        lab.is_alive().await.map_err(|error| self.give_up(&error)).is_ok()
    }

    fn give_up(&self, cause: &anyhow::Error) {
        if !self.stop.is_cancelled() {
            self.note_lab_error(cause);
        }
        self.stop.cancel();
    }

    fn note_lab_error(&self, error: &anyhow::Error) {
        self.lab_error.borrow_mut().get_or_insert(format!("{error:#}"));
    }

    fn keeps(&self, failed: bool) -> bool {
        !self.stop.is_cancelled()
            && (self.options.keep == Keep::Always || (self.options.keep == Keep::OnFailure && failed))
    }
}

impl cucumber::World for Slot {
    type Error = Infallible;

    async fn new() -> Result<Self, Infallible> {
        Ok(Self(None))
    }
}

impl Playing {
    /// Whether the scenario goes on. A step that fails with the lab, or is stopped, has not run.
    async fn step(&mut self) -> bool {
        match (self.run.stop.run_until_cancelled(self.play.step()).await, &self.shared) {
            (Some(Ok(())), _) => return true,
            (Some(Err(_)), Some(shared)) if !self.run.is_alive(&shared.lab).await => {}
            (Some(Err(failure)), _) => self.play.fail(failure),
            (None, _) => {}
        }
        false
    }

    /// Ends this scenario, and plays the others of its sequence. One that cannot have the install makes its own.
    async fn finish_sequence(mut self) {
        let (run, shared) = (self.run.clone(), self.shared.clone());
        for next in &run.sequences[&self.index][1..] {
            let leftover = self.finish(Some(&run.cases[*next])).await;
            // An install that was handed over must be closed even after a stop.
            if leftover.is_none() && run.stop.is_cancelled() {
                return;
            }
            let Some(playing) = run.begin(*next, shared.clone(), leftover) else { return };
            self = playing;
            while !self.play.has_passed() && self.step().await {}
        }
        self.finish(None).await;
    }

    /// Answers with the install, if the next scenario may have it.
    async fn finish(mut self, next: Option<&Case>) -> Option<Leftover> {
        let run = self.run.clone();
        run.stop.run_until_cancelled(self.play.look_back(&run.options.out)).await;
        self.play.undo().await;
        let hands_over = match next {
            Some(next) => run.stop.run_until_cancelled(self.play.can_hand_over_to(next)).await.unwrap_or(false),
            None => false,
        };
        if !hands_over {
            self.close().await;
        }
        let (result, leftover) = self.play.into_result();
        run.console.show(&result);
        run.results.borrow_mut()[self.index] = result;
        hands_over.then_some(leftover)
    }

    async fn close(&mut self) {
        let Self { run, index, shared, play } = self;
        let goes_with_the_run = shared.as_ref().is_some_and(|shared| run.labs.made(&shared.lab));
        let removal = match goes_with_the_run && run.options.keep == Keep::Never {
            _ if run.keeps(play.has_failed()) => Removal::Nothing,
            true => Removal::WhatRuns,
            false => Removal::Everything,
        };
        let closed = match goes_with_the_run {
            // After a stop, such a lab is about to go whole.
            true => run.stop.run_until_cancelled(play.close(removal)).await.unwrap_or(Ok(())),
            false => play.close(removal).await,
        };
        if let Err(error) = closed {
            // Even after a stop, so that the next run does not trust the lab.
            run.note_lab_error(&error.context(format!("\"{}\" could not be cleaned up after", run.cases[*index].name)));
            run.stop.cancel();
        }
    }
}

/// Cucumber learns that a scenario is over by unwinding.
fn perform(slot: &mut Slot, _: step::Context) -> LocalBoxFuture<'_, ()> {
    Box::pin(async move {
        let goes_on = futures::future::OptionFuture::from(slot.0.as_mut().map(|(playing, _)| playing.step())).await;
        if goes_on != Some(true) {
            std::panic::resume_unwind(Box::new(()));
        }
    })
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
