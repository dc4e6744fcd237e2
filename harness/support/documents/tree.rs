//! Builds a document's value from its events: expands aliases, and merges at `<<`.

use super::events::{Event, Kind};
use super::node::{Fields, Node, Refusal};
use crate::support::yaml::{MAX_ALIASED_ITEMS, MAX_ALIASES, MAX_DEPTH};

/// What the aliases of a file have cost so far.
#[derive(Default)]
pub(super) struct AliasUse {
    aliases: usize,
    items: usize,
    bytes: usize,
}

pub(super) fn build(events: &[Event], aliases: &mut AliasUse) -> Result<Option<Node>, Refusal> {
    (!events.is_empty()).then(|| Builder { events, next: 0, alias_line: None, aliases }.node(0)).transpose()
}

struct Builder<'a> {
    events: &'a [Event],
    next: usize,
    /// The line of the alias that is being expanded. All that the alias stands for gets this line.
    alias_line: Option<usize>,
    aliases: &'a mut AliasUse,
}

impl<'a> Builder<'a> {
    fn node(&mut self, depth: usize) -> Result<Node, Refusal> {
        let (line, kind) = self.take()?;
        match kind {
            Kind::Scalar(scalar) => Ok(Node::scalar(line, scalar.value().map_err(|cause| Refusal::new(line, cause))?)),
            Kind::Alias(anchor) => self.expand(*anchor, line)?.node(depth),
            _ if depth == MAX_DEPTH => Err(Refusal::too_deep(line)),
            Kind::ListStart => Ok(Node::list(line, self.items(depth + 1)?)),
            Kind::MappingStart => Ok(Node::mapping(line, self.fields(depth + 1)?)),
            Kind::End => unreachable!("the parser ends only what it has started, and gives each key a value"),
        }
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Refusal> {
        let mut items = Vec::new();
        while !self.take_end() {
            items.push(self.node(depth)?);
        }
        Ok(items)
    }

    fn fields(&mut self, depth: usize) -> Result<Fields, Refusal> {
        let mut fields = Fields::default();
        while !self.take_end() {
            let (line, mut key) = self.take()?;
            match key {
                Kind::Scalar(scalar) if scalar.is_merge_key() => {
                    self.merge(&mut fields, line, depth)?;
                    continue;
                }
                Kind::Alias(anchor) => key = self.expand(*anchor, line)?.take()?.1,
                _ => {}
            }
            let Kind::Scalar(key) = key else { return Err(Refusal::new(line, "a list or a mapping cannot be a key")) };
            fields.set(key.key().map_err(|cause| Refusal::new(line, cause))?, line, self.node(depth)?);
        }
        Ok(fields)
    }

    /// go-yaml v2 merges where the `<<` stands, so a merge replaces the keys above it. In a list, the first wins.
    fn merge(&mut self, fields: &mut Fields, line: usize, depth: usize) -> Result<(), Refusal> {
        let sources = match self.events[self.next].kind {
            Kind::ListStart => self.take().and_then(|_| self.items(depth))?,
            _ => vec![self.node(depth)?],
        };
        match sources.into_iter().rev().all(|source| fields.merge(source)) {
            true => Ok(()),
            false => Err(Refusal::new(line, "`<<` takes a mapping, or a list of mappings")),
        }
    }

    /// A builder that reads the anchor's value again.
    fn expand(&mut self, anchor: usize, line: usize) -> Result<Builder<'_>, Refusal> {
        self.aliases.aliases += usize::from(self.alias_line.is_none());
        self.aliases.ensure_within_limits(line)?;
        Ok(Builder { events: self.events, next: anchor, alias_line: Some(line), aliases: self.aliases })
    }

    fn take(&mut self) -> Result<(usize, &'a Kind), Refusal> {
        let Event { line, kind } = &self.events[self.next];
        self.next += 1;
        let Some(alias_line) = self.alias_line else { return Ok((*line, kind)) };
        self.aliases.items += 1;
        if let Kind::Scalar(scalar) = kind {
            self.aliases.bytes += scalar.text.len();
        }
        self.aliases.ensure_within_limits(alias_line).map(|()| (alias_line, kind))
    }

    fn take_end(&mut self) -> bool {
        let is_end = matches!(self.events[self.next].kind, Kind::End);
        // Rust 1.95 optimises `self.next += usize::from(is_end)` wrongly: its pass SimplifyComparisonIntegral drops the
        // comparison. `ci/lab nightly optimised` finds such faults.
        if is_end {
            self.next += 1;
        }
        is_end
    }
}

impl AliasUse {
    fn ensure_within_limits(&self, line: usize) -> Result<(), Refusal> {
        if self.aliases > MAX_ALIASES || self.items > MAX_ALIASED_ITEMS || self.bytes > MAX_ALIASED_BYTES {
            let limits = "the limit is 10,000 aliases that expand to 200,000 items and 64 MiB";
            return Err(Refusal::new(line, format!("this is too complex: {limits}")));
        }
        Ok(())
    }
}

const MAX_ALIASED_BYTES: usize = 64 << 20;
