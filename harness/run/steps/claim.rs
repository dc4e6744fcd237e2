//! What a step says of the current request, where the step also has a negative.

use anyhow::{Result, anyhow, ensure};

use super::typed::Polarity;
use crate::net::client::{Exchange, Response};
use crate::run::scenario::traffic::{Expectation, Needs};
use crate::run::scenario::{World, requests};
use crate::support::wait::require;

/// What one look has shown. A look that shows neither the statement nor its negative is an error.
pub(super) struct Seen {
    is_so: bool,
    description: String,
}

impl Seen {
    pub fn new(is_so: bool, description: impl ToString) -> Self {
        Self { is_so, description: description.to_string() }
    }

    pub fn ensure_agrees_with(self, polarity: &Polarity) -> Result<()> {
        require!(self.is_so != polarity.is_negative(), "{}", self.description)
    }
}

/// Sends the request until its answers steadily agree with the line. `what` is the statement without its `not`.
pub(super) async fn expect(
    world: &mut World,
    polarity: Polarity,
    needs: Needs,
    what: String,
    look: impl Fn(&Exchange) -> Result<Seen> + 'static,
) -> Result<()> {
    let is_negative = polarity.is_negative();
    let meets = Box::new(move |exchange: &Exchange| look(exchange)?.ensure_agrees_with(&polarity));
    requests::expect_anew(world, Expectation { what, is_negative, needs, meets }).await.map(drop)
}

pub(super) fn answered(exchange: &Exchange) -> Result<&Response> {
    exchange.result.as_ref().map_err(|failure| anyhow!("{failure}"))
}

/// The answer to a datagram has no status, no headers and no redirect, so it shows nothing about those.
pub(super) fn http_response(exchange: &Exchange) -> Result<&Response> {
    let response = answered(exchange)?;
    ensure!(exchange.version.is_some(), "{exchange}, which is no HTTP response");
    Ok(response)
}
