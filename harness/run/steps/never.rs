//! Objects that must not appear at all. The watch begins before the scenario's first step.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio_util::task::AbortOnDropHandle;

use super::Step;
use super::subjects::{self, Reach};
use super::timing::Negation;
use super::typed::choice;
use super::words::ObjectWords;
use crate::lab::watch::Watch;
use crate::objects::reference::{Reference, Search};
use crate::run::scenario::{World, settle};
use crate::support::json::text;
use crate::support::wait::{QUIET, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} [has never existed|never appears]( for {duration})", never)
            .negating(Negation::Event)
            .on_cluster()
            .prepared(watch)
            .means(
                "Fails if the object existed at any moment from the start of the scenario until 3 s or the duration \
                 after this step. With `never appears`, the watch goes on until the lab has settled after the \
                 scenario's last step, and then for that time again. The step looks in all the scenario's \
                 namespaces, and in every API group.",
                "Then an Order never appears",
            ),
    ]
}

choice!(Span { SoFar = "has never existed", WholeScenario = "never appears" });

#[derive(Default)]
struct Watches {
    /// By the step's words for the object.
    lookouts: HashMap<String, Lookout>,
    /// When the lab had settled after the last step. The last windows of all steps begin then.
    settled: Option<Instant>,
}

struct Lookout {
    sightings: Arc<Mutex<Sightings>>,
    _task: AbortOnDropHandle<()>,
}

/// Other scenarios' objects are among them, since it is not known yet which namespaces this one will make.
#[derive(Default)]
struct Sightings {
    uids: HashSet<String>,
    objects: Vec<(Reference, Instant)>,
    /// Why the watch cannot vouch that there were no more.
    gap: Option<String>,
}

async fn watch(world: &mut World, (object, ..): (ObjectWords, Span, Option<Duration>)) -> Result<()> {
    let search = subjects::search(world, &object, Reach::Everywhere).await?;
    let watch = Watch::start(&world.ground.cluster()?.lab().kubernetes, search).await?;
    let sightings = Arc::<Mutex<Sightings>>::default();
    let noted = sightings.clone();
    let task = tokio::spawn(async move {
        let Err(cause) = keep_watching(watch, &noted).await;
        noted.lock().unwrap().gap = Some(format!("the watch could not go on: {cause:#}"));
    });
    let lookout = Lookout { sightings, _task: AbortOnDropHandle::new(task) };
    world.state::<Watches>().lookouts.insert(object.to_string(), lookout);
    Ok(())
}

async fn keep_watching(mut watch: Watch, sightings: &Mutex<Sightings>) -> Result<Infallible> {
    loop {
        for object in &watch.objects {
            let mut sightings = sightings.lock().unwrap();
            if sightings.uids.insert(text(&object["metadata"]["uid"]).to_owned()) {
                sightings.objects.push((Reference::to(object), Instant::now()));
            }
        }
        watch.changed().await?;
    }
}

async fn never(world: &mut World, (object, span, window): (ObjectWords, Span, Option<Duration>)) -> Result<()> {
    let (search, what) = (subjects::search(world, &object, Reach::Everywhere).await?, format!("{object} {span}"));
    let lookout = world.state::<Watches>().lookouts.get(&object.to_string());
    let sightings = lookout
        .context("this watch begins with the scenario, so its step must stand in the feature file")?
        .sightings
        .clone();
    let (window, last_change) = (window.unwrap_or(QUIET), world.change_began_ms);
    throughout(&what, window, async || ensure_unseen(world, &search, &sightings).await).await?;
    if span == Span::WholeScenario {
        world.check_at_end(async move |world| {
            settle::for_traffic(world).await?;
            let settled = *world.state::<Watches>().settled.get_or_insert_with(Instant::now);
            // A later change gets as long to bring the object as the earlier ones had.
            let window = if world.change_began_ms == last_change { QUIET } else { window.max(QUIET) };
            let rest = window.saturating_sub(Duration::from_secs(settled.elapsed().as_secs()));
            let look = async || ensure_unseen(world, &search, &sightings).await;
            throughout(&format!("{what}, after the scenario's last step too"), rest, look).await
        });
    }
    Ok(())
}

async fn ensure_unseen(world: &World, search: &Search, sightings: &Mutex<Sightings>) -> Result<()> {
    let cluster = world.ground.cluster()?;
    subjects::ensure_namespace_is_known(cluster, search).await?;
    let present = subjects::find(cluster, search).await?;
    let sightings = sightings.lock().unwrap();
    let seen = sightings.objects.iter().find(|(at, when)| cluster.is_subject(search, at, *when));
    match (seen.map(|(at, _)| at.clone()).or(present.first().map(Reference::to)), &sightings.gap) {
        (Some(at), _) => bail!("it appeared, as {}", subjects::describe(cluster, &at)),
        (None, Some(gap)) => bail!("{gap}"),
        (None, None) => Ok(()),
    }
}
