//! Ranks the steps and the topology's settings for a query.
//!
//! An entry's score has two factors: how much of the query the entry has, and how much of its phrase the query has.
//! In both, a term counts more the fewer entries have it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use strum::VariantNames;

use super::query::{NOT, Query, QueryWord};
use super::settings::Setting;
use super::tokens::{is_filler, stems};
use crate::net::client::FailureKind;
use crate::run::quoted::QUOTED;
use crate::run::steps::Step;
use crate::run::steps::phrase::{Part, negates};

pub struct Index {
    entries: Vec<Entry>,
    rarity: HashMap<String, f64>,
    /// The words of the phrases and their stems, each with its stem.
    phrase_words: BTreeMap<String, String>,
    phrase_terms: BTreeSet<String>,
}

pub struct Found<'a> {
    /// For a setting, the step that changes settings.
    pub step: &'a Step,
    pub setting: Option<&'a Setting>,
    /// From 0 to 1.
    pub(super) score: f64,
    /// How much of the query it has, from 0 to 1.
    recall: f64,
}

#[derive(Default)]
struct Entry {
    step: usize,
    setting: Option<Setting>,
    /// Each term, with the weight of the best place in which it stands.
    terms: HashMap<String, f64>,
    /// The parts that every line of the step has.
    required: Vec<Ways>,
    /// The parts within each optional part.
    optional: Vec<Vec<Ways>>,
}

/// The terms of each way to write one part of a phrase.
type Ways = Vec<Vec<String>>;

impl Index {
    pub fn new(steps: &[Step]) -> Self {
        let mut entries: Vec<Entry> = steps.iter().enumerate().map(|(at, step)| Entry::of_step(at, step)).collect();
        let in_phrases = entries.iter().flat_map(|entry| &entry.terms).filter(|(_, weight)| **weight >= OPTIONAL);
        let phrase_terms = in_phrases.map(|(term, _)| term.clone()).collect();
        if let Some(at) = steps.iter().position(|step| step.phrase == "the topology has the settings:") {
            entries.extend(Setting::all().into_iter().map(|setting| Entry::of_setting(at, setting)));
        }
        let mut rarity = HashMap::<String, f64>::new();
        for (term, weight) in entries.iter().flat_map(|entry| &entry.terms) {
            *rarity.entry(term.clone()).or_default() += weight;
        }
        let total: f64 = entries.iter().map(|_| 1.0).sum();
        rarity.values_mut().for_each(|count| *count = (1.0 + total / (*count + 2.0)).ln());
        let words = steps.iter().flat_map(|step| step.phrase.split(|letter: char| !letter.is_alphabetic()));
        let with_stems = words.filter_map(|word| Some((word.to_lowercase(), stems(word).next()?)));
        let phrase_words = with_stems.flat_map(|(word, stem)| [(word, stem.clone()), (stem.clone(), stem)]).collect();
        Self { entries, rarity, phrase_words, phrase_terms }
    }

    /// What `lblab steps WORD…` lists: all that has about as much of the query as the best entry has.
    /// A setting that the query names comes first.
    pub fn search<'a>(&'a self, steps: &'a [Step], query: &Query) -> Vec<Found<'a>> {
        let mut found = self.ranked(steps, query);
        let best = found.iter().map(|one| one.recall).fold(0.0, f64::max);
        found.retain(|one| one.recall >= 0.6 * best && !one.setting.is_some_and(|setting| setting.is_named(query)));
        let named = self.entries.iter().filter_map(|entry| {
            let setting = entry.setting.as_ref().filter(|setting| setting.is_named(query))?;
            Some(Found { step: &steps[entry.step], setting: Some(setting), score: 1.0, recall: 1.0 })
        });
        named.chain(found).collect()
    }

