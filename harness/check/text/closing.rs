//! The last two lines of a report: the totals, and what to do next.

use crate::check::host_path::HostState;
use crate::check::reports::Reports;
use crate::objects::{Gap, Remedy};
use crate::provider::Severity;

impl Reports {
    pub fn closing(&self) -> String {
        let counts = format!("errors: {}, warnings: {}", self.count(Severity::Error), self.count(Severity::Warning));
        format!("{}\nNext: {}", self.totals(&counts), self.next_step("nothing; the edge has no error and no gap"))
    }

    /// Counts of what is rare appear only where there is some.
    pub(super) fn totals(&self, findings: &str) -> String {
        let services: usize = self.0.iter().map(|report| report.services.len()).sum();
        let waived = self.0.iter().map(|report| report.waived.len()).sum::<usize>()
            + self.gaps().filter(|gap| gap.waiver.is_some()).count();
        let mut totals = format!("Services: {services}, {findings}");
        for (name, count) in [
            ("waived", waived),
            ("not checked", self.count_unchecked()),
            ("gaps in the edge", self.edge_gaps().count()),
        ] {
            if count > 0 {
                totals += &format!(", {name}: {count}");
            }
        }
        totals
    }

    pub(super) fn next_step(&self, if_clean: &str) -> String {
        let needs_fetch = |gap: &Gap| gap.remedy == Some(Remedy::Fetch) && gap.waiver.is_none();
        let advice = self.edge_gaps().find_map(|gap| match &gap.remedy {
            Some(Remedy::Advice(advice)) => Some(advice.clone()),
            _ => None,
        });
        let mut hosts = self.0.iter().flat_map(|report| &report.hosts);
        let has_unknown_host = hosts.any(|host| host.state == HostState::Unknown);
        let step = match () {
            () if self.damaged().next().is_some() => "repair the damaged files",
            () if self.count(Severity::Error) > 0 && self.edge_gaps().any(needs_fetch) => {
                "fix the errors, and pass --fetch to check the rest of the edge"
            }
            () if self.count(Severity::Error) > 0 => "fix the errors",
            () if self.edge_gaps().any(needs_fetch) => "pass --fetch, which downloads the remote charts and bases",
            () if self.edge_gaps().next().is_some() => advice.as_deref().unwrap_or(
                "supply each part of the edge that was not checked. To accept such a gap instead, add \
                 `waive.lblab.test/unchecked: REASON` as an annotation or a comment",
            ),
            () if !self.has_judged() => "name the files that have a LoadBalancer Service, or pass --provider",
            () if self.gaps().any(needs_fetch) => {
                "pass --fetch to check the remote parts too, since they may have routes"
            }
            () if self.count_unchecked() > 0 => {
                "check by hand whether the parts that were not checked have routes. To fail on such parts, pass \
                 --deny unchecked"
            }
            () if self.count(Severity::Warning) > 0 => {
                "read the warnings. They fail the check only with --deny warnings"
            }
            () if has_unknown_host => {
                "confirm what is assumed or waived for the unknown hosts. --verbose says why each host is unknown"
            }
            () => if_clean,
        };
        step.to_owned()
    }
}
