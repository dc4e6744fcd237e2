//! A scenario's share of a lab: its namespaces, and the parts that must change with them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::baseline::Baseline;
use super::cleanup::{self, Removal};
use super::cloud_account::CloudAccount;
use super::controllers::Controllers;
use super::ledger::Ledger;
use super::notes::Notes;
use super::service_controller::ServiceController;
use super::shared_names::SharedNames;
use super::undo::Undo;
use crate::cloud::agent::{BALANCER_FINALIZER, command};
use crate::lab::Lab;
use crate::lab::add_ons::{metallb, webhook};
use crate::net::pki::mint::Identity;
use crate::objects::reference::{Query, Reference};
use crate::provider::Provider;
use crate::provider::service::Service;
use crate::provider::settings::Settings;
use crate::support::json::items;

pub struct Tenant {
    pub lab: Arc<Lab>,
    /// No other scenario runs meanwhile.
    pub is_alone: bool,
    /// How long the lab may take over a change.
    pub timeout: Duration,
    pub ledger: Ledger,
    pub notes: Notes,
    pub shared_names: SharedNames,
    pub controllers: Controllers,
    pub(super) account: CloudAccount,
    /// The objects in its own namespace that were written with a finalizer.
    finalized: Vec<Reference>,
    /// Every selector that its Services have had.
    pub(super) selectors: Vec<(Reference, BTreeMap<String, String>)>,
}

