//! Green means true: scenarios that say something untrue fail where they say it, true ones pass, and neither leaves
//! anything for the next. Those that need Docker share one warm lab.
//!
//! A comment above the untrue step says what must happen there: `# fails with: TEXT`, `# has no verdict: TEXT` or
//! `# lint says: TEXT`. Where timing decides what the step sees, each possibility has its comment. A scenario with no
//! such comment must pass. `# has the note: TEXT` above any step says that the scenario's report has that note.

mod common;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;

use common::{Folder, LBLAB, Ran, Running, Warm, in_checkout, missing_docker, trial, until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// The lab's name and kubeconfig.
static LAB: Mutex<Option<(Warm, String)>> = Mutex::new(None);

fn main() -> ExitCode {
    let tests: [(&str, fn()); 13] = [
        ("untrue_scenarios_fail_at_their_untrue_step_and_true_ones_pass", untrue_fail_and_true_pass),
        ("a_rollout_obeys_the_wait_flag", a_rollout_obeys_the_wait_flag),
        ("a_cause_that_cannot_pass_ends_the_wait_and_is_named", causes_are_named),
        ("what_an_operator_makes_is_adapted_too", what_an_operator_makes_is_adapted),
        ("a_policy_that_would_be_ignored_gives_no_verdict", a_policy_that_would_be_ignored_gives_no_verdict),
        ("a_remote_chart_is_pulled_once_whatever_helm_prints", a_remote_chart_is_pulled_once),
        ("a_real_controller_reaches_two_apis_and_nothing_else", a_real_controller_is_sealed_in),
        ("without_a_working_real_controller_there_is_no_verdict", without_a_working_controller),
        ("a_scenario_leaves_nothing_for_the_next", a_scenario_leaves_nothing),
        ("a_secrets_values_reach_no_report", a_secrets_values_reach_no_report),
        ("what_was_kept_is_cleared_by_the_next_run", what_was_kept_is_cleared),
        ("what_a_killed_run_left_is_undone_by_the_next", what_a_killed_run_left_is_undone),
        ("an_interrupted_reinstall_is_finished", an_interrupted_reinstall_is_finished),
    ];
    let arguments = libtest_mimic::Arguments { test_threads: Some(1), ..libtest_mimic::Arguments::from_args() };
    let mut trials =
        vec![trial("untrue_scenarios_fail_or_are_refused_without_a_lab", || None, untrue_fail_without_a_lab)];
    trials.extend(tests.map(|(name, test)| trial(name, missing_docker, test)));
    let conclusion = libtest_mimic::run(&arguments, trials);
    drop(LAB.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take());
    conclusion.exit_code()
}

fn kubeconfig() -> String {
    let start = || {
        let up = Folder::new().lblab("up --format json").exits(0).json();
        (Warm(up["name"].as_str().unwrap().to_owned()), up["kubeconfig"].as_str().unwrap().to_owned())
    };
    LAB.lock().unwrap().get_or_insert_with(start).1.clone()
}

fn kubectl(line: &str) -> String {
    Folder::new().run("kubectl", &format!("--kubeconfig '{}' {line}", kubeconfig())).exits(0).out
}

fn run(folder: &Folder, arguments: &str) -> Ran {
    kubeconfig();
    folder.lblab(&format!("run {arguments}")).says("using the warm lab")
}

fn verdicts(name: &str) -> String {
    format!("'{}'", in_checkout("tests/verdicts").join(name).display())
}

/// The comments of that kind in a feature, each with the line of the step below it.
fn expectations(file: &Path, kind: &str) -> Vec<(u64, String)> {
    let (mut found, mut pending) = (Vec::new(), Vec::new());
    for (line, text) in (1..).zip(std::fs::read_to_string(file).unwrap().lines().map(str::trim)) {
        match text.strip_prefix("# ") {
            Some(comment) => pending.extend(comment.strip_prefix(kind).map(str::to_owned)),
            None => found.extend(pending.drain(..).map(|wanted| (line, wanted))),
        }
    }
    found
}

fn untrue_fail_without_a_lab() {
    let folder = Folder::new();
    for file in std::fs::read_dir(in_checkout("tests/verdicts/refused")).unwrap().map(|file| file.unwrap().path()) {
        let (line, cause) = expectations(&file, "lint says: ").remove(0);
        folder.lblab(&format!("lint '{}'", file.display())).exits(2).says(&format!(".feature:{line}: {cause}"));
    }
    assert_verdicts(&folder, folder.lblab(&format!("run {} --wait 5s", verdicts("without-a-lab"))));
}

fn untrue_fail_and_true_pass() {
    let folder = Folder::new();
    for file in std::fs::read_dir(in_checkout("tests/verdicts/untrue")).unwrap().map(|file| file.unwrap().path()) {
        let is_marked = ["fails with: ", "has no verdict: "].iter().any(|kind| !expectations(&file, kind).is_empty());
        assert!(is_marked, "{} marks no untrue step", file.display());
    }
    // Most of the time goes on waiting for what never comes.
    let ran = run(&folder, &format!("{} {} --jobs 12 --wait 2m", verdicts("untrue"), verdicts("true")));
    assert_verdicts(&folder, ran);
}

/// Each scenario has ended as its comments say.
fn assert_verdicts(folder: &Folder, ran: Ran) {
    let results: Value = serde_json::from_str(&folder.read("lblab-out/results.json")).unwrap();
    let mut wrong = Vec::new();
    for scenario in results["scenarios"].as_array().unwrap() {
        let (file, steps) = (scenario["file"].as_str().unwrap(), scenario["steps"].as_array().unwrap());
        let [failures, no_verdicts, notes] = ["fails with: ", "has no verdict: ", "has the note: "].map(|kind| {
            let mut found = expectations(Path::new(file), kind);
            found.retain(|(line, _)| steps.iter().any(|step| step["line"] == *line));
            found
        });
        let failed = steps.iter().find(|step| step["status"] == "failed");
        let explanation = scenario["explanation"][0].as_str().unwrap_or_default();
        let is_right = if !failures.is_empty() {
            let is_it =
                |step: &Value, line, seen| step["line"] == line && step["error"].as_str().unwrap().contains(seen);
            failures.iter().any(|(line, seen)| failed.is_some_and(|step| is_it(step, *line, seen)))
        } else if !no_verdicts.is_empty() {
            no_verdicts
                .iter()
                .any(|(line, why)| explanation.contains(&format!(":{line}: ")) && explanation.contains(why))
        } else {
            scenario["status"] == "passed"
        };
        if !is_right {
            wrong.push(format!("{}: {} {failed:?} {explanation}", scenario["name"], scenario["status"]));
        }
        let has_note = |note: &str| scenario["notes"].as_array().is_some_and(|all| all.iter().any(|one| one == note));
        for (_, note) in notes.iter().filter(|(_, note)| !has_note(note)) {
            wrong.push(format!("{}: no note `{note}` in {}", scenario["name"], scenario["notes"]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}\n{}", ran.out);
    // A failed scenario decides the exit code, also beside scenarios that have no verdict.
    ran.exits(1);
}

fn a_rollout_obeys_the_wait_flag() {
    let feature = r#"Feature: A
        Scenario: B
        Given the "hetzner/plain" topology
        And the topology has the settings:
        | ingress.kind | traefik |
        | ingress.minReadySeconds | 300 |
        Then the load balancer has 2 healthy backends"#;
    run(Folder::new().write("features/a.feature", feature), "--wait 5s")
        .exits(1)
        .says("is rolled out")
        .says("gave up after 5s");
}

fn causes_are_named() {
    let folder = Folder::new();
    let ran = run(&folder, &verdicts("causes.feature"))
        .exits(1)
        .says("0 passed, 11 failed")
        .says(", the address of the node worker")
        .says("It needs a line or a JSON field named client")
        .says("field not found, node: proxyProtocoll")
        .says("ended with exit code 7")
        .says("  no such table")
        .says("no ingress takes the class lblab")
        .says("it names the listener \"web\" of the Gateway ingress, which does not exist. The Gateway has http (HTTP on 80)")
        .says("is refused as NoMatchingParent")
        .says("the Deployment echo runs no ingress that lblab knows")
        .says("broken: missing-issuer at the issuer hop")
        .says("did you mean self?")
        .says("error[solver-not-started]: the ResourceQuota team refuses")
        .says("error[missing-port]: the Service cart has no port web")
        .says("error[proxy-hairpin]");
    assert!(!ran.out.contains("error[missing-certificate]"), "{}", ran.out);
    assert_eq!(ran.out.matches("Stopped waiting, because this cannot recover").count(), 11, "{}", ran.out);
    let files = walkdir::WalkDir::new(folder.path("lblab-out")).into_iter().map(Result::unwrap);
    let objects: String = files
        .filter(|file| file.file_name() == "objects.yaml")
        .map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect();
    for kind in ["Gateway", "HTTPRoute", "GatewayClass", "IngressClass"] {
        assert!(objects.lines().any(|line| line == format!("kind: {kind}")), "the evidence has no {kind}");
    }
}

/// kubectl plays the operator.
fn what_an_operator_makes_is_adapted() {
    let (folder, image) = (Folder::new(), "lblab.test/only-on-the-host:1");
    let nginx = folder.lblab("images nginx").exits(0).out;
    folder.run("docker", &format!("tag {} {image}", nginx.trim())).exits(0);
    kubeconfig();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let accounts = || kubectl("get serviceaccounts --namespace operated --output name");
            until("the scenario has made the namespace", || accounts().contains("default").then_some(()));
            kubectl(&format!("create --namespace operated --filename {}", verdicts("operator.yaml")));
        });
        run(&folder, &verdicts("operator.feature"))
            .exits(0)
            .says("Issuer \"theirs\" was pointed at Pebble instead of https://acme.example.test/directory")
            .says("Issuer \"theirs\" updates the lab's DNS instead of route53")
            .says(&format!("{image} was loaded into the nodes, in spite of the pull policy Always"));
    });
    folder.run("docker", &format!("rmi {image}")).exits(0);
    let loaded = folder.lblab("load");
    assert!(!(loaded.out + &loaded.err).contains(image), "the lab still wants the image of a pod that is gone");
}

