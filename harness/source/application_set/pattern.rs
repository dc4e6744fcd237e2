//! The two kinds of path patterns in a Git generator.

use regex::Regex;

use super::spec::refusal;
use crate::source::RenderError;

pub struct Pattern {
    whole: Regex,
    /// What comes before the first wildcard.
    start: String,
    /// The most parts that a matching path can have.
    most_parts: usize,
}

impl Pattern {
    /// As Go's `path.Match` reads it: no wildcard matches a slash, and `**` is the same as `*`.
    pub fn of_directories(written: &str) -> Result<Self, RenderError> {
        let expression = translate(written, "[^/]", &['^']);
        Self::new(written, expression, written.split('/').count())
    }

    /// As `git ls-files` reads it: a wildcard matches slashes too, and a folder stands for all that is in it.
    pub fn of_files(written: &str) -> Result<Self, RenderError> {
        if written.is_empty() || written.starts_with([':', '/']) || written.split('/').any(|part| part == "..") {
            return Err(unusable(written));
        }
        let parts: Vec<&str> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
        let path = parts.join("/");
        let expression = match (path.as_str(), written.ends_with('/')) {
            ("", _) => Some(".*".to_owned()),
            (_, true) => Some(format!("{}/.*", regex::escape(&path))),
            _ => translate(&path, ".", &['^', '!']).map(|glob| format!("{glob}|{}(/.*)?", regex::escape(&path))),
        };
        Self::new(&path, expression, usize::MAX)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.whole.is_match(path)
    }

    /// Whether the path, or something below it, can match.
    pub fn may_reach(&self, path: &str) -> bool {
        let is_above = self.start.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'));
        (is_above || path.starts_with(&self.start)) && path.split('/').count() <= self.most_parts
    }

    fn new(written: &str, expression: Option<String>, most_parts: usize) -> Result<Self, RenderError> {
        let whole = expression.and_then(|expression| Regex::new(&format!("(?s)^(?:{expression})$")).ok());
        let start = written.split(['*', '?', '[', '\\']).next().unwrap_or_default().to_owned();
        Ok(Self { whole: whole.ok_or_else(|| unusable(written))?, start, most_parts })
    }
}

/// The regular expression for a pattern, unless the pattern is malformed or has an unusual class.
fn translate(pattern: &str, any: &str, negations: &[char]) -> Option<String> {
    let literal = |letter: char| regex::escape(&letter.to_string());
    let (mut expression, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        expression += &match letter {
            '*' => format!("{any}*"),
            '?' => any.to_owned(),
            '\\' => literal(letters.next()?),
            '[' => {
                let (class, rest) = letters.as_str().split_once(']')?;
                letters = rest.chars();
                let (negation, class) = class.strip_prefix(negations).map_or(("", class), |class| ("^", class));
                if class.is_empty() || class.contains(['[', '\\']) || class.split('-').any(str::is_empty) {
                    return None;
                }
                format!("[{negation}{}]", class.split('-').map(regex::escape).collect::<Vec<_>>().join("-"))
            }
            letter => literal(letter),
        };
    }
    Some(expression)
}

fn unusable(pattern: &str) -> RenderError {
    refusal(format!("lblab cannot use the path \"{pattern}\" of its Git generator"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_crosses_folders_for_files_only() {
        let file = |pattern, path| Pattern::of_files(pattern).unwrap().matches(path);
        assert!(file("apps/*/app.json", "apps/a/b/app.json") && file("./apps", "apps/a/app.json"));
        assert!(!file("apps/**/app.json", "apps/app.json") && !file("apps", "apps2/app.json"));
        let directory = |pattern, path| Pattern::of_directories(pattern).unwrap().matches(path);
        assert!(directory("apps/*", "apps/a") && !directory("apps/**", "apps/a/b"));
    }

    #[test]
    fn braces_are_literal_and_only_git_negates_with_an_exclamation_mark() {
        assert!(!Pattern::of_directories("{a,b}").unwrap().matches("a"));
        assert!(Pattern::of_files("[!a-c]").unwrap().matches("d"));
        assert!(!Pattern::of_directories("[!a-c]").unwrap().matches("d"));
    }

    #[test]
    fn a_malformed_pattern_and_one_that_leaves_the_repository_are_refused() {
        assert!(["[a", "../a", "/a", ":(glob)a", ""].into_iter().all(|pattern| Pattern::of_files(pattern).is_err()));
    }
}
