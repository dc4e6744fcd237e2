use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::record::End;
use super::*;
use crate::net::proxy_protocol::{self, Preamble};
use crate::provider::plan::{Algorithm, AllDown, Backend, Entrance, Listener, Mode, Plan, Target};
use crate::support::wait::{eventually, require};

struct Loopback {
    balancer: Balancer,
    front: SocketAddr,
    backends: Vec<TcpListener>,
}

async fn loopback(backend_count: usize, adjust: impl FnOnce(&mut Plan)) -> Loopback {
    let address = Ipv4Addr::LOCALHOST.into();
    let backends =
        futures::future::try_join_all((0..backend_count).map(|_| TcpListener::bind((address, 0)))).await.unwrap();
    let describe = |(index, listener): (usize, &TcpListener)| Backend {
        ipv6: None,
        name: index.to_string(),
        address,
        only_port: Some(listener.local_addr().unwrap().port()),
    };
    let listener = Listener::tcp(80, Mode::Tcp(Preamble::Omit), Target::Port(0), None);
    let mut plan = Plan {
        listeners: vec![listener],
        backends: backends.iter().enumerate().map(describe).collect(),
        ..Plan::default()
    };
    adjust(&mut plan);
    let mut balancer = Balancer::new("test", Placement::Loopback(address));
    balancer.apply(plan, &Certificates::new()).await.unwrap();
    Loopback { front: balancer.socket(Entrance::Frontend, 80).unwrap(), balancer, backends }
}

impl Loopback {
    /// The client's end, the backend's end, and which backend it is.
    async fn connect(&self) -> (TcpStream, TcpStream, usize) {
        let client = TcpStream::connect(self.front).await.unwrap();
        let (accepted, index, _) =
            futures::future::select_all(self.backends.iter().map(|listener| Box::pin(listener.accept()))).await;
        (client, accepted.unwrap().0, index)
    }

    async fn recorded(&self, index: usize, end: End) {
        let look = async || {
            require!(self.balancer.snapshot().await?.connections.get(index).map(|one| one.end) == Some(end), "not yet")
        };
        eventually("the end is recorded", Duration::from_secs(20), look).await.unwrap();
    }
}

async fn rest_of(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).await.unwrap();
    bytes
}

#[tokio::test]
async fn a_half_close_is_passed_on_and_the_answer_still_comes_back() {
    let loopback = loopback(1, |plan| plan.listeners[0].mode = Mode::Tcp(Preamble::PLAIN_V2)).await;
    let (mut client, mut backend, _) = loopback.connect().await;
    client.write_all(b"GET /a?secret HTTP/1.0\r\n").await.unwrap();
    client.shutdown().await.unwrap();
    let received = rest_of(&mut backend).await;
    let header = proxy_protocol::read(&received).unwrap().unwrap();
    assert_eq!(header.addresses, Some((client.local_addr().unwrap(), loopback.front)));
    assert_eq!(&received[header.length..], b"GET /a?secret HTTP/1.0\r\n");
    backend.write_all(b"late answer").await.unwrap();
    drop(backend);
    assert_eq!(rest_of(&mut client).await, b"late answer");
    loopback.recorded(0, End::Closed).await;
    assert_eq!(loopback.balancer.snapshot().await.unwrap().connections[0].request_line, "GET /a");
    loopback.balancer.stop().await.unwrap();
}

#[tokio::test]
async fn what_a_client_says_before_the_backend_is_reached_follows_the_header() {
    let loopback = loopback(1, |plan| plan.listeners[0].mode = Mode::Tcp(Preamble::V1)).await;
    // Blocking calls, so that the balancer cannot run before all is said.
    let mut client = std::net::TcpStream::connect(loopback.front).unwrap();
    std::io::Write::write_all(&mut client, b"GET /early HTTP/1.0\r\n").unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    let received = rest_of(&mut loopback.backends[0].accept().await.unwrap().0).await;
    let header = proxy_protocol::read(&received).unwrap().unwrap();
    assert_eq!(&received[header.length..], b"GET /early HTTP/1.0\r\n");
    assert_eq!(loopback.balancer.snapshot().await.unwrap().connections[0].request_line, "GET /early HTTP/1.0");
}

