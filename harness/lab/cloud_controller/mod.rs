//! A provider's real cloud controller, for the Services of one namespace. It runs in a container whose network has only
//! loopback, where the agent serves it the simulated API and the API server.

mod launch;
mod programs;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Lab;
use super::docker::{self, Container, Network};
use super::source::Component;
use crate::cloud::agent::command::{self, AccountReport};
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::provider::Provider;
use crate::provider::settings::Settings;
use crate::support::wait::{eventually, hopeless, require};
pub use programs::{Executable, NamedProgram};

#[derive(Clone)]
pub struct CloudController {
    pub namespace: String,
    pub container: String,
    /// It holds the network namespace, so that the agent listens before the controller dials.
    pub holder: String,
}

impl CloudController {
    pub fn new(lab: &Lab, namespace: &str) -> Self {
        let [container, holder] =
            ["cloud-controller", "cloud-network"].map(|part| lab.containers.name_of(&format!("{namespace}-{part}")));
        Self { namespace: namespace.to_owned(), container, holder }
    }

    /// Returns when it follows the Services. What an earlier one has made in the same namespace is still there.
    pub async fn start(
        &self,
        lab: &Lab,
        provider: Provider,
        settings: &Settings,
        executable: &Executable,
        timeout: Duration,
    ) -> Result<()> {
        let pid = match lab.docker.running(&self.holder).await {
            Ok(holder) => holder.pid,
            Err(_) => {
                let (name, args) = (self.holder.clone(), vec!["infinity".to_owned()]);
                let holder = Container { name, entrypoint: Some("sleep"), args, ..Container::default() };
                lab.containers.start(Component::Tools, holder).await?.pid
            }
        };
        let identity = (provider == Provider::Azure)
            .then(|| mint(Flaw::None, KeyType::Ecdsa, &["127.0.0.1".to_owned()]))
            .transpose()?;
        let mut container = launch::container(provider, settings, identity.as_ref());
        (container.name, container.network) = (self.container.clone(), Network::Of(self.holder.clone()));
        let (scope, settings) = (self.namespace.clone(), settings.clone());
        lab.agent.call(command::OpenAccount { scope, provider, settings, pid, identity }).await?;
        match executable {
            Executable::Image(image) => {
                lab.docker.start(lab.name(), Container { image: image.clone(), ..container }).await?
            }
            Executable::File(path) => {
                let program = std::fs::read(path).with_context(|| format!("{} cannot be read", path.display()))?;
                container.files.push((PROGRAM, program));
                lab.containers.start(Component::Tools, Container { entrypoint: Some(PROGRAM), ..container }).await?
            }
        };
        let has_started = async || {
            require!(self.ensure_sound(lab).await?.has_started, "the controller has not asked for the Services")
        };
        eventually("the cloud controller follows the Services", timeout, has_started).await
    }

    pub async fn stop(&self, lab: &Lab) -> Result<()> {
        lab.docker.remove_container(&self.container).await
    }

    /// A controller that has ended, or has asked for what is not simulated, is past waiting for.
    pub async fn ensure_sound(&self, lab: &Lab) -> Result<AccountReport> {
        let report = self.report(lab, false).await?;
        let routes: Vec<&str> = report.unknown_routes.iter().map(String::as_str).collect();
        if !routes.is_empty() {
            return Err(hopeless(format!(
                "the cloud controller called {}, which lblab does not simulate",
                routes.join(", ")
            )));
        }
        lab.docker.running(&self.container).await.map_err(hopeless)?;
        Ok(report)
    }

    /// Waits until it has come to a verdict on the Service as that now is, and has written the status.
    pub async fn wait_until_synced(&self, lab: &Lab, service: &str, timeout: Duration) -> Result<()> {
        let synced = async || {
            if let Err(behind) = lab.ensure_cloud_has_seen(&self.namespace, service).await {
                return self.ensure_sound(lab).await.and(Err(behind));
            }
            self.ensure_done_with(service).await?;
            lab.ensure_cloud_has_seen(&self.namespace, service).await
        };
        eventually(&format!("the real cloud controller has synced the Service {service}"), timeout, synced).await
    }

    /// It reports success before it writes the status, and only its log tells that it is through.
    async fn ensure_done_with(&self, service: &str) -> Result<()> {
        let log = docker::logs(&self.container, "200").await?;
        let since_last = log.rsplit("Finished syncing service").next().unwrap_or_default();
        let start = format!("Ensuring load balancer for service {}/{service}\n", self.namespace);
        ensure!(!since_last.contains(&start), "the controller is still working on the Service");
        Ok(())
    }

    pub async fn report(&self, lab: &Lab, is_whole: bool) -> Result<AccountReport> {
        let call = command::ReadAccount { scope: self.namespace.clone(), is_whole };
        lab.agent.call(call).await?.context("the cloud has no account for it")
    }
}

const PROGRAM: &str = "/usr/local/bin/cloud-controller-manager";
