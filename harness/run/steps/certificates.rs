//! What becomes of cert-manager's Certificates.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::Step;
use super::issuance::{self, HoldUpObserver, Obstacles, ensure_no_dead_end};
use super::revisions::Revisions;
use super::timing::Negation;
use super::typed::choice;
use super::words::Pattern;
use crate::lab::watch;
use crate::net::pki::Chain;
use crate::net::pki::mint::Identity;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::{Certificate, Known};
use crate::run::scenario::dead_end::DeadEnd;
use crate::run::scenario::{ClusterScenario, World, last_change, settle};
use crate::support::json::items;
use crate::support::wait::{QUIET, eventually, eventually_on, gave_up, hopeless, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("the certificate for {name} is [issued|renewed]", is_issued).on_cluster().means(
            "Waits until the Certificate is ready for its present spec, and its Secret has a certificate for \
                 all its names. `is renewed` needs a later revision than the last `is issued` or `is renewed` saw. \
                 That revision must also be later than any that a step saw before the last change. `is issued` \
                 leaves a forced renewal for `is renewed` to see. The step means the Certificate that lists the \
                 host, or else the Certificate of that name, or else one with a wildcard for the host. If an object \
                 of the scenario has or had that host, the Certificate's name alone is not enough.",
            r#"Then the certificate for "shop" is issued"#,
        ),
        Step::assertion("the certificate for {name} is not [issued|renewed]( for {duration})", is_not_issued).negating(Negation::Event)
            .on_cluster()
            .means(
                "Watches for that long. Without a duration, an issuance that is under way must first fail, or be held up \
                 for 10 s. A renewal that came before the step counts too, if `is renewed` would count it. \
                 So does the first issuance of a Certificate that has replaced one that a step saw.",
                r#"Then the certificate for "shop" is not renewed for 5s"#,
            ),
        Step::assertion("the certificate for {name} is held up by {pattern}", is_held_up).on_cluster().means(
            "Looks for the pattern in the Certificate and in its issuer, CertificateRequest, Order, Challenges \
                 and solver pods. The cause must last for 10 s in which the issuance gets no further. A pending \
                 Challenge must keep failing, as for `is stuck`.",
            r#"Then the certificate for "shop" is held up by "ImagePullBackOff""#,
        ),
        Step::change("I force a renewal of the certificate for {name}", renew)
            .on_cluster()
            .only_renewing()
            .means("Makes cert-manager issue the certificate again, as `cmctl renew` does.", r#"When I force a renewal of the certificate for "shop""#),
    ]
}

choice!(Milestone { Issued = "issued", Renewed = "renewed" });

/// After the next change, this revision is no renewal any more.
pub(super) async fn note_served(world: &mut World, name: &str) -> Result<()> {
    let (certificate, change_ms) = (find(world.ground.cluster()?, name).await?, world.change_began_ms);
    world.state::<Revisions>().in_passing(&certificate, change_ms);
    Ok(())
}

/// The same for the Certificates among these objects.
pub(super) fn note_seen(world: &mut World, objects: &[Value]) -> Result<()> {
    let change_ms = world.change_began_ms;
    let is_one = |one: &&Value| one["apiVersion"] == Certificate::API_VERSION && one["kind"] == Certificate::KIND;
    for object in objects.iter().filter(is_one) {
        world.state::<Revisions>().in_passing(&Certificate::deserialize(object)?, change_ms);
    }
    Ok(())
}

/// Whether each of the scenario's Certificates is ready, with no issuance under way.
pub(crate) async fn are_all_issued(world: &World) -> Result<bool> {
    let certificates = world.ground.cluster()?.list::<Certificate>().await?;
    Ok(certificates.iter().all(|certificate| certificate.is_ready() && !certificate.is_issuing()))
}

/// No revision that a Certificate has now is a renewal any more.
pub(crate) async fn count_revisions(world: &mut World) -> Result<()> {
    let change_ms = world.change_began_ms;
    for certificate in world.ground.cluster()?.list::<Certificate>().await? {
        world.state::<Revisions>().count(&certificate, certificate.name(), change_ms);
    }
    Ok(())
}

