//! Objects that must not appear at all. The watch begins before the scenario's first step.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio_util::task::AbortOnDropHandle;

use super::Step;
use super::object_states::ensure_namespace_is_known;
use super::objects::query;
use super::typed::choice;
use super::words::ObjectWords;
use crate::lab::Lab;
use crate::lab::kinds::UnknownKind;
use crate::lab::watch::Watch;
use crate::objects::reference::Query;
use crate::run::scenario::World;
use crate::support::json::text;
use crate::support::wait::{QUIET, at_once, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} [has never existed|never appears]( for {duration})", never)
            .on_cluster()
            .prepared(watch)
            .means(
                "Fails if it existed at any moment, however short, from the start of the scenario until 3 s or the \
             duration after this step. With `never appears`, that goes on to the scenario's end.",
                "Then an Order never appears",
            ),
    ]
}

choice!(Span { SoFar = "has never existed", WholeScenario = "never appears" });

/// By the step's words for the object.
#[derive(Default)]
struct Watches(HashMap<String, Lookout>);

struct Lookout {
    /// The object that appeared, or why the watch cannot vouch that none did.
    alarm: Arc<OnceLock<String>>,
    _task: AbortOnDropHandle<()>,
}

async fn watch(world: &mut World, (object, ..): (ObjectWords, Span, Option<Duration>)) -> Result<()> {
    let query = query(world, &object).await?;
    let lab = world.ground.cluster()?.lab().clone();
    let (first, alarm) = (start(&lab, &query).await?, Arc::<OnceLock<String>>::default());
    let raise = alarm.clone();
    let task = tokio::spawn(async move {
        let Err(cause) = keep_watching(&lab, &query, first).await;
        raise.get_or_init(|| format!("{cause:#}"));
    });
    world.state::<Watches>().0.insert(object.to_string(), Lookout { alarm, _task: AbortOnDropHandle::new(task) });
    Ok(())
}

/// `None` while the cluster lacks the kind. A step may bring its CRD.
async fn start(lab: &Lab, query: &Query) -> Result<Option<Watch>> {
    match Watch::start(&lab.kubernetes, query).await {
        Err(error) if error.is::<UnknownKind>() => Ok(None),
        other => other.map(Some),
    }
}

async fn keep_watching(lab: &Lab, query: &Query, mut first: Option<Watch>) -> Result<Infallible> {
    let mut watch = loop {
        if let Some(watch) = first {
            break watch;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
        first = start(lab, query).await?;
    };
    loop {
        if let Some(object) = watch.objects.first() {
            bail!("it appeared, as {}", text(&object["metadata"]["name"]));
        }
        watch.changed().await.context("the watch could not go on")?;
    }
}

async fn never(world: &mut World, (object, span, window): (ObjectWords, Span, Option<Duration>)) -> Result<()> {
    let (query, what) = (query(world, &object).await?, format!("{object} {span}"));
    let lookout = world.state::<Watches>().0.get(&object.to_string());
    let alarm = lookout
        .context("this watch begins with the scenario, so its step must stand in the feature file")?
        .alarm
        .clone();
    let unseen = async move |world: &World| {
        ensure_namespace_is_known(world, &query).await?;
        let exists = !world.ground.cluster()?.lab().kubernetes.list(&query).await?.is_empty();
        alarm.get().map_or(require!(!exists, "it exists"), |cause| bail!("{cause}"))
    };
    throughout(&what, window.unwrap_or(QUIET), async || unseen(world).await).await?;
    if span == Span::WholeScenario {
        world
            .check_at_end(async move |world| at_once(&format!("{what}, until the scenario ends"), unseen(world).await));
    }
    Ok(())
}
