//! What rendering and building share: what may be read, the downloads, and the notes on what was left out.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Access;
use super::chart_copy::Chart;
use super::error::RenderError;
use super::paths::identity;
use super::remote::Remote;
use crate::objects::{Gap, Place};

pub struct RenderContext {
    pub access: Access,
    pub gaps: Vec<Gap>,
    /// Local charts that a release or another chart has used, with the values that they are meant for.
    pub(super) used_charts: HashSet<PathBuf>,
    pub(super) used_values: HashSet<PathBuf>,
    /// The objects whose patches have been applied to an overlay.
    pub(super) applied_patches: HashSet<Place>,
    pulled: HashMap<Remote, Result<Arc<[u8]>, RenderError>>,
}

impl RenderContext {
    pub fn new(access: Access) -> Self {
        let (gaps, used_charts, used_values, applied_patches, pulled) = Default::default();
        Self { access, gaps, used_charts, used_values, applied_patches, pulled }
    }

    /// The first gap so far that may hide objects.
    pub fn left_out(&self) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.subject.hides_objects())
    }

    pub fn pull(&mut self, remote: &Remote) -> Result<Chart, RenderError> {
        if !self.access.may_fetch() {
            return Err(RenderError::Remote(format!("the chart {remote}")));
        }
        let pulled = self.pulled.entry(remote.clone()).or_insert_with(|| {
            let failed = |error| RenderError::MissingInput(format!("the chart {remote} cannot be pulled: {error:#}"));
            remote.download().map_err(failed)
        });
        Ok(Chart::Pulled { name: remote.to_string(), archive: pulled.clone()? })
    }

    /// A local chart that is used here is not rendered on its own too.
    pub(super) fn use_chart(&mut self, path: &Path) -> Chart {
        self.used_charts.insert(identity(path));
        Chart::Local(path.to_owned())
    }
}
