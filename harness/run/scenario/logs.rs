//! The log of a pod, or of a workload or a Service, since the scenario began: every pod, container and run.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use regex::Regex;

use super::cluster::ClusterScenario;
use crate::cloud::agent::command;
use crate::lab::logs::LogReader;
use crate::lab::pods::PodSelector;
use crate::objects::pod_state;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::Known;
use crate::support::wait::hopeless;

pub struct PodLog<'a> {
    cluster: &'a ClusterScenario,
    query: Query,
    namespace: String,
    reader: LogReader,
    running: Vec<Pod>,
}

/// Whom a line is about. A program of the lab's, such as cert-manager, logs for all scenarios at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum About {
    ThisScenario,
    Nobody,
    AnotherScenario,
}

impl<'a> PodLog<'a> {
    pub fn new(cluster: &'a ClusterScenario, query: Query) -> Result<Self> {
        let namespace = query.namespace.clone().ok_or_else(|| hopeless(format!("a {} has no pods", query.kind)))?;
        Ok(Self {
            cluster,
            reader: LogReader::new(&namespace, cluster.started_ms),
            query,
            namespace,
            running: Vec::new(),
        })
    }

    /// Gives `take` the lines that are new since the last read.
    pub async fn read(&mut self, mut take: impl FnMut(&str, About)) -> Result<()> {
        let (lab, tenant) = (self.cluster.lab(), &self.cluster.tenant);
        let (objects, mut selectors) = (lab.kubernetes.list(&self.query).await?, Vec::new());
        for object in &objects {
            let earlier = tenant.selectors.iter().filter(|(at, _)| at.is_same(&Reference::to(object)));
            selectors.extend(earlier.map(|(_, labels)| PodSelector::Labelled(labels.clone())));
            selectors
                .extend([PodSelector::of(&lab.kubernetes, object).await?, PodSelector::EverOf(Reference::to(object))]);
        }
        match (self.query.kind.as_str(), &self.query.name) {
            // A pod's log outlives it.
            ("Pod", Some(name)) => selectors.push(PodSelector::Named(name.clone())),
            _ => ensure!(!objects.is_empty(), "there is no such {}", self.query.kind),
        }
        let is_selected = |pod: &kube::api::ObjectMeta| selectors.iter().any(|selector| selector.selects(pod));
        self.running = lab.kubernetes.list_of::<Pod>(&self.namespace).await?;
        self.running.retain(|pod| is_selected(&pod.metadata));
        let past = command::PastPods { namespace: self.namespace.clone(), since_ms: self.cluster.started_ms };
        let past = lab.agent.call(past).await?.into_iter().filter(is_selected).filter_map(|pod| pod.name);
        let names: Vec<String> = past.chain(self.running.iter().map(|pod| pod.name().to_owned())).collect();
        ensure!(!names.is_empty(), "it has had no pods");

        let entries = tenant.ledger.entries();
        let is_own =
            self.query.one().is_some_and(|at| tenant.owns(&at)) || tenant.namespaces().contains(&self.namespace);
        let shared_objects = entries.objects.iter().filter(|at| at.namespace.is_none()).map(|at| at.name.clone());
        let own_names: Vec<String> = entries.namespaces().into_iter().chain(shared_objects).collect();
        let about = |line: &str| match about(line, &entries.namespace, &own_names) {
            _ if is_own => About::ThisScenario,
            About::Nobody if tenant.is_alone => About::ThisScenario,
            other => other,
        };
        self.reader.read(&lab.agent, &names, |line| take(&line.text, about(&line.text))).await?;
        self.reader.unfinished().for_each(|text| take(&text, about(&text)));
        Ok(())
    }

    /// Whether what was read is all there is. Without that, a line's absence says nothing.
    pub fn ensure_whole(&self) -> Result<()> {
        if let Some((pod, container)) = self.reader.incomplete.first() {
            return Err(hopeless(format!(
                "a run of the container {container} of {pod} was gone before its log was read"
            )));
        }
        ensure!(!self.reader.containers.is_empty(), "none of its containers has started");
        for pod in &self.running {
            let mut started = pod_state::container_statuses(pod).filter(|status| status.container_id.is_some());
            let has_log =
                |container: &String| self.reader.containers.contains(&(pod.name().to_owned(), container.clone()));
            if let Some(status) = started.find(|status| !has_log(&status.name)) {
                bail!("the log of the container {} of {} cannot be read", status.name, pod.name());
            }
        }
        Ok(())
    }

    /// Whether each container that can start has, so that it has had its chance to log.
    pub fn ensure_started(&self) -> Result<()> {
        let is_waiting = |pod: &&Pod| {
            let mut statuses = pod_state::container_statuses(pod).peekable();
            pod_state::is_starting(pod)
                && (statuses.peek().is_none() || statuses.any(|status| status.container_id.is_none()))
        };
        match self.running.iter().find(is_waiting) {
            Some(pod) => bail!("{}", pod_state::describe(pod)),
            None => self.ensure_whole(),
        }
    }
}

/// A scenario's namespace is unique, and is in its host names too. Its other names count only as a quoted value.
fn about(line: &str, namespace: &str, own_names: &[String]) -> About {
    static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bs[0-9a-f]{7}\b").expect("it is a constant"));
    let is_value = |name: &String| [format!("\"{name}\""), format!("\"{name}/")].iter().any(|form| line.contains(form));
    match () {
        () if line.contains(namespace) => About::ThisScenario,
        () if NAMESPACE.is_match(line) => About::AnotherScenario,
        () if own_names.iter().any(is_value) => About::ThisScenario,
        () => About::Nobody,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_programs_line_belongs_to_the_scenario_that_it_names() {
        for (line, wanted) in [
            (r#""issued" key="s0000001/shop""#, About::ThisScenario),
            (r#""issued" key="blog/shop""#, About::ThisScenario),
            (r#""issued" key="s0000002/shop" issuer="blog""#, About::AnotherScenario),
            ("panic in a blogger", About::Nobody),
        ] {
            assert_eq!(about(line, "s0000001", &["blog".to_owned()]), wanted, "{line}");
        }
    }
}
