//! Whole ApplicationSets that need no Helm.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use super::expand::*;
use crate::objects::Manifest;
use crate::source::{Access, RenderError};
use crate::support::Text;

struct Repository(TempDir);

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [(".git/app.yaml", "name: private")].iter().chain(files) {
            fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn expand(&self, spec: &str) -> Result<Generated, RenderError> {
        let parse = |text: &str| Manifest::parse(&Text::new("set.yaml", text)).unwrap().into_iter().map(Arc::new);
        let set = parse(&format!("kind: ApplicationSet\nmetadata: {{name: set, namespace: argocd}}\nspec: {{{spec}}}"));
        let top = self.0.path().to_owned();
        let input = GeneratorInput {
            checkout: &|url| (url == "here").then(|| top.clone()),
            cluster_secrets: &parse(CLUSTER).collect::<Vec<_>>(),
            access: &Access::around([&top], false).unwrap(),
        };
        applications(&set.last().unwrap(), &input)
    }

    fn named(&self, name: &str, generators: &str) -> Result<Generated, RenderError> {
        self.expand(&format!("generators: [{generators}], template: {{metadata: {{name: '{name}'}}, spec: {{}}}}"))
    }

    fn names(&self, name: &str, generators: &str) -> Vec<String> {
        self.named(name, generators).unwrap().applications.iter().map(|one| one.name().to_owned()).collect()
    }
}

const CLUSTER: &str = "kind: Secret\nmetadata: {name: prod, labels: {env: prod}}\n\
    data: {name: UHJvZF8x}\nstringData: {server: 'https://prod.example.test', config: private}";

#[test]
fn an_application_has_the_namespace_and_the_place_of_its_set() {
    let spec = r#"generators: [{list: {elements: [{app: web, values: {note: "a: \"{{app}}\""}}]}}],
        template: {metadata: {name: '{{app}}', namespace: other}, spec: {info: [{value: '{{ values.note }}'}]}}"#;
    let application = Repository::with(&[]).expand(spec).unwrap().applications.remove(0);
    let expected = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "web", "namespace": "argocd"},
        "spec": {"info": [{"value": "a: \"{{app}}\""}]},
    });
    assert_eq!(application.object, expected);
    let place = application.place_of(&["metadata", "name"]);
    assert_eq!((place.file.as_str(), place.line), ("set.yaml", 2));
}

#[test]
fn directories_leave_out_the_excluded_the_hidden_and_links() {
    let repository = Repository::with(&[("apps/A_1/x/f", ""), ("apps/b/f", ""), ("apps/.c/f", ""), ("apps/f", "")]);
    symlink("b", repository.0.path().join("apps/link")).unwrap();
    let git = "{git: {repoURL: here, pathParamPrefix: p, values: {top: '{{p.path[0]}}'},
        directories: [{path: apps/b, exclude: true}, {path: 'apps/*'}]}}";
    assert_eq!(repository.names("{{values.top}}-{{p.path.basenameNormalized}}", git), ["apps-a-1"]);
}

#[test]
fn files_give_one_application_for_each_map_and_findings_point_into_them() {
    let repository = Repository::with(&[
        ("a/deep/app.yaml", "- {name: one}\n- {name: two}"),
        ("b/app.yaml", "\nname: three\nproject: mine"),
        ("c/app.yaml", "name: excluded"),
    ]);
    let spec = "generators: [{git: {repoURL: here, files: [{path: '*/app.yaml'}, {path: c, exclude: true}]}}],
        template: {metadata: {name: '{{path.basename}}-{{name}}'}, spec: {project: '{{name}}', x: {name: '{{name}}'}}}";
    let generated = repository.expand(spec).unwrap();
    assert_eq!(
        generated.applications.iter().map(Manifest::name).collect::<Vec<_>>(),
        ["deep-one", "deep-two", "b-three"]
    );
    assert_eq!(generated.files.len(), 2);
    let place = generated.applications[2].place_of(&["spec", "x", "name"]);
    assert!(place.file.ends_with("b/app.yaml") && place.line == 2, "{place:?}");
}

#[test]
fn a_file_outside_the_repository_is_not_read() {
    let (repository, other) = (Repository::with(&[]), Repository::with(&[("app.yaml", "name: outside")]));
    symlink(other.0.path().join("app.yaml"), repository.0.path().join("app.yaml")).unwrap();
    let error = repository.named("{{name}}", "{git: {repoURL: here, files: [{path: app.yaml}]}}").unwrap_err();
    assert!(error.to_string().contains("outside the repository"), "{error}");
}

