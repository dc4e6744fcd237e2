//! Issuers and classes that are named, and that the input lacks.

use super::context::CheckContext;
use crate::check::report::Located;
use crate::objects::Manifest;
use crate::provider::{Code, Finding, Severity};
use crate::support::json::is_placeholder;
use crate::support::nearest;

pub fn references(context: &CheckContext<'_, '_>) -> Vec<Located> {
    let (index, mut findings) = (context.index, Vec::new());
    let mut refer = |object: &Manifest, path: &[&str], kind: &str, namespace: Option<&str>, name: &str| {
        findings.extend(missing(kind, namespace, name, context).map(|finding| Located::new(finding, object, path)));
    };
    for (request, issuer) in index.requests().filter_map(|request| Some((request, request.issuer?))) {
        refer(request.object, issuer.path, issuer.kind.into(), issuer.namespace, issuer.name);
    }
    for (ingress, class) in index.ingresses().filter_map(|one| Some((one, one.spec.ingress_class_name.as_ref()?))) {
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
    findings
}

/// An error only where the set has others of the kind, and nothing unread could have this one.
pub(super) fn missing(
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    context: &CheckContext<'_, '_>,
) -> Option<Finding> {
    let CheckContext { index, everything, .. } = context;
    let is_class = kind.ends_with("Class");
    if name.is_empty()
        || is_placeholder(name)
        || (is_class && is_made_by_others(kind, name))
        || index.find(kind, namespace, name).is_some()
    {
        return None;
    }
    let (code, effect) = match kind {
        "Gateway" => (Code::SolverNotServed, "nothing serves the solver's route"),
        _ if is_class => (Code::MissingClass, "no controller serves what asks for it"),
        _ => (Code::MissingIssuer, "the certificate is never issued"),
    };
    let place = namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
    let named = format!("the {kind} {name}{place}");
    let (severity, cause) = match (everything.find(kind, namespace, name), index.has(kind)) {
        (Some(_), false) => return None,
        (Some(other), true) => {
            (Severity::Warning, format!("{named} is only in {}, which is judged apart", other.place_of(&[]).file))
        }
        (None, true) if context.is_whole => {
            (Severity::Error, format!("{named} is not in the input, which has others of that kind, so {effect}"))
        }
        (None, _) => {
            (Severity::Warning, format!("{named} is not in what was checked; unless the cluster has it, {effect}"))
        }
    };
    Some(Finding { severity, ..Finding::error(code, cause, advice(kind, name, context)) })
}

fn advice(kind: &str, name: &str, context: &CheckContext<'_, '_>) -> String {
    let twin = if kind == "Issuer" { "ClusterIssuer" } else { "Issuer" };
    if kind.ends_with("Issuer") && context.index.find(twin, None, name).is_some() {
        return format!("the {twin} {name} exists: name that kind");
    }
    if let Some(namespace) = context.index.find(kind, None, name).and_then(Manifest::namespace) {
        return format!("the one of that name is in the namespace {namespace}");
    }
    // A sample keeps the time for a large input from growing with its square.
    let others: Vec<&str> = context.index.all(kind).take(20).map(Manifest::name).collect();
    match nearest(name, others.iter().copied()).or(others.first().copied().filter(|_| others.len() == 1)) {
        Some(meant) => format!("did you mean {meant}? If not, add the {kind} to the input"),
        None => format!("add the {kind} to the input, or name one that exists"),
    }
}

/// Classes that a controller or a cloud makes by itself, so that nobody keeps a manifest of them.
fn is_made_by_others(kind: &str, name: &str) -> bool {
    match kind {
        "GatewayClass" => name.starts_with("istio") || name.starts_with("azure-alb-") || name == "cilium",
        _ => ["webapprouting.kubernetes.azure.com", "azure-application-gateway", "alb", "istio"].contains(&name),
    }
}
