//! The rules of cert-manager's CustomResourceDefinitions and of its webhook.

use std::net::IpAddr;

use super::MISSING;
use super::written::{DNS_NAME, Written, is_dns_name, known};
use crate::support::go::go_seconds;
use crate::support::json::text;

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        "certmanager.CertificateSpec" => {
            let names =
                ["dnsNames", "commonName", "literalSubject", "ipAddresses", "uris", "emailAddresses", "otherNames"];
            written.at_least_one(&names);
            written.demand("secretName", DNS_NAME, is_dns_name);
            written.demand("commonName", "at most 64 bytes", |name| name.len() <= 64);
            written.demand("ipAddresses", "an IP address", |address| address.parse::<IpAddr>().is_ok());
            let is_usage = |usage: &str| USAGES.split(", ").any(|known| known == usage);
            written.demand("usages", "a key usage, such as \"server auth\"", is_usage);
            of_lifetime(written);
        }
        "certmanager.CertificatePrivateKey" => of_private_key(written),
        // The kinds of another program's issuers are not known.
        "certmanager.IssuerReference" if ["", "cert-manager.io"].contains(&text(written.field("group"))) => {
            written.choice("kind", &["Issuer", "ClusterIssuer"]);
        }
        "certmanager.IssuerSpec" => written.exactly_one(&["acme", "ca", "selfSigned", "vault", "venafi"]),
        "acme.ACMEChallengeSolver" => written.exactly_one(&["http01", "dns01"]),
        "acme.ACMEChallengeSolverHTTP01" => written.exactly_one(&["ingress", "gatewayHTTPRoute"]),
        "acme.ACMEChallengeSolverHTTP01Ingress" => {
            written.at_most_one(&["class", "ingressClassName", "name"]);
            written.choice("serviceType", &["ClusterIP", "NodePort"]);
        }
        "acme.ACMEChallengeSolverHTTP01GatewayHTTPRoute" => written.choice("serviceType", &["ClusterIP", "NodePort"]),
        "acme.ACMEIssuerDNS01ProviderCloudflare" => {
            let references = ["apiTokenSecretRef", "apiKeySecretRef"];
            written.exactly_one(&references);
            written.refuse_if(written.is_set("apiKeySecretRef") && !written.is_set("email"), "email", MISSING);
            for key in references.into_iter().filter(|key| written.field(key).is_object()) {
                written.refuse_if(text(&written.field(key)["key"]).is_empty(), key, "has no key");
            }
        }
        _ => {}
    }
}

fn of_lifetime(spec: &Written<'_>) {
    const HOUR: i64 = 3600;
    for (key, least, words) in [("duration", HOUR, "1h"), ("renewBefore", 300, "5m")] {
        let wanted = format!("a duration of at least {words}, in h, m or s");
        spec.demand(key, &wanted, |text| go_seconds(text).is_some_and(|seconds| seconds >= least));
    }
    spec.at_most_one(&["renewBefore", "renewBeforePercentage"]);
    let duration = spec.text_or("duration", "2160h").and_then(go_seconds);
    let is_too_early = known(spec.field("renewBefore")).and_then(go_seconds).zip(duration).is_some_and(|(a, b)| a >= b);
    spec.refuse_if(is_too_early, "renewBefore", "must be less than the duration, which is 2160h by default");
}

fn of_private_key(key: &Written<'_>) {
    key.choice("algorithm", &["RSA", "ECDSA", "Ed25519"]);
    key.choice("encoding", &["PKCS1", "PKCS8"]);
    key.choice("rotationPolicy", &["Never", "Always"]);
    let Some(size) = key.field("size").as_i64().filter(|size| *size > 0) else { return };
    match key.text_or("algorithm", "RSA") {
        Some("RSA") => key.refuse_if(!(2048..=8192).contains(&size), "size", "must be between 2048 and 8192 for RSA"),
        Some("ECDSA") => key.refuse_if(![256, 384, 521].contains(&size), "size", "must be 256, 384 or 521 for ECDSA"),
        _ => {}
    }
}

const USAGES: &str = "signing, digital signature, content commitment, key encipherment, key agreement, \
    data encipherment, cert sign, crl sign, encipher only, decipher only, any, server auth, client auth, code signing, \
    email protection, s/mime, ipsec end system, ipsec tunnel, ipsec user, timestamping, ocsp signing, microsoft sgc, \
    netscape sgc";
