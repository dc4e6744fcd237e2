//! A sound running cluster that the tests of hosts' paths break.

use serde_json::{Value, json};

use super::support::{check, stream};
use crate::objects::Manifest;
use crate::support::Text;

#[derive(Clone)]
pub struct Cluster(Vec<Value>);

impl Cluster {
    pub fn sound() -> Self {
        let text = Text::new("", include_str!("../../../tests/check/cases/running.yaml"));
        Self(Manifest::parse(&text).unwrap().into_iter().map(|manifest| manifest.object).collect())
    }

    /// The same objects as files have them.
    pub fn as_files(&self) -> Self {
        let is_written =
            |one: &&Value| !["Snapshot", "Node", "Pod", "EndpointSlice"].contains(&one["kind"].as_str().unwrap());
        let written =
            |object: &Value| super::support::with(object.clone(), json!({"metadata": {"uid": null}, "status": null}));
        Self(self.0.iter().filter(is_written).map(written).collect())
    }

    /// `title` is a kind and a name, and `patch` a merge patch in YAML.
    pub fn edit(mut self, title: &str, patch: &str) -> Self {
        let at = self.position(title);
        json_patch::merge(&mut self.0[at], &yaml(patch));
        self
    }

    pub fn add(mut self, object: &str) -> Self {
        self.0.push(yaml(object));
        self
    }

    pub fn remove(mut self, title: &str) -> Self {
        self.0.remove(self.position(title));
        self
    }

    pub fn traefik(mut self, version: &str) -> Self {
        let at = self.position("Deployment traefik");
        self.0[at]["spec"]["template"]["spec"]["containers"][0]["image"] = format!("traefik:{version}").into();
        self
    }

    /// Mounts a volume in Traefik's container.
    pub fn mount(mut self, mount: &str) -> Self {
        let at = self.position("Deployment traefik");
        self.0[at]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = vec![yaml(mount)].into();
        self
    }

    /// Gives Traefik one more flag.
    pub fn flag(mut self, flag: &str) -> Self {
        let at = self.position("Deployment traefik");
        self.0[at]["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut().unwrap().push(flag.into());
        self
    }

    pub fn text(&self) -> String {
        check(&stream(&self.0), "--verbose").out
    }

    /// The state of the host, and each finding on its path as `severity code at hop`.
    pub fn verdict(&self) -> String {
        let report = check(&stream(&self.0), "--format json").json();
        let path = report["hosts"].as_array().unwrap().iter().find(|one| one["host"] == "shop.example.test").unwrap();
        assert_unknown_hops_are_reported(path, &report);
        let of_hop = |hop: &Value| -> Vec<String> {
            let describe = |one: &Value| format!("{} {} at {}", one["severity"], one["code"], hop["hop"]);
            hop["findings"].as_array().unwrap().iter().map(describe).collect()
        };
        let findings = path["hops"].as_array().unwrap().iter().flat_map(of_hop);
        findings.fold(path["state"].to_string(), |all, one| format!("{all}, {one}")).replace('"', "")
    }

    #[track_caller]
    pub fn is(self, verdict: &str) -> Self {
        assert_eq!(self.verdict(), verdict, "\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn exits(self, code: u8) -> Self {
        check(&stream(&self.0), "--verbose").exits(code);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "`{words}` is not in:\n{}", self.text());
        self
    }

    fn position(&self, title: &str) -> usize {
        let (kind, name) = title.split_once(' ').unwrap();
        self.0.iter().position(|one| one["kind"] == kind && one["metadata"]["name"] == name).expect(title)
    }
}

/// An unknown hop needs a gap, a finding or an assumption, or else the host would pass in silence.
fn assert_unknown_hops_are_reported(path: &Value, report: &Value) {
    let items = |list: &Value| list.as_array().unwrap().clone();
    let hops = items(&path["hops"]);
    let is_assumed = |hop: &Value| ["dns", "service", "pods", "secret"].contains(&hop["hop"].as_str().unwrap());
    let is_open = hops.iter().any(|hop| hop["state"] == "unknown" && !is_assumed(hop));
    let is_reported = items(&report["skipped"]).iter().any(|gap| gap["edge"] == true)
        || hops.iter().any(|hop| !items(&hop["findings"]).is_empty());
    assert!(!is_open || is_reported, "an unknown hop fails nothing: {path:#}");
}

fn yaml(text: &str) -> Value {
    Manifest::parse(&Text::new("", text)).unwrap().remove(0).object
}
