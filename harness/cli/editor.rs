//! What an editor needs: the steps as a source file for Cucumber's language server, and the files of `.vscode/`.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::run::steps::{PLACEHOLDERS, Part, Step};

/// The server completes a Cucumber expression. An expression cannot have an optional part with a value, nor parts in
/// any order. So a step gets one expression for its shortest form, and one for each optional part. A step with several
/// optional parts also gets a regular expression, which recognises them together.
pub fn typescript<'a>(steps: impl IntoIterator<Item = &'a Step>) -> String {
    let mut text = HEADER.to_owned();
    for placeholder in PLACEHOLDERS.iter().filter(|one| !CUCUMBERS_OWN_TYPES.contains(&one.name)) {
        text += &parameter_type(placeholder.name, &placeholder.regex());
    }
    let (mut recognisers, mut names) = (String::new(), BTreeSet::new());
    for step in steps {
        let parts = &step.grammar().parts;
        let forms = forms_of(parts);
        let _ = writeln!(text, "\n// {}", format!("{}\n{}", step.phrase, step.meaning).trim().replace('\n', "\n// "));
        let mut expressions = expressions_of(&spelt_out(&forms[0]));
        expressions.extend(forms.iter().flat_map(|form| expressions_of(form)));
        let mut written = BTreeSet::new();
        text.extend(expressions.iter().filter(|one| written.insert(*one)).map(|one| definition(one)));
        if forms.len() > 2 {
            // The server would show a bare regular expression as a completion's label. It shows a type by its name.
            let mut name = format!("as used before: {}", words_of(&forms[0]));
            while !names.insert(name.clone()) {
                name += " too";
            }
            recognisers += &(parameter_type(&name, &regex_of(parts)) + &definition(&format!("{{{name}}}")));
        }
    }
    format!("{text}\n// These recognise a line with several optional parts, in any order.\n{}", recognisers.trim_end())
}

