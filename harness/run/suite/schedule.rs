//! Which of a cluster's scenarios go into which lab, and how many at a time. No I/O.

use super::Case;
use crate::lab::limits::Limits;

/// Scenarios, by their place in the run, that share one lab.
#[derive(Debug, PartialEq)]
pub struct Lane {
    pub members: Vec<usize>,
    pub jobs: usize,
}

/// What scheduling knows of a scenario.
#[derive(Clone, Copy)]
pub struct Member {
    pub index: usize,
    pub steps: usize,
    pub isolation: Isolation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    None,
    /// No other scenario runs in its lab meanwhile.
    Lab,
    /// None runs anywhere, since a user's own step may touch anything on the machine.
    Run,
}

/// What the labs may take.
pub struct Budget {
    pub jobs: usize,
    pub may_add_a_lab: bool,
    pub limits: Limits,
    /// Those that are up and are not for these scenarios.
    pub other_labs: u64,
    pub nodes: u64,
}

pub struct Schedule {
    pub lanes: Vec<Lane>,
    /// Why fewer run at a time than were asked for.
    pub note: Option<String>,
}

impl Member {
    /// Scenarios that run on one install are one member, under the place of the first.
    pub fn of(index: usize, cases: &[&Case]) -> Self {
        let isolation = cases.iter().map(|case| case.isolation).max().unwrap_or(Isolation::None);
        Self { index, steps: cases.iter().map(|case| case.lines.len()).sum(), isolation }
    }
}

impl Schedule {
    /// Scenarios that run alone mostly wait. Where enough others could use the cores meanwhile, they get a lab of
    /// their own.
    pub fn new(mut members: Vec<Member>, budget: &Budget) -> anyhow::Result<Self> {
        // The long ones first, so that the run does not end with one of them alone.
        members.sort_by_key(|member| std::cmp::Reverse(member.steps));
        let lane = |members: &[Member], jobs| Lane { members: members.iter().map(|one| one.index).collect(), jobs };
        let (together, alone): (Vec<Member>, Vec<Member>) =
            members.iter().partition(|member| member.isolation == Isolation::None);
        let room_with = |labs| budget.limits.room(budget.other_labs + labs, budget.nodes);
        let is_worth_a_lab = alone.len() >= WORTH_A_LAB && together.len() >= WORTH_A_LAB * budget.jobs;
        if is_worth_a_lab
            && budget.may_add_a_lab
            && budget.jobs > 1
            && alone.iter().all(|member| member.isolation == Isolation::Lab)
            && room_with(2).is_ok_and(|room| room.scenarios.get() > budget.jobs)
        {
            return Ok(Self { lanes: vec![lane(&together, budget.jobs), lane(&alone, 1)], note: None });
        }
        let room = room_with(1)?;
        let jobs = budget.jobs.min(room.scenarios.get());
        let note = (jobs < budget.jobs.min(together.len()))
            .then(|| format!("{jobs} scenarios run at a time and not {}, as {}", budget.jobs, room.shortage));
        Ok(Self { lanes: vec![lane(&members, jobs)], note })
    }
}

/// A lab costs about as much as so many scenarios that run alone, or so many rounds of the others.
const WORTH_A_LAB: usize = 3;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LIMITS: Limits = Limits { inotify_instances: 1280, open_files: 524_288, has_cgroup_v2: true };
    const BUDGET: Budget = Budget { jobs: 8, may_add_a_lab: true, limits: LIMITS, other_labs: 0, nodes: 3 };

    fn members(together: usize, alone: usize, isolation: Isolation) -> Vec<Member> {
        let isolation = |index| if index < together { Isolation::None } else { isolation };
        (0..together + alone).map(|index| Member { index, steps: index % 7, isolation: isolation(index) }).collect()
    }

    fn shape(members: Vec<Member>, budget: &Budget) -> Vec<(usize, usize)> {
        Schedule::new(members, budget).unwrap().lanes.iter().map(|lane| (lane.members.len(), lane.jobs)).collect()
    }

    #[test]
    fn those_that_run_alone_get_a_lab_only_where_that_pays_and_is_safe() {
        assert_eq!(shape(members(90, 10, Isolation::Lab), &BUDGET), [(90, 8), (10, 1)]);
        assert_eq!(shape(members(90, 10, Isolation::Run), &BUDGET), [(100, 8)]);
        assert_eq!(shape(members(90, 2, Isolation::Lab), &BUDGET), [(92, 8)]);
        assert_eq!(shape(members(9, 10, Isolation::Lab), &BUDGET), [(19, 8)]);
        assert_eq!(shape(members(90, 10, Isolation::Lab), &Budget { jobs: 1, ..BUDGET }), [(100, 1)]);
        assert_eq!(shape(members(90, 10, Isolation::Lab), &Budget { may_add_a_lab: false, ..BUDGET }), [(100, 8)]);
    }

    #[test]
    fn a_low_limit_lowers_the_concurrency_and_says_why() {
        let budget = Budget { limits: Limits { inotify_instances: 128, ..LIMITS }, ..BUDGET };
        assert_eq!(shape(members(90, 10, Isolation::Lab), &budget), [(100, 3)]);
        assert!(Schedule::new(members(90, 0, Isolation::Lab), &budget).unwrap().note.unwrap().contains("sudo sysctl"));
        assert_eq!(Schedule::new(members(3, 9, Isolation::Lab), &budget).unwrap().note, None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_scenario_is_in_one_lane(together in 0..99usize, alone in 0..9usize, jobs in 1..25usize) {
            let lanes = Schedule::new(members(together, alone, Isolation::Lab), &Budget { jobs, ..BUDGET }).unwrap().lanes;
            let mut placed: Vec<usize> = lanes.into_iter().flat_map(|lane| lane.members).collect();
            placed.sort();
            prop_assert_eq!(placed, (0..together + alone).collect::<Vec<_>>());
        }
    }
}
