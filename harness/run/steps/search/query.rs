//! What a user wrote, as the terms that it may mean.

use std::sync::LazyLock;

use super::index::Index;
use super::quantity::converted;
use super::sense::Sense;
use super::thesaurus::THESAURUS;
use super::tokens::{self, Token, is_filler, stems};
use crate::run::steps::kinds;

pub struct Query {
    pub(super) words: Vec<QueryWord>,
    pub(super) ends_with_colon: bool,
    pub(super) sense: Sense,
    /// A number of the line has been converted, so the words are not quite the user's.
    pub(super) is_converted: bool,
}

pub(super) struct QueryWord {
    pub token: Token,
    /// Stems, and kinds of value such as `{url}`, each with how sure it is that the word means that.
    pub terms: Vec<(String, f64)>,
    /// It adds nothing to what the words around it mean.
    pub is_filler: bool,
}

struct Synonyms {
    /// The stems of a tester's expression.
    theirs: Vec<String>,
    ours: Vec<String>,
}

impl Query {
    pub fn new(line: &str, index: &Index) -> Self {
        let mut tokens = tokens::split(line);
        // `not all succeed` says that some do not.
        let is_partial =
            |pair: &[Token]| matches!((pair[0].word(), pair[1].word()), (Some("not"), Some("all" | "every")));
        if let Some(at) = tokens.windows(2).position(is_partial) {
            tokens[at + 1] = Token::Word("some".to_owned());
        }
        // `fails to be redirected` speaks of no failed request.
        let is_denial = |pair: &[Token]| {
            matches!((pair[0].word(), pair[1].word()), (Some("fail" | "fails" | "failed"), Some("to")))
        };
        if let Some(at) = tokens.windows(2).position(is_denial) {
            tokens.splice(at..at + 2, ["does", "not"].map(|word| Token::Word(word.to_owned())));
        }
        let (is_converted, tokens) = converted(&tokens).map_or((false, tokens), |converted| (true, converted));
        let mut words: Vec<QueryWord> = (0..tokens.len()).map(|at| QueryWord::of(&tokens, at, index)).collect();
        let stem_of = |token: &Token| token.word().map(|word| stems(word).collect::<Vec<_>>()).unwrap_or_default();
        let all: Vec<(usize, String)> = tokens
            .iter()
            .enumerate()
            .flat_map(|(at, token)| stem_of(token).into_iter().map(move |it| (at, it)))
            .collect();
        for Synonyms { theirs, ours } in SYNONYMS.iter() {
            for run in all.windows(theirs.len()).filter(|run| run.iter().map(|(_, stem)| stem).eq(theirs)) {
                let (first, last) = (run[0].0, run[run.len() - 1].0);

                if last > first {
                    // The `no` of `no more than` negates nothing.
                    words[first].terms.retain(|(term, _)| term != NOT);
                    words[first].is_filler = false;
                    let is_known = |word: &QueryWord| {
                        word.terms.iter().any(|(term, sure)| *sure >= 1.0 && index.is_in_a_phrase(term))
                    };
                    words[first + 1..=last].iter_mut().for_each(|word| word.is_filler |= !is_known(word));
                }
                words[first].terms.extend(ours.iter().map(|term| (term.clone(), OF_SYNONYM)));
            }
        }
        let sense = Sense::of(&tokens);
        // What does not fail succeeds.
        if let Some(word) = words.iter_mut().find(|word| sense.is_negated && word.sureness("fail") > 0.0) {
            word.terms.push(("succeed".to_owned(), OF_SYNONYM));
        }
        Self { words, ends_with_colon: line.ends_with(':'), sense, is_converted }
    }

    /// Whether it asks for a step that only waits.
    pub fn is_about_waiting(&self) -> bool {
        self.meaningful()
            .next()
            .and_then(|first| first.token.word())
            .is_some_and(|word| stems(word).any(|stem| ["wait", "sleep", "paus"].contains(&stem.as_str())))
    }

    /// The duration, if it says that a request takes at most some time.
    pub(super) fn time_limit(&self) -> Option<String> {
        let is_limit = self.sense.is_upper_bound == Some(!self.sense.is_negated) && self.sureness("take") > 0.0;
        let at = self.words.iter().position(|word| is_limit && word.sureness("{duration}") > 0.0)?;
        let number = self.words[at].token.bare();
        let with_unit = || Some(format!("{number} {}", self.words.get(at + 1)?.token.bare()));
        if is_duration(number) { Some(number.to_owned()) } else { with_unit() }
    }

    /// Whether some step or setting knows at least half of its words. Values do not count.
    pub(super) fn is_on_topic(&self, index: &Index) -> bool {
        let words = self.meaningful().filter(|word| !word.terms.iter().all(|(term, _)| term.starts_with('{')));
        let (known, unknown): (Vec<_>, Vec<_>) =
            words.partition(|word| word.terms.iter().any(|(term, _)| index.has(term)));
        known.len() >= unknown.len()
    }

