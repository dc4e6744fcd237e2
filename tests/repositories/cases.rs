//! The repositories in `cases/` and `fleet/`, each in a Git repository of its own.

use std::path::Path;

use crate::common::{Folder, findings, in_checkout};

pub const TESTS: [(&str, fn()); 2] = [
    ("each_repository_has_its_right_result", each_repository_has_its_right_result),
    ("the_fleet_is_clean_until_a_change_breaks_it", the_fleet_is_clean),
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
