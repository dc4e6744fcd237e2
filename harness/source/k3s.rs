//! The HelmChart of k3s and RKE2.

use std::sync::Arc;

use super::chart::{Rendering, Values};
use super::context::RenderContext;
use super::error::RenderError;
use super::remote::Remote;
use crate::objects::Manifest;
use crate::support::json::{scalar, text};

pub fn render(release: &Arc<Manifest>, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    let spec = &release.object["spec"];
    if !spec["valuesSecrets"].is_null() || !spec["chartContent"].is_null() {
        return Err(RenderError::MissingInput("lblab reads neither valuesSecrets nor chartContent".to_owned()));
    }
    let (repository, name) =
        spec["repo"].as_str().map_or((text(&spec["chart"]), ""), |repo| (repo, text(&spec["chart"])));
    let remote = Remote { repository: repository.to_owned(), name: name.to_owned(), version: scalar(&spec["version"]) };
    let setting =
        |(key, value): (&String, _)| format!("--set={key}={}", scalar(value).unwrap_or_default().replace(',', "\\,"));
    let rendering = Rendering {
        chart: context.pull(&remote)?,
        release: release.name().to_owned(),
        namespace: spec["targetNamespace"].as_str().or(release.namespace()).map(str::to_owned),
        values: Values::within(release, &["spec", "valuesContent"])?,
        settings: spec["set"].as_object().into_iter().flatten().map(setting).collect(),
        asked_at: release.place_of(&["metadata", "name"]),
    };
    rendering.render(context)
}
