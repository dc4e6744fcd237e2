//! The cloud controller's own version and settings, from flags or from the input.

use serde_json::{Value, json};

use super::support::*;

fn controller(image: &str, environment: Value) -> Value {
    let variables: Vec<Value> =
        environment.as_object().unwrap().iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    named(running(json!({"image": image, "env": variables})), "cloud")
}

fn behind_nginx(annotations: Value, reads_proxy: bool) -> Vec<Value> {
    vec![
        service(annotations, &SAME),
        nginx(""),
        config_map("edge", json!({"use-proxy-protocol": reads_proxy.to_string()})),
    ]
}

fn and(objects: &[Value], more: Value) -> Vec<Value> {
    [objects, &[more]].concat()
}

const HETZNER: &str = "example.test/hcloud-cloud-controller-manager";
const PROXY: &str = "HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL";

#[test]
fn hetzners_default_for_proxy_counts_as_far_as_the_version_reads_it() {
    let objects = behind_nginx(json!({"load-balancer.hetzner.cloud/location": "fsn1"}), true);
    let with_version =
        |version: &str| and(&objects, controller(&format!("{HETZNER}:{version}"), json!({PROXY: "true"})));
    assert_eq!(verdict(&objects, ""), "error proxy-not-sent");
    assert_eq!(verdict(&objects, &format!("--controller-env {PROXY}=true")), "");
    assert_eq!(verdict(&with_version("v1.29.1"), ""), "");
    assert_eq!(verdict(&with_version("v1.29.0"), ""), "error proxy-hairpin");
    assert_eq!(verdict(&with_version("v1.28.0"), ""), "error proxy-not-sent");
    assert_eq!(verdict(&with_version("v1.28.0"), "--controller v1.35.0"), "");
    assert_eq!(verdict(&with_version("v1.35.0"), &format!("--controller-env {PROXY}=false")), "error proxy-not-sent");
}

#[test]
fn a_missing_location_or_network_is_an_error_only_where_the_controller_is_known_to_have_none() {
    let objects = behind_nginx(json!({"load-balancer.hetzner.cloud/use-private-ip": "true"}), false);
    let with = |environment: Value| verdict(&and(&objects, controller(HETZNER, environment)), "");
    assert_eq!(verdict(&objects, ""), "warning missing-location");
    assert_eq!(with(json!({})), "error missing-location");
    assert_eq!(with(json!({"HCLOUD_LOAD_BALANCERS_NETWORK_ZONE": "eu-central"})), "error rejected-value");
    assert_eq!(with(json!({"HCLOUD_LOAD_BALANCERS_LOCATION": "fsn1", "HCLOUD_NETWORK": "$(FROM_A_SECRET)"})), "");
}

#[test]
fn settings_that_cannot_be_read_leave_the_service_unchecked() {
    let objects = behind_nginx(hetzner(true), true);
    let unreadable = and(&objects, controller(HETZNER, json!({PROXY: "${PROXY}"})));
    check(&stream(&unreadable), "").exits(4).says("the settings of cloud cannot be read");
    check(&stream(&unreadable), &format!("--controller-env {PROXY}=true")).exits(0);
    check(&stream(&objects), "--controller-env HCLOUD_ENDPOINT=http://127.0.0.1:1")
        .exits(2)
        .says("knows no controller that reads the variable");
    check(&stream(&objects), "--controller-env DEFAULT_LB_TYPE=regional").exits(2).says("takes only REGIONAL or");
}

#[test]
fn digitaloceans_default_type_counts() {
    let prefix = "service.beta.kubernetes.io/do-loadbalancer";
    let annotations =
        json!({format!("{prefix}-enable-proxy-protocol"): "true", format!("{prefix}-hostname"): "lb.test"});
    let objects = behind_nginx(annotations, true);
    let own = controller(
        "example.test/digitalocean-cloud-controller-manager:v0.1.68",
        json!({"DEFAULT_LB_TYPE": "REGIONAL"}),
    );
    assert_eq!(verdict(&objects, ""), "warning proxy-unsupported");
    assert_eq!(verdict(&and(&objects, own), ""), "");
}

#[test]
fn azures_shared_probe_is_read_from_a_flag_or_its_secret() {
    let objects = behind_nginx(azure("http", "/"), false);
    let config = json!({"cloud-config": r#"{"clusterServiceLoadBalancerHealthProbeMode": "shared"}"#});
    let secret = json!({"kind": "Secret", "metadata": {"name": "azure-cloud-provider"}, "stringData": config});
    assert_eq!(verdict(&objects, ""), "error probe-will-fail");
    assert_eq!(verdict(&objects, "--shared-health-probe"), "warning ignored-value");
    assert_eq!(verdict(&and(&objects, secret), ""), "warning ignored-value");
}

#[test]
fn on_aws_an_error_is_hard_where_both_controllers_have_it_or_the_controller_is_known() {
    let mut objects = behind_nginx(json!({"service.beta.kubernetes.io/aws-load-balancer-proxy-protocol": "*"}), true);
    objects[0]["spec"]["externalTrafficPolicy"] = "Local".into();
    assert_eq!(verdict(&objects, ""), "warning probe-gets-proxy");
    assert_eq!(verdict(&objects, "--aws-controller built-in"), "");
    let installed = controller("example.test/eks/aws-load-balancer-controller:v2", json!({}));
    assert_eq!(verdict(&and(&objects, installed), ""), "error probe-gets-proxy");
    assert_eq!(verdict(&behind_nginx(json!({}), true), "--provider aws"), "error proxy-not-sent");

    objects[0]["spec"]["loadBalancerClass"] = "service.k8s.aws/nlb".into();
    check(&stream(&objects), "--provider hetzner").exits(4).says("assigns it to a controller other than");
}

#[test]
fn a_version_without_effect_is_said_to_be_so() {
    let input = stream(&behind_nginx(json!({}), false));
    check(&input, "--provider brightbox --controller v1.0.0")
        .says("the controller's version has no effect on brightbox");
    check(&input, "--provider hetzner --controller v9.0.0").says("lblab knows the controller of hetzner up to v1.35.0");
    assert_eq!(check(&input, "--provider hetzner --controller v1.20.0").err, "");
}

#[test]
fn a_probe_of_a_port_of_the_node_follows_a_host_port() {
    let annotations =
        with(azure("http", "/healthz"), json!({"service.beta.kubernetes.io/port_80_health-probe_port": "9254"}));
    let with_ports = |ports: Value| {
        let mut objects = behind_nginx(annotations.clone(), false);
        objects[0] = service(annotations.clone(), &SAME[..1]);
        objects[1]["spec"]["template"]["spec"]["containers"][0]["ports"] = ports;
        verdict(&objects, "")
    };
    assert_eq!(with_ports(json!([{"containerPort": 10254, "hostPort": 9254}])), "");
    assert_eq!(with_ports(json!([{"containerPort": 443, "hostPort": 9254}])), "error probe-will-fail");
    assert_eq!(with_ports(json!([{"containerPort": 9254}])), "warning probe-will-fail");
    assert_eq!(with_ports(json!([])), "warning probe-not-judged");
}
