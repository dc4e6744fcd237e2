//! What Flux, kustomize and k3s apply, and lblab with them.

use crate::common::{Folder, LBLAB, run, serve};
use crate::layout::*;
use crate::{PROXY, places, release};

pub const TESTS: [(&str, fn()); 8] = [
    ("variables_come_from_anywhere_in_the_cluster", variables_come_from_the_cluster),
    ("a_secret_variable_is_unknown", a_secret_variable_is_unknown),
    ("an_unknown_value_is_a_gap_only_if_the_chart_uses_it_up", an_unknown_value_is_a_gap),
    ("a_release_gets_its_metadata_images_and_generated_values", a_release_gets_its_metadata),
    ("a_remote_chart_gets_its_own_values_files_and_its_digest", a_remote_chart_gets_its_files),
    ("flux_leaves_out_what_it_is_told_to_ignore", flux_leaves_out_what_is_ignored),
    ("kustomize_merges_values_as_it_is_told", kustomize_merges_values),
    ("k3s_adds_the_values_of_a_config", k3s_adds_the_values_of_a_config),
];

/// Flux parses the YAML again after it has filled in a variable, so the value needs quotes of its own.
const QUOTED: &str = "${quote}${PROXY:=false}${quote}";
const QUOTE: &str = "substitute: {quote: '\"'}";

/// What the report says of each Service, without the places.
fn services(report: &serde_json::Value) -> Vec<String> {
    let codes = crate::common::findings(report, &["code"]);
    listed(report, "services", &["name", "namespace", "listeners"]).into_iter().chain(codes).collect()
}

pub fn the_flux_command_agrees() {
    let patch = format!(
        "patches: [{{target: {{kind: Service, name: edge}}, patch: '- {{op: replace, path: /metadata/annotations/{}, value: \"true\"}}'}}]",
        PROXY.replace('/', "~1")
    );
    let mut results = std::collections::BTreeSet::new();
    for own in ["", "resources: [more/edge.yaml]\nnamePrefix: own-\nnamespace: own"] {
        for options in [
            format!("postBuild: {{{QUOTE}}}"),
            "postBuild: {substitute: {quote: '\"', PROXY: 'true'}}".to_owned(),
            "postBuild: {substitute: {quote: '', PROXY: 'true'}}".to_owned(),
            format!("targetNamespace: front, namePrefix: a-, nameSuffix: -z, {patch}"),
            format!("postBuild: {{{QUOTE}}}, commonMetadata: {{annotations: {{{PROXY}: 'true'}}}}"),
            format!("postBuild: {{{QUOTE}}}, components: [../port]"),
            format!("postBuild: {{{QUOTE}}}, images: [{{name: ingress-nginx/controller, newName: other}}]"),
        ] {
            let folder = Folder::new();
            let port = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, \
                patches: [{target: {kind: Service}, patch: '- {op: replace, path: /spec/ports/0/port, value: 443}'}]}";
            folder
                .write(".git/HEAD", "")
                .write("app/more/edge.yaml", ingress(QUOTED))
                .write("port/kustomization.yaml", port);
            folder.write("sync.yaml", kustomization("edge", "./app", &options));
            if !own.is_empty() {
                folder.write("app/kustomization.yaml", own);
            }
            let mut flux = folder
                .command("flux", "build kustomization edge --path ./app --kustomization-file sync.yaml --dry-run");
            let built = run(flux.env("KUBECONFIG", "/dev/null"), "").exits(0).out;
            let theirs = services(&run(&mut folder.command(LBLAB, "check - --format json"), &built).json());
            assert_eq!(services(&folder.lblab("check sync.yaml --format json").json()), theirs, "{options}\n{built}");
            results.insert(theirs);
        }
    }
    assert!(results.len() >= 10, "the options must make a difference: {results:#?}");
}

fn with_variables(sources: &str) -> Folder {
    let folder = Folder::new();
    let sync = kustomization("edge", "edge", &format!("postBuild: {{{QUOTE}, substituteFrom: [{sources}]}}"));
    folder.write(".git/HEAD", "").write("edge/edge.yaml", ingress(QUOTED));
    folder.write("cluster/sync.yaml", sync + &kustomization("outer", "outer", ""));
    folder.write("outer/inner.yaml", kustomization("inner", "settings", "targetNamespace: flux-system"));
    folder
}

