//! The parts of a change that no request of a rehearsal would show. A rehearsal with one cannot pass. No I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::State;
use crate::objects::edge::{has_entry, is_for_deployment};
use crate::objects::{Gap, Manifest, Object};
use crate::support::json::{items, mentions, text};

/// A line each. An object with the waiver for gaps has none.
pub fn blind_spots(before: &State, after: &State) -> Vec<String> {
    let change = Change { before, after, old: by_title(before), new: by_title(after) };
    let found = [change.of_rules(), change.of_deployers(), change.of_helpers()].concat();
    let is_waived = |title: &String| {
        [&change.old, &change.new].iter().filter_map(|all| all.get(title)).any(|one| Gap::waiver_of(one).is_some())
    };
    let open = found.into_iter().filter(|(title, _)| !is_waived(title));
    Vec::from_iter(open.map(|(title, what)| format!("{title}: {what}")).collect::<BTreeSet<_>>())
}

struct Change<'s> {
    before: &'s State,
    after: &'s State,
    old: HashMap<String, &'s Object>,
    new: HashMap<String, &'s Object>,
}

/// Each with the title of its object.
type Found = Vec<(String, String)>;

impl Change<'_> {
    fn of_rules(&self) -> Found {
        let fronts = &self.before.sites.fronts;
        let is_front = |one: &Manifest| {
            fronts.iter().any(|it| it.name == one.name() && it.namespace.as_deref() == one.namespace())
        };
        let staying: Vec<Value> =
            self.new.values().flat_map(|object| unrequested(object)).map(|(_, rule)| rule).collect();
        let objects = self.old.iter().filter(|(_, object)| object.service().is_none() || is_front(object));
        let rules = objects.flat_map(|(title, object)| unrequested(object).into_iter().map(move |rule| (title, rule)));
        let changed = rules.filter(|(_, (_, rule))| !staying.contains(rule));
        changed
            .map(|(title, (what, _))| {
                (title.clone(), format!("the change edits or removes {what}, which gets no request"))
            })
            .collect()
    }

    /// A lab applies objects, and is neither Flux nor Argo CD.
    fn of_deployers(&self) -> Found {
        let (mut found, mut deployers) = (Found::new(), BTreeSet::new());
        for old in self.edge(self.before, &self.old) {
            let (was, new) =
                (chain(old), self.new.get(&old.title()).copied().or_else(|| self.renamed_cert_manager(old)));
            deployers.extend(was.iter().cloned().chain(is_for_deployment(old).then(|| deployer(old))));
            let Some(new) = new else { continue };
            let now = chain(new);
            if let Some(left) =
                was.iter().filter(|one| !now.contains(one)).find_map(|one| self.find(one).filter(|it| prunes(it)))
            {
                found.push((
                    left.title(),
                    "this object no longer deploys a part of the edge, and may delete that part before another object \
                     takes it over"
                        .to_owned(),
                ));
            }
            if old.title() != new.title() {
                found.push((
                    old.title(),
                    "the change renames this release, which uninstalls cert-manager first".to_owned(),
                ));
            }
        }
        let deployers: Vec<&Object> = deployers.iter().filter_map(|name| self.find(name)).collect();
        let is_their_source = |source: &&Object| {
            source.kind() == "GitRepository" && deployers.iter().any(|one| mentions(&one.object["spec"], source.name()))
        };
        for old in self.old.values().copied().filter(is_their_source).chain(deployers.iter().copied()) {
            let Some(new) = self.new.get(&old.title()) else { continue };
            for ((field, was), (_, now)) in unfollowed_fields(old).into_iter().zip(unfollowed_fields(new)) {
                found.extend((was != now).then(|| {
                    (old.title(), format!("the change sets its {field}, and a lab does not apply that field"))
                }));
            }
        }
        let edges = self.before.topology.edge.as_ref().zip(self.after.topology.edge.as_ref());
        for path in edges.iter().flat_map(|(old, new)| new.unfollowed_values_since(old)) {
            let release = self.new.values().find(|one| is_for_deployment(one) && is_cert_manager(one));
            let title = release.map_or("cert-manager".to_owned(), |release| release.title());
            found.push((
                title,
                format!(
                    "the change sets cert-manager's value {path}, and the lab's cert-manager runs without that value"
                ),
            ));
        }
        found
    }

    /// What the edge needs, and no lab runs.
    fn of_helpers(&self) -> Found {
        let has_variable = self
            .edge(self.after, &self.new)
            .any(|one| ["${", "ENC["].iter().any(|it| mentions(&one.object["spec"], it)));
        let is_solver = |group: &str| {
            let names_it = |key: &str, value: &Value| key == "groupName" && value == group;
            self.new.values().any(|one| one.issuer().is_some() && has_entry(&one.object, &names_it))
        };
        let records = |one: &Manifest| {
            let containers = items(&one.object["spec"]["template"]["spec"]["containers"]);
            json!([Vec::from_iter(containers.map(|container| &container["args"])), one.object["spec"]["values"]])
        };
        let of = |(title, old): (&String, &&Object)| {
            let new = self.new.get(title);
            let what = match old.kind() {
                "APIService" if new.is_none() && is_solver(text(&old.object["spec"]["group"])) => {
                    "the change removes this object, and an issuer's DNS-01 solver still needs it"
                }
                "Secret"
                    if has_variable
                        && mentions(&old.object, "ENC[")
                        && new.is_none_or(|new| new.object != old.object) =>
                {
                    "this object is encrypted and has changed. It may fill in a variable that the edge uses"
                }
                "Deployment" | "HelmRelease"
                    if old.name().contains("external-dns") && new.is_none_or(|new| records(new) != records(old)) =>
                {
                    "the change alters the settings of external-dns, and a lab uses its own DNS instead"
                }
                _ => return None,
            };
            Some((title.clone(), what.to_owned()))
        };
        self.old.iter().filter_map(of).collect()
    }

    /// The objects of the edge as the cluster has them, and what installs cert-manager.
    fn edge<'m>(&self, state: &State, all: &'m HashMap<String, &Object>) -> impl Iterator<Item = &'m Object> {
        let members = state.topology.edge.iter().flat_map(|edge| edge.members());
        let titles: BTreeSet<String> = members.map(Manifest::title).collect();
        all.iter().filter(move |(title, one)| titles.contains(*title) || is_cert_manager(one)).map(|(_, one)| *one)
    }

    fn renamed_cert_manager(&self, old: &Object) -> Option<&Object> {
        self.new.values().copied().find(|new| is_cert_manager(old) && is_cert_manager(new) && new.kind() == old.kind())
    }

    /// At the revision, by its kind and name.
    fn find(&self, name: &str) -> Option<&Object> {
        self.old
            .values()
            .copied()
            .filter(|one| is_for_deployment(one) && deployer(one) == name)
            .min_by_key(|one| one.title())
    }
}

