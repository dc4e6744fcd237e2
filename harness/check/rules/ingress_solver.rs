//! Whether anything on port 80 serves the Ingress that cert-manager makes for a challenge.

use serde_json::Value;

use super::solver::{Front, Solver, Trouble};
use super::surroundings::Surroundings;
use crate::check::ingress::{Behind, Class, Program, RouteOptions, Routing, Speaks, Unknown, runs_an_ingress};
use crate::input::Manifest;
use crate::input::json::is_placeholder;
use crate::provider::plan::Mode;
use crate::provider::{Code, Finding, Severity};

/// Why a request for the challenge misses the route, and what to do.
struct Miss(String, String);

pub fn judge<'a>(
    solver: &Solver<'a>,
    spec: &Value,
    fronts: &[Front<'a>],
    around: &Surroundings<'a, '_>,
) -> Result<Option<Trouble>, Unknown> {
    let mut verdict = Ok(None);
    for namespace in solver.namespaces() {
        let (class, annotations) = match spec["name"].as_str() {
            Some(name) => {
                let edited = around.index.find("Ingress", namespace, name);
                let edited =
                    edited.ok_or(Unknown(format!("the Ingress {name}, which it edits, was not judged with it")))?;
                (Class::of(edited), &edited.object["metadata"]["annotations"])
            }
            None => (Class::of_solver(spec), &spec["ingressTemplate"]["metadata"]["annotations"]),
        };
        match in_namespace(solver, (class, namespace), &RouteOptions::of(annotations), fronts, around) {
            Ok(None) => {}
            Ok(trouble) => return Ok(trouble),
            Err(unknown) => verdict = Err(unknown),
        }
    }
    verdict
}

fn in_namespace<'a>(
    solver: &Solver<'a>,
    (class, namespace): (Class<'_>, Option<&str>),
    route: &RouteOptions,
    fronts: &[Front<'a>],
    around: &Surroundings<'a, '_>,
) -> Result<Option<Trouble>, Unknown> {
    let (mut first, mut doubt) = (None, None);
    for (front, behind) in fronts.iter().flat_map(|front| front.behind.iter().map(move |behind| (front, behind))) {
        let ingress = behind.ingress.as_ref().ok();
        let followed = match ingress.and_then(|ingress| ingress.takes(class, namespace, around.index)) {
            Some(true) => follow(front, behind, route),
            None if front.balanced.port(80).is_some() => {
                Err(Unknown(format!("which classes the Service {} serves is unknown", front.balanced.service.name)))
            }
            _ => continue,
        };
        match followed {
            Ok(None) => {
                return Ok(ingress
                    .and_then(|ingress| collision(solver, ingress.program))
                    .map(|finding| (Some(front.at), finding)));
            }
            Ok(Some(miss)) => first = first.or(Some((front.at, miss))),
            Err(unknown) => doubt = Some(unknown),
        }
    }
    match (first, doubt) {
        (Some((at, Miss(why, fix))), doubt) => {
            let finding = Finding::error(
                Code::SolverNotServed,
                format!("nothing on port 80 serves {}: {why}", solver.describe()),
                fix,
            );
            let severity = if doubt.is_some() { Severity::Warning } else { Severity::Error };
            Ok(Some((Some(at), Finding { severity, ..finding })))
        }
        (None, Some(unknown)) => Err(unknown),
        (None, None) => untaken(solver, class, namespace, fronts, around),
    }
}

/// No ingress behind a balancer takes the solver's class in its namespace.
fn untaken<'a>(
    solver: &Solver<'a>,
    class: Class<'_>,
    namespace: Option<&str>,
    fronts: &[Front<'a>],
    around: &Surroundings<'a, '_>,
) -> Result<Option<Trouble>, Unknown> {
    let index = around.index;
    let wanted = class.name().map_or("Ingress objects without a class".to_owned(), |name| format!("the class {name}"));
    let behinds = || fronts.iter().flat_map(|front| &front.behind);
    let is_elsewhere = |workload: &'a Manifest| {
        behinds().all(|one| one.workload.is_none_or(|own| !std::ptr::eq(own, workload)))
            && runs_an_ingress(workload, index)
    };
    let defined = class.name().and_then(|name| index.find("IngressClass", None, name));
    // A class that the input lacks has its own finding.
    let is_lacking = matches!(class, Class::Named(_)) && defined.is_none();
    let is_foreign = defined.is_some_and(|one| {
        !CONTROLLERS.iter().any(|known| one.text("/spec/controller").is_some_and(|own| own.starts_with(known)))
    });
    let has_ingress = behinds().any(|one| {
        one.ingress.as_ref().is_ok_and(|ingress| ingress.gateways.is_empty() || ingress.program == Program::Traefik)
    });
    if !has_ingress
        || is_lacking
        || is_foreign
        || class.name().is_some_and(is_placeholder)
        || index.workloads().any(is_elsewhere)
    {
        return Err(Unknown(format!("no ingress behind a Service that was judged with it serves {wanted}")));
    }
    let place = namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
    let cause =
        format!("nothing on port 80 serves {}: no ingress of the input takes {wanted}{place}", solver.describe());
    let fix = "set the solver's ingressClassName to a class of the ingress, and let the ingress watch that namespace";
    let is_sure = around.is_whole
        && index.has("IngressClass")
        && around.everything.all("IngressClass").count() <= index.all("IngressClass").count();
    let severity = if is_sure { Severity::Error } else { Severity::Warning };
    Ok(Some((None, Finding { severity, ..Finding::error(Code::SolverNotServed, cause, fix) })))
}

