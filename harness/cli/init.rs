//! `lblab init`: a suite to start from, as an example, or for a user's chart or cluster.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::json;

use super::authoring::schema;
use super::editor;
use super::exit::Exit;
use super::renders::ExitOnSignal;
use super::repository_files::{RepositoryFile, SuitePlace};
use super::survey::Survey;
use crate::cloud::stand_in::image::Replacements;
use crate::lab::topology::{Chart, Repository, Topology, Variables};
use crate::objects::names::is_label;
use crate::objects::{Inventory, Manifest, Set, Subject};
use crate::provider::Provider;
use crate::run::rehearsal::node_subnet_for;
use crate::run::steps::Vocabulary;
use crate::source::{Access, RenderContext, chart_name, inventory_of};
use crate::support::Problem;
use crate::support::output::say;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["chart", "cluster"]))]
pub struct Init {
    folder: PathBuf,
    /// Write the suite for this cluster of a repository, as `lblab check` reads it. Nothing is copied
    #[arg(long, value_name = "PATH")]
    cluster: Option<PathBuf>,
    /// Download the cluster's remote charts, dependencies and bases
    #[arg(long, requires = "cluster", conflicts_with = "chart")]
    fetch: bool,
    /// Write the suite for this chart: a folder, an archive or an oci:// address. Default: an example
    #[arg(long, value_name = "PATH", requires = "provider")]
    chart: Option<String>,
    /// A values file, which the suite uses where it is. A later one wins
    #[arg(long = "values", short = 'f', value_name = "FILE", requires = "chart", conflicts_with = "cluster")]
    values_files: Vec<PathBuf>,
    /// The cloud that the chart runs in. A cluster may name its own
    #[arg(long, requires = "source")]
    provider: Option<Provider>,
    /// Default: the chart's name
    #[arg(long, value_name = "NAME", requires = "chart", conflicts_with = "cluster", value_parser = label)]
    release: Option<String>,
    /// Default: the release's name if the chart has a ClusterRoleBinding, or else each scenario's own
    #[arg(long, requires = "chart", conflicts_with = "cluster", value_parser = label)]
    namespace: Option<String>,
    /// Run one image in the place of another, such as traefik='${lab.image.traefik}'
    #[arg(long = "replace-image", value_name = "FROM=TO", requires = "source", value_parser = replacement)]
    replacements: Vec<(String, String)>,
}

type Files = Vec<(String, String)>;

/// What differs between the kinds of suite.
struct Scaffold {
    /// Of its feature and its topology.
    name: String,
    files: Files,
}

impl Init {
    /// Writes nothing if any file of the suite is there already. The workflow and the editor's files belong to the
    /// whole repository, so one that exists is kept.
    pub fn run(self, vocabulary: &Vocabulary) -> Result<Exit> {
        let signals = ExitOnSignal::listen()?;
        let Scaffold { name, mut files } = match (&self.chart, &self.cluster) {
            (Some(chart), _) => signals.unless_signalled(self.for_chart(chart))?,
            (_, Some(cluster)) => signals.unless_signalled(self.for_cluster(cluster))?,
            (None, None) => Scaffold {
                name: "shop".to_owned(),
                files: vec![
                    ("features/shop.feature".to_owned(), include_str!("scaffold/shop.feature").to_owned()),
                    ("scenarios/shop.yaml".to_owned(), include_str!("scaffold/shop.yaml").to_owned()),
                ],
            },
        };
        files.extend([
            ("README.md".to_owned(), include_str!("scaffold/README.md").to_owned()),
            ("topology.schema.json".to_owned(), schema()?),
            ("features/lblab.ts".to_owned(), editor::typescript(&vocabulary.steps) + "\n"),
        ]);
        if let Some((path, cause)) = files.iter().find_map(|(name, _)| obstacle(&self.folder, name)) {
            let problem = Problem::new(path.display(), format!("{cause}, so nothing was written"));
            bail!(problem.hint("name a new folder".to_owned()));
        }
        files.iter().try_for_each(|(name, contents)| write(&self.folder.join(name), contents))?;
        self.write_repository_files(&format!("scenarios/{name}.yaml"))?;
        if self.chart.is_none() && self.cluster.is_none() {
            say("The suite and its workflow test only an example. To test your own system, use --cluster or --chart.");
        }
        say(format!("next: lblab run {}", shlex::try_quote(&self.folder.to_string_lossy())?));
        Ok(Exit::Passed)
    }

