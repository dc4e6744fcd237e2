//! What lint says of a line that no step reads.

use anyhow::{Error, anyhow};
use gherkin::StepType;

use super::index::Found;
use super::query::Query;
use super::rewrite::rewrite;
use super::suggestion::{Suggestion, TO_ADAPT, is_line_of};
use crate::run::steps::{Role, Vocabulary};

pub const WAITING: &str = "no step only waits, because each assertion waits by itself until it is true. To set a \
    deadline, end the assertion with `within 10s`. To watch for a time, end a negative with `for 10s`";

/// Adds a hint to the error of a line that the vocabulary could not parse.
pub fn with_hint(vocabulary: &Vocabulary, line: &str, keyword: Option<StepType>, error: Error) -> Error {
    let hint =
        if vocabulary.reads(line) { correction(vocabulary, line) } else { Some(hint(vocabulary, line, keyword)) };
    match hint {
        Some(hint) => anyhow!("{error:#}\n  hint: {hint}"),
        None => error,
    }
}

/// Lines that can be pasted, or the plain statement that no step fits.
fn hint(vocabulary: &Vocabulary, line: &str, keyword: Option<StepType>) -> String {
    let query = Query::new(line, vocabulary.index());
    let says_should = query.words.iter().any(|word| matches!(word.token.word(), Some("should" | "must")));
    let keyword = if says_should || query.is_about_waiting() { Some(StepType::Then) } else { keyword };
    let found = candidates(vocabulary, &query, keyword);
    if let Some(corrected) = corrected(vocabulary, &query, &found, keyword) {
        return corrected;
    }
    if let Some(limited) = time_limit(vocabulary, &query) {
        return limited;
    }
    let fits = if query.is_on_topic(vocabulary.index()) { FITS } else { 2.0 * FITS };
    let best = found.first().map_or(0.0, |best| best.score);
    let near = found.iter().take_while(|one| one.score >= fits.max(NEAR * best));
    let agreeing: Vec<(f64, String)> =
        near.filter_map(|one| Some((one.score, example(vocabulary, &query, one, one.score >= SAME * best)?))).collect();
    let close = agreeing.iter().take_while(|(score, _)| *score >= CLOSE * agreeing[0].0).take(3);
    let examples: String = close.map(|(_, example)| indented(example)).collect();
    let waits_for_something = query.meaningful().skip(1).any(|word| word.sureness("{duration}") <= 0.0);
    match (query.is_about_waiting(), examples.is_empty()) {
        (true, false) if waits_for_something => format!("{WAITING}. The closest assertions are:{examples}"),
        (true, _) => WAITING.to_owned(),
        (false, true) if best >= fits => format!(
            "no step says this. The closest step says the opposite or another thing: `{}`. \
             `lblab steps WORD` finds more",
            found[0].step.phrase
        ),
        (false, true) => {
            "no step comes close. `lblab steps WORD` searches the steps, and `lblab steps` lists all".to_owned()
        }
        (false, false) => format!("the closest steps are below; `lblab steps WORD` finds more{examples}"),
    }
}

/// For a line that a step reads but whose value is no good, if a small change makes it right.
fn correction(vocabulary: &Vocabulary, line: &str) -> Option<String> {
    let query = Query::new(line, vocabulary.index());
    corrected(vocabulary, &query, &candidates(vocabulary, &query, None), None)
}

fn candidates<'a>(vocabulary: &'a Vocabulary, query: &Query, keyword: Option<StepType>) -> Vec<Found<'a>> {
    let mut found = vocabulary.index().ranked(&vocabulary.steps, query);
    for one in &mut found {
        one.score *= fitness(one, keyword);
    }
    found.sort_by(|one, other| other.score.total_cmp(&one.score));
    found.truncate(8);
    found
}

/// How well the step's role goes with the line's keyword, from 0 to 1.
fn fitness(found: &Found, keyword: Option<StepType>) -> f64 {
    match (keyword, found.step.role) {
        (None, _) | (_, Role::Own) | (Some(StepType::Then), Role::Assertion) => 1.0,
        // A deadline is a part of the request.
        (Some(StepType::Then), Role::Request) => 0.6,
        (Some(StepType::Then), _) => 0.45,
        (Some(StepType::When), _) if found.setting.is_some() => 0.6,
        (Some(StepType::When), Role::Assertion) => 0.5,
        (Some(StepType::Given), Role::Assertion | Role::Request) => 0.65,
        (Some(StepType::When), Role::Preparation) => 0.85,
        _ => 1.0,
    }
}

