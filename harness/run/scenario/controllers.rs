//! The real cloud controllers of a scenario, one for each of its namespaces.

use anyhow::{Context, Result};

use super::ledger::Ledger;
use crate::cloud::agent::command;
use crate::lab::Lab;
use crate::lab::cloud_controller::{CloudController, Executable, NamedProgram};
use crate::provider::Provider;
use crate::provider::settings::{Settings, Version};

/// What a run says about real controllers.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RealControllers {
    /// Run each provider's real cloud controller instead of lblab's simulation, as `cloud.realController` does
    #[arg(long = "real-controllers", env = "LBLAB_REAL_CONTROLLERS", value_parser = clap::builder::FalseyValueParser::new())]
    pub are_forced: bool,
    /// The path of a real cloud controller's program. @VERSION says which version the program is, and defaults to the
    /// newest version that lblab knows. May be repeated
    #[arg(
        long = "controller-program",
        env = "LBLAB_CONTROLLER_PROGRAMS",
        value_name = "PROVIDER[@VERSION]=PATH",
        value_delimiter = ','
    )]
    pub programs: Vec<NamedProgram>,
}

#[derive(Default)]
pub struct Controllers {
    pub options: RealControllers,
    running: Vec<CloudController>,
}

impl Controllers {
    pub fn running(&self) -> &[CloudController] {
        &self.running
    }

    pub fn of(&self, namespace: &str) -> Option<&CloudController> {
        self.running.iter().find(|controller| controller.namespace == namespace)
    }

    /// Starts a controller in each of the ledger's namespaces that has none, and answers with its version.
    pub(super) async fn start(
        &mut self,
        lab: &Lab,
        ledger: &mut Ledger,
        provider: Provider,
        settings: &Settings,
    ) -> Result<Version> {
        let newest = provider.newest_controller().filter(|_| provider.has_real_controller());
        let version = settings.controller.unwrap_or(newest.context("lblab does not simulate this provider's API")?);
        let executable = Executable::obtain(provider, version, &self.options.programs, &lab.recipe.source).await?;
        for namespace in ledger.entries().namespaces() {
            if self.of(&namespace).is_none() {
                let controller = CloudController::new(lab, &namespace);
                ledger.add_container(&controller.container)?;
                ledger.add_container(&controller.holder)?;
                controller.start(lab, provider, settings, &executable, START_TIME).await?;
                self.running.push(controller);
            }
        }
        Ok(version)
    }

    /// What the controllers have made stays for their successors, unless lblab's controller is to take over.
    pub(super) async fn stop(&mut self, lab: &Lab, have_successors: bool) -> Result<()> {
        for controller in std::mem::take(&mut self.running) {
            controller.stop(lab).await?;
            if !have_successors {
                lab.agent.call(command::CloseAccount { scope: controller.namespace }).await?;
            }
        }
        Ok(())
    }

    /// A pass means nothing if a controller has died meanwhile, or met a gap in the API.
    pub(super) async fn ensure_sound(&self, lab: &Lab) -> Result<()> {
        for controller in &self.running {
            controller.ensure_sound(lab).await?;
        }
        Ok(())
    }
}

const START_TIME: std::time::Duration = std::time::Duration::from_mins(2);
