//! Writes a rehearsal as a feature.

use anyhow::Result;

use super::{Difference, Rehearsal};
use crate::check::{Site, Sites, WantedCertificate};
use crate::lab::topology::{Side, Variables};
use crate::objects::names::is_public;
use crate::objects::reference::Reference;
use crate::run::quoted::quote;

pub(super) const SHIP: &str = "the working tree is shipped";
pub(super) const NO_LOSS: &str = "no steady request has failed";

/// A scenario for each rehearsal.
pub fn feature(rehearsals: &[(Rehearsal, Difference)]) -> Result<String> {
    let scenario = |(rehearsal, difference): &(Rehearsal, Difference)| {
        let script = Script { rehearsal, difference };
        let steps = [script.start()?, script.noting(), script.shipping(), script.renewing(), script.ending()];
        Ok(scenario(&rehearsal.title(), &rehearsal.assumed, &steps.concat()))
    };
    Ok(FEATURE.to_owned() + &rehearsals.iter().map(scenario).collect::<Result<String>>()?)
}

/// A scenario for each side that may go first, in the order of [`ORDERS`].
pub fn feature_of_orders(rehearsal: &Rehearsal, difference: &Difference) -> Result<String> {
    let start = Script { rehearsal, difference }.start()?;
    let order = |first: &Side| {
        let steps = [
            format!("When {SHIP} for the {first} only"),
            format!("Then {NO_LOSS}"),
            format!("When {SHIP}"),
            format!("Then {NO_LOSS}"),
        ];
        scenario(&format!("{}, with the {first} first", rehearsal.title()), &[], &[&start[..], &steps].concat())
    };
    Ok(FEATURE.to_owned() + &ORDERS.iter().map(order).collect::<String>())
}

pub(super) const ORDERS: [Side; 2] = [Side::Ingress, Side::Balancer];

impl Rehearsal {
    fn title(&self) -> String {
        format!("{} goes from {} to the working tree", self.subject.name(), self.revision)
            .replace(char::is_control, " ")
    }
}

fn scenario(title: &str, assumed: &[String], steps: &[String]) -> String {
    let comments = assumed.iter().map(|line| format!("# Assumed: {line}"));
    let lines: String = comments.chain(steps.iter().cloned()).flat_map(indented).collect();
    format!("\n  Scenario: {title}\n{lines}")
}

fn indented(text: String) -> Vec<String> {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

struct Script<'r> {
    rehearsal: &'r Rehearsal,
    difference: &'r Difference,
}

impl Script<'_> {
    /// Up to steady traffic at the revision.
    fn start(&self) -> Result<Vec<String>> {
        let Rehearsal { subject, revision, before, .. } = self.rehearsal;
        let mut steps =
            vec![subject.steps()?, format!("And the topology is taken from the revision {}", quote(revision))];
        if before.sites.all.is_empty() {
            steps.extend(ECHO_STEPS.map(str::to_owned));
        }
        steps.extend(certificates(&before.sites).map(|(name, _)| format!("And the certificate for {name} is issued")));
        for (place, site) in self.sites_by_interest().into_iter().enumerate() {
            let url = url(site, &site.paths[0]);
            // Requests from a pod are sent from cert-manager's, which an upgrade replaces.
            let is_steady =
                |client: &str| place < MOST_STEADY && (client != POD || !self.difference.changes_cert_manager);
            steps.extend([outside(site), POD].map(|client| match is_steady(client) {
                true => format!("And {client} starts steady traffic to {url}"),
                false => format!("And {client} notes the usual answer of {url}"),
            }));
        }
        Ok(steps)
    }

    /// Each path of each host, and plain HTTP beside HTTPS.
    fn noting(&self) -> Vec<String> {
        let of_site = |site: &Site| {
            let plain = site.has_tls.then(|| (outside(site), url_with("http", site, &site.paths[0])));
            let paths = site.paths.iter().chain(&site.paths_below).map(|path| (outside(site), url(site, path)));
            let requests = paths.chain(plain).chain([(POD, url(site, &site.paths[0]))]);
            let notes = requests.map(|(client, url)| format!("And {client} notes how {url} is answered"));
            // A route that is slow to appear gives a 404 as well, so a path that goes away must first be seen to work.
            let later = self.rehearsal.after.sites.find(&site.host);
            let removed = site.paths[1..].iter().filter(|path| later.is_none_or(|it| !it.paths.contains(path)));
            let waits = removed.map(|path| usual_answer(site, path));
            waits.chain(notes).collect::<Vec<_>>()
        };
        match &self.rehearsal.before.sites.all[..] {
            [] => vec![r#"And an outside client notes how "https://echo/" is answered"#.to_owned()],
            sites => sites.iter().flat_map(of_site).collect(),
        }
    }

    /// The change, and the hosts, paths and certificates that it adds.
    fn shipping(&self) -> Vec<String> {
        let (before, after) = (&self.rehearsal.before.sites, &self.rehearsal.after.sites);
        let mut steps = vec![format!("When {SHIP}"), format!("Then {NO_LOSS}")];
        // The next restart may be weeks away, and would be the first to meet the change.
        if !self.difference.stale_workloads.is_empty() {
            steps.extend(under("When", self.difference.stale_workloads.iter().map(roll)));
            steps.push("Then the steady traffic recovers".to_owned());
        }
        let new = certificates(after).filter(|(_, one)| before.certificates.iter().all(|old| !old.is_same(one)));
        steps.extend(new.map(|(name, _)| format!("And the certificate for {name} is issued")));
        for site in after.all.iter().filter(|site| site.host != ANY_HOST) {
            let earlier = before.find(&site.host).filter(|old| old.has_tls == site.has_tls);
            let paths = site.paths.iter().filter(|path| earlier.is_none_or(|old| !old.paths.contains(path)));
            steps.extend(paths.map(|path| usual_answer(site, path)));
        }
        steps
    }

    fn renewing(&self) -> Vec<String> {
        let (before, after) = (&self.rehearsal.before.sites, &self.rehearsal.after.sites);
        let kept = certificates(after).filter(|(_, one)| before.certificates.iter().any(|old| old.is_same(one)));
        let mut names: Vec<String> = kept.map(|(name, _)| name).collect();
        names.extend(before.all.is_empty().then(|| quote("echo")));
        let forced = names.iter().map(|name| format!("I force a renewal of the certificate for {name}"));
        let renewed = names.iter().map(|name| format!("the certificate for {name} is renewed"));
        let mut steps = [under("When", forced), under("Then", renewed)].concat();
        for (name, certificate) in certificates(after) {
            let is_its_alone =
                |host: &&String| after.certificates.iter().filter(|one| one.served_for.contains(host)).count() == 1;
            if let Some(site) = certificate.served_for.iter().find(is_its_alone).and_then(|host| after.find(host)) {
                steps.push(format!("When {} requests {}", outside(site), url(site, &site.paths[0])));
                steps.push(format!("Then the served certificate is the one issued for {name}"));
            }
        }
        steps
    }

    fn ending(&self) -> Vec<String> {
        let steps = ["each noted URL is answered as before", NO_LOSS, "lblab check accepts the change"];
        [under("Then", steps.into_iter().map(str::to_owned)), vec!["When the change is rolled back".to_owned()]]
            .concat()
    }

    /// First the hosts whose own objects differ. A route for any host counts only where there is no other.
    fn sites_by_interest(&self) -> Vec<&Site> {
        let all = &self.rehearsal.before.sites.all;
        let mut sites: Vec<&Site> = all.iter().filter(|site| site.host != ANY_HOST || all.len() == 1).collect();
        let changed =
            |site: &Site| site.objects.iter().filter(|title| self.difference.in_edge.contains(*title)).count();
        sites.sort_by_key(|site| std::cmp::Reverse(changed(site)));
        sites
    }
}

