//! The events of a Kubernetes object.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Event;
use serde_json::Value;

use super::Step;
use super::subjects::{self, Reach};
use super::timing::Negation;
use super::typed::Polarity;
use super::words::{ObjectWords, Pattern};
use crate::objects::reference::Search;
use crate::run::scenario::evidence::describe_event;
use crate::run::scenario::{ClusterScenario, World, settle};
use crate::support::wait::{eventually, hopeless, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} [has|does not have] an event with {pattern}", has_event)
            .on_cluster()
            .negating(Negation::Event)
            .held()
            .means(
                "An event reads `Warning Reason: message`. Events count from the start of the scenario. Those of an \
                 earlier object of the same name do not count. For the negative, the object must exist.",
                r#"Then the Service "ingress" has an event with "SyncLoadBalancerFailed""#,
            ),
    ]
}

async fn has_event(world: &mut World, (object, polarity, pattern): (ObjectWords, Polarity, Pattern)) -> Result<()> {
    let is_everywhere = polarity.is_negative() && object.name.is_none();
    let reach = if is_everywhere { Reach::Everywhere } else { Reach::OwnNamespace };
    let search = subjects::search(world, &object, reach).await?;
    if polarity.is_negative() {
        settle::for_controllers(world).await?;
    }
    let cluster = world.ground.cluster()?;
    let look = async || {
        let objects = subjects::find(cluster, &search).await?;
        subjects::ensure_one_group(&objects)?;
        let lines = events_of(cluster, &search, &objects).await?;
        match (lines.iter().find(|line| pattern.is_in(line)), polarity.is_negative()) {
            (found, false) => require!(found.is_some(), "{lines:#?}"),
            (Some(line), true) => bail!(hopeless(line)),
            (None, true) => require!(!objects.is_empty(), "there is no such object"),
        }
    };
    eventually(&format!("{object} {polarity} an event with {pattern}"), world.timeout, look).await
}

/// `objects` are those that the search finds now.
async fn events_of(cluster: &ClusterScenario, search: &Search, objects: &[Value]) -> Result<Vec<String>> {
    let uid = objects.first().filter(|_| search.name.is_some()).and_then(|object| object["metadata"]["uid"].as_str());
    let is_about_it = |event: &&Event| {
        let about = &event.involved_object;
        // The kubelet gives a node's name for its uid.
        let is_earlier = uid.zip(about.uid.as_deref()).is_some_and(|(now, then)| now != then) && search.kind != "Node";
        about.kind.as_ref() == Some(&search.kind)
            && search.allows(about.api_version.as_deref().unwrap_or("v1"))
            && (search.name.is_none() || about.name == search.name)
            && !is_earlier
    };
    let is_new = |event: &&Event| last_seen_second(event) >= (cluster.started_ms / 1000) as i64;
    let is_cluster_wide = objects.first().is_some_and(|object| object["metadata"]["namespace"].is_null());
    let namespaces = match &search.namespace {
        // Events about cluster-wide objects go to the namespace `default`.
        _ if is_cluster_wide => vec!["default".to_owned()],
        Some(namespace) => vec![namespace.clone()],
        None => cluster.tenant.namespaces().to_vec(),
    };
    let mut lines = Vec::new();
    for namespace in namespaces {
        let events = cluster.lab().kubernetes.list_of::<Event>(&namespace).await?;
        lines.extend(events.iter().filter(is_about_it).filter(is_new).map(describe_event));
    }
    Ok(lines)
}

fn last_seen_second(event: &Event) -> i64 {
    let in_series = event.series.as_ref().and_then(|series| Some(series.last_observed_time.as_ref()?.0));
    let times =
        [&event.last_timestamp, &event.metadata.creation_timestamp].map(|time| time.as_ref().map(|time| time.0));
    times.into_iter().chain([in_series]).flatten().map(|time| time.as_second()).max().unwrap_or(0)
}
