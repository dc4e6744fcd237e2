//! `lblab explain`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use super::exit::Exit;
use super::host_probes;
use super::judging::{CloudFlags, Outcome, ReportFlags};
use crate::check::{self, Options, Report, Reports, Selection};
use crate::objects::Gap;
use crate::objects::names::is_label;
use crate::objects::snapshot::{HostProbe, Note};
use crate::source::api::{self, Scope};
use crate::support::nearest;

#[derive(clap::Args)]
pub struct Explain {
    /// Show the whole path of these hosts. Default: list all hosts, the broken ones first
    #[arg(value_name = "HOST", value_parser = host)]
    hosts: Vec<String>,
    /// The kubeconfig's context. Default: the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Only the hosts of this namespace. What the account may not list everywhere is listed there
    #[arg(long, short, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// Also write what was read, redacted, to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Explain a file that --save has written, in place of a cluster; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    file: Option<PathBuf>,
    /// Ask DNS for each host, and send it one request. With LBLAB_LAB set, that lab's outside client does
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    cloud: CloudFlags,
    #[command(flatten)]
    report: ReportFlags,
}

impl Explain {
    pub async fn run(self) -> Result<Exit> {
        let (mut objects, gap) = match &self.file {
            Some(path) => api::load(path, check::reads_settings_of)?,
            None => (self.read().await.context("the cluster cannot be read")?, None),
        };
        let selection = Selection { hosts: self.hosts.clone(), namespaces: Vec::from_iter(self.namespace.clone()) };
        if self.probe {
            objects.retain(|object| object["kind"] != HostProbe::KIND);
            let hosts = selection.narrow(self.judge(objects.clone(), None)?).hosts;
            objects.extend(host_probes::send(&hosts).await?);
        }
        if let Some(path) = &self.save {
            api::save(&objects, path).with_context(|| format!("{} cannot be written", path.display()))?;
        }
        let whole = self.judge(objects, gap)?;
        let known: Vec<String> = whole.hosts.iter().map(|path| path.host.clone()).collect();
        let reports = Reports(vec![selection.narrow(whole)]);
        let (mut complaints, lack) = (self.cloud.caveats(&reports), self.lack(&reports.0[0], &known));
        let exit = self.report.exit(&reports, lack.clone(), &mut complaints);
        complaints.extend(lack.filter(|_| exit == Exit::Failed));
        let (annotations, report) =
            self.report.render(&reports, false, || reports.0[0].explanation(!self.hosts.is_empty()))?;
        Ok(Outcome { annotations, report, complaints, exit }.print())
    }

    async fn read(&self) -> Result<Vec<Value>> {
        let client = api::connect(self.context.clone()).await?;
        let fallback = self.namespace.clone().unwrap_or(client.default_namespace().to_owned());
        api::read(client, &Scope::Cluster { fallback }, check::reads_settings_of).await
    }

    fn judge(&self, objects: Vec<Value>, gap: Option<Gap>) -> Result<Report> {
        let mut inventory = api::inventory(objects);
        inventory.gaps.extend(gap);
        let options = self.cloud.over(Options { hosts: self.hosts.clone(), ..Options::default() }, 1);
        let report = check::check(&inventory, &options)?;
        // The process ends soon, and freeing a large cluster's objects one by one is slow.
        std::mem::forget(inventory);
        Ok(report)
    }

    /// Says that a named host, or every host, has no path.
    fn lack(&self, report: &Report, known: &[String]) -> Option<String> {
        let place = self.namespace.as_ref().map(|name| format!(" in the namespace {name}")).unwrap_or_default();
        let Some(host) = self.hosts.iter().find(|host| report.hosts.iter().all(|path| path.host != **host)) else {
            return report
                .hosts
                .is_empty()
                .then(|| format!("no route and no Certificate that was read{place} names a host"));
        };
        let meant = nearest(host, known.iter().map(String::as_str)).filter(|meant| meant != host);
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        Some(format!("no route and no Certificate that was read{place} names {host}{hint}"))
    }
}

/// People paste a URL.
fn host(text: &str) -> Result<String, String> {
    let name = text.split_once("://").map_or(text, |(_, rest)| rest.split(['/', ':']).next().unwrap_or(rest));
    let name = name.trim_end_matches('.').to_lowercase();
    let is_name = name == "*" || name.trim_start_matches("*.").split('.').all(is_label);
    if is_name { Ok(name) } else { Err("write a host name, such as shop.example.com".to_owned()) }
}

fn namespace(text: &str) -> Result<String, String> {
    if is_label(text) { Ok(text.to_owned()) } else { Err("no namespace can have this name".to_owned()) }
}
