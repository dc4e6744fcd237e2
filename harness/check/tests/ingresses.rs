//! What is known of each ingress.

use serde_json::{Value, json};

use super::support::*;

/// With these annotations on its Service, and PROXY on or off at the ingress.
type Install = fn(Value, bool) -> Vec<Value>;

const INSTALLS: [(&str, Install); 13] = [
    ("ingress-nginx", |annotations, on| {
        vec![service(annotations, &SAME), nginx(""), config_map("edge", json!({"use-proxy-protocol": on.to_string()}))]
    }),
    ("Traefik", |annotations, on| {
        let flags = "--entryPoints.web.proxyProtocol.insecure --entryPoints.websecure.proxyProtocol.insecure";
        vec![service(annotations, &WEB), traefik(if on { flags } else { "" })]
    }),
    ("HAProxy Kubernetes Ingress", |annotations, on| {
        let controller = deployment("haproxytech/kubernetes-ingress:3", "--configmap=edge/edge");
        let keys = json!({"proxy-protocol": on.then_some("10.0.0.0/8, 192.0.2.1")});
        vec![service(annotations, &[(80, 8080), (443, 8443)]), controller, config_map("edge", keys)]
    }),
    ("HAProxy Ingress", |annotations, on| {
        let controller = deployment("example.test/jcmoraisjr/haproxy-ingress:v0", "--configmap=edge/edge");
        vec![service(annotations, &SAME), controller, config_map("edge", json!({"use-proxy-protocol": on.to_string()}))]
    }),
    ("F5 NGINX", |annotations, on| {
        let keys = json!({"proxy-protocol": on.to_string(), "real-ip-header": "proxy_protocol", "set-real-ip-from": "0.0.0.0/0"});
        vec![service(annotations, &SAME), deployment("mirror", "-nginx-configmaps edge/edge"), config_map("edge", keys)]
    }),
    ("Contour", |annotations, on| {
        let contour = deployment("projectcontour/contour", &format!("serve --use-proxy-protocol={on}"));
        vec![
            service(annotations, &[(80, 8080), (443, 8443)]),
            deployment("projectcontour/contour", "bootstrap /config/envoy.json --xds-address=xds"),
            object("Service", "xds", json!({"selector": {"app": "xds"}, "ports": [{"port": 8001}]})),
            named(contour, "xds"),
        ]
    }),
    ("Contour", |annotations, on| {
        let settings = json!({"runtimeSettings": {"envoy": {"listener": {"useProxyProtocol": on}}}});
        let class = gateway_class("projectcontour.io/gateway-controller", "ContourDeployment");
        vec![gateway("class", annotations), class, object("ContourDeployment", "settings", settings)]
    }),
    ("Envoy Gateway", |annotations, on| {
        let policy = json!({"targetRefs": [{"kind": "Gateway", "name": "public"}], "enableProxyProtocol": on});
        let proxy = json!({"provider": {"kubernetes": {"envoyService": {"annotations": annotations}}}});
        vec![
            gateway("class", Value::Null),
            gateway_class(ENVOY, "EnvoyProxy"),
            object("EnvoyProxy", "settings", proxy),
            object("ClientTrafficPolicy", "client", policy),
        ]
    }),
    ("Istio", |annotations, on| {
        let config = json!({"proxy.istio.io/config": on.then_some("gatewayTopology:\n  proxyProtocol: {}\n")});
        let pod = with(
            deployment("istio/proxyv2", "proxy router"),
            json!({"spec": {"template": {"metadata": {"annotations": config}}}}),
        );
        vec![service(annotations, &[(80, 8080), (443, 8443)]), pod]
    }),
    ("Istio", |annotations, on| {
        let patch = json!({"applyTo": "LISTENER_FILTER", "patch": {"value": {"name": "proxy_protocol"}}});
        let selector = json!({"labels": {"istio.io/gateway-name": if on { "public" } else { "other" }}});
        let filter = object("EnvoyFilter", "header", json!({"workloadSelector": selector, "configPatches": [patch]}));
        let without_status =
            config_map("overlay", json!({"service": "spec: {ports: [{port: 15021, $patch: delete}]}"}));
        let parameters = json!({"spec": {"infrastructure": {"parametersRef": {"group": "", "kind": "ConfigMap", "name": "overlay"}}}});
        vec![with(gateway("istio", annotations), parameters), filter, without_status]
    }),
    ("NGINX Gateway Fabric", |annotations, on| {
        let rewrite = json!({"mode": "ProxyProtocol", "trustedAddresses": [{"type": "CIDR", "value": "10.0.0.0/8"}]});
        let proxy = object("NginxProxy", "settings", json!({"rewriteClientIP": on.then_some(rewrite)}));
        vec![
            gateway("class", annotations),
            gateway_class("gateway.nginx.org/nginx-gateway-controller", "NginxProxy"),
            proxy,
        ]
    }),
    ("Cilium", |annotations, on| {
        let shared = json!({"metadata": {"labels": {"cilium.io/ingress": "true"}}, "spec": {"selector": null}});
        let keys = json!({"enable-ingress-proxy-protocol": on.to_string()});
        vec![with(service(annotations, &SAME), shared), config_map("cilium-config", keys)]
    }),
    ("Cilium", |annotations, on| {
        vec![
            gateway("cilium", annotations),
            config_map("cilium-config", json!({"enable-gateway-api-proxy-protocol": on.to_string()})),
        ]
    }),
];