#[test]
fn the_local_cluster_counts_only_without_a_selector() {
    let repository = Repository::with(&[]);
    assert_eq!(repository.names("{{nameNormalized}}", "{clusters: {}}"), ["prod-1", "in-cluster"]);
    assert_eq!(
        repository.names("{{metadata.labels.env}}", "{clusters: {selector: {matchLabels: {env: prod}}}}"),
        ["prod"]
    );
    assert_eq!(repository.named("{{nameNormalized}}", "{clusters: {}}").unwrap().assumed.len(), 1);
}

#[test]
fn the_first_generator_of_a_matrix_fills_the_second() {
    let repository = Repository::with(&[("dev/a/f", ""), ("dev/b/f", ""), ("prod/a/f", "")]);
    let matrix = "{matrix: {generators: [
        {list: {elementsYaml: '[{env: dev}, {env: prod}]'}},
        {git: {repoURL: here, directories: [{path: '{{env}}/*'}], values: {id: '{{env}}-{{path.basename}}'}}}]},
        selector: {matchExpressions: [{key: path, operator: NotIn, values: [dev/a]}]}}";
    assert_eq!(repository.names("{{values.id}}", matrix), ["dev-b", "prod-a"]);
}

#[test]
fn a_merge_overrides_the_elements_of_its_first_generator_and_adds_none() {
    let merge = "{merge: {mergeKeys: [id], generators: [
        {list: {elements: [{id: a, size: s}, {id: b, size: s}]}},
        {list: {elements: [{id: b, size: l}, {id: c, size: l}]}}]}}";
    assert_eq!(Repository::with(&[]).names("{{id}}-{{size}}", merge), ["a-s", "b-l"]);
}

#[test]
fn a_generators_template_wins_and_a_patch_changes_all_but_the_project() {
    let spec = "generators: [{list: {elements: [{a: x}], template: {spec: {project: '', source: {path: own}}}}}],
        template: {metadata: {name: n1}, spec: {project: p, source: {path: base, repoURL: r}, info: []}},
        templatePatch: 'spec: {project: q, info: null, source: {targetRevision: v{{a}} }}'";
    let application = Repository::with(&[]).expand(spec).unwrap().applications.remove(0);
    let source = json!({"path": "own", "repoURL": "r", "targetRevision": "vx"});
    assert_eq!(application.object["spec"], json!({"project": "p", "source": source}));
}

#[test]
fn a_patch_cannot_merge_maps_inside_values_object() {
    let spec = "generators: [{list: {elements: [{a: x}]}}],
        template: {metadata: {name: n1}, spec: {source: {helm: {valuesObject: {ingress: {a: 1}}}}}},
        templatePatch: 'spec: {source: {helm: {valuesObject: {ingress: {b: 2}}}}}'";
    let error = Repository::with(&[]).expand(spec).unwrap_err();
    assert!(error.to_string().contains("cannot merge `ingress`"), "{error}");
}

#[test]
fn what_cannot_be_known_is_refused_with_its_cause() {
    let list = |key: &str| format!("{{list: {{elements: {}}}}}", json!(vec![json!({key: "x"}); 71]));
    let matrix = |first: &str, second: &str| format!("{{matrix: {{generators: [{first}, {second}]}}}}");
    let one = "{list: {elements: [{a: x}]}}";
    for (generators, cause) in [
        ("{pullRequest: {}}", "does not run the pullRequest generator"),
        ("{clusters: {flatList: true}}", "unknown field `flatList`"),
        ("{clusters: {selector: {matchLabels: {env: dev}}}}", "clusters are unknown"),
        ("{clusters: {selector: {env: dev}}}", "the field `env`"),
        ("{git: {repoURL: there, files: [{path: a}]}}", "not this repository"),
        ("{git: {repoURL: here, files: [{path: '*'}]}}", "no Application"),
        ("{list: {elements: [{a: 1}]}}", "only strings"),
        ("{list: {elements: [{b: x}]}}", "no parameter that fills"),
        ("{list: {elements: [{a: X}]}}", "Kubernetes refuses"),
        (&list("a"), "more than one Application"),
        (&matrix(one, "{list: {elements: [{a: z}]}}"), "different values for `a`"),
        (&matrix(&list("a"), &list("b")), "more than 5000"),
        (&matrix(one, &matrix(one, &matrix(one, one))), "only one level"),
    ] {
        let error = Repository::with(&[]).named("{{a}}", generators).unwrap_err();
        assert!(matches!(&error, RenderError::MissingInput(said) if said.contains(cause)), "{generators}: {error}");
    }
}
