//! Sends a scenario's requests, and holds them to what its steps expect.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};

use super::dead_end::DeadEnd;
use super::real_client::{self, Answer, Outcome};
use super::steady::Stream;
use super::traffic::{Expectation, Needs, Sending};
use super::trust::Roots;
use super::wire::Client;
use super::world::World;
use super::{settle, silence};
use crate::cloud::agent::command::Vantage;
use crate::net::addresses::Family;
use crate::net::client::{Exchange, Protocol, Request};
use crate::support::wait::{QUIET, Timer, eventually, hopeless, is_hopeless, require};

/// How many answers in a row must agree. A balancer that loses half its flows gets so far once in a billion tries.
pub const IN_A_ROW: usize = 30;

/// A GET of a step's URL, once the last change has acted.
pub async fn sending(world: &mut World, client: Client, url: &str) -> Result<Sending> {
    world.ground.claim_host(split_at_host(url)?[1]).await?;
    settle::for_ingress(world).await?;
    settle::for_traffic(world).await?;
    let request = Request::get(full_url(world, url)?, Duration::from_secs(3));
    Ok(world.traffic.sending(client, request))
}

/// In a step's URL, a host without a dot is one of the scenario's own hosts.
pub fn full_url(world: &World, url: &str) -> Result<String> {
    let [scheme, name, rest] = split_at_host(url)?;
    Ok(format!("{scheme}://{}{rest}", world.ground.variables().host(name)))
}

/// Sends it once, and makes it the request that later steps speak of.
pub async fn send(world: &mut World, sending: Sending) -> Result<()> {
    let exchange = sending.send(&world.ground.wire(&sending.client).await?).await?;
    ensure_udp_is_simulated(world, &sending.request, &exchange).await?;
    set_request(world, sending);
    Ok(())
}

pub fn set_request(world: &mut World, sending: Sending) {
    world.traffic.current = Some(sending);
    world.traffic.expectations.clear();
}

/// The request that steps speak of.
pub fn current(world: &World) -> Result<&Sending> {
    world.traffic.current.as_ref().context(NO_REQUEST)
}

/// Sends the request until its answers steadily meet this expectation and all the earlier ones.
pub async fn expect(
    world: &mut World,
    needs: Needs,
    what: String,
    meets: impl Fn(&Exchange) -> Result<()> + 'static,
) -> Result<Exchange> {
    add_expectation(world, Expectation { what, is_negative: false, needs, meets: Box::new(meets) }).await
}

/// The same, in the place of what earlier steps have said of the same thing. So a step can be repeated, and a statement
/// can follow its own negative.
pub async fn expect_anew(world: &mut World, expectation: Expectation) -> Result<Exchange> {
    let earlier: Vec<_> = world.traffic.expectations.extract_if(.., |one| one.what == expectation.what).collect();
    add_expectation(world, expectation).await.inspect_err(|_| world.traffic.expectations.extend(earlier))
}

/// The same, where each answer must be one that a real client calls a success. From here on the request follows
/// redirects.
pub async fn expect_success(
    world: &mut World,
    roots: Roots,
    what: String,
    also: impl Fn(&Exchange) -> Result<()> + 'static,
) -> Result<Exchange> {
    let (client, real_client) = (follow_redirects(world)?, world.traffic.real_client.clone());
    let meets = move |exchange: &Exchange| {
        also(exchange)?;
        let outcome = real_client.borrow().judge(&client, exchange.clone(), roots);
        require!(outcome.is_success, "{outcome}")
    };
    expect_anew(world, Expectation { what, is_negative: false, needs: Needs::Success, meets: Box::new(meets) }).await
}

/// Has the current request follow redirects from now on, and answers with who sends it.
pub fn follow_redirects(world: &mut World) -> Result<Client> {
    if world.traffic.last_exchange().is_some_and(|last| last.unfollowed_redirect().is_some()) {
        // Those were about the redirect.
        world.traffic.expectations.clear();
    }
    let sending = world.traffic.current.as_mut().context(NO_REQUEST)?;
    sending.request.follow_redirects = true;
    Ok(sending.client.clone())
}

/// From now on this answer counts as the application's own, for that client and URL.
pub fn take_as_usual(world: &World, client: &Client, outcome: &Outcome) {
    let url = &outcome.exchange.url;
    world.traffic.real_client.borrow_mut().set_usual(client, outcome);
    if outcome.answer != Answer::Success {
        let note =
            format!("{url} gave {} before the change, so the same answer counts as a success", outcome.summary());
        world.traffic.notes.borrow_mut().insert(note);
    }
}

