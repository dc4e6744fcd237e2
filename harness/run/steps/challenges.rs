//! ACME challenges: where they stand, and which way their requests went.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::issuance::issuer_of;
use super::self_check::{FreshFailures, Streak};
use super::timing::Negation;
use super::typed::choice;
use super::words::{BalancerWords, Pattern};
use super::{Step, Subject};
use crate::cloud::balancer::record::{CHALLENGE_PATH, Connection, Snapshot};
use crate::net::addresses::{CLIENT_PORTS, is_acme_server, is_outside};
use crate::objects::resources::{AcmeState, Certificate, Challenge, Issuer, Known, Order};
use crate::run::scenario::traffic_report::{Path, Way};
use crate::run::scenario::{Client, ClusterScenario, World, last_change, requests, settle};
use crate::support::wait::{QUIET, at_once, eventually, hopeless, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("the Challenge for {name} is stuck with {pattern}", is_stuck).on_cluster().means(
            "Waits until the Challenge has this reason. The self check must then fail with that reason three \
                 more times in a row, over at least 10 s. To tell a new failure from an old one, lblab clears the \
                 Challenge's reason each time.",
            r#"Then the Challenge for "shop" is stuck with "EOF""#,
        ),
        Step::request("{client} requests the challenge URL of {name}", request_url)
            .starting(Subject::Request)
            .on_cluster()
            .means(
                "Sends the request that cert-manager sends as its self check, before it lets the ACME server \
                 validate a name.",
                r#"When an outside client requests the challenge URL of "shop""#,
            ),
        Step::assertion("[the self check|the ACME server's validation] went through {balancer}", went_through)
            .on_cluster()
            .means(
                "The balancer has passed a challenge request from cert-manager, or from Pebble, on to a backend \
                 since the scenario's last change began. Pebble's connection also counts if it ended before Pebble sent \
                 the request.",
                "Then the self check went through the load balancer",
            ),
        Step::assertion("the self check bypassed {balancer}", bypassed).on_cluster().means(
            "The self check is cert-manager's own request for a challenge's URL. There has been such a request, and the \
             balancer never saw it. A pod's request for each of those hosts must bypass the balancer too.",
            "Then the self check bypassed the load balancer",
        ),
        Step::assertion("{balancer} never saw [the self check|the ACME server's validation]", never_saw)
            .negating(Negation::Event)
            .on_cluster()
            .means(
                "Waits until each Certificate is done or has failed a self check. The balancer then has no record of a \
                 challenge request from cert-manager, or from the ACME server. Records count from the scenario's last \
                 change, or from its newest Order if that is older.",
                "Then the load balancer never saw the self check",
            ),
    ]
}

choice!(Sender { SelfCheck = "the self check", AcmeServer = "the ACME server's validation" });

async fn is_stuck(world: &mut World, (name, reason): (String, Pattern)) -> Result<()> {
    settle::for_traffic(world).await?;
    let (cluster, what) = (world.ground.cluster()?, format!("the Challenge for \"{name}\" is stuck with {reason}"));
    let has_reason = |challenge: &Challenge| challenge.status.reason.as_ref().is_some_and(|why| reason.is_in(why));
    let begins = async || {
        let challenge = find(cluster, &name).await?.context("there is no such Challenge")?;
        require!(challenge.status.state == AcmeState::Pending && has_reason(&challenge), "it is {}", challenge.status)
    };
    eventually(&what, world.timeout, begins).await?;

    let (mut failures, mut streak, mut last) = (FreshFailures::default(), Streak::default(), "none".to_owned());
    let lasts = async || {
        let challenge = find(cluster, &name).await?.ok_or_else(|| hopeless("the Challenge has ended"))?;
        if challenge.status.state != AcmeState::Pending {
            return Err(hopeless(format!("it is {}", challenge.status)));
        }
        if failures.has_failed_again(&cluster.lab().kubernetes, &challenge).await? {
            streak.observe(has_reason(&challenge), true);
            last = challenge.status.to_string();
            if streak.has_kept_failing() {
                return Ok(());
            }
        }
        bail!("{} such failures in a row, and the last new one was {last}", streak.failures())
    };
    eventually(&what, world.change_timeout, lasts).await
}

async fn request_url(world: &mut World, (client, name): (Client, String)) -> Result<()> {
    let look = async || find(world.ground.cluster()?, &name).await?.context("there is none");
    let challenge = eventually(&format!("there is a Challenge for \"{name}\""), world.timeout, look).await?;
    let url = format!("http://{}{CHALLENGE_PATH}{}", challenge.spec.dns_name, challenge.spec.token);
    let sending = requests::sending(world, client, &url).await?;
    requests::send(world, sending).await
}

