//! `check`, its steps and `init` read one input alike.

use crate::common::{Folder, in_checkout};
use crate::{PROXY, places, with_base, with_chart};

pub const TESTS: [(&str, fn()); 10] = [
    ("no_object_of_a_chart_is_passed_over", no_object_of_a_chart_is_passed_over),
    ("a_plugin_that_is_not_run_is_named_and_the_rest_is_judged", a_plugin_that_is_not_run_is_named),
    ("the_step_fails_where_the_command_does", the_step_fails_where_the_command_does),
    ("init_takes_what_check_takes", init_takes_what_check_takes),
    ("init_writes_through_no_link", init_writes_through_no_link),
    ("a_topology_is_checked_with_its_provider_values_and_subnets", a_topology_is_checked),
    ("a_hook_counts_only_if_it_stays_in_the_cluster", a_hook_counts_only_if_it_stays),
    ("a_step_does_not_pass_over_a_chart_that_does_not_render", a_step_does_not_pass_over_a_chart),
    ("a_topology_builds_a_kustomization_as_check_does", a_topology_builds_a_kustomization),
    ("a_commit_id_that_looks_like_a_number_survives_kustomize", a_commit_id_survives_kustomize),
];

fn case(name: &str) -> String {
    format!("'{}'", in_checkout("tests/check/cases/two-readers").join(name).display())
}

fn checking(topology: &str) -> String {
    format!("Feature: f\n  Scenario: s\n    Given the \"{topology}\" topology\n    Then lblab check reports no error\n")
}

fn the_step_fails_where_the_command_does() {
    for (name, finding) in [("hook", "error[missing-class]"), ("subnet", "error[proxy-untrusted]")] {
        let folder = Folder::new();
        folder.lblab(&format!("run {}", case(&format!("suite/features/{name}.feature")))).exits(1).says(finding);
        folder.lblab(&format!("check {}", case(&format!("suite/scenarios/{name}.yaml")))).exits(1).says(finding);
    }
    Folder::new().lblab(&format!("check {}", case("hook"))).exits(1).says("error[missing-class]");
}

fn init_takes_what_check_takes() {
    let init = |chart: &str| {
        let folder = Folder::new();
        let ran = folder.lblab(&format!("init suite --provider hetzner --chart {}", case(chart))).exits(0);
        folder.lblab("lint suite").exits(0);
        (folder, ran)
    };
    init("dependency/umbrella").1.says("Service: edge");
    let (folder, ran) = init("gateway");
    ran.says("Gateway: public").says("the Gateway's controller makes that Service");
    assert!(folder.read("suite/scenarios/gateway.yaml").contains("name: \"envoy-*\""));
    let (folder, ran) = init("hook");
    assert!(!ran.out.contains("lacks") && !folder.path("suite/scenarios/hook-issuers.yaml").exists(), "{}", ran.out);
    assert!(folder.read("suite/features/hook.feature").contains("I force a renewal"));
}

fn init_writes_through_no_link() {
    for (link, target) in [("suite/README.md", "elsewhere/absent"), ("suite/features", "elsewhere")] {
        let folder = Folder::new();
        folder.write("suite/other", "").write("elsewhere/other", "");
        std::os::unix::fs::symlink(folder.path(target), folder.path(link)).unwrap();
        folder.lblab("init suite").exits(2).says(&format!("{link}: is a link"));
        let count = |name: &str| std::fs::read_dir(folder.path(name)).unwrap().count();
        assert_eq!((count("elsewhere"), count("suite")), (1, 2));
    }
}

fn a_topology_is_checked() {
    let folder = with_chart();
    let topology = "provider: hetzner\ncharts:\n- release: edge\n  chart: ../charts/edge\n";
    assert_eq!(places(folder.write("deploy/prod.yaml", topology), "deploy/prod.yaml"), [""; 0]);
    folder.lblab("check deploy/prod.yaml --provider azure").says("on azure");
    folder.write("deploy/proxy.yaml", format!("{topology}  values:\n    annotations:\n      {PROXY}: 'true'"));
    assert_eq!(places(&folder, "deploy/prod.yaml deploy/proxy.yaml"), ["proxy-not-expected deploy/proxy.yaml 7"]);
    folder
        .write("typo.yaml", "provider: hetzner\nchart: []")
        .lblab("check typo.yaml")
        .exits(2)
        .says("did you mean `charts`");
    let remote = "provider: hetzner\ncharts: [{release: edge, chart: 'oci://registry.example.test/edge'}]";
    folder
        .write("remote.yaml", remote)
        .lblab("check remote.yaml")
        .exits(4)
        .says("remote.yaml:2: release edge not checked");

    let subnet = format!("check {}", case("suite/scenarios/subnet.yaml"));
    folder.lblab(&format!("{subnet} --node-subnet 10.99.0.0/24")).exits(0);
    let own = "provider: hetzner\ncluster: {nodeSubnet: 10.20.0.0/24}\ningress:\n  kind: traefik\n  trustedIPs: ['${lab.nodeSubnet}']";
    let annotations =
        format!("\n  service: {{annotations: {{{PROXY}: 'true', load-balancer.hetzner.cloud/location: fsn1}}}}");
    assert_eq!(places(folder.write("own.yaml", own.to_owned() + &annotations), "own.yaml"), [""; 0]);
}

