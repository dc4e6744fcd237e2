//! One request, and what is expected of it. Each `Then` sends it anew until its answers steadily agree with all said.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::claim::{self, Seen, answered, http_response};
use super::client_address::{Owners, UNSAID, is_seen_as_itself, seen_address};
use super::request_parts::{RequestParts, with_request_parts};
use super::timing::Negation;
use super::typed::{Polarity, Word, choice};
use super::words::{BalancerWords, HostNames, Pattern};
use super::{Step, Subject};
use crate::cloud::agent::command::Vantage;
use crate::cloud::balancer::record::Connection;
use crate::lab::topology::Library;
use crate::lab::topology::routes::Application;
use crate::net::client::{Exchange, FailureKind, HttpVersion};
use crate::run::scenario::real_client::{Answer, Outcome};
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::traffic_report::{Path, Way, record_of};
use crate::run::scenario::trust::Roots;
use crate::run::scenario::{Client, World, applications, requests};
use crate::support::wait::{Persistence, dead_end, hopeless, may_end_early, require};

pub fn steps() -> Vec<Step> {
    let of_request = |step: Step| step.about(Subject::Request).on_balancer();
    vec![
        Step::change("the [echo|WebSocket|gRPC] application is served as {names}", serve).on_cluster().means(
            "Leads these hosts to one of lblab's applications, with an Ingress that has no certificate or with a route \
             of the Gateway. The step also works with your own ingress, if that ingress serves the scenario's \
             namespace.",
            r#"Given the echo application is served as "shop""#,
        ),
        Step::request(with_request_parts!("{client} requests {url}( [following redirects])"), request)
            .starting(Subject::Request)
            .on_balancer()
            .means(
                "Sends the request that the next steps speak of. Each of those steps sends the request again, on new \
                 connections, until 30 answers in a row meet all the steps so far. So a POST reaches the application \
                 many times; to send it only once, use `sends 1 request to`. The method is GET, or POST if there is \
                 a body. A redirect changes the method as it does in a browser. The time limit covers the whole \
                 request with its redirects, and is 3 s by default. A request that takes longer fails with a timeout. \
                 A WebSocket that opens and answers a ping has the status 101. With `or else TCP`, the client tries \
                 QUIC for 3 s or half of the time limit, and then falls back to TCP. The client uses IPv4 by default, \
                 if both the host and the client have an IPv4 address.",
                r#"When a pod requests "http://shop/orders" with the method POST with the body "{}""#,
            ),
        of_request(Step::assertion("the response status [is|is not] {int}", has_status).linted(ensure_status_can_be)).held().means(
            "The request follows redirects only if its step says so. Any certificate is accepted, and the report says \
             if a real client would have refused the certificate. `is not` needs a response with another status.",
            "Then the response status is 200",
        ),
        of_request(Step::assertion("the response [came|did not come] over [HTTP/1.1|HTTP/2|HTTP/3]", came_over))
            .held()
            .means(
                "Tells whether a request `over HTTP/3 or else TCP` has fallen back to TCP.",
                "Then the response came over HTTP/2",
            ),
        of_request(Step::assertion("the response body [has|does not have] {pattern}", has_body)).held().means(
            "The echo application answers with a line for each fact that it saw, such as `method: POST` and \
             `body: {}`. `does not have` needs a whole body that is not compressed. An error page is a body too, so \
             assert the status first.",
            r#"Then the response body has "x-forwarded-proto: https""#,
        ),
        of_request(Step::assertion("the response header {string} [has|does not have] {pattern}", has_header).linted(ensure_header_can_be))
            .held()
            .means(
                "Upper and lower case are the same in the header's name. `does not have` also passes if the response \
                 lacks the header, and with the pattern `\"\"` only then.",
                r#"Then the response header "Location" has "https://""#,
            ),
        of_request(Step::assertion("the request [fails|does not fail] with {failure}", fails).negating(Negation::Action)).held().means(
            "A request times out after 3 s, unless it has a time limit. A closed connection is one that ends or is \
             reset before the whole answer has come. `does not fail` needs an answer, with any status.",
            "Then the request fails with a timeout",
        ),
        of_request(Step::assertion("the request takes at least {duration}", takes)).means(
            "Measures the time until the whole answer has come. To say that a request is fast, send it `with a time \
             limit of 500ms`, and assert that it succeeds.",
            "Then the request takes at least 300ms",
        ),
        of_request(Step::assertion(
            "the client [is|is not] seen with [its own|a node's|the balancer's] address",
            is_seen_with,
        ))
        .held()
        .means(
            "Reads from the response body which address the application took for the client's. Your own application \
             must answer with a line or a JSON field named client, X-Real-Ip, X-Forwarded-For or RemoteAddr.",
            "Then the client is seen with its own address",
        ),
        of_request(Step::assertion("the request [went through|bypassed] {balancer}", went)).means(
            "Looks for the request's connection in the balancer's records. If the balancer dropped the request or \
             answered it by itself, the request neither went through nor bypassed the balancer.",
            "Then the request bypassed the load balancer",
        ),
        of_request(Step::assertion("{balancer} never saw the request", never_saw).negating(Negation::Action)).held().means(
            "The request bypassed the balancer, or it went to another address and the balancer got no connection \
             meanwhile.",
            "Then the load balancer never saw the request",
        ),
    ]
}

