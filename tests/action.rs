//! The action and the workflow that `init` writes, with stand-ins for the programs that they call.

mod common;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use common::{Folder, LBLAB, Ran, in_checkout, serve};
use serde_json::Value;

/// A runner with the base system, Docker and nginx. It has no Rust, kind, Helm or kubectl. A mirror on loopback has the
/// releases of those three.
struct Runner {
    machine: Folder,
    mirror: String,
}

impl Runner {
    fn new() -> Self {
        let machine = Folder::new();
        for name in ["bin/docker", "bin/haproxy", "bin/nginx"] {
            write_script(&machine, name, "");
        }
        write_script(&machine, "bin/sysctl", "echo 1024");
        let base = "bash cat chmod curl cut dirname env flock git gzip id mkdir mktemp mv rm \
            setsid sha256sum sleep tail tar uname";
        for program in base.split(' ') {
            symlink(which::which(program).unwrap(), machine.path(&format!("bin/{program}"))).unwrap();
        }
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let kind =
            format!("mirror/github.com/kubernetes-sigs/kind/releases/download/v0.31.0/kind-linux-{architecture}");
        let kubectl = format!("mirror/dl.k8s.io/release/v1.34.3/bin/linux/{architecture}/kubectl");
        let helm = format!("mirror/get.helm.sh/helm-v4.2.0-linux-{architecture}.tar.gz");
        write_script(&machine, &kind, "printf 'kind '");
        write_script(&machine, &kubectl, "printf 'kubectl '");
        write_script(&machine, &format!("linux-{architecture}/helm"), "printf 'helm '");
        machine.write(&helm, "").run("tar", &format!("-czf {helm} linux-{architecture}")).exits(0);
        for (release, suffix) in [(kind, "sha256sum"), (helm, "sha256sum"), (kubectl, "sha256")] {
            machine.write(&format!("{release}.{suffix}"), machine.run("sha256sum", &release).exits(0).out);
        }
        Self { mirror: serve(machine.path("mirror")), machine }
    }

    /// Serves an archive whose lblab is this script, and answers with its address and its line of `sha256sum`.
    fn publish(&self, script: &str) -> (String, String) {
        write_script(&self.machine, "release/lblab", script);
        self.machine.run("tar", "-czf mirror/lblab.tar.gz release").exits(0);
        (format!("{}/lblab.tar.gz", self.mirror), self.machine.run("sha256sum", "mirror/lblab.tar.gz").exits(0).out)
    }

    fn act(&self, workspace: &Folder, inputs: &[(&str, &str)]) -> Ran {
        common::run(&mut self.step(workspace, &in_checkout(""), inputs), "")
    }

