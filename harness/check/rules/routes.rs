//! Ingress objects that no judged ingress takes.

use super::balancer::BalancedService;
use super::context::CheckContext;
use crate::check::ingress::Class;
use crate::objects::{Gap, IngressObject, Subject};

/// Something that lblab has not judged may serve such a route, or nothing does.
pub fn untaken(fronts: &[BalancedService<'_>], context: &CheckContext<'_, '_>) -> Vec<Gap> {
    let ingresses =
        Vec::from_iter(fronts.iter().flat_map(|front| &front.behind).filter_map(|one| one.ingress.as_ref().ok()));
    let gap = |route: &IngressObject| {
        let class = Class::of(route);
        // A class that the input lacks has its own finding or gap.
        let is_lacking =
            matches!(class, Class::Named(name) if context.index.find("IngressClass", None, name).is_none());
        if is_lacking || ingresses.iter().any(|one| one.takes(class, route.namespace(), context.index) != Some(false)) {
            return None;
        }
        let wanted =
            class.name().map_or("Ingress objects without a class".to_owned(), |name| format!("the class {name}"));
        let place = route.namespace().map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
        Some(
            Gap::object(Subject::Edge, route, format!("no ingress that was judged takes {wanted}{place}"))
                .in_edge(true),
        )
    };
    context.index.ingresses().filter(|_| !ingresses.is_empty()).filter_map(gap).collect()
}
