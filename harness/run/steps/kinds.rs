//! The kinds of object that a lab has before a scenario adds any.

use crate::support::nearest;

/// In any version of Kubernetes that a lab can have, whether or not its API is switched on.
pub fn is_built_in(kind: &str) -> bool {
    all().any(|known| known == kind)
}

/// The kind that `deployment` or `Deployment` names.
pub fn in_any_case(word: &str) -> Option<&'static str> {
    all().find(|known| known.eq_ignore_ascii_case(word))
}

/// Also for a kind that is written in other letters' case, or in the plural.
pub fn meant_by(written: &str) -> Option<&'static str> {
    let lowered: Vec<String> = all().map(str::to_lowercase).collect();
    let meant = nearest(&written.to_lowercase(), lowered.iter().map(String::as_str))?;
    in_any_case(meant)
}

fn all() -> impl Iterator<Item = &'static str> {
    [KUBERNETES, CERT_MANAGER, GATEWAY_API, METALLB].into_iter().flat_map(str::split_whitespace)
}

/// The listable kinds of k8s-openapi, and those that older versions of Kubernetes had.
const KUBERNETES: &str = "APIService CSIDriver CSINode CSIStorageCapacity CertificateSigningRequest ClusterCIDR \
    ClusterRole ClusterRoleBinding ClusterTrustBundle ComponentStatus CompositePodGroup ConfigMap ControllerRevision \
    CronJob CustomResourceDefinition DaemonSet Deployment DeviceClass DeviceTaintRule EndpointSlice Endpoints Event \
    Eviction EvictionRequest FlowSchema HorizontalPodAutoscaler IPAddress Ingress IngressClass Job Lease \
    LeaseCandidate LimitRange MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
    Namespace NetworkPolicy Node PersistentVolume PersistentVolumeClaim Pod PodCertificateRequest PodDisruptionBudget \
    PodGroup PodSchedulingContext PodSecurityPolicy PodTemplate PriorityClass PriorityLevelConfiguration ReplicaSet \
    ReplicationController ResourceClaim ResourceClaimTemplate ResourceClass ResourcePoolStatusRequest ResourceQuota \
    ResourceSlice Role RoleBinding RuntimeClass Secret Service ServiceAccount ServiceCIDR StatefulSet StorageClass \
    StorageVersion StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
    ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass Workload";
const CERT_MANAGER: &str = "Certificate CertificateRequest Challenge ClusterIssuer Issuer Order";
const GATEWAY_API: &str =
    "BackendTLSPolicy GRPCRoute Gateway GatewayClass HTTPRoute ListenerSet ReferenceGrant TLSRoute";
/// Only a lab with MetalLB has these. The last three are those of its chart's frr-k8s.
const METALLB: &str = "AddressPool BFDProfile BGPAdvertisement BGPPeer Community ConfigurationState IPAddressPool \
    L2Advertisement ServiceBGPStatus ServiceL2Status BGPSessionState FRRConfiguration FRRNodeState";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::json::text;

    #[test]
    fn each_kind_of_the_labs_gateway_api_is_known() {
        for line in include_str!("../../lab/gateway-api.jsonl").lines() {
            let definition: serde_json::Value = serde_json::from_str(line).unwrap();
            let kind = text(&definition["spec"]["names"]["kind"]);
            assert!(is_built_in(kind), "{kind}");
        }
    }
}
