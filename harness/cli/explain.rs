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
    /// Show every hop of these hosts, from DNS to the certificate. Default: list all hosts, with broken hosts first
    #[arg(value_name = "HOST", value_parser = host)]
    hosts: Vec<String>,
    /// The kubeconfig context to use. Default: the current context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Explain only the hosts of this namespace. If your account may not list a kind in all namespaces, lblab lists
    /// that kind in this namespace
    #[arg(long, short, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
    /// Also save the objects that were read to this file, with secret values removed
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Read a file that --save has written, instead of a cluster. Pass - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    file: Option<PathBuf>,
    /// Look up each host in DNS, and send one request to the host. If LBLAB_LAB names a lab, that lab's outside client
    /// sends the requests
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
                .then(|| format!("lblab found no route and no Certificate{place} that names a host"));
        };
        let meant = nearest(host, known.iter().map(String::as_str)).filter(|meant| meant != host);
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        Some(format!("lblab found no route and no Certificate{place} that names {host}{hint}"))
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
    if is_label(text) { Ok(text.to_owned()) } else { Err("this is not a valid name for a namespace".to_owned()) }
}
