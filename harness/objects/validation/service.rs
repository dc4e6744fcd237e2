//! The rules for a Service.

use serde_json::{Value, json};

use super::written::{LABEL, PROTOCOLS, Written};
use super::{MISSING, labels};
use crate::objects::names::is_label;
use crate::support::json::{items, text};

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        // A Service with a uid comes from a cluster, which has allowed its name and its ports.
        "core.Service" if written.field("metadata")["uid"].is_null() => {
            of_node_ports(written);
            let starts_with_digit =
                text(&written.field("metadata")["name"]).starts_with(|sign: char| sign.is_ascii_digit());
            let cause = "has a name that starts with a digit, which needs Kubernetes 1.36. If your cluster has that version or a later one, waive this finding";
            written.refuse_if(starts_with_digit, "metadata", cause);
        }
        "core.ServiceSpec" => {
            written.choice("externalTrafficPolicy", &["Cluster", "Local"]);
            written.choice("internalTrafficPolicy", &["Cluster", "Local"]);
            written.choice("ipFamilies", &["IPv4", "IPv6"]);
            written.address("externalIPs");
            written.range("loadBalancerSourceRanges");
            labels::of_map(written, "selector");
            labels::of_key(written, "loadBalancerClass");
            written.choice("sessionAffinity", &["None", "ClientIP"]);
            written.choice("ipFamilyPolicy", &["SingleStack", "PreferDualStack", "RequireDualStack"]);
            let is_single = written.field("ipFamilyPolicy") == "SingleStack";
            let has_two = items(written.field("ipFamilies")).count() > 1;
            written.refuse_if(is_single && has_two, "ipFamilies", "has two families, and the policy is SingleStack");
            of_ports(written);
            written.text_or("type", "ClusterIP").into_iter().for_each(|kind| of_type(kind, written));
        }
        "core.ClientIPConfig" => written.between("timeoutSeconds", 1..=86400),
        "core.ServicePort" => {
            written.port("port");
            if written.is_set("targetPort") {
                written.port_or_name("targetPort");
            }
            written.choice("protocol", PROTOCOLS);
            labels::of_key(written, "appProtocol");
            written.demand("name", LABEL, is_label);
        }
        _ => {}
    }
}

fn of_node_ports(service: &Written<'_>) {
    let spec = service.field("spec");
    let numbers = items(&spec["ports"]).map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]);
    for number in numbers.filter_map(Value::as_i64).filter(|number| !matches!(number, 0 | 30000..=32767)) {
        let cause = format!(
            "has the node port {number}, which is outside the default range of 30000 to 32767. \
             If your API server has another --service-node-port-range, waive this finding"
        );
        service.refuse_if(true, "spec", &cause);
    }
}

fn of_ports(spec: &Written<'_>) {
    let ports = || items(spec.field("ports"));
    let lacks_a_name = ports().count() > 1 && ports().any(|port| text(&port["name"]).is_empty());
    spec.refuse_if(lacks_a_name, "ports", "has several ports, so each needs a name");
    spec.distinct_names("ports");
    for key in ["port", "nodePort"] {
        spec.distinct("ports", key, |port| {
            let number = port[key].as_i64().filter(|number| *number != 0)?;
            Some(json!([number, port["protocol"].as_str().unwrap_or("TCP")]))
        });
    }
}

fn of_type(kind: &str, spec: &Written<'_>) {
    let address = spec.text_or("clusterIP", text(&spec.field("clusterIPs")[0]));
    let may_be_headless = address.is_none_or(|address| address == "None");
    spec.refuse_if(!spec.is_set("ports") && !may_be_headless && kind != "ExternalName", "ports", MISSING);
    match kind {
        "LoadBalancer" | "NodePort" => {
            spec.refuse_if(address == Some("None"), "clusterIP", &format!("cannot be None for the type {kind}"));
        }
        "ClusterIP" => {
            let has_node_port =
                items(spec.field("ports")).any(|port| port["nodePort"].as_i64().is_some_and(|it| it > 0));
            spec.refuse_if(has_node_port, "ports", "cannot have a nodePort for the type ClusterIP");
            let has_idle_policy = spec.is_set("externalTrafficPolicy") && !spec.is_set("externalIPs");
            spec.refuse_if(has_idle_policy, "externalTrafficPolicy", "cannot be set for the type ClusterIP");
        }
        _ => {}
    }
    for key in ["loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"] {
        spec.refuse_if(spec.is_set(key) && kind != "LoadBalancer", key, "needs the type LoadBalancer");
    }
    let may_be_probed = kind == "LoadBalancer" && spec.text_or("externalTrafficPolicy", "Cluster") != Some("Cluster");
    let cause = "needs the type LoadBalancer and the externalTrafficPolicy Local";
    spec.refuse_if(spec.is_set("healthCheckNodePort") && !may_be_probed, "healthCheckNodePort", cause);
}
