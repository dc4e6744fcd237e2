//! Which ingress stands behind a Service, and which of its sockets behind each port.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerPort, LifecycleHandler};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::container::{Container, Keys};
use super::gateway::GeneratedService;
use super::gateways::Gateways;
use super::ingress_nginx::CONFIG_MAP_ANNOTATION;
use super::model::{Ingress, Numbering, Socket, Unknown};
use super::{cilium, contour, f5_nginx, haproxy_ingress, haproxytech, ingress_nginx, istio, traefik, traefik_start};
use crate::objects::gateway::Gateway;
use crate::objects::{Index, Service, Workload, may_be_one_namespace};
use crate::provider::Finding;
use crate::provider::service::Port;
use crate::support::json::is_placeholder;
use crate::support::shortened;

pub struct ServiceBackend<'a> {
    pub workload: Option<&'a Workload>,
    /// The Gateway that the Service is made for.
    pub gateway: Option<&'a Gateway>,
    pub ingress: Result<Ingress<'a>, Unknown>,
    /// It is an ingress that lblab knows, even if its settings cannot be read.
    pub is_recognised: bool,
}

/// One for each workload that the Service selects, and never none.
pub fn backends_of<'a>(service: &Service, index: &Index<'a>, gateways: &Gateways<'a>) -> Vec<ServiceBackend<'a>> {
    let mut workloads = index.selected_by(service);
    // A dump of a cluster has the pods beside what makes them.
    if workloads.iter().any(|one| !one.is_bare_pod()) {
        workloads.retain(|one| !one.is_bare_pod());
    }
    if let Some(made_for) = made_for_gateway(service, workloads.first().copied(), index, gateways) {
        return vec![made_for];
    }
    let describe = |workload: Option<&'a Workload>, read: Option<Result<Ingress<'a>, Unknown>>, otherwise: String| {
        ServiceBackend {
            workload,
            gateway: None,
            is_recognised: read.is_some(),
            ingress: read.unwrap_or(Err(Unknown(otherwise))),
        }
    };
    if workloads.is_empty() {
        return vec![describe(
            None,
            without_pods(service, index),
            "the pods that it selects are not in the input".to_owned(),
        )];
    }
    let with_pods = |workload: &'a Workload| {
        let otherwise = format!("the {} {} runs no ingress that lblab knows", workload.kind(), workload.name());
        describe(Some(workload), read(workload, Some(service), index), otherwise)
    };
    workloads.into_iter().map(with_pods).collect()
}

pub fn runs_an_ingress<'a>(workload: &'a Workload, index: &Index<'a>) -> bool {
    read(workload, None, index).is_some()
}

/// The workload's preStop sleep and its ingress's own delay, whatever its grace period. `None` if unknown.
pub fn shutdown_delay<'a>(workload: &'a Workload, index: &Index<'a>) -> Option<Duration> {
    let ingress = read(workload, None, index).transpose().ok()?;
    Some(pre_stop_delay(workload)?.saturating_add(ingress.map(|ingress| ingress.lingers).unwrap_or_default()))
}

/// What keeps the workload's ingress from starting, each with the argument that is at fault.
pub fn start_failures<'a>(workload: &'a Workload, index: &Index<'a>) -> Vec<(Finding, Option<String>)> {
    let containers = Container::all_of(workload, index);
    let failures = containers.iter().filter(|one| traefik::runs_in(one)).flat_map(traefik_start::failures);
    failures.map(|(finding, argument)| (finding, argument.map(str::to_owned))).collect()
}

impl<'a> ServiceBackend<'a> {
    pub fn of(made: &GeneratedService<'a>) -> Self {
        Self { workload: None, gateway: Some(made.gateway), ingress: made.ingress.clone(), is_recognised: true }
    }