/// Each file's name and content. `features` is the folder of the features, from the folder that the editor opens.
pub fn vscode_files(features: &str) -> [(&'static str, Value); 3] {
    let glob = |files: &str| [format!("{}/{files}", globset::escape(features))];
    let matcher = json!({
        "owner": "lblab",
        "source": "lblab",
        "severity": "error",
        "fileLocation": ["autoDetect", "${workspaceFolder}"],
        "pattern": {"regexp": r"^([^\s:][^:]*):(\d+): (.*)$", "file": 1, "line": 2, "message": 3},
    });
    let task = json!({
        "label": "lblab lint", "type": "process", "command": "lblab", "args": ["lint", features], "group": "test",
        "problemMatcher": matcher,
    });
    [
        (
            ".vscode/settings.json",
            json!({"cucumber.features": glob("**/*.feature"), "cucumber.glue": glob("lblab.ts")}),
        ),
        (
            ".vscode/extensions.json",
            json!({"recommendations": ["CucumberOpen.cucumber-official", "redhat.vscode-yaml"]}),
        ),
        (".vscode/tasks.json", json!({"version": "2.0.0", "tasks": [task]})),
    ]
}

/// The shortest form comes first. Each other form has one optional part more. No form has an optional part left.
fn forms_of(parts: &[Part]) -> Vec<Vec<Part>> {
    let mut forms = vec![Vec::new()];
    for part in parts {
        let additions: Vec<_> = match part {
            Part::Optional(inner) => forms_of(inner),
            Part::AnyOrder(each) => each.iter().flat_map(|inner| forms_of(inner)).collect(),
            required => {
                forms.iter_mut().for_each(|form| form.push(required.clone()));
                continue;
            }
        };
        let shortest = forms[0].clone();
        forms.extend(additions.into_iter().map(|addition| [shortest.clone(), addition].concat()));
    }
    forms
}

/// The server finds a completion by the words that were typed, and a placeholder has none.
fn spelt_out(form: &[Part]) -> Vec<Part> {
    let of_part = |part: &Part| match part {
        Part::Value(value) if value.name == "client" => Part::Choice(vec!["an outside client", "a pod"]),
        Part::Value(value) if value.name == "balancer" => Part::Words("the load balancer"),
        other => other.clone(),
    };
    form.iter().map(of_part).collect()
}

/// Cucumber's `a/b` is a choice of single words between spaces. Any other choice gives an expression for each of its
/// alternatives.
fn expressions_of(form: &[Part]) -> Vec<String> {
    let mut expressions = vec![String::new()];
    for (at, part) in form.iter().enumerate() {
        let endings = match part {
            Part::Words(words) => vec![escaped(words)],
            Part::Value(value) => vec![format!("{{{}}}", value.name)],
            Part::Choice(choices) => {
                let is_word = |text: &&str| !text.is_empty() && !text.contains(' ') && escaped(text) == *text;
                let is_between_spaces = expressions.iter().all(|start| start.is_empty() || start.ends_with(' '))
                    && form.get(at + 1).is_none_or(|next| matches!(next, Part::Words(next) if next.starts_with(' ')));
                if is_between_spaces && choices.iter().all(is_word) {
                    vec![choices.join("/")]
                } else {
                    choices.iter().map(|words| escaped(words)).collect()
                }
            }
            Part::Optional(_) | Part::AnyOrder(_) => continue,
        };
        expressions =
            expressions.iter().flat_map(|start| endings.iter().map(move |end| format!("{start}{end}"))).collect();
    }
    expressions
}

/// It has no capturing group, since the server would take each for an argument.
fn regex_of(parts: &[Part]) -> String {
    let one_of = |alternatives: Vec<String>| format!("(?:{})", alternatives.join("|"));
    let of_part = |part: &Part| match part {
        Part::Words(words) => regex::escape(words),
        Part::Value(value) => one_of(vec![value.regex()]),
        Part::Choice(choices) => one_of(choices.iter().map(|words| regex::escape(words)).collect()),
        Part::Optional(inner) => one_of(vec![regex_of(inner)]) + "?",
        Part::AnyOrder(each) => one_of(each.iter().map(|inner| regex_of(inner)).collect()) + "*",
    };
    parts.iter().map(of_part).collect()
}

/// Only such characters as the name of a parameter type may have.
fn words_of(form: &[Part]) -> String {
    let text: String = form.iter().map(|part| if let Part::Words(words) = part { *words } else { "…" }).collect();
    text.replace(|letter: char| !letter.is_alphanumeric() && !" -…".contains(letter), "")
}

/// The server reads a string as it stands in the source, so its backslashes are not doubled for TypeScript.
fn escaped(words: &str) -> String {
    let escape = |letter: char| r#"\/(){}""#.contains(letter).then_some('\\').into_iter().chain([letter]);
    words.chars().flat_map(escape).collect()
}

fn parameter_type(name: &str, regex: &str) -> String {
    format!("defineParameterType({{ name: \"{name}\", regexp: /{}/ }})\n", regex.replace('/', r"\/"))
}

fn definition(expression: &str) -> String {
    format!("Given(\"{expression}\")\n")
}

const HEADER: &str = "// @ts-nocheck
// lblab's steps, for Cucumber's language server. Nothing runs this file.
// After an upgrade of lblab, replace it with the output of `lblab steps --format typescript`.

";

/// The server refuses a second type of the same name.
const CUCUMBERS_OWN_TYPES: [&str; 2] = ["string", "int"];

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;
    use crate::run::steps::Step;
    use crate::run::steps::Vocabulary;

    fn expressions(phrase: &'static str) -> Vec<String> {
        let step = Step::new(phrase, async |_, _| Ok(()));
        forms_of(&step.grammar().parts).iter().flat_map(|form| expressions_of(form)).collect()
    }

    #[test]
    fn each_optional_part_gives_one_more_expression() {
        assert_eq!(
            expressions("a( b {int}( c))( d) e"),
            ["a e", "a b {int} e", "a b {int} c e", "a d e"].map(str::to_owned)
        );
    }

    #[test]
    fn only_single_words_between_spaces_stay_a_choice() {
        assert_eq!(expressions("[a|b] is [c|d]"), ["a/b is c/d"]);
        assert_eq!(expressions("is [a|b]:"), ["is a:", "is b:"]);
        assert_eq!(expressions("is [a b|HTTP/2]"), ["is a b", r"is HTTP\/2"]);
        assert_eq!(expressions(r#"un[do|tie] "it""#), [r#"undo \"it\""#, r#"untie \"it\""#]);
    }

    #[test]
    fn each_steps_regular_expression_reads_its_example_and_no_misspelling() {
        for step in &Vocabulary::with(Vec::new()).steps {
            let regex = Regex::new(&format!("^{}$", regex_of(&step.grammar().parts))).unwrap();
            let mut lines = step.example.lines().filter_map(|line| Some(line.split_once(' ')?.1));
            let line = lines.find(|line| regex.is_match(line)).unwrap_or_else(|| panic!("{}", step.phrase));
            assert!(!regex.is_match(&format!("x{line}")) && regex.captures_len() == 1, "{}", step.phrase);
        }
    }
}
