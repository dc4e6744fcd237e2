//! The report of `lblab explain`, as text.

use std::collections::HashMap;

use super::paths::totals;
use crate::check::host_path::{HostPath, HostState};
use crate::check::located::Located;
use crate::check::report::Report;
use crate::objects::{Gap, Subject};
use crate::provider::{Code, Severity};
use crate::support::some_of;

impl Report {
    /// With `are_named`, each host's whole path. Otherwise a line for each host, and then each finding once.
    pub fn explanation(&self, are_named: bool) -> String {
        let mut paragraphs: Vec<String> = match are_named {
            true => self.hosts.iter().map(ToString::to_string).collect(),
            false => [self.hosts.iter().map(HostPath::headline).collect::<Vec<_>>().join("\n")]
                .into_iter()
                .chain(self.each_finding())
                .collect(),
        };
        paragraphs.push(self.unread().join("\n"));
        paragraphs.extend((!are_named).then(|| format!("{}\nNext: {}", totals(&self.hosts), self.next_step())));
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n\n") + "\n"
    }

    fn each_finding(&self) -> Vec<String> {
        let mut hosts = HashMap::<_, Vec<String>>::new();
        for path in &self.hosts {
            path.findings()
                .for_each(|(_, finding)| hosts.entry(finding.identity()).or_default().push(path.host.clone()));
        }
        // A host's line has its days left.
        let mut all: Vec<&Located> =
            self.findings().chain(&self.waived).filter(|one| one.code != Code::CannotRenew).collect();
        all.sort_by_key(|finding| (finding.waiver.is_some(), finding.severity));
        let describe = |finding: &Located| {
            let on = hosts
                .get(&finding.identity())
                .map(|hosts| format!("\n  hosts: {}", some_of(hosts)))
                .unwrap_or_default();
            finding.without_place() + &on
        };
        all.into_iter().map(describe).collect()
    }

    /// Kinds that are missing for one reason share a line.
    fn unread(&self) -> Vec<String> {
        let (kinds, others): (Vec<&Gap>, Vec<&Gap>) = self
            .skipped
            .iter()
            .filter(|gap| gap.subject != Subject::Host)
            .partition(|gap| gap.subject == Subject::Kind);
        let mut by_reason: Vec<(&str, Vec<&str>)> = Vec::new();
        for gap in kinds {
            match by_reason.iter_mut().find(|(reason, _)| *reason == gap.reason) {
                Some((_, names)) => names.push(&gap.name),
                None => by_reason.push((&gap.reason, vec![&gap.name])),
            }
        }
        let kinds = by_reason.into_iter().map(|(reason, names)| format!("Unknown: {}: {reason}", names.join(", ")));
        let other =
            |gap: &Gap| gap.waiver.iter().fold(gap.message(), |line, reason| format!("{line}\n  waived: {reason}"));
        kinds.chain(others.into_iter().map(other)).collect()
    }

    fn next_step(&self) -> String {
        match self.hosts.first().filter(|path| path.state != HostState::Sound) {
            Some(path) => {
                format!("`lblab explain {}` shows the whole path", shlex::try_quote(&path.host).unwrap_or_default())
            }
            None if self.count(Severity::Error) > 0 => "fix the errors".to_owned(),
            None if self.edge_gaps().next().is_some() || self.hosts.is_empty() => {
                "look in this output for what lblab could not find, read or judge".to_owned()
            }
            None => "nothing; no hop is broken".to_owned(),
        }
    }
}
