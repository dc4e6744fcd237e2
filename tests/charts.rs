//! From a chart to a suite: what `lblab init --chart` finds, and that the suite which it writes can pass and fail.

mod common;

use std::process::ExitCode;

use common::{Folder, Ran, in_checkout, missing_docker, nightly_trial, trial};

const PRODUCTION: &str = "\u{feff}# As an editor on Windows saves it.\r\ngraceSeconds: 10\r\nminReadySeconds: 6\r\n\
    service:\r\n  externalTrafficPolicy: Local\r\n";
const MISSPELT_ROUTE: &str = "routeHost: shpo.example.test";
const BROKEN_PROBES: &str = "annotations: {load-balancer.hetzner.cloud/health-check-port: '31999'}";
const INTERNAL: &str = "annotations: {load-balancer.hetzner.cloud/disable-public-network: 'true', \
    load-balancer.hetzner.cloud/use-private-ip: 'true'}";

fn main() -> ExitCode {
    let missing_helm = || which::which("helm").is_err().then(|| "helm is not on the PATH".to_owned());
    let trials = vec![
        trial("init_finds_the_hosts_and_issuers_of_a_chart", missing_helm, init_finds_hosts_and_issuers),
        trial("init_adds_no_route_for_a_host_of_the_users", missing_helm, init_adds_no_route),
        trial("init_tests_the_clients_address_unless_nothing_keeps_it", missing_helm, init_tests_the_clients_address),
        trial("init_leaves_out_no_host_in_silence", missing_helm, init_leaves_out_no_host),
        trial("init_tests_an_internal_balancer_from_a_machine", missing_helm, init_tests_from_a_machine),
        trial("init_refuses_what_it_cannot_test_and_writes_nothing", missing_helm, init_refuses),
        trial("the_suite_of_a_chart_passes_up_to_its_drain", missing_docker, the_suite_passes_up_to_its_drain),
        // Drains run one at a time and take minutes, so they are left to `ci/lab nightly charts`.
        nightly_trial("the_drain_of_a_chart_passes_and_fails_without_a_grace_period", the_drain_passes_and_fails),
        nightly_trial("a_suite_passes_on_a_charts_defaults_and_fails_on_faulty_values", the_store_passes_and_fails),
        nightly_trial("a_suite_accepts_a_401_a_redirect_and_an_internal_balancer", other_sound_stores_pass),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

fn init(chart: &str, options: &str) -> String {
    format!("init suite --chart '{}' {options}", in_checkout("scenarios/charts").join(chart).display())
}

fn init_finds_hosts_and_issuers() {
    let folder = Folder::new();
    folder.write("a, \"b\": #c.yaml", "host: books.example.org");
    folder
        .lblab(&init("shop", r#"--provider digitalocean -f 'a, "b": #c.yaml'"#))
        .exits(0)
        .says("Service: shop-edge\ningress class: shop\nhosts: books.example.org\n");
    folder.lblab("lint suite").exits(0).says("no mistakes in 6 scenarios");
    let feature = folder.read("suite/features/shop.feature");
    assert!(feature.contains(r#"roll the Deployment "shop-edge""#) && !feature.contains("ACME account"));

    let gateway = "{apiVersion: v1, kind: Service, metadata: {name: proxy}, spec: {type: LoadBalancer}}\n---\n\
        {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, \
         metadata: {name: public, annotations: {cert-manager.io/cluster-issuer: production}}, \
         spec: {gatewayClassName: edge, listeners: [{hostname: '*.example.org', tls: {}}, {hostname: a.example.org, tls: {}}]}}";
    folder
        .write("chart/Chart.yaml", "{apiVersion: v2, name: gate, version: 1.0.0}")
        .write("chart/templates/a.yaml", gateway);
    folder
        .lblab("init gated --chart chart --provider azure")
        .exits(0)
        .says("Gateway: public\nhosts: a.example.org\n")
        .says("the chart lacks the ClusterIssuer production");
    folder.lblab("lint gated").exits(0);
    assert!(folder.read("gated/scenarios/gate-issuers.yaml").contains("dns01"));

    folder.write("chart/templates/a.yaml", gateway.replace('*', "b"));
    folder.lblab("init no-wildcard --chart chart --provider azure").exits(0);
    assert!(folder.read("no-wildcard/scenarios/gate-issuers.yaml").contains("gatewayHTTPRoute"));
}

/// A folder with the suite of the chart `store`, which has an application and a host of its own.
fn store_suite(values: &str) -> (Folder, Ran) {
    let (folder, chart) = (Folder::new(), in_checkout("tests/fixtures/store"));
    let images = "--replace-image 'traefik=${lab.image.traefik}' --replace-image 'nginx=${lab.image.nginx}'";
    let line = format!("init suite --chart '{}' --provider hetzner --values values.yaml {images}", chart.display());
    let ran = folder.write("values.yaml", values).lblab(&line).exits(0);
    folder.lblab("lint suite").exits(0);
    (folder, ran)
}

fn init_adds_no_route() {
    let (folder, ran) = store_suite(MISSPELT_ROUTE);
    ran.says("no route of the chart names shop.example.test");
    let served = |feature: String| -> Vec<String> {
        feature.lines().filter_map(|line| Some(line.split_once("is served as ")?.1.to_owned())).collect()
    };
    assert!(served(folder.read("suite/features/store.feature")).iter().all(|host| host == "\"echo\""));

    folder.write("chart/Chart.yaml", "{apiVersion: v2, name: gate, version: 1.0.0}");
    for (suite, listener, wanted) in [
        ("any", "{name: b, protocol: HTTP, port: 80}", &["\"echo\""][..]),
        ("wildcard", "{name: b, protocol: HTTP, port: 80, hostname: '*.example.org'}", &["\"lblab-echo.example.org\""]),
        ("exact", "{name: b, protocol: HTTP, port: 80, hostname: a.example.org}", &[]),
    ] {
        let objects = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: proxy}}, spec: {{type: LoadBalancer}}}}\n---\n\
             {{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, \
              metadata: {{name: public, annotations: {{cert-manager.io/issuer: own}} }}, \
              spec: {{gatewayClassName: edge, listeners: [{listener}, \
                {{name: a, protocol: HTTPS, port: 443, hostname: a.example.org, tls: {{}} }}]}} }}"
        );
        let ran = folder
            .write("chart/templates/a.yaml", objects)
            .lblab(&format!("init {suite} --chart chart --provider azure"));
        assert_eq!(ran.exits(0).out.contains("not tested: the client's address"), wanted.is_empty());
        assert_eq!(served(folder.read(&format!("{suite}/features/gate.feature"))), wanted);
        folder.lblab(&format!("lint {suite}")).exits(0);
    }
}

fn init_tests_the_clients_address() {
    for (values, is_tested) in [
        ("{}", false),
        (INTERNAL, false),
        ("annotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}", true),
        ("annotations: {load-balancer.hetzner.cloud/use-proxyprotocol: 'true'}", true),
    ] {
        let (folder, ran) = store_suite(values);
        assert_eq!(folder.read("suite/features/store.feature").contains("its own address"), is_tested, "{values}");
        assert_eq!(ran.out.contains("not tested: the client's address"), !is_tested, "{}", ran.out);
    }
}

fn init_leaves_out_no_host() {
    let folder = Folder::new();
    let service = "{apiVersion: v1, kind: Service, metadata: {name: proxy}, spec: {type: LoadBalancer}}";
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, namespace: shop}, \
        spec: {tls: [{hosts: [a.example.org]}], rules: [{host: a.example.org}, {host: www.example.org}]} }";
    folder.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    folder.write("chart/templates/a.yaml", format!("{service}\n---\n{ingress}"));
    let both = "hosts: a.example.org, www.example.org\n";
    for (suite, names, wanted) in [
        ("one", "[a.example.org]", &[both, "no certificate of the chart covers www.example.org"][..]),
        ("wildcard", "['*.example.org']", &[both]),
        ("webhook", "[webhook.shop, webhook.shop.svc]", &["hosts: none", "not tested: www.example.org"]),
    ] {
        let certificate = format!(
            "{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: a}}, \
             spec: {{secretName: a, dnsNames: {names}, issuerRef: {{name: acme}} }} }}"
        );
        let line = format!("init {suite} --chart chart --provider azure");
        let ran = folder.write("chart/templates/b.yaml", certificate).lblab(&line).exits(0);
        assert!(wanted.iter().all(|line| ran.out.contains(line)), "{}", ran.out);
        folder.lblab(&format!("lint {suite}")).exits(0);
    }
}

