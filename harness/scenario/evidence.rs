//! Why a scenario failed, as far as the lab can tell, and the files that let a person go further.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::traffic_report::TrafficReport;
use super::{ClusterScenario, World};
use crate::input::json::text;
use crate::lab::{cert_manager, docker};
use crate::pki::Chain;

impl World {
    /// The last request's path, the probes' verdicts, and what `lblab check` says of the Services.
    pub(crate) async fn explain(&self, traffic_report: &TrafficReport) -> Vec<String> {
        let mut lines: Vec<String> =
            traffic_report.paths.last().map(|path| format!("path: {path}")).into_iter().collect();
        for snapshot in self.snapshots().await.unwrap_or_default() {
            lines.push(format!("balancer \"{}\": {}", snapshot.name, snapshot.describe_health()));
        }
        for balancer in traffic_report.balancers.iter().filter(|balancer| !balancer.health.is_empty()) {
            let counts: Vec<String> =
                balancer.clients.iter().map(|(client, count)| format!("{count} ({client})")).collect();
            lines.push(format!(
                "connections seen by \"{}\": {}",
                balancer.name,
                if counts.is_empty() { "none".to_owned() } else { counts.join(", ") }
            ));
        }
        if let Ok(report) = self.check().await {
            lines.extend(report.findings().map(|finding| {
                format!("lblab check: {}[{}]: {}; fix: {}", finding.severity, finding.code, finding.cause, finding.fix)
            }));
        }
        lines
    }

    /// Secrets are left out but for their certificates. What cannot be read is left out too.
    pub(crate) async fn save_evidence(&self, folder: &Path) -> Result<()> {
        let mut files = vec![(
            "balancers.json".to_owned(),
            serde_json::to_string_pretty(&self.snapshots().await.unwrap_or_default())?,
        )];
        files.extend(
            self.loopback
                .backends
                .iter()
                .map(|backend| (format!("{}.log", backend.name), backend.log().unwrap_or_default())),
        );
        files.extend(self.chain.iter().map(|identity| ("chain.pem".to_owned(), identity.chain_pem.clone())));
        if let Some(cluster) = &self.cluster {
            files.extend(cluster.evidence().await);
        }
        std::fs::create_dir_all(folder)?;
        files.iter().try_for_each(|(name, contents)| Ok(std::fs::write(folder.join(name), redact(contents))?))
    }
}

impl ClusterScenario {
    async fn evidence(&self) -> Vec<(String, String)> {
        let kubernetes = &self.lab.kubernetes;
        let list = async |kind: &str| {
            let lists = futures::future::join_all(
                self.namespaces().into_iter().map(async |namespace| kubernetes.list(kind, &namespace, "").await),
            )
            .await;
            lists.into_iter().flatten().flatten().collect::<Vec<Value>>()
        };
        let mut objects = Vec::new();
        for kind in
            "Service Ingress Deployment DaemonSet StatefulSet Pod Issuer Certificate CertificateRequest Order Challenge"
                .split(' ')
        {
            objects.extend(list(kind).await.into_iter().map(|object| presentable(object, kind)));
        }
        let event = |event: &Value| {
            let [kind, name] = ["kind", "name"].map(|field| text(&event["involvedObject"][field]));
            format!(
                "{} {kind}/{name} {}: {}\n",
                text(&event["metadata"]["creationTimestamp"]),
                text(&event["reason"]),
                text(&event["message"])
            )
        };
        let mut events: Vec<String> = list("Event").await.iter().map(event).collect();
        events.sort();
        let controller = kubernetes.pods_of(&cert_manager::controller()).await.unwrap_or_default();
        let controller_log = kubernetes.logs(&controller, self.started.elapsed()).await;
        let is_ours = |line: &&str| self.namespaces().iter().any(|namespace| line.contains(namespace));
        let mut files = vec![
            ("objects.yaml".to_owned(), serde_saphyr::to_string_multiple(&objects).unwrap_or_default()),
            ("events.log".to_owned(), events.concat()),
            ("pods.log".to_owned(), kubernetes.logs(&list("Pod").await, self.started.elapsed()).await),
            ("cert-manager.log".to_owned(), controller_log.split_inclusive('\n').filter(is_ours).collect()),
        ];
        for container in self.containers.iter().cloned().chain(["agent", "pebble"].map(|part| self.lab.container(part)))
        {
            files.push((format!("{container}.log"), docker::logs(&container, "300").await.unwrap_or_default()));
        }
        for secret in list("Secret").await {
            let chain = BASE64_STANDARD
                .decode(text(&secret["data"]["tls.crt"]))
                .ok()
                .and_then(|bytes| Chain::parse(&bytes).ok());
            files.extend(chain.map(|chain| (format!("{}.pem", text(&secret["metadata"]["name"])), chain.to_pem())));
        }
        files
    }
}

/// A list's items do not say their kind. Any environment variable may be a password.
fn presentable(mut object: Value, kind: &str) -> Value {
    object["kind"] = kind.into();
    object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
    object["metadata"]
        .get_mut("annotations")
        .and_then(Value::as_object_mut)
        .map(|map| map.remove("kubectl.kubernetes.io/last-applied-configuration"));
    hide_environment(&mut object);
    object
}

fn hide_environment(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_environment),
        Value::Object(fields) => {
            for variable in fields.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten() {
                variable.get_mut("value").into_iter().for_each(|value| *value = "[redacted]".into());
            }
            fields.values_mut().for_each(hide_environment);
        }
        _ => {}
    }
}

/// Private keys, JSON web tokens and Vault tokens, wherever a program may have logged them.
fn redact(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|\z)";
        Regex::new(&format!(r"{key}|eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_.-]+|hv[sbr]\.[A-Za-z0-9_-]{{20,}}"))
            .expect("it is a constant")
    });
    SECRET.replace_all(text, "[redacted]").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_tokens_and_variables_do_not_reach_the_evidence() {
        let log = "a -----BEGIN EC PRIVATE KEY-----\\nMHc\\n-----END EC PRIVATE KEY----- b eyJhbGciOiJSUzI1.eyJ.c2ln c hvs.CAESIJ0123456789abcdefgh d";
        assert_eq!(redact(log), "a [redacted] b [redacted] c [redacted] d");
        let pod = serde_json::json!({"metadata": {}, "spec": {"containers": [{"env": [{"name": "DB", "value": "hunter2"}]}]}});
        assert!(!presentable(pod, "Pod").to_string().contains("hunter2"));
    }
}
