//! What an object's status says of its spec as it is now.
//!
//! Gateway API keeps conditions in the entries of a list too: a route has them for each parent, a policy for each
//! ancestor, and a Gateway for each listener.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::objects::reference::Reference;
use crate::objects::resources::Conditions;
use crate::support::json::{items, text};
use crate::support::wait::{hopeless, require};

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const LISTS: [&str; 3] = ["parents", "ancestors", "listeners"];

/// The object's own condition, if it has one of that type. Otherwise every entry must have the condition, and each
/// parent or listener of the spec must have an entry.
pub(super) fn ensure_condition(object: &Value, kind: &str, status: &str) -> Result<()> {
    ensure_current(object)?;
    let is_so = |all: &Conditions| all.current(kind, generation(object)).is_some_and(|one| one.status == status);
    let (own, entries) = (conditions(&object["status"])?, entries(object));
    if entries.is_empty() || own.current(kind, None).is_some() {
        return require!(is_so(&own), "{own}");
    }
    for parent in items(&object["spec"]["parentRefs"]) {
        let is_its = |entry: &&Value| is_same_parent(object, parent, &entry["parentRef"]);
        ensure!(entries.iter().any(is_its), "it has no status for the parent {}", describe(parent));
    }
    for listener in items(&object["spec"]["listeners"]) {
        let is_its = |entry: &&Value| entry["name"] == listener["name"];
        ensure!(entries.iter().any(is_its), "it has no status for the listener {}", describe(listener));
    }
    for entry in entries {
        let subject = entry.get("parentRef").or(entry.get("ancestorRef")).unwrap_or(entry);
        let its = conditions(entry)?;
        ensure!(is_so(&its), "for {}: {its}", describe(subject));
    }
    Ok(())
}

/// Neither the object nor any entry has the condition. A status that says nothing yet does not show that.
pub(super) fn ensure_no_condition(object: &Value, kind: &str, status: &str) -> Result<()> {
    ensure_current(object)?;
    let holders = entries(object).into_iter().chain([&object["status"]]);
    let lists: Vec<Conditions> = holders.map(conditions).collect::<Result<_>>()?;
    let all = Conditions(lists.into_iter().flat_map(|list| list.0).collect());
    ensure!(!all.0.is_empty(), "it has no conditions yet");
    let kinds = || all.0.iter().map(|one| one.kind.as_str());
    let is_misspelling_of = |its: &&str| strsim::damerau_levenshtein(&its.to_lowercase(), &kind.to_lowercase()) <= 1;
    if let Some(meant) = kinds().find(is_misspelling_of).filter(|_| kinds().all(|its| its != kind)) {
        bail!(hopeless(format!("it has no condition of the type {kind}; did you mean {meant}?")));
    }
    require!(!all.0.iter().any(|one| one.kind == kind && one.status == status), "{all}")
}

/// Those that a route names as its parents.
pub(super) fn gateways_of(route: &Value) -> impl Iterator<Item = Reference> {
    let parents = items(&route["spec"]["parentRefs"]);
    parents.filter(|parent| parent["kind"] == "Gateway" && parent["group"] == GATEWAY_API).map(|parent| {
        let namespace = parent["namespace"].as_str().unwrap_or(text(&route["metadata"]["namespace"]));
        let at = Reference::new("Gateway", namespace, text(&parent["name"]));
        Reference { api_version: Some(format!("{GATEWAY_API}/v1")), ..at }
    })
}

/// A controller says which generation it has seen in the status, or else in each condition, or not at all.
pub(super) fn ensure_current(object: &Value) -> Result<()> {
    let (status, mut entries) = (&object["status"], entries(object));
    if entries.is_empty() {
        // Entries for former parents alone show that no controller has seen the new ones.
        entries = LISTS.iter().flat_map(|list| items(&status[list])).collect();
    }
    let own = status["observedGeneration"].as_i64().or_else(|| observed(status));
    let oldest = entries.into_iter().filter_map(observed).chain(own).min();
    match oldest.zip(object["metadata"]["generation"].as_i64()) {
        Some((observed, now)) if observed < now => {
            bail!("its status is of generation {observed}, and its spec of {now}")
        }
        _ => Ok(()),
    }
}

/// The object with null in place of each condition that is of an earlier generation. The others keep their indexes.
pub(super) fn without_stale_conditions(object: &Value) -> Value {
    let (now, mut object) = (generation(object), object.clone());
    let clear = |holder: &mut Value| {
        for condition in holder.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            if condition["observedGeneration"].as_i64().zip(now).is_some_and(|(observed, now)| observed < now) {
                *condition = Value::Null;
            }
        }
    };
    if let Some(status) = object.get_mut("status") {
        clear(status);
        for list in LISTS {
            status.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(clear);
        }
    }
    object
}

/// The generation that conditions are held to. A pod's conditions keep the one at which each last changed.
fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64().filter(|_| object["kind"] != "Pod")
}

