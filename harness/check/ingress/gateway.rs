//! The Service and the ingress that a Gateway's controller would make.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Ingress, Numbering, Program, Routing, Socket, Speaks, Switch, Tls, Unknown};
use crate::objects::gateway::{Gateway, ParametersRef};
use crate::objects::names::is_label;
use crate::objects::{Index, Manifest, Object, Origin};
use crate::support::json::items;

pub struct GeneratedService<'a> {
    pub gateway: &'a Gateway,
    /// It stays JSON while the controller's patches are applied.
    service: Value,
    /// The controller's own objects that shaped the Service. The one that wins comes first.
    pub parameters: Vec<&'a Manifest>,
    pub ingress: Result<Ingress<'a>, Unknown>,
}

impl<'a> GeneratedService<'a> {
    /// A LoadBalancer Service with a port for each listener, and the annotations of `infrastructure`.
    pub(super) fn new(gateway: &'a Gateway, name: String, policy: &str, ingress: Result<Ingress<'a>, Unknown>) -> Self {
        let service = json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": name, "namespace": gateway.namespace(), "annotations": {}},
            "spec": {"type": "LoadBalancer", "externalTrafficPolicy": policy, "ports": []},
        });
        let mut made = Self { gateway, service, parameters: Vec::new(), ingress };
        made.annotate(&json!(gateway.spec.infrastructure.as_ref().map(|own| &own.annotations)));
        made.add_ports(gateway);
        made
    }

    pub fn name(&self) -> &str {
        self.service["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The Service, with its fields traced back to the Gateway and its controller's objects.
    pub fn parse(&self) -> Object {
        let parameters = self.parameters.iter().map(|one| Arc::new((*one).clone()));
        let values = parameters.chain([self.gateway.manifest.clone()]).collect();
        let origin = Origin { values, ..Origin::at(self.gateway.place_of(&["metadata", "name"])) };
        let mut service = self.service.clone();
        if service["spec"]["type"] == "ClusterIP" {
            service["spec"]["externalTrafficPolicy"] = Value::Null;
        }
        Object::parse(Manifest::rendered(&self.gateway.file, service).made_from(Arc::new(origin)))
    }

    pub(super) fn add_ports(&mut self, gateway: &Gateway) {
        let Some(ports) = self.service["spec"]["ports"].as_array_mut() else { return };
        for listener in gateway.listeners() {
            let protocol = if listener.protocol == "UDP" { "UDP" } else { "TCP" };
            if !ports.iter().any(|port| port["port"] == listener.port && port["protocol"] == protocol) {
                // Gateways that share a Service may give their listeners the same name, and a port's name has no dot.
                let is_unfit = !is_label(&listener.name) || ports.iter().any(|port| port["name"] == listener.name);
                let name = if is_unfit {
                    format!("{protocol}-{}", listener.port).to_lowercase()
                } else {
                    listener.name.clone()
                };
                ports.push(json!({"name": name, "port": listener.port, "protocol": protocol}));
            }
        }
    }

    pub(super) fn annotate(&mut self, annotations: &Value) {
        if annotations.is_object() {
            json_patch::merge(&mut self.service["metadata"]["annotations"], annotations);
        }
    }

    /// Copies the fields that these controllers name as a Service does.
    pub(super) fn adopt(&mut self, settings: &Value) {
        for field in ["type", "externalTrafficPolicy", "loadBalancerClass", "loadBalancerSourceRanges"] {
            if !settings[field].is_null() {
                self.service["spec"][field] = settings[field].clone();
            }
        }
    }

    /// Applies a patch of the type that Envoy Gateway or NGINX Gateway Fabric names. A strategic one is the default.
    pub(super) fn patch(&mut self, kind: &str, patch: &Value) -> Result<(), Unknown> {
        let unfit = |cause: String| Unknown(format!("the patch of its Service does not apply: {cause}"));
        let mut patch = patch.clone();
        if kind == "JSONPatch" {
            let operations: json_patch::Patch =
                serde_json::from_value(patch).map_err(|error| unfit(error.to_string()))?;
            json_patch::patch(&mut self.service, &operations).map_err(|error| unfit(error.to_string()))?;
        } else if patch.is_object() {
            if let Some(ports) = patch.pointer_mut("/spec/ports").filter(|_| !["JSONMerge", "Merge"].contains(&kind)) {
                *ports = merged_ports(&self.service["spec"]["ports"], ports);
            }
            json_patch::merge(&mut self.service, &patch);
        }
        let is_whole = self.service["metadata"].is_object() && self.service["spec"].is_object();
        if is_whole { Ok(()) } else { Err(unfit("the patch leaves no metadata or no spec".to_owned())) }
    }
}

/// By its GatewayClass. Without that, by the group of its parameters or by the usual name of the class.
pub fn controller_of(gateway: &Gateway, index: &Index<'_>) -> Result<Program, Unknown> {
    let name = gateway.class_name();
    let find =
        |index: &Index<'_>| Some(index.find("GatewayClass", None, name)?.text("/spec/controllerName")?.to_owned());
    if let Some(controller) = find(index).or_else(|| find(index.apart()?)) {
        let known = CONTROLLERS.iter().find(|(prefix, ..)| controller.starts_with(prefix));
        return known
            .map(|(.., program)| *program)
            .ok_or(Unknown(format!("lblab does not know its controller {controller}")));
    }
    let group = gateway.parameters_ref().map(|reference| reference.group.as_str()).filter(|group| !group.is_empty());
    let known = CONTROLLERS
        .iter()
        .find(|(prefix, usual, _)| group.map_or(usual.contains(&name), |group| prefix.starts_with(group)));
    known.map(|(.., program)| *program).ok_or(Unknown(format!("its GatewayClass {name} is not in the input")))
}

/// The objects of a kind that the Gateway and its class name as their parameters, the Gateway's first.
pub(super) fn parameters<'a>(
    gateway: &'a Gateway,
    kind: &str,
    index: &Index<'a>,
) -> Result<Vec<&'a Manifest>, Unknown> {
    let (name, own) = (gateway.class_name(), gateway.parameters_ref());
    let class = index.find("GatewayClass", None, name);
    let of_class =
        |class: &Manifest| Option::<ParametersRef>::deserialize(&class.object["spec"]["parametersRef"]).ok()?;
    let is_class_missed = match index.apart().and_then(|apart| apart.find("GatewayClass", None, name)) {
        Some(elsewhere) => of_class(elsewhere).is_some() && own.is_none(),
        None => gateway.spec.infrastructure.is_none(),
    };
    if class.is_none() && is_class_missed {
        return Err(Unknown(format!(
            "its GatewayClass {name} is not among these manifests, and may name the {kind} that shapes its Service"
        )));
    }
    let references = own.cloned().into_iter().chain(class.and_then(of_class)).filter(|one| one.kind == kind);
    let find = |ParametersRef { name, namespace, .. }: ParametersRef| {
        let found = index.find(kind, namespace.as_deref().or(gateway.namespace()), &name);
        found.ok_or(Unknown(format!("its {kind} {name} is not among these manifests")))
    };
    references.map(find).collect()
}

