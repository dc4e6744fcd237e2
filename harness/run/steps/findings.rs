//! Steps that hold `lblab check` and `lblab explain` against the scenario.

use anyhow::{Result, ensure};
use strum::VariantArray;

use super::Step;
use super::timing::Negation;
use super::typed::choice;
use super::words::Pattern;
use crate::check::{Located, Report};
use crate::provider::{Code, Severity};
use crate::run::scenario::{World, diagnosis, prediction, settle};
use crate::support::wait::{at_once, eventually_on, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion(
            "lblab check reports the [error|warning] {finding}( for {name})( with {pattern})",
            check_reports,
        )
        .means(
            "Checks the manifests that the scenario has applied. Beside the outage itself, this shows that the \
                 prediction and the lab agree. With a name, the finding must lie on that host's path. The pattern is \
                 looked for in the finding's cause and its object.",
            r#"Then lblab check reports the error "proxy-hairpin""#,
        ),
        Step::assertion("lblab check reports no [error|warning]", check_reports_none).means(
            "Every LoadBalancer Service must have been checked. Findings of the other level are allowed.",
            "Then lblab check reports no error",
        ),
        Step::assertion("lblab check does not report {finding}( for {name})", check_does_not_report)
            .linted(|_, (code, _): (String, Option<String>)| ensure_check_can_report(&code))
            .means(
                "The finding is neither an error nor a warning. Every LoadBalancer Service must have been checked.",
                r#"Then lblab check does not report "proxy-hairpin""#,
            ),
        Step::assertion(
            "lblab explain reports the [error|warning] {finding}( for {name})( with {pattern})",
            explain_reports,
        )
        .on_cluster()
        .means(
            "Reads the scenario's namespaces as the command does, and waits for the finding. With a name, the finding \
             must lie on that host's path. The pattern is looked for in the finding's cause, object and evidence.",
            r#"Then lblab explain reports the error "proxy-hairpin" for "shop" with "self check""#,
        ),
        Step::assertion("lblab explain reports no [error|warning]", explain_reports_none)
            .negating(Negation::Presence)
            .on_cluster()
            .means(
                "Waits until no finding has that level, and no issuance is under way. Findings of the other level and \
             unknown hops are allowed.",
                "Then lblab explain reports no error",
            ),
        Step::assertion("lblab explain does not report {finding}( for {name})", explain_does_not_report)
            .on_cluster()
            .means(
                "Waits until the finding is gone, as an error and as a warning. Other findings are allowed.",
                r#"Then lblab explain does not report "client-address-lost""#,
            ),
    ]
}

choice!(Level { Error = "error", Warning = "warning" });

type Wanted = (Level, String, Option<String>, Option<Pattern>);

impl Level {
    fn severity(self) -> Severity {
        if self == Self::Error { Severity::Error } else { Severity::Warning }
    }
}

async fn check_reports(world: &mut World, (level, code, name, pattern): Wanted) -> Result<()> {
    let (report, host) = (prediction::of_scenario(world).await?, host_of(world, name));
    let is_it = |finding: &Located, evidence: &[String]| fits(finding, evidence, level, &code, pattern.as_ref());
    let is_so = has(&report, host.as_deref(), is_it).and_then(|has| require!(has, "{}", describe_check(&report)));
    at_once(&format!("the {level} {code}"), is_so)
}

async fn check_reports_none(world: &mut World, level: Level) -> Result<()> {
    let is_unwanted = |finding: &Located| finding.severity == level.severity() && !finding.is_unchanged();
    check_lacks(world, &level.to_string(), None, is_unwanted).await
}

async fn check_does_not_report(world: &mut World, (code, name): (String, Option<String>)) -> Result<()> {
    check_lacks(world, &code, host_of(world, name), |finding| finding.code.to_string() == code).await
}

fn ensure_check_can_report(code: &str) -> Result<()> {
    require!(
        Code::VARIANTS.iter().any(|known| known.to_string() == code && known.shows_in_manifests()),
        "manifests alone never show {code}, so this step could not fail; use `lblab explain does not report` for a \
         running cluster, or `lblab check accepts the change` for a change"
    )
}

async fn check_lacks(
    world: &mut World,
    what: &str,
    host: Option<String>,
    is_unwanted: impl Fn(&Located) -> bool,
) -> Result<()> {
    let report = prediction::of_scenario(world).await?;
    let is_clean = || {
        let seen = describe_check(&report);
        ensure!(!report.services.is_empty(), "the scenario has no LoadBalancer Service to check: {seen}");
        let is_skipped = report.skipped.iter().any(|one| one.subject.may_hide_a_service());
        let is_checked = !is_skipped && report.services.iter().all(|service| service.judged);
        require!(is_checked && !has(&report, host.as_deref(), |finding, _| is_unwanted(finding))?, "{seen}")
    };
    at_once(&format!("every Service is checked, with no {what}"), is_clean())
}

