//! What leads a host name through an ingress, as an Ingress object or in Gateway API's kinds.

use serde_json::{Value, json};

use super::access::SCENARIO;
use super::{DEFAULT_CLASS, ECHO, Ingress, IngressKind, Topology, traefik};

pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";
pub const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
/// Traefik chooses its GatewayClasses by label.
pub(super) const CLASS_LABEL: &str = "lblab.test/class";
pub(super) const NGINX_CONTROLLER: &str = "k8s.io/ingress-nginx";
const TRAEFIK_CONTROLLER: &str = "traefik.io/ingress-controller";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Application {
    Echo,
    WebSocket,
    Grpc,
}

impl Application {
    pub fn service(self) -> &'static str {
        match self {
            Self::Echo => ECHO,
            Self::WebSocket => "lblab-websocket",
            Self::Grpc => "lblab-grpc",
        }
    }
}

/// Leads the hosts to the application. With a Gateway the Secret is a matter for its listeners.
pub fn route(ingress: &Ingress, name: &str, hosts: &[String], to: Application, secret: Option<&str>) -> Value {
    if let Some(parent) = parent(ingress) {
        let kind = if to == Application::Grpc { "GRPCRoute" } else { "HTTPRoute" };
        let rules = json!([{"backendRefs": [{"name": to.service(), "port": 80}]}]);
        let spec = json!({"parentRefs": [parent], "hostnames": hosts, "rules": rules});
        return json!({"apiVersion": GATEWAY_API, "kind": kind, "metadata": {"name": name}, "spec": spec});
    }
    let backend = json!({"service": {"name": to.service(), "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let mut route = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name},
        "spec": {
            "ingressClassName": ingress.class,
            "tls": secret.map(|secret| json!({"hosts": hosts, "secretName": secret})).as_slice(),
            "rules": hosts.iter().map(|host| json!({"host": host, "http": {"paths": paths}})).collect::<Vec<_>>(),
        },
    });
    if to == Application::Grpc {
        route["metadata"]["annotations"] = json!({"nginx.ingress.kubernetes.io/backend-protocol": "GRPC"});
    }
    route
}

/// The `http01` of an issuer's solver.
pub fn solver(ingress: &Ingress) -> Value {
    let Some(mut parent) = parent(ingress) else {
        return json!({"ingress": {"ingressClassName": ingress.class, "serviceType": "ClusterIP"}});
    };
    if let Some(listener) = ingress.gateway.as_ref().and_then(|gateway| gateway.solver_listener.as_deref()) {
        parent["sectionName"] = listener.into();
    }
    json!({"gatewayHTTPRoute": {"parentRefs": [parent], "serviceType": "ClusterIP"}})
}

/// The ingress's Gateway, as a route names it.
pub fn parent(ingress: &Ingress) -> Option<Value> {
    let gateway = ingress.gateway.as_ref()?;
    let namespace = gateway.namespace.as_deref().or(ingress.namespace.as_deref()).unwrap_or(SCENARIO);
    Some(json!({"kind": "Gateway", "namespace": namespace, "name": gateway.name.as_ref().unwrap_or(&ingress.name)}))
}

/// A listener of lblab's Gateway for each host, with a Secret of the scenario's namespace.
pub fn https_listeners(ingress: &Ingress, hosts: &[String], secret: &str) -> Vec<Value> {
    let listener = |host: &String| {
        json!({
            "name": host.replace('*', "wildcard"), "hostname": host, "protocol": "HTTPS",
            "port": traefik::websecure_port(ingress), "allowedRoutes": {"namespaces": {"from": "All"}},
            "tls": {"certificateRefs": [{"name": secret, "namespace": SCENARIO}]},
        })
    };
    hosts.iter().map(listener).collect()
}

/// Lets a Gateway in another namespace read the scenario's Secrets.
pub fn secret_grant(ingress: &Ingress) -> Option<Value> {
    let from = json!([{"group": GATEWAY_GROUP, "kind": "Gateway", "namespace": ingress.namespace.as_ref()?}]);
    Some(json!({
        "apiVersion": GATEWAY_API, "kind": "ReferenceGrant", "metadata": {"name": ingress.name},
        "spec": {"from": from, "to": [{"group": "", "kind": "Secret"}]},
    }))
}

pub(super) fn gateway(ingress: &Ingress, port: u16) -> Option<Value> {
    let gateway = ingress.gateway.as_ref()?;
    let allowed = json!({"namespaces": {"from": gateway.routes_from}});
    let listener = json!({"name": "http", "protocol": "HTTP", "port": port, "allowedRoutes": allowed});
    Some(json!({
        "apiVersion": GATEWAY_API, "kind": "Gateway", "metadata": {"name": parent(ingress)?["name"]},
        "spec": {"gatewayClassName": ingress.class, "listeners": [listener]},
    }))
}

/// The lab has the default ones already.
pub(super) fn class(ingress: &Ingress) -> Option<Value> {
    let name = Some(&ingress.class).filter(|class| *class != DEFAULT_CLASS)?;
    Some(if ingress.gateway.is_some() { gateway_class(name) } else { ingress_class(name, controller(ingress)) })
}

/// The classes that every lab has.
pub fn default_classes() -> [Value; 2] {
    [ingress_class(DEFAULT_CLASS, TRAEFIK_CONTROLLER), gateway_class(DEFAULT_CLASS)]
}

pub fn gateway_class(name: &str) -> Value {
    json!({
        "apiVersion": GATEWAY_API, "kind": "GatewayClass", "metadata": {"name": name, "labels": {CLASS_LABEL: name}},
        "spec": {"controllerName": "traefik.io/gateway-controller"},
    })
}

fn ingress_class(name: &str, controller: &str) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": name},
        "spec": {"controller": controller},
    })
}

/// For a topology in which a handover from nginx would pass by itself.
pub fn shared_class_caveat(topology: &Topology) -> Option<String> {
    let is_exposed =
        |one: &Ingress| one.kind == IngressKind::Nginx && one.class == DEFAULT_CLASS && one.gateway.is_none();
    let has_other = topology.ingresses().any(|one| one.kind == IngressKind::Own);
    (has_other && topology.ingresses().any(is_exposed)).then(|| {
        format!(
            "every Traefik serves the class {DEFAULT_CLASS}. To test a move between ingresses, give the nginx ingress \
             the class nginx"
        )
    })
}

/// Under Traefik's name, any other Traefik would take nginx's Ingresses over unasked, as none does in production. The
/// default class has that name all the same, since both kinds of ingress share it.
pub(super) fn controller(ingress: &Ingress) -> &'static str {
    let is_nginx = ingress.kind == IngressKind::Nginx && ingress.class != DEFAULT_CLASS;
    if is_nginx { NGINX_CONTROLLER } else { TRAEFIK_CONTROLLER }
}
