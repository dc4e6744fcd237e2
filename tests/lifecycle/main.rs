//! Labs from the outside: interruption, collision, death, warmth, mirrors and installation. These need Docker.

#[path = "../common/mod.rs"]
mod common;
mod dead_parts;
mod egress;
mod relay;

use std::collections::BTreeSet;
use std::io::{Read, Write};

use common::{Folder, LBLAB, Ran, Running, Warm, in_checkout, missing_docker, nightly_trial, trial, until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use relay::Relay;

fn main() {
    let tests: [(&str, fn()); 2] = [
        ("a_warm_lab_serves_hands_and_runs_but_no_other_configuration", a_warm_lab_serves),
        ("upstream_images_are_pulled_through_a_mirror", upstream_images_are_pulled_through_a_mirror),
    ];
    // These end the labs that they start, so they can share none. They are left to `ci/lab nightly lifecycle`.
    let nightly: [(&str, fn()); 10] = [
        ("a_lab_reaches_the_addresses_that_it_lists_and_no_others", egress::only_listed_addresses_are_reached),
        (
            "a_cert_manager_that_cannot_start_gives_no_verdict",
            dead_parts::a_cert_manager_that_cannot_start_gives_no_verdict,
        ),
        ("a_cert_manager_that_crashes_once_ends_the_run", dead_parts::a_cert_manager_that_crashes_once_ends_the_run),
        ("a_dual_stack_lab_puts_ipv6_forwarding_back", a_dual_stack_lab_puts_forwarding_back),
        ("a_signal_while_the_lab_starts_leaves_nothing", a_signal_while_the_lab_starts_leaves_nothing),
        ("two_runs_do_not_collide_and_end_cleanly_on_a_signal_or_a_dead_agent", two_runs_do_not_collide),
        ("the_orphans_of_a_killed_run_are_cleared_and_only_those", orphans_are_cleared),
        ("a_dead_node_or_engine_ends_the_run_with_the_cause", a_dead_node_or_engine_ends_the_run),
        ("a_frozen_engine_ends_the_run_with_the_cause", a_frozen_engine_ends_the_run),
        ("both_installations_run_the_built_in_catalogue", both_installations_run_the_catalogue),
    ];
    let mut trials = Vec::from(tests.map(|(name, test)| trial(name, missing_docker, test)));
    trials.extend(nightly.map(|(name, test)| nightly_trial(name, test)));
    // Each compares the whole engine before and after, so they take turns.
    let arguments = libtest_mimic::Arguments { test_threads: Some(1), ..libtest_mimic::Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit()
}

/// One scenario passes, and the other is then still waiting, with a container and a namespace of its own.
const WAITING: &str = r#"Feature: Waiting
  Background:
    Given the "digitalocean/plain" topology

  Scenario: Quick
    When an outside client requests "http://shop/"
    Then the response status is 200

  Scenario: Endless
    Given the topology has the settings:
      | machines.m.runs | nothing |
    Then a Certificate does not exist for 20 minutes
"#;

/// Containers, networks, volumes, the labs' folders, and the kernel's settings that nodes change.
fn inventory() -> BTreeSet<String> {
    let folder = Folder::new();
    let listings = ["ps --all --format {{.Names}}", "network ls --format {{.Name}}", "volume ls --quiet"]
        .map(|line| folder.run("docker", line).exits(0).out);
    let cache =
        folder.lblab("doctor").out.lines().find_map(|line| Some(line.split_once("cache: ")?.1.to_owned())).unwrap();
    let labs = std::fs::read_dir(format!("{cache}/labs"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path().display().to_string());
    let setting = |path| format!("{path} {}", std::fs::read_to_string(format!("/proc/sys/{path}")).unwrap_or_default());
    listings
        .iter()
        .flat_map(|listing| listing.lines().map(str::to_owned))
        .chain(labs.filter(|path| !path.ends_with("/turn")))
        .chain(egress::tables())
        .chain(["kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "fs/nr_open"].map(setting))
        .chain(["net/ipv6/conf/all/forwarding", "net/ipv6/conf/default/forwarding"].map(setting))
        .collect()
}

/// The next run removes the lab of a run that was killed, so such a lab must not count as part of the engine.
fn swept_inventory() -> BTreeSet<String> {
    let mut run = Run::start("");
    run.lab();
    run.signal(Signal::SIGTERM);
    run.ended();
    inventory()
}

/// `lblab run` of the waiting feature, with a temporary folder of its own.
struct Run {
    folder: Folder,
    child: Running,
}

impl Run {
    fn start(options: &str) -> Self {
        Self::start_with(options, None)
    }

    fn start_with(options: &str, engine: Option<&Relay>) -> Self {
        let folder = Folder::new();
        folder.write("features/waiting.feature", WAITING).write("tmp/marker", "");
        let log = std::fs::File::create(folder.path("log")).unwrap();
        let mut command = folder.command(LBLAB, &format!("run {options}"));
        command.envs(engine.map(|relay| ("DOCKER_HOST", relay.address())));
        let child =
            command.env("TMPDIR", folder.path("tmp")).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Self { folder, child: Running(child) }
    }

    fn line_after(&mut self, start: &str) -> String {
        until(&format!("the run says `{start}`"), || {
            let has_ended = self.child.0.try_wait().unwrap().is_some();
            let log = self.folder.read("log");
            let line = log.lines().find_map(|line| line.strip_prefix(start)).map(str::to_owned);
            assert!(line.is_some() || !has_ended, "the run ended before `{start}`:\n{log}");
            line
        })
    }

    fn lab(&mut self) -> String {
        self.line_after("starting the lab ").split(' ').next().unwrap().to_owned()
    }

    fn until_container(&mut self, part: &str) {
        let line = format!("ps --quiet --filter name={}-{part}", self.lab());
        until(&format!("{part} runs"), || (!self.folder.run("docker", &line).out.is_empty()).then_some(()));
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.0.id() as i32), signal).unwrap();
    }

    fn ended(&mut self) -> Ran {
        let code = self.child.exit_code();
        assert_eq!(std::fs::read_dir(self.folder.path("tmp")).unwrap().count(), 1, "temporary files are left");
        Ran { code, out: self.folder.read("log"), err: String::new() }
    }
}

fn a_signal_while_the_lab_starts_leaves_nothing() {
    let before = swept_inventory();
    for (part, signal, code) in [("control-plane", Signal::SIGINT, 130), ("pebble", Signal::SIGTERM, 143)] {
        let mut run = Run::start("");
        run.until_container(part);
        run.signal(signal);
        run.ended().exits(code).says("0 passed, 0 failed, 2 not run");
        assert!(run.folder.read("lblab-out/junit.xml").contains(r#"errors="2""#));
        assert_eq!(inventory(), before, "after {signal} at {part}");
    }
}

fn two_runs_do_not_collide() {
    let before = swept_inventory();
    let (mut first, mut second) = (Run::start(""), Run::start(""));
    for run in [&mut first, &mut second] {
        run.line_after("pass ");
    }
    Folder::new().lblab(&format!("down {}", first.lab())).exits(1).says("a run is using it");
    first.signal(Signal::SIGINT);
    first.ended().exits(130).says("1 passed, 0 failed, 1 not run");
    assert!(first.folder.read("lblab-out/report.html").contains("Quick"));

    assert!(second.child.0.try_wait().unwrap().is_none(), "the first run's end took the second along");
    let agent = format!("{}-agent", second.lab());
    second.folder.run("docker", &format!("kill {agent}")).exits(0);
    second
        .ended()
        .exits(3)
        .says(&format!("the lab has died: the container {agent} has stopped"))
        .says("1 passed, 0 failed, 1 not run");
    assert_eq!(inventory(), before);
}

/// The endless scenario would wait for longer than this test does, so only the death can have ended these runs.
fn a_dead_node_or_engine_ends_the_run() {
    let (before, relay) = (swept_inventory(), Relay::start());
    let (mut loses_node, mut loses_engine) = (Run::start(""), Run::start_with("", Some(&relay)));
    for run in [&mut loses_node, &mut loses_engine] {
        run.line_after("pass ");
    }
    let node = format!("{}-worker2", loses_node.lab());
    loses_node.folder.run("docker", &format!("kill {node}")).exits(0);
    drop(relay);
    for (run, cause) in [
        (&mut loses_node, format!("the container {node} has stopped")),
        (&mut loses_engine, "no Docker engine answers".to_owned()),
    ] {
        run.ended().exits(3).says(&format!("the lab has died: {cause}")).says("1 passed, 0 failed, 1 not run");
    }
    Folder::new().lblab(&format!("down {}", loses_engine.lab())).exits(0).says("removed");
    assert_eq!(inventory(), before);
}

fn a_frozen_engine_ends_the_run() {
    let (before, relay) = (swept_inventory(), Relay::start());
    let mut run = Run::start_with("", Some(&relay));
    run.line_after("pass ");
    let _frozen = relay.freeze();
    let ran = run.ended();
    Folder::new().lblab(&format!("down {}", run.lab())).exits(0).says("removed");
    ran.exits(3)
        .says("the lab has died: no Docker engine answers: it has been silent")
        .says("1 passed, 0 failed, 1 not run");
    assert_eq!(inventory(), before);
}

fn orphans_are_cleared() {
    let folder = Folder::new();
    let stranger = format!("lblab-lookalike-{}", std::process::id());
    folder.run("docker", &format!("network create {stranger}")).exits(0);
    let before = swept_inventory();
    for by_next_run in [false, true] {
        let mut killed = Run::start("");
        ["control-plane", "worker$", "worker2", "agent"].into_iter().for_each(|part| killed.until_container(part));
        killed.signal(Signal::SIGKILL);
        killed.child.exit_code();
        assert_ne!(inventory(), before);
        let lab = killed.lab();
        if by_next_run {
            let mut next = Run::start("");
            next.lab();
            next.signal(Signal::SIGTERM);
            next.ended().exits(143).says(&format!("removing what is left of the lab {lab}"));
        } else {
            folder.lblab(&format!("down {lab}")).exits(0).says("removed");
        }
        assert_eq!(inventory(), before);
    }
    folder.lblab(&format!("down {stranger}")).exits(2).says("there is no such lab");
    folder.run("docker", &format!("network rm {stranger}")).exits(0);
}

fn a_dual_stack_lab_puts_forwarding_back() {
    let (folder, before) = (Folder::new(), swept_inventory());
    let up = folder.write("dual.yaml", "cluster: {ipFamily: dual}").lblab("up --topology dual.yaml --format json");
    let lab = Warm(up.exits(0).json()["name"].as_str().unwrap().to_owned());
    assert!(inventory().contains("net/ipv6/conf/all/forwarding 1\n"));
    drop(lab);
    assert_eq!(inventory(), before);
}

fn a_warm_lab_serves() {
    let (folder, before) = (Folder::new(), swept_inventory());
    let up = folder.lblab("up --provider digitalocean --format json").exits(0).json();
    let lab = Warm(up["name"].as_str().unwrap().to_owned());
    let (name, kubeconfig) = (&lab.0, &up["kubeconfig"]);

    let published = folder.run("docker", &format!("port {name}-agent")).exits(0).out;
    let address = published
        .trim()
        .strip_prefix("7070/tcp -> ")
        .filter(|address| address.starts_with("127.0.0.1:") && !address.contains('\n'))
        .unwrap();
    for header in ["", "Authorization: Bearer guess\r\n"] {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "POST / HTTP/1.0\r\n{header}Content-Length: 7\r\n\r\n\"Hello\"").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 401"), "{answer}");
    }

    egress::assert_lab_is_closed(name);

    // By hand, with Helm, and with an image that only the host has.
    let [nginx, traefik] =
        ["nginx", "traefik"].map(|part| folder.lblab(&format!("images {part}")).exits(0).out.trim().to_owned());
    let local = format!("lblab.test/local-{}:1", std::process::id());
    folder.run("docker", &format!("tag {nginx} {local}")).exits(0);
    folder.lblab(&format!("load {local} --lab {name}")).exits(0);
    folder.run("docker", &format!("rmi {local}")).exits(0);
    let chart = in_checkout("scenarios/charts/shop");
    let values = format!("--set images.nginx={local},images.traefik={traefik}");
    folder.run("helm", &format!("--kubeconfig {kubeconfig} install shop '{}' {values}", chart.display())).exits(0);
    let issuer = folder.run("kubectl", &format!("--kubeconfig {kubeconfig} get issuer letsencrypt --output yaml"));
    assert_eq!(up["acmeServer"], "https://198.51.100.3:14000/dir");
    issuer.exits(0).says("server: https://198.51.100.4:14000/dir");
    until("a pod has asked for its images", || {
        folder.lblab(&format!("load --lab {name}")).out.contains(&format!("loaded {traefik}")).then_some(())
    });
    folder.lblab(&format!("dns shop.example.com shop-edge --lab {name}")).exits(0);
    let request = |from: &str| folder.lblab(&format!("request http://shop.example.com/ --from {from} --lab {name}"));
    until("the shop answers", || Some(request("outside")).filter(|ran| ran.code == Some(0)))
        .says("Welcome to the shop");
    folder.lblab(&format!("request https://shop.example.com/ --lab {name}")).says("; it is not for shop.example.com");
    until("kube-proxy captures the address", || {
        Some(request("pod")).filter(|ran| ran.code == Some(1) && ran.out.contains("bypassed the balancer"))
    });
    folder.lblab(&format!("balancers --lab {name}")).exits(0).says("default/shop-edge at 203.0.113.").says("PROXY v1");

    // The scaffold passes. Without its cure it fails, and shows the Challenge.
    folder.lblab("init demo").exits(0);
    let cure = "      service.beta.kubernetes.io/do-loadbalancer-hostname: lb.example.test\n";
    folder.write("demo/scenarios/uncured.yaml", folder.read("demo/scenarios/shop.yaml").replace(cure, ""));
    let waits = "    And the Challenge for \"shop\" is stuck with \"self check\"\n    And every wait gives up after 2s\n    Then the certificate";
    let feature = folder
        .read("demo/features/shop.feature")
        .replace("\"shop\" topology", "\"uncured\" topology")
        .replace("    Then the certificate", waits);
    folder.write("demo/features/uncured.feature", feature.split("  Scenario: Without it").next().unwrap());
    let ran = folder.lblab("run demo").exits(1).says(&format!("using the warm lab {name}")).says("2 passed, 1 failed");
    ran.says("demo/features/uncured.feature")
        .says("is pending: Waiting for HTTP-01 challenge propagation")
        .says("broken: proxy-hairpin at the node hop");
    let evidence = walkdir::WalkDir::new(folder.path("lblab-out/evidence"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let evidence: String = evidence.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect();
    assert!(
        evidence.contains("broken header") && evidence.contains("kind: Challenge") && !evidence.contains("PRIVATE KEY")
    );

    // The engine that a context names, as under Colima or rootless Docker.
    let endpoint = folder.run("docker", "context inspect --format {{.Endpoints.docker.Host}}").exits(0).out;
    let by_context = |program: &str, line: &str| {
        let mut command = folder.command(program, line);
        common::run(command.env_remove("DOCKER_HOST").env("DOCKER_CONFIG", folder.path("docker")), "").exits(0)
    };
    by_context("docker", &format!("context create chosen --docker host={endpoint}"));
    by_context("docker", "context use chosen");
    by_context(LBLAB, &format!("balancers --lab {name}")).says("default/shop-edge");

    // More connections than the agent may have open.
    let pid = folder.run("docker", &format!("inspect --format {{{{.State.Pid}}}} {name}-agent")).exits(0).out;
    folder.run("docker", &format!("exec {name}-agent prlimit --nofile=200: --pid {pid}")).exits(0);
    let crowd: Vec<_> = (0..200).map(|_| std::net::TcpStream::connect(address).unwrap()).collect();
    until("the agent has run out while it follows the pods' logs", || {
        folder.run("docker", &format!("logs {name}-agent")).err.contains("Too many open files").then_some(())
    });
    drop(crowd);
    folder.lblab(&format!("balancers --lab {name}")).exits(0).says("default/shop-edge");

    let subnet =
        folder.run("docker", &format!("network inspect --format '{{{{(index .IPAM.Config 0).Subnet}}}}' {name}"));
    folder.write("taken.yaml", format!("cluster: {{nodeSubnet: {}}}", subnet.exits(0).out.trim()));
    folder.lblab("up --topology taken.yaml").exits(3).says(&format!("which the Docker network {name} has"));

    let mut other = Run::start("--mirror 127.0.0.1:1");
    other.line_after(&format!("not using the lab {name}: its images come from elsewhere"));
    other.signal(Signal::SIGTERM);
    other.ended();
    drop(lab);
    assert_eq!(inventory(), before);
}

/// The registry is Debian's, which only the images from packages hold. What it serves stands in for the real images.
fn upstream_images_are_pulled_through_a_mirror() {
    let folder = Folder::new();
    let tools = folder.lblab("images tools").exits(0).out;
    let config = "{version: 0.1, storage: {filesystem: {rootdirectory: /tmp/registry}}, http: {addr: ':5000'}}";
    let setup = "command -v docker-registry || { apt-get update && apt-get install -y docker-registry; }";
    let script =
        shlex::try_quote(&format!("{setup}; echo \"{config}\" >/config && exec docker-registry serve /config"))
            .unwrap()
            .into_owned();
    let registry = folder
        .run("docker", &format!("run --detach --rm --publish 127.0.0.1::5000 {} sh -c {script}", tools.trim()))
        .exits(0)
        .out
        .trim()
        .to_owned();
    let checked = std::panic::catch_unwind(|| {
        let mirror = folder.run("docker", &format!("port {registry} 5000")).exits(0).out.trim().to_owned();
        let images = format!("images pebble controller --images upstream --mirror {mirror} --cert-manager 1.20.1");
        let names = folder.lblab(&format!("{images} --list")).exits(0).out;
        assert_eq!(
            names,
            format!(
                "{mirror}/ghcr.io/letsencrypt/pebble:2.6.0\n{mirror}/quay.io/jetstack/cert-manager-controller:v1.20.1\n"
            )
        );
        folder.lblab(&images).exits(3).says("pebble:2.6.0 cannot be pulled");
        folder.write("file", "stand-in").run("tar", "-cf image.tar file").exits(0);
        for name in names.lines() {
            folder.run("docker", &format!("import image.tar {name}")).exits(0);
            until("the registry takes it", || {
                (folder.run("docker", &format!("push {name}")).code == Some(0)).then_some(())
            });
            folder.run("docker", &format!("rmi {name}")).exits(0);
        }
        folder.lblab(&images).exits(0).says("pulling");
        assert!(!folder.lblab(&images).exits(0).err.contains("pulling"));
        folder.run("docker", &format!("rmi {}", names.replace('\n', " "))).exits(0);
    });
    folder.run("docker", &format!("rm --force {registry}")).exits(0);
    checked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// Debug builds that share the checkout's compiled dependencies, and keep their products apart from its own.
fn both_installations_run_the_catalogue() {
    let folder = Folder::new();
    let shared = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let cargo = |line: &str| {
        common::run(
            folder
                .command(env!("CARGO"), line)
                .env("CARGO_TARGET_DIR", folder.path("target"))
                .env("CARGO_BUILD_BUILD_DIR", shared),
            "",
        )
    };
    let manifest = in_checkout("Cargo.toml");
    cargo(&format!("package --offline --locked --no-verify --allow-dirty --manifest-path '{}'", manifest.display()))
        .exits(0);
    let package = format!("lblab-{}", env!("CARGO_PKG_VERSION"));
    folder.run("tar", &format!("-xf target/package/{package}.crate")).exits(0);
    cargo(&format!("install --offline --locked --debug --root from-package --path {package}")).exits(0);
    // Offline, cargo will not clone even a local URL. Asked for a package that is not there, it clones and stops.
    let from_git = format!("install --locked --debug --root from-git --git 'file://{}'", env!("CARGO_MANIFEST_DIR"));
    cargo(&format!("{from_git} no-such-package")).says("could not find");
    cargo(&format!("{from_git} --offline lblab")).exits(0);

    for (root, scenario) in
        [("from-package", "The hostname annotation keeps"), ("from-git", "Its hostname value cures it")]
    {
        let elsewhere = Folder::new();
        elsewhere
            .run(folder.path(&format!("{root}/bin/lblab")), &format!("run --name '{scenario}'"))
            .exits(0)
            .says("1 passed, 0 failed");
    }
}