/// What the Certificate's Secret holds, once that is what its spec asks for. It may have expired since.
pub(super) async fn identity(world: &World, name: &str) -> Result<Identity> {
    let (cluster, mut dead_end) = (world.ground.cluster()?, DeadEnd::within(world.timeout));
    let look = async || {
        let certificate = find(cluster, name).await?;
        if !has_its_secret(&certificate) {
            ensure_no_dead_end(&mut dead_end, cluster, &certificate).await?;
            bail!("{}", certificate.status.conditions);
        }
        secret_of(cluster, &certificate).await
    };
    eventually(&format!("the certificate for \"{name}\" has been issued"), world.timeout, look).await
}

/// Whether its Secret holds what its spec asks for. That certificate may have expired since.
pub(super) fn has_its_secret(certificate: &Certificate) -> bool {
    let ready = certificate.status.conditions.current("Ready", certificate.metadata.generation);
    ready.is_some_and(|ready| ready.status == "True" || ready.reason.as_deref() == Some("Expired"))
}

/// The `ca.crt` of its Secret.
pub(super) async fn ca_of(world: &World, name: &str) -> Result<Vec<u8>> {
    identity(world, name).await?;
    let cluster = world.ground.cluster()?;
    let certificate = find(cluster, name).await?;
    let at = Reference::new("Secret", certificate.namespace(), &certificate.spec.secret_name);
    let secret: Secret = cluster.lab().kubernetes.get_as(&at).await?;
    Ok(secret.data.unwrap_or_default().remove("ca.crt").context("its Secret has no ca.crt")?.0)
}

pub(super) async fn find(cluster: &ClusterScenario, name: &str) -> Result<Certificate> {
    let host = cluster.variables.host(name);
    choose(cluster.list().await?, name, &host, cluster.has_named(&host))
}

/// `name` is as the step has it, and `host` is its full form. `is_known` if an object has or had that host.
fn choose(mut certificates: Vec<Certificate>, name: &str, host: &str, is_known: bool) -> Result<Certificate> {
    let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}")).unwrap_or_default();
    // An object that is named after a host need not be for it, and may misspell it. No top-level domain is like `com-tls`.
    let is_host = is_known || name.rsplit_once('.').is_some_and(|(_, last)| !last.contains('-'));
    let fit = |certificate: &Certificate| {
        let names = &certificate.spec.dns_names;
        let lists = |wanted: &str| names.iter().any(|its| its.eq_ignore_ascii_case(wanted));
        let is_about_host = is_host || names.iter().any(|its| strsim::damerau_levenshtein(its, host) == 1);
        let is_named =
            certificate.name() == name && (!is_about_host || names.is_empty() || lists(host) || lists(&wildcard));
        (lists(host), is_named, lists(&wildcard) && !lists(host) && !is_named)
    };
    certificates.retain(|certificate| !certificate.is_terminating());
    let best = certificates.iter().map(fit).max().filter(|best| *best != (false, false, false));
    certificates.retain(|certificate| Some(fit(certificate)) == best);
    if certificates.len() > 1 {
        let names: Vec<String> = certificates.iter().map(|one| format!("{}/{}", one.namespace(), one.name())).collect();
        return Err(hopeless(format!("several Certificates fit: {}", names.join(", "))));
    }
    certificates.pop().with_context(|| format!("there is no Certificate for \"{name}\""))
}

pub(super) async fn secret_of(cluster: &ClusterScenario, certificate: &Certificate) -> Result<Identity> {
    let at = Reference::new("Secret", certificate.namespace(), &certificate.spec.secret_name);
    let mut data = cluster.lab().kubernetes.get_as::<Secret>(&at).await?.data.unwrap_or_default();
    let mut field =
        |key: &str| anyhow::Ok(String::from_utf8(data.remove(key).with_context(|| format!("{at} has no {key}"))?.0)?);
    Ok(Identity { chain_pem: field("tls.crt")?, key_pem: field("tls.key")? })
}

async fn is_issued(world: &mut World, (name, milestone): (String, Milestone)) -> Result<()> {
    let mut counted = HashMap::new();
    let mut certificate = reached(world, &name, milestone, &mut counted).await?;
    // An issuance may end just before cert-manager takes up a change, such as one to the Certificate's Ingress.
    if last_change::has_happened(world.ground.cluster()?) {
        settle::for_controllers(world).await?;
        certificate = reached(world, &name, milestone, &mut counted).await?;
    }
    let (host, change_ms) = (world.ground.variables().host(&name), world.change_began_ms);
    match milestone {
        Milestone::Issued => world.state::<Revisions>().issued(&certificate, &host, change_ms),
        Milestone::Renewed => world.state::<Revisions>().count(&certificate, &host, change_ms),
    }
    Ok(())
}

