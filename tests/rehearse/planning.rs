//! All that a rehearsal decides before it starts a lab.

use crate::common::{Folder, Ran};
use crate::fleet::{Fleet, INGRESS, SHOP, TRAEFIK};

pub const TESTS: [(&str, fn()); 13] = [
    ("a_change_that_no_request_shows_cannot_pass", blind_spots),
    ("check_sees_what_a_change_takes_away", what_is_taken_away),
    ("a_pruned_namespace_fails_the_rehearsal", a_pruned_namespace),
    ("a_change_outside_the_edge_needs_no_lab", a_change_outside_the_edge),
    ("only_the_clusters_that_differ_are_rehearsed", only_the_clusters_that_differ),
    ("the_printed_feature_passes_lint_and_git_is_untouched", the_printed_feature),
    ("each_host_and_path_is_requested", each_host_and_path),
    ("a_gap_at_either_revision_gives_no_verdict", a_gap_at_either_revision),
    ("what_a_lab_would_have_to_guess_gives_no_verdict", what_a_lab_would_guess),
    ("check_judges_what_the_lab_leaves_out", check_judges_the_rest),
    ("a_topology_file_is_read_at_the_revision", a_topology_file),
    ("init_writes_a_suite_that_names_the_cluster", init_names_the_cluster),
    ("bad_input_is_refused_with_its_cause", bad_input),
];

const POLICY: &str = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, \
    spec: {podSelector: {}, policyTypes: [Ingress]}}";

/// No engine answers there, so a rehearsal that needs a lab ends with exit code 3.
fn without_docker(folder: &Folder, line: &str) -> Ran {
    let mut command = folder.command(crate::common::LBLAB, line);
    crate::common::run(command.env("DOCKER_HOST", "unix:///nonexistent").env_remove("DOCKER_CONTEXT"), "")
}

fn a_change_outside_the_edge() {
    let fleet = Fleet::new();
    fleet.rehearse("").exits(0).says("clusters/prod: no edge differs from HEAD");
    fleet.edit("apps/prod/kustomization.yaml", "1.4.2", "1.5.0").edit(
        TRAEFIK,
        "  values:\n",
        "  # A comment.\n  values:\n",
    );
    fleet
        .rehearse("")
        .exits(0)
        .says("no edge differs")
        .says("does not run them as they are written: Deployment shop/shop");
    for (file, old, new, part) in [
        (SHOP, "replicas: 2", "replicas: 0", "Deployment shop/shop"),
        (SHOP, "containerPort: 8080", "containerPort: 8081", "Deployment shop/shop"),
        ("infrastructure/controllers/base/cert-manager.yaml", "v1.21.3", "v1.20.1", "the installation of cert-manager"),
        ("charts/traefik/values.yaml", "deployment:", "unused: 1\ndeployment:", "the release traefik"),
    ] {
        fleet.edit(file, old, new);
        without_docker(&fleet.0, "rehearse clusters/prod --from HEAD")
            .exits(3)
            .says(&format!("differs from HEAD in {part}"));
        fleet.edit(file, new, old);
    }
}

fn only_the_clusters_that_differ() {
    let fleet = Fleet::new();
    without_docker(&fleet.apply("proxy-both").0, "rehearse --from HEAD")
        .exits(3)
        .says("clusters/prod: the edge differs from HEAD in Deployment traefik/traefik, Service traefik/traefik")
        .says("warning[proxy-at-both-ends]")
        .says("assumed: the nodes are in 10.77.0.0/24")
        .says("clusters/staging: no edge differs");
}

