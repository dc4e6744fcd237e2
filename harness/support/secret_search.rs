//! Finds the secret values that are in no Secret: in settings, environment variables and arguments.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::json::{is_variable, items, scalar, text};
use super::{Secrets, Text, yaml};

/// Searches an object, a patch, a topology or a chart's values.
pub fn in_tree(tree: &Value, secrets: &mut Secrets) {
    match tree {
        Value::String(text) => in_text(text, secrets),
        Value::Array(list) => {
            for (item, next) in list.iter().zip(list.iter().skip(1)) {
                if text(item).starts_with('-') && !text(item).contains(['=', ' ']) && !is_flag(text(next)) {
                    in_argument(text(item), text(next), secrets);
                }
            }
            // An argument's value goes on to its end.
            let arguments = list.iter().map(text).filter(|item| item.starts_with('-') && !item.contains(" -"));
            arguments
                .filter_map(|item| item.split_once('='))
                .for_each(|(name, value)| in_argument(name, value, secrets));
            list.iter().for_each(|item| in_tree(item, secrets));
        }
        Value::Object(_) if tree["kind"] == "Secret" => secrets.add_fields(tree),
        Value::Object(_) if is_middleware(tree) => in_middleware(tree, secrets),
        // An operation of a JSON patch.
        Value::Object(fields) if fields.contains_key("op") && tree["path"].is_string() => {
            in_setting(text(&tree["path"]), &tree["value"], secrets);
        }
        Value::Object(fields) => {
            // A pod may take these as its variables, with `envFrom`.
            let is_capitals = |(name, _): &(&String, &Value)| {
                name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
            };
            let data = tree["data"].as_object().filter(|_| tree["kind"] == "ConfigMap").into_iter().flatten();
            data.filter(is_capitals).for_each(|(name, value)| in_variable(name, name, value, secrets));
            // Such as a probe's header.
            in_field(text(&tree["name"]), &tree["value"], secrets);
            for (key, value) in fields {
                in_field(key, value, secrets);
                in_tree(value, secrets);
            }
        }
        _ => {}
    }
}

/// Searches a value that is set at a path, such as `charts[0].values.password` or `/spec/containers/0/env/-`.
pub fn in_setting(path: &str, value: &Value, secrets: &mut Secrets) {
    let parts: Vec<&str> = path.split(['.', '/', '[', ']']).filter(|part| !part.is_empty()).collect();
    match &parts[..] {
        [.., list, _] if is_environment(list) && value.is_object() => {
            in_variables(&Value::Array(vec![value.clone()]), secrets)
        }
        [.., list, name] if is_environment(list) => in_variable(name, name, value, secrets),
        [.., list, _, "value"] if is_environment(list) => in_variable("", "value", value, secrets),
        [.., last] => in_field(last, value, secrets),
        [] => {}
    }
    in_tree(value, secrets);
}

/// Searches a command line, a script, a configuration file or a step's line.
pub fn in_text(text: &str, secrets: &mut Secrets) {
    static ASSIGNMENTS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let value = r#"("[^"\n]*"|'[^'\n]*'|[^\s"'&;-][^\s"'&;]*)"#;
        [
            format!("([A-Za-z0-9_.-]+)={value}"),
            format!(r"(?:^|\s)(--?[A-Za-z0-9_.-]+) +{value}"),
            // A random value may start with a dash, and has capitals.
            r#"([A-Za-z0-9_.-]+)[= ](-[a-z0-9_-]*[A-Z][^\s"'&;]{5,})"#.to_owned(),
            format!("([Aa]uthorization): *[A-Za-z]+ +{value}"),
            // A header, or a line of YAML, JSON or an INI file. No mapping, list or block is taken for a value.
            r#"([A-Za-z0-9_.-]+)"?(?:: +|:\B| = )("[^"\n]*"|'[^'\n]*'|[^\s"'{\[|>&*!#][^\s"',}]{5,})"#.to_owned(),
        ]
        .map(|pattern| Regex::new(&pattern).expect("it is a constant"))
    });
    for (_, [name, value]) in ASSIGNMENTS.iter().flat_map(|pattern| pattern.captures_iter(text)).map(|it| it.extract())
    {
        let value = value.trim_matches(['"', '\'']);
        in_argument(name, value, secrets);
        // Such as `--set=db.password=a`.
        if value.contains('=') {
            in_text(value, secrets);
        }
    }
    for url in text.split_whitespace().filter(|word| word.contains("://")) {
        let user = url.split_once("://").and_then(|(_, rest)| rest.split_once('@')).map(|(user, _)| user);
        let password = user.filter(|user| !user.contains('/')).and_then(|user| user.split_once(':'));
        password.into_iter().for_each(|(_, password)| in_argument("password", password, secrets));
    }
}

