//! The report of `lblab check --from`.

use crate::check::change::Comparison;
use crate::check::located::Baseline;
use crate::provider::Severity;

impl Comparison {
    pub fn text(&self, is_verbose: bool) -> String {
        self.reports.text_before(self.closing(), is_verbose)
    }

    pub fn closing(&self) -> String {
        let (reports, origin) = (&self.reports, &self.origin);
        let findings = || reports.0.iter().flat_map(|report| report.findings().chain(&report.fixed));
        let count = |baseline| findings().filter(|finding| finding.baseline == Some(baseline)).count();
        let counts = format!(
            "new errors: {}, new warnings: {}, fixed: {}, unchanged: {}",
            reports.count(Severity::Error),
            reports.count(Severity::Warning),
            count(Baseline::Fixed),
            count(Baseline::Unchanged)
        );
        let next = reports.next_step("nothing; the change brings no finding, and the edge has no gap");
        let commit = origin.commit.get(..7).unwrap_or(&origin.commit);
        format!("Compared with {} ({commit})\n{}\nNext: {next}", origin.revision, reports.totals(&counts))
    }
}
