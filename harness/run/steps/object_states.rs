//! What any Kubernetes object shows.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::Event;
use serde::Deserialize;
use serde_json::Value;

use super::Step;
use super::field_path::FieldPath;
use super::objects::{query, read_inline};
use super::typed::DocString;
use super::words::{ObjectWords, Pattern};
use crate::lab::kubernetes::Refusal;
use crate::lab::watch;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::Conditions;
use crate::run::scenario::evidence::describe_event;
use crate::run::scenario::{World, adapt};
use crate::support::json::text;
use crate::support::wait::{QUIET, at_once, eventually, hopeless, require};
use crate::support::{REDACTED, Secrets};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} has the condition {string}( for {duration})", has_condition).on_cluster().means(
            "Waits for `Ready` or `Ready=False`, say, for the object's spec as it is now. With a duration, it \
             must then hold for that long.",
            r#"Then the Issuer "http01" has the condition "Ready""#,
        ),
        Step::assertion("{object} has {pattern} at {path}( for {duration})", has_value)
            .on_cluster()
            .concealing(secret_in_pattern)
            .means(
                "Here a string must be the whole value. A status from before the spec's last change does not count.",
                r#"Then the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode""#,
            ),
        Step::assertion("{object} has nothing at {path}( for {duration})", has_nothing).on_cluster().means(
            "The object exists, and the field does not, for 3 s or the duration.",
            r#"Then the Service "ingress" has nothing at ".status.loadBalancer.ingress[0].ip""#,
        ),
        Step::assertion("{object} has an event with {pattern}", has_event).on_cluster().means(
            "An event reads `Warning Reason: message`. Those of an earlier object of the same name do not count.",
            r#"Then the Service "ingress" has an event with "SyncLoadBalancerFailed""#,
        ),
        Step::assertion("{object} does not exist( for {duration})", does_not_exist).on_cluster().means(
            "Waits until it is gone, and it must stay so for 3 s or the duration. With `a Kind`, none of that \
             kind exists. Its namespace must.",
            "Then a CertificateRequest does not exist for 5s",
        ),
        Step::assertion("the API server refuses this with {pattern}:", is_refused)
            .on_cluster()
            .with_doc_string()
            .linted(|library, (_, written): (Pattern, DocString)| read_inline(library, written))
            .means(
                "Tries to create each object in a dry run, which admission webhooks see too.",
                "Then the API server refuses this with \"secretName\":\n  \"\"\"\n  \
                 {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {}}\n  \"\"\"",
            ),
    ]
}

/// A misspelt namespace holds nothing, which shows nothing.
pub(super) async fn ensure_namespace_is_known(world: &World, query: &Query) -> Result<()> {
    let cluster = world.ground.cluster()?;
    let Some(name) = query.namespace.as_ref().filter(|name| !cluster.tenant.namespaces().contains(name)) else {
        return Ok(());
    };
    let namespace = cluster.lab().kubernetes.find(&Reference::cluster_wide("Namespace", name)).await?;
    namespace.map(drop).ok_or_else(|| hopeless(format!("there is no namespace \"{name}\"")))
}

async fn has_condition(
    world: &mut World,
    (object, written, window): (ObjectWords, String, Option<Duration>),
) -> Result<()> {
    let (kind, status) = written.split_once('=').unwrap_or((&written, "True"));
    let is_so = |object: &Value| {
        ensure!(!is_terminating(object), "it is being deleted");
        ensure_status_is_current(object)?;
        let conditions = conditions(object)?;
        // A pod's conditions keep the generation at which each last changed.
        let generation = object["metadata"]["generation"].as_i64().filter(|_| object["kind"] != "Pod");
        require!(
            conditions.current(kind, generation).is_some_and(|condition| condition.status == status),
            "{conditions}"
        )
    };
    observe(world, &object, &format!("has the condition {kind}={status}"), window, any(is_so)).await
}

async fn has_value(world: &mut World, args: (ObjectWords, Pattern, FieldPath, Option<Duration>)) -> Result<()> {
    let (object, wanted, path, window) = args;
    let is_so = |object: &Value| {
        let values = current_values(object, &path)?;
        // kubectl prints several values with spaces between them.
        let is_there = values.iter().any(|value| wanted.describes(value))
            || (values.len() > 1 && wanted.is_exactly(&values.join(" ")));
        require!(is_there, "{}", shown(object, &path, &values))
    };
    observe(world, &object, &format!("has {wanted} at {path}"), window, any(is_so)).await
}

fn secret_in_pattern(secrets: &mut Secrets, args: (ObjectWords, Pattern, FieldPath, Option<Duration>)) {
    if let (object, Pattern::Text(value), path, _) = args
        && is_secret(&object.kind, &path)
    {
        secrets.add(&value);
    }
}

async fn has_nothing(
    world: &mut World,
    (object, path, window): (ObjectWords, FieldPath, Option<Duration>),
) -> Result<()> {
    let is_so = |object: &Value| {
        let values = current_values(object, &path)?;
        require!(values.is_empty(), "{}", shown(object, &path, &values))
    };
    observe(world, &object, &format!("has nothing at {path}"), window.or(Some(QUIET)), any(is_so)).await
}

async fn does_not_exist(world: &mut World, (object, window): (ObjectWords, Option<Duration>)) -> Result<()> {
    let query = query(world, &object).await?;
    at_once(&format!("{object} does not exist"), ensure_namespace_is_known(world, &query).await)?;
    let is_so = |objects: &[Value]| match objects.first() {
        Some(found) => bail!("it exists, as {}", text(&found["metadata"]["name"])),
        None => Ok(()),
    };
    observe(world, &object, "does not exist", window.or(Some(QUIET)), is_so).await
}

