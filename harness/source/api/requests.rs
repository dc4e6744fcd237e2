//! The requests that are sent to an API server. All are GETs, and each has a deadline.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kube::Client;
use serde_json::Value;

use super::kinds::Kind;
use crate::support::json::{items, text};
use crate::support::shortened;

pub const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Requests {
    client: Client,
    /// The versions of each API group that the cluster has, the preferred one first.
    versions: HashMap<String, Vec<String>>,
    /// How many requests have run out of time.
    timeouts: AtomicUsize,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the account is forbidden to read it")]
    Forbidden,
    #[error("the API server does not have it")]
    NotFound,
    #[error("the API server has not answered within {} s, or has only answered that it is too busy", TIMEOUT.as_secs())]
    Silence,
    #[error("{0}")]
    Other(String),
}

impl Requests {
    /// Fails if the API server cannot be asked at all.
    pub async fn open(client: Client) -> Result<Self, Failure> {
        let mut requests = Self { client, versions: HashMap::new(), timeouts: AtomicUsize::new(0) };
        let groups = parse(&requests.get("/apis").await?, "groups")?;
        let versions = |group: &Value| items(&group["versions"]).map(|one| text(&one["version"]).to_owned()).collect();
        requests.versions =
            items(&groups["groups"]).map(|group| (text(&group["name"]).to_owned(), versions(group))).collect();
        requests.versions.insert(String::new(), vec!["v1".to_owned()]);
        Ok(requests)
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.versions.contains_key(group)
    }

    /// Each object passes through `keep` as its page comes in. A kind that is not installed has no objects.
    pub async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        keep: &(dyn Fn(Value) -> Option<Value> + Sync),
    ) -> Result<Vec<Value>, Failure> {
        for version in self.versions.get(kind.group).into_iter().flatten() {
            let api_version = if kind.group.is_empty() { version.clone() } else { format!("{}/{version}", kind.group) };
            let root = if kind.group.is_empty() { "api" } else { "apis" };
            let place = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
            // The items of a built-in kind's list lack these two fields.
            let with_kind = |mut object: Value| {
                object.as_object_mut()?.extend([
                    ("apiVersion".to_owned(), api_version.as_str().into()),
                    ("kind".to_owned(), kind.name.into()),
                ]);
                keep(object)
            };
            match self.pages(&format!("/{root}/{api_version}{place}/{}", kind.plural()), with_kind).await {
                Err(Failure::NotFound) if !kind.is_built_in() => {}
                listed => return listed,
            }
        }
        Ok(Vec::new())
    }

    pub async fn get(&self, path: &str) -> Result<String, Failure> {
        if self.timeouts.load(Relaxed) >= MOST_TIMEOUTS {
            return Err(Failure::Other(
                "lblab did not ask for it, since the API server has stopped answering".to_owned(),
            ));
        }
        let request = http::Request::get(path).body(Vec::new()).map_err(|error| Failure::Other(error.to_string()))?;
        match tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => Err(Failure::Forbidden),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Err(Failure::NotFound),
            Ok(Err(kube::Error::Api(status))) => {
                Err(Failure::Other(format!("the API server answers {}: {}", status.code, shortened(&status.message))))
            }
            Ok(Err(error)) => Err(Failure::Other(anyhow::Error::from(error).root_cause().to_string())),
            Err(_) => {
                self.timeouts.fetch_add(1, Relaxed);
                Err(Failure::Silence)
            }
        }
    }

    async fn pages(&self, path: &str, keep: impl Fn(Value) -> Option<Value>) -> Result<Vec<Value>, Failure> {
        let (mut objects, mut next) = (Vec::new(), String::new());
        for number in 0..MOST_PAGES {
            let token: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
            let after = if number == 0 { String::new() } else { format!("&continue={token}") };
            let mut page = match self.get(&format!("{path}?limit={PAGE}{after}")).await {
                Err(Failure::NotFound) if number > 0 => {
                    return Err(Failure::Other("a later page of its list is gone".to_owned()));
                }
                body => parse(&body?, "items")?,
            };
            objects.extend(page["items"].as_array_mut().into_iter().flat_map(std::mem::take).filter_map(&keep));
            next = text(&page["metadata"]["continue"]).to_owned();
            if next.is_empty() {
                return Ok(objects);
            }
        }
        Err(Failure::Other(format!("its list has more than {MOST_PAGES} pages")))
    }
}

/// A proxy in front of the API server may answer with a page of its own.
fn parse(body: &str, key: &str) -> Result<Value, Failure> {
    let list = serde_json::from_str::<Value>(body).ok().filter(|list| list.get(key).is_some());
    list.ok_or(Failure::Other("the answer is not a Kubernetes list".to_owned()))
}

const MOST_TIMEOUTS: usize = 3;
const PAGE: usize = 500;
const MOST_PAGES: usize = 1000;
