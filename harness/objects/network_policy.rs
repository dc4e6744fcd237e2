//! A NetworkPolicy.

use k8s_openapi::api::networking::v1::NetworkPolicySpec;

use super::parsed::Parsed;

pub type NetworkPolicy = Parsed<NetworkPolicySpec>;

impl NetworkPolicy {
    /// Whether the pods that it selects take only the traffic that some policy admits.
    pub fn limits_ingress(&self) -> bool {
        self.types().is_none_or(|types| types.iter().any(|one| one == "Ingress"))
    }

    pub fn limits_egress(&self) -> bool {
        let has_rules = self.spec.egress.as_ref().is_some_and(|rules| !rules.is_empty());
        self.types().map_or(has_rules, |types| types.iter().any(|one| one == "Egress"))
    }

    fn types(&self) -> Option<&[String]> {
        self.spec.policy_types.as_deref().filter(|types| !types.is_empty())
    }
}
