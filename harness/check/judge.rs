//! Runs the rules on each set of a cluster, and gathers the cluster's report.

use super::cert_manager::CertManager;
use super::exposed::{ExposedServices, may_expect_a_balancer};
use super::hop::Hop;
use super::host_path::HopState;
use super::hosts::{self, Raised};
use super::located::Located;
use super::observed::Observed;
use super::options::Options;
use super::report::{Checked, Report};
use super::rules::{BalancedService, CheckContext, Elsewhere, defects, flux_references, references, weigh_unread};
use super::service::{self, Judged};
use super::state::{ClusterState, SetState};
use super::tidy::tidy;
use super::{edge, undeployed, waiver};
use crate::objects::cert_manager::Issuer;
use crate::objects::edge::{is_entry_point, is_for_deployment};
use crate::objects::snapshot::Snapshot;
use crate::objects::{Gap, Index, Inventory, Object, Service, Set, Standing};
use crate::support::Problem;

/// For a cluster that runs, or that a lab will run. The programs there show what an unjudged object does, so such an
/// object only leaves its hosts unknown.
pub fn check(inventory: &Inventory, options: &Options) -> Result<Report, Problem> {
    Ok(check_each(std::slice::from_ref(inventory), options, Keep::Report)?.remove(0).report)
}

/// One report for each of the inventories of one repository. An unjudged object on a host's path is a gap here.
pub fn check_all(inventories: &[Inventory], options: &Options) -> Result<Vec<Report>, Problem> {
    Ok(with_host_gaps(check_each(inventories, options, Keep::Report)?).into_iter().map(|state| state.report).collect())
}

/// The same, with what a comparison needs.
pub fn check_states(inventories: &[Inventory], options: &Options) -> Result<Vec<ClusterState>, Problem> {
    check_each(inventories, options, Keep::Sets).map(with_host_gaps)
}

fn with_host_gaps(mut states: Vec<ClusterState>) -> Vec<ClusterState> {
    states.iter_mut().for_each(|state| edge::add_hosts(&mut state.report));
    states
}

/// What a check keeps of a cluster.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Report,
    /// The report, and the state of each set.
    Sets,
}

fn check_each(inventories: &[Inventory], options: &Options, keep: Keep) -> Result<Vec<ClusterState>, Problem> {
    inventories
        .iter()
        .filter(|one| one.standing != Standing::Unread)
        .flat_map(Inventory::objects)
        .try_for_each(|object| waiver::validate(object))?;
    let standings: Vec<Standing> = inventories.iter().map(undeployed::standing).collect();
    let definitions = |counts: fn(&Inventory) -> bool| {
        let objects = inventories.iter().filter(|one| counts(one)).flat_map(Inventory::objects);
        Index::of(objects.filter(|object| {
            is_for_deployment(object) || ["Issuer", "Class", "Gateway"].iter().any(|end| object.kind().ends_with(end))
        }))
    };
    let elsewhere = Elsewhere {
        unclaimed: definitions(|one| one.standing == Standing::Unclaimed),
        anywhere: definitions(|_| true),
    };
    // The user's provider is that of the clusters. It need not be that of a part which none of them deploys.
    let for_parts = Options { provider: None, default_provider: None, ..options.clone() };
    let report = |(inventory, standing): (&Inventory, Standing)| {
        check_one(
            inventory,
            standing,
            &elsewhere,
            if standing == Standing::Cluster { options } else { &for_parts },
            keep,
        )
    };
    Ok(inventories.iter().zip(standings).filter(|(_, standing)| *standing != Standing::Unread).map(report).collect())
}

/// Overlays that each have a balancer stand for as many clusters.
pub fn count_clusters(inventory: &Inventory) -> usize {
    let with_balancer = inventory.sets.iter().filter(|set| set.objects().any(has_balancer)).count();
    if undeployed::standing(inventory) == Standing::Cluster { with_balancer.max(1) } else { 0 }
}

