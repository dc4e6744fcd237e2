//! Runs the rules as `lblab check` does, with its flags and its exit codes, but without starting a program.

use std::process::ExitCode;

use clap::Parser;
use serde_json::Value;

pub use super::builders::*;
use crate::cli::check::Check;
use crate::objects::{Inventory, Manifest, Set};
use crate::support::Text;

pub struct Ran {
    pub code: ExitCode,
    pub out: String,
    pub err: String,
}

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    check: Check,
}

pub fn check(manifests: &str, options: &str) -> Ran {
    let judge = || -> anyhow::Result<_> {
        let line = Line::try_parse_from(["check", "-"].into_iter().chain(options.split_whitespace()))?;
        let set = Manifest::parse(&Text::new("(standard input)", manifests))?;
        let set = Set { name: None, members: set.into_iter().map(Into::into).collect() };
        line.check.judge(vec![(vec![Inventory::new(vec![set], Vec::new())], Default::default())])
    };
    match judge() {
        Ok(outcome) => Ran { code: outcome.exit.into(), out: outcome.report, err: outcome.complaints.join("\n") },
        Err(error) => Ran { code: 2.into(), out: String::new(), err: error.to_string() },
    }
}

/// Each as `severity code line`.
pub fn findings(manifests: &str, options: &str) -> Vec<String> {
    let ran = check(manifests, &format!("{options} --format json"));
    let report = ran.json();
    let holders = report["services"].as_array().unwrap().iter().chain([&report]);
    let describe = |one: &Value| format!("{} {} {}", one["severity"], one["code"], one["line"]).replace('"', "");
    let found: Vec<String> = holders.flat_map(|holder| holder["findings"].as_array().unwrap()).map(describe).collect();
    let has_error = found.iter().any(|finding| finding.starts_with("error"));
    let has_gap =
        report["skipped"].as_array().unwrap().iter().any(|gap| gap["edge"] == true && gap["waiver"].is_null());
    ran.exits(if has_error {
        1
    } else if has_gap {
        4
    } else {
        0
    });
    found
}

/// Each as `severity code`, between commas.
pub fn verdict(objects: &[Value], options: &str) -> String {
    verdict_on(&stream(objects), options)
}

pub fn verdict_on(manifests: &str, options: &str) -> String {
    let all = findings(manifests, options);
    all.iter().map(|finding| finding.rsplit_once(' ').unwrap().0).collect::<Vec<_>>().join(", ")
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: u8) -> Self {
        assert_eq!(self.code, code.into(), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "`{words}` is not in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.out, self.err))
    }
}
