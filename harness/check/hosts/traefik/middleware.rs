//! Whether Traefik can build a Middleware. Traefik drops each route that names one which it cannot build.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::controller::Traefik;
use crate::check::hosts::routes::Dropped;
use crate::check::hosts::values::{is_among, one_of, pattern, range};
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::objects::Manifest;
use crate::objects::names::qualified;
use crate::provider::settings::Version;
use crate::support::json::{is_set, is_variable, pairs, scalar, strings, text};
use crate::support::shortened;

/// `object` is `None` for a middleware in Traefik's own files, whose references are not followed.
pub fn judge<'a>(
    traefik: Traefik<'_, 'a>,
    owner: &str,
    spec: &Value,
    object: Option<&'a Manifest>,
) -> Result<(), Dropped> {
    let types: Vec<_> = spec.as_object().into_iter().flatten().filter(|(_, settings)| !settings.is_null()).collect();
    let (name, settings) = match types[..] {
        [] => return doubt(format!("{owner} has no type")),
        [(name, settings)] => (name.as_str(), settings),
        [(first, _), (second, _), ..] => {
            let why = format!("{owner} has two types, {} and {}", shortened(first), shortened(second));
            return dropped(why, "make one Middleware for each type");
        }
    };
    let required = |key: &str| match is_set(&settings[key]) {
        true => Ok(()),
        false => dropped(format!("{owner} has no {name}.{key}"), format!("set {name}.{key}")),
    };
    let patterns =
        |key: &str| worst(strings(&settings[key]).chain(settings[key].as_str()).map(|it| pattern(owner, it)));
    let ranges = || strings(&settings["sourceRange"]).map(|one| range(owner, one)).chain([required("sourceRange")]);
    match (name, object) {
        ("addPrefix", _) => required("prefix"),
        ("redirectScheme", _) if settings["scheme"] == "http" => {
            doubt(format!("{owner} redirects to plain HTTP, so clients may loop"))
        }
        ("redirectScheme", _) => required("scheme"),
        ("retry", _) => required("attempts"),
        ("redirectRegex" | "replacePathRegex" | "stripPrefixRegex", _) => patterns("regex"),
        ("ipAllowList", _) => worst(ranges().chain([traefik.needs(Version(2, 11, 0), name)])),
        ("ipWhiteList", _) => worst(ranges()),
        ("grpcWeb", _) => traefik.needs(Version(3, 0, 0), name),
        ("encodedCharacters", _) => traefik.needs(Version(3, 7, 0), name),
        ("headers", _) if !settings.as_object().is_some_and(|all| all.values().any(is_set)) => {
            dropped(format!("{owner} sets no header"), "set a header, or remove the Middleware from the route")
        }
        ("headers", _) => patterns("accessControlAllowOriginListRegex"),
        ("compress", _) => {
            let encodings = strings(&settings["encodings"]).map(|one| one_of(owner, "encoding", one, "gzip br zstd"));
            worst(encodings.chain([at_most_one(owner, settings, "includedContentTypes excludedContentTypes")]))
        }
        ("rateLimit" | "inFlightReq", _) if settings["redis"].is_null() => {
            at_most_one(owner, &settings["sourceCriterion"], "ipStrategy requestHeaderName requestHost")
        }
        ("buffering", _) if !is_set(&settings["retryExpression"]) => Ok(()),
        ("contentType" | "passTLSClientCert" | "replacePath" | "stripPrefix", _) | ("chain", Some(_)) => Ok(()),
        ("errors", Some(_)) => worst(strings(&settings["status"]).map(|one| status(owner, one))),
        ("basicAuth" | "digestAuth", Some(object)) => {
            required("secret")?;
            users(traefik, owner, object.namespace(), text(&settings["secret"]))
        }
        _ => doubt(format!("lblab does not check the {} of {owner}", shortened(name))),
    }
}

fn at_most_one(owner: &str, settings: &Value, keys: &str) -> Result<(), Dropped> {
    let is_given = |key: &&str| is_set(&settings[*key]) || settings[*key].is_object();
    match keys.split(' ').filter(is_given).collect::<Vec<_>>()[..] {
        [first, second, ..] => dropped(format!("{owner} has both {first} and {second}"), "remove one of the two"),
        _ => Ok(()),
    }
}

fn status(owner: &str, value: &str) -> Result<(), Dropped> {
    if is_variable(value) || value.split(['-', ',']).all(|code| code.parse::<u16>().is_ok()) {
        return Ok(());
    }
    dropped(format!("{owner} has the status {}", shortened(value)), "give a number, or a range such as 500-599")
}

/// The Secret has a name and a password, or else one file with a line for each user.
fn users<'a>(traefik: Traefik<'_, 'a>, owner: &str, namespace: Option<&'a str>, name: &str) -> Result<(), Dropped> {
    let title = format!("the Secret {} of {owner}", qualified(namespace, name));
    let Some(secret) = traefik.context.indexes().find_map(|index| index.find("Secret", namespace, name)) else {
        return doubt(format!("{title} was not seen"));
    };
    let decoded = |value: &str| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok();
    let data = pairs(&secret.object["data"]).map(|(key, value)| (key, decoded(value)));
    let plain = secret.object["stringData"].as_object().into_iter().flatten();
    let files: Vec<_> = data.chain(plain.map(|(key, value)| (key.as_str(), scalar(value)))).collect();
    let fix = "give the Secret one key, with a line USER:HASH for each user";
    let is_user = |line: &str| line.is_empty() || line.contains(':') || is_variable(line);
    match &files[..] {
        [] => doubt(format!("the content of {title} was not seen")),
        _ if secret.object["type"] == "kubernetes.io/basic-auth" => {
            let keys = files.iter().filter(|(key, _)| is_among("username password", key));
            if keys.count() == 2 {
                Ok(())
            } else {
                dropped(format!("{title} lacks a key"), "set username and password")
            }
        }
        [(_, Some(file))] if !file.lines().all(is_user) => dropped(format!("{title} has a line without a colon"), fix),
        [_] => Ok(()),
        _ => dropped(format!("{title} has several keys"), fix),
    }
}
