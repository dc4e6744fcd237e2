//! A Helm release of a repository, with what must change in its objects after Helm has rendered them.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::lab::topology::Chart;
use crate::objects::Manifest;
use crate::source::RenderedRelease;
use crate::support::rebase::rebase;

pub struct Release {
    pub rendered: Arc<RenderedRelease>,
    pub digest: String,
    /// What the lab is to have of it.
    pub objects: Vec<Manifest>,
    /// Each object that a post-renderer or the lab changes: as Helm makes it, and as it is to be. `None` leaves it out.
    edits: Vec<(Manifest, Option<Value>)>,
}

impl Release {
    /// `wanted` has each object as the cluster has it, and as the lab is to have it. Those that Helm does not make, such
    /// as what a post-renderer has renamed, stay in that list.
    pub fn new(rendered: Arc<RenderedRelease>, wanted: &mut Vec<(Manifest, Manifest)>) -> Result<Self> {
        let (mut objects, mut edits) = (Vec::new(), Vec::new());
        for made in &rendered.objects {
            let is_it = |(own, _): &(Manifest, Manifest)| own.release == made.release && is_same(own, made);
            let now = wanted.iter().position(is_it).map(|at| wanted.remove(at).1);
            if now.as_ref().is_none_or(|now| now.object != made.object) {
                edits.push((made.clone(), now.as_ref().map(|now| now.object.clone())));
            }
            objects.extend(now);
        }
        Ok(Self { digest: rendered.digest()?, rendered, objects, edits })
    }

    pub fn chart(self: &Arc<Self>) -> Chart {
        Chart {
            namespace: self.rendered.namespace().map(str::to_owned),
            values: self.rendered.values().as_object().cloned().unwrap_or_default(),
            of_repository: Some(self.clone()),
            ..Chart::new(self.rendered.name().to_owned(), String::new())
        }
    }

    /// What the lab applies for an object that Helm has rendered there. `None` if it is left out.
    pub fn edit(&self, mut object: Manifest) -> Option<Manifest> {
        if let Some((made, wanted)) = self.edits.iter().find(|(made, _)| is_same(made, &object)) {
            let wanted = wanted.as_ref()?;
            // A stand-in has nothing in common with the workload that it replaces.
            let is_stand_in = !wanted["spec"]["template"]["metadata"]["labels"][super::super::STAYS_LABEL].is_null();
            object.object = if is_stand_in { wanted.clone() } else { rebase(&made.object, wanted, &object.object) };
        }
        Some(object)
    }
}

/// A lab has a namespace of its own in the place of `default`.
fn is_same(read: &Manifest, other: &Manifest) -> bool {
    let is_open = |one: &Manifest| one.namespace().is_none_or(|namespace| namespace == "default");
    (read.kind(), read.name()) == (other.kind(), other.name())
        && (is_open(read) || is_open(other) || read.namespace() == other.namespace())
}

/// Where its files are makes no difference.
impl PartialEq for Release {
    fn eq(&self, other: &Self) -> bool {
        let edits = |one: &Self| Vec::from_iter(one.edits.iter().map(|(made, wanted)| (made.title(), wanted.clone())));
        self.digest == other.digest && edits(self) == edits(other)
    }
}

/// Its values may hold secrets.
impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the release {}", self.rendered.name())
    }
}
