//! `lblab check` on charts, kustomizations and releases, with the real Helm and kustomize.

mod argo;
mod cases;
mod clusters;
#[path = "../common/mod.rs"]
mod common;
mod confinement;
mod flux;
mod gaps;
mod layout;
mod readers;

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::ExitCode;

use common::{Folder, findings, in_checkout, serve, trial};

fn main() -> ExitCode {
    let missing = || {
        let has = |name: &str| which::which(name).is_ok();
        (!has("helm") || !(has("kustomize") || has("kubectl"))).then(|| "helm, and kustomize or kubectl".to_owned())
    };
    let tests: [(&str, fn()); 11] = [
        ("a_chart_is_rendered_with_its_values", a_chart_is_rendered),
        ("a_local_dependency_is_built_in_a_copy", a_local_dependency_is_built),
        ("each_overlay_is_judged_alone_and_traced_to_its_patch", each_overlay_is_judged_alone),
        ("what_does_not_build_is_named_and_what_is_damaged_is_an_error", what_does_not_build_is_named),
        ("a_flux_release_is_rendered_with_all_its_values", a_flux_release_is_rendered),
        ("a_flux_kustomization_patches_its_overlay", a_flux_kustomization_patches_its_overlay),
        ("an_argo_application_is_rendered_with_all_its_values", an_argo_application_is_rendered),
        ("a_release_inside_one_of_its_name_is_rendered", a_nested_release_is_rendered),
        ("what_is_judged_apart_makes_no_false_error", what_is_judged_apart),
        ("nothing_is_fetched_unasked", nothing_is_fetched_unasked),
        ("fetch_brings_charts_dependencies_and_bases", fetch_brings_them),
    ];
    let tests = tests.into_iter().chain(readers::TESTS).chain(confinement::TESTS);
    let tests =
        tests.chain(cases::TESTS).chain(clusters::TESTS).chain(flux::TESTS).chain(argo::TESTS).chain(gaps::TESTS);
    let without_flux = || which::which("flux").is_err().then(|| "flux".to_owned());
    let judged = trial("the_flux_command_builds_what_lblab_reads", without_flux, flux::the_flux_command_agrees);
    let trials = tests.map(|(name, test)| trial(name, missing, test)).chain([judged]).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

const PROXY: &str = "load-balancer.hetzner.cloud/uses-proxyprotocol";
const TEMPLATE: &str = "\
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.annotations }}
spec:
  type: LoadBalancer
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 443, targetPort: {{ .Values.target }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: a, image: ingress-nginx/controller}]}
";

/// A sound chart at `charts/edge`. PROXY at its balancer breaks it.
fn with_chart() -> Folder {
    let folder = Folder::new();
    folder
        .write("charts/edge/Chart.yaml", "{apiVersion: v2, name: edge, version: 1.0.0}")
        .write("charts/edge/values.yaml", "target: 443\nannotations: {load-balancer.hetzner.cloud/location: fsn1}")
        .write("charts/edge/templates/edge.yaml", TEMPLATE);
    folder
}

/// The same as a kustomization at `base`.
fn with_base() -> Folder {
    let folder = Folder::new();
    let rendered = with_chart().run("helm", "template edge charts/edge").exits(0).out;
    folder.write("base/edge.yaml", rendered).write("base/kustomization.yaml", "resources: [edge.yaml]");
    folder
}

/// Each as `code file line`.
fn places(folder: &Folder, line: &str) -> Vec<String> {
    let ran = folder.lblab(&format!("check {line} --format json"));
    let report = ran.json();
    ran.exits(findings(&report, &["severity"]).contains(&"error".to_owned()).into());
    findings(&report, &["code", "file", "line"])
}

fn a_chart_is_rendered() {
    let folder = with_chart();
    folder.write("on, really.yaml", format!("\u{feff}# Production\r\nannotations:\r\n  {PROXY}: 'true'\r\n"));
    folder.write("off.yaml", format!("annotations: {{{PROXY}: 'false'}}")).write("plain.yaml", "target: 80");
    assert_eq!(places(&folder, "charts"), [""; 0]);
    assert_eq!(
        places(&folder, "charts/edge --values off.yaml --values 'on, really.yaml'"),
        ["proxy-not-expected on, really.yaml 3"]
    );
    assert_eq!(places(&folder, "charts/edge --values 'on, really.yaml' --values off.yaml"), [""; 0]);
    assert_eq!(places(&folder, "charts/edge/Chart.yaml --values plain.yaml"), ["tls-to-plain-port plain.yaml 1"]);
    folder.write("charts/edge/prod.yaml", "target: 443").write("charts/edge/more/a.yaml.j2", "");
    folder
        .lblab("check charts/edge --verbose")
        .exits(0)
        .says("prod.yaml: file not checked")
        .says("a.yaml.j2: file not checked");
    assert!(
        !folder.lblab("check charts/edge --values charts/edge/prod.yaml --verbose").out.contains("prod.yaml: file")
    );
    folder.lblab("check charts/edge --values absent.yaml").exits(2).says("absent.yaml: cannot be read");
    with_base().write("a.yaml", "a: b").lblab("check base --values a.yaml").exits(2).says("no chart to render");
}

