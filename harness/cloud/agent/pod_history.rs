//! Remembers whose each pod was, so that a workload's logs include those of the pods that it has replaced.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

use super::controller::Steady;
use super::pod_logs::KEPT_MS;
use crate::net::client::now_ms;

/// By namespace and name, with the time of the last news of it.
#[derive(Default)]
pub struct PodHistory(Mutex<HashMap<(String, String), (u64, ObjectMeta)>>);

impl PodHistory {
    pub async fn follow(self: Arc<Self>, client: Client) {
        let pods = watcher(Api::<PartialObjectMeta<Pod>>::all(client), watcher::Config::default());
        let mut pods = std::pin::pin!(pods.backoff(Steady).touched_objects());
        while let Some(news) = pods.next().await {
            let Ok(pod) = news else { continue };
            let ObjectMeta { namespace, name, uid, labels, owner_references, .. } = pod.metadata;
            let key = (namespace.unwrap_or_default(), name.clone().unwrap_or_default());
            let mut known = self.0.lock().unwrap();
            known.retain(|_, (at_ms, _)| *at_ms + KEPT_MS >= now_ms());
            known.insert(key, (now_ms(), ObjectMeta { name, uid, labels, owner_references, ..ObjectMeta::default() }));
        }
    }

    pub fn since(&self, namespace: &str, since_ms: u64) -> Vec<ObjectMeta> {
        let known = self.0.lock().unwrap();
        let wanted = known.iter().filter(|(key, (at_ms, _))| key.0 == namespace && *at_ms >= since_ms);
        wanted.map(|(_, (_, pod))| pod.clone()).collect()
    }
}
