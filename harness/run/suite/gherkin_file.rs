//! Parses one feature file, and catches what the gherkin crate would lose without a word.

use cucumber::feature::Ext;
use gherkin::{Feature, GherkinEnv};

use super::case::Line;
use super::places::Headings;
use super::written_secrets;
use crate::run::Attachment;
use crate::run::steps::Vocabulary;
use crate::support::{Problem, Secrets, Text};

/// The feature has a scenario for each row of an outline.
pub fn parse(text: &Text, vocabulary: &Vocabulary) -> Result<(Feature, Headings), Vec<Problem>> {
    let mut problems = uneven_tables(text);
    let feature = match Feature::parse(&text.body, GherkinEnv::default()) {
        Ok(feature) => feature,
        Err(_) if !problems.is_empty() => return Err(problems),
        Err(error) => return Err(vec![unreadable(text, &error)]),
    };
    let scenarios = || feature.scenarios.iter().chain(feature.rules.iter().flat_map(|rule| &rule.scenarios));
    let backgrounds = feature.background.iter().chain(feature.rules.iter().flat_map(|rule| &rule.background));
    let descriptions = [(&feature.description, feature.position.line)]
        .into_iter()
        .chain(feature.rules.iter().map(|rule| (&rule.description, rule.position.line)))
        .chain(backgrounds.map(|background| (&background.description, background.position.line)))
        .chain(scenarios().map(|scenario| (&scenario.description, scenario.position.line)))
        .chain(
            scenarios()
                .flat_map(|scenario| &scenario.examples)
                .map(|examples| (&examples.description, examples.position.line)),
        );
    for (description, heading) in descriptions {
        problems
            .extend(description.as_deref().and_then(|description| swallowed(text, description, heading, vocabulary)));
    }
    for examples in scenarios().flat_map(|scenario| &scenario.examples) {
        if examples.table.as_ref().is_none_or(|table| table.rows.len() < 2) {
            problems.push(
                text.problem(examples.position.line, "these examples have no rows, so the outline would never run"),
            );
        }
    }
    if problems.is_empty() && scenarios().next().is_none() {
        problems.push(text.problem(feature.position.line, "this feature has no scenario"));
    }
    let headings = Headings::of(&feature, text);
    match feature.expand_examples() {
        Ok(mut feature) if problems.is_empty() => {
            let in_rules = feature.rules.iter_mut().flat_map(|rule| &mut rule.scenarios);
            for scenario in feature.scenarios.iter_mut().chain(in_rules) {
                scenario.position.line = headings.line_of(scenario);
            }
            return Ok((feature, headings));
        }
        Ok(_) => {}
        Err(error) => {
            problems.push(text.problem(error.pos.line, format!("the examples have no column <{}>", error.name)))
        }
    }
    Err(problems)
}

pub fn line(text: &Text, step: &gherkin::Step) -> Line {
    let document = step.docstring.as_ref().map(|raw| {
        // The crate keeps what follows the opening quotes, and a marker such as `yaml` there spoils its dedenting.
        let lines: Vec<&str> = raw.lines().skip(1).collect();
        let margin = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let indent = lines.iter().filter(|line| !line.trim().is_empty()).map(margin).min().unwrap_or(0);
        let body: String = lines.iter().map(|line| format!("{}\n", line.get(indent..).unwrap_or_default())).collect();
        Text::new(&text.name, &("\n".repeat(step.position.line + 1) + &body))
    });
    let table = step.table.as_ref().map(|table| Attachment::Table(table.rows.clone()));
    Line {
        step: gherkin::Step { value: step.value.trim().to_owned(), ..step.clone() },
        attachment: document.map(Attachment::DocString).or(table).unwrap_or_default(),
    }
}

