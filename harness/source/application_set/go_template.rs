//! Has Helm evaluate many Go templates in one run, through a chart that is made for the purpose.
//!
//! Each template is a file of the chart, and is called with `include`. Helm's `tpl` would erase `<no value>`, and
//! so hide a missing key. Parameters and results travel as base64, which Helm leaves alone.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::go_rewrite::{MissingKey, rewrite};
use super::spec::refusal;
use crate::source::redact::{add_secret_values, redact};
use crate::source::scratch::{Network, Scratch};
use crate::source::{RenderError, helm};
use crate::support::Secrets;

pub struct Batch<'a> {
    parameters: Vec<&'a Map<String, Value>>,
    /// Each distinct template, with the number of its file.
    templates: HashMap<(String, MissingKey), usize>,
    /// The number of a template and the index of its parameters, for each result.
    calls: Vec<(usize, usize)>,
}

impl<'a> Batch<'a> {
    pub fn new(parameters: Vec<&'a Map<String, Value>>) -> Self {
        Self { parameters, templates: HashMap::new(), calls: Vec::new() }
    }

    pub fn add(&mut self, parameters: usize, text: &str, missing_key: MissingKey) {
        let next = self.templates.len();
        self.calls.push((*self.templates.entry((text.to_owned(), missing_key)).or_insert(next), parameters));
    }

    /// The results, in the order in which they were asked for.
    pub fn run(&self) -> Result<Vec<String>, RenderError> {
        if self.calls.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = Scratch::new()?;
        self.write_chart(&scratch)?;
        which::which("helm").map_err(|_| refusal("helm is not on the PATH, and lblab needs it for goTemplate"))?;
        let input = STANDARD.encode(json!({"parameters": self.parameters, "calls": self.calls}).to_string());
        let mut values = helm::Values::default();
        values.add_path(&scratch.write("values.json", json!({"input": input}).to_string())?);
        let command = helm::renderer("default", &values).args(["--", "set"]).args([scratch.path().join("set")]);
        let output = scratch.run(command, Network::Closed).map_err(|error| self.explain(&format!("{error:#}")))?;
        let results = results(&output).filter(|results| results.len() == self.calls.len());
        let results = results.ok_or_else(|| refusal("Helm did not print the results of its templates"))?;
        for (result, (number, _)) in results.iter().zip(&self.calls) {
            if let Some(mark) = ["<no value>", "<nil>"].into_iter().find(|mark| result.contains(mark)) {
                return Err(refusal(format!("{} prints {mark}, because a parameter is missing", self.name(*number))));
            }
        }
        Ok(results)
    }

    fn write_chart(&self, scratch: &Scratch) -> Result<(), RenderError> {
        let mut templates: Vec<_> = self.templates.iter().collect();
        templates.sort_by_key(|(_, number)| **number);
        let mut definitions = BTreeSet::new();
        for ((text, missing_key), number) in templates {
            scratch.write(format!("set/templates/_{number}"), rewrite(text, *missing_key, &mut definitions)?)?;
        }
        scratch.write("set/templates/_definitions.tpl", definitions.into_iter().collect::<String>())?;
        scratch.write("set/templates/_helpers.tpl", include_str!("helpers.tpl"))?;
        scratch.write("set/templates/results.yaml", RESULTS)?;
        scratch.write("set/Chart.yaml", "{apiVersion: v2, name: set, version: 0.0.0}")?;
        Ok(())
    }

    /// Helm tells of every call on the way to the failure, in files that the user has never seen.
    fn explain(&self, said: &str) -> RenderError {
        static FILE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"templates/_([0-9]+)").expect("it is a constant"));
        static TRACE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)^.*(?:executing "[^"]*" at <.*?>:|error at \([^)]*\):)"#).expect("it is a constant")
        });
        let mut secrets = Secrets::default();
        self.parameters.iter().for_each(|&fields| add_secret_values(&fields.clone().into(), &mut secrets));
        let number = FILE.captures(said).and_then(|found| found[1].parse().ok());
        let cause = TRACE.replace(said, "").replace("Use --debug flag to render out invalid YAML", "");
        let name = number.map_or("its template".to_owned(), |number| self.name(number));
        refusal(redact(&format!("{name} does not render: {}", cause.trim()), &secrets))
    }

    /// A text of several lines is not quoted, since it may hold a chart's values.
    fn name(&self, number: usize) -> String {
        match self.templates.iter().find(|((text, _), own)| **own == number && !text.trim().contains('\n')) {
            Some(((text, _), _)) => format!("its template `{}`", text.trim()),
            None => "its template".to_owned(),
        }
    }
}

fn results(output: &str) -> Option<Vec<String>> {
    let encoded = output.lines().filter_map(|line| line.strip_prefix("  - x"));
    encoded.map(|result| String::from_utf8(STANDARD.decode(result).ok()?).ok()).collect()
}

/// The `x` keeps an empty result, and one that looks like a number, a string.
const RESULTS: &str = r#"{{- $input := .Values.input | b64dec | mustFromJson -}}
results:
{{- range $input.calls }}
  - x{{ include (printf "set/templates/_%d" (int (first .))) (index $input.parameters (int (last .))) | b64enc }}
{{- end }}
"#;
