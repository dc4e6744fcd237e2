//! Runs the rules on each set of a cluster, and gathers the cluster's report.

use super::cert_manager::CertManager;
use super::exposed::{ExposedServices, may_expect_a_balancer};
use super::options::Options;
use super::report::{Checked, Report};
use super::rules::{BalancedService, CheckContext, Elsewhere, defects, references, solvers, untaken};
use super::service::{self, Judged};
use super::tidy::tidy;
use super::{edge, undeployed, waiver};
use crate::objects::edge::is_entry_point;
use crate::objects::{Gap, Index, Inventory, Object, Service, Set, Standing};
use crate::support::Problem;

pub fn check(inventory: &Inventory, options: &Options) -> Result<Report, Problem> {
    Ok(check_all(std::slice::from_ref(inventory), options)?.remove(0))
}

/// One report for each of the inventories of one repository.
pub fn check_all(inventories: &[Inventory], options: &Options) -> Result<Vec<Report>, Problem> {
    inventories
        .iter()
        .filter(|one| one.standing != Standing::Unread)
        .flat_map(Inventory::objects)
        .try_for_each(|object| waiver::validate(object))?;
    let standings: Vec<Standing> = inventories.iter().map(undeployed::standing).collect();
    let definitions = |counts: fn(&Inventory) -> bool| {
        let objects = inventories.iter().filter(|one| counts(one)).flat_map(Inventory::objects);
        Index::of(
            objects.filter(|object| ["Issuer", "Class", "Gateway"].iter().any(|end| object.kind().ends_with(end))),
        )
    };
    let elsewhere = Elsewhere {
        unclaimed: definitions(|one| one.standing == Standing::Unclaimed),
        anywhere: definitions(|_| true),
    };
    // The user's provider is that of the clusters. It need not be that of a part which none of them deploys.
    let for_parts = Options { provider: None, default_provider: None, ..options.clone() };
    let report = |(inventory, standing): (&Inventory, Standing)| {
        check_one(inventory, standing, &elsewhere, if standing == Standing::Cluster { options } else { &for_parts })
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
) -> Report {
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
    for set in sets {
        let index = Index::of(set.objects());
        let index = if sets.len() > 1 { index.beside(&apart) } else { index };
        report.cert_manager = report.cert_manager.take().or_else(|| CertManager::of_workload(&index));
        let context = CheckContext::new(&index, &everything, elsewhere, &gaps, options);
        check_set(
            set,
            is_lone,
            &CheckContext {
                is_whole: inventory.name.is_some(),
                has_balancer: set.objects().any(has_balancer),
                ..context
            },
            &mut report,
        );
    }
    edge::mark(&mut report, gaps.len(), inventory);
    match standing {
        Standing::Cluster => report.assumed = assumptions(inventory, &report, options),
        _ => undeployed::forgive(&mut report, inventory),
    }
    tidy(report)
}

fn has_balancer(object: &Object) -> bool {
    object.gateway().is_some() || object.service().is_some_and(Service::is_load_balancer)
}

fn check_set(set: &Set, is_lone: bool, context: &CheckContext<'_, '_>, report: &mut Report) {
    let ExposedServices { services, gaps } = ExposedServices::of(context.index);
    let mut fronts = Vec::new();
    for exposed in services {
        let mut findings = defects(&exposed.service, &exposed.service.defects);
        match service::judge(&exposed.service, &exposed.backends, context) {
            Ok(Judged { checked, balancer }) => {
                findings.extend(checked.findings);
                for finding in findings.iter_mut().filter(|finding| finding.waiver.is_none()) {
                    finding.waiver = exposed.gateway().and_then(|gateway| waiver::reason(gateway, finding.code));
                }
                let checked = Checked { findings, sets: Vec::from_iter(set.name.clone()), ..checked };
                report.skipped.extend(edge::of_service(&exposed, &checked, is_lone));
                let (at, behind) = (report.services.len(), exposed.backends);
                let kept = balancer.filter(|_| {
                    context.has_http_solver
                        || ["Ingress", "HTTPRoute", "IngressRoute"].iter().any(|kind| context.index.has(kind))
                });
                fronts.extend(kept.map(|balanced| BalancedService { at, balanced, behind }));
                report.services.push(checked);
            }
            Err(unknown) => {
                report.findings.extend(findings);
                report.skipped.push(exposed.unjudged(unknown));
            }
        }
    }
    report.skipped.extend(gaps);
    let others = set.objects().filter(|object| !object.service().is_some_and(may_expect_a_balancer));
    report.findings.extend(others.flat_map(|object| defects(object, &object.defects)));
    report.skipped.extend(untaken(&fronts, context));
    references(context, report);
    solvers(&fronts, context, report);
}

/// What a host needs, and the input never mentions.
fn assumptions(inventory: &Inventory, report: &Report, options: &Options) -> Vec<String> {
    let has = |test: fn(&Object) -> bool| inventory.objects().any(test);
    let has_hosts = has(edge::needs_an_ingress);
    let uses_certificates = has(|object| object.group() == "cert-manager.io");
    let mentions_cert_manager =
        report.cert_manager.is_some() || inventory.gaps.iter().any(|gap| gap.may_define("cert-manager"));
    let assumptions = [
        (has_hosts, "DNS leads each host to the balancer"),
        (has_hosts, "the nodes are ready"),
        (has_hosts && options.node_subnets.is_empty(), "the ranges that the ingress trusts hold the nodes"),
        (uses_certificates && !mentions_cert_manager, "cert-manager is installed"),
        (has(|object| is_entry_point(object)), "the cluster follows this checkout, whatever branch or tag it names"),
    ];
    let own = assumptions.into_iter().filter(|(applies, _)| *applies).map(|(_, assumption)| assumption.to_owned());
    own.chain(inventory.assumed.iter().cloned()).collect()
}
