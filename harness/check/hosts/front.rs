//! The hops from a balancer's address to the ingress. All hosts behind one balancer share them.

use serde_json::Value;

use super::trace::{Raised, Trace};
use super::{address, metallb, pods};
use crate::check::hop::Hop;
use crate::check::ingress::{Program, Speaks, Unknown, start_failures};
use crate::check::located::{Anchor, Located};
use crate::check::providers::Server;
use crate::check::rules::{BalancedService, CheckContext, Flow, ListenerPath, Pods, Way, blind_filter};
use crate::check::waiver;
use crate::objects::{Object, Workload};
use crate::provider::{Code, Finding, Provider};
use crate::support::json::{items, pairs};

pub fn judge<'a>(front: &BalancedService<'a>, context: &CheckContext<'a, '_>, raised: &mut Raised) -> Trace {
    let (mut trace, service) = (Trace::default(), &*front.service);
    trace.pass(Hop::Balancer, service);
    let sent =
        front.balanced.used_listeners().map(|listener| listener.mode.preamble()).find(|preamble| preamble.is_sent());
    let header = sent.map_or("no PROXY header".to_owned(), |preamble| preamble.to_string());
    match front.server {
        Server::Provider(provider) => trace.note(Hop::Balancer, format!("{} on {provider}, {header}", service.title())),
        Server::PassThrough(program) => {
            trace.note(Hop::Balancer, format!("{} on {program}, {header}", service.title()))
        }
        Server::Any => trace.note(Hop::Balancer, format!("{} on any provider, {header}", service.title())),
        Server::Foreign => {
            trace.doubt(Hop::Balancer, format!("lblab does not know what serves the {}", service.title()))
        }
    }
    // One that lblab has worked out for a Gateway has no status and no pods.
    let written = context.index.object("Service", service.namespace(), service.name()).and_then(Object::service);
    let mut findings = address::judge(front, written, context, &mut trace);
    if front.server == Server::Provider(Provider::Metallb) {
        findings.extend(metallb::judge(front, written, context));
    }
    let mut serves_hosts = false;
    for way in front.behind.iter().map(|behind| Way { front, behind }) {
        match &way.behind.ingress {
            Ok(ingress) => trace.note(Hop::Ingress, ingress.program.to_string()),
            Err(Unknown(why)) => trace.doubt(Hop::Ingress, why),
        }
        serves_hosts |= way.behind.is_recognised || [80, 443].iter().any(|port| front.balanced.port(*port).is_some());
        findings.extend(way.behind.workload.into_iter().flat_map(|workload| cannot_start(workload, context)));
        findings.extend(shut_out(way, context));
        findings.extend(controller_down(way, context));
        note_settings(way, context, &mut trace);
        let reloads = way.pods(context).flat_map(|pod| context.observed.warnings(pod, "RELOAD"));
        reloads.filter(|event| event.contains("RELOAD")).for_each(|event| trace.give_up(Hop::Ingress, service, event));
    }
    findings
        .into_iter()
        .for_each(|finding| raised.findings.add_to(front.at, finding.on(Anchor::Object(service.title()))));
    // Cilium's Services have no pods of their own.
    if let Some(service) =
        written.filter(|it| serves_hosts && !it.metadata.labels.keys().any(|key| key.contains("cilium")))
    {
        let mut of_pods = Trace::default();
        pods::judge(service, Hop::Ingress, context, &mut of_pods, raised);
        if front.behind.iter().all(|behind| behind.workload.is_none() && behind.ingress.is_ok()) {
            of_pods.hops.retain(|_, noted| noted.is_observed);
        }
        trace.join(&of_pods);
    }
    trace
}

/// The settings that hold for all hosts of an ingress, and that may fail their requests.
fn note_settings<'a>(way: Way<'a, '_>, context: &CheckContext<'a, '_>, trace: &mut Trace) {
    let (service, balanced) = (&*way.front.service, &way.front.balanced);
    let is_accepted = waiver::reason(service, Code::ClientAddressLost).is_some();
    let paths =
        balanced.used_listeners().map(|listener| ListenerPath { balanced, listener, behind: way.behind, context });
    if let Some(filter) = paths.filter(|_| !is_accepted).find_map(|path| blind_filter(&path)) {
        let why = format!("{filter} admits clients by an address that does not arrive, so it may refuse all of them");
        trace.give_up(Hop::Ingress, service, why);
    }
    for settings in way.ingress().iter().flat_map(|ingress| &ingress.config_maps) {
        let is_snippet = |key: &str| key.contains("-snippet") && !key.starts_with("allow-");
        for (key, _) in pairs(&settings.object["data"]).filter(|(key, value)| is_snippet(key) && !value.is_empty()) {
            let why = format!("lblab does not check the {key} of the {}", settings.title());
            trace.give_up(Hop::Ingress, settings, why);
        }
    }
}

