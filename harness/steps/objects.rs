//! Any Kubernetes object: apply, change and delete it, and wait for what it shows.

use anyhow::{Context, Result, bail};
use jsonpath_rust::JsonPath;
use serde_json::{Value, json};

use super::args::json_path;
use super::{Args, Step};
use crate::client::now_ms;
use crate::input::json::text;
use crate::input::{Manifest, read_manifests, yaml};
use crate::lab::kubernetes::{Reference, condition, describe_conditions};
use crate::scenario::{World, compose};
use crate::topology::{Chart, Library, Variables};
use crate::wait::{eventually, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("I apply:", async |world, args| apply(world, args.manifests()?).await)
            .on_cluster()
            .with_doc_string()
            .linted(|_, args: Args| compose::expand(args.manifests()?, &Variables::sample()).map(drop))
            .means(
                "Applies manifests, by default in the scenario's namespace, and waits for their workloads.",
                "When I apply:\n  \"\"\"\n  {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}\n  \"\"\"",
            ),
        Step::new("I apply the file {string}", async |world, args| apply(world, from_file(args, &world.setting.library)?).await)
            .on_cluster()
            .linted(|library, args: Args| compose::expand(from_file(&args, library)?, &Variables::sample()).map(drop))
            .means("The same, from a file or folder in `scenarios`.", r#"When I apply the file "manifests/hairpin-proxy.yaml""#),
        Step::new("I install the chart {string} as {label}( with the values:)", async |world, args| {
            let cluster = world.cluster()?;
            let manifests = compose::chart(&chart(args, &world.setting.library)?, &cluster.variables, Some(&cluster.lab)).await?;
            apply(world, manifests).await
        })
        .on_cluster()
        .with_doc_string()
        .linted(|library, args: Args| chart(&args, library).map(drop))
        .means(
            "Renders a chart from `scenarios`, or from an oci:// address, and applies it. Installing it again is an upgrade.",
            "When I install the chart \"charts/shop\" as \"shop\" with the values:\n  \"\"\"\n  host: shop.example.com\n  \"\"\"",
        ),
        Step::new("I patch {object} with:", async |world, args| {
            let mut patch = yaml::parse(args.document()?)?;
            world.variables().expand_within(&mut patch).map_err(anyhow::Error::msg)?;
            let at = named(world, args)?;
            world.cluster_mut()?.patch(&at, patch).await
        })
        .on_cluster()
        .with_doc_string()
        .linted(|_, args: Args| Ok(yaml::parse::<Value>(args.document()?).map(drop)?))
        .means(
            "A strategic merge patch, or a JSON patch if it is a list. An object of the lab's own needs `@serial`, and is put back afterwards.",
            "When I patch the Service \"ingress\" with:\n  \"\"\"\n  spec: {externalTrafficPolicy: Local}\n  \"\"\"",
        ),
        Step::new("I restore {object}", async |world, args| {
            let undo = crate::scenario::undo::Undo::Restore(named(world, args)?, Value::Null);
            world.cluster_mut()?.undo_now(&undo).await
        })
        .on_cluster()
        .means("Undoes the patches of an object of the lab's own now.", r#"When I restore the MutatingWebhookConfiguration "cert-manager-webhook""#),
        Step::new("I delete {object}", async |world, args| {
            let at = named(world, args)?;
            world.cluster_mut()?.delete(&at).await
        })
        .on_cluster()
        .means("Deletes an object of the scenario's.", r#"When I delete the Service "ingress""#),
        Step::new("I [restart|roll] {object}", async |world, args| {
            let at = args.object(1, &world.cluster()?.scope());
            let template = json!({"metadata": {"annotations": {"lblab.test/restarted": now_ms().to_string()}}});
            world.cluster_mut()?.patch(&at, json!({"spec": {"template": template}})).await
        })
        .on_cluster()
        .means("Replaces a workload's pods by its own strategy, and waits until the old ones are gone.", r#"When I roll the Deployment "ingress""#),
        Step::new("I scale {object} to {int}", async |world, args| {
            let at = named(world, args)?;
            world.cluster_mut()?.patch(&at, json!({"spec": {"replicas": args.number::<u16>(1)?}})).await
        })
        .on_cluster()
        .means("Sets the replicas, and waits for them.", r#"When I scale the Deployment "ingress" to 0"#),
        Step::new("{object} has the condition {string}( for {duration})", async |world, args| {
            let (kind, status) = args.text(1).split_once('=').unwrap_or((args.text(1), "True"));
            let what = format!("has the condition {kind}={status}");
            watch(world, args, what, 2, |object| require!(condition(object, kind)["status"] == status, "{}", describe_conditions(object))).await
        })
        .on_cluster()
        .means("Waits for `Ready` or `Ready=False`, say. With a duration, it must then hold for that long.", r#"Then the Issuer "http01" has the condition "Ready""#),
        Step::new("{object} has {pattern} at {path}( for {duration})", async |world, args| {
            let wanted = args.pattern(1)?;
            watch(world, args, format!("has {wanted} at {}", args.text(2)), 3, |object| {
                let values = values_at(object, args.text(2))?;
                require!(values.iter().any(|value| wanted.describes(value)), "{values:?}")
            })
            .await
        })
        .on_cluster()
        .means("Here a string must be the whole value.", r#"Then the Service "ingress" has "Proxy" at ".status.loadBalancer.ingress[0].ipMode""#),
        Step::new("{object} has nothing at {path}( for {duration})", async |world, args| {
            watch(world, args, format!("has nothing at {}", args.text(1)), 2, |object| {
                let values = values_at(object, args.text(1))?;
                require!(values.is_empty(), "{values:?}")
            })
            .await
        })
        .on_cluster()
        .means("The object exists, and the field does not.", r#"Then the Service "ingress" has nothing at ".status.loadBalancer.ingress[0].ip""#),
        Step::new("{object} has an event with {pattern}", async |world, args| {
            let wanted = args.pattern(1)?;
            let look = async || {
                let at = args.object(0, &world.cluster()?.scope());
                let events = world.cluster()?.lab.kubernetes.list("Event", &at.namespace, "").await?;
                let about = events.iter().filter(|event| event["involvedObject"]["kind"] == *at.kind && (at.name.is_empty() || event["involvedObject"]["name"] == *at.name));
                let lines: Vec<String> = about.map(|event| format!("{} {}: {}", text(&event["type"]), text(&event["reason"]), text(&event["message"]))).collect();
                require!(lines.iter().any(|line| wanted.is_in(line)), "{lines:#?}")
            };
            eventually(&format!("{} has an event with {wanted}", args.text(0)), world.timeout, look).await
        })
        .on_cluster()
        .means("An event reads `Warning Reason: message`.", r#"Then the Service "ingress" has an event with "SyncLoadBalancerFailed""#),
        Step::new("{object} does not exist( for {duration})", async |world, args| {
            let look = async || require!(candidates(world, args).await?.is_empty(), "it exists");
            wait_then_hold(world, &format!("{} does not exist", args.text(0)), args.optional_duration(1)?, look).await
        })
        .on_cluster()
        .means("With `a Kind`, none of that kind exists.", "Then a CertificateRequest does not exist for 5s"),
        Step::new("the API server refuses this with {pattern}:", async |world, args| {
            let (cluster, wanted) = (world.cluster()?, args.pattern(0)?);
            let mut object = compose::expand(args.manifests()?, &cluster.variables)?.pop().context("the doc string holds no object")?.object;
            object["metadata"]["namespace"] = cluster.scope().into();
            let look = async || match cluster.lab.kubernetes.dry_run(&object).await {
                Ok(_) => bail!("it is accepted"),
                Err(refusal) => require!(wanted.is_in(&refusal.to_string()), "{refusal}"),
            };
            eventually(&format!("the object is refused with {wanted}"), world.timeout, look).await
        })
        .on_cluster()
        .with_doc_string()
        .linted(|_, args: Args| compose::expand(args.manifests()?, &Variables::sample()).map(drop))
        .means(
            "Tries to create the object in a dry run, which admission webhooks see too.",
            "Then the API server refuses this with \"secretName\":\n  \"\"\"\n  {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {}}\n  \"\"\"",
        ),
    ]
}

async fn apply(world: &mut World, manifests: Vec<Manifest>) -> Result<()> {
    let manifests = compose::expand(manifests, &world.variables())?;
    world.cluster_mut()?.apply(manifests).await
}

fn from_file(args: &Args, library: &Library) -> Result<Vec<Manifest>> {
    Ok(read_manifests(&library.file(args.text(0)).map_err(anyhow::Error::msg)?)?)
}

fn chart(args: &Args, library: &Library) -> Result<Chart> {
    let name = args.text(0);
    let chart = if name.contains("://") {
        name.to_owned()
    } else {
        library.file(name).map_err(anyhow::Error::msg)?.display().to_string()
    };
    let values = args.attachment.document().map(yaml::parse).transpose()?.unwrap_or_default();
    Ok(Chart {
        release: args.text(1).to_owned(),
        chart,
        repository: None,
        version: None,
        values_files: Vec::new(),
        values,
    })
}

pub fn named(world: &World, args: &Args) -> Result<Reference> {
    Some(args.object(0, &world.cluster()?.scope()))
        .filter(|at| !at.name.is_empty())
        .context("this step needs an object with a name")
}

async fn candidates(world: &World, args: &Args) -> Result<Vec<Value>> {
    let (at, kubernetes) = (args.object(0, &world.cluster()?.scope()), &world.cluster()?.lab.kubernetes);
    if at.name.is_empty() {
        kubernetes.list(&at.kind, &at.namespace, "").await
    } else {
        Ok(kubernetes.find(&at).await?.into_iter().collect())
    }
}

/// Waits until the object, or any of its kind, is so. `window` is the place of the step's optional duration.
async fn watch(
    world: &World,
    args: &Args,
    what: String,
    window: usize,
    is_so: impl Fn(&Value) -> Result<()>,
) -> Result<()> {
    let look = async || {
        let mut seen = Vec::new();
        for object in candidates(world, args).await? {
            match is_so(&object) {
                Ok(()) => return Ok(()),
                Err(instead) => seen.push(format!("{}: {instead}", text(&object["metadata"]["name"]))),
            }
        }
        bail!("{}", if seen.is_empty() { "there is none".to_owned() } else { seen.join("; ") })
    };
    wait_then_hold(world, &format!("{} {what}", args.text(0)), args.optional_duration(window)?, look).await
}

async fn wait_then_hold(
    world: &World,
    what: &str,
    window: Option<std::time::Duration>,
    look: impl AsyncFn() -> Result<()>,
) -> Result<()> {
    eventually(what, world.timeout, &look).await?;
    match window {
        Some(window) => throughout(what, window, &look).await,
        None => Ok(()),
    }
}

fn values_at(object: &Value, path: &str) -> Result<Vec<String>> {
    let found = object.query(&json_path(path))?;
    Ok(found.into_iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect())
}
