//! Finds the objects around a Service without a scan for each, so that time grows with the input and no faster.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use super::Manifest;
use super::by_name::{ByName, Scope};
use super::cert_manager::Issuer;
use super::certificate_request::{NamedIssuer, Request};
use super::gateway::{Gateway, Route};
use super::ingress::IngressObject;
use super::network_policy::NetworkPolicy;
use super::object::{Body, Object};
use super::parsed::entries;
use super::service::Service;
use super::workload::Workload;
use crate::support::json::items;

pub struct Index<'a> {
    by_kind: HashMap<&'a str, Vec<&'a Object>>,
    by_namespace: HashMap<(Option<&'a str>, &'a str), Vec<&'a Object>>,
    by_name: ByName<'a, Object>,
    /// Those that only have the name of a known kind. No other lookup finds them.
    namesakes: Vec<&'a Manifest>,
    workloads: Vec<&'a Workload>,
    by_label: HashMap<(Scope<'a>, &'a str, &'a str), Vec<&'a Workload>>,
    by_target: HashMap<&'a str, Vec<&'a Object>>,
    /// The objects that have passed a test, by kind and by the name of the test.
    sifted: RefCell<HashMap<(&'static str, &'static str), Vec<usize>>>,
    /// Objects of the same input that are judged apart, and that may still end up in the same cluster.
    apart: Option<&'a Index<'a>>,
}

impl<'a> Index<'a> {
    pub fn of(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let (namesakes, objects): (Vec<&Object>, Vec<&Object>) =
            objects.into_iter().partition(|object| matches!(object.body, Body::Namesake));
        let (by_kind, by_namespace, workloads, by_label, by_target, sifted) = Default::default();
        let by_name = ByName::of(objects.iter().map(|object| (&***object, *object)));
        let namesakes = namesakes.into_iter().map(|object| &**object).collect();
        let mut index =
            Self { by_kind, by_namespace, by_name, namesakes, workloads, by_label, by_target, sifted, apart: None };
        objects.into_iter().for_each(|object| index.add(object));
        index
    }

    pub fn beside(self, apart: &'a Index<'a>) -> Self {
        Self { apart: Some(apart), ..self }
    }

    pub fn apart(&self) -> Option<&'a Index<'a>> {
        self.apart
    }

