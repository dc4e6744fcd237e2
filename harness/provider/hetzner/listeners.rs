//! The controller's requests for a balancer's listeners, one for each port of the Service.

use serde_json::{Value, json};

use super::controller::SOURCES;
use super::defaults::Defaults;
use super::resource::{LoadBalancer, ManagedCertificate};
use super::{HAS_IDLE_TIMEOUT, SKIPS_UDP, WARNS_OF_UDP};
use crate::provider::annotations::Reader;
use crate::provider::plan::Protocol;
use crate::provider::service::Port;
use crate::provider::{Effects, Finding, Input, Invalid};

pub fn reconcile(
    balancer: &mut LoadBalancer,
    input: &Input<'_>,
    read: &Reader<'_>,
    effects: &mut Effects,
) -> Result<(), Finding> {
    order_managed_certificate(balancer, read)?;
    let mut unclaimed: Vec<u16> = balancer.services.iter().map(|service| service.listen_port).collect();
    for port in &input.service.ports {
        if port.protocol != Protocol::Tcp && !input.is_before(WARNS_OF_UDP) {
            let message = format!("configured unsupported Hetzner Cloud load balancer protocol {}", port.protocol);
            effects.warnings.push(("UnsupportedProtocolConfigured", message));
        }
        if port.protocol != Protocol::Tcp && !input.is_before(SKIPS_UDP) {
            continue;
        }
        let request = request(port, balancer, input, read)?;
        let done = match unclaimed.extract_if(.., |number| *number == port.number).count() {
            0 => balancer.add_service(&request, input),
            _ => balancer.update_service(&request, input),
        };
        done.map_err(|invalid| read.refused(&invalid, SOURCES))?;
    }
    balancer.services.retain(|service| !unclaimed.contains(&service.listen_port));
    Ok(())
}

pub fn is_managed(read: &Reader<'_>) -> bool {
    read.text("certificate-type") == Some("managed")
}

/// One of the same name is kept as it is, whatever the domains now say.
fn order_managed_certificate(balancer: &mut LoadBalancer, read: &Reader<'_>) -> Result<(), Finding> {
    if !is_managed(read) {
        return Ok(());
    }
    let Some(domains) = read.text("http-managed-certificate-domains") else {
        let fix = format!("set {}", read.key("http-managed-certificate-domains"));
        return Err(read.refusal("certificate-type", "is `managed`, with no domains", fix));
    };
    let name = read.given("http-managed-certificate-name").map(str::to_owned);
    if !balancer.managed_certificates.iter().any(|known| known.name == name) {
        let first_domain = domains.split(',').next().unwrap_or_default().to_owned();
        balancer.managed_certificates.push(ManagedCertificate { name, first_domain });
    }
    Ok(())
}

/// A null is a field that the controller leaves out.
fn request(port: &Port, balancer: &LoadBalancer, input: &Input<'_>, read: &Reader<'_>) -> Result<Value, Finding> {
    let defaults = Defaults::of(input);
    let protocol = read.one_of_any_case("protocol", &PROTOCOLS)?.unwrap_or("tcp");
    Ok(json!({
        "listen_port": port.number,
        "destination_port": port.node_port,
        "protocol": protocol,
        "proxyprotocol": read.go_bool("uses-proxyprotocol")?.or(defaults.proxy),
        "http": {
            "cookie_name": read.text("http-cookie-name"),
            "cookie_lifetime": read.go_seconds("http-cookie-lifetime")?,
            "timeout_idle": if input.is_before(HAS_IDLE_TIMEOUT) { None } else { read.go_seconds("http-timeout-idle")? },
            "certificates": certificates(balancer, input, read)?,
            "redirect_http": read.go_bool("http-redirect-http")?,
            "sticky_sessions": read.go_bool("http-sticky-sessions")?,
        },
        "health_check": health_check(port, protocol, &defaults, read)?,
    }))
}

fn certificates<'a>(
    balancer: &'a LoadBalancer,
    input: &Input<'_>,
    read: &Reader<'a>,
) -> Result<Option<Vec<&'a str>>, Finding> {
    match &balancer.managed_certificates[..] {
        _ if !is_managed(read) => {}
        [only] => return Ok(Some(vec![&only.first_domain])),
        _ => {
            let cause = "has changed, and the controller cannot choose between the two certificates";
            return Err(read.refusal("http-managed-certificate-name", cause, "delete the old certificate"));
        }
    }
    let names: Option<Vec<&str>> = read.text("http-certificates").map(|list| list.split(',').collect());
    match names.iter().flatten().find(|name| name.is_empty() || !input.has_certificate(name)) {
        Some(unknown) => Err(read.refused(&Invalid::no_certificate("http.certificates", unknown), SOURCES)),
        None => Ok(names),
    }
}

/// The probe follows the listener's protocol only once something else about it is set.
fn health_check(port: &Port, of_listener: &str, defaults: &Defaults<'_>, read: &Reader<'_>) -> Result<Value, Finding> {
    let own_protocol = read.one_of_any_case("health-check-protocol", &PROTOCOLS)?;
    let number = read.integer("health-check-port")?;
    let interval = read.go_seconds("health-check-interval")?.or(defaults.interval);
    let timeout = read.go_seconds("health-check-timeout")?.or(defaults.timeout);
    let retries = read.integer("health-check-retries")?.or(defaults.retries);
    let protocol = own_protocol.unwrap_or(of_listener);
    let http = match protocol {
        "tcp" => Value::Null,
        _ => json!({
            "domain": read.text("health-check-http-domain"),
            "path": read.text("health-check-http-path"),
            "tls": read.go_bool("health-check-http-validate-certificate")?,
            "status_codes": read.text("http-status-codes").map(|codes| codes.split(',').collect::<Vec<_>>()),
        }),
    };
    if own_protocol.is_none() && [number, interval, timeout, retries] == [None; 4] {
        return Ok(json!({"protocol": "tcp", "port": port.node_port}));
    }
    let port = number.unwrap_or(port.node_port.into());
    Ok(
        json!({"protocol": protocol, "port": port, "interval": interval, "timeout": timeout, "retries": retries, "http": http}),
    )
}

const PROTOCOLS: [&str; 3] = ["tcp", "http", "https"];
