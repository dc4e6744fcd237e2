//! From a chart to a suite: what `lblab init --chart` finds, and that the suite which it writes can pass and fail.

mod common;

use std::process::ExitCode;

use common::{Folder, in_checkout, missing_docker, nightly_trial, trial};

const PRODUCTION: &str = "\u{feff}# As an editor on Windows saves it.\r\ngraceSeconds: 10\r\nminReadySeconds: 6\r\n\
    service:\r\n  externalTrafficPolicy: Local\r\n";

fn main() -> ExitCode {
    let missing_helm = || which::which("helm").is_err().then(|| "helm is not on the PATH".to_owned());
    let trials = vec![
        trial("init_finds_the_hosts_and_issuers_of_a_chart", missing_helm, init_finds_hosts_and_issuers),
        trial("init_refuses_what_it_cannot_test_and_writes_nothing", missing_helm, init_refuses),
        trial("the_suite_of_a_chart_passes_up_to_its_drain", missing_docker, the_suite_passes_up_to_its_drain),
        // Drains run one at a time and take minutes, so they are left to `ci/lab nightly charts`.
        nightly_trial("the_drain_of_a_chart_passes_and_fails_without_a_grace_period", the_drain_passes_and_fails),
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
    assert!(
        feature.contains(r#"the Issuer "letsencrypt" moves"#) && feature.contains(r#"roll the Deployment "shop-edge""#)
    );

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
        .says("Gateway: public\nhosts: a.example.org\nthe chart lacks the ClusterIssuer production");
    folder.lblab("lint gated").exits(0);
    assert!(folder.read("gated/scenarios/gate-issuers.yaml").contains("gatewayHTTPRoute"));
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
    folder.lblab("run suite").exits(0).says("5 passed, 0 failed");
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