fn a_policy_that_would_be_ignored_gives_no_verdict() {
    let ran = run(&Folder::new(), &verdicts("network-policy.feature"));
    // Whether the upstream nodes enforce it depends on the kernel.
    if std::env::var("LBLAB_IMAGES").is_ok_and(|source| source == "packages") || ran.code == Some(3) {
        ran.exits(3)
            .says("network-policy.feature:7: this lab's nodes would ignore the NetworkPolicy \"deny\"")
            .says("0 passed, 0 failed, 2 not run");
    } else {
        ran.exits(1).says("0 passed, 2 failed");
    }
}

/// The script in front of Helm stands for the registry, and prints what Helm 4.2.1 to 4.2.4 do.
fn a_remote_chart_is_pulled_once() {
    let (folder, helm) = (Folder::new(), which::which("helm").unwrap());
    let script = format!(
        r#"#!/bin/sh
        case "$*" in *oci://*) echo "$*" >>pulls; printf 'Pulled: note:1.0.0\nDigest: sha256:0\n' ;; esac
        [ "$1" != pull ] || exec '{0}' package note --destination "$3"
        exec '{0}' "$@""#,
        helm.display()
    );
    folder
        .write("bin/helm", script)
        .write("note/Chart.yaml", "{apiVersion: v2, name: note, version: 1.0.0}")
        .write("note/templates/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: b}}")
        .write("scenarios/remote.yaml", "charts: [{release: note, chart: 'oci://127.0.0.1:1/note', version: 1.0.0}]")
        .write(
            "features/a.feature",
            "Feature: A\nScenario: B\nGiven the \"remote\" topology\nThen the ConfigMap \"note\" has \"b\" at \".data.a\"",
        );
    folder.run("chmod", "+x bin/helm").exits(0);
    kubeconfig();
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    common::run(folder.command(LBLAB, "run --repeat 3").env("PATH", path), "").exits(0).says("3 passed");
    assert_eq!(folder.read("pulls").lines().count(), 1);
}

