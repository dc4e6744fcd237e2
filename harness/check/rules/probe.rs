//! Whether the balancer's probe passes.

use super::header::demands_it;
use super::listener_path::ListenerPath;
use super::probed_port::{self, Probed};
use crate::check::ingress::{Answer, Expects, Routing, Socket, Speaks, Unknown, answer};
use crate::provider::plan::{Probe, Target};
use crate::provider::{Code, Finding, Provider};

pub fn judge(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let probe = way.listener.probe.as_ref()?;
    let fails = |code: Code, why: String, fix: String| {
        let is_to_nodes = !matches!(way.listener.target, Target::Pod { .. });
        let (is_outage, effect) =
            match (way.balanced.provisioned.plan.fails_open, way.balanced.is_local() && is_to_nodes) {
                (false, _) => (true, "no node gets traffic"),
                (true, true) => (true, "all nodes get traffic, and nodes without a pod drop it"),
                (true, false) => (false, "all targets get traffic, and a dead target is no longer taken out"),
            };
        Some(Finding::error(code, format!("the probe ({probe}) {why}, so {effect}"), fix).sure_if(is_outage))
    };
    let unjudged = |code: Code, Unknown(why): Unknown| {
        let cause = format!("what the probe ({probe}) gets was not judged: {why}");
        Some(Finding::warning(code, cause, "try the probe with `lblab probe`, or in a scenario"))
    };
    let port = match probed_port::of(probe.target, way)? {
        Probed::KubeProxy if probe.preamble.is_sent() && probe.http.is_some() => {
            let why = "gets 400 from kube-proxy, which cannot read the header".to_owned();
            let fix = "upgrade the cloud controller, or point the probe at a port of the ingress";
            return fails(Code::ProbeGetsProxy, why, fix.to_owned());
        }
        Probed::KubeProxy => return None,
        Probed::Pods(port) => port,
        Probed::Nothing(number) => {
            let why = format!("goes to port {number} of the node, where the pods do not listen");
            let fix = "name a nodePort, or give the pods that hostPort";
            // Something else on the nodes may answer there.
            return fails(Code::ProbeWillFail, why, fix.to_owned()).map(|finding| finding.sure_if(false));
        }
        Probed::Unknown(unknown) => return unjudged(Code::ProbeNotJudged, unknown),
    };
    let receiver = way.behind.socket(&port);
    let Some(http) = &probe.http else {
        let is_off_the_service = !way.balanced.service.ports.contains(&port);
        return receiver
            .err()
            .filter(|_| is_off_the_service)
            .and_then(|unknown| unjudged(Code::ProbeNotJudged, unknown));
    };
    let (ingress, socket) = match receiver {
        Ok(receiver) => receiver,
        Err(unknown) => return unjudged(Code::UnknownIngress, unknown),
    };
    let program = ingress.program;
    if let Some((why, fix)) = header_trouble(way, probe, socket) {
        // Where connections go to the same port in the same way, the finding on them says so.
        let is_known = way
            .balanced
            .used_listeners()
            .any(|one| one.port == port.number && one.mode.preamble().is_sent() == probe.preamble.is_sent());
        let is_for_health = probe.preamble.is_sent() && matches!(socket.routing, Routing::Nothing);
        let code = if is_for_health { Code::ProbeGetsProxy } else { Code::ProbeWillFail };
        return if is_known { None } else { fails(code, format!("{why} {program}"), fix) };
    }
    let (why, fix) = match answer(ingress, socket, http, way.context.index) {
        Answer::Unknown(unknown) => return unjudged(Code::ProbeNotJudged, unknown),
        Answer::Status(status) | Answer::WrongScheme { status: Some(status), .. } if http.passes(status) => {
            if http.tls.is_some() && matches!(&socket.speaks, Speaks::Tls(tls) if tls.lacks_certificate) {
                let why = format!(
                    "meets plain HTTP until {program} has a certificate, and the input has no certificate for it"
                );
                let fix = "give the ingress a default certificate, or make the probe tcp";
                return fails(Code::ProbeWillFail, why, fix.to_owned())
                    .map(|finding| finding.sure_if(way.context.is_whole));
            }
            return None;
        }
        Answer::Status(status) => (format!("gets {status} from {program}"), better_path(way.balanced.provider, socket)),
        Answer::WrongScheme { speaks, .. } => {
            (format!("meets a port where {program} speaks {speaks}"), format!("make the probe {speaks} or tcp"))
        }
        Answer::Refusal { lacks, setting } => (
            format!("{lacks}, and {program} refuses that because of {setting}"),
            "make the probe tcp, or point it at a plain HTTP port".to_owned(),
        ),
    };
    fails(Code::ProbeWillFail, why, fix)
}

fn header_trouble(way: &ListenerPath<'_, '_>, probe: &Probe, socket: &Socket) -> Option<(&'static str, String)> {
    let why = match probe.preamble.is_sent() {
        true if socket.expects == Expects::NoHeader => {
            "carries a PROXY header to a port where no header is expected by"
        }
        false if demands_it(way, &socket.expects) => {
            "carries no PROXY header to a port where the header is demanded by"
        }
        _ => return None,
    };
    Some((why, "point the probe at another port, or make it tcp".to_owned()))
}

fn better_path(provider: Provider, socket: &Socket) -> String {
    match (socket.healthy_paths.iter().find_map(|path| path.path()), provider) {
        (Some(path), Provider::Azure) => {
            format!("set service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: {path}")
        }
        (Some(path), _) => format!("set the probe's path to {path}"),
        (None, _) => "make the probe tcp, by its annotation or by removing appProtocol".to_owned(),
    }
}
