//! A stream that reads nothing until it has written.
//!
//! A server that does not expect a PROXY header answers 400 to the header alone, which can be before the request has
//! left. hyper would drop the connection over that answer, where curl shows it, and which it was would be up to timing.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub struct WriteFirst<S> {
    stream: S,
    has_written: bool,
    reader: Option<Waker>,
}

impl<S> WriteFirst<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, has_written: false, reader: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WriteFirst<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if !self.has_written {
            self.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WriteFirst<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes));
        self.has_written = true;
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::Empty;
    use tokio::io::AsyncWriteExt;

    #[tokio::test]
    async fn an_answer_that_comes_before_the_request_is_its_answer() {
        let (client, mut server) = tokio::io::duplex(1024);
        server.write_all(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n").await.unwrap();
        let (mut sender, _connection) = crate::net::client::handshake(client).await.unwrap();
        tokio::task::yield_now().await;
        assert_eq!(sender.send_request(http::Request::new(Empty::new())).await.unwrap().status(), 400);
    }
}
