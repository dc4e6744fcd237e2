//! One listener's share of a plan, ready for connections to use.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::checks::State;
use super::faults::Faults;
use super::record::{End, Entry};
use super::shared::Shared;
use crate::net::addresses::Family;
use crate::provider::plan::{Access, Algorithm, AllDown, Listener};

pub struct Route {
    pub listener: Listener,
    /// That in which clients come.
    pub family: Family,
    pub members: Vec<Member>,
    pub algorithm: Algorithm,
    pub access: Access,
    pub all_down: AllDown,
    pub fails_open: bool,
    pub tls: Option<TlsAcceptor>,
    pub turn: AtomicUsize,
    pub shared: Arc<Shared>,
}

pub struct Member {
    pub name: String,
    pub socket: SocketAddr,
    /// By which the kernel routes packets to it.
    pub mark: u32,
    pub state: Option<watch::Receiver<State>>,
    pub open: Arc<AtomicUsize>,
}

/// Counts as one open connection of a member, until it is dropped.
pub struct Lease<'a>(pub &'a Member);

impl Route {
    pub fn pick(&self) -> Option<Lease<'_>> {
        let is_open = self.fails_open && !self.members.iter().any(Member::is_up);
        let healthy = || self.members.iter().filter(move |member| is_open || member.is_up());
        let count = healthy().count();
        let mut in_turn = healthy().cycle().skip(self.turn.fetch_add(1, Relaxed).checked_rem(count)?).take(count);
        let member = match self.algorithm {
            Algorithm::RoundRobin => in_turn.next(),
            Algorithm::LeastConnections => in_turn.min_by_key(|member| member.open.load(Relaxed)),
        }?;
        member.open.fetch_add(1, Relaxed);
        Some(Lease(member))
    }

    pub fn record(&self, client: SocketAddr, lease: Option<&Lease<'_>>, end: End) -> Entry<'_> {
        let backend = lease.map(|lease| lease.0.name.as_str());
        self.shared.recorder.connection(client, self.listener.port, self.listener.mode.preamble(), backend, end)
    }

    /// Connects to a member, and answers with the header that is to be sent first, in one write. Under the fault that
    /// splits it, that is its second half.
    pub async fn connect(
        &self,
        member: &Member,
        client: SocketAddr,
        frontend: SocketAddr,
    ) -> io::Result<(TcpStream, Vec<u8>)> {
        let Faults { latency, split_header, .. } = *self.shared.faults.borrow();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let mut stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(member.socket)).await??;
        stream.set_nodelay(true)?;
        let mut header = self.listener.mode.preamble().for_client(client, frontend);
        if split_header && !header.is_empty() {
            stream.write_all(&header[..header.len() / 2]).await?;
            header.drain(..header.len() / 2);
            tokio::time::sleep(SPLIT_GAP).await;
        }
        Ok((stream, header))
    }
}

impl Member {
    pub fn is_up(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state.borrow().health.is_up)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Relaxed);
    }
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for even a busy receiver to read the first half alone.
const SPLIT_GAP: Duration = Duration::from_millis(200);