    pub(super) fn meaningful(&self) -> impl Iterator<Item = &QueryWord> {
        self.words.iter().filter(|word| !word.is_filler)
    }

    /// How sure it is that some word means the term.
    pub(super) fn sureness(&self, term: &str) -> f64 {
        self.words.iter().map(|word| word.sureness(term)).fold(0.0, f64::max)
    }
}

impl QueryWord {
    fn of(tokens: &[Token], at: usize, index: &Index) -> Self {
        let token = tokens[at].clone();
        let mut terms: Vec<(String, f64)> = kinds_of_value(&token, tokens.get(at + 1))
            .into_iter()
            .map(|(kind, sure)| (kind.to_owned(), sure))
            .collect();
        let Some(word) = token.word().filter(|_| !token.is_url()) else {
            return Self { token, terms, is_filler: false };
        };
        let is_unit = at > 0 && is_duration(&format!("{} {word}", tokens[at - 1].bare()));
        let is_filler = is_filler(word) || (is_unit && !word.starts_with("day"));
        for stem in stems(word).filter(|_| !is_duration(word)) {
            let is_ours = is_filler || SYNONYMS.iter().any(|synonyms| synonyms.theirs.contains(&stem));
            terms.extend(index.respelt(word, &stem).filter(|_| !is_ours).map(|meant| (meant, OF_MISSPELLING)));
            terms.push((stem, 1.0));
        }
        Self { token, terms, is_filler }
    }

    pub fn sureness(&self, term: &str) -> f64 {
        self.terms.iter().filter(|(its, _)| its == term).map(|(_, sure)| *sure).fold(0.0, f64::max)
    }
}

pub(super) fn is_duration(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.ends_with(char::is_alphabetic)
        && humantime::parse_duration(text).is_ok()
}

/// The terms of the placeholders that could take it.
fn kinds_of_value(token: &Token, next: Option<&Token>) -> Vec<(&'static str, f64)> {
    let text = token.bare();
    let is_number = |text: &str| text.starts_with(|first: char| first.is_ascii_digit()) && text.parse::<f64>().is_ok();
    match token {
        _ if token.is_url() => vec![("{url}", 1.0)],
        _ if is_duration(text) => vec![("{duration}", 1.0)],
        _ if text.strip_suffix('%').is_some_and(is_number) => vec![("{percent}", 1.0)],
        Token::Word(_)
            if is_number(text) && next.is_some_and(|unit| is_duration(&format!("{text} {}", unit.bare()))) =>
        {
            vec![("{duration}", 1.0), ("{int}", 0.5)]
        }
        _ if text.parse().is_ok_and(|number: u16| (101..600).contains(&number)) => {
            vec![("{int}", 1.0), ("status", 0.7)]
        }
        Token::Word(_) if is_number(text) => vec![("{int}", 1.0)],
        _ if semver::Version::parse(text.trim_start_matches('v')).is_ok() => vec![("{version}", 1.0)],
        Token::Word(_) if METHODS.contains(&text) => vec![("{method}", if text == "GET" { 0.3 } else { 1.0 })],
        Token::Word(_) if kinds::in_any_case(text).is_some() => {
            let is_named = matches!(next, Some(Token::Text(_)));
            vec![(
                "{object}",
                if is_named {
                    1.0
                } else if kinds::is_built_in(text) {
                    0.7
                } else {
                    0.2
                },
            )]
        }
        Token::Word(_) => Vec::new(),
        Token::Text(_) if text.starts_with(['.', '{']) && text.contains('.') => {
            vec![("{path}", 1.0), ("{string}", 1.0)]
        }
        Token::Text(_) if text.parse::<std::net::IpAddr>().is_ok() => vec![("address", 0.8), ("{string}", 1.0)],
        Token::Text(_) if is_like_a_node(text) => vec![("node", 0.7), ("backend", 0.5), ("{string}", 1.0)],
        Token::Text(_) if [".yaml", ".yml", ".pem"].iter().any(|end| text.ends_with(end)) => {
            vec![("file", 0.8), ("{string}", 1.0)]
        }
        Token::Text(_) | Token::Regex(_) => vec![("{string}", 1.0)],
    }
}

fn is_like_a_node(name: &str) -> bool {
    name.starts_with("worker") || name == "control-plane"
}

static SYNONYMS: LazyLock<Vec<Synonyms>> = LazyLock::new(|| {
    let term = |word: &str| if word.starts_with('{') { word.to_owned() } else { stems(word).collect() };
    let of_entry = |(theirs, ours): &(&'static str, &'static str)| {
        let ours: Vec<String> = ours.split(' ').map(term).collect();
        theirs.split(", ").map(move |expression| Synonyms { theirs: stems(expression).collect(), ours: ours.clone() })
    };
    THESAURUS.iter().flat_map(of_entry).collect()
});

/// The term of every word that negates.
pub(super) const NOT: &str = "not";
pub(super) const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const OF_SYNONYM: f64 = 0.8;
const OF_MISSPELLING: f64 = 0.85;
