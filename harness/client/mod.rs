//! One HTTP client for every vantage point, which tells how a request failed as well as that it did.

mod channel;
mod exchange;
pub mod grpc;
mod session;
mod websocket;
mod write_first;

pub use channel::handshake;
pub use exchange::{Exchange, Failure, FailureKind, Protocol, Request, Response, now_ms};
pub use session::{Dialer, Session, fetch};
