//! What a client can ask of a cluster: each host's URLs, the balancers that lead there, and its certificates.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;
use serde_json::Value;

use super::exposed::{ExposedService, ExposedServices};
use super::host_path::HostPath;
use super::ingress::{Class, Expects, Trusted};
use super::report::Report;
use crate::objects::names::{host_fits, is_public};
use crate::objects::{Index, Inventory, Object, Request, edge};
use crate::support::json::{items, mentions, strings, text};

pub struct Sites {
    pub all: Vec<Site>,
    /// Those that may serve hosts. The one with the most hosts comes first.
    pub fronts: Vec<Front>,
    pub certificates: Vec<WantedCertificate>,
}

pub struct Site {
    /// It may be a wildcard, or `*` for the routes that take any host.
    pub host: String,
    pub has_tls: bool,
    /// One path that each rule of its routes takes. Never empty, and the shortest comes first.
    pub paths: Vec<String>,
    /// A path below each of those that is a prefix.
    pub paths_below: Vec<String>,
    pub fronts: Vec<Front>,
    /// The titles of the objects on its path.
    pub objects: Vec<String>,
}

/// A LoadBalancer Service with an ingress behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Front {
    pub namespace: Option<String>,
    pub name: String,
    pub is_internal: bool,
    pub class: Option<String>,
    /// The namespace and the name of the Gateway that it serves.
    pub gateway: Option<(Option<String>, String)>,
    /// The ranges from which its ingress believes a PROXY header.
    pub trusted: Vec<IpNet>,
}

/// A Certificate of the cluster, written or made by cert-manager from an annotation.
#[derive(Clone, PartialEq)]
pub struct WantedCertificate {
    pub namespace: Option<String>,
    pub name: String,
    pub secret: String,
    pub hosts: Vec<String>,
    /// Those of its hosts whose route or Gateway names its Secret.
    pub served_for: Vec<String>,
}

impl Sites {
    pub fn of(inventory: &Inventory, report: &Report) -> Self {
        let index = Index::of(inventory.objects());
        let by_title: HashMap<String, &Object> = inventory.objects().map(|one| (one.title(), one)).collect();
        let exposed = ExposedServices::of(&index).services;
        let is_front = |one: &&ExposedService<'_>| one.service.is_load_balancer() && one.may_serve_hosts();
        let fronts: Vec<(String, Front)> =
            exposed.iter().filter(is_front).map(|one| (one.service.title(), Front::of(one, &index, report))).collect();
        let namespaces: Vec<&str> = inventory.objects().filter_map(|one| one.namespace()).collect();
        let site = |path: &HostPath| {
            let objects = path.objects.iter().filter_map(|title| by_title.get(title).copied());
            let routes: Vec<&Object> = objects.filter(|one| edge::is_http_route(one)).collect();
            let written = paths_of(&routes, &path.host);
            let is_asked = path.host == "*" || is_public(&path.host, &namespaces);
            (is_asked && !routes.is_empty()).then(|| Site {
                host: path.host.clone(),
                has_tls: path.has_tls,
                paths: literal_paths(&written),
                paths_below: written
                    .iter()
                    .filter(|(_, is_prefix)| *is_prefix)
                    .map(|(path, _)| below(path))
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect(),
                fronts: fronts.iter().filter(|(it, _)| path.objects.contains(it)).map(|(_, it)| it.clone()).collect(),
                objects: path.objects.clone(),
            })
        };
        let all: Vec<Site> = report.hosts.iter().filter_map(site).collect();
        let mut fronts: Vec<Front> = fronts.into_iter().map(|(_, front)| front).collect();
        fronts.sort_by_cached_key(|front| all.iter().filter(|site| !site.fronts.contains(front)).count());

        let mut certificates: Vec<WantedCertificate> = Vec::new();
        for mut wanted in index.requests().flat_map(WantedCertificate::all_of) {
            let names_it = |title: &String| {
                let user = by_title.get(title).filter(|one| one.certificate().is_none() && one.kind() != "Secret");
                user.is_some_and(|one| mentions(&one.object["spec"], &wanted.secret))
            };
            let is_covered = |site: &&Site| wanted.hosts.iter().any(|name| host_fits(name, &site.host));
            let serving =
                all.iter().filter(is_covered).filter(|site| site.has_tls && site.objects.iter().any(names_it));
            wanted.served_for = serving.map(|site| site.host.clone()).collect();
            if certificates.iter().all(|known| !known.is_same(&wanted)) {
                certificates.push(wanted);
            }
        }
        Self { all, fronts, certificates }
    }

    pub fn find(&self, host: &str) -> Option<&Site> {
        self.all.iter().find(|site| site.host == host)
    }
}

impl Front {
    /// Whether both are the same Service, whatever its settings are.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }

