//! What Flux and Argo CD do beyond applying a cluster's objects.

use serde_json::{Value, json};

use crate::common::{Folder, findings};
use crate::from::{committed, edge};
use crate::support::{annotated, object, stream, with};

/// An Argo CD Application that deploys the folder of its name. It needs neither Helm nor kustomize.
fn application(name: &str, policy: Value) -> Value {
    let spec = json!({"source": {"path": name}, "destination": {"namespace": "edge"}, "syncPolicy": policy});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec})
}

/// The same for Flux.
fn kustomization(name: &str, more: Value) -> Value {
    let spec = json!({"path": name, "prune": true, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    let (version, metadata) = ("kustomize.toolkit.fluxcd.io/v1", json!({"name": name, "namespace": "flux-system"}));
    json!({"apiVersion": version, "kind": "Kustomization", "metadata": metadata, "spec": with(spec, more)})
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// The folder `edge` has the ingress, and the folder `base` has the holder.
fn cluster(releases: &[Value], holder: &Value) -> Folder {
    let middleware = with(object("Middleware", "login", json!({})), json!({"apiVersion": "traefik.io/v1alpha1"}));
    committed(&[
        ("clusters/a/sync.yaml", &stream(releases)),
        ("edge/edge.yaml", &(edge(false, false) + &stream(&[middleware]))),
        ("base/other.yaml", &stream(&[namespace("other")])),
        ("base/holder.yaml", &stream(std::slice::from_ref(holder))),
    ])
}

/// The severities of the findings with this code. Only an error may fail the check.
#[track_caller]
fn severities(folder: &Folder, flags: &str, code: &str) -> String {
    let ran = folder.lblab(&format!("check . --format json {flags}"));
    let all = findings(&ran.json(), &["code", "severity"]);
    let found = Vec::from_iter(all.iter().filter_map(|one| one.strip_prefix(code))).concat().trim().to_owned();
    ran.exits((found == "error").into());
    found
}

#[test]
fn a_holder_that_is_pruned_takes_the_edge_with_it() {
    let flux = |more| kustomization("base", more);
    let argo = |options: Value| application("base", json!({"automated": {"prune": true}, "syncOptions": options}));
    let marked = |key: &str, value: &str| annotated(namespace("edge"), json!({key: value}));
    let definition = |kind: &str| {
        let spec = json!({"group": "traefik.io", "names": {"kind": kind}});
        with(object("CustomResourceDefinition", "a.traefik.io", spec), json!({"apiVersion": "apiextensions.k8s.io/v1"}))
    };
    for (release, holder, expected) in [
        (flux(json!({})), namespace("edge"), "error"),
        (flux(json!({})), namespace("unused"), ""),
        (flux(json!({"prune": false})), namespace("edge"), ""),
        (flux(json!({})), marked("kustomize.toolkit.fluxcd.io/prune", "disabled"), ""),
        (flux(json!({})), marked("waive.lblab.test/cascading-delete", "the cluster is retired"), ""),
        (flux(json!({})), definition("Middleware"), "error"),
        (flux(json!({})), definition("TLSStore"), ""),
        (argo(json!(["CreateNamespace=true"])), namespace("edge"), "error"),
        (argo(json!([])), marked("argocd.argoproj.io/sync-options", "Delete=false, Prune=false"), ""),
        (argo(json!(["Prune=confirm"])), namespace("edge"), "warning"),
        (application("base", json!({})), namespace("edge"), "warning"),
    ] {
        let folder = cluster(&[kustomization("edge", json!({})), release.clone()], &holder);
        std::fs::remove_file(folder.path("base/holder.yaml")).unwrap();
        assert_eq!(severities(&folder, "--from HEAD", "cascading-delete"), expected, "{release} {holder}");
    }
}

#[test]
fn a_namespace_that_moves_is_safe_only_if_its_old_release_waits() {
    for (more, expected) in [(json!({}), "warning"), (json!({"dependsOn": [{"name": "edge"}]}), "")] {
        let folder = cluster(&[kustomization("edge", json!({})), kustomization("base", more)], &namespace("edge"));
        std::fs::rename(folder.path("base/holder.yaml"), folder.path("edge/holder.yaml")).unwrap();
        assert_eq!(severities(&folder, "--from HEAD", "cascading-delete"), expected);
    }
}

#[test]
fn a_release_that_is_removed_deletes_its_namespace_unless_it_orphans_it() {
    for (more, expected) in [(json!({}), "error"), (json!({"deletionPolicy": "Orphan"}), "")] {
        let stays = kustomization("edge", json!({}));
        let folder = cluster(&[stays.clone(), kustomization("base", more)], &namespace("edge"));
        folder.write("clusters/a/sync.yaml", stream(&[stays]));
        assert_eq!(severities(&folder, "--from HEAD", "cascading-delete"), expected);
    }
}

#[test]
fn a_release_that_waits_for_nothing_is_never_applied() {
    let waiting = |name: &str, other: &str| kustomization(name, json!({"dependsOn": [{"name": other}]}));
    let plain = |name: &str| kustomization(name, json!({}));
    let bootstrap = kustomization("flux-system", json!({"path": "clusters/a"}));
    let misplaced = with(plain("edge"), json!({"metadata": {"namespace": "edge"}}));
    for (releases, expected) in [
        (vec![waiting("edge", "base"), plain("base")], ""),
        (vec![waiting("edge", "flux-system"), plain("base")], ""),
        (vec![waiting("edge", "absent"), plain("base")], "error"),
        (vec![waiting("edge", "base"), waiting("base", "absent")], "error"),
        (vec![plain("edge"), waiting("base", "absent")], ""),
        (vec![misplaced, plain("base")], "error"),
    ] {
        let folder = cluster(&[&releases[..], std::slice::from_ref(&bootstrap)].concat(), &namespace("edge"));
        assert_eq!(severities(&folder, "", "missing-dependency"), expected, "{releases:?}");
    }
    let folder = cluster(&[bootstrap, waiting("edge", "absent"), plain("base"), plain("unread")], &namespace("edge"));
    folder.lblab("check .").exits(4).says("warning[missing-dependency]");
    let folder = cluster(&[waiting("edge", "bass"), plain("base")], &namespace("edge"));
    folder.lblab("check .").exits(4).says("flux-system/bass is not in the input").says("correct the name to base");
    folder.write("clusters/a/sync.yaml", stream(&[waiting("edge", "flux-system"), plain("base")]));
    folder.lblab("check . --from HEAD").exits(0);
}
