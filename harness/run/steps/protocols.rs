//! gRPC's health check and WebSockets. HTTP/2 is a form of the plain request.

use std::time::Duration;

use anyhow::Result;

use super::typed::choice;
use super::words::Pattern;
use super::{Step, Subject};
use crate::net::client::{Exchange, Protocol};
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::trust::Roots;
use crate::run::scenario::{Client, World, requests};
use crate::support::wait::{at_once, hopeless, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::request("{client} checks the gRPC health of {url}( for the service {string})", check_health)
            .starting(Subject::Request)
            .on_balancer()
            .means(
                "Calls `grpc.health.v1.Health/Check`. It is the request that later steps speak of, and it fails with \
                 `a gRPC error` unless the call ends with status 0.",
                r#"When an outside client checks the gRPC health of "https://api/""#,
            ),
        Step::assertion("the gRPC health is [SERVING|NOT_SERVING]", has_health)
            .about(Subject::Request)
            .on_balancer()
            .means(
                "lblab's gRPC application is serving as a whole, and its service `down` is not.",
                "Then the gRPC health is SERVING",
            ),
        Step::preparation("{client} opens a WebSocket to {url}( with a ping every {duration})", open)
            .starting(Subject::OpenConnection)
            .starting(Subject::Request)
            .on_balancer()
            .means(
                "Waits until upgrades succeed, and keeps one as the open connection. A request on it is a ping.",
                r#"Given an outside client opens a WebSocket to "https://chat/""#,
            ),
        Step::assertion("the WebSocket answers {string} with {pattern}", answers)
            .about(Subject::OpenConnection)
            .on_balancer()
            .linted(|_, (text, _): (String, Pattern)| require!(!text.is_empty(), "the message is empty"))
            .means(
                "Sends the text once, and looks at the next message. lblab's WebSocket application echoes.",
                r#"Then the WebSocket answers "hello" with "hello""#,
            ),
    ]
}

choice!(Health { Serving = "SERVING", NotServing = "NOT_SERVING" });

async fn check_health(world: &mut World, (client, url, service): (Client, String, Option<String>)) -> Result<()> {
    let mut sending = requests::sending(world, client, &url).await?;
    sending.request.protocol = Protocol::GrpcHealth { service: service.unwrap_or_default() };
    requests::send(world, sending).await
}

async fn has_health(world: &mut World, wanted: Health) -> Result<()> {
    let protocol = world.traffic.current.as_ref().map(|sending| &sending.request.protocol);
    if !matches!(protocol, Some(Protocol::GrpcHealth { .. })) {
        return Err(hopeless("the last request was no gRPC health check"));
    }
    let meets = move |exchange: &Exchange| {
        require!(exchange.result.as_ref().is_ok_and(|response| response.body == wanted.to_string()), "{exchange}")
    };
    requests::expect(world, Needs::Answer, format!("the health {wanted}"), meets).await.map(drop)
}

async fn open(world: &mut World, (client, url, ping_period): (Client, String, Option<Duration>)) -> Result<()> {
    anyhow::ensure!(ping_period != Some(Duration::ZERO), "pings need a pause between them");
    let mut sending = requests::sending(world, client, &url).await?;
    sending.request.protocol = Protocol::WebSocket { ping_period };
    // Its route may still be on its way.
    requests::set_request(world, sending.clone());
    requests::expect_success(world, Roots::All, "a WebSocket".to_owned(), |_| Ok(())).await?;
    requests::hold(world, sending, None).await
}

async fn answers(world: &mut World, (text, wanted): (String, Pattern)) -> Result<()> {
    let exchange = requests::send_message(world, text).await?;
    let is_so = exchange.result.as_ref().is_ok_and(|response| wanted.is_in(&response.body));
    at_once(&format!("a message with {wanted}"), require!(is_so, "{exchange}"))
}
