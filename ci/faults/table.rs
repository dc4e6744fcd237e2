//! What a run prints at its end, and its exit code.

use crate::judge::Verdict;
use crate::record::{Comparison, Record, Status};

pub fn of(records: &[Record]) -> String {
    let mut lines = vec![format!("{:<11}{:<8}{:<9}fault", "", "lblab", "judge")];
    lines.extend(records.iter().map(row));
    lines.push(totals(records));
    let unsettled = records.iter().filter(|record| record.comparison() != Comparison::Agrees);
    let numbers: Vec<String> = unsettled.map(|record| record.fault.number.to_string()).collect();
    if let Some(record) = records.first().filter(|_| !numbers.is_empty()) {
        let (seed, count, only) = (record.fault.seed, records.len(), numbers.join(","));
        lines.push(format!(
            "to run those again: LBLAB_FAULTS_SEED={seed} LBLAB_FAULTS_COUNT={count} LBLAB_FAULTS_ONLY={only} \
             ci/lab nightly faults"
        ));
    }
    lines.join("\n") + "\n"
}

/// As lblab's own: 1 for a difference, and 3 if a fault has no verdict.
pub fn exit_code(records: &[Record]) -> u8 {
    let has = |wanted| records.iter().any(|record| record.comparison() == wanted);
    match (has(Comparison::Differs), has(Comparison::NoVerdict)) {
        (true, _) => 1,
        (false, true) => 3,
        (false, false) => 0,
    }
}

fn row(record: &Record) -> String {
    let comparison = match record.comparison() {
        Comparison::Agrees => "agrees",
        Comparison::Differs => "DIFFERS",
        Comparison::NoVerdict => "NO VERDICT",
    };
    let (lblab, step) = match &record.lblab {
        Status::Passed => ("passed", None),
        Status::Failed(step) => ("failed", Some(step)),
        Status::None(reason) => ("none", Some(reason)),
    };
    let (judge, reason) = match &record.judge {
        Verdict::Sound => ("sound", None),
        Verdict::Refused(reason) => ("refused", Some(reason)),
        Verdict::Broken(reason) => ("broken", Some(reason)),
        Verdict::None(reason) => ("none", Some(reason)),
    };
    let mut row = format!("{comparison:<11}{lblab:<8}{judge:<9}{}", record.fault);
    for (who, why) in [("lblab", step), ("judge", reason)] {
        row.extend(why.map(|why| format!("\n{:30}{who}: {}", "", why.lines().next().unwrap_or_default())));
    }
    row
}

fn totals(records: &[Record]) -> String {
    let count = |wanted| records.iter().filter(|record| record.comparison() == wanted).count();
    let agreeing = |is_wanted: fn(&Verdict) -> bool| {
        records.iter().filter(|record| record.comparison() == Comparison::Agrees && is_wanted(&record.judge)).count()
    };
    format!(
        "{} faults: {} agree ({} accepted and breaking, {} refused, {} harmless), {} differ, {} have no verdict",
        records.len(),
        count(Comparison::Agrees),
        agreeing(|verdict| matches!(verdict, Verdict::Broken(_))),
        agreeing(|verdict| matches!(verdict, Verdict::Refused(_))),
        agreeing(|verdict| *verdict == Verdict::Sound),
        count(Comparison::Differs),
        count(Comparison::NoVerdict),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::record;

    #[test]
    fn a_fault_with_no_verdict_neither_agrees_nor_differs() {
        let broken = || Verdict::Broken("status 404".to_owned());
        let records = [
            record(Status::Failed("a step".to_owned()), broken()),
            record(Status::None("the machine was starved".to_owned()), broken()),
            record(Status::Passed, broken()),
        ];
        assert_eq!([1, 2, 3].map(|count| exit_code(&records[..count])), [0, 3, 1]);
        let wanted = "3 faults: 1 agree (1 accepted and breaking, 0 refused, 0 harmless), 1 differ, 1 have no verdict";
        assert_eq!(totals(&records), wanted);
    }
}
