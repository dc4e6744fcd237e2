//! Traefik's annotations on an Ingress object and on its Services. Traefik skips an object if one does not parse.

use super::rule::Syntax;
use super::values::{is_among, one_of, pattern};
use super::verdict::{doubt, dropped, worst};
use crate::check::hosts::routes::Dropped;
use crate::objects::Manifest;
use crate::support::go::go_bool;
use crate::support::json::{is_variable, items, pairs, text};
use crate::support::shortened;

/// The kind and the id of each object that the annotations name.
pub fn named_by(object: &Manifest) -> impl Iterator<Item = (&'static str, &str)> {
    let kind_of = |key: &str| match key {
        "middlewares" => Some("Middleware"),
        "tls.options" => Some("TLSOption"),
        "serverstransport" => Some("ServersTransport"),
        _ => None,
    };
    let lists = all(object).filter_map(move |(key, list)| Some((kind_of(&key)?, list)));
    lists.flat_map(|(kind, list)| list.split(',').map(str::trim).filter(|id| !id.is_empty()).map(move |id| (kind, id)))
}

/// Whether the route has TLS settings of its own, in place of its entry point's.
pub fn has_tls(ingress: &Manifest) -> bool {
    all(ingress).any(|(key, value)| key.starts_with("tls") && value != "false")
}

pub fn judge(object: &Manifest, syntax: Option<Syntax>) -> Result<(), Dropped> {
    let owner = format!("the {}", object.title());
    let one = |(key, value): (String, &str)| {
        let has = format!("{owner} has {} as Traefik's {}", shortened(value), shortened(&key));
        match key.as_str() {
            _ if is_variable(value) => Ok(()),
            "priority" | "sticky.cookie.maxage" if value.parse::<i64>().is_err() => dropped(has, "give a whole number"),
            key if is_among(SWITCHES, key) && go_bool(value).is_none() => dropped(has, "write \"true\" or \"false\""),
            "nativelb" if go_bool(value) == Some(true) && object.text("/spec/clusterIP") == Some("None") => {
                dropped(format!("{owner} has nativelb, and no cluster IP"), "remove the annotation")
            }
            "tls" if !value.is_empty() && !is_among("true false", &value.to_lowercase()) => {
                doubt(format!("{has}, and only \"true\" turns TLS on"))
            }
            "serversscheme" => one_of(&owner, "scheme", value, "http https h2c"),
            "pathmatcher" if value == "PathRegexp" && syntax != Some(Syntax::V2) => {
                let paths = items(&object.object["spec"]["rules"]).flat_map(|rule| items(&rule["http"]["paths"]));
                let matched = paths.filter(|path| !is_among("Exact Prefix", text(&path["pathType"])));
                worst(matched.map(|path| pattern(&owner, text(&path["path"]))))
            }
            "pathmatcher" if !is_among("Path PathPrefix", value) => {
                doubt(format!("{has}, which is not a matcher of it"))
            }
            _ if is_among(KNOWN, key.split('.').next().unwrap_or_default()) => Ok(()),
            _ => {
                doubt(format!("{owner} has the annotation {} for Traefik, which lblab does not know", shortened(&key)))
            }
        }
    };
    worst(all(object).map(one))
}

const SWITCHES: &str = "nativelb nodeportlb observability.accesslogs observability.metrics observability.tracing \
    passhostheader sticky.cookie.httponly sticky.cookie.secure";
const KNOWN: &str = "entrypoints middlewares nativelb nodeportlb observability passhostheader pathmatcher priority \
    rulesyntax serverstransport sticky tls";

/// Each key is in lowercase, and lacks the start that all keys on this kind of object have.
fn all(object: &Manifest) -> impl Iterator<Item = (String, &str)> {
    let section = if object.kind() == "Service" { "service." } else { "router." };
    pairs(&object.object["metadata"]["annotations"]).filter_map(move |(key, value)| {
        let key = key.strip_prefix("traefik.ingress.kubernetes.io/")?.to_lowercase();
        Some((key.strip_prefix(section)?.to_owned(), value))
    })
}
