//! A socket in front of the Docker engine's. Dropping it is the engine's death to its callers, and to nobody else.

use std::sync::mpsc;

use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::{Builder, Runtime};

use crate::common::Folder;

pub struct Relay {
    connections: Runtime,
    folder: Folder,
}

impl Relay {
    pub fn start() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let folder = Folder::new();
        let host = folder.run("docker", "context inspect --format {{.Endpoints.docker.Host}}").exits(0).out;
        let engine = host.trim().strip_prefix("unix://").expect("the engine is local").to_owned();
        let listener = runtime.block_on(async { UnixListener::bind(folder.path("engine.sock")) }).unwrap();
        runtime.spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                let mut engine = UnixStream::connect(&engine).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut caller, &mut engine).await });
            }
        });
        Self { connections: runtime, folder }
    }

    /// Blocks the relay's one thread until the result is dropped. Connections stay open, and get no answer.
    pub fn freeze(&self) -> mpsc::Sender<()> {
        let (frozen, thawed) = mpsc::channel();
        self.connections.spawn(async move { thawed.recv() });
        frozen
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.folder.path("engine.sock").display())
    }
}
