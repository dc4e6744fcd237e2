//! Azure's Resource Manager, as a store of documents by id, and the login that comes before it. Every operation has
//! succeeded by the time of its reply. The subnets and public addresses that a Service names exist.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cluster::{Cluster, KnownService};
use super::{AZURE_NAME, Api, PORT, Reply, Request, azure_view};
use crate::net::addresses::{FRONTENDS, FRONTENDS_V6, Family};
use crate::provider::Resource;
use crate::provider::azure::IP_NAME_ANNOTATION;
use crate::support::json::{items, text};

#[derive(Default)]
pub struct Account {
    /// By id in lower case, since Azure ignores the case.
    documents: BTreeMap<String, Value>,
    /// The Service that each public address is for, by the address's id.
    owners: BTreeMap<String, String>,
}

impl Api for Account {
    fn answer(&mut self, request: &Request, cluster: &Cluster<'_>) -> Option<Reply> {
        let (id, path) = (request.path.as_str(), request.path.to_lowercase());
        let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let of_network = match (request.method.as_str(), &segments[..]) {
            ("GET", ["adfs", ".well-known", "openid-configuration"]) => return Some(login_endpoints()),
            ("POST", ["adfs", "oauth2", "token"]) => return Some(token()),
            ("GET", ["subscriptions", _, "providers", "microsoft.compute"]) => return Some(Reply::new(200, compute())),
            ("GET", ["subscriptions", _, "providers"]) => return Some(Reply::new(200, json!({"value": [compute()]}))),
            // Old controllers list the machines to choose among balancers, of which there is one.
            ("GET", ["subscriptions", _, "resourcegroups", _, "providers", "microsoft.compute", "virtualmachines"]) => {
                return Some(self.list(request));
            }
            (_, ["subscriptions", _, "resourcegroups", _, "providers", "microsoft.network", rest @ ..]) => rest,
            _ => return None,
        };
        let answer = match (request.method.as_str(), of_network) {
            ("PUT", _) if !request.body.is_object() => {
                Err(bad_request("InvalidRequestContent", "the body is no JSON object"))
            }
            ("GET", [kind @ ("loadbalancers" | "publicipaddresses" | "privatelinkservices")]) => {
                if *kind == "publicipaddresses" {
                    self.add_named_addresses(id, cluster);
                }
                Ok(self.list(request))
            }
            ("GET", ["loadbalancers" | "publicipaddresses" | "privatelinkservices", _]) => self.get(id),
            ("GET", ["networksecuritygroups", _]) => {
                self.get(id).or_else(|_| self.put(id, json!({"properties": {"securityRules": []}})))
            }
            ("GET", ["virtualnetworks", _, "subnets", _]) => self.get(id).or_else(|_| {
                self.put(
                    id,
                    json!({"properties": {"addressPrefix": FRONTENDS, "addressPrefixes": [FRONTENDS, FRONTENDS_V6]}}),
                )
            }),
            ("PUT", ["loadbalancers", _]) => self.put_balancer(id, request.body.clone(), cluster),
            ("PUT", ["loadbalancers", _, "backendaddresspools", _]) => self.put_pool(id, request.body.clone()),
            ("GET", ["loadbalancers", _, "backendaddresspools", _]) => {
                self.pool(id).map(|pool| Reply::new(200, pool.clone()))
            }
            ("PUT", ["publicipaddresses", name]) => {
                let owner = self.owners.get(&path).and_then(|owner| cluster.services.get(owner));
                self.put_address(
                    id,
                    request.body.clone(),
                    owner.or(cluster.find(|known| name.contains(&known.default_name()))),
                    cluster,
                )
            }
            ("PUT", ["networksecuritygroups" | "privatelinkservices", _] | ["virtualnetworks", _, "subnets", _]) => {
                self.put(id, request.body.clone())
            }
            ("DELETE", ["loadbalancers" | "publicipaddresses" | "privatelinkservices", _]) => {
                Ok(Reply::new(if self.documents.remove(&path).is_some() { 200 } else { 204 }, Value::Null))
            }
            _ => return None,
        };
        Some(answer.unwrap_or_else(|error| error))
    }

    fn resources(&self, cluster: &Cluster<'_>) -> BTreeMap<String, Resource> {
        let share = |known| azure_view::share_of(known, &self.documents, cluster).map(Resource::Azure);
        cluster.services.iter().filter_map(|(name, known)| Some((name.clone(), share(known)?))).collect()
    }

    fn forget(&mut self, service: &str) {
        for (id, _) in self.owners.extract_if(.., |_, owner| owner == service) {
            self.documents.remove(&id);
        }
    }
}

impl Account {
    fn get(&self, id: &str) -> Result<Reply, Reply> {
        self.documents.get(&id.to_lowercase()).map(|found| Reply::new(200, found.clone())).ok_or_else(|| not_found(id))
    }

    fn list(&self, request: &Request) -> Reply {
        let folder = format!("{}/", request.path.to_lowercase());
        let all = self.documents.iter().filter(|(id, _)| id.starts_with(&folder)).map(|(_, one)| one.clone());
        let page = request.page(all.collect(), 100, 100);
        let next = page.next().map(|number| format!("https://127.0.0.1:{PORT}{}?page={number}", request.path));
        Reply::new(200, json!({"value": page.items, "nextLink": next}))
    }

    fn put(&mut self, id: &str, mut document: Value) -> Result<Reply, Reply> {
        complete(&mut document, id);
        self.documents.insert(id.to_lowercase(), document.clone());
        Ok(Reply::new(200, document))
    }

