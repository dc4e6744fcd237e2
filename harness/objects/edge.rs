//! Tells from names and kinds what belongs to the edge, which is all that lies between a client and a certificate.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Manifest;
use crate::support::json::{items, scalar, text};

/// Whether a chart, an image or a folder has the name of an ingress, known to lblab or not.
pub fn is_ingress_name(name: &str) -> bool {
    const NAMES: &str = "ingress ingress-nginx nginx-ingress nginx-ingress-controller rke2-ingress-nginx \
        ingress-controller traefik rke2-traefik kubernetes-ingress haproxy-ingress contour envoy-gateway gateway-helm \
        nginx-gateway-fabric gateway istiod istio istio-ingress istio-ingressgateway istio-gateway kong apisix \
        apisix-ingress-controller emissary-ingress edge-stack ambassador gloo kgateway skipper higress \
        caddy-ingress-controller caddy haproxy envoy pomerium nginx-controller";
    NAMES.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether any part of a path or a URL has such a name.
pub fn leads_to_ingress(path: &str) -> bool {
    let parts = path.split(['/', '?', ':', '@']).map(|part| part.split('.').next().unwrap_or(part));
    // These hold only the definitions of an ingress's kinds.
    !path.to_lowercase().contains("crd") && parts.into_iter().any(is_ingress_name)
}

/// Whether a name or a path has the name of a database, a message broker or a controller that is no ingress.
pub fn is_no_ingress(name: &str) -> bool {
    const WORDS: &str = "database postgres mysql mariadb mongo redis valkey kafka rabbitmq mqtt mosquitto \
        argo-cd argocd flux-operator external-secrets sealed-secrets external-dns metrics-server";
    WORDS.split(' ').any(|word| name.to_lowercase().contains(word))
}

pub fn is_route(object: &Manifest) -> bool {
    ["Ingress", "HTTPRoute", "GRPCRoute", "TLSRoute", "IngressRoute", "HTTPProxy"].contains(&object.kind())
}

/// Whether it is a route that a plain HTTP request can take.
pub fn is_http_route(object: &Manifest) -> bool {
    ["Ingress", "HTTPRoute", "IngressRoute", "HTTPProxy", "VirtualService"].contains(&object.kind())
}

/// Whether an API group is Gateway API's, or that of an ingress's own kinds.
pub fn is_routing_group(group: &str) -> bool {
    const ENDS: &str = "traefik.io traefik.containo.us gateway.networking.k8s.io gateway.networking.x-k8s.io \
        istio.io gateway.envoyproxy.io projectcontour.io haproxy.org nginx.org";
    ENDS.split_whitespace()
        .any(|end| group.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
}

/// Whether it is of a kind that a cluster is deployed from.
pub fn is_entry_point(object: &Manifest) -> bool {
    ["Kustomization", "Application", "ApplicationSet"].contains(&object.kind())
}

/// Whether it only tells Flux, Argo CD or k3s what to deploy.
pub fn is_for_deployment(object: &Manifest) -> bool {
    is_entry_point(object) || object.group().ends_with("toolkit.fluxcd.io") || object.group() == "helm.cattle.io"
}

/// Whether a Service has port 80 or 443. A variable may stand for either port.
pub fn has_web_port(service: &Manifest) -> bool {
    let is_web = |port: &Value| port["port"].as_u64().is_none_or(|number| [80, 443].contains(&number));
    items(&service.object["spec"]["ports"]).any(is_web)
}

/// An object that deploys others counts if it names an ingress.
pub fn is_edge_object(object: &Manifest) -> bool {
    const KINDS: &str = "IngressClass Gateway GatewayClass ListenerSet Certificate Issuer ClusterIssuer EnvoyProxy \
        ClientTrafficPolicy NginxProxy";
    let spec = &object.object["spec"];
    match object.kind() {
        "Service" => spec["type"] == "LoadBalancer" && has_web_port(object),
        "ConfigMap" => has_entry(&object.object["data"], &|key, _| key.contains("proxy-protocol")),
        "Deployment" | "DaemonSet" | "StatefulSet" => {
            items(&spec["template"]["spec"]["containers"]).any(|one| leads_to_ingress(text(&one["image"])))
        }
        "HelmRelease" | "HelmChart" | "HelmChartConfig" | "Application" | "ApplicationSet" | "Kustomization" => {
            let names_one =
                |key: &str, value: &Value| ["chart", "path"].contains(&key) && leads_to_ingress(text(value));
            is_ingress_name(object.name()) || has_entry(spec, &names_one) || has_balancer_annotation(spec)
        }
        kind => is_route(object) || KINDS.split_whitespace().any(|known| known == kind),
    }
}

/// Whether a chart's template makes a route or a Certificate.
pub fn is_route_template(template: &str) -> bool {
    static KIND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m:^|\{|, )kind: *["']?(Ingress|HTTPRoute|IngressRoute|Certificate)\b"#)
            .expect("it is a constant")
    });
    KIND.is_match(template)
}

/// Whether a chart's template makes any other part of the edge.
pub fn is_edge_template(template: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = "IngressClass|ClusterIssuer|Gateway|GatewayClass|Application|ApplicationSet|Kustomization";
        Regex::new(&format!(r#"\btype"?: *["']?LoadBalancer|(?m:^|\{{)kind: *["']?({kinds})\b|\bsolvers:"#))
            .expect("it is a constant")
    });
    MARK.is_match(template)
}

/// Whether a text or a key holds an annotation that a cloud's controller or MetalLB reads.
pub fn names_balancer_annotation(text: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(kubernetes\\*\.io/[\w-]*(load-?balancer|azure-|brightbox)|load-?balancer\\*\.[\w.\\]+/|metallb\\*\.(io|universe\\*\.tf)/[^v])")
            .expect("it is a constant")
    });
    KEY.is_match(text)
}

pub fn has_balancer_annotation(tree: &Value) -> bool {
    has_entry(tree, &|key, value| {
        names_balancer_annotation(key) || scalar(value).is_some_and(|text| names_balancer_annotation(&text))
    })
}

/// Whether any key of the tree passes the test, with its value.
pub fn has_entry(tree: &Value, test: &dyn Fn(&str, &Value) -> bool) -> bool {
    match tree {
        Value::Array(list) => list.iter().any(|item| has_entry(item, test)),
        Value::Object(fields) => fields.iter().any(|(key, value)| test(key, value) || has_entry(value, test)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ingress_is_known_by_a_whole_part_of_its_path() {
        for path in ["charts/traefik", "https://git.example.test/a/ingress-nginx.git//deploy", "traefik:v3"] {
            assert!(leads_to_ingress(path), "{path}");
        }
        for path in ["prometheus-pushgateway", "traefik-forward-auth", "gateway-api/config", "traefik/crds", "nginx"] {
            assert!(!leads_to_ingress(path), "{path}");
        }
    }

    #[test]
    fn the_annotations_of_each_cloud_are_noticed() {
        for key in [
            "load-balancer.hetzner.cloud/location",
            "service.beta.kubernetes.io/do-loadbalancer-name",
            "service.beta.kubernetes.io/azure-dns-label-name",
            r"service\.beta\.kubernetes\.io/aws-load-balancer-type",
            "loadbalancer.openstack.org/proxy-protocol",
            "metallb.universe.tf/address-pool",
        ] {
            assert!(names_balancer_annotation(key), "{key}");
        }
        assert!(!names_balancer_annotation("app.kubernetes.io/name") && !names_balancer_annotation("loadBalancerIP"));
    }
}