    fn write_repository_files(&self, topology: &str) -> Result<()> {
        let place = SuitePlace::of(&self.folder)?;
        let top = relative(&place.top, Path::new("."))?;
        // `init` itself has downloaded whatever a chart needs.
        for RepositoryFile { name, contents, advice } in place.files(topology, self.fetch || self.chart.is_some()) {
            let path = top.join(&name);
            match obstacle(&top, &name) {
                None => write(&path, &contents)?,
                Some(_) if std::fs::read_to_string(&path).is_ok_and(|there| there == contents) => {}
                Some((taken, cause)) => say(format!("kept {}, which {cause}; {advice}", taken.display())),
            }
        }
        let inputs = self.chart.iter().map(PathBuf::from).chain(self.cluster.clone()).chain(self.values_files.clone());
        for input in inputs.filter(|input| input.canonicalize().is_ok_and(|path| !path.starts_with(&place.top))) {
            say(format!("the workflow will not find {}, which is not in the suite's Git repository", input.display()));
        }
        Ok(())
    }

    fn for_chart(&self, source: &str) -> Result<Scaffold> {
        which::which("helm").context("helm is not on the PATH; `lblab doctor` says how to get it")?;
        let bad_input = |cause: anyhow::Error| Problem::from_error(source, cause);
        let provider = self.provider.context("--chart needs --provider")?;
        if provider == Provider::Baremetal {
            return Err(Problem::new(
                "--provider",
                "baremetal has no LoadBalancer Services; `lblab topologies baremetal/vips` is a start",
            )
            .into());
        }
        if provider == Provider::Metallb {
            let cause =
                "MetalLB needs pools, which no chart of an ingress has; `lblab topologies metallb/layer2` is a start";
            return Err(Problem::new("--provider", cause).into());
        }
        let (mut chart, inventory) = self.render(source).map_err(bad_input)?;
        let survey = Survey::of(&inventory, provider, Variables::sample().namespace()).map_err(bad_input)?;
        inventory.gaps.iter().for_each(|gap| say(gap.to_string()));
        survey.findings().into_iter().for_each(say);

        let scenarios = self.folder.join("scenarios");
        std::fs::create_dir_all(&scenarios).map_err(|error| unwritable(&scenarios, &error))?;
        if !chart.is_remote() {
            chart.chart = relative(Path::new(source), &scenarios)?.display().to_string();
        }
        chart.values_files = chart.values_files.iter().map(|file| relative(file, &scenarios)).collect::<Result<_>>()?;
        let replacements: Replacements = self.replacements.iter().cloned().collect();
        let facts = json!({"name": chart.release, "chart": chart, "provider": provider, "replacements": replacements, "found": survey});

        let release = &chart.release;
        let mut templates = vec![
            (format!("features/{release}.feature"), include_str!("scaffold/chart.feature.jinja")),
            (format!("scenarios/{release}.yaml"), include_str!("scaffold/chart.yaml.jinja")),
            (format!("scenarios/{release}-next.yaml"), include_str!("scaffold/next-values.yaml")),
        ];
        if !survey.missing_issuers.is_empty() {
            templates.push((format!("scenarios/{release}-issuers.yaml"), include_str!("scaffold/issuers.yaml.jinja")));
        }
        Ok(Scaffold { name: release.clone(), files: fill(templates, &facts)? })
    }

    fn for_cluster(&self, path: &Path) -> Result<Scaffold> {
        let repository = Repository { path: path.to_owned(), fetch: self.fetch, ..Repository::default() };
        let mut topology = Topology { provider: self.provider, repository: Some(repository), ..Topology::default() };
        let bad_input = |cause: anyhow::Error| Problem::from_error(path.display(), cause);
        topology.read_edge().and_then(|()| topology.ensure_edge_is_whole()).map_err(bad_input)?;
        let (edge, provider) = topology.edge.as_ref().zip(topology.completed().provider).context("no edge was read")?;
        let members = Set { name: None, members: edge.members().cloned().map(Arc::new).collect() };
        let survey = Survey::of(&Inventory::new(vec![members], Vec::new()), provider, Variables::sample().namespace());
        // A cluster that lacks an issuer must fail.
        let survey = survey.map_err(bad_input)?.without_own_issuers();
        survey.findings().into_iter().chain(edge.notes.clone()).for_each(say);

        let scenarios = self.folder.join("scenarios");
        std::fs::create_dir_all(&scenarios).map_err(|error| unwritable(&scenarios, &error))?;
        let folder = path.canonicalize()?.file_stem().map(|name| name.to_string_lossy().to_lowercase());
        let name = folder.filter(|name| is_label(name)).unwrap_or("cluster".to_owned());
        let nodes = node_subnet_for(&[&edge.sites], &topology.cluster).map(|(subnet, _)| subnet);
        let facts = json!({
            "name": name, "path": relative(path, &scenarios)?, "fetch": self.fetch, "nodes": nodes, "found": survey,
            "provider": provider, "names_provider": self.provider.is_some(),
            "replacements": Replacements::from_iter(self.replacements.clone()),
        });
        let templates = vec![
            (format!("features/{name}.feature"), include_str!("scaffold/chart.feature.jinja")),
            (format!("scenarios/{name}.yaml"), include_str!("scaffold/cluster.yaml.jinja")),
        ];
        Ok(Scaffold { name, files: fill(templates, &facts)? })
    }

