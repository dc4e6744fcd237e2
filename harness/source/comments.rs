//! A comment that accepts a gap, for the gaps that have no object to annotate.

use std::path::Path;

use super::access::Access;
use super::files::LIMIT_MIB;
use crate::objects::{Gap, Subject, waiver};
use crate::support::{Problem, Text};

/// The comment stands on the gap's line or the line above it. For a gap of a whole file it may stand anywhere.
pub fn add_waiver(gap: &mut Gap, access: &Access) -> Result<(), Problem> {
    let named = Path::new(&gap.file);
    let path = if named.is_dir() { named.join("Chart.yaml") } else { named.to_owned() };
    let may_be_waived = gap.waiver.is_none() && !matches!(gap.subject, Subject::File | Subject::Damaged);
    let is_readable = may_be_waived && path.is_file() && access.allow(&path).is_ok();
    let Some(text) = is_readable.then(|| Text::read(&path, LIMIT_MIB).ok()).flatten() else { return Ok(()) };
    let key = format!("{}{}:", waiver::PREFIX, waiver::GAP);
    for (number, line) in (1..).zip(text.body.lines()) {
        let Some((before, reason)) = line.split_once(&key) else { continue };
        let is_alone = ["#", "//"].contains(&before.trim());
        let is_near = gap.line.is_none_or(|own| own == number || (is_alone && own == number + 1));
        if is_near && ["#", "//"].iter().any(|mark| before.trim_end().ends_with(mark)) {
            if !waiver::is_reason(reason) {
                return Err(text
                    .problem(number, format!("{key} gives no reason"))
                    .hint("say why this gap is accepted".to_owned()));
            }
            gap.waiver = Some(reason.trim().to_owned());
        }
    }
    Ok(())
}
