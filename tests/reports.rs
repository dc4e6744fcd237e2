//! The reports of a run with a pass and a failure, read as their readers read them.

mod common;

use common::{Folder, LBLAB, in_checkout, trial};

const NASTY: &str = r#"<script>&""#;

const FEATURE: &str = r#"Feature: Reports <b>
  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And the load balancer has 1 healthy backend
    When an outside client requests "http://shop/"

  Scenario: It passes
    Then the response status is 200

  Scenario: <script>&"
    Given every wait gives up after 1s
    Then the response body has "</pre><img src=x>]]>"
    And the response status is 200
"#;

const STEADY: &str = r#"Feature: Steady
  Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback
    And an outside client starts steady traffic to "http://shop/@team?token=hunter2hunter2"

  Scenario: It loses none
    Then no steady request has failed

  Scenario: It loses some
    When the load balancer resets connections
    Then some steady requests fail with /closed|<img>/
    When the load balancer is healed
    Then no steady request has failed
"#;

fn main() {
    let tests = vec![
        trial("a_failure_explains_itself_in_every_report", || None, a_failure_explains_itself_in_every_report),
        trial("a_green_report_says_what_was_not_real", || None, a_green_report_says_what_was_not_real),
        trial("lost_requests_are_in_every_report", || None, lost_requests_are_in_every_report),
        trial("shards_merge_into_one_report", || None, shards_merge_into_one_report),
        trial("a_missing_or_repeated_shard_is_an_error", || None, a_missing_or_repeated_shard_is_an_error),
        trial("a_missing_job_of_the_matrix_is_an_error", || None, a_missing_job_of_the_matrix_is_an_error),
        trial("results_of_version_1_still_merge", || None, results_of_version_1_still_merge),
        trial("output_that_cannot_be_written_is_an_error", || None, output_that_cannot_be_written_is_an_error),
        trial("a_users_file_is_never_replaced", || None, a_users_file_is_never_replaced),
        trial("nothing_is_written_through_a_link", || None, nothing_is_written_through_a_link),
        trial("old_evidence_goes_and_a_users_files_stay", || None, old_evidence_goes_and_a_users_files_stay),
        trial("junit_is_well_formed_with_any_name", || None, junit_is_well_formed_with_any_name),
        trial("junit_keeps_to_jenkins_schema", || None, junit_keeps_to_jenkins_schema),
        trial("cucumber_json_has_what_its_schema_requires", || None, cucumber_json_has_what_its_schema_requires),
        trial("reports_of_an_earlier_release_are_replaced", || None, reports_of_an_earlier_release_are_replaced),
        trial(
            "chromium_shows_users_text_as_text",
            || browser().is_none().then(|| "Chromium".into()),
            chromium_shows_users_text_as_text,
        ),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit()
}

fn suite() -> Folder {
    let folder = Folder::new();
    folder.write("features/a.feature", FEATURE);
    folder
}

/// Each case's name, and whether it failed.
fn junit(xml: &str) -> Vec<(String, bool)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    cases
        .map(|case| {
            (case.attribute("name").unwrap().to_owned(), case.children().any(|child| child.has_tag_name("failure")))
        })
        .collect()
}

