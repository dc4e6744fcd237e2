//! What a running cluster says of its objects: events, endpoints, logs and what cert-manager has made, by object.

use std::collections::HashMap;
use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::objects::resources::{Condition, Conditions};
use crate::objects::snapshot::{Note, PodLog, Snapshot};
use crate::objects::{Index, Manifest, Object};
use crate::support::json::{items, strings, text};

/// A namespace, a kind and a name.
type Key<'a> = (Option<&'a str>, &'a str, &'a str);

#[derive(Default)]
pub struct Observed<'a> {
    /// `None` unless `lblab explain` has read the objects.
    pub snapshot: Option<Snapshot>,
    /// A status that someone has committed to a repository is of another time, so it does not count.
    has_statuses: bool,
    pub nodes: Vec<&'a Manifest>,
    /// The oldest first.
    events: HashMap<Key<'a>, Vec<&'a Manifest>>,
    owned: HashMap<Key<'a>, Vec<&'a Object>>,
    slices: HashMap<Key<'a>, Vec<&'a Manifest>>,
    /// By the name that they prove.
    challenges: HashMap<Key<'a>, Vec<&'a Object>>,
    logs: HashMap<Key<'a>, PodLog>,
}

impl<'a> Observed<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        let mut observed = Self { has_statuses: true, ..Self::default() };
        observed.snapshot = index.all(Snapshot::KIND).find_map(|one| Snapshot::of(one)?.ok());
        observed.nodes = index
            .all("Node")
            .filter(|node| node.group() == "v1" && (node.is_live() || node.at(&["spec"]).is_some()))
            .collect();
        let mut events: Vec<&Manifest> = index.all("Event").collect();
        events.sort_by_cached_key(|event| time_of(event));
        for event in events {
            let about = &event.object["involvedObject"];
            let key = (about["namespace"].as_str(), text(&about["kind"]), text(&about["name"]));
            observed.events.entry(key).or_default().push(event);
        }
        for object in ["CertificateRequest", "Order", "Pod", "HTTPRoute"].iter().flat_map(|kind| index.objects(kind)) {
            let Some((kind, name)) = object.owner() else { continue };
            observed.owned.entry((object.namespace(), kind, name)).or_default().push(object);
        }
        for slice in index.all("EndpointSlice") {
            let service = slice.label("kubernetes.io/service-name").unwrap_or_default();
            observed.slices.entry((slice.namespace(), "Service", service)).or_default().push(slice);
        }
        for challenge in index.objects("Challenge") {
            let name = challenge.text("/spec/dnsName").unwrap_or_default();
            observed.challenges.entry((challenge.namespace(), "", name)).or_default().push(challenge);
        }
        let log = |one: &'a Manifest| Some(((one.namespace(), "Pod", one.name()), PodLog::of(one)?.ok()?));
        observed.logs = index.all(PodLog::KIND).filter_map(log).collect();
        observed
    }

    /// Whether the object's status says what happens.
    pub fn is_running(&self, object: &Manifest) -> bool {
        self.has_statuses && (object.is_live() || self.snapshot.is_some())
    }

    /// The object with its status, if that counts.
    pub fn state<T: DeserializeOwned>(&self, object: &Manifest) -> Option<T> {
        let counts = self.is_running(object) || (self.has_statuses && object.at(&["status"]).is_some());
        T::deserialize(&object.object).ok().filter(|_| counts)
    }

    /// The condition of this type in a list of them, unless it speaks of an earlier spec.
    pub fn condition(&self, object: &Manifest, list: &Value, kind: &str) -> Option<Condition> {
        let conditions = Conditions::deserialize(list).ok().filter(|_| self.has_statuses)?;
        conditions.current(kind, object.object["metadata"]["generation"].as_i64()).cloned()
    }

    /// Its warnings since its last normal event of the reason `mended`, the newest first.
    pub fn warnings(&self, object: &'a Manifest, mended: &str) -> Vec<String> {
        let events = self.events.get(&key(object)).into_iter().flatten().rev();
        let is_its = |event: &&&Manifest| same_uid(event.text("/involvedObject/uid"), object);
        let since = events
            .filter(is_its)
            .take_while(|event| event.text("/reason") != Some(mended) || event.text("/type") == Some("Warning"));
        let describe = |event: &&Manifest| {
            let [reason, message] = ["reason", "message"].map(|field| text(&event.object[field]));
            format!("the event {reason} of the {}: {message}", object.title())
        };
        since.filter(|event| event.text("/type") == Some("Warning")).map(describe).collect()
    }

    /// The objects of a kind that it has made, without those that are being deleted.
    pub fn owned_by(&self, owner: &'a Manifest, kind: &str) -> impl Iterator<Item = &'a Object> {
        let is_its = move |one: &&Object| {
            one.kind() == kind && !is_deleted(one) && same_uid(one.text("/metadata/ownerReferences/0/uid"), owner)
        };
        self.owned.get(&key(owner)).into_iter().flatten().copied().filter(is_its)
    }

    /// A Challenge for a wildcard has the name without the star.
    pub fn challenges(&self, namespace: Option<&'a str>, name: &'a str) -> impl Iterator<Item = &'a Object> {
        let all = self.challenges.get(&(namespace, "", name.trim_start_matches("*."))).into_iter().flatten().copied();
        all.filter(move |one| (one.object["spec"]["wildcard"] == true) == name.starts_with('*') && !is_deleted(one))
    }

    /// The node of each of a Service's ready endpoints. `None` where the endpoints were not read.
    pub fn ready_endpoints(&self, service: &'a Manifest) -> Option<Vec<&'a str>> {
        let were_listed = self.snapshot.as_ref().is_some_and(|it| it.has_all("EndpointSlice", service.namespace()));
        let slices = self.slices.get(&key(service)).map(Vec::as_slice).or(were_listed.then_some(&[]))?;
        // A Service of both families has each pod in two slices.
        let family = slices.first().and_then(|first| first.text("/addressType"));
        let slices = slices.iter().filter(|slice| slice.text("/addressType") == family);
        let endpoints = slices.flat_map(|slice| items(&slice.object["endpoints"]));
        // With publishNotReadyAddresses every endpoint is ready, and only some are serving.
        let serves = |one: &&Value| ["ready", "serving"].iter().all(|key| one["conditions"][key] != false);
        Some(endpoints.filter(serves).map(|one| text(&one["nodeName"])).collect())
    }

    /// The names of the ports in a Service's EndpointSlices.
    pub fn endpoint_ports(&self, service: &'a Manifest) -> Vec<&'a str> {
        let slices = self.slices.get(&key(service)).into_iter().flatten();
        slices.flat_map(|slice| items(&slice.object["ports"])).map(|port| text(&port["name"])).collect()
    }

    /// The lines of the pod's log that pass the test, the newest first.
    pub fn log(&self, pod: &'a Manifest, test: impl Fn(&str) -> bool) -> Vec<String> {
        let lines = self.logs.get(&key(pod)).into_iter().flat_map(|log| log.lines.iter().rev());
        lines.filter(|line| test(line)).map(|line| format!("the log of the {}: {line}", pod.title())).collect()
    }

    /// Whether less than so many seconds had passed since then when the cluster was read.
    pub fn is_within(&self, seconds: i64, since: Option<Timestamp>) -> bool {
        let now = self.snapshot.as_ref().map(|snapshot| snapshot.read_at);
        now.zip(since).is_some_and(|(now, since)| now.duration_since(since) < SignedDuration::from_secs(seconds))
    }

    pub fn is_younger_than(&self, seconds: i64, object: &Manifest) -> bool {
        self.is_within(seconds, object.text("/metadata/creationTimestamp").and_then(|time| time.parse().ok()))
    }

    /// Empty unless every Node has its addresses.
    pub fn node_ranges(&self) -> Vec<IpNet> {
        let of_node = |node: &&Manifest| {
            let addresses = items(&node.object["status"]["addresses"])
                .filter_map(|one| text(&one["address"]).parse::<IpAddr>().ok());
            let mut ranges: Vec<IpNet> = addresses.map(IpNet::from).collect();
            let pods = strings(&node.object["spec"]["podCIDRs"]).filter_map(|range| range.parse::<IpNet>().ok());
            (!ranges.is_empty()).then(|| ranges.extend(pods)).map(|()| ranges)
        };
        self.nodes.iter().map(of_node).collect::<Option<Vec<_>>>().unwrap_or_default().concat()
    }
}

fn key(object: &Manifest) -> Key<'_> {
    (object.scope(), object.kind(), object.name())
}

/// An object that is made anew under its old name has another uid.
fn same_uid(uid: Option<&str>, object: &Manifest) -> bool {
    uid.zip(object.text("/metadata/uid")).is_none_or(|(one, other)| one == other)
}

fn is_deleted(object: &Manifest) -> bool {
    object.text("/metadata/deletionTimestamp").is_some()
}

/// Events of one second are told apart by the order in which they were written.
fn time_of(event: &Manifest) -> (Option<Timestamp>, Option<u64>) {
    let fields = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
    let time = fields.into_iter().find_map(|field| event.text(field)?.parse().ok());
    (time, event.text("/metadata/resourceVersion").and_then(|version| version.parse().ok()))
}
