//! The lab's containers and network. All that we make carries our label, and nothing else is touched.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigLogConfig, Ipam, IpamConfig, NetworkCreateRequest, PortBinding,
};
use bollard::query_parameters::{
    CreateContainerOptionsBuilder, ListContainersOptionsBuilder, ListNetworksOptionsBuilder,
    RemoveContainerOptionsBuilder, UploadToContainerOptionsBuilder,
};
use ipnet::{Ipv4Net, Ipv6Net};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio_util::task::TaskTracker;

use super::firewall;
use super::topology::Cluster;
use crate::support::embedded::cache;
use crate::support::process::Program;
use crate::support::wait::{eventually, require};

#[derive(Clone)]
pub struct Docker {
    client: bollard::Docker,
    creations: TaskTracker,
}

#[derive(Default)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub entrypoint: Option<&'static str>,
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    pub files: Vec<(&'static str, Vec<u8>)>,
    pub network: Network,
    /// Beyond Docker's default set.
    pub capabilities: Vec<&'static str>,
    /// Privileged, in the engine's process namespace, and with this port published on loopback.
    pub agent_port: Option<u16>,
}

#[derive(Default)]
pub enum Network {
    /// The agent plugs it into the outside.
    #[default]
    None,
    Lab,
    Of(String),
}

/// A running container.
pub struct Running {
    pub pid: u32,
    pub address: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub started: Option<OffsetDateTime>,
    published: HashMap<String, Option<Vec<PortBinding>>>,
}

/// kind needs the `docker` program anyway, and it knows the user's credentials.
pub fn cli(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
    Program::new("docker").args(args)
}

impl Docker {
    /// To the engine that the `docker` program uses, by `DOCKER_HOST` or by its context, since kind follows that too.
    pub async fn connect() -> Result<Self> {
        let reach = async {
            let endpoint = cli(["context", "inspect", "--format={{.Endpoints.docker.Host}}"]).run().await?;
            let client = bollard::Docker::connect_with_host(endpoint.trim())?.negotiate_version().await?;
            anyhow::Ok(Self { client, creations: TaskTracker::new() })
        };
        let reached =
            tokio::time::timeout(Duration::from_secs(10), reach).await.unwrap_or_else(|late| Err(late.into()));
        reached.context("no Docker engine answers")
    }

