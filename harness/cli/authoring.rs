//! `lblab lint`, `steps`, `schema` and `topologies`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::exit::{Exit, complain};
use super::renders::load_suite;
use crate::lab::topology::{Library, Topology};
use crate::run::steps::search::{Found, Query, WAITING};
use crate::run::steps::{Needs, PLACEHOLDERS, RULES, Step, Vocabulary};
use crate::support::embedded::CATALOGUE;
use crate::support::output::say;
use crate::support::{Problem, Text};

#[derive(clap::Args)]
pub struct Steps {
    /// Only the steps and topology settings that these words mean, the best first
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    #[arg(long, value_enum, default_value_t = Listing::Text)]
    format: Listing,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Listing {
    Text,
    Json,
    Markdown,
    /// For Cucumber's language server. Save it as features/lblab.ts
    Typescript,
}

pub fn lint(paths: &[PathBuf], vocabulary: &Vocabulary) -> Result<Exit> {
    let cases = load_suite(paths, vocabulary)?;
    if cases.is_empty() {
        complain("there is no feature file there");
        return Ok(Exit::NothingSelected);
    }
    say(format!(
        "no mistakes in {} scenarios, of which {} need a cluster",
        cases.len(),
        cases.iter().filter(|case| case.needs_cluster).count()
    ));
    Ok(Exit::Passed)
}

pub fn schema() -> Result<String> {
    Ok(serde_json::to_string_pretty(&schemars::schema_for!(Topology))? + "\n")
}

/// Without a name, a line for each built-in topology. With one, its file.
pub fn topologies(name: Option<&str>) -> Result<Exit> {
    let library = Library::built_in(&CATALOGUE.unpack()?);
    let text_of = |name: &str| {
        anyhow::Ok(Text::read(&library.file(&format!("{name}.yaml")).map_err(anyhow::Error::msg)?, 1)?.body)
    };
    if let Some(name) = name {
        library.topology(name).map_err(|cause| Problem::new("topologies", cause))?;
        say(text_of(name)?.trim_end());
        return Ok(Exit::Passed);
    }
    // The folder also has the manifests and charts that they name.
    for name in library.topology_names().iter().filter(|name| library.topology(name).is_ok()) {
        let text = text_of(name)?;
        say(format!("{name:<29} {}", text.lines().next().and_then(|line| line.strip_prefix("# ")).unwrap_or_default()));
    }
    Ok(Exit::Passed)
}

impl Steps {
    pub fn run(self, vocabulary: &Vocabulary) -> Result<Exit> {
        let is_search = !self.words.is_empty();
        let entries =
            if is_search { self.search(vocabulary) } else { vocabulary.steps.iter().map(Entry::of).collect() };
        if entries.is_empty() {
            let words = self.words.join(" ");
            complain(&format!(
                "no step or setting matches `{words}`; try another word, or list all with `lblab steps`"
            ));
            return Ok(Exit::NothingSelected);
        }
        for rule in RULES.iter().filter(|rule| self.words.iter().any(|word| rule.contains(&format!("`{word} {{")))) {
            if self.format == Listing::Text { say(*rule) } else { complain(rule) }
        }
        say(match self.format {
            Listing::Json => serde_json::to_string_pretty(&entries.iter().map(Entry::json).collect::<Value>())?,
            Listing::Markdown if is_search => entries.iter().map(Entry::markdown).collect::<String>().trim().to_owned(),
            Listing::Markdown => markdown(&entries),
            Listing::Text if is_search => found_as_text(&entries),
            Listing::Text => text(&entries),
            Listing::Typescript => super::editor::typescript(entries.iter().map(|entry| entry.step)),
        });
        Ok(Exit::Passed)
    }

    /// The best match comes first.
    fn search<'a>(&self, vocabulary: &'a Vocabulary) -> Vec<Entry<'a>> {
        let query = Query::new(&self.words.join(" "), vocabulary.index());
        if query.is_about_waiting() {
            complain(WAITING);
        }
        let entry = |found: Found<'a>| match found.setting {
            Some(setting) => Entry {
                step: found.step,
                meaning: format!("The setting `{}`. {}", setting.path, setting.meaning).trim_end().to_owned(),
                example: setting.example(&query),
            },
            None => Entry::of(found.step),
        };
        vocabulary.index().search(&vocabulary.steps, &query).into_iter().map(entry).collect()
    }
}

/// A step as it is listed. A setting of the topology is listed as the step that sets it, with its own meaning.
struct Entry<'a> {
    step: &'a Step,
    meaning: String,
    example: String,
}

impl<'a> Entry<'a> {
    fn of(step: &'a Step) -> Self {
        Self { step, meaning: step.meaning.to_owned(), example: step.example.to_owned() }
    }

    fn json(&self) -> Value {
        let Self { step, meaning, example } = self;
        json!({
            "topic": step.topic, "phrase": step.phrase, "meaning": meaning, "example": example,
            "runsAlone": step.is_disruptive,
        })
    }

    fn text(&self) -> String {
        let example = self.example.replace('\n', "\n      ");
        format!("\n  {}\n      {}{}\n      {example}\n", self.step.phrase, self.meaning, remark(self.step))
    }

    fn markdown(&self) -> String {
        format!(
            "\n`{}`\n\n{}{}\n\n```gherkin\n{}\n```\n",
            self.step.phrase,
            self.meaning,
            remark(self.step),
            self.example
        )
    }
}

fn text(entries: &[Entry]) -> String {
    let mut text = format!("{}\n\n{}", rules(), placeholders_as_text(|_| true));
    for entries in entries.chunk_by(|a, b| a.step.topic == b.step.topic) {
        text += &format!("\n{}\n", entries[0].step.topic.to_uppercase());
        text.extend(entries.iter().map(Entry::text));
    }
    text
}

fn found_as_text(entries: &[Entry]) -> String {
    let placeholders = placeholders_as_text(|name| entries.iter().any(|entry| entry.step.phrase.contains(name)));
    let found: String = entries.iter().map(Entry::text).collect();
    let heading = "The best match comes first. `(words)` are optional and `[a|b]` is a choice. Any assertion may \
        end with `within 30s`.";
    format!("{heading}\n{found}\n{placeholders}").trim_end().to_owned()
}

fn placeholders_as_text(is_wanted: impl Fn(&str) -> bool) -> String {
    let named = PLACEHOLDERS.iter().map(|placeholder| (format!("{{{}}}", placeholder.name), placeholder.meaning));
    named.filter(|(name, _)| is_wanted(name)).map(|(name, meaning)| format!("  {name}  {meaning}\n")).collect()
}

fn markdown(entries: &[Entry]) -> String {
    let mut text = format!(
        "# Steps\n\n<!-- Generated by `lblab steps --format markdown`. -->\n\n{}\n\n| Placeholder | Stands for |\n|---|---|\n",
        rules()
    );
    text.extend(
        PLACEHOLDERS.iter().map(|placeholder| format!("| `{{{}}}` | {} |\n", placeholder.name, placeholder.meaning)),
    );
    for entries in entries.chunk_by(|a, b| a.step.topic == b.step.topic) {
        text += &format!("\n## {}\n", entries[0].step.topic);
        text.extend(entries.iter().map(Entry::markdown));
    }
    text
}

fn remark(step: &Step) -> &'static str {
    match step.needs {
        _ if step.is_disruptive => " Its scenario runs alone.",
        Needs::Balancer => " Works on loopback too.",
        _ => "",
    }
}

fn rules() -> String {
    RULES.map(|rule| format!("- {rule}")).join("\n")
}
