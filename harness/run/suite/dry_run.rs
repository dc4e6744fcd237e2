//! Goes through one scenario's steps without a lab. Edits of the topology are made, and held to what a lab would allow.

use anyhow::{Result, ensure};
use serde_json::json;

use super::case::Line;
use super::prerequisites::{Prerequisites, UsedStep};
use super::written_secrets;
use crate::lab::topology::{Ignored, Library, Topology, Variables};
use crate::objects::Manifest;
use crate::provider::Input;
use crate::provider::service::{Node, Service};
use crate::run::Attachment;
use crate::run::scenario::changes::{Changes, ensure_same_cluster};
use crate::run::scenario::desired::ensure_services_can_come;
use crate::run::scenario::echo::Echo;
use crate::run::scenario::sources::preview;
use crate::run::steps::{Args, Needs, Role, Step, Vocabulary, search};
use crate::support::{Secrets, nearest};

pub struct DryRun<'a> {
    pub topology: Topology,
    pub used: Vec<&'a Step>,
    pub programs: Vec<String>,
    pub secrets: Secrets,
    pub asserts: bool,
    /// The lines of the changes and requests that no assertion has followed.
    pub unchecked: Vec<usize>,
    pub echo: Echo,
    /// Settings that steps have made and that nothing reads, with the steps' lines.
    pub void_edits: Vec<(usize, Ignored)>,
    /// What steps need and nothing has made: the step's line, what is wrong, and a hint.
    pub missing: Vec<(usize, String, String)>,
    prerequisites: Prerequisites,
    vocabulary: &'a Vocabulary,
    library: &'a Library,
    /// After a topology that could not be read, edits of it are passed over: they would all fail for that one reason.
    has_topology: bool,
}

impl<'a> DryRun<'a> {
    pub fn new(vocabulary: &'a Vocabulary, library: &'a Library) -> Self {
        let (topology, used, programs, secrets, echo, void_edits) = Default::default();
        Self {
            topology,
            used,
            programs,
            secrets,
            asserts: false,
            unchecked: Vec::new(),
            echo,
            void_edits,
            missing: Vec::new(),
            prerequisites: Prerequisites::new(),
            vocabulary,
            library,
            has_topology: true,
        }
    }

    pub fn step(&mut self, written: &Line) -> Result<()> {
        // A step with a mistake may have been meant to make anything.
        self.take(written).inspect_err(|_| self.prerequisites.stop_judging())
    }

    fn take(&mut self, Line { step: written, attachment }: &Line) -> Result<()> {
        let (line_number, line) = (written.position.line, written.value.as_str());
        written_secrets::add_from_step(&mut self.secrets, line, attachment);
        let (step, args) = self.read(Some(written), line, attachment)?;
        match step.role {
            Role::Assertion | Role::Own => {
                self.asserts = true;
                self.unchecked.clear();
            }
            Role::Change | Role::Request => self.unchecked.push(line_number),
            Role::Preparation => {}
        }
        if step.is_edit() && self.has_topology {
            self.edit(line_number, step, &args).inspect_err(|_| self.has_topology = false)?;
            self.prerequisites.provided.add_topology(&self.topology);
        }
        let words = [line].into_iter().chain(attachment.rows().iter().flatten().map(String::as_str));
        let mut needs = words.map(Echo::for_words).chain([Echo::for_topology(&self.topology)]);
        let is_unknown = |step: &&Step| step.role == Role::Own || step.changes_objects || step.adds_objects;
        if needs.any(|echo| echo == Echo::Own) || self.used.iter().any(is_unknown) {
            self.echo = Echo::Own;
        }
        Ok(())
    }

