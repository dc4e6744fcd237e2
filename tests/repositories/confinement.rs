//! `lblab check` on a stranger's pull request reads nothing outside the repository, dials nothing and leaves nothing.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Folder, LBLAB, Ran, Running, run, until};
use crate::layout::kustomization;
use crate::{TEMPLATE, application, release, umbrella};

pub const TESTS: [(&str, fn()); 10] = [
    ("no_field_of_a_kustomization_leads_outside", no_field_of_a_kustomization_leads_outside),
    ("no_link_leads_outside", no_link_leads_outside),
    ("no_release_or_topology_leads_outside", no_release_or_topology_leads_outside),
    ("what_is_inside_or_named_is_still_read", what_is_inside_or_named_is_still_read),
    ("fetch_opens_no_way_to_local_files", fetch_opens_no_way_to_local_files),
    ("no_field_of_a_kustomization_is_fetched_unasked", no_field_is_fetched_unasked),
    ("helm_and_kustomize_get_a_clean_environment_and_a_private_folder", the_programs_get_a_clean_environment),
    ("secrets_in_errors_are_redacted_and_values_are_cut_short", secrets_are_redacted),
    ("a_render_that_prints_without_end_is_stopped", endless_output_is_stopped),
    ("a_signal_ends_the_render_and_removes_its_files", a_signal_ends_the_render),
];

/// It stands in every file that must not be read.
const CANARY: &str = "canary-4417";

/// A Git repository at `repo`, with a chart, and with private files beside it and in its `.git`.
struct PullRequest(Folder);

