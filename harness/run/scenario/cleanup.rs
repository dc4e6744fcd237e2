//! Takes what a ledger has out of the lab, whether its scenario has just ended or an earlier run left it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;

use super::baseline::{Baseline, comparable};
use super::ledger::{Entries, Ledger};
use super::{baremetal, metallb};
use crate::cloud::agent::command;
use crate::lab::Lab;
use crate::lab::add_ons::gateway_api;
use crate::lab::kubernetes::{Kubernetes, essence, unless_gone};
use crate::lab::topology::routes::GATEWAY_API;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::{Certificate, CertificateRequest, Challenge, Known, Order};
use crate::support::wait::{Timer, eventually};

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    Nothing,
    /// For a lab that goes with the run. Deleting a namespace costs the API server more than most scenarios do.
    WhatRuns,
    Everything,
}

/// Makes a warm lab what it was before the runs that kept things in it, or were cut short.
pub async fn repair(lab: &Lab, tell: impl Fn(&str)) -> Result<()> {
    for mut ledger in Ledger::all_in(lab.folder.path())? {
        let namespace = ledger.entries().namespace.clone();
        tell(&format!("removing what an earlier run left of the scenario in the namespace {namespace}"));
        let repaired = async {
            undo_all(lab, &mut ledger).await?;
            remove(lab, ledger.entries(), Removal::Everything).await?;
            ledger.close()
        };
        repaired.await.context("what an earlier run left cannot be undone")?;
    }
    Baseline::ensure_last_run_left_nothing(lab).await
}

