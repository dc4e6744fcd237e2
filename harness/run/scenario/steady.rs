//! Streams of steady traffic, which run while other steps do.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::real_client::{self, Outcome};
use super::settle;
use super::traffic::Sending;
use super::trust::Roots;
use super::wire::{Client, Wire};
use super::world::World;
use crate::net::client::{Exchange, Protocol};
use crate::support::wait::{eventually, hopeless};

pub struct Stream {
    pub sending: Sending,
    /// In the order of their starts.
    outcomes: RefCell<Vec<Outcome>>,
    /// The place among the outcomes from which failures count.
    counted_from: Cell<usize>,
    /// The place from which they first counted.
    first_counted: OnceCell<usize>,
    /// The change from which the stream has last recovered, by its time, and where counting had started before.
    recovery: Cell<Option<(u64, usize)>>,
    unjudged: Arc<Mutex<Vec<Exchange>>>,
    begun: Arc<AtomicUsize>,
    task: AbortOnDropHandle<()>,
}

/// Turns what the streams have received into outcomes. It also runs before each change, which may replace a root.
pub async fn judge_received(world: &World) {
    let streams = &world.traffic.streams;
    let counts: Vec<usize> = streams.iter().map(|stream| stream.unjudged.lock().unwrap().len()).collect();
    if streams.iter().any(|stream| real_client::needs_refresh(stream.unjudged.lock().unwrap().iter())) {
        real_client::refresh(world).await;
    }
    let client = world.traffic.real_client.borrow();
    for (stream, count) in streams.iter().zip(counts) {
        let received: Vec<Exchange> = stream.unjudged.lock().unwrap().drain(..count).collect();
        let judge = |exchange| client.judge(&stream.sending.client, exchange, Roots::All);
        stream.outcomes.borrow_mut().extend(received.into_iter().map(judge));
    }
}

/// The streams, with all that they have received. It is an error if there is none.
pub async fn started(world: &World) -> Result<&[Stream]> {
    ensure!(!world.traffic.streams.is_empty(), hopeless("no step has started steady traffic"));
    judge_received(world).await;
    Ok(&world.traffic.streams)
}

/// The same, and it is an error if a stream has stopped.
pub async fn running(world: &World) -> Result<&[Stream]> {
    let streams = started(world).await?;
    ensure!(!streams.iter().any(Stream::has_stopped), hopeless("the steady traffic has stopped"));
    Ok(streams)
}

/// For each stream, the place of its first request after the last change has acted.
pub async fn places_once_settled(world: &World) -> Result<Vec<usize>> {
    let streams = started(world).await?;
    settle::for_certificates(world).await?;
    Ok(streams.iter().map(Stream::begun).collect())
}

/// Waits until each stream has the outcomes of twenty requests from its place on, whatever they are.
pub async fn until_enough_follow(world: &World, places: &[usize], what: &str) -> Result<()> {
    let look = async || {
        for (stream, place) in running(world).await?.iter().zip(places) {
            let count = stream.since(*place).len();
            ensure!(
                count >= IN_A_ROW,
                "{}: only {count} requests have ended since the change took effect",
                stream.name()
            );
        }
        Ok(())
    };
    eventually(what, world.change_timeout, look).await
}

impl Stream {
    /// Ten new connections a second, for ten minutes at most. None waits for another, or all that happens while one
    /// hangs would go unseen.
    pub(super) fn start(sending: Sending, wire: Wire) -> Self {
        let (unjudged, begun) = (Arc::<Mutex<Vec<Exchange>>>::default(), Arc::<AtomicUsize>::default());
        let (received, counter, request) = (unjudged.clone(), begun.clone(), sending.clone());
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(Duration::from_millis(100));
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            let requests = stream::poll_fn(|context| ticks.poll_tick(context).map(Some)).take(6000).map(|_| {
                counter.fetch_add(1, Ordering::Relaxed);
                request.send(&wire)
            });
            // More than begin within the longest time limit.
            let mut exchanges = requests.buffered(400);
            while let Some(Ok(exchange)) = exchanges.next().await {
                received.lock().unwrap().push(exchange);
            }
        });
        let (outcomes, counted_from, task) = (RefCell::default(), Cell::new(0), AbortOnDropHandle::new(task));
        Self {
            sending,
            outcomes,
            counted_from,
            first_counted: OnceCell::new(),
            recovery: Cell::new(None),
            unjudged,
            begun,
            task,
        }
    }

    /// Its client and its URL, such as `pod → http://shop/`.
    pub fn name(&self) -> String {
        let client = match &self.sending.client {
            Client::Outside => "outside client".to_owned(),
            Client::Pod => "pod".to_owned(),
            Client::Node(name) => format!("node {name}"),
            Client::Machine(name) => format!("machine {name}"),
        };
        let family = self.sending.request.family.map(|family| format!(" over {family}")).unwrap_or_default();
        let protocol = match self.sending.request.protocol {
            Protocol::Http2 => " over HTTP/2",
            Protocol::Http3 => " over HTTP/3",
            Protocol::Http3OrTcp => " over HTTP/3 or else TCP",
            Protocol::WebSocket { .. } => " over a WebSocket",
            _ => "",
        };
        format!("{client} → {}{protocol}{family}", self.sending.target())
    }

    /// The place among the outcomes of the next request to begin.
    pub fn begun(&self) -> usize {
        self.begun.load(Ordering::Relaxed)
    }

    pub fn since(&self, place: usize) -> Ref<'_, [Outcome]> {
        Ref::map(self.outcomes.borrow(), |all| all.get(place..).unwrap_or_default())
    }

    pub fn counted(&self) -> Ref<'_, [Outcome]> {
        self.since(self.counted_from.get())
    }

    /// The place among the outcomes of the first one that counts.
    pub fn counted_from(&self) -> usize {
        self.counted_from.get()
    }

    /// The same, but the outage of the last change counts even if the stream has recovered from it.
    pub fn outage_counted_from(&self, change_ms: u64) -> usize {
        self.recovery.get().filter(|(its, _)| *its == change_ms).map_or(self.counted_from.get(), |(_, place)| place)
    }

    /// The stream has recovered from the change that began at this time.
    pub fn count_anew_after(&self, change_ms: u64) {
        let before = self.outage_counted_from(change_ms);
        self.count_anew();
        self.recovery.set(Some((change_ms, before)));
    }

    /// The outcomes so far count no more.
    pub fn count_anew(&self) {
        self.recovery.set(None);
        self.counted_from.set(self.outcomes.borrow().len());
        self.first_counted.get_or_init(|| self.counted_from.get());
    }

    /// How many requests came before counting first started.
    pub(super) fn warm_up(&self) -> usize {
        self.first_counted.get().copied().unwrap_or_default()
    }

    pub fn has_stopped(&self) -> bool {
        self.task.is_finished()
    }
}

pub const IN_A_ROW: usize = 20;
