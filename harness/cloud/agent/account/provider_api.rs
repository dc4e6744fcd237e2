//! Serves the simulated API, and runs the balancers that it describes before it replies.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::json;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::Account;
use super::books::Books;
use crate::cloud::balancer::http::{Response, answer_requests, plain};
use crate::provider::api::{Api, Cluster, Reply, Request};
use crate::provider::families;

pub async fn converse(account: Arc<Account>, acceptor: Option<TlsAcceptor>, stream: TcpStream) {
    // A change that was begun is finished, even if its controller has gone.
    let answer = move |request| {
        futures::FutureExt::map(tokio::spawn(account.clone().answer(request)), |answer| answer.expect("a panic exits"))
    };
    match acceptor {
        None => answer_requests(stream, None, answer).await,
        Some(acceptor) => {
            if let Ok(stream) = acceptor.accept(stream).await {
                answer_requests(stream, None, answer).await;
            }
        }
    }
}

impl Account {
    pub(super) async fn run_balancers(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let wanted = self.with_api(|api, cluster| {
            let resources = api.resources(cluster).into_iter();
            let planned = resources.filter_map(|(name, one)| {
                let service = &cluster.services.get(&name)?.service;
                let plan = families::in_a_lab(one.plan(&cluster.input(service)), service, cluster.settings);
                Some((name, one, plan))
            });
            planned.collect::<Vec<_>>()
        });
        let (unwanted, gone) = {
            let books = &mut *self.books.lock().unwrap();
            if books.is_closed {
                return Ok(());
            }
            let gone: Vec<String> = books.served.extract_if(.., |name| !books.services.contains_key(name)).collect();
            (
                books
                    .served
                    .iter()
                    .filter(|name| wanted.iter().all(|(owner, ..)| owner != *name))
                    .cloned()
                    .collect::<Vec<_>>(),
                gone,
            )
        };
        for name in gone {
            self.cloud.delete(&(self.scope.clone(), name)).await?;
        }
        for name in unwanted {
            self.cloud.stop(&(self.scope.clone(), name)).await?;
        }
        for (name, resource, plan) in wanted {
            self.cloud.apply(&(self.scope.clone(), name), Some(resource), plan).await?;
        }
        Ok(())
    }

    async fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, 4 << 20).collect().await else { return plain(StatusCode::BAD_REQUEST, "") };
        let request = Request::new(head.method, &head.uri, &body.to_bytes());
        let route = format!("{} {}", request.method, request.path);
        let mut reply = self.with_api(|api, cluster| api.answer(&request, cluster)).unwrap_or_else(|| {
            self.books.lock().unwrap().note_unknown_route(route.clone());
            failure(format!("lblab does not simulate {route}"))
        });
        if request.method != http::Method::GET
            && let Err(error) = self.run_balancers().await
        {
            reply = failure(format!("lblab cannot run that balancer: {error:#}"));
        }
        let sent = if request.body.is_null() { String::new() } else { format!(" {}", request.body) };
        let said = if reply.status < 300 { String::new() } else { format!(" {}", reply.body) };
        self.books
            .lock()
            .unwrap()
            .note_call(format!("{} {}{sent} -> {}{said}", request.method, head.uri, reply.status));

        let status = StatusCode::from_u16(reply.status).expect("the APIs use real codes");
        let mut response = plain(status, if reply.body.is_null() { String::new() } else { reply.body.to_string() });
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }

    fn with_api<T>(&self, work: impl FnOnce(&mut dyn Api, &Cluster<'_>) -> T) -> T {
        let Books { api, settings, services, nodes, served, is_closed, .. } = &mut *self.books.lock().unwrap();
        let (certificates, served) = (self.cloud.certificate_names(&self.scope), RefCell::new(served));
        let address_for = |name: &str| {
            served.borrow_mut().insert(name.to_owned());
            (!*is_closed).then(|| self.cloud.reserve(&(self.scope.clone(), name.to_owned())).ok())?
        };
        work(&mut **api, &Cluster { services, nodes, certificates: &certificates, settings, address_for: &address_for })
    }
}

/// In a form that each provider's library shows, and with a status that none of them retries.
fn failure(message: String) -> Reply {
    Reply { status: 400, body: json!({"message": message, "error": {"code": "not_simulated", "message": message}}) }
}
