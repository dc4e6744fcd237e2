//! What Argo CD applies, and lblab with it.

use crate::layout::*;
use crate::{PROXY, places};

pub const TESTS: [(&str, fn()); 8] = [
    ("a_kustomization_wins_over_the_chart_beside_it", a_kustomization_wins_over_a_chart),
    ("the_cluster_generator_needs_each_clusters_secret", the_cluster_generator_needs_secrets),
    ("argo_edits_a_kustomization_before_it_builds", argo_edits_a_kustomization),
    ("argo_reads_the_files_of_a_directory_that_it_is_told_to", argo_reads_a_directory),
    ("a_source_file_wins_over_its_application", a_source_file_wins),
    ("each_destination_is_a_cluster", each_destination_is_a_cluster),
    ("an_application_set_deploys_what_its_generators_find", an_application_set_deploys),
    ("an_application_set_that_cannot_be_expanded_is_a_gap", an_application_set_is_a_gap),
];

fn argo_edits_a_kustomization() {
    let folder = repository();
    folder
        .write("edge/edge.yaml", sound())
        .write("edge/kustomization.yaml", "resources: [edge.yaml]\nnamePrefix: own-");
    let patch =
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: edge, annotations: {{{PROXY}: \"true\"}}}}}}");
    folder.write("proxy/kustomization.yaml", format!("{{kind: Component, patches: [{{patch: '{patch}'}}]}}"));
    for (options, code, said) in [
        (String::new(), 0, "Service front/own-edge "),
        ("namePrefix: a-, nameSuffix: -z, namespace: other".to_owned(), 0, "Service other/a-edge-z "),
        ("commonLabels: {app: all}, replicas: [{name: edge, count: '2'}]".to_owned(), 0, "ingress-nginx"),
        ("images: ['ingress-nginx/controller=other:1']".to_owned(), 4, "runs no ingress"),
        (format!("patches: [{{patch: '{patch}'}}]"), 1, "app.yaml:2: error[proxy-not-expected]"),
        ("components: [../proxy]".to_owned(), 1, "proxy/kustomization.yaml:1: error[proxy-not-expected]"),
        ("components: [../absent], ignoreMissingComponents: true".to_owned(), 0, "Services: 1,"),
    ] {
        folder.write(
            "app.yaml",
            application(
                "edge",
                &format!("destination: {{namespace: front}}, source: {{path: edge, kustomize: {{{options}}}}}"),
            ),
        );
        folder.lblab("check app.yaml").exits(code).says(said);
    }
}

fn argo_reads_a_directory() {
    let folder = repository();
    let other = broken().replace("name: edge", "name: other").replace("name: nginx", "name: other");
    folder.write("edge/edge.yaml", sound()).write("edge/values.yaml", "a: b").write("edge/more/other.yml", &other);
    folder.write("edge/skipped.yaml", format!("# +argocd:skip-file-rendering\n{other}"));
    for (options, code) in [
        ("", 0),
        ("recurse: true", 1),
        ("recurse: true, include: '*.yaml'", 0),
        ("recurse: true, include: '{*.yaml,*.yml}'", 1),
        ("recurse: true, exclude: 'more/*'", 0),
    ] {
        folder.write("app.yaml", application("edge", &format!("source: {{path: edge, directory: {{{options}}}}}")));
        folder.lblab("check app.yaml").exits(code);
    }
}

fn a_source_file_wins() {
    let (folder, values) =
        (repository(), |is_on: bool| format!("helm:\n  valuesObject:\n    annotations:\n      {PROXY}: '{is_on}'"));
    folder.write("app.yaml", application("edge", "source: {path: charts/edge}"));
    folder
        .write("charts/edge/.argocd-source.yaml", values(true))
        .write("charts/edge/.argocd-source-other.yaml", values(false));
    assert_eq!(places(&folder, "."), ["proxy-not-expected charts/edge/.argocd-source.yaml 4"]);
    assert_eq!(places(folder.write("charts/edge/.argocd-source-edge.yaml", values(false)), "."), [""; 0]);
}

fn each_destination_is_a_cluster() {
    let folder = repository();
    let to = |cluster: &str, path: &str| {
        application(
            &format!("{cluster}-{path}"),
            &format!("destination: {{name: {cluster}}}, source: {{path: {path}}}"),
        )
    };
    folder
        .write("edge/a.yaml", sound())
        .write("issuers/a.yaml", issuer("public"))
        .write("apps/a.yaml", route("public"))
        .write("own/a.yaml", issuer("own"));
    folder.write(
        "hub/all.yaml",
        [("north", "issuers"), ("south", "own")]
            .map(|(cluster, own)| ["edge", "apps", own].map(|path| to(cluster, path)).concat())
            .concat(),
    );
    folder.write("root.yaml", application("root", "source: {path: hub}"));
    let report = folder.lblab("check root.yaml --format json").exits(1).json();
    assert_eq!(listed(&report, "clusters", &["name"]), ["north (from .)", "south (from .)"]);
    assert_eq!(listed(&report, "findings", &["cluster", "code"]), ["south (from .) missing-issuer"]);
}

fn application_set(generator: &str, is_go: bool, name: &str, source: &str) -> String {
    format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {{name: all}}, spec: {{goTemplate: {is_go}, \
         generators: [{generator}], template: {{metadata: {{name: '{name}'}}, spec: {{source: {{{source}}}}}}}}}}}"
    )
}

