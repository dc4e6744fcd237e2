//! Findings that hold only for some of the clusters that a manifest may go into.

use super::rules::PortFinding;
use crate::provider::{Code, Provisioned, Severity};

/// Says of an error that an older balancer does not have it, and gives the fix that is right for both.
pub fn if_new(raised: &mut [PortFinding], provisioned: &Provisioned) {
    let Some(if_new) = &provisioned.if_new else { return };
    for finding in raised.iter_mut().map(|one| &mut one.finding) {
        if matches!(finding.code, Code::ProxyUnsupported | Code::HostnameOnPassThrough | Code::TlsToPlainPort) {
            finding.cause += &format!(". {}", if_new.caveat);
            finding.fix = match finding.code {
                Code::ProxyUnsupported => if_new.fix.clone(),
                _ => format!("{}. Or, to stay with pass-through, {}", if_new.fix, finding.fix),
            };
        }
    }
}

/// Joins what two controllers would each make of a Service. An error that only one has becomes a warning.
pub fn either(first: (&str, Vec<PortFinding>), second: (&str, Vec<PortFinding>)) -> Vec<PortFinding> {
    let errors = |raised: &[PortFinding]| -> Vec<Code> {
        raised.iter().filter(|one| one.finding.severity == Severity::Error).map(|one| one.finding.code).collect()
    };
    let (of_first, of_second) = (errors(&first.1), errors(&second.1));
    let soften = |mut raised: PortFinding, with: &str, without: &str| {
        raised.finding.severity = Severity::Warning;
        raised.finding.cause += &format!(". That holds if {with} takes the Service, and not if {without} does");
        raised.finding.fix += ". --aws-controller says which the cluster has";
        raised
    };
    let is_alone = |one: &PortFinding, others: &[Code]| {
        one.finding.severity == Severity::Error && !others.contains(&one.finding.code)
    };
    let own =
        first.1.into_iter().map(|one| if is_alone(&one, &of_second) { soften(one, first.0, second.0) } else { one });
    own.chain(second.1.into_iter().filter(|one| is_alone(one, &of_first)).map(|one| soften(one, second.0, first.0)))
        .collect()
}
