//! Issuers other than Vault, and asking one for a certificate.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Step;
use super::objects::named;
use super::typed::{Table, choice};
use super::words::{HostNames, ObjectWords};
use crate::lab::add_ons::name_server::{KEY_NAME, NameServer};
use crate::lab::topology::routes;
use crate::net::addresses::acme_server;
use crate::objects::Manifest;
use crate::objects::reference::Reference;
use crate::objects::resources::Issuer;
use crate::run::scenario::desired::OURS;
use crate::run::scenario::{ServiceController, World, applications, settle};
use crate::support::json::text;
use crate::support::wait::{eventually, require};

pub fn requests() -> Vec<Step> {
    vec![
        Step::change("I request a certificate for {names} over [HTTP-01|DNS-01]( with the settings:)", request_over)
            .on_cluster()
            .means(
                "Makes a Certificate whose issuer is Pebble, the lab's ACME server. The Certificate is named after \
                 the first host, and its Secret is `NAME-tls`. The hosts get a route to the echo application. Your \
                 own ingress gets that route only for hosts that an earlier step has served. The settings are \
                 fields of the Certificate's spec. DNS-01 starts BIND and updates it over RFC 2136.",
                r#"When I request a certificate for "shop, blog" over HTTP-01"#,
            ),
        Step::change("I request a certificate for {names} from the {string} issuer( with the settings:)", request)
            .on_cluster()
            .means(
                "Makes a Certificate and a route for the hosts. An earlier step must have made the Issuer.",
                "When I request a certificate for \"shop\" from the \"ca\" issuer with the settings:\n  \
             | privateKey.algorithm | Ed25519 |",
            ),
    ]
}

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("a self-signed issuer {label}", self_signed)
            .on_cluster()
            .means("Makes an Issuer, and waits until it is ready.", r#"Given a self-signed issuer "self""#),
        Step::change("a CA issuer {label} signed by {label}( with the settings:)", authority).on_cluster().means(
            "Has the other issuer sign a CA Certificate of this name, and makes an Issuer that signs with that \
                 CA. Repeat the step for intermediates.",
            r#"Given a CA issuer "root" signed by "self""#,
        ),
        Step::change("{object} moves to a new ACME account", new_account).on_cluster().means(
            "Gives the issuer a new account key, and waits until it is registered. A forced renewal does not need this.",
            r#"Given the Issuer "http01" moves to a new ACME account"#,
        ),
    ]
}

choice!(Solver { Http01 = "HTTP-01", Dns01 = "DNS-01" });

pub(super) async fn issuer(world: &mut World, name: &str, spec: Value) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    cluster.apply(vec![rendered("Issuer", name, spec)]).await?;
    let at = Reference::new("Issuer", cluster.tenant.namespace(), name);
    until_ready(world, &at).await
}

pub(super) fn secret(name: &str, data: Value) -> Manifest {
    Manifest::rendered(
        OURS,
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}),
    )
}

async fn request_over(world: &mut World, (names, solver, settings): (HostNames, Solver, Table)) -> Result<()> {
    let issuer = acme(world, solver).await?;
    request(world, (names, issuer.to_owned(), settings)).await
}

async fn request(world: &mut World, (HostNames(names), issuer, settings): (HostNames, String, Table)) -> Result<()> {
    // The self check must meet the cluster as the steps before have left it.
    settle::caught_up(world).await?;
    let hosts: Vec<String> = names.iter().map(|name| world.ground.variables().host(name)).collect();
    let name = names[0].to_lowercase().replace('*', "wildcard");
    let mut spec = json!({
        "secretName": format!("{name}-tls"), "dnsNames": hosts,
        "issuerRef": {"name": issuer}, "privateKey": {"algorithm": "ECDSA"},
    });
    settings.set_within(&mut spec)?;
    applications::serve_with_tls(world, &name, &hosts, text(&spec["secretName"])).await?;
    world.ground.cluster_mut()?.apply(vec![rendered("Certificate", &name, spec)]).await
}

async fn self_signed(world: &mut World, name: String) -> Result<()> {
    issuer(world, &name, json!({"selfSigned": {}})).await
}

