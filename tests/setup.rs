//! A user's own machine, as far as it can be shown without Docker: what `ci/lab` gets, and what lblab copes with.

mod common;

use std::os::unix::fs::{PermissionsExt, symlink};

use common::{Folder, LBLAB, Ran, in_checkout, serve};

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

fn write_script(folder: &Folder, name: &str, script: &str) {
    folder.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// A machine with the base system and curl, and a mirror of the two releases.
fn new_machine() -> Folder {
    let folder = Folder::new();
    folder.write("bin/marker", "");
    for program in "bash cat chmod curl dirname flock grep gzip mkdir mktemp mv rm sha256sum tail tar uname".split(' ')
    {
        symlink(which::which(program).unwrap(), folder.path(&format!("bin/{program}"))).unwrap();
    }
    write_script(&folder, &kind_release(), "echo the released kind");
    write_script(&folder, &format!("linux-{ARCHITECTURE}/helm"), "echo the released helm");
    folder.write("mirror/get.helm.sh/marker", "");
    folder.run("tar", &format!("-czf {} linux-{ARCHITECTURE}", helm_release())).exits(0);
    for release in [kind_release(), helm_release()] {
        folder.write(&format!("{release}.sha256sum"), folder.run("sha256sum", &release).exits(0).out);
    }
    folder
}

fn kind_release() -> String {
    format!("mirror/github.com/kubernetes-sigs/kind/releases/download/v0.31.0/kind-linux-{ARCHITECTURE}")
}

fn helm_release() -> String {
    format!("mirror/get.helm.sh/helm-v4.2.0-linux-{ARCHITECTURE}.tar.gz")
}

fn install_kind_and_helm(machine: &Folder) -> Ran {
    with_tools(machine, "install_kind_and_helm; kind; helm")
}

fn with_tools(machine: &Folder, commands: &str) -> Ran {
    let script =
        format!(r#"set -euo pipefail; cache=$PWD/cache; . "$0/images/common.sh"; . "$0/lib/tools.sh"; {commands}"#);
    let mut command = machine.command(machine.path("bin/bash"), "-c");
    command.arg(script).arg(in_checkout("ci")).env_clear().env("PATH", machine.path("bin"));
    common::run(command.env("LBLAB_DOWNLOAD_MIRROR", serve(machine.path("mirror"))), "")
}

#[test]
fn kind_and_helm_come_from_their_releases_once() {
    let machine = new_machine();
    install_kind_and_helm(&machine).exits(0).says("the released kind\nthe released helm");
    std::fs::remove_dir_all(machine.path("mirror")).unwrap();
    install_kind_and_helm(&machine).exits(0).says("the released helm");
}

#[test]
fn a_download_that_differs_from_its_checksum_is_never_run() {
    for (file, contents) in [(kind_release(), "#!/bin/sh\necho changed\n"), (kind_release() + ".sha256sum", "")] {
        let machine = new_machine();
        write_script(&machine, "bin/go", "echo changed");
        machine.write(&file, contents);
        let ran = install_kind_and_helm(&machine).exits(3).says("does not have the SHA-256");
        assert!(ran.out.is_empty() && !machine.path("cache/programs/kind/bin/kind").exists());
    }
}

#[test]
fn traefik_and_flux_come_from_their_releases_if_the_list_has_their_checksum() {
    let programs = [("traefik", "traefik/traefik", "traefik_v1"), ("flux", "fluxcd/flux2", "flux_1")];
    for ((name, repository, prefix), is_listed) in programs.into_iter().flat_map(|one| [(one, true), (one, false)]) {
        let machine = new_machine();
        let release = format!("mirror/github.com/{repository}/releases/download/v1");
        let archive = format!("{prefix}_linux_{ARCHITECTURE}.tar.gz");
        write_script(&machine, name, "echo the released program");
        machine.run("tar", &format!("-czf {archive} {name}")).exits(0);
        let sum = if is_listed { machine.run("sha256sum", &archive).out } else { String::new() };
        machine.write(&format!("{release}/{prefix}_checksums.txt"), format!("{}  other.zip\n{sum}", "0".repeat(64)));
        std::fs::rename(machine.path(&archive), machine.path(&format!("{release}/{archive}"))).unwrap();
        let ran = with_tools(&machine, &format!("TRAEFIK=1 FLUX=1; install_program {name} {name}; {name}"));
        if is_listed {
            ran.exits(0).says("the released program")
        } else {
            ran.exits(3).says("does not have the SHA-256")
        };
    }
}

#[test]
fn without_the_downloads_go_builds_them_or_the_error_says_what_would_do() {
    let machine = new_machine();
    std::fs::remove_dir_all(machine.path("mirror")).unwrap();
    install_kind_and_helm(&machine).exits(3).says("neither Go nor micromamba");
    let go = r#"name=${2%@*}; printf '#!/bin/sh\necho go %s %s\n' "$1" "$2" >"$GOBIN/${name##*/}""#;
    write_script(&machine, "bin/go", go);
    install_kind_and_helm(&machine)
        .exits(0)
        .says("go install sigs.k8s.io/kind@v0.31.0\ngo install helm.sh/helm/v4/cmd/helm@v4.2.0");
}

#[test]
fn a_checkout_inside_another_workspace_is_its_own() {
    let folder = Folder::new();
    folder.write("Cargo.toml", "[workspace]\nmembers = []\n").write(".lblab/marker", "");
    for name in ["Cargo.toml", "Cargo.lock", "build.rs", "harness", "tests", "examples", "ci"] {
        symlink(in_checkout(name), folder.path(&format!(".lblab/{name}"))).unwrap();
    }
    folder
        .run(env!("CARGO"), "metadata --offline --no-deps --format-version 1 --manifest-path .lblab/Cargo.toml")
        .exits(0);
}

#[test]
fn doctor_says_when_a_program_cannot_be_the_agent() {
    let folder = Folder::new();
    let doctor = |agent: &str| common::run(folder.command(LBLAB, "doctor").env("LBLAB_AGENT", agent), "");
    doctor(LBLAB).says("ok       agent");
    let mut program = std::fs::read(LBLAB).unwrap();
    let loader = program.windows(9).position(|bytes| bytes == b"/ld-linux").unwrap();
    program[loader..loader + 9].copy_from_slice(b"/nix/stor");
    folder.write("from-nix", program).write("from-macos", b"\xcf\xfa\xed\xfe");
    doctor("from-nix").exits(3).says("MISSING  agent").says("it needs the loader /lib").says("cargo install");
    doctor("from-macos").exits(3).says("it is not a Linux program").says("export LBLAB_AGENT=");
}
