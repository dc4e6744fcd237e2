//! Hands each Gateway of a set to the model of its controller.

use std::collections::HashMap;

use super::gateway::{GeneratedService, controller_of};
use super::model::{Program, Unknown};
use super::{cilium, contour, envoy_gateway, istio, nginx_gateway_fabric};
use crate::objects::Index;
use crate::objects::gateway::Gateway;

/// Every Gateway of a set, with what is made of it or why that cannot be told.
pub struct Gateways<'a> {
    pub all: Vec<(&'a Gateway, Result<GeneratedService<'a>, Unknown>)>,
    /// By the Gateway's name, and by the name of the Service that is made for it.
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> Gateways<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        let all: Vec<_> = index.gateways().map(|one| (one, make(one, index))).collect();
        let mut by_name = HashMap::<String, Vec<usize>>::new();
        for (at, (gateway, made)) in all.iter().enumerate() {
            let service = made.as_ref().ok().map(GeneratedService::name);
            for name in service.into_iter().chain([gateway.name()]) {
                by_name.entry(name.to_owned()).or_default().push(at);
            }
        }
        Self { all, by_name }
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &(&'a Gateway, Result<GeneratedService<'a>, Unknown>)> {
        self.by_name.get(name).into_iter().flatten().map(|at| &self.all[*at])
    }
}

pub fn makes_no_service(gateway: &Gateway, index: &Index<'_>) -> bool {
    controller_of(gateway, index) == Ok(Program::Traefik)
}

fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    gateway.unfilled().map_or(Ok(()), |reason| Err(Unknown(reason)))?;
    match controller_of(gateway, index)? {
        Program::EnvoyGateway => envoy_gateway::make(gateway, index),
        Program::NginxGatewayFabric => nginx_gateway_fabric::make(gateway, index),
        Program::Istio => istio::make(gateway, index),
        Program::Contour => contour::make(gateway, index),
        Program::Cilium => cilium::make(gateway, index),
        program => Err(Unknown(format!("{program} serves it through its own Service, which was not judged with it"))),
    }
}
