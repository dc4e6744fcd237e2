//! Commands of `lblab` and `ci/lab`, judged without running them.

use std::path::Path;
use std::sync::LazyLock;

use clap::error::{ContextKind, ErrorKind};
use regex::Regex;

use crate::common::in_checkout;
use crate::page::Page;
use crate::shell;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A line of a block, which a reader pastes.
    Whole,
    /// Code in a sentence. It may leave out what is required, and have placeholders such as `NAME`.
    Mention,
}

pub fn mistakes(page: &Page) -> Vec<String> {
    let in_blocks = page.blocks.iter().flat_map(|block| block.shell_lines()).map(|it| (it.line, it.text, Form::Whole));
    let inline = page.inline_code.iter().map(|it| (it.line, it.text.replace(['[', ']'], ""), Form::Mention));
    let mut mistakes = Vec::new();
    for (line, text, form) in in_blocks.chain(inline) {
        let judged = match shell::commands(&text) {
            Some(commands) => commands.iter().try_for_each(|words| judge(words, form)),
            None if text.starts_with("lblab ") || text.starts_with("ci/lab ") => Err("a quote is not closed".into()),
            None => Ok(()),
        };
        mistakes.extend(judged.err().map(|cause| page.mistake(line, format!("`{text}`: {cause}"))));
    }
    mistakes
}

/// The file of the checkout that an argument names, unless the argument is about a reader's own files.
pub fn checkout_file(word: &str) -> Option<String> {
    let path = word.strip_prefix("builtin:").map_or_else(|| word.to_owned(), |rest| format!("features/{rest}"));
    // Drops the line of `FILE:LINE`.
    let path = path.split(':').next()?;
    // A reader's suite has a folder `features` too, but not the catalogue's folders in it.
    let is_in_catalogue = path.starts_with("features/")
        && path.split('/').nth(1).is_some_and(|folder| in_checkout("features").join(folder).is_dir());
    let is_ours = word.starts_with("builtin:") || path.starts_with("examples/") || is_in_catalogue;
    is_ours.then(|| path.to_owned())
}

fn judge(words: &[String], form: Form) -> Result<(), String> {
    match words {
        [program, arguments @ ..] if Path::new(program).ends_with("lblab") => lblab(arguments, form),
        [program, arguments @ ..] if Path::new(program).ends_with("ci/lab") => ci_lab(arguments, form),
        _ => Ok(()),
    }
}

fn lblab(arguments: &[String], form: Form) -> Result<(), String> {
    let concrete = arguments.iter().filter(|word| !is_placeholder(word, form));
    concrete.filter_map(|word| checkout_file(word)).try_for_each(|file| exists(&file))?;

    let Err(error) = lblab::Suite::parser().no_binary_name(true).try_get_matches_from(arguments) else { return Ok(()) };
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => return Ok(()),
        ErrorKind::MissingRequiredArgument | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            if form == Form::Mention =>
        {
            return Ok(());
        }
        ErrorKind::InvalidSubcommand if is_placeholder(&context(ContextKind::InvalidSubcommand), form) => return Ok(()),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => {
            // The parser stops at its first error, so the rest is judged without this argument.
            let (value, argument) = (context(ContextKind::InvalidValue), context(ContextKind::InvalidArg));
            let flag = argument.split(' ').next().unwrap_or_default();
            let rest: Vec<_> = arguments.iter().filter(|word| **word != value && *word != flag).cloned().collect();
            let is_left_open = is_placeholder(&value, form) || (value.is_empty() && form == Form::Mention);
            let is_readers_file = error.to_string().contains(": there is no file ");
            if (is_left_open || is_readers_file) && rest.len() < arguments.len() {
                return lblab(&rest, Form::Mention);
            }
        }
        _ => {}
    }
    Err(error.to_string().split("\n\n").next().unwrap_or_default().to_owned())
}

fn ci_lab(arguments: &[String], form: Form) -> Result<(), String> {
    let Some((command, rest)) = arguments.split_first() else { return Ok(()) };
    let read = |file| std::fs::read_to_string(in_checkout(file)).unwrap();
    if !is_placeholder(command, form) && !read("ci/lab").contains(&format!(" ci/lab {command} ")) {
        return Err(format!("ci/lab has no command {command}"));
    }
    let mut names = rest.iter().filter(|word| !is_placeholder(word, form));
    // A script lists its jobs in one line, between these two texts.
    let mut are_jobs_of = |script, start, end| {
        let text = read(script);
        let jobs = text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).expect("a list of jobs").0;
        let unknown = names.find(|name| !jobs.split_whitespace().any(|job| job == *name));
        unknown.map_or(Ok(()), |name| Err(format!("{script} has no job {name}")))
    };
    match command.as_str() {
        "run" | "rehearse" | "check" => lblab(arguments, form),
        "exec" => judge(rest, form),
        "nightly" => are_jobs_of("ci/nightly/run.sh", "names=(", ")"),
        "bench" => are_jobs_of("ci/bench/run.sh", "|| set -- ", "\n"),
        _ => {
            let mut targets = rest.windows(2).filter(|pair| pair[0] == "--test" && !is_placeholder(&pair[1], form));
            targets.try_for_each(|pair| {
                exists(&format!("tests/{}/main.rs", pair[1])).or_else(|_| exists(&format!("tests/{}.rs", pair[1])))
            })
        }
    }
}

fn exists(file: &str) -> Result<(), String> {
    in_checkout(file).exists().then_some(()).ok_or_else(|| format!("the checkout has no {file}"))
}

fn is_placeholder(word: &str, form: Form) -> bool {
    word.contains('$') || (form == Form::Mention && PLACEHOLDER.is_match(word))
}

/// A word in capitals, a choice, an ellipsis, or the placeholder of a step whose phrase starts with `lblab`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[A-Z]+\b|[|…{]").unwrap());
