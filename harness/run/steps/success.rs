//! Whether a real client would call a request a success, and which certificate it gets.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use time::OffsetDateTime;

use super::claim::{self, Seen};
use super::requests::{Whose, seen_with};
use super::timing::Negation;
use super::typed::{Polarity, Word, choice};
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
        Step::assertion("the request [succeeds|does not succeed]", succeeds).negating(Negation::Action)
            .about(Subject::Request)
            .held()
            .on_balancer()
            .means(
                "Judges the request as a real client would. From this step on, the request follows redirects. It \
                 succeeds if each certificate on the way verifies, and the last status is from 200 to 299 or the \
                 answer is the usual answer. `does not succeed` needs every request to fail, in any way. A mistyped \
                 host fails too, so also assert the status or the kind of failure.",
                "Then the request succeeds",
            ),
        Step::preparation("{client} notes the usual answer of {url}", note_usual)
            .starting(Subject::Request)
            .on_balancer()
            .means(
                "Use this step before a change. It waits for a success, a 401, a 403 or a redirect to a host that is \
                 not the scenario's. From then on, that answer counts as a success when this client sends a GET to \
                 this URL.",
                r#"Given an outside client notes the usual answer of "https://shop/""#,
            ),
        Step::preparation("clients do not verify certificates", stop_verifying).means(
            "From this step on, a request can succeed with any certificate. The report says so.",
            "Given clients do not verify certificates",
        ),
        Step::assertion("the served certificate [is|is not] the [one issued for|stored] {string}", served)
            .about(Subject::Request)
            .held()
            .on_balancer()
            .means(
                "Compares the chain that the request gets with the chain in that Certificate's Secret, or in the \
                 balancer's certificate store. The chain must also pass the strict profile. After `is renewed`, the \
                 step shows that the new certificate is served. `is not` needs a server that sends another \
                 certificate.",
                r#"Then the served certificate is the one issued for "shop""#,
            ),
        Step::assertion(
            "{client} gets {name} over HTTPS( over [IPv4|IPv6])( and is seen with [its own|a node's|the balancer's] address)",
            gets,
        )
        .starting(Subject::Request)
        .on_cluster()
        .means(
            "Requests `https://NAME/`. The request must succeed, with the certificate that was issued for that name.",
            r#"Then an outside client gets "shop" over HTTPS and is seen with its own address"#,
        ),
        Step::assertion("{client} does not get {name} over HTTPS( over [IPv4|IPv6])", does_not_get).negating(Negation::Action)
            .starting(Subject::Request)
            .held()
            .on_cluster()
            .means(
                "Requests `https://NAME/`, and judges the answers as `the request does not succeed` does.",
                r#"Then a pod does not get "shop" over HTTPS"#,
            ),
    ]
}

choice!(Origin { Issued = "one issued for", Stored = "stored" });

