//! BIND, outside the cluster, taking RFC 2136 updates for a scenario's zone.

use std::net::IpAddr;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cloud::agent::command::{self, DnsTarget, RecordKey};
use crate::lab::Lab;
use crate::lab::docker::Container;
use crate::lab::source::Component;
use crate::net::addresses::Family;

pub const KEY_NAME: &str = "lblab";

impl Lab {
    /// Answers with its address for pods, and the TSIG secret in base64.
    pub async fn start_name_server(&self, scope: &str, container: String, zone: &str) -> Result<(IpAddr, String)> {
        let mut secret = [0; 32];
        aws_lc_rs::rand::fill(&mut secret)?;
        let secret = BASE64_STANDARD.encode(secret);
        let on_ipv6 = if self.family() == Family::V6 { "any" } else { "none" };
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
        let (pid, scope) = (self.start_container(Component::Tools, named).await?.pid, scope.to_owned());
        let server =
            self.agent.call(command::Plug { scope: Some(scope.clone()), name: container, pid, address: None }).await?;
        self.agent
            .call(command::SetRecord {
                scope: scope.clone(),
                key: RecordKey::everywhere(format!("ns.{zone}")),
                target: DnsTarget::Addresses(self.addresses_of(server)),
            })
            .await?;
        self.agent.call(command::Delegate { scope, zone: zone.to_owned(), server }).await?;
        Ok((self.family().twin(server), secret))
    }
}