#[tokio::test]
async fn more_than_the_sockets_hold_arrives_whole_in_both_directions() {
    let loopback = loopback(1, |_| {}).await;
    let (mut client, mut backend, _) = loopback.connect().await;
    let mut data = vec![0; 24 << 20];
    fastrand::Rng::with_seed(1).fill(&mut data);
    let send_then_read = async |stream: &mut TcpStream| {
        let (mut reader, mut writer) = stream.split();
        let mut received = Vec::new();
        let write = async { writer.write_all(&data).await.and(writer.shutdown().await) };
        tokio::try_join!(write, reader.read_to_end(&mut received)).unwrap();
        received == data
    };
    assert_eq!(tokio::join!(send_then_read(&mut client), send_then_read(&mut backend)), (true, true));
}

#[tokio::test]
async fn a_backends_reset_reaches_the_client_as_one() {
    let loopback = loopback(1, |_| {}).await;
    let (mut client, mut backend, _) = loopback.connect().await;
    client.write_u8(1).await.unwrap();
    backend.read_u8().await.unwrap();
    socket2::SockRef::from(&backend).set_linger(Some(Duration::ZERO)).unwrap();
    drop(backend);
    assert_eq!(client.read_u8().await.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[tokio::test]
async fn least_connections_fills_the_gap_where_round_robin_takes_turns() {
    for (algorithm, expected) in [(Algorithm::RoundRobin, 0), (Algorithm::LeastConnections, 1)] {
        let loopback = loopback(2, |plan| plan.algorithm = algorithm).await;
        let (first, second) = (loopback.connect().await, loopback.connect().await);
        assert_eq!((first.2, second.2), (0, 1));
        drop(second);
        loopback.recorded(1, End::Closed).await;
        assert_eq!(loopback.connect().await.2, expected, "{algorithm:?}");
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed() {
    let loopback = loopback(1, |plan| plan.listeners[0].idle_timeout = Some(Duration::from_millis(50))).await;
    let (mut client, _backend, _) = loopback.connect().await;
    assert_eq!(rest_of(&mut client).await, b"");
    loopback.recorded(0, End::Idle).await;
}

#[tokio::test]
async fn with_no_backend_the_assumption_decides_between_closing_and_hanging() {
    for (all_down, is_closed) in [(AllDown::Close, true), (AllDown::Hang, false)] {
        let loopback = loopback(0, |plan| plan.all_down = all_down).await;
        let mut client = TcpStream::connect(loopback.front).await.unwrap();
        loopback.recorded(0, End::NoBackend).await;
        let timeout = Duration::from_millis(if is_closed { 20_000 } else { 100 });
        assert_eq!(tokio::time::timeout(timeout, rest_of(&mut client)).await.is_ok(), is_closed);
    }
}

#[tokio::test]
async fn an_open_connection_outlives_a_change_of_plan_and_a_bad_plan_changes_nothing() {
    let mut loopback = loopback(1, |_| {}).await;
    let (mut client, mut backend, _) = loopback.connect().await;
    let mut plan = loopback.balancer.plan().clone();
    plan.listeners[0].mode = Mode::Tcp(Preamble::V1);
    loopback.balancer.apply(plan.clone(), &Certificates::new()).await.unwrap();
    plan.listeners[0].mode = Mode::Http {
        preamble: Preamble::Omit,
        certificate: Some("absent".into()),
        http2: false,
        websocket_idle_timeout: None,
    };
    assert!(loopback.balancer.apply(plan, &Certificates::new()).await.unwrap_err().to_string().contains("absent"));
    client.write_u8(7).await.unwrap();
    assert_eq!(backend.read_u8().await.unwrap(), 7);
    assert_eq!(loopback.connect().await.1.read_u8().await.unwrap(), b'P');
}

#[test]
fn records_are_bounded_and_an_old_connection_cannot_touch_a_newer_one() {
    let recorder = record::Recorder::default();
    let open = || recorder.connection((Ipv4Addr::LOCALHOST, 1).into(), 80, Preamble::Omit, None, End::Open);
    let oldest = open();
    (0..5000).for_each(|_| open().end(End::Closed));
    oldest.end(End::Broken);
    assert_eq!(recorder.lock().connections.iter().filter(|one| one.end == End::Closed).count(), 2000);
}
