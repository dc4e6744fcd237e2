//! The rules of cert-manager's CustomResourceDefinitions and of its webhook.

use super::written::{Written, known};
use super::{MISSING, labels};
use crate::support::go::go_seconds;
use crate::support::json::text;

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        "certmanager.CertificateSpec" => {
            let names =
                ["dnsNames", "commonName", "literalSubject", "ipAddresses", "uris", "emailAddresses", "otherNames"];
            written.at_least_one(&names);
            written.dns_name("secretName");
            written.demand("commonName", "at most 64 bytes", |name| name.len() <= 64);
            written.address("ipAddresses");
            let is_usage = |usage: &str| USAGES.split(", ").any(|known| known == usage);
            written.demand("usages", "a key usage, such as \"server auth\"", is_usage);
            written.demand("emailAddresses", "an email address", |address| address.contains('@'));
            written.between("revisionHistoryLimit", 1..=i32::MAX.into());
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
            written.dns_name("ingressClassName");
            written.choice("serviceType", &["ClusterIP", "NodePort"]);
        }
        "acme.ACMEChallengeSolverHTTP01GatewayHTTPRoute" => written.choice("serviceType", &["ClusterIP", "NodePort"]),
        "acme.ACMEIssuerDNS01ProviderCloudflare" => {
            let references = ["apiTokenSecretRef", "apiKeySecretRef"];
            written.exactly_one(&references);
            written.refuse_if(written.is_set("apiKeySecretRef") && !written.is_set("email"), "email", MISSING);
            of_secret_keys(written, &references);
        }
        "acme.ACMEIssuerDNS01ProviderDigitalOcean" => of_secret_keys(written, &["tokenSecretRef"]),
        "acme.ACMEIssuerDNS01ProviderAcmeDNS" => of_secret_keys(written, &["accountSecretRef"]),
        "acme.ACMEIssuerDNS01ProviderCloudDNS" => of_secret_keys(written, &["serviceAccountSecretRef"]),
        "acme.ACMEIssuerDNS01ProviderAzureDNS" => of_service_principal(written),
        "acme.ACMEIssuerDNS01ProviderAkamai" => {
            of_secret_keys(written, &["accessTokenSecretRef", "clientSecretSecretRef", "clientTokenSecretRef"]);
        }
        "acme.ACMEIssuerDNS01ProviderRFC2136" => of_rfc2136(written),
        "acme.ACMEExternalAccountBinding" => of_secret_keys(written, &["keySecretRef"]),
        "acme.ACMEIssuer" => written.within("privateKeySecretRef", written.field("privateKeySecretRef"), |it| {
            it.refuse_if(*it.field("name") == "", "name", "is empty")
        }),
        "acme.ACMEChallengeSolverDNS01" => {
            written.exactly_one(&DNS_PROVIDERS);
            written.choice("cnameStrategy", &["None", "Follow"]);
        }
        "certmanager.VaultAuth" => {
            written.at_least_one(&["appRole", "kubernetes", "tokenSecretRef", "clientCertificate", "aws"])
        }
        "certmanager.VaultKubernetesAuth" => {
            let has_secret = !text(&written.field("secretRef")["name"]).is_empty();
            written.refuse_if(
                has_secret == written.is_set("serviceAccountRef"),
                "secretRef",
                "or serviceAccountRef must be set, and not both",
            );
        }
        "certmanager.CertificateSecretTemplate" => {
            labels::of_map(written, "labels");
            labels::of_annotations(written, "annotations");
        }
        _ => {}
    }
}

/// Each of these references, where it is written, needs the name of a Secret and a key in that Secret.
fn of_secret_keys(written: &Written<'_>, references: &[&'static str]) {
    for key in references.iter().filter(|key| written.field(key).is_object()) {
        written.refuse_if(written.field(key)["name"] == "", key, "has an empty name");
        written.refuse_if(text(&written.field(key)["key"]).is_empty(), key, "has no key");
    }
}

/// Without any of these fields, cert-manager signs in to Azure with a managed identity.
fn of_service_principal(provider: &Written<'_>) {
    const FIELDS: [&str; 3] = ["clientID", "tenantID", "clientSecretSecretRef"];
    if FIELDS.iter().any(|key| provider.is_set(key)) {
        FIELDS.iter().for_each(|key| provider.refuse_if(!provider.is_set(key), key, MISSING));
    }
    of_secret_keys(provider, &["clientSecretSecretRef"]);
}

fn of_rfc2136(provider: &Written<'_>) {
    const ALGORITHMS: [&str; 4] = ["HMACMD5", "HMACSHA1", "HMACSHA256", "HMACSHA512"];
    let wanted = format!("one of {}", ALGORITHMS.join(", "));
    provider.demand("tsigAlgorithm", &wanted, |name| ALGORITHMS.contains(&name.to_uppercase().as_str()));
    if provider.is_set("tsigKeyName") {
        provider.refuse_if(!provider.is_set("tsigSecretSecretRef"), "tsigSecretSecretRef", MISSING);
        of_secret_keys(provider, &["tsigSecretSecretRef"]);
    } else {
        provider.refuse_if(!text(&provider.field("tsigSecretSecretRef")["name"]).is_empty(), "tsigKeyName", MISSING);
    }
}

fn of_lifetime(spec: &Written<'_>) {
    const HOUR: i64 = 3600;
    for (key, least, words) in [("duration", HOUR, "1h"), ("renewBefore", 300, "5m")] {
        let wanted = format!("a duration of at least {words}, in h, m or s");
        spec.demand(key, &wanted, |text| go_seconds(text).is_some_and(|seconds| seconds >= least));
    }
    spec.between("renewBeforePercentage", 1..=99);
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

const DNS_PROVIDERS: [&str; 9] =
    ["acmeDNS", "akamai", "azureDNS", "cloudDNS", "cloudflare", "digitalocean", "rfc2136", "route53", "webhook"];

const USAGES: &str = "signing, digital signature, content commitment, key encipherment, key agreement, \
    data encipherment, cert sign, crl sign, encipher only, decipher only, any, server auth, client auth, code signing, \
    email protection, s/mime, ipsec end system, ipsec tunnel, ipsec user, timestamping, ocsp signing, microsoft sgc, \
    netscape sgc";
