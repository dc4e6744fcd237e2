//! Hetzner's API. Every action has succeeded by the time of its reply.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::cluster::{Cluster, KnownService};
use super::{Api, Reply, Request, hetzner_actions};
use crate::net::addresses::{ipv6_twin, private_twin};
use crate::provider::hetzner::resource::{Attachment, LoadBalancer, ManagedCertificate, Service, TYPES};
use crate::provider::{Invalid, Resource};
use crate::support::json::{items, text};

#[derive(Default)]
pub struct Account {
    /// By the name of their Service.
    balancers: BTreeMap<String, Stored>,
}

pub(super) struct Stored {
    pub address: Ipv4Addr,
    pub owner: KnownService,
    pub network: u64,
    /// By address.
    pub reverse_names: BTreeMap<String, Value>,
    pub balancer: LoadBalancer,
}

impl Api for Account {
    fn answer(&mut self, request: &Request, cluster: &Cluster<'_>) -> Option<Reply> {
        let body = &request.body;
        let answer = match (request.method.as_str(), &request.segments()[..]) {
            // Asked for only to try the token.
            ("GET", ["v1", kind @ ("locations" | "servers")]) => Ok(list(kind, Vec::new(), request)),
            // Up to v1.20.0 the controller polls an action even if it has succeeded already.
            ("GET", ["v1", "actions", id]) => {
                (id.parse() == Ok(ACTION)).then(|| Reply::new(200, json!({"action": finished()}))).ok_or_else(not_found)
            }
            ("GET", ["v1", "load_balancer_types"]) => {
                let types = TYPES.iter().filter(|(name, ..)| request.admits("name", name));
                Ok(list("load_balancer_types", types.map(|(name, ..)| shown_type(name)).collect(), request))
            }
            ("GET", ["v1", "networks"]) => Ok(list("networks", vec![network(1)], request)),
            ("GET", ["v1", "networks", id]) => {
                id.parse().map(|id| Reply::new(200, json!({"network": network(id)}))).map_err(|_| not_found())
            }
            ("GET", ["v1", "certificates"]) => Ok(list("certificates", self.certificates(request, cluster), request)),
            ("GET", ["v1", "certificates", id]) => {
                let found =
                    self.certificates(request, cluster).into_iter().find(|one| one["id"].as_u64() == id.parse().ok());
                found.map(|one| Reply::new(200, json!({"certificate": one}))).ok_or_else(not_found)
            }
            ("POST", ["v1", "certificates"]) => self.order_certificate(body),
            ("GET", ["v1", "load_balancers"]) => {
                let fits = |one: &&Stored| {
                    request.admits("name", &one.name()) && request.admits("label_selector", &one.label())
                };
                Ok(list(
                    "load_balancers",
                    self.balancers.values().filter(fits).map(|one| one.shown(cluster)).collect(),
                    request,
                ))
            }
            ("POST", ["v1", "load_balancers"]) => self.create(body, cluster),
            ("GET", ["v1", "load_balancers", id]) => self.find(id).map(|one| one.reply(200, cluster)),
            ("PUT", ["v1", "load_balancers", id]) => self.find(id).map(|one| {
                one.balancer.name = body["name"].as_str().map(str::to_owned).or(one.balancer.name.take());
                one.reply(200, cluster)
            }),
            ("DELETE", ["v1", "load_balancers", id]) => {
                self.find(id).map(|one| one.owner.service.name.clone()).map(|owner| {
                    self.forget(&owner);
                    Reply::new(204, Value::Null)
                })
            }
            ("POST", ["v1", "load_balancers", id, "actions", action]) => match self.find(id) {
                Ok(stored) => {
                    let done = hetzner_actions::perform(action, body, stored, cluster)?;
                    done.map(|()| Reply::new(201, json!({"action": finished()}))).map_err(refusal)
                }
                Err(missing) => Err(missing),
            },
            _ => return None,
        };
        Some(answer.unwrap_or_else(|error| error))
    }

