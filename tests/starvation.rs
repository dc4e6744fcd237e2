//! A starved machine gives no verdict. Threads of the test's own starve it.

mod common;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use common::{Folder, Ran, trial};

const FEATURE: &str = r#"Feature: A
    Background:
    Given the "hetzner/plain" topology
    And a backend "a" on loopback

    Scenario: A wait that runs out
    When an outside client requests "http://shop/"
    Then the response status is 500

    Scenario: A lost request
    Given an outside client starts steady traffic to "http://shop/"
    When the load balancer resets connections
    Then no steady request has failed

    Scenario: A timeout that is expected
    When the load balancer black-holes connections
    And an outside client requests "http://shop/"
    Then the request fails with a timeout

    Scenario: A wrong answer
    When an outside client sends 3 requests to "http://shop/"
    Then all of the requests are answered with "backend: b"
"#;

fn main() -> ExitCode {
    let lacks_pressure =
        || std::fs::read("/proc/pressure/cpu").err().map(|_| "the kernel does not count CPU pressure".into());
    let trials = vec![trial("a_starved_machine_gives_no_verdict", lacks_pressure, gives_no_verdict)];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

fn gives_no_verdict() {
    let folder = Folder::new();
    folder.write("features/a.feature", FEATURE);
    folder.lblab("run --wait 5s --max-cpu-pressure 100").exits(1).says("1 passed, 3 failed\n");

    let ran = starved(|| folder.lblab("run --wait 5s --max-cpu-pressure 90 --jobs 8"));
    ran.says("0 passed, 1 failed, 3 not run")
        .says("a.feature:8: the step ran out of time while the machine was starved: the CPU pressure was ")
        .says("a.feature:13: a request got a closed connection")
        .says("a.feature:18: the step ran out of time")
        .says("so no scenario joins the 2 that run");
    starved(|| folder.lblab("run --wait 2s --max-cpu-pressure 90 --name 'runs out'")).exits(3);
}

fn starved(run: impl FnOnce() -> Ran) -> Ran {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|threads| {
        let _stop = Stop(&has_ended);
        for _ in 0..4 * std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while !has_ended.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        run()
    })
}
