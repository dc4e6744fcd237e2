//! Finds out whether a lab's nodes enforce the built-in NetworkPolicy.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Lab;
use super::once::OncePerKey;
use super::source::Component;
use super::topology::SCENARIO_LABEL;
use crate::net::client::Request;
use crate::objects::reference::Reference;
use crate::support::json::text;
use crate::support::wait::{Timer, eventually};

pub const API_VERSION: &str = "networking.k8s.io/v1";
pub const KIND: &str = "NetworkPolicy";

/// Whether a policy blocks a connection between two pods that works before it and after it. A run tries that once in
/// each lab.
pub async fn is_enforced(lab: &Lab) -> Result<bool> {
    static OUTCOMES: LazyLock<OncePerKey<bool>> = LazyLock::new(OncePerKey::default);
    let trial = async {
        let name = format!("lblab-policy-{:04x}", fastrand::u16(..));
        // With that label it does not count among the objects that scenarios share.
        let metadata = json!({"name": name, "labels": {SCENARIO_LABEL: "true"}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        lab.kubernetes.apply(&namespace).await?;
        let outcome = try_in(lab, &name).await;
        lab.kubernetes.delete(&Reference::to(&namespace)).await.and(outcome)
    };
    OUTCOMES.get_or(lab.name(), trial).await
}

async fn try_in(lab: &Lab, namespace: &str) -> Result<bool> {
    let (kubernetes, image) = (&lab.kubernetes, lab.recipe.image(Component::Nginx));
    lab.images.load(&image).await?;
    let metadata = json!({"name": "trial", "namespace": namespace});
    let listen = SocketAddr::new(lab.family().unspecified(), 80);
    let config = format!("daemon off; events {{}} http {{ server {{ listen {listen}; return 200; }} }}");
    let command = ["sh", "-c", &format!("echo '{config}' >/tmp/conf && exec nginx -c /tmp/conf")];
    let server = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": metadata,
        "spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "server", "image": image, "command": command}]},
    });
    // It is refused until the namespace has its service account.
    eventually("the pod that tests NetworkPolicy is created", TIMEOUT, async || kubernetes.apply(&server).await)
        .await?;
    let connects = async || {
        let pod = kubernetes.get(&Reference::to(&server)).await?;
        let address = text(&pod["status"]["podIP"]).parse().context("the pod has no address")?;
        let request = Request::get(format!("http://{}/", SocketAddr::new(address, 80)), Duration::from_secs(2));
        anyhow::Ok(lab.agent.fetch(lab.cert_manager.pod_vantage().await?, request).await?.result.is_ok())
    };
    let answers = async || {
        ensure!(connects().await?, "it does not answer");
        Ok(())
    };
    eventually("the pod that tests NetworkPolicy answers", TIMEOUT, answers).await?;

    let policy = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": {"podSelector": {}}});
    kubernetes.apply(&policy).await?;
    let (window, mut blocked) = (Timer::started(TIME_TO_ENFORCE), 0);
    while blocked < BLOCKED_IN_A_ROW {
        blocked = if connects().await? { 0 } else { blocked + 1 };
        if blocked == 0 && window.has_elapsed() {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    kubernetes.delete(&Reference::to(&policy)).await?;
    eventually("the pod that tests NetworkPolicy answers again", TIMEOUT, answers).await.map(|()| true)
}

const BLOCKED_IN_A_ROW: u8 = 3;
const TIME_TO_ENFORCE: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_mins(2);
