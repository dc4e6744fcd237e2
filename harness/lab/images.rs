//! Gets images onto the host, and from there into the nodes, which pull nothing themselves.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use tokio::sync::OnceCell;

use super::docker::cli;
use super::once::OncePerKey;
use super::source::{ChartSource, Component, HAPROXYTECH_VERSION, Origin, Source};
use super::state::Folder;
use super::{AgentClient, Recipe};
use crate::cloud::agent::command;
use crate::cloud::stand_in::image::{ImageName, name_in_nodes};
use crate::lab::topology::Cluster;
use crate::support::embedded::{HAPROXYTECH_RECIPE, RECIPES, cache};
use crate::support::output::complain;
use crate::support::process::Program;

/// Pulls or builds the component's image unless the host has it, and answers with its name.
pub async fn obtain(source: &Source, component: Component, cluster: &Cluster) -> Result<String> {
    source.ensure_it_has(cluster)?;
    let image = source.image(component, cluster);
    match (source.origin, component) {
        (Origin::Packages, Component::Haproxytech) => {
            ON_HOST.get_or(&image, build_haproxytech(source, cluster)).await?;
        }
        (Origin::Packages, _) => ON_HOST.get_or(&image, build_from_packages(source, component, cluster)).await?,
        (Origin::Upstream, Component::Tools) => ON_HOST.get_or(&image, build_tools(source, &image)).await?,
        (Origin::Upstream, _) => pull_if_absent(&image).await?,
    }
    Ok(image)
}

/// The images in one lab's nodes.
pub struct Images {
    recipe: Arc<Recipe>,
    folder: Arc<Folder>,
    agent: AgentClient,
    node_containers: Vec<String>,
    loaded: OncePerKey<()>,
    preloaded: OnceCell<HashSet<String>>,
}

impl Images {
    pub fn new(recipe: Arc<Recipe>, folder: Arc<Folder>, agent: AgentClient, node_containers: Vec<String>) -> Self {
        Self { recipe, folder, agent, node_containers, loaded: OncePerKey::default(), preloaded: OnceCell::new() }
    }

    /// Makes an image usable by pods. The host pulls it, with its own credentials, if it does not have it.
    pub async fn load(&self, image: &str) -> Result<()> {
        let loaded = self.loaded.get_or(image, self.import(image)).await;
        loaded.with_context(|| format!("the image {image} cannot be loaded"))
    }

    /// The images that the agent's webhook has seen pods ask for.
    pub async fn wanted(&self) -> Result<BTreeSet<String>> {
        self.agent.call(command::WantedImages {}).await
    }

    /// It never ends, and tries each image once. The kubelet finds the image at its next try.
    pub async fn keep_loading_wanted(&self, tell: impl Fn(&str)) {
        let (mut tried, mut loads) = (BTreeSet::new(), FuturesUnordered::new());
        let mut ticks = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                Some(loaded) = loads.next() => {
                    if let Err::<(), anyhow::Error>(cause) = loaded {
                        tell(&format!("for a pod, {cause:#}"));
                    }
                }
                _ = ticks.tick() => {
                    // An agent that has died is for the run's own watch to report.
                    let wanted = self.wanted().await.unwrap_or_default();
                    let new = wanted.into_iter().filter(|image| tried.insert(image.clone()));
                    loads.extend(new.map(async |image| self.load(&image).await));
                }
            }
        }
    }

    async fn import(&self, image: &str) -> Result<()> {
        let name = name_in_nodes(image);
        // The name of one of our own images stands for its contents, so a node that has the name has the image.
        if self.is_component(image) && self.preloaded().await?.contains(&name) {
            return Ok(());
        }
        // No lab needs it to start.
        if image == self.recipe.image(Component::Haproxytech) {
            obtain(&self.recipe.source, Component::Haproxytech, &self.recipe.cluster).await?;
        }
        pull_if_absent(image).await?;
        if name != image {
            cli(["tag", "--", image, &name]).run().await?;
        }
        let scratch = tempfile::tempdir_in(self.folder.path())?;
        let archive = scratch.path().join("image.tar");
        cli(["save", "--output"]).args([&archive]).args(["--", &name]).within(LONG).run().await?;
        // `kind load` imports all platforms. With containerd's image store, an archive names all and holds only one.
        let platform =
            cli(["image", "inspect", "--format=--platform={{.Os}}/{{.Architecture}}", "--", image]).run().await?;
        let import = async |node: &String| {
            let config = cli(["exec", node, "containerd", "config", "dump"]).run().await?;
            let snapshotter = snapshotter(&config).context("the node's containerd names no snapshotter")?;
            let command = cli(["exec", "--interactive", node, "ctr", "--namespace=k8s.io", "images", "import"]);
            let command = command.args([platform.trim(), &format!("--snapshotter={snapshotter}"), "-"]);
            command.input_file(std::fs::File::open(&archive)?).within(LONG).run().await?;
            if name != image {
                let names = [&name, image].map(|one| ImageName::parse(one).in_full());
                cli(["exec", node, "ctr", "--namespace=k8s.io", "images", "tag", "--force"]).args(names).run().await?;
            }
            anyhow::Ok(())
        };
        try_join_all(self.node_containers.iter().map(import)).await.map(drop)
    }

    /// Those that every node had when this was first asked.
    async fn preloaded(&self) -> Result<&HashSet<String>> {
        let list = async || {
            let listings = self
                .node_containers
                .iter()
                .map(|node| cli(["exec", node, "ctr", "--namespace=k8s.io", "images", "list", "--quiet"]).run());
            let listings = try_join_all(listings).await?;
            let sets = listings.iter().map(|listing| listing.lines().map(str::to_owned).collect::<HashSet<_>>());
            Ok(sets.reduce(|common, next| &common & &next).unwrap_or_default())
        };
        self.preloaded.get_or_try_init(list).await
    }

    fn is_component(&self, image: &str) -> bool {
        <Component as clap::ValueEnum>::value_variants().iter().any(|component| self.recipe.image(*component) == image)
    }
}

