//! One step's definition.

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;

use super::Args;
use super::grammar::Grammar;
use super::phrase;
use super::timing::Negation;
use super::typed::Arg;
use crate::lab::topology::{Library, Topology};
use crate::run::Attachment;
use crate::run::scenario::{World, last_change, real_client, steady, unwritten};
use crate::support::Secrets;

/// A phrase, its documentation, and what it does. Any of Given, When and Then can introduce it.
pub struct Step {
    pub(crate) phrase: &'static str,
    pub(crate) meaning: &'static str,
    pub(crate) example: &'static str,
    pub(crate) topic: &'static str,
    pub(crate) needs: Needs,
    pub(crate) role: Role,
    /// What the step makes for later steps to speak of.
    pub(crate) starts: Vec<Subject>,
    /// What an earlier step must have made for this one.
    pub(crate) about: Vec<Subject>,
    pub(super) negation: Negation,
    /// Its function takes one look, so the table holds its negative for the default window.
    pub(super) is_held: bool,
    body: Body,
    /// It changes the whole lab, so its scenario runs alone.
    pub(crate) is_disruptive: bool,
    /// Programs that the machine must have if the step's line names them.
    pub(crate) programs: &'static [&'static str],
    /// Finds mistakes in the arguments without a lab.
    pub(crate) lint: Box<Lint>,
    /// It changes objects behind the topology's back.
    pub(crate) changes_objects: bool,
    /// It changes nothing but certificates.
    only_renews: bool,
    /// It applies objects that the user wrote.
    pub(crate) adds_objects: bool,
    /// Finds the values of Secrets among the arguments, to keep them out of the reports.
    pub(crate) conceal: Box<Conceal>,
    prepare: Option<Box<Act>>,
    action: Action,
    grammar: OnceCell<Grammar>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    /// It makes the scenario one that runs on loopback.
    Loopback,
    /// A running balancer: on loopback if the scenario is, and otherwise in a lab.
    Balancer,
    /// A lab. The topology need not be deployed yet.
    Cluster,
    Deployment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// It changes what the scenario runs against.
    Change,
    /// It sends or reads something for later steps, and changes nothing.
    Preparation,
    /// It names or sends a request, and passes whatever the answer is.
    Request,
    Assertion,
    /// A user's step may do any of these.
    Own,
}

/// What one step makes and later steps speak of, without giving it a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Request,
    Sample,
    SteadyTraffic,
    OpenConnection,
    NotedAnswers,
    Chain,
    TrustedRoot,
    Certbot,
    Vault,
}

/// What follows the step's line, if the line ends with a colon.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Body {
    Table,
    DocString,
    /// Whatever the step takes whose line is its first value.
    OfWrappedStep,
}

type Act = dyn for<'a> Fn(&'a mut World, &'a Args) -> LocalBoxFuture<'a, Result<()>>;

type Lint = dyn Fn(&Args, &Library) -> Result<()>;
type Edit = dyn Fn(&mut Topology, &Library, &Args) -> Result<()>;

type Conceal = dyn Fn(&mut Secrets, &Args);

enum Action {
    /// It only changes the topology, so `lint` can run it too.
    Edit(Box<Edit>),
    Act(Box<Act>),
}

impl Step {
    /// A step that needs no cluster. The phrase can use the placeholders of the step reference; one that ends with a
    /// colon takes a table of two columns.
    pub fn new(phrase: &'static str, action: impl AsyncFn(&mut World, &Args) -> Result<()> + 'static) -> Self {
        Self::with(phrase, Action::Act(boxed(action)))
    }

    /// What `lblab steps` says of it, and a line that uses it.
    pub fn means(self, meaning: &'static str, example: &'static str) -> Self {
        Self { meaning, example, ..self }
    }

    /// The scenario gets a lab, and its topology is deployed before this step.
    pub fn on_cluster(self) -> Self {
        self.needs(Needs::Deployment)
    }

    /// The step takes a doc string instead of a table.
    pub fn with_doc_string(self) -> Self {
        Self { body: Body::DocString, ..self }
    }

    pub(super) fn edit<A: Arg>(phrase: &'static str, edit: fn(&mut Topology, &Library, A) -> Result<()>) -> Self {
        let edit =
            move |topology: &mut Topology, library: &Library, args: &Args| edit(topology, library, A::from_args(args)?);
        Self { role: Role::Change, ..Self::with(phrase, Action::Edit(Box::new(edit))) }
    }

