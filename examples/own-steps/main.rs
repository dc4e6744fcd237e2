//! A suite with a step of its own. In your crate this is a test target with `harness = false`.

use anyhow::ensure;
use lblab::{Step, Suite};

fn main() -> std::process::ExitCode {
    let pages_answer = Step::new("these pages answer:", async |world, args| {
        ensure!(args.pairs().next().is_some(), "the table is empty");
        for (path, status) in args.pairs() {
            world.run(&format!(r#"an outside client requests "http://shop{path}""#)).await?;
            world.run(&format!("the response status is {status}")).await?;
        }
        Ok(())
    })
    .means("Requests each path, and expects its status.", "Then these pages answer:\n  | /cart | 200 |");

    Suite::new().step(pages_answer).test(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/own-steps"))
}
