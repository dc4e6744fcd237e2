//! Whether a real client would call a request a success, and which certificate it gets.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use time::OffsetDateTime;

use super::requests::{Whose, seen_with};
use super::typed::choice;
use super::{Step, Subject, certificates};
use crate::cloud::agent::command::Vantage;
use crate::net::addresses::Family;
use crate::net::client::Exchange;
use crate::net::pki::{Chain, Profile, judge};
use crate::run::scenario::real_client;
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::trust::Roots;
use crate::run::scenario::{Client, World, requests, settle, steady};
use crate::support::wait::{at_once, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("the request succeeds", succeeds).about(Subject::Request).on_balancer().means(
            "From here on the request follows redirects. Each certificate on the way verifies, and the last status is \
             from 200 to 299, or the answer is the usual one.",
            "Then the request succeeds",
        ),
        Step::preparation("{client} notes the usual answer of {url}", note_usual).starting(Subject::Request).on_balancer().means(
            "Use it before a change. It waits for a success, a 401, a 403 or a redirect to a host that is not the \
             scenario's. From then on that answer counts as a success, for this client and this URL.",
            r#"Given an outside client notes the usual answer of "https://shop/""#,
        ),
        Step::preparation("clients do not verify certificates", stop_verifying).means(
            "From here on a request can succeed with any certificate. The report says so.",
            "Given clients do not verify certificates",
        ),
        Step::assertion("the served certificate is the [one issued for|stored] {string}", served).about(Subject::Request).on_balancer().means(
            "The chain is the one in that Certificate's Secret, or in the balancer's store, and passes the strict \
             profile.",
            r#"Then the served certificate is the one issued for "shop""#,
        ),
        Step::assertion(
            "{client} gets {name} over HTTPS( over [IPv4|IPv6])( and is seen with [its own|a node's|the balancer's] address)",
            gets,
        ).starting(Subject::Request)
        .on_cluster()
        .means(
            "A request for `/` succeeds, with the certificate that was issued for that name.",
            r#"Then an outside client gets "shop" over HTTPS and is seen with its own address"#,
        ),
    ]
}

choice!(Origin { Issued = "one issued for", Stored = "stored" });

async fn succeeds(world: &mut World, (): ()) -> Result<()> {
    settle::for_certificates(world).await?;
    requests::expect_success(world, Roots::All, "a success".to_owned(), |_| Ok(())).await.map(drop)
}

async fn note_usual(world: &mut World, (client, url): (Client, String)) -> Result<()> {
    let sending = requests::sending(world, client.clone(), &url).await?.following_redirects();
    requests::set_request(world, sending);
    let (world, last) = (&*world, RefCell::new(None));
    let is_steady = async |_: &Vantage, round: &[Exchange]| {
        if real_client::needs_refresh(round) {
            real_client::refresh(world).await;
        }
        for exchange in round {
            let outcome = world.traffic.real_client.borrow().judge(&client, exchange.clone(), Roots::All);
            let before = last.replace(Some(outcome.answer.clone()));
            ensure!(outcome.answer.may_be_usual(), "{outcome}");
            let has_usual = world.traffic.real_client.borrow().usual(&client, &exchange.url).is_some();
            ensure!(outcome.is_success || !has_usual, "{outcome}, and an earlier step got another answer");
            ensure!(before.is_none_or(|before| before == outcome.answer), "{outcome}, after another answer");
        }
        Ok(())
    };
    let exchange = requests::expect_of_rounds(world, Some("an answer of the application's"), is_steady).await?;
    let outcome = world.traffic.real_client.borrow().judge(&client, exchange, Roots::All);
    requests::take_as_usual(world, &client, &outcome);
    Ok(())
}

async fn stop_verifying(world: &mut World, (): ()) -> Result<()> {
    steady::judge_received(world).await;
    world.traffic.real_client.borrow_mut().trust.is_off = true;
    world.traffic.notes.get_mut().insert("clients did not verify certificates".to_owned());
    Ok(())
}

async fn served(world: &mut World, (origin, name): (Origin, String)) -> Result<()> {
    let pem = sound_chain(world, origin, &name).await?;
    let meets = move |exchange: &Exchange| ensure_served(&pem, exchange.chain_pem.as_deref(), exchange);
    requests::expect(world, Needs::Connection, format!("the certificate \"{name}\""), meets).await.map(drop)
}

async fn gets(
    world: &mut World,
    (client, name, family, whose): (Client, String, Option<Family>, Option<Whose>),
) -> Result<()> {
    let sending = requests::sending(world, client, &format!("https://{name}/")).await?.over(family);
    requests::set_request(world, sending);
    // In this order, a failure names the first thing that is wrong.
    requests::expect_success(world, Roots::Unverified, "a success".to_owned(), |_| Ok(())).await?;
    let pem = sound_chain(world, Origin::Issued, &name).await?;
    let is_served =
        move |exchange: &Exchange| ensure_served(&pem, exchange.hops().next().and_then(|hop| hop.1), exchange);
    requests::expect_success(world, Roots::All, format!("the certificate \"{name}\""), is_served).await?;
    match whose {
        Some(whose) => seen_with(world, whose).await,
        None => Ok(()),
    }
}

/// The chain that should be served, in PEM.
async fn sound_chain(world: &mut World, origin: Origin, name: &str) -> Result<String> {
    let (identity, host) = match origin {
        Origin::Stored => {
            (world.ground.stored_certificates().get(name).context("the store holds no such certificate")?.clone(), None)
        }
        Origin::Issued => {
            let identity = certificates::identity(world, name).await?;
            certificates::note_served(world, name).await?;
            (identity, Some(world.ground.variables().host(name)))
        }
    };
    let chain = Chain::parse(identity.chain_pem.as_bytes())?;
    at_once(&format!("the certificate \"{name}\""), ensure_sound(&chain, host.as_deref()))?;
    Ok(chain.to_pem())
}

fn ensure_sound(chain: &Chain, host: Option<&str>) -> Result<()> {
    if let Some(rejection) = judge(chain, Profile::Strict, OffsetDateTime::now_utc()).first() {
        bail!("the chain is unsound: {rejection}");
    }
    require!(host.is_none_or(|host| chain.leaf().covers(host)), "the certificate is for {:?}", chain.leaf().dns_names)
}

fn ensure_served(wanted_pem: &str, served_pem: Option<&str>, exchange: &Exchange) -> Result<()> {
    let served = served_pem.with_context(|| format!("no certificate, and {exchange}"))?;
    if served == wanted_pem {
        return Ok(());
    }
    let served = Chain::parse(served.as_bytes())?;
    bail!("a certificate for {} {:?}", served.leaf().subject, served.leaf().dns_names)
}
