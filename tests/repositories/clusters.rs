//! Which objects go into which cluster.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Folder, LBLAB, run, serve};
use crate::layout::*;
use crate::{PROXY, release, with_chart};

pub const TESTS: [(&str, fn()); 16] = [
    ("a_patch_is_an_error_only_where_it_is_deployed_as_an_object", a_patch_is_no_object),
    ("one_clusters_releases_stay_together_whatever_their_names", one_clusters_releases_stay_together),
    ("environments_are_told_apart_by_their_names", environments_are_told_apart),
    ("an_overlay_does_not_borrow_from_another_environment", an_overlay_does_not_borrow),
    ("a_release_outside_the_clusters_folders_is_not_passed_over", a_release_outside_is_not_passed_over),
    ("a_cluster_alone_has_the_verdict_that_it_has_in_its_repository", a_cluster_alone_has_the_same_verdict),
    ("a_folder_that_is_put_aside_is_no_entry_point", a_folder_that_is_put_aside),
    ("an_issuer_of_one_cluster_does_not_serve_another", an_issuer_does_not_serve_another_cluster),
    ("a_bootstrapped_folder_is_one_cluster", a_bootstrapped_folder_is_one_cluster),
    ("what_a_kustomization_leaves_out_is_not_deployed", what_is_left_out_is_not_deployed),
    ("a_base_that_nothing_deploys_lacks_nothing", a_base_lacks_nothing),
    ("what_is_named_beside_a_cluster_joins_it", what_is_named_joins_the_cluster),
    ("each_cluster_has_its_own_provider", each_cluster_has_its_own_provider),
    ("a_folder_of_another_repository_is_not_looked_for_here", another_repository_is_not_read),
    ("each_distinct_input_is_rendered_once", each_input_is_rendered_once),
    ("a_pinned_chart_is_downloaded_once", a_pinned_chart_is_downloaded_once),
];

/// The cluster `prod`, which gets the folders `edge`, `issuers` and `apps`.
pub fn with_prod() -> Folder {
    let folder = Folder::new();
    folder
        .write(".git/HEAD", "")
        .write(
            "clusters/prod/sync.yaml",
            ["edge", "issuers", "apps"].map(|name| kustomization(name, name, "")).concat(),
        )
        .write("edge/edge.yaml", sound())
        .write("issuers/public.yaml", issuer("public"))
        .write("apps/shop.yaml", route("public"));
    folder
}

fn an_issuer_does_not_serve_another_cluster() {
    let folder = with_prod();
    let sync = kustomization("own-edge", "edge", "") + &kustomization("own-apps", "apps", "");
    folder.write("clusters/test/sync.yaml", &sync);
    folder.lblab("check .").exits(4).says("is only in issuers/public.yaml, which nothing deploys to this cluster");
    folder.write("clusters/test/issuer.yaml", issuer("staging"));
    let report = folder.lblab("check . --format json").exits(1).json();
    assert_eq!(
        listed(&report, "findings", &["cluster", "code", "object"]),
        ["clusters/test missing-issuer Ingress shop"]
    );
    folder.lblab("check clusters/prod --deny warnings,unchecked").exits(0);
    folder.write("apps/shop.yaml", route("public").replace("cluster-issuer", "issuer"));
    folder.lblab("check clusters/prod").exits(1).says("the ClusterIssuer public exists: refer to that kind");
}

fn a_bootstrapped_folder_is_one_cluster() {
    let folder = Folder::new();
    for (site, edge) in [("north", sound()), ("south", broken())] {
        folder
            .write(&format!("{site}/flux-system/sync.yaml"), kustomization("flux-system", site, ""))
            .write(&format!("{site}/flux-system/kustomization.yaml"), "resources: [sync.yaml]")
            .write(&format!("{site}/more/edge.yaml"), edge);
    }
    let report = folder.write(".git/HEAD", "").lblab("check . --format json").exits(1).json();
    assert_eq!(
        listed(&report, "services", &["cluster", "file"]),
        ["north north/more/edge.yaml", "south south/more/edge.yaml"]
    );
    folder.lblab("check north").exits(0).says("Services: 1,");
}

