//! Where Let's Encrypt is stricter than Pebble. Source: Boulder's `va/http.go` and `policy/pa.go`.

use std::net::IpAddr;

use http::Uri;
use url::Url;

use crate::net::addresses::{
    FRONTENDS, FRONTENDS_V6, Family, LETS_ENCRYPT, acme_directory, acme_server, is_of, is_outside,
};
use crate::net::pki::{Certificate, Key};

/// Top-level domains that are in no public DNS. `test` is left out, since a lab's public names are under it.
pub const PRIVATE_DOMAINS: [&str; 8] = ["internal", "local", "svc", "localhost", "localdomain", "lan", "home", "corp"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RefusedRedirect {
    #[error("received disallowed redirect status code {0}")]
    Status(u16),
    #[error("invalid redirect target {0}: only http and https URLs are supported")]
    Url(String),
    #[error("invalid port in redirect target: only ports 80 and 443 are supported, not {0}")]
    Port(u16),
    #[error("invalid host in redirect target: {0} is no public name or address")]
    Host(String),
    #[error("redirect loop detected")]
    Loop,
    #[error("too many redirects")]
    TooMany,
}

/// The directory of the lab's ACME server that stands in for the one which an issuer names.
pub fn directory_for(named: &str, family: Family) -> String {
    let own = acme_directory(family.twin(LETS_ENCRYPT));
    let host = named.parse::<Uri>().ok().and_then(|url| Some(url.host()?.to_lowercase())).unwrap_or_default();
    match host.trim_end_matches('.') {
        PRODUCTION => own,
        STAGING => own + STAGING_MARK,
        _ if named.strip_suffix(STAGING_MARK).unwrap_or(named) == own => named.to_owned(),
        _ => acme_server(family),
    }
}

/// Whether a directory of the lab's stands in for the staging one.
pub fn is_staging(directory: &str) -> bool {
    directory.ends_with(STAGING_MARK)
}

/// Whether the URL is one of the Pebble that stands in for Let's Encrypt.
pub fn is_its_url(url: &str) -> bool {
    let address = url.parse::<Uri>().ok().and_then(|url| url.host()?.trim_matches(['[', ']']).parse().ok());
    address.is_some_and(|address| is_of(address, LETS_ENCRYPT))
}

/// Why Let's Encrypt would not have issued a certificate that Pebble has. Source: Boulder's `goodkey` and `ra/ra.go`.
pub fn objection_to(leaf: &Certificate) -> Option<String> {
    let names = &leaf.dns_names;
    let has_wildcard_for = |name: &&String| {
        name.split_once('.').is_some_and(|(first, parent)| first != "*" && names.contains(&format!("*.{parent}")))
    };
    if !matches!(leaf.key(), Key::Rsa(2048 | 3072 | 4096) | Key::Ecdsa(256 | 384)) {
        Some("it takes only RSA keys of 2048, 3072 or 4096 bits, and ECDSA keys on P-256 or P-384".to_owned())
    } else if let Some(name) = names.iter().find(has_wildcard_for) {
        Some(format!("it refuses {name} beside a wildcard that covers it"))
    } else {
        names.iter().find(|name| !name.contains('.')).map(|name| format!("it refuses {name}, which has no dot"))
    }
}

/// Where a validation goes next. `visited` has the URLs that it has fetched, the last of which gave the redirect.
pub fn follow(visited: &[Uri], status: u16, location: &str) -> Result<Uri, RefusedRedirect> {
    if ![301, 302, 307, 308].contains(&status) {
        return Err(RefusedRedirect::Status(status));
    }
    let target = visited.last().and_then(|base| resolve(base, location));
    let target = target.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let target = target.ok_or_else(|| RefusedRedirect::Url(location.to_owned()))?;
    let host = target.host().unwrap_or_default().to_lowercase();
    match target.port_u16() {
        Some(port) if port != 80 && port != 443 => Err(RefusedRedirect::Port(port)),
        _ if !is_public(&host) => Err(RefusedRedirect::Host(host)),
        _ if visited.contains(&target) => Err(RefusedRedirect::Loop),
        _ if visited.len() > MOST_REDIRECTS => Err(RefusedRedirect::TooMany),
        _ => Ok(target),
    }
}

fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    Url::parse(&base.to_string()).ok()?.join(location).ok()?.as_str().parse().ok()
}

