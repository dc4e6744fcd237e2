//! A mutating webhook, which puts the lab's stand-ins into issuers, BGP peers and pods, whoever makes them.
//!
//! The API server validates an object only after its mutating webhooks. So this webhook leaves a dry run alone, and
//! before it changes an object, it sends that object through a dry run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::cloud::balancer::http::{Response, answer_requests, plain};
use crate::cloud::stand_in::image::{Loaded, Replacements};
use crate::cloud::stand_in::{Secrets, Servers, bgp_peer, issuer};
use crate::objects::reference::Reference;
use crate::support::descriptors;
use crate::support::json::text;

#[derive(Default)]
pub struct Admission {
    /// The webhook is registered before the agent can reach the cluster.
    pub client: OnceLock<Client>,
    /// By namespace.
    pub replacements: Mutex<HashMap<String, Replacements>>,
    /// Those of every pod so far, by namespace. Only the host can load them.
    wanted_images: Mutex<HashMap<String, BTreeSet<String>>>,
    /// On each stand-in, by namespace. That of a cluster-wide object is empty.
    notes: Mutex<HashMap<String, BTreeSet<String>>>,
    /// The paths of the objects that are about to be reviewed again.
    awaiting_secrets: Mutex<HashSet<String>>,
}

#[derive(Clone)]
struct Webhook {
    admission: Arc<Admission>,
    servers: Servers,
}

impl Admission {
    pub fn wanted_images(&self) -> BTreeSet<String> {
        self.wanted_images.lock().unwrap().values().flatten().cloned().collect()
    }

    pub fn take_notes(&self, namespaces: &[String]) -> BTreeSet<String> {
        let mut notes = self.notes.lock().unwrap();
        namespaces.iter().filter_map(|namespace| notes.remove(namespace)).flatten().collect()
    }

    /// So that the next run does not load what this scenario's pods have asked for.
    pub fn release(&self, namespace: &str) {
        self.replacements.lock().unwrap().remove(namespace);
        self.wanted_images.lock().unwrap().remove(namespace);
        self.notes.lock().unwrap().remove(namespace);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener, tls: TlsAcceptor, servers: Servers) {
        let webhook = Webhook { admission: self, servers };
        loop {
            let ((stream, _), webhook, tls) = (descriptors::accept(&listener).await, webhook.clone(), tls.clone());
            let _ = stream.set_nodelay(true);
            tokio::spawn(async move {
                if let Ok(stream) = tls.accept(stream).await {
                    answer_requests(stream, None, |request| webhook.answer(request)).await;
                }
            });
        }
    }
}

