//! Puts users' text into GitHub's Markdown, so that it stays text, mentions nobody, and has a bounded size.

use crate::support::cut;

/// For a heading, a list item or a table's cell.
pub fn text(text: &str, characters: usize) -> String {
    let (mut escaped, mut has_letter) = (String::new(), false);
    for character in cut(text.trim(), characters).chars() {
        has_letter |= character.is_alphabetic();
        // These mean something only at the start of a line, or as a part of `www.`.
        let is_harmless = has_letter && "-.,/;()'=?%".contains(character) && !escaped.ends_with("www");
        if character.is_ascii_punctuation() && !is_harmless {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
        // GitHub finds mentions and issues' numbers after it has read the Markdown, so a backslash does not stop them.
        if "@#".contains(character) {
            escaped.push(ZERO_WIDTH_SPACE);
        }
    }
    escaped
}

/// A code block, with a fence that is longer than any in the text.
pub fn block(text: &str, characters: usize) -> String {
    let text = cut(text.trim_end(), characters).replace('\r', "\n");
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.clamp(2, LONGEST_RUN) + 1);
    let text = text.replace(&"`".repeat(LONGEST_RUN), &format!("{}{ZERO_WIDTH_SPACE}", "`".repeat(LONGEST_RUN)));
    format!("{fence}text\n{text}\n{fence}\n\n")
}

/// `title` must be lblab's own words.
pub fn folded(title: &str, markdown: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{}\n\n</details>\n\n", markdown.trim_end())
}

/// As many whole pieces as fit into `bytes`, and then how many were left out. It ends with an empty line.
pub fn fitted(pieces: impl IntoIterator<Item = String>, bytes: usize) -> String {
    let (mut markdown, mut left_out) = (String::new(), 0);
    for piece in pieces {
        if left_out == 0 && markdown.len() + piece.len() <= bytes {
            markdown += &piece;
        } else {
            left_out += 1;
        }
    }
    let rest = if left_out > 0 { format!("`report.html` has {left_out} more.\n\n") } else { String::new() };
    if markdown.is_empty() { rest } else { format!("{}\n\n{rest}", markdown.trim_end()) }
}

const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// Of backticks. GitHub takes any 255 of them for the end of a block.
const LONGEST_RUN: usize = 50;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup_and_mentions_nobody() {
        for (given, wanted) in [
            ("a plain-text note, (short).", "a plain-text note, (short)."),
            ("@team #12", "\\@\u{200b}team \\#\u{200b}12"),
            ("a | b\r\n<img> [c](d) `e`", r"a \| b  \<img\> \[c\](d) \`e\`"),
            ("    1. - a", r"1\. \- a"),
            ("www.a.test http://a", r"www\.a.test http\://a"),
        ] {
            assert_eq!(text(given, 100), wanted);
        }
    }

    #[test]
    fn no_text_can_end_its_block() {
        assert_eq!(block("a\r```\n@b", 100), "````text\na\n```\n@b\n````\n\n");
        assert_eq!(block(&"`".repeat(300), 1000).matches(&"`".repeat(LONGEST_RUN + 1)).count(), 2);
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        assert_eq!(fitted(["- a\n", "- long\n", "- c\n"].map(String::from), 9), "- a\n\n`report.html` has 2 more.\n\n");
    }
}
