//! Accepts connections for a proxying listener, and serves the TCP ones.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::faults::Faults;
use super::record::End;
use super::route::Route;
use super::{http, relay};
use crate::provider::plan::{AllDown, Mode};
use crate::support::descriptors;

/// Each connection keeps the route that it began with. Ending this task ends them all.
pub async fn accept_forever(listener: TcpListener, route: watch::Receiver<Arc<Route>>) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, client) = descriptors::accept(&listener).await;
        connections.spawn(serve(route.borrow().clone(), stream, client));
        while let Some(finished) = connections.try_join_next() {
            finished.expect("a connection's task panicked");
        }
    }
}

async fn serve(route: Arc<Route>, mut stream: TcpStream, client: SocketAddr) {
    let Faults { reset, black_hole, .. } = *route.shared.faults.borrow();
    if reset || !route.access.admits(client.ip()) {
        route.record(client, None, if reset { End::Fault } else { End::Denied });
        let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
        return;
    }
    if black_hole {
        route.record(client, None, End::Fault);
        return Box::pin(swallow(stream)).await;
    }
    let Ok(frontend) = stream.local_addr() else { return };
    if !matches!(route.listener.mode, Mode::Tcp(_)) {
        // Boxed, so that TCP connections do not each carry room for HTTP's state.
        return Box::pin(http::serve(route, stream, client, frontend)).await;
    }
    let Some(lease) = route.pick() else {
        route.record(client, None, End::NoBackend);
        if route.all_down == AllDown::Hang {
            Box::pin(swallow(stream)).await;
        }
        return;
    };
    let entry = route.record(client, Some(&lease), End::Open);
    let Ok((mut backend, header)) = Box::pin(route.connect(lease.0, client, frontend)).await else {
        return entry.end(End::BackendUnreachable);
    };
    entry.delivered();
    entry.end(relay::relay(&mut stream, &mut backend, header, route.listener.idle_timeout, &entry).await);
}

async fn swallow(mut stream: TcpStream) {
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