async fn explain_reports(world: &mut World, (level, code, name, pattern): Wanted) -> Result<()> {
    let host = host_of(world, name);
    let is_it = |finding: &Located, evidence: &[String]| {
        finding.waiver.is_none() && fits(finding, evidence, level, &code, pattern.as_ref())
    };
    let has_it = |report: &Report| {
        require!(has(report, host.as_deref(), is_it).unwrap_or(false), "{}", describe_diagnosis(report))
    };
    until(world, &format!("the {level} {code}"), host.as_slice(), has_it).await
}

async fn explain_reports_none(world: &mut World, level: Level) -> Result<()> {
    let is_unwanted = |finding: &Located| finding.severity == level.severity() || finding.is_under_way();
    until_gone(world, &level.to_string(), None, is_unwanted).await
}

async fn explain_does_not_report(world: &mut World, (code, name): (String, Option<String>)) -> Result<()> {
    until_gone(world, &code, host_of(world, name), |finding| finding.code.to_string() == code).await
}

async fn until_gone(
    world: &World,
    what: &str,
    host: Option<String>,
    is_unwanted: impl Fn(&Located) -> bool,
) -> Result<()> {
    settle::for_controllers(world).await?;
    let is_gone = |report: &Report| {
        ensure!(
            !report.services.is_empty() || !report.hosts.is_empty(),
            "the scenario has no host and no LoadBalancer Service"
        );
        let has_it = has(report, host.as_deref(), |finding, _| is_unwanted(finding))?;
        require!(report.was_fully_read() && !has_it, "{}", describe_diagnosis(report))
    };
    // A host that is asked about gets a path even if nothing serves it, so a misspelt name would pass.
    until(world, &format!("no {what}"), &[], is_gone).await
}

async fn until(world: &World, what: &str, hosts: &[String], holds: impl Fn(&Report) -> Result<()>) -> Result<()> {
    settle::caught_up(world).await?;
    let look = async || holds(&diagnosis::of(world.ground.cluster()?, hosts).await?);
    // A look reads the whole scenario, so it comes at the slowest pace.
    eventually_on(futures::stream::empty(), what, world.timeout, look).await
}

fn host_of(world: &World, name: Option<String>) -> Option<String> {
    name.map(|name| world.ground.variables().host(&name).to_lowercase())
}

/// Whether the report has such a finding, anywhere or on the host's path. `is_it` also gets the evidence of its hop.
fn has(report: &Report, host: Option<&str>, is_it: impl Fn(&Located, &[String]) -> bool) -> Result<bool> {
    let Some(host) = host else { return Ok(report.findings().any(|finding| is_it(finding, &[]))) };
    let paths = || report.hosts.iter().filter(|path| path.host == host);
    ensure!(paths().next().is_some(), "no route and no Certificate has the host {host}");
    Ok(paths().flat_map(|path| path.findings()).any(|(hop, finding)| is_it(finding, &hop.evidence)))
}

fn fits(finding: &Located, evidence: &[String], level: Level, code: &str, pattern: Option<&Pattern>) -> bool {
    let message = finding.message();
    let is_advice = |line: &&str| line.starts_with("  fix: ") || line.starts_with("  shown by: ");
    let lines = message.lines().chain(evidence.iter().flat_map(|text| text.lines()));
    let seen = lines.filter(|line| !is_advice(line)).collect::<Vec<_>>().join("\n");
    finding.severity == level.severity()
        && finding.code.to_string() == code
        && pattern.is_none_or(|pattern| pattern.is_in(&seen))
}

fn describe_check(report: &Report) -> String {
    let findings: Vec<String> = report.findings().map(ToString::to_string).collect();
    let findings = if findings.is_empty() { "no findings".to_owned() } else { findings.join("\n") };
    report.skipped.iter().fold(findings, |text, skipped| format!("{text}\n{skipped}"))
}

fn describe_diagnosis(report: &Report) -> String {
    let findings = report.findings().map(Located::without_place);
    let lines: Vec<String> = report
        .hosts
        .iter()
        .map(|path| path.headline())
        .chain(findings)
        .chain(report.skipped.iter().map(|gap| gap.message()))
        .collect();
    if lines.is_empty() { "no findings".to_owned() } else { lines.join("\n") }
}
