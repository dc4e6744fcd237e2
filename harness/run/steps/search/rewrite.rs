//! Writes a user's line as a line of a given step, with the user's own values.
//!
//! It is an edit distance between the line's words and the step's phrase. The phrase is read piece by piece, and for
//! each number of the line's words that has been read so far, the cheapest few drafts are kept.

use strum::VariantNames;

use super::index::Index;
use super::quantity::Bound;
use super::query::{METHODS, NOT, Query, QueryWord, is_duration};
use super::tokens::{Token, is_among, is_filler, split, stems};
use crate::lab::topology::Variables;
use crate::net::client::FailureKind;
use crate::run::steps::phrase::{Part, negates};
use crate::run::steps::placeholder::Placeholder;
use crate::run::steps::{Step, kinds};

#[derive(Clone, Default)]
pub struct Draft {
    pub line: String,
    pub cost: f64,
    /// It leaves out or adds something that matters, so it may not be what the user meant.
    pub is_guess: bool,
    /// A bit for each word of the query that the draft has used.
    taken: u64,
    /// The last word of the phrase was also the last word of the line, so the value after it is surely this one.
    is_in_step: bool,
}

/// `may_guess` lets a quoted text go to a placeholder although the words before the two differ.
pub fn rewrite(step: &Step, query: &Query, index: &Index, may_guess: bool) -> Option<Draft> {
    let (_, example) = step.example.lines().next()?.split_once(' ')?;
    let values = step.grammar().parse(example).map(|parsed| parsed.values).unwrap_or_default();
    let pieces = pieces_of(&step.grammar().parts, &mut values.into_iter(), query);
    let writer = Writer { query, index, may_guess, counts_days: step.phrase.contains("{int} day") };
    let mut drafts = vec![Vec::new(); query.words.len() + 1];
    drafts[0].push(Draft::default());
    let draft = writer.skipping(writer.through(&pieces, drafts)).pop()?.into_iter().next()?;
    let leaves_out = query.words.iter().enumerate().any(|(at, word)| !word.is_filler && draft.is_free(at));
    Some(Draft { is_guess: draft.is_guess || leaves_out, ..draft })
}