fn by_title(state: &State) -> HashMap<String, &Object> {
    state.inventory.objects().map(|object| (object.title(), object)).collect()
}

/// What a plain request for a host and a path, on port 80 or 443, does not reach. Each comes with all that decides it.
fn unrequested(object: &Object) -> Vec<(String, Value)> {
    static MATCHER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(!?\s*\w+)\(").expect("it is a constant"));
    let spec = &object.object["spec"];
    let with = |what: String, rule: Value| (what, json!([object.kind(), object.namespace(), rule]));
    match object.kind() {
        "Service" => {
            let is_other = |port: &&Value| (port["port"] != 80 && port["port"] != 443) || port["protocol"] == "UDP";
            items(&spec["ports"])
                .filter(is_other)
                .map(|port| with(format!("the port {}", port["port"]), json!([object.name(), port])))
                .collect()
        }
        "Ingress" => {
            let paths =
                items(&spec["rules"]).flat_map(|rule| items(&rule["http"]["paths"]).map(|path| (&rule["host"], path)));
            let patterns = paths.filter(|(_, path)| text(&path["path"]).contains(['(', '[', '*', '+', '$']));
            patterns.map(|(host, path)| with(format!("the pattern {}", path["path"]), json!([host, path]))).collect()
        }
        "HTTPRoute" => {
            let is_other = |key: &str, value: &Value| {
                ["method", "headers", "queryParams"].contains(&key) || value == "RegularExpression"
            };
            let rules = items(&spec["rules"]).filter(|rule| has_entry(&rule["matches"], &is_other));
            rules
                .map(|rule| {
                    with(
                        "a rule for a method, a header, a query or a pattern".to_owned(),
                        json!([spec["hostnames"], rule]),
                    )
                })
                .collect()
        }
        "IngressRoute" => {
            let is_plain = |rule: &&Value| {
                MATCHER
                    .captures_iter(text(&rule["match"]))
                    .all(|it| ["Host", "Path", "PathPrefix"].contains(&it[1].trim()))
            };
            let rules = items(&spec["routes"]).filter(|rule| !is_plain(rule));
            rules
                .map(|rule| {
                    with(format!("the rule {}", text(&rule["match"])), json!([spec["entryPoints"], spec["tls"], rule]))
                })
                .collect()
        }
        "GRPCRoute" | "TCPRoute" | "TLSRoute" | "UDPRoute" | "IngressRouteTCP" | "IngressRouteUDP"
        | "VirtualService" | "HTTPProxy" => {
            vec![with("a rule of this route".to_owned(), spec.clone())]
        }
        _ => Vec::new(),
    }
}

/// The fields that decide whether, how and from where it deploys.
fn unfollowed_fields(deployer: &Manifest) -> [(&'static str, Value); 6] {
    let spec = &deployer.object["spec"];
    let sources = items(&spec["sources"]).chain([&spec["source"]]);
    let of_git = sources.filter(|source| source["chart"].is_null()).map(|source| &source["targetRevision"]);
    let is_forceful = |option: &&Value| ["Replace=true", "Force=true"].contains(&text(option));
    [
        ("storageNamespace", spec["storageNamespace"].clone()),
        ("decryption", spec["decryption"].clone()),
        ("serviceAccountName", spec["serviceAccountName"].clone()),
        ("ref or url", json!([spec["ref"], spec["url"]])),
        ("targetRevision", json!(BTreeSet::from_iter(of_git.filter_map(Value::as_str)))),
        ("syncOptions", json!(Vec::from_iter(items(&spec["syncPolicy"]["syncOptions"]).filter(is_forceful)))),
    ]
}

/// Whether it deletes what it no longer deploys.
fn prunes(deployer: &Manifest) -> bool {
    let spec = &deployer.object["spec"];
    match deployer.kind() {
        "Kustomization" => spec["prune"] == true,
        "Application" => {
            spec["syncPolicy"]["automated"]["prune"] == true
                || mentions(&deployer.object["metadata"]["finalizers"], "resources")
        }
        _ => true,
    }
}

fn is_cert_manager(object: &Object) -> bool {
    let is_its_chart = |key: &str, value: &Value| key == "chart" && value == "cert-manager";
    object.workload().is_some_and(|workload| workload.is_cert_manager())
        || (["HelmRelease", "Application"].contains(&object.kind()) && has_entry(&object.object["spec"], &is_its_chart))
}

/// The releases that lead to it, each by its kind and name.
fn chain(object: &Manifest) -> Vec<String> {
    object
        .deployed_by
        .iter()
        .flat_map(|chain| chain.iter())
        .map(|release| release.to_string_lossy().into_owned())
        .collect()
}

fn deployer(object: &Manifest) -> String {
    format!("{} {}", object.kind(), object.name())
}
