//! Runs the rules on every LoadBalancer Service, and says where in the files each finding belongs.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::index::Index;
use super::receiver::{Receiver, stops_at_once};
use super::rules::PortRules;
use crate::input::{Manifest, Problem};
use crate::provider::service::Service;
use crate::provider::settings::Settings;
use crate::provider::{Code, Finding, Input, Provider, Severity};

#[derive(Debug, Serialize)]
pub struct Report {
    pub services: Vec<Checked>,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub name: String,
    pub namespace: Option<String>,
    pub file: String,
    pub line: usize,
    pub provider: Option<Provider>,
    /// Empty if the provider refuses the Service.
    pub listeners: Vec<Described>,
    pub status: Option<String>,
    pub findings: Vec<Located>,
}

#[derive(Debug, Serialize)]
pub struct Described {
    pub port: u16,
    pub description: String,
    pub probe: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Located {
    pub code: Code,
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    pub cause: String,
    pub fix: String,
    /// The built-in feature that shows this outage.
    pub proof: Option<&'static str>,
}

/// Without a provider, each Service's annotations decide.
pub fn check(manifests: &[Manifest], provider: Option<Provider>, settings: &Settings) -> Result<Report, Problem> {
    let index = Index::of(manifests);
    let mut services = Vec::new();
    for manifest in manifests
        .iter()
        .filter(|manifest| manifest.kind() == "Service" && manifest.object["spec"]["type"] == "LoadBalancer")
    {
        if let Some(service) = read_service(manifest)? {
            services.push(check_service(
                manifest,
                &service,
                provider.or(Provider::inferred_from(&service)),
                settings,
                &index,
            ));
        }
    }
    Ok(Report { services })
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = &Located> {
        self.services.iter().flat_map(|service| &service.findings)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|finding| finding.severity == severity).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for service in &self.services {
            let namespace = service.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
            let provider = service.provider.map(|provider| format!(" on {provider}")).unwrap_or_default();
            writeln!(f, "Service {namespace}{}{provider} ({}:{})", service.name, service.file, service.line)?;
            for listener in &service.listeners {
                writeln!(f, "  {}\n    probe: {}", listener.description, listener.probe.as_deref().unwrap_or("none"))?;
            }
            service.status.iter().try_for_each(|status| writeln!(f, "  status: {status}"))?;
            service.findings.iter().try_for_each(|finding| writeln!(f, "\n{finding}"))?;
            writeln!(f)?;
        }
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        writeln!(f, "Services: {}, errors: {errors}, warnings: {warnings}", self.services.len())
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, severity, file, line, cause, fix, proof } = self;
        write!(f, "{file}:{line}: {severity}[{code}]: {cause}\n  fix: {fix}")?;
        proof.iter().try_for_each(|proof| write!(f, "\n  shown by: {proof}"))
    }
}

fn check_service<'a>(
    manifest: &'a Manifest,
    service: &Service,
    provider: Option<Provider>,
    settings: &Settings,
    index: &Index<'a>,
) -> Checked {
    let receivers: Vec<_> =
        service.ports.iter().filter_map(|port| Some((port.number, Receiver::behind(manifest, port, index)?))).collect();
    let mut checked = Checked {
        name: service.name.clone(),
        namespace: manifest.namespace().map(str::to_owned),
        file: manifest.file.to_string(),
        line: manifest.line_of(&["metadata", "name"]),
        provider,
        listeners: Vec::new(),
        status: None,
        findings: unquoted(manifest, &["metadata", "annotations"]),
    };
    if let Some(config_map) = receivers.iter().find_map(|(_, receiver)| receiver.config_map) {
        checked.findings.extend(unquoted(config_map, &["data"]));
    }
    let findings = match provider
        .map(|provider| (provider, provider.build(&Input { service, nodes: &[], previous: None, settings })))
    {
        None => vec![Finding::warning(
            Code::UnknownProvider,
            "no annotation names a cloud, so this Service was not checked",
            "pass --provider",
        )],
        Some((_, (Err(refusal), others))) => [refusal].into_iter().chain(others).collect(),
        Some((provider, (Ok(provisioned), mut findings))) => {
            let rules = PortRules {
                provider,
                service,
                provisioned: &provisioned,
                receivers: &receivers,
                pods_stop_at_once: index.selected_by(manifest).is_some_and(stops_at_once),
                has_catch_all: index.has_catch_all,
                self_check_is_safe: index.self_check_is_safe,
            };
            rules.judge(&mut findings);
            checked.status = Some(provisioned.status.to_string());
            checked.listeners.extend(provisioned.plan.listeners.iter().map(|listener| Described {
                port: listener.port,
                description: listener.to_string(),
                probe: listener.probe.as_ref().map(ToString::to_string),
            }));
            findings
        }
    };
    checked.findings.extend(findings.into_iter().map(|finding| {
        let line = match &finding.annotation {
            Some(key) => manifest.line_of(&["metadata", "annotations", key]),
            None => manifest.line_of(&["spec", "ports"]),
        };
        locate(finding, manifest, line)
    }));
    checked.findings.sort_by_key(|finding| finding.severity);
    checked
}

/// Unquoted values become the text that was meant, so that the other rules still apply.
fn read_service(manifest: &Manifest) -> Result<Option<Service>, Problem> {
    let mut annotations = manifest.object["metadata"]["annotations"].clone();
    for value in
        annotations.as_object_mut().into_iter().flat_map(|map| map.values_mut()).filter(|value| !value.is_string())
    {
        *value = if value.is_null() { String::new() } else { value.to_string() }.into();
    }
    let essentials = serde_json::json!({"metadata": {"name": manifest.name(), "annotations": annotations}, "spec": manifest.object["spec"]});
    let service = serde_json::from_value(essentials)
        .map_err(|error| manifest.problem(&["spec"], format!("this Service is malformed: {error}")))?;
    Ok(Service::of(&service))
}

fn unquoted(manifest: &Manifest, path: &[&str]) -> Vec<Located> {
    let map = manifest.object.pointer(&format!("/{}", path.join("/"))).and_then(Value::as_object);
    let not_text = map.into_iter().flatten().filter(|(_, value)| !value.is_string() && !value.is_null());
    not_text
        .map(|(key, value)| {
            let cause =
                format!("{key} is {value} without quotes, and Kubernetes refuses the whole {}", manifest.kind());
            let finding = Finding::error(Code::UnquotedValue, cause, format!("write \"{value}\""));
            locate(finding, manifest, manifest.line_of(&[path, &[key]].concat()))
        })
        .collect()
}

fn locate(finding: Finding, manifest: &Manifest, line: usize) -> Located {
    let Finding { code, severity, cause, fix, .. } = finding;
    Located { code, severity, file: manifest.file.to_string(), line, cause, fix, proof: code.proof() }
}
