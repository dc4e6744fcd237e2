//! What the rules note of one host while they follow it.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::hop::Hop;
use crate::check::located::{Anchor, Findings};
use crate::objects::{Gap, Manifest, Subject};

#[derive(Default)]
pub struct Trace {
    pub namespaces: BTreeSet<String>,
    pub hops: BTreeMap<Hop, Noted>,
    pub anchors: Vec<(Anchor, Role)>,
    /// Whether it has a valid certificate today, where a cluster tells.
    pub is_issued: Option<bool>,
    pub days_left: Option<i64>,
    /// Whether a certificate of it is proved over HTTP-01. `None` without a certificate.
    pub needs_self_check: Option<bool>,
    pub has_tls: bool,
    pub waiver: Option<String>,
    /// The objects on the path that the rules have read, and cannot judge.
    pub unjudged: Vec<Gap>,
}

#[derive(Clone, Default)]
pub struct Noted {
    pub details: Vec<String>,
    pub doubt: Option<String>,
    pub is_observed: bool,
    /// Its work is not done, whichever hop is at fault.
    pub is_waiting: bool,
}

/// Where the findings of an anchor go.
#[derive(Clone, Copy)]
pub enum Role {
    /// To their own hop, or to this one if they have none.
    OnThePath(Hop),
    /// To this hop, which needs the anchor to work.
    NeededBy(Hop),
}

/// What the rules raise beside the traces.
#[derive(Default)]
pub struct Raised {
    pub findings: Findings,
    pub gaps: Vec<Gap>,
    /// The positions of the reader's gaps that may hide a part of a path.
    pub on_a_path: Vec<usize>,
}

impl Trace {
    /// Says what stands at a hop, going by specs.
    pub fn note(&mut self, hop: Hop, detail: impl Into<String>) {
        let (details, detail) = (&mut self.hops.entry(hop).or_default().details, detail.into());
        if !details.contains(&detail) {
            details.push(detail);
        }
    }

    /// The same, going by a status or a request.
    pub fn observe(&mut self, hop: Hop, detail: impl Into<String>) {
        self.note(hop, detail);
        self.hops.entry(hop).or_default().is_observed = true;
    }

    pub fn wait_at(&mut self, hop: Hop) {
        self.hops.entry(hop).or_default().is_waiting = true;
    }

    /// Says why the hop cannot be called sound. The report must give the reason in another place too: as a finding, a
    /// gap or an assumption. If it does not, use `give_up`.
    pub fn doubt(&mut self, hop: Hop, why: impl Into<String>) {
        self.hops.entry(hop).or_default().doubt.get_or_insert(why.into());
    }

    /// Says why the rules cannot judge an object at this hop. `check` reports that as a gap in the edge.
    pub fn give_up(&mut self, hop: Hop, object: &Manifest, why: impl Into<String>) {
        let why = why.into();
        let advice = format!(
            "test the host by hand or in a scenario. Then annotate the {} with `waive.lblab.test/unchecked: REASON`",
            object.kind()
        );
        self.unjudged.push(Gap::object(Subject::Host, object, &why).in_edge(true).with_advice(advice));
        self.waiver = self.waiver.take().or_else(|| Gap::waiver_of(object));
        self.doubt(hop, why);
    }

    pub fn pass(&mut self, hop: Hop, object: &Manifest) {
        self.anchors.push((Anchor::Object(object.title()), Role::OnThePath(hop)));
    }

    /// For a route or a Certificate of the host.
    pub fn belong_to(&mut self, object: &Manifest) {
        self.namespaces.extend(object.namespace().map(str::to_owned));
        self.waiver = self.waiver.take().or_else(|| Gap::waiver_of(object));
    }

    pub fn join(&mut self, other: &Self) {
        for (hop, noted) in &other.hops {
            noted.details.iter().for_each(|detail| self.note(*hop, detail));
            noted.doubt.iter().for_each(|why| self.doubt(*hop, why));
            let own = self.hops.entry(*hop).or_default();
            own.is_observed |= noted.is_observed;
            own.is_waiting |= noted.is_waiting;
        }
        self.anchors.extend(other.anchors.iter().cloned());
        self.unjudged.extend(other.unjudged.iter().cloned());
        self.is_issued = self.is_issued.into_iter().chain(other.is_issued).min();
        self.days_left = self.days_left.into_iter().chain(other.days_left).min();
    }
}
