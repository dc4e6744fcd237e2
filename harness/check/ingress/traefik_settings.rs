//! Traefik's static configuration, from whichever of its three sources it would read.

use std::collections::BTreeMap;

use serde_json::Value;

use super::container::{Container, first_document};
use super::model::Unknown;
use crate::provider::go_bool;
use crate::support::Text;
use crate::support::json::{is_placeholder, scalar};

/// By dotted name in lower case, as a flag has it. A list has commas, and a section that is only present is `true`.
#[derive(Debug, Default, PartialEq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Traefik takes a file, or else its flags, or else its environment, and never mixes them.
    pub fn of(container: &Container<'_, '_>) -> Result<Self, Unknown> {
        let flags = Self::from_flags(&container.args);
        if let Some(path) = flags.text("configfile") {
            let unseen = || Unknown(format!("its configuration file {path} is not in the input"));
            return Ok(Self::from_tree(&parse(path, container.files_at(path)?.get(path).ok_or_else(unseen)?)?));
        }
        for path in ["/etc/traefik/traefik.toml", "/etc/traefik/traefik.yaml", "/etc/traefik/traefik.yml"] {
            if let Some(content) = container.files_at(path)?.get(path) {
                return Ok(Self::from_tree(&parse(path, content)?));
            }
        }
        if !flags.0.is_empty() {
            return Ok(flags);
        }
        let named = |(name, value): (String, String)| {
            Some((name.strip_prefix("TRAEFIK_")?.to_lowercase().replace('_', "."), value))
        };
        let variables: BTreeMap<String, String> = container.environment()?.into_iter().filter_map(named).collect();
        if variables.is_empty() {
            return Err(Unknown(
                "it has no flags, variables or mounted file, so its image must hold its settings".to_owned(),
            ));
        }
        Ok(Self(variables))
    }

    /// Fails for a switch of an entry point or a provider whose value is still to be filled in.
    pub fn ensure_filled_in(&self) -> Result<(), Unknown> {
        const SWITCHES: &str = "asdefault insecure tls proxyprotocol allowacmebypass to priority ingressclass ping \
            manualrouting entrypoint kubernetesingress kubernetesgateway kubernetescrd";
        let is_switch = |name: &str| {
            ["entrypoints.", "providers.", "ping"].iter().any(|section| name.starts_with(section))
                && SWITCHES.split(' ').any(|switch| name.rsplit('.').next() == Some(switch))
        };
        let open = self.0.iter().find(|(name, value)| is_switch(name) && is_placeholder(value));
        open.map_or(Ok(()), |(name, _)| Err(Unknown(format!("its setting {name} is still to be filled in"))))
    }

    pub fn from_tree(tree: &Value) -> Self {
        let mut settings = Self::default();
        settings.add("", tree);
        settings
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A section is on if it is true, or if anything in it is set. Traefik takes any other word for false.
    pub fn is_on(&self, name: &str) -> bool {
        match self.0.get(name) {
            Some(value) => value.is_empty() || go_bool(&value.to_lowercase()) == Some(true),
            None => self.below(name).next().is_some(),
        }
    }

    /// The names in a section.
    pub fn sections(&self, name: &str) -> Vec<&str> {
        let mut names: Vec<&str> = self.below(name).filter_map(|rest| rest.split('.').next()).collect();
        names.dedup();
        names
    }

    fn below(&self, name: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("{name}.");
        self.0.range(prefix.clone()..).map_while(move |(key, _)| key.strip_prefix(&prefix))
    }

    fn from_flags(args: &[String]) -> Self {
        let mut settings = Self::default();
        for (at, arg) in args.iter().enumerate() {
            let Some(flag) = arg.strip_prefix("--") else { continue };
            let next = args.get(at + 1).map(String::as_str).filter(|next| !next.starts_with('-'));
            let (name, value) = flag.split_once('=').unwrap_or((flag, next.unwrap_or("true")));
            let name = name.to_lowercase();
            // A repeated flag adds to a provider's list. Within an entry point, Traefik 3.7 adds to it at some
            // starts and keeps only the last value at others, so only that one can be counted on.
            let is_list = name.ends_with(".namespaces");
            match settings.0.get_mut(&name).filter(|_| is_list) {
                Some(list) => *list = format!("{list},{value}"),
                None => drop(settings.0.insert(name, value.to_owned())),
            }
        }
        settings
    }

    fn add(&mut self, name: &str, value: &Value) {
        let text = match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, field) in fields {
                    self.add(format!("{name}.{}", key.to_lowercase()).trim_start_matches('.'), field);
                }
                return;
            }
            Value::Array(list) => list.iter().filter_map(scalar).collect::<Vec<_>>().join(","),
            other => scalar(other).unwrap_or_else(|| "true".to_owned()),
        };
        self.0.insert(name.to_owned(), text);
    }
}

/// A configuration file in YAML or TOML.
pub fn parse(path: &str, content: &str) -> Result<Value, Unknown> {
    let text = Text::new(path, content);
    let parsed = match path.ends_with(".toml") {
        true => toml::from_str(&text.body).map_err(|error| format!("{path}: {}", error.message())),
        false => first_document(&text),
    };
    parsed.map_err(|cause| Unknown(format!("its configuration cannot be read: {cause}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn flags_yaml_and_toml_read_alike(
            name in "[a-zA-Z][a-zA-Z0-9-]{0,8}x",
            port in 1..=u16::MAX,
            ranges in proptest::collection::vec("10\\.[0-9]\\.0\\.0/16", 1..4),
        ) {
            let mut flags = vec![format!("--entryPoints.{name}.address"), format!(":{port}"), format!("--entrypoints.{name}.http.tls")];
            flags.push(format!("--entryPoints.{name}.proxyProtocol.trustedIPs={}", ranges.join(",")));
            let list = json!(ranges);
            let yaml = json!({"entryPoints": {&name: {"address": format!(":{port}"), "http": {"tls": {}}, "proxyProtocol": {"trustedIPs": list}}}});
            let toml = format!("[entryPoints.{name}]\r\naddress = ':{port}'\r\nproxyProtocol.trustedIPs = {list}\r\n[entryPoints.{name}.http.tls]");
            let expected = Settings::from_flags(&flags);
            prop_assert_eq!(expected.sections("entrypoints"), [name.to_lowercase()]);
            prop_assert_eq!(&Settings::from_tree(&parse("a.yaml", &yaml.to_string()).unwrap()), &expected);
            prop_assert_eq!(&Settings::from_tree(&parse("a.toml", &toml).unwrap()), &expected);
        }
    }
}