/// For a step that has passed whatever the certificate was.
pub fn note_refused_certificate(world: &World, answer: &Answer) {
    if let Answer::RefusedCertificate(cause) = answer {
        world.traffic.notes.borrow_mut().insert(format!("a real client would have refused the certificate of {cause}"));
    }
}

/// A step may pass on the answer to the GET, although the application never got the request that was meant.
pub fn note_dropped_method(world: &World, Exchange { method, url, became_get, .. }: &Exchange) {
    let note = || format!("a redirect turned the {method} to {url} into a GET without a body, as it does in a browser");
    world.traffic.notes.borrow_mut().extend(became_get.then(note));
}

/// The same as [`expect`], for a question that only the lab can answer. It is asked of each round of answers, and is not kept.
pub async fn expect_of_rounds(
    world: &World,
    what: Option<&str>,
    also: impl AsyncFn(&Vantage, &[Exchange]) -> Result<()>,
) -> Result<Exchange> {
    let (traffic, sending) = (&world.traffic, current(world)?);
    settle::for_traffic(world).await?;
    let wire = world.ground.wire(&sending.client).await?;
    let needs = |needs: Needs| traffic.expectations.iter().any(|expectation| expectation.needs == needs);
    let (mut needed, mut dead_end) = (IN_A_ROW, DeadEnd::within(world.timeout));
    let host = sending.request.url.parse::<http::Uri>().ok().and_then(|url| Some(url.host()?.to_lowercase()));
    let awaited = world.ground.cluster().ok().zip(host).filter(|_| needs(Needs::Success) || needs(Needs::Backend));
    let has_negative = traffic.expectations.iter().any(|expectation| expectation.is_negative);
    let mut refused = Vec::new();
    let streak = async || {
        let (outage, mut met, mut size) = (Timer::started(QUIET), 0, ROUND);
        loop {
            let mut round = try_join_all((0..size).map(|_| sending.send(&wire))).await?;
            // A root that lblab has yet to read would make a sound certificate look refused.
            if (needs(Needs::Verdict) || (met == 0 && needs(Needs::Success))) && real_client::needs_refresh(&round) {
                real_client::refresh(world).await;
            }
            let verdict_on = |exchange: &Exchange| {
                meets(&traffic.expectations, exchange)?;
                if has_negative { ensure_not_late_from_starvation(world, exchange) } else { Ok(()) }
            };
            let verdicts: Vec<Result<()>> = round.iter().map(verdict_on).collect();
            refused = round.iter().zip(&verdicts).filter(|(_, it)| it.is_err()).map(|(one, _)| one.clone()).collect();
            let agreeing = met + verdicts.iter().filter(|verdict| verdict.is_ok()).count();
            let verdict = match verdicts.into_iter().collect() {
                Ok(()) => also(&wire.vantage(), &round).await,
                failure => failure,
            };
            if let Err(seen) = verdict {
                // Answers that disagree would agree by luck in the end, unless each such try raises the bar.
                if (agreeing > 0 && agreeing < met + size || met > 0) && !is_hopeless(&seen) {
                    needed = (needed + IN_A_ROW).min(10 * IN_A_ROW);
                    bail!("{seen:#} (while {agreeing} of {} answers were as expected)", met + size);
                }
                if let Some((cluster, host)) = awaited.as_ref().filter(|_| agreeing == 0 && !is_hopeless(&seen)) {
                    // Any other error is for a later look to report.
                    if let Some(end) = dead_end.of_host(cluster, host, &wire.vantage()).await.err().filter(is_hopeless)
                    {
                        return Err(hopeless(format!("{seen:#}\n{end:#}")));
                    }
                }
                return Err(seen);
            }
            met += size;
            // A route or a rule that is on its way gives an error too, so an outage must last.
            let is_outage = !round.iter().all(Exchange::is_success);
            if met >= needed && (!is_outage || outage.has_elapsed()) {
                if let Some(starvation) = world.starvation_behind(&round[0]).filter(|_| round[0].has_timed_out()) {
                    bail!("{}, while {starvation}", round[0]);
                }
                return Ok(round.remove(0));
            }
            if met >= needed {
                tokio::time::sleep(outage.remaining().min(Duration::from_secs(1))).await;
            }
            // Requests that hang cost nothing but time.
            size = if outage.has_elapsed() && is_outage { needed.saturating_sub(met).clamp(1, 50) } else { ROUND };
        }
    };
    let wanted: Vec<String> =
        traffic.expectations.iter().map(ToString::to_string).chain(what.map(str::to_owned)).collect();
    let what = format!("{} from the {}: {}", sending.target(), wire.vantage(), wanted.join(", and "));
    let outcome = eventually(&what, world.timeout, streak).await;
    // A step that must stay true has no wait, which could run out and so be put down to starvation.
    if outcome.is_err() && world.timeout.is_zero() {
        let client = traffic.real_client.borrow();
        let judged: Vec<Outcome> =
            refused.into_iter().map(|one| client.judge(&sending.client, one, Roots::All)).collect();
        if judged.iter().all(Outcome::is_lost) {
            world.ensure_not_lost_to_starvation(&judged)?;
        }
    }
    let exchange = outcome?;
    note_dropped_method(world, &exchange);
    if (needs(Needs::Answer) || needs(Needs::Backend)) && !needs(Needs::Success) {
        note_refused_certificate(world, &judge(world, &sending.client, exchange.clone()).await.answer);
    }
    traffic.real_client.borrow_mut().note_success(&sending.client, &exchange);
    Ok(exchange)
}

