//! What any Kubernetes object shows.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::field_path::FieldPath;
use super::objects::read_inline;
use super::subjects::{self, Reach};
use super::timing::Negation;
use super::typed::{DocString, Polarity};
use super::words::{ObjectWords, Pattern};
use super::{Step, certificates, status};
use crate::lab::kubernetes::{Kubernetes, Refusal};
use crate::lab::watch;
use crate::objects::reference::{Reference, Search};
use crate::run::scenario::{World, adapt, last_change, settle, unwritten};
use crate::support::json::text;
use crate::support::wait::{QUIET, at_once, eventually, hopeless, is_hopeless, require};
use crate::support::{REDACTED, Secrets};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{object} [has|does not have] the condition {string}( for {duration})", has_condition)
            .on_cluster()
            .linted(|_, (_, polarity, written, _): (ObjectWords, Polarity, String, Option<Duration>)| {
                Condition::parse(&written, &polarity).map(drop)
            })
            .means(
                "Write a condition as `Ready` or `Ready=False`. Only a status for the object's present spec counts. A \
                 route must have the condition for every parent. A Gateway must have it for every listener, unless \
                 the Gateway itself has a condition of that type. For the negative, the object must exist and have \
                 some condition, and no parent or listener may have this condition.",
                r#"Then the Issuer "http01" has the condition "Ready""#,
            ),
        Step::assertion("{object} [has|does not have] {pattern} at {path}( for {duration})", has_value)
            .on_cluster()
            .concealing(secret_in_pattern)
            .means(
                "Reads a field. Here a string must be the whole value. A status from before the spec's last change \
                 does not count. A path that the kind's schema lacks is an error. For the negative, the object must \
                 exist.",
                r#"Then the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode""#,
            ),
        Step::assertion("{object} has nothing at {path}( for {duration})", has_nothing).negating(Negation::Presence).on_cluster().means(
            "The object exists, and the field is absent for 3 s or the duration. With `a Kind`, such an object \
                 must exist, and none in the scenario's namespaces may have the field. Without a duration, the 3 s \
                 may lie before the step, if a named object has not been written since the last change.",
            r#"Then the Service "ingress" has nothing at ".status.loadBalancer.ingress[0].ip""#,
        ),
        Step::assertion("{object} [exists|does not exist]( for {duration})", exists).negating(Negation::Presence).on_cluster().means(
            "An object that is being deleted satisfies neither form. The negative waits until the object is gone. \
             With `a Kind`, the negative means that no object of that kind exists. It looks in every API group, and in \
             all of the scenario's namespaces. If the step names a namespace, that namespace must exist.",
            "Then a CertificateRequest does not exist for 5s",
        ),
        Step::assertion("the API server accepts this:", is_accepted)
            .on_cluster()
            .with_doc_string()
            .linted(read_inline)
            .means(
                "Tries to create each object in a dry run, so nothing is stored. Admission webhooks see the dry run too.",
                "Then the API server accepts this:\n  \"\"\"\n  \
                 {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n  \"\"\"",
            ),
        Step::assertion("the API server refuses this with {pattern}:", is_refused)
            .on_cluster()
            .with_doc_string()
            .linted(|library, (_, written): (Pattern, DocString)| read_inline(library, written))
            .means(
                "Tries to create each object in a dry run, so nothing is stored. Admission webhooks see the dry run \
                 too. The pattern is looked for in each refusal.",
                "Then the API server refuses this with \"secretName\":\n  \"\"\"\n  \
                 {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {}}\n  \"\"\"",
            ),
    ]
}

/// A condition's type, and the status that a step speaks of.
struct Condition<'a> {
    kind: &'a str,
    status: &'a str,
}

impl<'a> Condition<'a> {
    fn parse(written: &'a str, polarity: &Polarity) -> Result<Self> {
        let (kind, status) = written.split_once('=').unwrap_or((written, "True"));
        // No object has a misspelt status, so its negative would always pass.
        let is_status = ["True", "False", "Unknown"].contains(&status);
        ensure!(is_status || !polarity.is_negative(), "a condition's status is True, False or Unknown");
        Ok(Self { kind, status })
    }
}

