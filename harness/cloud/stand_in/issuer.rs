//! An ACME issuer that calls nothing but the lab.

use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};

use crate::net::addresses::{Family, GATEWAY, acme_server, is_cluster_ip, is_outside};
use crate::support::json::text;

/// Answers with the server that it named, if that was not Pebble.
pub fn point_at_pebble(object: &mut Value, family: Family) -> Option<String> {
    let acme = acme_of(object)?.as_object_mut()?;
    acme.retain(|key, _| !["caBundle", "externalAccountBinding", "profile", "preferredChain"].contains(&key.as_str()));
    acme.insert("skipTLSVerify".to_owned(), true.into());
    let before = acme.insert("server".to_owned(), acme_server(family).into())?;
    before.as_str().filter(|server| *server != acme_server(family)).map(str::to_owned)
}

/// Has its DNS-01 solvers update the lab's public DNS, and answers with the providers that they named.
pub fn use_lab_dns(object: &mut Value, family: Family) -> Vec<&'static str> {
    let solvers = acme_of(object).and_then(|acme| acme.get_mut("solvers")?.as_array_mut());
    let mut replaced = Vec::new();
    for solver in solvers.into_iter().flatten().filter_map(|solver| solver.get_mut("dns01")?.as_object_mut()) {
        // A misspelt provider stays, so that it is refused here as it would be anywhere.
        let calls_out = |name: &&str| match solver.get(*name) {
            Some(its) if *name == "rfc2136" => !is_in_lab(text(&its["nameserver"])),
            other => other.is_some_and(|its| !its.is_null()),
        };
        let providers: Vec<&str> = PROVIDERS.into_iter().filter(calls_out).collect();
        if !providers.is_empty() {
            solver.retain(|name, _| !providers.contains(&name.as_str()));
            solver.insert("rfc2136".to_owned(), json!({"nameserver": SocketAddr::new(family.twin(GATEWAY), 53)}));
            replaced.extend(providers);
        }
    }
    replaced
}

pub fn has_server_in_lab(object: &Value) -> bool {
    let server = text(&object["spec"]["acme"]["server"]).parse::<http::Uri>();
    server.is_ok_and(|server| server.host().is_some_and(is_in_lab))
}

fn acme_of(object: &mut Value) -> Option<&mut Value> {
    let is_issuer = object["kind"] == "Issuer" || object["kind"] == "ClusterIssuer";
    object.pointer_mut("/spec/acme").filter(|_| is_issuer)
}

/// Any other private address may be a real server's.
fn is_in_lab(host_and_port: &str) -> bool {
    let host = match host_and_port.strip_prefix('[') {
        Some(rest) => rest.split(']').next().unwrap_or_default(),
        None => host_and_port.split(':').next().unwrap_or_default().trim_end_matches('.'),
    };
    match host.parse::<IpAddr>() {
        Ok(address) => is_outside(address) || is_cluster_ip(address),
        Err(_) => host.ends_with(".svc") || host.ends_with(".svc.cluster.local"),
    }
}

/// The fields of cert-manager's `ACMEChallengeSolverDNS01`.
const PROVIDERS: [&str; 9] =
    ["acmeDNS", "akamai", "azureDNS", "cloudDNS", "cloudflare", "digitalocean", "rfc2136", "route53", "webhook"];

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(dns01: Value) -> Value {
        let solver = json!({"selector": {"dnsZones": ["example.com"]}, "dns01": dns01});
        let mut issuer = json!({"kind": "ClusterIssuer", "spec": {"acme": {"solvers": [{"http01": {}}, solver]}}});
        use_lab_dns(&mut issuer, Family::V4);
        let solvers = &mut issuer["spec"]["acme"]["solvers"];
        assert_eq!((&solvers[0], &solvers[1]["selector"]), (&json!({"http01": {}}), &solver["selector"]));
        solvers[1]["dns01"].take()
    }

    #[test]
    fn no_provider_keeps_an_api_outside_the_lab() {
        for provider in PROVIDERS {
            let dns01 =
                json!({"cnameStrategy": "Follow", provider: {"nameserver": "10.0.0.53:53", "tsigKeyName": "a"}});
            assert_eq!(
                rewritten(dns01),
                json!({"cnameStrategy": "Follow", "rfc2136": {"nameserver": "198.51.100.1:53"}})
            );
        }
    }

    #[test]
    fn a_name_server_of_the_lab_and_a_mistake_stay_as_they_are() {
        for dns01 in [
            json!({"rfc2136": {"nameserver": "198.51.100.10:53", "tsigKeyName": "a"}}),
            json!({"rfc2136": {"nameserver": "bind.dns.svc.cluster.local:53"}}),
            json!({"cloudflair": {}}),
            json!({}),
        ] {
            assert_eq!(rewritten(dns01.clone()), dns01);
        }
    }
}