fn check_one<'a>(
    inventory: &'a Inventory,
    standing: Standing,
    elsewhere: &'a Elsewhere<'a>,
    options: &Options,
    keep: Keep,
) -> ClusterState {
    let sets = &inventory.sets;
    let others = || sets.iter().filter(|_| sets.len() > 1);
    let everything = Index::of(others().flat_map(Set::objects));
    // A set with a balancer of its own may be another environment. One without may well complete this one.
    let apart = Index::of(others().filter(|set| !set.objects().any(has_balancer)).flat_map(Set::objects));
    let (told, gaps): (Vec<Gap>, Vec<Gap>) = inventory.gaps.iter().cloned().partition(CertManager::is_told_by);
    let mut report = Report {
        name: inventory.name.clone(),
        standing,
        cert_manager: told.first().map(|gap| CertManager::of_release(&gap.clues)),
        skipped: gaps.clone(),
        ..Report::default()
    };
    let is_lone = edge::has_only_services(inventory);
    let mut states = Vec::new();
    for set in sets {
        let index = Index::of(set.objects());
        let index = if sets.len() > 1 { index.beside(&apart) } else { index };
        let cert_manager =
            CertManager::of_workload(&index).or(told.first().map(|gap| CertManager::of_release(&gap.clues)));
        let cert_manager = cert_manager.or_else(|| CertManager::of_workload(&apart));
        report.cert_manager = report.cert_manager.take().or(cert_manager.clone());
        let observed = if inventory.name.is_none() { Observed::of(&index) } else { Observed::default() };
        let is_whole = inventory.name.is_some() || observed.snapshot.is_some();
        let context = CheckContext::new(&index, &everything, elsewhere, &gaps, options, observed);
        let has_balancer = set.objects().any(has_balancer);
        let context = CheckContext { is_whole, has_balancer, cert_manager, ..context };
        states.extend(check_set(set, is_lone, &context, keep, &mut report));
    }
    edge::mark(&mut report, gaps.len(), inventory);
    match standing {
        Standing::Cluster => report.assumed = assumptions(inventory, &report, options),
        _ => undeployed::forgive(&mut report, inventory),
    }
    ClusterState { report: tidy(report), sets: states }
}

fn has_balancer(object: &Object) -> bool {
    object.gateway().is_some() || object.service().is_some_and(Service::is_load_balancer)
}

fn check_set(
    set: &Set,
    is_lone: bool,
    context: &CheckContext<'_, '_>,
    keep: Keep,
    report: &mut Report,
) -> Option<SetState> {
    let (start, snapshot) = ((report.services.len(), report.findings.len()), context.observed.snapshot.as_ref());
    let fronts = check_services(set, is_lone, context, report);
    let others = set.objects().filter(|object| !object.service().is_some_and(may_expect_a_balancer));
    // An API server has taken the objects of a snapshot, so a key that lblab does not know is a newer one.
    report.findings.extend(others.filter(|_| snapshot.is_none()).flat_map(|object| defects(object, &object.defects)));
    references(context, report);
    let mut raised = Raised::default();
    let traces = hosts::walk(&fronts, context, &mut raised);
    let on_paths = traces.values().flat_map(|trace| &trace.anchors).map(|(anchor, _)| anchor).collect();
    flux_references(&on_paths, context, report);
    raised.on_a_path.into_iter().for_each(|at| report.skipped[at].is_in_edge = true);
    report.skipped.extend(raised.gaps.into_iter().chain(snapshot.into_iter().flat_map(Snapshot::gaps)));
    for (service, finding) in raised.findings.into_all() {
        service.map_or(&mut report.findings, |at| &mut report.services[at].findings).push(finding);
    }
    let of_services = report.services[start.0..].iter_mut().flat_map(|service| &mut service.findings);
    let mut findings: Vec<&mut Located> = of_services.chain(&mut report.findings[start.1..]).collect();
    snapshot.iter().for_each(|snapshot| findings.iter_mut().for_each(|finding| weigh_unread(finding, snapshot)));
    let assembled = hosts::assemble(traces, &mut findings, &report.skipped, snapshot);
    let mut are_explained = assembled.are_explained.into_iter();
    let mut is_explained = |_: &mut Located| are_explained.next() == Some(true);
    report.services[start.0..].iter_mut().for_each(|service| service.findings.retain_mut(|one| !is_explained(one)));
    report.findings.extract_if(start.1.., is_explained).for_each(drop);
    report.findings.extend(assembled.warnings);
    let state = (keep == Keep::Sets).then(|| {
        let of_services = report.services[start.0..].iter().flat_map(|service| &service.findings);
        let findings = of_services.chain(&report.findings[start.1..]).cloned().collect();
        SetState::of(set, &fronts, findings, &assembled.hosts, context)
    });
    report.hosts.extend(assembled.hosts);
    state
}