    pub(super) fn change<A: Arg>(
        phrase: &'static str,
        body: impl AsyncFn(&mut World, A) -> Result<()> + 'static,
    ) -> Self {
        Self::typed(Role::Change, phrase, body)
    }

    pub(super) fn preparation<A: Arg>(
        phrase: &'static str,
        body: impl AsyncFn(&mut World, A) -> Result<()> + 'static,
    ) -> Self {
        Self::typed(Role::Preparation, phrase, body)
    }

    pub(super) fn request<A: Arg>(
        phrase: &'static str,
        body: impl AsyncFn(&mut World, A) -> Result<()> + 'static,
    ) -> Self {
        Self::typed(Role::Request, phrase, body)
    }

    pub(super) fn assertion<A: Arg>(
        phrase: &'static str,
        body: impl AsyncFn(&mut World, A) -> Result<()> + 'static,
    ) -> Self {
        Self::typed(Role::Assertion, phrase, body)
    }

    pub(super) fn under(self, topic: &'static str) -> Self {
        Self { topic, ..self }
    }

    pub(super) fn needs(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    pub(super) fn on_balancer(self) -> Self {
        self.needs(Needs::Balancer)
    }

    pub(super) fn starting(mut self, subject: Subject) -> Self {
        self.starts.push(subject);
        self
    }

    pub(super) fn about(mut self, subject: Subject) -> Self {
        self.about.push(subject);
        self
    }

    pub(super) fn negating(self, negation: Negation) -> Self {
        Self { negation, ..self }
    }

    pub(super) fn held(self) -> Self {
        Self { is_held: true, ..self }
    }

    pub(super) fn disruptive(self) -> Self {
        Self { is_disruptive: true, ..self }
    }

    pub(super) fn adding_objects(self) -> Self {
        Self { adds_objects: true, ..self }
    }

    pub(super) fn on_objects(self) -> Self {
        Self { changes_objects: true, ..self }
    }

    pub(super) fn only_renewing(self) -> Self {
        Self { only_renews: true, ..self }
    }

    pub(super) fn wrapping(self) -> Self {
        Self { body: Body::OfWrappedStep, ..self }
    }

    /// `prepare` runs before the scenario's first step.
    pub(super) fn prepared<A: Arg>(self, prepare: impl AsyncFn(&mut World, A) -> Result<()> + 'static) -> Self {
        Self { prepare: Some(boxed(async move |world, args| prepare(world, A::from_args(args)?).await)), ..self }
    }

    pub(super) fn concealing<A: Arg>(self, find: fn(&mut Secrets, A)) -> Self {
        let conceal = move |secrets: &mut Secrets, args: &Args| {
            if let Ok(args) = A::from_args(args) {
                find(secrets, args);
            }
        };
        Self { conceal: Box::new(conceal), ..self }
    }

    pub(super) fn running(self, programs: &'static [&'static str]) -> Self {
        Self { programs, ..self }
    }

