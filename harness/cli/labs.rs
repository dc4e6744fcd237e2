//! Commands for a lab that stays: `up`, `down`, and those that use it by hand. Also `images`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use time::format_description::well_known::Rfc3339;

use super::exit::{Exit, Format, Interrupt, complain};
use crate::cloud::agent::command::{self, DnsTarget, RecordKey, Vantage};
use crate::cloud::balancer::record::Snapshot;
use crate::cloud::stand_in::image::name_in_nodes;
use crate::lab::docker::Docker;
use crate::lab::source::{Component, Source};
use crate::lab::state::{self, Folder};
use crate::lab::topology::{Cluster, Library, Topology};
use crate::lab::{Lab, Labs, images};
use crate::net::addresses::{Family, acme_server};
use crate::net::pki::Chain;
use crate::provider::Provider;
use crate::provider::plan::Entrance;
use crate::run::scenario::traffic_report::Path;
use crate::support::embedded::CATALOGUE;
use crate::support::output::say;
use crate::support::{Problem, Text, yaml};

#[derive(clap::Args)]
pub struct Up {
    /// The cloud provider to simulate. A namespace can choose another provider with the label lblab.test/provider
    #[arg(long)]
    provider: Option<Provider>,
    /// Take the nodes, versions and chart values from the `cluster` section of this topology file
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Which {
    /// The lab to use. Needed only when several labs are up
    #[arg(long, env = "LBLAB_LAB", value_name = "NAME")]
    lab: Option<String>,
}

#[derive(clap::Args)]
pub struct Request {
    /// The URL to request, with http:// or https://
    url: http::Uri,
    /// Where the request comes from: `outside` the cluster, a `pod`, or the name of a node
    #[arg(long, default_value = "outside")]
    from: String,
    /// A request header, as NAME: VALUE. May be repeated
    #[arg(long = "header", short = 'H')]
    headers: Vec<String>,
    /// Connect over IPv6, to the host's AAAA record
    #[arg(long, short = '6')]
    ipv6: bool,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Balancers {
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Dns {
    /// A host name, or *.DOMAIN
    host: String,
    /// The Service whose load balancer the name leads to, as [NAMESPACE/]SERVICE
    service: String,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Load {
    /// The images to load. Default: the images that the lab's pods have asked for
    #[arg(value_name = "IMAGE")]
    images: Vec<String>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Images {
    /// The components whose images are wanted. Default: all
    #[arg(value_enum)]
    components: Vec<Component>,
    /// Only print the images' names
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    source: Source,
}

impl Up {
    pub async fn run(self) -> Result<Exit> {
        let mut topology = match &self.topology {
            Some(path) => yaml::parse(&Text::read(path, 1)?)?,
            None => Topology::default(),
        };
        if let Some(path) = self.topology.as_ref().filter(|_| topology.repository.is_some()) {
            topology = Library::for_feature(path, &CATALOGUE.unpack()?).topology_in(path)?.completed();
        }
        topology.validate().map_err(|cause| Problem::new(self.topology.unwrap_or_default().display(), cause))?;
        let (interrupt, labs) = (Interrupt::listen()?, Labs::new(self.source, complain));
        let start = async {
            labs.sweep(&Docker::connect().await?).await?;
            let provider = self.provider.or(topology.provider);
            let lab = labs.start(&topology.cluster.clone().serving(provider), provider).await?;
            lab.keep().map(|()| lab)
        };
        let started = interrupt.token.run_until_cancelled(start).await;
        labs.close().await?;
        if let Some(lab) = started.transpose()? {
            let (kubeconfig, acme) = (lab.folder.kubeconfig().display().to_string(), acme_server(lab.family()));
            let caveat = match lab.recipe.source.origin == crate::lab::source::Origin::Upstream {
                true => "",
                false => "# Nodes from packages ignore NetworkPolicy\n",
            };
            let text = format!(
                "export KUBECONFIG={} LBLAB_LAB={}\n# ACME issuers are pointed at Pebble, {acme}\n{caveat}\
                 # Next: lblab load, dns, request, balancers and down",
                shlex::try_quote(&kubeconfig)?,
                lab.name()
            );
            self.format
                .print(text, &serde_json::json!({"name": lab.name(), "kubeconfig": kubeconfig, "acmeServer": acme}))?;
        }
        Ok(interrupt.exit_or(Exit::Passed).await)
    }
}

pub async fn down(names: &[String]) -> Result<Exit> {
    let docker = Docker::connect().await?;
    let (free, busy) = state::survey(&docker).await?;
    let is_meant = |name: &String| names.is_empty() || names.contains(name);
    if let Some(unknown) =
        names.iter().find(|name| !busy.contains(name) && free.iter().all(|folder| folder.name != **name))
    {
        return Err(Problem::new(unknown, "there is no such lab").into());
    }
    for folder in free.iter().filter(|folder| is_meant(&folder.name)) {
        folder.remove(&docker).await?;
        say(format!("removed {}", folder.name));
    }
    let left: Vec<&String> = busy.iter().filter(|name| is_meant(name)).collect();
    left.iter().for_each(|name| complain(&format!("left the lab {name} in place: a run is using it")));
    Ok(Exit::passed_if(names.is_empty() || left.is_empty()))
}

impl Which {
    pub fn named(name: String) -> Self {
        Self { lab: Some(name) }
    }

    pub async fn lab(&self) -> Result<Lab> {
        let names =
            state::folder_names().into_iter().filter(|name| self.lab.as_ref().is_none_or(|wanted| wanted == name));
        let mut folders: Vec<Folder> = names.map(|name| Folder::visit(&name)).filter(Folder::is_kept).collect();
        let Some(folder) = folders.pop() else { bail!("no such lab is up; `lblab up` starts one") };
        if let Some(other) = folders.first() {
            return Err(Problem::new(
                "--lab",
                format!("several labs are up, such as {} and {}. Choose a lab with --lab", folder.name, other.name),
            )
            .into());
        }
        let kept = folder.kept().context("another version of lblab made this lab")?;
        Lab::resume(Docker::connect().await?, Arc::new(folder), kept)
            .await
            .context("the lab does not answer, or another version of lblab made it")
    }
}

impl Request {
    pub async fn run(self) -> Result<Exit> {
        let header = |line: &String| {
            line.split_once(':')
                .map(|(name, value)| (name.to_owned(), value.trim().to_owned()))
                .ok_or(Problem::new(line, "write NAME: VALUE"))
        };
        let headers = self.headers.iter().map(header).collect::<Result<_, _>>()?;
        if !matches!(self.url.scheme_str(), Some("http" | "https")) {
            return Err(Problem::new(&self.url, "a URL starts with http:// or https://").into());
        }
        let lab = self.which.lab().await?;
        let from = match self.from.as_str() {
            "outside" => Vantage::Outside,
            "pod" => lab.cert_manager.pod_vantage().await?,
            node => lab
                .nodes
                .container(node)
                .map(|_| Vantage::Host(node.to_owned()))
                .map_err(|cause| Problem::new("--from", cause))?,
        };
        let request = crate::net::client::Request {
            headers,
            family: self.ipv6.then_some(Family::V6),
            ..crate::net::client::Request::get(self.url.to_string(), Duration::from_secs(5))
        };
        let exchange = lab.agent.fetch(from.clone(), request).await?;
        say(Path::of(&from, &exchange, &snapshots(&lab).await?).to_string());
        if let Some(pem) = &exchange.chain_pem {
            say(describe_served(&Chain::parse(pem.as_bytes())?, self.url.host().unwrap_or_default()));
        }
        if let Ok(response) = &exchange.result {
            say(response
                .headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\n"))
                .chain(["\n".to_owned(), response.body.clone()])
                .collect::<String>());
        }
        Ok(Exit::passed_if(exchange.is_success()))
    }
}

impl Balancers {
    pub async fn run(self) -> Result<Exit> {
        let snapshots = snapshots(&self.which.lab().await?).await?;
        let describe = |snapshot: &Snapshot| {
            let listeners: String = snapshot.plan.listeners.iter().map(|listener| format!("  {listener}\n")).collect();
            let health = snapshot.describe_health().replace("; port ", "\n  port ");
            format!(
                "{} at {}, {} connections on record\n{listeners}  {health}\n",
                snapshot.name,
                snapshot.addresses().map(|address| address.to_string()).collect::<Vec<_>>().join(" and "),
                snapshot.connections.len()
            )
        };
        let text = if snapshots.is_empty() {
            "there are no load balancers".to_owned()
        } else {
            snapshots.iter().map(describe).collect()
        };
        self.format.print(text, &snapshots).map(|()| Exit::Passed)
    }
}

impl Dns {
    pub async fn run(self) -> Result<Exit> {
        let (scope, name) = self.service.split_once('/').unwrap_or(("default", &self.service));
        let target =
            DnsTarget::Balancer { scope: scope.to_owned(), name: name.to_owned(), entrance: Entrance::Frontend };
        self.which
            .lab()
            .await?
            .agent
            .call(command::SetRecord { scope: scope.to_owned(), key: RecordKey::everywhere(&self.host), target })
            .await?;
        say(format!(
            "{} leads to the load balancer of {scope}/{name}, as soon as that Service has a load balancer",
            self.host
        ));
        Ok(Exit::Passed)
    }
}

impl Load {
    pub async fn run(self) -> Result<Exit> {
        let lab = self.which.lab().await?;
        let images =
            if self.images.is_empty() { lab.images.wanted().await?.into_iter().collect() } else { self.images };
        let mut exit = Exit::Passed;
        if images.is_empty() {
            complain("no pod has asked for an image yet");
            exit = Exit::NothingSelected;
        }
        // A pod with a mistyped image may be long gone, and must not keep the others waiting.
        for image in &images {
            match lab.images.load(image).await {
                Ok(()) => say(format!("loaded {}", name_in_nodes(image))),
                Err(cause) => exit = Exit::reporting(&cause),
            }
        }
        Ok(exit)
    }
}

impl Images {
    pub async fn run(self) -> Result<Exit> {
        let (cluster, interrupt) = (Cluster::default(), Interrupt::listen()?);
        let obtain = async {
            if !self.list {
                Docker::connect().await?;
            }
            for component in if self.components.is_empty() { Component::value_variants() } else { &self.components } {
                say(if self.list {
                    self.source.image(*component, &cluster)
                } else {
                    images::obtain(&self.source, *component, &cluster).await?
                });
            }
            anyhow::Ok(())
        };
        interrupt.token.run_until_cancelled(obtain).await.transpose()?;
        Ok(interrupt.exit_or(Exit::Passed).await)
    }
}

fn describe_served(chain: &Chain, host: &str) -> String {
    let leaf = chain.leaf();
    let names = if leaf.dns_names.is_empty() { leaf.subject.clone() } else { leaf.dns_names.join(", ") };
    let until = leaf.not_after.format(&Rfc3339).unwrap_or_default();
    let remark = if leaf.covers(host) { String::new() } else { format!("; it is not for {host}") };
    format!("certificate: {}, from {}, until {until}{remark}", names.escape_debug(), leaf.issuer.escape_debug())
}

async fn snapshots(lab: &Lab) -> Result<Vec<Snapshot>> {
    lab.agent.call(command::Snapshots { scope: None, name: None }).await
}
