//! The hops from a balancer's address to the ingress. All hosts behind one balancer share them.

use serde_json::Value;

use super::trace::{Raised, Trace};
use super::{address, metallb, pods};
use crate::check::hop::Hop;
use crate::check::ingress::{Unknown, start_failures};
use crate::check::located::{Anchor, Located};
use crate::check::providers::Server;
use crate::check::rules::{BalancedService, CheckContext, Flow, Pods, Way};
use crate::objects::{Object, Workload};
use crate::provider::Provider;
use crate::support::json::items;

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
