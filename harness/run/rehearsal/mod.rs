//! A rehearsal: the way of a cluster or a topology from a Git revision to the working tree, as a generated feature.

mod difference;
mod feature;
mod node_subnet;
mod subject;
mod verdict;

pub use difference::Difference;
pub use feature::{feature, feature_of_orders};
pub use node_subnet::node_subnet_for;
pub use subject::{Settings, Subject};
pub use verdict::{has_lost_requests, name_the_order, unless_the_revision_failed};

use anyhow::Result;

use crate::check::{self, Sites};
use crate::lab::topology::{Library, Topology, Variables};
use crate::objects::Inventory;
use crate::run::scenario::changes::Changes;
use crate::run::scenario::{prediction, sources};
use crate::source::Access;

pub struct Rehearsal {
    pub subject: Subject,
    /// As the user has written it.
    pub revision: String,
    pub before: State,
    pub after: State,
    /// What the rehearsal takes for granted, a line each.
    pub assumed: Vec<String>,
}

/// The subject at the revision, or in the working tree.
pub struct State {
    pub topology: Topology,
    pub inventory: Inventory,
    pub sites: Sites,
    gaps: Vec<String>,
}

impl Rehearsal {
    /// It reads both states, and needs no lab.
    pub fn plan(subject: Subject, revision: &str, library: &Library) -> Result<Self> {
        let mut rehearsal = Self::read(subject, revision, library)?;
        let (before, after) = (&rehearsal.before.sites, &rehearsal.after.sites);
        let (settings, mut assumed) = (&mut rehearsal.subject.settings, Vec::new());
        let written = settings.clone();
        let cluster = &rehearsal.before.topology.cluster;
        if let Some((subnet, range)) =
            node_subnet_for(&[before, after], cluster).filter(|_| cluster.node_subnet.is_none())
        {
            settings.node_subnet = Some(subnet);
            assumed.push(format!(
                "the nodes are in {range}, which the ingress trusts. --node-subnet gives the real range"
            ));
        }
        settings.has_client_machine = before.fronts.iter().chain(&after.fronts).any(|front| front.is_internal);
        let stays = |front: &&check::Front| after.fronts.iter().any(|other| other.is_same(front));
        let main = before.fronts.iter().find(stays).filter(|front| Some(*front) != before.fronts.first());
        let is_open = rehearsal.before.topology.repository.is_some() && rehearsal.before.topology.ingress.is_none();
        settings.ingress = main.filter(|_| is_open).cloned();
        for site in before.all.iter().filter(|site| site.fronts.len() > 1 && is_open) {
            let front = site.fronts.iter().find(|front| Some(*front) == main.or(before.fronts.first()));
            let name = &front.unwrap_or(&site.fronts[0]).name;
            assumed.push(format!("DNS leads {} to the Service {name}; other ingresses serve that host too", site.host));
        }
        if *settings != written {
            rehearsal = Self { assumed, ..Self::read(rehearsal.subject.clone(), revision, library)? };
        } else {
            rehearsal.assumed = assumed;
        }
        Ok(rehearsal)
    }

    /// What keeps a lab from giving a verdict, a line each.
    pub fn gaps(&self) -> Vec<String> {
        let at_revision = self.before.gaps.iter().map(|gap| format!("at {}: {gap}", self.revision));
        let mut gaps: Vec<String> = self.after.gaps.iter().cloned().chain(at_revision).collect();
        let changes = || {
            let (before, after) = (sources::preview(&self.before.topology)?, sources::preview(&self.after.topology)?);
            anyhow::Ok(Changes::between(Some(&before), &after, Variables::sample().namespace()).map(drop)?)
        };
        if gaps.is_empty() {
            gaps.extend(changes().err().map(|cause| format!("a lab cannot make this change: {cause:#}")));
        }
        gaps
    }

    fn read(subject: Subject, revision: &str, library: &Library) -> Result<Self> {
        let before = subject.topology(library)?.as_of(Some(revision), library)?;
        let after = State::of(before.shipped(None, library)?)?;
        Ok(Self { subject, revision: revision.to_owned(), before: State::of(before)?, after, assumed: Vec::new() })
    }
}

impl State {
    fn of(topology: Topology) -> Result<Self> {
        let inventory = prediction::inventory(&topology, &sources::unwritten(&topology), Access::Trusted)?;
        let report = check::check(&inventory, &topology.completed().written_options())?;
        let named = |gap: String| topology.checkout.iter().fold(gap, |gap, checkout| checkout.with_git_names(&gap));
        let mut gaps = topology.gaps();
        let more: Vec<String> =
            report.edge_gaps().map(|gap| named(gap.to_string())).filter(|gap| !gaps.contains(gap)).collect();
        gaps.extend(more);
        Ok(Self { sites: Sites::of(&inventory, &report), topology, inventory, gaps })
    }
}
