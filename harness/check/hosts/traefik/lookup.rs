//! Finds an object that a route names, and asks whether Traefik reads it and can build it.

use super::controller::Traefik;
use super::references::find_by_id;
use super::{middleware, service, tls_option};
use crate::check::hosts::routes::Dropped;
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::objects::Manifest;
use crate::objects::names::qualified;
use crate::provider::settings::Version;
use crate::support::json::is_placeholder;
use crate::support::shortened;

pub fn by_name<'a>(
    traefik: Traefik<'_, 'a>,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &str,
) -> Result<&'a Manifest, Dropped> {
    if kind == "TLSOption" && name == DEFAULT {
        return names_the_default();
    }
    let found = traefik.context.indexes().find_map(|index| index.find(kind, namespace, name));
    found.map_or_else(|| absent(traefik, kind, namespace, &qualified(namespace, name)), Ok)
}

/// An id is `NAME@PROVIDER`. `None` stands for something that works, and is not an object of the cluster.
pub fn by_id<'a>(traefik: Traefik<'_, 'a>, kind: &'a str, id: &str) -> Result<Option<&'a Manifest>, Dropped> {
    match (kind, id.split_once('@').unwrap_or((id, ""))) {
        ("TLSOption", (DEFAULT, "")) => default_options(traefik).map(|()| None),
        ("TLSOption", (DEFAULT, _)) => names_the_default(),
        ("ServersTransport", (DEFAULT, "internal")) => Ok(None),
        (_, (name, "kubernetescrd")) => {
            match traefik.context.indexes().find_map(|index| find_by_id(index, kind, name)) {
                Some(found) if kind == "TLSOption" && found.name() == DEFAULT => names_the_default(),
                Some(found) => Ok(Some(found)),
                None => absent(traefik, kind, None, id),
            }
        }
        (_, (name, "file")) => in_files(traefik, kind, name).map_or_else(|| not_seen(kind, id), |it| it.map(|()| None)),
        (_, (_, "")) => absent(traefik, kind, None, id),
        _ => not_seen(kind, id),
    }
}

/// The TLS options of each route that names none.
pub fn default_options(traefik: Traefik<'_, '_>) -> Result<(), Dropped> {
    let object = traefik.context.index.find("TLSOption", None, DEFAULT).filter(|it| is_read(traefik, it).is_ok());
    object.map(|it| is_usable(traefik, it)).or_else(|| in_files(traefik, "TLSOption", DEFAULT)).unwrap_or(Ok(()))
}

pub fn is_usable<'a>(traefik: Traefik<'_, 'a>, object: &'a Manifest) -> Result<(), Dropped> {
    let (owner, spec) = (format!("the {}", object.title()), &object.object["spec"]);
    let built = match object.kind() {
        "Middleware" => middleware::judge(traefik, &owner, spec, Some(object)),
        "TLSOption" => tls_option::judge(&owner, spec),
        "TraefikService" => service::of_traefik(traefik, &owner, spec),
        _ => Ok(()),
    };
    worst([is_read(traefik, object), built])
}

/// While someone migrates, an object may be there in both groups.
pub fn has_its_group<'a>(traefik: Traefik<'_, 'a>, object: &'a Manifest) -> Result<(), Dropped> {
    let Some(version) = traefik.checks.version else { return Ok(()) };
    let wanted = match object.group() {
        "traefik.containo.us" if version >= Version(3, 0, 0) => "traefik.io",
        "traefik.io" if version < Version(2, 10, 0) => "traefik.containo.us",
        _ => return Ok(()),
    };
    let mut near = traefik.context.indexes().flat_map(|index| index.in_namespace(object.namespace(), object.kind()));
    if near.any(|one| one.name() == object.name() && one.group() == wanted) {
        return Ok(());
    }
    let why = format!("Traefik {version} does not read the API group {} of the {}", object.group(), object.title());
    dropped(why, format!("give the {} the apiVersion {wanted}/v1alpha1", object.kind()))
}

pub fn not_seen<T>(kind: &str, name: &str) -> Result<T, Dropped> {
    doubt(format!("the {kind} {} was not seen", shortened(name)))
}

fn is_read<'a>(traefik: Traefik<'_, 'a>, object: &'a Manifest) -> Result<(), Dropped> {
    let unread = |why: &str, fix: &str| dropped(format!("Traefik does not read the {}: it {why}", object.title()), fix);
    let Some(watch) = &traefik.checks.own_kinds else {
        return unread("has no provider for its own kinds", "turn on providers.kubernetesCRD");
    };
    // The label selector is for Traefik's own kinds.
    let labels = (object.kind() != "Service").then(|| object.labels());
    match watch.leaves_out(object.namespace().filter(|name| !is_placeholder(name)), labels.as_ref()) {
        Some(why) => unread(&why, "change that filter of providers.kubernetesCRD, or the object"),
        None => has_its_group(traefik, object),
    }
}

/// `None` if it is not in a file that was read.
fn in_files(traefik: Traefik<'_, '_>, kind: &str, name: &str) -> Option<Result<(), Dropped>> {
    let section = match kind {
        "Middleware" => "/http/middlewares",
        "TLSOption" => "/tls/options",
        _ => return None,
    };
    let spec = traefik.checks.files.iter().find_map(|file| file.pointer(section)?.get(name))?;
    let owner = format!("the {kind} {}@file", shortened(name));
    Some(if kind == "Middleware" {
        middleware::judge(traefik, &owner, spec, None)
    } else {
        tls_option::judge(&owner, spec)
    })
}

fn absent<'a, T>(
    traefik: Traefik<'_, 'a>,
    kind: &'a str,
    namespace: Option<&'a str>,
    named: &str,
) -> Result<T, Dropped> {
    if !traefik.context.has_all(kind, namespace) || is_placeholder(named) {
        return not_seen(kind, named);
    }
    let fix = format!(
        "deploy the {kind}, or correct its name. In an annotation, write the name as NAMESPACE-NAME@kubernetescrd, \
         with a dash for each dot"
    );
    dropped(format!("the {kind} {} does not exist", shortened(named)), fix)
}

/// Traefik keeps these options without a namespace or a provider, and looks the name up with them.
fn names_the_default<T>() -> Result<T, Dropped> {
    dropped("Traefik cannot find the TLSOption default by name", "name no TLSOption, since Traefik then uses default")
}

const DEFAULT: &str = "default";