fn a_failure_explains_itself_in_every_report() {
    let folder = suite();
    common::run(folder.command(LBLAB, "run --out out").env("GITHUB_ACTIONS", "true"), "")
        .exits(1)
        .says("features/a.feature:13: Then the response body has")
        .says("| expected: http://shop.scenario.example.test/ from the outside client: a body with")
        .says("| last seen: status 200")
        .says("→ DNS 127.0.0.1 → balancer \"ingress\" → a → status 200")
        .says("port 80 a is up (connected)")
        .says("\n::error file=features/a.feature,line=13,title=<script>&\"::")
        .says("1 passed, 1 failed");
    assert_eq!(junit(&folder.read("out/junit.xml")), [("It passes".to_owned(), false), (NASTY.to_owned(), true)]);

    let cucumber: serde_json::Value = serde_json::from_str(&folder.read("out/cucumber.json")).unwrap();
    let statuses: Vec<_> = cucumber[0]["elements"][1]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["result"]["status"].as_str().unwrap())
        .collect();
    assert_eq!(statuses[4..], ["passed", "failed", "skipped"]);
    assert!(folder.read("out/summary.md").contains(r#"#### \<script\>\&\""#));
    let results: serde_json::Value = serde_json::from_str(&folder.read("out/results.json")).unwrap();
    assert!(
        folder
            .read(&format!("out/{}/balancers.json", results["scenarios"][1]["evidence"].as_str().unwrap()))
            .contains("GET / HTTP/1.1")
    );
}

fn a_green_report_says_what_was_not_real() {
    let (folder, first_step) = (Folder::new(), "Given the \"hetzner/plain\" topology");
    let annotations = "\nAnd the ingress Service has the annotations:\n\
        | load-balancer.hetzner.cloud/http-sticky-sessions | true |\n\
        | load-balancer.hetzner.cloud/uses-proxyprotocoll | true |";
    folder.write("features/a.feature", FEATURE.replace(first_step, &format!("{first_step}{annotations}")));
    // The second run must know the first one's reports for lblab's own.
    folder.lblab("run --name passes --out out").exits(0);
    let console = folder.lblab("run --name passes --out out").exits(0).out;
    let files = ["summary.md", "report.html", "junit.xml", "cucumber.json", "results.json"];
    for report in files.map(|name| folder.read(&format!("out/{name}"))).into_iter().chain([console]) {
        for note in ["http-sticky-sessions is not simulated", "uses-proxyprotocoll; did you mean"] {
            assert!(report.contains(note), "{note} is not in {report}");
        }
    }
}

fn lost_requests_are_in_every_report() {
    let folder = Folder::new();
    let ran = folder.write("features/a.feature", STEADY).lblab("run --out out").exits(1);
    let results: serde_json::Value = serde_json::from_str(&folder.read("out/results.json")).unwrap();
    let [passed, failed] = [0, 1].map(|index| &results["scenarios"][index]);
    let stream = &failed["losses"]["streams"][0];
    let figures = format!("{} of {}", stream["lost"], stream["sent"]);
    assert!(passed["losses"].is_null() && stream["longestGap"]["hasEnded"] == true, "{results}");
    ran.says(&format!("last seen: lost {figures} steady requests"))
        .says("| outside client → http://shop.scenario.example.test/")
        .says(&format!(" lost {figures}; the longest gap was "))
        .says("during `Then some steady requests fail with /closed|<img>/`, after `When the load balancer resets")
        .says("× a closed connection");

    // A merge makes its reports from results.json alone.
    folder.lblab("merge out --out merged").exits(1);
    let [summary, page] = ["summary.md", "report.html"].map(|name| folder.read(&format!("merged/{name}")));
    let shown = summary.split("<details>").next().unwrap();
    assert!(shown.starts_with("### ❌ lblab: failed") && shown.contains(&format!(" | {figures} | ")), "{summary}");
    assert!(
        !shown.contains("@team") && !shown.contains("<img>") && summary.contains("- It loses none: lost 0 of "),
        "{summary}"
    );
    assert_eq!(page.matches("<div class=\"chart\">").count(), 2);
    assert!(page.contains("<span class=\"lost\"") && !page.contains("<img"));
    assert!(!results.to_string().contains("hunter2"), "{results}");
}

fn shards_merge_into_one_report() {
    let folder = suite();
    folder.lblab("run --name passes --repeat 2 --out one").exits(0).says("2 passed");
    folder.lblab("run --name script --out two").exits(1);
    folder.lblab("merge two one --out all").exits(1).says("2 passed, 1 failed");
    let names: Vec<String> = junit(&folder.read("all/junit.xml")).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["It passes (run 1)", "It passes (run 2)", NASTY]);
    assert_eq!(std::fs::read_dir(folder.path("all/evidence")).unwrap().count(), 1);
    folder.lblab("merge one absent").exits(2);
}

