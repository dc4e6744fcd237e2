//! A scenario's share of a lab: its namespaces, its turn at the shared names, and the ledger of what it holds.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use super::baseline::Baseline;
use super::cleanup::{self, Removal};
use super::controllers::RealControllers;
use super::ledger::Ledger;
use super::undo::Undo;
use crate::cloud::agent::{PROVIDER_LABEL, SETTINGS_ANNOTATION, command};
use crate::cloud::balancer::Certificates;
use crate::cloud::stand_in::image::Replacements;
use crate::lab::Lab;
use crate::lab::cloud_controller::CloudController;
use crate::lab::topology::SCENARIO_LABEL;
use crate::net::pki::mint::Identity;
use crate::objects::reference::Reference;
use crate::provider::Provider;
use crate::provider::settings::Settings;

pub struct Tenant {
    pub lab: Arc<Lab>,
    pub ledger: Ledger,
    /// No other scenario runs meanwhile.
    pub is_alone: bool,
    /// How long the lab may take over a change.
    pub timeout: Duration,
    /// What the user should be told although nothing failed.
    pub notes: BTreeSet<String>,
    /// Why this lab cannot give the scenario a verdict. It is kept here, where no step that expects an error can
    /// swallow it.
    pub unfit: Option<String>,
    /// How long it has waited for its turn.
    pub waited: Duration,
    pub(super) replacements: Replacements,
    pub(super) real: RealControllers,
    pub(super) controllers: Vec<CloudController>,
    account: CloudAccount,
    baseline: Rc<Baseline>,
    shared_names: Option<OwnedMutexGuard<()>>,
}

/// What each of the scenario's namespaces is to the cloud.
#[derive(Default)]
struct CloudAccount {
    provider: Option<Provider>,
    settings: Settings,
    certificates: Certificates,
}