/// `counted` keeps, by uid, the revision that was no renewal at the step's first look.
async fn reached(
    world: &World,
    name: &str,
    milestone: Milestone,
    counted: &mut HashMap<Option<String>, u64>,
) -> Result<Certificate> {
    let (cluster, what) = (world.ground.cluster()?, format!("the certificate for \"{name}\" is {milestone}"));
    let (mut unfinished, mut dead_end) = (None, DeadEnd::within(world.timeout));
    let look = async || {
        unfinished = None;
        let certificate = find(cluster, name).await?;
        let seen =
            *counted.entry(certificate.metadata.uid.clone()).or_insert_with(|| last_counted(world, &certificate));
        if !has_reached(&certificate, milestone, seen) {
            ensure_no_dead_end(&mut dead_end, cluster, &certificate).await?;
            unfinished = Some(certificate);
            bail!("it is not");
        }
        let chain = Chain::parse(secret_of(cluster, &certificate).await?.chain_pem.as_bytes())?;
        let has = |name: &String| chain.leaf().dns_names.iter().any(|its| its.eq_ignore_ascii_case(name));
        ensure!(
            certificate.spec.dns_names.iter().all(has),
            "its Secret has a certificate for {:?}",
            chain.leaf().dns_names
        );
        Ok(certificate)
    };
    let news = watch::news(&cluster.lab().kubernetes, Query::all(Certificate::KIND, Some(cluster.tenant.namespace())));
    match (eventually_on(news, &what, world.timeout, look).await, unfinished) {
        // A description takes several lists, which would slow a busy API server if every look made one.
        (Err(_), Some(certificate)) => {
            let seen = Obstacles::of(cluster, &certificate).await.map(|obstacles| anyhow!("{obstacles}"));
            Err(gave_up(&what, &seen.unwrap_or_else(|unreadable| unreadable), world.timeout))
        }
        (outcome, _) => outcome,
    }
}

async fn is_not_issued(
    world: &mut World,
    (name, milestone, window): (String, Milestone, Option<Duration>),
) -> Result<()> {
    let (cluster, what) = (world.ground.cluster()?, format!("the certificate for \"{name}\" is not {milestone}"));
    let first = eventually(&what, world.timeout, async || find(cluster, &name).await).await?;
    let (host, revisions) = (cluster.variables.host(&name), world.existing_state::<Revisions>());
    let is_replacement = revisions.is_some_and(|seen| seen.is_replacement(&first, &host, world.change_began_ms));
    // A sound issuance takes longer than the default window.
    if window.is_none() {
        issuance::wait_until_at_rest(world).await?;
    }
    let cluster = world.ground.cluster()?;
    let is_so = |objects: &[Value]| {
        let certificate = Certificate::deserialize(objects.first().context("the Certificate has gone")?)?;
        let revision = certificate.status.revision;
        let has_happened = match milestone {
            Milestone::Issued => has_reached(&certificate, milestone, 0) || revision > first.status.revision,
            Milestone::Renewed if is_replacement && revision > 0 => {
                bail!("a new Certificate, \"{}\", has been issued in its place", first.name())
            }
            Milestone::Renewed => revision > last_counted(world, &first),
        };
        ensure!(!has_happened || revision > 0, "it is ready, with a Secret that was there before");
        require!(!has_happened, "it has reached revision {revision}")
    };
    let (query, window) = (Query::from(&first.reference()), window.unwrap_or(QUIET));
    watch::throughout(&cluster.lab().kubernetes, &query, &what, window, is_so).await
}

