//! Issuers and classes that are named, and that the input lacks.

use std::collections::HashMap;

use super::context::CheckContext;
use crate::check::cert_manager::CertManager;
use crate::check::located::{Anchor, Located};
use crate::check::report::Report;
use crate::objects::cert_manager::SOLVER_LABEL;
use crate::objects::{Gap, Manifest, Request, Subject};
use crate::provider::{Code, Finding, Severity};
use crate::support::json::{is_placeholder, pairs};
use crate::support::{nearest, shortened};

/// What follows from a name that the set may not define.
#[derive(Clone)]
pub enum Absence {
    Nothing,
    /// The gap at this position may define it.
    Unread(usize),
    /// Whether the cluster has it cannot be told, for this reason.
    Unknown(String),
    Finding(Finding),
}

/// The report starts with the gaps of the context.
pub fn references(context: &CheckContext<'_, '_>, report: &mut Report) {
    let default_issuer = context.cert_manager.as_ref().and_then(CertManager::default_issuer);
    report.findings.extend(context.index.ingresses().filter_map(|ingress| misspelt_request(ingress)));
    let (index, mut known) = (context.index, HashMap::new());
    let mut refer = |object: &Manifest, path: &[&str], kind: &str, namespace: Option<&str>, name: &str| {
        let key = (kind.to_owned(), namespace.map(str::to_owned), name.to_owned());
        match known.entry(key).or_insert_with(|| absence(kind, namespace, name, context)).clone() {
            Absence::Nothing => {}
            Absence::Unread(at) => report.skipped[at].is_in_edge = true,
            Absence::Unknown(reason) => {
                let (place, gap) =
                    (object.place_of(path), Gap::object(Subject::Reference, object, reason).in_edge(true));
                report.skipped.push(Gap { file: place.file, line: Some(place.line), ..gap });
            }
            Absence::Finding(finding) => {
                let located = Located::new(finding, object, path);
                let solver = path.get(3).and_then(|at| at.parse().ok()).map(|at| Anchor::Solver(object.title(), at));
                report.findings.push(solver.into_iter().fold(located, Located::on));
            }
        }
    };
    for (request, issuer) in index.requests().filter_map(|request| Some((request, request.issuer?))) {
        refer(request.object, issuer.path, issuer.kind.into(), issuer.namespace, issuer.name);
    }
    for request in index.requests().filter(Request::asks_for_the_default) {
        if let Some((kind, name)) = default_issuer.as_ref() {
            let namespace = request.object.namespace().filter(|_| kind == "Issuer");
            refer(request.object, &["metadata", "annotations", "kubernetes.io/tls-acme"], kind, namespace, name);
        }
    }
    for (ingress, class) in index
        .ingresses()
        .filter(|one| one.label(SOLVER_LABEL).is_none())
        .filter_map(|one| Some((one, one.spec.ingress_class_name.as_ref()?)))
    {
        refer(ingress, &["spec", "ingressClassName"], "IngressClass", None, class);
    }
    for gateway in index.gateways() {
        refer(gateway, &["spec", "gatewayClassName"], "GatewayClass", None, gateway.class_name());
    }
    for issuer in index.issuers() {
        for (at, solver) in issuer.solvers().iter().enumerate() {
            if let Some(class) = solver.http01.as_ref().and_then(|http01| http01.ingress.ingress_class_name.as_ref()) {
                let path = ["spec", "acme", "solvers", &at.to_string(), "http01", "ingress", "ingressClassName"];
                refer(issuer, &path, "IngressClass", None, class);
            }
        }
    }
}

