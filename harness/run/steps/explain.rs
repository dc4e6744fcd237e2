//! Steps that hold `lblab explain` against the scenario as it runs.

use anyhow::{Result, ensure};

use super::Step;
use super::meta::Level;
use super::words::Pattern;
use crate::check::{Located, Report};
use crate::provider::Severity;
use crate::run::scenario::{World, diagnosis, settle};
use crate::support::wait::{eventually_on, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("lblab explain reports the [error|warning] {finding}( for {name})( with {pattern})", reports).on_cluster().means(
            "Reads the scenario's namespaces as the command does, and waits for the finding. With a name, it must lie \
             on that host's path. The pattern is looked for in its cause, its object and its evidence.",
            r#"Then lblab explain reports the error "proxy-hairpin" for "shop" with "self check""#,
        ),
        Step::assertion("lblab explain reports no error", reports_no_error).on_cluster().means(
            "Waits until there is none, and no issuance is under way. Warnings and unknown hops are allowed.",
            "Then lblab explain reports no error",
        ),
        Step::assertion("lblab explain does not report {finding}", does_not_report).on_cluster().means(
            "Waits until that finding is gone, as an error and as a warning. Others are allowed.",
            r#"Then lblab explain does not report "client-address-lost""#,
        ),
    ]
}

async fn reports(
    world: &mut World,
    (level, code, name, pattern): (Level, String, Option<String>, Option<Pattern>),
) -> Result<()> {
    let hosts = Vec::from_iter(name.map(|name| world.ground.variables().host(&name).to_lowercase()));
    let is_it = |finding: &Located, more: &[String]| {
        let text = [finding.message()].iter().chain(more).cloned().collect::<Vec<_>>().join("\n");
        let seen: String = text
            .lines()
            .filter(|line| !line.starts_with("  fix: ") && !line.starts_with("  shown by: "))
            .collect::<Vec<_>>()
            .join("\n");
        finding.waiver.is_none()
            && finding.severity == level.severity()
            && finding.code.to_string() == code
            && pattern.as_ref().is_none_or(|it| it.is_in(&seen))
    };
    let has_it = |report: &Report| match hosts.first() {
        None => report.findings().any(|finding| is_it(finding, &[])),
        Some(host) => report
            .hosts
            .iter()
            .filter(|path| path.host == *host)
            .flat_map(|path| path.findings())
            .any(|(hop, one)| is_it(one, &hop.evidence)),
    };
    until(world, &format!("the {level} {code}"), &hosts, |report| require!(has_it(report), "{}", describe(report)))
        .await
}

async fn reports_no_error(world: &mut World, (): ()) -> Result<()> {
    until_gone(world, "no error", |finding| finding.severity == Severity::Error || finding.is_under_way()).await
}

async fn does_not_report(world: &mut World, code: String) -> Result<()> {
    until_gone(world, &format!("no {code}"), |finding| finding.code.to_string() == code).await
}

async fn until_gone(world: &World, what: &str, is_unwanted: impl Fn(&Located) -> bool) -> Result<()> {
    settle::for_controllers(world).await?;
    let is_gone = |report: &Report| {
        ensure!(
            !report.services.is_empty() || !report.hosts.is_empty(),
            "the scenario has no host and no LoadBalancer Service"
        );
        require!(report.was_fully_read() && !report.findings().any(&is_unwanted), "{}", describe(report))
    };
    until(world, what, &[], is_gone).await
}

async fn until(world: &World, what: &str, hosts: &[String], holds: impl Fn(&Report) -> Result<()>) -> Result<()> {
    settle::caught_up(world).await?;
    let look = async || holds(&diagnosis::of(world.ground.cluster()?, hosts).await?);
    // A look reads the whole scenario, so it comes at the slowest pace.
    eventually_on(futures::stream::empty(), what, world.timeout, look).await
}

fn describe(report: &Report) -> String {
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
