//! What an HTTP listener does with a connection once it has become a WebSocket.

use std::time::Duration;

use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::sync::Notify;
use tokio_util::io::InspectReader;

use super::record::End;

pub struct Tunnel {
    pub client: OnUpgrade,
    pub backend: Upgraded,
    pub backend_name: String,
}

impl Tunnel {
    pub async fn relay(self, idle: Option<Duration>) -> End {
        let Ok(client) = self.client.await else { return End::Broken };
        let activity = Notify::new();
        let [mut client, mut backend] =
            [client, self.backend].map(|side| InspectReader::new(TokioIo::new(side), |_| activity.notify_one()));
        tokio::select! {
            copied = tokio::io::copy_bidirectional(&mut client, &mut backend) => {
                if copied.is_ok() { End::Closed } else { End::Broken }
            }
            () = until_idle(&activity, idle) => End::Idle,
        }
    }
}

pub async fn until_idle(activity: &Notify, idle: Option<Duration>) {
    while tokio::time::timeout(idle.unwrap_or(Duration::MAX), activity.notified()).await.is_ok() {}
}
