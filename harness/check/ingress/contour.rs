//! Contour and its Envoy. Source: its `cmd/contour/serve.go` and `internal/provisioner/`.

use serde_json::{Value, json};

use super::classes::{ByName, Classes};
use super::container::Container;
use super::gateway::{GeneratedService, merged_spec, parameters, serving};
use super::model::{Expects, Ingress, PathMatch, Program, Socket, Switch, Tls, Trusted, Unknown};
use crate::objects::gateway::Gateway;
use crate::objects::{Index, Workload};
use crate::support::json::{strings, text};

/// Envoy's pod has a container that writes down where Contour is.
pub fn runs_in(container: &Container<'_, '_>) -> bool {
    container.has_word("bootstrap") && container.flag("xds-address").is_some()
}

pub fn read<'a>(bootstrap: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let contour = controller(bootstrap)?;
    let (settings, switch) = match contour.setting("contour-config-name") {
        Some(name) => {
            let found = contour.index.find("ContourConfiguration", contour.workload.namespace(), name);
            let found = found.ok_or(Unknown(format!("its ContourConfiguration {name} is not in the input")))?;
            (found.object["spec"].clone(), switch(&format!("{SWITCH} in the ContourConfiguration {name}")))
        }
        None => (
            from_flags(&contour)?,
            Switch::new("pass --use-proxy-protocol to `contour serve`", "remove --use-proxy-protocol"),
        ),
    };
    let envoy = &settings["envoy"];
    let http =
        Socket { expects: expects(&settings), ..Socket::web(port_of(&envoy["http"]).unwrap_or(8080), "http", &switch) };
    let has_fallback = contour
        .index
        .all("HTTPProxy")
        .any(|one| one.object["spec"]["virtualhost"]["tls"]["enableFallbackCertificate"] == true);
    let tls = Tls {
        demands_name: (!has_fallback).then(|| "the lack of a fallback certificate".to_owned()),
        ..Tls::default()
    };
    let https = http.with_tls(port_of(&envoy["https"]).unwrap_or(8443), tls);
    let ready = Socket::status(port_of(&envoy["health"]).unwrap_or(8002), "metrics", PathMatch::prefix("/ready"));
    // It compares names, and never looks at an IngressClass.
    let by_name = |name: &str| Classes { by_name: ByName::Enough, ..Classes::new("", name) };
    let mut classes: Vec<Classes> = strings(&settings["ingress"]["classNames"]).map(by_name).collect();
    if classes.is_empty() {
        classes.push(Classes { takes_unset: true, ..by_name("contour") });
    }
    Ok(Ingress { classes: Some(classes), ..Ingress::new(Program::Contour, vec![http, https, ready]) })
}

/// What its Gateway provisioner makes.
pub fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    let deployments = parameters(gateway, "ContourDeployment", index)?;
    let is_controller = |workload: &'a Workload| Container::all_of(workload, index).iter().any(serves);
    if deployments.is_empty() && index.workloads().any(is_controller) {
        return Err(Unknown("a Contour of the input may serve it through Envoy's own Service".to_owned()));
    }
    let spec = merged_spec(&deployments);
    let switch = switch(&format!("runtimeSettings.{SWITCH} in the ContourDeployment of its class"));
    let mut ingress = serving(Program::Contour, vec![gateway], &switch);
    ingress.sockets.iter_mut().for_each(|socket| socket.expects = expects(&spec["runtimeSettings"]));
    let mut made = GeneratedService::new(gateway, format!("envoy-{}", gateway.name()), "Local", Ok(ingress));
    let publishing = &spec["envoy"]["networkPublishing"];
    made.annotate(&publishing["serviceAnnotations"]);
    let kind = publishing["type"].as_str().map(|kind| kind.trim_end_matches("Service"));
    made.adopt(&json!({"type": kind, "externalTrafficPolicy": publishing["externalTrafficPolicy"]}));
    made.parameters = deployments;
    Ok(made)
}

/// The container that runs `contour serve`, behind the Service that Envoy asks.
fn controller<'a, 'i>(bootstrap: &Container<'a, 'i>) -> Result<Container<'a, 'i>, Unknown> {
    let (address, index) = (bootstrap.flag("xds-address").unwrap_or_default(), bootstrap.index);
    let mut labels = address.split('.');
    let (name, namespace) = (labels.next().unwrap_or_default(), labels.next().or(bootstrap.workload.namespace()));
    let workloads = index
        .object("Service", namespace, name)
        .and_then(|found| Some(index.selected_by(found.service()?)))
        .unwrap_or_default();
    let found = workloads.into_iter().flat_map(|workload| Container::all_of(workload, index)).find(serves);
    found.ok_or(Unknown(format!(
        "the Contour behind the Service {name}, which configures this Envoy, is not in the input"
    )))
}

fn serves(container: &Container<'_, '_>) -> bool {
    container.has_word("serve") && (container.has_word("contour") || container.image().ends_with("contour"))
}

/// In the shape of a ContourConfiguration.
fn from_flags(contour: &Container<'_, '_>) -> Result<Value, Unknown> {
    let envoy = json!({
        "listener": {"useProxyProtocol": contour.is_on("use-proxy-protocol")},
        "http": {"port": contour.port("envoy-service-http-port", 8080)?},
        "https": {"port": contour.port("envoy-service-https-port", 8443)?},
        "health": {"port": contour.port("stats-port", 8002)?},
    });
    let names: Vec<&str> = contour.setting("ingress-class-name").into_iter().flat_map(|list| list.split(',')).collect();
    Ok(json!({"envoy": envoy, "ingress": {"classNames": names}}))
}

fn port_of(listener: &Value) -> Option<u16> {
    listener["port"].as_u64()?.try_into().ok()
}

fn expects(settings: &Value) -> Expects {
    let value = &settings["envoy"]["listener"]["useProxyProtocol"];
    Expects::header_if(*value == true || text(value) == "true", Trusted::All)
}

fn switch(setting: &str) -> Switch {
    Switch::new(format!("turn on {setting}"), format!("turn off {setting}"))
}

const SWITCH: &str = "envoy.listener.useProxyProtocol";
