//! The rules for a workload and its pods.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::labels;
use super::written::{LABEL, PROTOCOLS, Written, known};
use crate::objects::Labels;
use crate::objects::names::is_label;
use crate::objects::selector::selects;
use crate::support::json::{is_placeholder, items, pairs, scalar};
use crate::support::shortened;

pub fn rules(type_name: &str, written: &Written<'_>) {
    let is_zero = |amount: &Value| *amount == 0 || *amount == "0%";
    match type_name {
        "apps.DeploymentSpec" | "apps.DaemonSetSpec" | "apps.StatefulSetSpec" => {
            if type_name == "apps.DeploymentSpec" {
                of_deadline(written);
            }
            written.not_negative("replicas");
            written.not_negative("minReadySeconds");
            labels::of_selector(written, "selector");
            of_selector(written);
            of_template(written);
        }
        "apps.DeploymentStrategy" => {
            written.choice("type", &["RollingUpdate", "Recreate"]);
            let recreates = written.field("type") == "Recreate";
            written.refuse_if(
                recreates && written.is_set("rollingUpdate"),
                "rollingUpdate",
                "cannot be set for Recreate",
            );
        }
        "apps.RollingUpdateDeployment" => {
            written.not_negative("maxSurge");
            written.not_negative("maxUnavailable");
            let cannot_roll = is_zero(written.field("maxSurge")) && is_zero(written.field("maxUnavailable"));
            written.refuse_if(cannot_roll, "maxUnavailable", "cannot be 0 while maxSurge is 0");
        }
        "apps.DaemonSetUpdateStrategy" if written.text_or("type", "RollingUpdate") == Some("RollingUpdate") => {
            let [surge, unavailable] = ["maxSurge", "maxUnavailable"].map(|key| &written.field("rollingUpdate")[key]);
            let is_known = [surge, unavailable].iter().all(|amount| !amount.is_string() || known(amount).is_some());
            let is_refused = is_known && (surge.is_null() || is_zero(surge)) == is_zero(unavailable);
            let cause = "needs exactly one of maxSurge and maxUnavailable to be 0. By default they are 0 and 1";
            written.refuse_if(is_refused, "rollingUpdate", cause);
        }
        "core.PodSpec" => {
            written.distinct_names("containers");
            written.distinct_names("volumes");
            written.dns_name("serviceAccountName");
            written.choice("dnsPolicy", &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]);
            labels::of_map(written, "nodeSelector");
            let mut ports = items(written.field("containers")).flat_map(|container| items(&container["ports"]));
            let differs = |port: &Value| {
                port["hostPort"].as_i64().zip(port["containerPort"].as_i64()).is_some_and(|(a, b)| a != 0 && a != b)
            };
            let is_refused = *written.field("hostNetwork") == true && ports.any(differs);
            written.refuse_if(is_refused, "hostNetwork", "needs each hostPort to equal its containerPort");
        }
        "core.Container" => {
            written.choice("imagePullPolicy", &["Always", "IfNotPresent", "Never"]);
            written.demand("name", LABEL, is_label);
            written.distinct_names("ports");
            for probe in ["livenessProbe", "startupProbe"] {
                let is_refused = written.field(probe)["successThreshold"].as_i64().is_some_and(|count| count > 1);
                written.refuse_if(is_refused, probe, "must have a successThreshold of 1");
            }
            written.distinct("volumeMounts", "mountPath", |mount| known(&mount["mountPath"]).map(Value::from));
        }
        "core.ContainerPort" => {
            written.port("containerPort");
            written.choice("protocol", PROTOCOLS);
            written.between("hostPort", 0..=65535);
            written.port_name("name");
        }
        "core.HTTPGetAction" | "core.TCPSocketAction" => {
            written.port_or_name("port");
            written.choice("scheme", &["HTTP", "HTTPS"]);
        }
        "core.Toleration" => labels::of_toleration(written),
        "core.Volume" => written.demand("name", LABEL, is_label),
        "core.Probe" => {
            written.exactly_one(&["httpGet", "tcpSocket", "exec", "grpc"]);
            for key in
                ["initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"]
            {
                written.not_negative(key);
            }
        }
        "core.ResourceRequirements" => of_resources(written),
        _ => {}
    }
}

