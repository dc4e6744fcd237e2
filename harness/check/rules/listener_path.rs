//! The path from one listener of a balancer to the ingress.

use super::balancer::Balancer;
use super::context::CheckContext;
use crate::check::ingress::{Ingress, ServiceBackend, Socket};
use crate::provider::plan::{Listener, Mode};

/// One listener, and what stands behind it.
pub struct ListenerPath<'w, 'a> {
    pub balanced: &'w Balancer,
    pub listener: &'w Listener,
    pub behind: &'w ServiceBackend<'a>,
    pub context: &'w CheckContext<'a, 'w>,
}

impl<'a> ListenerPath<'_, 'a> {
    pub fn receiver(&self) -> Option<(&Ingress<'a>, &Socket)> {
        self.behind.socket(self.balanced.port(self.listener.port)?).ok()
    }

    /// Whether connections reach the pod with the client's own address as their source.
    pub fn keeps_source(&self) -> bool {
        self.balanced.is_local() && matches!(self.listener.mode, Mode::Packets(_))
    }
}