/// Runs a scenario with a script in the place of Hetzner's controller. The script has `get PORT PATH`, for loopback.
fn with_controller(folder: &Folder, script: &str, last_step: &str) -> Ran {
    let get = r#"get() { exec 3<>"/dev/tcp/127.0.0.1/$1"; printf 'GET %s HTTP/1.0\r\n\r\n' "$2" >&3; head -n 1 <&3; }"#;
    folder
        .write("controller", format!("#!/bin/bash\n{get}\n{script}\n"))
        .write("scenarios/real.yaml", "{provider: hetzner, cloud: {realController: true}}")
        .write("features/a.feature", format!("Feature: A\nScenario: B\nGiven the \"real\" topology\nThen {last_step}"));
    run(folder, "--controller-program hetzner=controller --wait 5s")
}

fn a_real_controller_is_sealed_in() {
    let folder = Folder::new();
    let script = "ip route show table all | sed 's/^/route /'; ip rule | sed 's/^/rule /'
        ip -oneline link show up | sed 's/^/link /'; ss -Hlntu | awk '{print \"socket\", $5}' | sort
        get 7443 /v1/locations; get 7072 /api/v1/services; exec sleep 600";
    with_controller(&folder, script, "the ConfigMap \"none\" has nothing at \".data\"").exits(1);
    let evidence = |end: &str| {
        let mut files = walkdir::WalkDir::new(folder.path("lblab-out")).into_iter().map(Result::unwrap);
        std::fs::read_to_string(files.find(|file| file.path().to_string_lossy().ends_with(end)).unwrap().path())
            .unwrap()
    };
    let log = evidence("cloud-controller.log");
    let lines = |kind: &str| log.lines().filter_map(|line| line.strip_prefix(kind)).collect::<Vec<_>>();
    assert!(
        !lines("route ").is_empty() && lines("route ").iter().all(|route| route.contains(" dev lo table local ")),
        "{log}"
    );
    let tables: Vec<_> = lines("rule ").iter().map(|rule| rule.split_once("from all lookup ").unwrap().1).collect();
    assert_eq!(tables, ["local", "main", "default"]);
    assert!(matches!(lines("link ")[..], [only] if only.contains(": lo: ")), "{log}");
    assert_eq!(lines("socket "), ["127.0.0.1:7072", "127.0.0.1:7443"]);
    assert_eq!(log.matches(" 200 OK").count(), 2, "{log}");
    assert_eq!(evidence("api-calls.log"), "GET /v1/locations -> 200\n");
}