/// In Traefik's Middleware, the field `secret` of `basicAuth` and `digestAuth` is the name of a Secret.
fn in_middleware(middleware: &Value, secrets: &mut Secrets) {
    let mut spec = middleware["spec"].clone();
    for scheme in ["basicAuth", "digestAuth"] {
        if let Some(settings) = spec.get_mut(scheme).and_then(Value::as_object_mut) {
            settings.remove("secret");
        }
    }
    in_tree(&middleware["metadata"], secrets);
    in_tree(&spec, secrets);
}

/// An argument often names the file or the variable that has the secret.
fn in_argument(name: &str, value: &str, secrets: &mut Secrets) {
    // As in Go's errors: `getting secret: secret "shop" not found`.
    let is_prose = name == "secret" && ["secret", "secrets"].contains(&value.to_lowercase().as_str());
    if !is_path(value) && !is_variable(value) && !is_prose {
        in_field(name, &value.into(), secrets);
    }
}

fn in_field(key: &str, value: &Value, secrets: &mut Secrets) {
    if is_environment(key) {
        in_variables(value, secrets);
    } else if is_secret_name(key) && (value.is_array() || !value["value"].is_null()) {
        items(value).chain([&value["value"]]).for_each(|value| in_field(key, value, secrets));
    } else if let Some(named) = value.as_object().filter(|_| GROUPS.contains(&key)) {
        named.values().for_each(|value| in_field("password", value, secrets));
    } else if let Some(value) = scalar(value).filter(|_| is_header_or_hmac(key) && !is_secret_name(key)) {
        secrets.add_after_key(key, &value);
        // A header's value may be a word such as `production`, which also names an entry point or a class.
        if value.len() >= 8 && !value.chars().all(|c| c.is_ascii_lowercase() || c == '-' || c == '.') {
            secrets.add(&value);
        }
    } else if let Some(value) = scalar(value).filter(|value| is_secret_name(key) && !is_switch(value)) {
        secrets.add(&value);
        // The credentials may show without their scheme.
        ["Bearer ", "Basic "].iter().filter_map(|scheme| value.strip_prefix(scheme)).for_each(|rest| secrets.add(rest));
        if key.to_lowercase().ends_with("cookie") {
            value.split(';').filter_map(|cookie| cookie.split_once('=')).for_each(|(_, value)| secrets.add(value));
        }
    }
}

/// A pod has them as a list. A chart's values may have them as a map, as `NAME=VALUE`, or as YAML in a text.
fn in_variables(variables: &Value, secrets: &mut Secrets) {
    if let Some(Ok(parsed @ (Value::Array(_) | Value::Object(_)))) =
        variables.as_str().map(|it| yaml::parse(&Text::new("", it)))
    {
        return in_variables(&parsed, secrets);
    }
    for variable in items(variables) {
        match text(variable).split_once('=') {
            Some((name, value)) => in_variable(name, name, &value.into(), secrets),
            None => in_variable(text(&variable["name"]), "value", &variable["value"], secrets),
        }
    }
    for (name, value) in variables.as_object().into_iter().flatten() {
        in_variable(name, name, value, secrets);
        in_variable(name, "value", &value["value"], secrets);
    }
}

