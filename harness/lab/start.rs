//! Brings a lab up, with every part started as early as it can be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::add_ons::{cert_manager, metallb};
use super::agent_program::AgentProgram;
use super::docker::{Container, Docker, Network};
use super::kernel::Kernel;
use super::kubernetes::Kubernetes;
use super::source::Component;
use super::state::{Folder, folder_names};
use super::{AgentClient, Lab, Recipe, images, ipv6_forwarding, kind, subnets};
use crate::cloud::agent::command;
use crate::net::addresses::{CONTROL_PORT, NodeNetwork};
use crate::support::wait::eventually;

/// Whatever happens, the caller removes the lab through its folder.
pub(super) async fn start(docker: Docker, folder: Arc<Folder>, recipe: Recipe) -> Result<Lab> {
    for program in ["docker", "kind", "helm"] {
        which::which(program)
            .with_context(|| format!("{program} is not on the PATH; `lblab doctor` says how to get it"))?;
    }
    let program = AgentProgram::read()?;
    program.ensure_it_can_run(&docker.architecture().await?).map_err(with_remedy)?;
    subnets::ensure_free(&docker, &recipe.cluster).await?;
    let needed = [Component::Node, Component::Tools, Component::Pebble];
    try_join_all(needed.map(|component| images::obtain(&recipe.source, component, &recipe.cluster))).await?;
    metallb::obtain(&recipe).await?;
    let tools = recipe.image(Component::Tools);
    let (kernel, (), ()) = tokio::try_join!(
        Kernel::read_and_note(&docker, &tools),
        cert_manager::obtain(&recipe),
        create_network(&docker, &folder.name, &recipe)
    )?;
    kernel.limits()?.room(folder_names().len() as u64, recipe.cluster.node_names().len() as u64)?;

    let add_ons = async {
        let (agent, network) = start_agent(&docker, &folder.name, tools, program).await?;
        subnets::ensure_apart(network.v4.trunc(), &recipe.cluster)?;
        let kubeconfig = kind::early_kubeconfig(&docker, &folder, recipe.cluster.families().primary()).await?;
        let kubernetes = Kubernetes::connect(&folder.kubeconfig()).await?;
        let lab = Lab::new(recipe.clone(), folder.clone(), docker.clone(), kubernetes, agent, network);
        let nodes = lab.nodes.names();
        tokio::try_join!(
            lab.pebble.start(),
            try_join_all(nodes.iter().map(|node| lab.nodes.set_up_network(node, TIMEOUT))),
            lab.cert_manager.load(&recipe),
            prepare_control_plane(&lab),
        )?;
        let (default_provider, has_metallb) = (recipe.default_provider, lab.metallb.is_some());
        lab.agent.call(command::FollowCluster { kubeconfig, default_provider, has_metallb }).await?;
        lab.cert_manager.install(&recipe).await?;
        anyhow::Ok(lab)
    };
    let ((), lab) = tokio::try_join!(kind::create(&docker, &folder, &recipe), add_ons)?;
    lab.nodes.attach_to_agent(TIMEOUT).await?;
    let ready = async {
        tokio::try_join!(
            lab.cert_manager.wait_until_ready(TIMEOUT),
            wait_for_system(&lab),
            lab.pebble.wait_until_ready(TIMEOUT)
        )
    };
    lab.unless_a_pod_keeps_crashing(ready).await?;
    if let Some(metallb) = &lab.metallb {
        lab.unless_a_pod_keeps_crashing(metallb.install(TIMEOUT)).await?;
    }
    Ok(lab)
}

async fn create_network(docker: &Docker, lab: &str, recipe: &Recipe) -> Result<()> {
    let (ipv6, tools) = (subnets::draw_ipv6(&recipe.cluster), recipe.image(Component::Tools));
    let (engine, lab, cluster, image) = (docker.clone(), lab.to_owned(), recipe.cluster.clone(), tools.clone());
    let create = async move { engine.create_network(&lab, &cluster, ipv6, &image).await };
    match ipv6 {
        Some(_) => ipv6_forwarding::save_before(docker, &tools, create).await,
        None => create.await,
    }
}

async fn prepare_control_plane(lab: &Lab) -> Result<()> {
    lab.system.configure(TIMEOUT).await?;
    lab.webhook.register().await?;
    lab.gateway_api.install(TIMEOUT).await
}

async fn wait_for_system(lab: &Lab) -> Result<()> {
    lab.system.wait_until_ready(TIMEOUT).await?;
    lab.nodes.wait_until_ready(TIMEOUT).await
}

async fn start_agent(
    docker: &Docker,
    lab: &str,
    image: String,
    program: AgentProgram,
) -> Result<(AgentClient, NodeNetwork)> {
    let mut secret = [0; 16];
    aws_lc_rs::rand::fill(&mut secret)?;
    let (name, token) = (format!("{lab}-agent"), hex::encode(secret));
    let container = Container {
        name: name.clone(),
        image,
        entrypoint: Some("/usr/local/bin/lblab"),
        args: vec!["agent".to_owned()],
        env: vec![("LBLAB_AGENT_TOKEN", token.clone())],
        files: vec![("/usr/local/bin/lblab", program.bytes)],
        network: Network::Lab,
        agent_port: Some(CONTROL_PORT),
        ..Container::default()
    };
    let port = docker.start(lab, container).await.map_err(explained)?.host_port(CONTROL_PORT)?;
    let agent = AgentClient::new(port, token);
    // An agent that has exited ends the wait at once, with its log.
    let greet = async || match docker.running(&name).await {
        Ok(_) => agent.call(command::Hello {}).await.map(Ok),
        Err(exited) => Ok(Err(exited)),
    };
    let network = eventually("the agent answers", TIMEOUT, greet).await?.map_err(explained)?;
    Ok((agent, network))
}

/// A user's own suite may need libraries that Debian's container lacks.
fn explained(failure: anyhow::Error) -> anyhow::Error {
    if format!("{failure:#}").contains("error while loading shared libraries") { with_remedy(failure) } else { failure }
}

fn with_remedy(cause: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{cause:#}\nTo build an agent, {}", AgentProgram::remedy())
}

const TIMEOUT: Duration = Duration::from_mins(4);