/// The lab's outside and its frontends stand for the internet's addresses.
fn is_public(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse() {
        Ok(address) if is_outside(address) => true,
        Ok(IpAddr::V4(address)) => FRONTENDS.contains(&address),
        Ok(IpAddr::V6(address)) => FRONTENDS_V6.contains(&address),
        // A redirect that lacks the slash after its host ends in `.well-known`.
        Err(_) => host.rsplit_once('.').is_some_and(|(_, top)| top != "well-known" && !PRIVATE_DOMAINS.contains(&top)),
    }
}

const PRODUCTION: &str = "acme-v02.api.letsencrypt.org";
const STAGING: &str = "acme-staging-v02.api.letsencrypt.org";
pub(super) const HOSTS: [&str; 2] = [PRODUCTION, STAGING];
/// Pebble ignores a query.
const STAGING_MARK: &str = "?staging";
const MOST_REDIRECTS: usize = 10;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn first(status: u16, location: &str) -> Result<String, RefusedRedirect> {
        follow(&[Uri::from_static("http://shop.test/a/token")], status, location).map(|url| url.to_string())
    }

    #[test]
    fn both_directories_get_the_strict_server_and_keep_it() {
        for (host, strict) in
            HOSTS.iter().zip(["https://198.51.100.4:14000/dir", "https://198.51.100.4:14000/dir?staging"])
        {
            assert_eq!(directory_for(&format!("https://{host}/directory"), Family::V4), strict);
            assert_eq!(directory_for(strict, Family::V4), strict);
            assert_eq!((is_its_url(strict), is_staging(strict)), (true, *host == STAGING));
        }
        assert_eq!(directory_for("https://acme.zerossl.com/v2/DV90", Family::V4), acme_server(Family::V4));
    }

    #[test]
    fn some_keys_and_names_that_pebble_takes_are_refused() {
        use crate::net::pki::Chain;
        use crate::net::pki::mint::{Flaw, KeyType, mint};
        for (key, names, cause) in [
            (KeyType::Ecdsa, &["*.a.test", "a.test", "b.c.a.test"][..], None),
            (KeyType::Rsa, &["a.test"], None),
            (KeyType::Ed25519, &["a.test"], Some("only RSA keys")),
            (KeyType::Ecdsa, &["*.a.test", "b.a.test"], Some("b.a.test beside a wildcard")),
            (KeyType::Ecdsa, &["shop"], Some("no dot")),
        ] {
            let names: Vec<String> = names.iter().map(ToString::to_string).collect();
            let chain = Chain::parse(mint(Flaw::None, key, &names).unwrap().chain_pem.as_bytes()).unwrap();
            let objection = objection_to(chain.leaf());
            assert_eq!(objection.is_some(), cause.is_some(), "{names:?}");
            assert!(objection.unwrap_or_default().contains(cause.unwrap_or_default()));
        }
    }

    #[test]
    fn a_redirect_is_followed_only_to_a_public_web_server() {
        for (location, target) in [
            ("https://shop.test/a/token", "https://shop.test/a/token"),
            ("//www.example.com:443/b", "http://www.example.com:443/b"),
            ("/b?to=http://c", "http://shop.test/b?to=http://c"),
            ("b", "http://shop.test/a/b"),
            ("http://203.0.113.9/b", "http://203.0.113.9/b"),
        ] {
            assert_eq!(first(308, location).as_deref(), Ok(target));
        }
        for host in ["ingress", "a.b.svc", "a.b.svc.cluster.local", "a.internal", "shop.test.well-known", "10.0.0.1"] {
            assert_eq!(first(302, &format!("http://{host}/b")), Err(RefusedRedirect::Host(host.to_owned())));
        }
        assert_eq!(first(303, "/b"), Err(RefusedRedirect::Status(303)));
        assert_eq!(first(301, "/a/token"), Err(RefusedRedirect::Loop));
        assert!(matches!(first(301, "ftp://shop.test/b"), Err(RefusedRedirect::Url(_))));
    }

    #[test]
    fn the_eleventh_redirect_is_refused() {
        let visited: Vec<Uri> = (0..11).map(|hop| format!("http://shop.test/{hop}").parse().unwrap()).collect();
        assert!(follow(&visited[..10], 302, "/last").is_ok());
        assert_eq!(follow(&visited, 302, "/last"), Err(RefusedRedirect::TooMany));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_other_port_is_followed(port in prop_oneof![Just(80_u16), Just(443), any::<u16>()], start in "(https?:)?//") {
            prop_assert_eq!(first(302, &format!("{start}shop.test:{port}/b")).is_ok(), port == 80 || port == 443);
        }
    }
}