fn umbrella(repository: &str) -> String {
    format!(
        "apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies:\n- {{name: edge, version: 1.0.0, repository: '{repository}'}}\n"
    )
}

fn a_local_dependency_is_built() {
    let folder = with_chart();
    folder.write("shop/Chart.yaml", umbrella("file://../charts/edge"));
    folder.write("shop/values.yaml", format!("edge:\n  annotations:\n    {PROXY}: 'true'"));
    assert_eq!(places(&folder, "."), ["proxy-not-expected shop/values.yaml 3"]);
    folder.lblab("check .").says("Services: 1,");
    assert_eq!(std::fs::read_dir(folder.path("shop")).unwrap().count(), 2);
}

fn json_patch(indent: &str) -> String {
    let path = format!("/metadata/annotations/{}", PROXY.replace('/', "~1"));
    let lines = [
        "patches:",
        "- target: {kind: Service}",
        "  patch: |",
        "    - op: add",
        &format!("      path: {path}"),
        "      value: 'true'",
    ];
    lines.map(|line| format!("{indent}{line}\n")).concat()
}

fn each_overlay_is_judged_alone() {
    let sample = in_checkout("tests/check/cases/folders/kustomize");
    let expected = format!("proxy-not-expected {}/overlays/prod/svc.yaml 7", sample.canonicalize().unwrap().display());
    assert_eq!(places(&Folder::new(), &format!("'{}'", sample.display())), [expected]);

    let folder = with_base();
    folder
        .write("a/kustomization.yaml", format!("resources: [../base]\nnamePrefix: a-\n{}", json_patch("")))
        .write("b/kustomization.yaml", format!("resources: [../base]\ncommonAnnotations:\n  {PROXY}: 'true'"))
        .write("c/kustomization.yaml", "resources: [../base]\nnamespace: sound");
    assert_eq!(
        places(&folder, "."),
        ["proxy-not-expected a/kustomization.yaml 7", "proxy-not-expected b/kustomization.yaml 3"]
    );
    folder.lblab("check .").says("Service sound/edge on hetzner (base/edge.yaml:6)\n  in: c").says("Services: 3,");
}

fn what_does_not_build_is_named() {
    let folder = with_base();
    folder
        .write("stale/kustomization.yaml", "resources: [absent.yaml]")
        .write("one/kustomization.yaml", "resources: [../two]")
        .write("two/kustomization.yaml", "resources: [../one]")
        .write("needy/Chart.yaml", "{apiVersion: v2, name: needy, version: 1.0.0}")
        .write("needy/templates/a.yaml", "a: {{ required \"give a host\" .Values.host }}");
    let ran = folder
        .lblab("check . --verbose")
        .exits(0)
        .says("stale/kustomization.yaml: kustomization not checked: it does not build");
    ran.says("absent.yaml").says("one/kustomization.yaml: ").says("needy: chart not checked").says("give a host");
    folder.lblab("check . --deny unchecked").exits(1);
    folder.lblab("check stale").exits(2);
    folder.write("needy/templates/a.yaml", "{{ if }}").lblab("check .").exits(2).says("needy: damaged");
    folder
        .write("stale/absent.yaml", "kind: A\nb: c: d")
        .lblab("check .")
        .exits(2)
        .says("stale/absent.yaml:2: damaged");
}

fn release(source: &str, chart: &str, more: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: edge, namespace: edge}}\nspec:\n  \
         chart: {{spec: {{chart: {chart}, sourceRef: {{kind: {source}, name: source}}}}}}\n{more}"
    )
}