enum Piece {
    /// With the space before it, if it has one.
    Word(&'static str),
    Value(&'static Placeholder),
    /// A value that only a small word announces, as in `( with {pattern})`. It is taken only right after that word.
    BareValue(&'static Placeholder),
    /// A string inside a placeholder, such as a node's name. It is taken only right after the words that announce it.
    Name,
    Kind {
        is_named: bool,
    },
    /// The `s` of a plural.
    Plural,
    /// What is written where the line has nothing for a placeholder or a choice.
    Default {
        text: String,
        cost: f64,
    },
    Either(Vec<Vec<Piece>>),
}

/// For each number of words read, the cheapest drafts in order. They differ in which of the later words they have used.
type Drafts = Vec<Vec<Draft>>;

struct Writer<'a> {
    query: &'a Query,
    index: &'a Index,
    may_guess: bool,
    /// The step's whole number is a number of days.
    counts_days: bool,
}

/// `example` has the values of the step's example.
fn pieces_of(parts: &[Part], example: &mut dyn Iterator<Item = Option<String>>, query: &Query) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for part in parts {
        match part {
            Part::Words(text) => pieces.extend(words(text)),
            Part::Value(placeholder) => pieces.push(of_value(placeholder, example.next().flatten())),
            Part::Choice(choices) => {
                let usual = example.next().flatten().filter(|usual| !negates(usual));
                let usual = usual.map(|text| vec![Piece::Default { text, cost: ADDED_WORD }]);
                // Of equally cheap ways the first wins.
                pieces
                    .push(Piece::Either(usual.into_iter().chain(choices.iter().map(|choice| words(choice))).collect()));
            }
            Part::Optional(inner) => match inner[..] {
                [Part::Words("s")] => pieces.push(Piece::Plural),
                [.., Part::Words(last)] if last.ends_with(':') => {
                    let inner = pieces_of(inner, example, query);
                    pieces.extend(inner.into_iter().filter(|_| query.ends_with_colon));
                }
                _ => pieces.push(of_optional(inner, example, query)),
            },
            Part::AnyOrder(each) => pieces.extend(each.iter().map(|inner| of_optional(inner, example, query))),
        }
    }
    pieces
}

fn of_optional(parts: &[Part], example: &mut dyn Iterator<Item = Option<String>>, query: &Query) -> Piece {
    let pieces = pieces_of(parts, example, query);
    match parts {
        [Part::Words(text), Part::Value(placeholder)] if is_filler(text.trim()) => {
            optional(words(text).into_iter().chain([Piece::BareValue(placeholder)]).collect())
        }
        _ => optional(pieces),
    }
}

fn optional(pieces: Vec<Piece>) -> Piece {
    Piece::Either(vec![Vec::new(), pieces])
}

fn words(text: &'static str) -> Vec<Piece> {
    let starts: Vec<usize> =
        [0].into_iter().chain(text.match_indices(' ').map(|(at, _)| at)).chain([text.len()]).collect();
    starts.windows(2).map(|span| Piece::Word(&text[span[0]..span[1]])).collect()
}

fn of_value(placeholder: &'static Placeholder, example: Option<String>) -> Piece {
    let with_name = |before| words(before).into_iter().chain([Piece::Name]).collect::<Vec<_>>();
    let default = |text: &str, cost| vec![Piece::Default { text: text.to_owned(), cost }];
    let mut ways = match placeholder.name {
        "client" => vec![
            default("an outside client", FILLER),
            words("an outside client"),
            words("a pod"),
            with_name("the node "),
            with_name("the machine "),
        ],
        "balancer" => {
            vec![words("the load balancer"), with_name("the ").into_iter().chain(words(" load balancer")).collect()]
        }
        "failure" => FailureKind::VARIANTS.iter().map(|failure| words(failure)).collect(),
        "object" => {
            let named = vec![Piece::Word("the "), Piece::Kind { is_named: true }, Piece::Word(" "), Piece::Name];
            let any = vec![Piece::Either(vec![words("a "), words("an ")]), Piece::Kind { is_named: false }];
            vec![vec![Piece::Either(vec![named, any]), optional(with_name(" in the namespace "))]]
        }
        _ => vec![vec![Piece::Value(placeholder)]],
    };
    let written = |value: String| if placeholder.is_quoted() { Token::Text(value).quoted() } else { value };
    // One name is enough to show where names go.
    let first = |names: String| names.split(',').next().unwrap_or_default().to_owned();
    let example = if placeholder.name == "names" { example.map(first) } else { example };
    ways.extend(example.map(|value| default(&written(value), VALUE)));
    Piece::Either(ways)
}

impl Writer<'_> {
    fn through(&self, pieces: &[Piece], drafts: Drafts) -> Drafts {
        pieces.iter().fold(drafts, |drafts, piece| {
            let mut next = vec![Vec::new(); drafts.len()];
            if let Piece::Either(ways) = piece {
                for (at, draft) in ways.iter().flat_map(|way| each(self.through(way, drafts.clone()))) {
                    keep(&mut next, at, draft);
                }
                return next;
            }
            for (at, draft) in each(self.skipping(drafts)) {
                for (read, longer) in self.ways_on(piece, at, &draft) {
                    keep(&mut next, at + read, longer);
                }
            }
            next
        })
    }

    /// With the drafts that pass over some of the line's next words.
    fn skipping(&self, mut drafts: Drafts) -> Drafts {
        for (at, word) in self.query.words.iter().enumerate() {
            for draft in drafts[at].clone() {
                let is_in_step = draft.is_in_step && word.is_filler;
                keep(&mut drafts, at + 1, Draft { is_in_step, cost: draft.cost + cost_of_skipping(word), ..draft });
            }
        }
        drafts
    }

