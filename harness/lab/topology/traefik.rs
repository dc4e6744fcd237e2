//! The Traefik in lblab's ingresses: alone, or behind nginx to follow the routes for it.

use serde_json::{Value, json};

use super::access::{SCENARIO, served_namespaces};
use super::routes::{self, Application, CLASS_LABEL, NGINX_CONTROLLER};
use super::{Gateway, Ingress, IngressKind};
use crate::check::READY_LABEL;
use crate::net::addresses::Families;

/// `vips` has their families, for a Traefik on the host's network.
pub(super) fn container(ingress: &Ingress, vips: Option<Families>) -> Value {
    let mut args = vec![
        "--global.checkNewVersion=false".to_owned(),
        "--global.sendAnonymousUsage=false".to_owned(),
        "--ping.manualRouting=true".to_owned(),
        "--providers.file.filename=/etc/lblab/traefik.yaml".to_owned(),
        "--providers.file.watch=false".to_owned(),
        "--providers.providersThrottleDuration=100ms".to_owned(),
    ];
    args.extend(provider(ingress));
    let mounts = json!([{"name": "files", "mountPath": "/etc/lblab"}]);
    let mut container = json!({"name": "traefik", "image": "${lab.image.traefik}", "volumeMounts": mounts});
    // An entry point has one address, so a second needs entry points of its own, whose names get a suffix.
    let hosts: &[(&str, &str)] = match (vips, ingress.kind) {
        // Bound to the VIP alone, it leaves port 80 of the API VIP unserved, and other scenarios their own VIPs.
        (Some(Families::V4), _) => &[("", "${lab.ingressVip}")],
        (Some(Families::V6), _) => &[("", "[${lab.ingressVipIPv6}]")],
        (Some(Families::Both), _) => &[("", "${lab.ingressVip}"), ("6", "[${lab.ingressVipIPv6}]")],
        (None, IngressKind::Nginx) => {
            args.push("--entryPoints.web.forwardedHeaders.trustedIPs=127.0.0.1".to_owned());
            args.push("--entryPoints.websecure.proxyProtocol.trustedIPs=127.0.0.1".to_owned());
            &[("", "127.0.0.1")]
        }
        _ => {
            container["ports"] =
                json!([{"name": "http", "containerPort": 80}, {"name": "https", "containerPort": 443}]);
            &[("", "")]
        }
    };
    for (suffix, host) in hosts {
        args.push(format!("--entryPoints.websecure{suffix}.http.tls=true"));
        args.extend(ingress.http3.then(|| format!("--entryPoints.websecure{suffix}.http3=true")));
        args.extend(redirect_settings(ingress).iter().map(|setting| format!("--entryPoints.web{suffix}.{setting}")));
        for (entry_point, port) in [("web", web_port(ingress)), ("websecure", websecure_port(ingress))] {
            args.push(format!("--entryPoints.{entry_point}{suffix}.address={host}:{port}"));
            if !ingress.trusted_ips.is_empty() {
                let ranges = ingress.trusted_ips.join(",");
                args.push(format!("--entryPoints.{entry_point}{suffix}.proxyProtocol.trustedIPs={ranges}"));
            }
        }
    }
    if vips.is_some() {
        args.push("--entryPoints.health.address=${lab.ingressHealth}".to_owned());
    } else {
        args.push(format!("--entryPoints.health.address=:{HEALTH_PORT}"));
        let request = json!({"port": HEALTH_PORT, "path": "/", "httpHeaders": [{"name": "Host", "value": READY_HOST}]});
        container["startupProbe"] =
            json!({"httpGet": request, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 180});
    }
    container["args"] = args.into_iter().chain(ingress.traefik_args.clone()).collect();
    container
}

/// The pod starts by a request through this route, so that no traffic comes before Traefik has read the routes.
pub(super) fn ready_route(ingress: &Ingress) -> Vec<Value> {
    let name = format!("{}-ready", ingress.name);
    let gateway = ingress.gateway.as_ref().map(|_| Gateway::default());
    let entrance = Ingress { name: name.clone(), namespace: None, gateway, ..ingress.clone() };
    let mut route = routes::route(&entrance, &name, &[READY_HOST.to_owned()], Application::Echo, None);
    if ingress.traefik_args.iter().any(|flag| flag.to_lowercase().contains(".asdefault")) {
        route["metadata"]["annotations"]["traefik.ingress.kubernetes.io/router.entrypoints"] = "health".into();
    }
    let mut objects: Vec<Value> = routes::gateway(&entrance, HEALTH_PORT).into_iter().chain([route]).collect();
    objects.iter_mut().for_each(|object| object["metadata"]["labels"] = json!({READY_LABEL: "true"}));
    objects
}

/// A Gateway's listeners must have the ports of the entry points, and not those of the Service.
pub(super) fn web_port(ingress: &Ingress) -> u16 {
    if ingress.kind == IngressKind::Nginx { 8000 } else { 80 }
}

pub(super) fn websecure_port(ingress: &Ingress) -> u16 {
    if ingress.kind == IngressKind::Nginx { 8443 } else { 443 }
}

/// The settings of the entry point `web` that redirect HTTP to HTTPS.
fn redirect_settings(ingress: &Ingress) -> &'static [&'static str] {
    const WHOLE_ENTRY_POINT: &str = "http.redirections.entryPoint.to=:443";
    match ingress.kind {
        _ if !ingress.redirect_to_https => &[],
        // A middleware acts only where a route matches. Other hosts get 404, as they do from ingress-nginx.
        IngressKind::Nginx => &["http.middlewares=to-https@file"],
        // A Gateway has no HTTPS listener for a host before its first certificate, so the solver must stay on port 80.
        _ if ingress.gateway.is_some() => &[WHOLE_ENTRY_POINT, "allowACMEByPass=true"],
        _ => &[WHOLE_ENTRY_POINT],
    }
}

/// It reads one kind of route, so that a solver which uses another is not served.
fn provider(ingress: &Ingress) -> Vec<String> {
    let (class, served) = (&ingress.class, served_namespaces(ingress));
    let namespaces = served.as_ref().map(|names| format!("namespaces={}", names.join(",")));
    let (provider, settings) = if ingress.gateway.is_some() {
        ("kubernetesGateway", [Some(format!("labelSelector={CLASS_LABEL}={class}")), namespaces])
    } else if routes::controller(ingress) == NGINX_CONTROLLER {
        let namespace = served.map(|_| format!("watchNamespace={SCENARIO}"));
        ("kubernetesIngressNGINX", [Some(format!("ingressClass={class}")), namespace])
    } else {
        ("kubernetesIngress", [Some(format!("ingressClass={class}")), namespaces])
    };
    settings.into_iter().flatten().map(|setting| format!("--providers.{provider}.{setting}")).collect()
}

const HEALTH_PORT: u16 = 10254;
const READY_HOST: &str = "lblab-ready.${lab.domain}";
