//! The cloud's inventory: balancers, their addresses, and stored certificates.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use ipnet::Ipv4Net;

use crate::addresses::{FRONTENDS, Pool};
use crate::balancer::record::Snapshot;
use crate::balancer::{Balancer, Certificates, Faults, Placement};
use crate::pki::mint::Identity;
use crate::provider::plan::{Entrance, Plan};
use crate::topology::name_fits;

/// Scope and name.
pub type Key = (String, String);

pub struct Cloud {
    backend_subnet: Ipv4Net,
    balancers: Mutex<BTreeMap<Key, Slot>>,
    pool: Mutex<Pool>,
    certificates: Mutex<HashMap<String, Certificates>>,
}

/// The balancer is `None` once it has been stopped.
#[derive(Clone)]
struct Slot(Ipv4Addr, Arc<tokio::sync::Mutex<Option<Balancer>>>);

impl Cloud {
    pub fn new(backend_subnet: Ipv4Net) -> Self {
        let pool = Mutex::new(Pool::new(FRONTENDS.hosts().take(126)));
        Self { backend_subnet, balancers: Mutex::default(), pool, certificates: Mutex::default() }
    }

    /// Balancers that serve a certificate of that id take the new one up.
    pub async fn store_certificate(&self, scope: String, id: String, identity: Identity) -> Result<()> {
        self.certificates.lock().unwrap().entry(scope.clone()).or_default().insert(id, identity);
        let certificates = self.certificates_of(&scope);
        for Slot(_, balancer) in self.keys_of(&scope).iter().filter_map(|key| self.slot(key)) {
            if let Some(balancer) = &mut *balancer.lock().await {
                balancer.apply(balancer.plan().clone(), &certificates).await?;
            }
        }
        Ok(())
    }

    /// The name may end in `*`.
    pub fn address(&self, (scope, name): &Key, entrance: Entrance) -> Option<Ipv4Addr> {
        let frontend = self.slot(self.keys_of(scope).iter().find(|key| name_fits(name, &key.1))?)?.0;
        Some(if entrance == Entrance::Frontend { frontend } else { private_endpoint(frontend) })
    }

    pub async fn plan(&self, key: &Key) -> Option<Plan> {
        self.slot(key)?.1.lock().await.as_ref().map(|balancer| balancer.plan().clone())
    }

    /// Makes the balancer if it is new, and answers with its address.
    pub async fn apply(&self, key: &Key, plan: Plan) -> Result<Ipv4Addr> {
        let Slot(address, balancer) = self.slot(key).map_or_else(|| self.create(key), Ok)?;
        let certificates = self.certificates_of(&key.0);
        balancer.lock().await.as_mut().context("the balancer was deleted")?.apply(plan, &certificates).await?;
        Ok(address)
    }

    pub async fn set_faults(&self, key: &Key, faults: Faults) -> Result<()> {
        let missing = || format!("there is no load balancer `{}`", key.1);
        self.slot(key).with_context(missing)?.1.lock().await.as_mut().with_context(missing)?.set_faults(faults).await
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
            if let Some(balancer) = &*slot.1.lock().await {
                snapshots.push(Snapshot {
                    name: if scope.is_some() { name } else { format!("{owner}/{name}") },
                    ..balancer.snapshot().await?
                });
            }
        }
        Ok(snapshots)
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        let Some(Slot(_, balancer)) = self.balancers.lock().unwrap().remove(key) else { return Ok(()) };
        match balancer.lock().await.take() {
            Some(balancer) => balancer.stop().await,
            None => Ok(()),
        }
    }

    pub async fn release(&self, scope: &str) -> Result<()> {
        self.certificates.lock().unwrap().remove(scope);
        let keys = self.keys_of(scope);
        futures::future::join_all(keys.iter().map(|key| self.delete(key))).await.into_iter().collect()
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

    fn create(&self, key: &Key) -> Result<Slot> {
        let mut balancers = self.balancers.lock().unwrap();
        let frontend = self.pool.lock().unwrap().take(|address| balancers.values().any(|slot| slot.0 == address))?;
        let placement = Placement::Router {
            frontend,
            private_endpoint: private_endpoint(frontend),
            backend_subnet: self.backend_subnet,
        };
        let balancer = Balancer::new(&key.1, placement);
        Ok(balancers.entry(key.clone()).or_insert(Slot(frontend, Arc::new(Some(balancer).into()))).clone())
    }
}

/// Frontends take the lower half of their range, and each has its twin in the upper half.
fn private_endpoint(frontend: Ipv4Addr) -> Ipv4Addr {
    Ipv4Addr::from(u32::from(frontend) + 128)
}
