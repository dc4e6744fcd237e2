//! What rendering and building share: what may be read, the results so far, and the notes on what was left out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::access::Access;
use super::chart::Rendering;
use super::chart_copy::Chart;
use super::error::RenderError;
use super::once::Once;
use super::paths::identity;
use super::remote::Remote;
use super::rendered_release::RenderedRelease;
use crate::objects::{Clues, Gap, Manifest};

pub struct RenderContext {
    pub access: Access,
    pub gaps: Vec<Gap>,
    /// The files, kustomizations and charts that have gone into the result. They are not judged on their own too.
    pub(super) used: HashSet<PathBuf>,
    /// The files that a deployment tool is told to pass over, and the folders whose subfolders it does not enter.
    pub(super) excluded: HashSet<PathBuf>,
    pub(super) assumed: Vec<String>,
    /// What is known of the part that is being read, for its gap if it fails.
    pub(super) clues: Clues,
    pub(super) results: Arc<Results>,
}

/// What Helm and kustomize have answered, by their input.
#[derive(Default)]
pub struct Results {
    pub(super) pulled: Once<Remote, Result<Arc<[u8]>, RenderError>>,
    pub(super) rendered: Once<String, Arc<Rendered>>,
    pub(super) built: Once<Vec<u8>, Result<Arc<str>, RenderError>>,
    /// `None` unless a lab is to install them.
    releases: Option<Mutex<Vec<Arc<RenderedRelease>>>>,
}

/// What Helm has printed, and the notes on the chart's dependencies.
type Rendered = (Result<String, RenderError>, Notes);

/// What reading one part has found beside its objects.
#[derive(Clone, Default)]
pub struct Notes {
    pub gaps: Vec<Gap>,
    pub used: HashSet<PathBuf>,
    pub excluded: HashSet<PathBuf>,
    pub assumed: Vec<String>,
}

impl Results {
    /// With these, each object of a chart can be traced to its release.
    pub fn keeping_releases() -> Self {
        Self { releases: Some(Mutex::default()), ..Self::default() }
    }

    pub fn release_of(&self, object: &Manifest) -> Option<Arc<RenderedRelease>> {
        self.releases.as_ref()?.lock().unwrap().get(object.release?).cloned()
    }

    /// Answers with the objects, each marked with its release.
    pub(super) fn keep_release(
        &self,
        rendering: &Rendering,
        access: &Access,
        mut objects: Vec<Manifest>,
    ) -> Vec<Manifest> {
        if let Some(mut releases) = self.releases.as_ref().map(|releases| releases.lock().unwrap()) {
            objects.iter_mut().for_each(|object| object.release = Some(releases.len()));
            let (rendering, access) = (rendering.clone(), access.clone());
            releases.push(Arc::new(RenderedRelease { rendering, access, objects: objects.clone() }));
        }
        objects
    }

    /// How many downloads, renders and builds have ended.
    pub fn count(&self) -> usize {
        self.pulled.count() + self.rendered.count() + self.built.count()
    }
}

impl RenderContext {
    pub fn new(access: Access) -> Self {
        Self::sharing(access, Arc::default())
    }

    pub fn sharing(access: Access, results: Arc<Results>) -> Self {
        let (gaps, used, excluded, assumed, clues) = Default::default();
        Self { access, gaps, used, excluded, assumed, clues, results }
    }

    /// The first gap so far that may hide objects.
    pub fn left_out(&self) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.subject.hides_objects())
    }

    pub fn pull(&mut self, remote: &Remote) -> Result<Chart, RenderError> {
        self.clues.sources.push(remote.chart_name().to_owned());
        self.clues.version.clone_from(&remote.version);
        let failed = |error| RenderError::MissingInput(format!("the chart {remote} cannot be pulled: {error:#}"));
        // A lab's run takes what the repository serves now, as an installation would.
        let download = || if self.access.is_trusted() { remote.download() } else { remote.cached_or_downloaded() };
        let pulled = match self.access.may_fetch() {
            true => self.results.pulled.get(remote.clone(), || download().map_err(failed)),
            false => Err(RenderError::Remote(format!("the chart {remote}"))),
        };
        self.clues.lacks_only_the_chart = pulled.is_err();
        Ok(Chart::Pulled { name: remote.to_string(), version: remote.version.clone(), archive: pulled? })
    }

    /// What is known of the part that has just failed.
    pub fn take_clues(&mut self) -> Clues {
        std::mem::take(&mut self.clues)
    }

    /// Reads one part. If that fails, the part becomes this gap, with the cause and with what is known of the part.
    pub fn attempt<T>(
        &mut self,
        gap: impl FnOnce() -> Gap,
        read: impl FnOnce(&mut Self) -> Result<T, RenderError>,
    ) -> Option<T> {
        let outer = self.take_clues();
        let result = read(self);
        let clues = std::mem::replace(&mut self.clues, outer);
        result.map_err(|error| self.gaps.push(error.into_gap(gap().with_clues(clues)))).ok()
    }

    pub fn use_chart(&mut self, path: &Path) -> Chart {
        self.used.insert(identity(path));
        let chart = Chart::Local(path.to_owned());
        chart.add_clues(&mut self.clues, &self.access);
        chart
    }

    /// Reads one part, and keeps its notes apart.
    pub(super) fn apart<T>(&self, read: impl FnOnce(&mut Self) -> T) -> (T, Notes) {
        let mut own = Self::sharing(self.access.clone(), self.results.clone());
        let result = read(&mut own);
        (result, Notes { gaps: own.gaps, used: own.used, excluded: own.excluded, assumed: own.assumed })
    }

    /// The same for several parts, side by side.
    pub(super) fn each<P: Sync, T: Send>(
        &self,
        parts: &[P],
        read: impl Fn(&P, &mut Self) -> T + Sync,
    ) -> Vec<(T, Notes)> {
        parts.par_iter().with_max_len(1).map(|part| self.apart(|own| read(part, own))).collect()
    }

    pub(super) fn add(&mut self, notes: Notes) {
        self.gaps.extend(notes.gaps);
        self.used.extend(notes.used);
        self.excluded.extend(notes.excluded);
        self.assumed.extend(notes.assumed);
    }
}

impl Notes {
    pub fn add(&mut self, other: Self) {
        self.gaps.extend(other.gaps);
        self.used.extend(other.used);
        self.excluded.extend(other.excluded);
        self.assumed.extend(other.assumed);
    }
}
