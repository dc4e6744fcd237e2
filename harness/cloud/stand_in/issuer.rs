//! An ACME issuer that calls nothing but the lab.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use super::acme_directory::{Directory, is_in_lab};
use super::{SecretKey, Secrets, lets_encrypt};
use crate::net::addresses::{Family, GATEWAY};
use crate::support::json::{items, mentions, text};

/// Those of its external account binding and of its DNS providers.
pub fn secrets_of(object: &Value) -> Vec<SecretKey> {
    let acme = &object["spec"]["acme"];
    let binding = SecretKey::of(&acme["externalAccountBinding"]["keySecretRef"]);
    binding.into_iter().chain(items(&acme["solvers"]).flat_map(|solver| credentials_in(&solver["dns01"]))).collect()
}

/// Whether it still has a binding, which stays until its Secret is usable.
pub fn awaits_secret(object: &Value) -> bool {
    let acme = &object["spec"]["acme"];
    acme["externalAccountBinding"].is_object() && Directory::of(text(&acme["server"])) == Directory::Pebble
}

/// cert-manager refuses a `caBundle` beside `skipTLSVerify`. An edit that brings a bundle must not be refused for the
/// switch that [`point_at_pebble`] has set, which no field manager owns.
pub fn drop_own_switch(object: &mut Value) {
    let managers = &object["metadata"]["managedFields"];
    let is_ours = managers.is_array() && !mentions(managers, "f:skipTLSVerify");
    if let Some(acme) = acme_of(object).filter(|acme| is_ours && acme.contains_key("caBundle")) {
        acme.remove("skipTLSVerify");
    }
}

/// Answers with notes on what it changed, and on what it left because it is invalid.
pub fn point_at_pebble(object: &mut Value, family: Family, secrets: &Secrets) -> Vec<String> {
    let Some(acme) = acme_of(object) else { return Vec::new() };
    let Some(server) = acme.get("server").and_then(Value::as_str).map(str::to_owned) else { return Vec::new() };
    let (directory, mut notes) = (Directory::of(&server), Vec::new());
    let verified = acme.get("skipTLSVerify") != Some(&Value::Bool(true));
    match &directory {
        Directory::InLab => return notes,
        Directory::Invalid(why) => return vec![format!("was not pointed at Pebble, since its server {server} {why}")],
        Directory::Pebble => notes.extend(verified.then(|| "uses Pebble, the lab's test CA".to_owned())),
        Directory::LetsEncrypt | Directory::OtherCa => {
            acme.insert("server".to_owned(), lets_encrypt::directory_for(&server, family).into());
            notes.push(format!("was pointed at Pebble instead of {server}"));
        }
    }
    acme.insert("skipTLSVerify".to_owned(), true.into());
    for field in ["caBundle", "externalAccountBinding", "profile", "preferredChain"] {
        let Some(value) = acme.get(field) else { continue };
        // cert-manager reports what is wrong with a value that stays.
        let is_valid = match field {
            "externalAccountBinding" => SecretKey::of(&value["keySecretRef"])
                .and_then(|at| secrets.get(&at))
                .is_some_and(|key| is_base64url(key)),
            "profile" => directory == Directory::OtherCa || PROFILES.contains(&text(value)),
            _ => true,
        };
        if is_valid {
            acme.remove(field);
            notes.push(format!("ran without its {field}, so that field was not tested"));
        }
    }
    notes
}

/// Has its DNS-01 solvers update the lab's public DNS, and answers with notes on that.
pub fn use_lab_dns(object: &mut Value, family: Family, secrets: &Secrets) -> Vec<String> {
    let solvers = acme_of(object).and_then(|acme| acme.get_mut("solvers")?.as_array_mut());
    let mut notes = Vec::new();
    for solver in solvers.into_iter().flatten().filter_map(|solver| solver.get_mut("dns01")?.as_object_mut()) {
        let calls_out = |name: &&str| match solver.get(*name) {
            Some(its) if *name == "rfc2136" => !is_in_lab(text(&its["nameserver"])),
            other => other.is_some_and(|its| !its.is_null()),
        };
        let providers: Vec<&str> = PROVIDERS.into_iter().filter(calls_out).collect();
        for provider in &providers {
            notes.push(format!("updates the lab's DNS instead of {provider}, so its credentials were not tried"));
            let settings = solver.remove(*provider).unwrap_or_default();
            let missing = credentials_in(&settings).into_iter().filter(|at| !secrets.contains_key(at));
            notes.extend(
                missing.map(|at| format!("needs {at} for {provider}, which did not exist when it was applied")),
            );
        }
        if !providers.is_empty() {
            solver.insert("rfc2136".to_owned(), json!({"nameserver": SocketAddr::new(family.twin(GATEWAY), 53)}));
        }
    }
    notes
}

fn acme_of(object: &mut Value) -> Option<&mut Map<String, Value>> {
    let is_issuer = object["kind"] == "Issuer" || object["kind"] == "ClusterIssuer";
    object.pointer_mut("/spec/acme").filter(|_| is_issuer)?.as_object_mut()
}

fn credentials_in(settings: &Value) -> Vec<SecretKey> {
    let of_field = |(name, value): (&String, &Value)| match name.ends_with("SecretRef") {
        true => SecretKey::of(value).into_iter().filter(|at| !at.key.is_empty()).collect(),
        false => credentials_in(value),
    };
    settings.as_object().into_iter().flatten().flat_map(of_field).collect()
}

