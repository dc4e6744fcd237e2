//! All that a reader found of one cluster: the objects, parsed once, and the gaps.

use std::collections::HashMap;
use std::sync::Arc;

use super::defect::{Defect, DefectKind};
use super::gap::{Gap, Subject};
use super::object::{Body, Object};
use super::{Clues, Manifest};

pub struct Inventory {
    /// The folder or file from which the cluster is deployed. `None` for objects that are just named together.
    pub name: Option<String>,
    pub standing: Standing,
    /// Several where parts of the input define the same object, and so exclude each other.
    pub sets: Vec<Set>,
    /// What could not be read, and why.
    pub gaps: Vec<Gap>,
    /// What the reader took for granted.
    pub assumed: Vec<String>,
}

/// How the objects of an inventory get into a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    /// They are deployed together.
    #[default]
    Cluster,
    /// The input has clusters, and none of them deploys these objects. Someone may apply them by hand.
    Unclaimed,
    /// They lie in a folder that a cluster deploys, and that folder leaves them out.
    LeftOut,
    /// They lie outside the paths that are checked. They only show what else the repository defines.
    Unread,
}

/// Objects that go into one cluster together. A reader gathers them as manifests.
pub struct Set<T = Object> {
    /// The chart, overlay or folder that tells it from other sets.
    pub name: Option<String>,
    pub members: Vec<Arc<T>>,
}

impl Inventory {
    /// A manifest that several sets share is parsed once.
    pub fn new(sets: Vec<Set<Manifest>>, mut gaps: Vec<Gap>) -> Self {
        let mut parsed = HashMap::<*const Manifest, Arc<Object>>::new();
        let mut parse = |manifest: Arc<Manifest>| {
            let object = parsed.entry(Arc::as_ptr(&manifest)).or_insert_with(|| {
                let object = Object::parse(manifest);
                gaps.extend(gap_in(&object));
                Arc::new(object)
            });
            object.clone()
        };
        let sets = sets
            .into_iter()
            .map(|set| Set { name: set.name, members: set.members.into_iter().map(&mut parse).collect() });
        Self { name: None, standing: Standing::Cluster, sets: sets.collect(), gaps, assumed: Vec::new() }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sets.iter().flat_map(Set::objects)
    }
}

impl<T> Set<T> {
    pub fn objects(&self) -> impl Iterator<Item = &T> {
        self.members.iter().map(|member| &**member)
    }
}

/// A Service that does not parse is damaged input, since it may be the very balancer that is to be judged.
pub fn gap_in(object: &Object) -> Option<Gap> {
    object.defects.iter().find_map(|defect| {
        let (subject, reason) = match &defect.kind {
            DefectKind::Invalid { cause } => {
                let subject = if object.kind() == "Service" { Subject::Damaged } else { Subject::Object };
                (subject, format!("this {} is malformed: {} {cause}", object.kind(), defect.field()))
            }
            // The rules name a Service that they cannot judge.
            DefectKind::Unfilled { .. } if matches!(object.body, Body::Service(_)) => return None,
            DefectKind::Unfilled { variable } if is_read_by_rules(defect) => {
                let reason =
                    format!("{} of this {} is {variable}, to be filled in later", defect.field(), object.kind());
                (Subject::Object, reason)
            }
            _ => return None,
        };
        let place = object.place_of(&defect.keys());
        let gap = Gap::object(subject, object, reason).with_clues(Clues::objects([&**object]));
        Some(Gap { file: place.file, line: Some(place.line), ..gap })
    })
}

/// Variables often stand in these fields, and no verdict depends on them.
fn is_read_by_rules(defect: &Defect) -> bool {
    const UNREAD: &str = "replicas revisionHistoryLimit minReadySeconds progressDeadlineSeconds strategy updateStrategy \
        resources securityContext tolerations affinity nodeSelector livenessProbe readinessProbe startupProbe \
        automountServiceAccountToken backend backendRefs privateKey skipTLSVerify";
    !defect.path.iter().any(|key| UNREAD.split_whitespace().any(|unread| unread == key))
}