fn what_is_left_out_is_not_deployed() {
    let folder = with_prod();
    folder.write("issuers/other.yaml", issuer("other")).write("issuers/kustomization.yaml", "resources: [other.yaml]");
    folder.lblab("check .").exits(1).says("error[missing-issuer]");
    folder.write("issuers/kustomization.yaml", "resources: []").lblab("check .").exits(4).says("nothing deploys");

    let folder = with_prod();
    folder.write("edge/kustomization.yaml", "resources: [edge.yaml]").write("edge/old.yaml", broken());
    folder.lblab("check .").exits(0).says("== Deployed by no cluster").says("warning[proxy-not-expected]");
    folder.write("edge/kustomization.yaml", "resources: [old.yaml]").lblab("check .").exits(1);
}

fn a_base_lacks_nothing() {
    let folder = with_prod();
    folder.write("base/shop.yaml", route("absent") + "---\n" + &issuer("own").replace("nginx", "absent"));
    folder.write("base/kustomization.yaml", "resources: [shop.yaml]");
    folder.lblab("check . --deny warnings").exits(0).says("Read alone: base");
    // With an ingress and a route it may be a cluster that a script deploys.
    folder.write("base/edge.yaml", sound()).write("base/kustomization.yaml", "resources: [shop.yaml, edge.yaml]");
    folder.lblab("check .").exits(1).says("== Cluster base").says("error[missing-issuer]");
}

fn a_patch_is_no_object() {
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: 2}}";
    let folder = with_prod();
    folder.write("manual/patch.yaml", patch).lblab("check .").exits(0);
    folder.write("apps/patch.yaml", patch).lblab("check .").exits(1).says("spec.selector is missing");
}

fn what_is_named_joins_the_cluster() {
    let folder = with_prod();
    folder.write("edge/edge.yaml", "").write("manual/edge.yaml", sound());
    folder.lblab("check .").exits(4).says("nothing deploys to this cluster");
    folder.lblab("check . manual/edge.yaml --deny unchecked").exits(0);
    run(&mut folder.command(LBLAB, "check clusters/prod -"), &broken()).exits(1).says("proxy-not-expected");
}

fn each_cluster_has_its_own_provider() {
    let folder = with_prod();
    folder.write("clusters/test/sync.yaml", kustomization("edge", "bare", ""));
    folder.write("bare/edge.yaml", sound().replace("load-balancer.hetzner.cloud", "example.test"));
    folder.lblab("check .").exits(4).says("Next: pass --provider");
    let providers =
        |line: &str| listed(&folder.lblab(&format!("check {line} --format json")).json(), "services", &["provider"]);
    assert_eq!(providers(". --provider azure"), ["hetzner", "azure"]);
    assert_eq!(providers("clusters/prod --provider azure"), ["azure"]);
    folder.write("bare/cloud.yaml", remote_release("cloud", "scaleway-cloud-controller-manager", ""));
    assert_eq!(providers(". --provider azure"), ["hetzner", "scaleway"]);
}

fn another_repository_is_not_read() {
    let source = |name: &str, url: &str| {
        format!(
            "---\n{{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {{name: {name}}}, spec: {{url: '{url}'}}}}\n"
        )
    };
    for (url, code) in [
        ("https://mirror.example.test/a/fleet", 0),
        ("https://git.example.test/a/other.git", 4),
        ("https://git.example.test/b/fleet", 4),
    ] {
        let folder = with_prod();
        let sync = kustomization("apps", "apps", "")
            + &kustomization("edge", "edge", "").replace("name: flux-system", "name: second");
        folder.write("clusters/prod/sync.yaml", sync + &kustomization("issuers", "issuers", ""));
        folder.write(
            "clusters/prod/sources.yaml",
            source("flux-system", "ssh://git@git.example.test/a/fleet.git") + &source("second", url),
        );
        let ran = folder.lblab("check clusters/prod").exits(code);
        assert_eq!(ran.out.contains("lblab reads no other repository"), code == 4, "{ran:?}");
    }
}

