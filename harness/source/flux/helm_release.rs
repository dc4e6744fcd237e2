//! Flux's HelmRelease.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::kustomization::source;
use super::metadata;
use crate::objects::{Manifest, Place};
use crate::source::chart::Rendering;
use crate::source::chart_copy::Chart;
use crate::source::checkout::GitPath;
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::fields::{self, Fields};
use crate::source::known::Scope;
use crate::source::overlay;
use crate::source::paths::is_chart;
use crate::source::remote::Remote;
use crate::source::values::{Setting, Values};
use crate::support::embedded::digest;
use crate::support::json::{items, scalar, strings, text};

/// The chart of a release, as the release or a HelmChart object describes it.
struct Template<'a> {
    /// It has `chart`, `version` and `valuesFiles`.
    spec: &'a Value,
    /// The reference to the repository, and the repository if the input has it.
    reference: &'a Value,
    repository: Option<&'a Arc<Manifest>>,
}

/// What `valuesFrom` gives.
#[derive(Default)]
struct Referred {
    values: Vec<Values>,
    settings: Vec<Setting>,
    /// A `targetPath` that other values of the release set too, where Flux may let those win.
    contested: Option<String>,
}

pub fn has_local_chart(release: &Manifest) -> bool {
    release.text("/spec/chart/spec/sourceRef/kind") == Some("GitRepository")
}

pub fn render(
    release: &Arc<Manifest>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (spec, template) = (&release.object["spec"], Template::of(release, scope));
    context.clues.sources.extend(template.names().map(str::to_owned));
    let local = template.local_chart(release, scope, context);
    let mut referred = Referred::default();
    let all_read =
        items(&spec["valuesFrom"]).try_for_each(|reference| referred.add(reference, release, scope, context));
    let inline = Values::within(release, &["spec", "values"], context)?;
    let chart = all_read.and(local)?.map_or_else(|| template.pull(context), Ok)?;
    referred.note_overlap(&inline);

    let target = spec["targetNamespace"].as_str();
    let default_name = target.map_or(release.name().to_owned(), |target| format!("{target}-{}", release.name()));
    let name = scalar(&spec["releaseName"]).unwrap_or_else(|| shortened(default_name));
    let rendering = Rendering {
        namespace: target.or(release.namespace()).map(str::to_owned),
        defaults: template.defaults(release, &chart, context)?,
        values: [referred.values, inline].concat(),
        settings: referred.settings,
        flags: Vec::from_iter((spec["install"]["disableHooks"] == true).then(|| "--no-hooks".to_owned())),
        ..Rendering::new(chart, name, release.place_of(&["metadata", "name"]))
    };
    let mut objects = rendering.render(context)?;
    for at in 0..items(&spec["postRenderers"]).count() {
        objects = overlay::patch(objects, release, &["spec", "postRenderers", &at.to_string(), "kustomize"], context)?;
    }
    fields::note_others(release, &["spec"], &FIELDS, &objects, context);
    if let Some(path) = referred.contested {
        let reason = format!(
            "both a targetPath and other values set {path}. Flux's manual says that the targetPath wins, but Flux \
             does not always follow that. Set the value in only one place"
        );
        fields::note_doubt(release, &["spec", "valuesFrom"], &reason, &objects, context);
    }
    Ok(objects.into_iter().map(|object| metadata::with_common(object, release)).collect())
}

impl<'a> Template<'a> {
    fn of(release: &'a Manifest, scope: &Scope<'a>) -> Self {
        let direct = &release.object["spec"]["chartRef"];
        let (owner, spec) = match source(release, direct, scope).filter(|one| one.kind() == "HelmChart") {
            Some(chart) => (&**chart, &chart.object["spec"]),
            None => (release, &release.object["spec"]["chart"]["spec"]),
        };
        let reference = spec.get("sourceRef").unwrap_or(direct);
        Self { spec, reference, repository: source(owner, reference, scope) }
    }

