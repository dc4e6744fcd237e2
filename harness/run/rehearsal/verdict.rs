//! What the results of a rehearsal's scenarios say about the change.

use super::feature::{NO_LOSS, ORDERS, SHIP};
use crate::lab::topology::Side;
use crate::run::report::{ScenarioResult, Status};

/// A failure before the change says nothing about the change, so the scenario then has no verdict.
pub fn unless_the_revision_failed(result: &mut ScenarioResult, revision: &str) {
    let before_the_change = result.steps.iter().take_while(|step| !step.text.starts_with(SHIP));
    let Some(at) = before_the_change.into_iter().position(|step| step.status == Status::Failed) else { return };
    let cause =
        format!("the revision {revision} does not work in the lab, so the change was not tried\n{}", result.failure());
    (result.status, result.steps[at].status, result.explanation) = (Status::NotRun, Status::NotRun, vec![cause]);
}

/// Answers whether it has taken a pass back.
pub fn unless_blind(result: &mut ScenarioResult, blind_spots: &[String]) -> bool {
    let is_blind = result.status == Status::Passed && !blind_spots.is_empty();
    if is_blind {
        let cause =
            format!("no request was lost, but a part of the change was not rehearsed\n{}", blind_spots.join("\n"));
        (result.status, result.explanation) = (Status::NotRun, vec![cause]);
    }
    is_blind
}

pub fn has_lost_requests(result: &ScenarioResult) -> bool {
    result.failed_step().is_some_and(|step| step.text == NO_LOSS)
}

/// `tried` has the results of `feature_of_orders`.
pub fn name_the_order(tried: &[ScenarioResult]) -> String {
    let with = |status: Status| {
        ORDERS.into_iter().zip(tried).filter(move |(_, one)| one.status == status).map(|(side, _)| side)
    };
    let other = |side: Side| if side == Side::Ingress { Side::Balancer } else { Side::Ingress };
    match (&with(Status::Passed).collect::<Vec<_>>()[..], with(Status::NotRun).next()) {
        ([first], _) => format!(
            "The safe order: ship the change to the {first} first. Once that has rolled out, ship the change to the {}. \
             That order lost no request.",
            other(*first)
        ),
        ([_, _, ..], _) => {
            "Ship the change to the ingress and the change to the balancer one after the other. Neither order lost a \
             request."
                .to_owned()
        }
        ([], Some(untried)) => {
            format!("No safe order was found. The order with the {untried} first could not be tried.")
        }
        ([], None) => {
            "No order is safe: requests were lost with the ingress first, and also with the balancer first. Fix the \
             cause. Or start a second ingress with the new settings, and move DNS to its balancer."
                .to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::report::StepResult;

    #[test]
    fn only_a_failure_before_the_change_is_the_revisions() {
        for (failed, wanted) in [(0, Status::NotRun), (1, Status::Failed), (2, Status::Failed)] {
            let step = |(at, text): (usize, &str)| StepResult {
                text: text.to_owned(),
                status: if at == failed { Status::Failed } else { Status::Passed },
                ..StepResult::default()
            };
            let steps = ["the certificate is issued", SHIP, NO_LOSS].into_iter().enumerate().map(step).collect();
            let mut result = ScenarioResult { steps, status: Status::Failed, ..ScenarioResult::default() };
            unless_the_revision_failed(&mut result, "HEAD");
            assert_eq!((result.status, has_lost_requests(&result)), (wanted, failed == 2));
        }
    }

    #[test]
    fn an_order_is_called_safe_only_if_it_passed() {
        use Status::{Failed, NotRun, Passed};
        for (statuses, wanted) in [
            ([Passed, Failed], "to the ingress first"),
            ([NotRun, Passed], "to the balancer first"),
            ([Failed, Failed], "No order is safe"),
            ([Failed, NotRun], "the balancer first could not be tried"),
        ] {
            let said = name_the_order(&statuses.map(|status| ScenarioResult { status, ..ScenarioResult::default() }));
            assert!(said.contains(wanted), "{said}");
        }
    }
}