/// Ends the faults, the last first. One that cannot be undone stays in the ledger.
pub(super) async fn undo_all(lab: &Lab, ledger: &mut Ledger) -> Result<()> {
    let mut outcome = Ok(());
    for undo in ledger.entries().undos.clone().into_iter().rev() {
        match undo.perform(lab, TIMEOUT).await {
            Ok(()) => ledger.write(|entries| entries.undos.retain(|noted| *noted != undo))?,
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome?;
    baremetal::remove_redirect(lab, ledger).await
}

pub(super) async fn remove(lab: &Lab, entries: &Entries, removal: Removal) -> Result<()> {
    let (kubernetes, announced) = (&lab.kubernetes, metallb::addresses_in(lab, &entries.namespaces()).await?);
    let namespace = |name: &String| Reference::cluster_wide("Namespace", name);
    let is_in_own = |at: &Reference| at.namespace.as_ref() == Some(&entries.namespace);
    let (own, mut shared): (Vec<_>, Vec<_>) = entries.objects.iter().rev().cloned().partition(is_in_own);
    shared.extend(entries.other_namespaces.iter().map(namespace));

    // A webhook whose server is going would refuse the deletions that follow.
    for webhook in shared.iter().filter(|at| at.kind.ends_with("WebhookConfiguration")) {
        kubernetes.delete(webhook).await?;
    }
    for name in entries.namespaces() {
        end_issuance(kubernetes, &name, entries.holds_shared_names).await?;
    }
    // Until its namespace is gone, a Service would take an address from the next scenario's pool.
    shared.extend(own.iter().filter(|at| at.kind == "Service" && lab.metallb.is_some()).cloned());
    let own = match removal {
        Removal::WhatRuns => own.into_iter().filter(|at| !INERT_KINDS.contains(&at.kind.as_str())).collect(),
        _ => vec![namespace(&entries.namespace)],
    };
    for at in own.iter().chain(&shared) {
        kubernetes.delete(at).await.with_context(|| format!("{at} cannot be deleted"))?;
    }
    // A production grace period would keep the next scenario waiting for the namespace.
    try_join_all(entries.other_namespaces.iter().map(|name| kubernetes.end_pods(name))).await?;
    for scope in entries.namespaces() {
        lab.agent.call(command::Release { scope }).await?;
    }
    try_join_all(entries.containers.iter().map(|name| lab.docker.remove_container(name))).await?;
    // The next scenario may want these names. Nobody waits for our own namespace.
    until_gone(kubernetes, &shared).await?;
    metallb::until_withdrawn(lab, &announced, TIMEOUT).await
}

/// Puts back the shared objects that have changed, and answers with a note on each, and with those that are new.
pub(super) async fn restore_shared(lab: &Lab, baseline: &Baseline) -> Result<(Vec<String>, Vec<Reference>)> {
    let (kubernetes, mut notes) = (&lab.kubernetes, Vec::new());
    let mut differences = baseline.differences(lab).await?;
    for before in differences.altered {
        let at = Reference::to(&before);
        match kubernetes.find(&at).await? {
            Some(now) => kubernetes.put_back(&comparable(now), &comparable(before)).await?,
            None => kubernetes.apply(&essence(before)).await?,
        }
        kubernetes.rolled_out(&at, TIMEOUT).await?;
        // A scenario is welcome to bring its own copy of those.
        if !gateway_api::is_in_every_lab(&at) {
            notes.push(format!("the lab's {at} had changed, and was put back"));
        }
    }
    let kept: Vec<Ledger> =
        Ledger::all_in(lab.folder.path())?.into_iter().filter(|one| one.entries().is_kept).collect();
    differences.new.retain(|at| !kept.iter().any(|ledger| ledger.entries().owns(at)));
    Ok((notes, differences.new))
}

pub(super) async fn delete_all(kubernetes: &Kubernetes, objects: &[Reference]) -> Result<()> {
    try_join_all(objects.iter().map(|at| kubernetes.delete(at))).await?;
    until_gone(kubernetes, objects).await
}

/// cert-manager works on one Challenge a host name across all namespaces, so ours must be gone before the next's. Its
/// finalizer would wait for a self check that hangs, or for an issuer that has gone.
async fn end_issuance(kubernetes: &Kubernetes, namespace: &str, has_shared_names: bool) -> Result<()> {
    if !has_shared_names && kubernetes.list_of::<Challenge>(namespace).await?.is_empty() {
        return Ok(());
    }
    // Each would be made again by the one before it.
    let chain = [
        ("networking.k8s.io/v1", "Ingress"),
        (GATEWAY_API, "Gateway"),
        (Certificate::API_VERSION, Certificate::KIND),
        (CertificateRequest::API_VERSION, CertificateRequest::KIND),
        (Order::API_VERSION, Order::KIND),
        (Challenge::API_VERSION, Challenge::KIND),
    ];
    let end = async || {
        let mut left = Vec::new();
        for (version, kind) in chain {
            let query = Query { api_version: Some(version.to_owned()), ..Query::all(kind, Some(namespace)) };
            for object in kubernetes.list(&query).await? {
                let at = Reference::to(&object);
                kubernetes.delete(&at).await?;
                remove_finalizers(kubernetes, &at).await?;
                left.push(at.to_string());
            }
        }
        ensure!(left.is_empty(), "there were still {}", left.join(", "));
        Ok(())
    };
    eventually("the scenario's Certificates and Challenges are gone", TIMEOUT, end).await
}

/// A finalizer gets its time. After that its controller is taken to have gone with the scenario.
async fn until_gone(kubernetes: &Kubernetes, objects: &[Reference]) -> Result<()> {
    let grace_period = Timer::started(FINALIZERS_TIME);
    for at in objects {
        let gone = async || {
            if unless_gone(kubernetes.find(at).await)?.flatten().is_none() {
                return Ok(());
            }
            if grace_period.has_elapsed() {
                remove_finalizers_within(kubernetes, at).await?;
            }
            anyhow::bail!("it is still there")
        };
        eventually(&format!("{at} is gone"), TIMEOUT, gone).await?;
    }
    if objects.iter().any(|at| at.kind == "CustomResourceDefinition") {
        kubernetes.discover().await?;
    }
    Ok(())
}

async fn remove_finalizers_within(kubernetes: &Kubernetes, at: &Reference) -> Result<()> {
    let kinds = match at.kind.as_str() {
        "Namespace" => kubernetes.kinds_in(&at.name).await?,
        "CustomResourceDefinition" => {
            let definition = kubernetes.get(at).await?;
            definition["spec"]["names"]["kind"].as_str().map(|kind| Query::all(kind, None)).into_iter().collect()
        }
        _ => return remove_finalizers(kubernetes, at).await,
    };
    for query in kinds {
        for metadata in unless_gone(kubernetes.list_metadata(&query).await)?.into_iter().flatten() {
            let is_held = metadata.deletion_timestamp.is_some() && metadata.finalizers.is_some();
            let held = Query { namespace: metadata.namespace, name: metadata.name, ..query.clone() }.one();
            if let Some(held) = held.filter(|_| is_held) {
                remove_finalizers(kubernetes, &held).await?;
            }
        }
    }
    Ok(())
}

pub(super) async fn remove_finalizers(kubernetes: &Kubernetes, at: &Reference) -> Result<()> {
    unless_gone(kubernetes.patch(at, json!({"metadata": {"finalizers": null}})).await).map(drop)
}

/// These cost nothing while they wait for the lab's end. A kind that is missing here is merely deleted sooner.
const INERT_KINDS: [&str; 5] = ["ConfigMap", "Secret", "ServiceAccount", "RoleBinding", "Issuer"];
const FINALIZERS_TIME: Duration = Duration::from_secs(15);
/// Not `--wait`, since a short one is for failing soon, and must not leave the lab broken.
const TIMEOUT: Duration = Duration::from_mins(4);
