//! Runs generators, and combines them in a matrix or a merge.
//!
//! Every step takes many generators at once, so that Helm runs once for a step and not once for each element.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::expand::GeneratorInput;
use super::git::Checkout;
use super::parameters::{Parameters, flatten};
use super::spec::{Generator, Git, Kind, Matrix, Merge, refusal};
use super::template::{Job, Syntax};
use super::{clusters, list};
use crate::source::RenderError;
use crate::support::without_password;

pub struct Generators<'a> {
    input: &'a GeneratorInput<'a>,
    syntax: Syntax,
    pub files: BTreeSet<PathBuf>,
    pub assumed: BTreeSet<String>,
}

/// For each generator, the sets of parameters that it gives.
type Outputs = Vec<Vec<Parameters>>;

impl<'a> Generators<'a> {
    pub fn new(input: &'a GeneratorInput<'a>, syntax: Syntax) -> Self {
        Self { input, syntax, files: BTreeSet::new(), assumed: BTreeSet::new() }
    }

    /// `depth` counts the matrix and merge generators around these.
    pub fn run(&mut self, generators: &[Generator], depth: usize) -> Result<Outputs, RenderError> {
        let (mut matrices, mut merges) = (Vec::new(), Vec::new());
        for generator in generators {
            match &generator.kind {
                Kind::Matrix(matrix) => matrices.push(matrix),
                Kind::Merge(merge) => merges.push(merge),
                Kind::List(_) | Kind::Git(_) | Kind::Clusters(_) => {}
            }
        }
        let mut products = self.matrices(&matrices, depth)?.into_iter();
        let mut merged = self.merges(&merges, depth)?.into_iter();
        let (mut outputs, mut count) = (Vec::new(), 0);
        for generator in generators {
            let sets = match &generator.kind {
                Kind::List(list) => list::generate(list, self.syntax)?,
                Kind::Git(git) => self.git(git)?,
                Kind::Clusters(clusters) => {
                    self.assumed.insert("Argo CD has no cluster that the input does not show".to_owned());
                    clusters::generate(clusters, self.input.cluster_secrets, self.syntax)?
                }
                Kind::Matrix(_) => products.next().unwrap_or_default(),
                Kind::Merge(_) => merged.next().unwrap_or_default(),
            };
            count += sets.len();
            if count > MOST_APPLICATIONS {
                return Err(refusal(format!("its generators give more than {MOST_APPLICATIONS} elements")));
            }
            outputs.push(sets);
        }
        self.add_values(generators, &mut outputs)?;
        generators.iter().zip(outputs).map(|(generator, sets)| select(generator, sets)).collect()
    }

