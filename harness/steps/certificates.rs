//! cert-manager's Certificates.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::{Args, Step, issuers};
use crate::input::Manifest;
use crate::input::json::{items, text};
use crate::lab::kubernetes::{Reference, condition, describe_conditions, describe_pod};
use crate::pki::mint::Identity;
use crate::scenario::compose::OURS;
use crate::scenario::{ClusterScenario, World};
use crate::topology::{IngressKind, ingress_route};
use crate::wait::{eventually, gave_up, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("I request a certificate for {names} over [HTTP-01|DNS-01]( with the settings:)", async |world, args| {
            let issuer = issuers::acme(world, args.text(1)).await?;
            request(world, args, issuer).await
        })
        .on_cluster()
        .means(
            "Makes a Certificate from Pebble, named after the first host, with the Secret `NAME-tls` and an Ingress to the echo application. \
             Settings are fields of its spec. DNS-01 starts BIND and updates it over RFC 2136.",
            r#"When I request a certificate for "shop, blog" over HTTP-01"#,
        ),
        Step::new("I request a certificate for {names} from the {string} issuer( with the settings:)", async |world, args| request(world, args, args.text(1)).await)
            .on_cluster()
            .means(
                "The same, from an Issuer that an earlier step made.",
                "When I request a certificate for \"shop\" from the \"ca\" issuer with the settings:\n  | privateKey.algorithm | Ed25519 |",
            ),
        Step::new("the certificate for {name} is [issued|renewed]", issued).on_cluster().means(
            "Waits until it is ready. Renewed means ready in a later revision than any step has seen.",
            r#"Then the certificate for "shop" is issued"#,
        ),
        Step::new("the certificate for {name} is not [issued|renewed] for {duration}", async |world, args| {
            let (name, least) = (args.text(0), wanted_revision(world, args));
            let still = async || {
                let certificate = find(world.cluster()?, name).await?;
                require!(revision(&certificate) < least, "it has reached revision {}", revision(&certificate))
            };
            throughout(&format!("the certificate for \"{name}\" is not {}", args.text(1)), args.duration(2)?, still).await
        })
        .on_cluster()
        .means("Watches for that long.", r#"Then the certificate for "shop" is not renewed for 5s"#),
        Step::new("the certificate for {name} is held up by {pattern}", async |world, args| {
            let (name, cause) = (args.text(0), args.pattern(1)?);
            let look = async || {
                let state = describe(world.cluster()?, &find(world.cluster()?, name).await?).await?;
                require!(cause.is_in(&state), "{state}")
            };
            eventually(&format!("the certificate for \"{name}\" is held up by {cause}"), world.timeout, look).await
        })
        .on_cluster()
        .means(
            "Looks in what a failure would show: the Certificate, its requests, Orders and Challenges, and its solver pods.",
            r#"Then the certificate for "shop" is held up by "ImagePullBackOff""#,
        ),
        Step::new("I force a renewal of the certificate for {name}", renew).on_cluster().means(
            "Does what `cmctl renew` does.",
            r#"When I force a renewal of the certificate for "shop""#,
        ),
        Step::new("cert-manager runs with the flags:", set_flags).needs(super::Needs::Namespace).disruptive().means(
            "Restarts the controller with more flags, until the scenario ends.",
            "Given cert-manager runs with the flags:\n  | --acme-http01-solver-nameservers | ${lab.publicDns}:53 |",
        ),
        Step::new("cert-manager is reinstalled", async |world, _| world.cluster()?.lab.reinstall_cert_manager().await)
            .needs(super::Needs::Namespace)
            .disruptive()
            .means("Uninstalls and installs it with Helm. Its CRDs, and so its objects, stay.", "When cert-manager is reinstalled"),
    ]
}

/// By its name, or else by a host that it is for.
pub async fn find(cluster: &ClusterScenario, name: &str) -> Result<Value> {
    let host = cluster.variables.host(name);
    for namespace in cluster.namespaces() {
        let certificates = cluster.lab.kubernetes.list("Certificate", &namespace, "").await?;
        let named = certificates.iter().find(|certificate| certificate["metadata"]["name"] == name);
        if let Some(found) = named.or(certificates
            .iter()
            .find(|certificate| items(&certificate["spec"]["dnsNames"]).any(|dns| *dns == *host)))
        {
            return Ok(found.clone());
        }
    }
    bail!("there is no Certificate for \"{name}\"")
}

/// What the Certificate's Secret holds.
pub async fn identity(cluster: &ClusterScenario, name: &str) -> Result<Identity> {
    let certificate = find(cluster, name).await?;
    let secret =
        Reference::new("Secret", text(&certificate["metadata"]["namespace"]), text(&certificate["spec"]["secretName"]));
    let secret = cluster.lab.kubernetes.get(&secret).await?;
    let field = |key: &str| anyhow::Ok(String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key]))?)?);
    Ok(Identity { chain_pem: field("tls.crt")?, key_pem: field("tls.key")? })
}