/// Several objects' `spec` as one, in which the first wins.
pub(super) fn merged_spec(objects: &[&Manifest]) -> Value {
    let mut spec = json!({});
    for own in objects.iter().rev().map(|object| &object.object["spec"]).filter(|own| own.is_object()) {
        json_patch::merge(&mut spec, own);
    }
    spec
}

/// A socket for each port of the listeners, which reads no header yet.
pub(super) fn serving<'a>(program: Program, gateways: Vec<&'a Gateway>, switch: &Switch) -> Ingress<'a> {
    let mut sockets: Vec<Socket> = Vec::new();
    for gateway in &gateways {
        for listener in gateway.listeners().filter(|listener| listener.protocol != "UDP") {
            let port = listener.port;
            if sockets.iter().any(|one| one.port == port) {
                continue;
            }
            let web = Socket::web(port, &listener.name, switch);
            sockets.push(match listener.protocol.as_str() {
                "HTTP" => web,
                "HTTPS" => Socket { speaks: Speaks::Tls(tls(&gateways, gateway, port)), ..web },
                _ => Socket { speaks: Speaks::Opaque, routing: Routing::Nothing, ..web },
            });
        }
    }
    Ingress { numbering: Numbering::ServicePort, gateways, ..Ingress::new(program, sockets) }
}

fn tls(all: &[&Gateway], gateway: &Gateway, port: u16) -> Tls {
    let mut on_port = all.iter().flat_map(|one| one.listeners()).filter(|listener| listener.port == port);
    let verifies = gateway.spec.tls.demands_client_certificate(port);
    Tls {
        demands_name: on_port
            .all(|one| one.hostname.is_some())
            .then(|| format!("the hostname of each listener on port {port}")),
        demands_certificate: verifies.then(|| format!("tls.frontend in the Gateway {}", gateway.name())),
        ..Tls::default()
    }
}

/// A strategic merge joins a Service's ports by their number.
fn merged_ports(ports: &Value, changes: &Value) -> Value {
    let mut merged: Vec<Value> = items(ports).cloned().collect();
    for change in items(changes) {
        match merged.iter().position(|port| port["port"] == change["port"]) {
            Some(at) if change["$patch"] == "delete" => drop(merged.remove(at)),
            Some(at) => json_patch::merge(&mut merged[at], change),
            None if change["$patch"].is_null() => merged.push(change.clone()),
            None => {}
        }
    }
    merged.into()
}

/// How a controller's name starts, and the names that its own manifests give its class.
const CONTROLLERS: [(&str, &[&str], Program); 6] = [
    ("gateway.envoyproxy.io/", &["eg", "envoy-gateway"], Program::EnvoyGateway),
    ("gateway.nginx.org/", &["nginx"], Program::NginxGatewayFabric),
    ("istio.io/gateway-controller", &["istio"], Program::Istio),
    ("projectcontour.io/", &["contour"], Program::Contour),
    ("io.cilium/gateway-controller", &["cilium"], Program::Cilium),
    ("traefik.io/gateway-controller", &["traefik"], Program::Traefik),
];
