//! What a real cloud controller finds in its network namespace: its provider's API, and the API server.
//!
//! That namespace has loopback and nothing else, and the agent listens there. Each namespace of a scenario is an account
//! of its own, with a controller of its own.

mod api_server;
mod books;
mod provider_api;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, ensure};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::cloud::{Cloud, Key};
use super::command::{AccountReport, OpenAccount};
use super::hosts::Hosts;
use super::netns::Netns;
use crate::cloud::balancer::http::answer_requests;
use crate::net::addresses::API_SERVER_RELAY_PORT;
use crate::net::pki::tls;
use crate::provider::service::Service;
use crate::provider::{Provider, api};
use crate::support::descriptors;
use books::Books;

#[derive(Default)]
pub struct Accounts {
    open: Mutex<HashMap<String, Open>>,
    pub client: OnceLock<kube::Client>,
}

struct Open {
    account: Arc<Account>,
    servers: [AbortOnDropHandle<()>; 2],
}

struct Account {
    scope: String,
    provider: Provider,
    client: kube::Client,
    hosts: Arc<Hosts>,
    cloud: Arc<Cloud>,
    books: Mutex<Books>,
    /// Held while the balancers are brought in line, so that an older plan cannot follow a newer one.
    turn: tokio::sync::Mutex<()>,
}

impl Accounts {
    /// For a controller that is about to start. What an earlier one of the same provider has made stays.
    pub async fn open(&self, call: OpenAccount, hosts: Arc<Hosts>, cloud: Arc<Cloud>) -> Result<()> {
        let OpenAccount { scope, provider, settings, pid, identity } = call;
        let netns = Netns::of_process(pid);
        ensure_sealed(&netns).await?;
        let account = match self.close(&scope).await.filter(|earlier| earlier.provider == provider) {
            Some(earlier) => earlier,
            None => {
                let api = api::open(provider).with_context(|| format!("the API of {provider} is not simulated"))?;
                let (client, books) =
                    (self.client.get().context("there is no cluster yet")?.clone(), Books::new(api).into());
                Arc::new(Account {
                    scope: scope.clone(),
                    provider,
                    client,
                    hosts,
                    cloud,
                    books,
                    turn: Default::default(),
                })
            }
        };
        account.books.lock().unwrap().begin(settings);
        account.run_balancers().await?;
        let acceptor = identity.as_ref().map(tls::server).transpose()?.map(TlsAcceptor::from);
        let (of_cloud, of_cluster) = (account.clone(), account.clone());
        let servers = [
            serve(&netns, api::PORT, move |stream| provider_api::converse(of_cloud.clone(), acceptor.clone(), stream))?,
            serve(&netns, API_SERVER_RELAY_PORT, move |stream| {
                let account = of_cluster.clone();
                answer_requests(stream, None, move |request| api_server::relay(account.clone(), request))
            })?,
        ];
        self.open.lock().unwrap().insert(scope, Open { account, servers });
        Ok(())
    }

    pub async fn release(&self, scope: &str) {
        if let Some(account) = self.close(scope).await {
            account.books.lock().unwrap().is_closed = true;
            drop(account.turn.lock().await);
        }
    }

    pub fn has(&self, scope: &str) -> bool {
        self.find(scope).is_some()
    }

    /// Whether the controller has come to a verdict on the Service as it is now.
    pub fn has_judged(&self, (scope, name): &Key, service: &Service) -> bool {
        self.find(scope).is_some_and(|account| account.books.lock().unwrap().has_judged(name, service))
    }

    pub fn report(&self, scope: &str, is_whole: bool) -> Option<AccountReport> {
        Some(self.find(scope)?.books.lock().unwrap().report(is_whole))
    }

    fn find(&self, scope: &str) -> Option<Arc<Account>> {
        self.open.lock().unwrap().get(scope).map(|open| open.account.clone())
    }

    /// Returns when its ports are free.
    async fn close(&self, scope: &str) -> Option<Arc<Account>> {
        let Open { account, servers } = self.open.lock().unwrap().remove(scope)?;
        for server in servers {
            server.abort();
            let _ = server.await;
        }
        Some(account)
    }
}

/// By default the controllers call a metadata address or the real cloud, so none may have a way out.
async fn ensure_sealed(netns: &Netns) -> Result<()> {
    let links = netns.program("ip").args(["-oneline", "link", "show", "up"]).run().await?;
    let routes = netns.program("ip").args(["route", "show", "table", "all"]).run().await?;
    let open = links
        .lines()
        .find(|link| !link.contains(": lo: "))
        .or(routes.lines().find(|route| !route.contains(" dev lo ")));
    ensure!(open.is_none(), "the controller's network namespace has a way out: {}", open.unwrap_or_default());
    Ok(())
}

/// Its connections end with it.
fn serve<F: Future<Output = ()> + Send + 'static>(
    netns: &Netns,
    port: u16,
    converse: impl Fn(TcpStream) -> F + Send + 'static,
) -> Result<AbortOnDropHandle<()>> {
    let listener = netns.enter(|| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            let (stream, _) = descriptors::accept(&listener).await;
            let _ = stream.set_nodelay(true);
            connections.spawn(converse(stream));
            while connections.try_join_next().is_some() {}
        }
    })))
}
