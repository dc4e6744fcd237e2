//! A lab: a Docker network, a kind cluster with cert-manager, the agent and Pebble. Its set-up and its removal.

mod agent_client;
pub mod cert_manager;
pub mod docker;
pub mod helm;
pub mod images;
mod kind;
pub mod kubernetes;
pub mod machines;
pub mod name_server;
mod nodes;
mod pool;
mod recipe;
mod rollout;
mod running;
pub mod source;
mod start;
pub mod state;
pub mod vault;

pub use agent_client::AgentClient;
pub use pool::Labs;
pub use recipe::Recipe;
pub use running::Lab;
