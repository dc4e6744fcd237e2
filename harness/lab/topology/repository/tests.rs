//! What a lab deploys of a cluster that is given as plain manifests.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::check::Options;
use crate::net::addresses::Families;
use crate::objects::{Manifest, Set};
use crate::support::Text;

const CLUSTER: &str = "
{apiVersion: v1, kind: Service, metadata: {name: edge, namespace: edge, annotations: {load-balancer.hetzner.cloud/location: fsn1}},
 spec: {type: LoadBalancer, selector: {app: edge}, ports: [{port: 80, targetPort: 8000}, {port: 443, targetPort: 8443}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: edge, namespace: edge}, spec: {selector: {matchLabels: {app: edge}},
 template: {metadata: {labels: {app: edge}}, spec: {serviceAccountName: proxy, containers: [{name: a, image: 'traefik:v3.7.1',
 env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: value}}}],
 args: [--providers.kubernetesIngress, --entryPoints.web.address=:8000, --entryPoints.websecure.address=:8443]}]}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: proxy, namespace: edge}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reads},
 roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: ServiceAccount, name: proxy, namespace: edge}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget, namespace: edge}, spec: {selector: {matchLabels: {app: edge}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop, namespace: shop}, spec: {tls: [{hosts: [shop.example.test], secretName: bought}],
 rules: [{host: shop.example.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]}}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: shop}, spec: {selector: {app: shop}, ports: [{port: 80, targetPort: web}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: shop, namespace: shop}, spec: {selector: {matchLabels: {app: shop}},
 template: {metadata: {labels: {app: shop}}, spec: {volumes: [{name: a, configMap: {name: pages}}],
 containers: [{name: a, image: 'caddy:2', ports: [{name: web, containerPort: 8080}]}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: pages, namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: other}, spec: {ports: [{port: 5432}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open, namespace: shop}, spec: {podSelector: {}, ingress: [{}]}}
";

fn manifests() -> Vec<Manifest> {
    Manifest::parse(&Text::new("cluster.yaml", CLUSTER)).unwrap()
}

fn edge_of(manifests: Vec<Manifest>, keep: &[&str]) -> Edge {
    let inventory =
        Inventory::new(vec![Set { name: None, members: manifests.into_iter().map(Arc::new).collect() }], Vec::new());
    let repository = Repository { keep: keep.iter().map(ToString::to_string).collect(), ..Repository::default() };
    Edge::of(&inventory, &repository, &Options::default(), Families::V4).unwrap()
}

fn titles(edge: &Edge) -> Vec<String> {
    let mut titles: Vec<String> = edge.members().map(Manifest::title).collect();
    titles.sort();
    titles
}

#[test]
fn the_ingress_runs_with_what_it_needs_and_the_application_is_replaced() {
    let edge = edge_of(manifests(), &[]);
    let wanted = "Certificate shop/lblab-made-up-bought, ClusterRole reader, ClusterRoleBinding reads, Deployment edge/edge, \
        Deployment shop/shop, Ingress shop/shop, Issuer shop/lblab-made-up, PodDisruptionBudget edge/budget, \
        Secret edge/token, Service edge/edge, Service shop/shop, ServiceAccount edge/proxy";
    assert_eq!(titles(&edge).join(", "), wanted);
    let stand_in = edge.members().find(|one| one.title() == "Deployment shop/shop").unwrap();
    let pod = &stand_in.object["spec"]["template"];
    assert_eq!(pod["spec"]["containers"][0]["ports"], json!([{"name": "web", "containerPort": 8080}]));
    assert!(pod["metadata"]["labels"]["app"] == "shop" && pod["metadata"].to_string().contains("listen 8080;"));
    assert_eq!((edge.policies.len(), edge.provider), (1, Some(crate::provider::Provider::Hetzner)));
    assert!(edge.notes.contains(&"left out: ConfigMap shop/pages; Service other/shop".to_owned()), "{:?}", edge.notes);
}

#[test]
fn a_kept_application_brings_its_files() {
    let titles = titles(&edge_of(manifests(), &["shop/shop"]));
    assert!(["StatefulSet shop/shop", "ConfigMap shop/pages"].iter().all(|title| titles.contains(&title.to_string())));
    assert!(!titles.contains(&"Deployment shop/shop".to_owned()));
}

#[test]
fn an_encrypted_secret_is_made_up_and_a_plain_one_is_applied() {
    for (more, is_made_up) in [(json!({"sops": {}}), true), (json!({}), false)] {
        let metadata = json!({"name": "token", "namespace": "edge"});
        let mut secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": "written"}});
        json_patch::merge(&mut secret, &more);
        let edge = edge_of([manifests(), vec![Manifest::rendered("secret.yaml", secret)]].concat(), &[]);
        let applied: Vec<_> = edge.members().filter(|one| one.kind() == "Secret").collect();
        assert_eq!((applied.len(), applied[0].object["stringData"]["value"] != "written"), (1, is_made_up));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

    #[test]
    fn the_order_of_the_objects_makes_no_difference(order in Just(manifests()).prop_shuffle()) {
        prop_assert_eq!(titles(&edge_of(order, &[])), titles(&edge_of(manifests(), &[])));
    }
}
