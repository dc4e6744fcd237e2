//! A rehearsal: the way of a cluster or a topology from a Git revision to the working tree, as a generated feature.

mod blind_spots;
mod difference;
mod feature;
mod node_subnet;
mod subject;
mod verdict;

pub use difference::Difference;
pub use feature::{feature, feature_of_orders};
pub use node_subnet::node_subnet_for;
pub use subject::{Settings, Subject};
pub use verdict::{has_lost_requests, name_the_order, unless_blind, unless_the_revision_failed};

use anyhow::Result;

use crate::check::{self, Front, Located, Site, Sites};
use crate::lab::topology::{Library, Topology, Variables};
use crate::objects::Inventory;
use crate::provider::{Code, Severity};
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
    /// What `lblab check --from` warns of, a message each.
    pub warnings: Vec<String>,
    /// The titles of the objects with a new error that only Flux or Argo CD would bring about, and a lab would not.
    misdeployed: Vec<String>,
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
    pub fn plan(mut subject: Subject, revision: &str, library: &Library) -> Result<Self> {
        let first = Self::read(subject.clone(), revision, library)?;
        let assumed = first.settle_open_choices(&mut subject.settings);
        let rehearsal =
            if subject.settings == first.subject.settings { first } else { Self::read(subject, revision, library)? };
        Ok(Self { assumed, ..rehearsal })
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

    /// Sets what a lab needs and Git does not say. Answers with what that assumes.
    fn settle_open_choices(&self, settings: &mut Settings) -> Vec<String> {
        let (before, after, topology) = (&self.before.sites, &self.after.sites, &self.before.topology);
        let mut assumed = Vec::new();
        let nodes =
            node_subnet_for(&[before, after], &topology.cluster).filter(|_| topology.cluster.node_subnet.is_none());
        if let Some((subnet, range)) = nodes {
            settings.node_subnet = Some(subnet);
            assumed.push(format!(
                "the nodes are in {range}, which the ingress trusts. Pass the nodes' real range with --node-subnet"
            ));
        }
        settings.has_client_machine = before.fronts.iter().chain(&after.fronts).any(|front| front.is_internal);
        if topology.repository.is_none() || topology.ingress.is_some() {
            return assumed;
        }
        // Nobody means to remove the balancer that DNS leads to.
        let stays = |front: &&Front| after.fronts.iter().any(|other| other.is_same(front));
        let main = before.fronts.iter().find(stays).or(before.fronts.first());
        for site in before.all.iter().filter(|site| site.fronts.len() > 1) {
            let name = &site.fronts.iter().find(|front| Some(*front) == main).unwrap_or(&site.fronts[0]).name;
            assumed.push(format!("DNS leads {} to the Service {name}; other ingresses serve that host too", site.host));
            settings.ingress = main.cloned();
        }
        assumed
    }

    fn read(subject: Subject, revision: &str, library: &Library) -> Result<Self> {
        let before = subject.topology(library)?.as_of(Some(revision), library)?;
        let after = State::of(before.shipped(None, library)?)?;
        let mut before = State::of(before)?;
        let brought =
            check::brought_by(&before.inventory, &after.inventory, &after.topology.completed().written_options())?;
        // Who has waived the removal of a host expects its requests to fail.
        let retires = |site: &Site, one: &Located| {
            one.code == Code::HostRemoved && one.waiver.is_some() && one.cause.contains(&format!(" {},", site.host))
        };
        before.sites.all.retain(|site| !brought.iter().any(|one| retires(site, one)));
        let warnings = brought.iter().filter(|one| one.waiver.is_none() && one.severity == Severity::Warning);
        let warnings = warnings.map(|one| format!("lblab check warns: {}", one.without_place())).collect();
        let misdeployed = brought
            .iter()
            .filter(|one| one.breaks() && [Code::CascadingDelete, Code::MissingDependency].contains(&one.code));
        let misdeployed = misdeployed.map(|one| one.object.clone()).collect();
        Ok(Self { subject, revision: revision.to_owned(), before, after, assumed: Vec::new(), warnings, misdeployed })
    }
}

impl State {
    fn of(topology: Topology) -> Result<Self> {
        let inventory = prediction::inventory(&topology, &sources::unwritten(&topology), Access::Trusted)?;
        let report = check::check(&inventory, &topology.completed().written_options())?;
        let mut gaps = topology.gaps();
        let more: Vec<String> = report
            .edge_gaps()
            .map(|gap| topology.with_git_names(gap.to_string()))
            .filter(|gap| !gaps.contains(gap))
            .collect();
        gaps.extend(more);
        Ok(Self { sites: Sites::of(&inventory, &report), topology, inventory, gaps })
    }
}
