//! Findings that hold only for some of the clusters that a manifest may go into. None of them is an error unless every
//! such cluster has one.

use super::rules::PortFinding;
use crate::provider::{Code, Finding, IfNew, Provider, Severity};

/// Joins what a new and an older DigitalOcean balancer would make of a Service. `older` is `None` where the balancer
/// is known to be new.
pub fn new_or_older(mut new: Vec<PortFinding>, older: Option<Vec<PortFinding>>, if_new: &IfNew) -> Vec<PortFinding> {
    let (of_new, of_older) = (errors(&new), older.as_deref().map(errors));
    let works_if_older = of_older.as_ref().is_some_and(Vec::is_empty);
    for finding in new.iter_mut().map(|one| &mut one.finding) {
        let is_about_the_type =
            matches!(finding.code, Code::ProxyUnsupported | Code::HostnameOnPassThrough | Code::TlsToPlainPort);
        let is_excused = works_if_older && finding.severity == Severity::Error;
        if is_about_the_type || is_excused {
            finding.cause += &format!(". {}{}", if_new.caveat, if is_excused { ", and works" } else { "" });
            finding.fix = match finding.code {
                Code::ProxyUnsupported => if_new.fix.clone(),
                _ => format!("{}. Or, to stay with pass-through, {}", if_new.fix, finding.fix),
            };
        }
        if is_excused {
            finding.severity = Severity::Warning;
        }
    }
    let only_older = older.into_iter().flatten().filter(|one| !of_new.is_empty() && is_alone(one, &of_new));
    new.extend(only_older.map(|one| softened(one, "This applies to an older balancer, of the type REGIONAL")));
    new
}

/// Joins what two controllers would each make of a Service. An error that only one has becomes a warning.
pub fn either(first: (&str, Vec<PortFinding>), second: (&str, Vec<PortFinding>)) -> Vec<PortFinding> {
    let (of_first, of_second) = (errors(&first.1), errors(&second.1));
    let soften = |mut raised: PortFinding, with: &str, without: &str| {
        raised.finding.fix += ". Pass --aws-controller to say which controller the cluster has";
        softened(raised, &format!("This applies if {with} manages the Service, and not if {without} does"))
    };
    let own =
        first.1.into_iter().map(|one| if is_alone(&one, &of_second) { soften(one, first.0, second.0) } else { one });
    own.chain(second.1.into_iter().filter(|one| is_alone(one, &of_first)).map(|one| soften(one, second.0, first.0)))
        .collect()
}

/// Keeps those of `plain`, the findings for a balancer that only passes packets on, that every provider has too. Asks
/// for the provider if some have other errors.
pub fn whoever_serves(mut plain: Vec<PortFinding>, others: &[(Provider, Vec<PortFinding>)]) -> Vec<PortFinding> {
    let of_each: Vec<(Provider, Vec<Code>)> = others
        .iter()
        .map(|(provider, raised)| (*provider, errors(raised)))
        .chain([(Provider::Metallb, errors(&plain))])
        .collect();
    let is_common = |code: &Code| of_each.iter().all(|(_, codes)| codes.contains(code));
    plain.retain(|one| match one.finding.severity {
        Severity::Error => is_common(&one.finding.code),
        Severity::Warning => {
            others.iter().all(|(_, raised)| raised.iter().any(|its| its.finding.code == one.finding.code))
        }
    });
    let own = |(provider, codes): &(Provider, Vec<Code>)| {
        Some(format!("{} on {provider}", codes.iter().find(|code| !is_common(code))?))
    };
    let differences: Vec<String> = of_each.iter().filter_map(own).collect();
    if !differences.is_empty() {
        let cause = format!("nothing names the provider, and the verdict depends on it: {}", differences.join(", "));
        plain.push(Finding::warning(Code::UnknownProvider, cause, "pass --provider").into());
    }
    plain
}

fn errors(raised: &[PortFinding]) -> Vec<Code> {
    raised.iter().filter(|one| one.finding.severity == Severity::Error).map(|one| one.finding.code).collect()
}

fn is_alone(one: &PortFinding, others: &[Code]) -> bool {
    one.finding.severity == Severity::Error && !others.contains(&one.finding.code)
}

fn softened(mut raised: PortFinding, condition: &str) -> PortFinding {
    raised.finding.severity = Severity::Warning;
    raised.finding.cause += &format!(". {condition}");
    raised
}
