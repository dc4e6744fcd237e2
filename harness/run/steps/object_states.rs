//! What any Kubernetes object shows.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Event;
use serde_json::Value;

use super::field_path::FieldPath;
use super::objects::read_inline;
use super::subjects::{self, Reach};
use super::typed::DocString;
use super::words::{ObjectWords, Pattern};
use super::{Step, certificates, status};
use crate::lab::kubernetes::{Kubernetes, Refusal};
use crate::lab::watch;
use crate::objects::reference::{Reference, Search};
use crate::run::scenario::evidence::describe_event;
use crate::run::scenario::{World, adapt, last_change, settle, unwritten};
use crate::support::json::text;
use crate::support::wait::{QUIET, at_once, eventually, hopeless, require};
use crate::support::{REDACTED, Secrets};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} has the condition {string}( for {duration})", has_condition).on_cluster().means(
            "Waits for `Ready` or `Ready=False`, say, for the object's spec as it is now. With a duration, it \
             must then hold for that long. A route must have it for every parent. So must a Gateway for every \
             listener, unless it has that condition itself.",
            r#"Then the Issuer "http01" has the condition "Ready""#,
        ),
        Step::assertion("{object} has {pattern} at {path}( for {duration})", has_value)
            .on_cluster()
            .concealing(secret_in_pattern)
            .means(
                "Here a string must be the whole value. A status from before the spec's last change does not count. \
                 A path that the kind's schema lacks is an error.",
                r#"Then the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode""#,
            ),
        Step::assertion("{object} has nothing at {path}( for {duration})", has_nothing).on_cluster().means(
            "The object exists, and the field does not, for 3 s or the duration. With `a Kind`, there is one, and none \
             in the scenario's namespaces has the field. Without a duration, the 3 s may lie before the step, if a \
             named object has not been written since the last change.",
            r#"Then the Service "ingress" has nothing at ".status.loadBalancer.ingress[0].ip""#,
        ),
        Step::assertion("{object} has an event with {pattern}", has_event).on_cluster().means(
            "An event reads `Warning Reason: message`. Those of an earlier object of the same name do not count.",
            r#"Then the Service "ingress" has an event with "SyncLoadBalancerFailed""#,
        ),
        Step::assertion("{object} does not exist( for {duration})", does_not_exist).on_cluster().means(
            "Waits until it is gone, and it must stay so for 3 s or the duration. With `a Kind`, none of that \
             kind exists. It looks in every API group, and in all the scenario's namespaces unless it names one, \
             which must exist.",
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

async fn has_condition(
    world: &mut World,
    (object, written, window): (ObjectWords, String, Option<Duration>),
) -> Result<()> {
    let (kind, status) = written.split_once('=').unwrap_or((&written, "True"));
    let is_so = |object: &Value| {
        ensure!(!is_terminating(object), "it is being deleted");
        status::ensure_condition(object, kind, status)
    };
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
    let what = format!("{object} has the condition {kind}={status}");
    let objects = observe(world, &search, &what, None, window, any(is_so)).await?;
    if search.kind.ends_with("Route") {
        eventually(&what, world.timeout, async || ensure_parents_are_current(world, &search).await).await?;
        observe(world, &search, &what, None, None, any(is_so)).await?;
    }
    certificates::note_seen(world, &objects)
}

/// No controller clears what a route's status says of a Gateway that has gone, or that it no longer serves.
async fn ensure_parents_are_current(world: &World, search: &Search) -> Result<()> {
    let cluster = world.ground.cluster()?;
    for at in subjects::find(cluster, search).await?.iter().flat_map(status::gateways_of) {
        let gateway = cluster.lab().kubernetes.find(&at).await?;
        let gateway = gateway.ok_or_else(|| hopeless(format!("its parent, {at}, does not exist")))?;
        status::ensure_current(&gateway).with_context(|| format!("no controller has taken up its parent, {at}"))?;
    }
    Ok(())
}

async fn has_value(world: &mut World, args: (ObjectWords, Pattern, FieldPath, Option<Duration>)) -> Result<()> {
    let (object, wanted, path, window) = args;
    let is_so = |object: &Value| {
        let (all, values) =
            (current_values(object, &path)?, path.values_in(&status::without_stale_conditions(object))?);
        // kubectl prints several values with spaces between them.
        let is_there = values.iter().any(|value| wanted.describes(value))
            || (values.len() > 1 && wanted.is_exactly(&values.join(" ")));
        let stale = if all == values { "" } else { ", without the conditions of an earlier generation" };
        require!(is_there, "{}{stale}", shown(object, &path, &values))
    };
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
    let what = format!("{object} has {wanted} at {path}");
    let objects = observe(world, &search, &what, Some(&path), window, any(is_so)).await?;
    certificates::note_seen(world, &objects)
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
    let what = format!("{object} has nothing at {path}");
    let (path, is_default, window) = (Some(&path), window.is_none(), window.or(Some(QUIET)));
    let objects = if object.name.is_some() {
        let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
        match subjects::find(world.ground.cluster()?, &search).await.as_deref() {
            Ok([one]) if is_default && is_so(one).is_ok() && unwritten::time_of(world, one).await >= QUIET => {
                observe(world, &search, &what, path, None, any(is_so)).await?
            }
            _ => observe(world, &search, &what, path, window, any(is_so)).await?,
        }
    } else {
        let search = subjects::search(world, &object, Reach::Everywhere).await?;
        observe(world, &search, &what, path, window, all(is_so)).await?
    };
    certificates::note_seen(world, &objects)
}

async fn does_not_exist(world: &mut World, (object, window): (ObjectWords, Option<Duration>)) -> Result<()> {
    let search = subjects::search(world, &object, Reach::Everywhere).await?;
    let (cluster, what) = (world.ground.cluster()?, format!("{object} does not exist"));
    at_once(&what, subjects::ensure_namespace_is_known(cluster, &search).await)?;
    let is_so = |objects: &[Value]| match objects.first() {
        Some(found) => bail!("it exists, as {}", subjects::describe(cluster, &Reference::to(found))),
        None => Ok(()),
    };
    observe(world, &search, &what, None, window.or(Some(QUIET)), is_so).await.map(drop)
}

async fn has_event(world: &mut World, (object, wanted): (ObjectWords, Pattern)) -> Result<()> {
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
    let cluster = world.ground.cluster()?;
    let look = async || {
        let now = subjects::find(cluster, &search).await?;
        subjects::ensure_one_group(&now)?;
        let uid = now.first().filter(|_| search.name.is_some()).and_then(|object| object["metadata"]["uid"].as_str());
        let is_about_it = |event: &&Event| {
            let about = &event.involved_object;
            // The kubelet gives a node's name for its uid.
            let is_earlier =
                uid.zip(about.uid.as_deref()).is_some_and(|(now, then)| now != then) && search.kind != "Node";
            about.kind.as_ref() == Some(&search.kind)
                && search.allows(about.api_version.as_deref().unwrap_or("v1"))
                && (search.name.is_none() || about.name == search.name)
                && !is_earlier
        };
        let is_new = |event: &&Event| last_seen_second(event) >= (cluster.started_ms / 1000) as i64;
        // Events about cluster-wide objects go to the namespace `default`.
        let is_cluster_wide = now.first().is_some_and(|object| object["metadata"]["namespace"].is_null());
        let namespace = search.namespace.as_deref().filter(|_| !is_cluster_wide).unwrap_or("default");
        let events = cluster.lab().kubernetes.list_of::<Event>(namespace).await?;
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

/// Waits until the objects are so, and answers with them. During the window, every state that they pass through
/// must be so too.
async fn observe(
    world: &World,
    search: &Search,
    what: &str,
    mut unchecked_path: Option<&FieldPath>,
    window: Option<Duration>,
    is_so: impl Fn(&[Value]) -> Result<()>,
) -> Result<Vec<Value>> {
    let cluster = world.ground.cluster()?;
    let kubernetes = &cluster.lab().kubernetes;
    let mut look = async || {
        let objects = subjects::find(cluster, search).await?;
        if let Some(path) = unchecked_path.filter(|_| !objects.is_empty()) {
            ensure_possible(kubernetes, path, &objects).await?;
            unchecked_path = None;
        }
        is_so(&objects).map(|()| objects)
    };
    let mut objects = eventually(what, world.timeout, &mut look).await?;
    let has_become_so = async || {
        let before = last_change::objects_before(cluster, search).await;
        before.is_some_and(|before| is_so(&subjects::among(cluster, search, &before)).is_err())
    };
    // A window of that length sees what controllers do next.
    let counts_at_once = !last_change::has_happened(cluster)
        || (is_so(&last_change::written_among(cluster, &objects)).is_ok()
            && (window >= Some(QUIET) || has_become_so().await));
    if !counts_at_once {
        settle::for_controllers(world).await?;
        objects = eventually(what, world.timeout, look).await?;
    }
    if let Some(window) = window {
        let is_still_so = |found: &[Value]| is_so(&subjects::among(cluster, search, found));
        watch::throughout(kubernetes, search.clone(), what, window, is_still_so).await?;
    }
    Ok(objects)
}

/// The objects may be of several API groups, and one of their schemas must have the path.
async fn ensure_possible(kubernetes: &Kubernetes, path: &FieldPath, objects: &[Value]) -> Result<()> {
    if objects[0]["kind"] == "Secret" && path.is_within(&["stringData"]) {
        return Err(hopeless("the API server stores stringData under .data"));
    }
    if objects.iter().any(|object| path.values_in(object).is_ok_and(|values| !values.is_empty())) {
        return Ok(());
    }
    let mut lacks = Vec::new();
    for group in objects.chunk_by(|one, next| one["apiVersion"] == next["apiVersion"]) {
        let at = Reference::to(&group[0]);
        match path.ensure_possible(&kubernetes.schema(&(&at).into()).await?) {
            Ok(()) => return Ok(()),
            Err(cause) => lacks.push(format!("no {} can have that path: {cause}", at.kind)),
        }
    }
    Err(hopeless(lacks.join("; ")))
}

fn any(is_so: impl Fn(&Value) -> Result<()>) -> impl Fn(&[Value]) -> Result<()> {
    move |objects| {
        subjects::ensure_one_group(objects)?;
        let exceptions = exceptions(objects, &is_so)?;
        require!(exceptions.len() < objects.len(), "{}", exceptions.join("; "))
    }
}

fn all(is_so: impl Fn(&Value) -> Result<()>) -> impl Fn(&[Value]) -> Result<()> {
    move |objects| {
        let exceptions = exceptions(objects, &is_so)?;
        require!(exceptions.is_empty(), "{}", exceptions.join("; "))
    }
}

/// What was seen instead, for each object that is not so. There must be an object.
fn exceptions(objects: &[Value], is_so: impl Fn(&Value) -> Result<()>) -> Result<Vec<String>> {
    ensure!(!objects.is_empty(), "there is none");
    let instead = |object: &Value| Some(format!("{}: {}", text(&object["metadata"]["name"]), is_so(object).err()?));
    Ok(objects.iter().filter_map(instead).collect())
}

fn current_values(object: &Value, path: &FieldPath) -> Result<Vec<String>> {
    if !path.is_within(&["metadata"]) && !path.is_within(&["spec"]) && !is_terminating(object) {
        status::ensure_current(object)?;
    }
    path.values_in(object)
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