    fn resources(&self, _: &Cluster<'_>) -> BTreeMap<String, Resource> {
        self.balancers.iter().map(|(owner, one)| (owner.clone(), Resource::Hetzner(one.balancer.clone()))).collect()
    }

    fn forget(&mut self, service: &str) {
        self.balancers.remove(service);
    }
}

impl Account {
    fn create(&mut self, body: &Value, cluster: &Cluster<'_>) -> Result<Reply, Reply> {
        let invalid = |field: &'static str, cause: &str| refusal(Invalid::new(field, cause, ""));
        let owner = cluster.find(|known| body["labels"][LABEL] == known.uid);
        let owner = owner.ok_or_else(|| invalid("labels", "they name no Service"))?.clone();
        let name =
            body["name"].as_str().filter(|name| !name.is_empty()).ok_or_else(|| invalid("name", "it is empty"))?;
        let place = body["location"].as_str().or(body["network_zone"].as_str());
        let balancer = LoadBalancer::create(
            (name != owner.default_name()).then(|| name.to_owned()),
            text(&body["load_balancer_type"]),
            place.ok_or_else(|| invalid("location", "it or a network zone is needed"))?,
            body["algorithm"]["type"].as_str(),
            body["public_interface"] != false,
        );
        let (balancer, service) = (balancer.map_err(refusal)?, owner.service.name.clone());
        let address =
            (cluster.address_for)(&service).ok_or_else(|| invalid("resource_limit_exceeded", "no address is left"))?;
        let stored = Stored { address, owner, network: 0, reverse_names: BTreeMap::new(), balancer };
        let reply = stored.reply(201, cluster);
        self.balancers.insert(service, stored);
        Ok(reply)
    }

    fn order_certificate(&mut self, body: &Value) -> Result<Reply, Reply> {
        let stored =
            self.balancers.values_mut().find(|one| body["labels"][LABEL] == one.owner.uid).ok_or_else(not_found)?;
        let name = body["name"].as_str().filter(|name| !name.ends_with(&stored.owner.uid)).map(str::to_owned);
        if stored.balancer.managed_certificates.iter().any(|known| known.name == name) {
            return Err(refusal(Invalid::new("uniqueness_error", "the name is in use", "")));
        }
        let first_domain = items(&body["domain_names"]).map(text).next().unwrap_or_default().to_owned();
        let reply = Reply::new(201, json!({"certificate": certificate(&first_domain), "action": finished()}));
        stored.balancer.managed_certificates.push(ManagedCertificate { name, first_domain });
        Ok(reply)
    }

    fn certificates(&self, request: &Request, cluster: &Cluster<'_>) -> Vec<Value> {
        let Some(selector) = request.query.get("label_selector") else {
            let named = cluster.certificates.iter().filter(|name| request.admits("name", name));
            return named.map(|name| certificate(name)).collect();
        };
        let managed = self
            .balancers
            .values()
            .filter(|one| one.label() == *selector)
            .flat_map(|one| &one.balancer.managed_certificates);
        managed.map(|one| certificate(&one.first_domain)).collect()
    }

    fn find(&mut self, id: &str) -> Result<&mut Stored, Reply> {
        self.balancers.values_mut().find(|one| Ok(one.address.to_bits()) == id.parse()).ok_or_else(not_found)
    }
}

impl Stored {
    fn name(&self) -> String {
        self.balancer.name.clone().unwrap_or_else(|| self.owner.default_name())
    }

    fn label(&self) -> String {
        format!("{LABEL}={}", self.owner.uid)
    }

    fn reply(&self, status: u16, cluster: &Cluster<'_>) -> Reply {
        let mut body = json!({"load_balancer": self.shown(cluster)});
        if status == 201 {
            body["action"] = finished();
        }
        Reply::new(status, body)
    }

