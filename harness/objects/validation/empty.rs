//! The optional fields that may be absent, and may not be the empty text. A template often leaves that text behind.

use super::written::Written;

pub fn rules(type_name: &str, written: &Written<'_>) {
    let keys: &[&str] = match type_name {
        "networking.IngressSpec" | "acme.ACMEChallengeSolverHTTP01Ingress" => &["ingressClassName"],
        "networking.NetworkPolicyPort" => &["protocol", "port"],
        "core.ServiceSpec" => &["loadBalancerClass", "internalTrafficPolicy", "ipFamilyPolicy"],
        "core.ServicePort" => &["appProtocol"],
        "certmanager.CertificateSpec" => &["duration", "renewBefore"],
        "certmanager.CertificatePrivateKey" => &["rotationPolicy", "algorithm", "encoding"],
        "acme.ACMEChallengeSolverDNS01" => &["cnameStrategy"],
        "gateway.Listener" | "gateway.ListenerEntry" => &["hostname"],
        "gateway.ListenerTLSConfig" => &["mode"],
        "gateway.RouteNamespaces" => &["from"],
        "gateway.HTTPPathMatch" => &["type"],
        "gateway.HTTPRouteMatch" => &["method"],
        "gateway.HTTPRequestRedirectFilter" => &["scheme", "hostname"],
        "gateway.ParentReference" => &["sectionName"],
        _ => &[],
    };
    keys.iter().for_each(|key| written.not_empty(key));
}
