//! The kinds that lblab parses, and how an object's `apiVersion` and `kind` name one.

use super::Manifest;
use super::defect::{Defect, DefectKind};
use crate::support::json::is_variable;
use crate::support::shortened;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Service,
    Pod,
    /// A workload with a pod template.
    Controller,
    /// Argo Rollouts' workload, of which only the pod template is known.
    Rollout,
    Ingress,
    NetworkPolicy,
    Gateway,
    ListenerSet,
    Route,
    Certificate,
    Issuer,
    /// An IngressClass or a GatewayClass.
    Class,
}

pub enum Identified {
    /// With the name of its type in `fields.json`.
    Known(Kind, &'static str),
    /// It has the name of a known kind, in another program's group, as Knative's Service does.
    Namesake,
    /// It may be meant as a known kind, and no cluster serves it as it is written.
    Unserved(Defect),
    Other,
}

/// An object without an `apiVersion` is taken for the known kind of its name.
pub fn identify(manifest: &Manifest) -> Identified {
    let written = manifest.text("/apiVersion").filter(|version| !is_variable(version));
    let Some(&(_, api_version, kind, type_name)) = KINDS.iter().find(|(name, ..)| *name == manifest.kind()) else {
        return unserved_kind(manifest, written).map_or(Identified::Other, Identified::Unserved);
    };
    let Some(written) = written else {
        let is_istios =
            kind == Kind::Gateway && ["servers", "selector"].iter().any(|key| manifest.at(&["spec", key]).is_some());
        return if is_istios { Identified::Namesake } else { Identified::Known(kind, type_name) };
    };
    let (group, wanted) = (group_of(written), group_of(api_version));
    // Gateway API serves several versions of a kind, with the same fields.
    if written == api_version || (group == GATEWAY_API && wanted == GATEWAY_API) {
        return Identified::Known(kind, type_name);
    }
    // The group of every custom kind has a dot.
    let is_custom = group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with("cert-manager.io");
    if is_custom && strsim::damerau_levenshtein(group, wanted) > 2 {
        return Identified::Namesake;
    }
    let cause = format!("is {}, and clusters serve this kind as {api_version}", shortened(written));
    Identified::Unserved(Defect::invalid(&["apiVersion"], cause))
}

fn unserved_kind(manifest: &Manifest, api_version: Option<&str>) -> Option<Defect> {
    let kind = manifest.kind();
    // The reader has opened every list that has a list of items.
    if kind.strip_suffix("List").is_some_and(|of| of.is_empty() || KINDS.iter().any(|(name, ..)| *name == of)) {
        let mut fields = manifest.object.as_object()?.iter().filter(|(_, value)| !value.is_null());
        let (key, _) = fields.find(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))?;
        return Some(Defect::invalid(&[key], "must be a list, under the key `items`".to_owned()));
    }
    let group = group_of(api_version?);
    if kind.is_empty() {
        return Some(Defect::invalid(&["kind"], "is missing".to_owned()));
    }
    if is_variable(kind) {
        return Some(Defect::at(&["kind"], DefectKind::Unfilled { variable: shortened(kind) }));
    }
    let distance = |name: &str| strsim::damerau_levenshtein(&shortened(kind).to_lowercase(), &name.to_lowercase());
    let is_like = |name: &str| distance(name) <= if name.len() > 4 { 2 } else { 1 };
    let (meant, ..) = KINDS
        .iter()
        .filter(|(name, own, ..)| group_of(own) == group && is_like(name))
        .min_by_key(|(name, ..)| distance(name))?;
    Some(Defect::invalid(&["kind"], format!("is {kind}, which its API group does not have; did you mean {meant}?")))
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(if api_version.contains('.') { api_version } else { "" }, |(group, _)| group)
}

const GATEWAY_API: &str = "gateway.networking.k8s.io";

const KINDS: [(&str, &str, Kind, &str); 20] = [
    ("Service", "v1", Kind::Service, "core.Service"),
    ("Pod", "v1", Kind::Pod, "core.Pod"),
    ("Deployment", "apps/v1", Kind::Controller, "apps.Deployment"),
    ("DaemonSet", "apps/v1", Kind::Controller, "apps.DaemonSet"),
    ("StatefulSet", "apps/v1", Kind::Controller, "apps.StatefulSet"),
    ("Rollout", "argoproj.io/v1alpha1", Kind::Rollout, "core.PodTemplateSpec"),
    ("Ingress", "networking.k8s.io/v1", Kind::Ingress, "networking.Ingress"),
    ("IngressClass", "networking.k8s.io/v1", Kind::Class, "networking.IngressClass"),
    ("NetworkPolicy", "networking.k8s.io/v1", Kind::NetworkPolicy, "networking.NetworkPolicy"),
    ("Gateway", "gateway.networking.k8s.io/v1", Kind::Gateway, "gateway.Gateway"),
    ("GatewayClass", "gateway.networking.k8s.io/v1", Kind::Class, "gateway.GatewayClass"),
    ("ListenerSet", "gateway.networking.k8s.io/v1", Kind::ListenerSet, "gateway.ListenerSet"),
    ("HTTPRoute", "gateway.networking.k8s.io/v1", Kind::Route, "gateway.HTTPRoute"),
    ("GRPCRoute", "gateway.networking.k8s.io/v1", Kind::Route, "gateway.GRPCRoute"),
    ("TLSRoute", "gateway.networking.k8s.io/v1", Kind::Route, "gateway.TLSRoute"),
    ("TCPRoute", "gateway.networking.k8s.io/v1", Kind::Route, "gateway.TCPRoute"),
    ("UDPRoute", "gateway.networking.k8s.io/v1", Kind::Route, "gateway.UDPRoute"),
    ("Certificate", "cert-manager.io/v1", Kind::Certificate, "certmanager.Certificate"),
    ("Issuer", "cert-manager.io/v1", Kind::Issuer, "certmanager.Issuer"),
    ("ClusterIssuer", "cert-manager.io/v1", Kind::Issuer, "certmanager.ClusterIssuer"),
];
