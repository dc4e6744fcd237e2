//! A finding that several ports of a Service can share.

use crate::provider::Finding;

/// A finding with the ports that have it.
pub struct PortFinding {
    pub finding: Finding,
    pub ports: Vec<u16>,
}

impl From<Finding> for PortFinding {
    fn from(finding: Finding) -> Self {
        Self { finding, ports: Vec::new() }
    }
}