    fn render(&self, source: &str) -> Result<(Chart, Inventory)> {
        let (namespace, values_files) = (self.namespace.clone(), self.values_files.clone());
        let mut chart = Chart { namespace, values_files, ..Chart::new(String::new(), source.to_owned()) };
        anyhow::ensure!(chart.is_remote() || Path::new(source).exists(), "there is no such folder or archive");
        let mut context = RenderContext::new(Access::Trusted);
        chart.release = match &self.release {
            Some(name) => name.clone(),
            None => label(&chart_name(&chart.locate(&mut context)?, &mut context)?)
                .context("name the release with --release")?,
        };
        let document = Arc::new(Manifest::rendered(source, json!({})));
        let mut objects = chart.render(&Variables::sample(), (&document, &[]), &mut context)?;
        // Without such rights a controller serves only its own namespace, so lblab's routes must be in the same.
        if chart.namespace.is_none() && objects.iter().any(|one| one.kind() == "ClusterRoleBinding") {
            chart.namespace = Some(chart.release.clone());
            objects = chart.render(&Variables::sample(), (&document, &[]), &mut context)?;
        }
        let inventory = inventory_of(objects, context);
        // A lab could install neither a chart that lacks a dependency, nor an object that is malformed.
        let is_fatal = |subject: Subject| matches!(subject, Subject::Chart | Subject::Damaged | Subject::Object);
        if let Some(gap) = inventory.gaps.iter().find(|gap| is_fatal(gap.subject)) {
            bail!("{gap}");
        }
        Ok((chart, inventory))
    }
}

/// What keeps a file from being written, and why. A link could lead anywhere, also one that leads to nothing yet.
fn obstacle(folder: &Path, name: &str) -> Option<(PathBuf, &'static str)> {
    let parts = Path::new(name).ancestors().filter(|part| *part != Path::new(""));
    let paths: Vec<PathBuf> = parts.map(|part| folder.join(part)).collect();
    let link = paths.iter().find(|path| path.is_symlink()).map(|link| (link.clone(), "is a link"));
    let above = paths.iter().skip(1).find(|path| path.is_file()).map(|file| (file.clone(), "is no folder"));
    let file = Some(folder.join(name)).filter(|path| path.exists());
    link.or(above).or(file.map(|file| (file, "exists already")))
}

fn write(path: &Path, contents: &str) -> Result<(), Problem> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::File::create_new(path)?.write_all(contents.as_bytes()))
        .map_err(|error| unwritable(path, &error))?;
    say(format!("wrote {}", path.display()));
    Ok(())
}

fn fill(templates: Vec<(String, &str)>, facts: &serde_json::Value) -> Result<Files> {
    let fill = |(name, template): (String, &str)| {
        Ok((name, Environment::new().render_str(template, Serde(facts))?.trim_end().to_owned() + "\n"))
    };
    templates.into_iter().map(fill).collect()
}

/// So that the suite works wherever the repository is checked out.
fn relative(path: &Path, to: &Path) -> Result<PathBuf> {
    pathdiff::diff_paths(path.canonicalize()?, to.canonicalize()?).context("no relative path leads there")
}

fn unwritable(path: &Path, error: &std::io::Error) -> Problem {
    Problem::new(path.display(), format!("cannot be written: {error}"))
}

fn label(name: &str) -> Result<String> {
    anyhow::ensure!(is_label(name), "`{name}` must be lowercase letters, digits and inner hyphens");
    Ok(name.to_owned())
}

pub(super) fn replacement(pair: &str) -> Result<(String, String)> {
    let (from, to) =
        pair.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty()).context("write FROM=TO")?;
    Variables::sample().expand(to).map_err(anyhow::Error::msg)?;
    Ok((from.to_owned(), to.to_owned()))
}
