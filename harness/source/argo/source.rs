//! One source of an Application, and the tool that renders it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::objects::{Edit, Manifest};
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::fields::is_unset;
use crate::source::paths::{identity, is_chart};
use crate::source::remote::Remote;
use crate::source::{files, kustomize};
use crate::support::json::{scalar, text};

pub struct Source {
    pub application: Arc<Manifest>,
    /// Where in the Application it is.
    at: Vec<String>,
}

pub enum Tool {
    Helm,
    Kustomize,
    Directory,
    Plugin,
}

impl Source {
    pub fn all_of(application: &Arc<Manifest>) -> Vec<Self> {
        let at = |path: &[&str]| Self {
            application: application.clone(),
            at: path.iter().map(|key| (*key).to_owned()).collect(),
        };
        match application.object["spec"]["sources"].as_array().filter(|sources| !sources.is_empty()) {
            Some(sources) => {
                (0..sources.len()).map(|position| at(&["spec", "sources", &position.to_string()])).collect()
            }
            None => vec![at(&["spec", "source"])],
        }
    }

    pub fn value(&self) -> &Value {
        self.application.at(&self.path(&[])).unwrap_or(&Value::Null)
    }

    /// The path in the Application of one of the source's fields.
    pub fn path<'s>(&'s self, below: &[&'s str]) -> Vec<&'s str> {
        self.at.iter().map(String::as_str).chain(below.iter().copied()).collect()
    }

    /// Argo CD writes a registry without its scheme.
    pub fn remote_chart(&self) -> Option<Remote> {
        let (url, name) = (text(&self.value()["repoURL"]), text(&self.value()["chart"]));
        let repository = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
        let version = scalar(&self.value()["targetRevision"]);
        match version {
            _ if name.is_empty() && !url.starts_with("oci://") => None,
            Some(digest) if digest.starts_with("sha256:") => {
                Some(Remote { repository: format!("{repository}@{digest}"), name: name.to_owned(), version: None })
            }
            version => Some(Remote { repository, name: name.to_owned(), version }),
        }
    }

    /// With the `.argocd-source.yaml` files of its folder, which win over the Application.
    pub fn with_overrides(mut self, folder: &Path, context: &mut RenderContext) -> Result<Self, RenderError> {
        for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", self.application.name())] {
            let path = folder.join(name);
            let documents = if path.is_file() { files::read_shown(&path, &context.access)? } else { Vec::new() };
            let Some(overrides) = documents.into_iter().next().map(Arc::new) else { continue };
            context.used.insert(identity(&path));
            let (mut changed, mut edits) = (self.application.object.clone(), Vec::new());
            let source = changed.pointer_mut(&format!("/{}", self.at.join("/"))).expect("the source is there");
            let tools = overrides.object.as_object().into_iter().flatten();
            for (tool, options) in tools.filter(|(key, _)| !LOCATION.contains(&key.as_str())) {
                json_patch::merge(source, &serde_json::json!({tool: options}));
                let options = options.as_object().into_iter().flatten();
                edits.extend(options.map(|(key, _)| Edit::new(&self.path(&[tool, key]), &overrides, &[tool, key])));
            }
            self.application = Arc::new((*self.application).clone().edited(changed, edits));
        }
        Ok(self)
    }

    /// The options of a tool choose it. Without any, the folder's files do.
    pub fn tool(&self, folder: &Path) -> Tool {
        let has = |options: &str| !is_unset(&self.value()[options]);
        match () {
            () if self.value()["plugin"].is_object() => Tool::Plugin,
            () if has("helm") => Tool::Helm,
            () if has("kustomize") => Tool::Kustomize,
            () if has("directory") => Tool::Directory,
            () if kustomize::file_in(folder).is_some() => Tool::Kustomize,
            () if is_chart(folder) => Tool::Helm,
            () => Tool::Directory,
        }
    }

    /// Fills in the variables that Argo CD gives a build. One that lblab cannot know stays, as `${NAME}`.
    pub fn with_build_variables(&self, value: &str) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\$|\$(\w+)|\$\{(\w+)\}").expect("it is a constant"));
        let fill = |found: &Captures<'_>| {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else { return "$".to_owned() };
            let known = match name {
                "ARGOCD_APP_NAME" => Some(self.application.name()),
                "ARGOCD_APP_NAMESPACE" => self.application.text("/spec/destination/namespace"),
                "ARGOCD_APP_SOURCE_PATH" => self.value()["path"].as_str(),
                _ => None,
            };
            known.map_or_else(|| format!("${{{name}}}"), str::to_owned)
        };
        VARIABLE.replace_all(value, fill).into_owned()
    }
}

/// A file cannot move the source that it belongs to.
const LOCATION: [&str; 4] = ["repoURL", "path", "chart", "targetRevision"];