impl Tenant {
    pub(super) fn new(lab: Arc<Lab>, baseline: Rc<Baseline>, is_alone: bool, timeout: Duration) -> Result<Self> {
        let ledger = Ledger::begin(lab.folder.path(), &format!("s{:07x}", fastrand::u32(..1 << 28)))?;
        let (notes, unfit, waited, replacements, real, controllers, account, shared_names) = Default::default();
        Ok(Self {
            lab,
            ledger,
            is_alone,
            timeout,
            notes,
            unfit,
            waited,
            replacements,
            real,
            controllers,
            account,
            baseline,
            shared_names,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.ledger.entries().namespace
    }

    /// The scenario's namespace, and those that its manifests made.
    pub fn namespaces(&self) -> Vec<String> {
        self.ledger.entries().namespaces()
    }

    pub fn owns(&self, at: &Reference) -> bool {
        self.ledger.entries().owns(at)
    }

    pub fn provider(&self) -> Option<Provider> {
        self.account.provider
    }

    pub fn stored_certificates(&self) -> &Certificates {
        &self.account.certificates
    }

    /// A name for a container that is about to be made, and that will go with the scenario.
    pub fn new_container(&mut self, part: &str) -> Result<String> {
        let name = self.lab.containers.name_of(&format!("{}-{part}", self.namespace()));
        self.will_remove_container(&name).map(|()| name)
    }

    pub(super) fn will_remove_container(&mut self, name: &str) -> Result<()> {
        if self.ledger.entries().containers.iter().any(|known| known == name) {
            return Ok(());
        }
        self.ledger.write(|entries| entries.containers.push(name.to_owned()))
    }

    pub fn choose_controllers(&mut self, real: RealControllers) {
        self.real = real;
    }

    /// The scenario ends as not run, and neither as passed nor as failed.
    pub fn cannot_run(&mut self, reason: String) -> anyhow::Error {
        anyhow::anyhow!(self.unfit.insert(reason).clone())
    }

    /// Call before the change. A second change of the same thing keeps the first note.
    pub fn will_undo(&mut self, undo: Undo) -> Result<()> {
        ensure!(self.is_alone, "this changes the whole lab, so tag the scenario @serial");
        if self.ledger.entries().undos.iter().any(|noted| noted.is_about(&undo)) {
            return Ok(());
        }
        self.ledger.write(|entries| entries.undos.push(undo))
    }

    pub async fn undo_now(&mut self, is_meant: impl Fn(&Undo) -> bool) -> Result<()> {
        let undo =
            self.ledger.entries().undos.iter().find(|undo| is_meant(undo)).context("no earlier step did that")?;
        undo.perform(&self.lab, self.timeout).await?;
        self.ledger.write(|entries| entries.undos.retain(|undo| !is_meant(undo)))
    }

    /// One lock for all such names, so that two scenarios can never wait for each other.
    pub async fn hold_shared_names(&mut self) -> Result<()> {
        if self.shared_names.is_some() {
            return Ok(());
        }
        let asked = Instant::now();
        self.shared_names = Some(self.lab.shared_names.clone().lock_owned().await);
        self.waited += asked.elapsed();
        self.ledger.write(|entries| entries.holds_shared_names = true)?;
        for earlier in Ledger::all_in(self.lab.folder.path())? {
            let entries = earlier.entries();
            if entries.is_kept && entries.holds_shared_names {
                cleanup::remove(&self.lab, entries, Removal::Everything).await?;
                earlier.close()?;
                self.notes.insert(format!(
                    "removed the kept namespace {}, whose scenario held shared names",
                    entries.namespace
                ));
            }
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
        self.open_namespace(name).await?;
        self.follow_controllers().await
    }

    pub(super) async fn set_cloud(&mut self, provider: Option<Provider>, settings: &Settings) -> Result<()> {
        let is_forced = self.real.are_forced && provider.is_some_and(Provider::is_simulated);
        let real_controller = settings.real_controller || is_forced;
        self.stop_controllers(real_controller).await?;
        self.account.provider = provider;
        self.account.settings = Settings { real_controller, ..settings.in_a_lab() };
        let version = settings.controller.filter(|_| !real_controller);
        self.notes.extend(provider.zip(version).and_then(|(provider, version)| provider.caveat_on(version)));
        self.open_namespaces().await?;
        self.follow_controllers().await
    }

    async fn follow_controllers(&mut self) -> Result<()> {
        match self.account.provider.filter(|_| self.account.settings.real_controller) {
            Some(provider) => self.start_controllers(provider, &self.account.settings.clone()).await,
            None => Ok(()),
        }
    }

    pub(super) async fn store_certificate(&mut self, id: String, identity: Identity) -> Result<()> {
        self.account.certificates.insert(id, identity);
        self.open_namespaces().await
    }

    pub(super) async fn open_namespaces(&self) -> Result<()> {
        for name in self.namespaces() {
            self.open_namespace(&name).await?;
        }
        Ok(())
    }

    /// Undoes what would disturb other scenarios, and removes as much more as is asked.
    pub(super) async fn leave(&mut self, removal: Removal) -> Result<()> {
        let lab = self.lab.clone();
        cleanup::undo_all(&lab, &mut self.ledger).await?;
        if removal != Removal::Nothing {
            cleanup::remove(&lab, self.ledger.entries(), removal).await?;
        }
        // A scenario that holds the shared names has objects of its own among the shared ones, and compares at its end.
        if let Some(_turn) = self.shared_names.take().or_else(|| lab.shared_names.clone().try_lock_owned().ok()) {
            self.ledger.write(|entries| entries.is_kept = removal == Removal::Nothing)?;
            let (notes, new) = cleanup::restore_shared(&lab, &self.baseline).await?;
            self.notes.extend(notes);
            self.ledger.write(|entries| entries.objects.extend(new.clone()))?;
            if removal != Removal::Nothing {
                cleanup::delete_all(&lab.kubernetes, &new).await?;
                self.notes.extend(
                    new.iter().map(|at| format!("removed {at}, which had appeared among the lab's shared objects")),
                );
            }
        }
        match removal {
            Removal::Nothing => self.ledger.write(|entries| entries.is_kept = true),
            _ => self.ledger.close(),
        }
    }

    async fn open_namespace(&self, name: &str) -> Result<()> {
        let CloudAccount { provider, settings, certificates } = &self.account;
        // A label that names no provider keeps the lab's default from applying.
        let mut labels = json!({PROVIDER_LABEL: provider.map_or("none".to_owned(), |provider| provider.to_string())});
        if name == self.namespace() {
            labels[SCENARIO_LABEL] = "true".into();
        }
        let annotations = json!({SETTINGS_ANNOTATION: serde_json::to_string(settings)?});
        let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
        // As another manager, so that applying the user's own Namespace object keeps these.
        self.lab
            .kubernetes
            .apply_as("lblab-cloud", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            .await?;
        if !self.replacements.is_empty() {
            let replacements = self.replacements.clone();
            self.lab.agent.call(command::ReplaceImages { scope: name.to_owned(), replacements }).await?;
        }
        for (id, identity) in certificates.clone() {
            self.lab.agent.call(command::StoreCertificate { scope: name.to_owned(), id, identity }).await?;
        }
        Ok(())
    }
}
