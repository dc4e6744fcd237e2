//! A lab: a Docker network, a kind cluster with cert-manager, the agent and Pebble. Its set-up and its removal.

pub mod add_ons;
mod agent_client;
pub mod agent_program;
pub mod cloud_controller;
pub mod docker;
pub mod helm;
pub mod images;
pub mod kernel;
mod kind;
pub mod kubernetes;
pub mod limits;
pub mod logs;
pub mod machines;
mod nodes;
mod once;
pub mod pods;
mod pool;
mod post_renderer;
mod recipe;
pub mod recording;
pub mod release;
mod rollout;
mod running;
pub mod source;
mod start;
pub mod state;
mod subnets;
pub mod topology;
mod versions;
pub mod watch;

pub use agent_client::AgentClient;
pub use pool::Labs;
pub use recipe::Recipe;
pub use running::Lab;
