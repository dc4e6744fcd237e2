//! A balancer's life: start it, change its plan, look at it, stop it.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::checks::{Check, State, Subject};
use super::faults::Faults;
use super::kernel::{self, Kernel};
use super::record::{BackendHealth, Snapshot};
use super::route::{Member, Route};
use super::shared::Shared;
use super::{ruleset, tcp};
use crate::cloud::probe::Health;
use crate::net::addresses::{Families, Family, NodeNetwork};
use crate::net::client::now_ms;
use crate::net::pki::mint::{Flaw, Identity, KeyType, mint};
use crate::net::pki::tls;
use crate::provider::plan::{Backend, Entrance, Listener, Mode, OWN_CERTIFICATE, Plan};

/// The certificate store, by id.
pub type Certificates = HashMap<String, Identity>;

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// Any free ports of this address. Pass-through listeners only probe, since they need a router.
    Loopback(IpAddr),
    /// On a router that these addresses and their IPv6 twins are routed to.
    Router { frontend: Ipv4Addr, private_endpoint: Ipv4Addr, network: NodeNetwork },
}

pub struct Balancer {
    name: String,
    placement: Placement,
    plan: Plan,
    changed_at_ms: u64,
    shared: Arc<Shared>,
    routes: Vec<Arc<Route>>,
    checks: Vec<Check>,
    sockets: HashMap<(Entrance, Family, u16), Socket>,
    kernels: HashMap<Family, Kernel>,
    /// Those that the router has been made to take as its own.
    own_addresses: Vec<IpAddr>,
    open_by_backend: HashMap<String, Arc<AtomicUsize>>,
}

struct Socket {
    address: SocketAddr,
    route: watch::Sender<Arc<Route>>,
    task: AbortOnDropHandle<()>,
}

