//! The parts from which the tests put repositories together.

use serde_json::Value;

use crate::common::Folder;
use crate::{PROXY, with_chart};

/// A Git repository with the chart `charts/edge`.
pub fn repository() -> Folder {
    let folder = with_chart();
    folder.write(".git/HEAD", "");
    folder
}

/// A sound ingress-nginx behind Hetzner's balancer, with the class `nginx`. `proxy` is the balancer's annotation.
pub fn ingress(proxy: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: edge\n  annotations:\n    \
         load-balancer.hetzner.cloud/location: fsn1\n    {PROXY}: {proxy}\n\
         spec: {{type: LoadBalancer, selector: {{app: edge}}, ports: [{{name: http, port: 80}}, {{name: https, port: 443}}]}}\n---\n\
         {{apiVersion: apps/v1, kind: Deployment, metadata: {{name: edge}}, spec: {{selector: {{matchLabels: {{app: edge}}}}, template: \
         {{metadata: {{labels: {{app: edge}}}}, spec: {{containers: [{{name: a, image: ingress-nginx/controller}}]}}}}}}}}\n---\n\
         {{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {{name: nginx}}, spec: {{controller: k8s.io/ingress-nginx}}}}\n"
    )
}

pub fn sound() -> String {
    ingress("'false'")
}

pub fn broken() -> String {
    ingress("'true'")
}

pub fn issuer(name: &str) -> String {
    format!(
        "{{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {{name: {name}}}, \
         spec: {{acme: {{server: 'https://acme-v02.api.letsencrypt.org/directory', privateKeySecretRef: {{name: a}}, \
         solvers: [{{http01: {{ingress: {{ingressClassName: nginx}}}}}}]}}}}}}\n"
    )
}

pub fn route(issuer: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: shop, annotations: \
         {{cert-manager.io/cluster-issuer: {issuer}}}}}, spec: {{ingressClassName: nginx, rules: [{{}}], \
         tls: [{{hosts: [shop.example.test], secretName: shop}}]}}}}\n"
    )
}

/// A Flux Kustomization. `more` has further fields of its spec, in YAML's flow style.
pub fn kustomization(name: &str, path: &str, more: &str) -> String {
    format!(
        "---\n{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: {name}, namespace: flux-system}},\n \
         spec: {{interval: 1h, prune: true, path: '{path}', sourceRef: {{kind: GitRepository, name: flux-system}}, {more}}}}}\n"
    )
}

/// A HelmRelease of a chart in a repository that is never asked.
pub fn remote_release(name: &str, chart: &str, more: &str) -> String {
    format!(
        "---\n{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: {name}}},\n \
         spec: {{chart: {{spec: {{chart: {chart}, version: 1.0.0, sourceRef: {{kind: HelmRepository, name: {name}}}}}}}, {more}}}}}\n---\n\
         {{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {{name: {name}}}, spec: {{url: 'http://127.0.0.1:0'}}}}\n"
    )
}

/// An Argo CD Application. `spec` is in YAML's flow style, without its braces.
pub fn application(name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
    )
}

/// Each entry of one of the report's lists, as some of its fields between spaces.
pub fn listed(report: &Value, list: &str, fields: &[&str]) -> Vec<String> {
    let describe = |entry: &Value| {
        fields.iter().map(|field| entry[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    report[list].as_array().unwrap().iter().map(describe).collect()
}
