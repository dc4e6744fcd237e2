//! Traefik's annotations on an Ingress object and on its Services. Traefik skips an object if one does not parse.

use super::rule::Syntax;
use crate::check::hosts::nginx_annotations;
use crate::check::hosts::routes::Dropped;
use crate::check::hosts::values::{is_among, one_of, pattern};
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::check::ingress::TraefikAnnotations;
use crate::objects::Manifest;
use crate::support::go::go_bool;
use crate::support::json::{is_variable, items, text};
use crate::support::shortened;

/// The kind and the id of each object that the annotations name.
pub fn named_by(object: &Manifest) -> impl Iterator<Item = (&'static str, &str)> {
    let kind_of = |key: &str| match key {
        "middlewares" => Some("Middleware"),
        "tls.options" => Some("TLSOption"),
        "serverstransport" => Some("ServersTransport"),
        _ => None,
    };
    let lists = TraefikAnnotations::of(object).into_pairs().filter_map(move |(key, list)| Some((kind_of(&key)?, list)));
    lists.flat_map(|(kind, list)| list.split(',').map(str::trim).filter(|id| !id.is_empty()).map(move |id| (kind, id)))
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
    worst(TraefikAnnotations::of(object).into_pairs().map(one).chain([nginx_annotations::left_over(object)]))
}

const SWITCHES: &str = "nativelb nodeportlb observability.accesslogs observability.metrics observability.tracing \
    passhostheader sticky.cookie.httponly sticky.cookie.secure";
const KNOWN: &str = "entrypoints middlewares nativelb nodeportlb observability passhostheader pathmatcher priority \
    rulesyntax serverstransport sticky tls";
