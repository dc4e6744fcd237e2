//! What `init` writes for an editor. `ci/lab nightly editors` holds the steps against the real language server.

mod common;

use common::Folder;
use regex::Regex;
use serde_json::Value;

fn in_a_repository() -> Folder {
    let folder = Folder::new();
    folder.run("git", "init --quiet").exits(0);
    folder
}

fn json(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

#[test]
fn the_settings_lead_to_the_steps_that_lblab_can_write_again() {
    let folder = in_a_repository();
    folder.lblab("init tests/edge").exits(0).says("wrote .vscode/settings.json");
    let settings = json(&folder, ".vscode/settings.json");
    assert_eq!(settings["cucumber.features"][0], "tests/edge/features/**/*.feature");
    let steps = folder.read(settings["cucumber.glue"][0].as_str().unwrap());
    assert!(steps.contains("\nGiven(\"a pod requests {url}\")\n") && steps.len() < 200_000, "{steps}");
    assert_eq!(steps, folder.lblab("steps --format typescript").exits(0).out);
}

#[test]
fn the_task_finds_the_file_and_line_of_each_mistake() {
    let folder = in_a_repository();
    folder.lblab("init 'my suite'").exits(0);
    let feature = "Feature: a\n Scenario: b\n  Given the \"shpo\" topology\n  Then the request suceeds at:3: x\n";
    folder.write("my suite/features/a.feature", feature);
    let task = &json(&folder, ".vscode/tasks.json")["tasks"][0];
    let arguments = task["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
    let ran = folder.lblab(&shlex::try_join(arguments).unwrap()).exits(2).says("hint");

    let pattern = &task["problemMatcher"]["pattern"];
    let regex = Regex::new(pattern["regexp"].as_str().unwrap()).unwrap();
    let groups = ["file", "line", "message"].map(|key| usize::try_from(pattern[key].as_u64().unwrap()).unwrap());
    let problems = ran.out.lines().chain(ran.err.lines()).filter_map(|line| regex.captures(line));
    let problems: Vec<_> = problems.map(|found| groups.map(|group| found[group].to_owned())).collect();
    assert_eq!(problems.len(), 2, "{problems:?}");
    for ([file, line, message], (number, word)) in problems.iter().zip([("3", "shpo"), ("4", "suceeds")]) {
        assert!(folder.read(file) == feature && line == number && message.contains(word), "{problems:?}");
    }
}

#[test]
fn a_users_own_files_are_kept() {
    let folder = in_a_repository();
    let own = [".vscode/settings.json", ".vscode/tasks.json", ".github/workflows/lblab-suite.yml"];
    for name in own {
        folder.write(name, "mine");
    }
    folder.lblab("init suite").exits(0).says("kept .vscode/settings.json").says(r#"["suite/features/lblab.ts"]"#);
    assert_eq!(own.map(|name| folder.read(name)), ["mine"; 3]);
    assert!(folder.read(".vscode/extensions.json").contains("cucumber-official"));
}

#[test]
fn a_file_in_the_place_of_a_folder_is_kept() {
    let folder = in_a_repository();
    folder.write(".vscode", "mine");
    let ran = folder.lblab("init 'lb tests'").exits(0);
    ran.says("kept .vscode, which is no folder").says("next: lblab run 'lb tests'");
    assert_eq!(folder.read(".vscode"), "mine");
}

#[test]
fn nothing_is_written_through_a_link_at_the_top() {
    let (folder, elsewhere) = (in_a_repository(), Folder::new());
    for name in [".vscode", ".github"] {
        std::os::unix::fs::symlink(elsewhere.path("."), folder.path(name)).unwrap();
    }
    folder.lblab("init suite").exits(0).says("kept .vscode, which is a link");
    assert_eq!(std::fs::read_dir(elsewhere.path(".")).unwrap().count(), 0);
}

#[test]
fn outside_git_every_file_stays_in_the_suites_folder() {
    let folder = Folder::new();
    folder.lblab("init suite").exits(0).says("wrote suite/.github/workflows/lblab.yml");
    assert_eq!(json(&folder, "suite/.vscode/settings.json")["cucumber.glue"][0], "features/lblab.ts");
    assert_eq!(std::fs::read_dir(folder.path(".")).unwrap().count(), 1);
}
