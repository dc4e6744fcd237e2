//! What is rehearsed, and the steps with which a feature names it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use ipnet::Ipv4Net;
use serde_json::{Value, json};

use crate::check::Front;
use crate::cloud::stand_in::image::Replacements;
use crate::lab::topology::{Ingress, Library, Repository, Topology};
use crate::provider::Provider;
use crate::run::quoted::quote;
use crate::support::{Text, setting, yaml};

#[derive(Clone)]
pub struct Subject {
    source: Source,
    pub settings: Settings,
}

#[derive(Clone)]
enum Source {
    Cluster {
        path: PathBuf,
        destination: Option<String>,
    },
    /// With what the file says.
    File(PathBuf, Value),
}

/// What is laid over the topology.
#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    pub provider: Option<Provider>,
    pub fetch: bool,
    pub workers: Option<u8>,
    pub node_subnet: Option<Ipv4Net>,
    pub pod_subnet: Option<Ipv4Net>,
    pub replacements: Replacements,
    /// A balancer is internal, so its client is a machine in the nodes' network.
    pub has_client_machine: bool,
    /// The one that DNS leads to, where several serve a host.
    pub ingress: Option<Front>,
}

impl Subject {
    pub fn file(path: &Path, settings: Settings) -> Result<Self> {
        Ok(Self { source: Source::File(path.to_owned(), yaml::parse(&Text::read(path, 1)?)?), settings })
    }

    /// Each cluster at a path of the working tree.
    pub fn clusters(path: &Path, settings: &Settings) -> Result<Vec<Self>> {
        let whole = Repository { path: path.to_owned(), fetch: settings.fetch, ..Repository::default() };
        let clusters = whole.clusters(whole.access()?)?;
        let subject = |path: &Path, destination: Option<&str>| Self {
            source: Source::Cluster { path: path.to_owned(), destination: destination.map(str::to_owned) },
            settings: settings.clone(),
        };
        let of = |cluster: &crate::objects::Inventory| {
            let folder =
                cluster.name.as_deref().map(|name| name.rsplit(" (from ").next().unwrap_or(name).trim_end_matches(')'));
            let own = folder.map(Path::new).filter(|own| clusters.len() > 1 && own.exists());
            subject(own.unwrap_or(path), Repository::destination_of(cluster))
        };
        Ok(if clusters.is_empty() { vec![subject(path, None)] } else { clusters.iter().map(of).collect() })
    }

    pub fn name(&self) -> String {
        match &self.source {
            Source::Cluster { path, destination: Some(destination) } => {
                format!("{destination} (from {})", path.display())
            }
            Source::Cluster { path, .. } | Source::File(path, _) => path.display().to_string(),
        }
    }

    /// What its steps give, in the working tree. Its edge is not read yet.
    pub fn topology(&self, library: &Library) -> Result<Topology> {
        let Source::File(path, _) = &self.source else {
            return library.locate(&Text::new(self.name(), &self.document()?), None);
        };
        let mut topology = library.locate(&Text::read(path, 1)?, Some(path))?;
        for (key, value) in self.rows() {
            topology.set(key, &value.to_string()).map_err(|cause| anyhow!(cause))?;
        }
        Ok(topology)
    }

    /// In Gherkin, without indentation.
    pub fn steps(&self) -> Result<String> {
        let Source::File(path, _) = &self.source else {
            let lines: String = self.document()?.lines().map(|line| format!("  {line}\n")).collect();
            return Ok(format!("Given this topology:\n  \"\"\"\n{lines}  \"\"\""));
        };
        let cell = |value: &Value| value.to_string().replace('\\', "\\\\").replace('|', "\\|");
        let rows: String = self.rows().iter().map(|(key, value)| format!("\n  | {key} | {} |", cell(value))).collect();
        let settings = if rows.is_empty() { rows } else { format!("\nAnd the topology has the settings:{rows}") };
        Ok(format!("Given the topology in the file {}{settings}", quote(&path.display().to_string())))
    }

    /// JSON is YAML, and keeps a user's text as text.
    fn document(&self) -> Result<String> {
        let mut whole = json!({});
        self.rows().into_iter().try_for_each(|(key, value)| setting::set(&mut whole, key, value))?;
        let fields = whole.as_object().into_iter().flatten();
        Ok(fields.map(|(key, value)| format!("{key}: {value}\n")).collect())
    }

    fn rows(&self) -> Vec<(&'static str, Value)> {
        let (settings, nothing) = (&self.settings, Value::Null);
        let (written, path, destination) = match &self.source {
            Source::Cluster { path, destination } => (&nothing, Some(path), destination.as_ref()),
            Source::File(_, written) => (written, None, None),
        };
        let has_repository = path.is_some() || !written["repository"].is_null();
        let mut replacements = written["replaceImages"].clone();
        json_patch::merge(&mut replacements, &json!(settings.replacements));
        let ingress = settings.ingress.as_ref().map(|front| {
            let Ingress { name, namespace, class, gateway, .. } = Ingress::of_front(front);
            json!({"kind": "own", "name": name, "namespace": namespace, "class": class, "gateway": gateway})
        });
        let rows = [
            ("repository.path", json!(path)),
            ("repository.destination", json!(destination)),
            ("repository.fetch", json!((settings.fetch && has_repository).then_some(true))),
            ("provider", json!(settings.provider)),
            ("cluster.workers", json!(settings.workers.or(written["cluster"]["workers"].is_null().then_some(WORKERS)))),
            ("cluster.nodeSubnet", json!(settings.node_subnet)),
            ("cluster.podSubnet", json!(settings.pod_subnet)),
            ("ingress", json!(ingress)),
            ("machines.client", json!(settings.has_client_machine.then(|| json!({"runs": "nothing"})))),
            ("replaceImages", json!((!settings.replacements.is_empty()).then_some(replacements))),
        ];
        rows.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }
}

/// With two replicas, one node then has no pod of the ingress, as in most clusters.
const WORKERS: u8 = 3;