/// Any variable may be a password. But to hide `info`, `8080` or a host name everywhere would ruin a report.
fn in_variable(name: &str, key: &str, value: &Value, secrets: &mut Secrets) {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(https?://)?[a-z0-9-]+(\.[a-z0-9-]+)+(:[0-9]+)?(/[0-9]*)?$").expect("it is a constant")
    });
    let Some(written) = scalar(value) else { return };
    secrets.add_after_key(key, &written);
    if written.len() >= 8 && !ADDRESS.is_match(&written) && !is_path(&written) {
        secrets.add(&written);
    }
    if is_secret_name(name) && !is_switch(&written) {
        secrets.add(&written);
    }
}

fn is_middleware(tree: &Value) -> bool {
    tree["kind"] == "Middleware" && text(&tree["apiVersion"]).starts_with("traefik.")
}

fn is_environment(key: &str) -> bool {
    ["env", "envs", "envVars", "environment", "extraEnv", "extraEnvs", "extraEnvVars"].contains(&key)
}

fn is_secret_name(name: &str) -> bool {
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let ends_with_any = |ends: &str| ends.split(' ').any(|end| name.ends_with(end));
    // These name a Secret, a key in a map or a label.
    let is_reference = name == "key" || name.contains("existing") || ends_with_any("tlssecret pullsecret topologykey");
    !is_reference
        && (["pass", "pwd"].contains(&name.as_str())
            || ends_with_any("password passwd passphrase secret token key credential credentials authorization cookie"))
}

/// Such as Traefik's settings for an ACME account's binding, and for the headers that it sends to a collector.
fn is_header_or_hmac(name: &str) -> bool {
    let is_setting = name.starts_with('-') || name.starts_with("TRAEFIK_");
    is_setting && {
        let name = name.to_lowercase().replace('_', ".");
        ["hmac", "http.headers.", "grpc.headers."].iter().any(|part| name.contains(part))
    }
}

/// A random value may start with a dash too, and has capitals.
fn is_flag(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    word.starts_with('-') && (name.len() < 7 || !name.contains(|c: char| c.is_ascii_uppercase()))
}

fn is_switch(value: &str) -> bool {
    ["true", "false"].contains(&value.to_lowercase().as_str())
}

/// Base64 may start with a slash too, and has capitals.
fn is_path(value: &str) -> bool {
    value.starts_with('/') && !value.contains(|c: char| c.is_ascii_uppercase())
}

