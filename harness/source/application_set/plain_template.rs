//! The older templates, in which `{{name}}` stands for a parameter.

use serde_json::{Map, Value};

use super::spec::refusal;
use crate::source::RenderError;

/// As in Argo CD, a tag that names no parameter stays as it is, and a parameter's text is not searched for tags.
pub fn render(template: &str, parameters: &Map<String, Value>) -> Result<String, RenderError> {
    let has_tag = |line: &str| line.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
    if !template.lines().any(has_tag) {
        return Ok(template.to_owned());
    }
    let (mut rendered, mut rest) = (String::new(), template);
    while let Some((before, opened)) = rest.split_once("{{") {
        let (tag, after) = opened.split_once("}}").ok_or_else(|| refusal("its template has a {{ without a }}"))?;
        rendered.push_str(before);
        match parameters.get(tag.trim()).and_then(Value::as_str).filter(|_| !tag.trim().is_empty()) {
            Some(text) => rendered.push_str(text),
            None => rendered.extend(["{{", tag, "}}"]),
        }
        if rendered.len() > MOST_MIB << 20 {
            return Err(refusal(format!("a text of its template expands to more than {MOST_MIB} MiB")));
        }
        rest = after;
    }
    Ok(rendered + rest)
}

const MOST_MIB: usize = 4;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn with(text: &str) -> Map<String, Value> {
        Map::from_iter([("a.b".to_owned(), text.into())])
    }

    #[test]
    fn an_unknown_tag_stays_and_an_open_one_is_refused_beside_a_whole_one() {
        assert_eq!(render("{{ a.b }}-{{ c }}", &with("x")).unwrap(), "x-{{ c }}");
        assert_eq!(render("{{a.b", &with("x")).unwrap(), "{{a.b");
        assert!(render("{{a.b}} {{", &with("x")).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_parameter_is_put_in_as_it_is(
            around in prop::collection::vec("[a-c}\" é\n]{0,5}", 1..5),
            text in "(\\{\\{a\\.b\\}\\}|\\PC){0,8}",
            tag in "\\{\\{ {0,2}a\\.b {0,2}\\}\\}",
        ) {
            prop_assert_eq!(render(&around.join(&tag), &with(&text)).unwrap(), around.join(&text));
        }

        #[test]
        fn without_parameters_a_text_is_unchanged_or_refused(text in "[a{} é\n]{0,30}") {
            prop_assert!(render(&text, &Map::new()).ok().is_none_or(|rendered| rendered == text));
        }
    }
}
