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

/// In any API group. Calico's staged policies only log what they would block.
pub fn is_policy(kind: &str) -> bool {
    (kind.ends_with("NetworkPolicy") && !kind.starts_with("Staged")) || kind == "EgressFirewall"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_known_by_its_kind() {
        let policies = "NetworkPolicy GlobalNetworkPolicy CiliumClusterwideNetworkPolicy ClusterNetworkPolicy \
            BaselineAdminNetworkPolicy EgressFirewall";
        assert!(policies.split_whitespace().all(is_policy));
        assert!(!["StagedNetworkPolicy", "BackendTLSPolicy", "NetworkSet"].into_iter().any(is_policy));
    }
}
