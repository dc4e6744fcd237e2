//! The annotations of the ingresses other than Traefik and ingress-nginx. lblab judges none, and names the risky ones.

use super::nginx_annotations::left_over;
use super::routes::{Dropped, HostRoute};
use super::values::is_among;
use super::verdict::{doubt, worst};
use crate::objects::Manifest;
use crate::support::json::{is_variable, pairs};
use crate::support::shortened;

const PREFIXES: &str = "haproxy.com haproxy.org haproxy-ingress.github.io ingress.kubernetes.io nginx.com nginx.org";
/// An annotation with such a word needs another object or server, adds a host name, or holds configuration.
const WORDS: &str = "acl alias auth ca config crt jwt oauth policies protocol secret snippet snippets waf";
const MERGEABLE: &str = "nginx.org/mergeable-ingress-type";

pub fn judge(route: &Manifest, of_host: &[HostRoute<'_>]) -> Result<(), Dropped> {
    let one = |(key, value): (&str, &str)| {
        let Some((_, name)) = key.split_once('/').filter(|(prefix, _)| is_among(PREFIXES, prefix)) else {
            return Ok(());
        };
        let has = |words: &str| name.split('-').any(|word| is_among(words, word));
        let is_number = value.starts_with(|first: char| first.is_ascii_digit()) || is_variable(value);
        let has_master = || of_host.iter().any(|one| one.object.annotation(MERGEABLE) == Some("master"));
        match key {
            MERGEABLE if !has_master() => {
                doubt("no Ingress of its host is a master, and F5 NGINX serves no minion alone")
            }
            _ if has(WORDS) || (has("size timeout") && !is_number) => {
                doubt(format!("lblab does not check the annotation {}", shortened(key)))
            }
            _ => Ok(()),
        }
    };
    worst(pairs(&route.object["metadata"]["annotations"]).map(one).chain([left_over(route)]))
}
