//! Reads the lines of an ingress's or a controller's log that tell of trouble. Access logs are left where they are.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::redact;
use super::requests::{Failure, Requests};
use crate::objects::snapshot::{Note, PodLog};
use crate::support::cut;
use crate::support::json::{items, text};

/// `None` if it has no such line.
pub async fn of_pod(requests: &Requests, pod: &Value) -> Result<Option<Value>, Failure> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("it is a constant"));
    static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"broken header: .*/acme-challenge/|Error (configuring TLS|getting SSL certificate)")
            .expect("it is a constant")
    });
    let (namespace, name, mut lines) =
        (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]), Vec::new());
    let mut containers: Vec<&Value> = items(&pod["status"]["containerStatuses"]).collect();
    // The last line of a crash comes last.
    containers.sort_by_key(|container| has_crashed(container));
    for container in containers {
        let (is_crash, is_running) = (has_crashed(container), container["state"]["running"].is_object());
        let range = if is_crash {
            format!("tailLines=3&previous={is_running}")
        } else {
            "tailLines=300&sinceSeconds=3600".to_owned()
        };
        let path = format!(
            "/api/v1/namespaces/{namespace}/pods/{name}/log?container={}&limitBytes=262144&{range}",
            text(&container["name"])
        );
        let log = match requests.get(&path).await {
            _ if !is_crash && !is_running => continue,
            // The pod has gone since it was listed.
            Err(Failure::NotFound) => continue,
            log => log?,
        };
        let plain = log.lines().map(|line| COLOUR.replace_all(line, "")).filter(|line| !line.is_empty());
        let wanted: Vec<_> = plain.filter(|line| is_crash || TROUBLE.is_match(line)).collect();
        lines.extend(wanted[wanted.len().saturating_sub(MOST_LINES)..].iter().map(|line| redacted(line)));
    }
    Ok((!lines.is_empty()).then(|| PodLog { lines }.to_object(Some(namespace), name)))
}

fn has_crashed(container: &Value) -> bool {
    container["ready"] != true && ["state", "lastState"].iter().any(|key| container[key]["terminated"].is_object())
}

fn redacted(line: &str) -> String {
    let mut value = Value::from(line);
    redact::tree(&mut value);
    cut(text(&value), 500)
}

const MOST_LINES: usize = 20;
