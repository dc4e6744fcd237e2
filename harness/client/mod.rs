//! One HTTP client for every vantage point, which tells how a request failed as well as that it did.

mod exchange;
mod session;
mod write_first;

pub use exchange::{Exchange, Failure, FailureKind, Request, Response, now_ms};
pub use session::{Dialer, Session, fetch, handshake};
