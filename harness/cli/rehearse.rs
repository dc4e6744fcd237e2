//! `lblab rehearse`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use ipnet::Ipv4Net;

use super::exit::{Exit, Interrupt, complain};
use super::init::replacement;
use super::renders::ExitOnSignal;
use super::runner::{Runner, exit_of};
use super::topology_file::TopologyFile;
use crate::lab::topology::Library;
use crate::provider::Provider;
use crate::run::rehearsal::{self, Difference, Rehearsal, Settings, Subject};
use crate::run::report::{self, Results, Status};
use crate::run::steps::Vocabulary;
use crate::run::suite::{self, Case, Selection};
use crate::source::{self, Access};
use crate::support::embedded::CATALOGUE;
use crate::support::output::say;
use crate::support::{Problem, Text, some_of};

#[derive(clap::Args)]
pub struct Rehearse {
    /// The folder of a cluster, or a topology file. Default: each cluster of the working directory
    #[arg(value_name = "CLUSTER", default_value = ".", hide_default_value = true)]
    path: PathBuf,
    /// The Git revision that is deployed today, such as HEAD or origin/main
    #[arg(long, value_name = "REV")]
    from: String,
    /// Print the rehearsal as a Cucumber feature instead of running it
    #[arg(long)]
    print: bool,
    /// Download remote charts, dependencies and bases
    #[arg(long)]
    fetch: bool,
    /// The cloud provider. Default: detected from the cluster's cloud controller or Services
    #[arg(long)]
    provider: Option<Provider>,
    /// The nodes' address range, and optionally the pods' range after a comma. Default: a range that the ingress trusts
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    node_subnet: Vec<Ipv4Net>,
    /// Run the image TO instead of the image FROM, such as traefik='${lab.image.traefik}'
    #[arg(long = "replace-image", value_name = "FROM=TO", value_parser = replacement)]
    replacements: Vec<(String, String)>,
    /// The number of worker nodes. Default: the topology's number, or else 3
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    workers: Option<u8>,
    #[command(flatten)]
    runner: Runner,
}

type Planned = (Rehearsal, Difference);
/// How the command ends, or else what a lab is to play.
type Prepared = ControlFlow<Exit, (Vec<Planned>, Vec<Case>)>;

impl Rehearse {
    pub async fn run(self, vocabulary: Rc<Vocabulary>) -> Result<Exit> {
        if !self.print {
            report::folder::clear(&self.runner.out)?;
        }
        let signals = ExitOnSignal::listen_before_a_run()?;
        // After a signal, the process ends only once the revision's folder is gone.
        let exporting = source::delay_stop();
        let prepared = Some(self.prepare(&vocabulary)).filter(|_| !source::are_renders_stopping());
        drop(exporting);
        let prepared = signals.unless_signalled(prepared).context("a signal has stopped the rehearsal")??;
        drop(signals);
        match prepared {
            ControlFlow::Break(exit) => Ok(exit),
            ControlFlow::Continue((planned, cases)) => self.play(&planned, cases, vocabulary).await,
        }
    }

    /// All that needs no lab. That may be enough to end the command.
    fn prepare(&self, vocabulary: &Vocabulary) -> Result<Prepared> {
        let rehearsals = self.plan()?;
        let gaps: Vec<String> = rehearsals.iter().flat_map(gaps_of).collect();
        if !gaps.is_empty() {
            gaps.iter().for_each(|gap| complain(gap));
            complain(
                "nothing was rehearsed, because the lab would lack a part of the edge or of the change. The lines \
                 above name each part",
            );
            return Ok(ControlFlow::Break(Exit::NothingSelected));
        }
        let with_difference = |one: Rehearsal| Difference::of(&one).map(|difference| (one, difference));
        let mut planned: Vec<Planned> = rehearsals.into_iter().map(with_difference).collect::<Result<_>>()?;
        if self.print {
            planned.iter().flat_map(introduction).for_each(|line| complain(&line));
            say(rehearsal::feature(&planned)?.trim_end());
            return Ok(ControlFlow::Break(Exit::Passed));
        }
        planned.iter().flat_map(introduction).for_each(say);
        // With nothing for a lab to show, a blind spot decides at once.
        if planned.iter().any(|(_, it)| it.in_edge.is_empty() && !it.blind_spots.is_empty()) {
            complain(BLIND);
            return Ok(ControlFlow::Break(Exit::NothingSelected));
        }
        planned.retain(|(_, difference)| !difference.in_edge.is_empty());
        if planned.is_empty() {
            return Ok(ControlFlow::Break(Exit::Passed));
        }
        let cases = load(&rehearsal::feature(&planned)?, vocabulary)?;
        Ok(ControlFlow::Continue((planned, cases)))
    }

