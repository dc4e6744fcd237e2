//! Follows a page as a reader would, in an empty folder: saves its files, lints its features and topologies, and runs
//! those of its commands that need no Docker.

use std::sync::LazyLock;

use serde_json::Value;

use crate::commands::checkout_file;
use crate::common::{Folder, LBLAB, Ran, in_checkout, run};
use crate::page::{Block, Page, ShellLine};
use crate::shell;

pub struct Reader {
    pub folder: Folder,
    pub mistakes: Vec<String>,
    /// The commands whose real output was compared with the page.
    pub compared: Vec<String>,
    has_saved_a_feature: bool,
}

impl Reader {
    pub fn follow(page: &Page) -> Self {
        let mut reader =
            Self { folder: Folder::new(), mistakes: Vec::new(), compared: Vec::new(), has_saved_a_feature: false };
        for (index, block) in page.blocks.iter().enumerate() {
            if let Some(file) = &block.file {
                reader.folder.write(file, &block.text);
                reader.has_saved_a_feature |= block.language == "gherkin";
            }
            let judged = match block.language.as_str() {
                // The next block is compared with what lint says of this one, so this one may have mistakes.
                _ if block.file.is_some() && page.blocks.get(index + 1).is_some_and(shows_lint) => Ok(()),
                "gherkin" => reader.lint_gherkin(&block.text),
                "yaml" => reader.lint_yaml(&block.text),
                _ => Ok(()),
            };
            reader.mistakes.extend(judged.err().map(|cause| page.mistake(block.line, cause)));
            for line in block.shell_lines() {
                let ran = reader.run(&line);
                reader
                    .mistakes
                    .extend(ran.err().map(|cause| page.mistake(line.line, format!("`{}` {cause}", line.text))));
            }
        }
        reader
    }

    fn lint_gherkin(&self, text: &str) -> Result<(), String> {
        let starts = |keyword| text.lines().any(|line| line.trim_start().starts_with(keyword));
        if starts("Feature:") {
            return self.lint(text);
        }
        if starts("Scenario") {
            return self.lint(&format!("Feature: A block\n{text}"));
        }
        let after = |prelude: &str| self.lint(&scenario(&format!("{prelude}{text}")));
        after("").or_else(|alone| {
            let prelude = format!("{TOPOLOGY}{BEGINNINGS}");
            after(TOPOLOGY).or_else(|_| after(&prelude)).map_err(|last| format!("{alone}\nAfter a prelude, {last}"))
        })
    }

