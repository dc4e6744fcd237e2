//! Which scenarios a command is about.

use std::str::FromStr;

use clap::ValueEnum;
use cucumber::tag::Ext;
use gherkin::tagexpr::TagOperation;
use regex::Regex;

use super::Case;
use crate::embedded::digest;
use crate::lab::source::Source;
use crate::provider::Provider;
use crate::provider::settings::Version;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Only scenarios whose tags fit, such as '@DO-1 or not @serial'
    #[arg(long, value_name = "EXPRESSION")]
    pub tags: Option<TagOperation>,
    /// Only scenarios whose name matches this regular expression
    #[arg(long, value_name = "REGEX")]
    pub name: Option<Regex>,
    /// Only scenarios whose topology has this provider; `none` for those that have none
    #[arg(long)]
    pub provider: Option<ProviderChoice>,
    /// Only the I-th of N parts. A scenario stays in its part until its own text changes
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderChoice(pub Option<Provider>);

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Selection {
    pub fn admits(&self, case: &Case) -> bool {
        self.tags.as_ref().is_none_or(|expression| expression.eval(&case.tags))
            && self.name.as_ref().is_none_or(|name| name.is_match(&case.name))
            && self.provider.is_none_or(|choice| choice.0 == case.topology.provider)
            && self.shard.is_none_or(|shard| shard.holds(case))
    }
}

impl Case {
    /// The first of its version tags that the lab would not satisfy.
    pub fn unmet_need(&self, source: &Source) -> Option<&str> {
        let is_unmet = |tag: &&String| match version_needed(tag) {
            Some(Ok(("kubernetes", least))) => source.kubernetes_of(&self.topology.cluster) < least,
            Some(Ok((_, least))) => source.cert_manager_of(&self.topology.cluster) < least,
            _ => false,
        };
        self.tags.iter().find(is_unmet).map(String::as_str)
    }
}

impl Shard {
    fn holds(self, case: &Case) -> bool {
        let words = [&case.feature, &case.name].into_iter().chain(case.lines.iter().map(|line| &line.step.value));
        u64::from_str_radix(&digest(words.map(String::as_bytes)), 16)
            .is_ok_and(|hash| hash % self.count + 1 == self.index)
    }
}

/// Reads `@kubernetes>=1.30` and `@cert-manager>=1.18`. `None` for any other tag.
pub(super) fn version_needed(tag: &str) -> Option<Result<(&str, Version), String>> {
    let (what, version) = tag.split_once(">=")?;
    Some(match what {
        "kubernetes" | "cert-manager" => version.parse().map(|version| (what, version)),
        _ => Err(format!("@{tag}: only kubernetes and cert-manager have versions")),
    })
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write I/N, with I from 1 to N")
    }
}

impl FromStr for ProviderChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = || Provider::value_variants().iter().map(Provider::to_string).collect::<Vec<_>>().join(", ");
        let provider = (text != "none").then(|| {
            <Provider as ValueEnum>::from_str(text, false).map_err(|_| format!("it is one of {}, or none", names()))
        });
        provider.transpose().map(Self)
    }
}
