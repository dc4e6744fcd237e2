//! Every state that some objects pass through. Polling would miss those that come and go between two looks.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::stream::{BoxStream, SelectAll};
use futures::{Stream, StreamExt};
use kube::Api;
use kube::api::{DynamicObject, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout_at};

use super::kinds::{DISCOVERY_LASTS, Kind};
use super::kubernetes::{Kubernetes, name_selector, plainly, unless_gone};
use crate::objects::reference::{Query, Search, group_and_version};
use crate::support::json::text;
use crate::support::wait::broke;

/// It follows every group that the search allows, also one whose CRD comes later.
pub struct Watch {
    pub objects: Vec<Value>,
    kubernetes: Kubernetes,
    search: Search,
    groups: HashSet<String>,
    changes: SelectAll<BoxStream<'static, Result<Change>>>,
    discoveries: tokio::sync::watch::Receiver<Vec<Kind>>,
    ticks: Interval,
}

enum Change {
    Stored(Value),
    Deleted(Value),
    /// The group's CRD has been deleted.
    GroupGone(String),
}

/// The watch of one group.
struct Feed {
    kubernetes: Kubernetes,
    query: Query,
    api: Api<DynamicObject>,
    version: String,
    events: BoxStream<'static, kube::Result<WatchEvent<DynamicObject>>>,
}

impl Watch {
    pub async fn start(kubernetes: &Kubernetes, search: impl Into<Search>) -> Result<Self> {
        let (objects, groups, changes) = Default::default();
        let (kubernetes, search, mut ticks) = (kubernetes.clone(), search.into(), interval(DISCOVERY_LASTS));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let discoveries = kubernetes.discoveries();
        let mut watch = Self { objects, kubernetes, search, groups, changes, discoveries, ticks };
        watch.follow_new_groups().await?;
        Ok(watch)
    }

    /// Waits for the next change. It fails rather than skip one.
    pub async fn changed(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                Some(change) = self.changes.next() => return change.map(|change| self.take(change)),
                _ = self.discoveries.changed() => {}
                _ = self.ticks.tick() => {}
            }
            if self.follow_new_groups().await? {
                return Ok(());
            }
        }
    }

    fn take(&mut self, change: Change) {
        let is_other = |known: &Value, object: &Value| known["metadata"]["uid"] != object["metadata"]["uid"];
        match change {
            Change::Stored(object) => {
                self.objects.retain(|known| is_other(known, &object));
                self.objects.push(object);
            }
            Change::Deleted(object) => self.objects.retain(|known| is_other(known, &object)),
            Change::GroupGone(group) => {
                self.objects.retain(|known| group_and_version(text(&known["apiVersion"])).0 != group);
                self.groups.remove(&group);
            }
        }
    }

    /// Whether there was a new group.
    async fn follow_new_groups(&mut self) -> Result<bool> {
        let before = self.groups.len();
        for query in self.kubernetes.queries(&self.search).await? {
            let group = group_of(&query);
            if self.groups.contains(&group) {
                continue;
            }
            let Some((objects, feed)) = unless_gone(Feed::start(self.kubernetes.clone(), query).await)? else {
                continue;
            };
            self.objects.extend(objects);
            self.groups.insert(group);
            self.changes.push(feed.into_stream());
        }
        Ok(self.groups.len() > before)
    }
}

impl Feed {
    async fn start(kubernetes: Kubernetes, query: Query) -> Result<(Vec<Value>, Self)> {
        let (objects, version) = kubernetes.list_with_version(&query).await?;
        let api = kubernetes.api(&query).await?;
        Ok((objects, Self { kubernetes, query, api, version, events: futures::stream::empty().boxed() }))
    }

    /// The stream ends with its first error, or when the kind has gone.
    fn into_stream(self) -> BoxStream<'static, Result<Change>> {
        let next = |feed: Option<Self>| async move {
            let mut feed = feed?;
            Some(match feed.next().await {
                Ok(change) => (Ok(change), Some(feed)),
                Err(error) => match unless_gone(feed.kubernetes.list_metadata(&feed.query).await) {
                    Ok(None) => (Ok(Change::GroupGone(group_of(&feed.query))), None),
                    _ => (Err(error), None),
                },
            })
        };
        futures::stream::unfold(Some(self), next).boxed()
    }

    async fn next(&mut self) -> Result<Change> {
        loop {
            let Some(event) = self.events.next().await else {
                self.events = self.api.watch(&params(&self.query), &self.version).await.map_err(plainly)?.boxed();
                continue;
            };
            let (object, change): (_, fn(Value) -> Change) = match event.map_err(plainly)? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Change::Stored),
                WatchEvent::Deleted(object) => (object, Change::Deleted),
                WatchEvent::Bookmark(bookmark) => {
                    self.version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => bail!("the watch broke off: {}", status.message),
            };
            self.version = object.metadata.resource_version.clone().unwrap_or_default();
            return Ok(change(serde_json::to_value(object)?));
        }
    }
}

/// An item for each change of the objects, for as long as the server tells of them. Nothing is asked until it is polled.
pub fn news(kubernetes: &Kubernetes, query: Query) -> impl Stream<Item = ()> {
    let start = async move { anyhow::Ok(kubernetes.api(&query).await?.watch_metadata(&params(&query), "0").await?) };
    let events = futures::stream::once(start).flat_map(futures::stream::iter).flatten();
    events.take_while(|event| std::future::ready(event.is_ok())).map(drop)
}

/// Every state of the objects during the window must satisfy `is_so`.
pub async fn throughout(
    kubernetes: &Kubernetes,
    search: impl Into<Search>,
    what: &str,
    window: Duration,
    is_so: impl Fn(&[Value]) -> Result<()>,
) -> Result<()> {
    let (search, started) = (search.into(), Instant::now());
    let watched = async {
        let mut watch = Watch::start(kubernetes, search.clone()).await?;
        let end = Instant::now() + window;
        is_so(&watch.objects)?;
        while let Ok(change) = timeout_at(end, watch.changed()).await {
            change?;
            is_so(&watch.objects)?;
        }
        // A server that has hung sends no events either.
        is_so(&kubernetes.search(&search).await?)
    };
    watched.await.map_err(|seen| broke(what, &seen, window, started))
}

/// The server ends each watch before the client's read timeout would.
fn params(query: &Query) -> WatchParams {
    WatchParams { field_selector: name_selector(query), ..WatchParams::default().timeout(45) }
}

fn group_of(query: &Query) -> String {
    group_and_version(query.api_version.as_deref().unwrap_or_default()).0.to_owned()
}
