//! What an author meets without a lab: `lint`, `steps`, `init`, selection, and the pages that are generated.

mod common;

use std::collections::BTreeSet;

use common::{Folder, Ran, in_checkout};
use regex::Regex;

const SOUND: &str = r#"Feature: Größe
  Background:
    Given this topology:
      """yaml
      provider: hetzner
      cloud: {speed: 60}
      ingress:
        kind: direct
      """
    And a backend "a" on loopback

  Scenario: Ein Test ✓
    When an outside client requests "http://shop/" with the headers:
      | x-note | a \| b |
    Then the response body has "x-note: a | b"
"#;

fn lint(feature: &str) -> Ran {
    Folder::new().write("features/a.feature", feature).lblab("lint")
}

fn with(from: &str, to: &str) -> String {
    assert!(SOUND.contains(from), "{from}");
    SOUND.replace(from, to)
}

#[test]
fn a_feature_runs_the_same_however_it_is_saved() {
    let tabs = SOUND.replace("\n      ", "\n\t\t\t").replace("\n    ", "\n\t\t").replace("\n  ", "\n\t");
    let padded = format!("# note\n\n{}", SOUND.replace("\n", "  \n").replace("\"\"\"  ", "\"\"\""));
    for saved in [
        SOUND.to_owned(),
        format!("\u{feff}{}", SOUND.replace('\n', "\r\n")),
        tabs,
        padded,
        SOUND.trim_end().to_owned(),
    ] {
        Folder::new()
            .write("a.feature", &saved)
            .lblab("run a.feature")
            .exits(0)
            .says("Größe: Ein Test ✓")
            .says("1 passed, 0 failed");
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (feature, place, says) in [
        (
            with("the response body has", "the responce body has"),
            15,
            "did you mean this?\n    Then the response body has \"x-note: a | b\"",
        ),
        (with("\"http://shop/\"", "\"shop\""), 13, "is no good {url}"),
        (with("\"x-note: a | b\"", "/(/"), 15, "is no good {pattern}"),
        (with("\"x-note: a | b\"", "\"${lab.domian}\""), 15, "did you mean ${lab.domain}?"),
        (with("kind: direct", "knid: direct"), 8, "did you mean `kind`?"),
        (with("provider: hetzner", "provider: hetzer"), 5, "did you mean `hetzner`?"),
        (with("kind: direct", "replicas: 3"), 8, "each needs a worker"),
        (with("a backend \"a\" on loopback", "the \"hetzner/plane\" topology"), 10, "did you mean \"hetzner/plain\"?"),
        (
            with("a backend \"a\" on loopback", "the topology has the settings:\n      | cloud.sped | 1 |"),
            10,
            "did you mean `speed`?",
        ),
        (with("a backend \"a\" on loopback", "a chain with the flaw \"expird\""), 10, "did you mean `expired`?"),
        (with("a backend \"a\" on loopback", "I apply the file \"absent.yaml\""), 10, "there is no `absent.yaml`"),
        (with("    Then the", "    And the"), 12, "has no `Then`"),
        (format!("{SOUND}    And the load balancer resets connections\n"), 16, "no assertion follows"),
        (with(" with the headers:", ""), 13, "takes no table"),
        (with("    Then the", "    And the topology is deployed\n    Then the"), 12, "steps that need a cluster"),
        (with("  Scenario: Ein", "  @kubernetes>=new\n  Scenario: Ein"), 13, "is no version"),
        (with("    Then the", "    Thne the"), 15, "did you mean `Then`?"),
    ] {
        lint(&feature).exits(2).says(&format!("features/a.feature:{place}: ")).says(says);
    }
}

#[test]
fn what_the_gherkin_crate_would_lose_is_an_error() {
    let second = "\n  Scenario: Two\n    Then the strict profile accepts the chain\n";
    for (feature, place, says) in [
        (
            "Feature: A\n  Scenario: One\n    Gvien a chain with the flaw \"gap\"\n    Then the strict profile accepts the chain\n".to_string(),
            3,
            "did you mean `Given`?",
        ),
        (
            format!("Feature: A\n  Scenaro: One\n    Then the azure profile accepts the chain\n{second}"),
            2,
            "did you mean `Scenario:`?",
        ),
        (with("b |\n", "b |\n      | x-more | c | lost |\n"), 15, "this row has 3 cells, and the first has 2"),
        (
            format!(
                "Feature: A\n  Scenario Outline: One\n    Then the <p> profile accepts the chain\n    Examples:\n      | p |\n{second}"
            ),
            4,
            "have no rows",
        ),
        ("Feature: A\n".to_owned(), 1, "has no scenario"),
    ] {
        lint(&feature).exits(2).says(&format!("a.feature:{place}: ")).says(says);
    }
}

#[test]
fn a_topology_file_is_read_as_saved_and_blamed_by_its_own_line() {
    let folder = Folder::new();
    folder.write(
        "features/deep/a.feature",
        "Feature: A\n  Scenario: B\n    Given the \"mine\" topology\n    Then lblab check reports no error\n",
    );
    folder
        .write("scenarios/mine.yaml", "\u{feff}# für uns\r\n---\r\nprovider: azure\r\n\r\ningress: {}\r\n")
        .lblab("run")
        .exits(0);
    folder
        .write("scenarios/mine.yaml", "provider: azure\nmanifests: [gone]\n")
        .lblab("lint")
        .exits(2)
        .says("scenarios/mine.yaml:2: there is no scenarios/gone");
    folder
        .write("scenarios/mine.yaml", "provider: azure\n---\nprovider: aws\n")
        .lblab("run")
        .exits(2)
        .says("scenarios/mine.yaml:");
    assert!(!folder.path("lblab-out/junit.xml").exists(), "the first run's green report is still there");
}

#[test]
fn a_scenario_must_assert_something() {
    lint(&with("the response body has \"x-note: a | b\"", "an outside client requests \"http://shop/\""))
        .exits(2)
        .says("a.feature:12: no step of this scenario asserts anything");
}

#[test]
fn an_edit_that_cannot_take_effect_is_refused() {
    let edit = |topology: &str, before: &str, setting: &str| {
        lint(&format!(
            "Feature: A\nScenario: B\nGiven the \"{topology}\" topology\nAnd {before}\n\
             When the topology has the settings:\n| {setting} |\nThen lblab check reports no error\n"
        ))
    };
    let (deployed, not_yet) = ("the topology is deployed", "every wait gives up after 1s");
    for (topology, before, setting, says) in [
        ("hetzner/plain", deployed, "cluster.workers | 3", "`cluster` cannot change"),
        ("hetzner/plain", "cert-manager is reinstalled", "cluster.workers | 3", "`cluster` cannot change"),
        ("hetzner/plain", deployed, "provider | null", "`provider` cannot be removed"),
        ("baremetal/vips", deployed, "baremetal.apiNodes | [worker]", "`baremetal` cannot change"),
        ("own/shop", not_yet, "ingress.service.externalTrafficPolicy | Local", "externalTrafficPolicy` has no effect"),
        ("hetzner/plain", deployed, "ingress.replicas | 2", "`ingress.replicas` has no effect"),
        ("azure/idle", not_yet, "machines.a.servers | x", "only nginx has servers"),
        ("azure/ingress", "I scale the Deployment \"ingress\" to 0", "ingress.replicas | 1", "has this already"),
        ("azure/idle", not_yet, "cluster.certManager.values.a | ${lab.domain}", "a lab serves many scenarios"),
    ] {
        edit(topology, before, setting).exits(2).says("a.feature:5: ").says(says);
    }
    edit(
        "hetzner/plain",
        "the ingress Service loses the annotation \"load-balancer.hetzner.cloud/locaton\"",
        "cloud.speed | 1",
    )
    .exits(2)
    .says("a.feature:4: the ingress Service has no annotation")
    .says("did you mean \"load-balancer.hetzner.cloud/location\"?");
    for (setting, says) in [
        ("cluster.nodeSubnet | 10.0.0.0/8", "overlaps 10.96.0.0/16, which the lab uses for its Services"),
        ("cluster.nodeSubnet | 10.244.1.0/24", "for its pods"),
        ("cluster.nodeSubnet | 10.0.0.1/24", "did you mean 10.0.0.0/24?"),
        ("cluster.nodeSubnet | 192.0.2.0/24", "must lie within"),
        ("cluster.podSubnet | 10.42.0.0/23", "a /22 or larger"),
        ("charts[2].release | a", "there is no item 2: the list has 1"),
        ("charts[0].valuesFiles[0] | absent.yaml", "there is no absent.yaml in a scenarios folder"),
        ("ingress.traefikArgs[0] | --ping", "has no effect"),
    ] {
        edit("own/shop", not_yet, setting).exits(2).says("a.feature:5: ").says(says);
    }
    edit("own/shop", not_yet, "charts[0].valuesFiles[0] | ../charts/shop/values.yaml").exits(0);
    edit("hetzner/plain", not_yet, "manifests[0] | absent").exits(2).says("there is no absent in a scenarios folder");
    edit("hetzner/plain", deployed, "replaceImages.a | b").exits(2).says("`replaceImages` cannot change");
    edit("hetzner/plain", not_yet, "cluster.workers | 3").exits(0);
    edit("azure/idle", not_yet, "cluster.certManager.values.a | ${lab.publicDns}").exits(0);
    lint(&with("kind: direct", "class: ${lab.domian}"))
        .exits(2)
        .says("a.feature:8: ")
        .says("did you mean ${lab.domain}?");
}

#[test]
fn init_makes_a_suite_that_lints_and_overwrites_nothing() {
    let folder = Folder::new();
    folder.lblab("init demo").exits(0);
    folder.lblab("lint demo").exits(0).says("no mistakes in 2 scenarios");
    folder.write("demo/scenarios/shop.yaml", "# mine").lblab("init demo").exits(2).says("exists already");
    assert_eq!(folder.read("demo/scenarios/shop.yaml"), "# mine");
}

#[test]
fn each_built_in_topology_is_listed_with_a_summary_and_can_be_copied() {
    let folder = Folder::new();
    let listed = folder.lblab("topologies").exits(0).says("hetzner/plain ").out;
    assert!(listed.lines().all(|line| line.ends_with('.') && !line.starts_with("manifests/")), "{listed}");
    folder.write("scenarios/mine.yaml", folder.lblab("topologies hetzner/plain").exits(0).out);
    let feature = "Feature: A\nScenario: B\nGiven the \"mine\" topology\nThen lblab check reports no error\n";
    folder.write("features/a.feature", feature).lblab("run").exits(0);
    folder.lblab("topologies hetzner/plane").exits(2).says("did you mean \"hetzner/plain\"?");
}

#[test]
fn a_folder_with_kustomizations_below_it_is_not_applied_as_it_lies() {
    let folder = Folder::new();
    folder
        .write("scenarios/deploy/base/kustomization.yaml", "resources: []")
        .write(
            "features/a.feature",
            "Feature: A\nScenario: B\nWhen I apply the file \"deploy\"\nThen a Pod does not exist\n",
        )
        .lblab("lint")
        .exits(2)
        .says("deploy/base/kustomization.yaml: is a kustomization within");
}

/// Matches every line that the phrase reads, and some more, since most placeholders take any text here.
fn loosely(phrase: &str) -> Regex {
    let parts = Regex::new(r"\{\w+\}|.").unwrap();
    let translate = |part: &regex::Captures| match &part[0] {
        "(" | "[" => "(".to_owned(),
        ")" => ")?".to_owned(),
        "]" => ")".to_owned(),
        "|" => "|".to_owned(),
        "{object}" => r#"(the [A-Z]\w+ ["']|an? [A-Z]).+"#.to_owned(),
        "{pattern}" | "{url}" => r#"["'/].+"#.to_owned(),
        placeholder if placeholder.starts_with('{') => ".+".to_owned(),
        letter => regex::escape(letter),
    };
    Regex::new(&format!("^{}$", parts.replace_all(phrase, translate))).unwrap()
}

/// Lint shows that some step reads each example. That step is the example's own if no other phrase can match the line.
#[test]
fn every_example_in_the_step_reference_passes_lint_as_its_own_step() {
    let folder = Folder::new();
    let mut feature = "Feature: Examples\n".to_owned();
    let listed = folder.lblab("steps --format json").exits(0).json();
    let steps = listed.as_array().unwrap();
    let phrases: Vec<_> =
        steps.iter().map(|step| step["phrase"].as_str().unwrap()).map(|it| (it, loosely(it))).collect();
    for step in steps {
        assert!(!step["meaning"].as_str().unwrap().is_empty(), "{step}");
        let (_keyword, line) = step["example"].as_str().unwrap().lines().next().unwrap().split_once(' ').unwrap();
        let matching: Vec<_> = phrases.iter().filter(|(_, regex)| regex.is_match(line)).map(|(it, _)| *it).collect();
        assert_eq!(matching, [step["phrase"].as_str().unwrap()], "the phrases that can read `{line}`");
        let prelude = "Given the \"azure/api-servers\" topology\nAnd the topology has the settings:\n| ingress.kind | nginx |\n\
            And the ingress Service has the annotations:\n| load-balancer.hetzner.cloud/hostname | lb.example.test |";
        // These need a topology that is in Git.
        let in_git = "Given the topology in the file \"scenarios/shop.yaml\"\nAnd the topology is taken from the revision \"HEAD\"";
        let prelude = if line.contains("the revision") || line.contains("working tree") { in_git } else { prelude };
        feature += &format!(
            "Scenario: An example\n{prelude}\n{}\nThen lblab check reports no error\n",
            step["example"].as_str().unwrap()
        );
    }
    folder.write("scenarios/shop.yaml", "{provider: hetzner, ingress: {}}");
    for line in ["init --quiet", "add --all", "-c user.name=a -c user.email=a@example.test commit --quiet -m first"] {
        folder.run("git", line).exits(0);
    }
    let chain = std::fs::read_to_string(in_checkout("harness/net/pki/sha1-chain.pem")).unwrap();
    let ran = folder
        .write("scenarios/chains/shop.pem", &chain)
        .write("scenarios/roots/company.pem", &chain[chain.rfind("-----BEGIN CERTIFICATE").unwrap()..])
        .write("a.feature", feature)
        .lblab("lint a.feature")
        .exits(2);
    // An example stands alone here, so it may lack the steps that lead up to it.
    let lacks =
        Regex::new(r"^a\.feature:\d+: (no earlier step has|nothing before this step|the topology has no machine)")
            .unwrap();
    let mistakes: Vec<&str> = ran.err.lines().filter(|line| !line.starts_with(' ') && !lacks.is_match(line)).collect();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn the_generated_pages_are_current() {
    for (command, page) in [("steps --format markdown", "docs/steps.md"), ("schema", "docs/topology.schema.json")] {
        let is_current = Folder::new().lblab(command).out == std::fs::read_to_string(in_checkout(page)).unwrap();
        assert!(is_current, "run: lblab {command} > {page}");
    }
}

#[test]
fn the_outage_index_names_real_features_and_every_incident() {
    let index = std::fs::read_to_string(in_checkout("docs/outages.md")).unwrap();
    let linked: BTreeSet<&str> = index.split("(../").skip(1).filter_map(|rest| rest.split(')').next()).collect();
    let outages = Folder::new().lblab("run --list --tags @outage").exits(0).out;
    let shown: BTreeSet<String> =
        outages.lines().map(|line| format!("features/{}", line.split(':').nth(1).unwrap())).collect();
    // This one needs two more builds of cert-manager, so it is not in the catalogue.
    let upgrade = "examples/cert-manager-upgrade/upgrade.feature";
    Folder::new().lblab(&format!("run --list --tags @outage '{}'", in_checkout(upgrade).display())).exits(0);
    assert_eq!(linked, shown.iter().map(String::as_str).chain([upgrade]).collect());
    for id in
        "DO-1 DO-2 DO-3 DO-4 HZ-1 HZ-2 HZ-4 AZ-1 AZ-3 AZ-4 AZ-6 AZ-7 BM-1 BM-5 N-1 N-8 N-11 ANY-2 ANY-5 ANY-6 ANY-9"
            .split(' ')
    {
        // To list scenarios, lblab lints them first. That takes a second for the whole catalogue.
        let has_tag = |file: &&String| {
            std::fs::read_to_string(in_checkout(file)).unwrap().split_whitespace().any(|word| word == format!("@{id}"))
        };
        let files: String = shown.iter().filter(has_tag).map(|file| file.replace("features/", " builtin:")).collect();
        for form in ["outage", "cure"] {
            Folder::new().lblab(&format!("run --list --tags '@{id} and @{form}'{files}")).exits(0);
        }
    }
}

#[test]
fn the_matrix_covers_each_scenario_once_and_honours_versions() {
    let folder = Folder::new();
    let list = |options: &str| {
        folder
            .lblab(&format!("run builtin:hetzner builtin:certificates --list {options}"))
            .exits(0)
            .out
            .lines()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let matrix = folder
        .lblab("matrix builtin:hetzner builtin:certificates --kubernetes 1.29.14,1.34.3 --shards 3")
        .exits(0)
        .json();
    for version in ["v1.29.14", "v1.34.3"] {
        let jobs = matrix["include"].as_array().unwrap().iter().filter(|job| job["kubernetes"] == version);
        let mut covered: Vec<String> = jobs
            .flat_map(|job| {
                list(&format!("--kubernetes {version} --provider {} --shard {}", job["provider"], job["shard"]))
            })
            .collect();
        let mut all = list(&format!("--kubernetes {version}"));
        covered.sort();
        all.sort();
        assert_eq!(covered, all);
        assert_eq!(all.iter().any(|line| line.contains("ipMode Proxy")), version == "v1.34.3");
    }
}

#[test]
fn usage_errors_exit_2_and_an_empty_selection_4() {
    let folder = Folder::new();
    for line in
        ["run --shard 3/2", "run --name (", "run --provider gcp", "run --repeat 0", "run absent.feature", "frobnicate"]
    {
        folder.lblab(line).exits(2);
    }
    folder.lblab("run --name 'no such scenario'").exits(4);
    folder.lblab("lint .").exits(4);
    folder.lblab("completions bash").exits(0).says("--provider");
}

#[test]
fn doctor_names_what_is_missing_and_how_to_get_it() {
    let folder = Folder::new();
    let bare = |line: &str| {
        common::run(folder.command(common::LBLAB, line).env("PATH", "").env("DOCKER_HOST", "unix:///nonexistent"), "")
    };
    bare("doctor")
        .exits(3)
        .says("MISSING  Docker engine")
        .says("MISSING  kind: it is not on the PATH")
        .says("go install sigs.k8s.io/kind");
    bare("run builtin:hetzner --images upstream")
        .exits(3)
        .says("no Docker engine answers")
        .says("0 passed, 0 failed, ");
    bare("run builtin:hetzner --images packages --kubernetes 1.31.0").exits(3).says("packages give only Kubernetes");
    bare("run builtin:loopback --name 'HAProxy reads our v1$'").exits(3).says("haproxy is not on the PATH");
}
