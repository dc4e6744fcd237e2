//! Copies bytes both ways. Unlike `copy_bidirectional` it holds no buffer for a quiet connection, and it can time one out.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::record::{End, Entry};

/// One side's end of data is passed on as a half-close, and its reset as a reset.
pub async fn relay(
    client: &mut TcpStream,
    backend: &mut TcpStream,
    header: Vec<u8>,
    idle: Option<Duration>,
    entry: &Entry<'_>,
) -> End {
    let (mut inward, mut outward) = (Flow { header, ..Flow::default() }, Flow::default());
    let mut timer = idle.map(|idle| (idle, Box::pin(tokio::time::sleep(idle))));
    let mut first = Some(entry);
    let end = poll_fn(|cx| {
        let mut moved = false;
        let sent = inward.poll(cx, client, backend, outward.has_ended, |bytes| {
            moved = true;
            first.take_if(|_| !bytes.is_empty()).inspect(|entry| entry.opened_with(bytes));
        });
        let answered = outward.poll(cx, backend, client, inward.has_ended, |_| moved = true);
        match (sent, answered, &mut timer) {
            (Poll::Ready(Err(_)), ..) | (_, Poll::Ready(Err(_)), _) => Poll::Ready(End::Broken),
            (Poll::Ready(Ok(())), Poll::Ready(Ok(())), _) => Poll::Ready(End::Closed),
            (.., None) => Poll::Pending,
            (.., Some((idle, timer))) => {
                if moved {
                    timer.as_mut().reset(Instant::now() + *idle);
                }
                timer.as_mut().poll(cx).map(|()| End::Idle)
            }
        }
    })
    .await;
    if end == End::Broken {
        for stream in [client, backend] {
            let _ = SockRef::from(&*stream).set_linger(Some(Duration::ZERO));
        }
    }
    end
}

/// One direction.
#[derive(Default)]
struct Flow {
    /// Goes out at once, in one packet with whatever the sender has said by then, as HAProxy's does.
    header: Vec<u8>,
    /// What the receiver had no room for.
    unsent: Bytes,
    has_ended: bool,
}

impl Flow {
    /// `is_last` means that the other direction has ended, so the close that follows says all there is to say.
    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut TcpStream,
        to: &mut TcpStream,
        is_last: bool,
        mut saw: impl FnMut(&[u8]),
    ) -> Poll<io::Result<()>> {
        while !self.has_ended {
            while !self.unsent.is_empty() {
                let written = ready!(Pin::new(&mut *to).poll_write(cx, &self.unsent))?;
                saw(&[]);
                self.unsent.advance(written);
            }
            self.unsent = Bytes::new();
            ready!(SCRATCH.with_borrow_mut(|scratch| {
                let mut buffer = ReadBuf::new(scratch);
                let header = std::mem::take(&mut self.header);
                buffer.put_slice(&header);
                if Pin::new(&mut *from).poll_read(cx, &mut buffer)?.is_pending() && header.is_empty() {
                    return Poll::Pending;
                }
                let bytes = buffer.filled();
                if bytes.is_empty() {
                    self.has_ended = true;
                    return if is_last { Poll::Ready(Ok(())) } else { Pin::new(&mut *to).poll_shutdown(cx) };
                }
                saw(&bytes[header.len()..]);
                let written =
                    if let Poll::Ready(written) = Pin::new(&mut *to).poll_write(cx, bytes)? { written } else { 0 };
                self.unsent = Bytes::copy_from_slice(&bytes[written..]);
                Poll::Ready(io::Result::Ok(()))
            }))?;
        }
        Poll::Ready(Ok(()))
    }
}

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; 128 << 10]);
}
