//! Istio's gateways. Source: its `pilot/pkg/networking/core/gateway.go` and the template `kube-gateway.yaml`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::classes::Classes;
use super::container::{Container, duration, first_document};
use super::gateway::{GeneratedService, serving};
use super::model::{
    Expects, Ingress, Numbering, PathMatch, Program, Socket, Speaks, Switch, Tls, Trusted, Unknown, Wants,
};
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::{Index, Manifest, Metadata, Service, may_be_one_namespace, targets};
use crate::support::Text;
use crate::support::json::{is_placeholder, items, mentions, pairs, strings, text};

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    let templates = container.workload.pod().metadata.annotation("inject.istio.io/templates").unwrap_or_default();
    templates.contains("gateway") || (container.has_word("proxy") && container.has_word("router"))
}

/// A gateway that has a Deployment of its own, and gets its servers from Istio's older kind of Gateway.
pub fn read<'a>(container: &Container<'a, '_>, service: Option<&Service>) -> Result<Ingress<'a>, Unknown> {
    let (metadata, index) = (&container.workload.pod().metadata, container.index);
    let selects = |gateway: &&Manifest| {
        gateway.object["spec"]["selector"].is_object()
            && metadata.has_labels(pairs(&gateway.object["spec"]["selector"]))
    };
    let gateways: Vec<&Manifest> = index.namesakes("Gateway").filter(selects).collect();
    let servers: Vec<&Value> = gateways.iter().flat_map(|one| items(&one.object["spec"]["servers"])).collect();
    let socket = |port: u16| {
        let on_port: Vec<&Value> = servers.iter().copied().filter(|server| server["port"]["number"] == port).collect();
        Socket { speaks: speaks(port, &on_port), ..Socket::web(port, "", &Switch::default()) }
    };
    let ports = service.into_iter().flat_map(Service::port_numbers);
    let mut ingress = Ingress {
        numbering: Numbering::ServicePort,
        classes: Some(vec![Classes::new("istio.io/ingress-controller", "istio")]),
        redirected_hosts: gateways.iter().copied().flat_map(redirected_hosts).collect(),
        ..Ingress::new(Program::Istio, ports.filter(|port| *port != STATUS_PORT).map(socket).collect())
    };
    for socket in &mut ingress.sockets {
        if servers
            .iter()
            .any(|server| server["port"]["number"] == socket.port && server["tls"]["httpsRedirect"] == true)
        {
            socket.otherwise = Err(Unknown("a server on this port may redirect it".to_owned()));
        }
    }
    configure(ingress, &Pod { metadata, namespace: container.workload.namespace(), gateway: None }, index)
}

pub fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    if gateway.spec.addresses.iter().any(|address| address.address_type == "Hostname") {
        return Err(Unknown("its addresses name a Service that is deployed by hand, so Istio makes none".to_owned()));
    }
    // The Gateway's own annotations and labels are handed on only where `infrastructure` has none.
    let infrastructure = gateway.spec.infrastructure.as_ref();
    let annotations = infrastructure.and_then(|own| own.annotations.as_ref()).unwrap_or(&gateway.metadata.annotations);
    let labels = infrastructure.and_then(|own| own.labels.as_ref()).unwrap_or(&gateway.metadata.labels);
    let mut metadata = json!({"annotations": annotations, "labels": labels});
    for key in ["gateway.networking.k8s.io/gateway-name", "istio.io/gateway-name"] {
        metadata["labels"][key] = gateway.name().into();
    }
    let overlays = overlays(gateway, index)?;
    for overlay in overlays.iter().rev() {
        let deployment = embedded(text(&overlay.object["data"]["deployment"]))?;
        if let Some(own) = deployment.pointer("/spec/template/metadata").filter(|own| own.is_object()) {
            json_patch::merge(&mut metadata, own);
        }
    }
    let metadata = Metadata::deserialize(metadata)
        .map_err(|error| Unknown(format!("the patch of its Deployment does not apply: {error}")))?;
    let pod = Pod { metadata: &metadata, namespace: gateway.namespace(), gateway: Some(gateway.name()) };
    let ingress = configure(serving(Program::Istio, vec![gateway], &Switch::default()), &pod, index);
    let mut made =
        GeneratedService::new(gateway, format!("{}-{}", gateway.name(), gateway.class_name()), "Cluster", ingress);
    let with_protocol =
        |listener: &Listener| json!({"port": listener.port, "appProtocol": listener.protocol.to_lowercase()});
    let status = json!({"name": "status-port", "port": STATUS_PORT, "appProtocol": "tcp"});
    let ports: Vec<Value> = gateway.listeners().map(with_protocol).chain([status]).collect();
    made.annotate(&json!(annotations));
    made.adopt(&json!({"type": gateway.annotation("networking.istio.io/service-type")}));
    made.patch("", &json!({"spec": {"ports": ports}}))?;
    for overlay in overlays.iter().rev() {
        made.patch("", &embedded(text(&overlay.object["data"]["service"]))?)?;
    }
    made.parameters = overlays;
    Ok(made)
}

