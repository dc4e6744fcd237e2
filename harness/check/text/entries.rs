//! One Service or one finding, as text.

use std::fmt;

use crate::check::located::Located;
use crate::check::report::Checked;
use crate::objects::names::qualified;
use crate::support::some_of;

impl Checked {
    /// With its listeners, or else on one line.
    pub(super) fn describe(&self, is_detailed: bool) -> String {
        let mut text = format!("Service {}", qualified(self.namespace.as_deref(), &self.name));
        self.gateway.iter().for_each(|gateway| text += &format!(" for the Gateway {gateway}"));
        self.provider.iter().for_each(|provider| text += &format!(" on {provider}"));
        self.served_by.iter().for_each(|program| text += &format!(" on {program}"));
        text += &format!(" ({}:{})", self.file, self.line);
        if !is_detailed {
            let ports: Vec<String> = self.listeners.iter().map(|listener| listener.port.to_string()).collect();
            text.extend((!ports.is_empty()).then(|| format!(": {}", ports.join(", "))));
            text.extend(self.listeners.iter().find_map(|listener| Some(format!(" to {}", listener.ingress.as_ref()?))));
            text.extend((!self.sets.is_empty()).then(|| format!("; in: {}", some_of(&self.sets))));
            return text;
        }
        text.extend((!self.sets.is_empty()).then(|| format!("\n  in: {}", self.sets.join(", "))));
        for listener in &self.listeners {
            text +=
                &format!("\n  {}\n    probe: {}", listener.description, listener.probe.as_deref().unwrap_or("none"));
            if let Some(detail) = &listener.detail {
                text += &format!("\n    ingress: {}; {detail}", listener.ingress.as_deref().unwrap_or("unknown"));
            }
        }
        self.status.iter().fold(text, |text, status| format!("{text}\n  status: {status}"))
    }
}

impl Located {
    pub fn without_place(&self) -> String {
        let Self { code, severity, cause, object, .. } = self;
        match &self.waiver {
            Some(reason) => format!("waived[{code}]: {cause}\n  object: {object}\n  reason: {reason}"),
            None => format!("{severity}[{code}]: {}", self.message()),
        }
    }

    /// All but its place, severity and code.
    pub fn message(&self) -> String {
        let mut message = format!("{}\n  object: {}", self.cause, self.object);
        message.extend(self.related.iter().map(|other| format!(", with the {other}")));
        message.extend(self.evidence.iter().map(|line| format!("\n  evidence: {line}")));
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
        write!(f, "{}:{}: {}", self.file, self.line, self.without_place())
    }
}