fn of_deadline(spec: &Written<'_>) {
    let deadline = spec.field("progressDeadlineSeconds");
    let deadline = if deadline.is_null() { Some(600) } else { deadline.as_i64() };
    let is_refused = spec.field("minReadySeconds").as_i64().zip(deadline).is_some_and(|(least, most)| least >= most);
    spec.refuse_if(is_refused, "minReadySeconds", "must be less than progressDeadlineSeconds, which is 600 by default");
}

/// A workload must select its own pods.
fn of_selector(spec: &Written<'_>) {
    let (selector, labels) = (spec.field("selector"), &spec.field("template")["metadata"]["labels"]);
    let Some(parsed) = LabelSelector::deserialize(selector).ok().filter(|_| selector.is_object()) else { return };
    let is_empty =
        parsed.match_labels.iter().all(Labels::is_empty) && parsed.match_expressions.iter().all(Vec::is_empty);
    spec.refuse_if(is_empty, "selector", "is empty");
    let has_variable = |one: &Value| one.to_string().contains('$') || pairs(one).any(|(_, text)| is_placeholder(text));
    if let Ok(parsed_labels) = Option::<Labels>::deserialize(labels)
        && ![selector, &selector["matchLabels"], labels].into_iter().any(has_variable)
    {
        let matches = selects(&parsed, &parsed_labels.unwrap_or_default()) == Some(true);
        spec.refuse_if(!matches, "selector", "does not match the labels of the pod template");
    }
}

fn of_template(spec: &Written<'_>) {
    let pod = &spec.field("template")["spec"];
    let stays_down = known(&pod["restartPolicy"]).is_some_and(|policy| !["", "Always"].contains(&policy));
    spec.refuse_if(stays_down, "template", "has a restartPolicy other than Always");

    let claims = items(spec.field("volumeClaimTemplates")).map(|claim| &claim["metadata"]);
    let volumes: Option<Vec<&str>> = items(&pod["volumes"]).chain(claims).map(|one| known(&one["name"])).collect();
    let Some(volumes) = volumes.filter(|_| !pod["volumes"].is_string()) else { return };
    let containers = items(&pod["containers"]).chain(items(&pod["initContainers"]));
    let mut mounted = containers.flat_map(|one| items(&one["volumeMounts"])).filter_map(|one| known(&one["name"]));
    if let Some(name) = mounted.find(|name| !volumes.contains(name)) {
        spec.refuse_if(true, "template", &format!("mounts the volume {}, and does not define it", shortened(name)));
    }
}

fn of_resources(resources: &Written<'_>) {
    for key in ["requests", "limits"] {
        resources.demand(key, "a quantity, such as 100m or 256Mi", |text| quantity(text).is_some());
    }
    let amount = |value: &Value| quantity(&scalar(value)?);
    for (name, request) in resources.field("requests").as_object().into_iter().flatten() {
        // Other units round differently.
        if amount(request).zip(amount(&resources.field("limits")[name])).is_some_and(|(a, b)| a > b * (1.0 + 1e-9)) {
            resources.refuse_if(true, "requests", &format!("asks for more {} than the limit", shortened(name)));
        }
    }
}

fn quantity(text: &str) -> Option<f64> {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?)(?:([KMGTPE])i|([numkMGTPE]))?$").expect("it is a constant")
    });
    let parts = QUANTITY.captures(text.trim())?;
    let power = |at: usize, units: &str| Some(units.find(parts.get(at)?.as_str())? as i32);
    let binary = power(2, "-KMGTPE").map(|power| 1024_f64.powi(power));
    let decimal = power(3, "num-kMGTPE").map(|power| 1000_f64.powi(power - 3));
    Some(parts[1].parse::<f64>().ok()? * binary.or(decimal).unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_unit_multiplies_its_number(number in 0..5000_u32) {
            for (unit, factor) in [("", 1.0), ("k", 1e3), ("Mi", 1_048_576.0), ("e2", 100.0), ("m", 1e-3)] {
                let read = quantity(&format!("{number}{unit}")).unwrap();
                prop_assert!((read - f64::from(number) * factor).abs() < 1e-6);
            }
            prop_assert_eq!(quantity(&format!("{number}MB")), None);
        }
    }
}
