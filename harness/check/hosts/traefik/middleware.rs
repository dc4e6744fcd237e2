//! Whether Traefik can build a Middleware. Traefik drops each route that names one which it cannot build.

use crate::check::hosts::routes::Dropped;
use crate::check::rules::{CheckContext, RouteMismatch};
use crate::objects::Manifest;
use crate::objects::names::qualified;
use crate::support::shortened;

/// The types that need nothing but objects which lblab looks up.
const UNDERSTOOD: &str = "addPrefix basicAuth buffering chain circuitBreaker compress contentType digestAuth \
    encodedCharacters errors grpcWeb headers inFlightReq ipAllowList ipWhiteList passTLSClientCert rateLimit \
    redirectRegex redirectScheme replacePath replacePathRegex retry stripPrefix stripPrefixRegex";

pub fn judge<'a>(middleware: &'a Manifest, context: &CheckContext<'a, '_>) -> Result<(), Dropped> {
    let title = middleware.title();
    let doubt = |why: String| Err(Dropped::Perhaps(why));
    let spec = middleware.object["spec"].as_object().into_iter().flatten();
    let types: Vec<_> = spec.filter(|(_, settings)| !settings.is_null()).collect();
    let (name, settings) = match types[..] {
        [] => return doubt(format!("the {title} has no type")),
        [one] => one,
        [(first, _), (second, _), ..] => {
            let why = format!("the {title} has two types, {} and {}", shortened(first), shortened(second));
            return Err(Dropped::Surely(RouteMismatch(why, "make one Middleware for each type".to_owned())));
        }
    };
    if !UNDERSTOOD.split(' ').any(|known| known == name) {
        return doubt(format!("lblab does not check the {} of the {title}", shortened(name)));
    }
    if !settings["redis"].is_null() {
        return doubt(format!("lblab does not check the Redis server of the {title}"));
    }
    if !["basicAuth", "digestAuth"].contains(&name.as_str()) {
        return Ok(());
    }
    let Some(secret) = settings["secret"].as_str().filter(|secret| !secret.is_empty()) else {
        let fix = format!("set {name}.secret to the name of a Secret that holds the users");
        return Err(Dropped::Surely(RouteMismatch(format!("the {title} names no Secret"), fix)));
    };
    if context.indexes().any(|index| index.find("Secret", middleware.namespace(), secret).is_some()) {
        return Ok(());
    }
    doubt(format!("the Secret {} of the {title} was not seen", qualified(middleware.namespace(), secret)))
}
