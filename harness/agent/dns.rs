//! Public DNS, and the view of it that the cluster gets. It forwards only to name servers in the lab.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use hickory_proto::op::{Message, OpCode, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use super::cloud::Cloud;
use super::command::{DnsTarget, View};
use super::dns_updates::{NAME_SERVER, Updates};
use super::hosts::Hosts;
use crate::addresses::GATEWAY;
use crate::descriptors;

pub struct Dns {
    cloud: Arc<Cloud>,
    hosts: Arc<Hosts>,
    /// A record without a view is in both.
    records: Scoped<(String, Option<View>), DnsTarget>,
    zones: Scoped<String, Ipv4Addr>,
    updates: Updates,
}

/// Each value with the scope that owns it.
type Scoped<Key, Value> = Mutex<HashMap<Key, (String, Value)>>;

impl Dns {
    pub fn new(cloud: Arc<Cloud>, hosts: Arc<Hosts>) -> Self {
        let dns =
            Self { cloud, hosts, records: Mutex::default(), zones: Mutex::default(), updates: Updates::default() };
        dns.set("(the lab)", NAME_SERVER, None, DnsTarget::Address(GATEWAY));
        dns
    }

    /// A name that starts with `*.` answers for every name below it.
    pub fn set(&self, scope: &str, name: &str, view: Option<View>, target: DnsTarget) {
        self.records.lock().unwrap().insert((name.to_lowercase(), view), (scope.to_owned(), target));
    }

    pub fn remove(&self, name: &str, view: Option<View>) {
        self.records.lock().unwrap().remove(&(name.to_lowercase(), view));
    }

    /// Questions about the zone go to its server, except for the addresses that we hold.
    pub fn delegate(&self, scope: String, zone: String, server: Ipv4Addr) {
        self.zones.lock().unwrap().insert(zone, (scope, server));
    }

    pub fn release(&self, scope: &str) {
        self.records.lock().unwrap().retain(|_, (owner, _)| owner != scope);
        self.zones.lock().unwrap().retain(|_, (owner, _)| owner != scope);
    }

    pub async fn serve(self: Arc<Self>, address: Ipv4Addr, view: View) -> Result<()> {
        let (datagrams, streams) =
            (Arc::new(UdpSocket::bind((address, 53)).await?), TcpListener::bind((address, 53)).await?);
        loop {
            let (dns, mut query) = (self.clone(), vec![0; 4096]);
            tokio::select! {
                received = datagrams.recv_from(&mut query) => {
                    let ((length, asker), datagrams) = (received?, datagrams.clone());
                    tokio::spawn(async move { anyhow::Ok(datagrams.send_to(&dns.answer(&query[..length], view).await?, asker).await?) });
                }
                (stream, _) = descriptors::accept(&streams) => drop(tokio::spawn(dns.converse(stream, view))),
            }
        }
    }

    async fn converse(self: Arc<Self>, mut stream: TcpStream, view: View) -> Result<()> {
        loop {
            let mut query = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut query).await?;
            let answer = self.answer(&query, view).await?;
            stream.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat()).await?;
        }
    }

    async fn answer(&self, bytes: &[u8], view: View) -> Result<Vec<u8>> {
        let request = Message::from_vec(bytes)?;
        let mut response = Message::response(request.metadata.id, request.metadata.op_code);
        (response.metadata.authoritative, response.metadata.recursion_available) = (true, true);
        response.metadata.recursion_desired = request.metadata.recursion_desired;
        if request.metadata.op_code == OpCode::Update {
            self.updates.apply(&request.authorities);
            response.add_queries(request.queries);
            return Ok(response.to_vec()?);
        }
        for query in request.queries {
            let updated = self.updates.answers(&query);
            let name = query.name().to_ascii().trim_end_matches('.').to_lowercase();
            let delegate = std::iter::once(&*name)
                .chain(parents(&name))
                .find_map(|zone| Some(self.zones.lock().unwrap().get(zone)?.1));
            match (self.look_up(&name, view), delegate) {
                _ if !updated.is_empty() => response.answers.extend(updated),
                (Some(address), _) if query.query_type() == RecordType::A => {
                    response.add_answer(Record::from_rdata(query.name().clone(), 0, RData::A(address.into())));
                }
                (_, Some(server)) => return ask(UdpSocket::bind("0.0.0.0:0").await?, (server, 53).into(), bytes).await,
                (Some(_), None) => {}
                (None, None) => response.metadata.response_code = ResponseCode::NXDomain,
            }
            response.add_query(query);
        }
        Ok(response.to_vec()?)
    }

    fn look_up(&self, name: &str, view: View) -> Option<Ipv4Addr> {
        let records = self.records.lock().unwrap();
        let mut names = std::iter::once(name.to_owned()).chain(parents(name).map(|parent| format!("*.{parent}")));
        match names.find_map(|name| records.get(&(name.clone(), Some(view))).or(records.get(&(name, None))))? {
            (_, DnsTarget::Address(address)) => Some(*address),
            (_, DnsTarget::Host(name)) => self.hosts.find(name).ok().map(|host| host.address),
            (_, DnsTarget::Balancer { scope, name, entrance }) => {
                self.cloud.address(&(scope.clone(), name.clone()), *entrance)
            }
        }
    }
}

pub async fn ask(socket: UdpSocket, server: SocketAddr, query: &[u8]) -> Result<Vec<u8>> {
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut answer = vec![0; 4096];
    let length = tokio::time::timeout(Duration::from_secs(5), socket.recv(&mut answer)).await??;
    answer.truncate(length);
    Ok(answer)
}

fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(move |(at, _)| &name[at + 1..])
}
