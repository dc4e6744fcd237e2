//! A lab: a Docker network, a kind cluster with cert-manager, the agent and Pebble. Its set-up and its removal.

mod agent_client;
pub mod agent_program;
pub mod cert_manager;
pub mod docker;
pub mod echo;
pub mod helm;
pub mod images;
pub mod kernel;
mod kind;
mod kube_proxy;
pub mod kubernetes;
pub mod limits;
pub mod logs;
pub mod machines;
pub mod name_server;
mod nodes;
mod once;
pub mod pods;
mod pool;
mod recipe;
pub mod reference;
pub mod resources;
mod rollout;
mod running;
pub mod source;
mod start;
pub mod state;
pub mod vault;
mod versions;
pub mod watch;

pub use agent_client::AgentClient;
pub use pool::Labs;
pub use recipe::Recipe;
pub use running::Lab;