fn a_hook_counts_only_if_it_stays() {
    let folder = with_chart();
    let others = "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: other}, \
        spec: {selfSigned: {}}}\n---\n\
        {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop}, \
        spec: {secretName: shop, commonName: shop, issuerRef: {kind: ClusterIssuer, name: public}}}";
    folder.write("charts/edge/templates/others.yaml", others);
    for (annotations, code) in [
        ("helm.sh/hook: post-install", 0),
        ("helm.sh/hook: Post-Install", 0),
        ("helm.sh/hook: pre-delete", 1),
        ("helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded", 1),
    ] {
        let issuer = format!(
            "apiVersion: cert-manager.io/v1\nkind: ClusterIssuer\nspec: {{selfSigned: {{}}}}\n\
             metadata: {{name: public, annotations: {{{annotations}}}}}"
        );
        folder.write("charts/edge/templates/issuer.yaml", issuer).lblab("check charts/edge").exits(code);
    }
}

fn a_step_does_not_pass_over_a_chart() {
    let folder = with_chart();
    folder
        .write("charts/needy/Chart.yaml", "{apiVersion: v2, name: needy, version: 1.0.0}")
        .write("charts/needy/templates/a.yaml", "a: {{ required \"give a host\" .Values.host }}")
        .write("features/a.feature", checking("both"))
        .write(
            "scenarios/both.yaml",
            "provider: hetzner\ncharts: [{release: a, chart: charts/edge}, {release: b, chart: charts/needy}]",
        );
    folder.lblab("run features").exits(1).says("give a host");
}

fn no_object_of_a_chart_is_passed_over() {
    let service = "apiVersion: v1, kind: Service, metadata: {name: more}";
    for (file, contents, said) in [
        ("crds/more.yaml", format!("{{{service}, spec: {{selectr: {{}}}}}}"), "misspelt-key"),
        (
            "templates/more.yaml",
            format!("{{{service}, spec: {{type: '${{TYPE}}'}}}}"),
            "Service default/more not checked",
        ),
        (
            "templates/more.yaml",
            "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: a}, spec: {gatewayClassName: istio, \
             addresses: [{type: Hostname}]}}".to_owned(),
            "Gateway default/a not checked",
        ),
        (
            "templates/more.yaml",
            format!("{{apiVersion: v1, kind: List, item: [{{{service}}}]}}"),
            "needs an apiVersion",
        ),
    ] {
        let folder = with_chart();
        folder
            .write(&format!("charts/edge/{file}"), contents)
            .write("features/a.feature", checking("edge"))
            .write("scenarios/edge.yaml", "provider: hetzner\ncharts: [{release: a, chart: charts/edge}]");
        folder.lblab("run features").exits(1).says(said);
        folder.lblab("check charts/edge --deny unchecked").exits(1);
    }
}

fn a_plugin_that_is_not_run_is_named() {
    for plugin in ["apiVersion: builtin, kind: HelmChartInflationGenerator", "apiVersion: viaduct.ai/v1, kind: ksops"] {
        let folder = with_base();
        folder.write("overlay/plugin.yaml", format!("{{{plugin}, metadata: {{name: a}}}}"));
        folder.write("overlay/kustomization.yaml", "resources: [../base]\ngenerators: [plugin.yaml]");
        folder.lblab("check overlay").exits(0).says("generator not checked").says("Services: 1,");
    }
}

fn a_topology_builds_a_kustomization() {
    let folder = with_base();
    let plugin = format!(
        "{{apiVersion: builtin, kind: AnnotationsTransformer, metadata: {{name: a}}, annotations: {{{PROXY}: 'true'}}, fieldSpecs: [{{path: metadata/annotations, create: true}}]}}"
    );
    let generator = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [../shared/note]}";
    folder
        .write("shared/note", "text")
        .write("shared/plugins/kustomization.yaml", "resources: [proxy.yaml]")
        .write("shared/plugins/proxy.yaml", plugin)
        .write("overlay/generator.yaml", generator)
        .write(
            "overlay/kustomization.yaml",
            "resources: [../base]\ntransformers: [../shared/plugins]\ngenerators: [generator.yaml]",
        )
        .write("features/a.feature", checking("overlay"))
        .write("scenarios/overlay.yaml", "provider: hetzner\nmanifests: [../overlay]");
    folder.lblab("check overlay").exits(1).says("proxy-not-expected").says("errors: 1, warnings: 0\n");
    folder.lblab("run features").exits(1).says("proxy-not-expected");
}

fn a_commit_id_survives_kustomize() {
    let overlay = "resources: [../base]\ncommonAnnotations: {example.test/commit: '12345e678'}";
    with_base()
        .write("overlay/kustomization.yaml", overlay)
        .lblab("check overlay")
        .exits(0)
        .says("errors: 0, warnings: 0\n");
}
