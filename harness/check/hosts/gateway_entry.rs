//! Which listeners take a route of Gateway API.

use super::entry::{Entry, gap, unserved};
use super::routes::{HostRoute, SecretUse, Tls, parent_of, path};
use super::trace::Raised;
use crate::check::ingress::{Numbering, Program, Unknown, controller_of};
use crate::check::located::{Anchor, Located};
use crate::check::rules::{
    Absence, BalancedService, CheckContext, RouteMismatch, Way, absence, describe_listeners, refuses,
};
use crate::objects::Manifest;
use crate::objects::gateway::{Gateway, Listener, ParentRef, Route};
use crate::objects::names::is_misspelling;
use crate::provider::Severity;
use crate::support::json::is_placeholder;
use crate::support::shortened;

/// Why one parent does not serve the route.
enum Miss<'a> {
    /// A mistake, whatever the other parents do.
    Wrong(Box<Located>),
    /// Another parent may be meant for this host.
    Refused(Box<Located>),
    Absent,
    /// This object cannot be judged.
    Unknown(&'a Manifest, String),
    /// The cluster has one gap for all routes, since no ingress was judged.
    NoIngress(String),
}

pub fn of_route<'a, 'f>(
    of_host: &HostRoute<'a>,
    route: &'a Route,
    (fronts, context): (&'f [BalancedService<'a>], &CheckContext<'a, '_>),
    raised: &mut Raised,
) -> Entry<'a, 'f> {
    let (mut entry, mut refusals, mut absent) = (Entry::default(), Vec::new(), 0);
    let parents = route.spec.parent_refs.iter().enumerate().filter(|(_, parent)| parent.kind() != "Service");
    for (at, parent) in parents {
        let attachment = Attachment { route, host: &of_host.host, at, parent, fronts, context };
        match attachment.add_to(&mut entry) {
            Ok(()) => {}
            Err(Miss::Wrong(finding)) => raised.findings.add(finding.on(Anchor::Host(of_host.host.clone()))),
            Err(Miss::Refused(finding)) => refusals.push(finding.on(Anchor::Host(of_host.host.clone()))),
            Err(Miss::Unknown(object, why)) => entry.unjudged.push((object, why)),
            Err(Miss::NoIngress(why)) => entry.doubt = Some(why),
            Err(Miss::Absent) => {
                absent += 1;
                entry.doubt = Some(format!(
                    "its Gateway {} is not among the objects that were checked with the route",
                    shortened(&parent.name)
                ));
            }
        }
    }
    match &entry.doubt {
        Some(reason) if absent == route.spec.parent_refs.len() => gap(route, reason, fronts, raised),
        Some(reason) if absent > 0 => entry.unjudged.push((route, reason.clone())),
        _ => {}
    }
    if entry.tls.is_empty() && entry.doubt.is_none() && entry.unjudged.is_empty() {
        raised.findings.extend(refusals);
        entry.doubt = Some("no listener accepts the route".to_owned());
    }
    entry
}

struct Attachment<'r, 'a, 'f> {
    route: &'a Route,
    host: &'r str,
    /// The parent's position in the route.
    at: usize,
    parent: &'a ParentRef,
    fronts: &'f [BalancedService<'a>],
    context: &'r CheckContext<'a, 'r>,
}