/// An error only where the set has others of the kind, and nothing unread has this name.
pub fn absence(kind: &str, namespace: Option<&str>, name: &str, context: &CheckContext<'_, '_>) -> Absence {
    let CheckContext { index, everything, elsewhere, .. } = context;
    let is_class = kind.ends_with("Class");
    let snapshot = context.observed.snapshot.as_ref();
    let is_made_later = is_class && is_made_by_others(kind, name) && snapshot.is_none();
    if name.is_empty() || is_made_later || index.find(kind, namespace, name).is_some() {
        return Absence::Nothing;
    }
    if is_placeholder(name) {
        return Absence::Unknown(format!("its {kind} is {}, to be filled in later", shortened(name)));
    }
    let (code, effect) = match kind {
        "Gateway" => (Code::SolverNotServed, "nothing serves the solver's route"),
        _ if is_class => (Code::MissingClass, "no controller serves the objects that ask for this class"),
        _ => (Code::MissingIssuer, "the certificate is never issued"),
    };
    let place = namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
    let named = format!("the {kind} {name}{place}");
    let finding = |severity: Severity, cause: String| {
        Absence::Finding(Finding { severity, ..Finding::error(code, cause, advice(kind, name, context)) })
    };
    match snapshot.map(|snapshot| snapshot.has_all(kind, namespace)) {
        Some(true) if kind == "IngressClass" => {
            return finding(
                Severity::Error,
                format!("it wants the ingress class \"{name}\", which does not exist, so {effect}"),
            );
        }
        Some(true) => return finding(Severity::Error, format!("{named} does not exist, so {effect}")),
        Some(false) => return Absence::Unknown(format!("{named} could not be read")),
        None => {}
    }
    let file = |other: &Manifest| other.place_of(&[]).file;
    let companions = index.apart().filter(|_| context.has_balancer).unwrap_or(everything);
    let has_others = index.has(kind) || companions.has(kind);
    let apart =
        |other: &Manifest| Absence::Unknown(format!("{named} is only in {}, which is checked separately", file(other)));
    match (companions.find(kind, namespace, name), everything.find(kind, namespace, name)) {
        (Some(_), _) if !index.has(kind) => return Absence::Nothing,
        (Some(other), _) => return apart(other),
        // The sets of one cluster's entry points may be environments that share the cluster.
        (None, Some(other)) if context.is_whole => return apart(other),
        _ => {}
    }
    if let Some(at) = context.gaps.iter().position(|gap| gap.may_define(name)) {
        return Absence::Unread(at);
    }
    match if has_others { &elsewhere.unclaimed } else { &elsewhere.anywhere }.find(kind, namespace, name) {
        Some(other) => {
            Absence::Unknown(format!("{named} is only in {}, which nothing deploys to this cluster", file(other)))
        }
        None if has_others => finding(
            Severity::Error,
            format!("{named} is not in the input, although other objects of that kind are, so {effect}"),
        ),
        None if context.is_whole && has_twin(kind, name, context) => {
            finding(Severity::Error, format!("{named} is not in the cluster, so {effect}"))
        }
        None => finding(
            Severity::Warning,
            format!("{named} is not in what was checked; unless the cluster has it, {effect}"),
        ),
    }
}

/// cert-manager passes over an annotation that it does not know, so no certificate is asked for.
fn misspelt_request(route: &Manifest) -> Option<Located> {
    const KEYS: [&str; 2] = ["cert-manager.io/cluster-issuer", "cert-manager.io/issuer"];
    if KEYS.iter().any(|key| route.annotation(key).is_some()) {
        return None;
    }
    pairs(&route.object["metadata"]["annotations"]).find_map(|(key, _)| {
        let meant = KEYS.into_iter().find(|known| strsim::damerau_levenshtein(key, known) <= 2)?;
        let cause = format!("cert-manager does not know the annotation {key}, so no certificate is issued");
        let finding = Finding::error(Code::MisspeltKey, cause, format!("did you mean {meant}?"));
        Some(Located::new(finding, route, &["metadata", "annotations", key]))
    })
}

/// Whether there is an issuer of this name, and of the other kind.
fn has_twin(kind: &str, name: &str, context: &CheckContext<'_, '_>) -> bool {
    kind.ends_with("Issuer") && context.index.find(twin(kind), None, name).is_some()
}

fn twin(kind: &str) -> &'static str {
    if kind == "Issuer" { "ClusterIssuer" } else { "Issuer" }
}

fn advice(kind: &str, name: &str, context: &CheckContext<'_, '_>) -> String {
    if has_twin(kind, name, context) {
        return format!("the {} {name} exists: refer to that kind instead", twin(kind));
    }
    if let Some(namespace) = context.index.find(kind, None, name).and_then(Manifest::namespace) {
        return format!("an object of that kind and name exists, but in the namespace {namespace}");
    }
    let place = if context.observed.snapshot.is_some() { "" } else { " to the input" };
    // A sample keeps the time for a large input from growing with its square.
    let others: Vec<&str> = context.index.all(kind).take(20).map(Manifest::name).collect();
    match nearest(name, others.iter().copied()).or(others.first().copied().filter(|_| others.len() == 1)) {
        Some(meant) => format!("did you mean {meant}? If not, add the {kind}{place}"),
        None if others.is_empty() => format!("add the {kind}{place}, or name an existing {kind}"),
        None => format!("add the {kind}{place}, or name an existing {kind}, such as {}", others[0]),
    }
}

/// Classes that a controller or a cloud makes by itself, so that nobody keeps a manifest of them.
fn is_made_by_others(kind: &str, name: &str) -> bool {
    match kind {
        "GatewayClass" => name.starts_with("istio") || name.starts_with("azure-alb-") || name == "cilium",
        _ => ["webapprouting.kubernetes.azure.com", "azure-application-gateway", "alb", "istio"].contains(&name),
    }
}
