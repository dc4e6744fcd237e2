//! Whether Traefik can build a TLSOption. Traefik drops each route that has one which it cannot build.

use serde_json::Value;

use crate::check::hosts::routes::Dropped;
use crate::check::hosts::values::{is_among, one_of};
use crate::check::hosts::verdict::{dropped, worst};
use crate::support::json::{is_set, is_variable, strings, text};
use crate::support::shortened;

const CURVES: &str =
    "CurveP256 CurveP384 CurveP521 X25519 X25519MLKEM768 secp256r1 secp384r1 secp521r1 x25519 x25519mlkem768";
const CLIENT_AUTH_TYPES: &str =
    "NoClientCert RequestClientCert RequireAnyClientCert VerifyClientCertIfGiven RequireAndVerifyClientCert";
/// The constants of Go's `crypto/tls`, after the `TLS_` that starts each.
const CIPHER_SUITES: &str = "AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256 FALLBACK_SCSV \
    ECDHE_ECDSA_WITH_AES_128_CBC_SHA ECDHE_ECDSA_WITH_AES_128_CBC_SHA256 ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 \
    ECDHE_ECDSA_WITH_AES_256_CBC_SHA ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 ECDHE_ECDSA_WITH_CHACHA20_POLY1305 \
    ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 ECDHE_ECDSA_WITH_RC4_128_SHA ECDHE_RSA_WITH_3DES_EDE_CBC_SHA \
    ECDHE_RSA_WITH_AES_128_CBC_SHA ECDHE_RSA_WITH_AES_128_CBC_SHA256 ECDHE_RSA_WITH_AES_128_GCM_SHA256 \
    ECDHE_RSA_WITH_AES_256_CBC_SHA ECDHE_RSA_WITH_AES_256_GCM_SHA384 ECDHE_RSA_WITH_CHACHA20_POLY1305 \
    ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 ECDHE_RSA_WITH_RC4_128_SHA RSA_WITH_3DES_EDE_CBC_SHA \
    RSA_WITH_AES_128_CBC_SHA RSA_WITH_AES_128_CBC_SHA256 RSA_WITH_AES_128_GCM_SHA256 RSA_WITH_AES_256_CBC_SHA \
    RSA_WITH_AES_256_GCM_SHA384 RSA_WITH_RC4_128_SHA";

pub fn judge(owner: &str, spec: &Value) -> Result<(), Dropped> {
    let is_suite = |name: &str| name.strip_prefix("TLS_").is_some_and(|rest| is_among(CIPHER_SUITES, rest));
    if let Some(name) = strings(&spec["cipherSuites"]).find(|name| !is_suite(name) && !is_variable(name)) {
        let fix = "use Go's name for it, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
        return dropped(format!("{owner} has the unknown cipher suite {}", shortened(name)), fix);
    }
    let [least, most] = ["minVersion", "maxVersion"].map(|key| text(&spec[key]).strip_prefix("VersionTLS"));
    if least.zip(most).is_some_and(|(least, most)| least > most) {
        return dropped(format!("{owner} has a minVersion above its maxVersion"), "raise or remove the maxVersion");
    }
    let clients = &spec["clientAuth"];
    let demand = text(&clients["clientAuthType"]);
    if demand.contains("Verify") && !is_set(&clients["secretNames"]) && !is_set(&clients["caFiles"]) {
        return dropped(format!("{owner} verifies clients, and names no CA"), "name the CA in clientAuth");
    }
    let curves = strings(&spec["curvePreferences"]).map(|curve| one_of(owner, "curve", curve, CURVES));
    worst(curves.chain([one_of(owner, "clientAuthType", demand, CLIENT_AUTH_TYPES)]))
}
