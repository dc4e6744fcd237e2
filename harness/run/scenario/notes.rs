//! What the report says of a scenario apart from its steps.

use std::collections::BTreeSet;

use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;
use crate::provider::{Code, Input, Provider};

#[derive(Default)]
pub struct Notes {
    /// What the user should be told although nothing failed.
    lines: BTreeSet<String>,
    /// Why this lab cannot give the scenario a verdict. It is kept here, where no step that expects an error can
    /// swallow it.
    reason_not_run: Option<String>,
}

impl Notes {
    pub fn insert(&mut self, line: String) {
        self.lines.insert(line);
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = String>) {
        self.lines.extend(lines);
    }

    /// Adds what the Service asks of the provider and the lab does not simulate, or does not know, and the lab's pace.
    pub fn add_unsimulated(&mut self, provider: Provider, settings: &Settings, service: &Service) {
        if let Some(speed) = settings.speed.filter(|speed| speed.get() > 1) {
            self.insert(format!("the load balancers' timers ran up to {speed} times faster than the provider's"));
        }
        for finding in provider.build(&Input::new(service, &[Node::any()], settings)).findings {
            let line = format!("the load balancer \"{}\": {}", service.name, finding.cause);
            match finding.code {
                Code::NotSimulated => self.insert(line),
                Code::MisspeltAnnotation => self.insert(format!("{line}; {}", finding.fix)),
                _ => {}
            }
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.lines.iter()
    }

    /// The scenario ends as not run, and neither as passed nor as failed.
    pub fn cannot_run(&mut self, reason: String) -> anyhow::Error {
        anyhow::anyhow!(self.reason_not_run.insert(reason).clone())
    }

    pub fn reason_not_run(&self) -> Option<&str> {
        self.reason_not_run.as_deref()
    }
}