    /// Each way to write the piece after the draft, with the number of the line's words that it reads.
    fn ways_on(&self, piece: &Piece, at: usize, draft: &Draft) -> Vec<(usize, Draft)> {
        let next = self.query.words.get(at).filter(|_| draft.is_free(at));
        let unchanged = |text: &str| vec![(0, Draft { is_in_step: draft.is_in_step, ..draft.with(text, 0.0) })];
        let read = |text: &str, cost: f64| (1, Draft { is_in_step: true, ..draft.with(text, cost).taking(at, 1) });
        match piece {
            Piece::Word(text) if !text.contains(char::is_alphanumeric) => unchanged(text),
            Piece::Word(text) => {
                let cost = next.and_then(|word| cost_of_reading(word, text));
                cost.map(|cost| read(text, cost)).into_iter().chain([(0, self.inserting(text, draft))]).collect()
            }
            Piece::Plural => unchanged(if draft.line.split(' ').rfind(|it| it.parse::<u32>().is_ok()) == Some("1") {
                ""
            } else {
                "s"
            }),
            Piece::Default { text, cost } => {
                vec![(0, Draft { is_guess: draft.is_guess || *cost > FILLER, ..draft.with(text, *cost) })]
            }
            Piece::Name => {
                let name = next
                    .filter(|word| draft.is_in_step && matches!(word.token, Token::Text(_)) && !word.token.is_url());
                name.map(|word| read(&word.token.quoted(), 0.0)).into_iter().collect()
            }
            Piece::Kind { is_named } => {
                let has_name = self.query.words.get(at + 1).is_some_and(|word| matches!(word.token, Token::Text(_)));
                let Some(word) = next.and_then(|word| word.token.word()).filter(|_| has_name == *is_named) else {
                    return Vec::new();
                };
                let is_custom = word.starts_with(char::is_uppercase) && draft.is_in_step && !is_filler(word);
                let kind = kinds::in_any_case(word).filter(|_| has_name).or(is_custom.then_some(word));
                kind.map(|kind| read(kind, if kind == word { 0.0 } else { 3.0 * FILLER })).into_iter().collect()
            }
            Piece::Value(placeholder) => self.values(placeholder, at, draft),
            Piece::BareValue(placeholder) => {
                let follows = draft.is_in_step && at > 0 && !draft.is_free(at - 1) && draft.is_free(at);
                let value =
                    self.value_at(placeholder, at, false).filter(|_| follows && self.fits(placeholder, at, draft));
                value.map(|(count, text)| (count, draft.with(&text, 0.0).taking(at, count))).into_iter().collect()
            }
            Piece::Either(_) => Vec::new(),
        }
    }

    /// A word of the phrase that the line lacks at this place.
    fn inserting(&self, text: &str, draft: &Draft) -> Draft {
        let word = text.trim_matches([' ', ',', ':']);
        if is_filler(word) {
            return Draft { is_in_step: draft.is_in_step, ..draft.with(text, FILLER) };
        }
        let mut free = self.query.words.iter().enumerate().filter(|(at, _)| draft.is_free(*at));
        match free.find(|(_, written)| cost_of_reading(written, word).is_some()) {
            Some((from, _)) => self.moving(draft.with(text, MOVE), from, 1),
            None if negates(word) => draft.guessing(text, NEGATION),
            // `renew` stands for `force a renewal`, and `"worker"` for `the node "worker"`.
            None if stems(word).all(|stem| self.query.sureness(&stem) > 0.0) => draft.with(text, 2.0 * FILLER),
            None => draft.guessing(text, ADDED_WORD),
        }
    }

    /// Uses words from another place of the line. Every draft pays for passing over them there, so that is given back.
    fn moving(&self, draft: Draft, from: usize, count: usize) -> Draft {
        let refund: f64 = self.query.words[from..from + count].iter().map(cost_of_skipping).sum();
        draft.with("", -refund).taking(from, count)
    }