pub async fn send_sample(world: &mut World, sending: Sending, count: usize, at_a_time: usize) -> Result<()> {
    settle::for_certificates(world).await?;
    let wire = world.ground.wire(&sending.client).await?;
    let sample: Vec<Exchange> =
        futures::stream::iter(0..count).map(|_| sending.send(&wire)).buffered(at_a_time).try_collect().await?;
    if let Some(first) = sample.first() {
        ensure_udp_is_simulated(world, &sending.request, first).await?;
        note_dropped_method(world, first);
    }
    if real_client::needs_refresh(&sample) {
        real_client::refresh(world).await;
    }
    let mut real_client = world.traffic.real_client.borrow_mut();
    sample.iter().for_each(|one| real_client.note_success(&sending.client, one));
    world.traffic.sample = sample.into_iter().map(|one| real_client.judge(&sending.client, one, Roots::All)).collect();
    Ok(())
}

/// Sends a request several times side by side, and judges each answer. It is never empty.
pub async fn judged_round(world: &World, sending: &Sending) -> Result<Vec<Outcome>> {
    let wire = world.ground.wire(&sending.client).await?;
    let round = try_join_all((0..ROUND).map(|_| sending.send(&wire))).await?;
    if real_client::needs_refresh(&round) {
        real_client::refresh(world).await;
    }
    let client = world.traffic.real_client.borrow();
    Ok(round.into_iter().map(|exchange| client.judge(&sending.client, exchange, Roots::All)).collect())
}

pub async fn start_steady(world: &mut World, sending: Sending) -> Result<()> {
    let wire = world.ground.wire(&sending.client).await?;
    if sending.request.protocol.uses_udp() {
        ensure_udp_is_simulated(world, &sending.request, &sending.send(&wire).await?).await?;
    }
    world.traffic.streams.push(Stream::start(sending, wire));
    Ok(())
}

pub async fn hold(world: &mut World, sending: Sending, keepalive: Option<Duration>) -> Result<()> {
    settle::for_certificates(world).await?;
    let wire = world.ground.wire(&sending.client).await?;
    let (exchange, held) =
        wire.hold(Request { timeout: Duration::from_secs(10), ..sending.request.clone() }, keepalive).await?;
    let exchange = sending.note(wire.vantage(), exchange);
    ensure_udp_is_simulated(world, &sending.request, &exchange).await?;
    let outcome = judge(world, &sending.client, exchange).await;
    world.ensure_not_lost_to_starvation([&outcome])?;
    ensure!(outcome.is_success, "the first request on the connection got {outcome}");
    world.traffic.held = Some((sending, wire.vantage(), held));
    Ok(())
}

pub async fn reuse(world: &mut World) -> Result<Outcome> {
    settle::for_traffic(world).await?;
    let (sending, from, held) = world.traffic.held.as_mut().context(NOT_HELD)?;
    let exchange = sending.note(from.clone(), held.send(&sending.request).await?);
    // Its certificate was verified when it was opened.
    Ok(world.traffic.real_client.borrow().judge(&sending.client, exchange, Roots::Unverified))
}