/// An object of ours, for the scenario's namespace.
pub fn rendered(kind: &str, name: &str, spec: Value) -> Manifest {
    Manifest::rendered(
        OURS,
        json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}

async fn request(world: &mut World, args: &Args, issuer: &str) -> Result<()> {
    let names: Vec<&str> = args.text(0).split(',').map(str::trim).collect();
    let hosts: Vec<String> = names.iter().map(|name| world.variables().host(name)).collect();
    let name = names[0].to_lowercase().replace('*', "wildcard");
    let mut spec = json!({"secretName": format!("{name}-tls"), "dnsNames": hosts, "issuerRef": {"name": issuer}, "privateKey": {"algorithm": "ECDSA"}});
    args.set_within(&mut spec)?;
    let ours = world
        .topology
        .ingress
        .iter()
        .filter(|ingress| matches!(ingress.kind, IngressKind::Nginx | IngressKind::Traefik));
    let route = ours.map(|ingress| {
        Manifest::rendered(OURS, ingress_route(&name, &ingress.class, &hosts, spec["secretName"].as_str()))
    });
    let manifests = route.chain([rendered("Certificate", &name, spec.clone())]).collect();
    world.cluster_mut()?.apply(manifests).await
}

async fn issued(world: &mut World, args: &Args) -> Result<()> {
    let (name, least) = (args.text(0), wanted_revision(world, args));
    let look = async || {
        let certificate = find(world.cluster()?, name).await?;
        let is_done = condition(&certificate, "Ready")["status"] == "True" && revision(&certificate) >= least;
        if is_done { Ok(revision(&certificate)) } else { bail!("it is not") }
    };
    let what = format!("the certificate for \"{name}\" is {}", args.text(1));
    // A description takes several lists, which would slow a busy API server if every look made one.
    let reached = match eventually(&what, world.timeout, look).await {
        Ok(reached) => reached,
        Err(_) => {
            let state = async { describe(world.cluster()?, &find(world.cluster()?, name).await?).await }.await;
            return Err(gave_up(&what, state.unwrap_or_else(|error| format!("{error:#}")), world.timeout));
        }
    };
    world.revisions.insert(name.to_owned(), reached);
    Ok(())
}

async fn renew(world: &mut World, args: &Args) -> Result<()> {
    let certificate = find(world.cluster()?, args.text(0)).await?;
    world.revisions.insert(args.text(0).to_owned(), revision(&certificate));
    let mut conditions: Vec<Value> = items(&certificate["status"]["conditions"])
        .filter(|condition| condition["type"] != "Issuing")
        .cloned()
        .collect();
    conditions.push(json!({
        "type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "message": "A scenario forced a renewal",
        "observedGeneration": certificate["metadata"]["generation"],
        "lastTransitionTime": OffsetDateTime::now_utc().truncate_to_second().format(&Rfc3339)?,
    }));
    let at = Reference { kind: "Certificate".to_owned(), ..Reference::to(&certificate) };
    world.cluster()?.lab.kubernetes.patch_status(&at, json!({"status": {"conditions": conditions}})).await
}

async fn set_flags(world: &mut World, args: &Args) -> Result<()> {
    let add = |(flag, value)| json!({"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": format!("{flag}={value}")});
    world
        .cluster_mut()?
        .patch(&crate::lab::cert_manager::controller(), args.pairs().map(add).collect())
        .await
        .context("cert-manager does not run with these flags")
}

/// Everything between a Certificate and its issuance that has not finished.
async fn describe(cluster: &ClusterScenario, certificate: &Value) -> Result<String> {
    let list = async |kind: &str, labels: &str| {
        cluster.lab.kubernetes.list(kind, text(&certificate["metadata"]["namespace"]), labels).await
    };
    let mut lines =
        vec![format!("Certificate, revision {}: {}", revision(certificate), describe_conditions(certificate))];
    for kind in ["Issuer", "CertificateRequest"] {
        let unready = list(kind, "").await?.into_iter().filter(|object| condition(object, "Ready")["status"] != "True");
        lines.extend(
            unready.map(|object| {
                format!("{kind} {}: {}", text(&object["metadata"]["name"]), describe_conditions(&object))
            }),
        );
    }
    for kind in ["Order", "Challenge"] {
        for object in list(kind, "").await?.iter().filter(|object| object["status"]["state"] != "valid") {
            let subject = object["spec"]["dnsName"].as_str().unwrap_or(text(&object["metadata"]["name"]));
            lines.push(format!(
                "{kind} {subject} is {}: {}",
                text(&object["status"]["state"]),
                text(&object["status"]["reason"])
            ));
        }
    }
    lines.extend(
        list("Pod", "acme.cert-manager.io/http01-solver=true")
            .await?
            .iter()
            .map(|pod| format!("solver {}", describe_pod(pod))),
    );
    Ok(lines.join("\n  "))
}

fn wanted_revision(world: &World, args: &Args) -> u64 {
    if args.text(1) == "issued" { 1 } else { world.revisions.get(args.text(0)).copied().unwrap_or(1) + 1 }
}

fn revision(certificate: &Value) -> u64 {
    certificate["status"]["revision"].as_u64().unwrap_or(0)
}
