//! The network namespaces of the lab's own containers. The agent shares the engine's process ids to reach them.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use tokio::net::TcpSocket;

use crate::support::process::Program;

#[derive(Clone, Debug, PartialEq)]
pub struct Netns(PathBuf);

impl Netns {
    pub fn of_process(pid: u32) -> Self {
        Self(format!("/proc/{pid}/ns/net").into())
    }

    pub fn at(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().to_owned())
    }

    /// A socket stays in the namespace that it was made in, so a passing thread is enough.
    pub fn enter<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let namespace = std::fs::File::open(&self.0)?;
        let inside = || switch_to(&namespace).and_then(|()| make());
        std::thread::scope(|scope| scope.spawn(inside).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn flag(&self) -> String {
        format!("--net={}", self.0.display())
    }

    pub fn program(&self, name: &str) -> Program {
        Program::new("nsenter").args([&self.flag(), name])
    }

    pub async fn ip(&self, commands: String) -> anyhow::Result<()> {
        self.program("ip").args(["-batch", "-"]).input(commands).run().await.map(drop)
    }

    /// In this namespace, and of that address's family.
    pub fn tcp_socket(&self, like: IpAddr) -> io::Result<TcpSocket> {
        self.enter(if like.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 })
    }
}

#[cfg(target_os = "linux")]
fn switch_to(namespace: &std::fs::File) -> io::Result<()> {
    Ok(nix::sched::setns(namespace, nix::sched::CloneFlags::CLONE_NEWNET)?)
}

#[cfg(not(target_os = "linux"))]
fn switch_to(_: &std::fs::File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
