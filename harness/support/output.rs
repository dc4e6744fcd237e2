//! Standard output. A write that fails does not stop a clean-up, and is an error when the command ends.

use std::io::{self, Write};
use std::sync::OnceLock;

static FIRST_ERROR: OnceLock<io::Error> = OnceLock::new();

/// A reader that closes the pipe has seen enough, which is no error.
pub fn say(text: impl AsRef<str>) {
    let written = writeln!(io::stdout(), "{}", text.as_ref().trim_end_matches('\n'));
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        FIRST_ERROR.get_or_init(|| error);
    }
}

pub fn ensure_all_was_written() -> anyhow::Result<()> {
    FIRST_ERROR.get().map_or(Ok(()), |error| Err(anyhow::anyhow!("standard output cannot be written: {error}")))
}
