//! Every state that some objects pass through. Polling would miss those that come and go between two looks.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use kube::Api;
use kube::api::{DynamicObject, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::kubernetes::{Kubernetes, name_selector, plainly};
use crate::objects::reference::Query;
use crate::support::wait::broke;

pub struct Watch {
    pub objects: Vec<Value>,
    api: Api<DynamicObject>,
    params: WatchParams,
    version: String,
    events: BoxStream<'static, kube::Result<WatchEvent<DynamicObject>>>,
}

impl Watch {
    pub async fn start(kubernetes: &Kubernetes, query: &Query) -> Result<Self> {
        let (objects, version) = kubernetes.list_with_version(query).await?;
        // The server ends each watch before the client's read timeout would.
        let params = WatchParams { field_selector: name_selector(query), ..WatchParams::default().timeout(45) };
        Ok(Self {
            objects,
            api: kubernetes.api(query).await?,
            params,
            version,
            events: futures::stream::empty().boxed(),
        })
    }

    /// Waits for the next change. It fails rather than skip one.
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            let Some(event) = self.events.next().await else {
                self.events = self.api.watch(&self.params, &self.version).await.map_err(plainly)?.boxed();
                continue;
            };
            let (object, exists) = match event.map_err(plainly)? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(bookmark) => {
                    self.version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => bail!("the watch broke off: {}", status.message),
            };
            self.version = object.metadata.resource_version.clone().unwrap_or_default();
            self.objects.retain(|known| known["metadata"]["uid"].as_str() != object.metadata.uid.as_deref());
            if exists {
                self.objects.push(serde_json::to_value(object)?);
            }
            return Ok(());
        }
    }
}

/// An item for each change of the objects, for as long as the server tells of them. Nothing is asked until it is polled.
pub fn news(kubernetes: &Kubernetes, query: Query) -> impl Stream<Item = ()> {
    let start = async move {
        let params = WatchParams { field_selector: name_selector(&query), ..WatchParams::default().timeout(45) };
        anyhow::Ok(kubernetes.api(&query).await?.watch_metadata(&params, "0").await?)
    };
    let events = futures::stream::once(start).flat_map(futures::stream::iter).flatten();
    events.take_while(|event| std::future::ready(event.is_ok())).map(drop)
}

/// Every state of the objects during the window must satisfy `is_so`.
pub async fn throughout(
    kubernetes: &Kubernetes,
    query: &Query,
    what: &str,
    window: Duration,
    is_so: impl Fn(&[Value]) -> Result<()>,
) -> Result<()> {
    let started = Instant::now();
    let watched = async {
        let mut watch = Watch::start(kubernetes, query).await?;
        let end = Instant::now() + window;
        is_so(&watch.objects)?;
        while let Ok(change) = timeout_at(end, watch.changed()).await {
            change?;
            is_so(&watch.objects)?;
        }
        // A server that has hung sends no events either.
        is_so(&kubernetes.list(query).await?)
    };
    watched.await.map_err(|seen| broke(what, &seen, window, started))
}
