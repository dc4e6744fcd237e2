//! The report as a terminal shows it.

mod closing;
mod entries;
mod gaps;
mod sections;