    fn run_nested<'v>(
        &mut self,
        written: impl IntoIterator<Item = &'v Value>,
        depth: usize,
    ) -> Result<Outputs, RenderError> {
        let generators: Vec<Generator> = written.into_iter().map(Generator::parse).collect::<Result<_, _>>()?;
        match (generators.is_empty(), depth) {
            (true, _) => Ok(Vec::new()),
            (false, 0 | 1) => self.run(&generators, depth + 1),
            (false, _) => Err(refusal("Argo CD allows only one level of matrix or merge inside another")),
        }
    }

    fn git(&mut self, git: &Git) -> Result<Vec<Parameters>, RenderError> {
        let url = without_password(&git.repo_url);
        let top = (self.input.checkout)(&git.repo_url)
            .ok_or_else(|| refusal(format!("its Git generator reads {url}, which is not this repository")))?;
        if !["", "HEAD"].contains(&git.revision.as_str()) {
            self.assumed.insert(format!("revision {} of {url} has the files of this checkout", git.revision));
        }
        Checkout { top, access: self.input.access, syntax: self.syntax }.generate(git, &mut self.files)
    }

    /// Each of a generator's `values` is a template over the other parameters.
    fn add_values(&self, generators: &[Generator], outputs: &mut Outputs) -> Result<(), RenderError> {
        let (mut templates, mut receivers) = (Vec::new(), Vec::new());
        for (generator, sets) in generators.iter().zip(outputs) {
            if let Some(values) = generator.values().filter(|values| !values.is_empty()) {
                receivers.extend(sets.iter_mut().map(|parameters| (templates.len(), parameters)));
                templates.push(json!({"values": values}));
            }
        }
        let jobs = receivers.iter().map(|(at, parameters)| Job { template: &templates[*at], parameters });
        let rendered = self.syntax.render(&jobs.collect::<Vec<_>>())?;
        receivers.into_iter().zip(rendered).for_each(|((_, parameters), values)| parameters.add(values, self.syntax));
        Ok(())
    }

    fn matrices(&mut self, matrices: &[&Matrix], depth: usize) -> Result<Outputs, RenderError> {
        if matrices.iter().any(|matrix| matrix.generators.len() != 2) {
            return Err(refusal("a matrix generator needs exactly two generators"));
        }
        let firsts = self.run_nested(matrices.iter().map(|matrix| &matrix.generators[0]), depth)?;
        let mut jobs = Vec::new();
        for (matrix, sets) in matrices.iter().zip(&firsts) {
            jobs.extend(sets.iter().map(|parameters| Job { template: &matrix.generators[1], parameters }));
        }
        let mut seconds = self.run_nested(&self.syntax.render_generators(&jobs)?, depth)?.into_iter();
        let mut outputs = Vec::new();
        for sets in &firsts {
            let mut product = Vec::new();
            for first in sets {
                for second in seconds.next().unwrap_or_default() {
                    product.push(combine(first, second, self.syntax)?);
                }
            }
            outputs.push(product);
        }
        Ok(outputs)
    }

    fn merges(&mut self, merges: &[&Merge], depth: usize) -> Result<Outputs, RenderError> {
        if merges.iter().any(|merge| merge.generators.len() < 2 || merge.merge_keys.is_empty()) {
            return Err(refusal("a merge generator needs at least two generators and one merge key"));
        }
        let mut inputs = self.run_nested(merges.iter().flat_map(|merge| &merge.generators), depth)?.into_iter();
        let mut outputs = Vec::new();
        for merge in merges {
            let mut base = by_merge_keys(merge, inputs.next().unwrap_or_default())?;
            for later in inputs.by_ref().take(merge.generators.len() - 1) {
                for (key, winner) in by_merge_keys(merge, later)? {
                    base.entry(key).and_modify(|parameters| parameters.override_with(&winner));
                }
            }
            outputs.push(base.into_values().collect());
        }
        Ok(outputs)
    }
}

fn select(generator: &Generator, mut sets: Vec<Parameters>) -> Result<Vec<Parameters>, RenderError> {
    if let Some(selector) = &generator.selector {
        ensure_no_segments(selector)?;
        sets.retain(|parameters| selector.matches(&flatten(&parameters.fields)));
    }
    if sets.is_empty() && matches!(generator.kind, Kind::Clusters(_)) {
        return Err(refusal("its selector matches no cluster Secret in the input, so its clusters are unknown"));
    }
    Ok(sets)
}

/// Argo CD does not flatten this one list, so a selector sees it differently there.
fn ensure_no_segments(selector: &Selector) -> Result<(), RenderError> {
    match selector.to_string().contains("path.segments") {
        true => Err(refusal("lblab does not apply a selector on path.segments")),
        false => Ok(()),
    }
}

/// With Go templates the first generator wins. The older templates allow no conflict.
fn combine(first: &Parameters, mut second: Parameters, syntax: Syntax) -> Result<Parameters, RenderError> {
    let differs = |(name, value): &(&String, &Value)| second.fields.get(*name).is_some_and(|other| other != *value);
    if let (Syntax::Plain, Some((name, _))) = (syntax, first.fields.iter().find(differs)) {
        return Err(refusal(format!("the generators of its matrix give different values for `{name}`")));
    }
    second.override_with(first);
    if syntax == Syntax::Plain {
        // Only elementsYaml can hold more than strings. A matrix prints those fields, in Go's own notation.
        if second.fields.values().any(|value| value.is_object() || value.is_array()) {
            return Err(refusal("the elementsYaml in its matrix has nested fields, which need goTemplate"));
        }
        let fields = std::mem::take(&mut second.fields);
        second.add(fields.into(), syntax);
    }
    Ok(second)
}

/// A merge key is the name of a parameter, and never a path into one.
fn by_merge_keys(merge: &Merge, sets: Vec<Parameters>) -> Result<BTreeMap<String, Parameters>, RenderError> {
    let mut found = BTreeMap::new();
    for parameters in sets {
        let mut key = json!(merge.merge_keys.iter().map(|name| parameters.fields.get(name)).collect::<Vec<_>>());
        key.sort_all_objects();
        if found.insert(key.to_string(), parameters).is_some() {
            let keys = merge.merge_keys.join(", ");
            return Err(refusal(format!("a generator in its merge gives two elements with the same {keys}")));
        }
    }
    Ok(found)
}

const MOST_APPLICATIONS: usize = 5_000;