async fn succeeds(world: &mut World, polarity: Polarity) -> Result<()> {
    settle::for_certificates(world).await?;
    if !polarity.is_negative() {
        return requests::expect_success(world, Roots::All, SUCCESS.to_owned(), |_| Ok(())).await.map(drop);
    }
    let (client, real_client) = (requests::follow_redirects(world)?, world.traffic.real_client.clone());
    let look = move |exchange: &Exchange| {
        let outcome = real_client.borrow().judge(&client, exchange.clone(), Roots::All);
        Ok(Seen::new(outcome.verdict()?, outcome))
    };
    claim::expect(world, polarity, Needs::Verdict, SUCCESS.to_owned(), look).await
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
            let has_usual =
                world.traffic.real_client.borrow().usual(&client, &exchange.method, &exchange.url).is_some();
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

async fn served(world: &mut World, (polarity, origin, name): (Polarity, Origin, String)) -> Result<()> {
    let what = match origin {
        Origin::Issued => format!("the certificate issued for \"{name}\""),
        Origin::Stored => format!("the stored certificate \"{name}\""),
    };
    if !polarity.is_negative() {
        let pem = sound_chain(world, origin, &name).await?;
        let look = move |exchange: &Exchange| {
            ensure_served(&pem, exchange.chain_pem.as_deref(), exchange).map(|()| Seen::new(true, exchange))
        };
        return claim::expect(world, polarity, Needs::Connection, what, look).await;
    }
    // While a renewal is under way, the Secret and the ingress differ for a moment.
    settle::for_certificates(world).await?;
    let known = chain_of(world, origin, &name).await?;
    let look = move |exchange: &Exchange| {
        let served = Chain::parse(served_pem(exchange.chain_pem.as_deref(), exchange)?.as_bytes())?;
        Ok(Seen::new(served.leaf().der == known.leaf().der, describe(&served)))
    };
    claim::expect(world, polarity, Needs::Connection, what, look).await
}

async fn gets(
    world: &mut World,
    (client, name, family, whose): (Client, String, Option<Family>, Option<Whose>),
) -> Result<()> {
    let sending = requests::sending(world, client, &format!("https://{name}/")).await?.over(family);
    requests::set_request(world, sending);
    // In this order, a failure names the first thing that is wrong.
    requests::expect_success(world, Roots::Unverified, SUCCESS.to_owned(), |_| Ok(())).await?;
    let pem = sound_chain(world, Origin::Issued, &name).await?;
    let is_served =
        move |exchange: &Exchange| ensure_served(&pem, exchange.hops().next().and_then(|hop| hop.1), exchange);
    requests::expect_success(world, Roots::All, format!("the certificate \"{name}\""), is_served).await?;
    match whose {
        Some(whose) => seen_with(world, whose).await,
        None => Ok(()),
    }
}

async fn does_not_get(world: &mut World, (client, name, family): (Client, String, Option<Family>)) -> Result<()> {
    let new = requests::sending(world, client, &format!("https://{name}/")).await?.over(family).following_redirects();
    // The step is repeated while it must stay true, and the report should show one request.
    let same = world.traffic.current.take().filter(|old| (&old.client, &old.request) == (&new.client, &new.request));
    requests::set_request(world, same.unwrap_or(new));
    succeeds(world, Polarity::parse("does not succeed")?).await
}

/// The chain that should be served, in PEM.
async fn sound_chain(world: &mut World, origin: Origin, name: &str) -> Result<String> {
    let chain = chain_of(world, origin, name).await?;
    let host = (origin == Origin::Issued).then(|| world.ground.variables().host(name));
    at_once(&format!("the certificate \"{name}\""), ensure_sound(&chain, host.as_deref()))?;
    Ok(chain.to_pem())
}

async fn chain_of(world: &mut World, origin: Origin, name: &str) -> Result<Chain> {
    let identity = match origin {
        Origin::Stored => {
            world.ground.stored_certificates().get(name).context("the store holds no such certificate")?.clone()
        }
        Origin::Issued => {
            let identity = certificates::identity(world, name).await?;
            certificates::note_served(world, name).await?;
            identity
        }
    };
    Ok(Chain::parse(identity.chain_pem.as_bytes())?)
}

fn ensure_sound(chain: &Chain, host: Option<&str>) -> Result<()> {
    if let Some(rejection) = judge(chain, Profile::Strict, OffsetDateTime::now_utc()).first() {
        bail!("the chain is unsound: {rejection}");
    }
    require!(host.is_none_or(|host| chain.leaf().covers(host)), "the certificate is for {:?}", chain.leaf().dns_names)
}

fn ensure_served(wanted_pem: &str, pem: Option<&str>, exchange: &Exchange) -> Result<()> {
    let served = served_pem(pem, exchange)?;
    require!(served == wanted_pem, "{}", describe(&Chain::parse(served.as_bytes())?))
}

pub(super) fn served_pem<'a>(pem: Option<&'a str>, exchange: &Exchange) -> Result<&'a str> {
    pem.with_context(|| format!("no certificate, and {exchange}"))
}

fn describe(chain: &Chain) -> String {
    format!("a certificate for {} {:?}", chain.leaf().subject, chain.leaf().dns_names)
}

const SUCCESS: &str = "a success";