    fn put_address(
        &mut self,
        id: &str,
        mut document: Value,
        owner: Option<&KnownService>,
        cluster: &Cluster<'_>,
    ) -> Result<Reply, Reply> {
        let owner =
            &owner.ok_or_else(|| bad_request("InvalidResourceName", "the address is for no Service"))?.service.name;
        let address =
            (cluster.address_for)(owner).ok_or_else(|| bad_request("PublicIPCountLimitReached", "none is left"))?;
        let address = family(&document["properties"]["publicIPAddressVersion"]).twin(address);
        json_patch::merge(&mut document, &json!({"properties": {"ipAddress": address}}));
        self.owners.insert(id.to_lowercase(), owner.clone());
        self.put(id, document)
    }

    fn add_named_addresses(&mut self, folder: &str, cluster: &Cluster<'_>) {
        for known in cluster.services.values() {
            let Some(name) = known.service.annotations.get(IP_NAME_ANNOTATION).filter(|name| !name.is_empty()) else {
                continue;
            };
            let properties = json!({"publicIPAllocationMethod": "Static", "publicIPAddressVersion": "IPv4"});
            let (id, document) =
                (format!("{folder}/{name}"), json!({"sku": {"name": "Standard"}, "properties": properties}));
            // If the lab has no address left, the controller says that it finds none of that name.
            let _ = self.get(&id).or_else(|_| self.put_address(&id, document, Some(known), cluster));
        }
    }

    fn put_balancer(&mut self, id: &str, mut balancer: Value, cluster: &Cluster<'_>) -> Result<Reply, Reply> {
        for kind in ["frontendIPConfigurations", "backendAddressPools", "loadBalancingRules", "probes"] {
            for part in parts(&mut balancer, kind) {
                complete(part, &format!("{id}/{kind}/{}", text(&part["name"])));
            }
        }
        for frontend in
            parts(&mut balancer, "frontendIPConfigurations").filter(|one| one["properties"]["subnet"].is_object())
        {
            let owner = cluster.find(|known| text(&frontend["name"]).starts_with(&known.default_name()));
            let Some(address) = owner.and_then(|known| (cluster.address_for)(&known.service.name)) else { continue };
            let address = family(&frontend["properties"]["privateIPAddressVersion"]).twin(address);
            let asked = &mut frontend["properties"]["privateIPAddress"];
            if asked.as_str().is_some_and(|asked| asked != address.to_string()) {
                return Err(bad_request(
                    "PrivateIPAddressNotInSubnet",
                    &format!("a lab cannot give it the address {asked}"),
                ));
            }
            *asked = json!(address);
        }
        let rules: Vec<Value> = items(&balancer["properties"]["loadBalancingRules"]).cloned().collect();
        for rule in &rules {
            let read = azure_view::rule(rule, &balancer)
                .map_err(|error| bad_request("InvalidRequestFormat", &error.to_string()))?;
            read.validate().map_err(|invalid| bad_request("InvalidResourceProperty", &invalid.cause))?;
        }
        for probe in parts(&mut balancer, "probes") {
            let users = rules.iter().filter(|rule| azure_view::is_same(&rule["properties"]["probe"], probe));
            probe["properties"]["loadBalancingRules"] = users.map(|rule| json!({"id": rule["id"]})).collect();
        }
        self.put(id, balancer)
    }

    fn put_pool(&mut self, id: &str, mut document: Value) -> Result<Reply, Reply> {
        complete(&mut document, id);
        *self.pool(id)? = document.clone();
        Ok(Reply::new(200, document))
    }

    fn pool(&mut self, id: &str) -> Result<&mut Value, Reply> {
        let mut pools = self.documents.values_mut().flat_map(|document| parts(document, "backendAddressPools"));
        pools.find(|pool| text(&pool["id"]).eq_ignore_ascii_case(id)).ok_or_else(|| not_found(id))
    }
}

fn parts<'a>(balancer: &'a mut Value, kind: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    balancer.pointer_mut(&format!("/properties/{kind}")).and_then(Value::as_array_mut).into_iter().flatten()
}

fn family(version: &Value) -> Family {
    text(version).parse().unwrap_or_default()
}

fn complete(document: &mut Value, id: &str) {
    let name = id.rsplit('/').next();
    json_patch::merge(document, &json!({"id": id, "name": name, "properties": {"provisioningState": "Succeeded"}}));
}

fn login_endpoints() -> Reply {
    let issuer = format!("https://127.0.0.1:{PORT}/adfs");
    let [authorize, token] = ["authorize", "token"].map(|route| format!("{issuer}/oauth2/{route}"));
    Reply::new(200, json!({"issuer": issuer, "authorization_endpoint": authorize, "token_endpoint": token}))
}

fn token() -> Reply {
    // Older libraries read `expires_on` alone.
    let (lifetime, end) = (86_400, "4102444800");
    Reply::new(
        200,
        json!({"access_token": AZURE_NAME, "token_type": "Bearer", "expires_in": lifetime, "expires_on": end}),
    )
}

/// Controllers read the zones from it.
fn compute() -> Value {
    let machines =
        json!({"resourceType": "virtualMachines", "zoneMappings": [{"location": AZURE_NAME, "zones": ["1"]}]});
    json!({"namespace": "Microsoft.Compute", "resourceTypes": [machines]})
}

fn not_found(id: &str) -> Reply {
    Reply::new(404, json!({"error": {"code": "ResourceNotFound", "message": format!("{id} was not found")}}))
}

fn bad_request(code: &str, message: &str) -> Reply {
    Reply::new(400, json!({"error": {"code": code, "message": message}}))
}
