//! One client for every vantage point, which tells how a request failed as well as that it did.

mod channel;
mod datagram;
mod exchange;
pub mod grpc;
mod quic;
mod session;
mod websocket;
mod write_first;

pub use channel::handshake;
pub use datagram::dns_query;
pub use exchange::{Exchange, Failure, FailureKind, HttpVersion, Protocol, Request, Response, now_ms};
pub use session::{Dialer, Session, fetch};
