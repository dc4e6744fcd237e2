//! The agent's entry point and its control API: one JSON command a request, for callers that have the lab's token.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use kube::config::Kubeconfig;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::account::Accounts;
use super::admission::Admission;
use super::cloud::Cloud;
use super::command::{
    Call, Command, Fetch, FollowCluster, Hold, LogPage, ProxyChallenges, ReadLogs, Reuse, SetFrontend, StartWebhook,
    View,
};
use super::controller::{self, Progress};
use super::dns::Dns;
use super::hosts::Hosts;
use super::pod_history::PodHistory;
use super::pod_logs::PodLogs;
use super::vantage::Place;
use super::vips::{self, Vips};
use super::{announcements, applications, challenge_proxy, router, validation};
use crate::cloud::balancer::http::{Response, answer_requests, plain};
use crate::net::addresses::{CONTROL_PORT, GATEWAY, WEBHOOK_PORT, ipv6_twin};
use crate::net::client::{self, Exchange, Session};
use crate::net::pki::tls;
use crate::provider::baremetal::{VipAddresses, VipPair};
use crate::provider::plan::Target;
use crate::provider::service::Node;
use crate::provider::{Input, families};
use crate::support::descriptors;

struct Agent {
    token: String,
    hosts: Arc<Hosts>,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
    accounts: Arc<Accounts>,
    admission: Arc<Admission>,
    progress: Arc<Progress>,
    pod_history: Arc<PodHistory>,
    pod_logs: PodLogs,
    vips: Vips,
    held: Mutex<HashMap<String, Session>>,
    /// Each ends the request that waits on a held connection.
    give_ups: Mutex<HashMap<String, CancellationToken>>,
    challenge_proxies: Mutex<HashMap<String, Vec<AbortOnDropHandle<()>>>>,
}

/// Runs until something fails. A panic anywhere ends the process, so that the harness sees a dead agent and its log.
pub async fn serve(token: String) -> Result<()> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(70)
    }));
    let network = router::set_up().await?;
    let (hosts, cloud) = (Arc::new(Hosts::new(network)), Arc::new(Cloud::new(network)));
    let dns = Arc::new(Dns::new(cloud.clone(), hosts.clone()));
    let (accounts, admission, progress, pod_history, pod_logs, held, give_ups, challenge_proxies) = Default::default();
    let agent = Arc::new(Agent {
        token,
        hosts,
        cloud,
        dns: dns.clone(),
        accounts,
        admission,
        progress,
        pod_history,
        pod_logs,
        vips: Vips::new(network),
        held,
        give_ups,
        challenge_proxies,
    });
    let control = async {
        let listener = TcpListener::bind((network.v4.addr(), CONTROL_PORT)).await?;
        loop {
            let ((stream, _), agent) = (descriptors::accept(&listener).await, agent.clone());
            let _ = stream.set_nodelay(true);
            // A command that was begun is finished, even if its caller has stopped waiting.
            let answer = move |request| {
                futures::FutureExt::map(tokio::spawn(agent.clone().answer(request)), |answer| {
                    answer.expect("a panic exits")
                })
            };
            tokio::spawn(answer_requests(stream, None, answer));
        }
    };
    let public = [GATEWAY.into()].into_iter().chain(router::has_ipv6().then(|| ipv6_twin(GATEWAY).into()));
    let views =
        public.map(|address| (address, View::Public)).chain(network.all().map(|own| (own.addr(), View::Cluster)));
    tokio::select! {
        ended = try_join_all(views.map(|(address, view)| dns.clone().serve(address, view))) => ended.map(drop),
        ended = agent.clone().keep_logs() => ended,
        ended = try_join_all(network.all().map(|own| applications::serve(own.addr()))) => ended.map(drop),
        ended = control => ended,
    }
}

impl Agent {
    async fn keep_logs(self: Arc<Self>) -> Result<()> {
        // The kubelet keeps a log for seconds at least.
        let mut ticks = tokio::time::interval(Duration::from_millis(500));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_waiting = false;
        loop {
            ticks.tick().await;
            match self.scan_logs() {
                Ok(()) => is_waiting = false,
                Err(error) if descriptors::is_shortage(&error) => {
                    if !is_waiting {
                        eprintln!("the pods' logs are not followed until connections end: {error}");
                    }
                    is_waiting = true;
                }
                Err(error) => return Err(error).context("the pods' logs cannot be kept"),
            }
        }
    }

    fn scan_logs(&self) -> io::Result<()> {
        tokio::task::block_in_place(|| self.pod_logs.scan(&self.hosts.log_folders()))
    }