fn the_printed_feature() {
    let fleet = Fleet::new();
    fleet.apply("proxy-both").0.run("git", "add --all").exits(0);
    fleet.apply("wrong-port-name");
    let state = || {
        (
            std::fs::read(fleet.0.path(".git/index")).unwrap(),
            fleet.0.run("git", "--no-optional-locks status --short").out,
        )
    };
    let before = state();
    let feature =
        fleet.rehearse("--print --workers 4 --node-subnet 10.1.0.0/24 --replace-image 'a=b: #|\"'").exits(0).out;
    assert_eq!(state(), before);
    for part in
        [r#""workers":4,"nodeSubnet":"10.1.0.0/24""#, r#"a pod starts steady traffic to "https://shop.example.test/""#]
    {
        assert!(feature.contains(part), "{feature}");
    }
    fleet.0.write("kept.feature", feature).lblab("lint kept.feature").exits(0).says("no mistakes in 1 scenario");
}

fn each_host_and_path() {
    let fleet = Fleet::new();
    let route = |name: &str, host: &str, path: &str| {
        format!(
            "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}}}, spec: {{ingressClassName: \
             traefik, rules: [{{host: '{host}', http: {{paths: [{{path: {path}, pathType: Prefix, backend: {{service: \
             {{name: shop, port: {{number: 80}}}}}}}}]}}}}]}}}}"
        )
    };
    fleet
        .add(INGRESS, &route("api", "shop.example.test", "/api"))
        .add(INGRESS, &route("any", "*.apps.example.test", "/in"));
    fleet.commit().add(INGRESS, &route("blog", "blog.example.test", "/posts"));
    let printed = fleet.rehearse("--print").exits(0);
    let (before, after) = printed.out.split_once("When the working tree is shipped").unwrap();
    assert!(before.contains(r#"notes how "https://shop.example.test/api" is answered"#), "{before}");
    assert!(before.contains(r#"notes how "https://shop.example.test/api/lblab-below""#), "{before}");
    assert!(before.contains(r#"steady traffic to "http://lblab-any.apps.example.test/in""#), "{before}");
    assert!(
        !before.contains("blog") && after.contains(r#"usual answer of "http://blog.example.test/posts""#),
        "{after}"
    );
    let must_work = r#"usual answer of "https://shop.example.test/api""#;
    assert!(!before.contains(must_work), "{before}");
    let printed = fleet.edit(INGRESS, "path: /api", "path: /v2").rehearse("--print").exits(0);
    assert!(printed.out.split_once("When the working tree is shipped").unwrap().0.contains(must_work));
}

fn a_gap_at_either_revision() {
    let fleet = Fleet::new();
    fleet.edit(TRAEFIK, "./charts/traefik", "./charts/absent").rehearse("").exits(4).says("./charts/absent");
    fleet.rehearse("--print").exits(4);
    fleet.commit().edit(TRAEFIK, "./charts/absent", "./charts/traefik");
    fleet.rehearse("").exits(4).says("clusters/prod: at HEAD: HEAD:infrastructure/controllers/base/traefik.yaml:7");
}

fn what_a_lab_would_guess() {
    let fleet = Fleet::new();
    let annotation = "    cert-manager.io/cluster-issuer: letsencrypt\n";
    fleet.edit(INGRESS, annotation, "    team: shop\n").rehearse("").exits(4).says("needs the Secret shop/shop-tls");
    // Once the revision lacks it too, it is made up. A misspelt name is another Secret.
    fleet.commit().edit(INGRESS, "team: shop", "team: web").rehearse("--print").exits(0);
    fleet.edit(INGRESS, "shop-tls", "shop-tsl").rehearse("").exits(4).says("needs the Secret shop/shop-tsl");

    let fleet = Fleet::new();
    fleet.edit(SHOP, "          ports: [{containerPort: 8080}]\n", "").edit(
        SHOP,
        "port: 8080}, period",
        "port: web}, period",
    );
    fleet
        .commit()
        .edit(SHOP, "targetPort: 8080", "targetPort: 9090")
        .rehearse("")
        .exits(4)
        .says("which declares no ports");

    let (fleet, issuer) = (Fleet::new(), "infrastructure/configs/base/cluster-issuer.yaml");
    let solver = "dns01:\n          cloudflare: {apiTokenSecretRef: {name: dns, key: token}}";
    fleet.edit(issuer, "http01:\n          ingress: {ingressClassName: traefik}", solver);
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: dns, namespace: cert-manager}, stringData: {token: 'ENC[a]'}}";
    fleet.add(issuer, secret).commit().edit(issuer, "key: token", "key: tokn");
    fleet.rehearse("").exits(4).says("the Secret cert-manager/dns lacks the key tokn");

    let fleet = Fleet::new();
    fleet.add(SHOP, "{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: a}, spec: {}}");
    fleet.rehearse("").exits(4).says("CiliumNetworkPolicy");

    let fleet = Fleet::new();
    fleet.edit("infrastructure/controllers/base/kustomization.yaml", ", cert-manager.yaml", "");
    fleet.rehearse("").exits(4).says("the change removes cert-manager");
}

fn blind_spots() {
    let (fleet, cert_manager) = (Fleet::new(), "infrastructure/controllers/base/cert-manager.yaml");
    let route = "{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {name: post}, \
        spec: {routes: [{match: 'Host(`shop.example.test`) && Method(`POST`)', services: [{name: shop, port: 80}]}]}}";
    let waiver = "  annotations: {waive.lblab.test/unchecked: reviewed by the team}";
    for (file, old, new, said) in [
        (
            "clusters/prod/apps.yaml",
            "name: apps,",
            "name: shops,",
            "Kustomization flux-system/apps: this object no longer deploys",
        ),
        (
            "clusters/prod/sync.yaml",
            "branch: main",
            "tag: v2",
            "GitRepository flux-system/flux-system: the change sets its ref",
        ),
        (TRAEFIK, "  interval: 30m", "  storageNamespace: other\n  interval: 30m", "sets its storageNamespace"),
        (cert_manager, "crds: {enabled: true}", "crds: {enabled: false}", "cert-manager's value crds"),
        (
            cert_manager,
            "HelmRelease\nmetadata: {name: cert-manager",
            "HelmRelease\nmetadata: {name: certs",
            "renames this release",
        ),
    ] {
        fleet.edit(file, old, new).rehearse("").exits(4).says(said);
        fleet.edit(file, new, old);
    }
    fleet.edit(cert_manager, "replicaCount: 2", "replicaCount: 3").rehearse("").exits(0);
    fleet.edit(
        "clusters/prod/sync.yaml",
        "{name: flux-system, namespace: flux-system}",
        &format!("\n  name: flux-system\n  namespace: flux-system\n{waiver}"),
    );
    fleet.edit("clusters/prod/sync.yaml", "branch: main", "tag: v2").rehearse("").exits(0);

    fleet.edit(
        "charts/traefik/templates/traefik.yaml",
        "- --ping",
        "- --ping\n            - --providers.kubernetesCRD",
    );
    fleet.add(INGRESS, route).commit().edit(INGRESS, "POST", "PUT");
    fleet
        .rehearse("--print")
        .exits(0)
        .says("not rehearsed: IngressRoute shop/post: the change edits or removes the rule");

    // No pod meets a new limit until it is replaced.
    fleet.commit().add(TRAEFIK, "{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: traefik}}");
    fleet.rehearse("--print").exits(0).says(r#"When I roll the Deployment "traefik" in the namespace "traefik""#);
}

fn what_is_taken_away() {
    let check = |fleet: &Fleet| fleet.0.lblab("check clusters/prod --from HEAD --deny warnings");
    let fleet = Fleet::new();
    let tls = "  tls:\n    - hosts: [\"shop.${DOMAIN}\"]\n      secretName: shop-tls\n";
    check(fleet.edit(INGRESS, tls, "")).exits(1).says("shop.example.test was served over TLS");

    let fleet = Fleet::new();
    let middleware = "{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {name: login}, \
        spec: {forwardAuth: {address: 'http://login.shop.svc:80/check'}}}";
    fleet
        .add(INGRESS, middleware)
        .add(SHOP, "{apiVersion: v1, kind: Service, metadata: {name: login}, spec: {ports: [{port: 80}]}}");
    check(fleet.commit().edit(SHOP, "name: login", "name: signin")).exits(1).says("removes the Service shop/login");

    let (fleet, values) = (Fleet::new(), "infrastructure/controllers/prod/traefik.yaml");
    let written = fleet.0.read(values);
    let start = written.split("        load-balancer").next().unwrap();
    fleet.0.write(values, format!("{start}        service.beta.kubernetes.io/do-loadbalancer-name: prod\n"));
    fleet.0.lblab("check clusters/prod --from HEAD").exits(4).says("seems to be hetzner before the change");
}

/// These steps need no lab.
const ACCEPTED: &str = "Feature: A\nScenario: A\nGiven this topology:\n\
    \"\"\"\nrepository: {path: clusters/prod}\n\"\"\"\n\
    And the topology is taken from the revision \"HEAD\"\nWhen the working tree is shipped\n\
    Then lblab check accepts the change\n";

fn a_pruned_namespace() {
    for (file, name) in [(SHOP, "shop"), ("infrastructure/controllers/base/cert-manager.yaml", "cert-manager")] {
        let fleet = Fleet::new();
        fleet.edit(file, &format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n"), "");
        fleet.0.write("a.feature", ACCEPTED).lblab("run a.feature").exits(1).says("cascading-delete");
        without_docker(&fleet.0, "rehearse clusters/prod --from HEAD")
            .exits(3)
            .says(&format!("the edge differs from HEAD in Namespace {name}"));
    }
}

fn check_judges_the_rest() {
    let fleet = Fleet::new();
    fleet.0.write("a.feature", ACCEPTED);
    fleet.apply("proxy-traefik-first").0.lblab("run a.feature").exits(0);
    fleet.add(SHOP, POLICY).0.lblab("run a.feature").exits(1).says("blocked-by-policy");
    fleet.commit().0.lblab("run a.feature").exits(0);
    fleet.edit(
        "charts/traefik/templates/traefik.yaml",
        "  name: traefik\n  annotations",
        "  name: edge\n  annotations",
    );
    fleet.0.lblab("run a.feature").exits(1).says("address-changes");
}

fn a_topology_file() {
    let fleet = Fleet::new();
    let topology = "provider: hetzner\ningress: {kind: own, name: traefik, class: traefik}\ncluster: {workers: 2}\n\
        charts: [{release: traefik, chart: ../charts/traefik, valuesFiles: [values.yaml]}]\n";
    fleet.0.write("lab/edge.yaml", topology).write("lab/values.yaml", "deployment: {replicas: 2}");
    let rehearse = |flags: &str| without_docker(&fleet.0, &format!("rehearse lab/edge.yaml --from HEAD {flags}"));
    fleet.commit();
    rehearse("").exits(0).says("no edge differs");
    fleet.edit("lab/values.yaml", "2", "3");
    rehearse("").exits(3).says("differs from HEAD in Deployment default/traefik");
    fleet.commit().edit("lab/edge.yaml", "class: traefik", "class: traefik, service: {annotations: {a: b}}");
    rehearse("").exits(3).says("differs from HEAD in Service default/traefik");
    let feature = rehearse("--print --replace-image 'a=b|\\c'").exits(0).out;
    assert!(!feature.contains("cluster.workers") && feature.contains("the echo application is served"), "{feature}");
    fleet.0.write("kept.feature", feature).lblab("lint kept.feature").exits(0);
    fleet.edit("lab/edge.yaml", "workers: 2", "workers: 3");
    rehearse("").exits(4).says("`cluster` cannot change");
}

fn init_names_the_cluster() {
    let fleet = Fleet::new();
    fleet.0.lblab("init suite --cluster clusters/prod").exits(0).says("hosts: shop.example.test").says(
        "ran as it is: the Helm release traefik; ClusterIssuer letsencrypt; Ingress shop/shop; Namespace shop, traefik",
    );
    fleet.0.lblab("lint suite").exits(0).says("no mistakes in 5 scenarios");
    fleet.0.lblab("check suite/scenarios/prod.yaml").exits(0);
    // It follows the repository, since it holds no copy.
    fleet.apply("wrong-port-name").0.lblab("check suite/scenarios/prod.yaml").exits(1).says("missing-port");
    fleet.edit("suite/scenarios/prod.yaml", "keep: []", "keep: [shop/shpo]");
    fleet.0.lblab("lint suite").exits(2).says("did you mean shop/shop?");
    fleet.edit("suite/scenarios/prod.yaml", "shpo", "shop").edit(TRAEFIK, "./charts/traefik", "./charts/absent");
    fleet.0.lblab("lint suite").exits(2).says("a lab cannot reproduce this cluster");
    fleet.0.lblab("init other --cluster clusters").exits(2).says("is not one cluster");
}

fn bad_input() {
    let fleet = Fleet::new();
    fleet.0.lblab("rehearse clusters/prod --from absent").exits(2).says("absent");
    fleet.0.lblab("rehearse clusters/absent --from HEAD").exits(2).says("clusters/absent");
    fleet.rehearse("--node-subnet 8.8.8.0/24").exits(2).says("nodeSubnet");
    fleet.add(INGRESS, "a: [").rehearse("").exits(2).says(INGRESS);
    std::fs::remove_dir_all(fleet.0.path(".git")).unwrap();
    fleet.edit(INGRESS, "---\na: [", "").rehearse("").exits(2).says("is in no Git repository");
}
