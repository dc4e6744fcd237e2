//! Relays a controller's requests to the API server. Scenarios of several providers share a cluster, so a controller
//! is shown the Services of one namespace, and nodes as its own provider would have set them up.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::Account;
use crate::cloud::agent::backends;
use crate::cloud::balancer::http::{Response, plain};
use crate::provider::api::provider_id;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Services,
    Nodes,
    Events,
    Leases,
    Other,
}

pub async fn relay(account: Arc<Account>, request: Request<Incoming>) -> Response {
    account.relay(request).await.unwrap_or_else(|error| plain(StatusCode::BAD_GATEWAY, format!("{error:#}")))
}

impl Account {
    async fn relay(self: Arc<Self>, request: Request<Incoming>) -> Result<Response> {
        let (head, body) = request.into_parts();
        let (kind, path) = match &head.uri.path().split('/').collect::<Vec<_>>()[1..] {
            ["api", "v1", "services"] => (Kind::Services, format!("/api/v1/namespaces/{}/services", self.scope)),
            ["api", "v1", "nodes", ..] => (Kind::Nodes, head.uri.path().to_owned()),
            ["api", "v1", "namespaces", _, "events", ..] => (Kind::Events, head.uri.path().to_owned()),
            // Azure's controller takes a lock in kube-system, for which those of other scenarios must not compete.
            ["apis", "coordination.k8s.io", "v1", "namespaces", other, "leases", ..] => (
                Kind::Leases,
                head.uri.path().replacen(&format!("/namespaces/{other}/"), &format!("/namespaces/{}/", self.scope), 1),
            ),
            _ => (Kind::Other, head.uri.path().to_owned()),
        };
        // A repeated event is patched, and keeps naming the Service's old resourceVersion. One that has expired is
        // made anew with the present one, and that tells which edit a verdict is on.
        if kind == Kind::Events && head.method == Method::PATCH {
            self.client.send(Request::delete(&path).body(Body::empty())?).await?;
        }
        let query = head.uri.query().unwrap_or_default();
        let mut onward =
            Request::builder().method(&head.method).uri(format!("{path}?{query}")).header(ACCEPT, "application/json");
        if let Some(content_type) = head.headers.get(CONTENT_TYPE) {
            onward = onward.header(CONTENT_TYPE, content_type);
        }
        let mut body = Limited::new(body, 4 << 20).collect().await.map_err(|error| anyhow!(error))?.to_bytes();
        if let (Kind::Leases, Ok(mut lease)) = (kind, serde_json::from_slice::<Value>(&body)) {
            json_patch::merge(&mut lease, &json!({"metadata": {"namespace": self.scope}}));
            body = lease.to_string().into();
        }
        let (answer, body) = self.client.send(onward.body(Body::from(body))?).await?.into_parts();
        if kind == Kind::Services && answer.status.is_success() {
            self.books.lock().unwrap().has_listed_services = true;
        }

        // The API server writes an object, or an event of a watch, on one line. A broken watch just ends.
        let lines = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)).lines();
        let lines = futures::stream::unfold(lines, async |mut lines| Some((lines.next_line().await.ok()??, lines)));
        // The client's body cannot be shared between threads, as a response's must, so a task passes it on.
        let (sender, receiver) = futures::channel::mpsc::channel(16);
        let task =
            AbortOnDropHandle::new(tokio::spawn(lines.map(move |line| Ok(self.pass_on(kind, line))).forward(sender)));
        let frames = receiver.map(move |line| {
            let _ = &task;
            Ok(Frame::data(Bytes::from(line + "\n")))
        });
        let response = http::Response::builder().status(answer.status).header(CONTENT_TYPE, "application/json");
        Ok(response.body(BodyExt::boxed(StreamBody::new(frames)))?)
    }

    fn pass_on(self: &Arc<Self>, kind: Kind, line: String) -> String {
        let Some(mut value) = (kind != Kind::Other).then(|| serde_json::from_str::<Value>(&line).ok()).flatten() else {
            return line;
        };
        if value["kind"] == "Status" || matches!(value["type"].as_str(), Some("BOOKMARK" | "ERROR")) {
            return line;
        }
        let is_gone = value["type"] == "DELETED";
        let objects = match &mut value {
            watched if watched["object"].is_object() => vec![&mut watched["object"]],
            list if list["items"].is_array() => list["items"].as_array_mut().into_iter().flatten().collect(),
            one => vec![one],
        };
        for object in objects {
            self.note(kind, object, is_gone);
        }
        if kind == Kind::Services && is_gone {
            let account = self.clone();
            tokio::spawn(async move { account.run_balancers().await.inspect_err(|error| eprintln!("{error:#}")) });
        }
        value.to_string()
    }

    fn note(&self, kind: Kind, object: &mut Value, is_gone: bool) -> Option<()> {
        let mut books = self.books.lock().unwrap();
        match kind {
            Kind::Services => books.note_service(&serde_json::from_value(object.clone()).ok()?, is_gone),
            Kind::Events => books.note_event(serde_json::from_value(object.clone()).ok()?),
            Kind::Nodes => {
                let node = backends::describe(&serde_json::from_value(object.clone()).ok()?, &self.hosts)?;
                object["spec"]["providerID"] =
                    provider_id(self.provider, &node, object["metadata"]["name"].as_str()?).into();
                let public = node.backend.addresses().map(|address| json!({"type": "ExternalIP", "address": address}));
                object["status"]["addresses"].as_array_mut()?.extend(public);
                books.note_node(node);
            }
            Kind::Leases | Kind::Other => {}
        }
        Some(())
    }
}