fn without_a_working_controller() {
    let step = "the ConfigMap \"none\" does not exist";
    with_controller(&Folder::new(), "get 7443 /v1/floating_ips; get 7072 /api/v1/services; exec sleep 600", step)
        .exits(3)
        .says("called GET /v1/floating_ips, which lblab does not simulate");
    let folder = Folder::new();
    with_controller(&folder, "echo no such flag; exit 2", step)
        .exits(3)
        .says("has stopped (exit code 2)")
        .says("no such flag");
    if std::env::var("LBLAB_IMAGES").is_ok_and(|source| source == "packages") {
        run(&folder, "--controller-program hetzner@v1.20.0=controller")
            .exits(3)
            .says("Name your own copy with --controller-program hetzner@v1.35.0=PATH");
    }
    folder.write("scenarios/real.yaml", "provider: aws");
    run(&folder, "--real-controllers")
        .exits(3)
        .says("the real controller of aws cannot run: lblab does not simulate this provider's API");
}

fn shared_objects() -> String {
    kubectl(
        "get ingressclasses,clusterissuers,crds,clusterroles,secrets,configmaps --namespace cert-manager --output name",
    ) + &kubectl("get challenges --all-namespaces --output name")
        + &kubectl("get configmap coredns --namespace kube-system --output jsonpath={.data}")
}

