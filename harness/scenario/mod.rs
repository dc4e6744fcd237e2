//! One scenario's state, in a lab or on loopback: what its steps act on, and what is left of it for the report.

pub mod backend;
pub mod baremetal;
pub mod compose;
mod deploy;
mod evidence;
pub mod picture;
pub mod rig;
mod stage;
pub mod traffic;
pub mod undo;
mod world;

pub use stage::{Removal, Stage};
pub use world::{Setting, World};