fn follow(front: &Front<'_>, behind: &Behind<'_>, route: &RouteOptions) -> Result<Option<Miss>, Unknown> {
    let miss = |why: String, fix: &str| Ok(Some(Miss(why, fix.to_owned())));
    let service = &front.balanced.service.name;
    let listener = front.balanced.used_listeners().find(|listener| listener.port == 80);
    let port = match (listener.map(|listener| &listener.mode), front.balanced.port(80)) {
        (Some(Mode::RedirectToHttps), _) => return follow_redirect(front, behind, route, 443),
        (Some(mode), _) if mode.certificate().is_some() => {
            return miss("the balancer expects TLS on port 80".to_owned(), "make port 80 a plain port, or use DNS-01");
        }
        (Some(_), Some(port)) => port,
        _ => {
            return miss(format!("the balancer of the Service {service} has no port 80"), "add port 80, or use DNS-01");
        }
    };
    let (ingress, socket) = behind.socket(port)?;
    if matches!(socket.speaks, Speaks::Tls(_)) {
        return miss(
            format!("port 80 leads to a port where {} speaks TLS", ingress.program),
            "point its targetPort at the plain HTTP port",
        );
    }
    let (is_default, redirect, keeps_challenges) = match &socket.routing {
        Routing::Everything => return Ok(None),
        Routing::Nothing => {
            return Err(Unknown(format!("port 80 of the Service {service} leads to no routes of {}", ingress.program)));
        }
        Routing::EntryPoint { is_default, redirect, keeps_challenges } => (*is_default, redirect, *keeps_challenges),
    };
    let name = &socket.name;
    if keeps_challenges {
        let why = format!("Traefik's own ACME resolver takes every challenge on the entry point {name}");
        return miss(why, &format!("set entryPoints.{name}.allowACMEByPass, or remove the resolver's httpChallenge"));
    }
    let is_here = route.is_on(name, is_default) && !route.is_tls;
    match redirect {
        Some(redirect) if !redirect.spares_challenges => {
            // A route's priority is the length of its rule, which a host name and a token keep below this.
            let is_outranked = redirect.priority.is_none_or(|priority| priority > route.priority.unwrap_or(400));
            if is_here && !is_outranked { Ok(None) } else { follow_redirect(front, behind, route, redirect.port) }
        }
        _ if is_here => Ok(None),
        _ if route.is_tls => miss(
            "its annotation router.tls makes it a route for HTTPS alone".to_owned(),
            "remove that annotation from the solver's ingressTemplate",
        ),
        _ if route.entry_points.is_empty() => miss(
            format!("it names no entry point, and {name} is not a default one"),
            &format!("set entryPoints.{name}.asDefault"),
        ),
        _ => miss(
            format!("it asks for the entry point {}, and port 80 leads to {name}", route.entry_points.join(", ")),
            &format!("add {name} to its annotation router.entrypoints"),
        ),
    }
}

/// The self check and ACME servers follow a redirect, and accept any certificate there.
fn follow_redirect(
    front: &Front<'_>,
    behind: &Behind<'_>,
    route: &RouteOptions,
    to: u16,
) -> Result<Option<Miss>, Unknown> {
    let listener = front.balanced.used_listeners().find(|listener| listener.port == to && to == 443);
    let Some((listener, port)) = listener.zip(front.balanced.port(to)) else {
        let why = format!("it is redirected to port {to}, and an ACME server follows only to port 443 of the balancer");
        return Ok(Some(Miss(why, "redirect to :443, and give the Service that port".to_owned())));
    };
    let (_, socket) = behind.socket(port)?;
    let Routing::EntryPoint { is_default, .. } = socket.routing else { return Ok(None) };
    let has_tls = matches!(socket.speaks, Speaks::Tls(_)) || route.is_tls || listener.mode.certificate().is_some();
    let why =
        format!("the redirect to HTTPS comes first, and the entry point {} has no route with TLS for it", socket.name);
    let fix = format!("give the redirect the priority 1, or serve the solver on {} too", socket.name);
    Ok((!(has_tls && route.is_on(&socket.name, is_default))).then_some(Miss(why, fix)))
}

/// F5 NGINX gives each host to one Ingress, the oldest.
fn collision(solver: &Solver<'_>, program: Program) -> Option<Finding> {
    let is_single = |object: &Manifest| {
        object.kind() == "Ingress" && object.annotation("nginx.org/mergeable-ingress-type").is_none()
    };
    let (request, host) =
        solver.proves.iter().find(|(request, _)| program == Program::F5Nginx && is_single(request.object))?;
    let cause = format!(
        "{program} rejects the Ingress of {}, since the Ingress {} has the host {host} already",
        solver.describe(),
        request.object.name()
    );
    Some(Finding::warning(
        Code::SolverNotServed,
        cause,
        "annotate that Ingress with acme.cert-manager.io/http01-edit-in-place: \"true\"",
    ))
}

/// How the names start of the controllers whose pods lblab would recognise.
const CONTROLLERS: [&str; 5] = ["k8s.io/", "traefik.io/", "nginx.org/", "haproxy.org/", "haproxy-ingress.github.io/"];
