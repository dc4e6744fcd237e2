//! What every layer needs: other programs, waiting, output, built-in files, and users' text.

pub mod descriptors;
pub mod documents;
pub mod embedded;
pub mod go;
pub mod json;
pub mod kube_client;
pub mod output;
pub mod pressure;
mod problem;
pub mod process;
mod quote;
pub mod rebase;
pub mod secret_search;
mod secrets;
pub mod setting;
mod text;
mod url_secrets;
pub mod wait;
pub mod yaml;

pub use problem::{Problem, Problems, nearest};
pub use quote::{cut, shorten_quotes, shortened, some_of};
pub use secrets::{REDACTED, Secrets};
pub use text::{Text, files_under, has_extension, read_limited, visible_under};
pub use url_secrets::{add_password_of, without_password};
