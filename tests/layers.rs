//! The direction of imports in `harness/`. Test code may import from anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each layer imports only from those before it.
const LAYERS: [&str; 10] = ["support", "net", "objects", "source", "provider", "check", "cloud", "lab", "run", "cli"];

fn harness() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("harness")
}

/// The code of each module below a folder, by its path from the crate's root, without comments and tests.
fn modules(folder: &str) -> BTreeMap<String, String> {
    let tests = Regex::new(r"(?s)#\[cfg\(test\)\]\n(pub\S* )?mod \w+ \{.*").unwrap();
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(harness().join(folder)).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = file.strip_prefix(harness()).unwrap().with_extension("").display().to_string().replace('/', "::");
        if file.extension().is_some_and(|end| end == "rs") && !name.split("::").any(|part| part == "tests") {
            let text = std::fs::read_to_string(&file).unwrap();
            let code = tests.replace(&text, "");
            let lines: Vec<&str> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            modules.insert(name, lines.join("\n"));
        }
    }
    assert!(!modules.is_empty(), "{folder} has no code");
    modules
}

/// The paths that start with `crate::` or `super::`, each from the crate's root.
fn imports(module: &str, code: &str) -> Vec<String> {
    let pattern = Regex::new(r"(crate::|(?:super::)+)((?:\w+::)*)(?:\{([^;]*)\}|(\w+))").unwrap();
    let own: Vec<&str> = module.trim_end_matches("::mod").split("::").collect();
    let mut paths = Vec::new();
    for found in pattern.captures_iter(code) {
        let kept = if &found[1] == "crate::" { 0 } else { own.len() - found[1].matches("super").count() };
        let start: String = own[..kept].iter().map(|part| format!("{part}::")).collect();
        let ends = found.get(3).or(found.get(4)).unwrap().as_str().split(',').map(str::trim);
        paths.extend(ends.filter(|end| !end.is_empty()).map(|end| format!("{start}{}{end}", &found[2])));
    }
    paths
}

#[test]
fn every_folder_is_a_layer() {
    let found = std::fs::read_dir(harness()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let wanted = LAYERS.into_iter().chain(["lib.rs", "main.rs"]).map(str::to_owned);
    assert_eq!(found.collect::<BTreeSet<_>>(), wanted.collect());
}

#[test]
fn a_layer_imports_only_from_those_below_it() {
    let mut wrong = Vec::new();
    for (height, layer) in LAYERS.into_iter().enumerate() {
        for (module, code) in modules(layer) {
            let is_above = |path: &String| !LAYERS[..=height].contains(&path.split("::").next().unwrap());
            wrong.extend(imports(&module, &code).into_iter().filter(is_above).map(|path| format!("{module}: {path}")));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn the_layers_that_decide_do_no_io() {
    let io = Regex::new("std::fs|std::process|std::env|tokio::|Program::new|Text::read|crate::source").unwrap();
    let deciding = ["objects", "provider", "check"].into_iter().flat_map(modules);
    assert_eq!(deciding.filter(|(_, code)| io.is_match(code)).map(|(module, _)| module).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn check_has_no_circle_of_imports() {
    let modules = modules("check");
    // An item that a folder exports counts as that folder's `mod.rs`, which depends on all of the folder's files.
    let module_of = |path: &str| {
        let starts = modules
            .keys()
            .filter(|name| format!("{path}::").starts_with(&format!("{}::", name.trim_end_matches("::mod"))));
        starts.max_by_key(|name| name.trim_end_matches("::mod").len())
    };
    let mut left: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for (name, code) in &modules {
        let own_files =
            modules.keys().filter(|other| name.strip_suffix("mod").is_some_and(|folder| other.starts_with(folder)));
        let imported = imports(name, code).into_iter().filter_map(|path| module_of(&path));
        left.insert(name, imported.chain(own_files).filter(|other| *other != name).collect());
    }
    while let Some(leaf) = left.iter().find(|(_, imported)| imported.iter().all(|one| !left.contains_key(one))) {
        let name = *leaf.0;
        left.remove(name);
    }
    assert!(left.is_empty(), "these are in a circle, or import from one: {:#?}", left.keys());
}
