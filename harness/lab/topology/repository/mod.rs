//! A cluster of a repository in a topology: how it is read, and what a lab deploys of it.

mod cert_manager;
mod edge;
mod members;
mod mentions;
mod release;
mod secrets;
mod stand_in;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use edge::Edge;
pub use release::Release;

use crate::objects::{Inventory, Standing, Subject};
use crate::source::{self, Access, RenderContext, Results};
use crate::support::Problem;

/// A cluster as `lblab check` reads it. The lab deploys its edge: all that lies between a client and a certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Repository {
    /// The cluster's folder, relative to this file. In a doc string it is relative to the working directory.
    pub path: PathBuf,
    /// The name of the cluster, where that folder deploys to several.
    pub destination: Option<String>,
    /// Download remote charts, dependencies and bases.
    #[serde(default)]
    pub fetch: bool,
    /// The applications that run as they are, each as NAMESPACE/NAME of its workload. The echo application runs in the
    /// place of the others.
    #[serde(default)]
    pub keep: Vec<String>,
    /// Secrets that Git does not have and the cluster does, each as NAMESPACE/NAME. A change may begin to use them.
    #[serde(default)]
    pub secrets: Vec<String>,
}

/// Lint and each scenario read the same cluster, and Helm runs once for all of them.
static RESULTS: LazyLock<Arc<Results>> = LazyLock::new(|| Arc::new(Results::keeping_releases()));

impl Repository {
    /// What a suite may read of it. It may be a stranger's pull request, also where the suite is trusted.
    pub fn access(&self) -> Result<Access, Problem> {
        Access::around([&self.path], self.fetch)
    }

    /// Each cluster at its path.
    pub fn clusters(&self, access: Access) -> Result<Vec<Inventory>, Problem> {
        let context = RenderContext::sharing(access, RESULTS.clone());
        let mut inventories = source::read(std::slice::from_ref(&self.path), &[], context)?;
        if let Some(gap) = inventories.iter().flat_map(|one| &one.gaps).find(|gap| gap.subject == Subject::Damaged) {
            return Err(Problem { line: gap.line, ..Problem::new(&gap.file, &gap.reason) });
        }
        // What no cluster is seen to deploy may still be installed by hand, so its gaps count.
        let unclaimed = inventories.iter().filter(|one| one.standing == Standing::Unclaimed);
        let gaps: Vec<_> = unclaimed.flat_map(|one| one.gaps.clone()).collect();
        inventories.retain(|one| one.standing == Standing::Cluster);
        inventories.iter_mut().for_each(|one| one.gaps.extend(gaps.clone()));
        Ok(inventories)
    }

    /// The one cluster that it names.
    pub fn inventory(&self, access: Access) -> Result<Inventory, Problem> {
        let mut clusters = self.clusters(access)?;
        let names: Vec<String> = clusters.iter().filter_map(|one| one.name.clone()).collect();
        let problem = |cause: String, hint: &str| Err(Problem::new(self.path.display(), cause).hint(hint.to_owned()));
        if self.destination.is_some() || clusters.len() > 1 {
            clusters.retain(|one| Self::destination_of(one) == self.destination.as_deref());
        }
        let Ok([cluster]) = <[Inventory; 1]>::try_from(clusters) else {
            let wanted = self
                .destination
                .as_ref()
                .map_or("is not one cluster".to_owned(), |name| format!("does not deploy to {name}"));
            let cause = format!("{wanted}; its clusters are: {}", names.join(", "));
            return problem(cause, "name the folder of one cluster, or set repository.destination");
        };
        if cluster.sets.len() > 1 {
            let sets: Vec<&str> = cluster.sets.iter().filter_map(|set| set.name.as_deref()).collect();
            let cause = format!("has parts that define the same objects: {}", sets.join(", "));
            return problem(cause, "name the folder of one cluster");
        }
        Ok(cluster)
    }

    /// `None` for the cluster that its own folder is applied to.
    pub fn destination_of(cluster: &Inventory) -> Option<&str> {
        Some(cluster.name.as_ref()?.split_once(" (from ")?.0)
    }
}

#[cfg(test)]
mod tests;