impl PullRequest {
    fn new() -> Self {
        let folder = Folder::new();
        let service = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {CANARY}}}, \
            spec: {{type: LoadBalancer, ports: [{{port: 80}}]}}}}"
        );
        for place in ["outside", "repo/.git"] {
            folder
                .write(&format!("{place}/private.yaml"), &service)
                .write(&format!("{place}/kustomization.yaml"), "resources: [private.yaml]")
                .write(&format!("{place}/chart/Chart.yaml"), "{apiVersion: v2, name: edge, version: 1.0.0}")
                .write(&format!("{place}/chart/templates/private.yaml"), &service);
        }
        folder
            .write("tmp/.keep", "")
            .write("repo/chart/Chart.yaml", "{apiVersion: v2, name: edge, version: 1.0.0}")
            .write("repo/chart/values.yaml", "target: 443\nannotations: {load-balancer.hetzner.cloud/location: fsn1}")
            .write("repo/chart/templates/edge.yaml", TEMPLATE);
        Self(folder)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        self.0.write(&format!("repo/{name}"), contents);
        self
    }

    fn link(&self, name: &str, target: &str) -> &Self {
        let path = self.0.path("repo").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = std::fs::remove_file(&path);
        symlink(self.0.path(target), path).unwrap();
        self
    }

    /// Puts a shell script in the place of Helm and kustomize. `$NOTES` is a file for it to write.
    fn with_programs(&self, script: &str) -> &Self {
        for name in ["bin/helm", "bin/kustomize"] {
            self.0.write(name, format!("#!/bin/sh\nNOTES='{}'\n{script}\n", self.0.path("notes").display()));
            std::fs::set_permissions(self.0.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        self.write("overlay/kustomization.yaml", "resources: []")
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(LBLAB, line);
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        command
            .current_dir(self.0.path("repo"))
            .env("PATH", path)
            .env("TMPDIR", self.0.path("tmp"))
            .env("CI_SECRET", CANARY);
        command
    }

    #[track_caller]
    fn check(&self, arguments: &str) -> Ran {
        let ran = run(&mut self.command(&format!("check {arguments}")), "");
        assert!(!ran.out.contains(CANARY) && !ran.err.contains(CANARY), "{}\n{}", ran.out, ran.err);
        self.has_left_nothing();
        ran
    }

    #[track_caller]
    fn has_left_nothing(&self) {
        assert_eq!(std::fs::read_dir(self.0.path("tmp")).unwrap().count(), 1);
    }
}

/// Each field of a kustomization, or of a built-in plugin, that takes a file. `FILE` stands for its name.
const FILE_FIELDS: [&str; 19] = [
    "resources: [FILE]",
    "Reſources: [FILE]",
    "crds: [FILE]",
    "configurations: [FILE]",
    "transformers: [FILE]",
    "generators: [FILE]",
    "patches: [{path: FILE}]",
    "patches: [{PATH: FILE}]",
    "patchesJson6902: [{path: FILE, target: {kind: A, name: a}}]",
    "patchesStrategicMerge: [FILE]",
    "replacements: [{path: FILE}]",
    "openapi: {path: FILE}",
    "configMapGenerator: [{name: a, files: [FILE]}]",
    "configMapGenerator: [{name: a, files: [key=FILE]}]",
    "configMapGenerator: [{name: a, envs: [FILE]}]",
    "secretGenerator: [{name: a, env: FILE}]",
    "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: FILE}']",
    "transformers: ['{apiVersion: /builtin, kind: PatchStrategicMergeTransformer, metadata: {name: a}, paths: [FILE]}']",
    "generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [FILE]}']",
];

/// Gives each field a kustomization of its own, and answers with what `check .` says of each.
fn gaps_with(request: &PullRequest, file: &str, code: i32) -> Vec<String> {
    for (at, field) in FILE_FIELDS.iter().enumerate() {
        request.write(&format!("k{at}/kustomization.yaml"), field.replace("FILE", file));
    }
    let out = request.check(". --verbose").exits(code).out;
    let about =
        |at: usize| out.lines().find(|line| line.starts_with(&format!("k{at}/"))).unwrap_or_default().to_owned();
    (0..FILE_FIELDS.len()).map(about).collect()
}

fn no_field_of_a_kustomization_leads_outside() {
    let request = PullRequest::new();
    request.link("link", "outside");
    let absolute = request.0.path("outside/private.yaml").display().to_string();
    for (file, why) in [
        ("../../outside/private.yaml", "leads outside the repository"),
        ("../../outside/absent.yaml", "leads outside the repository"),
        (&absolute, "leads outside the repository"),
        ("../link/private.yaml", "leads outside the repository"),
        ("/proc/self/environ", "leads outside the repository"),
        ("../.git/private.yaml", "leads into .git"),
    ] {
        for (gap, field) in gaps_with(&request, file, 2).iter().zip(FILE_FIELDS) {
            assert!(gap.contains(&format!("{file}: {why}")), "{field}: {gap}");
        }
    }
    for field in [
        "resources: [../../outside]",
        "components: [../../outside]",
        "helmCharts: [{name: chart}]\nhelmGlobals: {chartHome: ../../outside}",
        "helmCharts: [{name: chart, valuesFile: ../../outside/private.yaml}]\nhelmGlobals: {chartHome: ..}",
    ] {
        PullRequest::new().write("k/kustomization.yaml", field).check("k").exits(2).says("leads outside");
    }
}

fn no_link_leads_outside() {
    for (link, target, paths) in [
        ("chart/templates/link.yaml", "outside/private.yaml", "."),
        ("chart/files/link", "repo/.git/private.yaml", "chart"),
        ("chart/values.yaml", "outside/private.yaml", "."),
        ("chart/Chart.yaml", "outside/chart/Chart.yaml", "."),
        ("chart/charts/link", "outside/chart", "."),
        ("link.yaml", "outside/private.yaml", "."),
        ("link.yaml", "repo/.git/private.yaml", "."),
        ("apps", "outside", "."),
        ("apps", "outside", "apps/"),
        ("prod.yaml", "outside/private.yaml", "chart --values prod.yaml"),
        ("k/kustomization.yaml", "outside/kustomization.yaml", "."),
    ] {
        PullRequest::new().link(link, target).check(paths).exits(2).says(&format!("{link}: ")).says("leads ");
    }
    // A release reads hidden files too.
    for (release, link) in [
        (application("path: k"), "k/.a.yaml"),
        (application("path: k"), "k/.argocd-source.yaml"),
        (kustomization("a", "k", ""), "k/.hidden/a.yaml"),
    ] {
        PullRequest::new()
            .write("app.yaml", release)
            .link(link, "outside/private.yaml")
            .check(".")
            .exits(2)
            .says("leads ");
    }
    // A chart at the top of a repository has .git among its files.
    let request = PullRequest::new();
    request.write("Chart.yaml", "{apiVersion: v2, name: top, version: 1.0.0}");
    request.write("templates/a.yaml", "{{ .Files.Get \".git/private.yaml\" }}").check(".").exits(0);
}

fn no_release_or_topology_leads_outside() {
    let flux = |more: &str| release("GitRepository", "./chart", "").replace("{chart: ", &format!("{{{more}, chart: "));
    for (file, contents) in [
        ("app.yaml", application("{path: chart, helm: {valueFiles: [../../outside/private.yaml]}}")),
        (
            "app.yaml",
            application("- {path: chart, helm: {valueFiles: [$values/../outside/private.yaml]}}\n    - {ref: values}")
                .replace("source:", "sources:"),
        ),
        ("app.yaml", application("{path: chart, helm: {valueFiles: [/.git/private.yaml]}}")),
        ("app.yaml", application("{path: chart, helm: {valueFiles: ['secrets://../../outside/private.yaml']}}")),
        (
            "app.yaml",
            application("{path: chart, helm: {fileParameters: [{name: a, path: ../../outside/private.yaml}]}}"),
        ),
        ("app.yaml", kustomization("a", "../outside", "")),
        ("app.yaml", kustomization("a", ".git", "")),
        ("k/app.yaml", kustomization("a", "k", "components: [../../outside]")),
        ("app.yaml", application("path: ../outside/chart")),
        ("app.yaml", application("path: ../outside")),
        ("app.yaml", release("GitRepository", "../outside/chart", "")),
        ("app.yaml", flux("valuesFiles: [../outside/private.yaml]")),
        ("shop/Chart.yaml", umbrella("file://../../outside/chart")),
        ("topology.yaml", "manifests: [../outside/private.yaml]".to_owned()),
        ("topology.yaml", "manifests: [../outside]".to_owned()),
        ("topology.yaml", "charts: [{release: a, chart: .git/chart}]".to_owned()),
        ("topology.yaml", "charts: [{release: a, chart: chart, valuesFiles: [../outside/private.yaml]}]".to_owned()),
    ] {
        PullRequest::new().write(file, &contents).check(file).exits(2).says("leads ");
    }
    let request = PullRequest::new();
    std::fs::remove_dir_all(request.0.path("repo/.git")).unwrap();
    request.write("k/kustomization.yaml", "resources: [../../outside]").check(".").exits(2).says("leads outside");
}

fn what_is_inside_or_named_is_still_read() {
    let request = PullRequest::new();
    request.write("shared/edge.yaml", TEMPLATE).link("chart/templates/edge.yaml", "repo/shared/edge.yaml");
    request.link("chart/.venv/python", "outside/private.yaml").write("chart/.helmignore", ".venv/\n");
    request.check("chart").exits(0).says("Services: 1,");
    request.write("k/kustomization.yaml", "resources: [../../outside/private.yaml]");
    run(&mut request.command("check k ../outside/private.yaml --provider azure"), "")
        .says("Services: 2,")
        .says(CANARY)
        .exits(0);
}

fn fetch_opens_no_way_to_local_files() {
    let request = PullRequest::new();
    let outside = request.0.path("outside").display().to_string();
    for base in [format!("file://{outside}"), format!("a.b/{}{outside}", "../".repeat(20))] {
        request.write("k/kustomization.yaml", format!("resources: ['{base}']"));
        request.check("k --fetch").exits(2).says("may lead outside the repository");
    }
    request
        .write("chart/values.schema.json", r#"{"required": ["absent"]}"#)
        .check("chart --fetch")
        .exits(4)
        .says("absent");
    request.0.write("outside/schema.json", format!(r#"{{"required": ["{CANARY}"]}}"#));
    request.write("chart/values.schema.json", format!(r#"{{"$ref": "file://{outside}/schema.json"}}"#));
    request.0.run("helm", "package repo/chart --destination repo").exits(0);
    for chart in ["chart", "edge-1.0.0.tgz"] {
        request.check(&format!("{chart} --fetch --verbose")).exits(0).says("refers to other files");
    }
}

fn no_field_is_fetched_unasked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (request, url) = (PullRequest::new(), format!("http://{}/a.yaml", listener.local_addr().unwrap()));
    // The path of this plugin is in no file: the kustomization that builds its configuration puts it together.
    let plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}";
    let patch = format!("[{{target: {{name: a}}, patch: \"- {{op: add, path: /path, value: '{url}'}}\"}}]");
    request
        .write("plugins/a.yaml", plugin)
        .write("plugins/kustomization.yaml", format!("resources: [a.yaml]\npatches: {patch}"));
    request.write("built/kustomization.yaml", "transformers: [../plugins]").check("built").exits(4).says("is remote");
    for (gap, field) in gaps_with(&request, &url, 0).iter().zip(FILE_FIELDS) {
        assert!(gap.ends_with("is remote; pass --fetch"), "{field}: {gap}");
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn the_programs_get_a_clean_environment() {
    let request = PullRequest::new();
    request.with_programs(r#"{ env; stat --format 'mode=%a' "$TMPDIR/.."; } >> "$NOTES""#);
    let notes = |arguments: &str| {
        request.0.write("notes", "");
        let mut command = request.command(&format!("check {arguments}"));
        run(command.env("HTTPS_PROXY", "http://proxy.example.test").env("HELM_REGISTRY_CONFIG", "own"), "");
        request.0.read("notes")
    };
    for arguments in ["chart", "overlay", "chart --fetch", "overlay --fetch"] {
        let notes = notes(arguments);
        assert!(notes.contains("mode=700") && notes.contains("PATH="), "{notes}");
        assert!(![CANARY, "proxy.example.test", "=own"].iter().any(|secret| notes.contains(secret)), "{notes}");
    }
    request.write("app.yaml", application("{repoURL: 'https://charts.example.test', chart: edge}"));
    let pull = notes("app.yaml --fetch");
    assert!(pull.contains("proxy.example.test") && pull.contains("=own") && !pull.contains(CANARY), "{pull}");
}

fn secrets_are_redacted() {
    let request = PullRequest::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    request.write("k/kustomization.yaml", format!("secretGenerator: [{{name: a, literals: [{CANARY}]}}]"));
    request.check("k").exits(2).says("[redacted]");
    for patch in [
        format!("- {{op: add, path: /stringData/a, value: {CANARY}}}"),
        format!("kind: Secret\nstringData:\n  a: {CANARY}\n b: c"),
    ] {
        let kustomization = serde_json::json!({"patches": [{"patch": patch}]});
        request.write("k/kustomization.yaml", kustomization.to_string()).check("k").exits(2).says("[redacted]");
    }
    let variables = format!("[{{env: [DB={CANARY}], ports: [{{containerPort: 'http://u:{CANARY}@db'}}]}}]");
    let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: {variables}}}}}");
    request.write("pod.yaml", pod).check("pod.yaml").exits(1).says("env[0] is text").says("http://db");
    request.write("k/kustomization.yaml", format!("resources: ['http://user:{CANARY}@{closed}/a.yaml']"));
    request.write("app.yaml", application(&format!("{{repoURL: 'http://user:{CANARY}/x@{closed}', chart: edge}}")));
    for arguments in ["k", "k --fetch", "app.yaml", "app.yaml --fetch"] {
        request.check(arguments).exits(4).says(&closed.to_string());
    }
    request
        .write("chart/templates/a.yaml", "{{ fail .Values.db.password }}")
        .write("prod.yaml", format!("db: {{password: {CANARY}}}"));
    request.check("chart --values prod.yaml").exits(4).says("[redacted]");
    let long =
        request.write("chart/templates/a.yaml", "{{ fail (quote (repeat 5000 \"a \")) }}").check("chart").exits(4);
    assert!(long.out.len() < 500 && long.out.contains('…'), "{}", long.out);
}

fn endless_output_is_stopped() {
    let request = PullRequest::new();
    for (script, path) in [("cat /dev/zero", "chart"), ("cat /dev/zero >&2", ".")] {
        request.with_programs(script).check(path).exits(4).says("printed more than the limit of 64 MiB");
    }
}

fn a_signal_ends_the_render() {
    let init = "init suite --chart chart --provider hetzner";
    for (line, signal, code) in [
        ("check chart", Signal::SIGINT, 130),
        ("check overlay", Signal::SIGTERM, 143),
        ("check chart", Signal::SIGHUP, 129),
        (init, Signal::SIGINT, 130),
        ("lint features", Signal::SIGINT, 130),
    ] {
        let request = PullRequest::new();
        request.write(
            "features/a.feature",
            "Feature: f\n  Scenario: s\n    Given the \"a\" topology\n    Then lblab check reports no error\n",
        );
        request
            .write("scenarios/a.yaml", "manifests: [../overlay]")
            .with_programs(r#"sleep 3600 & echo $! > "$NOTES"; wait"#);
        let mut lblab = Running(request.command(line).stdout(Stdio::null()).spawn().unwrap());
        let notes = || std::fs::read_to_string(request.0.path("notes")).ok()?.trim().parse::<u32>().ok();
        let grandchild = until("the program runs", notes);
        kill(Pid::from_raw(lblab.0.id() as i32), signal).unwrap();
        assert_eq!(lblab.exit_code(), Some(code), "{line}");
        request.has_left_nothing();
        // A process that has ended has no command line, also while nobody has reaped it.
        let command_line = || std::fs::read(format!("/proc/{grandchild}/cmdline")).unwrap_or_default();
        until("what the program started has ended", || command_line().is_empty().then_some(()));
    }
}
