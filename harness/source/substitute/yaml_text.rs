//! One string of an object as the YAML text that Flux substitutes in, and the way back.
//!
//! Flux writes with go-yaml v2, whose emitter is a port of libyaml, and so is ours. The string is written with all the
//! levels above it, since its place decides where lines fold and what a value such as `a: b` means.

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use serde_json::Value;

use crate::support::{Text, documents};

/// One level of the way to a string.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// What a string is to the mapping or the list that holds it.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Key,
    Value,
}

/// A document that holds nothing but `text` below `path`.
pub fn write(path: &[Step<'_>], role: Role, text: &str) -> Option<String> {
    let mapping_start = || Event::mapping_start(None, None, true, MappingStyle::Block);
    let mut events = vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], true)];
    for step in path {
        match step {
            // Only the key's length matters here, and its own expressions must not be replaced again.
            Step::Key(key) => events.extend([mapping_start(), scalar(&"k".repeat(key.len().max(1)))]),
            Step::Index(_) => events.push(Event::sequence_start(None, None, true, SequenceStyle::Block)),
        }
    }
    match role {
        Role::Key => events.extend([mapping_start(), scalar(text), scalar("0"), Event::mapping_end()]),
        Role::Value => events.push(scalar(text)),
    }
    events.extend(path.iter().rev().map(|step| match step {
        Step::Key(_) => Event::mapping_end(),
        Step::Index(_) => Event::sequence_end(),
    }));
    events.extend([Event::document_end(true), Event::stream_end()]);

    let mut written = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output(&mut written);
    emitter.set_unicode(true);
    events.into_iter().try_for_each(|event| emitter.emit(event)).ok()?;
    String::from_utf8(written).ok()
}

/// What stands in the string's place now. `None` if the text does not parse, or has lost its shape.
pub fn read(path: &[Step<'_>], role: Role, yaml: &str) -> Option<Value> {
    let mut value = only(documents::read(&Text::new("", yaml), 0).ok()?)?.value;
    for step in path {
        value = match (step, value) {
            (Step::Key(_), Value::Object(fields)) => only(fields)?.1,
            (Step::Index(_), Value::Array(items)) => only(items)?,
            _ => return None,
        };
    }
    match (role, value) {
        (Role::Value, value) => Some(value),
        (Role::Key, Value::Object(fields)) => only(fields).filter(|(_, value)| *value == 0).map(|(key, _)| key.into()),
        (Role::Key, _) => None,
    }
}

/// A string with a `$` looks like no other type, so go-yaml asks for no quotes. The emitter adds those it needs.
fn scalar(text: &str) -> Event {
    let style = match text {
        // go-yaml escapes these, such as emoji, and libyaml does not.
        _ if text.chars().any(|character| character > '\u{ffff}') => ScalarStyle::DoubleQuoted,
        _ if text.contains('\n') => ScalarStyle::Literal,
        _ => ScalarStyle::Plain,
    };
    Event::scalar(None, None, text, true, true, style)
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