/// Adds each Service that may get a balancer to the report, and answers with those that can be followed.
fn check_services<'a>(
    set: &Set,
    is_lone: bool,
    context: &CheckContext<'a, '_>,
    report: &mut Report,
) -> Vec<BalancedService<'a>> {
    let ExposedServices { services, gaps } = ExposedServices::of(context.index);
    let mut fronts = Vec::new();
    for exposed in services {
        let is_accepted = context.observed.snapshot.is_some();
        let mut findings = if is_accepted { Vec::new() } else { defects(&exposed.service, &exposed.service.defects) };
        let Judged { checked, server, balancer, unjudged } =
            match service::judge(&exposed.service, &exposed.backends, context) {
                Ok(judged) => judged,
                Err(unknown) => {
                    report.findings.extend(findings);
                    report.skipped.push(exposed.unjudged(unknown));
                    continue;
                }
            };
        findings.extend(checked.findings);
        for finding in findings.iter_mut().filter(|finding| finding.waiver.is_none()) {
            finding.waiver = exposed.gateway().and_then(|gateway| waiver::reason(gateway, finding.code));
        }
        let at = unjudged.is_none().then_some(report.services.len());
        if let Some(unknown) = unjudged {
            report.findings.extend(findings);
            report.skipped.push(exposed.unjudged(unknown));
        } else {
            let checked = Checked { findings, sets: Vec::from_iter(set.name.clone()), ..checked };
            report.skipped.extend(edge::of_service(&exposed, &checked, is_lone));
            report.services.push(checked);
        }
        let (service, behind) = (exposed.service, exposed.backends);
        fronts.extend(balancer.map(|balanced| BalancedService { at, service, server, balanced, behind }));
    }
    report.skipped.extend(gaps);
    fronts
}

/// What a host needs, and the input never mentions.
fn assumptions(inventory: &Inventory, report: &Report, options: &Options) -> Vec<String> {
    let has = |test: fn(&Object) -> bool| inventory.objects().any(test);
    let has_hosts = has(edge::needs_an_ingress);
    let uses_certificates = has(|object| object.group() == "cert-manager.io");
    let mentions_cert_manager =
        report.cert_manager.is_some() || inventory.gaps.iter().any(|gap| gap.may_define("cert-manager"));
    let is_open = |hop: Hop| {
        report.hosts.iter().flat_map(|host| &host.hops).any(|one| one.hop == hop && one.state == HopState::Unknown)
    };
    let assumptions = [
        (has_hosts, "DNS leads each host to the balancer"),
        (has_hosts && !has(|object| object.kind() == "Node"), "the nodes are ready"),
        (is_open(Hop::Service) || is_open(Hop::Pods), "the backends that were not seen exist"),
        (is_open(Hop::Secret), "the certificates that do not come from cert-manager are valid"),
        (has_hosts && options.node_subnets.is_empty(), "the nodes are within the ranges that the ingress trusts"),
        (
            has(|object| object.issuer().is_some_and(Issuer::needs_secrets)),
            "the Secrets that the issuers name are valid",
        ),
        (uses_certificates && !mentions_cert_manager, "cert-manager is installed"),
        (
            has(|object| is_entry_point(object)),
            "the cluster deploys the files of this checkout, whichever branch or tag its source names",
        ),
    ];
    let own = assumptions.into_iter().filter(|(applies, _)| *applies).map(|(_, assumption)| assumption.to_owned());
    own.chain(inventory.assumed.iter().cloned()).collect()
}
