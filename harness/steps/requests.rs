//! One request, and what is expected of it. Each `Then` sends it anew until three answers agree with all said so far.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use time::OffsetDateTime;

use super::{Args, Step, certificates};
use crate::agent::addresses::PODS;
use crate::client::{Exchange, FailureKind, Response};
use crate::input::Manifest;
use crate::pki::{Chain, Profile, judge};
use crate::scenario::World;
use crate::scenario::compose::OURS;
use crate::scenario::traffic_report::{Path, Way};
use crate::topology::ingress_route;
use crate::wait::require;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("the echo application is served as {names}", async |world, args| {
            let hosts: Vec<String> = args.text(0).split(',').map(|name| world.variables().host(name.trim())).collect();
            let class = &world.topology.ingress.as_ref().context("the topology has no ingress")?.class;
            let route = ingress_route(&format!("plain-{}", hosts[0].replace('*', "wildcard")), class, &hosts, None);
            world.cluster_mut()?.apply(vec![Manifest::rendered(OURS, route)]).await
        })
        .on_cluster()
        .means("Makes an Ingress without a certificate.", r#"Given the echo application is served as "shop""#),
        Step::new("{client} requests {url}( [following redirects])( with the headers:)", async |world, args| {
            let mut sending = world.sending(&super::typed::Word::parse(args.text(0))?, args.text(1)).await?;
            sending.request.follow_redirects = args.has(2);
            sending.request.headers = args.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            world.set_request(sending);
            Ok(())
        })
        .on_balancer()
        .means(
            "Names a GET for the steps that follow. They send it, on new connections, until three answers at once meet all of them so far.",
            r#"When a pod requests "http://shop/""#,
        ),
        Step::new("the response status is {int}", async |world, args| {
            let status: u16 = args.number(0)?;
            expect_response(world, format!("status {status}"), move |response| response.status == status).await
        })
        .on_balancer()
        .means("Redirects are followed only if the request says so.", "Then the response status is 200"),
        Step::new("the response body has {pattern}", async |world, args| {
            let wanted = args.pattern(0)?;
            expect_response(world, format!("a body with {wanted}"), move |response| wanted.is_in(&response.body)).await
        })
        .on_balancer()
        .means("The echo application answers with a line for each fact that it saw.", r#"Then the response body has "x-forwarded-proto: https""#),
        Step::new("the response header {string} has {pattern}", async |world, args| {
            let (name, wanted) = (args.text(0).to_owned(), args.pattern(1)?);
            let what = format!("the header {name} with {wanted}");
            world.expect(what, move |exchange| {
                let value = answered(exchange)?.header(&name);
                require!(value.is_some_and(|value| wanted.is_in(value)), "{name}: {}, and {exchange}", value.unwrap_or("(absent)"))
            }).await.map(drop)
        })
        .on_balancer()
        .means("The header's name may be in any case.", r#"Then the response header "Location" has "https://""#),
        Step::new("the request is redirected {int} time(s)", async |world, args| {
            let hops: usize = args.number(0)?;
            world.expect(format!("{hops} redirects"), move |exchange| require!(exchange.redirects.len() == hops, "redirects to {:?}", exchange.redirects)).await.map(drop)
        })
        .on_balancer()
        .means("Counts the hops of a request that follows redirects.", "Then the request is redirected 1 time"),
        Step::new("the request fails with {failure}", async |world, args| {
            let kind: FailureKind = args.text(0).parse()?;
            world.expect(kind.to_string(), move |exchange| require!(fails_with(exchange, kind), "{exchange}")).await.map(drop)
        })
        .on_balancer()
        .means("A request times out after 3 s. A closed connection is an end or a reset before the answer.", "Then the request fails with a timeout"),
        Step::new("the request takes at least {duration}", async |world, args| {
            let least = args.duration(0)?.as_millis();
            let took = |exchange: &Exchange| u128::from(exchange.ended_ms - exchange.started_ms);
            world.expect(format!("{least} ms or more"), move |exchange| require!(took(exchange) >= least, "{} ms", took(exchange))).await.map(drop)
        })
        .on_balancer()
        .means("There is no step for the opposite, which would fail on a busy machine.", "Then the request takes at least 300ms"),
        Step::new("the client is seen with [its own|a node's|the balancer's] address", async |world, args| seen_with(world, args.text(0)).await)
            .on_balancer()
            .means("Asks the echo application whom it took for the client.", "Then the client is seen with its own address"),
        Step::new("the request [went through|bypassed] {balancer}", went).on_balancer().means(
            "Looks for the connection in the balancer's records.",
            "Then the request bypassed the load balancer",
        ),
        Step::new("the served certificate is the [one issued for|stored] {string}", async |world, args| served(world, args.text(0), args.text(1)).await)
            .on_balancer()
            .means(
                "The chain is the one in that Certificate's Secret, or in the balancer's store, and passes the strict profile.",
                r#"Then the served certificate is the one issued for "shop""#,
            ),
        Step::new("{client} gets {name} over HTTPS( and is seen with [its own|a node's|the balancer's] address)", async |world, args| {
            let sending = world.sending(&super::typed::Word::parse(args.text(0))?, &format!("https://{}/", args.text(1))).await?;
            world.set_request(sending);
            expect_response(world, "status 200".to_owned(), |response| response.status == 200).await?;
            served(world, "one issued for", args.text(1)).await?;
            if args.has(2) { seen_with(world, args.text(2)).await } else { Ok(()) }
        })
        .on_cluster()
        .means(
            "Status 200, with the certificate that was issued for that name.",
            r#"Then an outside client gets "shop" over HTTPS and is seen with its own address"#,
        ),
    ]
}

pub fn fails_with(exchange: &Exchange, kind: FailureKind) -> bool {
    exchange.result.as_ref().is_err_and(|failure| failure.kind == kind)
}

/// On loopback every party has the same address, so there the port must match too.
pub fn is_seen_as_itself(exchange: &Exchange) -> bool {
    exchange.local.is_some_and(|local| {
        seen_address(exchange) == Some(local.ip())
            && exchange.echoed("client-port").is_none_or(|port| port == local.port().to_string())
    })
}

fn seen_address(exchange: &Exchange) -> Option<IpAddr> {
    exchange.echoed("client")?.parse().ok()
}

fn answered(exchange: &Exchange) -> Result<&Response> {
    exchange.result.as_ref().map_err(|failure| anyhow!("{failure}"))
}

async fn expect_response(world: &mut World, what: String, meets: impl Fn(&Response) -> bool + 'static) -> Result<()> {
    world.expect(what, move |exchange| require!(meets(answered(exchange)?), "{exchange}")).await.map(drop)
}

async fn seen_with(world: &mut World, whose: &str) -> Result<()> {
    let (network, whose) = (world.cluster.as_ref().map(|cluster| cluster.lab.network), whose.to_owned());
    let what = format!("the client is seen with {whose} address");
    let meets = move |exchange: &Exchange| {
        let is_so = match (seen_address(exchange), whose.as_str(), network) {
            (Some(_), "its own", _) => is_seen_as_itself(exchange),
            (Some(seen), "the balancer's", Some(network)) => seen == network.addr(),
            (Some(_), "the balancer's", None) => !is_seen_as_itself(exchange),
            // Towards its own pods, a node has the first address of their subnet.
            (Some(IpAddr::V4(seen)), _, Some(network)) => {
                (network.contains(&seen) && seen != network.addr()) || (PODS.contains(&seen) && seen.octets()[3] == 1)
            }
            _ => false,
        };
        require!(is_so, "{exchange}")
    };
    world.expect(what, meets).await.map(drop)
}

async fn served(world: &mut World, which: &str, name: &str) -> Result<()> {
    let (identity, host) = match which {
        "stored" => (world.stored.get(name).with_context(|| format!("the store holds no \"{name}\""))?.clone(), None),
        _ => (certificates::identity(world.cluster()?, name).await?, Some(world.variables().host(name))),
    };
    let wanted = Chain::parse(identity.chain_pem.as_bytes())?;
    if let Some(rejection) = judge(&wanted, Profile::Strict, OffsetDateTime::now_utc()).first() {
        bail!("the chain is unsound: {rejection}");
    }
    let covers = |host: &String| {
        wanted
            .leaf()
            .dns_names
            .iter()
            .any(|name| name == host || name.strip_prefix("*.") == host.split_once('.').map(|(_, parent)| parent))
    };
    ensure!(host.as_ref().is_none_or(covers), "the certificate is for {:?}", wanted.leaf().dns_names);
    let meets = move |exchange: &Exchange| {
        let served = Chain::parse(
            exchange.chain_pem.as_ref().with_context(|| format!("no certificate, and {exchange}"))?.as_bytes(),
        )?;
        require!(
            served.to_pem() == wanted.to_pem(),
            "a certificate for {} {:?}",
            served.leaf().subject,
            served.leaf().dns_names
        )
    };
    world.expect(format!("the certificate \"{name}\""), meets).await.map(drop)
}

async fn went(world: &mut World, args: &Args) -> Result<()> {
    let from = world.traffic.current.as_ref().context("no step has made a request yet")?.from.clone();
    let is_so = async |exchange: &Exchange| {
        let path = Path::of(&from, exchange, &[world.snapshot(&args.name_within(1)).await?]);
        require!(
            matches!(
                (&path.way, args.text(0)),
                (Way::Through { .. }, "went through") | (Way::Bypassed { .. }, "bypassed")
            ),
            "{path}"
        )
    };
    world.expect_also(&format!("it {} the load balancer", args.text(0)), is_so).await.map(drop)
}
