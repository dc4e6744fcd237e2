//! An outside judge of `provider`: generated Services go through a real controller, its answers are kept in
//! `tests/controllers/`, and a test demands the same answers of ours.

mod format;
mod generate;
mod record;
mod values;

pub use record::record;

#[cfg(test)]
mod replay;
