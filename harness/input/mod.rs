//! Reads the files that people write, and says where they are wrong.

mod attachment;
pub mod json;
pub mod kustomize;
mod manifest;
mod origin;
mod problem;
pub mod quoted;
mod secrets;
pub mod setting;
mod text;
pub mod yaml;

pub use attachment::Attachment;
pub use kustomize::read_or_build;
pub use manifest::Manifest;
pub use origin::{Origin, Place};
pub use problem::{Problem, Problems, nearest};
pub use secrets::{REDACTED, Secrets};
pub use text::{Text, files_under, has_extension, read_limited, visible_under};
