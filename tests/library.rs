//! lblab as a library. This program is also the suite under test: with `OWN_SUITE` set it is `lblab` with more steps.

mod common;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure};
use common::{Folder, Ran, in_checkout, trial};
use lblab::{Step, Suite};

fn main() -> ExitCode {
    if std::env::var_os("OWN_SUITE").is_some() {
        return own_suite().main();
    }
    let tests: [(&str, fn()); 4] = [
        ("undos_run_last_first_after_a_failure", undos_run_last_first_after_a_failure),
        ("a_failure_or_a_panic_in_clean_up_is_no_pass", a_failure_or_a_panic_in_clean_up_is_no_pass),
        ("state_is_one_scenarios_and_waits_report_what_they_saw", state_and_waits),
        ("another_crate_can_choose_the_version_of_k8s_openapi", another_crate_can_choose_the_version),
    ];
    libtest_mimic::run(
        &libtest_mimic::Arguments::from_args(),
        tests.map(|(name, test)| trial(name, || None, test)).into(),
    )
    .exit_code()
}

fn own_suite() -> Suite {
    let undo = Step::new("an undo that [prints|fails|panics] {string}", async |world, args| {
        let (how, words) = (args.text(0).to_owned(), args.text(1).to_owned());
        world.will_undo(async move |_| match how.as_str() {
            "fails" => bail!("{words}"),
            "panics" => panic!("{words}"),
            _ => {
                println!("undone: {words}");
                Ok(())
            }
        });
        Ok(())
    });
    let count = Step::new("the count [reaches|stays below] {int}", async |world, args| {
        let limit: u32 = args.number(1)?;
        let has_reached = |world: &mut lblab::World| {
            *world.state::<u32>() += 1;
            (*world.state::<u32>() >= limit, *world.state::<u32>())
        };
        let look = async |world: &mut lblab::World| {
            let (reached, count) = has_reached(world);
            ensure!(reached == (args.text(0) == "reaches"), "it is {count}");
            Ok(())
        };
        match args.text(0) {
            "reaches" => world.eventually("it gets there", look).await,
            _ => world.throughout("it stays below", Duration::ZERO, look).await,
        }
    });
    let platform = Step::new("the platform is {string}", async |world, args| {
        let object = format!("status: {{platformStatus: {{type: {}}}}}", args.text(0));
        world.run_with_doc_string("this Infrastructure object:", &object).await
    });
    Suite::new().step(undo).step(count).step(platform)
}

fn run(folder: &Folder, scenarios: &str) -> Ran {
    folder.write("features/a.feature", format!("Feature: Own\n{scenarios}"));
    common::run(folder.command(std::env::current_exe().unwrap(), "run --jobs 1").env("OWN_SUITE", "1"), "")
}

fn undos_run_last_first_after_a_failure() {
    let scenario = r#"Scenario: A
        Given an undo that prints "first"
        And an undo that prints "second"
        Then the count stays below 1"#;
    run(&Folder::new(), scenario).exits(1).says("undone: second\nundone: first");
}

fn a_failure_or_a_panic_in_clean_up_is_no_pass() {
    for how in ["fails", "panics"] {
        let folder = Folder::new();
        let scenario = format!("Scenario: A\nGiven an undo that prints \"still\"\nThen an undo that {how} \"broken\"");
        run(&folder, &scenario).exits(1).says("broken").says("undone: still").says("0 passed, 1 failed");
        assert!(folder.read("lblab-out/junit.xml").contains("<failure"));
        assert!(folder.read("lblab-out/cucumber.json").contains(r#""status":"failed""#));
    }
}

fn state_and_waits() {
    let scenarios = r#"Scenario: A
        Then the count reaches 3
        And the step 'the count stays below 4' fails with "last seen: it is 4"
        Scenario: B
        Given the platform is "AWS"
        Then the count stays below 2
        And the HTTP-01 proxy would be Degraded with "AWS""#;
    run(&Folder::new(), scenarios).exits(0).says("2 passed");
}

/// k8s-openapi does not build with two version features.
fn another_crate_can_choose_the_version() {
    let folder = Folder::new();
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         lblab = {{ path = '{}', default-features = false }}\nk8s-openapi = {{ version = '0.29', features = ['v1_37'] }}\n",
        env!("CARGO_MANIFEST_DIR")
    );
    folder
        .write("Cargo.toml", manifest)
        .write("src/lib.rs", "")
        .write("Cargo.lock", std::fs::read(in_checkout("Cargo.lock")).unwrap());
    let tree = folder.run(env!("CARGO"), "tree --offline --depth 0 --package k8s-openapi --format {f}").exits(0).out;
    assert_eq!(tree.trim().split(',').filter(|feature| feature.starts_with("v1_")).collect::<Vec<_>>(), ["v1_37"]);
}