fn an_application_set_deploys() {
    let folder = repository();
    folder
        .write("parts/edge/a.yaml", sound())
        .write("parts/issuers/a.yaml", issuer("public"))
        .write("parts/shop/a.yaml", route("typo"));
    for (excluded, code) in [("none", 1), ("shop", 0)] {
        let directories = format!(
            "{{git: {{repoURL: 'https://git.example.test/a', directories: [{{path: 'parts/*'}}, {{path: parts/{excluded}, exclude: true}}]}}}}"
        );
        folder
            .write("set.yaml", application_set(&directories, false, "{{path.basename}}", "path: '{{path}}'"))
            .lblab("check .")
            .exits(code);
    }
    let files = "{git: {repoURL: 'https://git.example.test/a', files: [{path: 'sites/*.json'}]}}";
    let matrix = format!("{{matrix: {{generators: [{files}, {{list: {{elements: [{{chart: Edge}}]}}}}]}}}}");
    let source = format!(
        "path: 'charts/{{{{ .chart | normalize }}}}', helm: {{valuesObject: {{annotations: {{{PROXY}: '{{{{ .proxy }}}}'}}}}}}"
    );
    folder.write("set.yaml", application_set(&matrix, true, "{{ .site }}", &source));
    for (proxy, code) in [(false, 0), (true, 1)] {
        folder
            .write("sites/a.json", format!("{{\"site\": \"a\", \"proxy\": {proxy}}}"))
            .lblab("check set.yaml")
            .exits(code);
    }
}

fn an_application_set_is_a_gap() {
    let folder = repository();
    folder.write("app.yaml", application("edge", "source: {path: charts/edge}"));
    for (path, code) in [("previews", 0), ("{{folder}}", 4), ("traefik", 4)] {
        folder.write("set.yaml", application_set("{pullRequest: {}}", false, "a", &format!("path: '{path}'")));
        folder.lblab("check .").exits(code).says("release all not checked");
    }
}

fn a_kustomization_wins_over_a_chart() {
    let folder = repository();
    folder.write("charts/edge/own.yaml", broken()).write("charts/edge/kustomization.yaml", "resources: [own.yaml]");
    for (options, code) in [("", 1), ("helm: {releaseName: edge}", 0)] {
        folder
            .write("app.yaml", application("edge", &format!("source: {{path: charts/edge, {options}}}")))
            .lblab("check app.yaml")
            .exits(code);
    }
}

fn the_cluster_generator_needs_secrets() {
    let folder = repository();
    folder.write("sites/in-cluster/a.yaml", sound()).write("sites/north/a.yaml", broken());
    let set = application_set("{clusters: {}}", false, "{{name}}", "path: 'sites/{{name}}'");
    folder.write("hub/set.yaml", set.replace("spec: {source", "spec: {destination: {name: '{{name}}'}, source"));
    folder.lblab("check hub").exits(0);
    let metadata = "metadata: {name: north, labels: {argocd.argoproj.io/secret-type: cluster}}";
    folder.write("hub/north.yaml", format!("{{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, {metadata}}}"));
    folder.lblab("check hub").exits(4).says("it may deploy to the cluster north too");
    folder.write(
        "hub/north.yaml",
        format!(
            "{{apiVersion: v1, kind: Secret, {metadata}, stringData: {{name: north, server: 'https://north.test'}}}}"
        ),
    );
    folder.lblab("check hub").exits(1).says("== Cluster north (from hub)");
}
