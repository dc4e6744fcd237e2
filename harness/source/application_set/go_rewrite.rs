//! Rewrites a Go template of Argo CD into one that means the same to Helm, with the helpers in `helpers.tpl`.
//!
//! Both have Sprig. They differ in a few functions, and in that Helm always runs with `missingkey=zero`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::spec::refusal;
use crate::source::RenderError;

/// Go's option `missingkey`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MissingKey {
    Invalid,
    Zero,
    Error,
}

#[derive(Clone, Copy)]
enum Token<'t> {
    /// The name of a function, or a keyword. `slugify` comes with its literal arguments.
    Word(&'t str),
    /// Such as `.a.b` or `$item.a`, where `of` is empty or the variable.
    Fields {
        of: &'t str,
        keys: &'t str,
    },
    Open,
    /// A closing parenthesis, and the fields that follow it.
    Close {
        keys: &'t str,
    },
    /// A pipe, or the end of an action.
    EndOfCommand(&'t str),
    Other(&'t str),
}

/// Adds the definitions that the result needs, beyond those of `helpers.tpl`, to `definitions`.
pub fn rewrite(text: &str, missing_key: MissingKey, definitions: &mut BTreeSet<String>) -> Result<String, RenderError> {
    let mut rewritten = String::new();
    // What is to be put at the end of the current command, and the same for each open parenthesis, with its offset.
    let (mut ending, mut open) = (String::new(), Vec::new());
    let mut called = "";
    for token in tokens(text) {
        match token {
            Token::Word(word) => called = word,
            Token::Open | Token::Close { .. } | Token::EndOfCommand(_) => called = "",
            Token::Fields { keys, .. } if STRING_MAPS.contains(&keys) => ending += ending_for_string_map(called, keys)?,
            _ => {}
        }
        match token {
            Token::Word(word @ ("fromYaml" | "fromYamlArray")) => {
                rewritten += &format!("include \"lblab.{word}\"");
                ending = format!(" | {word}");
            }
            Token::Word(word) => rewritten += &function(word, definitions)?,
            Token::Fields { of, keys } => rewritten += &fields(of, keys, missing_key),
            Token::Open => {
                open.push((rewritten.len(), std::mem::take(&mut ending)));
                rewritten.push('(');
            }
            Token::Close { keys } => {
                let (start, outer) = open.pop().ok_or_else(|| refusal("its template has a ) without a ("))?;
                let group = rewritten.split_off(start) + &std::mem::replace(&mut ending, outer) + ")";
                rewritten += &fields(&group, keys, missing_key);
            }
            Token::EndOfCommand(end) => rewritten += &(std::mem::take(&mut ending) + end),
            Token::Other(other) => rewritten += other,
        }
        // Each level of `(….a).b` doubles the text.
        if rewritten.len() > MOST_BYTES {
            return Err(refusal("a text of its template is too long or too deeply nested"));
        }
    }
    Ok(rewritten)
}

/// Whether the template is sure to ask for a key that the parameters do not have.
pub fn lacks_a_key(text: &str, parameters: &Map<String, Value>) -> bool {
    let is_absent = |keys: &str| {
        let mut keys = keys.split('.').skip(1);
        let first = keys.next().and_then(|key| parameters.get(key));
        keys.fold(first, |value, key| value?.get(key)).is_none()
    };
    let mut has_branched = false;
    for token in tokens(text) {
        match token {
            Token::Word("if" | "with" | "range" | "and" | "or") => has_branched = true,
            Token::Fields { of: "" | "$", keys } if is_absent(keys) => return true,
            // Only the first operand of a branch is sure to be evaluated.
            Token::Fields { .. } | Token::EndOfCommand(_) if has_branched => return false,
            _ => {}
        }
    }
    false
}

fn function(word: &str, definitions: &mut BTreeSet<String>) -> Result<String, RenderError> {
    let is_among = |names: &str| names.split_whitespace().any(|name| name == word);
    Ok(match word.split_whitespace().collect::<Vec<_>>()[..] {
        ["normalize"] => "include \"lblab.normalize\"".to_owned(),
        ["slugify", ref arguments @ ..] => {
            let (length, at_word) = (arguments.first().unwrap_or(&"50"), arguments.get(1).unwrap_or(&"true"));
            let name = format!("\"lblab.slugify.{length}.{at_word}\"");
            let body = format!("{{{{ include \"lblab.slugify\" (list {length} {at_word} .) }}}}");
            definitions.insert(format!("{{{{ define {name} }}}}{body}{{{{ end }}}}"));
            format!("include {name}")
        }
        // Helm's own function of that name reads only maps.
        ["fromJson"] => "mustFromJson".to_owned(),
        ["define" | "block" | "template"] => return Err(refusal(format!("lblab does not evaluate `{word}`"))),
        _ if is_among(NOT_IN_ARGO_CD) => return Err(refusal(format!("Argo CD's templates have no function `{word}`"))),
        _ if is_among(UNREPEATABLE) || word.starts_with("rand") || word.starts_with("gen") => {
            return Err(refusal(format!("its template calls `{word}`, whose result changes from run to run")));
        }
        _ => word.to_owned(),
    })
}

/// Helm is given these as plain maps. In a map of strings an absent key is empty, and Sprig's functions refuse the map.
fn ending_for_string_map(called: &str, keys: &str) -> Result<&'static str, RenderError> {
    match called {
        "index" => Ok(" | default \"\""),
        "hasKey" | "get" | "dig" | "keys" | "values" | "pick" | "omit" | "pluck" | "merge" | "mergeOverwrite" => Err(
            refusal(format!("its template gives {keys} to `{called}`, which cannot take a cluster's map of strings")),
        ),
        _ => Ok(""),
    }
}

/// `and` gives its last operand, so the check before it adds only a way to fail.
fn fields(of: &str, keys: &str, missing_key: MissingKey) -> String {
    let names: Vec<&str> = keys.split('.').skip(1).collect();
    let value = match (missing_key, &names[..]) {
        (MissingKey::Zero, ["metadata", "labels" | "annotations", _]) => return format!("(default \"\" {of}{keys})"),
        (_, []) | (MissingKey::Zero, _) | (MissingKey::Invalid, [_]) => return format!("{of}{keys}"),
        (MissingKey::Error, _) => format!("{of}{keys}"),
        // Parentheses let Helm go on past a key that is missing.
        (MissingKey::Invalid, _) => names.iter().fold(of.to_owned(), |value, name| format!("({value}.{name})")),
    };
    let (is_strict, of) = (missing_key == MissingKey::Error, if of.is_empty() { "." } else { of });
    format!("(and (include \"lblab.keys\" (list {is_strict} {of} \"{}\")) {value})", names.join("\" \""))
}

/// Together the tokens hold the whole text. Helm finds the mistakes of syntax.
fn tokens(text: &str) -> Vec<Token<'_>> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{\{(?:-\s)?(?:/\*.*?\*/)?").expect("it is a constant"));
    static IN_ACTION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?sx)^(?:
            (?<end> \s-\}\} | \}\} | \| )
            | (?<of> \$\w* | \) )? (?<keys> (?:\.[\pL_]\w*)+ )
            | (?<word> slugify\b (?:\s+[0-9]+\b (?:\s+(?:true|false)\b)? )? | [\pL_]\w* )
            | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` | \$\w* | [0-9][\w.]* | .
        )"#;
        Regex::new(pattern).expect("it is a constant")
    });
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(start) = START.find(rest) {
        tokens.push(Token::Other(&rest[..start.end()]));
        rest = &rest[start.end()..];
        while let Some(found) = IN_ACTION.captures(rest) {
            let (whole, part) = (&rest[..found[0].len()], |name| found.name(name).map(|part| part.as_str()));
            tokens.push(match (whole, part("of"), part("keys")) {
                ("(", ..) => Token::Open,
                (")", ..) => Token::Close { keys: "" },
                (_, Some(")"), Some(keys)) => Token::Close { keys },
                (_, of, Some(keys)) => Token::Fields { of: of.unwrap_or_default(), keys },
                _ if part("end").is_some() => Token::EndOfCommand(whole),
                _ if part("word").is_some() => Token::Word(whole),
                _ => Token::Other(whole),
            });
            rest = &rest[whole.len()..];
            if whole.ends_with("}}") {
                break;
            }
        }
    }
    tokens.push(Token::Other(rest));
    tokens
}

const STRING_MAPS: [&str; 2] = [".metadata.labels", ".metadata.annotations"];
const NOT_IN_ARGO_CD: &str = "include tpl required lookup toToml mustToToml fromToml fromJsonArray toYamlPretty \
    mustToYaml env expandenv getHostByName";
const UNREPEATABLE: &str = "now ago uuidv4 shuffle bcrypt htpasswd encryptAES";
const MOST_BYTES: usize = 4 << 20;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn rewritten(text: &str, missing_key: MissingKey) -> Result<String, RenderError> {
        rewrite(text, missing_key, &mut BTreeSet::new())
    }

    #[test]
    fn only_calls_are_rewritten() {
        let text = r#"normalize .a {{/* now }} */}}{{ print "}} now .a" `tpl` $now 1.5 '"' }} now"#;
        assert_eq!(rewritten(text, MissingKey::Error).unwrap(), text);
        assert_eq!(
            rewritten("{{ .normalize | normalize -}}", MissingKey::Invalid).unwrap(),
            r#"{{ .normalize | include "lblab.normalize" -}}"#
        );
    }

    #[test]
    fn a_missing_key_is_looked_for_where_the_set_asks_for_an_error() {
        assert_eq!(
            rewritten("{{ if $x.a.b }}", MissingKey::Error).unwrap(),
            r#"{{ if (and (include "lblab.keys" (list true $x "a" "b")) $x.a.b) }}"#
        );
    }

    #[test]
    fn an_absent_label_of_a_cluster_is_empty() {
        assert_eq!(
            rewritten(r#"{{ eq (index .metadata.labels "a") "" }}"#, MissingKey::Zero).unwrap(),
            r#"{{ eq (index .metadata.labels "a" | default "") "" }}"#
        );
        assert!(rewritten(r#"{{ hasKey .metadata.labels "a" }}"#, MissingKey::Zero).is_err());
    }

    #[test]
    fn functions_of_helm_alone_and_random_ones_are_refused() {
        for text in ["{{ tpl .a . }}", "{{ (lookup 1) }}", "{{ randAlpha 3 }}", r#"{{ define "a" }}{{ end }}"#] {
            assert!(rewritten(text, MissingKey::Zero).is_err(), "{text}");
        }
    }

    #[test]
    fn a_key_is_lacking_only_where_it_is_sure_to_be_asked_for() {
        let lacks = |text| lacks_a_key(text, json!({"a": {"b": 1}}).as_object().unwrap());
        assert!(lacks("{{ .a.b }}-{{ .a.c }}") && lacks("{{ if .c }}x{{ end }}"));
        assert!(!lacks("{{ .a.b }}") && !lacks("{{ with .a }}{{ .b }}{{ end }}"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_without_special_functions_is_unchanged_or_refused(
            text in "(\\{\\{|\\}\\}|[aé1.$()|\"'`/* \n-]){0,30}",
        ) {
            prop_assert!(rewritten(&text, MissingKey::Zero).ok().is_none_or(|rewritten| rewritten == text));
        }
    }
}