impl Webhook {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        match self.review(request).await {
            Ok(review) => {
                let mut response = plain(StatusCode::OK, review.to_string());
                response.headers_mut().insert("content-type", http::HeaderValue::from_static("application/json"));
                response
            }
            Err(error) => plain(StatusCode::BAD_REQUEST, format!("{error:#}")),
        }
    }

    async fn review(&self, request: Request<Incoming>) -> Result<Value> {
        let body = Limited::new(request.into_body(), 8 << 20).collect().await.map_err(|error| anyhow!(error))?;
        let asked = serde_json::from_slice::<Value>(&body.to_bytes())?["request"].take();
        let response = match self.admit(&asked).await {
            Ok(object) => {
                let patch = BASE64_STANDARD.encode(serde_json::to_vec(&json_patch::diff(&asked["object"], &object))?);
                json!({"uid": asked["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch})
            }
            Err(error) => {
                let status = match error.downcast_ref() {
                    Some(kube::Error::Api(status)) => json!({"code": status.code, "message": status.message}),
                    _ => json!({"code": 500, "message": format!("{error:#}")}),
                };
                json!({"uid": asked["uid"], "allowed": false, "status": status})
            }
        };
        Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    }

    /// Answers with the object that is to be stored. Pods are changed and not their workloads, which an operator would
    /// change back.
    async fn admit(&self, asked: &Value) -> Result<Value> {
        let (mut written, namespace) = (asked["object"].clone(), text(&asked["namespace"]));
        if asked["operation"] == "UPDATE" {
            issuer::drop_own_switch(&mut written);
        }
        if asked["dryRun"] == true {
            return Ok(written);
        }
        let (mut object, mut loaded) = (written.clone(), Loaded::default());
        let replacements = self.admission.replacements.lock().unwrap().get(namespace).cloned().unwrap_or_default();
        for pointer in ["/spec/containers", "/spec/initContainers"] {
            if let Some(containers) = object.pointer_mut(pointer) {
                loaded.use_in(containers, &replacements);
            }
        }
        let (at, secrets) = (Reference::to(&object), self.secrets_of(&object, namespace).await?);
        let changes = [
            issuer::point_at_pebble(&mut object, self.servers.family, &secrets),
            issuer::use_lab_dns(&mut object, self.servers.family, &secrets),
            bgp_peer::point_at_router(&mut object, self.servers.router, &secrets),
        ];
        if object != written {
            self.dry_run(&collection_of(asked), written).await?;
        }
        if issuer::awaits_secret(&object) || bgp_peer::secret_of(&object).is_some() {
            self.review_again(self.client()?, format!("{}/{}", collection_of(asked), at.name));
        }
        let notes = changes.iter().flatten().map(|change| format!("{at} {change}")).chain(loaded.notes);
        self.admission.notes.lock().unwrap().entry(namespace.to_owned()).or_default().extend(notes);
        self.admission.wanted_images.lock().unwrap().entry(namespace.to_owned()).or_default().extend(loaded.images);
        Ok(object)
    }

    /// Fails if the API server or a webhook refuses the object.
    async fn dry_run(&self, collection: &str, mut object: Value) -> Result<()> {
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("resourceVersion");
        }
        let request = Request::post(format!("{collection}?dryRun=All")).header("content-type", "application/json");
        match self.client()?.request::<Value>(request.body(serde_json::to_vec(&object)?)?).await {
            // The API server finds that the name is taken only after it has validated the object.
            Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }

    /// A Secret may come after the object that names it. An empty patch brings that object here again.
    fn review_again(&self, client: Client, path: String) {
        if !self.admission.awaiting_secrets.lock().unwrap().insert(path.clone()) {
            return;
        }
        let admission = self.admission.clone();
        tokio::spawn(async move {
            // A new object may not be stored yet.
            for _ in 0..15 {
                tokio::time::sleep(Duration::from_secs(2)).await;
                admission.awaiting_secrets.lock().unwrap().remove(&path);
                let request = Request::patch(&path).header("content-type", "application/merge-patch+json");
                let Ok(request) = request.body(b"{}".to_vec()) else { return };
                if client.request::<Value>(request).await.is_ok() {
                    return;
                }
            }
        });
    }

    fn client(&self) -> Result<Client> {
        self.admission.client.get().cloned().context("the agent follows no cluster yet")
    }

    async fn secrets_of(&self, object: &Value, namespace: &str) -> Result<Secrets> {
        let mut secrets = Secrets::new();
        for at in issuer::secrets_of(object).into_iter().chain(bgp_peer::secret_of(object)) {
            let home =
                if namespace.is_empty() { self.cluster_resource_namespace().await? } else { namespace.to_owned() };
            // A name that no Secret can have is one of a Secret that is missing.
            if !at.name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter)) {
                continue;
            }
            let secret = Api::<Secret>::namespaced(self.client()?, &home).get_opt(&at.name).await?;
            secrets.extend(secret.and_then(|secret| secret.data?.remove(&at.key)).map(|value| (at, value.0)));
        }
        Ok(secrets)
    }

    /// Where cert-manager looks for a ClusterIssuer's Secrets.
    async fn cluster_resource_namespace(&self) -> Result<String> {
        let controller = Api::<Deployment>::namespaced(self.client()?, CERT_MANAGER).get_opt(CERT_MANAGER).await?;
        #[allow(clippy::useless_conversion, reason = "only some versions of k8s-openapi make the spec optional")]
        let pod = controller.and_then(|controller| Option::<DeploymentSpec>::from(controller.spec)?.template.spec);
        let flags = pod.iter().flat_map(|pod| &pod.containers).flat_map(|container| container.args.iter().flatten());
        let named = flags.rev().find_map(|flag| flag.strip_prefix("--cluster-resource-namespace="));
        // The official chart names the pod's own by a variable.
        Ok(named.filter(|name| !name.starts_with('$')).unwrap_or(CERT_MANAGER).to_owned())
    }
}

/// The path at which the reviewed object would be created.
fn collection_of(asked: &Value) -> String {
    let [group, version, resource] = ["group", "version", "resource"].map(|key| text(&asked["resource"][key]));
    let api = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
    match text(&asked["namespace"]) {
        "" => format!("{api}/{resource}"),
        namespace => format!("{api}/namespaces/{namespace}/{resource}"),
    }
}

/// The name of its namespace, and of its controller's Deployment.
const CERT_MANAGER: &str = "cert-manager";
