//! The report as a terminal shows it.

mod closing;
mod comparison;
mod entries;
mod explanation;
mod gaps;
mod paths;
mod sections;
