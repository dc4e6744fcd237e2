//! Makes up the Secrets that the edge refers to, and that Git does not have in the clear. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::members::routes;
use crate::check::Sites;
use crate::objects::names::qualified;
use crate::objects::{Index, Manifest};
use crate::support::json::{items, mentions, strings, text};

#[derive(Debug, Default)]
pub struct MadeUp {
    /// The titles of the objects that refer to it.
    pub users: BTreeSet<String>,
    /// Git has it encrypted, or has an object from which a controller makes it.
    pub is_promised: bool,
    /// Those that are needed. Of an encrypted Secret also those that it has.
    pub keys: BTreeSet<String>,
    /// With any, it holds a certificate for these.
    hosts: BTreeSet<String>,
    is_ca: bool,
}

/// By namespace and name.
#[derive(Debug, Default)]
pub struct MadeUpSecrets {
    all: BTreeMap<(Option<String>, String), MadeUp>,
    /// Each key that the edge needs, and that Git shows its Secret not to have, after that Secret's name.
    pub lacking_keys: BTreeSet<(String, String)>,
}

impl MadeUpSecrets {
    /// `members` are the objects that the lab deploys. A ClusterIssuer's Secrets are in `issuers_namespace`.
    pub fn for_members(members: &[Manifest], index: &Index<'_>, sites: &Sites, issuers_namespace: &str) -> Self {
        let mut all = Self::default();
        // A hook of the chart makes a webhook's certificate, and would keep one that is there already.
        let has_webhook = members.iter().any(|one| one.kind().ends_with("WebhookConfiguration"));
        for user in members.iter().filter(|one| !["CustomResourceDefinition", "Certificate"].contains(&one.kind())) {
            let namespace = if user.kind() == "ClusterIssuer" { Some(issuers_namespace) } else { user.namespace() };
            let mut finder = Finder { all: &mut all, user, namespace, sites, takes_volumes: !has_webhook };
            finder.visit("", &user.object["spec"]);
            if let Some(name) = user.annotation("nginx.ingress.kubernetes.io/auth-secret") {
                finder.add(name.rsplit('/').next().unwrap_or(name)).keys.insert("auth".to_owned());
            }
        }
        let is_there = |(namespace, name): &(Option<String>, String)| {
            let is_it = |one: &&Manifest| {
                one.kind() == "Secret" && one.name() == name && one.namespace() == namespace.as_deref()
            };
            name.is_empty()
                || members.iter().find(is_it).is_some()
                || sites.certificates.iter().any(|one| (&one.namespace, &one.secret) == (namespace, name))
        };
        for ((namespace, name), secret) in &mut all.all {
            let is_near =
                |one: &Manifest| one.namespace() == namespace.as_deref() || one.namespace() == Some("cert-manager");
            let makes_it =
                |one: &&Manifest| one.text("/spec/target/name").unwrap_or(one.name()) == name && is_near(one);
            let kinds = index.kinds().filter(|kind| kind.contains("Secret") || *kind == "OnePasswordItem");
            let maker = kinds.flat_map(|kind| index.all(kind)).filter(makes_it).min_by_key(|one| one.title());
            secret.is_promised = maker.is_some();
            if let Some(made) = maker.and_then(keys_made_by) {
                let lacking = secret.keys.difference(&made).filter(|key| !ANY_KEY.contains(&key.as_str()));
                all.lacking_keys.extend(lacking.map(|key| (qualified(namespace.as_deref(), name), key.clone())));
                secret.keys.extend(made);
            }
        }
        all.all.retain(|at, _| !is_there(at));
        all
    }

    /// Each with its name, as NAMESPACE/NAME.
    pub fn iter(&self) -> impl Iterator<Item = (String, &MadeUp)> {
        self.all.iter().map(|((namespace, name), secret)| (qualified(namespace.as_deref(), name), secret))
    }

    /// cert-manager makes those that hold a certificate, so that the objects are the same in every reading.
    pub fn objects(&self) -> Vec<Value> {
        let (mut objects, mut issuers) = (Vec::new(), BTreeSet::new());
        for ((namespace, name), secret) in &self.all {
            if secret.hosts.is_empty() && !secret.is_ca {
                let data = Map::from_iter(secret.keys.iter().map(|key| (key.clone(), value_for(key).into())));
                let metadata = json!({"name": name, "namespace": namespace});
                objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
                continue;
            }
            let of_cert_manager = |kind: &str, name: &str, spec: Value| {
                let metadata = json!({"name": name, "namespace": namespace});
                json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
            };
            objects.extend(
                issuers.insert(namespace).then(|| of_cert_manager("Issuer", ISSUER, json!({"selfSigned": {}}))),
            );
            let mut spec =
                json!({"secretName": name, "issuerRef": {"name": ISSUER}, "subject": {"organizations": ["lblab"]}});
            let more = if secret.is_ca {
                json!({"isCA": true, "commonName": ISSUER})
            } else {
                json!({"dnsNames": secret.hosts})
            };
            json_patch::merge(&mut spec, &more);
            objects.push(of_cert_manager("Certificate", &format!("{ISSUER}-{name}"), spec));
        }
        objects
    }
}