choice!(Served { Echo = "echo", WebSocket = "WebSocket", Grpc = "gRPC" });
choice!(pub(super) Whose { Own = "its own", Node = "a node's", Balancer = "the balancer's" });
choice!(Route { Through = "went through", Bypassed = "bypassed" });

pub(super) fn fails_with(exchange: &Exchange, kind: FailureKind) -> bool {
    exchange.result.as_ref().is_err_and(|failure| failure.kind == kind)
}

/// Only an answer shows that a request is free of a failure, since one failure hides all that would have come later.
pub(super) fn look_for_failure(outcome: &Outcome, kind: FailureKind) -> Result<Seen> {
    let is_so = fails_with(&outcome.exchange, kind);
    // A real client would have ended the handshake, and lblab's client went on.
    let is_refused = kind == FailureKind::Tls && matches!(outcome.answer, Answer::RefusedCertificate(_));
    ensure!(is_so || (outcome.exchange.result.is_ok() && !is_refused), "{outcome}");
    Ok(Seen::new(is_so, outcome))
}

async fn serve(world: &mut World, (served, HostNames(names)): (Served, HostNames)) -> Result<()> {
    let hosts = names.iter().map(|name| world.ground.variables().host(name)).collect();
    let application = match served {
        Served::Echo => Application::Echo,
        Served::WebSocket => Application::WebSocket,
        Served::Grpc => Application::Grpc,
    };
    applications::serve(world, application, hosts).await
}

async fn request(world: &mut World, (client, url, follows, parts): (Client, String, bool, RequestParts)) -> Result<()> {
    let mut sending = parts.applied_to(requests::sending(world, client, &url).await?);
    sending.request.follow_redirects = follows;
    requests::send(world, sending).await
}

/// The negative of something impossible would always pass.
fn ensure_status_can_be(_: &Library, (polarity, status): (Polarity, u16)) -> Result<()> {
    require!(!polarity.is_negative() || (100..600).contains(&status), "an HTTP status is from 100 to 599")
}

fn ensure_header_can_be(_: &Library, (name, polarity, _): (String, Polarity, Pattern)) -> Result<()> {
    let is_name = name.parse::<http::HeaderName>().is_ok();
    require!(!polarity.is_negative() || is_name, "no header can have the name \"{name}\"; leave out colons and spaces")
}

/// The response of a request that follows redirects is the last one, so it cannot show that there was no redirect.
fn ensure_none_was_followed(exchange: &Exchange) -> Result<()> {
    let Some(target) = exchange.redirects.first() else { return Ok(()) };
    bail!(hopeless(format!("the request has followed a redirect to {target}; use `the request is not redirected`")))
}

async fn has_status(world: &mut World, (polarity, status): (Polarity, u16)) -> Result<()> {
    let is_negative = polarity.is_negative();
    let needs = if (200..300).contains(&status) && !is_negative { Needs::Backend } else { Needs::Answer };
    let look = move |exchange: &Exchange| {
        if is_negative && (300..400).contains(&status) {
            ensure_none_was_followed(exchange)?;
        }
        let response = if is_negative { http_response(exchange)? } else { answered(exchange)? };
        Ok(Seen::new(response.status == status, exchange))
    };
    claim::expect(world, polarity, needs, format!("status {status}"), look).await
}

async fn came_over(world: &mut World, (polarity, wanted): (Polarity, HttpVersion)) -> Result<()> {
    let look = move |exchange: &Exchange| {
        answered(exchange)?;
        let version = exchange.version.context("the answer was no HTTP")?;
        Ok(Seen::new(version == wanted, format!("it came over {version}")))
    };
    claim::expect(world, polarity, Needs::Answer, format!("an answer over {wanted}"), look).await
}

async fn has_body(world: &mut World, (polarity, wanted): (Polarity, Pattern)) -> Result<()> {
    let (what, is_negative) = (format!("a body with {wanted}"), polarity.is_negative());
    let look = move |exchange: &Exchange| {
        let body =
            if is_negative { exchange.whole_body().map_err(anyhow::Error::msg)? } else { &answered(exchange)?.body };
        Ok(Seen::new(wanted.is_in(body), exchange))
    };
    claim::expect(world, polarity, Needs::Answer, what, look).await
}

async fn has_header(world: &mut World, (name, polarity, wanted): (String, Polarity, Pattern)) -> Result<()> {
    let what = format!("the header {name} with {wanted}");
    let denies_a_redirect = polarity.is_negative() && name.eq_ignore_ascii_case("location");
    let look = move |exchange: &Exchange| {
        if denies_a_redirect {
            ensure_none_was_followed(exchange)?;
        }
        let headers = http_response(exchange)?.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(&name));
        let values: Vec<&str> = headers.map(|(_, value)| value.as_str()).collect();
        let shown = if values.is_empty() { "(absent)".to_owned() } else { values.join(", ") };
        Ok(Seen::new(values.iter().any(|value| wanted.is_in(value)), format!("{name}: {shown}, and {exchange}")))
    };
    claim::expect(world, polarity, Needs::Answer, what, look).await
}

