//! Which scenarios of a feature run on one install, and in which order. No I/O.
//!
//! A step is allowed by name. Any other step, such as one that reads a log or a balancer's records, could pass on what
//! an earlier scenario has left. Its scenario gets an install of its own.

use super::Case;
use crate::run::steps::{Needs, Role, Step};

/// The feature's author says with it that the application does not remember requests.
pub const TAG: &str = "shared-install";

/// How a scenario can run on the install of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Sharing {
    /// The lines of the background's steps in the file.
    pub background: Vec<usize>,
    /// How many of those steps make the install. The others observe, and run in each scenario.
    pub setup: usize,
    pub effect: Effect,
}

/// What a scenario does to the install. Scenarios run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Observes,
    /// cert-manager does the same by itself, so the install is still the one that the background describes.
    Renews,
    /// No scenario may follow.
    Changes,
}

impl Sharing {
    /// `steps` are all of the scenario's, with those of the background in front.
    pub fn of(steps: &[&Step], background: Vec<usize>, is_alone: bool) -> Option<Self> {
        let is_setup = |step: &&&Step| step.role == Role::Change && !step.is_disruptive && !is_renewal(step);
        let (shared, own) = steps.split_at_checked(background.len())?;
        let setup = shared.iter().take_while(is_setup).count();
        // Without an assertion at its end, the background does not say when the install is ready.
        let waits = shared[setup..].last().is_some_and(|step| step.role == Role::Assertion);
        if setup == 0 || !waits || !shared[setup..].iter().all(|step| observes(step)) {
            return None;
        }
        let effects: Vec<Effect> = own.iter().map(|step| effect_of(step)).collect::<Option<_>>()?;
        let effect = if is_alone { Effect::Changes } else { effects.into_iter().max()? };
        Some(Self { background, setup, effect })
    }
}

/// Divides the cases, by their places, into the sequences that run on one install each.
pub fn sequences(cases: &[Case]) -> Vec<Vec<usize>> {
    let mut sequences: Vec<Vec<usize>> = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let has_room = |sequence: &&mut Vec<usize>| sequence.iter().all(|other| can_share(&cases[*other], case));
        match case.sharing.as_ref().and_then(|_| sequences.iter_mut().find(has_room)) {
            Some(sequence) => sequence.push(index),
            None => sequences.push(vec![index]),
        }
    }
    for sequence in &mut sequences {
        sequence.sort_by_key(|index| cases[*index].sharing.as_ref().map(|sharing| sharing.effect));
    }
    sequences
}

fn can_share(one: &Case, other: &Case) -> bool {
    let Some((first, second)) = one.sharing.as_ref().zip(other.sharing.as_ref()) else { return false };
    (&one.file, &first.background, one.echo) == (&other.file, &second.background, other.echo)
        && first.effect.min(second.effect) != Effect::Changes
}

fn effect_of(step: &Step) -> Option<Effect> {
    match step.role {
        _ if observes(step) => Some(Effect::Observes),
        _ if is_renewal(step) => Some(Effect::Renews),
        Role::Change if matches!(step.needs, Needs::Balancer | Needs::Deployment) => Some(Effect::Changes),
        _ => None,
    }
}

fn observes(step: &Step) -> bool {
    OBSERVATIONS.iter().any(|start| step.phrase.starts_with(start))
}

fn is_renewal(step: &Step) -> bool {
    step.phrase.starts_with(RENEWAL)
}

/// The starts of the phrases whose steps judge only a Certificate as it is now, or requests of their own scenario.
/// The timeout that a step sets ends with its scenario.
const OBSERVATIONS: [&str; 17] = [
    "the certificate for {name} is [issued|renewed]",
    "{client} gets {name} over HTTPS",
    "{client} notes the usual answer of",
    "{client} requests {url}",
    "{client} starts steady traffic to",
    "every wait gives up after",
    "no steady request has failed",
    "the client [is|is not] seen with",
    "the request [is|is not] redirected",
    "the request is redirected",
    "the request [succeeds|",
    "the response body",
    "the response header",
    "the response status",
    "the served certificate [is|is not] the",
    "the served certificate [is|is not] valid",
    "the served certificate [covers|",
];
const RENEWAL: &str = "I force a renewal of";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::steps::Vocabulary;
    use crate::run::suite::load;

    const BACKGROUND: &str = r#"Given the "hetzner/plain" topology
        And I request a certificate for "shop" over HTTP-01
        And the certificate for "shop" is issued"#;
    const OBSERVES: &str = r#"Then an outside client gets "shop" over HTTPS"#;
    const RENEWS: &str = r#"When I force a renewal of the certificate for "shop""#;
    const CHANGES: &str = r#"When I delete the Secret "shop""#;

    /// Each scenario has that step, and then one that observes.
    fn sequences_of(tags: &str, background: &str, steps: &[&str]) -> Vec<Vec<usize>> {
        let scenarios: Vec<String> = steps.iter().map(|step| format!("Scenario: A\n{step}\n{OBSERVES}\n")).collect();
        let folder = tempfile::tempdir().unwrap();
        let feature = format!("{tags}\nFeature: F\nBackground:\n{background}\n{}", scenarios.concat());
        for name in ["a.feature", "b.feature"] {
            std::fs::write(folder.path().join(name), &feature).unwrap();
        }
        let mut found = sequences(&load(&[folder.path().to_owned()], &Vocabulary::with(Vec::new())).unwrap());
        // Those of the second file. A sequence across the files would stay.
        found.retain(|sequence| sequence.iter().any(|index| *index < steps.len()));
        found
    }

    #[test]
    fn observers_go_first_and_nothing_follows_a_change() {
        let found = sequences_of("@shared-install", BACKGROUND, &[CHANGES, RENEWS, OBSERVES, CHANGES, OBSERVES]);
        assert_eq!(found, [vec![2, 4, 1, 0], vec![3]]);
    }

    #[test]
    fn a_step_that_could_see_an_earlier_scenario_gets_its_own_install() {
        for step in [
            r#"Then the ingress logs "GET /""#,
            r#"Then the Certificate "shop" has "2" at ".status.revision""#,
            "Then the load balancer sends no PROXY header on its connections",
            "Then an Order never appears",
            "Then the step 'the request succeeds' fails with \"status\"",
            "Given clients do not verify certificates",
            "Given the ingress Service has the annotations:\n| a.test/b | c |",
        ] {
            assert_eq!(sequences_of("@shared-install", BACKGROUND, &[OBSERVES, step]), [[0], [1]], "{step}");
        }
    }

    #[test]
    fn it_takes_the_tag_and_a_background_that_installs_and_then_waits() {
        let both = [OBSERVES; 2];
        assert_eq!(sequences_of("", BACKGROUND, &both), [[0], [1]]);
        assert_eq!(sequences_of("@shared-install @serial", BACKGROUND, &both), [[0], [1]]);
        for more in [RENEWS, CHANGES, "And clients do not verify certificates"] {
            let background = format!("{BACKGROUND}\n{more}\n{OBSERVES}");
            assert_eq!(sequences_of("@shared-install", &background, &both), [[0], [1]], "{more}");
        }
        assert_eq!(sequences_of("@shared-install", BACKGROUND.rsplit_once('\n').unwrap().0, &both), [[0], [1]]);
    }

    #[test]
    fn each_allowed_phrase_is_of_one_step() {
        let steps = Vocabulary::with(Vec::new()).steps;
        for start in OBSERVATIONS.into_iter().chain([RENEWAL]) {
            assert_eq!(steps.iter().filter(|step| step.phrase.starts_with(start)).count(), 1, "{start}");
        }
    }
}