impl Balancer {
    /// It does nothing until it is given a plan.
    pub fn new(name: &str, placement: Placement) -> Self {
        Self {
            name: name.to_owned(),
            placement,
            plan: Plan::default(),
            changed_at_ms: 0,
            shared: Arc::default(),
            routes: Vec::new(),
            checks: Vec::new(),
            sockets: HashMap::new(),
            kernels: HashMap::new(),
            own_addresses: Vec::new(),
            open_by_backend: HashMap::new(),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Where a proxying listener can be reached.
    pub fn socket(&self, entrance: Entrance, port: u16) -> Option<SocketAddr> {
        self.sockets.get(&(entrance, Family::V4, port)).map(|socket| socket.address)
    }

    /// Open connections and known health outlive the change. A plan with an unknown certificate changes nothing.
    pub async fn apply(&mut self, mut plan: Plan, certificates: &Certificates) -> Result<()> {
        // On loopback the one address stands for all.
        if let Placement::Loopback(_) = self.placement {
            plan.families = Families::V4;
        }
        let acceptor = |name: &str| {
            if name == OWN_CERTIFICATE {
                return tls::server(&mint(Flaw::None, KeyType::Ecdsa, &["cloud.test".to_owned()])?);
            }
            tls::server(
                certificates.get(name).with_context(|| format!("there is no certificate `{name}` in the store"))?,
            )
        };
        let acceptors = running_listeners(&plan)
            .map(|(listener, _)| listener.mode.certificate().map(acceptor).transpose())
            .collect::<Result<Vec<_>>>()?;
        self.follow_probes(&plan);
        let mut routes = Vec::new();
        for ((listener, family), tls) in running_listeners(&plan).zip(acceptors) {
            routes.push(Arc::new(Route {
                listener: listener.clone(),
                family,
                members: plan.backends.iter().filter_map(|backend| self.member(listener, family, backend)).collect(),
                algorithm: plan.algorithm,
                access: plan.access.clone(),
                all_down: plan.all_down,
                fails_open: plan.fails_open,
                tls: tls.map(|config| offering_protocols(config, &listener.mode).into()),
                turn: AtomicUsize::new(0),
                shared: self.shared.clone(),
            }));
        }
        let has_changed = self.plan != plan;
        (self.plan, self.routes) = (plan, routes);
        let followed = self.follow_routes().await;
        // Until now, a new connection could get the old route.
        if has_changed {
            self.changed_at_ms = now_ms();
        }
        followed
    }

    pub async fn set_faults(&mut self, faults: Faults) -> Result<()> {
        let needs_sockets = faults.split_header || !faults.latency.is_zero();
        ensure!(
            !needs_sockets || !self.sockets.is_empty(),
            "a pass-through balancer can neither delay connections nor split a header"
        );
        self.shared.faults.send_replace(faults);
        self.changed_at_ms = now_ms();
        self.follow_routes().await
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        // A proxy's listeners of both families have the same members.
        let frontend = self.routes.iter().filter(|route| {
            route.listener.entrance == Entrance::Frontend
                && route.family == backend_family(&route.listener, route.family)
        });
        let health = frontend.flat_map(|route| {
            route.members.iter().map(|member| {
                let state = member.state.as_ref().map(|state| state.borrow().clone());
                let is_up = state.as_ref().is_none_or(|state| state.health.is_up);
                let State { last, probed_at_ms, .. } = state.unwrap_or_default();
                let (Listener { port, protocol, .. }, family) = (&route.listener, route.family);
                BackendHealth {
                    port: *port,
                    protocol: *protocol,
                    family,
                    backend: member.name.clone(),
                    is_up,
                    last,
                    probed_at_ms,
                }
            })
        });
        let health = health.collect();
        let mut flows = Vec::new();
        for kernel in self.kernels.values() {
            flows.extend(kernel.flows(&self.plan).await?);
        }
        let has_both = self.plan.families == Families::Both;
        let records = self.shared.recorder.lock();
        Ok(Snapshot {
            name: self.name.clone(),
            address: self.address(Entrance::Frontend, self.plan.families.primary()),
            ipv6_address: has_both.then(|| self.address(Entrance::Frontend, Family::V6)),
            plan: self.plan.clone(),
            health,
            changes: records.changes.iter().cloned().collect(),
            probes: records.probes.iter().cloned().collect(),
            connections: records.connections.iter().cloned().chain(flows).collect(),
            challenges: records.challenges.iter().cloned().collect(),
            challenges_were_cut: records.challenges_were_cut,
            changed_at_ms: self.changed_at_ms,
            faults: self.shared.faults.borrow().clone(),
        })
    }

    /// # Errors
    /// If one of its tasks had panicked, or the kernel's state could not be removed.
    pub async fn stop(mut self) -> Result<()> {
        for check in std::mem::take(&mut self.checks) {
            end(check.task).await?;
        }
        self.routes.clear();
        self.follow_routes().await
    }

    fn address(&self, entrance: Entrance, family: Family) -> IpAddr {
        match (self.placement, entrance) {
            (Placement::Loopback(address), _) => address,
            (Placement::Router { frontend, .. }, Entrance::Frontend) => family.twin(frontend),
            (Placement::Router { private_endpoint, .. }, Entrance::PrivateEndpoint) => private_endpoint.into(),
        }
    }

    fn follow_probes(&mut self, plan: &Plan) {
        let mut old = std::mem::take(&mut self.checks);
        for (listener, family) in running_listeners(plan) {
            for backend in &plan.backends {
                let Some(probe) = listener.probe.clone().filter(|_| self.check(listener, family, backend).is_none())
                else {
                    continue;
                };
                let Some(socket) = backend.socket(probe.target, backend_family(listener, family)) else { continue };
                let sharers = plan
                    .listeners
                    .iter()
                    .filter(|other| other.probe == listener.probe && other.entrance == listener.entrance);
                let ports = sharers.map(|other| other.port).collect();
                let subject = Subject { socket, probe, backend: backend.name.clone(), ports };
                let check = match old.iter().position(|check| check.subject == subject) {
                    Some(unchanged) => old.swap_remove(unchanged),
                    None => Check::start(subject, self.known_health(listener, family, backend), self.shared.clone()),
                };
                self.checks.push(check);
            }
        }
    }

    fn known_health(&self, listener: &Listener, family: Family, backend: &Backend) -> Health {
        let is_same = |route: &&Arc<Route>| {
            (route.listener.port, route.listener.protocol, route.family) == (listener.port, listener.protocol, family)
        };
        let before = self.routes.iter().filter(is_same).flat_map(|route| &route.members);
        let known = before.filter(|member| member.name == backend.name).find_map(|member| member.state.as_ref());
        known.map(|state| state.borrow().health).unwrap_or_default()
    }

    fn check(&self, listener: &Listener, family: Family, backend: &Backend) -> Option<&Check> {
        let probe = listener.probe.as_ref()?;
        let socket = backend.socket(probe.target, backend_family(listener, family))?;
        self.checks.iter().find(|Check { subject, .. }| {
            (&subject.probe, &subject.backend, subject.socket) == (probe, &backend.name, socket)
        })
    }

    fn member(&mut self, listener: &Listener, family: Family, backend: &Backend) -> Option<Member> {
        Some(Member {
            name: backend.name.clone(),
            socket: backend.socket(listener.target, backend_family(listener, family))?,
            mark: ruleset::mark(backend.address),
            state: self.check(listener, family, backend).map(|check| check.state.clone()),
            open: self.open_by_backend.entry(backend.name.clone()).or_default().clone(),
        })
    }

    async fn follow_routes(&mut self) -> Result<()> {
        let (forwarded, proxied): (Vec<_>, Vec<_>) =
            self.routes.iter().cloned().partition(|route| route.listener.packets().is_some());
        let key = |route: &Route| (route.listener.entrance, route.family, route.listener.port);
        let gone: Vec<Socket> = self
            .sockets
            .extract_if(|at, _| !proxied.iter().any(|route| key(route) == *at))
            .map(|(_, socket)| socket)
            .collect();
        for socket in gone {
            end(socket.task).await?;
        }
        if let Placement::Router { network, .. } = self.placement {
            let own: Vec<IpAddr> =
                proxied.iter().map(|route| self.address(route.listener.entrance, route.family)).collect();
            kernel::own_addresses(&self.own_addresses, &own).await?;
            self.own_addresses = own;
            for family in Families::Both.all() {
                let routes = forwarded.iter().filter(|route| route.family == *family).cloned().collect();
                self.forward(*family, routes, network).await?;
            }
        }
        for route in proxied {
            match self.sockets.get(&key(&route)) {
                Some(socket) => drop(socket.route.send_replace(route)),
                None => drop(self.sockets.insert(key(&route), self.listen(route)?)),
            }
        }
        Ok(())
    }

    async fn forward(&mut self, family: Family, routes: Vec<Arc<Route>>, network: NodeNetwork) -> Result<()> {
        let frontend = self.address(Entrance::Frontend, family);
        if !routes.is_empty() {
            let start = || Kernel::start(frontend, network.of(family).map(|own| own.trunc()), self.shared.clone());
            self.kernels.entry(family).or_insert_with(start).load(routes).await?;
        } else if let Some(kernel) = self.kernels.remove(&family) {
            kernel.stop().await?;
        }
        Ok(())
    }

    fn listen(&self, route: Arc<Route>) -> Result<Socket> {
        let port = if matches!(self.placement, Placement::Loopback(_)) { 0 } else { route.listener.port };
        let wanted = SocketAddr::new(self.address(route.listener.entrance, route.family), port);
        let listener = bind(wanted).with_context(|| format!("cannot listen on {wanted}"))?;
        let address = listener.local_addr()?;
        let (route, current) = watch::channel(route);
        Ok(Socket {
            address,
            route,
            task: AbortOnDropHandle::new(tokio::spawn(tcp::accept_forever(listener, current))),
        })
    }
}

/// Each listener that a lab carries, once for each family in which it takes clients.
fn running_listeners(plan: &Plan) -> impl Iterator<Item = (&Listener, Family)> {
    plan.listeners.iter().flat_map(|listener| {
        let families = if listener.entrance == Entrance::Frontend { plan.families } else { Families::V4 };
        families.all().iter().filter(|family| listener.is_carried(**family)).map(move |family| (listener, *family))
    })
}

fn backend_family(listener: &Listener, of_client: Family) -> Family {
    if listener.packets().is_some() { of_client } else { Family::V4 }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit it, which saves a call for each.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn end(task: AbortOnDropHandle<()>) -> Result<()> {
    task.abort();
    match task.await {
        Err(error) if error.is_panic() => Err(error).context("a task of the balancer had failed"),
        _ => Ok(()),
    }
}

fn offering_protocols(mut config: Arc<ServerConfig>, mode: &Mode) -> Arc<ServerConfig> {
    if matches!(mode, Mode::Http { http2: true, .. }) {
        Arc::make_mut(&mut config).alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    }
    config
}
