//! `lblab init`: a suite to start from, as an example or for a user's chart.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::json;

use super::authoring::schema;
use super::exit::Exit;
use super::survey::Survey;
use crate::cloud::stand_in::image::Replacements;
use crate::lab::helm::{self, Archive};
use crate::lab::topology::{Chart, Variables};
use crate::objects::names::is_label;
use crate::objects::{Inventory, Manifest, Set};
use crate::provider::Provider;
use crate::support::Problem;
use crate::support::output::say;

#[derive(clap::Args)]
pub struct Init {
    folder: PathBuf,
    /// Write the suite for this chart: a folder, an archive or an oci:// address. Default: an example
    #[arg(long, value_name = "PATH", requires = "provider")]
    chart: Option<String>,
    /// A values file, which the suite uses where it is. A later one wins
    #[arg(long = "values", short = 'f', value_name = "FILE", requires = "chart")]
    values_files: Vec<PathBuf>,
    /// The cloud that the chart runs in
    #[arg(long, requires = "chart")]
    provider: Option<Provider>,
    /// Default: the chart's name
    #[arg(long, value_name = "NAME", requires = "chart", value_parser = label)]
    release: Option<String>,
    /// Default: the release's name if the chart has a ClusterRoleBinding, or else each scenario's own
    #[arg(long, requires = "chart", value_parser = label)]
    namespace: Option<String>,
    /// Run one image in the place of another, such as traefik='${lab.image.traefik}'
    #[arg(long = "replace-image", value_name = "FROM=TO", requires = "chart", value_parser = replacement)]
    replacements: Vec<(String, String)>,
}

type Files = Vec<(String, String)>;

impl Init {
    /// Writes nothing if any of its files is there already.
    pub async fn run(self) -> Result<Exit> {
        let mut files = match &self.chart {
            Some(chart) => self.for_chart(chart).await?,
            None => vec![
                ("features/shop.feature".to_owned(), include_str!("scaffold/shop.feature").to_owned()),
                ("scenarios/shop.yaml".to_owned(), include_str!("scaffold/shop.yaml").to_owned()),
            ],
        };
        files.extend([
            ("README.md".to_owned(), include_str!("scaffold/README.md").to_owned()),
            ("topology.schema.json".to_owned(), schema()?),
            (".github/workflows/lblab.yml".to_owned(), include_str!("scaffold/workflow.yml").to_owned()),
        ]);
        if let Some(path) = files.iter().map(|(name, _)| self.folder.join(name)).find(|path| path.exists()) {
            let problem = Problem::new(path.display(), "exists already, so nothing was written");
            return Err(problem.hint("name a new folder".to_owned()).into());
        }
        for (name, contents) in files {
            let path = self.folder.join(name);
            let written = std::fs::create_dir_all(path.parent().unwrap_or(&self.folder));
            written.and_then(|()| std::fs::write(&path, contents)).map_err(|error| unwritable(&path, &error))?;
            say(format!("wrote {}", path.display()));
        }
        say(format!("next: lblab run {}", self.folder.display()));
        Ok(Exit::Passed)
    }

    async fn for_chart(&self, source: &str) -> Result<Files> {
        which::which("helm").context("helm is not on the PATH; `lblab doctor` says how to get it")?;
        let bad_input = |cause: anyhow::Error| match cause.downcast::<Problem>() {
            Ok(problem) => problem,
            Err(cause) => Problem::new(source, format!("{cause:#}")),
        };
        if self.provider == Some(Provider::Baremetal) {
            return Err(Problem::new(
                "--provider",
                "baremetal has no LoadBalancer Services; `lblab topologies baremetal/vips` is a start",
            )
            .into());
        }
        if self.provider == Some(Provider::Metallb) {
            let cause =
                "MetalLB needs pools, which no chart of an ingress has; `lblab topologies metallb/layer2` is a start";
            return Err(Problem::new("--provider", cause).into());
        }
        let (mut chart, objects) = self.render(source).await.map_err(bad_input)?;
        let survey = Survey::of(&Inventory::new(vec![Set::of(objects)], Vec::new()), Variables::sample().namespace())
            .map_err(bad_input)?;
        survey.findings().into_iter().for_each(say);

        let scenarios = self.folder.join("scenarios");
        std::fs::create_dir_all(&scenarios).map_err(|error| unwritable(&scenarios, &error))?;
        if !chart.is_remote() {
            chart.chart = relative(Path::new(source), &scenarios)?.display().to_string();
        }
        chart.values_files = chart.values_files.iter().map(|file| relative(file, &scenarios)).collect::<Result<_>>()?;
        let replacements: Replacements = self.replacements.iter().cloned().collect();
        let facts = json!({"chart": chart, "provider": self.provider, "replacements": replacements, "found": survey});

        let release = &chart.release;
        let mut templates = vec![
            (format!("features/{release}.feature"), include_str!("scaffold/chart.feature.jinja")),
            (format!("scenarios/{release}.yaml"), include_str!("scaffold/chart.yaml.jinja")),
            (format!("scenarios/{release}-next.yaml"), include_str!("scaffold/next-values.yaml")),
        ];
        if !survey.missing_issuers.is_empty() {
            templates.push((format!("scenarios/{release}-issuers.yaml"), include_str!("scaffold/issuers.yaml.jinja")));
        }
        let fill = |(name, template): (String, &str)| {
            Ok((name, Environment::new().render_str(template, Serde(&facts))?.trim_end().to_owned() + "\n"))
        };
        templates.into_iter().map(fill).collect()
    }

    async fn render(&self, source: &str) -> Result<(Chart, Vec<Manifest>)> {
        let (repository, version, values) = Default::default();
        let (release, namespace, values_files) = (String::new(), self.namespace.clone(), self.values_files.clone());
        let mut chart =
            Chart { release, namespace, chart: source.to_owned(), repository, version, values_files, values };
        anyhow::ensure!(chart.is_remote() || Path::new(source).exists(), "there is no such folder or archive");
        chart.release = match &self.release {
            Some(name) => name.clone(),
            None => label(&Archive::of(&chart).await?.name().await?).context("name the release with --release")?,
        };
        let mut objects = helm::template(&chart, &Variables::sample()).await?;
        // Without such rights a controller serves only its own namespace, so lblab's routes must be in the same.
        if chart.namespace.is_none() && objects.iter().any(|one| one.kind() == "ClusterRoleBinding") {
            chart.namespace = Some(chart.release.clone());
            objects = helm::template(&chart, &Variables::sample()).await?;
        }
        Ok((chart, objects))
    }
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

fn replacement(pair: &str) -> Result<(String, String)> {
    let (from, to) =
        pair.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty()).context("write FROM=TO")?;
    Variables::sample().expand(to).map_err(anyhow::Error::msg)?;
    Ok((from.to_owned(), to.to_owned()))
}
