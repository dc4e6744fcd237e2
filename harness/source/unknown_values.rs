//! Finds out whether a chart has decided anything by a value that is not known, such as `${PROXY}`.
//!
//! To a template, such a value is a text that is not empty, and so it is true. Where the chart only passes the value
//! on, the rules meet it in the objects. So each one gets a mark, and a mark that is not in the output was used up.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::error::RenderError;

#[derive(Default)]
pub struct UnknownValues(Vec<Unknown>);

struct Unknown {
    key: String,
    written: String,
    mark: String,
    matters: bool,
}

impl UnknownValues {
    /// Marks each value of the tree that is nothing but a placeholder.
    pub fn mark(&mut self, values: &mut Value) {
        self.mark_below("", values);
    }

    /// The same for the value of one setting.
    pub fn mark_text(&mut self, key: &str, text: &mut String) {
        static WHOLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^((\$\{.*\})+|ENC\[.*\]|<path:.*>)$").expect("it is a constant"));
        if WHOLE.is_match(text) {
            let mark = format!("lblab{}unknown", self.0.len());
            self.0.push(Unknown { key: key.to_owned(), written: text.clone(), mark: mark.clone(), matters: true });
            text.push_str(&mark);
        }
    }

    pub fn forget_below(&mut self, key: &str) {
        self.0.iter_mut().for_each(|one| one.matters &= one.key.split('.').next() != Some(key));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails for the first value that the chart has not passed on.
    pub fn ensure_passed_on(&self, output: &str) -> Result<(), RenderError> {
        let is_passed_on = |one: &&Unknown| {
            output.contains(&one.mark) || output.contains(&BASE64_STANDARD.encode(one.written.clone() + &one.mark))
        };
        let Some(Unknown { key, written, .. }) = self.0.iter().find(|one| one.matters && !is_passed_on(one)) else {
            return Ok(());
        };
        let what = if written.starts_with('$') {
            format!("{written}, which nothing fills in")
        } else {
            "encrypted".to_owned()
        };
        Err(RenderError::MissingInput(format!("its value {key} is {what}, and may decide what the chart makes")))
    }

    pub fn without_marks(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, one| text.replace(&one.mark, ""))
    }

    fn mark_below(&mut self, key: &str, value: &mut Value) {
        match value {
            Value::String(text) => self.mark_text(key.trim_start_matches('.'), text),
            Value::Array(list) => list.iter_mut().for_each(|item| self.mark_below(key, item)),
            Value::Object(fields) => {
                // SOPS keeps its own records under this key.
                let fields = fields.iter_mut().filter(|(name, _)| !key.is_empty() || *name != "sops");
                fields.for_each(|(name, field)| self.mark_below(&format!("{key}.{name}"), field));
            }
            _ => {}
        }
    }
}
