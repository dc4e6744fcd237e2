//! A client from the user's own kubeconfig.

use anyhow::{Context, Result};
use kube::config::KubeConfigOptions;
use kube::{Client, Config};

use super::requests::TIMEOUT;

/// Without a context it is the current one, or in a pod the pod's account.
pub async fn connect(context: Option<String>) -> Result<Client> {
    let config = match context {
        Some(_) => Config::from_kubeconfig(&KubeConfigOptions { context, ..KubeConfigOptions::default() }).await?,
        None => Config::infer().await?,
    };
    // A plugin for credentials runs here, and may wait for ever.
    let built = tokio::time::timeout(4 * TIMEOUT, tokio::task::spawn_blocking(|| Client::try_from(config)));
    Ok(built.await.context("the kubeconfig's command for credentials has not ended")???)
}
