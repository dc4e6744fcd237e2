//! A socket in front of the Docker engine's. Dropping it is the engine's death to its callers, and to nobody else.

use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Runtime;

use crate::common::Folder;

pub struct Relay {
    _connections: Runtime,
    folder: Folder,
}

impl Relay {
    pub fn start() -> Self {
        let (runtime, folder) = (Runtime::new().unwrap(), Folder::new());
        let host = folder.run("docker", "context inspect --format {{.Endpoints.docker.Host}}").exits(0).out;
        let engine = host.trim().strip_prefix("unix://").expect("the engine is local").to_owned();
        let listener = runtime.block_on(async { UnixListener::bind(folder.path("engine.sock")) }).unwrap();
        runtime.spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                let mut engine = UnixStream::connect(&engine).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut caller, &mut engine).await });
            }
        });
        Self { _connections: runtime, folder }
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.folder.path("engine.sock").display())
    }
}