    fn plan(&self) -> Result<Vec<Rehearsal>> {
        if self.node_subnet.len() > 2 {
            bail!(Problem::new(
                "--node-subnet",
                "give at most two ranges: the first for the nodes, and the second for the pods"
            ));
        }
        let settings = Settings {
            provider: self.provider,
            fetch: self.fetch,
            workers: self.workers,
            node_subnet: self.node_subnet.first().copied(),
            pod_subnet: self.node_subnet.get(1).copied(),
            replacements: self.replacements.iter().cloned().collect(),
            ..Settings::default()
        };
        let subjects = match TopologyFile::at(&self.path, &Access::Trusted) {
            Some(_) => vec![Subject::file(&self.path, settings)?],
            None => Subject::clusters(&self.path, &settings)?,
        };
        let library = Library::for_feature(Path::new(FILE), &CATALOGUE.unpack()?);
        let bad_input = |cause: anyhow::Error| Problem::from_error(self.path.display(), cause);
        subjects
            .into_iter()
            .map(|subject| Ok(Rehearsal::plan(subject, &self.from, &library).map_err(bad_input)?))
            .collect()
    }

    async fn play(self, planned: &[Planned], cases: Vec<Case>, vocabulary: Rc<Vocabulary>) -> Result<Exit> {
        let record = Selection::default().record(std::slice::from_ref(&self.path), &cases, &self.runner.source);
        let interrupt = Interrupt::listen()?;
        let (mut scenarios, lab_error) = self.runner.play(cases, vocabulary.clone(), &interrupt).await?;
        let (mut orders, mut verdicts) = (Vec::new(), Vec::new());
        for (result, (rehearsal, difference)) in scenarios.iter_mut().zip(planned) {
            rehearsal::unless_the_revision_failed(result, &self.from);
            result.notes.splice(..0, rehearsal.assumed.iter().map(|line| format!("assumed: {line}")));
            let place = if result.status == Status::Failed { &mut result.diagnosis } else { &mut result.notes };
            place.extend(rehearsal.warnings.clone());
            if rehearsal::has_lost_requests(result) && difference.has_two_sides && !interrupt.token.is_cancelled() {
                say("The change touches both the load balancer and the ingress. lblab now tries both orders: the \
                     ingress first, and the load balancer first.");
                let cases = load(&rehearsal::feature_of_orders(rehearsal, difference)?, &vocabulary)?;
                let (mut tried, lab_error) = self.runner.play(cases, vocabulary.clone(), &interrupt).await?;
                lab_error.iter().for_each(|error| complain(error));
                tried.iter_mut().for_each(|one| rehearsal::unless_the_revision_failed(one, &self.from));
                let order = rehearsal::name_the_order(&tried);
                verdicts.push(format!("{}: {order}", rehearsal.subject.name()));
                result.diagnosis.insert(0, order);
                orders.extend(tried);
            }
        }
        let mut results = Results { runs: vec![record], scenarios, lab_error };
        let mut exit = exit_of(&results);
        for (result, (_, difference)) in results.scenarios.iter_mut().zip(planned) {
            if rehearsal::unless_blind(result, &difference.blind_spots) && exit == Exit::Passed {
                exit = Exit::NothingSelected;
                verdicts.push(BLIND.to_owned());
            }
        }
        let counts = results.to_string();
        results.scenarios.extend(orders);
        self.runner.report(&results)?;
        verdicts.into_iter().chain([counts]).for_each(say);
        Ok(interrupt.exit_or(exit).await)
    }
}

fn gaps_of(rehearsal: &Rehearsal) -> Vec<String> {
    rehearsal.gaps().iter().map(|gap| format!("{}: {gap}", rehearsal.subject.name())).collect()
}

fn introduction((rehearsal, Difference { in_edge, outside, blind_spots, .. }): &Planned) -> Vec<String> {
    let list = |titles: &std::collections::BTreeSet<String>| some_of(&Vec::from_iter(titles.iter().cloned()));
    let (name, revision) = (rehearsal.subject.name(), &rehearsal.revision);
    let mut lines = match in_edge.is_empty() {
        true if !blind_spots.is_empty() => {
            vec![format!("{name}: no lab can show how the edge differs from {revision}")]
        }
        true => vec![format!("{name}: no edge differs from {revision}, so there is nothing to rehearse")],
        false => vec![format!("{name}: the edge differs from {revision} in {}", list(in_edge))],
    };
    lines.extend((!outside.is_empty()).then(|| {
        format!("  these objects differ too, but the lab does not run them as they are written: {}", list(outside))
    }));
    lines.extend(rehearsal.assumed.iter().filter(|_| !in_edge.is_empty()).map(|line| format!("  assumed: {line}")));
    lines.extend(blind_spots.iter().map(|spot| format!("  not rehearsed: {spot}")));
    lines.extend(rehearsal.warnings.iter().map(|warning| format!("  {}", warning.replace('\n', "\n  "))));
    lines
}

fn load(feature: &str, vocabulary: &Vocabulary) -> Result<Vec<Case>> {
    suite::load_text(Text::new(FILE, feature), vocabulary)
}

const BLIND: &str = "A part of the change was not rehearsed. Review that part by hand. To accept it, give its object \
                     the annotation waive.lblab.test/unchecked, with your reason as the value.";
/// The name of the generated feature in reports. Its lines are those that `--print` shows.
const FILE: &str = "(rehearsal)";
