//! From a route's TLS to the Secret, and to the certificate in it.

use serde_json::Value;

use super::routes::{ANY_HOST, SecretUse, Tls};
use super::supply::{Supplies, Supply};
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{CheckContext, Way, issuer_of};
use crate::objects::names::{is_misspelling, qualified};
use crate::objects::{IngressObject, Manifest, may_be_one_namespace};
use crate::provider::{Code, Finding};
use crate::support::json::{is_placeholder, items, mentions};
use crate::support::some_of;

pub struct SecretRules<'r, 'a> {
    pub host: &'r str,
    pub ways: &'r [Way<'a, 'r>],
    pub supplies: &'r Supplies<'a>,
    pub context: &'r CheckContext<'a, 'r>,
}

/// The positions of the certificates that the host depends on, and what is wrong.
#[derive(Default)]
pub struct Served {
    pub supplies: Vec<usize>,
    pub findings: Vec<Located>,
}

impl<'a> SecretRules<'_, 'a> {
    /// An ingress joins the routes of a host, so the one that says most about TLS counts.
    pub fn judge(&self, routes: &[(&'a Manifest, Tls<'a>)], trace: &mut Trace) -> Served {
        let mut served = Served::default();
        let uses: Vec<&SecretUse<'a>> =
            routes.iter().filter_map(|(_, tls)| if let Tls::Secret(it) = tls { Some(it) } else { None }).collect();
        let rank = |tls: &Tls<'_>| match tls {
            Tls::Secret(_) => 4,
            Tls::Passthrough | Tls::Elsewhere(..) => 3,
            Tls::Default => 2,
            Tls::Unlisted => 1,
            Tls::Off => 0,
        };
        match routes.iter().max_by_key(|(_, tls)| rank(tls)) {
            _ if self.ways.iter().any(|way| way.front.balanced.ends_tls()) => {
                trace.doubt(Hop::Secret, "TLS ends at the balancer, with a certificate of the provider's");
            }
            Some((_, Tls::Secret(_))) => uses.into_iter().for_each(|one| self.of_secret(one, trace, &mut served)),
            Some((_, Tls::Passthrough)) => trace.doubt(Hop::Secret, "the ingress passes TLS on to the pods"),
            Some((_, Tls::Elsewhere(object, why))) => trace.give_up(Hop::Secret, object, *why),
            Some((route, Tls::Unlisted)) => self.unlisted(route, trace, &mut served),
            Some((_, Tls::Off)) if self.supplies.covering(self.host, None).is_empty() => {
                trace.note(Hop::Secret, "none, since no route asks for TLS")
            }
            Some((route, Tls::Default | Tls::Off)) => self.by_default(route, trace, &mut served),
            None => trace.doubt(Hop::Secret, "no listener accepts the host's route"),
        }
        served
    }

    fn of_secret(&self, secret: &SecretUse<'a>, trace: &mut Trace, served: &mut Served) {
        let (named, supplies) = (format!("Secret {}", qualified(secret.namespace, secret.name)), self.supplies);
        if secret.user.kind() == "Gateway" {
            let grant =
                missing_grant(secret.user, &secret.path, ("Secret", secret.namespace, secret.name), self.context);
            served.findings.extend(grant.map(|finding| finding.at(Hop::Secret)));
        }
        let writers = supplies.writing(secret.namespace, secret.name);
        let Some(first) = writers.first() else {
            trace.doubt(Hop::Secret, format!("no Certificate makes the {named}, and lblab reads no Secret"));
            return self.unmade(secret, served);
        };
        trace.note(Hop::Secret, named);
        let lacking = writers.iter().map(|at| &supplies.all[*at]).find(|supply| !self.may_cover(supply));
        let covering = writers.iter().find(|at| self.may_cover(&supplies.all[**at]));
        served.supplies.push(*covering.unwrap_or(first));
        let Some(supply) = lacking else { return };
        let names: Vec<String> = supply.names.iter().map(ToString::to_string).collect();
        let mut cause = format!(
            "the certificate that the {} keeps in the Secret {} is for {}, and not for {}",
            supply.object().title(),
            secret.name,
            some_of(&names),
            self.host
        );
        // Traefik, for one, looks through all certificates that it has.
        let other = supplies
            .covering(self.host, secret.namespace)
            .into_iter()
            .map(|at| &supplies.all[at])
            .find(|one| supplies.used.contains(one.secret));
        match (covering, other) {
            (Some(at), _) => {
                cause += &format!(
                    ". The {} asks for the same Secret, and only one of the two certificates can be stored there",
                    supplies.all[*at].object().title()
                )
            }
            (None, Some(other)) => {
                cause += &format!(", unless the ingress serves the certificate of the {}", other.object().title())
            }
            (None, None) => {}
        }
        let finding = Finding::error(
            Code::HostNotCovered,
            cause,
            format!("add {} to the certificate's names, or give the host its own Secret", self.host),
        );
        let finding = Located::new(
            finding.sure_if(covering.is_none() && other.is_none()),
            supply.object(),
            &["spec", "dnsNames"],
        );
        served.findings.push(finding.related_to([secret.user]));
    }

    /// Someone may make the Secret by hand, so it is an error only where a certificate is plainly meant for it.
    fn unmade(&self, secret: &SecretUse<'a>, served: &mut Served) {
        let (context, name) = (self.context, secret.name);
        let is_written = |kind: &&str| {
            context
                .indexes()
                .chain([context.everything])
                .any(|index| index.find(kind, secret.namespace, name).is_some())
        };
        if is_placeholder(name) || ["Secret", "SealedSecret", "ExternalSecret"].iter().any(is_written) {
            return;
        }
        let locate =
            |finding: Finding| Located::new(finding, secret.user, &secret.path).shown_by(self.complaints(secret));
        let is_near = |supply: &Supply<'_>| may_be_one_namespace(supply.object().namespace(), secret.namespace);
        let mut candidates =
            self.supplies.covering(self.host, secret.namespace).into_iter().map(|at| (at, &self.supplies.all[at]));
        let Some((at, supply)) = candidates.find(|(_, supply)| is_near(supply) || supply.secret == name) else {
            let is_expected = context.is_whole
                && context.has_all("Certificate", secret.namespace)
                && context.index.issuers().next().is_some();
            let cause = format!(
                "no Certificate makes the Secret {name}; unless someone makes the Secret by hand, {} has no \
                 certificate",
                self.host
            );
            let fix = "add a Certificate for that Secret, or the annotation cert-manager.io/cluster-issuer";
            return served
                .findings
                .extend(is_expected.then(|| locate(Finding::warning(Code::MissingCertificate, cause, fix))));
        };
        let (certificate, has_all) = (supply.object(), context.has_all("Certificate", secret.namespace));
        served.supplies.push(at);
        let finding = if is_near(supply) {
            let is_public = issuer_of(supply.request, context).is_some_and(|issuer| issuer.spec.acme.is_some());
            let is_sure = !self.supplies.used.contains(supply.secret)
                && (is_misspelling(name, supply.secret) || (is_public && has_all));
            let cause = format!(
                "{} is served from the Secret {name}, and the {} keeps its certificate in the Secret {}",
                self.host,
                certificate.title(),
                supply.secret
            );
            Finding::error(
                Code::MissingCertificate,
                cause,
                "use the same Secret name in the route and in the Certificate",
            )
            .sure_if(is_sure)
        } else if COPIERS.iter().any(|word| mentions(&certificate.object, word)) {
            return;
        } else {
            let cause = format!(
                "the {} keeps the Secret {name} in its own namespace, where the {} cannot use it",
                certificate.title(),
                secret.user.title()
            );
            let may_be_copied = context.index.has("ClusterPolicy")
                || !context
                    .index
                    .those("Deployment", "that copies", |one| COPIERS.iter().any(|word| one.name().contains(word)))
                    .is_empty();
            Finding::error(Code::MissingCertificate, cause, "move the Certificate to the namespace of the route")
                .sure_if(has_all && !may_be_copied)
        };
        served.findings.push(locate(finding).related_to([&**certificate]));
    }

    /// The ingress takes a certificate of the Ingress object that is valid for the host, or else its default one.
    fn unlisted(&self, route: &'a Manifest, trace: &mut Trace, served: &mut Served) {
        let Some(ingress): Option<&IngressObject> =
            self.context.index.object("Ingress", route.namespace(), route.name()).and_then(|it| it.ingress())
        else {
            return;
        };
        let mut secrets =
            ingress.spec.tls.iter().flatten().enumerate().filter_map(|entry| SecretUse::of_ingress(ingress, entry));
        let is_valid = |secret: &SecretUse<'_>| {
            self.supplies
                .writing(secret.namespace, secret.name)
                .iter()
                .any(|at| self.may_cover(&self.supplies.all[*at]))
        };
        if let Some(secret) = secrets.find(is_valid) {
            return self.of_secret(&secret, trace, served);
        }
        self.by_default(route, trace, served);
        if served.supplies.is_empty() && !ingress.tls_hosts().chain([self.host]).any(is_placeholder) {
            let alike = ingress
                .tls_hosts()
                .find(|name| is_misspelling(name, self.host) && ingress.rule_hosts().all(|own| own != *name));
            let cause = format!(
                "the Ingress {} has TLS, but not for its host {}. That host gets the ingress's default certificate",
                route.name(),
                self.host
            );
            let fix = alike.map_or("add the host to the Ingress's spec.tls".to_owned(), |name| {
                format!("spec.tls has {name}: spell the host the same in spec.tls and in spec.rules")
            });
            served.findings.push(Located::new(
                Finding::error(Code::HostNotCovered, cause, fix).sure_if(alike.is_some()),
                route,
                &["spec", "tls"],
            ));
        }
    }

    fn by_default(&self, route: &Manifest, trace: &mut Trace, served: &mut Served) {
        let default = self.ways.iter().find_map(|way| way.ingress()?.default_secret.as_ref());
        let writers =
            default.map(|(namespace, name)| self.supplies.writing(namespace.as_deref(), name)).unwrap_or_default();
        // An ingress that was not judged has its own gap. A Secret that no Certificate makes is assumed to be valid.
        let is_told_elsewhere =
            self.ways.iter().all(|way| way.ingress().is_none()) || (default.is_some() && writers.is_empty());
        let why = "no route names a Secret for the host, and lblab cannot tell whether the ingress's default \
                   certificate covers the host";
        match writers.into_iter().find(|at| self.may_cover(&self.supplies.all[*at])) {
            Some(at) => {
                trace.note(Hop::Secret, format!("the ingress's default, the Secret {}", self.supplies.all[at].secret));
                served.supplies.push(at);
            }
            None if is_told_elsewhere || self.host == ANY_HOST => trace.doubt(Hop::Secret, why),
            None => trace.give_up(Hop::Secret, route, why),
        }
    }

    fn may_cover(&self, supply: &Supply<'_>) -> bool {
        let is_open = |name: &&str| is_placeholder(name) || *name == ANY_HOST;
        // A route for a wildcard may serve just the names of its certificate.
        let is_within = |name: &&str| self.host.strip_prefix('*').is_some_and(|end| name.ends_with(end));
        supply.name_for(self.host).is_some()
            || supply.names.iter().any(is_within)
            || supply.names.iter().chain([&self.host]).any(is_open)
    }

    /// The lines in which the ingress says that it lacks the Secret.
    fn complaints(&self, secret: &SecretUse<'_>) -> Vec<String> {
        let named = qualified(secret.namespace, secret.name);
        self.ways.iter().flat_map(|way| way.log(self.context, |line| line.contains(&named))).take(1).collect()
    }
}

