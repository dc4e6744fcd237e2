//! Which gaps keep a cluster from passing.

use crate::clusters::with_prod;
use crate::layout::*;
use crate::{PROXY, release};

pub const TESTS: [(&str, fn()); 11] = [
    ("routes_that_could_not_be_read_are_in_the_edge", unread_routes_are_in_the_edge),
    ("a_dependency_that_is_turned_off_is_no_gap", a_dependency_that_is_off_is_no_gap),
    ("a_chart_of_applications_is_not_passed_on_its_defaults", a_root_chart_is_not_passed_on_its_defaults),
    ("an_unread_release_fails_the_check_only_in_the_edge", an_unread_release_fails_only_in_the_edge),
    ("an_unread_release_excuses_only_a_name_that_it_has", an_unread_release_excuses_its_names),
    ("cert_manager_is_read_without_its_chart", cert_manager_is_read_without_its_chart),
    ("a_field_that_is_not_applied_is_a_gap", a_field_that_is_not_applied_is_a_gap),
    ("a_hidden_folder_is_a_gap_unless_it_is_read", a_hidden_folder_is_a_gap),
    ("other_installers_are_gaps_where_they_concern_the_edge", other_installers_are_gaps),
    ("one_gap_is_waived_at_a_time", one_gap_is_waived_at_a_time),
    ("gaps_of_one_kind_share_a_line", gaps_of_one_kind_share_a_line),
];

fn an_unread_release_fails_only_in_the_edge() {
    for (chart, more, code) in [
        ("postgresql", "values: {service: {type: LoadBalancer}}", 0),
        ("wiki", "values: {ingress: {enabled: true, className: nginx}}", 0),
        ("cilium", "values: {gatewayAPI: {enabled: false}}", 0),
        ("cilium", "values: {gatewayAPI: {enabled: true}}", 4),
        ("traefik", "", 4),
        ("front", "values: {service: {type: LoadBalancer, port: 443}}", 4),
        ("raw", "values: {resources: [{apiVersion: networking.k8s.io/v1, kind: Ingress}]}", 4),
        ("front", "values: {config: {use-proxy-protocol: 'true'}}", 4),
    ] {
        let folder = with_prod();
        folder.write("apps/more.yaml", remote_release("more", chart, more));
        assert!(folder.lblab("check .").exits(code).out.lines().last().unwrap().contains("--fetch"));
        folder.lblab("check . --deny unchecked").exits(1);
    }
    for source in ["kind: Secret, name: a", "kind: ConfigMap, name: a, optional: true"] {
        let folder = with_prod();
        folder
            .write("charts/edge/Chart.yaml", "{apiVersion: v2, name: edge, version: 1.0.0}")
            .write("charts/edge/templates/a.yaml", sound());
        folder
            .write("apps/more.yaml", release("GitRepository", "charts/edge", &format!("  valuesFrom: [{{{source}}}]")));
        folder.lblab("check .").exits(4).says("it has values from the");
    }
    let folder = with_prod();
    folder.write("clusters/test/sync.yaml", kustomization("all", "absent", ""));
    folder.lblab("check .").exits(4).says("its folder absent is not in this repository");
}

fn an_unread_release_excuses_its_names() {
    for (name, chart, values, code) in [
        ("wiki", "wiki", "{}", 1),
        ("wiki", "wiki", "{ingress: {annotations: {cert-manager.io/cluster-issuer: private}}}", 1),
        ("private", "wiki", "{}", 4),
        ("wiki", "private-ca", "{}", 4),
        ("wiki", "wiki", "{issuers: [{name: private}]}", 4),
    ] {
        let folder = with_prod();
        folder
            .write("apps/shop.yaml", route("private"))
            .write("apps/more.yaml", remote_release(name, chart, &format!("values: {values}")));
        assert_eq!(folder.lblab("check .").exits(code).out.contains("missing-issuer"), code == 1);
    }
}