/// Every value of a map under such a key is secret.
const GROUPS: [&str; 4] = ["secrets", "credentials", "passwords", "tokens"];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn found_in(tree: &Value) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_from(tree);
        secrets
    }

    #[test]
    fn what_only_names_a_secret_stays() {
        let tree = json!({
            "existingSecret": "login", "tlsSecret": "shop-tls", "automountServiceAccountToken": false,
            "secretKeyRef": {"name": "login", "key": "password"}, "topologyKey": "kubernetes.io/hostname",
            "args": ["--tls-key=/etc/tls.key", "--token=$(TOKEN)", "--use-token", "--verbose", "--cookie=true"],
            "message": "getting secret: secret shop-tls not found",
        });
        assert_eq!(found_in(&tree).redact(&tree.to_string()), tree.to_string());
    }

    #[test]
    fn the_secret_that_a_middleware_names_keeps_its_name() {
        let spec = json!({"basicAuth": {"secret": "users"}, "plugin": {"jwt": {"secret": "hunter2"}}});
        let middleware = json!({"apiVersion": "traefik.io/v1alpha1", "kind": "Middleware", "spec": spec});
        assert_eq!(found_in(&middleware).redact("Secret users, hunter2"), "Secret users, [redacted]");
        // In a chart's values, the same field may hold a password.
        assert_eq!(found_in(&spec).redact("Secret users"), "Secret [redacted]");
    }

    #[test]
    fn a_short_variable_or_an_address_is_hidden_only_where_it_is_set() {
        let env = json!([{"name": "LEVEL", "value": "info"}, {"name": "HOST", "value": "shop.example.com"}]);
        let secrets = found_in(&json!({"env": env, "extraEnv": {"PORT": 80}}));
        assert_eq!(
            secrets.redact(
                "value: info\n{\"value\":\"shop.example.com\"} PORT: 80, info shop.example.com:80 value: inform"
            ),
            "value: [redacted]\n{\"value\":\"[redacted]\"} PORT: [redacted], info shop.example.com:80 value: inform"
        );
    }

    #[test]
    fn a_value_may_start_with_a_dash() {
        for tree in [json!(["--client-secret", "-q8Zr41kPw0"]), json!("run --client-secret -q8Zr41kPw0 -v")] {
            assert_eq!(found_in(&tree).redact("-q8Zr41kPw0 -v"), "[redacted] -v");
        }
    }

    #[test]
    fn a_header_that_is_a_plain_word_is_hidden_only_in_its_flag() {
        let tree = json!(["--tracing.otlp.http.headers.team=websecure", "--entryPoints.websecure.address=:8443"]);
        let hidden = json!(["--tracing.otlp.http.headers.team=[redacted]", tree[1]]);
        assert_eq!(found_in(&tree).redact(&tree.to_string()), hidden.to_string());
    }

    #[test]
    fn a_challenges_token_stays() {
        let solver =
            json!({"metadata": {"labels": {"acme.cert-manager.io/http01-solver": "true"}}, "args": ["--token=abc"]});
        assert_eq!(found_in(&solver).redact("abc"), "abc");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_secret_is_hidden_wherever_it_is_written(secret in "[A-Z][A-Z0-9!%+]{7,20}") {
            for tree in [
                json!({"db": {"adminPassword": secret}}),
                json!({"secrets": {"mail": secret}}),
                json!({"env": [{"name": "DB", "value": secret}]}),
                json!({"extraEnv": {"DB": secret}}),
                json!({"env": {"DB": {"value": secret}}}),
                json!({"extraEnv": format!("- name: DB\n  value: {secret}")}),
                json!({"extraEnvs": [format!("DB={secret}")]}),
                json!({"password": {"value": secret}}),
                json!({"apiKey": [secret]}),
                json!({"kind": "ConfigMap", "data": {"DB": secret}}),
                json!({"extraObjects": [{"kind": "Secret", "stringData": {"DB": secret}}]}),
                json!({"data": {"app.yaml": format!("user: a\npassword: {secret}\n")}}),
                json!({"data": {"app.json": format!(r#"{{"apiToken":"{secret}"}}"#)}}),
                json!({"kind": "Secret", "stringData": {"app.ini": format!("password = {secret}")}}),
                json!({"headers": {"Cookie": format!("a=b; session={secret}")}}),
                json!({"command": ["sh", "-c", format!("run -password {secret}")]}),
                json!({"args": [format!("--api-token={secret}")]}),
                json!({"args": ["--verbose", "--api-key", secret]}),
                json!({"TRAEFIK_CERTIFICATESRESOLVERS_A_ACME_EAB_HMACENCODED": secret}),
                json!({"args": [format!("--certificatesResolvers.a.acme.eab.hmacEncoded={secret}")]}),
                json!({"args": [format!("--tracing.otlp.http.headers.x-team={secret}")]}),
                json!({"additionalArguments": ["--metrics.otlp.grpc.headers.tenant", secret]}),
                json!({"args": [format!("--set=db.password={secret}")]}),
                json!({"command": ["sh", "-c", format!("run --token '{secret}'; sleep 1")]}),
                json!({"command": ["sh", "-c", format!("curl -H 'Authorization: Bearer {secret}' a")]}),
                json!({"args": [format!("--database=postgres://app:{secret}@db/shop")]}),
                json!({"httpHeaders": [{"name": "Authorization", "value": format!("Bearer {secret}")}]}),
                json!([{"op": "replace", "path": "/spec/containers/0/env/1/value", "value": secret}]),
                json!([{"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "DB", "value": secret}}]),
                json!([{"op": "add", "path": "/spec/containers/0/args/-", "value": format!("--password={secret}")}]),
            ] {
                prop_assert_eq!(found_in(&tree).redact(&format!("it said {secret}.")), "it said [redacted].", "{}", tree);
            }
        }
    }
}
