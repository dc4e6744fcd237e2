//! A lab whose own pods die gives no verdict.

use crate::common::Folder;

pub fn a_cert_manager_that_cannot_start_gives_no_verdict() {
    let feature = r#"Feature: A
        Scenario: B
        Given this topology:
          """
          cluster: {workers: 1, certManager: {values: {extraArgs: [--no-such-flag]}}}
          """
        Then an Order never appears"#;
    let folder = Folder::new();
    let ran = folder.write("features/a.feature", feature).lblab("run");
    let ran = ran.exits(3).says("unknown flag: --no-such-flag").says("0 passed, 0 failed, 1 not run");
    assert!(!(ran.out + &ran.err).contains("gave up after"));
}

pub fn a_cert_manager_that_crashes_once_ends_the_run() {
    let mut run = crate::Run::start("");
    run.line_after("pass ");
    let node = format!("{}-control-plane", run.lab());
    // An idle controller may have logged nothing. On this signal, a Go program prints its stacks and exits.
    let controller = r#"for process in /proc/[0-9]*; do
        if tr "\0" " " <$process/cmdline | grep -q -- "--acme-http01-solver-imag[e]"; then kill -QUIT ${process#/proc/}; fi
    done"#;
    run.folder.run("docker", &format!("exec {node} sh -c '{controller}'"));
    run.ended()
        .exits(3)
        .says("the lab has died: the container cert-manager-controller of the pod cert-manager-")
        .says("ended with exit code 2")
        .says("its last lines:")
        .says("1 passed, 0 failed, 1 not run");
}
