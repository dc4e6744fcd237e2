//! As much of a shell's syntax as is needed to find the commands in a line.

use std::sync::LazyLock;

use regex::Regex;

/// The words of each command in the line, without variables before it and redirections after it. A command inside
/// `$(…)` is listed too. The answer is `None` if a quote is not closed.
pub fn commands(line: &str) -> Option<Vec<Vec<String>>> {
    let mut found = Vec::new();
    for inner in SUBSTITUTION.captures_iter(line) {
        found.extend(commands(&inner[1])?);
    }
    let words = shlex::split(&SUBSTITUTION.replace_all(line, "$$OUTPUT"))?;
    for command in words.split(|word| ["|", "||", "&&", "&", ";"].contains(&word.as_str())) {
        let from_program = command.iter().skip_while(|word| PREFIX.is_match(word));
        found.push(from_program.take_while(|word| !REDIRECTION.is_match(word)).cloned().collect());
    }
    Some(found)
}

static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[$<]\(([^()]*)\)").unwrap());
static PREFIX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\w+=|(sudo|env|time)$)").unwrap());
static REDIRECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d?[<>]").unwrap());