fn variables_come_from_the_cluster() {
    let settings = |name: &str, value: &str| {
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  PROXY: '{value}'\n")
    };
    for (sources, expected) in [
        ("", None),
        ("{kind: ConfigMap, name: a}", Some("proxy-not-expected settings/all.yaml 6")),
        ("{kind: ConfigMap, name: a}, {kind: ConfigMap, name: b}", None),
        ("{kind: ConfigMap, name: b}, {kind: ConfigMap, name: a}", Some("proxy-not-expected settings/all.yaml 6")),
    ] {
        let folder = with_variables(sources);
        folder.write("settings/all.yaml", settings("a", "true") + &settings("b", "false"));
        assert_eq!(places(&folder, "cluster"), Vec::from_iter(expected), "{sources}");
    }
}

fn a_secret_variable_is_unknown() {
    for (name, key, code) in [("a", "OTHER", 0), ("a", "PROXY", 4), ("absent", "OTHER", 4)] {
        let folder = with_variables(&format!("{{kind: Secret, name: {name}}}"));
        folder.write(
            "settings/a.yaml",
            format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {{{key}: canary}}}}"),
        );
        assert!(!folder.lblab("check . --verbose").exits(code).out.contains("canary"));
    }
}

fn an_unknown_value_is_a_gap() {
    let folder = repository();
    let template = "{{ if .Values.extra }}\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n{{ end }}\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: '{{ .Values.password | toString | b64enc }}'}}";
    folder.write("charts/edge/templates/more.yaml", template);
    for (values, code) in [
        ("{password: '${A}', annotations: {example.test/a: '${B}'}}", 0),
        ("{extra: '${A}'}", 4),
        ("{extra: '${A}', annotations: {example.test/a: '${A}'}}", 4),
        ("{extra: 'ENC[AES256_GCM,data:AAAA,type:bool]'}", 4),
    ] {
        folder.write("release.yaml", release("GitRepository", "charts/edge", &format!("  values: {values}")));
        assert!(!folder.lblab("check . --format json").exits(code).out.contains("unknown\""));
    }
}

fn a_release_gets_its_metadata() {
    let folder = repository();
    let with = |more: &str| folder.write("edge/release.yaml", release("GitRepository", "charts/edge", more));
    let annotated = with(&format!("  commonMetadata:\n    annotations:\n      {PROXY}: 'true'"));
    assert_eq!(places(annotated, "."), ["proxy-not-expected edge/release.yaml 8"]);
    with("  postRenderers: [{kustomize: {images: [{name: ingress-nginx/controller, newName: other}]}}]")
        .lblab("check .")
        .exits(4)
        .says("runs no ingress");
    with("  valuesFrom: [{kind: ConfigMap, name: values}]")
        .write("edge/values.yaml", format!("# Production\r\nannotations:\r\n  {PROXY}: 'true'\r\n"))
        .write("edge/kustomization.yaml", "resources: [release.yaml]\nconfigMapGenerator: [{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}]");
    assert_eq!(places(&folder, "."), ["proxy-not-expected edge/values.yaml 3"]);
}

/// Serves the chart `edge`, whose own `prod.yaml` turns PROXY on.
fn served() -> (Folder, String) {
    let served = repository();
    served.write("charts/edge/prod.yaml", format!("target: 443\nannotations: {{{PROXY}: 'true'}}"));
    served.run("helm", "package charts/edge").exits(0);
    served.run("helm", "repo index .").exits(0);
    let url = serve(served.path(""));
    (served, url)
}

