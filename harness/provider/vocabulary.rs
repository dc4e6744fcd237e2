//! The annotations that a provider has, and those that only look like them.

use super::{Code, Finding};
use crate::support::nearest;

/// The lists hold what follows the prefix, separated by white space; `{N}` is a port.
pub struct Vocabulary {
    pub prefix: &'static str,
    /// What, after the prefix, marks an annotation as this provider's.
    pub markers: &'static [&'static str],
    pub simulated: &'static str,
    /// Names, sizes and places: nothing that a packet would notice.
    pub harmless: &'static str,
    /// These change the data path on the real cloud and not here, so using one raises a warning.
    pub not_simulated: &'static str,
    /// Whole keys that it reads although they lack its prefix.
    pub borrowed: &'static [&'static str],
    /// Common mistakes whose nearest name is not the one that was meant, each with that one.
    pub mistaken: &'static [(&'static str, &'static str)],
}

impl Vocabulary {
    pub fn owns(&self, key: &str) -> bool {
        key.strip_prefix(self.prefix).is_some_and(|rest| self.markers.iter().any(|marker| rest.starts_with(marker)))
    }

    /// A finding for a key that this provider does not know, but which is or looks like its own.
    pub fn misspelling(&self, key: &str) -> Option<Finding> {
        let (general, port) = generalise(key);
        let whole = |name: &str| format!("{}{name}", self.prefix);
        let known: Vec<String> = self.names().map(whole).collect();
        if known.contains(&general) {
            return None;
        }
        let distance = |known: &&String| strsim::damerau_levenshtein(&general, known);
        let common = self.mistaken.iter().find(|(mistake, _)| whole(mistake) == key).map(|(_, meant)| whole(meant));
        let close = known
            .iter()
            .filter(|known| known.len().abs_diff(general.len()) <= 3)
            .min_by_key(distance)
            .filter(|known| distance(known) <= 3)
            .cloned();
        let similar = || nearest(&general[self.prefix.len()..], self.names()).map(whole);
        let finding = match common.or(close).or_else(|| self.owns(key).then(similar)?) {
            Some(meant) => Finding::warning(
                Code::MisspeltAnnotation,
                format!("as far as lblab knows, the provider does not read the annotation {key}"),
                format!("did you mean {}?", meant.replace("{N}", &port.unwrap_or(80).to_string())),
            ),
            None if self.owns(key) => not_simulated(key),
            None => return None,
        };
        Some(finding.about(key))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.simulated, self.harmless, self.not_simulated].into_iter().flat_map(str::split_whitespace)
    }
}

pub fn not_simulated(key: &str) -> Finding {
    let cause = format!("{key} is not simulated, so the lab behaves as if it were absent");
    Finding::warning(Code::NotSimulated, cause, "test its effect on the real cloud")
}

/// Azure's `port_80_x` becomes `port_{N}_x`, and AWS's `x.80` becomes `x.{N}`.
pub fn generalise(key: &str) -> (String, Option<u16>) {
    let inside = key.split_once("/port_").and_then(|(_, rest)| rest.split_once('_')?.0.parse::<u16>().ok());
    let suffix = key.rsplit_once('.').and_then(|(stem, last)| Some((stem, last.rsplit('-').next()?.parse().ok()?)));
    match (inside, suffix) {
        (Some(port), _) => (key.replacen(&format!("/port_{port}_"), "/port_{N}_", 1), Some(port)),
        (_, Some((stem, port))) if stem.contains('/') => (format!("{stem}.{{N}}"), Some(port)),
        _ => (key.to_owned(), None),
    }
}
