//! A suite with steps of its own. In your crate this is a test target with `harness = false`.

use anyhow::{Context, Result, ensure};
use lblab::{Args, Step, Suite, World};

/// What one step leaves for another. Each scenario has its own.
#[derive(Default)]
struct Session {
    backend: Option<String>,
}

fn main() -> std::process::ExitCode {
    let pages_answer = Step::new("these pages answer:", pages_answer)
        .means("Requests each path, and expects its status.", "Then these pages answer:\n  | /cart | 200 |");
    Suite::new()
        .step(pages_answer)
        .step(Step::new("{string} signs in", sign_in))
        .step(Step::new("that backend is drained", drain))
        .step(Step::new("another backend takes over", another_takes_over))
        .test(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/own-steps"))
}

async fn pages_answer(world: &mut World, args: &Args) -> Result<()> {
    ensure!(args.pairs().next().is_some(), "the table is empty");
    for (path, status) in args.pairs() {
        world.run(&format!(r#"an outside client requests "http://shop{path}""#)).await?;
        world.run(&format!("the response status is {status}")).await?;
    }
    Ok(())
}

async fn sign_in(world: &mut World, args: &Args) -> Result<()> {
    let headers = [("x-user", args.text(0))];
    world.run_with_table(r#"an outside client requests "http://shop/login" with the headers:"#, headers).await?;
    world.state::<Session>().backend = Some(answering_backend(world)?);
    Ok(())
}

async fn drain(world: &mut World, _: &Args) -> Result<()> {
    let backend = world.state::<Session>().backend.clone().context("nobody has signed in")?;
    world.will_undo(async |world| world.run("the load balancer is healed").await);
    world.run(&format!(r#"the load balancer fails its probes of "{backend}""#)).await
}

async fn another_takes_over(world: &mut World, _: &Args) -> Result<()> {
    let first = world.state::<Session>().backend.clone().context("nobody has signed in")?;
    let is_another = async |world: &mut World| {
        world.run(r#"an outside client requests "http://shop/""#).await?;
        ensure!(answering_backend(world)? != first, "the same backend");
        Ok(())
    };
    world.run("the load balancer has 1 healthy backend").await?;
    world.eventually("another backend answers", is_another).await
}

fn answering_backend(world: &World) -> Result<String> {
    let body = world.last_response().context("the request failed")?.body;
    Ok(body.lines().find_map(|line| line.strip_prefix("backend: ")).context("the answer names no backend")?.to_owned())
}