    /// Checks the step's arguments, and notes what it needs. A step that another one wraps is not `written` itself.
    fn read(
        &mut self,
        written: Option<&gherkin::Step>,
        line: &str,
        attachment: &Attachment,
    ) -> Result<(&'a Step, Args)> {
        let (step, parsed) = self
            .vocabulary
            .parse(line)
            .map_err(|error| search::with_hint(self.vocabulary, line, written.map(|it| it.ty), error))?;
        step.check_attachment(line, attachment)?;
        let args = Args { values: parsed.values, attachment: attachment.clone() };
        let expanded = args.expanded(&Variables::sample())?;
        (step.lint)(&expanded, self.library)?;
        (step.conceal)(&mut self.secrets, &expanded);
        for manifest in attachment.document().and_then(|text| Manifest::parse(text).ok()).unwrap_or_default() {
            self.secrets.add_from(&manifest.object);
        }
        if let Some(inner) = step.wrapped_line(&args) {
            self.read(None, inner, attachment)?;
        }
        let used =
            UsedStep { step, args: expanded, is_negative: parsed.is_negative, is_meant_to_fail: written.is_none() };
        for missing in self.prerequisites.take(&used, &self.topology, self.library) {
            let (cause, hint) = missing.describe(&self.prerequisites.provided, &self.topology, self.vocabulary);
            self.missing.extend(written.map(|written| (written.position.line, cause, hint)));
        }
        self.programs
            .extend(step.programs.iter().filter(|program| line.contains(**program)).map(|name| name.to_lowercase()));
        self.used.push(step);
        Ok((step, args))
    }

    fn edit(&mut self, line_number: usize, step: &Step, args: &Args) -> Result<()> {
        let before = self.topology.clone();
        step.edit_topology(&mut self.topology, self.library, args)?;
        written_secrets::add_from_topology(&mut self.secrets, &self.topology);
        let has_needed = |needs: &[Needs]| self.used.iter().any(|step| needs.contains(&step.needs));
        if has_needed(&[Needs::Cluster]) {
            ensure_same_cluster(&before.needed_cluster(), &self.topology.needed_cluster())?;
        }
        let is_deployed = has_needed(&[Needs::Balancer, Needs::Deployment]);
        if is_deployed {
            let (after, variables) = (preview(&self.topology)?, Variables::sample());
            Changes::between(Some(&preview(&before)?), &after, variables.namespace())?;
            if self.topology.charts.is_empty() && !self.used.iter().any(|step| step.adds_objects) {
                ensure_services_can_come(&after.topology, &after.objects, &variables)?;
            }
            ensure!(before != self.topology || !self.used.iter().any(|step| step.changes_objects), UNCHANGED);
        }

        if !self.used.iter().any(|step| step.changes_objects) && matches!(args.attachment, Attachment::None) {
            ensure_it_had_what_it_lost(&before, &self.topology, is_deployed)?;
        }

        // Until it is deployed, a later edit may give a setting its use.
        let ignored = self.topology.ignored_settings();
        self.void_edits.retain(|(_, setting)| is_deployed || ignored.contains(setting));
        // A whole topology may have such settings, as released ones do. The run notes them.
        if !args.attachment.rows().is_empty() {
            let [old, new] = [&before, &self.topology].map(|topology| json!(topology));
            let edited =
                ignored.into_iter().filter(|setting| old.pointer(&setting.pointer) != new.pointer(&setting.pointer));
            self.void_edits.extend(edited.map(|setting| (line_number, setting)));
        }
        Ok(())
    }
}

/// With a misspelt key, the scenario would go on with the annotation that it says is gone.
fn ensure_it_had_what_it_lost(before: &Topology, after: &Topology, is_deployed: bool) -> Result<()> {
    let Some((old, new)) = before.ingress.as_ref().zip(after.ingress.as_ref()) else { return Ok(()) };
    let is_new = |key: &&String| !old.service.annotations.contains_key(*key);
    let mut lost =
        new.service.annotations.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key).filter(is_new);
    let Some(key) = lost.next().filter(|_| new.service.annotations.len() == old.service.annotations.len() + 1) else {
        return Ok(());
    };
    // A chart's Service is not known here.
    let desired = preview(before)?;
    let Some(manifest) = desired.service(&old.name) else { return Ok(()) };
    let Some(service) = Service::of(&serde_json::from_value(manifest.object.clone())?) else { return Ok(()) };
    let nodes = [Node::any()];
    let input = Input::new(&service, &nodes, &before.cloud);
    let built = before.provider.filter(|_| is_deployed).map(|provider| provider.build(&input));
    let written_back = built.into_iter().flat_map(|built| built.effects.write_back).map(|(key, _)| key);
    let keys: Vec<String> = service.annotations.keys().cloned().chain(written_back).collect();
    let hint = nearest(key, keys.iter().map(String::as_str)).map(|meant| format!("; did you mean \"{meant}\"?"));
    ensure!(keys.contains(key), "the ingress Service has no annotation \"{key}\" to lose{}", hint.unwrap_or_default());
    Ok(())
}

const UNCHANGED: &str = "the topology has this already, so the edit would not undo what an earlier step did to its \
    objects; patch or scale them instead";