fn a_remote_chart_gets_its_files() {
    let ((_served, url), folder) = (served(), Folder::new());
    let release = remote_release("edge", "edge", "")
        .replace("http://127.0.0.1:0", &url)
        .replace("version: 1.0.0", "valuesFiles: [prod.yaml]");
    // The location is in the values.yaml that the file replaces.
    folder
        .write("release.yaml", release)
        .lblab("check . --fetch")
        .exits(1)
        .says("proxy-not-expected")
        .says("missing-location");
    let source = format!("source: {{repoURL: '{url}', chart: edge, helm: {{valueFiles: [prod.yaml]}}}}");
    let ran = folder.write("release.yaml", application("edge", &source)).lblab("check . --fetch").exits(1);
    assert!(!ran.says("proxy-not-expected").out.contains("missing-location"));

    let registry = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: a}, \
        spec: {url: 'oci://127.0.0.1:0/edge', ref: {tag: latest, digest: 'sha256:00'}}}";
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {chartRef: {kind: OCIRepository, name: a}}}";
    folder
        .write("release.yaml", format!("{registry}\n---\n{release}"))
        .lblab("check .")
        .exits(4)
        .says("edge with the digest sha256:00 is remote");
}

fn flux_leaves_out_what_is_ignored() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "").write("cluster/sync.yaml", kustomization("edge", "edge", ""));
    folder
        .write("edge/edge.yaml", sound())
        .write("edge/old/edge.yaml", broken().replace("name: edge", "name: old").replace("name: nginx", "name: old"));
    folder.lblab("check .").exits(1);
    folder.write(".sourceignore", "# Retired\r\nold/\r\n").lblab("check .").exits(0);
    folder.write("edge/kustomization.yaml", "resources: [edge.yaml, old/edge.yaml]");
    folder.lblab("check .").exits(4).says("Flux is told to ignore edge/old/edge.yaml");
}

fn kustomize_merges_values() {
    let values = |is_on: bool| format!("{{annotations: {{{PROXY}: '{is_on}'}}}}");
    for (merge, inline, code) in [
        ("override", values(false), 0),
        ("override", "{target: 443}".to_owned(), 1),
        ("merge", values(false), 1),
        ("replace", "{target: 443}".to_owned(), 0),
    ] {
        let folder = repository();
        let chart = format!(
            "{{name: edge, releaseName: edge, valuesFile: prod.yaml, valuesInline: {inline}, valuesMerge: {merge}}}"
        );
        folder
            .write("prod.yaml", values(true))
            .write("kustomization.yaml", format!("helmCharts: [{chart}]"))
            .lblab("check .")
            .exits(code);
        let (name, command) =
            if which::which("kustomize").is_ok() { ("kustomize", "build") } else { ("kubectl", "kustomize") };
        // Kustomize 5.7 asks Helm for its version with a flag that Helm 4 has dropped, and takes only version 3.
        folder.write("helm", "#!/bin/sh\nif [ \"$1\" = version ]; then echo v3.16.0; else exec helm \"$@\"; fi\n");
        folder.run("chmod", "+x helm").exits(0);
        let built = folder.run(name, &format!("{command} . --enable-helm --helm-command ./helm")).exits(0).out;
        run(&mut folder.command(LBLAB, "check -"), &built).exits(code);
    }
    let folder = repository();
    folder.write(
        "kustomization.yaml",
        "helmGlobals: {chartHome: vendor}\nhelmCharts: [{name: edge, version: 1.0.0, repo: 'http://127.0.0.1:0'}]",
    );
    std::fs::create_dir(folder.path("vendor")).unwrap();
    std::fs::rename(folder.path("charts"), folder.path("vendor/edge-1.0.0")).unwrap();
    folder.lblab("check . --deny unchecked").exits(0).says("Services: 1,");
}

fn k3s_adds_the_values_of_a_config() {
    let ((_served, url), folder) = (served(), Folder::new());
    let object = |kind: &str, spec: &str| {
        format!("{{apiVersion: helm.cattle.io/v1, kind: {kind}, metadata: {{name: traefik}}, spec: {{{spec}}}}}")
    };
    let values = |is_on: bool| format!("{{annotations: {{{PROXY}: '{is_on}'}}}}");
    folder.write("config.yaml", object("HelmChartConfig", &format!("valuesContent: \"{}\"", values(false))));
    folder.lblab("check . --fetch").exits(4).says("its chart comes with the cluster");
    folder.write("chart.yaml", object("HelmChart", &format!("repo: '{url}', chart: edge, values: {}", values(true))));
    folder.lblab("check . --fetch --deny unchecked").exits(0);
    assert_eq!(places(&folder, "chart.yaml --fetch"), ["proxy-not-expected chart.yaml 1"]);
}