async fn fails(world: &mut World, (polarity, kind): (Polarity, FailureKind)) -> Result<()> {
    if !polarity.is_negative() {
        let look = move |exchange: &Exchange| Ok(Seen::new(fails_with(exchange, kind), exchange));
        return claim::expect(world, polarity, Needs::Failure, kind.to_string(), look).await;
    }
    let (client, real_client) = (requests::current(world)?.client.clone(), world.traffic.real_client.clone());
    let look = move |exchange: &Exchange| {
        look_for_failure(&real_client.borrow().judge(&client, exchange.clone(), Roots::All), kind)
    };
    claim::expect(world, polarity, Needs::Verdict, kind.to_string(), look).await
}

async fn takes(world: &mut World, least: Duration) -> Result<()> {
    let meets = move |exchange: &Exchange| {
        let took = exchange.ended_ms.saturating_sub(exchange.started_ms);
        require!(u128::from(took) >= least.as_millis(), "{took} ms")
    };
    requests::expect(world, Needs::Answer, format!("{} ms or more", least.as_millis()), meets).await.map(drop)
}

pub(super) async fn seen_with(world: &mut World, whose: Whose) -> Result<()> {
    is_seen_with(world, (Polarity::parse("is")?, whose)).await
}

async fn is_seen_with(world: &mut World, (polarity, whose): (Polarity, Whose)) -> Result<()> {
    let (owners, wrong) = (Owners::on(&world.ground).await?, Persistence::default());
    let has_changed_files = world.ground.cluster().is_ok_and(|cluster| cluster.objects.has_changed_files);
    let (may_end_early, is_negative) = (may_end_early(world.timeout) && !has_changed_files, polarity.is_negative());
    let look = move |exchange: &Exchange| {
        let is_so = seen_address(exchange).zip(is_seen_as_itself(exchange)).map(|(seen, is_itself)| match whose {
            Whose::Own => is_itself,
            Whose::Balancer => owners.balancer.contains(&seen) && !is_itself,
            Whose::Node => owners.node_with(seen).is_some(),
        });
        let cause = match owners.describe_seen(exchange) {
            Some(seen) if is_so == Some(!is_negative) => return Ok(Seen::new(!is_negative, seen)),
            Some(seen) => anyhow!("{exchange}\nthe client is seen as {seen}"),
            None if exchange.is_success() => anyhow!("{exchange}\n{UNSAID}"),
            None => bail!("{exchange}"),
        };
        Err(if may_end_early && wrong.has_persisted() { dead_end(cause) } else { cause })
    };
    claim::expect(world, polarity, Needs::Answer, format!("the client seen with {whose} address"), look).await
}

async fn went(world: &mut World, (route, balancer): (Route, BalancerWords)) -> Result<()> {
    let uses_udp = world.traffic.current.as_ref().is_some_and(|sending| sending.request.protocol.uses_udp());
    let is_so = async |from: &Vantage, round: &[Exchange]| {
        let snapshots = [world.ground.snapshot(balancer.name()).await?];
        for exchange in round {
            let path = Path::of(from, exchange, &snapshots);
            let is_so = match route {
                // A pass-through balancer's records have no time, and it has done its part once it chose a backend.
                Route::Through => record_of(exchange, &snapshots)
                    .is_some_and(|(_, it)| it.backend.is_some() && (it.was_delivered || it.at_ms.is_none())),
                // Only its answer shows that a datagram was not dropped.
                Route::Bypassed => matches!(path.way, Way::Bypassed { .. }) && (exchange.result.is_ok() || !uses_udp),
            };
            ensure!(is_so, "{path}");
        }
        Ok(())
    };
    requests::expect_of_rounds(world, Some(&format!("it {route} {balancer}")), is_so).await.map(drop)
}

async fn never_saw(world: &mut World, balancer: BalancerWords) -> Result<()> {
    let is_so = async |from: &Vantage, round: &[Exchange]| {
        let snapshots = [world.ground.snapshot(balancer.name()).await?];
        for exchange in round {
            let path = Path::of(from, exchange, &snapshots);
            // A proxy or a redirect may have led the request to the balancer on another connection.
            let is_new = |one: &Connection| one.at_ms.is_none_or(|at_ms| at_ms >= exchange.started_ms);
            let is_unseen = match path.way {
                Way::Bypassed { .. } if exchange.redirects.is_empty() => true,
                Way::Bypassed { .. } | Way::Direct => !snapshots[0].connections.iter().any(is_new),
                Way::Through { .. } | Way::Dropped { .. } => false,
            };
            // With no address, no request was sent.
            ensure!(is_unseen && path.address.is_some(), "{path}");
        }
        Ok(())
    };
    requests::expect_of_rounds(world, Some(&format!("{balancer} never saw it")), is_so).await.map(drop)
}