async fn went_through(world: &mut World, (sender, balancer): (Sender, BalancerWords)) -> Result<()> {
    let look = async || {
        let snapshot = reading_requests(world, &balancer).await?;
        let read = snapshot.challenges.iter().filter(|request| sender.sent(request));
        let cut_short = snapshot.connections.iter().filter(|connection| sender.was_cut_short(connection));
        let passed_on = read.chain(cut_short).filter(|request| request.was_delivered);
        let newest = passed_on.max_by_key(|request| request.at_ms).context("it has no record of one")?;
        require!(last_change::has_begun_since(world, newest), "it has no record of one since the last change")
    };
    eventually(&format!("{sender} went through {balancer}"), world.timeout, look).await
}

async fn bypassed(world: &mut World, balancer: BalancerWords) -> Result<()> {
    let what = format!("the self check bypassed {balancer}");
    let look = async || hosts_with_a_self_check(world.ground.cluster()?).await;
    let hosts = eventually(&what, world.timeout, look).await?;
    never_saw(world, (BalancerWords(balancer.0.clone()), Sender::SelfCheck)).await?;
    // A self check that got no DNS answer, or another address, has no record either.
    for host in hosts {
        let sending = requests::sending(world, Client::Pod, &format!("http://{host}/")).await?;
        let path = Path::of_new_request(world, &sending, balancer.name()).await?;
        at_once(&what, require!(matches!(path.way, Way::Bypassed { .. }), "{path}"))?;
    }
    Ok(())
}

/// Those of the pending HTTP-01 Challenges, and those that a valid Order had to prove to an issuer without DNS-01.
async fn hosts_with_a_self_check(cluster: &ClusterScenario) -> Result<BTreeSet<String>> {
    let is_checked = |one: &&Challenge| one.status.state == AcmeState::Pending && one.spec.solver.http01.is_some();
    let mut hosts: BTreeSet<String> = current(cluster).await?.iter().filter(is_checked).map(Challenge::host).collect();
    let orders = cluster.list::<Order>().await?;
    let valid = || orders.iter().filter(|order| order.status.state == AcmeState::Valid);
    let was_proven =
        |host: &&String| valid().flat_map(|order| &order.status.authorizations).any(|one| one.proves(host));
    for certificate in cluster.list::<Certificate>().await? {
        let Some(at) = issuer_of(&certificate) else { continue };
        let issuer: Option<Issuer> =
            cluster.lab().kubernetes.find(&at).await?.map(serde_json::from_value).transpose()?;
        let acme = issuer.and_then(|issuer| issuer.spec.acme);
        if acme.is_some_and(|acme| acme.solvers.iter().all(|solver| solver.dns01.is_none())) {
            hosts.extend(certificate.spec.dns_names.iter().filter(was_proven).cloned());
        }
    }
    ensure!(!hosts.is_empty(), "cert-manager has made no HTTP-01 self check");
    Ok(hosts)
}

async fn never_saw(world: &mut World, (balancer, sender): (BalancerWords, Sender)) -> Result<()> {
    settle::for_traffic(world).await?;
    let (cluster, what) = (world.ground.cluster()?, format!("{balancer} never saw {sender}"));
    let (mut failures, mut checked) = (FreshFailures::default(), HashSet::new());
    let mut unseen = async || {
        let snapshot = reading_requests(world, &balancer).await?;
        ensure_unseen(&snapshot, sender, world.change_began_ms).map_err(hopeless)?;
        let mut challenges = current(cluster).await?;
        challenges.retain(|challenge| challenge.status.state == AcmeState::Pending);
        for challenge in &challenges {
            let at = challenge.reference();
            if !checked.contains(&at) && failures.has_failed_again(&cluster.lab().kubernetes, challenge).await? {
                checked.insert(at);
            }
        }
        let has_had_its_check = |certificate: &Certificate| {
            let mut its =
                challenges.iter().filter(|challenge| certificate.spec.dns_names.contains(&challenge.host())).peekable();
            certificate.is_done()
                || (its.peek().is_some() && its.all(|challenge| checked.contains(&challenge.reference())))
        };
        if let Some(waiting) = cluster.list::<Certificate>().await?.iter().find(|one| !has_had_its_check(one)) {
            bail!("no self check for the Certificate \"{}\" has ended yet", waiting.name());
        }
        // If the last change brought no self check, the step speaks of the one before.
        let orders = cluster.list::<Order>().await?;
        let newest = orders.iter().filter_map(|order| order.metadata.creation_timestamp.as_ref()).max();
        let since_ms = world.change_began_ms.min(newest.map_or(0, |time| time.0.as_millisecond() as u64));
        ensure_unseen(&snapshot, sender, if challenges.is_empty() { since_ms } else { world.change_began_ms })?;
        ensure_all_were_read(&snapshot, sender, since_ms)
    };
    // A Certificate that appears during the window is waited for in turn.
    let look = async || {
        unseen().await?;
        throughout(&what, QUIET, &mut unseen).await
    };
    eventually(&what, world.timeout, look).await
}

