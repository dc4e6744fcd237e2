//! What an account knows: its API's state, what its controller has been shown, and what that has done. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;

use crate::cloud::agent::command::{AccountReport, ServiceEvent};
use crate::provider::api::{Api, KnownService};
use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;

pub struct Books {
    pub api: Box<dyn Api>,
    pub settings: Settings,
    pub services: BTreeMap<String, KnownService>,
    pub nodes: Vec<Node>,
    /// The Services that have an address.
    pub served: BTreeSet<String>,
    pub has_listed_services: bool,
    pub is_closed: bool,
    /// The resourceVersion of the last news of each Service. A controller has several watches, which overtake each other.
    newest: HashMap<String, u64>,
    /// Each state of a Service that the controller was shown, by its name and resourceVersion.
    shown: BTreeMap<(String, u64), Service>,
    /// The resourceVersion on which the controller last gave a verdict, by the Service's name.
    judged: HashMap<String, u64>,
    events: VecDeque<ServiceEvent>,
    calls: VecDeque<String>,
    unknown_routes: BTreeSet<String>,
}

impl Books {
    pub fn new(api: Box<dyn Api>) -> Self {
        let (settings, services, nodes, served, newest, shown, judged, events, calls, unknown_routes) =
            Default::default();
        let (has_listed_services, is_closed) = (false, false);
        Self {
            api,
            settings,
            services,
            nodes,
            served,
            has_listed_services,
            is_closed,
            newest,
            shown,
            judged,
            events,
            calls,
            unknown_routes,
        }
    }

    /// A controller that starts has judged nothing.
    pub fn begin(&mut self, settings: Settings) {
        (self.settings, self.has_listed_services) = (settings, false);
        self.judged.clear();
    }

    pub fn note_service(&mut self, object: &core::Service, is_gone: bool) {
        let (name, version) =
            (object.name_any(), version(object.metadata.resource_version.as_deref()).unwrap_or_default());
        let service = Service::of(object);
        self.shown.extend(service.clone().map(|service| ((name.clone(), version), service)));
        if self.newest.get(&name).is_some_and(|newest| *newest > version) {
            return;
        }
        self.newest.insert(name.clone(), version);
        if is_gone {
            self.api.forget(&name);
            self.services.remove(&name);
            self.shown.retain(|(owner, _), _| *owner != name);
        } else if let Some(service) = service {
            self.services.insert(name, KnownService { uid: object.uid().unwrap_or_default(), service });
        }
    }

    pub fn note_node(&mut self, node: Node) {
        self.nodes.retain(|known| known.backend.name != node.backend.name);
        self.nodes.push(node);
        self.nodes.sort_by(|one, other| one.backend.name.cmp(&other.backend.name));
    }

    pub fn note_event(&mut self, event: core::Event) {
        let about = event.involved_object;
        let Some(service) = about.name.filter(|_| about.kind.as_deref() == Some("Service")) else { return };
        let version =
            version(about.resource_version.as_deref()).or(self.newest.get(&service).copied()).unwrap_or_default();
        let (reason, message) = (event.reason.unwrap_or_default(), event.message.unwrap_or_default());
        let event =
            ServiceEvent { service, version, is_warning: event.type_.as_deref() == Some("Warning"), reason, message };
        if event.is_verdict() {
            self.judged.insert(event.service.clone(), version);
        }
        keep(&mut self.events, event);
    }

    pub fn note_call(&mut self, line: String) {
        keep(&mut self.calls, line);
    }

    pub fn note_unknown_route(&mut self, route: String) {
        self.unknown_routes.insert(route);
    }

    /// It syncs again on a change of anything that `Service` has, and of little else.
    pub fn has_judged(&self, name: &str, now: &Service) -> bool {
        self.judged.get(name).and_then(|version| self.shown.get(&(name.to_owned(), *version))) == Some(now)
    }

    pub fn report(&self, is_whole: bool) -> AccountReport {
        AccountReport {
            has_started: self.has_listed_services,
            unknown_routes: self.unknown_routes.clone(),
            calls: self.calls.iter().filter(|_| is_whole).cloned().collect(),
            events: self.events.iter().filter(|_| is_whole).cloned().collect(),
        }
    }
}

fn version(text: Option<&str>) -> Option<u64> {
    text?.parse().ok()
}

fn keep<T>(latest: &mut VecDeque<T>, item: T) {
    if latest.len() == 2000 {
        latest.pop_front();
    }
    latest.push_back(item);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service(version: u64, port: u16) -> core::Service {
        let metadata = json!({"name": "web", "resourceVersion": version.to_string()});
        serde_json::from_value(
            json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": port}]}}),
        )
        .unwrap()
    }

    fn event(version: u64, reason: &str) -> core::Event {
        let about = json!({"kind": "Service", "name": "web", "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": {}, "involvedObject": about, "reason": reason})).unwrap()
    }

    #[test]
    fn a_verdict_counts_only_for_the_state_that_it_was_given_on_and_by_the_controller_that_runs() {
        let mut books = Books::new(crate::provider::api::open(crate::provider::Provider::Hetzner).unwrap());
        let edited = Service::of(&service(2, 81)).unwrap();
        books.note_service(&service(1, 80), false);
        books.note_service(&service(2, 81), false);
        books.note_event(event(1, "EnsuredLoadBalancer"));
        books.note_event(event(2, "EnsuringLoadBalancer"));
        assert!(!books.has_judged("web", &edited));
        books.note_event(event(2, "SyncLoadBalancerFailed"));
        assert!(books.has_judged("web", &edited));
        books.begin(Settings::default());
        assert!(!books.has_judged("web", &edited));
    }
}
