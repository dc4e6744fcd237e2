//! BIND, outside the cluster, taking RFC 2136 updates for a scenario's zone.

use std::net::IpAddr;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cloud::agent::command;
use crate::lab::docker::Container;
use crate::lab::outside::Outside;
use crate::lab::source::Component;
use crate::net::addresses::Family;

pub const KEY_NAME: &str = "lblab";

pub struct NameServer {
    /// As pods reach it.
    pub address: IpAddr,
    /// In base64.
    pub tsig_secret: String,
}

impl NameServer {
    pub async fn start(outside: &Outside, scope: &str, container: String, zone: &str) -> Result<Self> {
        let mut secret = [0; 32];
        aws_lc_rs::rand::fill(&mut secret)?;
        let secret = BASE64_STANDARD.encode(secret);
        let on_ipv6 = if outside.family == Family::V6 { "any" } else { "none" };
        let config = format!(
            r#"options {{ directory "/tmp"; pid-file none; session-keyfile none; recursion no; dnssec-validation no; notify no; listen-on-v6 {{ {on_ipv6}; }}; }};
            controls {{ }};
            key "{KEY_NAME}" {{ algorithm hmac-sha256; secret "{secret}"; }};
            zone "{zone}" {{ type primary; file "/tmp/zone"; check-integrity no; allow-update {{ key "{KEY_NAME}"; }}; }};
            "#
        );
        // BIND wants an address for the zone's name server. The one that counts is the agent's record below.
        let records = "$TTL 0\n@ SOA ns hostmaster 1 60 60 60 0\n@ NS ns\nns A 127.0.0.1\n";
        let named = Container {
            name: container.clone(),
            entrypoint: Some("named"),
            args: ["-g", "-n", "1", "-c", "/tmp/named.conf"].map(str::to_owned).into(),
            files: vec![("/tmp/named.conf", config.into()), ("/tmp/zone", records.into())],
            ..Container::default()
        };
        let (pid, scope) = (outside.containers.start(Component::Tools, named).await?.pid, scope.to_owned());
        let server = outside
            .agent
            .call(command::Plug { scope: Some(scope.clone()), name: container, pid, address: None })
            .await?;
        outside.add_record(&scope, format!("ns.{zone}"), server).await?;
        outside.agent.call(command::Delegate { scope, zone: zone.to_owned(), server }).await?;
        Ok(Self { address: outside.family.twin(server), tsig_secret: secret })
    }
}
