//! A load balancer in Hetzner's API, the actions on it, and what they refuse. Source: the API's specification.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::provider::{Input, Invalid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadBalancer {
    /// `None` for the one that the controller makes of the Service's UID.
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    /// A location or a network zone.
    pub place: String,
    pub algorithm: String,
    pub is_public: bool,
    pub attachment: Option<Attachment>,
    pub services: Vec<Service>,
    pub targets: Vec<Target>,
    /// Those that carry the Service's label.
    pub managed_certificates: Vec<ManagedCertificate>,
}

/// To the cluster's private network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Attachment {
    Anywhere,
    At(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub node: String,
    pub use_private_ip: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManagedCertificate {
    /// `None` for the one that the controller makes of the Service's UID.
    pub name: Option<String>,
    /// The lab issues nothing, and serves the stored certificate of this name.
    pub first_domain: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Tcp,
    Http,
    Https,
}

/// The API's word for a listener. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub protocol: Protocol,
    pub listen_port: u16,
    pub destination_port: u16,
    pub proxyprotocol: bool,
    pub http: Http,
    pub health_check: HealthCheck,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Http {
    /// Their names in the store.
    pub certificates: Vec<String>,
    pub cookie_name: String,
    pub cookie_lifetime: i64,
    pub redirect_http: bool,
    pub sticky_sessions: bool,
    pub timeout_idle: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthCheck {
    pub protocol: Protocol,
    pub port: i64,
    pub interval: i64,
    pub timeout: i64,
    pub retries: i64,
    pub http: HttpCheck,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpCheck {
    pub domain: String,
    pub path: String,
    pub status_codes: Vec<String>,
    pub tls: bool,
}

/// Each type, with how many services and targets it takes.
pub const TYPES: [(&str, usize, usize); 3] = [("lb11", 5, 25), ("lb21", 15, 75), ("lb31", 30, 150)];

impl LoadBalancer {
    pub fn create(
        name: Option<String>,
        kind: &str,
        place: &str,
        algorithm: Option<&str>,
        is_public: bool,
    ) -> Result<Self, Invalid> {
        let algorithm = algorithm.unwrap_or("round_robin").to_owned();
        let mut balancer = Self { name, place: place.to_owned(), algorithm, is_public, ..Self::default() };
        balancer.change_type(kind).map(|()| balancer)
    }

    pub fn change_type(&mut self, kind: &str) -> Result<(), Invalid> {
        let Some((_, services, _)) = TYPES.iter().find(|(name, ..)| *name == kind) else {
            return Err(Invalid::new("load_balancer_type", "there is no such type", "use lb11, lb21 or lb31"));
        };
        if self.services.len() > *services {
            return Err(Invalid::new(
                "invalid_load_balancer_type",
                "it has too many ports for that",
                "keep the balancer's current type",
            ));
        }
        self.kind = kind.to_owned();
        Ok(())
    }

    /// The targets that were reached through the network go with it.
    pub fn detach(&mut self) {
        self.attachment = None;
        self.targets.retain(|target| !target.use_private_ip);
    }

    pub fn set_public(&mut self, is_public: bool) -> Result<(), Invalid> {
        if !is_public && self.attachment.is_none() {
            return Err(not_attached());
        }
        if !is_public && self.targets.iter().any(|target| !target.use_private_ip) {
            let cause = "it still reaches its targets by their public addresses";
            return Err(Invalid::new(
                "targets_without_use_private_ip",
                cause,
                "first apply use-private-ip in a separate change",
            ));
        }
        self.is_public = is_public;
        Ok(())
    }

    pub fn add_target(&mut self, target: Target) -> Result<(), Invalid> {
        if target.use_private_ip && self.attachment.is_none() {
            return Err(not_attached());
        }
        if !target.use_private_ip && !self.is_public {
            let (cause, fix) = ("it cannot reach the nodes' public addresses", "set use-private-ip: \"true\"");
            return Err(Invalid::new("load_balancer_public_interface_disabled", cause, fix));
        }
        self.targets.push(target);
        self.targets.sort_by(|one, other| one.node.cmp(&other.node));
        Ok(())
    }

    pub fn add_service(&mut self, request: &Value, input: &Input<'_>) -> Result<(), Invalid> {
        let service = Service::changed(defaults(), request, input)?;
        if self.services.iter().any(|one| one.listen_port == service.listen_port) {
            let cause = format!("port {} would get two TCP listeners (source_port_already_used)", service.listen_port);
            let fix =
                "take the port that is not TCP off the Service, or upgrade the controller to v1.29.2, which skips it";
            return Err(Invalid::new("source_port_already_used", cause, fix));
        }
        if TYPES.iter().any(|(kind, most, _)| *kind == self.kind && self.services.len() >= *most) {
            let cause = format!("the type {} has room for {} ports", self.kind, self.services.len());
            return Err(Invalid::new(
                "resource_limit_exceeded",
                cause,
                "set the annotation load-balancer.hetzner.cloud/type to a larger type",
            ));
        }
        self.services.push(service);
        self.services.sort_by_key(|service| service.listen_port);
        Ok(())
    }

    /// What the request leaves out stays as it is.
    pub fn update_service(&mut self, request: &Value, input: &Input<'_>) -> Result<(), Invalid> {
        let live = self.services.iter_mut().find(|one| request["listen_port"] == one.listen_port);
        let live = live.ok_or_else(|| Invalid::new("listen_port", "there is no service on that port", "add it"))?;
        let before = if input.settings.assume.absent_annotation_keeps_proxy { json!(live) } else { defaults() };
        *live = Service::changed(before, request, input)?;
        Ok(())
    }
}

impl Service {
    fn changed(mut before: Value, request: &Value, input: &Input<'_>) -> Result<Self, Invalid> {
        json_patch::merge(&mut before, &without_nulls(request.clone()));
        let service: Self = serde_json::from_value(before)
            .map_err(|error| Invalid::new("service", error.to_string(), "follow the API's schema"))?;
        Invalid::unless_node_port("destination_port", service.listen_port, service.destination_port)?;
        Invalid::unless_within("http.timeout_idle", service.http.timeout_idle, 30..=300)?;
        if let Some(name) = service.http.certificates.iter().find(|name| !input.has_certificate(name)) {
            return Err(Invalid::no_certificate("http.certificates", name));
        }
        if service.protocol == Protocol::Https && service.http.certificates.is_empty() {
            return Err(Invalid::new("protocol", "it has no certificate", "name a certificate in http-certificates"));
        }
        service.health_check.validate().map(|()| service)
    }
}

impl HealthCheck {
    fn validate(&self) -> Result<(), Invalid> {
        if self.protocol == Protocol::Https {
            let fix = "set health-check-protocol: http, and for TLS health-check-http-validate-certificate: \"true\"";
            return Err(Invalid::new(
                "health_check.protocol",
                "the probe would be https, which the API does not have",
                fix,
            ));
        }
        Invalid::unless_within("health_check.port", self.port, 1..=65535)?;
        Invalid::unless_within("health_check.interval", self.interval, 3..=60)?;
        Invalid::unless_within("health_check.timeout", self.timeout, 1..=60)?;
        Invalid::unless_within("health_check.retries", self.retries, 0..=5)?;
        if self.http.domain.contains([' ', '%', '\\']) {
            return Err(Invalid::new("health_check.http.domain", "it has a space, % or \\", "use a host name"));
        }
        if self.http.path.contains(' ') {
            return Err(Invalid::new("health_check.http.path", "it has a space", "write the space as %20"));
        }
        Ok(())
    }
}

fn defaults() -> Value {
    json!({
        "proxyprotocol": false,
        "http": {
            "certificates": [], "cookie_name": "HCLBSTICKY", "cookie_lifetime": 300, "redirect_http": false,
            "sticky_sessions": false, "timeout_idle": 50,
        },
        "health_check": {
            "interval": 15, "timeout": 10, "retries": 3,
            "http": {"domain": "", "path": "/", "status_codes": ["2??", "3??"], "tls": false},
        },
    })
}

/// To a merge patch, null would mean "remove".
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, field)| !field.is_null()).map(|(name, field)| (name, without_nulls(field))).collect()
}

fn not_attached() -> Invalid {
    let fix = "give the controller HCLOUD_NETWORK";
    Invalid::new("load_balancer_not_attached_to_network", "it is not attached to a private network", fix)
}