async fn authority(world: &mut World, (name, signer, settings): (String, String, Table)) -> Result<()> {
    let mut spec = json!({
        "isCA": true, "commonName": name, "secretName": format!("{name}-tls"),
        "issuerRef": {"name": signer}, "privateKey": {"algorithm": "ECDSA"},
    });
    settings.set_within(&mut spec)?;
    let secret = spec["secretName"].clone();
    world.ground.cluster_mut()?.apply(vec![rendered("Certificate", &name, spec)]).await?;
    world.run(&format!("the certificate for \"{name}\" is issued")).await?;
    issuer(world, &name, json!({"ca": {"secretName": secret}})).await
}

async fn new_account(world: &mut World, object: ObjectWords) -> Result<()> {
    let at = named(world, &object).await?;
    let before: Issuer = world.ground.cluster()?.lab().kubernetes.get_as(&at).await?;
    ensure!(before.spec.acme.is_some(), "{at} is not an ACME issuer");
    let key = json!({"name": format!("account-{:08x}", fastrand::u32(..))});
    world.ground.cluster_mut()?.patch(&at, json!({"spec": {"acme": {"privateKeySecretRef": key}}})).await?;
    until_ready(world, &at).await
}

async fn until_ready(world: &World, at: &Reference) -> Result<()> {
    let look = async || {
        let Issuer { metadata, status, .. } = world.ground.cluster()?.lab().kubernetes.get_as(at).await?;
        require!(status.conditions.is_true("Ready", metadata.generation), "{}", status.conditions)
    };
    eventually(&format!("{at} is ready"), world.timeout, look).await
}

/// The scenario's Issuer for Pebble and this kind of challenge, made when it is first asked for.
async fn acme(world: &mut World, solver: Solver) -> Result<&'static str> {
    let name = if solver == Solver::Http01 { "http01" } else { "dns01" };
    if world
        .ground
        .cluster()?
        .objects
        .applied
        .iter()
        .any(|manifest| manifest.kind() == "Issuer" && manifest.name() == name)
    {
        return Ok(name);
    }
    let solver = if solver == Solver::Http01 { http01(world).await? } else { dns01(world).await? };
    let key = json!({"name": format!("{name}-account")});
    let acme = json!({"server": acme_server(world.ground.cluster()?.lab().family()), "privateKeySecretRef": key, "solvers": [solver]});
    world.ground.cluster_mut()?.apply(vec![rendered("Issuer", name, json!({"acme": acme}))]).await?;
    Ok(name)
}

/// The self check can pass without the balancer, and Pebble validates only once, so the balancer must be up first.
async fn http01(world: &World) -> Result<Value> {
    let topology = world.ground.topology()?;
    let ingress = topology.ingress.as_ref().context("HTTP-01 needs a topology with an ingress")?;
    let serving = async || {
        let snapshot = world.ground.snapshot(None).await?;
        require!(
            snapshot.health.iter().any(|health| health.port == 80 && health.is_up),
            "{}",
            snapshot.describe_health()
        )
    };
    if topology.baremetal.is_none() && world.ground.cluster()?.tenant.service_controller() != ServiceController::MetalLb
    {
        eventually("the load balancer has a healthy backend on port 80", world.timeout, serving).await?;
        // It may be up in one family, and on its way in the other.
        if world.ground.cluster()?.lab().network.v6.is_some() {
            settle::for_traffic(world).await?;
        }
    }
    Ok(json!({"http01": routes::solver(ingress)}))
}

async fn dns01(world: &mut World) -> Result<Value> {
    let cluster = world.ground.cluster_mut()?;
    let container = cluster.tenant.new_container("bind")?;
    let server =
        NameServer::start(&cluster.lab().outside, cluster.tenant.namespace(), container, cluster.variables.domain())
            .await?;
    cluster.apply(vec![secret("tsig", json!({"key": server.tsig_secret}))]).await?;
    Ok(json!({"dns01": {"rfc2136": {
        "nameserver": std::net::SocketAddr::new(server.address, 53), "tsigKeyName": KEY_NAME, "tsigAlgorithm": "HMACSHA256",
        "tsigSecretSecretRef": {"name": "tsig", "key": "key"},
    }}}))
}

/// An object of ours, for the scenario's namespace.
fn rendered(kind: &str, name: &str, spec: Value) -> Manifest {
    Manifest::rendered(
        OURS,
        json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}
