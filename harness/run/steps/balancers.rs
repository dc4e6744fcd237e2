//! What a balancer holds and has seen.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::Step;
use super::proxy_headers::Headers;
use super::timing::Negation;
use super::typed::{Polarity, choice};
use super::words::{BalancerWords, Pattern};
use crate::cloud::balancer::record::{BackendHealth, End, MOST_CONNECTIONS, Snapshot};
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::provider::plan::{Listener, Protocol};
use crate::run::scenario::settle::{self, has_failed};
use crate::run::scenario::{World, last_change};
use crate::support::wait::{at_once, eventually, hopeless, lastingly, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{balancer} has {int} healthy backend(s)", has_healthy).on_balancer().means(
            "A backend is healthy if it is up behind every port. For each backend, the probes since the \
                 scenario's last change must agree with its state.",
            "Then the load balancer has 2 healthy backends",
        ),
        Step::assertion(
            "{balancer} finds( the backend {string})( [every backend]) [down|up]( on port {int})( with {pattern})",
            finds,
        ).linted(|_, (_, name, every, ..): FindsArgs| require!(name.is_none() || !every, "name one backend or say `every backend`, and not both"))
        .on_balancer()
        .means(
            "Tells whether the balancer holds a backend unhealthy or healthy. A backend is a node, a pod or a machine. \
             Without a name, the step speaks of every backend. Without a port, it speaks of every port that is probed. \
             The pattern is looked for in the reason of a last probe.",
            r#"Then the load balancer finds every backend down with "status 404""#,
        ),
        Step::assertion(
            "{balancer} sends [no PROXY header|PROXY v1|PROXY v2] on its [connections|probes]( on port {int})",
            sends,
        ).negating(Negation::Presence)
        .on_balancer()
        .means(
            "Some connections or probes have reached a backend since the scenario's last change, and all of \
                 them had that header. Unless the step names a port, every port must be set to send that header \
                 too.",
            "Then the load balancer sends PROXY v1 on its connections",
        ),
        Step::assertion(
            "{balancer} [has|has not] ended a connection as [denied|idle|no-backend|backend-unreachable|fault]",
            has_ended,
        ).negating(Negation::Event).held()
        .on_balancer()
        .means(
            "Names the cause from the balancer's side. Only connections that have ended since the scenario's last change \
             count. The negative needs a balancer that proxies, since a pass-through balancer does not record what it \
             drops.",
            "Then the load balancer has ended a connection as denied",
        ),
        Step::assertion("{balancer} [exists|does not exist]", exists).negating(Negation::Presence).on_cluster().means(
            "The negative means that the cloud has deleted the balancer, or never made it. The scenario must have had \
             such a Service or frontend.",
            "Then the load balancer does not exist",
        ),
        Step::change("the certificate store holds {string}", store_certificate).means(
            "Uploads a new certificate to the cloud under that id, for a balancer that ends TLS.",
            r#"Given the certificate store holds "cert-0001""#,
        ),
    ]
}

choice!(Header { None = "no PROXY header", V1 = "PROXY v1", V2 = "PROXY v2" });
choice!(State { Down = "down", Up = "up" });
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

type FindsArgs = (BalancerWords, Option<String>, bool, State, Option<u16>, Option<Pattern>);

async fn finds(world: &mut World, (balancer, name, _, state, port, reason): FindsArgs) -> Result<()> {
    let is_so = |snapshot: &Snapshot| {
        let has_state = |backend: &String| {
            let is_meant = |health: &&BackendHealth| {
                health.backend == *backend && health.last.is_some() && port.is_none_or(|port| port == health.port)
            };
            let (ports, is_up) = (|| snapshot.health.iter().filter(is_meant), state == State::Up);
            let mut verdicts = ports().filter_map(|health| health.last.as_ref());
            ports().all(|health| health.is_up == is_up && has_failed(health) != is_up)
                && verdicts.any(|verdict| reason.as_ref().is_none_or(|reason| reason.is_in(&verdict.reason)))
        };
        let backends = snapshot.plan.backends.iter().map(|backend| &backend.name);
        let mut meant = backends.filter(|backend| name.as_ref().is_none_or(|name| name == *backend)).peekable();
        require!(meant.peek().is_some() && meant.all(has_state), "{}", snapshot.describe_health())
    };
    let with = reason.as_ref().map(|reason| format!(" with {reason}")).unwrap_or_default();
    let what = format!("finds {} {state}{}{with}", name.as_deref().unwrap_or("every backend"), on(port));
    observe_health(world, &balancer, &what, is_so).await
}

async fn sends(world: &mut World, args: (BalancerWords, Header, Traffic, Option<u16>)) -> Result<()> {
    let (balancer, header, traffic, port) = args;
    // Probes go on by themselves, so those from while the change was under way need not count.
    let caught_up_ms = if traffic == Traffic::Probes { settle::caught_up(world).await? } else { 0 };
    let is_so = |snapshot: &Snapshot| {
        let headers = match traffic {
            Traffic::Probes => Headers::of_probes(snapshot, caught_up_ms),
            Traffic::Connections => Headers::of_connections(snapshot, |one| last_change::has_begun_since(world, one)),
        };
        headers.ensure_all_are(&header.to_string(), port)
    };
    observe(world, &balancer, &format!("sends {header} on its {traffic}{}", on(port)), is_so).await
}

async fn has_ended(world: &mut World, (balancer, polarity, end): (BalancerWords, Polarity, End)) -> Result<()> {
    if polarity.is_negative() {
        settle::for_traffic(world).await?;
    }
    let is_so = |snapshot: &Snapshot| {
        let fresh = snapshot.connections.iter().filter(|one| last_change::has_ended_since(world, one));
        let ends: BTreeSet<String> = fresh.map(|connection| connection.end.to_string()).collect();
        if !polarity.is_negative() {
            return require!(ends.contains(&end.to_string()), "only {ends:?} since the last change");
        }
        ensure!(!ends.contains(&end.to_string()), hopeless(format!("{ends:?} since the last change")));
        ensure_every_end_is_recorded(snapshot).map_err(hopeless)
    };
    observe(world, &balancer, &format!("{polarity} ended a connection as {end}"), is_so).await
}

fn ensure_every_end_is_recorded(snapshot: &Snapshot) -> Result<()> {
    let proxies = snapshot.plan.listeners.iter().all(|listener| listener.packets().is_none());
    ensure!(proxies, "this load balancer passes packets through, and keeps no record of those that it drops");
    require!(snapshot.connections.len() < MOST_CONNECTIONS, "it has had more connections than it keeps records of")
}

async fn exists(world: &mut World, (balancer, polarity): (BalancerWords, Polarity)) -> Result<()> {
    if polarity.is_negative() {
        return does_not_exist(world, balancer).await;
    }
    settle::for_controllers(world).await?;
    let (cluster, name) = (world.ground.cluster()?, world.ground.balancer_name(balancer.name())?);
    let look = async || require!(!cluster.served(Some(&name)).await?.is_empty(), "the cloud has no such load balancer");
    eventually(&format!("{balancer} exists"), world.timeout, look).await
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

fn on(port: Option<u16>) -> String {
    port.map(|port| format!(" on port {port}")).unwrap_or_default()
}