pub async fn is_on_host(image: &str) -> bool {
    cli(["image", "inspect", "--format={{.Id}}", "--", image]).run().await.is_ok()
}

pub(super) async fn pull_if_absent(image: &str) -> Result<()> {
    let pull = async {
        if !is_on_host(image).await {
            complain(&format!("pulling {image}"));
            cli(["pull", "--quiet", "--", image]).within(LONG).run().await?;
        }
        Ok(())
    };
    let pulled = ON_HOST.get_or(image, pull).await;
    pulled.with_context(|| {
        format!(
            "{image} cannot be pulled (if this machine cannot reach the registry, pass --mirror or --images packages)"
        )
    })
}

async fn build_tools(source: &Source, image: &str) -> Result<()> {
    if !is_on_host(image).await {
        complain(&format!("building {image}"));
        let (folder, base) =
            (RECIPES.unpack()?.join("images"), source.mirrored("docker.io/library/debian:trixie-slim"));
        let build = cli(["build", "--tag", image, "--build-arg", &format!("BASE={base}"), "--file"]);
        build.args([folder.join("tools.Dockerfile"), folder]).within(LONG).run().await?;
    }
    Ok(())
}

/// The scripts skip what is there already, and take turns with those of other processes.
async fn build_from_packages(source: &Source, component: Component, cluster: &Cluster) -> Result<()> {
    let kubernetes = format!("kubernetes={}", source.kubernetes_of(cluster).number());
    let cert_manager = format!("cert-manager={}", source.cert_manager_of(cluster).number());
    let parts = match component {
        Component::Node => vec!["programs", &cert_manager, &kubernetes],
        part if part.is_of_cert_manager() => vec![&*cert_manager],
        part if part.is_of_metallb() => vec!["metallb"],
        _ => vec!["programs"],
    };
    let chart = match component.is_of_metallb() {
        true => Some(source.chart_of_metallb()),
        false => parts.contains(&&*cert_manager).then(|| source.chart(cluster)),
    };
    let lacks_chart = matches!(chart, Some(ChartSource::Local(path)) if !path.exists());
    if !is_on_host(&source.image(component, cluster)).await || lacks_chart {
        run_script("fetch.sh", &parts).await?;
        run_script("build.sh", &[&[&*RECIPES.digest()], &parts[..]].concat()).await?;
    }
    Ok(())
}

async fn build_haproxytech(source: &Source, cluster: &Cluster) -> Result<()> {
    let [base, image] = [Component::Tools, Component::Haproxytech].map(|part| source.image(part, cluster));
    if is_on_host(&image).await {
        return Ok(());
    }
    build_from_packages(source, Component::Tools, cluster).await?;
    let (folder, recipes) = (HAPROXYTECH_RECIPE.unpack()?.join("haproxytech"), RECIPES.unpack()?);
    let script = |name: &str| {
        let script = Program::new("bash").args([folder.join(name), cache(), recipes.clone()]);
        script.args([HAPROXYTECH_VERSION]).showing_progress().within(LONG)
    };
    script("fetch.sh").run().await?;
    script("build.sh").args([base, image]).run().await.map(drop)
}

/// One of `ci/images/`.
pub(super) async fn run_script(name: &str, args: &[&str]) -> Result<()> {
    let script = Program::new("bash").args([RECIPES.unpack()?.join("images").join(name), cache()]);
    script.args(args).showing_progress().within(LONG).run().await.map(drop)
}

/// The one that pods use, from containerd's configuration. On ZFS, kind's nodes do not use the default.
fn snapshotter(config: &str) -> Option<&str> {
    let values = config.lines().filter_map(|line| line.trim().strip_prefix("snapshotter = "));
    values.map(|value| value.trim_matches(['"', '\''])).find(|name| !name.is_empty())
}

/// The images that this process has found on the host, or put there.
static ON_HOST: LazyLock<OncePerKey<()>> = LazyLock::new(OncePerKey::default);

const LONG: Duration = Duration::from_mins(45);

#[cfg(test)]
mod tests {
    #[test]
    fn the_snapshotter_is_read_from_both_versions_of_the_configuration() {
        let second = "  disable_snapshot_annotations = true\n  snapshotter = \"native\"\n    snapshotter = \"\"\n";
        let third = "    snapshotter = ''\n  snapshotter = 'fuse-overlayfs'\n";
        assert_eq!([second, third, ""].map(super::snapshotter), [Some("native"), Some("fuse-overlayfs"), None]);
    }
}
