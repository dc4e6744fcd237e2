//! Carries a cluster's cert-manager over to the lab's: its version, and the values that a lab can follow.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::RESULTS;
use crate::check::{self, Report};
use crate::lab::topology::cluster::CertManager;
use crate::objects::{Inventory, Object};
use crate::support::rebase::rebase;

/// The values that the lab goes without, by their paths.
pub type Dropped = BTreeMap<String, Value>;

/// `None` if the cluster does not install it. The notes say what was not carried over.
pub fn of(inventory: &Inventory, report: &Report, notes: &mut Vec<String>) -> Option<(CertManager, Dropped)> {
    let found = report.cert_manager.as_ref()?;
    let version = found.version.as_ref().and_then(|version| version.parse().ok());
    if let Some(written) = found.version.as_ref().filter(|_| version.is_none()) {
        notes.push(format!("cert-manager ran in the lab's version, since {written} is not one exact version"));
    }
    let mut values = chart_values(inventory).unwrap_or_else(|| {
        let flags = found.flags.iter().filter(|flag| !flag.starts_with("--dns01-recursive")).cloned();
        Map::from_iter([("extraArgs".to_owned(), flags.collect())])
    });
    let dropped = drop_what_the_lab_sets(&mut values);
    if !dropped.is_empty() {
        notes.push(format!(
            "the lab's cert-manager ran without these values of yours: {}",
            Vec::from_iter(dropped.keys().cloned()).join(", ")
        ));
    }
    Some((CertManager { version, values }, dropped))
}

/// Whether it is an object of cert-manager's installation. An issuer in its chart's `extraObjects` is not.
pub fn is_part(object: &Object) -> bool {
    let is_of_chart = object.label("helm.sh/chart").is_some_and(|chart| chart.starts_with("cert-manager-v"))
        || object.label("app.kubernetes.io/instance") == Some("cert-manager")
            && object.label("app.kubernetes.io/component").is_some();
    object.group() != "cert-manager.io" && (is_of_chart || object.workload().is_some_and(|one| one.is_cert_manager()))
}

/// `None` unless the official chart installs it.
fn chart_values(inventory: &Inventory) -> Option<Map<String, Value>> {
    let values = match inventory.gaps.iter().find(|gap| check::CertManager::is_told_by(gap)) {
        Some(gap) => {
            gap.clues.values.iter().fold(Value::Object(Map::new()), |all, more| rebase(&Value::Null, more, &all))
        }
        None => {
            let workload = inventory.objects().find(|one| one.workload().is_some_and(|it| it.is_cert_manager()))?;
            RESULTS.release_of(workload).filter(|release| release.is_of_chart("cert-manager"))?.values()
        }
    };
    values.as_object().cloned()
}

/// Whether no change of that dropped value can keep cert-manager from working.
pub fn is_harmless(path: &str) -> bool {
    const KEYS: &str =
        "prometheus startupapicheck replicaCount podDisruptionBudget extraObjects topologySpreadConstraints";
    KEYS.split(' ').any(|key| path.ends_with(key))
}

fn drop_what_the_lab_sets(values: &mut Map<String, Value>) -> Dropped {
    const KEYS: &str = "crds installCRDs namespace nameOverride fullnameOverride startupapicheck prometheus extraObjects \
        nodeSelector affinity tolerations topologySpreadConstraints podDisruptionBudget priorityClassName \
        leaderElection networkPolicy dns01RecursiveNameservers dns01RecursiveNameserversOnly";
    // The lab's runs without leader election, so a second replica would do all the work again.
    let is_dropped = |key: &str, value: &Value| {
        KEYS.split_whitespace().any(|known| known == key) || (key == "replicaCount" && *value != 0)
    };
    let mut dropped = Dropped::new();
    values.retain(|key, value| {
        dropped.extend(is_dropped(key, value).then(|| (key.clone(), value.clone())));
        !is_dropped(key, value)
    });
    for part in ["global", "webhook", "cainjector"] {
        let own = values.get_mut(part).and_then(Value::as_object_mut).map(drop_what_the_lab_sets);
        dropped.extend(own.into_iter().flatten().map(|(key, value)| (format!("{part}.{key}"), value)));
    }
    if let Some(flags) = values.get_mut("extraArgs").and_then(Value::as_array_mut) {
        let asks_outside = |flag: &mut Value| flag.as_str().is_some_and(|flag| flag.starts_with("--dns01-recursive"));
        dropped.extend(flags.extract_if(.., asks_outside).map(|flag| (format!("extraArgs {flag}"), flag)));
    }
    values.retain(|_, value| {
        !value.as_object().is_some_and(Map::is_empty) && !value.as_array().is_some_and(Vec::is_empty)
    });
    dropped
}