/// A server may write its hosts as `NAMESPACE/HOST`.
fn redirected_hosts(gateway: &Manifest) -> impl Iterator<Item = (&str, &Manifest)> {
    let redirects = |server: &&Value| server["port"]["number"] == 80 && server["tls"]["httpsRedirect"] == true;
    let hosts =
        items(&gateway.object["spec"]["servers"]).filter(redirects).flat_map(|server| strings(&server["hosts"]));
    hosts.map(move |host| (host.rsplit('/').next().unwrap_or(host), gateway))
}

struct Pod<'p> {
    metadata: &'p Metadata,
    namespace: Option<&'p str>,
    gateway: Option<&'p str>,
}

/// Adds what the pod's annotation, the mesh's defaults and EnvoyFilters say, and the status port, which they spare.
fn configure<'a>(mut ingress: Ingress<'a>, pod: &Pod<'_>, index: &Index<'a>) -> Result<Ingress<'a>, Unknown> {
    let own = embedded(pod.metadata.annotation("proxy.istio.io/config").unwrap_or_default())?;
    let defaults = mesh_defaults(index)?;
    let setting = |name: &str| own.get(name).unwrap_or(&defaults[name]);
    let topology = setting("gatewayTopology");
    let filters = proxy_filters(pod, index);
    if let Some(apart) = index.apart().filter(|_| topology["proxyProtocol"].is_null() && filters.is_empty())
        && (mesh_defaults(apart)?["gatewayTopology"]["proxyProtocol"].is_object()
            || !proxy_filters(pod, apart).is_empty())
    {
        return Err(Unknown(
            "an EnvoyFilter or a mesh configuration in a separately checked part of the input may turn PROXY on"
                .to_owned(),
        ));
    }
    for socket in &mut ingress.sockets {
        let covers = |patch: &&&Value| {
            patch["match"]["listener"]["portNumber"]
                .as_u64()
                .is_none_or(|port| [socket.port.into(), u64::from(socket.port) + 8000].contains(&port))
        };
        socket.expects = match filters.iter().find(covers) {
            Some(patch) if allows_plain_requests(&patch["patch"]) => Expects::Either(Trusted::All),
            filter => Expects::header_if(filter.is_some() || topology["proxyProtocol"].is_object(), Trusted::All),
        };
        socket.switch = Switch::new(
            "set gatewayTopology.proxyProtocol: {} in the pod's annotation proxy.istio.io/config. If the mesh has \
             that setting already, pass istiod's ConfigMap to lblab too",
            "remove gatewayTopology.proxyProtocol, or the EnvoyFilter that reads the header",
        );
        let counts_proxies = topology["numTrustedProxies"].as_u64().is_some_and(|count| count > 0);
        socket.wants = counts_proxies.then(|| Wants::Forwarded("gatewayTopology.numTrustedProxies".to_owned()));
    }
    ingress.sockets.push(Socket::status(STATUS_PORT, "status-port", PathMatch::prefix("/healthz/ready")));
    ingress.lingers = setting("terminationDrainDuration").as_str().map_or(Duration::from_secs(5), duration);
    Ok(ingress)
}

fn mesh_defaults(index: &Index<'_>) -> Result<Value, Unknown> {
    if let Some(operator) = index.all("IstioOperator").next() {
        return Ok(operator.object["spec"]["meshConfig"]["defaultConfig"].clone());
    }
    let is_mesh = |one: &Manifest| one.name().starts_with("istio") && one.object["data"]["mesh"].is_string();
    let mesh =
        index.find("ConfigMap", None, "istio").or(index.those("ConfigMap", "of a mesh", is_mesh).first().copied());
    mesh.map_or(Ok(Value::Null), |mesh| Ok(embedded(text(&mesh.object["data"]["mesh"]))?["defaultConfig"].clone()))
}

