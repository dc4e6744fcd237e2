//! Routes that no judged ingress takes. Something that lblab has not judged may serve such a route, or nothing does.

use super::balancer::BalancedService;
use super::context::CheckContext;
use crate::check::ingress::{Class, Ingress, Program};
use crate::objects::gateway::{ParentRef, Route};
use crate::objects::{Gap, IngressObject, Manifest, Subject};
use crate::support::json::strings;
use crate::support::shortened;

/// Without any ingress, the cluster has one gap for all of its routes.
pub fn untaken(fronts: &[BalancedService<'_>], context: &CheckContext<'_, '_>) -> Vec<Gap> {
    let ingresses =
        Vec::from_iter(fronts.iter().flat_map(|front| &front.behind).filter_map(|one| one.ingress.as_ref().ok()));
    if ingresses.is_empty() {
        return Vec::new();
    }
    let gap = |route: &Manifest, reason: String| Gap::object(Subject::Edge, route, reason).in_edge(true);
    let index = context.index;
    let by_class = index.ingresses().filter_map(|route| Some(gap(route, by_class(route, &ingresses, context)?)));
    let by_parent = index.http_routes().filter_map(|route| Some(gap(route, by_parent(route, context)?)));
    let by_entry_point =
        index.all("IngressRoute").filter_map(|route| Some(gap(route, by_entry_point(route, &ingresses)?)));
    by_class.chain(by_parent).chain(by_entry_point).collect()
}

fn by_class(route: &IngressObject, ingresses: &[&Ingress<'_>], context: &CheckContext<'_, '_>) -> Option<String> {
    let class = Class::of(route);
    // A class that the input lacks has its own finding or gap.
    let is_lacking = matches!(class, Class::Named(name) if context.index.find("IngressClass", None, name).is_none());
    if is_lacking || ingresses.iter().any(|one| one.takes(class, route.namespace(), context.index) != Some(false)) {
        return None;
    }
    Some(format!("no ingress that was judged takes {}", class.describe(route.namespace())))
}

/// A parent of another kind, such as a mesh's Service, is not followed.
fn by_parent(route: &Route, context: &CheckContext<'_, '_>) -> Option<String> {
    let is_absent = |parent: &ParentRef| {
        let namespace = parent.namespace.as_deref().or(route.namespace());
        let mut indexes = [context.index].into_iter().chain(context.index.apart());
        parent.kind() == "Gateway" && indexes.all(|index| index.find("Gateway", namespace, &parent.name).is_none())
    };
    let parents = &route.spec.parent_refs;
    let first = parents.first().filter(|_| parents.iter().all(is_absent))?;
    Some(format!("its Gateway {} is not in what was judged with it", shortened(&first.name)))
}

fn by_entry_point(route: &Manifest, ingresses: &[&Ingress<'_>]) -> Option<String> {
    let wanted: Vec<&str> = strings(&route.object["spec"]["entryPoints"]).collect();
    let mut sockets = ingresses.iter().filter(|one| one.program == Program::Traefik).flat_map(|one| &one.sockets);
    let is_taken =
        sockets.any(|socket| wanted.is_empty() || wanted.iter().any(|name| name.eq_ignore_ascii_case(&socket.name)));
    let what = if wanted.is_empty() {
        "takes it".to_owned()
    } else {
        format!("has the entry point {}", shortened(&wanted.join(" or ")))
    };
    (!is_taken).then(|| format!("no Traefik that was judged {what}"))
}