fn a_scenario_leaves_nothing() {
    let before = shared_objects();
    run(&Folder::new(), &verdicts("leftovers.feature"))
        .exits(0)
        .says("the lab's ConfigMap \"coredns\" had changed, and was put back");
    assert_eq!(shared_objects(), before);
    assert!(!kubectl("get namespaces --output name").contains("held-back"));
}

fn a_secrets_values_reach_no_report() {
    let folder = Folder::new();
    let ran =
        run(&folder, &format!("{} --keep on-failure", verdicts("secrets.feature"))).exits(1).says("0 passed, 2 failed");
    let files = walkdir::WalkDir::new(folder.path("lblab-out"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|one| one.file_type().is_file());
    let written =
        files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect::<String>() + &ran.out + &ran.err;
    let key = kubectl(
        r"get secrets --all-namespaces --field-selector metadata.name=hidden-tls --output 'jsonpath={.items[0].data.tls\.key}'",
    );
    assert!(written.contains("the password is [redacted]"));
    for value in [
        &key[key.len() - 80..],
        "correct-horse",
        "Y29ycmVjdC1ob3JzZQ",
        "battery-staple",
        "plain-variable",
        "plain-argument",
        "PRIVATE KEY",
    ] {
        assert!(!written.contains(value), "{value} is in the reports");
    }
}

fn what_was_kept_is_cleared() {
    let (folder, feature) = (Folder::new(), verdicts("true/rerun-after-keep.feature"));
    run(&folder, &format!("{feature} --keep always --repeat 2")).exits(0).says("removed the kept namespace");
    assert!(kubectl("get clusterissuers --output name").contains("kept"));
    run(&folder, &feature).exits(0).says("removing what an earlier run left");
    assert_eq!(kubectl("get clusterissuers --output name"), "");
}

/// Starts the scenario of that name, and sends the signal once `is_time` says so.
fn signalled(name: &str, signal: Signal, is_time: impl Fn() -> bool) -> Option<i32> {
    kubeconfig();
    let folder = Folder::new();
    let mut command = folder.command(LBLAB, &format!("run {} --name '{name}'", verdicts("interrupted.feature")));
    let mut child = Running(command.spawn().unwrap());
    until("it is time for the signal", || {
        assert!(child.0.try_wait().unwrap().is_none(), "the run has ended");
        is_time().then_some(())
    });
    kill(Pid::from_raw(child.0.id() as i32), signal).unwrap();
    child.exit_code()
}

fn what_a_killed_run_left_is_undone() {
    let before = shared_objects();
    signalled("is killed", Signal::SIGKILL, || kubectl("get clusterissuers --output name").contains("kept"));
    assert_ne!(shared_objects(), before);
    run(&Folder::new(), &format!("{} --name afterwards", verdicts("interrupted.feature")))
        .exits(0)
        .says("removing what an earlier run left");
    assert_eq!(shared_objects(), before);
}

fn an_interrupted_reinstall_is_finished() {
    let is_uninstalled = || kubectl("get deployments --namespace cert-manager --output name").is_empty();
    assert_eq!(signalled("is reinstalling", Signal::SIGINT, is_uninstalled), Some(130));
    run(&Folder::new(), &format!("{} --name afterwards", verdicts("interrupted.feature"))).exits(0);
}
