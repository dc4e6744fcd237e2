//! The report as a terminal shows it.

use std::fmt;

use super::report::{Checked, Located, Report};
use crate::objects::names::qualified;
use crate::provider::Severity;

impl Report {
    /// The last line. Counts of what is rare appear only where there is some.
    pub fn totals(&self) -> String {
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        let mut totals = format!("Services: {}, errors: {errors}, warnings: {warnings}", self.services.len());
        for (name, count) in [("waived", self.waived.len()), ("not checked", self.count_unchecked())] {
            if count > 0 {
                totals += &format!(", {name}: {count}");
            }
        }
        totals
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // What was left out comes first, since it can be long and the findings should end up in view.
        if !self.skipped.is_empty() {
            self.skipped.iter().try_for_each(|skipped| writeln!(f, "{skipped}"))?;
            writeln!(f)?;
        }
        self.services.iter().try_for_each(|service| writeln!(f, "{service}"))?;
        self.findings.iter().chain(&self.waived).try_for_each(|finding| writeln!(f, "{finding}\n"))?;
        writeln!(f, "{}", self.totals())
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Service {}", qualified(self.namespace.as_deref(), &self.name))?;
        self.gateway.iter().try_for_each(|gateway| write!(f, " for the Gateway {gateway}"))?;
        self.provider.iter().try_for_each(|provider| write!(f, " on {provider}"))?;
        writeln!(f, " ({}:{})", self.file, self.line)?;
        if !self.sets.is_empty() {
            writeln!(f, "  in: {}", self.sets.join(", "))?;
        }
        for listener in &self.listeners {
            writeln!(f, "  {}\n    probe: {}", listener.description, listener.probe.as_deref().unwrap_or("none"))?;
            if let Some(detail) = &listener.detail {
                writeln!(f, "    ingress: {}; {detail}", listener.ingress.as_deref().unwrap_or("unknown"))?;
            }
        }
        self.status.iter().try_for_each(|status| writeln!(f, "  status: {status}"))?;
        self.findings.iter().try_for_each(|finding| writeln!(f, "\n{finding}"))
    }
}

impl Located {
    /// All but its place, severity and code.
    pub fn message(&self) -> String {
        let mut message = self.cause.clone();
        if self.ports.len() > 1 {
            message += &format!("\n  ports: {}", self.ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", "));
        }
        message += &format!("\n  fix: {}", self.fix);
        self.proof.iter().for_each(|proof| message += &format!("\n  shown by: {proof}"));
        message
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, severity, file, line, cause, .. } = self;
        match &self.waiver {
            Some(reason) => write!(f, "{file}:{line}: waived[{code}]: {cause}\n  reason: {reason}"),
            None => write!(f, "{file}:{line}: {severity}[{code}]: {}", self.message()),
        }
    }
}