    fn url(&self) -> Option<&'a str> {
        self.repository?.text("/spec/url")
    }

    /// An OCIRepository holds one chart, so its address or its name is that of the chart.
    fn names(&self) -> impl Iterator<Item = &'a str> {
        let of_registry = self.url().and_then(|url| url.rsplit('/').next()).or(self.reference["name"].as_str());
        self.spec["chart"].as_str().or(of_registry).into_iter()
    }

    /// `None` for a chart that is not kept in Git.
    fn local_chart(
        &self,
        release: &Manifest,
        scope: &Scope<'_>,
        context: &mut RenderContext,
    ) -> Result<Option<Chart>, RenderError> {
        if self.reference["kind"] != "GitRepository" {
            return Ok(None);
        }
        let wanted = GitPath::new(self.url(), text(&self.spec["chart"]));
        let folder = scope.checkout.locate(release, ("chart", wanted), is_chart, context)?;
        Ok(Some(context.use_chart(&folder)))
    }

    fn pull(&self, context: &mut RenderContext) -> Result<Chart, RenderError> {
        let (kind, name) = (text(&self.reference["kind"]), text(&self.reference["name"]));
        let (Some(repository), Some(url)) = (self.repository, self.url()) else {
            (context.clues.version, context.clues.lacks_only_the_chart) = (scalar(&self.spec["version"]), true);
            return Err(RenderError::MissingInput(match kind {
                "" => "it names no source for its chart".to_owned(),
                _ => format!("its chart is remote, and the input gives no address for the {kind} {name}"),
            }));
        };
        let (pinned, name) = (&repository.object["spec"]["ref"], text(&self.spec["chart"]).to_owned());
        // A digest wins over a range of versions, and that wins over a tag.
        if let Some(digest) = pinned["digest"].as_str() {
            return context.pull(&Remote { repository: format!("{url}@{digest}"), name, version: None });
        }
        if !pinned["semverFilter"].is_null() {
            return Err(RenderError::MissingInput("lblab does not apply the semverFilter of its source".to_owned()));
        }
        let version = scalar(&self.spec["version"]).or(scalar(&pinned["semver"])).or(scalar(&pinned["tag"]));
        context.pull(&Remote { repository: url.to_owned(), name, version })
    }

    /// `valuesFiles` take the place of the chart's `values.yaml`. In Git, their paths count from the top.
    fn defaults(
        &self,
        release: &Manifest,
        chart: &Chart,
        context: &mut RenderContext,
    ) -> Result<Option<Vec<Values>>, RenderError> {
        let mut defaults = None::<Vec<Values>>;
        for name in self.spec["valuesFile"].as_str().into_iter().chain(strings(&self.spec["valuesFiles"])) {
            let values = match chart.folder() {
                Some(_) => {
                    let path = GitPath::new(None, name).find(release, Path::is_file, &context.access)?;
                    path.map(|path| Values::of_release(&path, context)).transpose()?
                }
                None => Values::in_chart(chart, name, context)?,
            };
            if values.is_none() && self.spec["ignoreMissingValuesFiles"] != true {
                return Err(RenderError::MissingInput(format!("its values file {name} is not here")));
            }
            defaults.get_or_insert_default().extend(values.into_iter().flatten());
        }
        Ok(defaults)
    }
}

impl Referred {
    /// Secrets are not read, so a release that needs one is not rendered: its result could be another. The same holds
    /// for an optional source that is not found, since something outside the repository may make it.
    fn add(
        &mut self,
        reference: &Value,
        release: &Manifest,
        scope: &Scope<'_>,
        context: &mut RenderContext,
    ) -> Result<(), RenderError> {
        let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
        let key = reference["valuesKey"].as_str().unwrap_or("values.yaml");
        let missing = |what: String| Err(RenderError::MissingInput(format!("it has values from {what}")));
        let config_map = match scope.find(kind, release.namespace(), name) {
            _ if kind == "Secret" => return missing(format!("the Secret {name}, which lblab does not read")),
            None => return missing(format!("the {kind} {name}, which the input does not deploy with it")),
            Some(config_map) => config_map,
        };
        match (config_map.at(&["data", key]), reference["targetPath"].as_str()) {
            (None, _) if reference["optional"] == true => {}
            (None, _) => return missing(format!("the key {key}, which the ConfigMap {name} lacks")),
            (Some(_), None) => {
                let values = Values::within(config_map, &["data", key], context)?;
                self.note_overlap(&values);
                self.values.extend(values);
            }
            (Some(value), Some(path)) => self.settings.push(
                setting(path, &scalar(value).unwrap_or_default(), config_map.place_of(&["data", key])).noted(context),
            ),
        }
        Ok(())
    }

    /// `values` are joined in after the settings so far.
    fn note_overlap(&mut self, values: &[Values]) {
        let is_set = |setting: &&Setting| {
            values.iter().any(|one| setting.keys().iter().try_fold(&one.values, |map, key| map.get(key)).is_some())
        };
        self.contested = self.contested.take().or(self.settings.iter().find(is_set).map(|one| one.path.clone()));
    }
}

/// Flux reads the value as `--set` does, and as `--set-string` does if it stands in quotes.
fn setting(path: &str, value: &str, place: Place) -> Setting {
    let is_text = ['"', '\''].iter().any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
    let value = if is_text { value.trim_matches(['"', '\'']) } else { value };
    Setting { path: path.to_owned(), value: value.to_owned(), is_text, place }
}

/// Helm takes no name of more than 53 characters, so Flux ends a longer one with a part of its digest.
fn shortened(name: String) -> String {
    let digest = digest([name.as_bytes()]);
    name.get(..40).filter(|_| name.len() > 53).map_or(name.clone(), |start| format!("{start}-{digest}"))
}

const FIELDS: [Fields; 5] = [
    Fields {
        at: "",
        applied: "chart chartRef releaseName targetNamespace values valuesFrom postRenderers commonMetadata kubeConfig",
        harmless: "interval timeout dependsOn suspend maxHistory serviceAccountName persistentClient storageNamespace \
            driftDetection install upgrade test rollback uninstall healthCheckExprs waitStrategy",
    },
    Fields {
        at: "chart spec",
        applied: "chart version sourceRef valuesFile valuesFiles ignoreMissingValuesFiles",
        harmless: "interval reconcileStrategy verify",
    },
    Fields { at: "valuesFrom *", applied: "kind name valuesKey targetPath optional", harmless: "" },
    Fields { at: "postRenderers *", applied: "kustomize", harmless: "" },
    Fields {
        at: "postRenderers * kustomize",
        applied: "patches patchesStrategicMerge patchesJson6902 images",
        harmless: "",
    },
];
