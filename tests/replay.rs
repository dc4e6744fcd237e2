//! Replays the planted faults of `ci/lab nightly faults` with no lab: `explain` gets the dump that the judge has made,
//! and `check` gets the manifests. `LBLAB_FAULTS_RECORDING` names another recording than those in `tests/faults`.

mod common;

use common::{Folder, in_checkout};
use serde_json::{Value, json};

struct Replay {
    fault: String,
    is_broken: bool,
    /// A controller has refused the edit, so an error is right although the stack still works.
    is_refused: bool,
    explain: Vec<Value>,
    check: Vec<Value>,
    /// The edited object, as a report names it.
    object: String,
}

#[test]
fn the_planted_faults_are_found_and_the_harmless_edits_are_not() {
    let recordings = match std::env::var_os("LBLAB_FAULTS_RECORDING") {
        Some(file) => vec![file.into()],
        None => std::fs::read_dir(in_checkout("tests/faults")).unwrap().map(|entry| entry.unwrap().path()).collect(),
    };
    let text: String = recordings.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let replays: Vec<Replay> =
        records.filter(|one| one["judge"]["verdict"] != "refused").map(|one| replay(&one)).collect();
    let (broken, harmless): (Vec<&Replay>, Vec<&Replay>) = replays.iter().partition(|one| one.is_broken);
    let share = |what: &str, is_hit: &dyn Fn(&Replay) -> bool| {
        let misses: Vec<&&Replay> = broken.iter().filter(|one| !is_hit(one)).collect();
        println!("{what}: {} of {}", broken.len() - misses.len(), broken.len());
        misses.iter().for_each(|one| println!("  missed {}", one.fault));
        100 * (broken.len() - misses.len()) / broken.len()
    };
    share("explain has the edited object as an error's own", &|one| {
        one.explain.iter().any(|it| it["object"] == one.object)
    });
    let names = |one: &Replay, error: &Value| {
        error["object"] == one.object || error["related"].as_array().unwrap().contains(&json!(one.object))
    };
    let named = share("explain names the edited object", &|one| one.explain.iter().any(|error| names(one, error)));
    let red = share("check has an error", &|one| !one.check.is_empty());
    let alarms = harmless
        .iter()
        .filter(|one| !one.is_refused)
        .flat_map(|one| one.explain.iter().chain(&one.check).map(|error| format!("{}: {}", one.fault, error["cause"])));
    println!("harmless: {}", harmless.len());
    assert_eq!(alarms.collect::<Vec<_>>(), [""; 0]);
    // One seed of 30 has about 16 faults that break a stack, which is too few to hold to a share.
    assert!(broken.len() < 50 || (named >= 90 && red >= 80), "explain names {named}%, and check finds {red}%");
}

fn replay(record: &Value) -> Replay {
    let (fault, folder) = (&record["fault"], Folder::new());
    let (objects, events) =
        (record["dump"]["objects"].as_array().unwrap(), record["dump"]["events"].as_array().unwrap());
    let namespace = objects[0]["metadata"]["namespace"].as_str().unwrap();
    let stack = fault["stack"].as_str().unwrap();
    let provider = stack.split('-').next().unwrap();
    folder.write(
        "cluster.json",
        json!({"apiVersion": "v1", "kind": "List", "items": cluster(objects, events, namespace)}).to_string(),
    );
    folder
        .write("repository/app.yaml", APPLICATION)
        .write("repository/stack/all.yaml", manifests(stack, &fault["object"]));
    let [kind, name] =
        [&fault["object"]["kind"], &fault["object"]["metadata"]["name"]].map(|part| part.as_str().unwrap());
    folder.run("git", "init --quiet repository").exits(0);
    let edit = &fault["edit"];
    Replay {
        fault: format!(
            "{}-{} {stack}: {kind} {} {} to {}",
            fault["seed"], fault["number"], edit["path"], edit["from"], edit["to"]
        ),
        is_broken: record["judge"]["verdict"] == "broken",
        is_refused: events.iter().any(|event| event["reason"] == "SyncLoadBalancerFailed"),
        explain: errors(
            folder.lblab(&format!("explain --file cluster.json --provider {provider} --format json")).json(),
        ),
        check: errors(folder.lblab(&format!("check repository --provider {provider} --format json")).json()),
        object: format!("{kind} {namespace}/{name}"),
    }
}

/// The dump as `--save` would have written it: with the lab's classes, and without Secrets.
fn cluster(objects: &[Value], events: &[Value], namespace: &str) -> Vec<Value> {
    let times = events.iter().filter_map(|event| event["lastTimestamp"].as_str());
    // The judge has waited for at least a minute before it called a stack broken.
    let read_at = humantime::parse_rfc3339_weak(times.max().unwrap()).unwrap() + std::time::Duration::from_secs(60);
    let spec = json!({"readAt": humantime::format_rfc3339_seconds(read_at).to_string()});
    let snapshot =
        json!({"apiVersion": "lblab.test/v1", "kind": "Snapshot", "metadata": {"name": "cluster"}, "spec": spec});
    let events = events.iter().enumerate().map(|(at, event)| {
        let mut event = event.clone();
        let metadata = json!({"name": at.to_string(), "namespace": namespace, "resourceVersion": at.to_string()});
        json_patch::merge(&mut event, &json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": {"namespace": namespace}}));
        event
    });
    let kept = objects.iter().filter(|object| object["kind"] != "Secret").cloned();
    [snapshot].into_iter().chain(classes()).chain(kept).chain(events).collect()
}

fn manifests(stack: &str, edited: &Value) -> String {
    let read = |name: &str| {
        std::fs::read_to_string(in_checkout(&format!("ci/faults/scenarios/manifests/{name}.yaml"))).unwrap()
    };
    let objects: Vec<Value> = serde_saphyr::from_multiple(&[read("common"), read(stack)].join("\n---\n")).unwrap();
    let is_edited =
        |object: &Value| object["kind"] == edited["kind"] && object["metadata"]["name"] == edited["metadata"]["name"];
    let all =
        objects.into_iter().map(|object| if is_edited(&object) { edited.clone() } else { object }).chain(classes());
    let text: String = all.map(|object| format!("---\n{object}\n")).collect();
    VARIABLES.iter().fold(text, |text, (name, value)| text.replace(&format!("${{lab.{name}}}"), value))
}

fn classes() -> [Value; 2] {
    let class = |api_version, kind, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "lblab"}, "spec": spec});
    [
        class("networking.k8s.io/v1", "IngressClass", json!({"controller": "traefik.io/ingress-controller"})),
        class(
            "gateway.networking.k8s.io/v1",
            "GatewayClass",
            json!({"controllerName": "traefik.io/gateway-controller"}),
        ),
    ]
}

fn errors(report: Value) -> Vec<Value> {
    let holders = report["services"].as_array().unwrap().iter().chain([&report]);
    holders
        .flat_map(|holder| holder["findings"].as_array().unwrap())
        .filter(|one| one["severity"] == "error")
        .cloned()
        .collect()
}

/// Makes the stack a whole cluster.
const APPLICATION: &str = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: stack, namespace: argocd}, \
    spec: {project: default, source: {repoURL: 'https://git.example.test/stack.git', path: stack}, \
    destination: {server: 'https://kubernetes.default.svc', namespace: stack}}}";
const VARIABLES: [(&str, &str); 6] = [
    ("namespace", "stack"),
    ("domain", "stack.example.test"),
    ("nodeSubnet", "172.18.0.0/16"),
    ("podSubnet", "10.244.0.0/16"),
    ("image.traefik", "traefik:v3.7"),
    ("image.nginx", "nginx"),
];