#[test]
fn each_ingress_is_named_and_held_to_the_balancers_header() {
    for (name, install) in INSTALLS {
        let judged = |balancer: bool, ingress: bool| verdict(&install(hetzner(balancer), ingress), "");
        let alone = if name == "Traefik" { "warning client-address-lost" } else { "error proxy-not-sent" };
        let found = [judged(true, false), judged(false, true), judged(true, true), judged(false, false)];
        assert_eq!(found, ["error proxy-not-expected", alone, "", ""], "{name}");
        let report = check(&stream(&install(hetzner(true), true)), "--format json").json();
        assert_eq!(report["services"][0]["listeners"][0]["ingress"], name);
    }
}

#[test]
fn the_manual_has_a_row_for_each_ingress() {
    for (name, _) in INSTALLS {
        assert!(include_str!("../../../docs/ingresses.md").contains(&format!("\n| {name} |")), "{name}");
    }
}

#[test]
fn an_unknown_ingress_is_a_warning_where_the_verdict_depends_on_it() {
    for (sends_proxy, port, expected) in
        [(true, 5432, "warning unknown-ingress"), (false, 443, "warning unknown-ingress"), (false, 5432, "")]
    {
        assert_eq!(verdict(&[service(hetzner(sends_proxy), &[(port, port)]), deployment("other", "")], ""), expected);
    }
    let unfilled = config_map("edge", json!({"use-proxy-protocol": "${PROXY}"}));
    assert_eq!(verdict(&[service(hetzner(true), &SAME), nginx(""), unfilled], ""), "warning unknown-ingress");
    assert_eq!(verdict(&[service(hetzner(false), &[(80, 9000)]), traefik("")], ""), "error port-not-served");
}

#[test]
fn an_ingress_that_gets_its_own_service_from_cilium_is_named() {
    for (mode, is_named) in [("dedicated", true), ("shared", false)] {
        let route = ingress("shop", json!({"ingressClassName": "cilium"}));
        let ran = check(&stream(&[route, config_map("cilium-config", json!({"ingress-default-lb-mode": mode}))]), "");
        assert_eq!(ran.exits(4).out.contains("Ingress edge/shop not checked"), is_named);
    }
}

#[test]
fn every_workload_behind_a_service_is_judged() {
    let reads = traefik("--entryPoints.web.proxyProtocol.insecure");
    let canary = with(traefik(""), json!({"metadata": {"name": "canary"}}));
    assert_eq!(verdict(&[service(hetzner(true), &WEB[..1]), reads, canary], ""), "error proxy-not-expected");
}

#[test]
fn moved_ports_and_tcp_services_are_followed() {
    let on = config_map("edge", json!({"use-proxy-protocol": "true"}));
    let controller = nginx("--http-port 8080 --https-port=8443 --tcp-services-configmap=edge/tcp");
    for (entry, expected) in [
        ("git/git:22", "error proxy-not-expected"),
        ("git/git:22::PROXY", "error proxy-not-expected"),
        ("git/git:22:PROXY", ""),
    ] {
        let service = service(hetzner(true), &[(80, 8080), (443, 8443), (22, 22)]);
        assert_eq!(
            verdict(&[service, controller.clone(), on.clone(), config_map("tcp", json!({"22": entry}))], ""),
            expected
        );
    }
}

#[test]
fn the_nodes_subnet_lets_trusted_ranges_be_judged() {
    let objects = [
        service(hetzner(true), &WEB[..1]),
        traefik("--entryPoints.web.proxyProtocol.trustedIPs=10.0.0.0/25,10.0.0.128/25"),
    ];
    for (options, expected) in [
        ("", ""),
        ("--node-subnet 10.0.0.0/24", ""),
        ("--node-subnet 10.0.0.0/16", "warning proxy-untrusted"),
        ("--node-subnet 10.0.0.0/24 --node-subnet 10.1.0.0/24", "warning proxy-untrusted"),
        ("--node-subnet 172.16.0.0/16", "error proxy-untrusted"),
    ] {
        assert_eq!(verdict(&objects, options), expected, "{options}");
    }
    check(&stream(&objects), "").says("--node-subnet");
    let repeated =
        ["10.0.0.0/8", "192.0.2.0/24"].map(|range| format!("--entryPoints.web.proxyProtocol.trustedIPs={range}"));
    assert_eq!(
        verdict(&[objects[0].clone(), traefik(&repeated.join(" "))], "--node-subnet 10.0.0.0/24"),
        "error proxy-untrusted"
    );
}

