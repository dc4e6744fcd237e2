//! Goes through one scenario's steps without a lab. Edits of the topology are made, and held to what a lab would allow.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::input::{Attachment, Manifest, Secrets};
use crate::scenario::changes::{Changes, ensure_same_cluster};
use crate::scenario::sources::preview;
use crate::steps::{Args, Needs, Role, Step, Vocabulary};
use crate::topology::{Ignored, Library, Topology, Variables};

pub struct DryRun<'a> {
    pub topology: Topology,
    pub used: Vec<&'a Step>,
    pub programs: Vec<String>,
    pub secrets: Secrets,
    pub asserts: bool,
    /// Settings that steps have made and that nothing reads, with the steps' lines.
    pub void_edits: Vec<(usize, Ignored)>,
    vocabulary: &'a Vocabulary,
    library: &'a Library,
    /// After a topology that could not be read, edits of it are passed over: they would all fail for that one reason.
    has_topology: bool,
}

impl<'a> DryRun<'a> {
    pub fn new(vocabulary: &'a Vocabulary, library: &'a Library) -> Self {
        let (topology, used, programs, secrets, void_edits) = Default::default();
        Self { topology, used, programs, secrets, asserts: false, void_edits, vocabulary, library, has_topology: true }
    }

    pub fn step(&mut self, line_number: usize, line: &str, attachment: &Attachment) -> Result<()> {
        let (step, args) = self.read(line, attachment)?;
        self.asserts |= matches!(step.role, Role::Assertion | Role::Own);
        if step.is_edit() && self.has_topology {
            self.edit(line_number, step, &args).inspect_err(|_| self.has_topology = false)?;
        }
        Ok(())
    }

    /// Checks the step's arguments, and notes what it needs.
    fn read(&mut self, line: &str, attachment: &Attachment) -> Result<(&'a Step, Args)> {
        let (step, values) = self.vocabulary.find(line)?;
        step.check_attachment(line, attachment)?;
        let args = Args { values, attachment: attachment.clone() };
        let expanded = args.expanded(&Variables::sample())?;
        (step.lint)(&expanded, self.library)?;
        (step.conceal)(&mut self.secrets, &expanded);
        for manifest in attachment.document().and_then(|text| Manifest::parse(text).ok()).unwrap_or_default() {
            self.secrets.add_from(&manifest.object);
        }
        if let Some(inner) = step.wrapped_line(&args) {
            self.read(inner, attachment)?;
        }
        self.programs
            .extend(step.programs.iter().filter(|program| line.contains(**program)).map(|name| name.to_lowercase()));
        self.used.push(step);
        Ok((step, args))
    }

    fn edit(&mut self, line_number: usize, step: &Step, args: &Args) -> Result<()> {
        let before = self.topology.clone();
        step.edit_topology(&mut self.topology, self.library, args)?;
        let has_needed = |needs: &[Needs]| self.used.iter().any(|step| needs.contains(&step.needs));
        if has_needed(&[Needs::Cluster]) {
            ensure_same_cluster(&before.cluster, &self.topology.cluster)?;
        }
        let is_deployed = has_needed(&[Needs::Balancer, Needs::Deployment]);
        if is_deployed {
            Changes::between(Some(&preview(&before)?), &preview(&self.topology)?, Variables::sample().namespace())?;
            ensure!(before != self.topology || !self.used.iter().any(|step| step.changes_objects), UNCHANGED);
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

const UNCHANGED: &str = "the topology has this already, so the edit would not undo what an earlier step did to its \
    objects; patch or scale them instead";
