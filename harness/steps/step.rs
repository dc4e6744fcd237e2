//! One step's definition.

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use regex::Regex;

use super::Args;
use super::phrase::{self, Slots};
use super::typed::Arg;
use crate::scenario::World;
use crate::topology::{Library, Topology};

/// A phrase, its documentation, and what it does. Any of Given, When and Then can introduce it.
pub struct Step {
    pub(crate) phrase: &'static str,
    pub(crate) meaning: &'static str,
    pub(crate) example: &'static str,
    pub(crate) topic: &'static str,
    pub(crate) needs: Needs,
    pub(crate) role: Role,
    pub(crate) body: Body,
    /// It changes the whole lab, so its scenario runs alone.
    pub(crate) is_disruptive: bool,
    /// Programs that the machine must have if the step's line names them.
    pub(crate) programs: &'static [&'static str],
    /// Finds mistakes in the arguments without a lab.
    pub(crate) lint: Box<Lint>,
    pub(super) action: Action,
    compiled: OnceCell<(Regex, Slots)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Needs {
    Nothing,
    /// It makes the scenario one that runs on loopback.
    Loopback,
    /// A running balancer: on loopback if the scenario is, and otherwise in a lab.
    Balancer,
    /// The scenario's namespace. The topology can still be changed before it is deployed.
    Namespace,
    Deployment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// It changes what the scenario runs against.
    Change,
    /// It sends or reads something for later steps, and changes nothing.
    Preparation,
    Assertion,
    /// A user's step may do any of these.
    Own,
}

/// What follows the step's line, if the line ends with a colon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Body {
    Table,
    DocString,
}

type Act = dyn for<'a> Fn(&'a mut World, &'a Args) -> LocalBoxFuture<'a, Result<()>>;

type Lint = dyn Fn(&Args, &Library) -> Result<()>;
type Edit = dyn Fn(&mut Topology, &Library, &Args) -> Result<()>;

pub(super) enum Action {
    /// It only changes the topology, so `lint` can run it too.
    Edit(Box<Edit>),
    Act(Box<Act>),
}

impl Step {
    /// A step that needs no cluster. The phrase can use the placeholders of the step reference; one that ends with a
    /// colon takes a table of two columns.
    pub fn new(phrase: &'static str, action: impl AsyncFn(&mut World, &Args) -> Result<()> + 'static) -> Self {
        let action = Rc::new(action);
        Self::with(
            phrase,
            Action::Act(Box::new(move |world, args| {
                let action = action.clone();
                Box::pin(async move { action(world, args).await })
            })),
        )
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

    pub(super) fn disruptive(self) -> Self {
        Self { is_disruptive: true, ..self }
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

    pub(super) async fn run(&self, world: &mut World, args: Args) -> Result<()> {
        let Action::Act(act) = &self.action else {
            self.edit_topology(&mut world.topology, &world.setting.library, &args)?;
            return if world.is_deployed() { world.deploy().await } else { Ok(()) };
        };
        match self.needs {
            Needs::Nothing | Needs::Loopback => {}
            Needs::Namespace => world.open().await?,
            Needs::Balancer | Needs::Deployment if world.is_deployed() => {}
            Needs::Balancer | Needs::Deployment => world.deploy().await?,
        }
        let args = args.expanded(&world.variables())?;
        act(world, &args).await
    }

    pub(super) fn captures<'a>(&self, line: &'a str) -> Option<regex::Captures<'a>> {
        line.contains(phrase::fixed_words(self.phrase)).then(|| self.compiled().0.captures(line))?
    }

    /// # Panics
    /// If the phrase is malformed, which is a mistake in the program that defines it.
    pub(super) fn compiled(&self) -> &(Regex, Slots) {
        self.compiled.get_or_init(|| {
            phrase::compile(self.phrase).unwrap_or_else(|error| panic!("the phrase `{}`: {error}", self.phrase))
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
            action,
            compiled: OnceCell::new(),
        }
    }
}
