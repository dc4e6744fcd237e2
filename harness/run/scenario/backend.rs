//! Servers on loopback: lblab's own, and real HAProxy and nginx to check it against.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use http::StatusCode;
use http::request::Parts;
use http_body_util::{BodyExt, Collected};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use crate::cloud::balancer::http::{answer_requests, plain};
use crate::net::pki::mint::Identity;
use crate::net::pki::tls;
use crate::net::proxy_protocol::{self, Header};
use crate::support::descriptors;
use crate::support::process::Group;

/// Each answers as the lab's echo application does, and stops when it is dropped.
pub struct Backend {
    pub name: String,
    pub address: SocketAddr,
    server: Server,
}

enum Server {
    Ours { state: Arc<Mutex<State>>, _task: AbortOnDropHandle<()> },
    Program { _group: Group, _child: Box<Child>, folder: TempDir },
}

#[derive(Default)]
struct State {
    log: String,
    tls: Option<TlsAcceptor>,
}

impl Backend {
    pub fn ours(name: &str, at: IpAddr, expects_proxy: bool) -> Result<Self> {
        let (listener, state) = (TcpListener::bind((at, 0))?, Arc::<Mutex<State>>::default());
        listener.set_nonblocking(true)?;
        let (address, listener) = (listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?);
        let (shared, own_name) = (state.clone(), name.to_owned());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (stream, _) = descriptors::accept(&listener).await;
                let (state, name) = (shared.clone(), own_name.clone());
                connections.spawn(async move {
                    if let Err(error) = converse(stream, &name, expects_proxy, &state).await {
                        state.lock().unwrap().log += &format!("{error}\n");
                    }
                });
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { name: name.to_owned(), address, server: Server::Ours { state, _task: AbortOnDropHandle::new(task) } })
    }

    pub fn nginx(name: &str, at: IpAddr, expects_proxy: bool) -> Result<Self> {
        let (listen, client) = if expects_proxy { ("proxy_protocol", "$proxy_protocol_") } else { ("", "$remote_") };
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        Self::program(name, at, "nginx", &["-p", ".", "-e", "stderr", "-c", "config"], |address| {
            format!(
                r#"daemon off; pid nginx.pid; error_log stderr; events {{}}
                http {{ access_log off; {folders} server {{ listen {address} {listen};
                return 200 "backend: {name}\nclient: {client}addr\nclient-port: {client}port\n"; }} }}"#
            )
        })
    }

    pub fn haproxy(name: &str, at: IpAddr, expects_proxy: bool) -> Result<Self> {
        let accept = if expects_proxy { "accept-proxy" } else { "" };
        let answer = format!(
            r#"http-request return status 200 content-type text/plain lf-string "backend: {name}\nclient: %[src]\nclient-port: %[src_port]\n""#
        );
        Self::program(name, at, "haproxy", &["-db", "-f", "config"], |_| {
            format!("{HAPROXY_DEFAULTS}frontend echo\n mode http\n bind fd@0 {accept}\n {answer}\n")
        })
    }

    /// HAProxy as a balancer, with these options on its server line.
    pub fn haproxy_sender(at: IpAddr, to: SocketAddr, options: &str) -> Result<Self> {
        let config = format!(
            "{HAPROXY_DEFAULTS}listen send\n mode tcp\n bind fd@0\n unique-id-format from-haproxy\n server only {}:{} {options}\n",
            to.ip(),
            to.port()
        );
        Self::program("haproxy", at, "haproxy", &["-db", "-f", "config"], |_| config)
    }

    pub fn serve_chain(&self, identity: &Identity) -> Result<()> {
        let Server::Ours { state, .. } = &self.server else { bail!("only lblab's own backend can be given a chain") };
        state.lock().unwrap().tls = Some(tls::server(identity)?.into());
        Ok(())
    }

    pub fn log(&self) -> Result<String> {
        Ok(match &self.server {
            Server::Ours { state, .. } => state.lock().unwrap().log.clone(),
            Server::Program { folder, .. } => {
                String::from_utf8_lossy(&std::fs::read(folder.path().join("log"))?).into_owned()
            }
        })
    }

    /// The program inherits a socket that is listening already, so there is no port to race for and no start to wait for.
    fn program(
        name: &str,
        at: IpAddr,
        program: &str,
        args: &[&str],
        config: impl FnOnce(SocketAddr) -> String,
    ) -> Result<Self> {
        let (listener, folder) = (TcpListener::bind((at, 0))?, TempDir::new()?);
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        std::fs::write(folder.path().join("config"), config(address))?;
        let log = std::fs::File::create(folder.path().join("log"))?;
        let mut command = Command::new(program);
        command.args(args).current_dir(&folder).env("NGINX", "0;").stdin(Stdio::from(OwnedFd::from(listener)));
        let child = command.stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
        Ok(Self {
            name: name.to_owned(),
            address,
            server: Server::Program { _group: Group(child.id()), _child: Box::new(child), folder },
        })
    }
}

async fn converse(mut stream: TcpStream, name: &str, expects_proxy: bool, state: &Mutex<State>) -> Result<()> {
    let header = if expects_proxy { Some(read_header(&mut stream).await?) } else { None };
    let client = header.as_ref().and_then(|header| header.addresses).map_or(stream.peer_addr()?, |(source, _)| source);
    let mut facts = format!("backend: {name}\nclient: {}\nclient-port: {}\n", client.ip(), client.port());
    if let Some(Header { version, addresses, tlvs, .. }) = header {
        let tlvs: String =
            tlvs.iter().map(|tlv| format!(", TLV {:02x}={}", tlv.kind, hex::encode(&tlv.value))).collect();
        let version = if version == proxy_protocol::Version::One { 1 } else { 2 };
        let line = format!("header: v{version} {}{tlvs}\n", if addresses.is_some() { "PROXY" } else { "LOCAL" });
        facts += &line;
        state.lock().unwrap().log += &line;
    }
    let acceptor = state.lock().unwrap().tls.clone();
    let mut stream = match acceptor {
        Some(acceptor) => Either::Right(acceptor.accept(stream).await?),
        None => Either::Left(stream),
    };
    let answer = async |request: http::Request<hyper::body::Incoming>| {
        let (Parts { method, uri, headers, .. }, body) = request.into_parts();
        let line = |name: &str, value: &[u8]| format!("{name}: {}\n", String::from_utf8_lossy(value));
        let headers: String = headers.iter().map(|(name, value)| line(name.as_str(), value.as_bytes())).collect();
        let Ok(body) = body.collect().await.map(Collected::to_bytes) else {
            return plain(StatusCode::BAD_REQUEST, "the request's body was cut short\n");
        };
        let body = if body.is_empty() { String::new() } else { line("body", &body) };
        plain(StatusCode::OK, format!("{facts}method: {method}\npath: {uri}\n{headers}{body}"))
    };
    answer_requests(&mut stream, None, answer).await;
    // A prober does not wait for this.
    let _ = stream.shutdown().await;
    Ok(())
}

/// A byte at a time, so that nothing of the request is taken along.
async fn read_header(stream: &mut TcpStream) -> Result<Header> {
    let mut bytes = Vec::new();
    loop {
        bytes.push(stream.read_u8().await?);
        if let Some(header) = proxy_protocol::read(&bytes)? {
            return Ok(header);
        }
    }
}

const HAPROXY_DEFAULTS: &str = "global\n maxconn 200\n nbthread 1\ndefaults\n log stderr format raw daemon\n timeout connect 5s\n timeout client 30s\n timeout server 30s\n";
