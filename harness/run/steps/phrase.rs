//! A step's phrase: words, `{placeholders}`, `(optional parts)` and `[one|of|these]`.

use anyhow::{Context, Result, bail};

use regex::Regex;
use strum::VariantNames;

use super::field_path::FieldPath;
use super::typed::Word;
use super::words::Pattern;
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

/// A placeholder, or `None` for a choice, in the order of the regular expression's groups.
pub type Slots = Vec<Option<&'static Placeholder>>;

const KIND: &str = r"[A-Z][A-Za-z0-9]+(?:\.[a-z0-9-]+)*";

pub static PLACEHOLDERS: [Placeholder; 17] = [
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
        regex: "(?:a|no|another) [A-Za-z0-9/ ]+",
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

pub fn compile(phrase: &str) -> Result<(Regex, Slots)> {
    let (mut source, mut slots, mut rest) = (String::from("^"), Slots::new(), phrase);
    while let Some(at) = rest.find(['{', '(', ')', '[']) {
        source += &regex::escape(&rest[..at]);
        let (opening, after) = rest[at..].split_at(1);
        rest = after;
        match opening {
            "(" => source += "(?:",
            ")" => source += ")?",
            "[" => {
                let (choices, after) = after.split_once(']').context("a [ is not closed")?;
                source += &format!("({})", choices.split('|').map(regex::escape).collect::<Vec<_>>().join("|"));
                slots.push(None);
                rest = after;
            }
            _ => {
                let (name, after) = after.split_once('}').context("a { is not closed")?;
                let placeholder = PLACEHOLDERS
                    .iter()
                    .find(|known| known.name == name)
                    .with_context(|| format!("there is no placeholder {{{name}}}"))?;
                source += &format!("({})", placeholder.regex.replace("KIND", KIND).replace("STRING", STRING));
                slots.push(Some(placeholder));
                rest = after;
            }
        }
    }
    Ok((Regex::new(&format!("{source}{}$", regex::escape(rest)))?, slots))
}

/// The longest run of words that every use of the phrase has. It spares compiling most phrases.
pub fn fixed_words(phrase: &str) -> &str {
    let (mut depth, mut start, mut longest) = (0, 0, "");
    for (at, mark) in phrase.match_indices(['{', '}', '(', ')', '[', ']']).chain([(phrase.len(), "{")]) {
        if depth == 0 && at - start > longest.len() {
            longest = &phrase[start..at];
        }
        depth += if "{([".contains(mark) { 1 } else { -1 };
        start = at + 1;
    }
    longest
}

impl Placeholder {
    pub fn value(&self, matched: &str) -> String {
        if self.regex == "STRING" { unquote(matched) } else { matched.to_owned() }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn optional_parts_and_choices_keep_their_places() {
        let (regex, slots) = compile("a( big {int}) [cat|dog] says {string}.").unwrap();
        let found = regex.captures("a dog says 'hi'.").unwrap();
        assert_eq!((slots.len(), found.get(1), &found[2], &found[3]), (3, None, "dog", "'hi'"));
        assert_eq!(fixed_words("a( very big {int}) [cat|dog] says {string}."), " says ");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_can_be_a_string(text in "\\PC{0,20}") {
            let written = format!("say \"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            let (regex, _) = compile("say {string}").unwrap();
            prop_assert_eq!(unquote(&regex.captures(&written).unwrap()[1]), text);
        }
    }
}
