//! What each of Flux's operators makes of a value. Where Flux differs from a shell, this follows Flux.

use super::pattern;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Value,
    Default,
    Length,
    Upper(Letters),
    Lower(Letters),
    Slice,
    TrimStart(Match),
    TrimEnd(Match),
    Replace(Occurrence),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Letters {
    First,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    Shortest,
    Longest,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Occurrence {
    First,
    All,
    AtStart,
    AtEnd,
}

impl Operator {
    /// What may follow a variable's name. A sign comes before any shorter sign that it starts with.
    pub const SIGNS: [(&str, Self); 20] = [
        ("=", Self::Default),
        (":=", Self::Default),
        (":-", Self::Default),
        // A shell gives these two other meanings.
        (":?", Self::Default),
        (":+", Self::Default),
        (":", Self::Slice),
        ("^,", Self::Value),
        (",^", Self::Value),
        ("^^", Self::Upper(Letters::All)),
        ("^", Self::Upper(Letters::First)),
        (",,", Self::Lower(Letters::All)),
        (",", Self::Lower(Letters::First)),
        ("##", Self::TrimStart(Match::Longest)),
        ("#", Self::TrimStart(Match::Shortest)),
        ("%%", Self::TrimEnd(Match::Longest)),
        ("%", Self::TrimEnd(Match::Shortest)),
        ("//", Self::Replace(Occurrence::All)),
        ("/#", Self::Replace(Occurrence::AtStart)),
        ("/%", Self::Replace(Occurrence::AtEnd)),
        ("/", Self::Replace(Occurrence::First)),
    ];

    pub fn apply(self, value: &str, arguments: &[String]) -> Result<String, &'static str> {
        let (first, second) = (arguments.first().map_or("", String::as_str), arguments.get(1).map(String::as_str));
        Ok(match self {
            Self::Default if value.is_empty() => arguments.concat(),
            Self::Value | Self::Default => value.to_owned(),
            Self::Length => value.len().to_string(),
            Self::Upper(letters) => change_case(value, letters, char::to_uppercase),
            Self::Lower(letters) => change_case(value, letters, char::to_lowercase),
            Self::Slice => slice(value, first, second)?.to_owned(),
            Self::TrimStart(extent) => trim_start(value, first, extent)?,
            // Flux reverses the pattern too, so a class such as `[0-9]` does not work at the end.
            Self::TrimEnd(extent) => reversed(&trim_start(&reversed(value), &reversed(first), extent)?),
            Self::Replace(occurrence) => replace(value, first, second, occurrence)?,
        })
    }
}

/// Go changes one letter into one letter, so `ß` stays.
fn change_case<I: ExactSizeIterator<Item = char>>(value: &str, letters: Letters, change: fn(char) -> I) -> String {
    let changed = |(index, letter)| {
        let mut other = change(letter);
        let applies = other.len() == 1 && (index == 0 || letters == Letters::All);
        other.next().filter(|_| applies).unwrap_or(letter)
    };
    value.chars().enumerate().map(changed).collect()
}

/// Flux counts bytes, and gives the whole value if the offset or the length is no number.
fn slice<'a>(value: &'a str, offset: &str, length: Option<&str>) -> Result<&'a str, &'static str> {
    let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.map(str::parse::<isize>).transpose()) else {
        return Ok(value);
    };
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset));
    let end = length.map_or(Some(value.len()), |length| start.checked_add_signed(length));
    let part = end.and_then(|end| value.get(start.min(value.len())..end.min(value.len())));
    part.ok_or("it takes a part of a variable that has a negative length, or that splits a character")
}

fn trim_start(value: &str, pattern: &str, extent: Match) -> Result<String, &'static str> {
    if value.len().saturating_mul(pattern.len()) > MAX_BYTES {
        return Err(TOO_LARGE);
    }
    let lengths = pattern::matching_prefixes(pattern, value);
    let length = if extent == Match::Shortest { lengths.first() } else { lengths.last() };
    Ok(value.chars().skip(length.copied().unwrap_or(0)).collect())
}

/// `old` is plain text, and no pattern. At the start or the end, Flux does nothing without a replacement.
fn replace(value: &str, old: &str, new: Option<&str>, occurrence: Occurrence) -> Result<String, &'static str> {
    let replaced = match (occurrence, new) {
        (Occurrence::First, _) => Some(value.replacen(old, new.unwrap_or_default(), 1)),
        (Occurrence::All, Some(new)) if value.matches(old).count().saturating_mul(new.len()) > MAX_BYTES => {
            return Err(TOO_LARGE);
        }
        (Occurrence::All, _) => Some(value.replace(old, new.unwrap_or_default())),
        (Occurrence::AtStart, Some(new)) => value.strip_prefix(old).map(|rest| format!("{new}{rest}")),
        (Occurrence::AtEnd, Some(new)) => value.strip_suffix(old).map(|rest| format!("{rest}{new}")),
        (Occurrence::AtStart | Occurrence::AtEnd, None) => None,
    };
    Ok(replaced.unwrap_or_else(|| value.to_owned()))
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

/// Nested replacements grow exponentially. Kubernetes stores no object of nearly this size.
pub const MAX_BYTES: usize = 16 << 20;
pub const TOO_LARGE: &str = "it is too complex: the limit on an object's substitutions is 16 MiB";
