//! All that a reader found: the objects, parsed once, and the gaps.

use std::collections::HashMap;
use std::sync::Arc;

use super::Manifest;
use super::defect::{Defect, DefectKind};
use super::gap::{Gap, Subject};
use super::object::{Body, Object};

pub struct Inventory {
    pub sets: Vec<Set>,
    /// What could not be read, and why.
    pub gaps: Vec<Gap>,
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
        Self { sets: sets.collect(), gaps }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sets.iter().flat_map(Set::objects)
    }
}

impl<T> Set<T> {
    pub fn of(members: Vec<T>) -> Self {
        Self { name: None, members: members.into_iter().map(Arc::new).collect() }
    }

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
        Some(Gap { file: place.file, line: Some(place.line), ..Gap::object(subject, object, reason) })
    })
}

/// Variables often stand in these fields, and no verdict depends on them.
fn is_read_by_rules(defect: &Defect) -> bool {
    const UNREAD: &str = "replicas revisionHistoryLimit minReadySeconds progressDeadlineSeconds strategy updateStrategy \
        resources securityContext tolerations affinity nodeSelector livenessProbe readinessProbe startupProbe \
        automountServiceAccountToken backend backendRefs privateKey skipTLSVerify";
    !defect.path.iter().any(|key| UNREAD.split_whitespace().any(|unread| unread == key))
}
