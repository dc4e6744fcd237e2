//! The lines for what was not checked.

use crate::objects::{Gap, Remedy, Subject};
use crate::support::some_of;

/// Gaps of one kind share a line, unless the report is verbose. Files that hold no manifest are only counted.
pub fn lines<'g>(gaps: impl Iterator<Item = &'g Gap>, is_verbose: bool) -> Vec<String> {
    let (files, gaps): (Vec<&Gap>, Vec<&Gap>) = gaps.partition(|gap| gap.subject == Subject::File && !is_verbose);
    let mut kinds: Vec<(String, Vec<&Gap>)> = Vec::new();
    for (gap, kind) in gaps.into_iter().map(|gap| (gap, kind(gap))) {
        match kinds.iter_mut().filter(|_| !is_verbose).find(|(known, _)| *known == kind) {
            Some((_, same)) => same.push(gap),
            None => kinds.push((kind, vec![gap])),
        }
    }
    let files = match files.len() {
        0 => None,
        1 => Some("1 file was not read as a manifest; --verbose names it".to_owned()),
        count => Some(format!("{count} files were not read as manifests; --verbose lists them")),
    };
    kinds.iter().map(|(_, same)| line(same[0], &same[1..])).chain(files).collect()
}

fn line(gap: &Gap, others: &[&Gap]) -> String {
    let name = |other: &&Gap| if other.name.is_empty() { other.file.clone() } else { other.name.clone() };
    let mut line = gap.to_string();
    if !others.is_empty() {
        line += &format!(" (likewise {})", some_of(&others.iter().map(name).collect::<Vec<_>>()));
    }
    match (&gap.waiver, &gap.remedy) {
        (Some(reason), _) => line += &format!("\n  waived: {reason}"),
        (None, Some(Remedy::Advice(advice))) if gap.is_in_edge => {
            line += &format!("\n  in the edge, so it may affect traffic or certificates; to check it, {advice}")
        }
        (None, _) if gap.is_in_edge => line += "\n  in the edge, so it may affect traffic or certificates",
        (None, _) => {}
    }
    line
}

/// The first plain words of a reason tell its kind. The names in it have other characters, or come later.
///
/// Hosts share a line only for the same reason, since a waiver accepts all gaps of its object.
fn kind(gap: &Gap) -> String {
    let words = gap.reason.split(' ').map(|word| word.trim_end_matches([':', ',', ';']));
    let plain: Vec<&str> = match gap.subject {
        Subject::Host => words.collect(),
        _ => words.filter(|word| word.chars().all(char::is_alphabetic)).take(4).collect(),
    };
    format!("{:?}", (gap.subject, gap.is_in_edge, &gap.waiver, gap.remedy.as_ref().filter(|_| gap.is_in_edge), plain))
}