    /// The step that runs lblab, with the variables that GitHub would make of these inputs.
    fn step(&self, workspace: &Folder, action_path: &Path, inputs: &[(&str, &str)]) -> std::process::Command {
        let action = yaml(&std::fs::read_to_string(in_checkout("action.yml")).unwrap());
        let step = action["runs"]["steps"].as_array().unwrap().iter().find(|step| step["name"] == "Run lblab").unwrap();
        let mut bash = workspace.command(self.machine.path("bin/bash"), "--noprofile --norc -eo pipefail -c");
        bash.arg(step["run"].as_str().unwrap()).env_clear().env("GITHUB_ACTION_PATH", action_path);
        for (variable, name) in [("PATH", "bin"), ("HOME", "home"), ("CARGO_TARGET_DIR", "target")] {
            bash.env(variable, self.machine.path(name));
        }
        bash.env("LBLAB_DOWNLOAD_MIRROR", &self.mirror).env("RUSTUP_TOOLCHAIN", "1.95.0");
        assert!(inputs.iter().all(|(name, _)| action["inputs"].get(name).is_some()), "{inputs:?}");
        for (variable, value) in step["env"].as_object().unwrap() {
            let Some(input) = value.as_str().and_then(|value| value.strip_prefix("${{ inputs.")?.strip_suffix(" }}"))
            else {
                continue;
            };
            let given = inputs.iter().find(|(name, _)| *name == input).map(|(_, value)| *value);
            bash.env(variable, given.or(action["inputs"][input]["default"].as_str()).unwrap());
        }
        bash
    }
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn write_script(folder: &Folder, name: &str, script: &str) {
    folder.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// The arguments that `ci/lab` gets for these inputs, between bars.
fn arguments(inputs: &[(&str, &str)]) -> String {
    let (runner, folder) = (Runner::new(), Folder::new());
    write_script(&runner.machine, "bin/rustup", "");
    write_script(&folder, "ci/lab", r#"printf '%s|' "$@"; exit 7"#);
    symlink(in_checkout("ci/action"), folder.path("ci/action")).unwrap();
    ["a", "b", "a b", "my features"].iter().for_each(|name| std::fs::create_dir(folder.path(name)).unwrap());
    common::run(&mut runner.step(&folder, &folder.path("."), inputs), "").exits(7).out
}

#[test]
fn every_input_reaches_lblab() {
    for (paths, expected) in [
        ("a builtin:azure", "a|builtin:azure"),
        ("a\nb\n", "a|b"),
        ("\r\n a \r\n\r\nb\tc\r\n", "a|b|c"),
        ("my features", "my features"),
        ("a\r\n  my features \r\n", "a|my features"),
        ("a b", "a b|a|b"),
        ("* $(b) c\\d", "*|$(b)|c\\d"),
    ] {
        assert_eq!(arguments(&[("paths", paths)]), format!("run|{expected}|--out|lblab-out|--shard|1/1|"));
        assert_eq!(arguments(&[("command", "check"), ("paths", paths)]), format!("check|{expected}|--format|github|"));
    }
    let options = ("check-options", "--fetch\r\n\r\n--deny warnings\r\n");
    assert_eq!(
        arguments(&[("command", "check"), ("paths", " \n"), options, ("provider", "aws\r\n")]),
        "check|.|--fetch|--deny|warnings|--format|github|--provider|aws|"
    );
    assert_eq!(
        arguments(&[("shard", "1/2\n"), ("kubernetes", "1.33\n1.34\n"), ("cert-manager", "1.20"), ("provider", "\n")]),
        "run|features|--out|lblab-out|--shard|1/2|--kubernetes|1.33 1.34|--cert-manager|1.20|"
    );
}

#[test]
fn a_rehearsal_gets_its_revision() {
    let inputs = [("command", "rehearse"), ("paths", "a"), ("from", "main\r\n"), ("rehearse-options", "--fetch")];
    assert_eq!(arguments(&inputs), "rehearse|a|--fetch|--out|lblab-out|--from|main|");
    assert_eq!(arguments(&[("command", "check"), ("from", "main")]), "check|.|--format|github|--from|main|");
}

/// A stand-in for lblab, which calls the tools that its command needs.
const CALLS_ITS_TOOLS: &str =
    r#"[ "$1" != --version ] || exit 0; helm; kubectl; [ "$1" = check ] || kind; echo "for $1"; exit 7"#;
const COMMANDS: [(&str, &str); 3] = [
    ("check", "helm kubectl for check"),
    ("run", "helm kubectl kind for run"),
    ("rehearse", "helm kubectl kind for rehearse"),
];

#[test]
fn with_an_archive_each_command_gets_its_tools_and_needs_no_rust() {
    for (command, output) in COMMANDS {
        let runner = Runner::new();
        let (address, line) = runner.publish(CALLS_ITS_TOOLS);
        let inputs = [("command", command), ("archive", &address), ("archive-sha256", &line[..64])];
        runner.act(&Folder::new(), &inputs).exits(7).says(output);
    }
}

#[test]
fn without_an_archive_lblab_is_compiled() {
    for (command, output) in COMMANDS {
        let runner = Runner::new();
        write_script(&runner.machine, "built", CALLS_ITS_TOOLS);
        write_script(&runner.machine, "bin/rustup", r#"echo "rustup $*""#);
        write_script(&runner.machine, "bin/cc", "");
        let build = r#"cd "$CARGO_TARGET_DIR/.." && mkdir -p target/debug && mv built target/debug/lblab"#;
        write_script(&runner.machine, "bin/cargo", &format!(r#"[ "$1" = fetch ] || {{ {build}; }}"#));
        runner.act(&Folder::new(), &[("command", command)]).exits(7).says("rustup toolchain install").says(output);
    }
}

#[test]
fn an_archive_without_its_checksum_is_neither_unpacked_nor_run() {
    let runner = Runner::new();
    let (address, checksum) = runner.publish("echo >ran");
    let (other, absent) = ("0".repeat(64), format!("{}/absent", runner.mirror));
    for (address, checksum, code, cause) in [
        (address.as_str(), other.as_str(), 3, "so it was not unpacked"),
        (&address, "", 2, "needs its SHA-256 checksum"),
        (&address, &checksum[..63], 2, "needs its SHA-256 checksum"),
        ("", &checksum, 2, "without the address"),
        (&absent, &checksum, 3, "cannot be downloaded"),
    ] {
        for (command, _) in COMMANDS {
            let (workspace, inputs) =
                (Folder::new(), [("command", command), ("archive", address), ("archive-sha256", checksum)]);
            runner.act(&workspace, &inputs).exits(code).says(cause);
            let mut files = walkdir::WalkDir::new(runner.machine.path("home")).into_iter().map(Result::unwrap);
            assert!(!files.any(|file| file.file_type().is_file() && file.file_name() == "lblab"));
            assert!(!workspace.path("ran").exists());
        }
    }
}

#[test]
fn a_checksum_may_be_pasted_as_sha256sum_or_a_release_shows_it() {
    let runner = Runner::new();
    let (address, line) = runner.publish(CALLS_ITS_TOOLS);
    let file = format!("file://{}", runner.machine.path("mirror/lblab.tar.gz").display());
    for (address, checksum) in [(file, format!(" sha256:{}\r\n", line[..64].to_uppercase())), (address + "\r\n", line)]
    {
        runner.act(&Folder::new(), &[("archive", &address), ("archive-sha256", &checksum)]).exits(7);
        std::fs::remove_dir_all(runner.machine.path("home/.cache/lblab/archives")).unwrap();
    }
}

#[test]
fn an_archive_without_lblab_does_not_fall_back_on_another() {
    let runner = Runner::new();
    write_script(&runner.machine, "bin/lblab", "");
    runner.machine.run("tar", "-czf mirror/other.tar.gz mirror/get.helm.sh").exits(0);
    let checksum = runner.machine.run("sha256sum", "mirror/other.tar.gz").out;
    let inputs = [("archive", &*format!("{}/other.tar.gz", runner.mirror)), ("archive-sha256", &checksum)];
    runner.act(&Folder::new(), &inputs).exits(3).says("holds no lblab");
}

/// Runs a job of a workflow that `init` wrote, for a pull request from `HEAD`. The scenarios are linted, and not run.
fn job(runner: &Runner, repository: &Folder, workflow: &str, name: &str) -> Ran {
    let script = format!(
        r#"[ "$1" != run ] || set -- lint "$2"; PATH='{}' exec '{LBLAB}' "$@""#,
        std::env::var("PATH").unwrap()
    );
    let (address, checksum) = runner.publish(&script);
    let workflow = yaml(&repository.read(workflow));
    let steps = workflow["jobs"][name]["steps"].as_array().unwrap();
    assert_eq!(steps[0]["with"]["fetch-depth"] == 0, name != "scenarios", "the base must be in the checkout");
    let inputs = steps.last().unwrap()["with"].as_object().unwrap().iter().map(|(input, value)| {
        let value = match value.as_str().unwrap() {
            "${{ vars.LBLAB_ARCHIVE }}" => &address,
            "${{ vars.LBLAB_ARCHIVE_SHA256 }}" => &checksum,
            base if base.starts_with("${{ github.event.pull_request.base.sha") => "HEAD",
            text => text,
        };
        (input.as_str(), value)
    });
    common::run(runner.step(repository, &in_checkout(""), &inputs.collect::<Vec<_>>()).env("BASE", "HEAD"), "")
}

fn commit(repository: &Folder) {
    for line in ["init --quiet", "add --all", "-c user.name=a -c user.email=a@example.test commit --quiet -m change"] {
        repository.run("git", line).exits(0);
    }
}

#[test]
fn the_workflow_of_each_kind_of_suite_runs_where_it_is_written() {
    let suites = [
        (".", "lblab"),
        ("'my tests/edge' --chart chart --provider hetzner", "lblab-my tests-edge"),
        ("suite --cluster clusters/prod", "lblab-suite"),
    ];
    // `ci/lab` provides Helm. The other two kinds of suite have a chart.
    let has_helm = which::which("helm").is_ok() || std::env::var_os("LBLAB_REQUIRE_ALL").is_some();
    for (arguments, name) in &suites[..if has_helm { 3 } else { 1 }] {
        let (runner, repository, workflow) = (Runner::new(), Folder::new(), format!(".github/workflows/{name}.yml"));
        for (from, to) in [("tests/repositories/fleet/.", "."), ("scenarios/charts/edge", "chart")] {
            repository.run("cp", &format!("-R '{}' {to}", in_checkout(from).display())).exits(0);
        }
        let _ = std::fs::remove_file(repository.path("README.md"));
        commit(&repository);
        assert!(!repository.lblab(&format!("init {arguments}")).exits(0).out.contains("will not find"));
        // The pull request that adds the suite, and then one that changes nothing relevant.
        for _ in 0..2 {
            job(&runner, &repository, &workflow, "check").exits(0);
            job(&runner, &repository, &workflow, "rehearse").exits(0).says("there is nothing to rehearse");
            job(&runner, &repository, &workflow, "scenarios").exits(0).says("no mistakes");
            commit(repository.write("notes.txt", repository.run("git", "rev-parse HEAD").out));
        }
    }
}

#[test]
fn the_workflow_fails_a_pull_request_that_brings_an_error_and_runs_once_for_it() {
    let (runner, repository, workflow) = (Runner::new(), Folder::new(), ".github/workflows/lblab.yml");
    repository.lblab("init .").exits(0);
    commit(&repository);
    let topology = repository.read("scenarios/shop.yaml").replace(r#"use-proxy-protocol: "true""#, "{}");
    job(&runner, repository.write("scenarios/shop.yaml", topology), workflow, "check").exits(1).says("::error");
    let events = &yaml(&repository.read(workflow).replace("\non:", "\nevents:"))["events"];
    assert!(events.get("pull_request").is_some() && events["push"]["branches"][0] == "main", "{events}");
}
