//! Decides what becomes of each object of a cluster in a lab. No I/O.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::cert_manager;
use super::mentions::Mentions;
use crate::check::ExposedServices;
use crate::objects::names::qualified;
use crate::objects::network_policy::is_policy;
use crate::objects::{Index, Manifest, Object, Workload, edge, may_be_one_namespace, selector};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It is the ingress, or its Service. Its Helm release is installed whole.
    Controller,
    AsItIs,
    /// The echo application runs in its place.
    Replaced,
    /// It is applied if the lab enforces its kind.
    Policy,
    LeftOut,
}

/// The fate of each object, in their order. `keep` names the applications that run as they are.
pub fn fates(objects: &[&Object], keep: &[String]) -> Vec<Fate> {
    let index = Index::of(objects.iter().copied());
    let mut members = Members { objects, index: &index, keep, fates: vec![Fate::LeftOut; objects.len()] };
    members.add_controllers();
    members.add_where(Fate::AsItIs, |object| routes(object) || issues(object) || defines_routes(object));
    // An application behind a route may have the image of an ingress, so the applications come first.
    members.add_what_is_needed();
    members.add_where(Fate::Controller, |object| object.workload().is_some() && edge::is_edge_object(object));
    members.add_rest_of_releases();
    members.add_what_is_needed();
    members.add_namespaces_and_policies();
    members.fates
}

/// Whether it tells an ingress what to serve.
pub fn routes(object: &Manifest) -> bool {
    ["Ingress", "IngressClass"].contains(&object.kind()) || edge::is_routing_group(object.group())
}

pub fn is_kept(workload: &Manifest, keep: &[String]) -> bool {
    keep.contains(&qualified(workload.namespace(), workload.name()))
}

struct Members<'m, 'a> {
    objects: &'m [&'a Object],
    index: &'m Index<'a>,
    keep: &'m [String],
    fates: Vec<Fate>,
}

