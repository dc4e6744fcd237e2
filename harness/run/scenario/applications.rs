//! lblab's applications behind any ingress, and which of a scenario's hosts lead to them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::desired::OURS;
use super::{World, adapt, echo};
use crate::lab::topology::routes::{self, Application, GATEWAY_API};
use crate::lab::topology::{Ingress, IngressKind};
use crate::net::addresses::APPLICATIONS_PORT;
use crate::objects::Manifest;
use crate::objects::reference::Reference;

#[derive(Default)]
struct Served(BTreeMap<String, Application>);

pub async fn serve(world: &mut World, application: Application, hosts: Vec<String>) -> Result<()> {
    let ingress = world.ground.topology()?.ingress.clone().context("the topology has no ingress")?;
    let has_routes = ingress.kind != IngressKind::Direct || application == Application::Echo;
    ensure!(has_routes, "an ingress of the kind direct leads only to the echo application");
    start(world, application).await?;
    world.state::<Served>().0.extend(hosts.iter().map(|host| (host.clone(), application)));
    let name = format!("plain-{}", hosts[0].replace('*', "wildcard"));
    apply(world, routes::route(&ingress, &name, &hosts, application, None)).await
}

/// Has the ingress serve the hosts with that Secret. A user's own ingress gets a route only for hosts that a step has
/// served, since it would take any other away from the user's application.
pub async fn serve_with_tls(world: &mut World, name: &str, hosts: &[String], secret: &str) -> Result<()> {
    let Some(ingress) = world.ground.topology()?.ingress.clone() else { return Ok(()) };
    let served = &world.state::<Served>().0;
    let application = hosts.iter().find_map(|host| served.get(host)).copied().unwrap_or(Application::Echo);
    let mut hosts = hosts.to_vec();
    hosts.retain(|host| ingress.kind != IngressKind::Own || served.contains_key(host));
    if ingress.kind == IngressKind::Direct || hosts.is_empty() {
        return Ok(());
    }
    if ingress.gateway.is_some() && ingress.kind != IngressKind::Own {
        add_listeners(world, &ingress, &hosts, secret).await?;
    }
    apply(world, routes::route(&ingress, name, &hosts, application, Some(secret))).await
}

/// Its Service leads out of the scenario's namespace, so no drain or fault of a worker reaches it.
async fn start(world: &mut World, application: Application) -> Result<()> {
    let cluster = world.ground.cluster()?;
    let (lab, namespace, name) = (cluster.lab().clone(), cluster.tenant.namespace().to_owned(), application.service());
    if cluster.tenant.ledger.entries().objects.iter().any(|at| at.is_same(&Reference::new("Service", &namespace, name)))
    {
        return Ok(());
    }
    let (address, port) = match application {
        Application::Echo => (lab.echo.address(cluster.tenant.timeout).await?, 80),
        _ => (lab.agent_on_subnet().addr(), APPLICATIONS_PORT),
    };
    let mut service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}});
    if application == Application::Grpc {
        service["metadata"]["annotations"] =
            json!({"traefik.ingress.kubernetes.io/service.serversscheme": "h2c", "haproxy.org/server-proto": "h2"});
        service["spec"]["ports"][0]["appProtocol"] = "kubernetes.io/h2c".into();
    }
    lab.kubernetes.apply(&echo::endpoints(&namespace, name, address, port)).await?;
    apply(world, service).await
}

async fn add_listeners(world: &mut World, ingress: &Ingress, hosts: &[String], secret: &str) -> Result<()> {
    if let Some(grant) = routes::secret_grant(ingress) {
        apply(world, grant).await?;
    }
    let (cluster, parent) = (world.ground.cluster()?, routes::parent(ingress).context("the ingress has no Gateway")?);
    let namespace = adapt::namespace(ingress.namespace.as_deref(), cluster.tenant.namespace());
    for mut listener in routes::https_listeners(ingress, hosts, secret) {
        cluster.variables.expand_within(&mut listener).map_err(anyhow::Error::msg)?;
        let (manager, metadata) =
            (format!("lblab-{}", listener["name"]), json!({"name": parent["name"], "namespace": namespace}));
        // A manager for each, so that no listener replaces another.
        let gateway = json!({"apiVersion": GATEWAY_API, "kind": "Gateway", "metadata": metadata, "spec": {"listeners": [listener]}});
        cluster.lab().kubernetes.apply_as(&manager, &gateway).await?;
    }
    Ok(())
}

async fn apply(world: &mut World, object: Value) -> Result<()> {
    world.ground.cluster_mut()?.apply(vec![Manifest::rendered(OURS, object)]).await
}
