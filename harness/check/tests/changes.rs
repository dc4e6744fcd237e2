//! What `--from` makes of two states of a cluster.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::support::*;
use crate::check::{Comparison, Options, Origin, brought_by, check_states};
use crate::objects::{Inventory, Manifest, Set};
use crate::support::Text;

fn inventory(file: &str, sets: &[(Option<&str>, &[Value])]) -> Inventory {
    let set = |(name, objects): &(Option<&str>, &[Value])| {
        let members = Manifest::parse(&Text::new(file, &stream(objects))).unwrap();
        Set { name: name.map(str::to_owned), members: members.into_iter().map(Into::into).collect() }
    };
    Inventory::new(sets.iter().map(set).collect(), Vec::new())
}

fn compare_inventories(before: Inventory, after: Inventory) -> Comparison {
    let states = |inventory| check_states(&[inventory], &Options::default()).unwrap();
    let origin = Origin { revision: "main".to_owned(), commit: "0".repeat(40) };
    Comparison::of(states(before), None, states(after), origin, &str::to_owned)
}

fn compare(before: &[Value], after: &[Value]) -> Comparison {
    compare_inventories(inventory("old.yaml", &[(None, before)]), inventory("new.yaml", &[(None, after)]))
}

/// Each finding as `baseline code`, between commas.
fn sorted(comparison: &Comparison) -> String {
    let all = comparison.reports.0.iter().flat_map(|report| report.findings().chain(&report.fixed));
    Vec::from_iter(all.map(|one| format!("{} {}", one.baseline.unwrap(), one.code))).join(", ")
}

/// Each transition that is not waived, as `code: cause; fix`.
fn warnings(before: &[Value], after: &[Value]) -> Vec<String> {
    let [before, after] = [before, after].map(|objects| inventory("a.yaml", &[(None, objects)]));
    let of_state = crate::check::check(&after, &Options::default()).unwrap();
    let found = brought_by(&before, &after, &Options::default()).unwrap().into_iter();
    found
        .filter(|one| one.waiver.is_none() && of_state.findings().all(|own| own.code != one.code))
        .map(|one| format!("{}: {}; {}", one.code, one.cause, one.fix))
        .collect()
}

#[track_caller]
fn warns(before: &[Value], after: &[Value], code: &str, words: &str) {
    let found = warnings(before, after);
    let is_it = |one: &String| one.starts_with(code) && one.contains(words);
    assert!(!found.is_empty() && found.iter().all(is_it), "{found:#?}");
}

#[track_caller]
fn is_safe(before: &[Value], after: &[Value]) {
    assert_eq!(warnings(before, after), [""; 0]);
}

#[test]
fn an_old_waiver_does_not_cover_a_new_finding() {
    let with_ports = |reason: &str, ports: &[u16]| {
        let path = |port: &u16| {
            let backend = json!({"service": {"name": "edge", "port": {"number": port}}});
            json!({"path": format!("/{port}"), "pathType": "Prefix", "backend": backend})
        };
        let route = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"name": "a", "namespace": "edge", "annotations": {"waive.lblab.test/missing-port": reason}},
            "spec": {"rules": [{"host": "a.test", "http": {"paths": Vec::from_iter(ports.iter().map(path))}}]},
        });
        [with_traefik(false, false), vec![route]].concat()
    };
    let before = with_ports("port 1 is retired", &[80, 1]);
    assert_eq!(sorted(&compare(&before, &with_ports("port 1 is retired", &[1, 80]))), "");
    assert_eq!(sorted(&compare(&before, &with_ports("port 1 is retired", &[2, 1]))), "new missing-port");
    assert_eq!(sorted(&compare(&before, &with_ports("both are retired", &[2, 1]))), "");
}