    pub(super) fn linted<A: Arg, T: 'static>(self, lint: fn(&Library, A) -> Result<T>) -> Self {
        Self { lint: Box::new(move |args, library| lint(library, A::from_args(args)?).map(drop)), ..self }
    }

    pub(crate) fn edit_topology(&self, topology: &mut Topology, library: &Library, args: &Args) -> Result<()> {
        let Action::Edit(edit) = &self.action else { return Ok(()) };
        edit(topology, library, args)?;
        topology.validate().map_err(anyhow::Error::msg)
    }

    pub(crate) fn is_edit(&self) -> bool {
        matches!(self.action, Action::Edit(_))
    }

    /// The line of the step that this one runs, if it is one that does.
    pub(crate) fn wrapped_line<'a>(&self, args: &'a Args) -> Option<&'a str> {
        (self.body == Body::OfWrappedStep).then(|| args.text(0))
    }

    pub(crate) fn check_attachment(&self, line: &str, attachment: &Attachment) -> Result<()> {
        match (line.ends_with(':').then_some(self.body), attachment) {
            (None, Attachment::None) | (Some(Body::DocString), Attachment::DocString(_)) => Ok(()),
            (Some(Body::Table), Attachment::Table(rows)) if rows.iter().all(|row| row.len() == 2) => Ok(()),
            (Some(Body::OfWrappedStep), _) => Ok(()),
            (None, _) => bail!("this step takes no table or doc string, so what follows it would be lost"),
            (Some(Body::Table), _) => bail!("this step needs a table of two columns"),
            (Some(Body::DocString), _) => bail!("this step needs a doc string"),
        }
    }

    pub(super) async fn prepare(&self, world: &mut World, args: Args) -> Result<()> {
        let Some(prepare) = &self.prepare else { return Ok(()) };
        prepare(world, &args.expanded(world.ground.variables())?).await
    }

    /// Deploys the topology if the step needs it. The time that an assertion is given begins after this.
    pub(super) async fn provide_needs(&self, world: &mut World) -> Result<()> {
        if matches!(self.needs, Needs::Cluster | Needs::Deployment) {
            world.ground.cluster()?;
        }
        if matches!(self.needs, Needs::Balancer | Needs::Deployment) && world.ground.deployed().is_none() {
            world.deploy().await?;
        }
        Ok(())
    }

    pub(super) async fn run(&self, world: &mut World, args: Args) -> Result<()> {
        if self.role == Role::Change && world.ground.deployed().is_some() {
            last_change::begins(world).await?;
        }
        if matches!(self.role, Role::Change | Role::Own) {
            steady::judge_received(world).await;
            real_client::before_a_change(world).await;
            unwritten::before_a_change(world);
        }
        let Action::Act(act) = &self.action else {
            let before = world.topology.clone();
            self.edit_topology(&mut world.topology, &world.library, &args)
                .inspect_err(|_| world.topology = before.clone())?;
            // An edit that could not be made is not tried again with the next.
            let outcome = world.redeploy().await.inspect_err(|_| world.topology = before);
            last_change::has_ended(world);
            unwritten::after_a_change(world).await;
            return outcome;
        };
        self.provide_needs(world).await?;
        let outcome = act(world, &args.expanded(world.ground.variables())?).await;
        if matches!(self.role, Role::Change | Role::Own) {
            let caught_up = world.caught_up.get();
            last_change::has_ended(world);
            if self.only_renews {
                world.caught_up.set(caught_up.with_new_certificates());
            }
            unwritten::after_a_change(world).await;
        }
        outcome
    }

    pub(super) fn matches(&self, line: &str) -> bool {
        line.contains(phrase::fixed_words(self.phrase).trim_end_matches(':')) && self.grammar().matches(line)
    }

    /// # Panics
    /// If the phrase is malformed, which is a mistake in the program that defines it.
    pub(crate) fn grammar(&self) -> &Grammar {
        self.grammar.get_or_init(|| {
            Grammar::new(self.phrase, self.role).unwrap_or_else(|error| panic!("the phrase `{}`: {error}", self.phrase))
        })
    }

    fn typed<A: Arg>(
        role: Role,
        phrase: &'static str,
        body: impl AsyncFn(&mut World, A) -> Result<()> + 'static,
    ) -> Self {
        let step = Self::new(phrase, async move |world, args| body(world, A::from_args(args)?).await);
        Self { role, lint: Box::new(|args, _| A::from_args(args).map(drop)), ..step }
    }

    fn with(phrase: &'static str, action: Action) -> Self {
        Self {
            phrase,
            meaning: "",
            example: phrase,
            topic: "Your own steps",
            needs: Needs::Nothing,
            role: Role::Own,
            body: Body::Table,
            is_disruptive: false,
            programs: &[],
            lint: Box::new(|_, _| Ok(())),
            changes_objects: false,
            only_renews: false,
            adds_objects: false,
            conceal: Box::new(|_, _| ()),
            prepare: None,
            action,
            grammar: OnceCell::new(),
            starts: Vec::new(),
            about: Vec::new(),
            negation: Negation::State,
            is_held: false,
        }
    }
}

fn boxed(action: impl AsyncFn(&mut World, &Args) -> Result<()> + 'static) -> Box<Act> {
    let action = Rc::new(action);
    Box::new(move |world, args| {
        let action = action.clone();
        Box::pin(async move { action(world, args).await })
    })
}
