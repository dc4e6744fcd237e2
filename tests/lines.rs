//! `FILE:LINE` selects scenarios.

mod common;

use common::Folder;

const FEATURE: &str = r#"Feature: Lines

  Background:
    Given a chain with the flaw "none"

  @first
  Scenario: 7
    Given this Infrastructure object:
      """
      # A comment in a doc string, at 10
      status: {}
      """
    Then the strict profile accepts the chain

  # A comment between scenarios, at 15
  Scenario Outline: <row>
    Then the <profile> profile accepts the chain

    Examples:
      | profile | row |
      | azure   | 21  |
      # A comment between rows
      | strict  | 23  |

    Examples: More
      | profile | row |
      | azure   | 27  |

  Rule: At 29
    Background:
      Given a chain with the flaw "expired"

    Scenario: 33
      Then the strict profile accepts the chain

    Scenario: 36
      Then the strict profile rejects the chain for "expired"
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("a.feature", FEATURE);
    folder
}

/// Each scenario is named after the line that the list must give for it.
fn selected(folder: &Folder, places: &str) -> Vec<usize> {
    let listed = folder.lblab(&format!("run --list {places}")).exits(0).out;
    let line_of = |entry: &str| {
        let (place, name) = entry.split_once(": ").unwrap();
        assert!(place.ends_with(&format!(":{name}")), "{entry}");
        name.parse().unwrap()
    };
    listed.lines().map(line_of).collect()
}

#[test]
fn a_line_selects_the_scenarios_that_it_belongs_to() {
    let (folder, all) = (folder(), [7, 21, 23, 27, 33, 36]);
    let cases: [(&[usize], &[usize]); 9] = [
        (&[6, 7, 8, 10, 12, 13], &[7]),
        (&[16, 17], &[21, 23, 27]),
        (&[19, 20], &[21, 23]),
        (&[21], &[21]),
        (&[23], &[23]),
        (&[25, 27], &[27]),
        (&[29, 30, 31], &[33, 36]),
        (&[36, 37], &[36]),
        (&[3, 4], &all),
    ];
    for (lines, scenarios) in cases {
        for line in lines {
            assert_eq!(selected(&folder, &format!("a.feature:{line}")), scenarios, "at line {line}");
        }
    }
    assert_eq!(selected(&folder, "a.feature:36:7 a.feature:21: a.feature:8"), [7, 21, 36]);
    assert_eq!(selected(&folder, "a.feature:7 a.feature a.feature:21"), all);
}

#[test]
fn the_place_of_a_failure_runs_that_scenario_again() {
    let folder = folder();
    folder.lblab("run a.feature").exits(1).says("| a.feature:34: Then the strict").says("5 passed, 1 failed");
    folder.lblab("run a.feature:34").exits(1).says("0 passed, 1 failed");
    let listed = folder.lblab("run --list builtin:loopback").exits(0).out;
    let entry = listed.lines().last().unwrap();
    let again = folder.lblab(&format!("run --list {}", entry.split(' ').next().unwrap())).exits(0).out;
    assert_eq!(again.trim_end(), entry);
}

#[test]
fn a_line_with_no_scenario_is_an_error() {
    let folder = folder();
    for (line, nearest) in [(0, 7), (1, 7), (5, 7), (14, 16), (15, 16), (38, 36), (999, 36)] {
        folder
            .lblab(&format!("run a.feature:7 a.feature:{line}"))
            .exits(2)
            .says(&format!("a.feature:{line}: there is no scenario at this line"))
            .says(&format!("the nearest scenario is a.feature:{nearest}"));
    }
    folder.lblab("run .:7").exits(2).says("only a file has lines");
    folder.lblab("run absent.feature:7").exits(2).says("absent.feature: cannot be read");
}

#[test]
fn only_the_selected_scenarios_are_linted() {
    let folder = Folder::new();
    folder.write("a.feature", FEATURE.replace("rejects", "dislikes"));
    folder.lblab("lint a.feature:17").exits(0).says("no mistakes in 3 scenarios");
    folder.lblab("lint a.feature:36").exits(2).says("a.feature:37: no step reads");
}

#[test]
fn a_file_whose_name_ends_like_a_line_is_read_whole() {
    let folder = folder();
    folder.write("a.feature:7", FEATURE);
    assert_eq!(selected(&folder, "a.feature:7").len(), 6);
    assert_eq!(selected(&folder, "a.feature:7:21"), [21]);
}
