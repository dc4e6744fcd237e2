//! A Vault server of one scenario's own, outside the cluster: PKI, AppRole, TLS, and data that survives a restart.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::cloud::agent::command::{self, Vantage};
use crate::lab::docker::{self, Container, cli};
use crate::lab::outside::Outside;
use crate::lab::source::Component;
use crate::net::client::Request;
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::support::json::text;

pub const SIGNING_PATH: &str = "pki/sign/lblab";

pub struct Vault {
    pub url: String,
    /// Of its listener.
    pub ca_pem: String,
    /// Of what it issues.
    pub root_pem: String,
    pub role_id: String,
    pub secret_id: String,
    pub container: String,
    outside: Outside,
    scope: String,
    address: Option<Ipv4Addr>,
    unseal_key: String,
    root_token: String,
    timeout: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Settings {
    /// The role's cap on a certificate's life.
    max_ttl: String,
    token_ttl: String,
    /// How far a certificate's start is set back.
    backdate: String,
    /// What the AppRole's policy lets it update.
    policy_path: String,
    signer: Signer,
}

/// The CA that signs the issuer's certificates.
#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Signer {
    #[serde(rename = "root")]
    Root,
    /// Its mount has been given the root's certificate too, and so hands that out with every chain.
    #[serde(rename = "intermediate with the root")]
    IntermediateWithRoot,
    #[serde(rename = "intermediate without the root")]
    IntermediateAlone,
}

/// One answer in Vault's audit log.
pub struct Audited {
    pub at: OffsetDateTime,
    pub path: String,
    pub error: String,
    /// Tells tokens apart without showing them.
    pub accessor: String,
    pub token_life: Duration,
    /// Tells signing requests apart, in the same way.
    pub csr: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_ttl: "2160h".to_owned(),
            token_ttl: "1h".to_owned(),
            backdate: "1s".to_owned(),
            policy_path: SIGNING_PATH.to_owned(),
            signer: Signer::Root,
        }
    }
}

