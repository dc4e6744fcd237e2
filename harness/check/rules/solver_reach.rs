//! Whether the CA, the self check and the ingress can reach a solver whose route is served.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::balancer::Way;
use super::context::CheckContext;
use super::network_policy::{Flow, Pods};
use super::solver::Solver;
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::objects::cert_manager::Issuer;
use crate::objects::names::is_misspelling;
use crate::provider::Severity;
use crate::provider::plan::Mode;
use crate::provider::{Code, Finding};

pub fn obstacles<'a>(solver: &Solver<'a>, way: Way<'a, '_>, context: &CheckContext<'a, '_>) -> Vec<Located> {
    let policies = policies(solver, way, context).into_iter().map(|finding| finding.at(Hop::Solver));
    closed_to_the_ca(solver, way).into_iter().chain(policies).collect()
}

pub fn misspelt_server(issuer: &Issuer) -> Option<Located> {
    let url = url::Url::parse(&issuer.spec.acme.as_ref()?.server).ok()?;
    let (what, meant) = match (url.scheme(), url.host_str()?) {
        ("https" | "http", host) if PUBLIC_CAS.contains(&host) => return None,
        ("https" | "http", host) => (
            format!("is at {host}, which is not the host of a CA"),
            PUBLIC_CAS.into_iter().find(|known| is_misspelling(host, known))?,
        ),
        (scheme, _) => (format!("has the scheme {scheme}"), "https"),
    };
    let cause = format!("its ACME server {what}, so no account can be registered");
    let finding = Finding::error(Code::MisspeltServer, cause, format!("did you mean {meant}?"));
    Some(Located::new(finding, issuer, &["spec", "acme", "server"]))
}

/// The host of the issuer's CA, if that is one of the well-known ones.
pub fn public_ca(issuer: &Issuer) -> Option<String> {
    server_of(issuer).filter(|host| PUBLIC_CAS.contains(&host.as_str()))
}

pub fn is_private_name(host: &str) -> bool {
    let ends = [".svc", ".local", ".localhost", ".internal", ".lan", ".home.arpa", ".corp"];
    !host.contains('.') || ends.iter().any(|end| host.ends_with(end))
}

/// Only a warning, since cert-manager may go through a proxy in the cluster.
pub fn cut_off_from_ca<'a>(issuer: &'a Issuer, context: &CheckContext<'a, '_>) -> Option<Located> {
    let (ca, from) = public_ca(issuer).zip(Pods::of(context.cert_manager_pods?))?;
    let mut finding = Flow { from: Some(&from), to: None, port: IntOrString::Int(443) }.blocked(context)?;
    finding.severity = Severity::Warning;
    finding.cause += &format!(". So cert-manager reaches {ca} only if it uses a proxy");
    Some(finding.at(Hop::Issuer).on(Anchor::Object(issuer.title())))
}

/// Only a warning, since a proxy or a firewall that no manifest shows may lead the CA there.
fn closed_to_the_ca(solver: &Solver<'_>, way: Way<'_, '_>) -> Option<Located> {
    let ca = server_of(solver.issuer).filter(|host| !is_private(solver.issuer, host))?;
    let (service, plan) = (&way.front.balanced.service, &way.front.balanced.provisioned.plan);
    // kube-proxy enforces the ranges where the balancer passes packets on.
    let keeps_source = plan.listeners.iter().any(|listener| matches!(listener.mode, Mode::Packets(_)));
    let of_service = service.source_ranges.iter().filter(|_| keeps_source).cloned();
    let ranges: Vec<String> = plan.access.allow.iter().map(ToString::to_string).chain(of_service).collect();
    let is_internal = |(key, value): (&String, &String)| {
        key.ends_with("/load-balancer-type") && value.eq_ignore_ascii_case("internal")
    };
    let why = if plan.is_internal || service.annotations.iter().any(is_internal) {
        "is internal"
    } else if !ranges.is_empty() && !ranges.iter().any(|range| range.ends_with("/0")) {
        "admits only some source ranges"
    } else {
        return None;
    };
    let cause = format!(
        "the balancer of the Service {} {why}. A public CA such as {ca} validates HTTP-01 from addresses that it does \
         not publish. So {} fails, unless a public proxy leads to the balancer",
        service.name,
        solver.describe()
    );
    let finding =
        Finding::warning(Code::SolverUnreachable, cause, "use DNS-01, or serve the solver behind a public balancer");
    Some(solver.locate(finding).related_to([&**way.front.service]))
}

fn policies<'a>(solver: &Solver<'a>, way: Way<'a, '_>, context: &CheckContext<'a, '_>) -> Vec<Located> {
    if !context.indexes().any(|index| index.has("NetworkPolicy")) || solver.proves.is_none() {
        return Vec::new();
    }
    let (ingress, labels) = (Pods::of_ingress(way), Some(Cow::Owned(solver.http01.pod_labels())));
    let pod = Pods { name: "the solver's pod".to_owned(), namespace: solver.namespace(), labels, workload: None };
    let to_solver = ingress
        .as_ref()
        .and_then(|from| Flow { from: Some(from), to: Some(&pod), port: IntOrString::Int(8089) }.blocked(context));
    // The self check goes to the balancer, or by kube-proxy straight to the ingress.
    let self_check = context.cert_manager_pods.and_then(Pods::of).and_then(|from| {
        let target = way.front.balanced.port(80)?.target.clone();
        Flow { from: Some(&from), to: ingress.as_ref(), port: target }.blocked(context)?;
        Flow { from: Some(&from), to: None, port: IntOrString::Int(80) }.blocked(context)
    });
    to_solver.into_iter().chain(self_check).collect()
}

/// A CA of one's own has a private name, or a certificate that no public root has signed.
fn is_private(issuer: &Issuer, host: &str) -> bool {
    let has_own_root =
        issuer.spec.acme.as_ref().is_some_and(|acme| acme.ca_bundle.is_some() || acme.skips_verification);
    has_own_root || is_private_name(host) || host.parse::<std::net::IpAddr>().is_ok()
}

fn server_of(issuer: &Issuer) -> Option<String> {
    Some(url::Url::parse(&issuer.spec.acme.as_ref()?.server).ok()?.host_str()?.to_owned())
}

const PUBLIC_CAS: [&str; 7] = [
    "acme-v02.api.letsencrypt.org",
    "acme-staging-v02.api.letsencrypt.org",
    "acme.zerossl.com",
    "dv.acme-v02.api.pki.goog",
    "dv.acme-v02.test-api.pki.goog",
    "api.buypass.com",
    "acme.ssl.com",
];
