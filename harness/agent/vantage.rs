//! Clients that use the sockets and the name server of a real place in the lab.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result};
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RData, RecordType};
use tokio::net::TcpSocket;

use super::command::Vantage;
use super::dns;
use super::hosts::Hosts;
use super::netns::Netns;
use crate::addresses::{CLIENT_PORTS, CLUSTER_DNS, GATEWAY};
use crate::client::{Dialer, Failure, FailureKind};

pub struct Place {
    netns: Netns,
    name_server: Ipv4Addr,
    subnets: Vec<ipnet::Ipv4Net>,
}

impl Place {
    pub fn of(vantage: &Vantage, hosts: &Hosts) -> Result<Self> {
        let (netns, name_server) = match vantage {
            Vantage::Outside => (Hosts::outside_client(), GATEWAY),
            Vantage::Host(name) => (hosts.netns(name)?, hosts.own.addr()),
            Vantage::Pod { node, address } => {
                let pods = std::fs::read_dir(format!("/proc/{}/root/run/netns", hosts.find(node)?.pid))?;
                let mut pods = pods.filter_map(|entry| Some(Netns::at(entry.ok()?.path())));
                (
                    pods.find(|netns| has_address(netns, *address))
                        .with_context(|| format!("no pod on {node} has {address}"))?,
                    CLUSTER_DNS,
                )
            }
        };
        Ok(Self { netns, name_server, subnets: hosts.subnets() })
    }

    async fn look_up(&self, host: &str) -> Result<Ipv4Addr> {
        let mut query = Message::query();
        query.metadata.recursion_desired = true;
        query.add_query(Query::query(Name::from_ascii(format!("{host}."))?, RecordType::A));
        let socket = self.netns.enter(|| UdpSocket::bind("0.0.0.0:0"))?;
        socket.set_nonblocking(true)?;
        let answer =
            Message::from_vec(&dns::ask(socket.try_into()?, (self.name_server, 53).into(), &query.to_vec()?).await?)?;
        let mut addresses = answer
            .answers
            .iter()
            .filter_map(|record| if let RData::A(address) = record.data { Some(address.0) } else { None });
        addresses.next().with_context(|| format!("{host}: {}", answer.metadata.response_code))
    }
}

impl Dialer for Place {
    async fn resolve(&self, host: &str, port: u16) -> Result<SocketAddr, Failure> {
        let address = match host.parse() {
            Ok(address) => address,
            Err(_) => self.look_up(host).await.map_err(|error| Failure::new(FailureKind::Unresolved, error))?,
        };
        // A node has a default route, and nothing in the lab may use it.
        match crate::addresses::is_in_lab(address, &self.subnets) {
            true => Ok((IpAddr::V4(address), port).into()),
            false => Err(Failure::not_sent(format!("{address} is not an address of the lab"))),
        }
    }

    fn socket(&self, _: SocketAddr) -> io::Result<TcpSocket> {
        let socket = self.netns.enter(TcpSocket::new_v4)?;
        bind_next_port(&socket).map(|()| socket)
    }
}

/// The kernel reuses a port within seconds. A pass-through balancer still has an unanswered flow for two minutes, and
/// would send the new connection the way of the old one.
fn bind_next_port(socket: &TcpSocket) -> io::Result<()> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    for _ in CLIENT_PORTS {
        let port = CLIENT_PORTS.start + (TURN.fetch_add(1, Relaxed) % CLIENT_PORTS.len()) as u16;
        match socket.bind((Ipv4Addr::UNSPECIFIED, port).into()) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            other => return other,
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// Connecting a datagram socket sends nothing, and picks the namespace's own address as the source.
fn has_address(netns: &Netns, address: Ipv4Addr) -> bool {
    let source = netns.enter(|| {
        let socket = UdpSocket::bind("0.0.0.0:0")?;
        socket.connect((CLUSTER_DNS, 53))?;
        socket.local_addr()
    });
    source.is_ok_and(|source| source.ip() == address)
}
