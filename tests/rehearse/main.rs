//! `lblab rehearse`, and topologies that name a cluster of a repository.

#[path = "../common/mod.rs"]
mod common;
mod fleet;
mod in_a_lab;
mod planning;

use std::process::ExitCode;

use common::{missing_docker, nightly_trial, trial};

fn main() -> ExitCode {
    let missing_tools = || {
        let has = |program| which::which(program).is_ok();
        (!has("helm") || !has("git") || !(has("kustomize") || has("kubectl")))
            .then(|| "Helm, Git and kustomize".to_owned())
    };
    let without_a_lab = planning::TESTS.into_iter().map(|(name, test)| trial(name, missing_tools, test));
    let in_a_lab = in_a_lab::TESTS.into_iter().map(|(name, test)| trial(name, missing_docker, test));
    let nightly = in_a_lab::NIGHTLY.into_iter().map(|(name, test)| nightly_trial(name, test));
    let trials = without_a_lab.chain(in_a_lab).chain(nightly).collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
