//! One request, and what is expected of it. Each `Then` sends it anew until its answers steadily agree with all said.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::client_address::{Owners, UNSAID, is_seen_as_itself, seen_address};
use super::typed::{Table, choice};
use super::words::{BalancerWords, HostNames, Pattern};
use super::{Step, Subject};
use crate::cloud::agent::command::Vantage;
use crate::lab::topology::routes::Application;
use crate::net::addresses::Family;
use crate::net::client::{Exchange, FailureKind, HttpVersion, Protocol, Response};
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::traffic_report::{Path, Way, record_of};
use crate::run::scenario::{Client, World, applications, requests};
use crate::support::wait::{Persistence, dead_end, may_end_early, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("the [echo|WebSocket|gRPC] application is served as {names}", serve).on_cluster().means(
            "Makes an Ingress without a certificate, or a route of the Gateway, to one of lblab's applications. It \
             works behind your own ingress too, if that serves the scenario's namespace.",
            r#"Given the echo application is served as "shop""#,
        ),
        Step::request(
            "{client} requests {url}( over [HTTP/2|HTTP/3|HTTP/3 or else TCP|a WebSocket])( over [IPv4|IPv6])( [following redirects])( with the headers:)",
            request,
        ).starting(Subject::Request)
        .on_balancer()
        .means(
            "Sends a GET, once the balancers have started. The steps that follow send it again, on new \
             connections, until 30 answers in a row meet all of them so far. A WebSocket that opens and answers a \
             ping has the status 101. With `or else TCP` it waits 3 s for QUIC, and then falls back as a browser \
             does. Unless it names a family, it uses IPv4 where the name and the client have that.",
            r#"When a pod requests "http://shop/""#,
        ),
        Step::assertion("the response status is {int}", has_status).about(Subject::Request)
            .on_balancer()
            .means("Redirects are followed only if the request says so. The certificate need not verify, and the report says \
             when it does not.", "Then the response status is 200"),
        Step::assertion("the response came over [HTTP/1.1|HTTP/2|HTTP/3]", came_over).about(Subject::Request)
            .on_balancer()
            .means("Tells whether a request has fallen back.", "Then the response came over HTTP/2"),
        Step::assertion("the response body has {pattern}", has_body).about(Subject::Request).on_balancer().means(
            "The echo application answers with a line for each fact that it saw.",
            r#"Then the response body has "x-forwarded-proto: https""#,
        ),
        Step::assertion("the response header {string} has {pattern}", has_header).about(Subject::Request)
            .on_balancer()
            .means("The header's name may be in any case.", r#"Then the response header "Location" has "https://""#),
        Step::assertion("the request is redirected {int} time(s)", is_redirected).about(Subject::Request)
            .on_balancer()
            .means("Counts the hops of a request that follows redirects.", "Then the request is redirected 1 time"),
        Step::assertion("the request fails with {failure}", fails).about(Subject::Request).on_balancer().means(
            "A request times out after 3 s. A closed connection is an end or a reset before the answer.",
            "Then the request fails with a timeout",
        ),
        Step::assertion("the request takes at least {duration}", takes).about(Subject::Request).on_balancer().means(
            "There is no step for the opposite, which would fail on a busy machine.",
            "Then the request takes at least 300ms",
        ),
        Step::assertion("the client is seen with [its own|a node's|the balancer's] address", seen_with).about(Subject::Request)
            .on_balancer()
            .means(
                "Reads from the answer whom the application took for the client. Your own must have a line or a JSON \
                 field named client, X-Real-Ip, X-Forwarded-For or RemoteAddr.",
                "Then the client is seen with its own address",
            ),
        Step::assertion("the request [went through|bypassed] {balancer}", went).about(Subject::Request).on_balancer().means(
            "Looks for the connection in the balancer's records. A request that the balancer dropped or answered by \
             itself did neither.",
            "Then the request bypassed the load balancer",
        ),
    ]
}

choice!(Served { Echo = "echo", WebSocket = "WebSocket", Grpc = "gRPC" });
choice!(Over { Http2 = "HTTP/2", Http3 = "HTTP/3", Http3OrTcp = "HTTP/3 or else TCP", WebSocket = "a WebSocket" });
choice!(pub(super) Whose { Own = "its own", Node = "a node's", Balancer = "the balancer's" });
choice!(Route { Through = "went through", Bypassed = "bypassed" });