fn cert_manager_is_read_without_its_chart() {
    let folder = with_prod();
    folder.lblab("check .").exits(0).says("cert-manager is installed");
    let values =
        "values: {config: {enableGatewayAPI: true}, extraArgs: [--acme-http01-solver-nameservers=192.0.2.1:53, --v=4]}";
    folder.write("edge/cert-manager.yaml", remote_release("certificates", "cert-manager", values));
    let ran = folder.lblab("check . --deny unchecked").exits(0);
    assert!(
        !ran.says("cert-manager 1.0.0 --enable-gateway-api --acme-http01-solver-nameservers=192.0.2.1:53\n")
            .out
            .contains("is installed")
    );
    folder
        .write("edge/cert-manager.yaml", remote_release("certificates", "cert-manager", "values: {extraObjects: [a]}"));
    folder.lblab("check . --deny unchecked").exits(1);
}

fn a_field_that_is_not_applied_is_a_gap() {
    let folder = with_prod();
    let more = |path: &str, fields: &str| {
        folder.write("clusters/prod/more.yaml", kustomization("more", path, fields)).lblab("check .")
    };
    folder.write("other/a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
    more("edge", "wait: true, timeout: 1m").exits(0);
    more("edge", "rewrite: all").exits(4).says("lblab does not apply spec.rewrite");
    more("other", "rewrite: all").exits(0).says("lblab does not apply spec.rewrite");
    folder.write(
        "clusters/prod/more.yaml",
        application("more", "source: {path: edge, directory: {jsonnet: {libs: [a]}}}"),
    );
    folder.lblab("check .").exits(4).says("spec.source.directory.jsonnet");
}

fn a_hidden_folder_is_a_gap() {
    let folder = with_prod();
    folder
        .write(".ci/a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
        .write(".terraform/edge.yaml", broken());
    folder.lblab("check .").exits(0);
    folder.write(".deploy/more/issuer.yaml", issuer("other"));
    folder.lblab("check .").exits(4).says("hidden folder .deploy not checked");
    folder.lblab("check . .deploy").exits(0);
    folder.write("clusters/prod/more.yaml", kustomization("more", ".deploy", "")).lblab("check .").exits(0);
}

fn other_installers_are_gaps() {
    let terraform = |chart: &str| format!("resource \"helm_release\" \"a\" {{\r\n  chart = \"{chart}\"\r\n}}\r\n");
    let values = format!("service:\n  annotations:\n    {PROXY}: 'true'\n");
    for (file, contents, code, advice) in [
        ("infra/main.tf", terraform("ingress-nginx"), 4, "topology"),
        ("infra/main.tf", terraform("argo-cd"), 0, "helm_release"),
        (
            "helmfile.yaml",
            "releases: [{name: a, chart: traefik/traefik}]".to_owned(),
            4,
            "helmfile --file helmfile.yaml template",
        ),
        ("helmfile.d/a.yaml", "releases: [{name: a, chart: a/velero}]".to_owned(), 0, "helmfiles"),
        ("values/front.yaml", values.clone(), 4, "--values values/front.yaml"),
        ("values/postgres.yaml", values.replace("uses-proxyprotocol", "name"), 0, "a balancer's annotations"),
    ] {
        with_prod().write(file, contents).lblab("check .").exits(code).says(advice);
    }
    let folder = repository();
    folder.write("prod.yaml", format!("annotations:\n  {PROXY}: 'true'"));
    folder
        .lblab("check .")
        .exits(4)
        .says("Services: 0,")
        .says("Next: run `lblab check charts/edge --values prod.yaml`");
    folder.lblab("check charts/edge --values prod.yaml").exits(1);
    folder.write("test.yaml", "target: 443").lblab("check . --values test.yaml").exits(0);
    folder.write("front.yaml", &values).lblab("check . --values test.yaml").exits(4).says("front.yaml: installation");

    let folder = with_prod();
    folder.write("edge/kustomization.yaml", "resources: [edge.yaml]").write("edge/front.yaml", values);
    folder.lblab("check .").exits(4).says("edge/front.yaml: installation");
}

fn one_gap_is_waived_at_a_time() {
    const WAIVER: &str = "waive.lblab.test/unchecked";
    let folder = with_prod();
    let release = remote_release("second", "traefik", "");
    folder.write(
        "edge/second.yaml",
        release.replacen("{name: second}", &format!("{{name: second, annotations: {{{WAIVER}: internal}}}}"), 1),
    );
    folder.lblab("check . --deny unchecked").exits(0).says("waived: internal");

    let resource = "resource \"helm_release\" \"NAME\" {\n  chart = \"kong\"\n}\n";
    let [first, second] = ["a", "b"].map(|name| resource.replace("NAME", name));
    folder.write("main.tf", format!("# {WAIVER}: a scenario covers it\n{first}{second}"));
    folder.lblab("check .").exits(4).says("waived: 2,").says("gaps in the edge: 1");
    folder.write("main.tf", format!("# {WAIVER}: a scenario covers it\n{first}")).lblab("check .").exits(0);
    let (database, lone) = (
        sound()
            .replace("port: 80", "port: 5432")
            .replace("port: 443", "port: 5433")
            .replace("ingress-nginx/controller", "db"),
        crate::common::Folder::new(),
    );
    lone.write("all.yaml", database + "---\n" + &route("public"))
        .write(".old/a.yaml", format!("# {WAIVER}: retired\n{}", issuer("a")));
    lone.lblab("check .").exits(4).says("waived: retired").says("this Ingress needs an ingress");
    folder.write("main.tf", format!("# {WAIVER}:\n{first}")).lblab("check .").exits(2).says("main.tf:1: ");
}

fn gaps_of_one_kind_share_a_line() {
    let folder = with_prod();
    for name in (0..30).map(|number| format!("app{number}")) {
        folder
            .write(&format!("apps/{name}.yaml"), remote_release(&name, &name, ""))
            .write(&format!("docs/{name}.yaml"), "a: b");
    }
    let ran = folder.lblab("check .").exits(0).says("and 25 more").says("30 files were not read as manifests");
    assert!(ran.out.lines().count() < 20 && !ran.out.contains("docs/"), "{}", ran.out);
    folder.lblab("check . --verbose").says("docs/app29.yaml").says("release app29 not checked");
}

fn unread_routes_are_in_the_edge() {
    let folder = with_prod();
    folder
        .write("clusters/prod/more.yaml", kustomization("blog", "bolg", ""))
        .lblab("check .")
        .exits(4)
        .says("its folder bolg");
    let optional = format!("{{{{ if .Values.ingress.enabled }}}}\n{}{{{{ end }}}}", route("public"));
    for (template, is_on, code) in [(route("public"), false, 4), (optional.clone(), true, 4), (optional, false, 0)] {
        let (folder, more) = (
            with_prod(),
            format!("  valuesFrom: [{{kind: Secret, name: a}}]\n  values: {{ingress: {{enabled: {is_on}}}}}"),
        );
        folder
            .write("blog/Chart.yaml", "{apiVersion: v2, name: blog, version: 1.0.0}")
            .write("blog/templates/a.yaml", template);
        folder.write("apps/blog.yaml", release("GitRepository", "blog", &more)).lblab("check .").exits(code);
    }
}

fn a_dependency_that_is_off_is_no_gap() {
    let folder = with_prod();
    let dependency =
        "{name: traefik, version: 1.0.0, repository: 'http://127.0.0.1:0', condition: 'a.enabled, traefik.enabled'}";
    folder.write(
        "all/Chart.yaml",
        format!("{{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{dependency}]}}"),
    );
    folder.write("all/values.yaml", "traefik: {enabled: false}");
    for (values, code) in [("{}", 0), ("{traefik: {enabled: true}}", 4), ("{a: {enabled: true}}", 4)] {
        folder
            .write("apps/all.yaml", release("GitRepository", "all", &format!("  values: {values}")))
            .lblab("check .")
            .exits(code);
    }
}

fn a_root_chart_is_not_passed_on_its_defaults() {
    let folder = with_prod();
    std::fs::remove_dir_all(folder.path("clusters")).unwrap();
    folder
        .write("root/Chart.yaml", "{apiVersion: v2, name: root, version: 1.0.0}")
        .write("root/values.yaml", "path: edge");
    folder.write("root/templates/a.yaml", application("edge", "source: {path: '{{ .Values.path }}'}"));
    folder.lblab("check root").exits(0);
    folder.write("root/values-prod.yaml", "path: other").write("other/a.yaml", broken());
    folder.lblab("check root").exits(4).says("Next: run `lblab check root --values root/values-prod.yaml`");
    folder.lblab("check root --values root/values-prod.yaml").exits(1);
}