fn init_tests_from_a_machine() {
    let (folder, ran) = store_suite(INTERNAL);
    ran.says("the balancer is internal");
    let feature = folder.read("suite/features/store.feature");
    assert!(feature.contains("the machine \"client\" starts steady traffic") && !feature.contains("outside client"));

    let service = "{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 443}]}, \
        metadata: {name: proxy, annotations: {service.beta.kubernetes.io/azure-load-balancer-internal: 'true'} } }";
    let certificate = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, \
        spec: {secretName: a, dnsNames: [a.example.org], issuerRef: {name: acme} } }";
    let issuer = "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: acme}, \
        spec: {acme: {server: s, privateKeySecretRef: {name: a}, solvers: [{http01: {ingress: {} } }]} } }";
    folder.write("chart/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}");
    let init_with = |suite: &str, object: &str| {
        folder.write(&format!("chart/templates/{suite}.yaml"), object);
        let ran = folder.lblab(&format!("init {suite} --chart chart --provider azure")).exits(0);
        folder.lblab(&format!("lint {suite}")).exits(0);
        ran
    };
    init_with("service", service);
    assert!(!folder.read("service/features/inner.feature").contains("HTTP-01"));
    init_with("certificate", certificate);
    assert!(!folder.read("certificate/scenarios/inner-issuers.yaml").contains("http01"));
    init_with("issuer", issuer).says("the Issuer acme has no DNS-01 solver");
}

