//! A mutating webhook, which gives Pebble and the loaded images to objects that no scenario has applied.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::cloud::balancer::http::{Response, answer_requests, plain};
use crate::cloud::stand_in::image::{self, Replacements};
use crate::cloud::stand_in::{Servers, bgp_peer, issuer};
use crate::support::descriptors;
use crate::support::json::text;

#[derive(Default)]
pub struct Admission {
    /// By namespace.
    pub replacements: Mutex<HashMap<String, Replacements>>,
    /// Those of every pod so far, by namespace. Only the host can load them.
    wanted_images: Mutex<HashMap<String, BTreeSet<String>>>,
}

impl Admission {
    pub fn wanted_images(&self) -> BTreeSet<String> {
        self.wanted_images.lock().unwrap().values().flatten().cloned().collect()
    }

    /// So that the next run does not load what this scenario's pods have asked for.
    pub fn release(&self, namespace: &str) {
        self.replacements.lock().unwrap().remove(namespace);
        self.wanted_images.lock().unwrap().remove(namespace);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener, tls: TlsAcceptor, servers: Servers) {
        loop {
            let ((stream, _), admission, tls) = (descriptors::accept(&listener).await, self.clone(), tls.clone());
            let _ = stream.set_nodelay(true);
            tokio::spawn(async move {
                if let Ok(stream) = tls.accept(stream).await {
                    answer_requests(stream, None, |request| admission.answer(request, servers)).await;
                }
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>, servers: Servers) -> Response {
        match self.review(request, servers).await {
            Ok(review) => {
                let mut response = plain(StatusCode::OK, review.to_string());
                response.headers_mut().insert("content-type", http::HeaderValue::from_static("application/json"));
                response
            }
            Err(error) => plain(StatusCode::BAD_REQUEST, format!("{error:#}")),
        }
    }

    async fn review(&self, request: Request<Incoming>, servers: Servers) -> Result<Value> {
        let body = Limited::new(request.into_body(), 8 << 20).collect().await.map_err(|error| anyhow!(error))?;
        let asked = serde_json::from_slice::<Value>(&body.to_bytes())?["request"].take();
        let patch = json_patch::diff(
            &asked["object"],
            &self.mutated(asked["object"].clone(), text(&asked["namespace"]), servers),
        );
        let patch = BASE64_STANDARD.encode(serde_json::to_vec(&patch)?);
        let response = json!({"uid": asked["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    }

    /// Pods are changed and not their workloads, which an operator would change back.
    fn mutated(&self, mut object: Value, namespace: &str, servers: Servers) -> Value {
        let replacements = self.replacements.lock().unwrap().get(namespace).cloned().unwrap_or_default();
        for pointer in ["/spec/containers", "/spec/initContainers"] {
            if let Some(containers) = object.pointer_mut(pointer) {
                let images = image::use_loaded(containers, &replacements);
                self.wanted_images.lock().unwrap().entry(namespace.to_owned()).or_default().extend(images);
            }
        }
        // A step may point an issuer at another of the lab's addresses, to see it fail.
        if !issuer::has_server_in_lab(&object) {
            issuer::point_at_pebble(&mut object, servers.family);
        }
        issuer::use_lab_dns(&mut object, servers.family);
        bgp_peer::point_at_router(&mut object, servers.router);
        object
    }
}