#[test]
fn an_old_waiver_does_not_cover_a_new_gap() {
    let with = |reason: &str, keys: &[&str]| {
        let mut route = ingress("shop", json!({"rules": [{"host": "a.test"}]}));
        route["metadata"]["annotations"] = json!({"waive.lblab.test/unchecked": reason});
        keys.iter().for_each(|key| {
            route["metadata"]["annotations"][format!("nginx.ingress.kubernetes.io/{key}")] = "a".into()
        });
        [with_traefik(false, false), vec![route]].concat()
    };
    let open = |after: &[Value]| compare(&with("tested", &["auth-url"]), after).reports.edge_gaps().count();
    assert_eq!(open(&with("tested", &["auth-url"])), 0);
    assert_eq!(open(&with("tested", &["auth-url", "use-regex"])), 1);
    assert_eq!(open(&with("tested again", &["auth-url", "use-regex"])), 0);
}

fn with_traefik(sends: bool, reads: bool) -> Vec<Value> {
    let flags = "--entryPoints.web.proxyProtocol.trustedIPs=10.0.0.0/8 \
        --entryPoints.websecure.proxyProtocol.trustedIPs=10.0.0.0/8";
    vec![service(hetzner(sends), &WEB), traefik(if reads { flags } else { "" })]
}

fn with_nginx(sends: bool, reads: bool) -> Vec<Value> {
    vec![
        service(hetzner(sends), &SAME),
        nginx(""),
        config_map("edge", json!({"use-proxy-protocol": reads.to_string()})),
    ]
}

fn with_haproxy(sends: bool, reads: bool) -> Vec<Value> {
    let settings = if reads { json!({"proxy-protocol": "10.0.0.0/8"}) } else { json!({}) };
    let haproxy = deployment("haproxytech/kubernetes-ingress:3", "--configmap=edge/edge");
    vec![service(hetzner(sends), &[(80, 8080), (443, 8443)]), haproxy, config_map("edge", settings)]
}

/// With a merge patch for the first object, which is the Service.
fn patched(mut objects: Vec<Value>, patch: Value) -> Vec<Value> {
    json_patch::merge(&mut objects[0], &patch);
    objects
}

fn annotating(objects: Vec<Value>, key: &str, value: impl Into<Value>) -> Vec<Value> {
    patched(objects, json!({"metadata": {"annotations": {key: value.into()}}}))
}

fn route(name: &str, hosts: &[&str]) -> Value {
    let rules = Vec::from_iter(hosts.iter().map(|host| json!({"host": host})));
    object("Ingress", name, json!({"rules": rules}))
}

fn and(objects: Vec<Value>, more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    objects.into_iter().chain(more).collect()
}

#[test]
fn traefik_takes_proxy_first_and_gives_it_up_last() {
    let [off, ready, on] =
        [(false, false), (false, true), (true, true)].map(|(sends, reads)| with_traefik(sends, reads));
    assert_eq!(sorted(&compare(&off, &ready)), "unchanged client-address-lost");
    assert_eq!(sorted(&compare(&ready, &on)), "fixed client-address-lost");
    assert_eq!(sorted(&compare(&on, &ready)), "new client-address-lost");
    assert_eq!(sorted(&compare(&ready, &off)), "fixed client-address-lost");
    warns(&off, &on, "proxy-at-both-ends", "first change only Traefik");
    warns(&on, &off, "proxy-at-both-ends", "first turn PROXY off only at the balancer");
    warns(&off, &with_traefik(true, false), "proxy-wrong-order", "first change only Traefik");
    warns(&on, &with_traefik(true, false), "proxy-wrong-order", "first turn PROXY off only at the balancer");
    is_safe(&with_traefik(true, false), &on);
}