    /// The engine goes on creating what an abandoned request asked for, and a removal meanwhile would miss it. So this
    /// runs to its end even if its caller is dropped, and [`Self::remove_lab`] waits for it.
    pub async fn uninterrupted<T: Send + 'static>(
        &self,
        creation: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.creations.spawn(creation).await?
    }

    pub async fn finish_creations(&self) {
        self.creations.close();
        self.creations.wait().await;
    }

    pub async fn ensure_it_answers(&self) -> Result<()> {
        let answer = match tokio::time::timeout(LONGEST_SILENCE, self.client.ping()).await {
            Ok(answer) => answer.map_err(anyhow::Error::from),
            Err(_) => Err(anyhow::anyhow!("it has been silent for {} s", LONGEST_SILENCE.as_secs())),
        };
        answer.map(drop).context("no Docker engine answers")
    }

    /// Waits until a ping fails, and gives the cause. Other requests cannot reveal a frozen engine, because a working
    /// one may hold them for minutes too.
    pub async fn stops_answering(&self) -> anyhow::Error {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            if let Err(cause) = self.ensure_it_answers().await {
                return cause;
            }
        }
    }

    /// Such as `amd64`.
    pub async fn architecture(&self) -> Result<String> {
        self.client.version().await?.arch.context("the Docker engine does not name its architecture")
    }

    /// Of any kind cluster, ours or not.
    pub async fn has_running_nodes(&self) -> Result<bool> {
        let filter = HashMap::from([("label", vec![KIND_LABEL])]);
        let options = ListContainersOptionsBuilder::new().filters(&filter).build();
        Ok(!self.client.list_containers(Some(options)).await?.is_empty())
    }

    /// Ours or not.
    pub async fn has_ipv6_network(&self) -> Result<bool> {
        Ok(self.client.list_networks(None).await?.iter().any(|network| network.enable_ipv6 == Some(true)))
    }

    pub async fn ensure_exists(&self, container: &str) -> Result<()> {
        Ok(self.client.inspect_container(container, None).await.map(drop)?)
    }

    /// Of every network, with its name.
    pub async fn subnets(&self) -> Result<Vec<(String, Ipv4Net)>> {
        let mut subnets = Vec::new();
        for network in self.client.list_networks(None).await? {
            let ranges = network.ipam.and_then(|ipam| ipam.config).into_iter().flatten();
            subnets.extend(ranges.filter_map(|range| Some((network.name.clone()?, range.subnet?.parse().ok()?))));
        }
        Ok(subnets)
    }

    /// Its containers reach only each other, and what the cluster allows. `tools` is the image that sets the rules.
    pub async fn create_network(&self, lab: &str, cluster: &Cluster, ipv6: Option<Ipv6Net>, tools: &str) -> Result<()> {
        let subnets = cluster.node_subnet.map(|one| one.to_string()).into_iter().chain(ipv6.map(|one| one.to_string()));
        let ranges: Vec<_> =
            subnets.map(|subnet| IpamConfig { subnet: Some(subnet), ..IpamConfig::default() }).collect();
        let ipam = (!ranges.is_empty()).then(|| Ipam { config: Some(ranges), ..Ipam::default() });
        // Said either way, since an engine's default may be to have it.
        let enable_ipv6 = Some(ipv6.is_some());
        let labels = HashMap::from([
            (LAB_LABEL.to_owned(), lab.to_owned()),
            (CACHE_LABEL.to_owned(), cache().display().to_string()),
            (TOOLS_LABEL.to_owned(), tools.to_owned()),
        ]);
        let (client, request) = (
            self.client.clone(),
            NetworkCreateRequest {
                name: lab.to_owned(),
                labels: Some(labels),
                ipam,
                enable_ipv6,
                ..Default::default()
            },
        );
        let id = self.uninterrupted(async move { Ok(client.create_network(request).await?.id) }).await?;
        firewall::add(self, tools, &id, &cluster.allowed_egress).await
    }

    /// The labs that were made with this cache folder, and so by this user on this machine.
    pub async fn labs(&self) -> Result<Vec<String>> {
        let filter = HashMap::from([("label", vec![format!("{CACHE_LABEL}={}", cache().display())])]);
        let networks =
            self.client.list_networks(Some(ListNetworksOptionsBuilder::new().filters(&filter).build())).await?;
        Ok(networks.into_iter().filter_map(|network| network.name).collect())
    }

    /// A lab can outlive this process, so its containers go by their label and not when a handle is dropped.
    pub async fn start(&self, lab: &str, container: Container) -> Result<Running> {
        let (client, name) = (self.client.clone(), container.name.clone());
        let (body, files) = (container.as_request(lab), archive(&container.files, 0o755)?);
        let start = async move {
            client
                .create_container(Some(CreateContainerOptionsBuilder::new().name(&container.name).build()), body)
                .await?;
            let at_root = UploadToContainerOptionsBuilder::new().path("/").build();
            client.upload_to_container(&container.name, Some(at_root), bollard::body_full(files.into())).await?;
            Ok(client.start_container(&container.name, None).await?)
        };
        self.uninterrupted(start).await.with_context(|| format!("the container {name} cannot be started"))?;
        self.running(&name).await
    }

    /// An error says how it ended, with its last lines.
    pub async fn running(&self, name: &str) -> Result<Running> {
        let details = self
            .client
            .inspect_container(name, None)
            .await
            .with_context(|| format!("the container {name} cannot be inspected"))?;
        let (state, settings) = (details.state.unwrap_or_default(), details.network_settings.unwrap_or_default());
        let Some(pid) = state.pid.and_then(|pid| u32::try_from(pid).ok()).filter(|pid| *pid > 0) else {
            let log = logs(name, "15").await.unwrap_or_default();
            anyhow::bail!(
                "the container {name} has stopped (exit code {}):\n{}",
                state.exit_code.unwrap_or_default(),
                log.trim_end()
            );
        };
        let endpoints = settings.networks.unwrap_or_default();
        let address = endpoints.values().find_map(|endpoint| endpoint.ip_address.as_ref()?.parse().ok());
        let ipv6 = endpoints.values().find_map(|endpoint| endpoint.global_ipv6_address.as_ref()?.parse().ok());
        let started = state.started_at.and_then(|time| OffsetDateTime::parse(&time, &Rfc3339).ok());
        Ok(Running { pid, address, ipv6, started, published: settings.ports.unwrap_or_default() })
    }

    pub async fn remove_container(&self, name: &str) -> Result<()> {
        match self
            .client
            .remove_container(name, Some(RemoveContainerOptionsBuilder::new().force(true).v(true).build()))
            .await
        {
            Err(bollard::errors::Error::DockerResponseServerError { status_code: 404, .. }) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Goes on until nothing is left, since the kind of a killed run may still be at work.
    pub async fn remove_lab(&self, lab: &str) -> Result<()> {
        self.finish_creations().await;
        self.ensure_it_answers().await?;
        let remove = async || {
            let containers = self.containers(lab).await?;
            futures::future::try_join_all(containers.iter().map(|id| self.remove_container(id))).await?;
            if self.labs().await?.iter().any(|name| name == lab) {
                self.remove_network(lab).await?;
            }
            require!(self.containers(lab).await?.is_empty(), "more containers appeared")
        };
        eventually(&format!("the lab {lab} is removed"), Duration::from_secs(90), remove).await
    }

    /// The rules go last, since the engine refuses to remove a network that has got another container.
    async fn remove_network(&self, lab: &str) -> Result<()> {
        let network = self.client.inspect_network(lab, None).await?;
        self.client.remove_network(lab).await?;
        if let Some((id, tools)) = network.id.zip(network.labels.unwrap_or_default().remove(TOOLS_LABEL)) {
            // The image may have been pruned. Rules for a bridge that has gone match nothing.
            let _ = firewall::remove(self, &tools, &id).await;
        }
        Ok(())
    }

    async fn containers(&self, lab: &str) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for label in [LAB_LABEL, KIND_LABEL] {
            let filter = HashMap::from([("label", vec![format!("{label}={lab}")])]);
            let found = self
                .client
                .list_containers(Some(ListContainersOptionsBuilder::new().all(true).filters(&filter).build()))
                .await?;
            ids.extend(found.into_iter().filter_map(|container| container.id));
        }
        Ok(ids)
    }
}

