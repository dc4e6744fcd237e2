//! The kinds of object that have others deployed, and how each is rendered.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::application_set::{self, GeneratorInput};
use super::argo::application;
use super::checkout::{self, GitPath};
use super::context::RenderContext;
use super::error::RenderError;
use super::flux::{helm_release, kustomization, variables};
use super::known::{Known, Scope};
use super::paths::identity;
use super::{fields, k3s};
use crate::objects::{Gap, Manifest, Subject, edge};
use crate::support::json::{is_placeholder, text};

#[derive(Clone)]
pub struct Release {
    pub kind: Kind,
    pub object: Arc<Manifest>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Kustomization,
    Application,
    ApplicationSet,
    HelmRelease,
    HelmChart,
    HelmChartConfig,
    /// lblab does not render it.
    Other,
}

impl Release {
    pub fn of(object: &Arc<Manifest>) -> Option<Self> {
        let kind = match (object.group(), object.kind()) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Kind::Kustomization,
            ("fluxcd.controlplane.io", "FluxInstance") => {
                return Self::of(&Arc::new(kustomization::of_instance(object)?));
            }
            ("argoproj.io", "Application") => Kind::Application,
            ("argoproj.io", "ApplicationSet") => Kind::ApplicationSet,
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Kind::HelmRelease,
            ("helm.cattle.io", "HelmChart") => Kind::HelmChart,
            ("helm.cattle.io", "HelmChartConfig") => Kind::HelmChartConfig,
            ("fluxcd.controlplane.io", "ResourceSet") => Kind::Other,
            _ => return None,
        };
        Some(Self { kind, object: object.clone() })
    }

    /// Whether it is one of those that a cluster starts from.
    pub fn may_be_entry_point(&self) -> bool {
        matches!(self.kind, Kind::Kustomization | Kind::Application | Kind::ApplicationSet)
    }

    /// Whether it may deploy the folders or charts of this repository.
    pub fn may_read_the_repository(&self) -> bool {
        self.may_be_entry_point() || helm_release::has_local_chart(&self.object)
    }

    /// The folders of Git repositories that it deploys, as far as it spells them out.
    pub fn git_paths<'a>(&'a self, scope: &Scope<'a>) -> Vec<GitPath<'a>> {
        match self.kind {
            Kind::Kustomization => vec![kustomization::git_path(&self.object, scope)],
            Kind::Application => application::git_paths(&self.object),
            _ => Vec::new(),
        }
    }

    /// Those of them that this checkout has, but for its top.
    pub fn folders(&self, scope: &Scope<'_>, context: &RenderContext) -> Vec<PathBuf> {
        let find = |wanted: GitPath<'_>| wanted.find(&self.object, Path::is_dir, &context.access).ok()?;
        let paths = self.git_paths(scope).into_iter().filter(|wanted| !checkout::is_top(wanted.path));
        paths.filter_map(find).map(|folder| identity(&folder)).collect()
    }

    /// The cluster that it deploys to. `None` for the one that it is in.
    pub fn destination(&self, known: &Known) -> Option<String> {
        let reference = |kind: &str| self.object.text(&format!("/spec/kubeConfig/{kind}/name")).map(str::to_owned);
        match self.kind {
            Kind::Application => application::destination(&self.object, known),
            _ => reference("secretRef").or_else(|| reference("configMapRef")),
        }
    }

    /// A Kustomization's objects still have their variables, until [`Self::finish`].
    pub fn render(&self, scope: &Scope<'_>, context: &mut RenderContext) -> Vec<Manifest> {
        let object = &self.object;
        self.attempt(context, |context| match self.kind {
            Kind::Kustomization => kustomization::build(object, scope, context),
            Kind::Application => Ok(application::render(object, scope, context)),
            Kind::ApplicationSet => self.generate(scope, context),
            Kind::HelmRelease => helm_release::render(object, scope, context),
            Kind::HelmChart => k3s::render(object, scope, context),
            Kind::HelmChartConfig => k3s::ensure_has_chart(object, scope, context).map(|()| Vec::new()),
            Kind::Other => {
                self.add_clues_of_spec(context);
                Err(RenderError::MissingInput(format!("lblab does not render the kind {}", object.kind())))
            }
        })
    }

    /// The kinds of the objects that it needs for [`Self::finish`], and that the cluster does not have yet.
    pub fn missing_sources(&self, scope: &Scope<'_>) -> Vec<&str> {
        variables::missing_sources(&self.object, scope)
    }

    pub fn finish(&self, objects: Vec<Manifest>, scope: &Scope<'_>, context: &mut RenderContext) -> Vec<Manifest> {
        match self.kind {
            Kind::Kustomization => {
                self.attempt(context, |context| kustomization::finish(&self.object, objects, scope, context))
            }
            _ => objects,
        }
    }

    /// Whether it is the other one again, as when a folder holds the release that deploys it. The name alone does not
    /// tell: a chart often gives the release inside it the name of its own.
    pub fn repeats(&self, other: &Self) -> bool {
        let has_same = |pointer: &str| self.object.object.pointer(pointer) == other.object.object.pointer(pointer);
        let is_same = match self.kind {
            Kind::Kustomization => has_same("/spec/path") && has_same("/spec/kubeConfig"),
            _ => has_same("/spec"),
        };
        self.kind == other.kind && self.object.name() == other.object.name() && is_same
    }

    fn attempt(
        &self,
        context: &mut RenderContext,
        read: impl FnOnce(&mut RenderContext) -> Result<Vec<Manifest>, RenderError>,
    ) -> Vec<Manifest> {
        context.attempt(|| Gap::object(Subject::Release, &self.object, ""), read).unwrap_or_default()
    }

    fn generate(&self, scope: &Scope<'_>, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
        self.add_clues_of_spec(context);
        let access = context.access.clone();
        let checkout = |url: &str| {
            let is_here = scope.checkout.has(GitPath::new(Some(url), "generators"));
            is_here.then(|| checkout::top(&self.object, &access)).flatten()
        };
        let input =
            GeneratorInput { checkout: &checkout, cluster_secrets: &scope.cluster.cluster_secrets, access: &access };
        let generated = application_set::applications(&self.object, &input)?;
        context.used.extend(generated.files.iter().map(|file| identity(file)));
        context.assumed.extend(generated.assumed);
        let has_cluster_generator =
            edge::has_entry(&self.object.object["spec"]["generators"], &|key, _| key == "clusters");
        if let Some(name) = scope.cluster.unseen_cluster().filter(|_| has_cluster_generator) {
            let reason = format!("it may deploy to the cluster {name} too, whose Secret is not in the input");
            fields::note_doubt(&self.object, &["spec", "generators"], &reason, &generated.applications, context);
            context.gaps.last_mut().into_iter().for_each(|gap| gap.clues.has_edge |= context.clues.has_edge);
        }
        Ok(generated.applications)
    }

    /// A template whose chart or folder is still to be filled in may deploy anything.
    fn add_clues_of_spec(&self, context: &mut RenderContext) {
        let spec = &self.object.object["spec"];
        let may_be_ingress = |key: &str, value: &serde_json::Value| match key {
            "chart" | "path" => {
                is_placeholder(text(value)) || text(value).contains("<<") || edge::leads_to_ingress(text(value))
            }
            "kind" | "resourcesTemplate" => edge::is_edge_template(&format!("kind: {}", text(value))),
            _ => false,
        };
        context.clues.has_edge |= edge::has_entry(spec, &may_be_ingress);
        context.clues.values.push(spec.clone());
    }
}
