//! Scenarios: their state, their steps, their scheduling and their reports.

mod attachment;
pub mod quoted;
pub mod rehearsal;
pub mod report;
pub mod scenario;
pub mod steps;
pub mod suite;

pub use attachment::Attachment;