    fn lint_yaml(&self, text: &str) -> Result<(), String> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(text).map_err(|error| error.to_string())?;
        let [Value::Object(keys)] = documents.as_slice() else { return Ok(()) };
        if keys.contains_key("apiVersion") || !keys.keys().any(|key| SCHEMA["properties"].get(key).is_some()) {
            return Ok(());
        }
        self.folder.write("scenarios/block.yaml", text);
        let linted = self.lint(&scenario("Given the \"block\" topology\n"));
        // Lint looks for the files that a topology names only after it has parsed, and those files are the reader's.
        let lacks_only_files =
            |cause: &str| cause.lines().skip(1).all(|line| line.contains(": there is no scenarios/"));
        linted.or_else(|cause| if cause.lines().count() > 1 && lacks_only_files(&cause) { Ok(()) } else { Err(cause) })
    }

    fn lint(&self, feature: &str) -> Result<(), String> {
        let ran = self.folder.write("block.feature", feature).lblab("lint block.feature");
        std::fs::remove_file(self.folder.path("block.feature")).unwrap();
        (ran.code == Some(0)).then_some(()).ok_or_else(|| format!("lint refuses the block:\n{}", printed(&ran)))
    }

    fn run(&mut self, line: &ShellLine) -> Result<(), String> {
        let commands = shell::commands(&line.text).unwrap_or_default();
        let [words] = commands.as_slice() else { return Ok(()) };
        let Some((_, arguments)) = words.split_first().filter(|(program, _)| *program == "lblab") else {
            return Ok(());
        };
        if !self.can_run(arguments) {
            return Ok(());
        }
        let mut command = self.folder.command(LBLAB, "");
        if arguments.iter().any(|word| checkout_file(word).is_some()) {
            command.current_dir(in_checkout(""));
        }
        let ran = run(command.args(arguments), "");
        let Some(shown) = line.shown_output.as_ref().filter(|shown| !shown.trim().is_empty()) else {
            // `check` exits with 1 for the finding that an example is there to show.
            let has_worked = ran.code == Some(0) || (ran.code == Some(1) && arguments[0] == "check");
            return has_worked.then_some(()).ok_or_else(|| format!("fails:\n{}", printed(&ran)));
        };
        self.compared.push(line.text.clone());
        first_missing(shown, &printed(&ran))
            .map_or(Ok(()), |missing| Err(format!("does not print `{missing}` there. It prints:\n{}", printed(&ran))))
    }

    /// Whether the command needs no Docker, no network, and no file but the checkout's and the page's.
    fn can_run(&self, arguments: &[String]) -> bool {
        let Ok(matches) = lblab::Suite::parser().no_binary_name(true).try_get_matches_from(arguments) else {
            return false;
        };
        let has = |flag: &str| arguments.iter().any(|word| word.starts_with(flag));
        let (name, matches) = matches.subcommand().unwrap();
        let paths: Vec<&std::path::PathBuf> = (matches.ids())
            .filter(|id| matches.value_source(id.as_str()) == Some(clap::parser::ValueSource::CommandLine))
            .filter_map(|id| matches.try_get_many(id.as_str()).ok().flatten())
            .flatten()
            .collect();
        let is_at_hand = |path: &str| checkout_file(path).is_some() || (path != "." && self.folder.path(path).exists());
        let has_its_files = match paths.as_slice() {
            [] => self.has_saved_a_feature && name != "check",
            paths => paths.iter().all(|path| is_at_hand(&path.to_string_lossy())),
        };
        match name {
            "steps" | "schema" | "topologies" | "completions" => true,
            "init" => arguments.len() == 2 && paths.iter().all(|path| path.is_relative()) && !has_its_files,
            "lint" | "inspect" | "matrix" => has_its_files,
            "check" => has_its_files && !has("--fetch") && !has("--from"),
            "run" => has_its_files && has("--list"),
            _ => false,
        }
    }
}

fn shows_lint(block: &Block) -> bool {
    block.language == "text" && block.text.starts_with("$ lblab lint")
}

/// Lint wants each scenario to end with an assertion.
fn scenario(steps: &str) -> String {
    format!("Feature: A block\nScenario: A block\n{steps}Then lblab check reports no error\n")
}

fn printed(ran: &Ran) -> String {
    format!("{}{}", ran.out, ran.err)
}

/// A page may leave lines out, wrap them, and put `…` for a part of one. What it does show must come in that order.
fn first_missing<'a>(shown: &'a str, real: &str) -> Option<&'a str> {
    let spaced = |text: &str| format!(" {} ", text.split_whitespace().collect::<Vec<_>>().join(" "));
    let real = spaced(real);
    let mut start = 0;
    shown.lines().filter(|line| !line.trim().is_empty()).find(|line| {
        spaced(line).split('…').filter(|part| !part.trim().is_empty()).any(|part| {
            let found = real[start..].find(part);
            // The space after a part may also be the space before the next.
            start += found.map_or(0, |offset| offset + part.trim_end().len());
            found.is_none()
        })
    })
}

static SCHEMA: LazyLock<Value> = LazyLock::new(|| Folder::new().lblab("schema").exits(0).json());

/// For steps that stand alone and name no topology.
const TOPOLOGY: &str = "Given the \"digitalocean/proxy-protocol\" topology\n";

/// For steps that stand alone and judge what earlier steps have begun.
const BEGINNINGS: &str = r#"When I request a certificate for "shop" over HTTP-01
And an outside client starts steady traffic to "https://shop/"
And an outside client sends 10 requests to "https://shop/"
And an outside client requests "https://shop/"
"#;
