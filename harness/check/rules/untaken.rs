//! An Ingress object, of a user or of a solver, that no ingress behind a balancer takes.

use super::balancer::{BalancedService, Way};
use super::context::CheckContext;
use super::port_80::RouteMismatch;
use crate::check::ingress::{Class, Program, Unknown, runs_an_ingress};
use crate::objects::{Gap, Labels, Manifest, Workload};
use crate::support::json::is_placeholder;

pub struct Untaken<'a> {
    pub mismatch: RouteMismatch,
    /// The input shows that no other controller takes it.
    pub is_sure: bool,
    /// The ingress that takes the class, and whose filter leaves the object out.
    pub filtering: Option<&'a Manifest>,
}

/// Fails where a controller that was not judged may take it.
pub fn untaken<'a>(
    (class, namespace, labels): (Class<'_>, Option<&str>, &Labels),
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Untaken<'a>, Unknown> {
    let (index, wanted) = (context.index, class.describe(None));
    let behind = |workload: &Workload| {
        Way::all(fronts).filter_map(|way| way.behind.workload).any(|own| std::ptr::eq(own, workload))
    };
    let is_elsewhere =
        |workload: &'a Workload| !workload.is_replica() && !behind(workload) && runs_an_ingress(workload, index);
    let defined = class.name().and_then(|name| index.find("IngressClass", None, name));
    // A class that the input lacks has its own finding.
    let is_lacking = matches!(class, Class::Named(_)) && defined.is_none();
    let is_foreign = defined.is_some_and(|one| {
        !CONTROLLERS.iter().any(|known| one.text("/spec/controller").is_some_and(|own| own.starts_with(known)))
    });
    let has_ingress =
        Way::all(fronts).filter_map(Way::ingress).any(|one| one.gateways.is_empty() || one.program == Program::Traefik);
    if !has_ingress
        || is_lacking
        || is_foreign
        || class.name().is_some_and(is_placeholder)
        || index.workloads().any(is_elsewhere)
    {
        return Err(Unknown(format!("no ingress that lblab checked serves {wanted}")));
    }
    let may_take_it = |gap: &Gap| {
        (gap.subject.hides_objects() && gap.clues.show_the_edge())
            || class.name().is_some_and(|name| gap.may_define(name))
    };
    if context.gaps.iter().any(may_take_it) {
        return Err(Unknown(format!("an ingress that was not read may serve {wanted}")));
    }
    let filter = |way: Way<'a, '_>| {
        let (ingress, workload) = (way.ingress()?, way.behind.workload.map(|workload| &**workload));
        Some((format!("{} {}", ingress.program, ingress.leaves_out(class, namespace, labels, index)?), workload))
    };
    let (why, fix, filtering) = match Way::all(fronts).find_map(filter) {
        Some((filter, workload)) => {
            (format!(": {filter}"), "change the ingress controller's filter so that it includes this object", workload)
        }
        None => (String::new(), "set ingressClassName to a class that the ingress controller serves", None),
    };
    Ok(Untaken {
        mismatch: RouteMismatch(format!("no ingress takes {}{why}", class.describe(namespace)), fix.to_owned()),
        is_sure: index.has("IngressClass") && index.apart().is_none_or(|apart| !apart.has("IngressClass")),
        filtering,
    })
}

/// How the names start of the controllers whose pods lblab would recognise.
const CONTROLLERS: [&str; 5] = ["k8s.io/", "traefik.io/", "nginx.org/", "haproxy.org/", "haproxy-ingress.github.io/"];