    fn of(exposed: &ExposedService<'_>, index: &Index<'_>, report: &Report) -> Self {
        let service = &exposed.service;
        let checked = report
            .services
            .iter()
            .find(|it| it.name == service.name() && it.namespace.as_deref() == service.namespace());
        let planned = checked.and_then(|checked| exposed.plan(checked.provider?));
        let ingresses = || exposed.backends.iter().filter_map(|backend| backend.ingress.as_ref().ok());
        let takes = |class: &&str| {
            let mut all = ingresses().flat_map(|ingress| ingress.classes.iter().flatten());
            all.any(|classes| classes.takes(Class::Named(class), index))
        };
        let class = index.all("IngressClass").map(|class| class.name()).find(takes);
        let gateway = exposed.gateway().or(ingresses().find_map(|it| it.gateways.first().copied()));
        let gateway = gateway.filter(|_| class.is_none());
        let trusted = ingresses().flat_map(|ingress| &ingress.sockets).filter_map(|socket| match &socket.expects {
            Expects::Header(Trusted::Only(ranges))
            | Expects::HeaderFrom(Trusted::Only(ranges))
            | Expects::Either(Trusted::Only(ranges)) => Some(ranges.iter().copied()),
            _ => None,
        });
        let (namespace, name) = match exposed.generated_name_pattern() {
            Some((namespace, name)) => (Some(namespace), name),
            None => (service.namespace(), service.name().to_owned()),
        };
        Self {
            namespace: namespace.map(str::to_owned),
            name,
            is_internal: planned.is_some_and(|(_, plan)| plan.is_internal),
            class: class.or(gateway.map(|gateway| gateway.class_name())).map(str::to_owned),
            gateway: gateway.map(|it| (it.namespace().map(str::to_owned), it.name().to_owned())),
            trusted: trusted.flatten().collect(),
        }
    }
}

impl WantedCertificate {
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }

    /// cert-manager names the Certificate for an annotation after its Secret.
    fn all_of(request: Request<'_>) -> Vec<Self> {
        let (object, spec) = (request.object, &request.object.object["spec"]);
        let wanted = |name: &Value, secret: &Value, hosts: Vec<&str>| Self {
            namespace: object.namespace().map(str::to_owned),
            name: text(name).to_owned(),
            secret: text(secret).to_owned(),
            hosts: hosts.into_iter().map(str::to_lowercase).collect(),
            served_for: Vec::new(),
        };
        if object.certificate().is_some() {
            return vec![wanted(&object.object["metadata"]["name"], &spec["secretName"], request.hosts())];
        }
        let of_ingress = items(&spec["tls"]).map(|tls| (&tls["secretName"], strings(&tls["hosts"]).collect()));
        let of_gateway = items(&spec["listeners"]).flat_map(|listener| {
            let secrets = items(&listener["tls"]["certificateRefs"]);
            secrets.map(|secret| (&secret["name"], Vec::from_iter(listener["hostname"].as_str())))
        });
        let all = of_ingress.chain(of_gateway).map(|(secret, hosts)| wanted(secret, secret, hosts));
        all.filter(|one| !one.secret.is_empty() && !one.hosts.is_empty()).collect()
    }
}

/// Each as it is written, and whether it is a prefix.
fn paths_of<'a>(routes: &[&'a Object], host: &str) -> Vec<(&'a str, bool)> {
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\bPath(Prefix|Regexp)?\([`"]\^?([^`"]*)"#).expect("it is a constant"));
    const ANY_PATH: (&str, bool) = ("/", true);
    let mut written = Vec::new();
    for route in routes {
        let spec = &route.object["spec"];
        match route.kind() {
            "Ingress" => {
                let is_its = |rule: &&Value| rule["host"].as_str().is_none_or(|own| own.eq_ignore_ascii_case(host));
                let paths = items(&spec["rules"]).filter(is_its).flat_map(|rule| items(&rule["http"]["paths"]));
                written.extend(paths.map(|one| (text(&one["path"]), one["pathType"] != "Exact")));
            }
            "HTTPRoute" => {
                for rule in items(&spec["rules"]) {
                    let paths = items(&rule["matches"]).map(|one| &one["path"]);
                    written.extend(paths.map(|path| (text(&path["value"]), path["type"] != "Exact")));
                    written.extend(items(&rule["matches"]).next().is_none().then_some(ANY_PATH));
                }
            }
            "IngressRoute" => {
                let rules = items(&spec["routes"]).map(|rule| text(&rule["match"]));
                for rule in rules.filter(|rule| rule.to_lowercase().contains(host) || !rule.contains("Host")) {
                    let found = RULE.captures_iter(rule);
                    written.extend(found.filter_map(|found| Some((found.get(2)?.as_str(), found.get(1).is_some()))));
                    written.extend((!RULE.is_match(rule)).then_some(ANY_PATH));
                }
            }
            _ => {}
        }
    }
    if written.is_empty() { vec![ANY_PATH] } else { written }
}

fn literal_paths(written: &[(&str, bool)]) -> Vec<String> {
    let mut paths = Vec::from_iter(written.iter().map(|(path, _)| literal_start(path)).collect::<BTreeSet<_>>());
    paths.sort_by_key(String::len);
    paths
}

fn below(prefix: &str) -> String {
    format!("{}/lblab-below", literal_start(prefix).trim_end_matches('/'))
}

/// A path may be a regular expression. Its start is the best guess at a path that it takes.
fn literal_start(path: &str) -> String {
    let is_literal = |letter: &char| letter.is_ascii_alphanumeric() || "/-_.~%".contains(*letter);
    let start: String = path.trim_start_matches('/').chars().take_while(is_literal).collect();
    let is_cut = start.len() < path.trim_start_matches('/').len();
    format!("/{}", if is_cut { start.trim_end_matches('.') } else { &start })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_regular_expression_gives_its_literal_start() {
        for (path, wanted) in [("", "/"), ("/api(/|$)(.*)", "/api"), ("/.*", "/"), ("/a/b.txt", "/a/b.txt")] {
            assert_eq!(literal_start(path), wanted);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_path_gives_a_url(path: String) {
            let url = format!("https://a.test{}", literal_start(&path));
            let parsed = url.parse::<http::Uri>().unwrap();
            prop_assert_eq!(parsed.host(), Some("a.test"));
        }
    }
}