/// The step waits until the path works, and fails otherwise.
fn usual_answer(site: &Site, path: &str) -> String {
    format!("And {} notes the usual answer of {}", outside(site), url(site, path))
}

fn roll(workload: &Reference) -> String {
    let place = workload.namespace.as_ref().map(|namespace| format!(" in the namespace {}", quote(namespace)));
    format!("I roll the {} {}{}", workload.kind, quote(&workload.name), place.unwrap_or_default())
}

fn under(keyword: &str, steps: impl Iterator<Item = String>) -> Vec<String> {
    steps.enumerate().map(|(at, step)| format!("{} {step}", if at == 0 { keyword } else { "And" })).collect()
}

/// Those for public names, each with the quoted name by which a step finds it.
fn certificates(sites: &Sites) -> impl Iterator<Item = (String, &WantedCertificate)> {
    let is_only_its = |host: &&String| {
        !host.starts_with('*') && sites.certificates.iter().filter(|one| one.hosts.contains(host)).count() == 1
    };
    let public = sites.certificates.iter().filter(|one| one.hosts.iter().any(|host| is_public(host, &[])));
    public.map(move |one| {
        (quote(&one.hosts.iter().find(is_only_its).map_or(one.name.clone(), |host| in_a_lab(host))), one)
    })
}

fn outside(site: &Site) -> &'static str {
    if site.fronts.first().is_some_and(|front| front.is_internal) {
        r#"the machine "client""#
    } else {
        "an outside client"
    }
}

/// No certificate is for any host.
fn url(site: &Site, path: &str) -> String {
    url_with(if site.has_tls && site.host != ANY_HOST { "https" } else { "http" }, site, path)
}

fn url_with(scheme: &str, site: &Site, path: &str) -> String {
    quote(&format!("{scheme}://{}{path}", in_a_lab(&site.host.replace('*', "lblab-any"))))
}

/// The reading without a lab has filled in a sample for the scenario's domain.
fn in_a_lab(host: &str) -> String {
    host.replace(Variables::sample().domain(), "${lab.domain}")
}

const FEATURE: &str = "Feature: Rehearsal\n";
const ANY_HOST: &str = "*";
const POD: &str = "a pod";
/// Each has two streams of ten connections a second. More would starve a small machine.
const MOST_STEADY: usize = 8;
/// For a topology that has an ingress and no route.
const ECHO_STEPS: [&str; 5] = [
    r#"And the echo application is served as "echo""#,
    r#"And I request a certificate for "echo" over HTTP-01"#,
    r#"And the certificate for "echo" is issued"#,
    r#"And an outside client starts steady traffic to "https://echo/""#,
    r#"And a pod starts steady traffic to "https://echo/""#,
];
