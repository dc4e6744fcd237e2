//! Issuers other than Vault.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::certificates::rendered;
use super::objects::named;
use super::{Args, Step};
use crate::input::Manifest;
use crate::lab::Lab;
use crate::lab::kubernetes::{condition, describe_conditions};
use crate::lab::name_server::KEY_NAME;
use crate::scenario::World;
use crate::scenario::compose::OURS;
use crate::wait::{eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("a self-signed issuer {label}", async |world, args| issuer(world, args.text(0), json!({"selfSigned": {}})).await)
            .on_cluster()
            .means("Makes an Issuer, and waits until it is ready.", r#"Given a self-signed issuer "self""#),
        Step::new("a CA issuer {label} signed by {label}( with the settings:)", authority).on_cluster().means(
            "Makes a CA Certificate of that name from the other issuer, and an Issuer on it. Chain them for intermediates.",
            r#"Given a CA issuer "root" signed by "self""#,
        ),
        Step::new("{object} moves to a new ACME account", new_account).on_cluster().means(
            "Waits until it is registered. Pebble reuses one in a hundred of an account's authorizations, so do this before a renewal that must have a Challenge.",
            r#"Given the Issuer "http01" moves to a new ACME account"#,
        ),
    ]
}

/// The scenario's Issuer for Pebble and this kind of challenge, made when it is first asked for.
pub async fn acme(world: &mut World, challenge: &str) -> Result<&'static str> {
    let name = if challenge == "HTTP-01" { "http01" } else { "dns01" };
    if world.cluster()?.applied.iter().any(|manifest| manifest.kind() == "Issuer" && manifest.name() == name) {
        return Ok(name);
    }
    let solver = if challenge == "HTTP-01" { http01(world).await? } else { dns01(world).await? };
    let acme = json!({"server": Lab::acme_server(), "privateKeySecretRef": {"name": format!("{name}-account")}, "solvers": [solver]});
    world.cluster_mut()?.apply(vec![rendered("Issuer", name, json!({"acme": acme}))]).await?;
    Ok(name)
}

pub async fn issuer(world: &mut World, name: &str, spec: Value) -> Result<()> {
    world.cluster_mut()?.apply(vec![rendered("Issuer", name, spec)]).await?;
    world.run(&format!("the Issuer \"{name}\" has the condition \"Ready\"")).await
}

pub fn secret(name: &str, data: Value) -> Manifest {
    Manifest::rendered(
        OURS,
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}),
    )
}

async fn authority(world: &mut World, args: &Args) -> Result<()> {
    let (name, secret) = (args.text(0), format!("{}-tls", args.text(0)));
    let mut spec = json!({"isCA": true, "commonName": name, "secretName": secret, "issuerRef": {"name": args.text(1)}, "privateKey": {"algorithm": "ECDSA"}});
    args.set_within(&mut spec)?;
    world.cluster_mut()?.apply(vec![rendered("Certificate", name, spec)]).await?;
    world.run(&format!("the certificate for \"{name}\" is issued")).await?;
    issuer(world, name, json!({"ca": {"secretName": secret}})).await
}

async fn new_account(world: &mut World, args: &Args) -> Result<()> {
    let (at, timeout, cluster) = (named(world, args)?, world.timeout, world.cluster_mut()?);
    let before = cluster.lab.kubernetes.get(&at).await?;
    ensure!(before["spec"]["acme"].is_object(), "{at} is not an ACME issuer");
    let key = json!({"name": format!("account-{:08x}", fastrand::u32(..))});
    cluster.patch(&at, json!({"spec": {"acme": {"privateKeySecretRef": key}}})).await?;
    let registered = async || {
        let issuer = cluster.lab.kubernetes.get(&at).await?;
        let ready = condition(&issuer, "Ready");
        let is_current = ready["observedGeneration"] == issuer["metadata"]["generation"];
        require!(is_current && ready["status"] == "True", "{}", describe_conditions(&issuer))
    };
    eventually(&format!("{at} has registered its new account"), timeout, registered).await
}

/// The self check can pass without the balancer, and Pebble validates only once, so the balancer must be up first.
async fn http01(world: &World) -> Result<Value> {
    let class = &world.topology.ingress.as_ref().context("HTTP-01 needs a topology with an ingress")?.class;
    let serving = async || {
        let snapshot = world.snapshot("").await?;
        require!(
            snapshot.health.iter().any(|health| health.port == 80 && health.is_up),
            "{}",
            snapshot.describe_health()
        )
    };
    if world.topology.baremetal.is_none() {
        eventually("the load balancer has a healthy backend on port 80", world.timeout, serving).await?;
    }
    Ok(json!({"http01": {"ingress": {"ingressClassName": class, "serviceType": "ClusterIP"}}}))
}

async fn dns01(world: &mut World) -> Result<Value> {
    let cluster = world.cluster_mut()?;
    let (container, zone) = (cluster.new_container("bind"), cluster.variables.domain().to_owned());
    let (server, key) = cluster.lab.start_name_server(&cluster.scope(), container, &zone).await?;
    cluster.apply(vec![secret("tsig", json!({"key": key}))]).await?;
    Ok(json!({"dns01": {"rfc2136": {
        "nameserver": format!("{server}:53"), "tsigKeyName": KEY_NAME, "tsigAlgorithm": "HMACSHA256",
        "tsigSecretSecretRef": {"name": "tsig", "key": "key"},
    }}}))
}
