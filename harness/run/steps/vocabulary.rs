//! All the steps: finding the one that a line means, and running it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;

use super::grammar::{ParsedLine, Values};
use super::search::{self, Index};
use super::{
    Args, Role, Step, answers, balancers, baremetal, cert_manager, certbot, certificates, chains, challenges,
    connections, datagrams, dns, events, faults, findings, issuers, load, logs, loopback, meta, metallb, never,
    object_states, objects, protocols, redirects, releases, requests, shipping, steady, success, timing, topology,
    trust, validity, vault,
};
use crate::run::Attachment;
use crate::run::scenario::{StepRunner, World};

pub struct Vocabulary {
    pub steps: Vec<Step>,
    /// Features repeat their lines, so each is matched once.
    known: RefCell<HashMap<String, (usize, ParsedLine)>>,
    index: OnceCell<Index>,
}

impl Vocabulary {
    pub fn with(own: Vec<Step>) -> Self {
        let topics = [
            ("Topologies", topology::steps()),
            (
                "Certificates",
                chained([issuers::requests(), certificates::steps(), validity::of_secrets(), cert_manager::steps()]),
            ),
            ("Issuers", issuers::steps()),
            ("ACME challenges", chained([challenges::steps(), certbot::steps()])),
            ("Requests", chained([requests::steps(), redirects::steps(), success::steps(), validity::of_requests()])),
            ("Many requests", chained([load::steps(), steady::steps()])),
            ("Open connections", connections::steps()),
            ("gRPC and WebSockets", protocols::steps()),
            ("UDP", datagrams::steps()),
            ("Load balancers", balancers::steps()),
            ("MetalLB", metallb::steps()),
            (
                "Kubernetes objects",
                chained([objects::steps(), object_states::steps(), events::steps(), never::steps()]),
            ),
            ("Helm releases", releases::steps()),
            ("Rehearsing a change", chained([shipping::steps(), answers::steps()])),
            ("Logs", logs::steps()),
            ("DNS", dns::steps()),
            ("Faults", faults::steps()),
            ("Chains", chained([chains::steps(), trust::steps()])),
            ("Vault", vault::steps()),
            ("Baremetal", baremetal::steps()),
            ("Without a cluster", loopback::steps()),
            ("What check and explain report", findings::steps()),
            ("About the scenario", meta::steps()),
        ];
        let built_in =
            topics.into_iter().flat_map(|(topic, steps)| steps.into_iter().map(move |step| step.under(topic)));
        Self { steps: built_in.chain(own).collect(), known: RefCell::default(), index: OnceCell::new() }
    }

    /// The step, and the values in the line. An error says that there is no such step, or what is wrong with a value.
    pub fn find(&self, line: &str) -> Result<(&Step, Values)> {
        self.parse(line).map(|(step, parsed)| (step, parsed.values))
    }

    pub fn reads(&self, line: &str) -> bool {
        self.steps.iter().any(|step| step.matches(line))
    }

    /// The same as [`Self::find`], with all that the line says.
    pub fn parse(&self, line: &str) -> Result<(&Step, ParsedLine)> {
        if let Some((index, parsed)) = self.known.borrow().get(line) {
            return Ok((&self.steps[*index], parsed.clone()));
        }
        let mut matches: Vec<_> = self.steps.iter().enumerate().filter(|(_, step)| step.matches(line)).collect();
        // A user's step keeps its lines when a later lblab learns to read them too.
        if matches.iter().any(|(_, step)| step.role == Role::Own) {
            matches.retain(|(_, step)| step.role == Role::Own);
        }
        let (index, step) = match matches[..] {
            [] => bail!("no step reads `{line}`"),
            [only] => only,
            [(_, one), (_, other), ..] => bail!("two steps read this line: `{}` and `{}`", one.phrase, other.phrase),
        };
        let parsed = step.grammar().parse(line)?;
        timing::ensure_it_fits(step, &parsed)?;
        self.known.borrow_mut().insert(line.to_owned(), (index, parsed.clone()));
        Ok((step, parsed))
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(&self.steps))
    }
}

impl StepRunner for Vocabulary {
    fn run<'a>(
        &'a self,
        world: &'a mut World,
        line: &'a str,
        attachment: Attachment,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // Lint has not seen the lines that a user's own step runs.
            let (step, parsed) = self.parse(line).map_err(|error| search::with_hint(self, line, None, error))?;
            step.check_attachment(line, &attachment)?;
            timing::run(step, world, parsed, attachment).await
        })
    }

    fn prepare<'a>(&'a self, world: &'a mut World, line: &'a str) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (step, values) = self.find(line)?;
            let args = Args { values, attachment: Attachment::None };
            match step.wrapped_line(&args) {
                Some(inner) => self.prepare(world, inner).await,
                None => step.prepare(world, args).await,
            }
        })
    }
}

fn chained<const N: usize>(parts: [Vec<Step>; N]) -> Vec<Step> {
    parts.into_iter().flatten().collect()
}