    /// The Gateways whose traffic comes this way.
    pub fn gateways(&self) -> impl Iterator<Item = &'a Gateway> {
        self.gateway.into_iter().chain(self.ingress.iter().flat_map(|ingress| ingress.gateways.iter().copied()))
    }

    pub fn socket(&self, port: &Port) -> Result<(&Ingress<'a>, &Socket), Unknown> {
        let ingress = self.ingress.as_ref().map_err(Unknown::clone)?;
        let declared: Vec<&ContainerPort> = self.workload.into_iter().flat_map(Workload::container_ports).collect();
        let number = match (&port.target, ingress.numbering) {
            (_, Numbering::ServicePort) => Some(port.number),
            (IntOrString::Int(number), _) => u16::try_from(*number).ok(),
            // Excerpts of a workload leave the ports out, and then the usual names hold.
            (IntOrString::String(name), _) if declared.is_empty() => {
                ingress.sockets.iter().find(|socket| socket.name == *name).map(|socket| socket.port)
            }
            (IntOrString::String(name), _) => {
                let named = declared.iter().find(|one| one.name.as_ref() == Some(name));
                let named = named.ok_or_else(|| Unknown(format!("no container has a port named {name}")))?;
                named.container_port.try_into().ok()
            }
        };
        let socket = ingress.sockets.iter().find(|socket| Some(socket.port) == number);
        socket
            .map(|socket| (ingress, socket))
            .ok_or_else(|| Unknown(format!("nothing shows that {} listens there", ingress.program)))
    }

    /// Why the port surely leads to no program.
    pub fn dead_end(&self, port: &Port) -> Option<String> {
        let (workload, ingress) =
            self.workload.zip(self.ingress.as_ref().ok()).filter(|_| self.socket(port).is_err())?;
        let number = match &port.target {
            IntOrString::String(name) if is_placeholder(name) || workload.container_ports().next().is_none() => {
                return None;
            }
            IntOrString::String(name) => match workload.container_ports().find(|one| one.name.as_ref() == Some(name)) {
                None => return Some(format!("the port {name}, which no container of the {} has", workload.title())),
                Some(named) => named.container_port,
            },
            IntOrString::Int(number) => *number,
        };
        let ports: Vec<String> = ingress.sockets.iter().map(|socket| socket.port.to_string()).collect();
        // Another container of the pod may listen there.
        (ingress.has_all_sockets && workload.containers().count() == 1).then(|| {
            format!(
                "port {number} of the {}, where {} listens only on {}",
                workload.title(),
                ingress.program,
                ports.join(", ")
            )
        })
    }

    /// How long a pod goes on taking connections once it is told to stop. `None` where that cannot be told.
    pub fn stop_delay(&self) -> Option<Duration> {
        let lingers = self.ingress.as_ref().ok()?.lingers;
        let Some(workload) = self.workload else { return self.gateway.map(|_| lingers) };
        let grace = workload.pod().spec.termination_grace_period_seconds.unwrap_or(30).try_into().ok()?;
        Some(pre_stop_delay(workload)?.saturating_add(lingers).min(Duration::from_secs(grace)))
    }
}

fn read<'a>(
    workload: &'a Workload,
    service: Option<&Service>,
    index: &Index<'a>,
) -> Option<Result<Ingress<'a>, Unknown>> {
    if let Some(name) = workload.pod().metadata.annotation(CONFIG_MAP_ANNOTATION) {
        // A Traefik in the same pod follows the routes for it.
        let containers = Container::all_of(workload, index);
        let router = containers.iter().find(|one| traefik::runs_in(one)).and_then(|one| traefik::read(one).ok());
        let nginx = Keys::named(workload.namespace(), name, index).and_then(ingress_nginx::following);
        return Some(nginx.map(|nginx| Ingress { classes: router.and_then(|router| router.classes), ..nginx }));
    }
    Container::all_of(workload, index).iter().find_map(|container| {
        let ingress = match container {
            _ if f5_nginx::runs_in(container) => f5_nginx::read(container),
            _ if ingress_nginx::runs_in(container) => ingress_nginx::read(container),
            _ if traefik::runs_in(container) => traefik::read(container),
            _ if haproxytech::runs_in(container) => haproxytech::read(container),
            _ if haproxy_ingress::runs_in(container) => haproxy_ingress::read(container),
            _ if contour::runs_in(container) => contour::read(container),
            _ if istio::runs_in(container) => istio::read(container, service),
            _ => return None,
        };
        let unfilled =
            |argument: &str| Err(Unknown(format!("its argument {} is still to be filled in", shortened(argument))));
        Some(container.unfilled_argument().map_or(ingress, unfilled))
    })
}

