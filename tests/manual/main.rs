//! Holds the manual against the program: its commands, features, topologies, output and links. It needs no Docker.
//! CONTRIBUTING.md says how to write a page for it.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod links;
mod page;
mod reader;
mod shell;

use common::in_checkout;
use page::Page;
use rayon::prelude::*;
use reader::Reader;

/// The step reference is generated, and `tests/authoring.rs` lints its examples.
const STEP_REFERENCE: &str = "docs/steps.md";

#[test]
fn every_command_is_one_that_lblab_or_ci_lab_accepts() {
    assert_no_mistakes(commands::mistakes);
}

#[test]
fn every_link_leads_somewhere() {
    assert_no_mistakes(links::mistakes);
}

#[test]
fn every_feature_and_topology_lints_and_the_output_is_real() {
    assert_no_mistakes(|page| if page.name == STEP_REFERENCE { Vec::new() } else { Reader::follow(page).mistakes });
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read("README.md");
    let is_listed = |name: &String| name == "README.md" || readme.links.iter().any(|link| link.text == *name);
    let unlisted: Vec<_> = page_names().into_iter().filter(|name| !is_listed(name)).collect();
    assert!(unlisted.is_empty(), "README.md has no link to {unlisted:?}");
}

#[test]
fn the_readmes_check_is_really_run() {
    assert_eq!(Reader::follow(&Page::read("README.md")).compared, ["lblab check examples/check"]);
}

#[test]
fn the_tutorial_is_really_run_and_ends_with_the_files_of_its_example() {
    let reader = Reader::follow(&Page::read("docs/tutorial.md"));
    for command in ["lblab lint", "lblab steps", "lblab run --list"] {
        assert!(reader.compared.iter().any(|it| it.starts_with(command)), "{command}: {:?}", reader.compared);
    }
    for file in ["features/shop.feature", "scenarios/production.yaml"] {
        let example = std::fs::read_to_string(in_checkout("examples/tutorial").join(file)).unwrap();
        assert_eq!(reader.folder.read(file), example, "docs/tutorial.md and examples/tutorial differ in {file}");
    }
}

#[test]
fn a_wrong_command_is_named_with_its_page_and_line() {
    for (command, cause) in [
        ("lblab chek .", "unrecognized subcommand 'chek'"),
        ("lblab check . --fech", "unexpected argument '--fech'"),
        ("lblab check . --format xml", "invalid value 'xml'"),
        ("lblab check . --format FORMAT", "invalid value 'FORMAT'"),
        ("lblab rehearse clusters/prod", "--from"),
        ("lblab run builtin:azur", "no features/azur"),
        ("eval \"$(lblab up --provider nimbus)\"", "invalid value 'nimbus'"),
        ("helm template . | LBLAB_OUT=a lblab check - \\\n  --loud > report", "unexpected argument '--loud'"),
        ("lblab run --name 'shop", "a quote is not closed"),
        ("ci/lab tests", "no command tests"),
        ("ci/lab run features/azure/absent.feature", "no features/azure/absent.feature"),
        ("ci/lab exec lblab up --warm", "unexpected argument '--warm'"),
        ("ci/lab quick --test absent", "no tests/absent.rs"),
        ("ci/lab nightly upstream fetch", "no job fetch"),
        ("ci/lab bench speed", "no job speed"),
    ] {
        assert_one_mistake(commands::mistakes, &format!("```sh\n{command}\n```"), 4, cause);
        assert_one_mistake(commands::mistakes, &format!("```text\n$ {command}\n```"), 4, cause);
    }
    assert_one_mistake(commands::mistakes, "Use `lblab check --format FORMAT --fech`.", 3, "'--fech'");
}

#[test]
fn a_wrong_block_is_named_with_its_page_and_line() {
    for (markdown, line, cause) in [
        ("```gherkin\nThen the moon is full\n```", 3, "the moon is full"),
        ("```gherkin\nScenario: A\n  Given the \"absent\" topology\n  Then the topology is deployed\n```", 3, "absent"),
        ("```yaml\nprovider: hetzner\ningres: {}\n```", 3, "ingres"),
        ("```yaml\nmanifests: [mine.yaml]\nprovider: nimbus\n```", 3, "nimbus"),
        ("```yaml\nprovider: [hetzner\n```", 3, ""),
        ("```sh\nlblab topologies absent\n```", 4, "fails"),
        ("```text\n$ lblab check examples/check\nServices: 1, errors: 0, …\n```", 4, "does not print"),
        ("```text\n$ lblab check examples/check\nNext: …\nServices: 1, …\n```", 4, "does not print `Services"),
    ] {
        assert_one_mistake(|page| Reader::follow(page).mistakes, markdown, line, cause);
    }
}

#[test]
fn a_dead_link_is_named_with_its_page_and_line() {
    for (link, cause) in [("absent.md", "no file"), ("../README.md#absent", "no heading"), ("#a-page-1", "no heading")]
    {
        assert_one_mistake(links::mistakes, &format!("[Sound](#a-page), and [dead]({link})."), 3, cause);
    }
}

fn page_names() -> Vec<String> {
    let files = std::fs::read_dir(in_checkout("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut names: Vec<_> = pages.map(|path| format!("docs/{}", path.file_name().unwrap().display())).collect();
    names.extend(["README.md", "CONTRIBUTING.md"].map(str::to_owned));
    names.sort();
    names
}

fn assert_no_mistakes(find: fn(&Page) -> Vec<String>) {
    let mistakes: Vec<_> = page_names().par_iter().flat_map(|name| find(&Page::read(name))).collect();
    assert!(mistakes.is_empty(), "\n{}\n", mistakes.join("\n"));
}

/// `markdown` starts in line 3 of the page.
#[track_caller]
fn assert_one_mistake(find: fn(&Page) -> Vec<String>, markdown: &str, line: usize, cause: &str) {
    let mistakes = find(&Page::parse("docs/page.md", &format!("# A page\n\n{markdown}\n")));
    let is_named = |it: &String| it.starts_with(&format!("docs/page.md:{line}: ")) && it.contains(cause);
    assert!(
        mistakes.len() == 1 && is_named(&mistakes[0]),
        "{markdown}\nhas not one mistake with `{cause}`: {mistakes:#?}"
    );
}
