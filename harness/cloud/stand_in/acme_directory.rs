//! What the `server` of an ACME issuer names.

use std::net::IpAddr;

use http::Uri;

use super::lets_encrypt::HOSTS as LETS_ENCRYPT;
use crate::net::addresses::{is_acme_server, is_cluster_ip, is_outside};

#[derive(Clone, Debug, PartialEq)]
pub enum Directory {
    /// Any URL at the address of a Pebble.
    Pebble,
    /// Another address of the lab, or a Service of the cluster.
    InLab,
    LetsEncrypt,
    OtherCa,
    /// With the reason why no CA would answer there.
    Invalid(String),
}

impl Directory {
    pub fn of(server: &str) -> Self {
        let url = server.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host()?.to_lowercase()))) else {
            return Self::Invalid("is no https URL".to_owned());
        };
        let host = host.trim_end_matches('.');
        if host.trim_matches(['[', ']']).parse().is_ok_and(is_acme_server) {
            return Self::Pebble;
        }
        if is_in_lab(host) {
            return Self::InLab;
        }
        if LETS_ENCRYPT.contains(&host) {
            return match url.path() == "/directory" && url.port_u16().is_none_or(|port| port == 443) {
                true => Self::LetsEncrypt,
                false => Self::Invalid(format!("is not https://{host}/directory")),
            };
        }
        let distance = |known: &&str| strsim::damerau_levenshtein(host, known);
        let nearest = LETS_ENCRYPT.into_iter().chain(OTHER_CAS).min_by_key(distance).expect("the lists have entries");
        let is_of_lets_encrypt =
            host == "letsencrypt.org" || host.contains(".api.letsencrypt.") || host.contains(".letsencrypt.org");
        match distance(&nearest) {
            0 => Self::OtherCa,
            1 | 2 => Self::Invalid(format!("looks like a misspelling of {nearest}")),
            _ if is_of_lets_encrypt => Self::Invalid("is no directory of Let's Encrypt".to_owned()),
            _ => Self::OtherCa,
        }
    }
}

/// Any other private address may be a real server's.
pub fn is_in_lab(host_and_port: &str) -> bool {
    let host = match host_and_port.strip_prefix('[') {
        Some(rest) => rest.split(']').next().unwrap_or_default(),
        None => host_and_port.split(':').next().unwrap_or_default().trim_end_matches('.'),
    };
    match host.parse::<IpAddr>() {
        Ok(address) => is_outside(address) || is_cluster_ip(address),
        Err(_) => host.ends_with(".svc") || host.ends_with(".svc.cluster.local"),
    }
}

const OTHER_CAS: [&str; 3] = ["acme.zerossl.com", "dv.acme-v02.api.pki.goog", "dv.acme-v02.test-api.pki.goog"];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::net::addresses::{Family, acme_server};

    const PRODUCTION: &str = "https://acme-v02.api.letsencrypt.org/directory";

    #[test]
    fn a_server_is_known_by_its_host() {
        for (server, wanted) in [
            (PRODUCTION, Directory::LetsEncrypt),
            ("https://acme-staging-v02.api.letsencrypt.org:443/directory", Directory::LetsEncrypt),
            ("https://acme.zerossl.com/v2/DV90", Directory::OtherCa),
            ("https://letsencrypt.example.test/directory", Directory::OtherCa),
            ("https://10.0.0.1/acme", Directory::OtherCa),
            ("https://ca.pki.svc:9000/acme", Directory::InLab),
            (&acme_server(Family::V4), Directory::Pebble),
            (&acme_server(Family::V6), Directory::Pebble),
        ] {
            assert_eq!(Directory::of(server), wanted, "{server}");
        }
    }

    #[test]
    fn a_server_at_which_no_ca_answers_is_invalid() {
        for server in [
            "",
            "acme.example.test/directory",
            "http://acme.example.test/directory",
            "https://acme-v01.api.letsencrypt.org/directory",
            "https://acme-staging.api.letsencrypt.org/directory",
            "https://acme-v02.api.letsencrypt.org/directori",
            "https://acme-v02.api.letsencrypt.org:8443/directory",
            "https://acme.zerosl.com/v2/DV90",
        ] {
            assert!(matches!(Directory::of(server), Directory::Invalid(_)), "{server}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_slip_in_lets_encrypts_directory_makes_it_invalid(at in 0..PRODUCTION.len(), slip in "[a-z0-9]?", cut in 0..2usize) {
            let server = format!("{}{slip}{}", &PRODUCTION[..at], &PRODUCTION[at + cut..]);
            prop_assume!(server != PRODUCTION);
            prop_assert!(matches!(Directory::of(&server), Directory::Invalid(_)), "{}", server);
        }
    }
}
