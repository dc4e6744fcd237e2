//! Traefik's routes and TLS options, from its file provider, its own kinds and its annotations.

use serde_json::Value;

use super::container::Container;
use super::model::{PathMatch, Route, Tls, Unknown};
use super::traefik_annotations::TraefikAnnotations;
use super::traefik_settings::{Settings, parse};
use crate::objects::{Index, Manifest, Metadata};
use crate::support::json::{items, strings, text};

/// What the file provider reads, by file.
pub struct Dynamic(Result<Vec<File>, Unknown>);

struct File {
    path: String,
    tree: Value,
    settings: Settings,
}

/// What annotations say of the route that Traefik makes from an Ingress object.
pub struct RouteOptions {
    /// Empty for the default ones.
    pub entry_points: Vec<String>,
    pub is_tls: bool,
    pub priority: Option<i64>,
}

impl Dynamic {
    pub fn of(container: &Container<'_, '_>, settings: &Settings) -> Self {
        let Some(path) = settings.text("providers.file.directory").or(settings.text("providers.file.filename")) else {
            return Self(Ok(Vec::new()));
        };
        let read = |(path, content): (String, String)| {
            let tree = parse(&path, &content)?;
            Ok(File { path, settings: Settings::from_tree(&tree), tree })
        };
        let is_configuration =
            |(path, _): &(String, String)| [".toml", ".yaml", ".yml"].iter().any(|end| path.ends_with(end));
        Self(container.files_at(path).and_then(|files| match files.is_empty() {
            true => Err(Unknown(format!("{path} is not in the input"))),
            false => files.into_iter().filter(is_configuration).map(read).collect(),
        }))
    }

    pub fn routes(&self) -> Vec<Route> {
        let files = match &self.0 {
            Ok(files) => files,
            Err(Unknown(why)) => {
                let name = format!("a route of the file provider ({why})");
                return vec![Route {
                    name,
                    paths: vec![PathMatch::Perhaps],
                    entry_points: vec![ANY.to_owned()],
                    is_tls: None,
                    status: None,
                }];
            }
        };
        let mut routes = Vec::new();
        for File { path: file, settings, .. } in files {
            for router in settings.sections("http.routers") {
                let setting = |name: &str| settings.text(&format!("http.routers.{router}.{name}"));
                let is_ping = setting("service") == Some(PING) && setting("middlewares").is_none();
                routes.push(Route {
                    name: format!("the router {router} in {file}"),
                    paths: hostless_paths(setting("rule").unwrap_or_default()),
                    entry_points: names(setting("entrypoints").unwrap_or_default()),
                    is_tls: Some(settings.is_on(&format!("http.routers.{router}.tls"))),
                    status: is_ping.then_some(200),
                });
            }
        }
        routes
    }

    pub fn trees(&self) -> Vec<Value> {
        self.0.iter().flatten().map(|file| file.tree.clone()).collect()
    }

    pub fn may_have_tls_route(&self) -> bool {
        let has_one = |File { settings, .. }: &File| {
            let is_tls = |section: &str| {
                settings.sections(section).iter().any(|name| settings.is_on(&format!("{section}.{name}.tls")))
            };
            is_tls("http.routers") || is_tls("tcp.routers")
        };
        self.0.as_ref().map_or(true, |files| files.iter().any(has_one))
    }

    /// The options named `default`, which are the ones that a client without a server name meets.
    pub fn default_tls(&self, index: &Index<'_>) -> Tls {
        if let Some(option) = index.find("TLSOption", None, "default") {
            return demands(&Settings::from_tree(&option.object), "spec", "the TLSOption default");
        }
        let in_file = self.0.iter().flatten().find(|file| file.settings.is_on(DEFAULT_OPTIONS));
        in_file.map(|file| demands(&file.settings, DEFAULT_OPTIONS, &file.path)).unwrap_or_default()
    }
}

impl RouteOptions {
    pub fn of(metadata: &Metadata) -> Self {
        let annotations = TraefikAnnotations::of_ingress(metadata);
        Self {
            entry_points: names(annotations.get("entrypoints").unwrap_or_default()),
            is_tls: annotations.has_tls(),
            priority: annotations.get("priority").and_then(|priority| priority.parse().ok()),
        }
    }

    pub fn is_on(&self, entry_point: &str, is_default: bool) -> bool {
        is_among(&self.entry_points, entry_point, is_default)
    }
}

/// The routes of IngressRoute objects.
pub fn ingress_routes(index: &Index<'_>) -> Vec<Route> {
    let routes_of = |object: &Manifest| -> Vec<Route> {
        let route = |route: &Value| Route {
            name: format!("the IngressRoute {}", object.name()),
            paths: hostless_paths(text(&route["match"])),
            entry_points: entry_points_of(object),
            is_tls: Some(object.object["spec"]["tls"].is_object()),
            status: (route["services"][0]["name"] == PING && route["middlewares"][0].is_null()).then_some(200),
        };
        items(&object.object["spec"]["routes"]).map(route).collect()
    };
    let is_for_any_host = |one: &Manifest| {
        items(&one.object["spec"]["routes"]).any(|route| !hostless_paths(text(&route["match"])).is_empty())
    };
    index.those("IngressRoute", "for any host", is_for_any_host).into_iter().flat_map(routes_of).collect()
}