fn without_pods<'a>(service: &Service, index: &Index<'a>) -> Option<Result<Ingress<'a>, Unknown>> {
    if cilium::owns(service) {
        return Some(cilium::read(index));
    }
    // The chart gives the Service and the ConfigMap one name, and people often check just those two.
    let is_ingress_nginx = service.selects("app.kubernetes.io/name") == Some("ingress-nginx");
    is_ingress_nginx.then(|| Keys::named(service.namespace(), service.name(), index).and_then(ingress_nginx::following))
}

/// For a Service from a running cluster, which a controller has made for a Gateway.
fn made_for_gateway<'a>(
    service: &Service,
    workload: Option<&'a Workload>,
    index: &Index<'a>,
    gateways: &Gateways<'a>,
) -> Option<ServiceBackend<'a>> {
    let label = |key: &str| {
        service.metadata.label(key).or(service.selects(key)).or_else(|| workload?.pod().metadata.label(key))
    };
    let containers = workload.map(|workload| Container::all_of(workload, index)).unwrap_or_default();
    let cluster = containers.iter().find_map(|container| container.flag("service-cluster")?.split_once('/'));
    let owner = OWNER_LABELS.into_iter().find_map(label).or(cluster.map(|(_, name)| name));
    let namespace = label("gateway.envoyproxy.io/owning-gateway-namespace").or(cluster.map(|(namespace, _)| namespace));
    // Envoy Gateway can merge all Gateways of a class, and the first then stands for them.
    let class = label("gateway.envoyproxy.io/owning-gatewayclass");
    let merged = class.and_then(|class| index.gateways().find(|one| one.class_name() == class));
    let (owner, namespace) = merged.map_or((owner, namespace), |first| (Some(first.name()), first.namespace()));
    let is_it = |(gateway, made): &&(&Gateway, Result<GeneratedService<'_>, Unknown>)| {
        let has_its_name = made.as_ref().is_ok_and(|made| made.name() == service.name());
        may_be_one_namespace(gateway.namespace(), namespace.or(service.namespace()))
            && (owner.is_some() || has_its_name)
    };
    let (gateway, ingress) = match gateways.named(owner.unwrap_or(service.name())).find(is_it) {
        Some((gateway, made)) => {
            (Some(*gateway), made.as_ref().map_err(Unknown::clone).and_then(|made| made.ingress.clone()))
        }
        None => (None, Err(Unknown(format!("it is made for the Gateway {}, which is not in the input", owner?)))),
    };
    Some(ServiceBackend { workload, gateway, ingress, is_recognised: true })
}

fn pre_stop_delay(workload: &Workload) -> Option<Duration> {
    let hooks = workload.containers().filter_map(|container| container.lifecycle.as_ref()?.pre_stop.as_ref());
    hooks.map(hook_delay).try_fold(Duration::ZERO, |longest, delay| Some(longest.max(delay?)))
}

/// `None` for a hook that waits for a time that cannot be told.
fn hook_delay(hook: &LifecycleHandler) -> Option<Duration> {
    let command = hook.exec.as_ref().and_then(|exec| Some(exec.command.as_ref()?.join(" "))).unwrap_or_default();
    // The hooks of ingress-nginx and Contour start the shutdown at once, and then only wait for it.
    let starts_shutdown = command == "/wait-shutdown"
        || command.contains("envoy shutdown")
        || hook.http_get.as_ref().is_some_and(|get| get.path.as_deref() == Some("/shutdown"));
    if starts_shutdown {
        return Some(Duration::ZERO);
    }
    let slept =
        command.split_once("sleep ").and_then(|(_, rest)| rest.split([' ', ';', '&', 's']).next()?.parse().ok());
    hook.sleep.as_ref().and_then(|sleep| sleep.seconds.try_into().ok()).or(slept).map(Duration::from_secs)
}

const OWNER_LABELS: [&str; 5] = [
    "gateway.networking.k8s.io/gateway-name",
    "gateway.envoyproxy.io/owning-gateway-name",
    "io.cilium.gateway/owning-gateway",
    "projectcontour.io/owning-gateway-name",
    "istio.io/gateway-name",
];
