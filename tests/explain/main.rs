//! `lblab explain`: against a lab's API server, and against one on loopback that misbehaves.

mod api_server;
#[path = "../common/mod.rs"]
mod common;
mod in_a_lab;
mod reading;

use std::process::ExitCode;

use common::{missing_docker, trial};

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("run") {
        return in_a_lab::suite().main();
    }
    let without_a_lab = reading::TESTS.into_iter().map(|(name, test)| trial(name, || None, test));
    let trials =
        without_a_lab.chain([trial("it_names_each_cause_in_a_lab", missing_docker, in_a_lab::run_the_feature)]);
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit_code()
}
