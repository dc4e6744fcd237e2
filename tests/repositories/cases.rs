//! The repositories in `cases/` and `fleet/`, each in a Git repository of its own.

use std::path::Path;

use crate::common::{Folder, findings, in_checkout};

pub const TESTS: [(&str, fn()); 4] = [
    ("each_repository_has_its_right_result", each_repository_has_its_right_result),
    ("the_fleet_is_clean_until_a_change_breaks_it", the_fleet_is_clean),
    ("each_change_of_the_fleet_is_judged_from_its_revision", each_change_is_judged),
    ("a_charts_values_are_read_at_the_revision", values_are_read_at_the_revision),
];

fn copy_of(source: &Path) -> Folder {
    let folder = Folder::new();
    for file in walkdir::WalkDir::new(source).into_iter().map(Result::unwrap).filter(|one| one.file_type().is_file()) {
        folder.write(file.path().strip_prefix(source).unwrap().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    folder.run("git", "init --quiet").exits(0);
    folder
}

fn each_repository_has_its_right_result() {
    for case in std::fs::read_dir(in_checkout("tests/repositories/cases")).unwrap() {
        let folder = copy_of(&case.unwrap().path());
        let expect = folder.read("expect");
        let [flags, right] = [0, 1].map(|line| expect.lines().nth(line).unwrap().split_once(':').unwrap().1.trim());
        println!("{right}");
        let ran = folder.lblab(&format!("check . {flags}"));
        match right.split_once(": ").unwrap().0.split_once(' ').unwrap_or(("read", "")) {
            ("error", code) => drop(ran.exits(1).says(&format!("error[{code}]"))),
            ("no", "error") => drop(ran.exits(0)),
            ("no", code) => {
                assert!(!ran.out.contains(code) && ran.out.lines().last().unwrap().contains("--fetch"), "{ran:?}")
            }
            ("not", "green") => assert_ne!(ran.says("in the edge").code, Some(0)),
            ("says", pattern) => {
                assert!(regex::Regex::new(pattern.trim_matches('/')).unwrap().is_match(&ran.out), "{ran:?}")
            }
            ("read", "") => drop(ran.says("Services: 1,")),
            other => panic!("{other:?}"),
        }
    }
}

fn the_fleet_is_clean() {
    let fleet = || copy_of(&in_checkout("tests/repositories/fleet"));
    let report = fleet().lblab("check . --deny warnings,unchecked --format json").exits(0).json();
    let describe = |one: &serde_json::Value| {
        format!("{} {} {}", one["name"], one["providers"][0], one["certManager"]["version"]).replace('"', "")
    };
    assert_eq!(
        report["clusters"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>(),
        ["clusters/prod hetzner v1.21.3", "clusters/prod-azure azure v1.21.3", "clusters/staging hetzner v1.21.3"]
    );
    for (change, expected, code_of_staging) in [
        ("default-entry-point", "solver-not-served infrastructure/configs/base/cluster-issuer.yaml 10", 0),
        ("issuer-typo", "missing-issuer apps/base/shop/ingress.yaml 6", 1),
        ("wrong-port-name", "missing-port apps/base/shop/ingress.yaml 18", 1),
        ("proxy-balancer-first", "proxy-not-expected infrastructure/controllers/prod/traefik.yaml 11", 0),
    ] {
        let (folder, diff) = (fleet(), in_checkout(&format!("tests/repositories/changes/{change}.diff")));
        folder.run("git", &format!("apply '{}'", diff.display())).exits(0);
        folder.lblab("check .").exits(1);
        let report = folder.lblab("check clusters/prod --format json").exits(1).json();
        assert_eq!(findings(&report, &["code", "file", "line"]), [expected]);
        folder.lblab("check clusters/staging").exits(code_of_staging);
    }
}

fn commit(folder: &Folder) {
    folder.run("git", "add --all").exits(0);
    folder.run("git", "-c user.name=a -c user.email=a@example.test commit --quiet -m change").exits(0);
}

fn each_change_is_judged() {
    let folder = copy_of(&in_checkout("tests/repositories/fleet"));
    commit(&folder);
    let with_only = |change: &str| {
        folder.run("git", "checkout --quiet first -- .").exits(0);
        let diff = in_checkout(&format!("tests/repositories/changes/{change}.diff"));
        folder.run("git", &format!("apply '{}'", diff.display())).exits(0);
        folder.lblab("check clusters/prod --from HEAD --deny warnings --node-subnet 10.77.0.0/24")
    };
    folder.run("git", "tag first").exits(0);
    with_only("proxy-both").exits(1).says("warning[proxy-at-both-ends]");
    with_only("proxy-balancer-first").exits(1).says("warning[proxy-wrong-order]");
    with_only("local-hetzner").exits(1).says("warning[local-before-probe]");
    with_only("proxy-traefik-first").exits(0);
    commit(&folder);
    with_only("proxy-both").exits(0).says("fixed: 1");
}

fn values_are_read_at_the_revision() {
    let folder = copy_of(&in_checkout("tests/repositories/fleet"));
    let values =
        |location: &str| format!("service: {{annotations: {{load-balancer.hetzner.cloud/location: {location}}}}}");
    commit(folder.write("prod.yaml", values("fsn1")));
    folder.write("prod.yaml", values("nbg1")).write("new.yaml", values("nbg1"));
    let check = |file: &str| folder.lblab(&format!("check charts/traefik --values {file} --from HEAD --deny warnings"));
    check("prod.yaml").exits(1).says("prod.yaml:1: warning[needs-new-balancer]");
    check("new.yaml").exits(0).says("new.yaml does not exist at HEAD");
}