fn observed(holder: &Value) -> Option<i64> {
    items(&holder["conditions"]).filter_map(|condition| condition["observedGeneration"].as_i64()).max()
}

fn conditions(holder: &Value) -> Result<Conditions> {
    Ok(Option::deserialize(&holder["conditions"])?.unwrap_or_default())
}

/// Without those of parents that the spec no longer names. A controller that was removed leaves its entries for ever.
fn entries(object: &Value) -> Vec<&Value> {
    let is_named = |entry: &&Value| {
        let Some(parent) = entry.get("parentRef") else { return true };
        items(&object["spec"]["parentRefs"]).any(|written| is_same_parent(object, written, parent))
    };
    let all = LISTS.iter().flat_map(|list| items(&object["status"][list]));
    all.filter(|entry| entry["conditions"].is_array()).filter(is_named).collect()
}

/// A controller may fill in defaults, and may report on each listener of a parent that was named as a whole.
fn is_same_parent(route: &Value, written: &Value, reported: &Value) -> bool {
    let defaults = [
        ("group", GATEWAY_API),
        ("kind", "Gateway"),
        ("namespace", text(&route["metadata"]["namespace"])),
        ("name", ""),
    ];
    let is_equal = |(key, default): (&str, &str)| {
        written[key].as_str().unwrap_or(default) == reported[key].as_str().unwrap_or(default)
    };
    defaults.into_iter().all(is_equal)
        && ["sectionName", "port"].into_iter().all(|key| written[key].is_null() || written[key] == reported[key])
}

fn describe(subject: &Value) -> String {
    let name = text(&subject["name"]);
    subject["sectionName"].as_str().map_or(name.to_owned(), |section| format!("{name}/{section}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn accepted(status: &str, generation: u8) -> Value {
        json!([{"type": "Accepted", "status": status, "observedGeneration": generation}])
    }

    /// At generation 2.
    fn route(parents: &[&str], statuses: &[(&str, &str, u8)]) -> Value {
        let parents: Vec<Value> = parents.iter().map(|name| json!({"name": name})).collect();
        let entry = |(name, status, generation): &(&str, &str, u8)| {
            let parent = json!({"name": name, "kind": "Gateway", "namespace": "shop"});
            json!({"parentRef": parent, "conditions": accepted(status, *generation)})
        };
        json!({
            "metadata": {"generation": 2, "namespace": "shop"},
            "spec": {"parentRefs": parents},
            "status": {"parents": statuses.iter().map(entry).collect::<Vec<_>>()},
        })
    }

    #[test]
    fn a_status_from_before_the_last_change_is_stale() {
        let is_current =
            |status: Value| ensure_current(&json!({"metadata": {"generation": 2}, "status": status})).is_ok();
        let ready = |at: u8| json!({"conditions": accepted("True", at)});
        assert!(is_current(ready(2)) && is_current(json!({"observedGeneration": 2})) && is_current(json!({})));
        assert!(!is_current(ready(1)) && !is_current(json!({"observedGeneration": 1})));
        assert!(is_current(json!({"ancestors": [ready(2)]})) && !is_current(json!({"listeners": [ready(1)]})));
    }

    #[test]
    fn a_former_parents_entry_is_no_evidence_and_no_obstacle() {
        assert!(ensure_current(&route(&["new"], &[("old", "True", 1)])).is_err());
        let moved = route(&["new"], &[("old", "False", 1), ("new", "True", 2)]);
        ensure_condition(&moved, "Accepted", "True").unwrap();
        let parents = &without_stale_conditions(&moved)["status"]["parents"];
        assert_eq!((&parents[0]["conditions"], &parents[1]["conditions"]), (&json!([null]), &accepted("True", 2)));
    }

    #[test]
    fn a_gateways_own_condition_comes_before_its_listeners() {
        let resolved = |name: &str, status: &str| json!({"name": name, "conditions": [{"type": "ResolvedRefs", "status": status}]});
        let gateway = json!({"status": {
            "conditions": accepted("True", 1),
            "listeners": [resolved("web", "True"), resolved("tls", "False")],
        }});
        ensure_condition(&gateway, "Accepted", "True").unwrap();
        let error = ensure_condition(&gateway, "ResolvedRefs", "True").unwrap_err();
        assert_eq!(error.to_string(), "for tls: ResolvedRefs=False ()");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_route_has_a_condition_only_if_every_parent_says_so_now(
            reports in prop::collection::vec(prop::option::weighted(0.8, (any::<bool>(), 1..=2u8)), 1..=3),
        ) {
            let names = &["a", "b", "c"][..reports.len()];
            let statuses: Vec<_> = names
                .iter()
                .zip(&reports)
                .filter_map(|(name, report)| report.map(|(is_true, at)| (*name, if is_true { "True" } else { "False" }, at)))
                .collect();
            let is_accepted = ensure_condition(&route(names, &statuses), "Accepted", "True").is_ok();
            prop_assert_eq!(is_accepted, reports.iter().all(|report| *report == Some((true, 2))));
        }
    }
}
