//! The programs that run in a lab beside Kubernetes and the agent, each as a type that holds what it needs.

pub mod acme_account;
pub mod cert_manager;
pub mod echo;
pub mod gateway_api;
pub mod kube_proxy;
pub mod metallb;
pub mod name_server;
pub mod pebble;
pub mod vault;
pub mod webhook;