    fn read_logs(&self, call: &ReadLogs) -> Result<LogPage> {
        self.scan_logs().context("the pods' logs cannot be read")?;
        Ok(self.pod_logs.read(call)?)
    }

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
        let Self { hosts, cloud, dns, vips, accounts, admission, .. } = self;
        match command {
            Command::Hello(call) => reply(call, async |_| Ok(hosts.network)).await,
            Command::Clock(call) => reply(call, async |_| Ok(client::now_ms())).await,
            Command::FollowCluster(call) => reply(call, async |call| self.follow_cluster(call).await).await,
            Command::StartWebhook(call) => reply(call, async |call| self.start_webhook(call).await).await,
            Command::ReplaceImages(call) => {
                done(call, |call| admission.replacements.lock().unwrap().extend([(call.scope, call.replacements)]))
            }
            Command::WantedImages(call) => reply(call, async |_| Ok(admission.wanted_images())).await,
            Command::TakeStandIns(call) => reply(call, async |call| Ok(admission.take_notes(&call.namespaces))).await,
            Command::Attach(call) => reply(call, async |call| hosts.attach(call.scope, call.hosts).await).await,
            Command::Detach(call) => done(call, |call| hosts.detach(&call.host)),
            Command::Plug(call) => {
                reply(call, async |call| hosts.plug(call.scope, call.name, call.pid, call.address).await).await
            }
            Command::InterceptValidations(call) => {
                reply(call, async |call| validation::intercept(call.host, hosts.clone()).await).await
            }
            Command::SetLink(call) => reply(call, async |call| hosts.set_link(&call.host, call.link).await).await,
            Command::SetPartition(call) => {
                reply(call, async |call| hosts.set_partition(&call.nodes, call.are_parted).await).await
            }

            Command::SetRecord(call) => done(call, |call| dns.set(&call.scope, call.key, call.target)),
            Command::RemoveRecord(call) => done(call, |call| dns.remove(call.key)),
            Command::Resolve(call) => reply(call, async |call| Ok(dns.addresses(call.target))).await,
            Command::Delegate(call) => done(call, |call| dns.delegate(call.scope, call.zone, call.server)),

            Command::StoreCertificate(call) => {
                reply(call, async |call| cloud.store_certificate(call.scope, call.id, call.identity).await).await
            }
            Command::SetFrontend(call) => reply(call, async |call| self.set_frontend(call).await).await,
            Command::RemoveFrontend(call) => {
                reply(call, async |call| cloud.delete(&(call.scope, call.name)).await).await
            }
            Command::Reconciled(call) => {
                reply(call, async |call| Ok(self.progress.versions(&(call.scope, call.name)))).await
            }
            Command::OpenAccount(call) => {
                reply(call, async |call| accounts.open(call, hosts.clone(), cloud.clone()).await).await
            }
            Command::CloseAccount(call) => {
                accounts.release(&call.scope).await;
                Ok(Value::Null)
            }
            Command::ReadAccount(call) => {
                reply(call, async |call| Ok(accounts.report(&call.scope, call.is_whole))).await
            }
            Command::ReadResource(call) => reply(call, async |call| Ok(cloud.resource(&(call.scope, call.name)))).await,
            Command::Snapshots(call) => {
                reply(call, async |call| cloud.snapshots(call.scope.as_deref(), call.name.as_deref()).await).await
            }
            Command::SetFaults(call) => {
                reply(call, async |call| cloud.set_faults(&(call.scope, call.name), call.faults).await).await
            }

            Command::Fetch(call) => reply(call, async |call| self.fetch(call).await).await,
            Command::Hold(call) => reply(call, async |call| self.hold(call).await).await,
            Command::Reuse(call) => reply(call, async |call| self.reuse(call).await).await,
            Command::GiveUp(call) => reply(call, async |call| self.give_up(&call.scope)).await,
            Command::HasEnded(call) => reply(call, async |call| self.has_ended(&call.scope)).await,

            Command::PastPods(call) => {
                reply(call, async |call| Ok(self.pod_history.since(&call.namespace, call.since_ms))).await
            }
            Command::ReadLogs(call) => reply(call, async |call| self.read_logs(&call)).await,

            Command::ReserveVips(call) => reply(call, async |call| self.reserve_vips(&call.scope).await).await,
            Command::HoldVip(call) => {
                reply(call, async |call| vips.hold(hosts, &call.vip, &call.nodes, &call.checks).await).await
            }
            Command::VipHolders(call) => {
                reply(call, async |call| vips::holders(hosts, call.vip, call.nodes).await).await
            }
            Command::ProxyChallenges(call) => reply(call, async |call| self.proxy_challenges(call).await).await,

            Command::StartBgp(call) => reply(call, async |call| announcements::start_bgp(hosts, call.asn).await).await,
            Command::Announcers(call) => reply(call, async |call| announcements::of(hosts, call.address).await).await,

            Command::Release(call) => reply(call, async |call| self.release(&call.scope).await).await,
        }
    }

    async fn follow_cluster(&self, call: FollowCluster) -> Result<()> {
        let client = crate::support::kube_client::connect(Kubeconfig::from_yaml(&call.kubeconfig)?, None).await?;
        self.accounts.client.get_or_init(|| client.clone());
        self.admission.client.get_or_init(|| client.clone());
        tokio::spawn(self.pod_history.clone().follow(client.clone()));
        if call.has_metallb {
            tokio::spawn(controller::forget_deleted(client.clone(), self.dns.clone()));
        }
        tokio::spawn(controller::run(
            client,
            call.default_provider,
            self.hosts.clone(),
            self.cloud.clone(),
            self.dns.clone(),
            self.accounts.clone(),
            self.progress.clone(),
        ));
        Ok(())
    }

    async fn start_webhook(&self, StartWebhook { identity, servers }: StartWebhook) -> Result<()> {
        self.dns.introduce(servers.family);
        let listener = TcpListener::bind((self.hosts.network.v4.addr(), WEBHOOK_PORT)).await?;
        tokio::spawn(self.admission.clone().serve(listener, tls::server(&identity)?.into(), servers));
        Ok(())
    }

    async fn set_frontend(&self, call: SetFrontend) -> Result<()> {
        let SetFrontend { scope, name, provider, settings, frontend, backends } = call;
        let node =
            |(name, host): (&String, &String)| Ok(Node::unlabelled(name, self.hosts.find(host)?.address.into(), None));
        let nodes = frontend.backends.iter().zip(&backends).map(node).collect::<Result<Vec<_>>>()?;
        let (service, key) = (frontend.as_service(&name), (scope, name));
        let previous = self.cloud.resource(&key);
        let built = provider.build(&Input { previous: previous.as_ref(), ..Input::new(&service, &nodes, &settings) });
        let provisioned = built.outcome.map_err(|refusal| anyhow!(refusal.cause))?;
        let mut plan = families::in_a_lab(provisioned.plan, &service, &settings);
        // Without kube-proxy's rule, no backend would accept a floating address.
        for listener in &mut plan.listeners {
            listener.target = Target::Port(listener.target.number());
        }
        self.cloud.apply(&key, built.effects.resource, plan).await?;
        self.cloud.set_published(&key, |family| provisioned.status.shows(family));
        Ok(())
    }

    async fn fetch(&self, Fetch { from, request }: Fetch) -> Result<Exchange> {
        Ok(client::fetch(&Place::of(&from, request.family, &self.hosts)?, &request).await)
    }

    async fn hold(&self, call: Hold) -> Result<Exchange> {
        let (exchange, session) =
            Session::open(&Place::of(&call.from, call.request.family, &self.hosts)?, &call.request, call.keepalive)
                .await;
        self.held.lock().unwrap().extend(session.map(|session| (call.scope, session)));
        Ok(exchange)
    }

    async fn reuse(&self, call: Reuse) -> Result<Exchange> {
        let mut session = self.held.lock().unwrap().remove(&call.scope).context(NOT_HELD)?;
        let give_up = CancellationToken::new();
        self.give_ups.lock().unwrap().insert(call.scope.clone(), give_up.clone());
        let exchange = session.again_until(&call.request, give_up.cancelled()).await;
        self.held.lock().unwrap().insert(call.scope, session);
        Ok(exchange)
    }

    fn give_up(&self, scope: &str) -> Result<()> {
        self.give_ups.lock().unwrap().get(scope).context(NOT_HELD).map(CancellationToken::cancel)
    }

    fn has_ended(&self, scope: &str) -> Result<bool> {
        Ok(self.held.lock().unwrap().get(scope).context(NOT_HELD)?.has_ended())
    }

    async fn reserve_vips(&self, scope: &str) -> Result<VipAddresses> {
        let reserve = || self.vips.reserve(&self.hosts, scope);
        Ok(VipAddresses { api: reserve().await?, ingress: reserve().await? })
    }

    async fn proxy_challenges(&self, call: ProxyChallenges) -> Result<()> {
        let ProxyChallenges { scope, nodes, pairs, port } = call;
        let old = self.challenge_proxies.lock().unwrap().remove(&scope);
        for task in old.into_iter().flatten() {
            task.abort();
            let _ = task.await;
        }
        let mut proxies = Vec::new();
        for node in &nodes {
            for &VipPair { api, ingress } in &pairs {
                proxies.push(challenge_proxy::start(self.hosts.netns(node)?, SocketAddr::new(api, port), ingress)?);
            }
        }
        self.challenge_proxies.lock().unwrap().insert(scope, proxies);
        Ok(())
    }

    async fn release(&self, scope: &str) -> Result<()> {
        self.held.lock().unwrap().remove(scope);
        self.give_ups.lock().unwrap().remove(scope);
        self.challenge_proxies.lock().unwrap().remove(scope);
        self.accounts.release(scope).await;
        self.admission.release(scope);
        self.dns.release(scope);
        self.hosts.release(scope);
        self.cloud.release(scope).await.and(self.vips.release(&self.hosts, scope).await)
    }
}

/// Holds the handler to the type of reply that the caller expects.
async fn reply<C: Call>(call: C, handler: impl AsyncFnOnce(C) -> Result<C::Reply>) -> Result<Value> {
    Ok(serde_json::to_value(handler(call).await?)?)
}

/// For a command that cannot fail, and has nothing to say.
fn done<C: Call<Reply = ()>>(call: C, handler: impl FnOnce(C)) -> Result<Value> {
    handler(call);
    Ok(Value::Null)
}

const NOT_HELD: &str = "no connection is held open";