pub(super) fn fails_with(exchange: &Exchange, kind: FailureKind) -> bool {
    exchange.result.as_ref().is_err_and(|failure| failure.kind == kind)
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

async fn request(
    world: &mut World,
    (client, url, over, family, follows, Table(headers)): (Client, String, Option<Over>, Option<Family>, bool, Table),
) -> Result<()> {
    let mut sending = requests::sending(world, client, &url).await?.over(family);
    sending.request.protocol = match over {
        None => Protocol::Http1,
        Some(Over::Http2) => Protocol::Http2,
        Some(Over::Http3) => Protocol::Http3,
        Some(Over::Http3OrTcp) => Protocol::Http3OrTcp,
        Some(Over::WebSocket) => Protocol::WebSocket { ping_period: None },
    };
    if over == Some(Over::Http3OrTcp) {
        sending.request.timeout *= 2;
    }
    sending.request.follow_redirects = follows;
    sending.request.headers = headers;
    requests::send(world, sending).await
}

async fn has_status(world: &mut World, status: u16) -> Result<()> {
    let needs = if (200..300).contains(&status) { Needs::Backend } else { Needs::Answer };
    expect_response(world, needs, format!("status {status}"), move |response| response.status == status).await
}

async fn came_over(world: &mut World, wanted: HttpVersion) -> Result<()> {
    let meets = move |exchange: &Exchange| {
        answered(exchange)?;
        let version = exchange.version.context("the answer was no HTTP")?;
        require!(version == wanted, "it came over {version}")
    };
    expect(world, Needs::Answer, format!("an answer over {wanted}"), meets).await
}

async fn has_body(world: &mut World, wanted: Pattern) -> Result<()> {
    expect_response(world, Needs::Answer, format!("a body with {wanted}"), move |response| wanted.is_in(&response.body))
        .await
}

async fn has_header(world: &mut World, (name, wanted): (String, Pattern)) -> Result<()> {
    let what = format!("the header {name} with {wanted}");
    let meets = move |exchange: &Exchange| {
        let headers = answered(exchange)?.headers.iter().filter(|(key, _)| key.eq_ignore_ascii_case(&name));
        let values: Vec<&str> = headers.map(|(_, value)| value.as_str()).collect();
        let shown = if values.is_empty() { "(absent)".to_owned() } else { values.join(", ") };
        require!(values.iter().any(|value| wanted.is_in(value)), "{name}: {shown}, and {exchange}")
    };
    expect(world, Needs::Answer, what, meets).await
}

async fn is_redirected(world: &mut World, hops: usize) -> Result<()> {
    let meets = move |exchange: &Exchange| {
        let next = exchange.result.as_ref().ok().and_then(Response::redirect);
        ensure!(next.is_none(), "a redirect to {}, which the request does not follow", next.unwrap_or_default());
        require!(exchange.redirects.len() == hops, "redirects to {:?}", exchange.redirects)
    };
    expect(world, Needs::Answer, format!("{hops} redirects"), meets).await
}

async fn fails(world: &mut World, kind: FailureKind) -> Result<()> {
    expect(world, Needs::Failure, kind.to_string(), move |exchange| require!(fails_with(exchange, kind), "{exchange}"))
        .await
}

async fn takes(world: &mut World, least: Duration) -> Result<()> {
    let meets = move |exchange: &Exchange| {
        let took = exchange.ended_ms.saturating_sub(exchange.started_ms);
        require!(u128::from(took) >= least.as_millis(), "{took} ms")
    };
    expect(world, Needs::Answer, format!("{} ms or more", least.as_millis()), meets).await
}

pub(super) async fn seen_with(world: &mut World, whose: Whose) -> Result<()> {
    let (owners, wrong) = (Owners::on(&world.ground).await?, Persistence::default());
    let has_changed_files = world.ground.cluster().is_ok_and(|cluster| cluster.objects.has_changed_files);
    let may_end_early = may_end_early(world.timeout) && !has_changed_files;
    let meets = move |exchange: &Exchange| {
        let is_so = match (whose, seen_address(exchange).zip(is_seen_as_itself(exchange))) {
            (_, None) => false,
            (Whose::Own, Some((_, is_itself))) => is_itself,
            (Whose::Balancer, Some((seen, is_itself))) => owners.balancer.contains(&seen) && !is_itself,
            (Whose::Node, Some((seen, _))) => owners.node_with(seen).is_some(),
        };
        let cause = match owners.describe_seen(exchange) {
            _ if is_so => return Ok(()),
            Some(seen) => anyhow!("{exchange}\nthe client is seen as {seen}"),
            None if exchange.is_success() => anyhow!("{exchange}\n{UNSAID}"),
            None => bail!("{exchange}"),
        };
        Err(if may_end_early && wrong.has_persisted() { dead_end(cause) } else { cause })
    };
    expect(world, Needs::Answer, format!("the client is seen with {whose} address"), meets).await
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

async fn expect_response(
    world: &mut World,
    needs: Needs,
    what: String,
    meets: impl Fn(&Response) -> bool + 'static,
) -> Result<()> {
    expect(world, needs, what, move |exchange| require!(meets(answered(exchange)?), "{exchange}")).await
}

async fn expect(
    world: &mut World,
    needs: Needs,
    what: String,
    meets: impl Fn(&Exchange) -> Result<()> + 'static,
) -> Result<()> {
    requests::expect(world, needs, what, meets).await.map(drop)
}

fn answered(exchange: &Exchange) -> Result<&Response> {
    exchange.result.as_ref().map_err(|failure| anyhow!("{failure}"))
}
