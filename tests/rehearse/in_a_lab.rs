//! Rehearsals of the fleet's changes. Each starts a lab unless a warm one fits.

use crate::common::{Ran, Warm};
use crate::fleet::{Fleet, GRACE, INGRESS, TRAEFIK};

pub const TESTS: [(&str, fn()); 1] = [("the_safe_change_passes_and_both_ends_at_once_get_an_order", safe_and_both)];

pub const NIGHTLY: [(&str, fn()); 6] = [
    ("traefik_each_broken_change_fails_with_its_cause", each_broken_change),
    ("traefik_a_rollout_without_a_prestop_sleep_names_that_setting", without_a_prestop_sleep),
    ("traefik_a_revision_that_does_not_work_gives_no_verdict", a_broken_revision),
    ("traefik_the_suite_of_a_cluster_passes", the_suite_of_a_cluster),
    ("haproxy_has_no_safe_order_for_proxy", haproxy_has_no_safe_order),
    ("haproxy_is_replaced_by_traefik_in_two_changes_and_not_in_one", the_move_to_traefik),
];

const IMAGES: &str = "--replace-image 'registry.example.test/traefik=${lab.image.traefik}'";
const HAPROXY: &str = "cluster/haproxy.yaml";

/// A lab that fits the rehearsals of the cluster at that path.
fn warm(fleet: &Fleet, path: &str) -> Warm {
    let topology = format!("repository: {{path: {path}}}\ncluster: {{workers: 3, nodeSubnet: 10.77.0.0/24}}");
    let up = fleet.0.write("lblab-out/lab.yaml", topology.replace("path: ", "path: ../"));
    Warm(
        up.lblab("up --topology lblab-out/lab.yaml --format json").exits(0).json()["name"].as_str().unwrap().to_owned(),
    )
}

fn rehearse(fleet: &Fleet) -> Ran {
    fleet.rehearse(&format!("{IMAGES} --node-subnet 10.77.0.0/24"))
}

fn safe_and_both() {
    let fleet = Fleet::new();
    let _lab = warm(&fleet, "clusters/prod");
    rehearse(fleet.apply("proxy-traefik-first"))
        .exits(0)
        .says("replaced by the echo application: Deployment shop/shop")
        .says("the rollback lost no request");
    assert!(fleet.0.read("lblab-out/summary.md").contains("the Helm release traefik"));

    let fleet = Fleet::new();
    rehearse(fleet.apply("proxy-both"))
        .exits(1)
        .says("the longest gap was")
        .says("The safe order: ship the change to the ingress first")
        .says("0 passed, 1 failed");
    assert!(fleet.0.read("lblab-out/summary.md").contains("The safe order"));
}

fn each_broken_change() {
    let _lab = warm(&Fleet::new(), "clusters/prod");
    for (change, cause) in [
        ("local-hetzner", "local-before-probe"),
        ("wrong-port-name", "the Service shop has no port web"),
        ("default-entry-point", "solver-not-served"),
        ("issuer-typo", "letsencrypt-prod"),
        ("proxy-balancer-first", "proxy-not-expected"),
    ] {
        let fleet = Fleet::new();
        rehearse(fleet.apply(change)).exits(1);
        assert!(
            fleet.0.read("lblab-out/summary.md").contains(cause),
            "{change}: {}",
            fleet.0.read("lblab-out/summary.md")
        );
    }
}

/// Its twin is the safe change of `safe_and_both`.
fn without_a_prestop_sleep() {
    let fleet = Fleet::new();
    rehearse(fleet.edit(TRAEFIK, GRACE, "").commit().apply("proxy-traefik-first")).exits(1).says("preStop");
}

fn a_broken_revision() {
    let fleet = Fleet::new();
    fleet.apply("wrong-port-name").commit().edit(INGRESS, "{name: web}", "{name: http}");
    rehearse(&fleet).exits(3).says("the revision HEAD does not work in the lab").says("missing-port");
}

fn the_suite_of_a_cluster() {
    let fleet = Fleet::new();
    fleet.0.lblab(&format!("init suite --cluster clusters/prod {IMAGES}")).exits(0);
    fleet.0.lblab("run suite").exits(0).says("5 passed");
}

/// A cluster on Hetzner whose ingress is HAProxy Technologies' controller.
fn haproxy() -> Fleet {
    let fleet = Fleet::new();
    fleet
        .copy("tests/rehearse/haproxy", "cluster")
        .copy("tests/haproxytech/scenarios/charts/haproxy", "charts")
        .commit();
    fleet
}

fn rehearse_haproxy(fleet: &Fleet) -> Ran {
    let image = "--replace-image 'haproxytech/kubernetes-ingress=${lab.image.haproxytech}'";
    fleet.0.lblab(&format!("rehearse cluster --from HEAD --node-subnet 10.77.0.0/24 {IMAGES} {image}"))
}

fn haproxy_has_no_safe_order() {
    let fleet = haproxy();
    let _lab = warm(&fleet, "cluster");
    fleet.edit(HAPROXY, "config: {}", "config: {proxy-protocol: '10.77.0.0/24,10.244.0.0/16'}");
    fleet.edit(HAPROXY, "fsn1}", "fsn1, load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}");
    let ran = rehearse_haproxy(&fleet).exits(1).says("No order is safe");
    assert_eq!(ran.out.matches("last seen: lost ").count(), 3, "{}", ran.out);
}

fn the_move_to_traefik() {
    let fleet = haproxy();
    let _lab = warm(&fleet, "cluster");
    let route = fleet.0.read("cluster/route.yaml");
    let traefik = fleet.0.read(TRAEFIK);
    let finish = || {
        std::fs::remove_file(fleet.0.path(HAPROXY)).unwrap();
        fleet.edit("cluster/route.yaml", "haproxy", "traefik");
    };
    let move_solver = || fleet.edit("cluster/shop.yaml", "Name: haproxy", "Name: traefik");
    fleet.0.write(
        "cluster/traefik.yaml",
        format!("{traefik}    service: {{annotations: {{load-balancer.hetzner.cloud/location: fsn1}}}}\n"),
    );
    move_solver();
    finish();
    rehearse_haproxy(&fleet).exits(1).says("address-changes").says("last seen: lost ");

    // First Traefik serves the host too. Then DNS moves, and the solver with it. Then HAProxy goes.
    fleet.0.run("git", "checkout --quiet -- cluster").exits(0);
    let second = route.replace("haproxy", "traefik").replace("name: shop\n", "name: shop-traefik\n");
    fleet
        .0
        .write("cluster/second.yaml", second.replace("cert-manager.io/cluster-issuer", "example.test/was-issued-by"));
    rehearse_haproxy(&fleet).exits(0);
    fleet.commit().edit(HAPROXY, "fsn1}", "fsn1, waive.lblab.test/address-changes: DNS has moved}");
    move_solver().commit();
    finish();
    rehearse_haproxy(&fleet).exits(0).says("assumed: DNS leads shop.example.test to the Service traefik");
}