/// The line as a step would say it, if that needs only a small change that keeps its meaning.
fn corrected(vocabulary: &Vocabulary, query: &Query, found: &[Found], keyword: Option<StepType>) -> Option<String> {
    let least = CLOSE * found.first().filter(|_| !query.is_converted)?.score;
    let is_fit = |one: &&Found| one.setting.is_none() && one.score >= least && fitness(one, keyword) >= 0.8;
    let rewritten = |one: &Found<'_>| rewrite(one.step, query, vocabulary.index(), true);
    let drafts = found.iter().filter(is_fit).filter_map(|one| Some((one.step, rewritten(one)?)));
    let small = drafts.filter(|(_, draft)| !draft.is_guess && draft.cost <= SMALL_CHANGE);
    let sure = small.filter_map(|(step, draft)| {
        let suggestion = Suggestion::agreeing(vocabulary, step, &draft.line, query)?;
        suggestion.is_just(&draft.line).then_some((draft.cost, suggestion))
    });
    let (_, suggestion) = sure.min_by(|(one, _), (other, _)| one.total_cmp(other))?;
    Some(format!("did you mean this?{}", indented(&suggestion.to_string())))
}

/// For a line that says how fast a request is.
fn time_limit(vocabulary: &Vocabulary, query: &Query) -> Option<String> {
    let line = format!("an outside client requests \"http://shop/\" with a time limit of {}", query.time_limit()?);
    let request = Suggestion::agreeing(vocabulary, vocabulary.parse(&line).ok()?.0, &line, query)?;
    let steps = indented(&format!("{request}\nThen the request succeeds"));
    Some(format!(
        "no assertion says that a request is fast. Give the request a time limit, and assert its success:{steps}"
    ))
}

/// `None` if the step can only say the opposite of the query.
fn example(vocabulary: &Vocabulary, query: &Query, found: &Found, is_best: bool) -> Option<String> {
    if let Some(setting) = found.setting {
        let remark = setting.value_in(query).map_or_else(|| format!("{TO_ADAPT}the value"), |_| String::new());
        return Some(setting.example(query) + &remark);
    }
    let draft = rewrite(found.step, query, vocabulary.index(), is_best).map(|draft| draft.line);
    let (_, usual) = found.step.example.lines().next()?.split_once(' ')?;
    let line = draft.as_deref().filter(|line| is_line_of(vocabulary, found.step, line)).unwrap_or(usual);
    Suggestion::agreeing(vocabulary, found.step, line, query).map(|suggestion| suggestion.to_string())
}

fn indented(example: &str) -> String {
    example.lines().flat_map(|line| ["\n    ", line]).collect()
}

/// A step is shown if its score is at least `FITS`, and at least this share of the best score.
const CLOSE: f64 = 0.65;
const FITS: f64 = 0.15;
/// Where the best steps say the opposite, a step that is shown still has this share of their score.
const NEAR: f64 = 0.45;
/// A step with this share of the best score gets the line's texts even where their places are a guess.
const SAME: f64 = 0.999;
/// The cost of about two other words for the same things.
const SMALL_CHANGE: f64 = 0.9;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    thread_local!(static VOCABULARY: Vocabulary = Vocabulary::with(Vec::new()));

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn whatever_a_line_holds_a_step_reads_each_suggestion(
            (step, place) in (any::<prop::sample::Index>(), any::<prop::sample::Index>()),
            junk in r#"["'/\\:é0-9a-z ${}%]{0,8}"#,
        ) {
            let unread = VOCABULARY.with(|vocabulary| {
                let example = step.get(&vocabulary.steps).example.lines().next().unwrap();
                let mut words: Vec<&str> = example.split(' ').skip(1).collect();
                let at = place.index(words.len());
                words[at] = &junk;
                let hint = hint(vocabulary, &words.join(" "), None);
                let lines = hint.lines().filter_map(|line| line.strip_prefix("    ")?.split_once(' '));
                let mut suggestions = lines.filter(|(keyword, _)| !keyword.is_empty()).map(|(_, line)| line);
                suggestions.find(|line| vocabulary.parse(line).is_err()).map(str::to_owned)
            });
            prop_assert_eq!(unread, None);
        }
    }
}
