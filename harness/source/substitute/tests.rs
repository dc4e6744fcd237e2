use std::process::Command;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Substituted, Variable, substitute};
use crate::support::{Text, documents};

/// A `spec` in YAML, the value of `X`, and the `spec` that Flux 2.8.8 makes, or `None` if it refuses.
const CASES: &[(&str, &str, Option<&str>)] = &[
    // Types. The quotes in the user's file are gone before Flux substitutes.
    (r#"a: "${X}""#, "true", Some("a: true")),
    (r#"a: "${X}""#, "on", Some("a: true")),
    (r#"a: "${X}""#, "3", Some("a: 3")),
    (r#"a: "${X}""#, "010", Some("a: 8")),
    (r#"a: "${X}""#, "1.10", Some("a: 1.1")),
    (r#"a: "${X}""#, "", Some("a: null")),
    (r#"a: "${X}""#, "[a, b]", Some("a: [a, b]")),
    (r#"a: "${X}""#, "{b: 1}", Some("a: {b: 1}")),
    (r#"a: "${X}""#, r#""true""#, Some("a: 'true'")),
    (r#"a: "${X}""#, r#"'"true"'"#, Some(r#"a: '"true"'"#)),
    ("a: ${quote}${X}${quote}", "true", Some("a: 'true'")),
    ("a: ${X}", " b # c", Some("a: b")),
    ("a: ${X}", "b\nc\n", Some("a: bc")),
    ("a: ${X}", "b\r\n", Some("a: b")),
    ("a: ${X}", "${X}", Some("a: ${X}")),
    ("a: ${X}", "b: c", None),
    ("a: ${X}", "*.example.com", None),
    ("a: ${X}", "[b", None),
    ("a: ['${X}']", "b: c", Some("a: [{b: c}]")),
    ("a: ['${X}', c]", "", Some("a: [null, c]")),
    ("a: ${X}${X}", "1", Some("a: 11")),
    // Strings that Flux has to write in quotes, or as a block.
    ("a: '*.${X}'", "b: c", Some("a: '*.b: c'")),
    ("a: '[${X}]'", "1", Some("a: '[1]'")),
    (r#"a: '"${X}"'"#, "1", Some(r#"a: '"1"'"#)),
    ("a: ' ${X}'", "it's", None),
    ("a: 'b: ${X}'", "it''s", Some(r#"a: "b: it's""#)),
    (r#"a: "b: ${X}\nc: d\n""#, "'1 # e", Some(r#"a: "b: '1 # e\nc: d\n""#)),
    (r#"a: "${X}\n""#, "true", Some(r#"a: "true\n""#)),
    (r#"a: "${X}\nb""#, " c", None),
    (r#"a: "b \n${X}""#, r"c\td", Some(r#"a: "b \nc\td""#)),
    (r#"a: "\t${X}""#, "\"", None),
    ("a: 🙂${X}", r"\x41", Some("a: 🙂A")),
    ("a: é${X}", r"\x41", Some(r"a: é\x41")),
    // Keys.
    ("${X}: a", "b", Some("b: a")),
    ("${X}: a", "on", Some("'true': a")),
    ("${X}: a", "", None),
    ("${X}/b: {'${X}': '${X}'}", "1", Some("1/b: {'1': 1}")),
    ("{b: 1, '${X}': 2}", "b", Some("b: 1")),
    // Escapes.
    ("a: $X $(X) $ $", "b", Some("a: $X $(X) $ $")),
    ("a: $${X} $$${X} $$$${X} $$X", "b", Some("a: ${X} $b $${X} $X")),
    (r"a: \${X}", "b", Some(r"a: \b")),
    // Defaults.
    ("a: ${U=b} ${U:=c} ${U:-d} ${U:?e} ${U:+f}", "", Some("a: b c d e f")),
    ("a: ${X=b} ${X:=c} ${X:-d} ${X:?e} ${X:+f}", "x", Some("a: x x x x x")),
    ("a: ${X:=80}", "", Some("a: 80")),
    ("a: ${U:=}", "", Some("a: null")),
    (r#"a: ${U:="80"}"#, "", Some("a: '80'")),
    ("a: ${U:=b-${U:=${X}}-$$}", "x", Some("a: b-x-$$")),
    ("a: ${X:=${U}}", "x", Some("a: x")),
    // The other operators.
    ("a: ${#X}", "aé", Some("a: 3")),
    ("a: ${X^} ${X^^} ${X,,} ${X^,}", "éßBc", Some("a: ÉßBc ÉßBC éßbc éßBc")),
    ("a: ${X,}", "AB", Some("a: aB")),
    ("a: ${X:1} ${X:1:2} ${X:2:9} ${X:b} ${X:1::1} -${X:9}", "abcd", Some("a: bcd bc cd abcd b -")),
    ("a: '${X: -1} ${X:${U:=-1}}'", "abcd", Some("a: abcd d")),
    ("a: ${X:2:-1}", "abcd", None),
    ("a: ${X:1}", "é", None),
    ("a: ${X#*.} ${X##*.} ${X%.*} ${X%%.*} ${X#*} ${X#z}", "a/b.c.d", Some("a: c.d d a/b.c a/b /b.c.d a/b.c.d")),
    (r"a: ${X#[a-c]?} ${X#[^b]} ${X#[a} ${X%[0-9]} ${X#\a}", "ab1", Some("a: 1 b1 ab1 ab1 b1")),
    ("a: ${X/a/b} ${X//a/b} ${X/#a/b} ${X/%a/b} ${X/*/b}", "aca", Some("a: bca bcb bca acb aca")),
    ("a: ${X/a/} ${X//a/} ${X/#a/} ${X/%a/} ${X/a//b}", "aca", Some("a: ca c aca aca bca")),
    (r"a: ${X//\//\\} ${X/a/$$} ${X/a/${X}}", "a/b", Some(r"a: a\b $/b a/b/b")),
    // What a shell takes and Flux does not, and plain mistakes.
    ("a: ${X-b}", "x", None),
    ("a: ${X+b}", "x", None),
    ("a: ${X/b}", "x", None),
    ("a: ${X#}", "x", None),
    ("a: ${X#b${X}}", "x", None),
    ("a: ${X[0]}", "x", None),
    ("a: ${!X}", "x", None),
    ("a: ${X.b}", "x", None),
    ("a: ${{ X }}", "x", None),
    ("a: ${}", "x", None),
    ("a: ${X", "x", None),
];

fn yaml(text: &str) -> Value {
    documents::read(&Text::new("case", text), 0).unwrap().remove(0).value
}

fn with_x(object: &Value, x: &str) -> Result<Substituted, String> {
    substitute(object, &|name| match name {
        "X" => Variable::Set(x),
        "quote" => Variable::Set("\""),
        "SECRET" => Variable::Unknown,
        _ => Variable::Unset,
    })
}

fn by_lblab(spec: &Value, x: &str) -> Option<Value> {
    with_x(&json!({"spec": spec}), x).ok().map(|mut result| result.object["spec"].take())
}

fn by_flux(spec: &Value, x: &str) -> Option<Value> {
    let folder = tempfile::tempdir().unwrap();
    let object = json!({"apiVersion": "example.test/v1", "kind": "Case", "metadata": {"name": "a"}, "spec": spec});
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "a"},
        "spec": {"postBuild": {"substitute": {"X": x, "quote": "\""}}},
    });
    std::fs::create_dir(folder.path().join("app")).unwrap();
    std::fs::write(folder.path().join("app/a.yaml"), object.to_string()).unwrap();
    std::fs::write(folder.path().join("flux.yaml"), kustomization.to_string()).unwrap();
    let arguments = "build kustomization a --path app --kustomization-file flux.yaml --dry-run".split(' ');
    let output = Command::new("flux").args(arguments).current_dir(&folder).env("KUBECONFIG", "/dev/null").output();
    let output = output.expect("flux is on the PATH");
    output.status.success().then(|| yaml(str::from_utf8(&output.stdout).unwrap())["spec"].take())
}

fn assert_cases(judge: fn(&Value, &str) -> Option<Value>) {
    let difference = |(spec, x, expected): &(&str, &str, Option<&str>)| {
        let actual = judge(&yaml(spec), x);
        (actual != expected.map(yaml)).then(|| format!("{spec} with {x:?} gives {actual:?}"))
    };
    let differences: Vec<String> = CASES.iter().filter_map(difference).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn gives_fluxs_answers() {
    assert_cases(by_lblab);
}

#[test]
#[ignore = "needs flux, and starts it for each case"]
fn flux_still_gives_these_answers() {
    assert_cases(by_flux);
}

#[test]
fn an_expression_with_no_known_result_stays_in_a_string() {
    for (text, x, expected) in [
        ("${U} ${U^^} ${#U} ${SECRET} ${SECRET:=${X}}", "1", "${U} ${U^^} ${#U} ${SECRET} ${SECRET:=${X}}"),
        ("${X}.${SECRET}", "1", "1.${SECRET}"),
        ("${U:=a-${SECRET}}", "1", "a-${SECRET}"),
        ("${X/${SECRET}/a}", "1", "${X/${SECRET}/a}"),
        ("${quote}${SECRET}${quote}", "1", "${SECRET}"),
        ("${X}${SECRET}", "[a, ", "[a, ${SECRET}"),
        ("${X} ${SECRET}", "a #", "a # ${SECRET}"),
        ("${X}${SECRET}", "a: ", "a: ${SECRET}"),
    ] {
        assert_eq!(by_lblab(&json!([text]), x), Some(json!([expected])));
    }
}

#[test]
fn a_label_or_an_annotation_turns_it_off() {
    for place in ["labels", "annotations"] {
        let object =
            |switch| json!({"metadata": {place: {"kustomize.toolkit.fluxcd.io/substitute": switch}}, "a": "${"});
        assert_eq!(with_x(&object("disabled"), "").unwrap().object, object("disabled"));
        assert!(with_x(&object("Disabled"), "").is_err());
    }
}

#[test]
fn uses_name_the_fields_of_the_result() {
    let object = yaml("{'${X}': [a, '${X}${X}'], c: '${U:=d}${SECRET:=${X}}', e: '${X:=${quote}}', f: '${U:=${X}}'}");
    let uses = with_x(&object, "b").unwrap().uses;
    let uses: Vec<String> = uses.iter().map(|(path, name)| format!("{} {name}", path.join("."))).collect();
    assert_eq!(uses, ["b X", "b.1 X", "e X", "f X"]);
}

#[test]
fn an_error_names_the_field_and_no_value() {
    assert_eq!(
        with_x(&yaml("a-${X}: [{b: '${X}'}]"), "hunter2:").err().unwrap(),
        "Flux cannot substitute variables in a-${X}.0.b: with their values in place, the object is no longer valid YAML"
    );
}

#[test]
fn depth_and_growth_are_limited() {
    for (start, depth, cause) in [("${U:=", 10_000, "64 deep"), ("${X//a/", 20, "16 MiB")] {
        let object = json!({"a": format!("{}a{}", start.repeat(depth), "}".repeat(depth))});
        assert!(with_x(&object, &"a".repeat(100)).err().unwrap().contains(cause));
    }
}

/// Text in which YAML's signs are frequent, and which is often long enough to be folded.
fn text_with_expressions() -> impl Strategy<Value = String> {
    let piece =
        r#"[-a1 :#'"\\\n\t\[\],é🙂]|\$\$|\$\{(X|quote|U:=a b|X:1|X//a/ |X#\*a|X\^\^)\}|\$\{X\}|(some words ){4}"#;
    prop::collection::vec(piece, 1..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn escaping_every_dollar_keeps_any_text(text in "(?s)(.|[$ \n'{}]){0,120}") {
        let escaped = format!("$${}", text.replace('$', "$$"));
        prop_assert_eq!(by_lblab(&json!({"a": [escaped]}), ""), Some(json!({"a": [format!("${text}")]})));
    }

    #[test]
    fn a_field_with_an_unknown_variable_stays_a_string(text in text_with_expressions(), x in "[ -~]{0,6}") {
        let spec = by_lblab(&json!([text + "${SECRET}"]), &x).unwrap();
        prop_assert!(spec[0].as_str().is_some_and(|text| text.contains("${SECRET}")), "{spec}");
    }

    #[test]
    fn no_expression_panics(text in r"(\$\{X|\$\{U|[-$\{\}:=#%/^,*?\[\]\\a1é]){0,12}", x in "[aé1 ]{0,4}") {
        by_lblab(&json!({&text: text}), &x);
    }

    #[test]
    #[ignore = "needs flux, and starts it for each case"]
    fn agrees_with_flux(text in text_with_expressions(), x in r#"[-a1 :#'"\\\[\]]{0,4}"#, is_item: bool) {
        // Two faults outside substitution: Flux's own YAML breaks at a block that starts with a tab, and lblab's reader
        // lacks go-yaml's escape `\'`.
        prop_assume!(!(text.trim_start_matches('\n').starts_with('\t') && text.contains('\n')));
        prop_assume!(!(x.contains('\\') && (x.contains('\'') || text.contains('\''))));
        let spec = if is_item { json!({"a": [text]}) } else { json!({"a": text}) };
        prop_assert_eq!(by_lblab(&spec, &x), by_flux(&spec, &x));
    }
}