/// A reference to another namespace needs a ReferenceGrant there.
pub fn missing_grant<'a>(
    from: &Manifest,
    path: &[String],
    (kind, namespace, name): (&str, Option<&'a str>, &str),
    context: &CheckContext<'a, '_>,
) -> Option<Located> {
    let (own, other) = from
        .namespace()
        .zip(namespace)
        .filter(|(own, other)| own != other && !is_placeholder(own) && !is_placeholder(other))?;
    let grants = |spec: &Value| {
        items(&spec["from"]).any(|one| one["kind"] == from.kind() && one["namespace"] == own)
            && items(&spec["to"]).any(|one| one["kind"] == kind && (one["name"].is_null() || one["name"] == name))
    };
    let mut all = context.indexes().flat_map(|index| index.in_namespace(namespace, "ReferenceGrant"));
    let cause = format!(
        "the {} names the {kind} {other}/{name}, and no ReferenceGrant in that namespace allows it",
        from.title()
    );
    let fix = format!("add a ReferenceGrant in {other}, from the kind {} in {own} to the kind {kind}", from.kind());
    let finding = Finding::error(Code::MissingGrant, cause, fix)
        .sure_if(context.is_whole && context.has_all("ReferenceGrant", namespace));
    (!all.any(|grant| grants(&grant.object["spec"]))).then(|| Located::new(finding, from, path))
}

/// Parts of the names of programs that copy Secrets between namespaces.
const COPIERS: [&str; 4] = ["reflector", "replicator", "kubed", "config-syncer"];
