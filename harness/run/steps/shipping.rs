//! Steps that go from a Git revision to the working tree, and back.

use anyhow::{Context, Result};

use super::Step;
use super::typed::Word;
use super::words::Pattern;
use crate::check::{self, Located};
use crate::lab::topology::{Library, Side, Topology};
use crate::provider::{Code, Severity};
use crate::run::scenario::losses::Losses;
use crate::run::scenario::{World, prediction, sources};
use crate::source::Access;
use crate::support::wait::{at_once, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::edit("the topology is taken from the revision {string}", take_from).means(
            "Reads the topology's file, and all that it names, as they are at that Git revision. Settings that steps \
             have made stay. The working tree and the index are not touched.",
            r#"Given the topology is taken from the revision "HEAD""#,
        ),
        Step::edit("the working tree is shipped( for the [balancer|ingress] only)", ship).disruptive().means(
            "Applies the change from that revision to the working tree, and waits for its rollouts. The balancer's \
             side is the LoadBalancer Services and the cloud's settings. The ingress's side is all the rest.",
            "When the working tree is shipped",
        ),
        Step::assertion("lblab check accepts the change", is_accepted).means(
            "The shipped change brings no new error, and no new address for a balancer. For a repository, the \
                 step checks the whole cluster, including the policies and the applications that the lab has left \
                 out.",
            "Then lblab check accepts the change",
        ),
        Step::assertion("lblab check rejects the change( with {pattern})", is_rejected).means(
            "The shipped change brings a new error, or a new address for a balancer. The pattern is looked for in \
             those findings.",
            r#"Then lblab check rejects the change with "proxy-hairpin""#,
        ),
        Step::change("the change is rolled back", roll_back).on_cluster().means(
            "Deploys the revision again. The report says which steady requests the rollback has lost, or why \
                 the rollback did not work. Neither fails the scenario.",
            "When the change is rolled back",
        ),
    ]
}

impl Word for Side {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.parse()?)
    }
}

fn take_from(topology: &mut Topology, library: &Library, revision: String) -> Result<()> {
    *topology = topology.as_of(Some(&revision), library)?;
    Ok(())
}

fn ship(topology: &mut Topology, library: &Library, side: Option<Side>) -> Result<()> {
    topology.ensure_edge_is_whole()?;
    *topology = topology.shipped(side, library)?;
    Ok(())
}

async fn is_accepted(world: &mut World, (): ()) -> Result<()> {
    let causes = objections(world).await?;
    at_once("no new error, and no new address", require!(causes.is_empty(), "{}", causes.join("\n")))
}

async fn is_rejected(world: &mut World, pattern: Option<Pattern>) -> Result<()> {
    let causes = objections(world).await?;
    let is_so = causes.iter().any(|cause| pattern.as_ref().is_none_or(|pattern| pattern.is_in(cause)));
    let seen = if causes.is_empty() { "lblab check accepts the change".to_owned() } else { causes.join("\n") };
    let with = pattern.map(|pattern| format!(", with {pattern}")).unwrap_or_default();
    at_once(&format!("a new error or a new address{with}"), require!(is_so, "{seen}"))
}

async fn objections(world: &World) -> Result<Vec<String>> {
    let (before, after) = (shipped_from(world)?, world.topology.clone());
    let compare = move || {
        let [old, new] =
            [&before, &after].map(|one| prediction::inventory(one, &sources::unwritten(one), Access::Trusted));
        anyhow::Ok(check::brought_by(&old?, &new?, &after.completed().written_options())?)
    };
    // Helm and kustomize would hold up every other scenario, since one task polls them all.
    let brought = tokio::task::spawn_blocking(compare).await??;
    // The lab's DNS follows a new address at once, so no request shows what real clients would lose.
    let refuses =
        |one: &&Located| one.waiver.is_none() && (one.severity == Severity::Error || one.code == Code::AddressChanges);
    Ok(brought.iter().filter(refuses).map(Located::without_place).collect())
}

async fn roll_back(world: &mut World, (): ()) -> Result<()> {
    world.topology = shipped_from(world)?;
    world.traffic.streams.iter().for_each(|stream| stream.count_anew());
    let mut verdict = world.deploy().await;
    if verdict.is_ok() && !world.traffic.streams.is_empty() {
        verdict = super::steady::until_recovered(world).await;
    }
    let losses = Losses::of(world).await;
    let note = match verdict {
        Err(cause) => format!("the rollback did not work: {cause:#}"),
        Ok(()) if world.traffic.streams.is_empty() => "the rollback ran with no steady traffic".to_owned(),
        Ok(()) if losses.is_empty() => "the rollback lost no request".to_owned(),
        Ok(()) => format!("the rollback lost requests: {losses}"),
    };
    world.traffic.notes.get_mut().insert(note);
    world.traffic.streams.iter().for_each(|stream| stream.count_anew());
    Ok(())
}

fn shipped_from(world: &World) -> Result<Topology> {
    Ok(world.topology.shipment.as_ref().context("no earlier step has shipped the working tree")?.from.clone())
}