pub fn has_tls_route(entry_point: &str, is_default: bool, index: &Index<'_>) -> bool {
    let own = ["IngressRoute", "IngressRouteTCP"]
        .map(|kind| index.those(kind, "with TLS", |one| one.object["spec"]["tls"].is_object()));
    let annotated = index.those_ingresses("with TLS", |one| RouteOptions::of(&one.metadata).is_tls);
    own.iter().flatten().any(|one| is_among(&entry_points_of(one), entry_point, is_default))
        || annotated.into_iter().any(|one| RouteOptions::of(&one.metadata).is_on(entry_point, is_default))
}

/// A Middleware that admits clients by the address of the connection.
pub fn allow_list<'a>(index: &Index<'a>) -> Option<&'a Manifest> {
    let filters = |middleware: &Manifest| {
        let lists = ["ipAllowList", "ipWhiteList"].map(|key| &middleware.object["spec"][key]);
        lists.iter().any(|list| list.is_object() && list["ipStrategy"].is_null())
    };
    index.those("Middleware", "with a filter", filters).first().copied()
}

pub fn is_among(chosen: &[String], entry_point: &str, is_default: bool) -> bool {
    if chosen.is_empty() {
        is_default
    } else {
        chosen.iter().any(|one| one == ANY || one.eq_ignore_ascii_case(entry_point))
    }
}

fn entry_points_of(route: &Manifest) -> Vec<String> {
    strings(&route.object["spec"]["entryPoints"]).map(str::to_owned).collect()
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn demands(settings: &Settings, section: &str, place: &str) -> Tls {
    let setting = |name: &str, values: &[&str]| {
        let value = settings.text(&format!("{section}.{}", name.to_lowercase()))?;
        values.contains(&value).then(|| format!("{name} in {place}"))
    };
    Tls {
        demands_version_13: setting("minVersion", &["VersionTLS13"]),
        demands_certificate: setting(
            "clientAuth.clientAuthType",
            &["RequireAnyClientCert", "RequireAndVerifyClientCert"],
        ),
        demands_name: setting("sniStrict", &["true"]),
        ..Tls::default()
    }
}

/// The paths at which a rule may match a request that has an address as its host. Only alternatives of `Host`, `Path`
/// and `PathPrefix` are worked out. The rest may match anything.
fn hostless_paths(rule: &str) -> Vec<PathMatch> {
    let alternative = |terms: &str| {
        let terms: Vec<&str> = terms.split("&&").map(str::trim).collect();
        let argument = |term: &str, matcher: &str| {
            let inner = term.strip_prefix(matcher)?.strip_prefix("(`")?.strip_suffix("`)")?;
            (!inner.contains(['`', '{'])).then(|| inner.to_owned())
        };
        if terms.iter().any(|term| term.starts_with("Host(")) {
            return None;
        }
        let [term] = terms[..] else { return Some(PathMatch::Perhaps) };
        let exact = argument(term, "Path").map(PathMatch::Exact);
        Some(exact.or(argument(term, "PathPrefix").map(PathMatch::Prefix)).unwrap_or(PathMatch::Perhaps))
    };
    if rule.contains("!(") {
        return vec![PathMatch::Perhaps];
    }
    outside_brackets(rule).into_iter().filter_map(alternative).collect()
}

/// Splits a rule at each `||` that no bracket encloses.
fn outside_brackets(rule: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in rule.match_indices("||") {
        let part = &rule[start..at];
        if part.matches('(').count() == part.matches(')').count() {
            parts.push(part);
            start = at + 2;
        }
    }
    parts.push(&rule[start..]);
    parts
}

const PING: &str = "ping@internal";
const DEFAULT_OPTIONS: &str = "tls.options.default";
/// Stands for every entry point, in a route that could not be read.
const ANY: &str = "*";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_plain_rules_are_worked_out() {
        for (rule, expected) in [
            ("Host(`a`) && (Path(`/a`) || Path(`/b`))", vec![]),
            ("Host(`a`) || PathPrefix(`/a`) || Path(`/b`)", vec![PathMatch::prefix("/a"), PathMatch::exact("/b")]),
            ("!Host(`a`)", vec![PathMatch::Perhaps]),
            ("!(Path(`/a`) && Host(`a`))", vec![PathMatch::Perhaps]),
            ("HostRegexp(`.*`) && Path(`/a`)", vec![PathMatch::Perhaps]),
            ("Path(`/{id}`)", vec![PathMatch::Perhaps]),
        ] {
            assert_eq!(hostless_paths(rule), expected, "{rule}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_path_among_alternatives_is_always_found(noise in "(Host\\(`ä`\\)|Path\\(`/x`\\)|&&|\\|\\||!){0,8}", path in "/[a-z]{0,6}") {
            let found = hostless_paths(&format!("Path(`{path}`) || {noise}"));
            prop_assert!(found.iter().any(|one| one.may_match(&path)));
        }
    }
}
