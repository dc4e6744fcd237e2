//! The kinds of value that a phrase can name in braces.

use anyhow::{Context, Result, bail};
use strum::VariantNames;

use super::field_path::FieldPath;
use super::typed::Word;
use super::words::{Pattern, Percent};
use crate::net::client::FailureKind;
use crate::net::pki::Rule;
use crate::net::pki::mint::Flaw;
use crate::provider::Code;
use crate::run::quoted::{STRING, unquote};
use crate::support::nearest;
use crate::support::wait::require;

pub struct Placeholder {
    pub name: &'static str,
    pub meaning: &'static str,
    /// `STRING` stands for a quoted string, and `KIND` for a kind with or without its group.
    regex: &'static str,
    /// Gets the text without its quotes, unless it is a pattern.
    pub check: fn(&str) -> Result<()>,
}

const KIND: &str = r"[A-Z][A-Za-z0-9]+(?:\.[a-z0-9-]+)*";

pub static PLACEHOLDERS: [Placeholder; 19] = [
    Placeholder {
        name: "string",
        meaning: "Text in \"double\" or 'single' quotes. A backslash keeps a quote.",
        regex: "STRING",
        check: any,
    },
    Placeholder {
        name: "int",
        meaning: "A whole number, up to 65535.",
        regex: "[0-9]+",
        check: |text| text.parse::<u16>().map(drop).context("the limit is 65535"),
    },
    Placeholder {
        name: "percent",
        meaning: "A share, such as `5%` or `0.5%`.",
        regex: r"[0-9]+(?:\.[0-9]+)?%",
        check: |text| Percent::parse(text).map(drop),
    },
    Placeholder {
        name: "duration",
        meaning: "Such as `500ms`, `10s` or `2 minutes`; an hour at most.",
        regex: "[0-9]+ ?[a-z]+",
        check: |text| require!(humantime::parse_duration(text)?.as_secs() <= 3600, "the limit is an hour"),
    },
    Placeholder {
        name: "version",
        meaning: "Such as `1.18.5` or `v1.18.5`.",
        regex: r"v?[0-9]+\.[0-9]+\.[0-9]+",
        check: any,
    },
    Placeholder {
        name: "pattern",
        meaning: "A string to look for, or a /regular expression/.",
        regex: r"STRING|/(?:[^/\\]|\\.)+/",
        check: |text| Pattern::parse(text).map(drop),
    },
    Placeholder {
        name: "names",
        meaning: "A string of host names between commas. One without a dot is under the scenario's own domain.",
        regex: "STRING",
        check: |text| text.split(',').try_for_each(|name| host(name.trim())),
    },
    Placeholder {
        name: "name",
        meaning: "A string with one host name, read as in `{names}`.",
        regex: "STRING",
        check: host,
    },
    Placeholder {
        name: "label",
        meaning: "A string of lowercase letters, digits and hyphens.",
        regex: "STRING",
        check: |text| {
            require!(crate::objects::names::is_label(text), "use lowercase letters, digits and inner hyphens")
        },
    },
    Placeholder {
        name: "url",
        meaning: "A string such as `\"https://shop/path\"`. Its host is read as in `{names}`.",
        regex: "STRING",
        check: |text| {
            require!(
                matches!(text.parse::<http::Uri>()?.scheme_str(), Some("http" | "https")),
                "a URL starts with http:// or https://"
            )
        },
    },
    Placeholder { name: "method", meaning: "An HTTP method in capitals, such as `POST`.", regex: "[A-Z]+", check: any },
    Placeholder {
        name: "client",
        meaning: "`an outside client`, `a pod`, `the node \"worker\"` or `the machine \"a\"`.",
        regex: "an outside client|a pod|the (?:node|machine) STRING",
        check: any,
    },
    Placeholder {
        name: "balancer",
        meaning: "`the load balancer`, or `the \"name\" load balancer` for another Service or a frontend.",
        regex: "the (?:STRING )?load balancer",
        check: any,
    },
    Placeholder {
        name: "object",
        meaning: "`the Service \"ingress\"`, or `a Challenge` for any of its kind. Either may go on with `in the \
             namespace \"name\"`, where `default` is the scenario's own. A kind may have its API group, as in \
             `Gateway.networking.istio.io` or `Service.core`.",
        regex: "(?:the KIND STRING|an? KIND)(?: in the namespace STRING)?",
        check: any,
    },
    Placeholder {
        name: "path",
        meaning: "A string with a JSONPath, as kubectl takes it: `\".status.revision\"`.",
        regex: "STRING",
        check: |text| FieldPath::parse(text).map(drop),
    },
    Placeholder {
        name: "failure",
        meaning: "`a timeout`, `a refused connection`, `a closed connection`, `a TLS error`, `no DNS answer`, \
             `no HTTP/2`, `no WebSocket` or `a gRPC error`.",
        regex: "(?:a|no|another) [A-Za-z0-9/ ]+?",
        check: |text| one_of(text, FailureKind::VARIANTS),
    },
    Placeholder {
        name: "flaw",
        meaning: "A string that names a flaw; docs/certificates.md lists them.",
        regex: "STRING",
        check: |text| one_of(text, Flaw::VARIANTS),
    },
    Placeholder {
        name: "rule",
        meaning: "A string that names a certificate rule.",
        regex: "STRING",
        check: |text| one_of(text, Rule::VARIANTS),
    },
    Placeholder {
        name: "finding",
        meaning: "A string with a code of `lblab check`.",
        regex: "STRING",
        check: |text| one_of(text, Code::VARIANTS),
    },
];

impl Placeholder {
    pub fn named(name: &str) -> Result<&'static Self> {
        let known = PLACEHOLDERS.iter().find(|known| known.name == name);
        known.with_context(|| format!("there is no placeholder {{{name}}}"))
    }

    /// The regular expression of a value as a line writes it. It has no capturing group.
    pub fn regex(&self) -> String {
        self.regex.replace("KIND", KIND).replace("STRING", STRING)
    }

    /// Whether a line writes it in quotes, which are no part of its value.
    pub fn is_quoted(&self) -> bool {
        self.regex == "STRING"
    }

    pub fn value(&self, matched: &str) -> String {
        if self.is_quoted() { unquote(matched) } else { matched.to_owned() }
    }
}

fn any(_: &str) -> Result<()> {
    Ok(())
}

fn host(name: &str) -> Result<()> {
    let is_host = name.trim_start_matches("*.").to_lowercase().split('.').all(crate::objects::names::is_label);
    require!(
        is_host || name.parse::<std::net::Ipv6Addr>().is_ok(),
        "`{name}` is no host name; write a name with other letters in its xn-- form"
    )
}

fn one_of(text: &str, known: &[&'static str]) -> Result<()> {
    match nearest(text, known.iter().copied()) {
        Some(meant) if meant == text => Ok(()),
        Some(meant) => bail!("did you mean `{meant}`?"),
        None => bail!("it is one of: {}", known.join(", ")),
    }
}
