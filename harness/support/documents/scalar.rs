//! What a scalar means to go-yaml v2, and what sigs.k8s.io/yaml makes of that in JSON.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use regex::Regex;
use serde_json::Value;

pub(super) struct Scalar {
    pub text: String,
    pub tag: Option<String>,
    /// Whether it is neither quoted nor a block.
    pub is_plain: bool,
}

enum Typed {
    Null,
    Bool(bool),
    Integer(i64),
    /// An integer that needs all 64 bits.
    Unsigned(u64),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn value(&self) -> Result<Value, &'static str> {
        Ok(match self.typed()? {
            Typed::Null => Value::Null,
            Typed::Bool(value) => value.into(),
            Typed::Integer(value) => value.into(),
            Typed::Unsigned(value) => number(value as f64),
            Typed::Float(value) if value.is_finite() => number(value),
            Typed::Float(_) => return Err("JSON has no infinity and no NaN; quote this value"),
            Typed::Text(text) => text.into(),
        })
    }

    /// A key is typed like a value, and then written out. So the key `on` becomes `true`.
    pub fn key(&self) -> Result<String, &'static str> {
        match self.typed()? {
            Typed::Null => Err("a key cannot be null or empty; quote this key"),
            Typed::Unsigned(_) => Err("this number is too large for a key; quote it"),
            Typed::Bool(value) => Ok(value.to_string()),
            Typed::Integer(value) => Ok(value.to_string()),
            Typed::Float(value) => Ok(float_key(value as f32)),
            Typed::Text(text) => Ok(text),
        }
    }

    pub fn is_merge_key(&self) -> bool {
        self.text == "<<" && self.tag.as_deref().map_or(self.is_plain, |tag| matches!(tag, "!" | MERGE_TAG))
    }

    fn typed(&self) -> Result<Typed, &'static str> {
        let as_text = || Typed::Text(self.text.clone());
        let Some(tag) = &self.tag else {
            return Ok(self.is_plain.then(|| resolve(&self.text)).flatten().unwrap_or_else(as_text));
        };
        match (tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default(), resolve(&self.text)) {
            ("null", Some(typed @ Typed::Null))
            | ("bool", Some(typed @ Typed::Bool(_)))
            | ("int", Some(typed @ (Typed::Integer(_) | Typed::Unsigned(_))))
            | ("float", Some(typed @ Typed::Float(_))) => Ok(typed),
            ("float", Some(Typed::Integer(value))) => Ok(Typed::Float(value as f64)),
            ("timestamp", _) if TIMESTAMP.is_match(&self.text) => Ok(as_text()),
            ("null" | "bool" | "int" | "float" | "timestamp", _) => Err("this value does not fit its tag"),
            ("binary", _) => {
                binary(&self.text).map(Typed::Text).ok_or("this value is tagged binary, and is not base64")
            }
            _ => Ok(as_text()),
        }
    }
}

/// kubectl sends a float without a fraction as an integer, so `80.0` is a valid port.
pub(super) fn number(value: f64) -> Value {
    let digits = value.to_string();
    digits.parse::<i64>().map(Value::from).or_else(|_| digits.parse::<u64>().map(Value::from)).unwrap_or(value.into())
}

/// The type of a plain scalar, or `None` for text. A date is text.
fn resolve(text: &str) -> Option<Typed> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Typed::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Typed::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Typed::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Typed::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Typed::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Typed::Float(f64::NEG_INFINITY),
        _ => match text.as_bytes()[0] {
            b'0'..=b'9' | b'+' | b'-' => {
                let digits = text.replace('_', "");
                integer(&digits).or_else(|| float(&digits))?
            }
            // Here Go takes an underscore only between two digits.
            b'.' if !LOOSE_UNDERSCORE.is_match(text) => float(&text.replace('_', ""))?,
            _ => return None,
        },
    })
}

/// An integer as Go writes one, where a leading zero means octal.
fn integer(text: &str) -> Option<Typed> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // go-yaml takes a sign after `0b` too.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    match i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }) {
        Ok(value) => Some(Typed::Integer(value)),
        Err(_) => u64::try_from(magnitude).ok().filter(|_| unsigned == text).map(Typed::Unsigned),
    }
}

/// A number that overflows, such as the commit id `12345e678`, is text.
fn float(text: &str) -> Option<Typed> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Typed::Float)
}

/// As Go's `%g` writes it.
fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}

/// Go's JSON replaces each byte that is no UTF-8.
fn binary(text: &str) -> Option<String> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes =
        GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(text.replace(['\r', '\n'], "")).ok()?;
    Some(
        bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())).collect(),
    )
}

const MERGE_TAG: &str = "tag:yaml.org,2002:merge";

static LOOSE_UNDERSCORE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[^0-9]_|_[^0-9]|_$").expect("it is a constant"));

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let (date, time) = ("[0-9]{4}(-[0-9]{1,2}){2}", r"[0-9]{1,2}(:[0-9]{1,2}){2}(\.[0-9]+)?");
    Regex::new(&format!("^{date}([Tt]{time}(Z|[+-][0-9]{{2}}:[0-9]{{2}})| {time})?$")).expect("it is a constant")
});
