//! The real cloud controllers of a scenario, one for each of its namespaces.

use anyhow::{Context, Result};

use super::tenant::Tenant;
use crate::cloud::agent::command;
use crate::lab::cloud_controller::{CloudController, Executable, NamedProgram};
use crate::provider::Provider;
use crate::provider::settings::Settings;

/// What a run says about real controllers.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RealControllers {
    /// Let each provider's own controller serve the Services, as `cloud.realController` does
    #[arg(long = "real-controllers", env = "LBLAB_REAL_CONTROLLERS", value_parser = clap::builder::FalseyValueParser::new())]
    pub are_forced: bool,
    /// A real controller that you have, for topologies that name its version, or none. May be repeated
    #[arg(
        long = "controller-program",
        env = "LBLAB_CONTROLLER_PROGRAMS",
        value_name = "PROVIDER[@VERSION]=PATH",
        value_delimiter = ','
    )]
    pub programs: Vec<NamedProgram>,
}

impl Tenant {
    pub fn controller_of(&self, namespace: &str) -> Option<&CloudController> {
        self.controllers.iter().find(|controller| controller.namespace == namespace)
    }

    /// What they have made stays for their successors, unless lblab's controller is to take over.
    pub(super) async fn stop_controllers(&mut self, have_successors: bool) -> Result<()> {
        for controller in std::mem::take(&mut self.controllers) {
            controller.stop(&self.lab).await?;
            if !have_successors {
                self.lab.agent.call(command::CloseAccount { scope: controller.namespace }).await?;
            }
        }
        Ok(())
    }

    /// In each namespace that has none. Without one the scenario cannot run.
    pub(super) async fn start_controllers(&mut self, provider: Provider, settings: &Settings) -> Result<()> {
        let started = self.try_to_start_controllers(provider, settings).await;
        started.map_err(|cause| self.cannot_run(format!("the real controller of {provider} cannot run: {cause:#}")))
    }

    /// A pass means nothing if a controller has died meanwhile, or met a gap in the API.
    pub(super) async fn ensure_controllers_were_sound(&mut self) -> Result<()> {
        for controller in self.controllers.clone() {
            controller.ensure_sound(&self.lab).await.map_err(|cause| self.cannot_run(format!("{cause:#}")))?;
        }
        Ok(())
    }

    async fn try_to_start_controllers(&mut self, provider: Provider, settings: &Settings) -> Result<()> {
        let newest = provider.newest_controller().filter(|_| provider.has_real_controller());
        let version = settings.controller.unwrap_or(newest.context("its API is not simulated")?);
        let executable = Executable::obtain(provider, version, &self.real.programs, &self.lab.recipe.source).await?;
        for namespace in self.namespaces() {
            if self.controller_of(&namespace).is_none() {
                let controller = CloudController::new(&self.lab, &namespace);
                self.will_remove_container(&controller.container)?;
                self.will_remove_container(&controller.holder)?;
                controller.start(&self.lab, provider, settings, &executable, START_TIME).await?;
                self.controllers.push(controller);
            }
        }
        self.notes.insert(format!("the real controller of {provider} ran, at {version}"));
        Ok(())
    }
}

const START_TIME: std::time::Duration = std::time::Duration::from_mins(2);