fn init_refuses() {
    let folder = Folder::new();
    folder.write("bad.yaml", "a: [").write("plain/Chart.yaml", "{apiVersion: v2, name: plain, version: 1.0.0}");
    for (line, cause) in [
        (init("edge", ""), "--provider"),
        (init("absent", "--provider azure"), "no such folder"),
        (init("edge", "--provider azure -f absent.yaml"), "absent.yaml: cannot be read"),
        (init("edge", "--provider azure -f bad.yaml"), "bad.yaml"),
        (init("edge", "--provider azure --replace-image traefik"), "FROM=TO"),
        (init("edge", "--provider baremetal"), "no LoadBalancer Services"),
        ("init suite --chart plain --provider azure".to_owned(), "no Service of the type LoadBalancer"),
    ] {
        folder.lblab(&line).exits(2).says(cause);
        assert!(!folder.path("suite").exists());
    }
}

/// A folder with the suite of the chart `edge`, whose last scenario is the drain.
fn edge_suite() -> Folder {
    let folder = Folder::new();
    folder.write("production.yaml", PRODUCTION);
    let options = "--provider azure --values production.yaml --replace-image 'traefik=${lab.image.traefik}'";
    folder.lblab(&init("edge", options)).exits(0).says("ingress class: edge");
    folder.lblab("lint suite").exits(0).says("no mistakes in 6 scenarios");
    folder
}

fn the_suite_passes_up_to_its_drain() {
    let folder = edge_suite();
    let feature = folder.read("suite/features/edge.feature");
    folder.write("suite/features/edge.feature", feature.split_once("  Scenario: Draining").unwrap().0);
    folder.lblab("run suite").exits(0).says("5 passed, 0 failed").says("deactivated 1 earlier authorization");
}

fn the_drain_passes_and_fails() {
    let folder = edge_suite();
    // A copy with no grace period, on a balancer that always takes three probes to notice.
    let hasty = folder
        .read("suite/scenarios/edge.yaml")
        .replace("provider: azure", "provider: digitalocean\ncloud: {speed: 3}")
        .replace("    chart:", "    values: {graceSeconds: 0}\n    chart:");
    let feature = folder.read("suite/features/edge.feature").replace("\"edge\" topology", "\"hasty\" topology");
    folder.write("suite/scenarios/hasty.yaml", hasty).write("suite/features/hasty.feature", feature);
    folder
        .lblab("run suite --name ^Draining")
        .exits(1)
        .says("1 passed, 1 failed")
        .says("suite/features/hasty.feature")
        .says("expected: no steady request fails");
}

/// The chart has one replica and no grace period for a drain.
const UP_TO_THE_DRAIN: &str = "run suite --name '^(The|It|An|A) '";

fn the_store_passes_and_fails() {
    let (folder, _) = store_suite("{}");
    folder.lblab(UP_TO_THE_DRAIN).exits(0).says("4 passed, 0 failed");
    folder.write("suite/scenarios/store-next.yaml", BROKEN_PROBES);
    folder.lblab("run suite --name '^An upgrade'").exits(1).says("expected: no steady request fails");
    let (folder, _) = store_suite(MISSPELT_ROUTE);
    folder.lblab("run suite --name '^The certificate' --wait 90s").exits(1).says("status 404");
}

fn other_sound_stores_pass() {
    for values in ["answer: '401'", "answer: 302 https://login.example.org/", INTERNAL] {
        store_suite(values).0.lblab(UP_TO_THE_DRAIN).exits(0).says("4 passed, 0 failed");
    }
}