/// SOPS has encrypted its values, or a variable stands for one.
pub fn is_unreadable(secret: &Manifest) -> bool {
    let is_encrypted = !secret.object["sops"].is_null() || mentions(&secret.object, "ENC[");
    secret.kind() == "Secret" && (is_encrypted || mentions(&secret.object["data"], "${"))
}

/// `None` where Git does not show them all.
fn keys_made_by(maker: &Manifest) -> Option<BTreeSet<String>> {
    let (object, spec) = (&maker.object, &maker.object["spec"]);
    let keys =
        |maps: [&Value; 2]| Some(maps.into_iter().filter_map(Value::as_object).flat_map(Map::keys).cloned().collect());
    match maker.kind() {
        "Secret" => keys([&object["data"], &object["stringData"]]),
        "SealedSecret" => keys([&spec["encryptedData"], &spec["template"]["data"]]),
        "ExternalSecret" if spec["dataFrom"].is_null() && spec["target"]["template"].is_null() => {
            Some(items(&spec["data"]).map(|one| text(&one["secretKey"]).to_owned()).collect())
        }
        _ => None,
    }
}

/// Finds the references of one object.
struct Finder<'f> {
    all: &'f mut MadeUpSecrets,
    user: &'f Manifest,
    namespace: Option<&'f str>,
    sites: &'f Sites,
    takes_volumes: bool,
}

impl Finder<'_> {
    fn visit(&mut self, key: &str, value: &Value) {
        match value {
            Value::Array(list) => list.iter().for_each(|item| self.visit(key, item)),
            Value::Object(fields) if value["optional"] != true => {
                self.note(key, value);
                fields.iter().for_each(|(key, field)| self.visit(key, field));
            }
            _ => {}
        }
    }

    /// `value` is a mapping, and `key` is the key above it.
    fn note(&mut self, key: &str, value: &Value) {
        let name = value["secretName"].as_str().or(value["credentialName"].as_str());
        match (key, name) {
            // cert-manager writes that one itself.
            ("privateKeySecretRef", _) => {}
            ("ca", Some(name)) => self.add(name).is_ca = true,
            ("basicAuth" | "digestAuth", _) => _ = self.add(text(&value["secret"])).keys.insert("users".to_owned()),
            ("secret", Some(name)) if self.takes_volumes => {
                self.add(name).keys.extend(items(&value["items"]).map(|item| text(&item["key"]).to_owned()));
            }
            ("certificateRefs", _) => {
                let own = self.namespace;
                let namespace = value["namespace"].as_str().or(own).map(str::to_owned);
                self.add_certificate(namespace, text(&value["name"]), value);
            }
            (_, Some(name)) if routes(self.user) => {
                self.add_certificate(self.namespace.map(str::to_owned), name, value)
            }
            _ if key.ends_with("ecretRef") || key == "secretKeyRef" => {
                self.add(text(&value["name"])).keys.extend(value["key"].as_str().map(str::to_owned));
            }
            _ => {}
        }
    }

    /// It is for the hosts beside the reference, or else for those that the object serves, or else for all.
    fn add_certificate(&mut self, namespace: Option<String>, name: &str, reference: &Value) {
        let (title, secured) =
            (self.user.title(), self.sites.all.iter().filter(|site| site.has_tls && site.host != "*"));
        let choices: [Vec<&str>; 4] = [
            strings(&reference["hosts"]).collect(),
            secured.clone().filter(|site| site.objects.contains(&title)).map(|site| &*site.host).collect(),
            secured.map(|site| &*site.host).collect(),
            vec!["made-up.example.test"],
        ];
        let hosts = choices.into_iter().find(|hosts| !hosts.is_empty()).unwrap_or_default();
        self.entry(namespace, name).hosts.extend(hosts.into_iter().map(str::to_owned));
    }

    fn add(&mut self, name: &str) -> &mut MadeUp {
        self.entry(self.namespace.map(str::to_owned), name)
    }

    fn entry(&mut self, namespace: Option<String>, name: &str) -> &mut MadeUp {
        let secret = self.all.all.entry((namespace, name.to_owned())).or_default();
        secret.users.insert(self.user.title());
        secret
    }
}

/// A list of users must parse, and the key of an external account binding must be base64url.
fn value_for(key: &str) -> &'static str {
    match key {
        "users" | "auth" => "lblab:{SHA}AAAAAAAAAAAAAAAAAAAAAAAAAAA=",
        _ => "bGJsYWIgaGFzIG1hZGUgdGhpcyBzZWNyZXQgdXAu",
    }
}

/// An ingress takes a list of users under any key.
const ANY_KEY: [&str; 2] = ["users", "auth"];
const ISSUER: &str = "lblab-made-up";
