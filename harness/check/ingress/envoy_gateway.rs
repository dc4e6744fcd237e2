//! Envoy Gateway. Source: its `api/v1alpha1/` and `internal/infrastructure/kubernetes/proxy/`.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::container::{duration, first_document};
use super::gateway::{GeneratedService, merged_spec, parameters, serving};
use super::model::{Expects, Ingress, PathMatch, Program, Socket, Speaks, Switch, Trusted, Unknown, Wants};
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::{Index, Manifest, may_be_one_namespace, targets};
use crate::support::Text;
use crate::support::json::{items, mentions, scalar, text};

pub fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    let mut proxies = parameters(gateway, "EnvoyProxy", index)?;
    // An EnvoyProxy replaces its class's and the controller's defaults, unless it asks to be merged.
    let last = proxies.iter().position(|one| one.text("/spec/mergeType").is_none_or(|kind| kind == "Replace"));
    proxies.truncate(last.map_or(usize::MAX, |at| at + 1));
    let mut spec = if last.is_none() { default_proxy(index)? } else { json!({}) };
    json_patch::merge(&mut spec, &merged_spec(&proxies));
    let settings = &spec["provider"]["kubernetes"]["envoyService"];
    let is_sibling = |other: &&Gateway| other.class_name() == gateway.class_name();
    let is_merged = spec["mergeGateways"] == true;
    let gateways: Vec<&Gateway> = if is_merged { index.gateways().filter(is_sibling).collect() } else { vec![gateway] };
    let name = format!("envoy-{}", if is_merged { gateway.class_name() } else { gateway.name() });
    let lingers = spec["shutdown"]["minDrainDuration"].as_str().map_or(Duration::from_secs(10), duration);
    let ingress = ingress(gateways.clone(), index).map(|ingress| Ingress { lingers, ..ingress });
    let mut made =
        GeneratedService::new(gateway, settings["name"].as_str().map_or(name, str::to_owned), "Local", ingress);
    gateways.iter().for_each(|gateway| made.add_ports(gateway));
    let offers_http3 = |listener: &&Listener| {
        listener.protocol == "HTTPS"
            && policy(gateway, listener, index).is_some_and(|one| one.object["spec"]["http3"].is_object())
    };
    for number in BTreeSet::from_iter(gateway.listeners().filter(offers_http3).map(|listener| listener.port)) {
        let port = json!({"name": format!("https-{number}-h3"), "port": number, "protocol": "UDP"});
        let port = json!({"op": "add", "path": "/spec/ports/-", "value": port});
        made.patch("JSONPatch", &json!([port]))?;
    }
    made.annotate(&settings["annotations"]);
    made.adopt(settings);
    made.patch(text(&settings["patch"]["type"]), &settings["patch"]["value"])?;
    made.parameters = proxies;
    Ok(made)
}

/// The `envoyProxy` of the controller's own configuration.
fn default_proxy(index: &Index<'_>) -> Result<Value, Unknown> {
    const FILE: &str = "envoy-gateway.yaml";
    let configurations = index.those("ConfigMap", "of Envoy Gateway", |one| one.object["data"][FILE].is_string());
    let Some(config_map) = configurations.first() else { return Ok(json!({})) };
    let configuration = first_document(&Text::new(FILE, text(&config_map.object["data"][FILE]))).map_err(Unknown)?;
    Ok(configuration.get("envoyProxy").filter(|spec| spec.is_object()).cloned().unwrap_or(json!({})))
}

