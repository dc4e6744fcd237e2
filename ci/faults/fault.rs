//! Draws a seed's faults.

use std::fmt;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::edit::{Action, Edit};
use crate::stack::{Part, Stack};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub seed: u64,
    /// Counted from 1.
    pub number: usize,
    pub stack: String,
    pub part: Part,
    pub edit: Edit,
    /// The object after the edit, with its `${lab.…}` variables.
    pub object: Value,
}

/// The stacks take turns. The part, the action and the place are left to chance, and no two faults share all four.
pub fn draw(stacks: &[Stack], seed: u64, count: usize) -> Result<Vec<Fault>> {
    let (mut rng, mut faults) = (Rng::with_seed(seed), Vec::<Fault>::new());
    for (number, stack) in (1..=count).zip(stacks.iter().cycle()) {
        let mut attempt = |part: Part, rng: &mut Rng| {
            let action = rng.choice(ACTIONS)?;
            let mut edits = Vec::new();
            for sound in stack.objects.iter().filter(|object| Part::of(object) == Some(part)) {
                for root in part.roots() {
                    edits.extend(Edit::all(action, sound, root, rng).into_iter().map(|edit| (sound, edit)));
                }
            }
            let (sound, edit) = rng.choice(edits)?;
            let object = edit.applied_to(sound);
            let fault = Fault { seed, number, stack: stack.name.to_owned(), part, edit, object };
            faults.iter().all(|earlier| !earlier.is_like(&fault)).then(|| faults.push(fault))
        };
        let part = rng.choice(Part::ALL).expect("there are parts");
        (0..ATTEMPTS)
            .find_map(|_| attempt(part, &mut rng))
            .with_context(|| format!("the seed has only {} different faults; use a second seed", number - 1))?;
    }
    Ok(faults)
}

impl Fault {
    pub fn id(&self) -> String {
        format!("{}-{}", self.seed, self.number)
    }

    fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.stack, self.kind(), self.edit.action, &self.edit.path)
            == (&other.stack, other.kind(), other.edit.action, &other.edit.path)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}, {} {}", self.id(), self.stack, self.kind(), self.edit)
    }
}

/// A misspelt key is drawn least, since the API server refuses nearly every one.
const ACTIONS: [Action; 12] = {
    use Action::{ChangeNumber, Drop, FlipSwitch, MisspellKey, MisspellValue as Misspell};
    [
        Drop,
        Drop,
        Drop,
        Misspell,
        Misspell,
        Misspell,
        Misspell,
        Misspell,
        MisspellKey,
        ChangeNumber,
        ChangeNumber,
        FlipSwitch,
    ]
};
const ATTEMPTS: usize = 500;

#[cfg(test)]
mod tests {
    use super::*;

    /// A renamed key, or a missing item, counts as one place.
    fn places_that_differ(sound: &Value, edited: &Value) -> usize {
        match (sound, edited) {
            (Value::Object(sound), Value::Object(edited)) => {
                let within = |(key, value)| edited.get::<String>(key).map_or(1, |now| places_that_differ(value, now));
                sound.iter().map(within).sum::<usize>() + edited.len().saturating_sub(sound.len())
            }
            (Value::Array(sound), Value::Array(edited)) if sound.len() == edited.len() => {
                sound.iter().zip(edited).map(|(sound, edited)| places_that_differ(sound, edited)).sum()
            }
            (Value::Array(sound), Value::Array(edited)) => {
                let lacking = |one: &[Value], other: &[Value]| one.iter().filter(|item| !other.contains(item)).count();
                lacking(sound, edited) + lacking(edited, sound)
            }
            _ => usize::from(sound != edited),
        }
    }

    #[test]
    fn a_seed_gives_the_same_faults_whatever_the_count() {
        let stacks = Stack::all().unwrap();
        assert_eq!(draw(&stacks, 7, 50).unwrap()[..20], draw(&stacks, 7, 20).unwrap());
        let edits = |seed| draw(&stacks, seed, 20).unwrap().into_iter().map(|fault| fault.edit).collect::<Vec<_>>();
        assert_ne!(edits(7), edits(8));
    }

    #[test]
    fn each_fault_is_new_and_differs_from_its_stack_in_one_place() {
        let stacks = Stack::all().unwrap();
        for seed in 0..5 {
            let faults = draw(&stacks, seed, 120).unwrap();
            for (at, fault) in faults.iter().enumerate() {
                let stack = stacks.iter().find(|stack| stack.name == fault.stack).unwrap();
                let sound = stack.objects.iter().find(|object| object["kind"] == fault.kind()).unwrap();
                assert_eq!(places_that_differ(sound, &fault.object), 1, "{fault}");
                assert!(!faults[..at].iter().any(|earlier| earlier.is_like(fault)), "{fault}");
            }
            assert!(Part::ALL.iter().all(|part| faults.iter().any(|fault| fault.part == *part)));
            assert!(ACTIONS.iter().all(|action| faults.iter().any(|fault| fault.edit.action == *action)));
        }
    }

    #[test]
    fn a_count_beyond_the_possible_edits_is_an_error() {
        let error = draw(&Stack::all().unwrap(), 1, 5000).unwrap_err();
        assert!(error.to_string().contains("use a second seed"), "{error}");
    }
}
