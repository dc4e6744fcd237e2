//! gRPC's health check and WebSockets. HTTP/2 is a form of the plain request.

use std::time::Duration;

use anyhow::Result;

use super::claim::{self, Seen, answered};
use super::timing::Negation;
use super::typed::{Polarity, choice};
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
                "Calls `grpc.health.v1.Health/Check`. The call is the request that the next steps speak of. It fails \
                 with `a gRPC error` unless it ends with the gRPC status 0.",
                r#"When an outside client checks the gRPC health of "https://api/""#,
            ),
        Step::assertion("the gRPC health [is|is not] [SERVING|NOT_SERVING]", has_health)
            .held()
            .about(Subject::Request)
            .on_balancer()
            .means(
                "lblab's gRPC application answers SERVING as a whole, and NOT_SERVING for its service `down`. `is not` \
                 needs a call that is answered with another health.",
                "Then the gRPC health is SERVING",
            ),
        Step::preparation("{client} opens a WebSocket to {url}( with a ping every {duration})", open)
            .starting(Subject::OpenConnection)
            .starting(Subject::Request)
            .on_balancer()
            .means(
                "Waits until WebSockets to the URL open, and keeps one as the open connection. A request on that \
                 connection is a ping.",
                r#"Given an outside client opens a WebSocket to "https://chat/""#,
            ),
        Step::assertion("the WebSocket [answers|does not answer] {string} with {pattern}", answers)
            .negating(Negation::Action)
            .held()
            .about(Subject::OpenConnection)
            .on_balancer()
            .linted(|_, (_, text, _): (Polarity, String, Pattern)| require!(!text.is_empty(), "the message is empty"))
            .means(
                "Sends the text, and looks for the pattern in the next message. `answers` sends the text once. `does \
                 not answer` needs a message without the pattern. lblab's WebSocket application sends each message \
                 back.",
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

async fn has_health(world: &mut World, (polarity, wanted): (Polarity, Health)) -> Result<()> {
    let protocol = world.traffic.current.as_ref().map(|sending| &sending.request.protocol);
    if !matches!(protocol, Some(Protocol::GrpcHealth { .. })) {
        return Err(hopeless("the last request was no gRPC health check"));
    }
    let look = move |exchange: &Exchange| Ok(Seen::new(answered(exchange)?.body == wanted.to_string(), exchange));
    claim::expect(world, polarity, Needs::Answer, format!("the health {wanted}"), look).await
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

async fn answers(world: &mut World, (polarity, text, wanted): (Polarity, String, Pattern)) -> Result<()> {
    let exchange = requests::send_message(world, text).await?;
    let seen = answered(&exchange).map(|message| Seen::new(wanted.is_in(&message.body), &exchange));
    let what = format!("a message {} {wanted}", if polarity.is_negative() { "without" } else { "with" });
    at_once(&what, seen.and_then(|seen| seen.ensure_agrees_with(&polarity)))
}
