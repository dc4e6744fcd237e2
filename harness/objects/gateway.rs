//! Gateway API's Gateways and routes, with the fields that lblab reads.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::parsed::{Labels, Parsed};

/// A ListenerSet reads as one too.
pub type Gateway = Parsed<GatewaySpec>;
/// An HTTPRoute, GRPCRoute, TLSRoute, TCPRoute or UDPRoute.
pub type Route = Parsed<RouteSpec>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewaySpec {
    pub gateway_class_name: String,
    pub listeners: Vec<Listener>,
    pub addresses: Vec<Address>,
    pub infrastructure: Option<Infrastructure>,
    pub tls: GatewayTls,
    /// Only a ListenerSet has one.
    pub parent_ref: Option<ParentRef>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listener {
    pub name: String,
    pub hostname: Option<String>,
    pub port: u16,
    pub protocol: String,
    pub tls: Option<ListenerTls>,
    pub allowed_routes: AllowedRoutes,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenerTls {
    pub mode: Option<String>,
    pub certificate_refs: Vec<ObjectRef>,
}

/// A listener's Secret, or a route's backend.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub group: String,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    pub port: Option<i32>,
    pub weight: Option<i32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AllowedRoutes {
    pub namespaces: RouteNamespaces,
    pub kinds: Vec<RouteKind>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RouteNamespaces {
    /// `Same` if it is absent.
    pub from: Option<String>,
    pub selector: LabelSelector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RouteKind {
    pub kind: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    pub address_type: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Infrastructure {
    pub labels: Option<Labels>,
    pub annotations: Option<Labels>,
    pub parameters_ref: Option<ParametersRef>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ParametersRef {
    pub group: String,
    pub kind: String,
    pub name: String,
    /// Only a GatewayClass gives one.
    pub namespace: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct GatewayTls {
    frontend: FrontendTls,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrontendTls {
    default: ClientTls,
    per_port: Vec<PortTls>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PortTls {
    port: u16,
    tls: ClientTls,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ClientTls {
    validation: Option<ClientValidation>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ClientValidation {
    mode: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub parent_refs: Vec<ParentRef>,
    pub hostnames: Vec<String>,
    pub rules: Vec<RouteRule>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentRef {
    kind: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    pub section_name: Option<String>,
    pub port: Option<u16>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteRule {
    pub matches: Vec<RouteMatch>,
    pub backend_refs: Vec<ObjectRef>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RouteMatch {
    pub path: RoutePath,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RoutePath {
    #[serde(rename = "type")]
    pub match_type: String,
    pub value: String,
}

impl Gateway {
    pub fn class_name(&self) -> &str {
        &self.spec.gateway_class_name
    }

    pub fn listeners(&self) -> impl Iterator<Item = &Listener> + Clone {
        self.spec.listeners.iter()
    }

    pub fn parameters_ref(&self) -> Option<&ParametersRef> {
        self.spec.infrastructure.as_ref()?.parameters_ref.as_ref()
    }
}

impl GatewayTls {
    pub fn demands_client_certificate(&self, port: u16) -> bool {
        let own = self.frontend.per_port.iter().find(|one| one.port == port).map(|one| &one.tls);
        own.unwrap_or(&self.frontend.default).validation.as_ref().is_some_and(|it| it.mode != "AllowInsecureFallback")
    }
}

impl ParentRef {
    /// One that chooses every listener.
    pub fn whole(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let (kind, namespace) = (Some(kind.to_owned()), namespace.map(str::to_owned));
        Self { kind, namespace, name: name.to_owned(), ..Self::default() }
    }

    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("Gateway")
    }

    pub fn describe_listener(&self) -> String {
        let named =
            self.section_name.as_ref().map_or("a listener".to_owned(), |name| format!("the listener \"{name}\""));
        self.port.iter().fold(named, |named, port| format!("{named} on port {port}"))
    }

    pub fn chooses(&self, listener: &Listener) -> bool {
        self.section_name.as_ref().is_none_or(|name| *name == listener.name)
            && self.port.is_none_or(|port| port == listener.port)
    }
}