impl<'a, 'f> Attachment<'_, 'a, 'f> {
    fn add_to(&self, entry: &mut Entry<'a, 'f>) -> Result<(), Miss<'a>> {
        let holder = self.holder()?;
        let gateway = match &holder.spec.parent_ref {
            Some(parent) => parent_of(holder, parent, self.context.index).ok_or(Miss::Absent)?,
            None => holder,
        };
        entry.gateways.extend([&**holder, &**gateway]);
        let ways: Vec<Way<'a, 'f>> = Way::to(gateway, self.fronts).collect();
        entry.ways.extend(&ways);
        let listeners = self.listeners(holder)?;
        entry.tls.extend(listeners.iter().map(|(at, listener)| tls_of(holder, *at, listener)));
        let Some(way) = ways.first() else { return Err(self.without_a_way(gateway)) };
        let Some(ingress) = way.ingress() else { return Ok(()) };
        let wrong = |why: String, fix: &str| {
            Miss::Wrong(self.unserved(why, fix).related_to([&**holder]).related_to(way.objects()).into())
        };
        if let Some(filter) = ingress.gateway_routes.leaves_out(self.route.namespace(), None) {
            return Err(wrong(
                format!("{} {filter}", ingress.program),
                "change the controller's filter so that it includes the route",
            ));
        }
        if let Some(closer) = self.closer_listener(holder, &listeners).filter(|_| ingress.program != Program::Traefik) {
            let why = format!(
                "the listener {} matches {} more closely, and so gets the requests for that host",
                closer.name, self.host
            );
            let mut finding = self.unserved(why, "attach the route to that listener").related_to([&**holder]);
            // Gateway API lets a controller choose whether it keeps listeners apart.
            finding.severity = Severity::Warning;
            return Err(Miss::Wrong(finding.into()));
        }
        let has_all = ingress.numbering == Numbering::ContainerPort && ingress.has_all_sockets;
        let lacks_port =
            |(_, one): &&(usize, &Listener)| has_all && ingress.sockets.iter().all(|socket| socket.port != one.port);
        listeners.iter().find(lacks_port).map_or(Ok(()), |(_, Listener { name, port, .. })| {
            let why = format!(
                "the listener {name} of the Gateway {} has port {port}, where {} has no entry point",
                holder.name(),
                ingress.program
            );
            Err(wrong(why, "give the listener the port of an entry point, instead of the port of the Service"))
        })
    }

    /// The Gateway or the ListenerSet that has the listeners.
    fn holder(&self) -> Result<&'a Gateway, Miss<'a>> {
        let (parent, context) = (self.parent, self.context);
        if is_misspelling(parent.kind(), "Gateway") {
            return Err(Miss::Wrong(
                self.unserved(format!("its parent has the kind {}", parent.kind()), "did you mean Gateway?").into(),
            ));
        }
        if parent.kind() != "Gateway" && parent.kind() != "ListenerSet" {
            let why = format!("lblab does not follow a parent of the kind {}", parent.kind());
            return Err(Miss::Unknown(self.route, why));
        }
        if let Some(holder) = parent_of(self.route, parent, context.index) {
            return holder.unfilled().map_or(Ok(holder), |reason| Err(Miss::Unknown(holder, reason)));
        }
        if context.index.apart().is_some_and(|apart| parent_of(self.route, parent, apart).is_some()) {
            let why = format!("its Gateway {} is in a part of the input that is checked separately", parent.name);
            return Err(Miss::Unknown(self.route, why));
        }
        let namespace = parent.namespace.as_deref().or(self.route.namespace());
        match absence("Gateway", namespace, &parent.name, context) {
            Absence::Finding(finding)
                if finding.severity == Severity::Error && context.is_whole && parent.kind() == "Gateway" =>
            {
                let place = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
                Err(Miss::Wrong(
                    self.unserved(format!("there is no Gateway {}{place}", parent.name), &finding.fix).into(),
                ))
            }
            _ => Err(Miss::Absent),
        }
    }

    /// Those that take the route for the host, each with its position. Never none.
    fn listeners(&self, holder: &'a Gateway) -> Result<Vec<(usize, &'a Listener)>, Miss<'a>> {
        let miss = |RouteMismatch(why, fix)| Box::new(self.unserved(why, &fix).related_to([&**holder]));
        if self.parent.section_name.as_deref().is_some_and(is_placeholder) {
            return Err(Miss::Unknown(self.route, "its sectionName is still to be filled in".to_owned()));
        }
        let (mut taking, mut refusal) = (Vec::new(), None);
        for (at, listener) in holder.listeners().enumerate().filter(|(_, one)| self.parent.chooses(one)) {
            let asked = (self.route.kind(), self.route.namespace(), Some(self.host));
            let is_a_slip = listener.hostname.as_ref().is_some_and(|name| is_misspelling(name, self.host));
            match refuses(listener, holder, asked, self.context)
                .map_err(|Unknown(why)| Miss::Unknown(self.route, why))?
            {
                None => taking.push((at, listener)),
                Some(why) if is_a_slip && listener.protocol == "HTTPS" => refusal = Some((why, true)),
                Some(why) => refusal = refusal.or(Some((why, false))),
            }
        }
        let has_https = taking.iter().any(|(_, listener)| listener.protocol != "HTTP");
        match refusal {
            Some((why, is_a_slip))
                if taking.is_empty() || (is_a_slip && !has_https && self.has_no_other_use(holder)) =>
            {
                Err(Miss::Refused(miss(why)))
            }
            None if taking.is_empty() => {
                let why = format!(
                    "it names {} of the Gateway {}, which does not exist",
                    self.parent.describe_listener(),
                    holder.name()
                );
                Err(Miss::Wrong(miss(RouteMismatch(why, format!("name one of {}", describe_listeners(holder))))))
            }
            _ => Ok(taking),
        }
    }

    /// A listener for just this host, on the port of one that takes the route, and to which the route is not attached.
    fn closer_listener(&self, holder: &'a Gateway, taking: &[(usize, &Listener)]) -> Option<&'a Listener> {
        let is_closer = |one: &&Listener| {
            one.hostname.as_deref() == Some(self.host)
                && taking.iter().any(|(_, own)| own.port == one.port && own.hostname != one.hostname)
        };
        let is_attached =
            |one: &Listener| self.route.spec.parent_refs.iter().any(|it| it.name == holder.name() && it.chooses(one));
        holder.listeners().filter(is_closer).find(|one| !is_attached(one))
    }

    /// Whether no route names the hostname that resembles this route's, so that it is no other host's.
    fn has_no_other_use(&self, holder: &Gateway) -> bool {
        let hostnames =
            holder.listeners().filter_map(|one| one.hostname.as_ref()).filter(|name| is_misspelling(name, self.host));
        hostnames.into_iter().any(|name| {
            self.context.index.http_routes_of(holder.name()).all(|route| !route.spec.hostnames.contains(name))
        })
    }

    fn without_a_way(&self, gateway: &'a Gateway) -> Miss<'a> {
        let is_traefik = |way: &Way<'_, '_>| way.ingress().is_some_and(|it| it.program == Program::Traefik);
        let is_sure = controller_of(gateway, self.context.index) == Ok(Program::Traefik)
            && self.context.has_all("Deployment", None)
            && Way::all(self.fronts).all(|way| way.ingress().is_some() || way.front.balanced.port(80).is_none());
        match Way::all(self.fronts).find(is_traefik).filter(|_| is_sure) {
            Some(way) => {
                let why = format!("no Traefik has the provider kubernetesGateway for the Gateway {}", gateway.name());
                let finding = self.unserved(
                    why,
                    "turn on providers.kubernetesGateway, and let it watch the Gateway's namespace and class",
                );
                Miss::Wrong(finding.related_to(way.behind.workload.map(|it| &**it)).into())
            }
            None => {
                let why = format!("no Service that was judged serves the Gateway {}", gateway.name());
                let has_ingress = Way::all(self.fronts).any(|way| way.ingress().is_some());
                if has_ingress { Miss::Unknown(gateway, why) } else { Miss::NoIngress(why) }
            }
        }
    }

    fn unserved(&self, why: String, fix: &str) -> Located {
        unserved(self.route, &["spec", "parentRefs", &self.at.to_string()], RouteMismatch(why, fix.to_owned()))
    }
}

fn tls_of<'a>(holder: &'a Gateway, at: usize, listener: &'a Listener) -> Tls<'a> {
    let Some(tls) = listener.tls.as_ref().filter(|_| listener.protocol != "HTTP") else {
        return if listener.protocol == "HTTP" { Tls::Off } else { Tls::Default };
    };
    match tls.certificate_refs.first() {
        _ if tls.mode.as_deref() == Some("Passthrough") => Tls::Passthrough,
        Some(secret) if tls.certificate_refs.len() == 1 && secret.kind.as_ref().is_none_or(|kind| kind == "Secret") => {
            Tls::Secret(SecretUse {
                user: holder,
                namespace: secret.namespace.as_deref().or(holder.namespace()),
                name: &secret.name,
                path: path(&[&"spec", &"listeners", &at, &"tls", &"certificateRefs", &0]),
            })
        }
        _ => Tls::Elsewhere(holder, "the listener names several certificates, or none in a Secret"),
    }
}