    /// The best comes first. An entry that has nothing of the query is left out.
    pub(super) fn ranked<'a>(&'a self, steps: &'a [Step], query: &Query) -> Vec<Found<'a>> {
        let whole: f64 = query.meaningful().map(|word| self.worth(word, |_| Some(1.0)).max(UNKNOWN_WORD)).sum();
        let rate = |entry: &'a Entry| {
            let had: f64 = query.meaningful().map(|word| self.worth(word, |term| entry.terms.get(term).copied())).sum();
            (had > 0.0).then(|| {
                let recall = had / whole;
                let score = entry.likelihood(query) * recall * (0.35 + 0.65 * self.precision(entry, query));
                Found { step: &steps[entry.step], setting: entry.setting.as_ref(), score, recall }
            })
        };
        let mut found: Vec<Found> = self.entries.iter().filter_map(rate).collect();
        found.sort_by(|one, other| other.score.total_cmp(&one.score));
        found
    }

    pub(super) fn has(&self, term: &str) -> bool {
        self.rarity.contains_key(term)
    }

    pub(super) fn is_in_a_phrase(&self, term: &str) -> bool {
        self.phrase_terms.contains(term)
    }

    /// For a word that no entry has, the stem of a phrase's word that is spelt nearly so.
    pub(super) fn respelt(&self, word: &str, stem: &str) -> Option<String> {
        let (word, most) = (word.to_lowercase(), if word.len() < 9 { 1 } else { 2 });
        if self.rarity.contains_key(stem) || !(5..=24).contains(&word.len()) {
            return None;
        }
        let similar = self.phrase_words.iter().filter(|(known, _)| known.len().abs_diff(word.len()) <= most);
        // `unannounced` is no misspelling of `announced`.
        let similar = similar.filter(|(known, _)| word.strip_prefix("un") != Some(known.as_str()));
        let distances = similar.map(|(known, stem)| (strsim::osa_distance(&word, known), stem));
        distances.min().filter(|(distance, _)| *distance <= most).map(|(_, stem)| stem.clone())
    }

    /// What a word of the query adds to an entry that has its terms with these weights.
    fn worth(&self, word: &QueryWord, weight: impl Fn(&str) -> Option<f64>) -> f64 {
        let worth = |(term, sure): &(String, f64)| Some(sure * self.rarity.get(term)? * weight(term)?);
        word.terms.iter().filter_map(worth).fold(0.0, f64::max)
    }

    fn precision(&self, entry: &Entry, query: &Query) -> f64 {
        let of_way = |terms: &Vec<String>| {
            let each = terms.iter().map(|term| (self.rarity[term] * query.sureness(term), self.rarity[term]));
            each.fold((0.0, 0.0), add)
        };
        // Of the ways to write a part, the one counts that gains the most and lacks the least.
        let gain = |(had, whole): &(f64, f64)| 3.0 * had - whole;
        let best_way = |ways: &Ways| ways.iter().map(of_way).max_by(|a, b| gain(a).total_cmp(&gain(b)));
        // A line that makes no choice between two ways, such as HTTP-01 and DNS-01, may well mean the step.
        let of_part = |ways: &Ways| {
            best_way(ways).map(|(had, whole)| (had, if ways.len() == 2 && had <= 0.0 { 0.3 * whole } else { whole }))
        };
        let of_parts = |parts: &Vec<Ways>| parts.iter().filter_map(of_part).fold((0.0, 0.0), add);
        let is_meant = |(had, whole): &(f64, f64)| *had > 0.75 * whole;
        let (had, whole) = entry.optional.iter().map(of_parts).filter(is_meant).fold(of_parts(&entry.required), add);
        if whole > 0.0 { had / whole } else { 0.0 }
    }
}

impl Entry {
    fn of_step(at: usize, step: &Step) -> Self {
        let mut entry = Self { step: at, ..Self::default() };
        entry.required = entry.add_parts(&step.grammar().parts, 1.0);
        entry.add(terms_of(step.topic), TOPIC);
        entry.add(terms_of(&QUOTED.replace_all(step.example.split_once(' ').unwrap_or_default().1, " ")), MEANING);
        entry.add(terms_of(step.meaning), MEANING);
        entry
    }

