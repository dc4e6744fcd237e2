//! Edits that delete a balancer or give it another address, and edits that only a new balancer takes.

use super::transition::Transition;
use crate::check::located::Located;
use crate::check::providers::Server;
use crate::check::state::SetState;
use crate::check::waiver;
use crate::objects::{Manifest, Service};
use crate::provider::{Code, Finding, Provider};
use crate::support::shortened;

/// For a Service that had a balancer, and that is gone or has another type or class.
pub fn of_service(title: &str, old: &Service, before: &SetState, after: &SetState) -> Option<Located> {
    let written = after.objects.get(title).and_then(|object| object.service());
    let Some(new) = after.balancers.get(title).map(|balancer| &balancer.service).or(written) else {
        return Some(removed(title, old, before, after));
    };
    let class = |service: &Service| described(service.spec.load_balancer_class.as_deref());
    if !new.is_load_balancer() {
        let cause = format!("the change gives the Service the type {}, {DELETES}", new.service_type());
        return Some(Located::new(Finding::warning(Code::AddressChanges, cause, MOVE_DNS), new, &["spec", "type"]));
    }
    let cause = format!(
        "the change takes loadBalancerClass from {} to {}. Kubernetes refuses that edit, and a Service that is made \
         anew gets a new address",
        class(old),
        class(new)
    );
    (class(old) != class(new)).then(|| {
        Located::new(Finding::warning(Code::NeedsNewBalancer, cause, MOVE_DNS), new, &["spec", "loadBalancerClass"])
    })
}

pub fn of_settings(change: Transition<'_>) -> Vec<Located> {
    let (old, new) = (&change.before.service, &change.after.service);
    let provider = if let Server::Provider(provider) = change.before.server { Some(provider) } else { None };
    let edit = |name: &str, old: Option<&str>, new: Option<&str>| {
        (old != new).then(|| format!("the change takes {name} from {} to {}", described(old), described(new)))
    };
    let moves = |edit: String| {
        let cause =
            format!("{edit}. The balancer may then get another address, while DNS still leads to the old address");
        Finding::warning(Code::AddressChanges, cause, MOVE_DNS)
    };
    let mut findings = Vec::new();
    let address = edit("loadBalancerIP", old.spec.load_balancer_ip.as_deref(), new.spec.load_balancer_ip.as_deref());
    findings.extend(address.map(|edit| change.locate(moves(edit), &["spec", "loadBalancerIP"])));
    for keys in KEYS.iter().filter(|keys| Some(keys.provider) == provider) {
        let edits = |names: &'static str| {
            let keys = names.split_whitespace().map(|name| format!("{}{name}", keys.prefix));
            keys.filter_map(|key| Some((edit(&key, old.annotation(&key), new.annotation(&key))?, key)))
        };
        let locate = |finding, key: &str| change.locate(finding, &["metadata", "annotations", key]);
        findings.extend(edits(keys.move_the_address).map(|(edit, key)| locate(moves(edit), &key)));
        for (edit, key) in edits(keys.at_creation).filter(|(_, key)| new.annotation(key).is_some()) {
            let cause = format!(
                "{edit}. An existing balancer keeps the value that it was made with, and a new balancer gets a new \
                 address"
            );
            let fix =
                format!("if the existing balancer already has this value, waive this finding. Otherwise {MOVE_DNS}");
            findings.push(locate(Finding::warning(Code::NeedsNewBalancer, cause, fix), &key));
        }
    }
    let is_internal = change.before.plan.as_ref().zip(change.after.plan.as_ref());
    if findings.is_empty() && is_internal.is_some_and(|(old, new)| old.is_internal != new.is_internal) {
        let edit = "the change moves the balancer between the public and the private network".to_owned();
        findings.push(change.locate(moves(edit), &["metadata", "annotations"]));
    }
    findings
}

/// The finding is on the Service that replaces the old one, if there is one. Either of them may waive it.
fn removed(title: &str, old: &Service, before: &SetState, after: &SetState) -> Located {
    let known = before.services();
    let added = after.services().into_iter().find(|(title, _)| !known.contains_key(title));
    let (cause, object): (String, &Manifest) = match added {
        Some((new_title, new)) => (format!("the change adds the {new_title} and removes the {title}, {DELETES}"), new),
        None => (format!("the change removes the {title}, {DELETES}"), old),
    };
    let located = Located::about(Finding::warning(Code::AddressChanges, cause, MOVE_DNS), object);
    let gateway = before.balancers.get(title).and_then(|balancer| before.objects.get(balancer.gateway.as_ref()?));
    let of_old = waiver::reason(old, located.code).or_else(|| waiver::reason(gateway?, located.code));
    Located { waiver: located.waiver.clone().or(of_old), ..located }
}

fn described(value: Option<&str>) -> String {
    value.map_or("no value".to_owned(), |value| format!("\"{}\"", shortened(value)))
}

/// Annotations of one provider, each without the prefix.
struct Keys {
    provider: Provider,
    prefix: &'static str,
    /// The controller acts on an edit, with another balancer or another address.
    move_the_address: &'static str,
    /// The controller reads them only when it makes a balancer.
    at_creation: &'static str,
}

const DELETES: &str = "so the cloud deletes its balancer. Requests fail while DNS leads to that address";
const MOVE_DNS: &str = "add a second Service beside the old Service, and move DNS to the new balancer. Remove the old \
                        Service once the DNS record's TTL has passed";

/// Hetzner renames and resizes a live balancer, and DigitalOcean does too. So their names and sizes are not listed.
const KEYS: [Keys; 10] = {
    const fn keys(
        provider: Provider,
        prefix: &'static str,
        move_the_address: &'static str,
        at_creation: &'static str,
    ) -> Keys {
        Keys { provider, prefix, move_the_address, at_creation }
    }
    use Provider::*;
    [
        keys(
            Digitalocean,
            "service.beta.kubernetes.io/do-loadbalancer-",
            "",
            "type network network-stack ip subnet-uuid",
        ),
        keys(Digitalocean, "kubernetes.digitalocean.com/", "load-balancer-id", ""),
        keys(Hetzner, "load-balancer.hetzner.cloud/", "private-ipv4", "location network-zone"),
        keys(
            Azure,
            "service.beta.kubernetes.io/azure-",
            "load-balancer-ipv4 load-balancer-ipv6 load-balancer-resource-group load-balancer-internal-subnet \
             pip-name pip-name-ipv6 pip-prefix-id pip-prefix-id-ipv6 pip-ip-tags dns-label-name",
            "",
        ),
        keys(
            Aws,
            "service.beta.kubernetes.io/aws-load-balancer-",
            "scheme internal",
            "type name eip-allocations private-ipv4-addresses",
        ),
        keys(Scaleway, "service.beta.kubernetes.io/scw-loadbalancer-", "id zone ip-ids private", ""),
        keys(Octavia, "loadbalancer.openstack.org/", "load-balancer-id", "class floating-network-id subnet-id port-id"),
        keys(Brightbox, "service.beta.kubernetes.io/brightbox-load-balancer-", "cloudip-allocations", ""),
        keys(Metallb, "metallb.io/", "address-pool loadBalancerIPs", ""),
        keys(Metallb, "metallb.universe.tf/", "address-pool loadBalancerIPs", ""),
    ]
};