fn ensure_unseen(snapshot: &Snapshot, sender: Sender, since_ms: u64) -> Result<()> {
    let is_it = |request: &&Connection| sender.sent(request) && request.at_ms >= Some(since_ms);
    let seen = snapshot.challenges.iter().filter(is_it).count();
    ensure!(seen == 0, "it has {seen} records of it");
    require!(!snapshot.challenges_were_cut, "it has had more challenge requests than it keeps")
}

/// A challenge request begins on port 80, and follows a redirect to port 443.
fn ensure_all_were_read(snapshot: &Snapshot, sender: Sender, since_ms: u64) -> Result<()> {
    let is_unread = |one: &&Connection| {
        let may_be_it = [80, 443].contains(&one.port) && one.at_ms >= Some(since_ms) && sender.may_have_opened(one);
        may_be_it && one.request_line.is_empty()
    };
    match snapshot.connections.iter().find(is_unread) {
        Some(unread) => {
            bail!("a connection from {} whose request it did not read ({})", unread.client.ip(), unread.end)
        }
        None => Ok(()),
    }
}

async fn find(cluster: &ClusterScenario, name: &str) -> Result<Option<Challenge>> {
    let host = cluster.variables.host(name);
    let is_for_host = |challenge: &Challenge| challenge.spec.dns_name == host || challenge.host() == host;
    let for_host = current(cluster).await?.into_iter().filter(is_for_host);
    Ok(for_host.max_by_key(|challenge| challenge.metadata.creation_timestamp.clone()))
}

/// Without those that are on their way out, such as the first issuance's after a renewal.
async fn current(cluster: &ClusterScenario) -> Result<Vec<Challenge>> {
    // An owner is made before what it owns, so one that a later list lacks has been deleted.
    let mut challenges = cluster.list::<Challenge>().await?;
    let (orders, requests) = (cluster.list().await?, cluster.list().await?);
    challenges.retain(|challenge| !challenge.is_terminating() && !challenge.is_abandoned(&orders, &requests));
    Ok(challenges)
}

async fn reading_requests(world: &World, balancer: &BalancerWords) -> Result<Snapshot> {
    let snapshot = world.ground.snapshot(balancer.name()).await?;
    let reads = snapshot.plan.listeners.iter().any(|one| one.port == 80 && one.packets().is_none());
    ensure!(reads, hopeless("this load balancer does not proxy port 80, so it cannot tell which requests it saw"));
    Ok(snapshot)
}

impl Sender {
    fn sent(self, request: &Connection) -> bool {
        let is_cert_manager = request.user_agent.as_ref().is_some_and(|agent| agent.starts_with("cert-manager"));
        self.may_have_opened(request) && (self == Self::AcmeServer || is_cert_manager)
    }

    /// A backend may answer the PROXY header with an error at once, and Go's client then sends no request. The ACME
    /// server connects to port 80 only to validate, so its connection is enough.
    fn was_cut_short(self, connection: &Connection) -> bool {
        let has_no_request = connection.request_line.is_empty() && connection.ended_at_ms.is_some();
        self == Self::AcmeServer && self.may_have_opened(connection) && connection.port == 80 && has_no_request
    }

    fn may_have_opened(self, connection: &Connection) -> bool {
        match self {
            // A step's request from a pod has the self check's address, and may have any header, but not its port.
            Self::SelfCheck => !is_outside(connection.client.ip()) && !CLIENT_PORTS.contains(&connection.client.port()),
            Self::AcmeServer => is_acme_server(connection.client.ip()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_validation_counts_if_the_backend_answered_before_the_request() {
        let counts = |sender: Sender, key: &str, value: serde_json::Value| {
            let mut connection = json!({"atMs": 1, "client": "198.51.100.3:55258", "port": 80, "preamble": "v1",
                "requestLine": "", "end": "closed", "endedAtMs": 5});
            connection[key] = value;
            sender.was_cut_short(&serde_json::from_value(connection).unwrap())
        };
        assert!(counts(Sender::AcmeServer, "port", json!(80)));
        assert!(!counts(Sender::AcmeServer, "port", json!(443)));
        assert!(!counts(Sender::AcmeServer, "endedAtMs", json!(null)));
        assert!(!counts(Sender::AcmeServer, "requestLine", json!("GET /")));
        for sender in [Sender::AcmeServer, Sender::SelfCheck] {
            assert!(!counts(sender, "client", json!("10.244.0.5:55258")));
        }
    }
}
