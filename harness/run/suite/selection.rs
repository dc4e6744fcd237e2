//! Which scenarios a command is about.

use std::fmt;
use std::path::{Component, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use cucumber::tag::Ext;
use gherkin::tagexpr::TagOperation;
use regex::Regex;

use super::Case;
use crate::lab::source::Source;
use crate::lab::topology::Cluster;
use crate::provider::Provider;
use crate::provider::settings::Version;
use crate::run::report::coverage::{RunRecord, SelectionRecord, ShardRecord, Versions};
use crate::support::embedded::digest;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Only scenarios whose tags fit, such as '@DO-1 or not @serial'
    #[arg(long, value_name = "EXPRESSION")]
    pub tags: Option<TagExpression>,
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

#[derive(Clone, Debug)]
pub struct TagExpression {
    written: String,
    parsed: TagOperation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderChoice(pub Option<Provider>);

#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Selection {
    /// What the run is a part of. `suite` has the cases from which it selects.
    pub fn record(&self, paths: &[PathBuf], suite: &[Case], source: &Source) -> RunRecord {
        let all_jobs = Self { provider: None, shard: None, ..self.clone() };
        let whole = suite.iter().filter(|case| all_jobs.admits(case) && case.unmet_need(source).is_none());
        let all_shards = Self { provider: self.provider, ..Self::default() };
        let cases: Vec<&Case> = whole.clone().filter(|case| all_shards.admits(case)).collect();
        let providers = whole.map(|case| ProviderChoice(case.topology.provider).to_string());
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        let digests: Vec<String> = cases.iter().map(|case| case.digest()).collect();
        RunRecord {
            selection: SelectionRecord {
                paths: paths
                    .iter()
                    .map(|path| {
                        path.components()
                            .filter(|part| *part != Component::CurDir)
                            .collect::<PathBuf>()
                            .display()
                            .to_string()
                    })
                    .collect(),
                tags: self.tags.as_ref().map(|tags| tags.written.clone()),
                name: self.name.as_ref().map(Regex::to_string),
                provider: self.provider.map(|choice| choice.to_string()),
                digest: digest(digests.iter().map(String::as_bytes)),
            },
            versions: Versions {
                lblab: env!("CARGO_PKG_VERSION").to_owned(),
                images: format!("{:?}", source.origin).to_lowercase(),
                kubernetes: source.kubernetes_of(&Cluster::default()),
                cert_manager: source.cert_manager_of(&Cluster::default()),
            },
            shard: ShardRecord {
                index,
                count,
                with_scenarios: cases.iter().map(|case| case.shard_among(count)).collect(),
            },
            providers: providers.filter(|_| self.provider.is_some()).collect(),
        }
    }

    pub fn admits(&self, case: &Case) -> bool {
        self.tags.as_ref().is_none_or(|expression| expression.parsed.eval(&case.tags))
            && self.name.as_ref().is_none_or(|name| name.is_match(&case.name))
            && self.provider.is_none_or(|choice| choice.0 == case.topology.provider)
            && self.shard.is_none_or(|shard| case.shard_among(shard.count) == shard.index)
    }
}

impl Case {
    fn digest(&self) -> String {
        let words = [&self.feature, &self.name].into_iter().chain(self.lines.iter().map(|line| &line.step.value));
        digest(words.map(String::as_bytes))
    }

    fn shard_among(&self, count: u64) -> u64 {
        u64::from_str_radix(&self.digest(), 16).expect("a digest is 12 hex digits") % count + 1
    }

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

impl fmt::Display for ProviderChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(provider) => provider.fmt(f),
            None => f.write_str("none"),
        }
    }
}

impl FromStr for TagExpression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self { written: text.to_owned(), parsed: text.parse::<TagOperation>().map_err(|error| error.to_string())? })
    }
}