async fn has_event(world: &mut World, (object, wanted): (ObjectWords, Pattern)) -> Result<()> {
    let query = query(world, &object).await?;
    let cluster = world.ground.cluster()?;
    let look = async || {
        let kubernetes = &cluster.lab().kubernetes;
        let now = kubernetes.list(&query).await?;
        let uid = now.first().filter(|_| query.name.is_some()).and_then(|object| object["metadata"]["uid"].as_str());
        let is_about_it = |event: &&Event| {
            let about = &event.involved_object;
            // The kubelet gives a node's name for its uid.
            let is_earlier =
                uid.zip(about.uid.as_deref()).is_some_and(|(now, then)| now != then) && query.kind != "Node";
            about.kind.as_ref() == Some(&query.kind)
                && (query.name.is_none() || about.name == query.name)
                && !is_earlier
        };
        let is_new = |event: &&Event| last_seen_second(event) >= (cluster.started_ms / 1000) as i64;
        // Events about cluster-wide objects go to the namespace `default`.
        let events = kubernetes.list_of::<Event>(query.namespace.as_deref().unwrap_or("default")).await?;
        let lines: Vec<String> = events.iter().filter(is_about_it).filter(is_new).map(describe_event).collect();
        require!(lines.iter().any(|line| wanted.is_in(line)), "{lines:#?}")
    };
    eventually(&format!("{object} has an event with {wanted}"), world.timeout, look).await
}

async fn is_refused(world: &mut World, (wanted, written): (Pattern, DocString)) -> Result<()> {
    let cluster = world.ground.cluster()?;
    for manifest in adapt::expand(read_inline(&world.library, written)?, &cluster.variables)? {
        let look = async || match cluster.dry_run(&manifest).await {
            Ok(()) => bail!("it is accepted"),
            Err(error) => require!(error.is::<Refusal>() && wanted.is_in(&error.to_string()), "{error:#}"),
        };
        eventually(&format!("{} is refused with {wanted}", Reference::to(&manifest.object)), world.timeout, look)
            .await?;
    }
    Ok(())
}

/// Waits until the objects are so. During the window, every state that they pass through must be so too.
async fn observe(
    world: &mut World,
    object: &ObjectWords,
    what: &str,
    window: Option<Duration>,
    is_so: impl Fn(&[Value]) -> Result<()>,
) -> Result<()> {
    let (query, what) = (query(world, object).await?, format!("{object} {what}"));
    let kubernetes = &world.ground.cluster()?.lab().kubernetes;
    eventually(&what, world.timeout, async || is_so(&kubernetes.list(&query).await?)).await?;
    match window {
        Some(window) => watch::throughout(kubernetes, &query, &what, window, is_so).await,
        None => Ok(()),
    }
}

fn any(is_so: impl Fn(&Value) -> Result<()>) -> impl Fn(&[Value]) -> Result<()> {
    move |objects| {
        let mut seen = Vec::new();
        for object in objects {
            match is_so(object) {
                Ok(()) => return Ok(()),
                Err(instead) => seen.push(format!("{}: {instead}", text(&object["metadata"]["name"]))),
            }
        }
        bail!("{}", if seen.is_empty() { "there is none".to_owned() } else { seen.join("; ") })
    }
}

fn current_values(object: &Value, path: &FieldPath) -> Result<Vec<String>> {
    if !path.is_within(&["metadata"]) && !path.is_within(&["spec"]) && !is_terminating(object) {
        ensure_status_is_current(object)?;
    }
    path.values_in(object)
}

/// A controller says which generation it has seen in the status, or else in each condition, or not at all.
fn ensure_status_is_current(object: &Value) -> Result<()> {
    let of_conditions =
        || conditions(object).ok()?.0.iter().filter_map(|condition| condition.observed_generation).max();
    let observed = object["status"]["observedGeneration"].as_i64().or_else(of_conditions);
    match observed.zip(object["metadata"]["generation"].as_i64()) {
        Some((observed, now)) if observed < now => {
            bail!("its status is of generation {observed}, and its spec of {now}")
        }
        _ => Ok(()),
    }
}

fn conditions(object: &Value) -> Result<Conditions> {
    Ok(Option::deserialize(&object["status"]["conditions"])?.unwrap_or_default())
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn shown(object: &Value, path: &FieldPath, values: &[String]) -> String {
    if is_secret(text(&object["kind"]), path) {
        format!("{:?}", vec![REDACTED; values.len()])
    } else {
        format!("{values:?}")
    }
}

/// kubectl keeps a copy of the data in an annotation.
fn is_secret(kind: &str, path: &FieldPath) -> bool {
    let public: [&[&str]; 4] = [&["type"], &["metadata", "name"], &["metadata", "namespace"], &["metadata", "labels"]];
    kind == "Secret" && !public.into_iter().any(|keys| path.is_within(keys))
}

fn last_seen_second(event: &Event) -> i64 {
    let in_series = event.series.as_ref().and_then(|series| Some(series.last_observed_time.as_ref()?.0));
    let times =
        [&event.last_timestamp, &event.metadata.creation_timestamp].map(|time| time.as_ref().map(|time| time.0));
    times.into_iter().chain([in_series]).flatten().map(|time| time.as_second()).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_from_before_the_last_change_is_stale() {
        let is_current =
            |status: Value| ensure_status_is_current(&json!({"metadata": {"generation": 2}, "status": status})).is_ok();
        let ready = |at: u8| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": at}]});
        assert!(is_current(ready(2)) && is_current(json!({"observedGeneration": 2})) && is_current(json!({})));
        assert!(!is_current(ready(1)) && !is_current(json!({"observedGeneration": 1})));
    }
}
