//! Hosts on the nodes' subnet that are not nodes.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::AgentClient;
use super::containers::Containers;
use super::docker::{self, Container, Network, cli};
use super::source::Component;
use crate::cloud::agent::command::{self, Host};
use crate::lab::topology::{Machine, Program};
use crate::net::addresses::{Family, acme_server};
use crate::net::pki::mint::Identity;
use crate::support::wait::{eventually, hopeless};

pub const HTTPS_PORT: u16 = 6443;

pub struct MachineLauncher {
    containers: Containers,
    agent: AgentClient,
}

impl MachineLauncher {
    pub fn new(containers: Containers, agent: AgentClient) -> Self {
        Self { containers, agent }
    }

    /// `host` is the name by which the agent will know it. An `https-server` serves `identity`.
    pub async fn start(
        &self,
        scope: &str,
        host: String,
        container: String,
        machine: &Machine,
        identity: &Identity,
        timeout: Duration,
    ) -> Result<()> {
        let name = container.clone();
        let base = Container { name: container, network: Network::Lab, ..Container::default() };
        let (component, container) = match machine.runs {
            Program::Nothing => {
                (Component::Tools, Container { entrypoint: Some("sleep"), args: vec!["infinity".to_owned()], ..base })
            }
            Program::Nginx => {
                let config = format!(
                    "daemon off; master_process off; pid {NGINX_PID}; error_log stderr; events {{}} http {{ access_log off;\n{}\n}}\n",
                    machine.servers
                );
                let args = vec!["-c".to_owned(), "/lblab/nginx.conf".to_owned()];
                (
                    Component::Nginx,
                    Container {
                        entrypoint: Some("nginx"),
                        args,
                        files: vec![("/lblab/nginx.conf", config.into())],
                        ..base
                    },
                )
            }
            Program::HttpsServer => {
                let args = [
                    "--global.checkNewVersion=false",
                    "--global.sendAnonymousUsage=false",
                    // Go's own line about a failed handshake shows only at this level.
                    "--log.level=DEBUG",
                    "--log.noColor=true",
                    "--ping.manualRouting=true",
                    "--providers.file.directory=/lblab",
                    "--providers.providersThrottleDuration=100ms",
                    &format!("--entryPoints.https.address=:{HTTPS_PORT}"),
                ];
                let routes = routes(identity);
                (
                    Component::Traefik,
                    Container { args: args.map(str::to_owned).into(), files: vec![(ROUTES, routes.into())], ..base },
                )
            }
        };
        let running = self.containers.start(component, container).await?;
        let address = running.address.context("the machine has no address")?;
        self.agent
            .call(command::Attach {
                scope: Some(scope.to_owned()),
                hosts: vec![Host {
                    name: host,
                    pid: running.pid,
                    address,
                    ipv6: running.ipv6,
                    pod_subnets: Vec::new(),
                }],
            })
            .await?;
        if machine.runs == Program::HttpsServer {
            // Traefik accepts connections before it has its routes, and drops them, so a TCP probe passes too early.
            let url = format!("https://{address}:{HTTPS_PORT}/");
            self.agent.wait_for("the machine's server", &url, timeout).await?;
        }
        if machine.runs == Program::Nginx {
            // nginx writes this once it listens. If it has exited instead, its log says what is wrong with the configuration.
            let listens = async || {
                self.containers.running(&name).await.map_err(hopeless)?;
                cli(["exec", &name, "cat", NGINX_PID]).run().await
            };
            eventually("the machine's nginx listens", timeout, listens).await?;
        }
        Ok(())
    }

    /// Real certbot, standalone, on a machine's network. Answers with whether it succeeded, and what it said.
    pub async fn run_certbot(
        &self,
        container: String,
        machine: String,
        host: &str,
        port: u16,
        timeout: Duration,
    ) -> Result<(bool, String)> {
        let flags =
            "certonly --standalone --non-interactive --agree-tos --register-unsafely-without-email --no-verify-ssl";
        let mut args: Vec<String> = flags.split(' ').map(str::to_owned).collect();
        args.extend([
            format!("--server={}", acme_server(Family::V4)),
            format!("--http-01-port={port}"),
            format!("--domain={host}"),
        ]);
        let certbot = Container {
            name: container.clone(),
            entrypoint: Some("certbot"),
            args,
            network: Network::Of(machine),
            ..Container::default()
        };
        self.containers.start(Component::Tools, certbot).await?;
        let status = cli(["wait", &container]).within(timeout).run().await?;
        Ok((status.trim() == "0", docker::logs(&container, "all").await?))
    }
}

/// The server takes the new chain up by itself, a moment later.
pub async fn serve_chain(container: &str, identity: &Identity) -> Result<()> {
    docker::write_file(container, ROUTES, &routes(identity)).await
}

fn routes(identity: &Identity) -> String {
    json!({
        "http": {"routers": {"all": {"rule": "PathPrefix(`/`)", "service": "ping@internal", "tls": {}}}},
        "tls": {"stores": {"default": {"defaultCertificate": {"certFile": identity.chain_pem, "keyFile": identity.key_pem}}}},
    })
    .to_string()
}

const ROUTES: &str = "/lblab/routes.yaml";
const NGINX_PID: &str = "/tmp/nginx.pid";
