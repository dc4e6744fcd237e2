//! Does each distinct piece of work once, however many threads ask for it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

pub struct Once<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash, V: Clone> Once<K, V> {
    /// Other threads wait for the work. So it must not hand work to the thread pool, which may be waiting for it.
    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().unwrap().entry(key).or_default().clone();
        cell.get_or_init(work).clone()
    }

    /// How many pieces of work have ended.
    pub fn count(&self) -> usize {
        self.0.lock().unwrap().values().filter(|cell| cell.get().is_some()).count()
    }
}

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