/// For a step that a timeout would pass. The scenario gets no verdict if starvation may be behind the timeout.
pub async fn reuse_expecting_failure(world: &mut World) -> Result<Outcome> {
    settle::for_traffic(world).await?;
    let (sending, from, held) = world.traffic.held.as_mut().context(NOT_HELD)?;
    let is_starved = || {
        let now = SystemTime::now();
        world.pressure.starvation(now - sending.request.timeout, now).is_some()
    };
    let heard = silence::listen(held, &sending.request, world.timeout, is_starved).await?;
    let exchange = sending.note(from.clone(), heard.exchange);
    let outcome = world.traffic.real_client.borrow().judge(&sending.client, exchange, Roots::Unverified);
    if outcome.exchange.was_late() && !heard.is_sure_silence {
        world.ensure_not_lost_to_starvation([&outcome])?;
    }
    Ok(outcome)
}

/// Over the open connection, which must be a WebSocket.
pub async fn send_message(world: &mut World, text: String) -> Result<Exchange> {
    settle::for_traffic(world).await?;
    let (sending, from, held) = world.traffic.held.as_mut().context(NOT_HELD)?;
    ensure!(matches!(sending.request.protocol, Protocol::WebSocket { .. }), "the open connection is no WebSocket");
    Ok(sending.note(from.clone(), held.send(&Request { body: text, ..sending.request.clone() }).await?))
}

pub async fn held_has_ended(world: &World) -> Result<bool> {
    world.traffic.held.as_ref().ok_or_else(|| crate::support::wait::hopeless(NOT_HELD))?.2.has_ended().await
}

/// Whether the open connection is a flow of datagrams, which has no end that a client could see.
pub fn held_is_a_flow(world: &World) -> bool {
    world.traffic.held.as_ref().is_some_and(|(sending, ..)| sending.request.protocol == Protocol::Datagram)
}

/// The scheme, the host, and what follows the host.
fn split_at_host(url: &str) -> Result<[&str; 3]> {
    let (scheme, rest) = url.split_once("://").context("a URL starts with http:// or https://")?;
    let end_of_host = match rest.starts_with('[') {
        true => rest.find(']').map(|bracket| bracket + 1),
        false => rest.find([':', '/', '?']),
    };
    let (host, rest) = rest.split_at(end_of_host.unwrap_or(rest.len()));
    Ok([scheme, host, rest])
}

async fn add_expectation(world: &mut World, expectation: Expectation) -> Result<Exchange> {
    world.traffic.expectations.push(expectation);
    let met = expect_of_rounds(world, None, async |_, _| Ok(())).await;
    if met.is_err() {
        world.traffic.expectations.pop();
    }
    met
}

/// Starvation makes timeouts, in the client and in a proxy. Such a timeout does not show a negative.
fn ensure_not_late_from_starvation(world: &World, exchange: &Exchange) -> Result<()> {
    match world.starvation_behind(exchange).filter(|_| exchange.was_late()) {
        Some(starvation) => bail!("{exchange}, while {starvation}"),
        None => Ok(()),
    }
}

async fn judge(world: &World, client: &Client, exchange: Exchange) -> Outcome {
    if real_client::needs_refresh([&exchange]) {
        real_client::refresh(world).await;
    }
    world.traffic.real_client.borrow().judge(client, exchange, Roots::All)
}

/// Where the provider would forward a datagram and the lab does not, silence is no outage.
async fn ensure_udp_is_simulated(world: &mut World, request: &Request, exchange: &Exchange) -> Result<()> {
    let Some(peer) = exchange.peer.filter(|_| request.protocol.uses_udp()) else { return Ok(()) };
    let snapshots = world.ground.snapshots().await?;
    let its = snapshots.iter().filter(|snapshot| snapshot.addresses().any(|address| address == peer.ip()));
    let mut listeners = its.flat_map(|snapshot| &snapshot.plan.listeners).filter(|one| one.port == peer.port());
    if listeners.all(|listener| listener.is_carried(Family::of(peer.ip()))) {
        return Ok(());
    }
    let reason = format!("the provider would forward UDP to {peer}, in a way that lblab does not simulate");
    Err(world.ground.cluster_mut()?.tenant.notes.cannot_run(reason))
}

fn meets(expectations: &[Expectation], exchange: &Exchange) -> Result<()> {
    let needs = |needs: Needs| expectations.iter().any(|expectation| expectation.needs == needs);
    ensure!(
        exchange.result.is_ok() || !(needs(Needs::Answer) || needs(Needs::Backend)) || needs(Needs::Failure),
        "{exchange}"
    );
    expectations.iter().try_for_each(|expectation| (expectation.meets)(exchange))
}

/// How many are sent side by side.
const ROUND: usize = 10;
const NO_REQUEST: &str = "no step has made a request yet";
const NOT_HELD: &str = "no step has opened a connection yet";
