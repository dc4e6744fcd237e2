//! Gives our controller each recorded Service, and compares its answers with the real one's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;

use super::format::{Answer, CERTIFICATES, Case, Step, compact, whole_key};
use super::generate;
use super::values::{self, Scope};
use crate::provider::service::{Node, Service};
use crate::provider::settings::{Settings, Version};
use crate::provider::{Address, Built, Input, Provider, Resource, Status};

/// What outlives a sync.
#[derive(Default)]
struct State {
    resource: Option<Resource>,
    status: Vec<String>,
}

/// Those of a lab, as far as the generated selectors can tell.
fn nodes() -> [Node; 2] {
    ["worker", "worker2"].map(|name| Node {
        labels: BTreeMap::from([("lblab.test/node".to_owned(), name.to_owned())]),
        ..Node::unlabelled(name, [192, 0, 2, 1].into(), None)
    })
}

fn folder() -> PathBuf {
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/controllers");
    std::env::var_os("LBLAB_RECORDINGS").map_or(recorded, PathBuf::from)
}

fn recordings() -> Vec<(Provider, Version, Vec<Case>)> {
    let read = |path: PathBuf| {
        let (provider, version) = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.split_once('-')?;
        let cases =
            std::fs::read_to_string(&path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Some((Provider::from_str(provider, false).unwrap(), version.parse().unwrap(), cases))
    };
    let mut all: Vec<_> =
        std::fs::read_dir(folder()).unwrap().filter_map(|entry| read(entry.unwrap().path())).collect();
    all.sort_by_key(|(provider, version, _)| (*provider, *version));
    all
}

/// What the controller writes back makes it sync again.
fn answer(provider: Provider, settings: &Settings, step: &Step, state: &mut State) -> Answer {
    let (prefix, certificates, nodes) = (provider.annotations().0, CERTIFICATES.map(str::to_owned), nodes());
    let annotations: BTreeMap<_, _> =
        step.annotations.iter().map(|(name, value)| (whole_key(prefix, name), value)).collect();
    let object = json!({"metadata": {"name": "service", "annotations": annotations}, "spec": step.spec});
    let mut service = Service::of(&serde_json::from_value(object).unwrap()).unwrap();
    let mut answer = Answer::default();
    loop {
        let input = Input {
            previous: state.resource.as_ref(),
            certificates: Some(&certificates),
            ..Input::new(&service, &nodes, settings)
        };
        let Built { outcome, effects, .. } = provider.build(&input);
        state.resource = effects.resource;
        answer.refusal = outcome.as_ref().err().filter(|_| !effects.is_left_alone).map(|refusal| refusal.cause.clone());
        answer.warnings.extend(effects.warnings.iter().map(|(reason, _)| reason.to_string()));
        if let Ok(provisioned) = outcome {
            state.status = entries(&provisioned.status, state.resource.as_ref());
        }
        let before = service.annotations.clone();
        for (key, value) in effects.write_back {
            let is_there = |known: &String| value.as_ref().map_or(known.starts_with("lb-"), |value| value == known);
            if !before.get(&key).is_some_and(is_there) {
                answer.written_back.insert(key.trim_start_matches(prefix).to_owned(), value.clone());
                service.annotations.insert(key, value.unwrap_or("lb-0".to_owned()));
            }
        }
        if service.annotations == before {
            return Answer { resource: compact(state.resource.as_ref()), status: state.status.clone(), ..answer };
        }
    }
}

fn entries(status: &Status, resource: Option<&Resource>) -> Vec<String> {
    use crate::provider::hetzner::resource::Attachment;
    let (addresses, mode) = match status {
        Status::Addresses(addresses, mode) => (addresses, mode.map_or("VIP".to_owned(), |mode| mode.to_string())),
        Status::Hostname(name) => return vec![name.clone()],
        Status::OwnHostname => unreachable!("no recorded provider has one"),
    };
    // The simulated API gives a balancer without a public side its one address as the private one.
    let has_one = matches!(resource, Some(Resource::Hetzner(one)) if !one.is_public && one.attachment == Some(Attachment::Anywhere));
    addresses.iter().map(|address| format!("{} {mode}", if has_one { &Address::V4 } else { address })).collect()
}

fn differences(ours: &Answer, real: &Answer, provider: Provider) -> Vec<String> {
    let mut patch = json!(json_patch::diff(&real.resource, &ours.resource));
    // A refused sync leaves the security group as it was, for ports and addresses that the rules may no longer have.
    if provider == Provider::Azure && real.refusal.is_some() {
        patch.as_array_mut().unwrap().retain(|change| !change["path"].as_str().unwrap().starts_with("/azure/security"));
    }
    let parts = [
        (
            ours.refusal.is_some() != real.refusal.is_some(),
            format!("refusal: ours {:?}, real {:?}", ours.refusal, real.refusal),
        ),
        (patch != json!([]), format!("resource: to make the real one ours, {patch}")),
        (ours.status != real.status, format!("status: ours {:?}, real {:?}", ours.status, real.status)),
        (
            ours.written_back != real.written_back,
            format!("written: ours {:?}, real {:?}", ours.written_back, real.written_back),
        ),
        (ours.warnings != real.warnings, format!("warnings: ours {:?}, real {:?}", ours.warnings, real.warnings)),
    ];
    parts.into_iter().filter(|(differs, _)| *differs).map(|(_, words)| words).collect()
}

fn first_disagreement(provider: Provider, version: Version, case: &Case) -> Option<String> {
    let (settings, mut state) = (case.setup.settings(version), State::default());
    case.steps.iter().enumerate().find_map(|(index, step)| {
        let found = differences(&answer(provider, &settings, step, &mut state), &step.answer, provider);
        (!found.is_empty()).then(|| format!("step {}: {:?}\n    {}", index + 1, step.annotations, found.join("\n    ")))
    })
}

#[test]
fn our_controllers_answer_as_the_real_ones_did() {
    let (recordings, mut found) = (recordings(), Vec::new());
    assert!(!recordings.is_empty());
    for (provider, version, cases) in &recordings {
        for (index, case) in cases.iter().enumerate() {
            let place = |words| format!("{provider}-{version}.jsonl:{}, {words}", index + 1);
            found.extend(first_disagreement(*provider, *version, case).map(place));
        }
    }
    assert!(found.is_empty(), "{} Services differ:\n{}", found.len(), found.join("\n"));
}

/// Otherwise a threshold could be a release out, or missing, and no recording would tell.
#[test]
fn each_threshold_has_a_recording_on_both_sides_that_tells_them_apart() {
    let (recordings, mut unseen) = (recordings(), Vec::new());
    for (provider, thresholds) in [
        (Provider::Digitalocean, "0.1.51 0.1.52 0.1.53 0.1.54 0.1.60 0.1.61 0.1.62 0.1.63 0.1.66"),
        (Provider::Hetzner, "1.21.0 1.22.0 1.26.0 1.27.0 1.29.0 1.29.1 1.29.2 1.35.0"),
        (Provider::Azure, "1.28.0 1.28.1 1.28.5"),
    ] {
        for threshold in thresholds.split(' ').map(|text| text.parse::<Version>().unwrap()) {
            let at = recordings.iter().position(|(of, version, _)| (*of, *version) == (provider, threshold)).unwrap();
            let ((_, earlier, before), (.., after)) = (&recordings[at - 1], &recordings[at]);
            let differs = |cases: &[Case], version| {
                cases.iter().any(|case| first_disagreement(provider, version, case).is_some())
            };
            if !(differs(before, threshold) && differs(after, *earlier)) {
                unseen.push(format!("{provider} {threshold}"));
            }
        }
    }
    assert_eq!(unseen, [""; 0]);
}

#[test]
fn the_newest_controllers_were_shown_500_services_and_every_annotation() {
    let recordings = recordings();
    for provider in Provider::value_variants().iter().filter(|one| one.has_real_controller()) {
        let is_newest =
            |(of, version, _): &&(Provider, Version, _)| of == provider && Some(*version) == of.newest_controller();
        let (_, version, cases) = recordings.iter().find(is_newest).unwrap();
        assert!(cases.len() >= 500, "{provider}");
        let shown = cases.iter().flat_map(|case| &case.steps).flat_map(|step| step.annotations.keys());
        let shown: BTreeSet<String> = shown.map(|name| name.replace("port_80_", "port_{N}_")).collect();
        for name in Scope::of(*provider, *version).names {
            assert!(values::of(*provider, name).is_some() && shown.contains(name), "{provider} {name}");
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_services() {
    let scope = Scope::of(Provider::Azure, Version(1, 37, 6));
    let draw = |seed: u64| {
        (0..20)
            .flat_map(|more| generate::drafts(&scope, &mut fastrand::Rng::with_seed(seed + more)))
            .collect::<Vec<_>>()
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(100));
}
