//! Clients that use the sockets and the name server of a real place in the lab.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result};
use hickory_proto::op::{Message, ResponseCode};
use hickory_proto::rr::RecordType;
use tokio::net::TcpSocket;

use super::command::Vantage;
use super::hosts::Hosts;
use super::netns::Netns;
use super::{dns, router};
use crate::net::addresses::{CLIENT_PORTS, CLUSTER_DNS, CLUSTER_DNS_V6, Families, Family, GATEWAY, is_in_lab};
use crate::net::client::{Dialer, Failure, FailureKind, dns_query};

pub struct Place {
    netns: Netns,
    name_server: IpAddr,
    /// Those that it has an address of.
    families: Families,
    /// That which the request names.
    wanted: Option<Family>,
    /// Whether it uses a name's AAAA record before its A record.
    prefers_ipv6: bool,
    /// The domains under which it looks for a name.
    search: &'static [&'static str],
    subnets: Vec<ipnet::IpNet>,
}

impl Place {
    pub fn of(vantage: &Vantage, wanted: Option<Family>, hosts: &Hosts) -> Result<Self> {
        let with_ipv6_if = |has_it: bool| if has_it { Families::Both } else { Families::V4 };
        let (netns, name_server, families) = match vantage {
            Vantage::Outside => (router::outside_client(), GATEWAY.into(), with_ipv6_if(router::has_ipv6())),
            Vantage::Host(name) => {
                (hosts.netns(name)?, hosts.network.v4.addr().into(), with_ipv6_if(hosts.network.v6.is_some()))
            }
            Vantage::Pod { node, address } => {
                let name_server = if address.is_ipv4() { CLUSTER_DNS.into() } else { CLUSTER_DNS_V6.into() };
                let pods = std::fs::read_dir(format!("/proc/{}/root/run/netns", hosts.find(node)?.pid))?;
                let mut pods = pods.filter_map(|entry| Some(Netns::at(entry.ok()?.path())));
                let pod = pods.find(|netns| source_towards(netns, name_server) == Some(*address));
                (pod.with_context(|| format!("no pod on {node} has {address}"))?, name_server, hosts.families())
            }
        };
        let search = if matches!(vantage, Vantage::Pod { .. }) { &POD_SEARCH[..] } else { &[] };
        Ok(Self { netns, name_server, families, wanted, prefers_ipv6: false, search, subnets: hosts.subnets() })
    }

    /// That of an ACME server outside.
    pub fn of_acme_server(host: &str, hosts: &Hosts) -> Result<Self> {
        Ok(Self { netns: hosts.netns(host)?, prefers_ipv6: true, ..Self::of(&Vantage::Outside, None, hosts)? })
    }

    async fn look_up(&self, host: &str) -> Result<IpAddr> {
        let mut families = self.families.all().to_vec();
        families.retain(|family| self.wanted.is_none_or(|wanted| wanted == *family));
        if self.prefers_ipv6 {
            families.reverse();
        }
        let mut said = String::new();
        for name in candidates(host, self.search) {
            for family in &families {
                let record_type = if *family == Family::V4 { RecordType::A } else { RecordType::AAAA };
                let answer = self.ask(&name, record_type).await?;
                if let Some(address) = answer.answers.iter().find_map(|record| record.data.ip_addr()) {
                    return Ok(address);
                }
                said = match answer.metadata.response_code {
                    ResponseCode::NoError => format!("it has no {record_type} record"),
                    code => code.to_string(),
                };
            }
        }
        anyhow::bail!("{host}: {said}")
    }

    async fn ask(&self, host: &str, record_type: RecordType) -> Result<Message> {
        let query = dns_query(host, record_type)?;
        let socket = self.netns.enter(|| UdpSocket::bind((Family::of(self.name_server).unspecified(), 0)))?;
        socket.set_nonblocking(true)?;
        Ok(Message::from_vec(&dns::ask(socket.try_into()?, (self.name_server, 53).into(), &query.to_vec()?).await?)?)
    }

    fn ensure_it_has(&self, family: Family) -> Result<(), Failure> {
        match self.families.has(family) {
            true => Ok(()),
            false => {
                Err(Failure::not_sent(format!("this client has no {family}; set cluster.ipFamily in the topology")))
            }
        }
    }
}

impl Dialer for Place {
    async fn resolve(&self, host: &str, port: u16) -> Result<SocketAddr, Failure> {
        self.wanted.map_or(Ok(()), |family| self.ensure_it_has(family))?;
        let address = match host.parse() {
            Ok(address) => address,
            Err(_) => self.look_up(host).await.map_err(|error| Failure::new(FailureKind::Unresolved, error))?,
        };
        // Not even to what `cluster.allowedEgress` lists, which is for the user's own programs.
        if !is_in_lab(address, &self.subnets) {
            return Err(Failure::not_sent(format!("{address} is not an address of the lab")));
        }
        if !address.is_loopback() {
            self.ensure_it_has(Family::of(address))?;
        }
        Ok((address, port).into())
    }

    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket> {
        let socket = self.netns.tcp_socket(peer.ip())?;
        bind_next_port(peer, |local| socket.bind(local)).map(|()| socket)
    }

    fn udp_socket(&self, peer: SocketAddr) -> io::Result<UdpSocket> {
        let socket = self.netns.enter(|| bind_next_port(peer, UdpSocket::bind))?;
        socket.set_nonblocking(true).map(|()| socket)
    }
}

/// The names that a resolver tries, in order.
fn candidates(host: &str, search: &[&str]) -> Vec<String> {
    let search = if host.ends_with('.') { &[] } else { search };
    let searched = search.iter().map(|domain| format!("{host}.{domain}")).filter(|name| name.len() <= LONGEST_NAME);
    let mut names: Vec<String> = searched.collect();
    names.insert(if host.matches('.').count() < NDOTS { names.len() } else { 0 }, host.to_owned());
    names
}

/// The kernel reuses a port within seconds. A pass-through balancer still has an unanswered flow for two minutes, and
/// would send the new connection the way of the old one.
fn bind_next_port<T>(peer: SocketAddr, bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    for _ in CLIENT_PORTS {
        let port = CLIENT_PORTS.start + (TURN.fetch_add(1, Relaxed) % CLIENT_PORTS.len()) as u16;
        match bind((Family::of(peer.ip()).unspecified(), port).into()) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            other => return other,
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// Connecting a datagram socket sends nothing, and picks the namespace's own address as the source.
fn source_towards(netns: &Netns, peer: IpAddr) -> Option<IpAddr> {
    let source = netns.enter(|| {
        let socket = UdpSocket::bind((Family::of(peer).unspecified(), 0))?;
        socket.connect((peer, 53))?;
        socket.local_addr()
    });
    Some(source.ok()?.ip())
}

/// The kubelet's list starts with the pod's namespace. That is for bare names, and in a step those are the scenario's own.
const POD_SEARCH: [&str; 2] = ["svc.cluster.local", "cluster.local"];
/// A name with so many dots is first tried as it stands.
const NDOTS: usize = 5;
const LONGEST_NAME: usize = 253;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_searches_the_cluster_first_unless_the_name_is_long_or_absolute() {
        assert_eq!(candidates("a.b", &POD_SEARCH), ["a.b.svc.cluster.local", "a.b.cluster.local", "a.b"]);
        assert_eq!(candidates("a.b.c.d.e.f", &POD_SEARCH)[0], "a.b.c.d.e.f");
        assert_eq!(candidates("a.b.", &POD_SEARCH), ["a.b."]);
    }
}