impl Vault {
    pub async fn start(
        outside: Outside,
        scope: &str,
        container: String,
        host: String,
        settings: Settings,
        timeout: Duration,
    ) -> Result<Self> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, std::slice::from_ref(&host))?;
        let url = format!("https://{host}:8200");
        let config = json!({
            "storage": {"file": {"path": "/lblab/data"}},
            "listener": {"tcp": {"address": ":8200", "tls_cert_file": "/lblab/chain.pem", "tls_key_file": "/lblab/key.pem"}},
            "api_addr": url, "disable_mlock": true, "disable_clustering": true,
        });
        let server = Container {
            name: container.clone(),
            entrypoint: Some("vault"),
            args: vec!["server".to_owned(), "-config=/lblab/vault.json".to_owned()],
            // The official image's program has it as a file capability, and is not started without it.
            capabilities: vec!["IPC_LOCK"],
            env: vec![("HOME", "/lblab".to_owned())],
            files: vec![
                ("/lblab/vault.json", config.to_string().into()),
                ("/lblab/chain.pem", identity.chain_pem.clone().into()),
                ("/lblab/key.pem", identity.key_pem.into()),
            ],
            ..Container::default()
        };
        outside.containers.start(Component::Vault, server).await?;
        let (root_pem, role_id, secret_id, unseal_key, root_token) = Default::default();
        let (scope, ca_pem) = (scope.to_owned(), identity.chain_pem);
        let mut vault = Self {
            url,
            ca_pem,
            root_pem,
            role_id,
            secret_id,
            container,
            outside,
            scope,
            address: None,
            unseal_key,
            root_token,
            timeout,
        };
        vault.plug(Some(host)).await?;

        let keys = vault.post("sys/init", json!({"secret_shares": 1, "secret_threshold": 1})).await?;
        (vault.unseal_key, vault.root_token) =
            (text(&keys["keys"][0]).to_owned(), text(&keys["root_token"]).to_owned());
        vault.unseal().await?;
        let Settings { max_ttl, token_ttl, backdate, policy_path, signer } = settings;
        vault.post("sys/audit/stdout", json!({"type": "file", "options": {"file_path": "stdout"}})).await?;
        vault.root_pem = vault.make_authorities(signer).await?;
        let policy = json!({"path": {policy_path: {"capabilities": ["update"]}}});
        for (path, body) in [
            (
                "pki/roles/lblab",
                json!({"allow_any_name": true, "require_cn": false, "key_type": "any", "max_ttl": max_ttl, "not_before_duration": backdate}),
            ),
            ("sys/policies/acl/lblab", json!({"policy": policy.to_string()})),
            ("sys/auth/approle", json!({"type": "approle"})),
            (
                "auth/approle/role/lblab",
                json!({"token_policies": ["lblab"], "token_ttl": token_ttl, "token_max_ttl": token_ttl, "role_id": "lblab"}),
            ),
        ] {
            vault.post(path, body).await?;
        }
        vault.role_id = "lblab".to_owned();
        vault.secret_id =
            text(&vault.post("auth/approle/role/lblab/secret-id", json!({})).await?["data"]["secret_id"]).to_owned();
        Ok(vault)
    }

    pub async fn stop(&self) -> Result<()> {
        cli(["stop", &self.container]).run().await.map(drop)
    }

    pub async fn restore(&mut self) -> Result<()> {
        cli(["start", &self.container]).run().await?;
        self.plug(None).await?;
        self.unseal().await
    }

    pub async fn audit_log(&self) -> Result<Vec<Audited>> {
        let mut answers = Vec::new();
        // Vault's own log lines are among them.
        for line in docker::logs(&self.container, "all").await?.lines().filter(|line| line.starts_with('{')) {
            let entry: Value = serde_json::from_str(line).context("a line of Vault's audit log cannot be read")?;
            if entry["type"] == "response" {
                let auth = &entry["auth"];
                answers.push(Audited {
                    at: OffsetDateTime::parse(text(&entry["time"]), &Rfc3339)?,
                    path: text(&entry["request"]["path"]).to_owned(),
                    error: text(&entry["error"]).to_owned() + text(&entry["response"]["data"]["error"]),
                    accessor: text(&auth["accessor"]).to_owned(),
                    token_life: Duration::from_secs(auth["token_ttl"].as_u64().unwrap_or_default()),
                    csr: text(&entry["request"]["data"]["csr"]).to_owned(),
                });
            }
        }
        ensure!(!answers.is_empty(), "Vault's audit log lacks even its own set-up");
        Ok(answers)
    }

    /// The signer's mount is `pki`. Answers with the root's certificate.
    async fn make_authorities(&self, signer: Signer) -> Result<String> {
        let mount = json!({"type": "pki", "config": {"max_lease_ttl": "87600h"}});
        let authority = |name: &str, life: &str| json!({"common_name": format!("lblab Vault {name}"), "key_type": "ec", "ttl": life, "not_before_duration": "8760h"});
        let root_mount = if signer == Signer::Root { "pki" } else { "pki-root" };
        self.post(&format!("sys/mounts/{root_mount}"), mount.clone()).await?;
        let root = self.post(&format!("{root_mount}/root/generate/internal"), authority("root", "87600h")).await?;
        let root = text(&root["data"]["certificate"]).to_owned();
        if signer == Signer::Root {
            return Ok(root);
        }
        self.post("sys/mounts/pki", mount).await?;
        let mut request = authority("intermediate", "43800h");
        request["csr"] = self.post("pki/intermediate/generate/internal", request.clone()).await?["data"]["csr"].take();
        let signed = self.post("pki-root/root/sign-intermediate", request).await?;
        let mut imported = text(&signed["data"]["certificate"]).to_owned();
        if signer == Signer::IntermediateWithRoot {
            imported += &format!("\n{root}");
        }
        self.post("pki/intermediate/set-signed", json!({"certificate": imported})).await?;
        Ok(root)
    }

    async fn plug(&mut self, dns_name: Option<String>) -> Result<()> {
        let (pid, scope) = (self.outside.containers.running(&self.container).await?.pid, self.scope.clone());
        let address = self
            .outside
            .agent
            .call(command::Plug {
                scope: Some(scope.clone()),
                name: self.container.clone(),
                pid,
                address: self.address,
            })
            .await?;
        self.address = Some(address);
        if let Some(name) = dns_name {
            self.outside.add_record(&scope, name, address).await?;
        }
        self.answers("sys/seal-status").await
    }

    async fn unseal(&self) -> Result<()> {
        self.post("sys/unseal", json!({"key": self.unseal_key})).await?;
        self.answers("sys/health").await
    }

    async fn answers(&self, path: &str) -> Result<()> {
        let answered = self.outside.agent.wait_for("Vault", &format!("{}/v1/{path}", self.url), self.timeout).await;
        // If it has exited, its log is the better explanation.
        self.outside.containers.running(&self.container).await.and(answered)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let request = Request::get(format!("{}/v1/{path}", self.url), Duration::from_secs(60));
        let headers = vec![("x-vault-token".to_owned(), self.root_token.clone())];
        let request = Request { method: "POST".to_owned(), headers, body: body.to_string(), ..request };
        let exchange = self.outside.agent.fetch(Vantage::Outside, request).await?;
        ensure!(exchange.is_success(), "{} gives {exchange}", exchange.url);
        Ok(serde_json::from_str(&exchange.result?.body).unwrap_or_default())
    }
}