fn a_missing_or_repeated_shard_is_an_error() {
    let folder = Folder::new();
    let scenario = |number: u8| {
        format!("Scenario: {number}\nGiven a chain with the flaw \"none\"\nThen the strict profile accepts the chain\n")
    };
    folder.write("features/a.feature", format!("Feature: A\n{}", (0..3).map(scenario).collect::<String>()));
    let has_scenarios = |index: &u8| folder.lblab(&format!("run --shard {index}/8 --out s{index}")).code == Some(0);
    let shards: Vec<u8> = (1..=8).filter(has_scenarios).collect();
    let all = shards.iter().map(|index| format!("s{index} ")).collect::<String>();
    let (first, rest) = all.split_once(' ').unwrap();
    folder.lblab(&format!("merge {all} --out all")).exits(0).says("3 passed");
    folder.lblab("merge all --out again").exits(0).says("3 passed");

    folder
        .lblab(&format!("merge {rest} --out all"))
        .exits(2)
        .says(&format!("shard {}/8 of `run` on", shards[0]))
        .says("is missing");
    assert!(!folder.path("all/junit.xml").exists(), "the earlier green report is still there");
    folder.lblab(&format!("merge {all} {first}")).exits(2).says(&format!("repeats scenarios that {first} has"));
    folder.lblab("run --out whole").exits(0);
    folder.lblab(&format!("merge {all} whole")).exits(2).says("repeats scenarios");
    folder.lblab("run --cert-manager 1.18.0 --out older").exits(0);
    folder.lblab(&format!("merge {all} older")).exits(0).says("6 passed");

    folder.write("empty/results.json", r#"{"scenarios": [], "trouble": null}"#).lblab("merge whole empty").exits(4);
    folder.write("newer/results.json", r#"{"version": 3}"#).lblab("merge newer").exits(2).says("version 3");
}

fn a_missing_job_of_the_matrix_is_an_error() {
    let folder = Folder::new();
    let chain = "Given a chain with the flaw \"none\"\nThen the strict profile accepts the chain\n";
    let hetzner = "@cert-manager>=1.19\nScenario: b\nGiven the \"hetzner/plain\" topology\n\
        And a backend \"a\" on loopback\nThen the load balancer has 1 healthy backend\n";
    folder.write("features/a.feature", format!("Feature: A\nScenario: a\n{chain}{hetzner}"));
    let matrix = folder.lblab("matrix --cert-manager 1.18.0,1.20.1 --shards 2").exits(0);
    folder.write("matrix.json", &matrix.out);
    for job in matrix.json()["include"].as_array().unwrap() {
        let [provider, version, shard] = ["provider", "certManager", "shard"].map(|key| job[key].as_str().unwrap());
        let out = format!("{provider}-{}", version.trim_start_matches('v'));
        folder
            .lblab(&format!("run --provider {provider} --cert-manager {version} --shard {shard} --out {out}"))
            .exits(0);
    }
    for flag in ["", "--matrix matrix.json"] {
        folder.lblab(&format!("merge none-1.18.0 none-1.20.1 hetzner-1.20.1 {flag}")).exits(0).says("3 passed");
        folder.lblab(&format!("merge none-1.18.0 none-1.20.1 {flag}")).exits(2).says("--provider hetzner");
    }
    folder.lblab("merge hetzner-1.20.1").exits(2).says("`run --provider none` on").says("pass --partial");
    folder.lblab("merge hetzner-1.20.1 --partial --out part").exits(0).says("is missing").says("1 passed");
    folder.lblab("merge part").exits(2);
    folder.lblab("merge part part --partial").exits(2).says("repeats");
    folder.lblab("merge part none-1.20.1").exits(0);
    folder.lblab("merge part none-1.20.1 --matrix matrix.json").exits(2).says("1.18.0 is missing");
    for useless in ["", r#"{"include": []}"#] {
        folder.write("matrix.json", useless).lblab("merge part --matrix matrix.json").exits(2);
    }

    let mut older: serde_json::Value = serde_json::from_str(&folder.read("part/results.json")).unwrap();
    older["runs"][0].as_object_mut().unwrap().remove("providers").unwrap();
    folder.write("older/results.json", older.to_string()).lblab("merge older").exits(0);
}

fn results_of_version_1_still_merge() {
    let (folder, old) = (suite(), std::fs::read_to_string(in_checkout("tests/fixtures/results-v1.json")).unwrap());
    folder.write("old/results.json", &old).write("copy/results.json", &old);
    folder.lblab("run --name passes --out new").exits(0);
    folder.lblab("merge old new").exits(1).says("2 passed, 1 failed");
    assert!(folder.read("lblab-out/report.html").contains("class=\"lane\""));
    folder.lblab("merge old copy").exits(2).says("copy: repeats scenarios that old has");
}

fn output_that_cannot_be_written_is_an_error() {
    let folder = suite();
    for line in ["run --name passes", "schema"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = folder.command(LBLAB, line).stdout(full).output().unwrap();
        common::Ran::of(output).exits(3).says("standard output cannot be written");
    }
}

fn a_users_file_is_never_replaced() {
    let folder = suite();
    folder.lblab("run --name passes --out part").exits(0);
    let cucumber = r#"[{"uri": "a.feature", "id": "a", "elements": [{"id": "a;b", "line": 2}]}]"#;
    for (name, own) in [
        ("summary.md", "# Mine\n".to_owned()),
        ("summary.md", folder.read("part/summary.md") + "\nMy notes\n"),
        ("junit.xml", "<?xml version=\"1.0\"?>\n<testsuites name=\"mine\" tests=\"0\"/>".to_owned()),
        ("cucumber.json", cucumber.to_owned()),
        ("results.json", r#"{"scenarios": []}"#.to_owned()),
        ("report.html", String::new()),
        ("evidence", "mine".to_owned()),
    ] {
        folder.lblab("merge part --out .").exits(0);
        folder.write(name, &own);
        for line in ["run --out .", "merge part --out ."] {
            let ran = folder.lblab(line).exits(2).says(&format!("./{name}: ")).says("will not replace it");
            assert_eq!((ran.out.as_str(), folder.read(name)), ("", own.clone()));
            assert!(folder.path("junit.xml").exists() && folder.path("summary.md").exists());
        }
        std::fs::remove_file(folder.path(name)).unwrap();
    }
}

fn nothing_is_written_through_a_link() {
    for (link, target) in [("out/junit.xml", "away/absent"), ("out/evidence", "away"), ("out", "away")] {
        let folder = suite();
        std::fs::create_dir(folder.path("away")).unwrap();
        std::fs::create_dir_all(folder.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(folder.path(target), folder.path(link)).unwrap();
        folder.lblab("run --out out/").exits(2).says("is a symbolic link");
        assert_eq!(std::fs::read_dir(folder.path("away")).unwrap().count(), 0);
    }
}

fn old_evidence_goes_and_a_users_files_stay() {
    let folder = suite();
    folder.lblab("run --name script --out .").exits(1);
    let results: serde_json::Value = serde_json::from_str(&folder.read("results.json")).unwrap();
    let evidence = results["scenarios"][0]["evidence"].as_str().unwrap();
    let own = [&format!("{evidence}/mine.log"), "evidence/case-2024/mine.log", "evidence/older-00ff/notes.txt"];
    let unlisted = ["evidence/older-00ff/balancers.json", "evidence/oldest-0a0a/balancers.json"];
    own.iter().chain(&unlisted).for_each(|name| _ = folder.write(name, "[]"));
    for _ in 0..2 {
        folder.lblab("run --name passes --out .").exits(0);
        let entries = walkdir::WalkDir::new(folder.path("evidence")).into_iter().map(Result::unwrap);
        assert_eq!(entries.filter(|entry| entry.file_type().is_file()).count(), own.len());
        assert!(own.iter().all(|name| folder.path(name).exists()) && !folder.path("evidence/oldest-0a0a").exists());
    }
}

fn junit_is_well_formed_with_any_name() {
    let folder = Folder::new();
    folder
        .write("features/a.feature", FEATURE.replace("It passes", "It \u{ffff}\u{1}passes"))
        .lblab("run --name passes")
        .exits(0);
    assert_eq!(junit(&folder.read("lblab-out/junit.xml")), [("It \u{fffd}passes".to_owned(), false)]);
}

/// Reports in `out` of a pass, a failed step, a failure after the last step, and an error of the lab.
fn reports_of_every_shape() -> Folder {
    let folder = suite();
    folder.lblab("run --repeat 2 --out run").exits(1);
    let mut results: serde_json::Value = serde_json::from_str(&folder.read("run/results.json")).unwrap();
    let scenarios = results["scenarios"].as_array_mut().unwrap();
    scenarios.iter_mut().find(|scenario| scenario["status"] == "passed").unwrap()["status"] = "failed".into();
    results["trouble"] = "the lab broke".into();
    folder.write("run/results.json", results.to_string()).lblab("merge run --out out").exits(3);
    folder
}

fn junit_keeps_to_jenkins_schema() {
    let xml = reports_of_every_shape().read("out/junit.xml");
    for element in roxmltree::Document::parse(&xml).unwrap().descendants().filter(roxmltree::Node::is_element) {
        let allowed: &[&str] = match element.tag_name().name() {
            "testsuites" => &["name", "time", "tests", "failures", "errors"],
            "testsuite" => &["name", "time", "tests", "failures", "errors", "skipped"],
            "testcase" => &["name", "time", "classname", "group"],
            "failure" | "error" => &["type", "message"],
            "system-out" => &[],
            other => panic!("{other} is in {xml}"),
        };
        assert!(element.attributes().all(|attribute| allowed.contains(&attribute.name())), "{element:?}");
    }
    assert!(xml.contains(r#" group="loopback""#) && xml.contains("<error"), "{xml}");
}

fn cucumber_json_has_what_its_schema_requires() {
    let report: serde_json::Value = serde_json::from_str(&reports_of_every_shape().read("out/cucumber.json")).unwrap();
    assert!(report[0]["description"].is_string());
    let scenarios = report[0]["elements"].as_array().unwrap();
    assert!(scenarios.iter().all(|scenario| scenario["description"].is_string()));
    let hooks: Vec<_> = scenarios.iter().flat_map(|scenario| scenario["after"].as_array().unwrap()).collect();
    assert!(hooks.len() == 1 && hooks[0]["match"].is_object(), "{hooks:?}");
}

fn reports_of_an_earlier_release_are_replaced() {
    let folder = suite();
    let junit = "<?xml version=\"1.0\"?>\n<testsuites name=\"lblab\" tests=\"0\" skipped=\"0\"/>";
    let cucumber = r#"[{"uri": "a.feature", "id": "a.feature", "elements": [{"id": "a.feature;2", "line": 2}]}]"#;
    let summary = "### lblab: 1 passed, 0 failed\n\n| Feature | Passed |\n|---|--:|\n| A | 1 |\n";
    folder.write("out/junit.xml", junit).write("out/cucumber.json", cucumber).write("out/summary.md", summary);
    folder.lblab("run --name passes --out out").exits(0);
}

fn browser() -> Option<std::path::PathBuf> {
    ["google-chrome", "chromium"].into_iter().find_map(|name| which::which(name).ok())
}

fn chromium_shows_users_text_as_text() {
    let folder = suite();
    folder.lblab("run --out out").exits(1);
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let as_root = if folder.run("id", "-u").out.trim() == "0" { "--no-sandbox" } else { "" };
    // Ubuntu's Chromium is a snap, which has a /tmp of its own and cannot read ours.
    let profile = folder.path("profile");
    let url = common::serve(folder.path("out"));
    let line = format!(
        "{quiet} {as_root} --no-proxy-server --user-data-dir='{}' --dump-dom {url}/report.html",
        profile.display()
    );
    let page = folder.run(browser().unwrap(), &line).exits(0).out;
    for text in [
        "&lt;script&gt;&amp;\"",
        "&lt;/pre&gt;&lt;img src=x&gt;",
        "Reports &lt;b&gt;",
        "<svg",
        "class=\"lane\"",
        "<details class=\"failed\" open",
    ] {
        assert!(page.contains(text), "{text} is not in the page");
    }
    for markup in ["<script", "<img", "<link", "src=\"", "href=\"http", "url("] {
        assert!(!page.contains(markup), "{markup} is in the page");
    }
}
