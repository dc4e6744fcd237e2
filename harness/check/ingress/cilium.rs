//! Cilium's ingress and Gateways, served by the Envoy on each node. Source: its `operator/pkg/` and its chart.

use std::time::Duration;

use serde_json::json;

use super::classes::{Class, Classes};
use super::container::Keys;
use super::gateway::{GeneratedService, merged_spec, parameters, serving};
use super::model::{Expects, Ingress, Numbering, Program, Socket, Tls, Trusted, Unknown};
use crate::objects::gateway::Gateway;
use crate::objects::{Index, IngressObject, Service};

/// Its Services select no pods.
pub fn owns(service: &Service) -> bool {
    service.metadata.label("cilium.io/ingress") == Some("true")
}

/// The Ingress objects for which Cilium makes a Service each, as it does unless it is told to share one.
pub fn dedicated<'a>(index: &Index<'a>) -> impl Iterator<Item = &'a IngressObject> {
    let default = Keys(index.find("ConfigMap", None, CONFIG_MAP)).text("ingress-default-lb-mode");
    let is_dedicated = move |one: &&IngressObject| {
        one.annotation("ingress.cilium.io/loadbalancer-mode").or(default.as_deref()) != Some("shared")
    };
    index.ingresses().filter(|one| Class::of(one).name() == Some("cilium")).filter(is_dedicated)
}

pub fn read<'a>(index: &Index<'a>) -> Result<Ingress<'a>, Unknown> {
    let (keys, key) = (Keys::named(None, CONFIG_MAP, index)?, "enable-ingress-proxy-protocol");
    let http = Socket {
        expects: Expects::header_if(keys.is_on(key)?, Trusted::All),
        ..Socket::web(80, "http", &keys.switch(key))
    };
    let sockets = vec![http.with_tls(443, Tls::default()), http];
    Ok(Ingress {
        numbering: Numbering::ServicePort,
        classes: Some(vec![Classes::new("cilium.io/ingress-controller", "cilium")]),
        lingers: LINGERS,
        config_maps: keys.0.into_iter().collect(),
        ..Ingress::new(Program::Cilium, sockets)
    })
}

pub fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    let (keys, key) = (Keys::named(None, CONFIG_MAP, index), "enable-gateway-api-proxy-protocol");
    let known = keys.clone().unwrap_or(Keys(None));
    if known.is_on("gateway-api-hostnetwork-enabled")? {
        return Err(Unknown("Cilium serves it on the host network, with no balancer of the cloud's".to_owned()));
    }
    let ingress = keys.and_then(|keys| {
        let expects = Expects::header_if(keys.is_on(key)?, Trusted::All);
        let mut ingress = serving(Program::Cilium, vec![gateway], &keys.switch(key));
        ingress.sockets.iter_mut().for_each(|socket| socket.expects = expects.clone());
        Ok(Ingress { lingers: LINGERS, ..ingress })
    });
    let mut made = GeneratedService::new(gateway, format!("cilium-gateway-{}", gateway.name()), "Cluster", ingress);
    made.adopt(&json!({"externalTrafficPolicy": known.text("gateway-api-service-externaltrafficpolicy")}));
    // Cilium and some clouds make the class themselves, without parameters.
    if index.find("GatewayClass", None, gateway.class_name()).is_some() {
        made.parameters = parameters(gateway, "CiliumGatewayClassConfig", index)?;
        made.adopt(&merged_spec(&made.parameters)["service"]);
    }
    Ok(made)
}

const CONFIG_MAP: &str = "cilium-config";
/// No pod stands behind the Service, so none leaves it in a rollout.
const LINGERS: Duration = Duration::MAX;