fn each_input_is_rendered_once() {
    let folder = repository();
    for name in ["helm", "kustomize", "kubectl"] {
        let Ok(real) = which::which(name) else { continue };
        let script = format!(
            "#!/bin/sh\necho \"$1\" >> '{}'\nexec '{}' \"$@\"\n",
            folder.path(".calls").display(),
            real.display()
        );
        folder.write(&format!(".bin/{name}"), script);
        std::fs::set_permissions(folder.path(&format!(".bin/{name}")), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    folder.write("edge/release.yaml", release("GitRepository", "charts/edge", ""));
    for cluster in ["a", "b", "c"] {
        folder.write(&format!("clusters/{cluster}/sync.yaml"), kustomization("edge", "edge", ""));
    }
    let path = format!("{}:{}", folder.path(".bin").display(), std::env::var("PATH").unwrap());
    run(folder.command(LBLAB, "check .").env("PATH", path), "").exits(0).says("Services: 3,");
    assert_eq!(folder.read(".calls").lines().count(), 2, "one build and one render");
}

fn a_pinned_chart_is_downloaded_once() {
    for (version, code) in [("1.0.0", 0), ("1.x", 4)] {
        let (served, folder) = (with_chart(), Folder::new());
        served.run("helm", "package charts/edge").exits(0);
        served.run("helm", "repo index .").exits(0);
        let release = remote_release("edge", "edge", "").replace("http://127.0.0.1:0", &serve(served.path("")));
        folder.write("release.yaml", release.replace("1.0.0", version));
        let check = |line: &str| run(folder.command(LBLAB, line).env("LBLAB_CACHE", folder.path(".cache")), "");
        check("check . --fetch").exits(0);
        ["index.yaml", "edge-1.0.0.tgz"].iter().for_each(|file| std::fs::remove_file(served.path(file)).unwrap());
        check("check . --fetch").exits(code);
        check("check .").exits(4);
    }
}

fn environments_are_told_apart() {
    let app = |name: &str, path: &str| application(name, &format!("source: {{path: {path}}}"));
    let parts = |site: &str, issuers: &str| {
        app(&format!("edge-{site}"), "edge")
            + &app(&format!("apps-{site}"), "apps")
            + &app(&format!("issuers-{site}"), issuers)
    };
    for files in [["argo/prod.yaml", "argo/staging.yaml"], ["clusters/eu/prod/a.yaml", "clusters/eu/stg/a.yaml"]] {
        for (issuers, code) in [("issuers", 0), ("own", 1)] {
            let folder = with_prod();
            std::fs::remove_dir_all(folder.path("clusters")).unwrap();
            folder
                .write("own/a.yaml", issuer("own"))
                .write(files[0], parts("a", issuers))
                .write(files[1], parts("b", "issuers"));
            assert_eq!(
                folder.lblab("check . --format json").exits(code).json()["clusters"].as_array().unwrap().len(),
                2
            );
        }
    }
    // Two roots that make an Application of one name are not in one Argo CD.
    let folder = with_prod();
    std::fs::remove_dir_all(folder.path("clusters")).unwrap();
    folder
        .write("own/a.yaml", issuer("own"))
        .write("north/a.yaml", parts("a", "own"))
        .write("south/a.yaml", parts("a", "issuers"));
    folder
        .write("roots/a.yaml", app("north", "north") + &app("south", "south"))
        .lblab("check .")
        .exits(4)
        .says("checked separately");
}

fn an_overlay_does_not_borrow() {
    let folder = Folder::new();
    for (site, own, asked) in [("prod", "public", "private"), ("staging", "private", "private")] {
        folder.write(&format!("{site}/all.yaml"), [sound(), issuer(own), route(asked)].join("---\n"));
        folder.write(&format!("{site}/kustomization.yaml"), "resources: [all.yaml]");
    }
    folder.lblab("check .").exits(1).says("prod/all.yaml:").says("error[missing-issuer]");
    let off =
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: edge, annotations: {{{PROXY}: \"false\"}}}}}}");
    folder.write("prod/all.yaml", broken()).write("staging/all.yaml", "");
    folder.write("staging/kustomization.yaml", format!("resources: [../prod]\npatches: [{{patch: '{off}'}}]"));
    folder.lblab("check .").exits(1).says("in: prod");
}

fn a_release_outside_is_not_passed_over() {
    let folder = with_prod();
    folder
        .write("blog/a.yaml", route("typo").replace("shop", "blog"))
        .write("teams/blog.yaml", kustomization("blog", "blog", ""));
    folder.lblab("check .").exits(4).says("is in no cluster's folder");
    folder.lblab("check clusters/prod teams/blog.yaml").exits(1).says("error[missing-issuer]");

    let to_prod = |path: &str| application(path, &format!("destination: {{name: prod}}, source: {{path: {path}}}"));
    folder
        .write("clusters/prod/sync.yaml", ["edge", "issuers", "apps"].map(to_prod).concat())
        .write("teams/blog.yaml", to_prod("blog"));
    folder.lblab("check .").exits(1).says("error[missing-issuer]");
    folder.write("blog/a.yaml", route("public").replace("shop", "blog")).lblab("check . --deny unchecked").exits(0);

    // Without `recurse`, Argo CD does not enter the folder that has the issuers' Application.
    let folder = with_prod();
    std::fs::remove_dir_all(folder.path("clusters")).unwrap();
    folder
        .write("all/a.yaml", ["edge", "apps"].map(to_prod).concat())
        .write("all/more/a.yaml", application("issuers", "source: {path: issuers}"));
    folder.write("root/a.yaml", application("root", "source: {path: all}"));
    folder
        .write("all/a.yaml", folder.read("all/a.yaml").replace("name: prod", "name: in-cluster"))
        .lblab("check .")
        .exits(4);
    folder
        .write("root/a.yaml", application("root", "source: {path: all, directory: {recurse: true}}"))
        .lblab("check .")
        .exits(0);
}

fn a_cluster_alone_has_the_same_verdict() {
    let folder = with_prod();
    folder
        .write("issuers/kustomization.yaml", "resources: []")
        .lblab("check clusters/prod")
        .exits(4)
        .says("only in issuers/public.yaml");
    folder.write("issuers/public.yaml", "").lblab("check clusters/prod").exits(0).says("warning[missing-issuer]");
}

fn a_folder_that_is_put_aside() {
    for (place, code) in [("archive", 0), ("old", 1), ("clusters/archive", 1)] {
        let folder = with_prod();
        folder
            .write(&format!("{place}/sync.yaml"), kustomization("retired", "retired", ""))
            .write("retired/a.yaml", broken());
        folder.lblab("check .").exits(code).says("proxy-not-expected");
    }
}

fn one_clusters_releases_stay_together() {
    let folder = with_prod();
    let sync = [("edge-prod", "edge"), ("issuers-prod", "issuers"), ("shop-staging", "apps"), ("db-test", "db")];
    let settings =
        |value: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{{value}}}}}");
    folder.write("clusters/prod/sync.yaml", sync.map(|(name, path)| kustomization(name, path, "")).concat());
    folder
        .write("db/a.yaml", settings("a: b"))
        .write("edge/a.yaml", settings("a: c"))
        .write("manual/a.yaml", route("typo"));
    folder.lblab("check . --deny warnings,unchecked").exits(0).says("Services: 1,").says("Read alone: manual/a.yaml");
    folder.write("db/a.yaml", settings("use-proxy-protocol: 'true'"));
    folder.lblab("check .").exits(4).says("deploys this ConfigMap too, with other contents");
}
