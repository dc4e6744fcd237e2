//! `FILE:LINE` on the command line, and the scenarios that a line of a feature stands for.

use std::ops::Range;
use std::path::{Path, PathBuf};

use gherkin::{Examples, Feature, Scenario};

use crate::support::{Problem, Text};

/// A file or a folder, and the lines that were asked for. With no line, all of it is meant.
#[derive(Debug, PartialEq)]
pub struct Place {
    pub path: PathBuf,
    pub lines: Vec<usize>,
}

/// The headings of one feature, in the order of their lines.
pub struct Headings(Vec<Heading>);

struct Heading {
    line: usize,
    /// A heading covers all up to the next heading of its own level or a higher one.
    level: Level,
    /// A background stands for the scenarios of its feature or rule.
    parent: Option<(usize, Level)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Feature,
    Rule,
    Scenario,
    Examples,
    Row,
}

impl Place {
    /// Reads `FILE`, `FILE:LINE` and `FILE:LINE:LINE…`. A name that exists is taken as it is.
    pub fn parse(written: &Path, exists: impl Fn(&Path) -> bool) -> Self {
        let mut place = Self { path: written.to_owned(), lines: Vec::new() };
        // The console prints a colon after the line, and it is easily copied too.
        let mut rest = written.to_str().map_or("", |text| text.strip_suffix(':').unwrap_or(text));
        while !exists(&place.path)
            && let Some((path, number)) = rest.rsplit_once(':')
            && let Some(line) = number.parse().ok().filter(|_| !number.starts_with('+'))
        {
            (place.path, rest) = (path.into(), path);
            place.lines.insert(0, line);
        }
        place
    }
}

impl Headings {
    /// The feature's outlines must not be expanded yet.
    pub fn of(feature: &Feature, text: &Text) -> Self {
        let lines: Vec<&str> = text.body.lines().collect();
        let mut headings = Self(Vec::new());
        let of_feature = (feature.position.line, feature.background.as_ref(), &feature.scenarios, Level::Feature);
        let of_rules = feature
            .rules
            .iter()
            .map(|rule| (rule.position.line, rule.background.as_ref(), &rule.scenarios, Level::Rule));
        for (line, background, scenarios, level) in [of_feature].into_iter().chain(of_rules) {
            headings.push(line, level);
            let parent = Some((line, level));
            headings.0.extend(background.map(|it| Heading { line: it.position.line, level: Level::Scenario, parent }));
            for scenario in scenarios {
                headings.push(scenario.position.line, Level::Scenario);
                for examples in &scenario.examples {
                    headings.push(examples.position.line, Level::Examples);
                    row_lines(examples, &lines).for_each(|line| headings.push(line, Level::Row));
                }
            }
        }
        headings
    }

    /// The real line of an expanded outline's row. Cucumber counts rows, and so skips comments and empty lines.
    pub fn line_of(&self, scenario: &Scenario) -> usize {
        let row = scenario.examples.first().and_then(|examples| {
            let index = scenario.position.line.checked_sub(examples.position.line + 2)?;
            self.0.get(self.after(examples.position.line) + index).filter(|row| row.level == Level::Row)
        });
        row.map_or(scenario.position.line, |row| row.line)
    }

    /// The lines at which the scenarios begin that this line stands for.
    pub fn selected_by(&self, line: usize, text: &Text) -> Result<Range<usize>, Problem> {
        let heading = self.owner(line, text).filter(|heading| heading.level != Level::Feature).ok_or_else(|| {
            let scenarios = self.0.iter().filter(|it| it.level == Level::Scenario && it.parent.is_none());
            let nearest = scenarios.map(|heading| heading.line).min_by_key(|start| start.abs_diff(line));
            let hint = nearest.map(|start| format!("the nearest scenario is {}:{start}", text.name));
            text.problem(line, "there is no scenario at this line").hint(hint)
        })?;
        let (start, level) = heading.parent.unwrap_or((heading.line, heading.level));
        let next = self.0[self.after(start)..].iter().find(|next| next.level <= level);
        Ok(start..next.map_or(usize::MAX, |next| next.line))
    }

    /// Tags belong to the heading below them. Empty lines and comments between two parts belong to neither.
    fn owner(&self, line: usize, text: &Text) -> Option<&Heading> {
        let (above, below) = self.0.split_at(self.after(line));
        let end = below.first().map_or(usize::MAX, |next| next.line);
        let mut rest = text.body.lines().map(str::trim).take(end - 1).skip(line.checked_sub(1)?).peekable();
        let is_tag = rest.peek()?.starts_with('@');
        if rest.all(|written| written.is_empty() || written.starts_with(['#', '@'])) {
            below.first().filter(|_| is_tag)
        } else {
            above.last()
        }
    }

    /// The index of the first heading below the line.
    fn after(&self, line: usize) -> usize {
        self.0.partition_point(|heading| heading.line <= line)
    }

    fn push(&mut self, line: usize, level: Level) {
        self.0.push(Heading { line, level, parent: None });
    }
}

/// Without the row that names the columns.
fn row_lines(examples: &Examples, lines: &[&str]) -> impl Iterator<Item = usize> {
    let count = examples.table.as_ref().map_or(0, |table| table.rows.len());
    let below = examples.position.line + 1..=lines.len();
    below.filter(|line| lines[line - 1].trim_start().starts_with('|')).take(count).skip(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_that_exists_keeps_its_name_and_gets_the_lines_after_it(
            name in "[a-z.]{1,6}(:[0-9]{1,2}){0,2}",
            lines in proptest::collection::vec(0..999_usize, 0..3),
        ) {
            let written = lines.iter().fold(name.clone(), |written, line| format!("{written}:{line}"));
            let place = Place::parse(written.as_ref(), |path| path == Path::new(&name));
            prop_assert_eq!(place, Place { path: name.into(), lines });
        }
    }
}