fn a_flux_release_is_rendered() {
    let folder = with_chart();
    let local = |more: &str| release("GitRepository", "./charts/edge", more);
    let from = "  valuesFrom: [{kind: ConfigMap, name: values}]\n";
    folder.write("prod/release.yaml", local(&format!("  values:\n    annotations:\n      {PROXY}: 'true'")));
    folder.write("staging/release.yaml", local(""));
    assert_eq!(places(&folder, "."), ["proxy-not-expected prod/release.yaml 8"]);
    folder.lblab("check .").says("Services: 2,");

    folder
        .write("prod/release.yaml", local(from))
        .lblab("check prod")
        .exits(4)
        .says("the ConfigMap values, which the input does not deploy with it");
    let values = format!(
        "kind: ConfigMap\nmetadata: {{name: values}}\ndata:\n  values.yaml: |\n    annotations:\n      {PROXY}: 'true'\n"
    );
    assert_eq!(places(folder.write("prod/values.yaml", values), "prod"), ["proxy-not-expected prod/values.yaml 6"]);

    folder.write("staging/release.yaml", local(&format!("  postRenderers:\n  - kustomize:\n{}", json_patch("      "))));
    assert_eq!(places(&folder, "staging"), ["proxy-not-expected staging/release.yaml 12"]);
}

fn a_flux_kustomization_patches_its_overlay() {
    let folder = with_base();
    let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: edge}\nspec:\n  path: ./base\n";
    folder.write("clusters/prod.yaml", format!("{head}{}", json_patch("  ")));
    assert_eq!(places(&folder, "."), ["proxy-not-expected clusters/prod.yaml 10"]);
    folder.lblab("check .").says("Services: 1, errors: 1, warnings: 0\n");
    folder.write("clusters/staging.yaml", head).lblab("check .").says("Services: 2, errors: 1,");
    folder
        .write("overlay/kustomization.yaml", "resources: [../base]")
        .lblab("check .")
        .says("Services: 3, errors: 1,")
        .says("Read alone: overlay");
    folder.lblab("check clusters").exits(1).says("Services: 2, errors: 1,");
}

fn application(source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: edge}}\nspec:\n  source:\n    {source}\n"
    )
}

fn an_argo_application_is_rendered() {
    let folder = with_chart();
    folder.write("charts/edge/prod.yaml", format!("annotations:\n  {PROXY}: 'true'"));
    for (helm, expected) in [
        ("{}".to_owned(), None),
        ("{valueFiles: [prod.yaml]}".to_owned(), Some("proxy-not-expected charts/edge/prod.yaml 2")),
        (format!("{{valueFiles: [prod.yaml], valuesObject: {{annotations: {{{PROXY}: 'false'}}}}}}"), None),
        (
            format!("\n      values: |\n        annotations:\n          {PROXY}: 'true'"),
            Some("proxy-not-expected apps/edge.yaml 10"),
        ),
        ("{parameters: [{name: target, value: '80'}]}".to_owned(), Some("tls-to-plain-port apps/edge.yaml 7")),
    ] {
        folder.write("apps/edge.yaml", application(&format!("path: charts/edge\n    helm: {helm}")));
        assert_eq!(places(&folder, "."), Vec::from_iter(expected), "{helm}");
    }
}