    pub fn services(&self) -> impl Iterator<Item = &'a Service> + use<'a, '_> {
        self.objects("Service").iter().filter_map(|object| object.service())
    }

    pub fn workloads(&self) -> impl Iterator<Item = &'a Workload> + use<'a, '_> {
        self.workloads.iter().copied()
    }

    pub fn ingresses(&self) -> impl Iterator<Item = &'a IngressObject> + use<'a, '_> {
        self.objects("Ingress").iter().filter_map(|object| object.ingress())
    }

    pub fn gateways(&self) -> impl Iterator<Item = &'a Gateway> + use<'a, '_> {
        self.objects("Gateway").iter().filter_map(|object| object.gateway())
    }

    /// Issuers, then ClusterIssuers.
    pub fn issuers(&self) -> impl Iterator<Item = &'a Issuer> + use<'a, '_> {
        self.objects("Issuer").iter().chain(self.objects("ClusterIssuer")).filter_map(|object| object.issuer())
    }

    /// All that asks for a certificate.
    pub fn requests(&self) -> impl Iterator<Item = Request<'a>> + use<'a, '_> {
        let kinds = ["Certificate", "Ingress", "Gateway", "ListenerSet"];
        let all = kinds.into_iter().flat_map(|kind| self.objects(kind)).filter_map(|object| Request::of(object));
        all.filter(|request| self.maker_of(request.object).is_none())
    }

    /// The Ingress or Gateway from whose annotation cert-manager has made this Certificate.
    pub fn maker_of(&self, certificate: &Object) -> Option<Request<'a>> {
        let (kind, name) = certificate.owner().filter(|_| certificate.kind() == "Certificate")?;
        Request::of(self.object(kind, certificate.namespace(), name)?)
    }

    /// The NetworkPolicies that may apply in a namespace.
    pub fn network_policies(&self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a NetworkPolicy> {
        self.in_namespace(namespace, "NetworkPolicy").filter_map(Object::network_policy)
    }

    /// Of those without a namespace too.
    pub fn in_namespace(&self, namespace: Option<&'a str>, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        let scopes = namespace.map(Some).into_iter().chain([None]);
        scopes.flat_map(move |scope| self.by_namespace.get(&(scope, kind))).flatten().copied()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &'a str> {
        self.by_kind.keys().copied()
    }

    /// The manifests of a kind that has no type.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = &'a Manifest> + use<'a, '_> {
        self.objects(kind).iter().map(|object| &***object)
    }

    /// The objects of another program that have the name of this kind, such as Istio's older Gateways.
    pub fn namesakes(&self, kind: &'static str) -> impl Iterator<Item = &'a Manifest> + use<'a, '_> {
        self.namesakes.iter().copied().filter(move |one| one.kind() == kind)
    }

    pub fn has(&self, kind: &str) -> bool {
        self.by_kind.contains_key(kind)
    }

    /// With no namespace, in any. An object that does not parse is found too.
    pub fn object(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Object> {
        self.by_name.find(kind, namespace, name)
    }

    /// The same, for a kind that has no type.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Manifest> {
        self.object(kind, namespace, name).map(|object| &**object)
    }

    pub fn issuer(&self, named: NamedIssuer<'_>) -> Option<&'a Issuer> {
        self.object(named.kind.into(), named.namespace, named.name)?.issuer()
    }

    /// The few objects of a kind that pass a test, which runs once on each however many Services ask.
    pub fn those(&self, kind: &'static str, test_name: &'static str, test: fn(&Manifest) -> bool) -> Vec<&'a Manifest> {
        self.sift(kind, test_name, |object| test(object)).into_iter().map(|object| &**object).collect()
    }

    /// The same, for Ingress objects.
    pub fn those_ingresses(&self, test_name: &'static str, test: fn(&IngressObject) -> bool) -> Vec<&'a IngressObject> {
        let passing = self.sift("Ingress", test_name, |object| object.ingress().is_some_and(test));
        passing.into_iter().filter_map(Object::ingress).collect()
    }

    /// The workloads whose pods the Service selects.
    pub fn selected_by(&self, service: &Service) -> Vec<&'a Workload> {
        let by_label: &HashMap<(Scope<'_>, &str, &str), Vec<&'a Workload>> = &self.by_label;
        let selects = |workload: &&Workload| workload.pod().metadata.has_labels(service.selector());
        let within = |scope: Scope<'_>| -> Vec<&'a Workload> {
            let with = |(key, value)| by_label.get(&(scope, key, value)).map_or(&[][..], Vec::as_slice);
            let fewest = service.selector().map(with).min_by_key(|list| list.len());
            fewest.into_iter().flatten().copied().filter(selects).collect()
        };
        let scopes = Scope::searched_for(service.namespace());
        scopes.into_iter().map(within).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The HTTPRoutes with a parent of this name, in any namespace.
    pub fn http_routes_of(&self, gateway: &str) -> impl Iterator<Item = &'a Route> {
        self.targeting("HTTPRoute", gateway).filter_map(Object::route)
    }

    /// The policies of this kind with a target of this name, in any namespace.
    pub fn policies_for(&self, kind: &str, target: &str) -> impl Iterator<Item = &'a Manifest> {
        self.targeting(kind, target).map(|object| &**object)
    }

    pub fn objects(&self, kind: &str) -> &[&'a Object] {
        self.by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    fn targeting(&self, kind: &str, name: &str) -> impl Iterator<Item = &'a Object> {
        self.by_target.get(name).into_iter().flatten().copied().filter(move |one| one.kind() == kind)
    }

    fn sift(&self, kind: &'static str, test_name: &'static str, test: impl Fn(&Object) -> bool) -> Vec<&'a Object> {
        let (all, mut sifted) = (self.objects(kind), self.sifted.borrow_mut());
        let positions =
            sifted.entry((kind, test_name)).or_insert_with(|| (0..all.len()).filter(|at| test(all[*at])).collect());
        positions.iter().map(|at| all[*at]).collect()
    }

    fn add(&mut self, object: &'a Object) {
        self.by_kind.entry(object.kind()).or_default().push(object);
        self.by_namespace.entry((object.namespace(), object.kind())).or_default().push(object);
        if let Some(workload) = object.workload() {
            self.workloads.push(workload);
            for (key, value) in entries(&workload.pod().metadata.labels) {
                for scope in Scope::holding(object) {
                    self.by_label.entry((scope, key, value)).or_default().push(workload);
                }
            }
        }
        let parents = object.route().into_iter().flat_map(|route| &route.spec.parent_refs).map(|one| one.name.as_str());
        for name in parents.chain(targets(object).filter_map(|target| target["name"].as_str())) {
            self.by_target.entry(name).or_default().push(object);
        }
    }
}

/// What a policy of Gateway API attaches to.
pub fn targets(policy: &Manifest) -> impl Iterator<Item = &Value> {
    let spec = &policy.object["spec"];
    items(&spec["targetRefs"]).chain(spec.get("targetRef"))
}
