//! The kinds that are read from a cluster. The role in docs/explain-role.yaml allows exactly these.

#[derive(Clone, Copy)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub name: &'static str,
}

impl Kind {
    pub const CONFIG_MAP: Self = Self { group: "", name: "ConfigMap" };

    /// Without ConfigMaps, which are listed only beside the programs whose settings lblab reads.
    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.into_iter().flat_map(|(group, names)| names.split(' ').map(move |name| Self { group, name }))
    }

    pub fn plural(self) -> String {
        let name = self.name.to_lowercase();
        match name.strip_suffix('y') {
            Some(start) if !start.ends_with('a') => format!("{start}ies"),
            _ if name.ends_with('s') => format!("{name}es"),
            _ => format!("{name}s"),
        }
    }

    pub fn is_namespaced(self) -> bool {
        const CLUSTER_WIDE: &str = "Namespace Node IngressClass GatewayClass ClusterIssuer CiliumLoadBalancerIPPool \
            CiliumClusterwideNetworkPolicy GlobalNetworkPolicy";
        !CLUSTER_WIDE.split(' ').any(|name| name == self.name)
    }

    /// Whether every API server has it.
    pub fn is_built_in(self) -> bool {
        ["", "apps", "discovery.k8s.io", "networking.k8s.io"].contains(&self.group)
    }

    /// Whether it tells how cert-manager or MetalLB is set up.
    pub fn is_of_an_add_on(self) -> bool {
        ["apps", "metallb.io"].contains(&self.group) || self.name == "Pod"
    }
}

const KINDS: [(&str, &str); 17] = [
    ("", "Namespace Node Service Pod Event"),
    ("apps", "Deployment DaemonSet StatefulSet"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("networking.k8s.io", "Ingress IngressClass NetworkPolicy"),
    ("gateway.networking.k8s.io", "GatewayClass Gateway ListenerSet HTTPRoute GRPCRoute TLSRoute ReferenceGrant"),
    ("cert-manager.io", "Certificate CertificateRequest Issuer ClusterIssuer"),
    ("acme.cert-manager.io", "Order Challenge"),
    ("metallb.io", "IPAddressPool L2Advertisement BGPAdvertisement"),
    ("traefik.io", "IngressRoute IngressRouteTCP Middleware TLSOption TLSStore"),
    ("traefik.containo.us", "IngressRoute IngressRouteTCP Middleware TLSOption TLSStore"),
    (
        "gateway.envoyproxy.io",
        "EnvoyProxy ClientTrafficPolicy EnvoyPatchPolicy SecurityPolicy BackendTrafficPolicy EnvoyExtensionPolicy",
    ),
    ("gateway.nginx.org", "NginxProxy"),
    ("networking.istio.io", "Gateway VirtualService EnvoyFilter"),
    ("projectcontour.io", "HTTPProxy ContourConfiguration ContourDeployment"),
    (
        "cilium.io",
        "CiliumLoadBalancerIPPool CiliumGatewayClassConfig CiliumNetworkPolicy CiliumClusterwideNetworkPolicy",
    ),
    ("crd.projectcalico.org", "NetworkPolicy GlobalNetworkPolicy"),
    ("argoproj.io", "Rollout"),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::objects::Manifest;
    use crate::support::Text;
    use crate::support::json::{items, strings};

    #[test]
    fn the_manuals_role_allows_exactly_what_is_read() {
        let role = Manifest::parse(&Text::new("", include_str!("../../../docs/explain-role.yaml"))).unwrap().remove(0);
        let mut allowed = BTreeSet::new();
        for rule in items(&role.object["rules"]) {
            for (group, verb) in
                strings(&rule["apiGroups"]).flat_map(|it| strings(&rule["verbs"]).map(move |verb| (it, verb)))
            {
                allowed.extend(strings(&rule["resources"]).map(|resource| format!("{verb} {group} {resource}")));
            }
        }
        let lists = Kind::all().chain([Kind::CONFIG_MAP]).map(|kind| format!("list {} {}", kind.group, kind.plural()));
        assert_eq!(allowed, lists.chain(["get  pods/log".to_owned()]).collect());
    }
}
