//! Values as Go's standard library reads them, since that is what the controllers do.

use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::ast::ErrorKind;
use regex_syntax::ast::parse::Parser;

/// `None` where Go's syntax and Rust's may differ.
pub fn go_regex_compiles(pattern: &str) -> Option<bool> {
    let Err(error) = Parser::new().parse(pattern) else { return Some(true) };
    let is_refused = match error.kind() {
        ErrorKind::UnsupportedLookAround
        | ErrorKind::UnsupportedBackreference
        | ErrorKind::GroupUnclosed
        | ErrorKind::GroupUnopened => true,
        _ => pattern.starts_with('*'),
    };
    is_refused.then_some(false)
}

pub fn go_bool(value: &str) -> Option<bool> {
    match value {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// A duration such as `1m30s`, in whole seconds. humantime would also take spaces and long names, and no sign.
pub fn go_seconds(value: &str) -> Option<i64> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)").expect("it is a constant"));
    let mut rest = value.strip_prefix(['+', '-']).unwrap_or(value);
    if rest == "0" {
        return Some(0);
    }
    let mut nanoseconds = 0.0;
    loop {
        let part = PART.captures(rest)?;
        let unit = match &part[2] {
            "h" => 3600e9,
            "m" => 60e9,
            "s" => 1e9,
            "ms" => 1e6,
            "ns" => 1.0,
            _ => 1e3,
        };
        nanoseconds += part[1].parse::<f64>().ok()? * unit;
        rest = &rest[part[0].len()..];
        if rest.is_empty() {
            let seconds = (nanoseconds / 1e9) as i64;
            return (nanoseconds < i64::MAX as f64).then_some(if value.starts_with('-') { -seconds } else { seconds });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_duration_needs_its_unit_and_nothing_else() {
        assert_eq!(["0", "1.5m", "-3s", "2500ms"].map(go_seconds), [0, 90, -3, 2].map(Some));
        assert_eq!(["", "15", "15 s", "15sec", "s", "1d", "9999999h"].map(go_seconds), [None; 7]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_parts_of_a_duration_add_up(hours in 0..99i64, minutes in 0..99i64, seconds in 0..99i64) {
            prop_assert_eq!(go_seconds(&format!("{hours}h{minutes}m{seconds}s")), Some(hours * 3600 + minutes * 60 + seconds));
        }
    }
}
