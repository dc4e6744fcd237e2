//! Hosts' paths, as text.

use std::fmt;

use crate::check::host_path::{HopState, HopVerdict, HostPath, HostState};
use crate::check::located::{Located, add_evidence};
use crate::provider::Severity;

impl HostPath {
    /// The host and its state, with the first hop that is in the way.
    pub fn headline(&self) -> String {
        let (host, state) = (&self.host, self.state);
        let left = self.days_left.map(|days| format!(", {days} days left")).unwrap_or_default();
        match (self.errors().next(), self.unknown_hops().next()) {
            (Some((hop, error)), _) if state == HostState::CannotRenew => {
                format!("{host}: {state}{left}: {} at the {} hop", error.code, hop.hop)
            }
            (Some((hop, error)), _) => format!("{host}: {state}: {} at the {} hop", error.code, hop.hop),
            (None, Some(hop)) => format!("{host}: {state} at the {} hop: {}", hop.hop, hop.detail),
            (None, None) if self.findings().any(|(_, finding)| finding.severity == Severity::Error) => {
                format!("{host}: {state} except for a waived error{left}")
            }
            (None, None) => format!("{host}: {state}{left}"),
        }
    }

    /// The headline and each error, without the hops that work.
    pub fn broken_hops(&self) -> String {
        let errors = self.hops.iter().flat_map(|hop| hop.details(Located::breaks, "  "));
        [self.headline()].into_iter().chain(errors).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for HostPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.headline())?;
        for hop in &self.hops {
            let state = match (hop.state, hop.findings.iter().any(|finding| finding.breaks())) {
                (HopState::Broken, true) => "BROKEN".to_owned(),
                (state, _) => state.to_string(),
            };
            let because = hop.because_of.map(|cause| format!("because of the {cause} hop"));
            let detail: Vec<&str> =
                [&hop.detail].into_iter().chain(&because).map(String::as_str).filter(|part| !part.is_empty()).collect();
            write!(f, "\n{}", format!("  {state:<8}{:<12}{}", hop.hop.to_string(), detail.join("; ")).trim_end())?;
            hop.details(|_| true, "      ").iter().try_for_each(|line| write!(f, "\n{line}"))?;
        }
        Ok(())
    }
}

impl HopVerdict {
    /// An error has its evidence and its fix. Anything else has one line.
    fn details(&self, is_wanted: fn(&Located) -> bool, indent: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (at, finding) in self.findings.iter().filter(|finding| is_wanted(finding)).enumerate() {
            let Located { code, severity, cause, fix, object, .. } = &**finding;
            if let Some(reason) = &finding.waiver {
                lines.push(format!("waived[{code}]: {reason}"));
                continue;
            }
            lines.push(format!("{severity}[{code}]: {cause}"));
            let mut evidence = finding.evidence.clone();
            add_evidence(&mut evidence, self.evidence.iter().filter(|_| at == 0).cloned());
            if finding.breaks() {
                lines.push(format!(
                    "object: {}",
                    [object].into_iter().chain(&finding.related).cloned().collect::<Vec<_>>().join(", with the ")
                ));
                evidence.extend(
                    evidence.is_empty().then(|| "none; lblab predicts this from the objects' specs".to_owned()),
                );
            }
            lines.extend(evidence.iter().map(|line| format!("evidence: {line}")));
            lines.extend(finding.breaks().then(|| format!("fix: {fix}")));
        }
        lines.into_iter().map(|line| format!("{indent}{line}")).collect()
    }
}

/// How many hosts are in each state.
pub fn totals(hosts: &[HostPath]) -> String {
    let states = [HostState::Broken, HostState::CannotRenew, HostState::Unknown, HostState::Sound];
    let counts = states.map(|state| (state, hosts.iter().filter(|host| host.state == state).count()));
    counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .fold(format!("Hosts: {}", hosts.len()), |text, (state, count)| format!("{text}, {state}: {count}"))
}
