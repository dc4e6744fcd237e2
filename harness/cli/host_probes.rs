//! `lblab explain --probe`: one DNS query and one request for each host.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::net::TcpSocket;

use super::labs::Which;
use crate::check::{Hop, HostPath};
use crate::cloud::agent::command::Vantage;
use crate::lab::{Lab, Labs};
use crate::net::client::{Dialer, Exchange, Failure, FailureKind, Request, fetch};
use crate::net::pki::Chain;
use crate::objects::names::is_label;
use crate::objects::snapshot::{Answer, HostProbe, Note, ServedCertificate};

/// Answers with a [`HostProbe`] for each host that a client can ask for. No redirect is followed.
pub async fn send(paths: &[HostPath]) -> Result<Vec<Value>> {
    let is_a_name =
        |path: &&HostPath| path.host.split('.').all(is_label) && path.host.parse::<std::net::IpAddr>().is_err();
    let public: Vec<&HostPath> =
        paths.iter().filter(|path| path.has(Hop::Route) || path.needs_self_check).filter(is_a_name).collect();
    ensure!(
        public.len() <= MOST_HOSTS,
        "--probe asks at most {MOST_HOSTS} hosts, and there are {}. Name some hosts, or pass --namespace",
        public.len()
    );
    let lab = match Labs::named_by_environment() {
        Some(name) => Some(Which::named(name).lab().await.context("LBLAB_LAB is set")?),
        None => None,
    };
    let probes: Vec<_> = public.into_iter().map(|path| probe(path, lab.as_ref())).collect();
    futures::stream::iter(probes).buffered(AT_A_TIME).try_collect().await
}

async fn probe(path: &HostPath, lab: Option<&Lab>) -> Result<Value> {
    let scheme = if path.has_tls { "https" } else { "http" };
    let request = Request::get(format!("{scheme}://{}/", path.host), Duration::from_secs(5));
    let exchange = match lab {
        Some(lab) => lab.agent.fetch(Vantage::Outside, request).await?,
        None => fetch(&ThisMachine, &request).await,
    };
    let Exchange { url, peer, chain_pem, result, .. } = exchange;
    let answer =
        result.map_or_else(|failure| Answer::Failure(failure.to_string()), |response| Answer::Status(response.status));
    let certificate = chain_pem.map(|pem| served(&pem)).transpose()?;
    Ok(HostProbe { url, address: peer.map(|peer| peer.ip()), answer, certificate }.to_object(None, &path.host))
}

fn served(pem: &str) -> Result<ServedCertificate> {
    let chain = Chain::parse(pem.as_bytes())?;
    let (leaf, not_after) =
        (chain.leaf(), Timestamp::from_second(chain.leaf().not_after.unix_timestamp()).unwrap_or(Timestamp::MAX));
    Ok(ServedCertificate {
        dns_names: leaf.dns_names.clone(),
        issuer: leaf.issuer.clone(),
        is_self_signed: leaf.is_self_signed(),
        not_after,
        is_expired: not_after < Timestamp::now(),
    })
}

struct ThisMachine;

impl Dialer for ThisMachine {
    async fn resolve(&self, host: &str, port: u16) -> Result<SocketAddr, Failure> {
        let unresolved = |detail: String| Failure { kind: FailureKind::Unresolved, detail, was_not_sent: false };
        let addresses = tokio::net::lookup_host((host, port)).await.map_err(|error| unresolved(error.to_string()))?;
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| unresolved(format!("{host} has no address")))
    }

    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket> {
        if peer.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
    }
}

const AT_A_TIME: usize = 8;
const MOST_HOSTS: usize = 500;
