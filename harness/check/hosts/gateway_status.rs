//! What a Gateway's controller has written into the statuses of a route and its Gateway.

use serde_json::Value;

use super::routes::{HostRoute, parent_of};
use super::trace::{Raised, Trace};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::CheckContext;
use crate::objects::Manifest;
use crate::objects::gateway::{Gateway, Listener, Route};
use crate::objects::names::host_fits;
use crate::provider::{Code, Finding, Severity};
use crate::support::json::items;

pub fn judge<'a>(
    of_host: &HostRoute<'a>,
    route: &'a Route,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
    raised: &mut Raised,
) {
    if !context.observed.is_running(route) {
        return;
    }
    let reader = Reader { context, host: &of_host.host };
    let verdicts = || items(&route.object["status"]["parents"]).map(|parent| &parent["conditions"]);
    let is_accepted =
        |list: &Value| context.observed.condition(route, list, "Accepted").is_some_and(|it| it.status == "True");
    if verdicts().any(is_accepted) {
        trace.observe(Hop::Route, route.title());
    } else {
        trace.doubt(Hop::Route, format!("no controller has accepted the {}", route.title()));
        raised
            .findings
            .extend(verdicts().find_map(|list| reader.refusal(route, list, "Accepted", Code::RouteNotServed)));
    }
    raised
        .findings
        .extend(verdicts().find_map(|list| reader.refusal(route, list, "ResolvedRefs", Code::MissingBackend)));
    for (parent, gateway) in
        route.spec.parent_refs.iter().filter_map(|one| Some((one, parent_of(route, one, context.index)?)))
    {
        let is_for_host = |one: &&Listener| {
            parent.chooses(one) && one.hostname.as_ref().is_none_or(|name| host_fits(name, &of_host.host))
        };
        raised
            .findings
            .extend(gateway.listeners().filter(is_for_host).filter_map(|one| reader.of_listener(gateway, one)));
        raised.findings.extend(reader.of_gateway(gateway));
        raised.findings.extend(reader.of_policies(gateway));
    }
    raised.findings.extend(reader.of_policies(route));
}

struct Reader<'r, 'a> {
    context: &'r CheckContext<'a, 'r>,
    host: &'r str,
}

impl Reader<'_, '_> {
    fn of_listener(&self, gateway: &Gateway, listener: &Listener) -> Option<Located> {
        let list =
            &items(&gateway.object["status"]["listeners"]).find(|one| one["name"] == *listener.name)?["conditions"];
        let code = if listener.tls.is_some() { Code::MissingCertificate } else { Code::RouteNotServed };
        let unresolved = self.refusal(gateway, list, "ResolvedRefs", code);
        let mut finding = unresolved.or_else(|| self.refusal(gateway, list, "Accepted", Code::RouteNotServed))?;
        finding.cause += &format!(", at the listener {}", listener.name);
        Some(finding)
    }

    /// A controller may refuse a whole Gateway for one listener, and still serve the others.
    fn of_gateway(&self, gateway: &Gateway) -> Option<Located> {
        let list = &gateway.object["status"]["conditions"];
        let is_about_listeners = items(list).any(|one| one["reason"] == "ListenersNotValid");
        let refusal = |kind| self.refusal(gateway, list, kind, Code::RouteNotServed);
        refusal("Accepted").or_else(|| refusal("Programmed")).filter(|_| !is_about_listeners)
    }

    /// Envoy Gateway answers 500 in place of a policy that it cannot apply, or leaves the policy out.
    fn of_policies(&self, target: &Manifest) -> Vec<Located> {
        let kinds = ["SecurityPolicy", "BackendTrafficPolicy", "EnvoyExtensionPolicy"];
        let policies = kinds.into_iter().flat_map(|kind| self.context.index.policies_for(kind, target.name()));
        let refused = |policy: &Manifest| {
            let mut lists = items(&policy.object["status"]["ancestors"]).map(|one| &one["conditions"]);
            let finding = lists.find_map(|list| self.refusal(policy, list, "Accepted", Code::RouteNotServed))?;
            Some(Located { severity: Severity::Warning, ..finding }.symptom_of(&[]))
        };
        policies.filter(|policy| policy.namespace() == target.namespace()).filter_map(refused).collect()
    }

    fn refusal(&self, object: &Manifest, list: &Value, kind: &str, code: Code) -> Option<Located> {
        let condition = self.context.observed.condition(object, list, kind).filter(|it| it.status == "False")?;
        let reason = condition.reason.as_deref().unwrap_or("no reason given");
        let cause =
            format!("its controller does not serve the {} {} as it is written: {reason}", object.kind(), object.name());
        let finding =
            Located::about(Finding::error(code, cause, "correct what the condition in the evidence reports"), object);
        let explains: &[Hop] = match code {
            Code::MissingBackend => &[Hop::Service, Hop::Pods],
            Code::MissingCertificate => &[Hop::Secret, Hop::Certificate],
            _ => &[Hop::Route, Hop::Address, Hop::Ingress, Hop::Secret, Hop::Certificate],
        };
        Some(
            finding
                .shown_by([format!("the {} has {condition}", object.title())])
                .on(Anchor::Host(self.host.to_owned()))
                .symptom_of(explains),
        )
    }
}
