//! Public DNS, and the view of it that the cluster gets. It forwards only to name servers in the lab.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use hickory_proto::op::{Message, OpCode, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use super::cloud::{Cloud, Key};
use super::command::{DnsTarget, RecordKey, View};
use super::dns_updates::{NAME_SERVER, Updates};
use super::hosts::Hosts;
use crate::net::addresses::{Family, GATEWAY};
use crate::objects::names::name_fits;
use crate::support::descriptors;

pub struct Dns {
    cloud: Arc<Cloud>,
    hosts: Arc<Hosts>,
    records: Scoped<RecordKey, DnsTarget>,
    /// The addresses of the Services that MetalLB serves.
    statuses: Mutex<HashMap<Key, Vec<IpAddr>>>,
    zones: Scoped<String, Ipv4Addr>,
    updates: Updates,
}

/// Each value with the scope that owns it.
type Scoped<Key, Value> = Mutex<HashMap<Key, (String, Value)>>;

impl Dns {
    pub fn new(cloud: Arc<Cloud>, hosts: Arc<Hosts>) -> Self {
        let (records, statuses, zones, updates) = Default::default();
        Self { cloud, hosts, records, statuses, zones, updates }
    }

    /// Names the server itself, in the family in which pods reach it.
    pub fn introduce(&self, family: Family) {
        self.set("(the lab)", RecordKey::everywhere(NAME_SERVER), DnsTarget::Addresses(vec![family.twin(GATEWAY)]));
    }

    /// A name that starts with `*.` answers for every name below it.
    pub fn set(&self, scope: &str, key: RecordKey, target: DnsTarget) {
        self.records
            .lock()
            .unwrap()
            .insert(RecordKey { name: key.name.to_lowercase(), ..key }, (scope.to_owned(), target));
    }

    pub fn remove(&self, key: RecordKey) {
        self.records.lock().unwrap().remove(&RecordKey { name: key.name.to_lowercase(), ..key });
    }

    pub fn status(&self, service: &Key) -> Vec<IpAddr> {
        self.statuses.lock().unwrap().get(service).cloned().unwrap_or_default()
    }

    pub fn set_status(&self, service: &Key, addresses: Vec<IpAddr>) {
        let mut statuses = self.statuses.lock().unwrap();
        statuses.insert(service.clone(), addresses);
        statuses.retain(|_, addresses| !addresses.is_empty());
    }

    /// Questions about the zone go to its server, except for the addresses that we hold.
    pub fn delegate(&self, scope: String, zone: String, server: Ipv4Addr) {
        self.zones.lock().unwrap().insert(zone, (scope, server));
    }

    pub fn release(&self, scope: &str) {
        self.records.lock().unwrap().retain(|_, (owner, _)| owner != scope);
        self.statuses.lock().unwrap().retain(|(owner, _), _| owner != scope);
        self.zones.lock().unwrap().retain(|_, (owner, _)| owner != scope);
    }

    pub async fn serve(self: Arc<Self>, address: IpAddr, view: View) -> Result<()> {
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
            let addresses = self.look_up(&name, view);
            let asked = addresses.iter().filter_map(|address| match (address, query.query_type()) {
                (IpAddr::V4(address), RecordType::A) => Some(RData::A((*address).into())),
                (IpAddr::V6(address), RecordType::AAAA) => Some(RData::AAAA((*address).into())),
                _ => None,
            });
            let asked: Vec<Record> = asked.map(|data| Record::from_rdata(query.name().clone(), 0, data)).collect();
            match delegate {
                _ if !updated.is_empty() => response.answers.extend(updated),
                _ if !asked.is_empty() => response.answers.extend(asked),
                Some(server) => return ask(UdpSocket::bind("0.0.0.0:0").await?, (server, 53).into(), bytes).await,
                None if addresses.is_empty() => response.metadata.response_code = ResponseCode::NXDomain,
                None => {}
            }
            response.add_query(query);
        }
        Ok(response.to_vec()?)
    }

    fn look_up(&self, name: &str, view: View) -> Vec<IpAddr> {
        let of_family = |family: Family| {
            let addresses = self.target(name, view, family).map(|target| self.addresses(target)).unwrap_or_default();
            addresses.into_iter().filter(move |address| Family::of(*address) == family)
        };
        of_family(Family::V4).chain(of_family(Family::V6)).collect()
    }

    /// The nearest name wins, and then the record that says most.
    fn target(&self, name: &str, view: View, family: Family) -> Option<DnsTarget> {
        let records = self.records.lock().unwrap();
        let names = std::iter::once(name.to_owned()).chain(parents(name).map(|parent| format!("*.{parent}")));
        let forms = [(Some(view), Some(family)), (Some(view), None), (None, None)];
        let mut keys =
            names.flat_map(|name| forms.map(|(view, family)| RecordKey { name: name.clone(), view, family }));
        keys.find_map(|key| Some(records.get(&key)?.1.clone()))
    }

    pub fn addresses(&self, target: DnsTarget) -> Vec<IpAddr> {
        match target {
            DnsTarget::Addresses(addresses) => addresses,
            DnsTarget::Host(name) => self.hosts.find(&name).iter().flat_map(|host| host.addresses()).collect(),
            DnsTarget::Balancer { scope, name, entrance } => {
                let statuses = self.statuses.lock().unwrap();
                let pooled = statuses.iter().find(|(key, _)| key.0 == scope && name_fits(&name, &key.1));
                pooled.map_or_else(|| self.cloud.addresses(&(scope, name), entrance), |(_, its)| its.clone())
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
