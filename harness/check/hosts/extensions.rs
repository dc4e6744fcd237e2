//! The filters and the policies that extend a route of Gateway API. Each may fail requests, and lblab judges none.

use std::collections::HashMap;

use super::trace::Trace;
use crate::check::hop::Hop;
use crate::objects::edge::is_routing_group;
use crate::objects::{Index, Manifest, may_be_one_namespace, targets};
use crate::support::json::{items, text};
use crate::support::shortened;

/// By the kind and the name of their targets.
pub struct Policies<'a>(HashMap<(&'a str, &'a str), Vec<&'a Manifest>>);

impl<'a> Policies<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        // The model of Envoy Gateway reads this kind.
        let mut kinds =
            Vec::from_iter(index.kinds().filter(|it| it.ends_with("Policy") && *it != "ClientTrafficPolicy"));
        kinds.sort_unstable();
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for policy in kinds.into_iter().flat_map(|kind| index.all(kind)).filter(|one| is_routing_group(one.group())) {
            for target in targets(policy) {
                by_target.entry((text(&target["kind"]), text(&target["name"]))).or_default().push(policy);
            }
        }
        Self(by_target)
    }

    pub fn note(&self, hop: Hop, target: &'a Manifest, trace: &mut Trace) {
        let attached = self.0.get(&(target.kind(), target.name())).into_iter().flatten();
        for policy in attached.filter(|policy| may_be_one_namespace(policy.namespace(), target.namespace())) {
            trace.give_up(hop, policy, format!("lblab does not check the {}", policy.title()));
        }
    }
}

pub fn note_filters(route: &Manifest, trace: &mut Trace) {
    let holders = items(&route.object["spec"]["rules"]).flat_map(|rule| items(&rule["backendRefs"]).chain([rule]));
    for filter in holders.flat_map(|holder| items(&holder["filters"])) {
        let named = &filter["extensionRef"];
        let what = match text(&filter["type"]) {
            "ExtensionRef" => shortened(&format!("{} {}", text(&named["kind"]), text(&named["name"]))),
            "ExternalAuth" => "ExternalAuth".to_owned(),
            _ => continue,
        };
        trace.give_up(Hop::Route, route, format!("lblab does not check the filter {what}"));
    }
}