#[test]
fn the_first_step_does_not_excuse_a_setting_that_needs_the_clients_address() {
    let mut ready = with_traefik(false, true);
    let arguments = ready[1]["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut().unwrap();
    arguments.push("--entryPoints.web.forwardedHeaders.insecure".into());
    for reads in [false, true] {
        assert_eq!(sorted(&compare(&with_traefik(false, reads), &ready)), "new client-address-lost");
    }
}

#[test]
fn no_order_is_safe_for_an_ingress_that_demands_the_header() {
    for state in [with_nginx, with_haproxy] {
        for is_on in [false, true] {
            let before = state(is_on, is_on);
            warns(&before, &state(!is_on, !is_on), "proxy-at-both-ends", "no order is safe");
            warns(&before, &state(is_on, !is_on), "proxy-wrong-order", "second balancer");
            warns(&before, &state(!is_on, is_on), "proxy-wrong-order", "second balancer");
        }
    }
    let unknown = |sends| [service(hetzner(sends), &[(5432, 5432)])];
    warns(&unknown(true), &unknown(false), "proxy-wrong-order", "cannot tell");
}

#[test]
fn the_fixes_of_a_plain_check_give_the_safe_order() {
    let text = |objects: Vec<Value>| check(&stream(&objects), "").out;
    assert_eq!(text(with_traefik(true, false)).matches("only after Traefik's change has rolled out").count(), 1);
    assert!(text(with_nginx(true, false)).contains("no order is safe"));
    assert!(text(with_nginx(false, true)).contains("no order is safe"));
    let filter = config_map("edge", json!({"whitelist-source-range": "192.0.2.0/24"}));
    assert!(text(vec![service(hetzner(false), &SAME), nginx(""), filter]).contains("no order is safe"));
    let half_ready = vec![service(hetzner(false), &WEB), traefik("--entryPoints.web.proxyProtocol.insecure")];
    assert!(text(half_ready).contains("fix: first set entryPoints.websecure.proxyProtocol.trustedIPs"));
}

#[test]
fn the_balancers_history_counts() {
    let removed = |reads| annotating(with_traefik(true, reads), "load-balancer.hetzner.cloud/uses-proxyprotocol", ());
    warns(&with_traefik(true, true), &removed(true), "proxy-stays-on", "\"false\"");
    warns(&with_traefik(true, true), &removed(false), "proxy-stays-on", "requests fail");
    let untyped = |is_on: bool| {
        let annotations =
            json!({"service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol": is_on.to_string()});
        [service(annotations, &WEB), with_traefik(is_on, is_on).remove(1)]
    };
    warns(&untyped(true), &untyped(false), "proxy-at-both-ends", "first turn PROXY off only at the balancer");
}

#[test]
fn policy_local_waits_for_the_probe_unless_every_node_has_a_pod() {
    let local = |objects| patched(objects, json!({"spec": {"externalTrafficPolicy": "Local"}}));
    let cluster = with_traefik(false, false);
    warns(&cluster, &local(cluster.clone()), "local-before-probe", "up to 55s");
    is_safe(&local(cluster.clone()), &cluster);
    let daemons = vec![cluster[0].clone(), with(cluster[1].clone(), json!({"kind": "DaemonSet"}))];
    is_safe(&daemons, &local(daemons.clone()));
    warns(&cluster, &local(daemons.clone()), "local-before-probe", "DaemonSet");
    let on_some = json!({"spec": {"template": {"spec": {"nodeSelector": {"role": "edge"}}}}});
    let some = vec![cluster[0].clone(), with(daemons[1].clone(), on_some)];
    warns(&some, &local(some.clone()), "local-before-probe", "every node");
    let metallb = vec![service(json!({"metallb.io/address-pool": "public"}), &WEB), traefik("")];
    is_safe(&metallb, &local(metallb.clone()));
}

#[test]
fn an_edit_that_needs_or_makes_another_balancer_is_named() {
    let before = with_traefik(false, false);
    for (patch, code, words) in [
        (json!({"metadata": {"name": "other"}}), "address-changes", "adds the Service edge/other"),
        (json!({"spec": {"type": "ClusterIP"}}), "address-changes", "the type ClusterIP"),
        (json!({"spec": {"loadBalancerIP": "192.0.2.1"}}), "address-changes", "loadBalancerIP"),
        (json!({"spec": {"loadBalancerClass": "example.test/own"}}), "needs-new-balancer", "refuses that edit"),
    ] {
        warns(&before, &patched(before.clone(), patch), code, words);
    }
    warns(&before, &before[1..], "address-changes", "removes the Service edge/edge");
    is_safe(&annotating(before.clone(), "waive.lblab.test/address-changes", "DNS has moved"), &before[1..]);
    is_safe(&before[1..], &before);
    let hetzner = |name: &str| annotating(before.clone(), &format!("load-balancer.hetzner.cloud/{name}"), "nbg1");
    warns(&before, &hetzner("location"), "needs-new-balancer", "from \"fsn1\" to \"nbg1\"");
    is_safe(&before, &hetzner("name"));
    for (key, old, new, code) in [
        ("do-loadbalancer-type", "REGIONAL_NETWORK", "REGIONAL", "needs-new-balancer"),
        ("azure-pip-name", "a", "b", "address-changes"),
        ("azure-load-balancer-internal", "false", "true", "address-changes"),
        ("aws-load-balancer-name", "a", "b", "needs-new-balancer"),
    ] {
        let state = |value| [service(json!({format!("service.beta.kubernetes.io/{key}"): value}), &WEB), traefik("")];
        warns(&state(old), &state(new), code, "address");
    }
}

#[test]
fn a_host_that_loses_its_route_or_its_balancer_is_named() {
    let serving = |routes: &[Value]| and(with_traefik(false, false), routes.to_vec());
    let both = serving(&[route("shop", &["a.example.test", "b.example.test"])]);
    warns(&both, &serving(&[route("shop", &["a.example.test"])]), "host-removed", "served b.example.test");
    is_safe(&both, &serving(&[route("other", &["b.example.test", "a.example.test"])]));
    let wildcard = route("rest", &["*.example.test"]);
    is_safe(&both, &serving(std::slice::from_ref(&wildcard)));
    warns(&and(both.clone(), [wildcard.clone()]), &serving(&[wildcard]), "host-removed", "Ingress edge/shop");

    let behind = |class: &str| {
        let pair = ["a", "b"].into_iter().flat_map(|name| {
            let named = json!({"metadata": {"name": name}});
            let service = with(service(hetzner(false), &WEB), json!({"spec": {"selector": {"app": name}}}));
            let pods = json!({"spec": {"template": {"metadata": {"labels": {"app": name}}}}});
            let traefik = with(traefik(&format!("--providers.kubernetesIngress.ingressClass={name}")), pods);
            [with(service, named.clone()), with(traefik, named)]
        });
        and(
            pair.collect(),
            [annotated(route("shop", &["a.example.test"]), json!({"kubernetes.io/ingress.class": class}))],
        )
    };
    warns(&behind("a"), &behind("b"), "address-changes", "no longer through the Service edge/a");
}

#[test]
fn a_finding_is_new_if_it_hits_more_or_weighs_more() {
    let broken = |routes: &[Value]| and(with_nginx(true, false), routes.to_vec());
    let one = broken(&[route("a", &["a.example.test"])]);
    assert_eq!(sorted(&compare(&one, &one)), "unchanged proxy-not-expected");
    assert_eq!(sorted(&compare(&with_nginx(true, false), &with_nginx(true, true))), "fixed proxy-not-expected");

    let serving = |hosts: &[&str]| and(with_traefik(true, false), [route("shop", hosts)]);
    let (a, more) = (serving(&["a.example.test"]), serving(&["a.example.test", "b.example.test"]));
    assert_eq!(sorted(&compare(&a, &more)), "new proxy-not-expected");
    let only_https = patched(a.clone(), json!({"spec": {"ports": [{"port": 443, "targetPort": 8443}]}}));
    assert_eq!(sorted(&compare(&a, &only_https)), "unchanged proxy-not-expected");
    assert_eq!(sorted(&compare(&only_https, &a)), "new proxy-not-expected");
    let waived = annotating(a.clone(), "waive.lblab.test/proxy-not-expected", "a sidecar reads it");
    assert_eq!(sorted(&compare(&waived, &a)), "new proxy-not-expected");
    assert_eq!(sorted(&compare(&a, &waived)), "");

    let udp = |number: u16| {
        let ports =
            json!([{"name": "a", "port": number, "targetPort": 8000}, {"name": "b", "port": 53, "protocol": "UDP"}]);
        patched(with_traefik(false, false), json!({"spec": {"ports": ports}}))
    };
    assert_eq!(sorted(&compare(&udp(53), &udp(80))), "new port-dropped");
    assert_eq!(sorted(&compare(&udp(80), &udp(53))), "unchanged port-dropped");
}

#[test]
fn a_counted_finding_is_new_only_with_another_object() {
    let naming = |names: &[&str]| {
        let certificate = |name: &&str| {
            let issuer = json!({"kind": "ClusterIssuer", "name": "acme"});
            object(
                "Certificate",
                name,
                json!({"secretName": name, "dnsNames": ["a.example.test"], "issuerRef": issuer}),
            )
        };
        and(with_traefik(false, false), names.iter().map(certificate))
    };
    assert_eq!(sorted(&compare(&naming(&["a", "b", "c"]), &naming(&["c", "b"]))), "unchanged missing-issuer");
    assert_eq!(sorted(&compare(&naming(&["a", "b"]), &naming(&["b"]))), "unchanged missing-issuer");
    assert_eq!(sorted(&compare(&naming(&["a", "b"]), &naming(&["a", "c"]))), "new missing-issuer");
}

#[test]
fn a_finding_that_reaches_another_overlay_is_new() {
    let (sound, broken) = (with_traefik(true, true), with_traefik(true, false));
    let overlays = |prod: &[Value]| inventory("a.yaml", &[(Some("staging"), &broken), (Some("prod"), prod)]);
    let comparison = compare_inventories(overlays(&sound), overlays(&broken));
    assert_eq!(sorted(&comparison), "new proxy-not-expected, new proxy-wrong-order");
    let comparison = compare_inventories(overlays(&sound), overlays(&sound));
    assert_eq!(sorted(&comparison), "unchanged proxy-not-expected");
}

#[test]
fn a_rollout_without_a_delay_is_only_mentioned() {
    let text = compare(&with_traefik(false, false), &with_traefik(false, true)).text(false);
    assert!(text.contains("Deployment edge/edge rolls and loses no request, although it has no preStop"), "{text}");
}

fn any_state() -> impl Strategy<Value = Vec<Value>> {
    let ingress = prop::sample::select(vec![with_traefik as fn(bool, bool) -> Vec<Value>, with_nginx, with_haproxy]);
    let hosts = prop::sample::subsequence(vec!["a.example.test", "b.example.test", "*.example.test"], 0..=3);
    let patch = prop::sample::select(vec![
        json!({}),
        json!({"spec": {"externalTrafficPolicy": "Local"}}),
        json!({"spec": {"prots": []}}),
        json!({"metadata": {"name": "other"}}),
        json!({"metadata": {"annotations": {"load-balancer.hetzner.cloud/location": null}}}),
    ]);
    (ingress, any::<(bool, bool)>(), hosts, patch).prop_map(|(ingress, (sends, reads), hosts, patch)| {
        let routes = hosts.iter().enumerate().map(|(at, host)| route(&format!("route-{at}"), &[host]));
        and(patched(ingress(sends, reads), patch), routes)
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn moving_objects_brings_nothing_and_fixes_nothing(
        (before, after) in any_state().prop_flat_map(|state| (Just(state.clone()), Just(state).prop_shuffle())),
    ) {
        let found = sorted(&compare(&before, &after));
        prop_assert!(!found.contains("new") && !found.contains("fixed"), "{}", found);
    }

    #[test]
    fn an_error_is_unchanged_only_if_the_revision_has_it(before in any_state(), after in any_state()) {
        let (earlier, comparison) = (compare(&[], &before), compare(&before, &after));
        for error in comparison.reports.0[0].findings().filter(|one| one.breaks() && one.is_unchanged()) {
            let mut old = earlier.reports.0[0].findings();
            prop_assert!(old.any(|one| one.breaks() && (one.code, &one.object) == (error.code, &error.object)));
        }
    }
}
