//! Health probes: send one, and keep score of many. It knows no provider by name.

mod health;
mod prober;

pub use health::Health;
pub use prober::{ProbeResult, Verdict, send};
