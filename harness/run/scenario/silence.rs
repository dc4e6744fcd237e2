//! A request on the open connection that is expected to get no answer.
//!
//! A timeout on a starved machine shows nothing, and this request cannot be sent again. So the client listens on until
//! the machine is no longer starved.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;

use super::wire::Held;
use crate::net::client::{Exchange, Failure, FailureKind, Request};
use crate::support::wait::{eventually, require};

pub struct Heard {
    pub exchange: Exchange,
    /// Nothing had come when the machine was no longer starved.
    pub is_sure_silence: bool,
}

/// `wait` is how long the client may listen past the request's own time limit.
pub async fn listen(
    held: &mut Held,
    request: &Request,
    wait: Duration,
    is_starved: impl Fn() -> bool,
) -> Result<Heard> {
    let (wait, is_calm) = (wait.min(LONGEST_WAIT), Cell::new(false));
    let give_up = async {
        tokio::time::sleep(request.timeout).await;
        let look = async || require!(!is_starved(), "it is starved");
        is_calm.set(eventually("the machine is not starved", wait, look).await.is_ok());
    };
    let patient = Request { timeout: request.timeout + wait + MARGIN, ..request.clone() };
    let mut exchange = held.send_until(&patient, give_up).await?;
    let is_sure_silence = is_calm.get() && exchange.has_timed_out();
    let took = Duration::from_millis(exchange.ended_ms.saturating_sub(exchange.started_ms));
    if took > request.timeout && !exchange.has_timed_out() {
        exchange.result = Err(Failure::new(FailureKind::Timeout, "the open connection answered after the time limit"));
    }
    Ok(Heard { exchange, is_sure_silence })
}

/// A command to the lab's agent must end within two minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(90);
/// The request's own limit must not end it before the last look at the machine.
const MARGIN: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use std::io;
    use std::net::SocketAddr;

    use tokio::net::{TcpSocket, UdpSocket};

    use super::*;
    use crate::net::client::{Dialer, Protocol, Session};

    const LIMIT: Duration = Duration::from_millis(50);
    const LONG: Duration = Duration::from_mins(1);

    struct To(SocketAddr);

    impl Dialer for To {
        async fn resolve(&self, _: &str, _: u16) -> Result<SocketAddr, Failure> {
            Ok(self.0)
        }

        fn socket(&self, _: SocketAddr) -> io::Result<TcpSocket> {
            unreachable!("the flow is of datagrams")
        }

        fn udp_socket(&self, _: SocketAddr) -> io::Result<std::net::UdpSocket> {
            let socket = std::net::UdpSocket::bind("127.0.0.1:0")?;
            socket.set_nonblocking(true).map(|()| socket)
        }
    }

    /// `is_starved` gets the number of the look, and a function that makes the server answer.
    async fn heard(wait: Duration, is_starved: impl Fn(u32, &dyn Fn()) -> bool) -> (Heard, u32) {
        let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let request = Request { protocol: Protocol::Datagram, body: "a".into(), ..Request::get("udp://a:1/", LONG) };
        let answer = async {
            let (_, client) = server.recv_from(&mut [0; 8]).await.unwrap();
            server.send_to(b"b", client).await.map(|_| client).unwrap()
        };
        let dialer = To(server.local_addr().unwrap());
        let ((_, session), client) = tokio::join!(Session::open(&dialer, &request, None), answer);
        let (mut held, looks) = (Held::Loopback(Box::new(session.unwrap())), Cell::new(0));
        let look = || {
            looks.update(|count| count + 1);
            is_starved(looks.get(), &|| assert_eq!(server.try_send_to(b"b", client).unwrap(), 1))
        };
        (listen(&mut held, &Request { timeout: LIMIT, ..request }, wait, look).await.unwrap(), looks.get())
    }

    #[tokio::test]
    async fn silence_is_sure_once_the_starvation_has_ended() {
        for calm_from in [1, 4] {
            let (heard, looks) = heard(LONG, |look, _| look < calm_from).await;
            assert!(heard.is_sure_silence && heard.exchange.has_timed_out());
            assert_eq!(looks, calm_from);
        }
    }

    #[tokio::test]
    async fn silence_is_not_sure_while_the_starvation_lasts() {
        let (heard, _) = heard(LIMIT, |_, _| true).await;
        assert!(!heard.is_sure_silence && heard.exchange.has_timed_out());
    }

    #[tokio::test]
    async fn an_answer_that_starvation_has_delayed_is_no_silence() {
        let answering_late = |look, answer: &dyn Fn()| {
            if look == 3 {
                answer();
            }
            true
        };
        let (heard, _) = heard(LONG, answering_late).await;
        assert!(!heard.is_sure_silence);
        assert!(heard.exchange.result.unwrap_err().detail.contains("after the time limit"));
    }
}
