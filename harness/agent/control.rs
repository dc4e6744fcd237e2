//! The agent's entry point and its control API: one JSON command a request, for callers that have the lab's token.

use std::collections::HashMap;
use std::net::SocketAddrV4;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::addresses::{CONTROL_PORT, GATEWAY};
use super::challenge_proxy;
use super::cloud::Cloud;
use super::command::{Command, View};
use super::controller::{self, Progress};
use super::dns::Dns;
use super::hosts::Hosts;
use super::vantage::Place;
use super::vips::{self, Vips};
use crate::balancer::http::{Response, answer_requests, plain};
use crate::client::{self, Session};
use crate::provider::Input;
use crate::provider::plan::Target;
use crate::provider::service::Node;

struct Agent {
    token: String,
    hosts: Hosts,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
    progress: Arc<Progress>,
    vips: Vips,
    held: Mutex<HashMap<String, Session>>,
    challenge_proxies: Mutex<HashMap<String, Vec<AbortOnDropHandle<()>>>>,
}

/// Runs until something fails. A panic anywhere ends the process, so that the harness sees a dead agent and its log.
pub async fn serve(token: String) -> Result<()> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(70)
    }));
    let hosts = Hosts::set_up().await?;
    let (own, cloud) = (hosts.own, Arc::new(Cloud::new(hosts.own.trunc())));
    let dns = Arc::new(Dns::new(cloud.clone()));
    let (progress, held, challenge_proxies) = Default::default();
    let agent = Arc::new(Agent {
        token,
        hosts,
        cloud,
        dns: dns.clone(),
        progress,
        vips: Vips::new(own),
        held,
        challenge_proxies,
    });
    let control = async {
        let listener = TcpListener::bind((own.addr(), CONTROL_PORT)).await?;
        loop {
            let ((stream, _), agent) = (listener.accept().await?, agent.clone());
            // A command that was begun is finished, even if its caller has stopped waiting.
            let answer = move |request| {
                futures::FutureExt::map(tokio::spawn(agent.clone().answer(request)), |answer| {
                    answer.expect("a panic exits")
                })
            };
            tokio::spawn(answer_requests(stream, None, answer));
        }
    };
    tokio::select! {
        ended = dns.clone().serve(GATEWAY, View::Public) => ended,
        ended = dns.clone().serve(own.addr(), View::Cluster) => ended,
        ended = control => ended,
    }
}

impl Agent {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let offered =
            request.headers().get("authorization").and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        if aws_lc_rs::constant_time::verify_slices_are_equal(offered.unwrap_or_default(), self.token.as_bytes())
            .is_err()
        {
            return plain(StatusCode::UNAUTHORIZED, "this needs the lab's token\n");
        }
        let outcome = async {
            let body = Limited::new(request.into_body(), 4 << 20).collect().await.map_err(|error| anyhow!(error))?;
            self.obey(serde_json::from_slice(&body.to_bytes())?).await
        };
        match outcome.await {
            Ok(answer) => plain(StatusCode::OK, answer.to_string()),
            Err(error) => plain(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}")),
        }
    }

    async fn obey(&self, command: Command) -> Result<Value> {
        let Self { hosts, cloud, dns, vips, .. } = self;
        let no_connection = "no connection is held open";
        match command {
            Command::Hello => return Ok(json!(hosts.own)),
            Command::FollowCluster { kubeconfig, default_provider } => {
                let config = kube::Config::from_custom_kubeconfig(
                    Kubeconfig::from_yaml(&kubeconfig)?,
                    &KubeConfigOptions::default(),
                )
                .await?;
                tokio::spawn(controller::run(
                    config.try_into()?,
                    default_provider,
                    cloud.clone(),
                    dns.clone(),
                    self.progress.clone(),
                ));
            }
            Command::Attach { scope, hosts: arrivals } => hosts.attach(scope, arrivals).await?,
            Command::Plug { scope, name, pid, address } => {
                return Ok(json!(hosts.plug(scope, name, pid, address).await?));
            }
            Command::SetLink { host, link } => hosts.set_link(&host, link).await?,

            Command::SetRecord { scope, name, view, target } => dns.set(&scope, &name, view, target),
            Command::Delegate { scope, zone, server } => dns.delegate(scope, zone, server),

            Command::StoreCertificate { scope, id, identity } => cloud.store_certificate(scope, id, identity),
            Command::SetFrontend { scope, name, provider, settings, frontend, backends } => {
                let node = |(name, host): (&String, &String)| {
                    Ok(Node::unlabelled(name, hosts.find(host)?.address.into(), None))
                };
                let nodes = frontend.backends.iter().zip(&backends).map(node).collect::<Result<Vec<_>>>()?;
                let (service, key) = (frontend.as_service(&name), (scope, name));
                let previous = cloud.plan(&key).await;
                let input =
                    Input { service: &service, nodes: &nodes, previous: previous.as_ref(), settings: &settings };
                let mut plan = provider.build(&input).0.map_err(|refusal| anyhow!(refusal.cause))?.plan;
                // Without kube-proxy's rule, no backend would accept a floating address.
                for listener in &mut plan.listeners {
                    listener.target = Target::Port(listener.target.number());
                }
                cloud.apply(&key, plan).await?;
            }
            Command::Reconciled { scope, name } => return Ok(json!(self.progress.versions(&(scope, name)))),
            Command::Snapshots { scope, name } => {
                return Ok(json!(cloud.snapshots(scope.as_deref(), name.as_deref()).await?));
            }
            Command::SetFaults { scope, name, faults } => cloud.set_faults(&(scope, name), faults).await?,

            Command::Fetch { from, request } => {
                return Ok(json!(client::fetch(&Place::of(&from, hosts)?, &request).await));
            }
            Command::Hold { scope, from, request, keepalive } => {
                let (exchange, session) = Session::open(&Place::of(&from, hosts)?, &request, keepalive).await;
                self.held.lock().unwrap().extend(session.map(|session| (scope, session)));
                return Ok(json!(exchange));
            }
            Command::Reuse { scope, request } => {
                let mut session = self.held.lock().unwrap().remove(&scope).context(no_connection)?;
                let exchange = session.again(&request).await;
                self.held.lock().unwrap().insert(scope, session);
                return Ok(json!(exchange));
            }
            Command::HasEnded { scope } => {
                return Ok(json!(self.held.lock().unwrap().get(&scope).context(no_connection)?.has_ended()));
            }

            Command::ReserveVips { scope } => {
                return Ok(json!([vips.reserve(&scope).await?, vips.reserve(&scope).await?]));
            }
            Command::HoldVip { vip, nodes } => vips.hold(hosts, vip, &nodes).await?,
            Command::VipHolders { vip, nodes } => return Ok(json!(vips::holders(hosts, vip, nodes).await?)),
            Command::ProxyChallenges { scope, nodes, api, ingress, port } => {
                let old = self.challenge_proxies.lock().unwrap().remove(&scope);
                for task in old.into_iter().flatten() {
                    task.abort();
                    let _ = task.await;
                }
                let start =
                    |node: &String| challenge_proxy::start(hosts.netns(node)?, SocketAddrV4::new(api, port), ingress);
                self.challenge_proxies.lock().unwrap().insert(scope, nodes.iter().map(start).collect::<Result<_>>()?);
            }

            Command::Release { scope } => {
                self.held.lock().unwrap().remove(&scope);
                self.challenge_proxies.lock().unwrap().remove(&scope);
                dns.release(&scope);
                hosts.release(&scope);
                cloud.release(&scope).await.and(vips.release(hosts, &scope).await)?;
            }
        }
        Ok(Value::Null)
    }
}
