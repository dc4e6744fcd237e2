//! Settings that the rest of a topology makes void.

use std::fmt;

use serde_json::{Value, json};

use super::schema::{Gateway, Ingress, IngressKind, Program, Topology};

#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    /// A JSON pointer into the topology.
    pub pointer: String,
    reason: &'static str,
}

impl Topology {
    /// Those that are not at their default.
    pub fn ignored_settings(&self) -> Vec<Ignored> {
        let others =
            self.other_ingresses.iter().enumerate().map(|(index, one)| (format!("/otherIngresses/{index}"), one));
        let mut ignored = Vec::new();
        for (place, ingress) in self.ingress.iter().map(|one| ("/ingress".to_owned(), one)).chain(others) {
            let (fields, reason) = match ingress.kind {
                IngressKind::Own => (
                    OWN,
                    "an ingress of the kind own runs as its manifests define it. Patch the manifests, or set the \
                     chart's values",
                ),
                IngressKind::Direct => (DIRECT, "an ingress of the kind direct has no pods of its own"),
                _ if self.baremetal.is_some() => {
                    (BAREMETAL, "on baremetal the ingress has no Service, and runs one pod on each ingress node")
                }
                _ => continue,
            };
            let gateway = ingress.gateway.as_ref().map(|_| Gateway::default());
            let [written, default]: [Value; 2] = [json!(ingress), json!(Ingress { gateway, ..Ingress::default() })];
            let set = fields.iter().filter(|field| written.pointer(field) != default.pointer(field));
            ignored.extend(set.map(|field| Ignored { pointer: format!("{place}{field}"), reason }));
        }
        for (name, _) in self.machines.iter().filter(|(_, one)| one.runs != Program::Nginx && !one.servers.is_empty()) {
            ignored.push(Ignored { pointer: format!("/machines/{name}/servers"), reason: "only nginx has servers" });
        }
        ignored
    }
}

impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` has no effect: {}", self.pointer[1..].replace('/', "."), self.reason)
    }
}

const OWN: &[&str] = &[
    "/redirectToHttps",
    "/traefikArgs",
    "/gateway/routesFrom",
    "/replicas",
    "/shutdownDelaySeconds",
    "/minReadySeconds",
    "/service/externalTrafficPolicy",
    "/service/loadBalancerSourceRanges",
    "/service/ipFamilyPolicy",
    "/service/http",
    "/service/https",
];
const DIRECT: &[&str] = &[
    "/redirectToHttps",
    "/traefikArgs",
    "/replicas",
    "/shutdownDelaySeconds",
    "/minReadySeconds",
    "/service/http/targetPort",
    "/service/https/targetPort",
];
const BAREMETAL: &[&str] = &["/replicas", "/service"];
