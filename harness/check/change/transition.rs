//! One balancer before and after a change.

use crate::check::located::Located;
use crate::check::state::{BalancerState, SetState};
use crate::check::waiver;
use crate::provider::Finding;

#[derive(Clone, Copy)]
pub struct Transition<'s> {
    pub before: &'s BalancerState,
    pub after: &'s BalancerState,
    /// The set after the change.
    pub set: &'s SetState,
}

impl<'s> Transition<'s> {
    /// One for each balancer that both sets have.
    pub fn all(before: &'s SetState, after: &'s SetState) -> impl Iterator<Item = Self> {
        let balancers = after.balancers.iter();
        balancers
            .filter_map(move |(title, new)| Some(Self { before: before.balancers.get(title)?, after: new, set: after }))
    }

    /// A finding about a field of the Service. The Service or its Gateway may waive it.
    pub fn locate(self, finding: Finding, path: &[&str]) -> Located {
        let gateway = self.after.gateway.as_ref().and_then(|title| self.set.objects.get(title));
        let located = Located::new(finding, &self.after.service, path);
        let waiver = located.waiver.clone().or_else(|| waiver::reason(gateway?, located.code));
        Located { waiver, ..located }
    }
}