impl Tenant {
    pub(super) fn new(lab: Arc<Lab>, baseline: Rc<Baseline>, is_alone: bool, timeout: Duration) -> Result<Self> {
        let ledger = Ledger::begin(lab.folder.path(), &format!("s{:07x}", fastrand::u32(..1 << 28)))?;
        let (notes, controllers, account, finalized, selectors) = Default::default();
        Ok(Self {
            lab,
            is_alone,
            timeout,
            ledger,
            notes,
            shared_names: SharedNames::new(baseline),
            controllers,
            account,
            finalized,
            selectors,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.ledger.entries().namespace
    }

    /// The scenario's namespace, and those that its manifests made.
    pub fn namespaces(&self) -> Vec<String> {
        self.ledger.entries().namespaces()
    }

    /// Those in which every lab may have objects of its own.
    pub(super) fn labs_namespaces() -> Vec<String> {
        webhook::EXEMPT.into_iter().chain([metallb::NAMESPACE]).map(str::to_owned).collect()
    }

    /// Call it with each object that the scenario has applied or changed.
    pub(super) fn observe(&mut self, object: &Value) {
        let at = Reference::to(object);
        let selector = serde_json::from_value::<BTreeMap<_, _>>(object["spec"]["selector"].clone());
        let selector = selector.ok().filter(|labels| at.kind == "Service" && !labels.is_empty());
        let selector = selector.map(|labels| (at.clone(), labels)).filter(|one| !self.selectors.contains(one));
        self.selectors.extend(selector);
        let is_held = items(&object["metadata"]["finalizers"]).any(|name| *name != BALANCER_FINALIZER);
        if is_held && at.namespace.as_deref() == Some(self.namespace()) && !self.finalized.contains(&at) {
            self.finalized.push(at);
        }
        self.note_unsimulated(object);
    }

    /// Adds the notes on the stand-ins that the agent's webhook has put in.
    pub(super) async fn note_stand_ins(&mut self) -> Result<()> {
        let mut namespaces = self.namespaces();
        if self.ledger.entries().holds_shared_names {
            namespaces.extend(Self::shared_scopes());
        }
        self.notes.extend(self.lab.agent.call(command::TakeStandIns { namespaces }).await?);
        Ok(())
    }

    pub fn owns(&self, at: &Reference) -> bool {
        self.ledger.entries().owns(at)
    }

    pub fn service_controller(&self) -> ServiceController {
        match self.account.provider {
            _ if self.lab.metallb.is_some() => ServiceController::MetalLb,
            Some(provider) if self.account.settings.real_controller => ServiceController::Real(provider),
            Some(provider) => ServiceController::Simulated(provider),
            None => ServiceController::Nobody,
        }
    }

    /// A name for a container that is about to be made, and that will go with the scenario.
    pub fn new_container(&mut self, part: &str) -> Result<String> {
        let name = self.lab.containers.name_of(&format!("{}-{part}", self.namespace()));
        self.ledger.add_container(&name).map(|()| name)
    }

    /// Call it before a change of the lab itself.
    pub fn will_undo(&mut self, undo: Undo) -> Result<()> {
        ensure!(self.is_alone, "this step changes the whole lab, so tag the scenario @serial");
        self.ledger.add_undo(undo).map(|()| self.announce_disturbances())
    }

    pub async fn undo_now(&mut self, is_meant: impl Fn(&Undo) -> bool) -> Result<()> {
        let undo = self
            .ledger
            .entries()
            .undos
            .iter()
            .find(|undo| is_meant(undo))
            .context("there is nothing to undo, because no earlier step did that")?;
        undo.perform(&self.lab, self.timeout).await?;
        self.ledger.write(|entries| entries.undos.retain(|undo| !is_meant(undo))).map(|()| self.announce_disturbances())
    }

    pub async fn hold_shared_names(&mut self) -> Result<()> {
        let held_them = self.ledger.entries().holds_shared_names;
        Box::pin(self.shared_names.hold(&self.lab, &mut self.ledger, &mut self.notes)).await?;
        if !held_them {
            // These notes are about the objects of an earlier run.
            self.lab.agent.call(command::TakeStandIns { namespaces: Self::shared_scopes() }).await?;
        }
        Ok(())
    }

    /// A namespace that the lab lacks is made, in the same cloud as the scenario's own, and removed with it.
    pub(super) async fn use_namespace(&mut self, name: &str) -> Result<()> {
        if name == self.namespace() {
            return Ok(());
        }
        self.hold_shared_names().await?;
        if self.lab.kubernetes.find(&Reference::cluster_wide("Namespace", name)).await?.is_some() {
            return Ok(());
        }
        if !self.namespaces().iter().any(|own| own == name) {
            self.ledger.write(|entries| entries.other_namespaces.push(name.to_owned()))?;
        }
        self.account.apply_to(&self.lab, name, self.namespace()).await?;
        self.start_real_controllers().await
    }

    pub(super) async fn set_cloud(&mut self, provider: Option<Provider>, settings: &Settings) -> Result<()> {
        let is_forced = self.controllers.options.are_forced && provider.is_some_and(Provider::is_simulated);
        let real_controller = settings.real_controller || is_forced;
        self.controllers.stop(&self.lab, real_controller).await?;
        self.account.provider = provider;
        self.account.settings = Settings { real_controller, ..settings.in_a_lab() };
        let version = settings.controller.filter(|_| !real_controller);
        self.notes.extend(provider.zip(version).and_then(|(provider, version)| provider.caveat_on(version)));
        self.apply_account().await?;
        self.start_real_controllers().await
    }

    pub(super) async fn store_certificate(&mut self, id: String, identity: Identity) -> Result<()> {
        self.account.certificates.insert(id, identity);
        self.apply_account().await
    }

    /// Puts each of the scenario's namespaces into its cloud account as that now is.
    pub(super) async fn apply_account(&self) -> Result<()> {
        for name in self.namespaces() {
            self.account.apply_to(&self.lab, &name, self.namespace()).await?;
        }
        Ok(())
    }

    /// Undoes what would disturb other scenarios, and removes as much more as is asked.
    pub(super) async fn leave(&mut self, removal: Removal) -> Result<()> {
        cleanup::undo_all(&self.lab, &mut self.ledger).await?;
        self.announce_disturbances();
        let noted = self.note_what_was_not_real().await;
        if removal != Removal::Nothing {
            cleanup::remove(&self.lab, self.ledger.entries(), removal).await?;
            // Nobody waits for the scenario's own namespace, which would otherwise never go.
            for at in &self.finalized {
                cleanup::remove_finalizers(&self.lab.kubernetes, at).await?;
            }
        }
        self.shared_names.release(&self.lab, &mut self.ledger, &mut self.notes, removal).await?;
        match removal {
            Removal::Nothing => self.ledger.write(|entries| entries.is_kept = true),
            _ => self.ledger.close(),
        }
        .and(noted)
    }

    /// Also of the objects that operators have made.
    pub(super) async fn note_what_was_not_real(&mut self) -> Result<()> {
        for namespace in self.namespaces() {
            let query = Query { api_version: Some("v1".to_owned()), ..Query::all("Service", Some(&namespace)) };
            self.lab.kubernetes.list(&query).await?.iter().for_each(|service| self.note_unsimulated(service));
        }
        self.note_stand_ins().await
    }

    fn note_unsimulated(&mut self, object: &Value) {
        let Some(provider) = self.account.provider.filter(|_| object["kind"] == "Service") else { return };
        let service = serde_json::from_value(object.clone()).ok().and_then(|service| Service::of(&service));
        if let Some(service) = service.filter(|service| provider.takes(service)) {
            self.notes.add_unsimulated(provider, &self.account.settings, &service);
        }
    }

    /// The lab's namespaces, and the empty one of cluster-wide objects.
    fn shared_scopes() -> Vec<String> {
        [Self::labs_namespaces(), vec![String::new()]].concat()
    }

    /// Only a scenario that runs alone has any.
    fn announce_disturbances(&self) {
        self.lab.set_disturbances(self.ledger.entries().undos.iter().flat_map(Undo::disturbances).collect());
    }

    /// If the scenario asks for real controllers and they cannot start, it cannot run.
    async fn start_real_controllers(&mut self) -> Result<()> {
        let ServiceController::Real(provider) = self.service_controller() else {
            return Ok(());
        };
        let started = self.controllers.start(&self.lab, &mut self.ledger, provider, &self.account.settings).await;
        let version = started.map_err(|cause| {
            self.notes.cannot_run(format!("the real controller of {provider} cannot run: {cause:#}"))
        })?;
        self.notes.insert(format!("the real controller of {provider} ran, at {version}"));
        Ok(())
    }
}