#[test]
fn an_ingress_that_wants_the_clients_address_is_told_when_it_will_not_get_it() {
    let local = |service: Value| with(service, json!({"spec": {"externalTrafficPolicy": "Local"}}));
    let http = with(hetzner(false), json!({"load-balancer.hetzner.cloud/protocol": "http"}));
    let (filter, forwarded) =
        (json!({"whitelist-source-range": "192.0.2.0/24"}), json!({"use-forwarded-headers": "true"}));
    for (service, keys, expected) in [
        (service(hetzner(false), &SAME), &filter, "warning client-address-lost"),
        (local(service(hetzner(false), &SAME)), &forwarded, "warning client-address-lost"),
        (service(azure("tcp", "/"), &SAME), &filter, "warning client-address-lost"),
        (local(service(azure("http", "/healthz"), &SAME)), &filter, ""),
        (service(http, &SAME[..1]), &forwarded, ""),
    ] {
        assert_eq!(
            verdict(&[service, nginx("--shutdown-grace-period=15"), config_map("edge", keys.clone())], ""),
            expected
        );
    }
}

#[test]
fn a_snippet_that_turns_proxy_on_leaves_haproxy_unknown() {
    for (image, key, ports) in [
        ("haproxytech/kubernetes-ingress", "frontend-config-snippet", [(80, 8080), (443, 8443)]),
        ("jcmoraisjr/haproxy-ingress", "config-frontend", SAME),
    ] {
        for (snippet, sends_proxy, expected) in [
            ("tcp-request connection expect-proxy layer4", true, "warning unknown-ingress"),
            ("option dontlognull\r\nbind :9443 accept-proxy\r\n", false, "warning unknown-ingress"),
            ("option dontlognull # not accept-proxy", false, ""),
        ] {
            let (controller, keys) = (deployment(image, "--configmap=edge/edge"), json!({key: snippet}));
            let objects = [service(hetzner(sends_proxy), &ports), controller, config_map("edge", keys)];
            assert_eq!(verdict(&objects, ""), expected, "{image}: {snippet}");
        }
    }
}

#[test]
fn a_probe_is_held_to_the_ingresss_terms_for_tls() {
    let probed =
        |objects: &[Value]| check(&stream(&[&[service(azure("https", "/healthz"), &SAME[1..])], objects].concat()), "");
    probed(&[nginx(""), config_map("edge", json!({"ssl-protocols": "TLSv1.2 TLSv1.3"}))]).exits(0);
    probed(&[nginx(""), config_map("edge", json!({"ssl-protocols": "TLSv1.3"}))]).exits(1).says("offers only TLS 1.2");
    probed(&[deployment("nginx/nginx-ingress:5", "")]).exits(1).says("sends no server name");
    let haproxy = deployment("haproxytech/kubernetes-ingress", "--configmap=edge/edge --https-bind-port=443");
    probed(&[haproxy.clone(), config_map("edge", json!({"client-ca": "edge/ca"}))])
        .exits(1)
        .says("no client certificate");
    probed(&[haproxy, config_map("edge", json!({"client-ca": "edge/ca", "client-crt-optional": "true"}))]).exits(0);
}

#[test]
fn only_a_route_of_its_own_class_and_path_may_answer_a_probe() {
    for (class, path, expected) in [
        ("nginx", "/", "warning probe-not-judged"),
        ("nginx", "/shop", "error probe-will-fail"),
        ("other", "/", "error probe-will-fail"),
    ] {
        let backend = json!({"service": {"name": "a", "port": {"number": 80}}});
        let paths = json!([{"path": path, "pathType": "Prefix", "backend": backend}]);
        let route = object("Ingress", "any", json!({"rules": [{"http": {"paths": paths}}]}));
        let route = annotated(route, json!({"kubernetes.io/ingress.class": class}));
        assert_eq!(
            verdict(&[service(azure("http", "/"), &SAME[..1]), nginx(""), config_map("edge", json!({})), route], ""),
            expected
        );
    }
}

#[test]
fn no_error_rests_on_what_is_not_simulated() {
    let nginx_behind = |annotations: Value, ports: &[(u16, u16)]| {
        verdict(&[service(annotations, ports), nginx(""), config_map("edge", json!({}))], "")
    };
    let aws = |name: &str| json!({format!("service.beta.kubernetes.io/aws-load-balancer-{name}"): "a"});
    assert_eq!(nginx_behind(aws("ssl-cert"), &[(443, 80)]), "warning not-simulated, warning tls-to-plain-port");
    assert_eq!(nginx_behind(aws("ip-address-type"), &[(443, 80)]), "error tls-to-plain-port, warning not-simulated");
    let own_certificate = json!({"loadbalancer.openstack.org/default-tls-container-ref": "a"});
    assert_eq!(nginx_behind(own_certificate, &[(443, 80)]), "warning not-simulated, warning tls-to-plain-port");
    assert_eq!(
        nginx_behind(with(hetzner(false), json!({"load-balancer.hetzner.cloud/http-sticky-sessions": "maybe"})), &SAME),
        "error rejected-value"
    );
}