/// For a host whose route has TLS.
pub fn without_https(ways: &[Way<'_, '_>], trace: &mut Trace) -> Option<Located> {
    let first = ways.first().filter(|_| ways.iter().all(|way| way.front.balanced.port(443).is_none()))?;
    let is_plain = |way: &Way<'_, '_>| {
        let mut others = way.front.balanced.service.tcp_ports().filter(|port| port.number != 80);
        others.all(|port| way.behind.socket(port).is_ok_and(|(_, socket)| socket.speaks == Speaks::Http))
    };
    let (service, has_no_tls) =
        (&*first.front.service, ways.iter().all(is_plain) && first.front.service.unfilled().is_none());
    let lack = format!("the Service {} has no port 443", service.name());
    if has_no_tls {
        trace.doubt(Hop::Balancer, &lack);
    } else {
        trace.give_up(Hop::Balancer, service, &lack);
    }
    let finding =
        Finding::error(Code::PortNotServed, format!("{lack}, so nothing answers HTTPS"), "add port 443 to the Service");
    has_no_tls.then(|| Located::new(finding, service, &["spec", "ports"]).at(Hop::Balancer))
}

/// The proxies go on with the routes and the certificates that they have, so this is a warning.
fn controller_down<'a>(way: Way<'a, '_>, context: &CheckContext<'a, '_>) -> Option<Located> {
    let image = match way.ingress()?.program {
        Program::EnvoyGateway => "envoyproxy/gateway",
        Program::Istio => "/pilot",
        Program::Contour => "projectcontour/contour",
        Program::NginxGatewayFabric => "/nginx-gateway-fabric:",
        _ => return None,
    };
    // A proxy's pod may have the controller's image for a helper.
    let is_it = |one: &&Workload| {
        one.kind() == "Deployment"
            && one.containers().next().and_then(|it| it.image.as_ref()).is_some_and(|it| it.contains(image))
    };
    let controllers: Vec<&Workload> =
        context.observed.snapshot.as_ref().map(|_| context.index.workloads().filter(is_it).collect())?;
    let first = controllers.first().filter(|_| controllers.iter().all(|one| pods::has_none_ready(one, context)))?;
    let cause = format!("the {} has no ready pod, so no new route or certificate reaches its proxies", first.title());
    Some(
        Located::about(Finding::warning(Code::NoPods, cause, "get the controller's pods running again"), first)
            .at(Hop::Ingress),
    )
}

fn cannot_start<'a>(workload: &'a Workload, context: &CheckContext<'a, '_>) -> Vec<Located> {
    let containers = ["spec", "template", "spec", "containers"];
    let position = |argument: &str| {
        items(workload.at(&containers)?).enumerate().find_map(|(at, container)| {
            Some([
                at.to_string(),
                "args".to_owned(),
                items(&container["args"]).position(|one: &Value| one == argument)?.to_string(),
            ])
        })
    };
    let locate = |(finding, argument): (_, Option<String>)| {
        let below = argument.as_deref().and_then(position);
        let path: Vec<&str> = containers.into_iter().chain(below.iter().flatten().map(String::as_str)).collect();
        Located::new(finding, workload, &path)
    };
    start_failures(workload, context.index).into_iter().map(locate).collect()
}

fn shut_out<'a>(way: Way<'a, '_>, context: &CheckContext<'a, '_>) -> Option<Located> {
    let ingress = Pods::of_ingress(way)?;
    let mut ports = [443, 80].into_iter().filter_map(|number| way.front.balanced.port(number));
    ports.find_map(|port| {
        Some(Flow { from: None, to: Some(&ingress), port: port.target.clone() }.blocked(context)?.at(Hop::Ingress))
    })
}
