//! What a scenario's steps have seen of each Certificate, which decides whether a revision is a renewal.

use std::collections::{BTreeSet, HashMap};

use crate::objects::resources::Certificate;

/// By the Certificate's uid. Each method takes the time at which the scenario's last change began.
#[derive(Default)]
pub(super) struct Revisions(HashMap<Option<String>, Seen>);

#[derive(Default)]
struct Seen {
    hosts: BTreeSet<String>,
    /// No revision up to this one is a renewal any more.
    counted: Option<u64>,
    /// It is counted from the next change on. Until then, a step may still call it a renewal.
    in_passing: Option<Sighting>,
    /// The revision at which a renewal was last forced.
    forced_at: Option<u64>,
}

#[derive(Clone, Copy)]
struct Sighting {
    revision: u64,
    change_ms: u64,
}

impl Revisions {
    /// A later revision than this one is a renewal.
    pub(super) fn counted(&self, certificate: &Certificate, change_ms: u64) -> u64 {
        if certificate.has_kept_secret() { 0 } else { self.own(certificate, change_ms).unwrap_or(1) }
    }

    /// Whether steps have seen another Certificate for the host, and have yet to count a revision of this one.
    pub(super) fn is_replacement(&self, certificate: &Certificate, host: &str, change_ms: u64) -> bool {
        let mut others = self.0.iter().filter(|(uid, _)| **uid != certificate.metadata.uid);
        self.own(certificate, change_ms).is_none() && others.any(|(_, seen)| seen.hosts.contains(host))
    }

    /// A step has said that it is issued. That leaves a forced renewal for a step on renewals to judge.
    pub(super) fn issued(&mut self, certificate: &Certificate, host: &str, change_ms: u64) {
        let seen = self.of(certificate, change_ms);
        if seen.forced_at.is_some() && seen.forced_at == seen.counted {
            self.in_passing(certificate, change_ms);
        } else {
            self.count(certificate, host, change_ms);
        }
    }

    pub(super) fn forced(&mut self, certificate: &Certificate, host: &str, change_ms: u64) {
        self.count(certificate, host, change_ms);
        let seen = self.of(certificate, change_ms);
        seen.forced_at = seen.counted;
    }

    /// Its present revision is no renewal from now on.
    pub(super) fn count(&mut self, certificate: &Certificate, host: &str, change_ms: u64) {
        let revision = certificate.status.revision.max(self.counted(certificate, change_ms));
        let seen = self.of(certificate, change_ms);
        seen.counted = Some(revision);
        seen.hosts.insert(host.to_owned());
    }

    /// A step on something else has seen its revision, such as a step on a field or on the served certificate.
    pub(super) fn in_passing(&mut self, certificate: &Certificate, change_ms: u64) {
        let revision = certificate.status.revision;
        if revision > 0 || certificate.has_kept_secret() {
            self.of(certificate, change_ms).in_passing = Some(Sighting { revision, change_ms });
        }
    }

    fn own(&self, certificate: &Certificate, change_ms: u64) -> Option<u64> {
        self.0.get(&certificate.metadata.uid)?.counted_by(change_ms)
    }

    fn of(&mut self, certificate: &Certificate, change_ms: u64) -> &mut Seen {
        let seen = self.0.entry(certificate.metadata.uid.clone()).or_default();
        seen.counted = seen.counted_by(change_ms);
        seen.hosts.extend(certificate.spec.dns_names.iter().map(|name| name.to_lowercase()));
        seen
    }
}

impl Seen {
    fn counted_by(&self, change_ms: u64) -> Option<u64> {
        let earlier = self.in_passing.filter(|sighting| sighting.change_ms != change_ms);
        self.counted.max(earlier.map(|sighting| sighting.revision))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    fn ready(uid: &str, revision: u64) -> Certificate {
        let status = json!({"revision": revision, "conditions": [{"type": "Ready", "status": "True"}]});
        let spec = json!({"dnsNames": ["Shop.test", "www.test"]});
        Certificate::deserialize(json!({"metadata": {"uid": uid}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn the_first_issuance_is_no_renewal_but_one_that_replaces_a_kept_secret_is() {
        let mut revisions = Revisions::default();
        assert_eq!(revisions.counted(&ready("a", 1), 0), 1);
        revisions.issued(&ready("a", 0), "shop.test", 0);
        assert_eq!(revisions.counted(&ready("a", 1), 0), 0);
    }

    #[test]
    fn what_was_seen_in_passing_counts_from_the_next_change() {
        let mut revisions = Revisions::default();
        revisions.in_passing(&ready("a", 2), 10);
        assert_eq!([10, 20].map(|change_ms| revisions.counted(&ready("a", 2), change_ms)), [1, 2]);
        revisions.in_passing(&ready("a", 3), 20);
        assert_eq!([20, 30].map(|change_ms| revisions.counted(&ready("a", 3), change_ms)), [2, 3]);
    }

    #[test]
    fn is_issued_counts_any_revision_but_a_forced_one() {
        let mut revisions = Revisions::default();
        revisions.forced(&ready("a", 1), "shop.test", 10);
        revisions.issued(&ready("a", 2), "shop.test", 10);
        assert_eq!(revisions.counted(&ready("a", 2), 10), 1);
        revisions.issued(&ready("a", 3), "shop.test", 20);
        assert_eq!(revisions.counted(&ready("a", 3), 20), 3);
    }

    #[test]
    fn a_new_certificate_is_a_replacement_under_each_host_of_the_old_until_it_is_counted() {
        let (mut revisions, new) = (Revisions::default(), ready("b", 1));
        revisions.issued(&ready("a", 1), "www.test", 10);
        revisions.in_passing(&new, 20);
        let hosts = ["shop.test", "www.test", "blog.test"];
        assert_eq!(hosts.map(|host| revisions.is_replacement(&new, host, 20)), [true, true, false]);
        revisions.issued(&new, "shop.test", 20);
        assert!(!revisions.is_replacement(&new, "shop.test", 20));
    }
}
