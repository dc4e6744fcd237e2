//! Judges one Service: what its provider builds, and how that meets the ingress.

use super::builds::Builder;
use super::hop::Hop;
use super::ingress::{Expects, ServiceBackend, Trusted, Unknown};
use super::located::Located;
use super::providers::Server;
use super::report::{Checked, Described};
use super::rules::{Balancer, CheckContext, PortFinding, unquoted_keys, weigh};
use crate::objects::{self, Place};
use crate::provider::plan::{Listener, Mode, Protocol};
use crate::provider::service::{AWS_CLASS, Service};
use crate::provider::{Code, Finding, Severity, Status};
use crate::support::json::{is_placeholder, pairs};
use crate::support::shorten_quotes;

pub struct Judged {
    pub checked: Checked,
    pub server: Server,
    /// Where the provider refuses the Service or is unknown, one that passes packets on stands in. So what lies behind
    /// the address is judged all the same.
    pub balancer: Option<Balancer>,
    /// Why the balancer itself was not judged, if a class gives the Service to an unknown controller.
    pub unjudged: Option<Unknown>,
}

pub fn judge<'a>(
    manifest: &objects::Service,
    behind: &[ServiceBackend<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Judged, Unknown> {
    let (service, class) = (for_the_cloud(manifest)?, manifest.spec.load_balancer_class.as_deref());
    let has_ingress = behind.iter().any(|one| one.ingress.is_ok());
    let server = match context.providers.for_service(&service, class) {
        Server::Provider(provider) if !provider.takes(&service) => Server::Foreign,
        // All that such a Service could be judged for is its provider's.
        Server::Any if !has_ingress => Server::Foreign,
        server => server,
    };
    let unjudged = class.filter(|_| server == Server::Foreign).map(not_the_clouds);
    if let Some(unknown) = unjudged.clone().filter(|_| !has_ingress) {
        return Err(unknown);
    }
    let gateway = behind.iter().find_map(|one| one.gateway);
    let Place { file, line } = manifest.place_of(&["metadata", "name"]);
    let mut checked = Checked {
        name: service.name.clone(),
        namespace: manifest.namespace().map(str::to_owned),
        file,
        line,
        gateway: gateway.map(|gateway| gateway.name().to_owned()),
        sets: Vec::new(),
        provider: if let Server::Provider(provider) = server { Some(provider) } else { None },
        served_by: if let Server::PassThrough(program) = server { Some(program) } else { None },
        judged: false,
        listeners: Vec::new(),
        status: None,
        findings: unquoted_settings(behind),
    };
    let status = Status::observed(&manifest.object["status"]).filter(|_| context.observed.is_running(manifest));
    let builder = Builder { service: &service, status, behind, context };
    let (mut raised, balanced) = builder.build(server)?;
    if server == Server::Foreign && unjudged.is_none() {
        let cause = "nothing names a provider that lblab knows, so the balancer of this Service was not checked";
        raised.push(Finding::warning(Code::UnknownProvider, cause, "pass --provider").into());
    }
    let balanced = balanced.filter(|_| server != Server::Foreign);
    if let Some(unknown) = unfilled(manifest, &raised) {
        return Err(unknown);
    }
    checked.judged = raised.iter().any(|one| one.finding.severity == Severity::Error);
    if let Some(balanced) = &balanced {
        if balanced.service.ports.is_empty() {
            return Err(Unknown("it has no ports".to_owned()));
        }
        checked.status = checked.provider.map(|_| balanced.provisioned.status.to_string());
        checked.listeners = balanced
            .provisioned
            .plan
            .listeners
            .iter()
            .map(|one| describe(one, balanced, &behind[0], context))
            .collect();
        checked.judged |= balanced.used_listeners().next().is_some();
    }
    checked.findings.extend(weigh(raised).into_iter().map(|PortFinding { mut finding, ports }| {
        let is_about_the_ingress = matches!(finding.code, Code::ProxyNotSent | Code::ProxyNotExpected);
        let setting = ports.first().filter(|_| is_about_the_ingress).and_then(|port| {
            let port = balanced.as_ref()?.port(*port)?;
            behind.iter().find_map(|one| one.socket(port).ok()?.1.switch.place.clone())
        });
        let key = finding.annotation.clone();
        let path = key.as_deref().map_or(vec!["spec", "ports"], |key| vec!["metadata", "annotations", key]);
        // Without an annotation for PROXY, the line that someone wrote is the one in the ingress's settings.
        let Place { file, line } = match setting {
            Some(setting) if key.is_none() => setting,
            other => {
                finding
                    .fix
                    .extend(other.map(|Place { file, line }| format!(". The ingress's setting is at {file}:{line}")));
                manifest.place_of(&path)
            }
        };
        let workloads = behind.iter().filter_map(|one| one.workload).map(|workload| &**workload);
        let related = workloads.filter(|_| Hop::of(finding.code) == Some(Hop::Ingress)).collect::<Vec<_>>();
        Located { ports, file, line, ..Located::new(finding, manifest, &path) }.related_to(related)
    }));
    let stand_in = || builder.build(Server::Foreign).ok().filter(|_| has_ingress)?.1;
    Ok(Judged { checked, server, balancer: balanced.or_else(stand_in), unjudged })
}

fn not_the_clouds(class: &str) -> Unknown {
    Unknown(format!("its loadBalancerClass {class} assigns it to a controller other than the cloud's"))
}

fn for_the_cloud(service: &objects::Service) -> Result<Service, Unknown> {
    let spec = &service.spec;
    if let Some(value) = spec.type_.iter().chain(&spec.external_traffic_policy).find(|one| is_placeholder(one)) {
        return Err(Unknown(format!("it has {value}, to be filled in later")));
    }
    if !service.is_load_balancer() {
        return Err(Unknown(format!("its type is {}, so no cloud makes a balancer for it", service.service_type())));
    }
    let is_open_switch = |(key, value): &(&str, &str)| key.contains("proxy") && is_placeholder(value);
    if let Some((key, _)) = pairs(&service.object["metadata"]["annotations"]).find(is_open_switch) {
        return Err(Unknown(format!("{key} has a variable that is still to be filled in")));
    }
    service.unfilled().map_or(Ok(()), |reason| Err(Unknown(reason)))?;
    // Its class has decided who serves it.
    let mut served = service.to_api();
    served.spec.iter_mut().for_each(|spec| drop(spec.load_balancer_class.take_if(|class| class != AWS_CLASS)));
    Service::of(&served).ok_or(Unknown("no cloud controller manages it".to_owned()))
}

/// A provider that refuses or misreads a variable says nothing about the value that it stands for.
fn unfilled(manifest: &objects::Service, raised: &[PortFinding]) -> Option<Unknown> {
    let mut misread = raised
        .iter()
        .map(|one| &one.finding)
        .filter(|one| matches!(one.code, Code::RejectedValue | Code::IgnoredValue));
    misread.find_map(|finding| {
        let key = finding.annotation.as_deref();
        let value = key.and_then(|key| manifest.annotation(key)).unwrap_or(&finding.cause);
        is_placeholder(value)
            .then(|| Unknown(format!("{} has a variable that is still to be filled in", key.unwrap_or("its spec"))))
    })
}

fn describe(
    listener: &Listener,
    balanced: &Balancer,
    behind: &ServiceBackend<'_>,
    context: &CheckContext<'_, '_>,
) -> Described {
    let port = balanced
        .port(listener.port)
        .filter(|_| listener.protocol == Protocol::Tcp && listener.mode != Mode::RedirectToHttps);
    let (ingress, detail) = match port.map(|port| behind.socket(port)) {
        None => (None, None),
        Some(Err(Unknown(why))) => (None, Some(shorten_quotes(&why))),
        Some(Ok((ingress, socket))) => {
            let is_judged = !context.options.node_subnets.is_empty() || !listener.mode.preamble().is_sent();
            (Some(ingress.program.to_string()), Some(describe_header(&socket.expects, is_judged)))
        }
    };
    let probe = listener.probe.as_ref().map(ToString::to_string);
    Described { port: listener.port, description: listener.to_string(), probe, ingress, detail }
}

fn describe_header(expects: &Expects, is_judged: bool) -> String {
    let from = match expects.trusted() {
        None | Some(Trusted::All) => "anyone".to_owned(),
        Some(Trusted::Unreadable) => "a list that cannot be judged".to_owned(),
        Some(Trusted::Only(ranges)) if ranges.is_empty() => "nobody".to_owned(),
        Some(Trusted::Only(ranges)) => {
            let list = ranges.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            if is_judged {
                list
            } else {
                format!("{list} (pass --node-subnet to check that the nodes are within these ranges)")
            }
        }
    };
    match expects {
        Expects::NoHeader => "reads no PROXY".to_owned(),
        Expects::Header(_) => format!("demands PROXY, and believes it from {from}"),
        Expects::HeaderFrom(_) => format!("demands PROXY from {from}"),
        Expects::Either(_) => format!("allows PROXY, and believes it from {from}"),
    }
}

fn unquoted_settings(behind: &[ServiceBackend<'_>]) -> Vec<Located> {
    let config_maps = behind.iter().flat_map(|one| one.ingress.iter().flat_map(|ingress| &ingress.config_maps));
    let mut findings = Vec::new();
    for finding in config_maps.flat_map(|config_map| unquoted_keys(config_map)) {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings
}
