//! Standard output and standard error. All text leaves through here, so that users' text in it does no harm.
//!
//! A write to standard output that fails does not stop a clean-up, and is an error when the command ends.

use std::io::{self, Write};
use std::sync::OnceLock;

static FIRST_ERROR: OnceLock<io::Error> = OnceLock::new();

/// A workflow command that makes GitHub Actions mark a line. It is no text: [`say`] would disarm it.
pub struct Annotation {
    /// `error`, `warning` or `notice`.
    pub level: &'static str,
    pub file: String,
    pub line: usize,
    pub title: String,
    pub message: String,
}

/// Prints text or JSON on standard output.
pub fn say(text: impl AsRef<str>) {
    write_line(inert(text.as_ref()).trim_end_matches('\n'));
}

/// Prints text on standard error.
pub fn complain(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

pub fn annotate(Annotation { level, file, line, title, message }: &Annotation) {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let command = format!("{level} file={},line={line},title={}::{}", property(file), property(title), data(message));
    write_line(&format!("::{}", inert(&command)));
}

/// The text with nothing in it that a terminal or GitHub's runner would obey.
///
/// The runner (`ActionCommand.cs` of actions/runner) obeys `::` after the white space at the start of a line, and
/// `##[` anywhere. The escapes are JSON's, and in JSON all of this can stand only in a string. So JSON keeps its value.
pub fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    // The line's last two visible ASCII characters. .NET's comparisons can skip others, such as a zero-width space.
    let mut before = [None; 2];
    for c in text.replace("\r\n", "\n").chars() {
        let completes_command = matches!((before, c), ([None, Some(':')], ':') | ([Some('#'), Some('#')], '['));
        if completes_command || is_control(c) {
            inert += &format!("\\u{:04x}", u32::from(c));
            before = [Some('\\'), Some('u')];
            continue;
        }
        inert.push(c);
        match c {
            '\n' => before = [None; 2],
            ' ' | '\t' if before[1].is_none() => {}
            _ if c.is_ascii() => before = [before[1], Some(c)],
            _ => {}
        }
    }
    inert
}

pub fn ensure_all_was_written() -> anyhow::Result<()> {
    FIRST_ERROR.get().map_or(Ok(()), |error| Err(anyhow::anyhow!("standard output cannot be written: {error}")))
}

/// A reader that closes the pipe has seen enough, which is no error.
fn write_line(line: &str) {
    if let Some(error) =
        writeln!(io::stdout(), "{line}").err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        FIRST_ERROR.get_or_init(|| error);
    }
}

/// C0 but for tab and line feed, DEL, C1, Unicode's line separators, and what changes the direction of text.
fn is_control(c: char) -> bool {
    c.is_control() && !matches!(c, '\t' | '\n')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::inert;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "a::b → grüße\n\tfd00::1 ## [a] #[b]\n: : c\\d\n";
        assert_eq!(inert(text), text);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_command_is_left_and_json_keeps_its_value(text in "(::|##|[:#\\[\\\\\" \t\r\n\u{1b}\u{7f}\u{9b}\u{a0}\u{202e}a]){0,20}") {
            let shown = inert(&text);
            let has_control = shown.contains(['\r', '\u{1b}', '\u{7f}', '\u{9b}', '\u{202e}']);
            prop_assert!(!shown.contains("##[") && !has_control);
            prop_assert!(shown.lines().all(|line| !line.trim_start().starts_with("::")));
            let value = serde_json::json!({&text: [&text]});
            prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&inert(&format!("{value:#}"))).unwrap(), value);
        }
    }
}