fn ingress<'a>(gateways: Vec<&'a Gateway>, index: &Index<'a>) -> Result<Ingress<'a>, Unknown> {
    let mut ingress = serving(Program::EnvoyGateway, gateways.clone(), &Switch::default());
    for socket in &mut ingress.sockets {
        // Listeners on one port share one of Envoy's, which the first of them shapes.
        let on_port =
            |gateway: &&'a Gateway| Some((*gateway, gateway.listeners().find(|one| one.port == socket.port)?));
        let Some((gateway, listener)) = gateways.iter().find_map(on_port) else { continue };
        let own = policy(gateway, listener, index);
        if let Some(stray) = index.apart().filter(|_| own.is_none()).and_then(|apart| policy(gateway, listener, apart))
        {
            return Err(Unknown(format!(
                "the ClientTrafficPolicy {} may apply, but is in a part of the input that is checked separately",
                stray.name()
            )));
        }
        socket.switch.on =
            format!("set proxyProtocol: {{}} in a ClientTrafficPolicy for the Gateway {}", gateway.name());
        if let Some(policy) = own {
            apply(policy, socket);
        }
    }
    for gateway in gateways {
        if let Some(patch) = index
            .policies_for("EnvoyPatchPolicy", gateway.name())
            .find(|one| mentions(&one.object["spec"], "proxy_protocol"))
        {
            return Err(Unknown(format!("the EnvoyPatchPolicy {} changes how it reads PROXY", patch.name())));
        }
    }
    Ok(ingress)
}

/// A policy for the listener replaces one for the whole Gateway.
fn policy<'a>(gateway: &Gateway, listener: &Listener, index: &Index<'a>) -> Option<&'a Manifest> {
    let is_near = |policy: &&Manifest| may_be_one_namespace(policy.namespace(), gateway.namespace());
    let for_section = |section: &Value| {
        let names_it = |target: &Value| target["name"] == gateway.name() && target["sectionName"] == *section;
        index.policies_for(POLICY, gateway.name()).filter(is_near).find(|policy| targets(policy).any(names_it))
    };
    let has_selectors = |policy: &Manifest| policy.object["spec"]["targetSelectors"].is_array();
    let selects = |policy: &&Manifest| {
        let selectors = items(&policy.object["spec"]["targetSelectors"]);
        let mut selectors = selectors.filter_map(|one| Selector::try_from(LabelSelector::deserialize(one).ok()?).ok());
        selectors.any(|selector| selector.matches(&gateway.metadata.labels))
    };
    for_section(&json!(listener.name))
        .or_else(|| for_section(&Value::Null))
        .or_else(|| index.those(POLICY, "with selectors", has_selectors).into_iter().filter(is_near).find(selects))
}

fn apply(policy: &Manifest, socket: &mut Socket) {
    let spec = &policy.object["spec"];
    let setting = |name: &str| format!("{name} in the {POLICY} {}", policy.name());
    socket.expects = match &spec["proxyProtocol"] {
        Value::Object(_) if spec["proxyProtocol"]["optional"] == true => Expects::Either(Trusted::All),
        Value::Object(_) => Expects::Header(Trusted::All),
        _ => Expects::header_if(spec["enableProxyProtocol"] == true, Trusted::All),
    };
    socket.switch = Switch::new(
        format!("set {}", setting("proxyProtocol: {}")),
        format!("set {}", setting("proxyProtocol.optional: true")),
    )
    .written_at(Some(
        policy
            .place_of(&["spec", if spec["proxyProtocol"].is_null() { "enableProxyProtocol" } else { "proxyProtocol" }]),
    ));
    socket.healthy_paths.extend(spec["healthCheck"]["path"].as_str().map(PathMatch::exact));
    socket.wants =
        spec["clientIPDetection"]["xForwardedFor"].is_object().then(|| Wants::Forwarded(setting("clientIPDetection")));
    if let Speaks::Tls(tls) = &mut socket.speaks {
        let validation = &spec["tls"]["clientValidation"];
        let is_required =
            validation["mode"].as_str().map_or(validation["optional"] != true, |mode| mode.starts_with("Require"));
        if validation.is_object() && is_required {
            tls.demands_certificate = Some(setting("tls.clientValidation"));
        }
        tls.demands_version_13 =
            (scalar(&spec["tls"]["minVersion"]).as_deref() == Some("1.3")).then(|| setting("tls.minVersion"));
    }
}

const POLICY: &str = "ClientTrafficPolicy";
