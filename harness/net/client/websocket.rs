//! The client's end of a WebSocket.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::task::AbortOnDropHandle;

use super::{Failure, FailureKind};

/// A task reads it all the time, so that its end is noticed and the server's pings are answered.
pub struct WebSocket {
    outgoing: mpsc::UnboundedSender<Message>,
    incoming: mpsc::Receiver<Message>,
    task: AbortOnDropHandle<()>,
}

impl WebSocket {
    pub async fn over(stream: Upgraded, ping_period: Option<Duration>) -> Self {
        let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Client, None).await;
        let (outgoing, mut to_send) = mpsc::unbounded_channel();
        let (received, incoming) = mpsc::channel(MOST_UNREAD);
        let task = tokio::spawn(async move {
            let mut pings = ping_period.map(tokio::time::interval);
            loop {
                let ping_is_due = futures::future::OptionFuture::from(pings.as_mut().map(|pings| pings.tick()));
                let next = tokio::select! {
                    Some(message) = to_send.recv() => message,
                    Some(_) = ping_is_due => Message::Ping(Default::default()),
                    message = socket.next() => match message {
                        None | Some(Err(_) | Ok(Message::Close(_))) => return,
                        Some(Ok(message)) => {
                            let _ = received.try_send(message);
                            continue;
                        }
                    },
                };
                if socket.send(next).await.is_err() {
                    return;
                }
            }
        });
        Self { outgoing, incoming, task: AbortOnDropHandle::new(task) }
    }

    /// Sends the text, and answers with the next message. With no text it sends a ping, which every server must answer.
    pub async fn ask(&mut self, text: &str) -> Result<String, Failure> {
        let closed = || Failure::new(FailureKind::Closed, "the WebSocket has ended");
        // What came earlier is no answer to this.
        while self.incoming.try_recv().is_ok() {}
        let mark = fastrand::u64(..).to_be_bytes();
        let question = if text.is_empty() { Message::Ping(mark.to_vec().into()) } else { Message::text(text) };
        self.outgoing.send(question).map_err(|_| closed())?;
        loop {
            match self.incoming.recv().await.ok_or_else(closed)? {
                Message::Pong(payload) if *payload == mark => return Ok(String::new()),
                message @ (Message::Text(_) | Message::Binary(_)) if !text.is_empty() => {
                    return Ok(String::from_utf8_lossy(&message.into_data()).into_owned());
                }
                _ => {}
            }
        }
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }
}

const MOST_UNREAD: usize = 1024;