/// The patches of EnvoyFilters that give this pod's listeners the filter for the header.
fn proxy_filters<'a>(pod: &Pod<'_>, index: &Index<'a>) -> Vec<&'a Value> {
    let applies = |filter: &&Manifest| {
        let is_near =
            may_be_one_namespace(filter.namespace(), pod.namespace) || filter.namespace() == Some("istio-system");
        let is_target =
            targets(filter).next().is_none() || targets(filter).any(|target| target["name"].as_str() == pod.gateway);
        let wanted = &filter.object["spec"]["workloadSelector"]["labels"];
        let has_variable = pairs(wanted).any(|(key, value)| is_placeholder(key) || is_placeholder(value));
        is_near && is_target && (pod.metadata.has_labels(pairs(wanted)) || has_variable)
    };
    let reads_header =
        |patch: &&Value| text(&patch["applyTo"]).starts_with("LISTENER") && mentions(&patch["patch"], "proxy_protocol");
    index
        .all("EnvoyFilter")
        .filter(applies)
        .flat_map(|one| items(&one.object["spec"]["configPatches"]))
        .filter(reads_header)
        .collect()
}

/// Protobuf's JSON takes a field under its own name and in camel case.
fn allows_plain_requests(filter: &Value) -> bool {
    let keys = ["allow_requests_without_proxy_protocol", "allowRequestsWithoutProxyProtocol"];
    let mut below = items(filter).chain(filter.as_object().into_iter().flat_map(|fields| fields.values()));
    keys.iter().any(|key| filter[key] == true) || below.any(allows_plain_requests)
}

/// The ConfigMaps that patch what is made: the Gateway's own, and then the one for its class.
fn overlays<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<Vec<&'a Manifest>, Unknown> {
    let mut overlays = Vec::new();
    if let Some(name) = gateway.parameters_ref().map(|reference| &reference.name) {
        let absent = || Unknown(format!("its ConfigMap {name} is not among these manifests"));
        overlays.push(index.find("ConfigMap", gateway.namespace(), name).ok_or_else(absent)?);
    }
    let is_for_class = |one: &&Manifest| one.object["metadata"]["labels"][CLASS_LABEL] == gateway.class_name();
    let has_class = |one: &Manifest| one.object["metadata"]["labels"][CLASS_LABEL].is_string();
    overlays.extend(index.those("ConfigMap", "for a class", has_class).into_iter().find(is_for_class));
    Ok(overlays)
}

fn speaks(port: u16, servers: &[&Value]) -> Speaks {
    let all = |holds: &dyn Fn(&Value) -> bool, setting: &str| {
        servers.iter().all(|one| holds(one)).then(|| format!("{setting} of each server on port {port}"))
    };
    let Some(first) = servers.first() else { return Speaks::Opaque };
    match (text(&first["port"]["protocol"]).to_uppercase().as_str(), text(&first["tls"]["mode"])) {
        ("HTTP" | "HTTP2" | "GRPC", _) => Speaks::Http,
        ("HTTPS", mode) if !mode.ends_with("PASSTHROUGH") => Speaks::Tls(Tls {
            demands_version_13: all(&|one| one["tls"]["minProtocolVersion"] == "TLSV1_3", "minProtocolVersion"),
            demands_certificate: all(
                &|one| one["tls"]["mode"] == "MUTUAL" || one["tls"]["mode"] == "ISTIO_MUTUAL",
                "the TLS mode",
            ),
            demands_name: all(&|one| strings(&one["hosts"]).all(|host| !host.ends_with('*')), "the hosts"),
            ..Tls::default()
        }),
        _ => Speaks::Opaque,
    }
}

/// Istio keeps YAML in annotations and ConfigMap keys.
fn embedded(yaml: &str) -> Result<Value, Unknown> {
    first_document(&Text::new("the YAML in one of its settings", yaml)).map_err(Unknown)
}

const CLASS_LABEL: &str = "gateway.istio.io/defaults-for-class";
const STATUS_PORT: u16 = 15021;
