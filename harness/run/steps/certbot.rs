//! The real certbot on a machine of the topology.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::typed::choice;
use super::words::Pattern;
use super::{Step, Subject};
use crate::run::scenario::{World, settle};
use crate::support::wait::{at_once, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("certbot on the machine {label} asks for {name} on port {int}", run_certbot)
            .starting(Subject::Certbot)
            .on_cluster()
            .means(
                "Runs real certbot, standalone, against Pebble.",
                r#"When certbot on the machine "web" asks for "shop" on port 80"#,
            ),
        Step::assertion("certbot [succeeds|fails]( with {pattern})", certbot_ended)
            .about(Subject::Certbot)
            .on_cluster()
            .means(
                "Checks certbot's exit status. The pattern is looked for in certbot's output.",
                r#"Then certbot succeeds with "Successfully received certificate""#,
            ),
    ]
}

choice!(Ending { Succeeds = "succeeds", Fails = "fails" });

struct CertbotRun {
    ending: Ending,
    output: String,
    taken: Duration,
}

pub(super) fn time_taken(world: &World) -> Duration {
    last_run(world).map(|run| run.taken).unwrap_or_default()
}

async fn run_certbot(world: &mut World, (machine, name, port): (String, String, u16)) -> Result<()> {
    settle::for_traffic(world).await?;
    let (host, timeout) = (world.ground.claim_host(&name).await?, world.change_timeout);
    let cluster = world.ground.cluster_mut()?;
    let machine = cluster.machines.container(&machine)?.to_owned();
    let container = cluster.tenant.new_container(&format!("certbot{}", fastrand::u16(..)))?;
    let started = Instant::now();
    let (succeeded, output) = cluster.lab().machines.run_certbot(container, machine, &host, port, timeout).await?;
    let ending = if succeeded { Ending::Succeeds } else { Ending::Fails };
    *world.state() = Some(CertbotRun { ending, output, taken: started.elapsed() });
    Ok(())
}

async fn certbot_ended(world: &mut World, (wanted, pattern): (Ending, Option<Pattern>)) -> Result<()> {
    let CertbotRun { ending, output, .. } = last_run(world).context("no step has run certbot")?;
    let what = format!("certbot {wanted}{}", pattern.as_ref().map(|it| format!(" with {it}")).unwrap_or_default());
    let is_so = *ending == wanted && pattern.is_none_or(|pattern| pattern.is_in(output));
    at_once(&what, require!(is_so, "it {ending}: {output}"))
}

fn last_run(world: &World) -> Option<&CertbotRun> {
    world.existing_state::<Option<CertbotRun>>()?.as_ref()
}