async fn has_condition(world: &mut World, args: (ObjectWords, Polarity, String, Option<Duration>)) -> Result<()> {
    let (object, polarity, written, window) = args;
    let Condition { kind, status } = Condition::parse(&written, &polarity)?;
    let what = format!("{object} {polarity} the condition {kind}={status}");
    if polarity.is_negative() {
        let is_so = |object: &Value| status::ensure_no_condition(object, kind, status);
        return observe_of_each(world, &object, &what, None, window, is_so).await;
    }
    let is_so = |object: &Value| {
        ensure!(!is_terminating(object), "it is being deleted");
        status::ensure_condition(object, kind, status)
    };
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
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

type ValueArgs = (ObjectWords, Polarity, Pattern, FieldPath, Option<Duration>);

async fn has_value(world: &mut World, (object, polarity, wanted, path, window): ValueArgs) -> Result<()> {
    // kubectl prints several values with spaces between them.
    let is_among = |values: &[String]| {
        values.iter().any(|value| wanted.describes(value)) || (values.len() > 1 && wanted.is_exactly(&values.join(" ")))
    };
    let what = format!("{object} {polarity} {wanted} at {path}");
    if polarity.is_negative() {
        let is_so = |object: &Value| {
            let values = current_values(object, &path)?;
            let is_compound =
                |value: &String| serde_json::from_str(value).is_ok_and(|it: Value| it.is_array() || it.is_object());
            let is_vacuous = matches!(wanted, Pattern::Text(_)) && !is_among(&values) && values.iter().any(is_compound);
            ensure!(!is_vacuous, hopeless(NOT_A_SINGLE_VALUE));
            require!(!is_among(&values), "{}", shown(object, &path, &values))
        };
        return observe_of_each(world, &object, &what, Some(&path), window, is_so).await;
    }
    let is_so = |object: &Value| {
        let (all, values) =
            (current_values(object, &path)?, path.values_in(&status::without_stale_conditions(object))?);
        let stale = if all == values { "" } else { ", without the conditions of an earlier generation" };
        require!(is_among(&values), "{}{stale}", shown(object, &path, &values))
    };
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
    let objects = observe(world, &search, &what, Some(&path), window, any(is_so)).await?;
    certificates::note_seen(world, &objects)
}

fn secret_in_pattern(secrets: &mut Secrets, args: ValueArgs) {
    if let (object, _, Pattern::Text(value), path, _) = args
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
    if object.name.is_some() && window.is_none() {
        let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
        if let Ok([one]) = subjects::find(world.ground.cluster()?, &search).await.as_deref()
            && is_so(one).is_ok()
            && unwritten::time_of(world, one).await >= QUIET
        {
            let objects = observe(world, &search, &what, Some(&path), None, any(is_so)).await?;
            return certificates::note_seen(world, &objects);
        }
    }
    observe_of_each(world, &object, &what, Some(&path), window, is_so).await
}

/// For a negative. The object must exist. `a Kind` stands for every such object in the scenario's namespaces.
async fn observe_of_each(
    world: &mut World,
    object: &ObjectWords,
    what: &str,
    path: Option<&FieldPath>,
    window: Option<Duration>,
    is_so: impl Fn(&Value) -> Result<()>,
) -> Result<()> {
    let window = window.or(Some(QUIET));
    let objects = if object.name.is_some() {
        let search = subjects::search(world, object, Reach::OwnNamespace).await?;
        observe(world, &search, what, path, window, any(is_so)).await?
    } else {
        let search = subjects::search(world, object, Reach::Everywhere).await?;
        observe(world, &search, what, path, window, all(is_so)).await?
    };
    certificates::note_seen(world, &objects)
}

async fn exists(
    world: &mut World,
    (object, polarity, window): (ObjectWords, Polarity, Option<Duration>),
) -> Result<()> {
    if polarity.is_negative() {
        return does_not_exist(world, object, window).await;
    }
    let search = subjects::search(world, &object, Reach::OwnNamespace).await?;
    let is_so = any(|object| require!(!is_terminating(object), "it is being deleted"));
    observe(world, &search, &format!("{object} exists"), None, window, is_so).await.map(drop)
}

async fn does_not_exist(world: &mut World, object: ObjectWords, window: Option<Duration>) -> Result<()> {
    let search = subjects::search(world, &object, Reach::Everywhere).await?;
    let (cluster, what) = (world.ground.cluster()?, format!("{object} does not exist"));
    at_once(&what, subjects::ensure_namespace_is_known(cluster, &search).await)?;
    let is_so = |objects: &[Value]| match objects.first() {
        Some(found) => bail!("it exists, as {}", subjects::describe(cluster, &Reference::to(found))),
        None => Ok(()),
    };
    observe(world, &search, &what, None, window.or(Some(QUIET)), is_so).await.map(drop)
}

async fn is_accepted(world: &mut World, written: DocString) -> Result<()> {
    let cluster = world.ground.cluster()?;
    for manifest in adapt::expand(read_inline(&world.library, written)?, &cluster.variables)? {
        let what = format!("{} is accepted", Reference::to(&manifest.object));
        eventually(&what, world.timeout, async || cluster.dry_run(&manifest).await).await?;
    }
    Ok(())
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
    let instead = |object: &Value| match is_so(object).err()? {
        seen if is_hopeless(&seen) => Some(Err(seen)),
        seen => Some(Ok(format!("{}: {seen}", text(&object["metadata"]["name"])))),
    };
    objects.iter().filter_map(instead).collect()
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

const NOT_A_SINGLE_VALUE: &str = "the path leads to a list or a map, and a string must be the whole value; end the path \
    with [*] to compare each member, or use a /regular expression/";