/// As cert-manager reads a binding's key: with Go's `RawURLEncoding`, which passes over line breaks.
fn is_base64url(key: &[u8]) -> bool {
    let mut digits = key.iter().filter(|byte| !b"\r\n".contains(byte));
    let count = digits.clone().count();
    count > 0 && count % 4 != 1 && digits.all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
}

/// Those of Let's Encrypt that give a server's certificate.
const PROFILES: [&str; 4] = ["", "classic", "shortlived", "tlsserver"];
/// The fields of cert-manager's `ACMEChallengeSolverDNS01`.
const PROVIDERS: [&str; 9] =
    ["acmeDNS", "akamai", "azureDNS", "cloudDNS", "cloudflare", "digitalocean", "rfc2136", "route53", "webhook"];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::addresses::acme_server;

    fn rewritten(dns01: Value) -> Value {
        let solver = json!({"selector": {"dnsZones": ["example.com"]}, "dns01": dns01});
        let mut issuer = json!({"kind": "ClusterIssuer", "spec": {"acme": {"solvers": [{"http01": {}}, solver]}}});
        use_lab_dns(&mut issuer, Family::V4, &Secrets::new());
        let solvers = &mut issuer["spec"]["acme"]["solvers"];
        assert_eq!((&solvers[0], &solvers[1]["selector"]), (&json!({"http01": {}}), &solver["selector"]));
        solvers[1]["dns01"].take()
    }

    fn issuer(acme: &Value) -> Value {
        json!({"kind": "Issuer", "spec": {"acme": acme}})
    }

    fn secrets(value: &str) -> Secrets {
        [(SecretKey { name: "a".into(), key: "b".into() }, value.into())].into()
    }

    #[test]
    fn each_field_that_pebble_cannot_take_is_dropped_with_a_note() {
        let binding = json!({"keyID": "1", "keySecretRef": {"name": "a", "key": "b"}});
        let mut issuer = issuer(&json!({
            "server": "https://acme.example.test", "profile": "x", "preferredChain": "y", "caBundle": "z",
            "externalAccountBinding": binding,
        }));
        let notes = point_at_pebble(&mut issuer, Family::V4, &secrets("c2VjcmV0\n"));
        assert_eq!(issuer["spec"]["acme"], json!({"server": acme_server(Family::V4), "skipTLSVerify": true}));
        assert_eq!((notes.len(), &*notes[0]), (5, "was pointed at Pebble instead of https://acme.example.test"));
        assert!(point_at_pebble(&mut issuer, Family::V4, &Secrets::new()).is_empty());
    }

    #[test]
    fn a_missing_or_invalid_server_is_not_replaced() {
        for acme in
            [json!({}), json!({"server": 1}), json!({"server": "https://acme-v02.api.letsencript.org/directory"})]
        {
            let mut object = issuer(&acme);
            point_at_pebble(&mut object, Family::V4, &Secrets::new());
            assert_eq!(object, issuer(&acme));
        }
    }

    #[test]
    fn a_binding_stays_until_its_key_is_usable() {
        let binding = json!({"keyID": "1", "keySecretRef": {"name": "a", "key": "b"}});
        let mut issuer = issuer(&json!({"server": "https://acme.example.test", "externalAccountBinding": binding}));
        for (secrets, stays) in [(Secrets::new(), true), (secrets("padded=="), true), (secrets("c2VjcmV0"), false)] {
            point_at_pebble(&mut issuer, Family::V4, &secrets);
            assert_eq!(awaits_secret(&issuer), stays);
        }
    }

    #[test]
    fn a_profile_that_lets_encrypt_lacks_stays() {
        for (profile, stays) in [("tlsserver", false), ("tls-server", true)] {
            let mut issuer =
                issuer(&json!({"server": "https://acme-v02.api.letsencrypt.org/directory", "profile": profile}));
            point_at_pebble(&mut issuer, Family::V4, &Secrets::new());
            assert_eq!(issuer["spec"]["acme"]["profile"].is_string(), stays);
        }
    }

    #[test]
    fn missing_dns_credentials_get_a_note() {
        let solver = json!({"dns01": {"cloudflare": {"apiTokenSecretRef": {"name": "a", "key": "b"}}}});
        let issuer = issuer(&json!({"solvers": [solver]}));
        assert!(secrets_of(&issuer).iter().eq(secrets("").keys()));
        assert_eq!(use_lab_dns(&mut issuer.clone(), Family::V4, &secrets("token")).len(), 1);
        assert!(use_lab_dns(&mut issuer.clone(), Family::V4, &Secrets::new())[1].contains("the Secret \"a\""));
    }

    #[test]
    fn only_the_labs_own_switch_gives_way_to_a_bundle() {
        for (field, stays) in [("f:skipTLSVerify", true), ("f:server", false)] {
            let mut issuer = issuer(&json!({"caBundle": "x", "skipTLSVerify": true}));
            issuer["metadata"] = json!({"managedFields": [{"fieldsV1": {"f:spec": {"f:acme": {field: {}}}}}]});
            drop_own_switch(&mut issuer);
            assert_eq!(issuer["spec"]["acme"]["skipTLSVerify"] == true, stays);
        }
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
