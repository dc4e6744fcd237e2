//! The cloud's inventory: balancers, their addresses, and stored certificates.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};

use super::router;
use crate::cloud::balancer::record::Snapshot;
use crate::cloud::balancer::{Balancer, Certificates, Faults, Placement};
use crate::net::addresses::{FRONTENDS, Families, Family, NodeNetwork, Pool, private_twin};
use crate::net::pki::mint::Identity;
use crate::objects::names::name_fits;
use crate::provider::Resource;
use crate::provider::plan::{Entrance, Plan};

/// Scope and name.
pub type Key = (String, String);

pub struct Cloud {
    network: NodeNetwork,
    balancers: Mutex<BTreeMap<Key, Slot>>,
    pool: Mutex<Pool>,
    certificates: Mutex<HashMap<String, Certificates>>,
    /// The addresses that the router keeps the outside from.
    private: Mutex<Vec<Ipv4Addr>>,
}

#[derive(Clone)]
struct Slot {
    address: Ipv4Addr,
    state: Arc<tokio::sync::Mutex<State>>,
    resource: Option<Resource>,
    /// Names lead to it only while its Service's status does, since nobody could learn the address otherwise.
    published: Vec<Family>,
    /// Those in which it takes clients.
    families: Families,
}

enum State {
    /// It has an address, and runs nothing.
    Reserved,
    Running(Box<Balancer>),
    Deleted,
}

impl Cloud {
    pub fn new(network: NodeNetwork) -> Self {
        let pool = Mutex::new(Pool::new(FRONTENDS.hosts().take(126)));
        Self { network, balancers: Mutex::default(), pool, certificates: Mutex::default(), private: Mutex::default() }
    }

    /// Balancers that serve a certificate of that id take the new one up.
    pub async fn store_certificate(&self, scope: String, id: String, identity: Identity) -> Result<()> {
        self.certificates.lock().unwrap().entry(scope.clone()).or_default().insert(id, identity);
        let certificates = self.certificates_of(&scope);
        for slot in self.keys_of(&scope).iter().filter_map(|key| self.slot(key)) {
            if let State::Running(balancer) = &mut *slot.state.lock().await {
                balancer.apply(balancer.plan().clone(), &certificates).await?;
            }
        }
        Ok(())
    }

    pub fn certificate_names(&self, scope: &str) -> Vec<String> {
        self.certificates.lock().unwrap().get(scope).into_iter().flat_map(Certificates::keys).cloned().collect()
    }

    /// The name may end in `*`.
    pub fn addresses(&self, (scope, name): &Key, entrance: Entrance) -> Vec<IpAddr> {
        let slot = self.keys_of(scope).iter().find(|key| name_fits(name, &key.1)).and_then(|key| self.slot(key));
        match slot.filter(|slot| !slot.published.is_empty()) {
            None => Vec::new(),
            Some(slot) if entrance == Entrance::PrivateEndpoint => vec![private_twin(slot.address).into()],
            Some(Slot { address, published, families, .. }) => {
                published.iter().filter(|family| families.has(**family)).map(|family| family.twin(address)).collect()
            }
        }
    }

    pub fn resource(&self, key: &Key) -> Option<Resource> {
        self.slot(key)?.resource
    }

    pub fn set_published(&self, key: &Key, is_shown: impl Fn(Family) -> bool) {
        let shown = Families::Both.all().iter().copied().filter(|family| is_shown(*family));
        self.change(key, |slot| slot.published = shown.collect());
    }

    /// Sets an address aside, unless it has one.
    pub fn reserve(&self, key: &Key) -> Result<Ipv4Addr> {
        self.slot_for(key).map(|slot| slot.address)
    }

    /// Makes the balancer if it is new, and answers with its address.
    pub async fn apply(&self, key: &Key, resource: Option<Resource>, plan: Plan) -> Result<Ipv4Addr> {
        let families = plan.families;
        ensure!(families == Families::V4 || router::has_ipv6(), "the kernel of this machine has no IPv6");
        let Slot { address: frontend, state, .. } = self.slot_for(key)?;
        let state = &mut *state.lock().await;
        if let State::Reserved = state {
            let (private_endpoint, network) = (private_twin(frontend), self.network);
            *state =
                State::Running(Balancer::new(&key.1, Placement::Router { frontend, private_endpoint, network }).into());
        }
        let State::Running(balancer) = state else { bail!("the balancer was deleted") };
        if *balancer.plan() != plan {
            self.set_private(frontend, plan.is_internal).await?;
            let has_endpoint = plan.listeners.iter().any(|listener| listener.entrance == Entrance::PrivateEndpoint);
            self.set_private(private_twin(frontend), has_endpoint).await?;
            balancer.apply(plan, &self.certificates_of(&key.0)).await?;
        }
        self.change(key, |slot| (slot.resource, slot.families) = (resource, families));
        Ok(frontend)
    }