    fn values(&self, placeholder: &Placeholder, at: usize, draft: &Draft) -> Vec<(usize, Draft)> {
        let is_text = placeholder.name != "url" && (placeholder.is_quoted() || placeholder.name == "pattern");
        let is_sure = draft.is_in_step || !is_text;
        let mut ways = Vec::new();
        if let Some((count, text)) = self.value_at(placeholder, at, draft.is_in_step)
            && draft.is_free(at)
            && self.fits(placeholder, at, draft)
            && (is_sure || self.may_guess)
        {
            let has_quotes = self.query.words[at].token.word().is_none() || !is_text;
            let longer = draft.with(&text, if has_quotes && is_sure { 0.0 } else { 2.0 * FILLER }).taking(at, count);
            // In `the body has content`, the last word need not be the text to look for.
            let is_guess = longer.is_guess || (!has_quotes && placeholder.name == "pattern");
            ways.push((count, Draft { is_guess, ..longer }));
        }
        // The line's only value of this kind, wherever it stands.
        let free = (0..self.query.words.len()).filter(|at| draft.is_free(*at));
        let all: Vec<_> = free.filter_map(|at| Some((at, self.value_at(placeholder, at, false)?))).collect();
        if let [(from, (count, text))] = &all[..]
            && (!is_text || self.may_guess)
            && self.fits(placeholder, *from, draft)
        {
            let longer = if is_text { draft.guessing(text, VALUE - 2.0 * FILLER) } else { draft.with(text, MOVE) };
            ways.push((0, self.moving(longer, *from, *count)));
        }
        ways
    }

    /// Whether a number of the line would keep its unit and its bound if it came next in the draft.
    fn fits(&self, placeholder: &Placeholder, at: usize, draft: &Draft) -> bool {
        if !matches!(placeholder.name, "int" | "percent" | "duration") {
            return true;
        }
        let words = &self.query.words;
        let unit = words.get(at + 1).filter(|_| words[at].sureness("{duration}") > 0.0).map(|unit| unit.token.bare());
        let has_its_unit = match unit {
            _ if placeholder.name != "int" => true,
            Some(unit) => self.counts_days && is_among(unit, "day days"),
            None => !self.counts_days && (!draft.line.ends_with("port ") || self.query.sureness("port") > 0.0),
        };
        let before: Vec<Token> = words[at.saturating_sub(3)..at].iter().map(|word| word.token.clone()).collect();
        has_its_unit && Bound::after(&before).is_none_or(|bound| bound.fits(Bound::after(&split(&draft.line))))
    }

    /// The value as the step would write it, and how many of the line's words it is.
    fn value_at(&self, placeholder: &Placeholder, at: usize, may_lack_quotes: bool) -> Option<(usize, String)> {
        let token = |offset: usize| self.query.words.get(at + offset).map(|word| &word.token);
        let (word, text) = (self.query.words.get(at)?, token(0)?.bare());
        let is_name = !word.is_filler
            && !is_among(text, "something anything nothing any some empty")
            && !stems(text).any(|stem| self.index.is_in_a_phrase(&stem) && token(1).is_some());
        let with_unit = token(1).map(|unit| format!("{text} {}", unit.bare())).filter(|both| is_duration(both));
        let (count, value) = match (placeholder.name, &word.token) {
            ("duration", _) if is_duration(text) => (1, text.to_owned()),
            ("duration", _) => (2, with_unit?),
            ("method", Token::Word(_)) => {
                (1, METHODS.iter().find(|method| method.eq_ignore_ascii_case(text))?.to_string())
            }
            ("int" | "percent" | "version", _) if word.sureness(&format!("{{{}}}", placeholder.name)) > 0.0 => {
                (1, text.to_owned())
            }
            ("url", token) if token.is_url() => (1, text.to_owned()),
            ("url", Token::Text(_)) if may_lack_quotes && !text.contains("://") && !text.starts_with('/') => {
                (1, format!("http://{text}"))
            }
            ("pattern", Token::Regex(_)) => return Some((1, text.to_owned())),
            ("int" | "percent" | "version" | "url" | "method", _) | (_, Token::Regex(_)) => return None,
            ("names", Token::Text(_))
                if token(1).and_then(Token::word) == Some("and") && matches!(token(2), Some(Token::Text(_))) =>
            {
                (3, format!("{text}, {}", token(2)?.bare()))
            }
            (_, Token::Text(_)) if may_lack_quotes || !word.token.is_url() => (1, text.to_owned()),
            (_, Token::Word(_)) if may_lack_quotes && is_name && word.terms.len() <= stems(text).count() => {
                (1, text.to_owned())
            }
            _ => return None,
        };
        let needs_quotes = placeholder.is_quoted() || placeholder.name == "pattern";
        let written = if needs_quotes { Token::Text(value.clone()).quoted() } else { value };
        let sample = Variables::sample().expand(&placeholder.value(&written)).ok()?;
        (placeholder.check)(&sample).ok().map(|()| (count, written))
    }
}

