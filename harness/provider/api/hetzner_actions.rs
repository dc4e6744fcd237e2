//! The actions on a load balancer in Hetzner's API.

use serde_json::Value;

use super::Cluster;
use super::hetzner::{Stored, certificate_id};
use crate::provider::Invalid;
use crate::provider::hetzner::resource::{Attachment, LoadBalancer, Target};
use crate::support::json::text;

/// `None` for an action that is not simulated.
pub fn perform(action: &str, body: &Value, stored: &mut Stored, cluster: &Cluster<'_>) -> Option<Result<(), Invalid>> {
    let (balancer, input) = (&mut stored.balancer, cluster.input(&stored.owner.service));
    match action {
        "add_service" => return Some(balancer.add_service(&with_names(body, balancer, cluster), &input)),
        "update_service" => return Some(balancer.update_service(&with_names(body, balancer, cluster), &input)),
        "delete_service" => balancer.services.retain(|service| body["listen_port"] != service.listen_port),
        "add_target" => {
            let use_private_ip = body["use_private_ip"] == true;
            return Some(node(body, cluster).and_then(|node| balancer.add_target(Target { node, use_private_ip })));
        }
        "remove_target" => {
            return Some(node(body, cluster).map(|node| balancer.targets.retain(|one| one.node != node)));
        }
        "change_algorithm" => balancer.algorithm = text(&body["type"]).to_owned(),
        "change_type" => return Some(balancer.change_type(text(&body["load_balancer_type"]))),
        "change_dns_ptr" => drop(stored.reverse_names.insert(text(&body["ip"]).to_owned(), body["dns_ptr"].clone())),
        "attach_to_network" if balancer.attachment.is_some() => {
            return Some(Err(Invalid::new("load_balancer_already_attached", "it is attached already", "")));
        }
        "attach_to_network" => {
            stored.network = body["network"].as_u64().unwrap_or_default();
            balancer.attachment = Some(text(&body["ip"]).parse().map_or(Attachment::Anywhere, Attachment::At));
        }
        "detach_from_network" => balancer.detach(),
        "enable_public_interface" => return Some(balancer.set_public(true)),
        "disable_public_interface" => return Some(balancer.set_public(false)),
        _ => return None,
    }
    Some(Ok(()))
}

fn node(body: &Value, cluster: &Cluster<'_>) -> Result<String, Invalid> {
    let node = body["server"]["id"].as_u64().and_then(|id| cluster.node_with_id(id));
    node.map(|node| node.backend.name.clone()).ok_or_else(|| Invalid::new("server", "there is no such server", ""))
}

/// The request, with the certificates' names in the place of their ids.
fn with_names(body: &Value, balancer: &LoadBalancer, cluster: &Cluster<'_>) -> Value {
    let mut request = body.clone();
    let managed = balancer.managed_certificates.iter().map(|one| &one.first_domain);
    let names: Vec<&String> = cluster.certificates.iter().chain(managed).collect();
    for id in request.pointer_mut("/http/certificates").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = names.iter().find(|name| *id == certificate_id(name));
        *id = name.map_or(id.to_string(), ToString::to_string).into();
    }
    request
}