    pub async fn set_faults(&self, key: &Key, faults: Faults) -> Result<()> {
        let missing = || format!("there is no load balancer `{}`", key.1);
        match &mut *self.slot(key).with_context(missing)?.state.lock().await {
            State::Running(balancer) => balancer.set_faults(faults).await,
            _ => bail!(missing()),
        }
    }

    /// Without a scope, the names say which scope each is in.
    pub async fn snapshots(&self, scope: Option<&str>, name: Option<&str>) -> Result<Vec<Snapshot>> {
        let wanted =
            |key: &Key| scope.is_none_or(|scope| key.0 == scope) && name.is_none_or(|name| name_fits(name, &key.1));
        let slots: Vec<(Key, Slot)> = self
            .balancers
            .lock()
            .unwrap()
            .iter()
            .filter(|(key, _)| wanted(key))
            .map(|(key, slot)| (key.clone(), slot.clone()))
            .collect();
        let mut snapshots = Vec::new();
        for ((owner, name), slot) in slots {
            if let State::Running(balancer) = &*slot.state.lock().await {
                snapshots.push(Snapshot {
                    name: if scope.is_some() { name } else { format!("{owner}/{name}") },
                    ..balancer.snapshot().await?
                });
            }
        }
        Ok(snapshots)
    }

    /// It keeps its address.
    pub async fn stop(&self, key: &Key) -> Result<()> {
        self.change(key, |slot| (slot.resource, slot.published) = (None, Vec::new()));
        let Some(slot) = self.slot(key) else { return Ok(()) };
        slot.end(State::Reserved).await
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        let Some(slot) = self.balancers.lock().unwrap().remove(key) else { return Ok(()) };
        slot.end(State::Deleted).await
    }

    pub async fn release(&self, scope: &str) -> Result<()> {
        self.certificates.lock().unwrap().remove(scope);
        let keys = self.keys_of(scope);
        futures::future::join_all(keys.iter().map(|key| self.delete(key))).await.into_iter().collect()
    }

    /// An address stays as it is until the next balancer gets it.
    async fn set_private(&self, address: Ipv4Addr, is_private: bool) -> Result<()> {
        if self.private.lock().unwrap().contains(&address) != is_private {
            router::set_private(address, is_private).await?;
            let mut private = self.private.lock().unwrap();
            private.retain(|other| *other != address);
            private.extend(is_private.then_some(address));
        }
        Ok(())
    }

    fn keys_of(&self, scope: &str) -> Vec<Key> {
        self.balancers.lock().unwrap().keys().filter(|key| key.0 == scope).cloned().collect()
    }

    fn certificates_of(&self, scope: &str) -> Certificates {
        self.certificates.lock().unwrap().get(scope).cloned().unwrap_or_default()
    }

    fn slot(&self, key: &Key) -> Option<Slot> {
        self.balancers.lock().unwrap().get(key).cloned()
    }

    fn slot_for(&self, key: &Key) -> Result<Slot> {
        let mut balancers = self.balancers.lock().unwrap();
        if let Some(slot) = balancers.get(key) {
            return Ok(slot.clone());
        }
        let address =
            self.pool.lock().unwrap().take(|address| balancers.values().any(|slot| slot.address == address))?;
        let slot = Slot {
            address,
            state: Arc::new(State::Reserved.into()),
            resource: None,
            published: Vec::new(),
            families: Families::V4,
        };
        Ok(balancers.entry(key.clone()).or_insert(slot).clone())
    }

    fn change(&self, key: &Key, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = self.balancers.lock().unwrap().get_mut(key) {
            change(slot);
        }
    }
}

impl Slot {
    async fn end(&self, next: State) -> Result<()> {
        let mut state = self.state.lock().await;
        match std::mem::replace(&mut *state, next) {
            State::Running(balancer) => balancer.stop().await,
            State::Reserved => Ok(()),
            State::Deleted => {
                *state = State::Deleted;
                Ok(())
            }
        }
    }
}
