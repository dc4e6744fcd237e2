//! `lblab check --from`, in Git repositories.

use serde_json::{Value, json};

use crate::common::{Folder, findings};
use crate::support::{WEB, acme_issuer, hetzner, object, service, stream, traefik, with};

pub fn edge(sends: bool, reads: bool) -> String {
    let flags = "--entryPoints.web.proxyProtocol.insecure --entryPoints.websecure.proxyProtocol.insecure";
    stream(&[service(hetzner(sends), &WEB), traefik(if reads { flags } else { "" })])
}

pub fn committed(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(name, text)| _ = folder.write(name, text));
    for line in ["init --quiet", "add --all", "-c user.name=a -c user.email=a@example.test commit --quiet -m first"] {
        folder.run("git", line).exits(0);
    }
    folder
}

/// The folder of a cluster that Flux deploys from `path`.
fn cluster(path: &str) -> String {
    let spec = json!({"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    let kind = "kustomize.toolkit.fluxcd.io/v1";
    stream(&[json!({"apiVersion": kind, "kind": "Kustomization", "metadata": {"name": "edge"}, "spec": spec})])
}

#[test]
fn only_new_findings_fail_and_each_format_tells_them_apart() {
    let misspelt = |name: &str| {
        stream(&[with(service(hetzner(false), &WEB), json!({"metadata": {"name": "other"}, "spec": {name: []}}))])
    };
    let folder = committed(&[("old/edge.yaml", &edge(true, false)), ("other.yaml", &misspelt("Ports"))]);
    std::fs::remove_file(folder.path("old/edge.yaml")).unwrap();
    folder.write("new/moved.yaml", format!("# moved\n\n{}", edge(true, false)));
    folder.lblab("check .").exits(1);
    folder.lblab("check . --from HEAD --deny warnings").exits(0).says("unchanged: new/moved.yaml:4: error[proxy-not");

    folder.write("other.yaml", misspelt("Ports").replace("\"Ports\":[]", "\"externalTraficPolicy\":\"Cluster\""));
    let check = |format: &str| folder.lblab(&format!("check . --from HEAD --format {format}")).exits(1);
    check("text").says("fixed: other.yaml:2:").says("new errors: 1, new warnings: 0, fixed: 1, unchanged: 1");
    let report = check("json").json();
    assert_eq!(findings(&report, &["baseline", "code"]), ["unchanged proxy-not-expected", "new misspelt-key"]);
    assert_eq!([&report["fixed"][0]["file"], &report["from"]["revision"]], ["other.yaml", "HEAD"]);
    let log = check("sarif").json();
    let states: Vec<&Value> =
        log["runs"][0]["results"].as_array().unwrap().iter().map(|it| &it["baselineState"]).collect();
    assert_eq!(states, ["unchanged", "new"]);
    assert_eq!(check("github").says("title=misspelt-key").out.matches("::error").count(), 1);
    assert!(!folder.lblab("check . --format json").out.contains("baseline"));
}

#[test]
fn a_transition_fails_only_where_warnings_are_denied() {
    let folder = committed(&[("edge.yaml", &edge(false, false))]);
    folder.write("edge.yaml", edge(true, true)).lblab("check edge.yaml --deny warnings").exits(0);
    folder.lblab("check edge.yaml --from HEAD").exits(0).says("edge.yaml:2: warning[proxy-at-both-ends]");
    folder.lblab("check edge.yaml --from HEAD --deny warnings").exits(1);
    folder.write("edge.yaml", edge(false, true)).lblab("check edge.yaml --from HEAD --deny warnings").exits(0);
}

#[test]
fn a_cluster_is_known_however_its_path_is_spelt_and_another_cluster_is_new() {
    let folder = committed(&[("clusters/a/edge.yaml", &cluster("edge")), ("edge/edge.yaml", &edge(true, false))]);
    let whole = folder.path("clusters/a").display().to_string();
    for path in [".", "clusters/a", "./clusters/a/", "edge/../clusters/a", &whole] {
        folder.lblab(&format!("check {path} --from HEAD --deny warnings")).exits(0).says("unchanged: 1");
    }
    let mut below = folder.command(crate::common::LBLAB, "check ../clusters/a --from HEAD --deny warnings");
    crate::common::run(below.current_dir(folder.path("edge")), "").exits(0).says("unchanged: 1");

    folder.write("clusters/b/edge.yaml", cluster("edge"));
    folder.lblab("check . --from HEAD").exits(1).says("new errors: 1, new warnings: 0, fixed: 0, unchanged: 1");
    folder.lblab("check clusters/b --from HEAD").exits(1).says("clusters/b does not exist at HEAD");
    std::fs::remove_dir_all(folder.path("clusters/a")).unwrap();
    let ran = folder.lblab("check . --from HEAD").exits(1).says("edge/edge.yaml:2: warning[address-changes]");
    assert!(!ran.out.contains("lblab-"), "{ran:?}");
}

#[test]
fn a_gap_at_either_revision_exits_4() {
    let sound = edge(false, false);
    for (name, earlier) in [
        ("edge/more.yaml", "kind: Service\nmetadata: [\n"),
        ("clusters/a/more.yaml", &cluster("ingress").replace("\"edge\"", "\"more\"")),
    ] {
        let folder =
            committed(&[("clusters/a/edge.yaml", &cluster("edge")), ("edge/edge.yaml", &sound), (name, earlier)]);
        std::fs::remove_file(folder.path(name)).unwrap();
        folder.lblab("check .").exits(0);
        let ran = folder.lblab("check . --from HEAD").exits(4).says("at HEAD, ").says(name);
        assert!(!ran.out.contains("lblab-"), "{ran:?}");
    }
    let folder = committed(&[("edge.yaml", "a: [")]);
    folder.write("edge.yaml", &sound).lblab("check edge.yaml --from HEAD").exits(4).says("at HEAD, ");

    let folder = committed(&[("clusters/a/edge.yaml", &cluster("edge")), ("edge/edge.yaml", &edge(true, false))]);
    folder.write("clusters/a/edge.yaml", cluster("absent"));
    folder.lblab("check clusters/a --from HEAD --deny warnings").exits(4).says("fixed: 0");
}

#[test]
fn a_topology_is_read_at_the_revision_with_its_manifests() {
    let topology = "provider: hetzner\nmanifests: [edge.yaml]\n";
    let folder = committed(&[("prod.yaml", topology), ("edge.yaml", &edge(false, false))]);
    folder.lblab("check prod.yaml --from HEAD --deny warnings").exits(0);
    folder.write("edge.yaml", edge(true, true)).lblab("check prod.yaml --from HEAD").says("proxy-at-both-ends");
}

#[test]
fn what_has_no_revision_is_bad_input() {
    let (folder, outside) = (committed(&[("edge.yaml", &edge(false, false))]), Folder::new());
    outside.write("edge.yaml", edge(false, false)).lblab("check . --from HEAD").exits(2).says("no Git repository");
    folder.lblab("check . --from absent").exits(2).says("is no revision");
    folder.lblab("check - --from HEAD").exits(2).says("has no earlier revision");
    let line = format!("check . {} --from HEAD", outside.path("edge.yaml").display());
    folder.lblab(&line).exits(2).says("is outside the repository");
}

#[test]
fn the_change_that_corrects_a_class_passes() {
    let issuer = |class: &str| {
        let solver = json!({"http01": {"ingress": {"ingressClassName": class}}});
        acme_issuer(json!([solver]))
    };
    let route = |class: &str| {
        let tls = json!([{"hosts": ["shop.example.test"], "secretName": "shop"}]);
        let spec = json!({"ingressClassName": class, "rules": [{"host": "shop.example.test"}], "tls": tls});
        let annotations = json!({"cert-manager.io/cluster-issuer": "acme"});
        with(object("Ingress", "shop", spec), json!({"metadata": {"annotations": annotations}}))
    };
    let class = object("IngressClass", "traefik", json!({"controller": "traefik.io/ingress-controller"}));
    let state = |solver, own| edge(false, false) + &stream(&[class.clone(), issuer(solver), route(own)]);
    for earlier in [state("nginx", "traefik"), state("traefik", "nginx")] {
        let folder = committed(&[("edge.yaml", &earlier)]);
        folder.lblab("check .").exits(1).says("error[missing-class]");
        folder.write("edge.yaml", state("traefik", "traefik")).lblab("check . --from HEAD").exits(0).says("fixed: 1");
    }
}
