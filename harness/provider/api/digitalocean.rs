//! DigitalOcean's API. A balancer is active at once.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::cluster::{Cluster, KnownService, balancer_id};
use super::{Api, DIGITALOCEAN_REGION, PORT, Reply, Request};
use crate::net::addresses::ipv6_twin;
use crate::provider::Resource;
use crate::provider::digitalocean::NAME_ANNOTATION;
use crate::provider::digitalocean::resource::{LoadBalancer, Stack};
use crate::support::json::{items, text};

#[derive(Default)]
pub struct Account {
    /// By the name of their Service.
    balancers: BTreeMap<String, Stored>,
}

struct Stored {
    address: Ipv4Addr,
    name: String,
    balancer: LoadBalancer,
}

impl Api for Account {
    fn answer(&mut self, request: &Request, cluster: &Cluster<'_>) -> Option<Reply> {
        let answer = match (request.method.as_str(), &request.segments()[..]) {
            ("GET", ["v2", "regions"]) => Ok(list("regions", vec![json!({"slug": DIGITALOCEAN_REGION})], request)),
            ("GET", ["v2", "certificates"]) => {
                let named = cluster.certificates.iter().filter(|name| request.admits("name", name));
                Ok(list("certificates", named.map(certificate).collect(), request))
            }
            ("GET", ["v2", "certificates", id]) => {
                let found = cluster.certificates.iter().find(|name| name == id).ok_or_else(not_found);
                found.map(|name| Reply::new(200, json!({"certificate": certificate(name)})))
            }
            ("GET", ["v2", "load_balancers"]) => {
                Ok(list("load_balancers", self.balancers.values().map(|one| one.shown(cluster)).collect(), request))
            }
            ("POST", ["v2", "load_balancers"]) => self.create(&request.body, cluster),
            ("GET", ["v2", "load_balancers", id]) => self.owner(id).map(|owner| self.show(200, &owner, cluster)),
            ("PUT", ["v2", "load_balancers", id]) => self
                .owner(id)
                .and_then(|owner| self.store(&owner, &request.body, cluster).map(|()| self.show(200, &owner, cluster))),
            ("DELETE", ["v2", "load_balancers", id]) => self.owner(id).map(|owner| {
                self.forget(&owner);
                Reply::new(204, Value::Null)
            }),
            _ => return None,
        };
        Some(answer.unwrap_or_else(|error| error))
    }

    fn resources(&self, _: &Cluster<'_>) -> BTreeMap<String, Resource> {
        self.balancers
            .iter()
            .map(|(owner, one)| (owner.clone(), Resource::Digitalocean(one.balancer.clone())))
            .collect()
    }

    fn forget(&mut self, service: &str) {
        self.balancers.remove(service);
    }
}

impl Account {
    fn create(&mut self, body: &Value, cluster: &Cluster<'_>) -> Result<Reply, Reply> {
        let name = text(&body["name"]);
        let is_its = |known: &KnownService| {
            known.default_name() == name
                || known.service.annotations.get(NAME_ANNOTATION).is_some_and(|own| own == name)
        };
        let owner =
            &cluster.find(is_its).ok_or_else(|| unprocessable("no Service has a balancer of that name"))?.service.name;
        self.store(owner, body, cluster).map(|()| self.show(202, owner, cluster))
    }

    fn store(&mut self, owner: &str, body: &Value, cluster: &Cluster<'_>) -> Result<(), Reply> {
        let known = cluster.services.get(owner).ok_or_else(not_found)?;
        let mut wanted: LoadBalancer = serde_json::from_value(body.clone()).map_err(unprocessable)?;
        wanted.name.take_if(|name| *name == known.default_name());
        for id in items(&body["droplet_ids"]) {
            let node = id.as_u64().and_then(|id| cluster.node_with_id(id));
            wanted
                .nodes
                .push(node.ok_or_else(|| unprocessable(format!("there is no Droplet {id}")))?.backend.name.clone());
        }
        let live = self.balancers.get(owner).map(|live| &live.balancer);
        let balancer =
            wanted.accepted(live, &cluster.input(&known.service)).map_err(|invalid| unprocessable(invalid.cause))?;
        let address = (cluster.address_for)(owner).ok_or_else(|| unprocessable("the lab has no address left"))?;
        self.balancers.insert(owner.to_owned(), Stored { address, name: text(&body["name"]).to_owned(), balancer });
        Ok(())
    }

    fn owner(&self, id: &str) -> Result<String, Reply> {
        let found = self.balancers.iter().find(|(_, one)| balancer_id(one.address) == id);
        found.map(|(owner, _)| owner.clone()).ok_or_else(not_found)
    }

    fn show(&self, status: u16, owner: &str, cluster: &Cluster<'_>) -> Reply {
        Reply::new(status, json!({"load_balancer": self.balancers[owner].shown(cluster)}))
    }
}

impl Stored {
    fn shown(&self, cluster: &Cluster<'_>) -> Value {
        let mut shown = json!(self.balancer);
        let droplets: Vec<u64> = self.balancer.nodes.iter().filter_map(|node| cluster.id_of_node(node)).collect();
        let more = json!({
            "id": balancer_id(self.address), "name": self.name, "status": "active", "ip": self.address,
            "ipv6": (self.balancer.network_stack == Stack::Dualstack).then(|| ipv6_twin(self.address)),
            "region": {"slug": DIGITALOCEAN_REGION}, "droplet_ids": droplets, "nodes": null,
        });
        json_patch::merge(&mut shown, &more);
        shown
    }
}

fn certificate(name: &String) -> Value {
    json!({"id": name, "name": name, "type": "custom", "state": "verified"})
}

fn list(kind: &str, all: Vec<Value>, request: &Request) -> Reply {
    let page = request.page(all, 20, 200);
    let link = |number: usize| format!("http://127.0.0.1:{PORT}{}?page={number}&per_page={}", request.path, page.size);
    let pages = json!({
        "prev": page.previous().map(link), "first": page.previous().map(|_| link(1)),
        "next": page.next().map(link), "last": page.next().map(|_| link(page.last)),
    });
    Reply::new(200, json!({kind: page.items, "links": {"pages": pages}, "meta": {"total": page.total}}))
}

fn not_found() -> Reply {
    Reply::new(404, json!({"id": "not_found", "message": "The resource you requested could not be found."}))
}

fn unprocessable(cause: impl ToString) -> Reply {
    Reply::new(422, json!({"id": "unprocessable_entity", "message": cause.to_string()}))
}
