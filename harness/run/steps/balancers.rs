//! What a balancer holds and has seen.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::Step;
use super::typed::choice;
use super::words::{BalancerWords, Pattern};
use crate::cloud::balancer::record::{BackendHealth, End, Snapshot};
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::provider::plan::{Listener, Protocol};
use crate::run::scenario::World;
use crate::run::scenario::settle::{self, has_failed};
use crate::support::wait::{at_once, eventually, hopeless, lastingly, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{balancer} has {int} healthy backend(s)", has_healthy).on_balancer().means(
            "A backend is healthy if it is up behind every port. Its probes since the scenario's last change must \
             agree, and so must those of the others.",
            "Then the load balancer has 2 healthy backends",
        ),
        Step::assertion("{balancer} finds( the backend {string})( [every backend]) down with {pattern}", finds_down)
            .on_balancer()
            .means(
                "Names the reason of the last probe of one backend, or of every one.",
                r#"Then the load balancer finds every backend down with "status 404""#,
            ),
        Step::assertion("{balancer} sends [no PROXY header|PROXY v1|PROXY v2] on its [connections|probes]", sends)
            .on_balancer()
            .means(
                "Looks at what has reached a backend since the balancer last changed: every probe, or the newest \
             connection.",
                "Then the load balancer sends PROXY v1 on its connections",
            ),
        Step::assertion(
            "{balancer} has ended a connection as [denied|idle|no-backend|backend-unreachable|fault]",
            has_ended,
        )
        .on_balancer()
        .means("Names the cause from the balancer's side.", "Then the load balancer has ended a connection as denied"),
        Step::assertion("{balancer} does not exist", does_not_exist).on_cluster().means(
            "The cloud has deleted it, or never made it. The scenario must have had such a Service or frontend.",
            "Then the load balancer does not exist",
        ),
        Step::change("the certificate store holds {string}", store_certificate).means(
            "Uploads a new certificate to the cloud under that id, for a balancer that ends TLS.",
            r#"Given the certificate store holds "cert-0001""#,
        ),
    ]
}

choice!(Header { None = "no PROXY header", V1 = "PROXY v1", V2 = "PROXY v2" });
choice!(Traffic { Connections = "connections", Probes = "probes" });

async fn has_healthy(world: &mut World, (balancer, count): (BalancerWords, usize)) -> Result<()> {
    let is_so = |snapshot: &Snapshot| {
        // One that is on its way up or down is not what a scenario means by either.
        let is_steady = |health: &BackendHealth| health.is_up != has_failed(health);
        let is_so = snapshot.healthy_backends().len() == count && snapshot.health.iter().all(is_steady);
        require!(is_so, "{}", snapshot.describe_health())
    };
    observe_health(world, &balancer, &format!("has {count} healthy backends"), is_so).await
}

async fn finds_down(
    world: &mut World,
    (balancer, name, _, reason): (BalancerWords, Option<String>, bool, Pattern),
) -> Result<()> {
    let is_so = |snapshot: &Snapshot| {
        let is_down = |backend: &String| {
            let down = snapshot
                .health
                .iter()
                .filter(|health| health.backend == *backend && !health.is_up && has_failed(health));
            down.filter_map(|health| health.last.as_ref()).any(|verdict| reason.is_in(&verdict.reason))
        };
        let backends = snapshot.plan.backends.iter().map(|backend| &backend.name);
        let mut meant = backends.filter(|backend| name.as_ref().is_none_or(|name| name == *backend)).peekable();
        require!(meant.peek().is_some() && meant.all(is_down), "{}", snapshot.describe_health())
    };
    let what = format!("finds {} down with {reason}", name.as_deref().unwrap_or("every backend"));
    observe_health(world, &balancer, &what, is_so).await
}

async fn sends(world: &mut World, (balancer, header, traffic): (BalancerWords, Header, Traffic)) -> Result<()> {
    let is_so = |snapshot: &Snapshot| {
        let is_fresh = |at_ms: u64| at_ms > snapshot.changed_at_ms;
        let sent: BTreeSet<String> = match traffic {
            Traffic::Probes => {
                let probes = snapshot.probes.iter().filter(|probe| probe.was_delivered && is_fresh(probe.at_ms));
                probes.map(|probe| probe.preamble.to_string()).collect()
            }
            Traffic::Connections => {
                let newest =
                    snapshot.connections.iter().rfind(|one| one.was_delivered && one.at_ms.is_none_or(is_fresh));
                newest.map(|connection| connection.preamble.to_string()).into_iter().collect()
            }
        };
        ensure!(!sent.is_empty(), "none has reached a backend since it last changed");
        require!(sent.iter().eq([&header.to_string()]), "{}", sent.into_iter().collect::<Vec<_>>().join(" and "))
    };
    observe(world, &balancer, &format!("sends {header} on its {traffic}"), is_so).await
}

async fn has_ended(world: &mut World, (balancer, end): (BalancerWords, End)) -> Result<()> {
    let is_so = |snapshot: &Snapshot| {
        let ends: BTreeSet<String> = snapshot.connections.iter().map(|connection| connection.end.to_string()).collect();
        require!(ends.contains(&end.to_string()), "only {ends:?}")
    };
    observe(world, &balancer, &format!("has ended a connection as {end}"), is_so).await
}

async fn does_not_exist(world: &mut World, balancer: BalancerWords) -> Result<()> {
    let (cluster, name) = (world.ground.cluster()?, world.ground.balancer_name(balancer.name())?);
    let what = format!("{balancer} does not exist");
    let is_gone = async || require!(cluster.served(Some(&name)).await?.is_empty(), "it exists");
    // On baremetal the ingress has no Service.
    let is_known = (balancer.name().is_none() && cluster.vips.is_some())
        || cluster.has_had_balancer(&name)
        || is_gone().await.is_err();
    at_once(&what, require!(is_known, "the scenario has had no Service or frontend of that name"))?;
    lastingly(&what, world.timeout, is_gone).await
}

async fn store_certificate(world: &mut World, id: String) -> Result<()> {
    let names = ["stored.example.test", "*"].map(|name| world.ground.variables().host(name));
    world.ground.store_certificate(id, mint(Flaw::None, KeyType::Ecdsa, &names)?).await
}

async fn observe_health(
    world: &World,
    balancer: &BalancerWords,
    what: &str,
    is_so: impl Fn(&Snapshot) -> Result<()>,
) -> Result<()> {
    settle::for_traffic(world).await?;
    let is_so = |snapshot: &Snapshot| {
        if !snapshot.runs_a_listener() {
            bail!(hopeless(snapshot.describe_health()));
        }
        let is_unwatched = |listener: &Listener| listener.protocol == Protocol::Udp && listener.probe.is_none();
        if snapshot.plan.listeners.iter().all(is_unwatched) {
            bail!(hopeless("it has only UDP ports and probes none of them, so it knows nothing of health"));
        }
        is_so(snapshot)
    };
    observe(world, balancer, what, is_so).await
}

async fn observe(
    world: &World,
    balancer: &BalancerWords,
    what: &str,
    is_so: impl Fn(&Snapshot) -> Result<()>,
) -> Result<()> {
    let look = async || is_so(&world.ground.snapshot(balancer.name()).await?);
    eventually(&format!("{balancer} {what}"), world.timeout, look).await
}
