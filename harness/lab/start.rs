//! Brings a lab up, with every part started as early as it can be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::json;

use super::add_ons::{cert_manager, metallb};
use super::agent_program::AgentProgram;
use super::docker::{Container, Docker, Network, cli};
use super::kernel::Kernel;
use super::kubernetes::Kubernetes;
use super::source::Component;
use super::state::{Folder, folder_names};
use super::{AgentClient, Lab, Recipe, images, kind, subnets};
use crate::cloud::agent::command;
use crate::net::addresses::{CONTROL_PORT, Family, GATEWAY, NodeNetwork, PEBBLE, acme_server};
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::objects::reference::Reference;
use crate::support::wait::eventually;

impl Lab {
    /// Whatever happens, the caller removes the lab through its folder.
    pub async fn start(docker: Docker, folder: Arc<Folder>, recipe: Recipe) -> Result<Self> {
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
        let tools = recipe.source.image(Component::Tools, &recipe.cluster);
        let (kernel, (), ()) = tokio::try_join!(
            Kernel::read_and_note(&docker, &tools),
            cert_manager::obtain(&recipe),
            docker.create_network(&folder.name, recipe.cluster.node_subnet, subnets::draw_ipv6(&recipe.cluster))
        )?;
        kernel.limits()?.room(folder_names().len() as u64, recipe.cluster.node_names().len() as u64)?;

        let add_ons = async {
            let (agent, network) = start_agent(&docker, &folder.name, tools, program).await?;
            subnets::ensure_apart(network.v4.trunc(), &recipe.cluster)?;
            let kubeconfig = kind::early_kubeconfig(&docker, &folder, recipe.cluster.families().primary()).await?;
            let kubernetes = Kubernetes::connect(&folder.kubeconfig()).await?;
            let lab = Self::new(recipe.clone(), folder.clone(), docker.clone(), kubernetes, agent, network);
            let nodes = lab.node_names();
            tokio::try_join!(
                lab.start_pebble(),
                try_join_all(nodes.iter().map(|node| lab.add_nat_rules(node, TIMEOUT))),
                lab.load_cert_manager(&recipe),
                lab.prepare_control_plane(),
            )?;
            let (default_provider, has_metallb) = (recipe.default_provider, lab.has_metallb());
            lab.agent.call(command::FollowCluster { kubeconfig, default_provider, has_metallb }).await?;
            cert_manager::install(&folder, &recipe).await?;
            anyhow::Ok(lab)
        };
        let ((), lab) = tokio::try_join!(kind::create(&docker, &folder, &recipe), add_ons)?;
        lab.attach_nodes(TIMEOUT).await?;
        tokio::try_join!(lab.cert_manager_is_ready(TIMEOUT), lab.system_is_ready(), lab.pebble_is_ready(TIMEOUT))?;
        lab.install_metallb(TIMEOUT).await?;
        Ok(lab)
    }

    async fn start_pebble(&self) -> Result<()> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, &[PEBBLE.to_string()])?;
        let mut config = json!({"pebble": {
            "listenAddress": "0.0.0.0:14000", "certificate": "/lblab/chain.pem", "privateKey": "/lblab/key.pem",
            "httpPort": 80, "tlsPort": 443, "retryAfter": {"authz": 1, "order": 1},
        }});
        if let Some(seconds) = self.recipe.cluster.acme_lifetime_seconds {
            config["pebble"]["certificateValidityPeriod"] = seconds.into();
        }
        let container = Container {
            name: self.container("pebble"),
            args: ["-config", "/lblab/pebble.json", "-dnsserver", &format!("{GATEWAY}:53")].map(str::to_owned).into(),
            // Pebble misbehaves at random by design. A renewal must validate afresh, or it would hide the outage.
            // Even at 0 it reuses one authorization in a hundred.
            env: [("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0"), ("PEBBLE_AUTHZREUSE", "0"), ONE_THREAD]
                .map(|(name, value)| (name, value.to_owned()))
                .into(),
            files: vec![
                ("/lblab/pebble.json", config.to_string().into()),
                ("/lblab/chain.pem", identity.chain_pem.into()),
                ("/lblab/key.pem", identity.key_pem.into()),
            ],
            ..Container::default()
        };
        let pid = self.start_container(Component::Pebble, container).await?.pid;
        self.agent
            .call(command::Plug { scope: None, name: "pebble".to_owned(), pid, address: Some(PEBBLE) })
            .await
            .map(drop)
    }

    pub async fn pebble_is_ready(&self, timeout: Duration) -> Result<()> {
        self.agent.wait_for("Pebble", &acme_server(Family::V4), timeout).await
    }

    /// Points CoreDNS at the agent, which forwards nothing, and applies the lab's own objects.
    async fn prepare_control_plane(&self) -> Result<()> {
        // kubeadm makes kube-proxy last.
        let last = Reference::new("DaemonSet", "kube-system", "kube-proxy");
        eventually("kubeadm has finished", TIMEOUT, async || self.kubernetes.get(&last).await).await?;
        // Without a request it would be starved on a busy machine, and Services would lag by many seconds.
        let proxy = json!({"containers": [{"name": "kube-proxy", "resources": {"requests": {"cpu": "100m"}}}]});
        self.kubernetes.patch(&last, json!({"spec": {"template": {"spec": proxy}}})).await?;
        // Every scenario waits on the control plane, so it comes before the workers when CPU is short.
        cli(["update", "--cpu-shares=3072", &self.container("control-plane")]).run().await?;
        // No cache, so that a scenario's change of a record acts at once.
        let corefile = format!(
            ".:53 {{\n errors\n health\n ready\n kubernetes cluster.local in-addr.arpa ip6.arpa\n forward . {}\n}}\n",
            self.agent_on_subnet().addr()
        );
        self.kubernetes
            .patch(&Reference::new("ConfigMap", "kube-system", "coredns"), json!({"data": {"Corefile": corefile}}))
            .await?;
        let pod = json!({
            "nodeSelector": {"lblab.test/node": "control-plane"},
            "containers": [{"name": "coredns", "readinessProbe": {"periodSeconds": 1, "failureThreshold": 30}, "livenessProbe": null}],
        });
        let dns = json!({"spec": {"replicas": 1, "template": {"spec": pod}}});
        self.kubernetes.patch(&Reference::new("Deployment", "kube-system", "coredns"), dns).await?;
        for manifest in
            crate::objects::Manifest::parse(&crate::support::Text::new("add-ons.yaml", include_str!("add-ons.yaml")))?
        {
            self.kubernetes.apply(&manifest.object).await?;
        }
        self.register_webhook().await?;
        self.install_gateway_api(TIMEOUT).await
    }

    async fn system_is_ready(&self) -> Result<()> {
        for (kind, name) in [("Deployment", "coredns"), ("DaemonSet", "kube-proxy")] {
            self.kubernetes.rolled_out(&Reference::new(kind, "kube-system", name), TIMEOUT).await?;
        }
        self.nodes_are_ready(TIMEOUT).await
    }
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

/// Pebble takes an order's read lock twice to answer a poll. If it stores that order's certificate in between, the
/// order hangs for good, and soon all of Pebble does. On one thread the poll would have to be preempted just there.
const ONE_THREAD: (&str, &str) = ("GOMAXPROCS", "1");
const TIMEOUT: Duration = Duration::from_mins(4);
