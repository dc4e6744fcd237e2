//! The kind program. The crate of that name is unrelated.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Recipe;
use super::docker::{Docker, cli};
use super::firewall::NO_NAME_SERVER;
use super::source::Component;
use super::state::Folder;
use crate::lab::topology::{Cluster, IpFamily};
use crate::net::addresses::{Family, SERVICES, SERVICES_V6};
use crate::support::process::Program;
use crate::support::wait::eventually;

pub async fn create(docker: &Docker, folder: &Folder, recipe: &Recipe) -> Result<()> {
    let create = Program::new("kind").args([
        "create",
        "cluster",
        "--retain",
        "--config=-",
        "--name",
        &folder.name,
        "--kubeconfig",
    ]);
    let create = create.args([folder.path().join("kind-kubeconfig")]).input(config(recipe).to_string());
    let create =
        create.env("KIND_EXPERIMENTAL_PROVIDER", "docker").env("KIND_EXPERIMENTAL_DOCKER_NETWORK", &folder.name);
    let create = create.env("PATH", path_with_docker_wrapper(folder)?);

    // If this is dropped, kind is ended, but only once the engine has all the containers that it asks for.
    let (abandoned, engine) = (CancellationToken::new(), docker.clone());
    let _on_drop = abandoned.clone().drop_guard();
    let nodes: Vec<String> = recipe.cluster.node_names().iter().map(|node| format!("{}-{node}", folder.name)).collect();
    let can_be_ended = async move {
        abandoned.cancelled().await;
        for node in nodes {
            let engine = engine.clone();
            let _ =
                eventually("kind has made the node", TIMEOUT, async move || engine.ensure_exists(&node).await).await;
        }
    };
    let run = async move {
        tokio::select! {
            ended = create.within(TIMEOUT).run() => ended.map(drop),
            () = can_be_ended => Ok(()),
        }
    };
    docker.uninterrupted(run).await
}

/// Writes the host's kubeconfig and answers with the agent's, as soon as the control plane has one. kind gives its
/// own only after the workers have joined, and the add-ons need not wait for that.
pub async fn early_kubeconfig(docker: &Docker, folder: &Folder, family: Family) -> Result<String> {
    let node = format!("{}-control-plane", folder.name);
    let read = async || {
        let running = docker.running(&node).await?;
        let config = cli(["exec", &node, "cat", "/etc/kubernetes/admin.conf"]).run().await?;
        ensure!(config.contains("client-key-data") && config.ends_with('\n'), "admin.conf is not whole yet");
        Ok((running, config))
    };
    let (running, config) = eventually("the control plane has a kubeconfig", Duration::from_mins(5), read).await?;
    let by_name = format!("https://{node}:6443");
    fs::write(
        folder.kubeconfig(),
        config.replace(&by_name, &format!("https://127.0.0.1:{}", running.host_port(6443)?)),
    )?;
    // The API server's certificate has the node's address of the cluster's first family.
    let address = if family == Family::V4 { running.address.map(IpAddr::V4) } else { running.ipv6.map(IpAddr::V6) };
    let by_address = address.map(|address| format!("https://{}", SocketAddr::new(address, 6443)));
    Ok(config.replace(&by_name, by_address.as_ref().unwrap_or(&by_name)))
}

/// kind has no setting for the flags of `docker run`, so it gets a `docker` that changes two of them. The nodes get no
/// name server beyond the lab. And they do not start again with the engine's machine, which has then lost the firewall.
fn path_with_docker_wrapper(folder: &Folder) -> Result<OsString> {
    let script = format!(
        r#"#!/bin/sh
PATH=${{PATH#*:}}
[ "$1" = run ] || exec docker "$@"
shift
for argument; do
  shift
  case $argument in --restart=*) ;; *) set -- "$@" "$argument" ;; esac
done
exec docker run --dns={NO_NAME_SERVER} "$@"
"#
    );
    let programs = folder.path().join("kind-programs");
    fs::create_dir_all(&programs)?;
    fs::write(programs.join("docker"), script)?;
    fs::set_permissions(programs.join("docker"), fs::Permissions::from_mode(0o755))?;
    // From a folder that is mounted noexec, kind would silently take the next `docker` on the PATH.
    which::which(programs.join("docker")).with_context(|| format!("no program can run from {}", programs.display()))?;
    let others = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([programs].into_iter().chain(env::split_paths(&others)))?)
}

fn config(recipe: &Recipe) -> Value {
    let mut patches = Vec::new();
    // One control plane needs no election, and a throwaway etcd no disk.
    patches.push(json!({
        "kind": "ClusterConfiguration",
        "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
        "controllerManager": {"extraArgs": {"leader-elect": "false", "kube-api-qps": "200", "kube-api-burst": "400"}},
        "scheduler": {"extraArgs": {"leader-elect": "false"}},
    }));
    // That phase restarts the kubelet, so that it can renew a certificate which lasts a year.
    patches.push(json!({"kind": "InitConfiguration", "skipPhases": ["preflight", "kubelet-finalize"]}));
    // A node is ready only once it has seen its pod subnet, which it looks for at this pace.
    patches.push(
        json!({"kind": "KubeletConfiguration", "nodeStatusUpdateFrequency": "2s", "nodeStatusReportFrequency": "5m"}),
    );
    let node = |name: &String| {
        let role = if name == "control-plane" { "control-plane" } else { "worker" };
        json!({"role": role, "image": recipe.source.image(Component::Node, &recipe.cluster), "labels": {"lblab.test/node": name}})
    };
    json!({
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "networking": networking(&recipe.cluster),
        "kubeadmConfigPatches": patches.iter().map(Value::to_string).collect::<Vec<_>>(),
        "nodes": recipe.cluster.node_names().iter().map(node).collect::<Vec<_>>(),
    })
}

fn networking(cluster: &Cluster) -> Value {
    let pods: Vec<String> = cluster.pod_ranges().iter().map(ToString::to_string).collect();
    let of_services =
        |family: &Family| if *family == Family::V4 { SERVICES.to_string() } else { SERVICES_V6.to_string() };
    let services: Vec<String> = cluster.families().all().iter().map(of_services).collect();
    json!({
        "ipFamily": cluster.ip_family.unwrap_or(IpFamily::Ipv4),
        "kubeProxyMode": cluster.kube_proxy_mode,
        "podSubnet": pods.join(","),
        "serviceSubnet": services.join(","),
        // For IPv6 kind would choose ::1, which the host may lack.
        "apiServerAddress": "127.0.0.1",
    })
}

const TIMEOUT: Duration = Duration::from_mins(10);