impl Container {
    fn as_request(&self, lab: &str) -> ContainerCreateBody {
        let port = self.agent_port.map(|port| format!("{port}/tcp"));
        let on_loopback = PortBinding { host_ip: Some("127.0.0.1".to_owned()), host_port: None };
        // The engine's own default may rotate logs, or send them where they cannot be read back.
        let whole = HashMap::from([("max-size".to_owned(), "1g".to_owned())]);
        let host = HostConfig {
            network_mode: Some(match &self.network {
                Network::None => "none".to_owned(),
                Network::Lab => lab.to_owned(),
                Network::Of(other) => format!("container:{other}"),
            }),
            dns: matches!(self.network, Network::Lab).then(|| vec![firewall::NO_NAME_SERVER.to_owned()]),
            port_bindings: port.clone().map(|port| HashMap::from([(port, Some(vec![on_loopback]))])),
            log_config: Some(HostConfigLogConfig { typ: Some("json-file".to_owned()), config: Some(whole) }),
            cap_add: Some(self.capabilities.iter().map(ToString::to_string).collect()),
            // The agent plays every balancer and client. A cloud does not wait for a cluster's CPU.
            cpu_shares: port.is_some().then_some(16 * DEFAULT_CPU_SHARES),
            privileged: Some(port.is_some()),
            pid_mode: port.is_some().then(|| "host".to_owned()),
            ..HostConfig::default()
        };
        ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: self.entrypoint.map(|program| vec![program.to_owned()]),
            cmd: Some(self.args.clone()),
            env: Some(self.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: Some("0".to_owned()),
            labels: Some(HashMap::from([(LAB_LABEL.to_owned(), lab.to_owned())])),
            exposed_ports: port.map(|port| vec![port]),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        }
    }
}

impl Running {
    pub fn host_port(&self, port: u16) -> Result<u16> {
        let bindings = self.published.get(&format!("{port}/tcp")).and_then(Option::as_ref);
        bindings
            .and_then(|bindings| bindings.first()?.host_port.as_ref()?.parse().ok())
            .with_context(|| format!("port {port} is not published"))
    }
}

/// Its standard output, and then its standard error.
pub async fn logs(container: &str, lines: &str) -> Result<String> {
    let output = cli(["logs", "--tail", lines, container]).output().await?;
    let [out, mut err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    anyhow::ensure!(output.status.success(), "the log of {container} cannot be read: {}", err.trim());
    if !out.is_empty() && !out.ends_with('\n') {
        err.insert(0, '\n');
    }
    Ok(out + &err)
}

/// Works on an image that holds nothing but its entry point.
pub async fn write_file(container: &str, path: &str, contents: &str) -> Result<()> {
    let archive = archive(&[(path, contents.into())], 0o644)?;
    cli(["cp", "-", &format!("{container}:/")]).input(archive).run().await.map(drop)
}

fn archive(files: &[(&str, Vec<u8>)], mode: u32) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(mode);
        header.set_mtime(crate::net::client::now_ms() / 1000);
        archive.append_data(&mut header, path.trim_start_matches('/'), &contents[..])?;
    }
    Ok(archive.into_inner()?)
}

const LONGEST_SILENCE: Duration = Duration::from_secs(20);
const DEFAULT_CPU_SHARES: i64 = 1024;
const LAB_LABEL: &str = "test.lblab.lab";
const KIND_LABEL: &str = "io.x-k8s.kind.cluster";
const CACHE_LABEL: &str = "test.lblab.cache";
const TOOLS_LABEL: &str = "test.lblab.tools";