    /// From 0 to 1, and less than 1 for what speaks against the entry whatever words it shares with the query.
    fn likelihood(&self, query: &Query) -> f64 {
        let (requires, says) =
            (|term: &str| self.terms.get(term) >= Some(&1.0), |term: &str| query.sureness(term) > 0.0);
        let lacks_number = ["{int}", "{percent}", "{version}"].iter().any(|number| requires(number) && !says(number));
        let doubts = [(self.setting.is_some(), 0.9), (lacks_number, 0.8)];
        doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
    }

    fn of_setting(step: usize, setting: Setting) -> Self {
        let (mut entry, (mut key, parents)) = (Self { step, ..Self::default() }, setting.stems());
        key.retain(|stem| !is_filler(stem));
        entry.require(vec![key]);
        // `ingress.replicas` is no answer to a line about a Deployment's replicas.
        entry.require(vec![parents.iter().take(1).cloned().collect()]);
        entry.add(parents, OPTIONAL);
        entry.add(setting.choices.iter().flat_map(|choice| terms_of(choice)).collect(), OPTIONAL);
        entry.add(terms_of(&setting.meaning), MEANING);
        entry.add(terms_of("topology settings"), MEANING);
        entry.add(setting.is_number.then(|| "{int}".to_owned()).into_iter().collect(), OPTIONAL);
        Self { setting: Some(setting), ..entry }
    }

    /// Answers with the parts that are not optional.
    fn add_parts(&mut self, parts: &[Part], weight: f64) -> Vec<Ways> {
        let mut required: Vec<Ways> = Vec::new();
        for part in parts {
            match part {
                Part::Words(words) => required.push(vec![terms_of(words)]),
                Part::Choice(choices) => required.push(choices.iter().map(|words| terms_of(words)).collect()),
                Part::Value(placeholder) => required.push(ways_of(placeholder.name)),
                Part::Optional(parts) => self.add_optional(parts),
                Part::AnyOrder(each) => each.iter().for_each(|parts| self.add_optional(parts)),
            }
        }
        self.add(required.concat().concat(), weight);
        required
    }

    /// A value alone, as in `( for {duration})`, does not show that a line means this step.
    fn add_optional(&mut self, parts: &[Part]) {
        let parts = self.add_parts(parts, OPTIONAL);
        let has_words = parts.iter().flatten().flatten().any(|term| !term.starts_with('{') && term != "within");
        self.optional.extend(has_words.then_some(parts));
    }

    fn require(&mut self, ways: Ways) {
        self.add(ways.concat(), 1.0);
        self.required.push(ways);
    }

    fn add(&mut self, terms: Vec<String>, weight: f64) {
        for term in terms {
            let known = self.terms.entry(term).or_default();
            *known = known.max(weight);
        }
    }
}

fn terms_of(text: &str) -> Vec<String> {
    let term = |word: &str| if negates(word) { vec![NOT.to_owned()] } else { stems(word).collect() };
    text.split_whitespace().filter(|word| !is_filler(word) && *word != "s").flat_map(term).collect()
}

/// The terms of each way to write a placeholder.
fn ways_of(placeholder: &str) -> Ways {
    let one = |term: &str| vec![vec![term.to_owned()]];
    match placeholder {
        // Testers mostly say "I", which is no term.
        "client" => ["", "outside client", "pod"].map(terms_of).into(),
        "balancer" => ["load balancer"].map(terms_of).into(),
        // The `no` of `no DNS answer` makes no negative of its step.
        "failure" => FailureKind::VARIANTS.iter().map(|failure| terms_of(failure.trim_start_matches("no "))).collect(),
        "object" => vec![vec!["{object}".to_owned(), "{string}".to_owned()], vec!["{object}".to_owned()]],
        "int" | "percent" | "duration" | "version" | "url" | "method" | "path" => one(&format!("{{{placeholder}}}")),
        _ => one("{string}"),
    }
}

fn add(sum: (f64, f64), more: (f64, f64)) -> (f64, f64) {
    (sum.0 + more.0, sum.1 + more.1)
}

/// The weights of the places in which a term can stand. A part that every line of the step has weighs 1.
const OPTIONAL: f64 = 0.8;
const TOPIC: f64 = 0.6;
const MEANING: f64 = 0.35;
/// What a word that no entry has takes from every score.
const UNKNOWN_WORD: f64 = 2.0;