impl<'a> Members<'_, 'a> {
    fn add_controllers(&mut self) {
        let mut titles = HashSet::new();
        for exposed in ExposedServices::of(self.index).services.iter().filter(|one| one.may_serve_hosts()) {
            if exposed.service.is_load_balancer() {
                titles.insert(exposed.service.title());
                titles.extend(self.index.selected_by(&exposed.service).iter().map(|workload| workload.title()));
            }
        }
        self.add_where(Fate::Controller, |object| titles.contains(&object.title()));
    }

    /// A chart may have objects of a program that the lab does not run, such as a ServiceMonitor.
    fn add_rest_of_releases(&mut self) {
        let releases: HashSet<usize> = self.those(&[Fate::Controller]).filter_map(|one| one.release).collect();
        let is_of_one = |object: &Object| object.release.is_some_and(|release| releases.contains(&release));
        let definitions = self.objects.iter().filter(|one| is_of_one(one) && one.kind() == DEFINITION);
        let groups: HashSet<&str> = definitions.filter_map(|one| one.text("/spec/group")).collect();
        let is_served = |object: &Object| is_built_in(object.group()) || groups.contains(object.group());
        self.add_where(Fate::AsItIs, |object| is_of_one(object) && is_served(object) && !is_policy(object.kind()));
    }

    fn add_what_is_needed(&mut self) {
        let mut are_followed = vec![false; self.objects.len()];
        let is_running = |fate: Fate| [Fate::Controller, Fate::AsItIs].contains(&fate);
        while let Some(at) = (0..self.objects.len()).find(|at| !are_followed[*at] && is_running(self.fates[*at])) {
            are_followed[at] = true;
            let (member, keep) = (self.objects[at], self.keep);
            let mentions = Mentions::of(member);
            let is_of_kind = |object: &Object, kinds: &str| kinds.split(' ').any(|kind| kind == object.kind());
            // A role's rules and a binding's subjects name what they allow, and need none of it.
            let needed = match member.kind() {
                "Role" | "ClusterRole" => "",
                "RoleBinding" | "ClusterRoleBinding" => "Role ClusterRole",
                _ => "Service ConfigMap Secret ServiceAccount PersistentVolumeClaim PriorityClass",
            };
            self.add_where(Fate::AsItIs, |object| is_of_kind(object, needed) && mentions.has(object));
            let serving = match member.kind() {
                "ServiceAccount" => "RoleBinding ClusterRoleBinding",
                "Service" if self.fronts_a_controller(member) => {
                    "ValidatingWebhookConfiguration MutatingWebhookConfiguration Job"
                }
                _ if member.workload().is_some() => "HorizontalPodAutoscaler",
                _ => "",
            };
            self.add_where(Fate::AsItIs, |object| is_of_kind(object, serving) && Mentions::of(object).has(member));
            if let Some(workload) = member.workload() {
                self.add_where(Fate::AsItIs, |object| selects(object, workload));
            }
            if let Some(service) = member.service() {
                let behind: Vec<String> = self.index.selected_by(service).iter().map(|one| one.title()).collect();
                let is_behind = |object: &Object| object.workload().is_some() && behind.contains(&object.title());
                self.add_where(Fate::AsItIs, |object| is_behind(object) && is_kept(object, keep));
                self.add_where(Fate::Replaced, is_behind);
                self.add_where(Fate::AsItIs, |object| has_endpoints_of(object, member));
            }
        }
    }

    fn add_namespaces_and_policies(&mut self) {
        let used = self.those(&[Fate::Controller, Fate::AsItIs, Fate::Replaced]).filter_map(|one| one.scope());
        let namespaces: HashSet<&str> = used.filter(|name| !OF_THE_LAB.contains(name)).collect();
        self.add_where(Fate::AsItIs, |object| object.kind() == "Namespace" && namespaces.contains(object.name()));
        // The echo application asks for no resources, so an application's namespace goes without these.
        let of_ingress: HashSet<&str> = self.those(&[Fate::Controller]).filter_map(|one| one.namespace()).collect();
        let is_limit = |object: &Object| ["LimitRange", "ResourceQuota"].contains(&object.kind());
        self.add_where(Fate::AsItIs, |one| is_limit(one) && one.namespace().is_some_and(|it| of_ingress.contains(it)));
        let applies = |object: &Object| {
            let is_global = ["Global", "Cluster", "Admin"].iter().any(|word| object.kind().contains(word));
            is_global || object.namespace().is_none_or(|name| namespaces.contains(name) || name == "cert-manager")
        };
        self.add_where(Fate::Policy, |object| is_policy(object.kind()) && applies(object));
    }

    fn fronts_a_controller(&self, service: &Object) -> bool {
        let behind = service.service().into_iter().flat_map(|service| self.index.selected_by(service));
        behind.into_iter().any(|workload| self.those(&[Fate::Controller]).any(|one| one.title() == workload.title()))
    }

    fn those<'s>(&'s self, fates: &'s [Fate]) -> impl Iterator<Item = &'a Object> + 's {
        self.objects.iter().zip(&self.fates).filter(|(_, fate)| fates.contains(fate)).map(|(object, _)| *object)
    }

    /// An object keeps the first fate that it gets. The lab has a cert-manager of its own.
    fn add_where(&mut self, wanted: Fate, is_meant: impl Fn(&Object) -> bool) {
        for (object, fate) in self.objects.iter().zip(&mut self.fates) {
            if *fate == Fate::LeftOut && is_meant(object) && !cert_manager::is_part(object) {
                *fate = wanted;
            }
        }
    }
}

fn issues(object: &Manifest) -> bool {
    object.group() == "cert-manager.io" && ["Issuer", "ClusterIssuer", "Certificate"].contains(&object.kind())
}

fn defines_routes(object: &Manifest) -> bool {
    object.kind() == DEFINITION && object.text("/spec/group").is_some_and(edge::is_routing_group)
}

/// A Service or a PodDisruptionBudget of the workload's pods.
fn selects(object: &Object, workload: &Workload) -> bool {
    let labels = &workload.pod().metadata;
    let of_budget =
        || selector::selects(&LabelSelector::deserialize(&object.object["spec"]["selector"]).ok()?, &labels.labels);
    may_be_one_namespace(object.namespace(), workload.namespace())
        && match object.service() {
            Some(service) => service.selector().next().is_some() && labels.has_labels(service.selector()),
            None => object.kind() == "PodDisruptionBudget" && of_budget() == Some(true),
        }
}

fn has_endpoints_of(object: &Manifest, service: &Manifest) -> bool {
    let name = match object.kind() {
        "Endpoints" => Some(object.name()),
        "EndpointSlice" => object.label("kubernetes.io/service-name"),
        _ => None,
    };
    name == Some(service.name()) && may_be_one_namespace(object.namespace(), service.namespace())
}

fn is_built_in(group: &str) -> bool {
    const GROUPS: &str = "rbac.authorization networking admissionregistration apiextensions scheduling discovery \
        coordination";
    !group.contains('.')
        || group.strip_suffix(".k8s.io").is_some_and(|it| GROUPS.split_whitespace().any(|own| own == it))
}

const DEFINITION: &str = "CustomResourceDefinition";
/// The lab's own pods run there, so their labels stay as they are.
const OF_THE_LAB: [&str; 3] = ["kube-system", "cert-manager", "metallb-system"];