async fn is_held_up(world: &mut World, (name, cause): (String, Pattern)) -> Result<()> {
    settle::for_traffic(world).await?;
    let (cluster, what) = (world.ground.cluster()?, format!("the certificate for \"{name}\" is held up by {cause}"));
    let obstacles = async || {
        let certificate = find(cluster, &name).await?;
        let is_issued = certificate.is_ready() && !certificate.is_issuing();
        anyhow::Ok(if is_issued { None } else { Some(Obstacles::of(cluster, &certificate).await?) })
    };
    let begins = async || {
        let obstacles = obstacles().await?.context("it is issued")?.describe(cluster, |seen| cause.is_in(seen)).await?;
        require!(cause.is_in(&obstacles), "{obstacles}")
    };
    eventually(&what, world.timeout, begins).await?;

    let mut observer = HoldUpObserver::default();
    let lasts = async || {
        let obstacles = obstacles().await?.ok_or_else(|| hopeless("it is issued"))?;
        observer.look(cluster, obstacles, |seen| cause.is_in(seen)).await
    };
    eventually(&what, world.change_timeout, lasts).await
}

async fn renew(world: &mut World, name: String) -> Result<()> {
    // The renewal must meet the cluster as the steps before have left it.
    settle::caught_up(world).await?;
    let certificate = find(world.ground.cluster()?, &name).await?;
    super::authorizations::prevent_reuse(world, &certificate).await?;
    let kubernetes = &world.ground.cluster()?.lab().kubernetes;
    let object = kubernetes.get(&certificate.reference()).await?;
    let mut conditions: Vec<Value> =
        items(&object["status"]["conditions"]).filter(|one| one["type"] != "Issuing").cloned().collect();
    conditions.push(json!({
        "type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "message": "A scenario forced a renewal",
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": OffsetDateTime::now_utc().truncate_to_second().format(&Rfc3339)?,
    }));
    kubernetes.patch_status(&certificate.reference(), json!({"status": {"conditions": conditions}})).await?;
    let (host, change_ms) = (world.ground.variables().host(&name), world.change_began_ms);
    world.state::<Revisions>().forced(&Certificate::deserialize(object)?, &host, change_ms);
    Ok(())
}

fn has_reached(certificate: &Certificate, milestone: Milestone, counted: u64) -> bool {
    match milestone {
        Milestone::Issued => {
            (certificate.is_ready() && certificate.status.revision > 0) || certificate.has_kept_secret()
        }
        Milestone::Renewed => certificate.is_ready() && certificate.status.revision > counted,
    }
}

fn last_counted(world: &World, certificate: &Certificate) -> u64 {
    world.existing_state::<Revisions>().unwrap_or(&Revisions::default()).counted(certificate, world.change_began_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_found_by_the_host_that_it_covers() {
        let chosen = |name: &str, all: &[(&str, &[&str])]| {
            let certificate = |(name, hosts): &(&str, &[&str])| {
                Certificate::deserialize(json!({"metadata": {"name": name}, "spec": {"dnsNames": hosts}})).unwrap()
            };
            let host = if name.contains('.') { name.to_owned() } else { format!("{name}.a.test") };
            choose(all.iter().map(certificate).collect(), name, &host, name == "known")
                .ok()
                .map(|found| found.name().to_owned())
        };
        let wild = ("wild", &["*.a.test"][..]);
        for (name, all, wanted) in [
            ("shop", &[wild][..], Some("wild")),
            ("shop", &[wild, ("web", &["Shop.a.test"])], Some("web")),
            ("shop", &[("shop", &["blog.a.test"]), ("web", &["shop.a.test"])], Some("web")),
            ("shop", &[("shop", &["shop.a.test"]), ("web", &["shop.a.test"])], Some("shop")),
            ("shop", &[("one", &["shop.a.test"]), ("two", &["shop.a.test", "*.a.test"])], None),
            ("root", &[wild, ("root", &[])], Some("root")),
            ("shop", &[("shop", &["shpo.a.test"])], None),
            ("web", &[("web", &["blog.a.test"])], Some("web")),
            ("known", &[("known", &["blog.a.test"])], None),
            ("a.test", &[wild], None),
            ("deep.shop.a.test", &[wild], None),
            ("shop.a.test", &[("shop.a.test", &["shpo.a.test"])], None),
            ("shop.a.test-tls", &[("shop.a.test-tls", &["shop.a.test"])], Some("shop.a.test-tls")),
        ] {
            assert_eq!(chosen(name, all).as_deref(), wanted, "{name} among {all:?}");
        }
    }
}