fn unreadable(text: &Text, error: &gherkin::ParseError) -> Problem {
    // The position is private, and shows only in the message: "Error at LINE:COLUMN: …".
    let line = error.to_string().split([' ', ':']).nth(2).and_then(|line| line.parse().ok()).unwrap_or(1usize);
    match text.body.lines().nth(line.saturating_sub(1)).map(str::trim).filter(|written| !written.is_empty()) {
        Some(written) => {
            // It may be a line of a doc string that lacks its quotes.
            let mut secrets = Secrets::default();
            written_secrets::add_from_text(&mut secrets, &Text::new("", written));
            text.problem(line, format!("this is not Gherkin here: `{}`", secrets.redact(written)))
                .hint(meant_keyword(written).map(|meant| format!("did you mean `{meant}`?")))
        }
        None => {
            text.problem(line, "the file ends too soon: it needs a `Feature:`, and every doc string its closing quotes")
        }
    }
}

/// A misspelt first keyword turns a step, or a whole scenario, into description.
fn swallowed(text: &Text, description: &str, heading: usize, vocabulary: &Vocabulary) -> Option<Problem> {
    let is_step = |words: &str| vocabulary.reads(words);
    let lost = description.lines().map(str::trim).find(|line| {
        let keyword = meant_keyword(line).unwrap_or_default();
        keyword.ends_with(':')
            || keyword == "Given"
            || is_step(line)
            || line.split_once(' ').is_some_and(|(_, rest)| is_step(rest))
    })?;
    let offset = text.body.lines().skip(heading).position(|line| line.trim() == lost).unwrap_or(0);
    let hint =
        meant_keyword(lost).filter(|meant| !lost.starts_with(meant)).map(|meant| format!("did you mean `{meant}`?"));
    Some(
        text.problem(heading + offset + 1, format!("`{lost}` is read as description, so it would never run"))
            .hint(hint),
    )
}

fn meant_keyword(line: &str) -> Option<&'static str> {
    let closest = |written: &str, keywords: &[&'static str]| {
        let distance = |keyword: &&str| {
            strsim::damerau_levenshtein(&written.to_lowercase(), &keyword.trim_end_matches(':').to_lowercase())
        };
        keywords
            .iter()
            .copied()
            .min_by_key(distance)
            .filter(|keyword| distance(keyword) <= if keyword.len() > 6 { 2 } else { 1 })
    };
    let headings = ["Feature:", "Background:", "Scenario:", "Scenario Outline:", "Examples:"];
    let first_word = line.split(' ').next().unwrap_or_default();
    let heading = line.split_once(':').and_then(|(written, _)| closest(written.trim(), &headings));
    heading
        .or((first_word == "Scenario").then_some("Scenario:"))
        .or_else(|| closest(first_word, &["Given", "When", "Then", "And", "But"]))
}

/// The crate drops cells beyond the first row's width.
fn uneven_tables(text: &Text) -> Vec<Problem> {
    let (mut problems, mut width, mut fence) = (Vec::new(), None, None);
    for (index, line) in text.body.lines().map(str::trim).enumerate() {
        match (["\"\"\"", "```"].into_iter().find(|quotes| line.starts_with(quotes)), fence) {
            (Some(quotes), None) => fence = Some(quotes),
            (quotes, Some(_)) if quotes == fence => fence = None,
            _ if fence.is_some() || line.is_empty() || line.starts_with('#') => {}
            _ if !line.starts_with('|') => width = None,
            _ => {
                let row = line.replace("\\\\", "").replace("\\|", "");
                let cells = row.matches('|').count() - 1;
                let first = *width.get_or_insert(cells);
                if !row.ends_with('|') {
                    problems.push(text.problem(index + 1, "this row does not end with `|`"));
                } else if row.replace("\\n", "").contains('\\') {
                    problems.push(text.problem(index + 1, "a backslash in a cell must be doubled"));
                } else if cells != first {
                    let problem =
                        text.problem(index + 1, format!("this row has {cells} cells, and the first has {first}"));
                    problems.push(problem.hint("write a `|` inside a cell as `\\|`".to_owned()));
                }
            }
        }
    }
    problems
}
