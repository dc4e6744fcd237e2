//! The rules, on manifests as people have them.

#[path = "../../../tests/check/builders.rs"]
mod builders;
mod changes;
mod cluster;
mod controllers;
mod dropped;
mod edge;
mod fields;
mod gateways;
mod ingresses;
mod issuance;
mod networks;
mod observed;
mod paths;
mod ports;
mod samples;
mod solvers;
mod support;
mod traefik_routes;
mod unjudged;
mod validation;
mod verdicts;
