//! Work that many scenarios ask for at the same moment, and that one of them does for all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::sync::OnceCell;

/// A failure is not remembered, so the next to ask tries again.
#[derive(Default)]
pub struct OncePerKey<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone> OncePerKey<T> {
    pub async fn get_or(&self, key: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cell = self.0.lock().unwrap().entry(key.to_owned()).or_default().clone();
        cell.get_or_try_init(|| work).await.cloned()
    }
}