    fn shown(&self, cluster: &Cluster<'_>) -> Value {
        let balancer = &self.balancer;
        let public = |address: String| json!({"dns_ptr": self.reverse_names.get(&address), "ip": address});
        let private = balancer.attachment.map(|attachment| match attachment {
            Attachment::At(address) => address,
            // The lab's balancer listens on one address, which must be in the status.
            Attachment::Anywhere if !balancer.is_public => self.address.into(),
            Attachment::Anywhere => private_twin(self.address).into(),
        });
        let targets = balancer.targets.iter().map(|target| {
            json!({"type": "server", "server": {"id": cluster.id_of_node(&target.node)}, "use_private_ip": target.use_private_ip})
        });
        json!({
            "id": self.address.to_bits(), "name": self.name(), "labels": {LABEL: self.owner.uid},
            "load_balancer_type": shown_type(&balancer.kind), "algorithm": {"type": balancer.algorithm},
            "location": {"name": balancer.place, "network_zone": "eu-central"}, "protection": {"delete": false},
            "public_net": {
                "enabled": balancer.is_public,
                "ipv4": public(self.address.to_string()), "ipv6": public(ipv6_twin(self.address).to_string()),
            },
            "private_net": Vec::from_iter(private.map(|address| json!({"network": self.network, "ip": address}))),
            "services": balancer.services.iter().map(shown_service).collect::<Vec<_>>(),
            "targets": targets.collect::<Vec<_>>(),
        })
    }
}

/// A stored certificate whose name is a number has that for its id.
pub(super) fn certificate_id(name: &str) -> u64 {
    name.parse().unwrap_or_else(|_| (1 << 32) + u64::from(crc32c::crc32c(name.as_bytes())))
}

fn certificate(name: &str) -> Value {
    json!({"id": certificate_id(name), "name": name})
}

fn shown_service(service: &Service) -> Value {
    let mut shown = json!(service);
    shown["http"]["certificates"] = service.http.certificates.iter().map(|name| certificate_id(name)).collect();
    shown
}

fn shown_type(kind: &str) -> Value {
    let found = TYPES.iter().enumerate().find(|(_, (name, ..))| *name == kind);
    json!(found.map(|(index, (name, services, targets))| {
        json!({"id": index + 1, "name": name, "max_services": services, "max_targets": targets})
    }))
}

fn network(id: u64) -> Value {
    json!({"id": id, "name": "lab", "ip_range": "10.0.0.0/8"})
}

fn finished() -> Value {
    json!({"id": ACTION, "status": "success", "progress": 100})
}

fn list(kind: &str, all: Vec<Value>, request: &Request) -> Reply {
    let page = request.page(all, 25, 50);
    let pagination = json!({
        "page": page.number, "per_page": page.size, "previous_page": page.previous(), "next_page": page.next(),
        "last_page": page.last, "total_entries": page.total,
    });
    Reply::new(200, json!({kind: page.items, "meta": {"pagination": pagination}}))
}

fn not_found() -> Reply {
    Reply::new(404, json!({"error": {"code": "not_found", "message": "not found"}}))
}

fn refusal(Invalid { field, cause, .. }: Invalid) -> Reply {
    let (status, code) = match field {
        "uniqueness_error" | "source_port_already_used" => (409, field),
        "resource_limit_exceeded" => (403, field),
        "invalid_load_balancer_type"
        | "targets_without_use_private_ip"
        | "load_balancer_already_attached"
        | "load_balancer_not_attached_to_network"
        | "load_balancer_public_interface_disabled" => (422, field),
        _ => (422, "invalid_input"),
    };
    let details = json!({"fields": [{"name": field, "messages": [cause]}]});
    Reply::new(status, json!({"error": {"code": code, "message": cause, "details": details}}))
}

const LABEL: &str = "hcloud-ccm/service-uid";
/// The id of every action, since all are alike.
const ACTION: u64 = 1;
