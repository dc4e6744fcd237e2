//! The part of a running cluster's report that someone has asked about.

use std::collections::HashSet;

use super::host_path::HostPath;
use super::report::Report;
use crate::objects::snapshot::CLUSTER;
use crate::objects::{Gap, Subject};

/// An empty list selects all.
#[derive(Default)]
pub struct Selection {
    /// In lowercase.
    pub hosts: Vec<String>,
    pub namespaces: Vec<String>,
}

impl Selection {
    /// Keeps the selected hosts, and what lies on their paths. Unless hosts are named, it also keeps all that involves
    /// an object in the namespaces. Each host with an unknown hop gets a gap.
    pub fn narrow(&self, mut report: Report) -> Report {
        let is_in = |namespace: &String| self.namespaces.contains(namespace);
        report.hosts.retain(|path| {
            (self.hosts.is_empty() || self.hosts.contains(&path.host))
                && (self.namespaces.is_empty() || path.namespaces.iter().any(is_in))
        });
        let on_paths: HashSet<_> =
            report.hosts.iter().flat_map(HostPath::findings).map(|(_, finding)| finding.identity()).collect();
        let objects: HashSet<&String> = report.hosts.iter().flat_map(|path| &path.objects).collect();
        let is_near = |title: &str| {
            let namespace = title
                .split_once(' ')
                .and_then(|(_, name)| name.split_once('/'))
                .map(|(namespace, _)| namespace.to_owned());
            self.hosts.is_empty() && (self.namespaces.is_empty() || namespace.as_ref().is_some_and(is_in))
        };
        let of_services = report.services.iter_mut().map(|service| &mut service.findings);
        for findings in of_services.chain([&mut report.findings, &mut report.waived]) {
            findings.retain(|finding| {
                finding.related.iter().chain([&finding.object]).any(|one| is_near(one))
                    || on_paths.contains(&finding.identity())
            });
        }
        report.services.retain(|service| {
            let title = format!("Service {}/{}", service.namespace.as_deref().unwrap_or_default(), service.name);
            is_near(&title) || objects.contains(&title) || !service.findings.is_empty()
        });
        // A host's own gap speaks for those that lie on its path.
        report.skipped.retain(|gap| gap.object.as_ref().is_none_or(|title| is_near(title) && !objects.contains(title)));
        report.skipped.extend(report.hosts.iter().filter_map(gap));
        report.assumed.clear();
        report
    }
}

fn gap(path: &HostPath) -> Option<Gap> {
    let first = path.unknown_hops().next().filter(|_| path.errors().next().is_none())?;
    let gap = Gap::file(Subject::Host, CLUSTER, format!("its {} hop is unknown: {}", first.hop, first.detail));
    Some(Gap { name: path.host.clone(), waiver: path.waiver.clone(), ..gap }.in_edge(true))
}
