//! `lblab explain` on a scenario's part of the lab. Its steps, a failure's report and the early end of a wait use it.

use anyhow::Result;

use super::cluster::ClusterScenario;
use crate::check::{self, HostPath, Options, Report, Selection};
use crate::lab::add_ons::{cert_manager, metallb};
use crate::source::api::{self, Scope};

/// `hosts` get a path of their own also where only a wildcard names them.
pub async fn of(cluster: &ClusterScenario, hosts: &[String]) -> Result<Report> {
    let (lab, namespaces) = (cluster.lab(), cluster.tenant.namespaces());
    let add_ons = [cert_manager::NAMESPACE].into_iter().chain(lab.metallb.as_ref().map(|_| metallb::NAMESPACE));
    // A chart may have put objects into a namespace that the lab had already.
    let shared = cluster.objects.applied.iter().filter(|one| one.kind() == "Service").filter_map(|one| one.namespace());
    let namespaces: Vec<String> = shared.map(str::to_owned).chain(namespaces).collect();
    let scope = Scope::Tenant { namespaces: namespaces.clone(), add_ons: add_ons.map(str::to_owned).collect() };
    let objects = api::read(lab.kubernetes.client(), &scope, check::reads_settings_of).await?;
    let options = cluster.deployed().map(|deployed| deployed.topology.written_options()).unwrap_or_default();
    let options = Options { hosts: hosts.to_vec(), ..options };
    let report = tokio::task::spawn_blocking(move || check::check(&api::inventory(objects), &options)).await??;
    Ok(Selection { hosts: Vec::new(), namespaces }.narrow(report))
}

/// The broken hops of each host, and then the errors that lie on no host's path.
pub fn describe_errors(report: &Report) -> Vec<String> {
    let broken: Vec<&HostPath> = report.hosts.iter().filter(|path| path.errors().next().is_some()).collect();
    let on_a_path = |code, object: &str| {
        broken.iter().flat_map(|path| path.errors()).any(|(_, error)| error.code == code && error.object == object)
    };
    let others = report.findings().filter(|finding| finding.breaks() && !on_a_path(finding.code, &finding.object));
    broken
        .iter()
        .take(MOST_HOSTS)
        .map(|path| path.broken_hops())
        .chain(others.map(|finding| finding.without_place()))
        .collect()
}

const MOST_HOSTS: usize = 5;