fn a_nested_release_is_rendered() {
    let (folder, outer) = (with_chart(), application("path: charts/apps"));
    let values = format!("{{annotations: {{{PROXY}: 'true'}}}}");
    folder
        .write("apps/edge.yaml", &outer)
        .write("charts/apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
        .write("charts/apps/templates/itself.yaml", &outer);
    for inner in [
        release("GitRepository", "./charts/edge", &format!("  values: {values}")),
        application(&format!("path: charts/edge\n    helm: {{valuesObject: {values}}}")),
    ] {
        let ran = folder.write("charts/apps/templates/inner.yaml", inner).lblab("check apps");
        ran.exits(1).says("error[proxy-not-expected]").says("Services: 1, errors: 1, warnings: 0\n");
    }
}

fn what_is_judged_apart() {
    let folder = Folder::new();
    let gateway = format!(
        "{{kind: Gateway, apiVersion: gateway.networking.k8s.io/v1, metadata: {{name: public, annotations: {{cert-manager.io/cluster-issuer: acme}}}}, \
         spec: {{gatewayClassName: eg, infrastructure: {{annotations: {{{PROXY}: 'true'}}}}, \
         listeners: [{{name: http, port: 80, protocol: HTTP}}]}}}}"
    );
    let policy =
        "{kind: ClientTrafficPolicy, metadata: {name: header}, spec: {targetRef: {name: public}, proxyProtocol: {}}}";
    folder.write("edge/gateway.yaml", gateway).write("edge/kustomization.yaml", "resources: [gateway.yaml]");
    folder.lblab("check .").exits(1).says("proxy-not-expected").says("missing-issuer");
    folder.write("policy.yaml", policy).write(
        "issuer.yaml",
        "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: acme}, spec: {selfSigned: {}}}",
    );
    let ran = folder
        .lblab("check .")
        .exits(0)
        .says("the ClientTrafficPolicy header may apply, but is in a part of the input that is checked separately");
    assert!(!ran.out.contains("missing-issuer"));
    let class = "{controllerName: gateway.envoyproxy.io/gatewayclass-controller, parametersRef: {group: a, kind: EnvoyProxy, name: a}}";
    folder.write(
        "class.yaml",
        format!(
            "{{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {{name: eg}}, spec: {class}}}"
        ),
    );
    folder.lblab("check .").exits(4).says("may name the EnvoyProxy");
}

/// One of each kind of thing that is remote, each with PROXY at its balancer alone.
fn with_remote_parts(url: &str) -> Folder {
    let (folder, values) = (Folder::new(), format!("{{annotations: {{{PROXY}: 'true'}}}}"));
    let repository = format!("{{kind: HelmRepository, metadata: {{name: source}}, spec: {{url: '{url}'}}}}");
    let k3s = format!(
        "{{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {{name: k3s}}, spec: {{repo: '{url}', chart: edge, valuesContent: \"{values}\"}}}}"
    );
    let patch =
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: edge, annotations: {{{PROXY}: 'true'}}}}}}");
    folder
        .write("flux/release.yaml", release("HelmRepository", "edge", &format!("  values: {values}\n---\n{repository}")))
        .write("argo/edge.yaml", application(&format!("{{repoURL: '{url}', chart: edge, targetRevision: 1.0.0, helm: {{releaseName: argo, valuesObject: {values}}}}}")))
        .write("k3s/edge.yaml", k3s)
        .write("umbrella/Chart.yaml", umbrella(url))
        .write("umbrella/values.yaml", format!("edge: {values}"))
        .write("inflated/kustomization.yaml", format!("helmCharts: [{{name: edge, repo: '{url}', valuesInline: {values}}}]"))
        .write("overlay/kustomization.yaml", format!("resources: ['{url}/edge.yaml']\npatches: [{{path: patch.yaml}}]"))
        .write("overlay/patch.yaml", patch);
    folder
}

fn nothing_is_fetched_unasked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let folder = with_remote_parts(&url);
    let report = folder.lblab("check . --format json").exits(4).json();
    let reasons: Vec<&str> =
        report["skipped"].as_array().unwrap().iter().map(|one| one["reason"].as_str().unwrap()).collect();
    assert!(
        reasons.len() == 6 && reasons.iter().all(|reason| reason.ends_with("is remote; pass --fetch")),
        "{reasons:?}"
    );

    // What is local beside a remote base is still judged.
    let local = with_base().read("base/edge.yaml").replace("name: edge", "name: local");
    folder.write("overlay/local.yaml", local);
    folder.write(
        "overlay/kustomization.yaml",
        format!("resources: ['{url}/edge.yaml', local.yaml]\npatches: [{{path: patch.yaml}}]"),
    );
    folder.lblab("check overlay").exits(0).says("Services: 1, errors: 0, warnings: 0, not checked: 1");

    let chart = with_chart();
    chart
        .write("charts/edge/values.schema.json", format!("{{\"$ref\": \"{url}/schema.json\"}}"))
        .lblab("check .")
        .exits(0);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn fetch_brings_them() {
    let served = with_chart();
    served.write("edge.yaml", with_base().read("base/edge.yaml"));
    served.run("helm", "package charts/edge").exits(0);
    served.run("helm", "repo index .").exits(0);
    let folder = with_remote_parts(&serve(served.path("")));
    let mut found = places(&folder, ". --fetch");
    found.sort();
    let files = [
        "argo/edge.yaml 6",
        "flux/release.yaml 6",
        "inflated/kustomization.yaml 1",
        "k3s/edge.yaml 1",
        "overlay/patch.yaml 1",
        "umbrella/values.yaml 1",
    ];
    assert_eq!(found, files.map(|place| format!("proxy-not-expected {place}")));
    assert!(!folder.path("umbrella/charts").exists() && !folder.path("inflated/charts").exists());
    folder.write("umbrella/Chart.yaml", umbrella(&serve(served.path("absent"))));
    folder.lblab("check umbrella --fetch").exits(4).says("cannot be pulled");
}
