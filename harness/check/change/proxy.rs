//! Turning PROXY on or off. The balancer and the ingress never switch at the same moment.

use super::transition::Transition;
use crate::check::located::Located;
use crate::check::providers::Server;
use crate::check::rules::no_safe_order;
use crate::check::state::{PortState, Receiver};
use crate::provider::{Code, Finding, Provider};

/// Ports with the same trouble share one finding.
pub fn findings(change: Transition<'_>) -> Vec<Located> {
    let keys = || change.after.service.metadata.annotations.keys();
    let key = keys().find(|key| key.replace('-', "").contains("proxyprotocol") && !key.contains("lblab.test/"));
    let path = Vec::from_iter(["metadata", "annotations"].into_iter().chain(key.map(String::as_str)));
    let mut findings: Vec<Located> = Vec::new();
    for (old, port) in change.after.ports_since(change.before) {
        let Some(finding) = stays_on(change, old, port).or_else(|| switch(old, port)) else { continue };
        let (finding, number) = (change.locate(finding, &path), port.listener.port);
        match findings.iter_mut().find(|known| known.identity() == finding.identity()) {
            Some(known) if known.ports.contains(&number) => {}
            Some(known) => known.ports.push(number),
            None => findings.push(Located { ports: vec![number], ..finding }),
        }
    }
    findings
}

/// `features/hetzner/proxy-mismatch.feature` shows it.
fn stays_on(change: Transition<'_>, old: &PortState, port: &PortState) -> Option<Finding> {
    const KEY: &str = "load-balancer.hetzner.cloud/uses-proxyprotocol";
    let is_removed = change.before.service.annotation(KEY).is_some() && change.after.service.annotation(KEY).is_none();
    let is_meant_off = is_removed && old.sends_header && !port.sends_header;
    let receiver = port.receiver.as_ref();
    let effect = match receiver {
        Some(receiver) if !receiver.takes_header => {
            format!("{} no longer reads the header, so requests fail", receiver.program)
        }
        _ => "Requests will fail once the ingress stops reading the header".to_owned(),
    };
    let order = match old.receiver.as_ref() {
        Some(receiver) if !receiver.takes_plain => format!("keep the annotation. To turn PROXY off, {}", off(receiver)),
        _ => format!("set {KEY}: \"false\", and leave the ingress as it was until the balancer has changed"),
    };
    let cause = format!("the change removes {KEY}, and the balancer then keeps sending the header. {effect}");
    (is_meant_off && change.after.server == Server::Provider(Provider::Hetzner))
        .then(|| Finding::warning(Code::ProxyStaysOn, cause, order))
}

fn switch(old: &PortState, port: &PortState) -> Option<Finding> {
    let (sent, sends) = (old.sends_header, port.sends_header);
    let (Some(earlier), Some(receiver)) = (&old.receiver, &port.receiver) else {
        let cause = format!(
            "the change turns PROXY {} at the balancer, and lblab cannot tell whether the ingress is ready for that",
            on_or_off(sends)
        );
        let fix = "make sure that the running ingress accepts connections with and without the header, or use a \
                   second balancer";
        return (sent != sends).then(|| Finding::warning(Code::ProxyWrongOrder, cause, fix));
    };
    // A port that failed before has no request to lose.
    if !earlier.takes(sent) || (receiver.takes(sent) && receiver.takes(sends) && earlier.takes(sends)) {
        return None;
    }
    let (program, turns_on) = (receiver.program, !sent);
    let fix = if turns_on { on(earlier) } else { off(earlier) };
    let direction = on_or_off(turns_on);
    let (code, cause) = if receiver.takes(sends) {
        let cause = format!(
            "the change turns PROXY {direction} at the balancer and at {program} at once. The two do not switch at \
             the same moment, and requests fail in between"
        );
        (Code::ProxyAtBothEnds, cause)
    } else {
        let (first, other) = match sent == sends {
            true => (program.to_string(), "the balancer".to_owned()),
            false => ("the balancer".to_owned(), program.to_string()),
        };
        let cause = format!("the change turns PROXY {direction} at {first}, and requests fail until {other} follows");
        (Code::ProxyWrongOrder, cause)
    };
    Some(Finding::warning(code, cause, fix))
}

/// The safe order of turning PROXY on, given the running ingress.
fn on(running: &Receiver) -> String {
    let program = running.program;
    match &running.allowing_both {
        _ if running.takes_header => balancer_first(running, "on"),
        Some(allow) => format!(
            "first change only {program}: {allow}, and do the same for its other ports. Once that change has rolled \
             out, turn PROXY on at the balancer in a second change"
        ),
        None => no_safe_order(program),
    }
}

fn off(running: &Receiver) -> String {
    let program = running.program;
    match &running.allowing_both {
        _ if running.takes_plain => balancer_first(running, "off"),
        Some(allow) => format!(
            "first change only {program}: {allow}, and do the same for its other ports. Once that change has rolled \
             out, turn PROXY off at the balancer in a second change. Turn PROXY off at {program} in a third change"
        ),
        None => no_safe_order(program),
    }
}

fn balancer_first(running: &Receiver, direction: &str) -> String {
    format!(
        "first turn PROXY {direction} only at the balancer, since {0} now accepts connections with and without the \
         header. Once the balancer has switched, change {0} in a second change",
        running.program
    )
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}