impl Draft {
    fn with(&self, text: &str, cost: f64) -> Self {
        Self { line: format!("{}{text}", self.line), cost: self.cost + cost, is_in_step: false, ..*self }
    }

    fn taking(self, from: usize, count: usize) -> Self {
        Self { taken: self.taken | (((1 << count) - 1) << from), ..self }
    }

    fn is_free(&self, at: usize) -> bool {
        self.taken & (1 << at) == 0
    }

    fn guessing(&self, text: &str, cost: f64) -> Self {
        Self { is_guess: true, ..self.with(text, cost) }
    }
}

fn cost_of_skipping(word: &QueryWord) -> f64 {
    match &word.token {
        _ if word.is_filler => FILLER,
        _ if word.sureness(NOT) > 0.0 => NEGATION,
        Token::Word(_) if !word.terms.iter().any(|(term, _)| term.starts_with('{')) => SKIPPED_WORD,
        _ => VALUE,
    }
}

/// `None` if the line's word does not mean the phrase's.
fn cost_of_reading(written: &QueryWord, wanted: &str) -> Option<f64> {
    let bare = |word: &str| word.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let is_same = bare(written.token.word()?) == bare(wanted);
    if negates(wanted) {
        return (written.sureness(NOT) > 0.0).then_some(if is_same { 0.0 } else { FILLER });
    }
    // `gone` has to do with `exists`, and means its opposite.
    if is_same || written.sureness(NOT) > 0.0 {
        return is_same.then_some(0.0);
    }
    // `HTTP-01` and `DNS-01` have numbers, which have no stem.
    let has_same_digits = written.token.bare().matches(char::is_numeric).eq(wanted.matches(char::is_numeric));
    let sure = stems(wanted).map(|stem| written.sureness(&stem)).reduce(f64::min).filter(|sure| *sure > 0.0)?;
    has_same_digits.then_some(FILLER + 1.0 - sure)
}

fn each(drafts: Drafts) -> impl Iterator<Item = (usize, Draft)> {
    drafts.into_iter().enumerate().flat_map(|(at, drafts)| drafts.into_iter().map(move |draft| (at, draft)))
}

/// Of two drafts that cost the same, the earlier one stays.
fn keep(drafts: &mut Drafts, at: usize, draft: Draft) {
    let kept = &mut drafts[at];
    let place = kept.partition_point(|other| other.cost <= draft.cost + 1e-9);
    let is_alike = |other: &Draft| other.taken >> at == draft.taken >> at;
    if !kept[..place].iter().any(is_alike) {
        kept.retain(|other| !is_alike(other));
        kept.insert(place, draft);
        kept.truncate(KEPT);
    }
}

const KEPT: usize = 4;
/// What it costs to add or to leave out each of these.
const FILLER: f64 = 0.1;
const ADDED_WORD: f64 = 0.8;
const SKIPPED_WORD: f64 = 1.0;
const VALUE: f64 = 1.5;
const NEGATION: f64 = 2.0;
/// What it costs to take a word from another place of the line.
const MOVE: f64 = 0.4;
