//! A container's flags, environment and files, and the ConfigMaps that they name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde_json::Value;

use super::model::{Switch, Unknown};
use crate::objects::Manifest;
use crate::objects::index::{Index, pod};
use crate::provider::go_bool;
use crate::support::Text;
use crate::support::json::{is_placeholder, items, scalar, strings, text};

pub struct Container<'a, 'i> {
    pub workload: &'a Manifest,
    pub index: &'i Index<'a>,
    /// Its command and arguments, with the variables that the manifests give filled in.
    pub args: Vec<String>,
    spec: &'a Value,
}

/// The keys of a ConfigMap. Without one, every key has its default.
#[derive(Clone, Copy)]
pub struct Keys<'a>(pub Option<&'a Manifest>);

impl<'a, 'i> Container<'a, 'i> {
    pub fn all_of(workload: &'a Manifest, index: &'i Index<'a>) -> Vec<Self> {
        let spec = &pod(workload)["spec"];
        items(&spec["containers"])
            .chain(items(&spec["initContainers"]))
            .map(|spec| Self::new(workload, spec, index))
            .collect()
    }

    /// Its repository, without tag or digest.
    pub fn image(&self) -> &'a str {
        let image = text(&self.spec["image"]).split('@').next().unwrap_or_default();
        image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(repository, _)| repository)
    }

    pub fn tag(&self) -> Option<&'a str> {
        text(&self.spec["image"]).split('@').next()?.strip_prefix(self.image())?.strip_prefix(':')
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.args.iter().any(|arg| arg == word)
    }

    /// The last value of a flag, written with one dash or two, and with `=` or as the next word.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.args.iter().enumerate().rev().find_map(|(at, arg)| {
            let rest = arg.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
            let next = self.args.get(at + 1).map(String::as_str).filter(|next| !next.starts_with('-'));
            if rest.is_empty() { Some(next.unwrap_or("true")) } else { rest.strip_prefix('=') }
        })
    }

    /// The same, where an empty value means none.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.flag(name).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name).and_then(go_bool) == Some(true)
    }

    pub fn port(&self, flag: &str, default: u16) -> Result<u16, Unknown> {
        let unreadable = |value: &str| Unknown(format!("its flag {flag} is `{value}`, which is no port"));
        self.flag(flag).map_or(Ok(default), |value| value.parse().map_err(|_| unreadable(value)))
    }

    /// The namespaces in a flag, or `None` for all.
    pub fn namespaces(&self, flag: &str) -> Option<Vec<String>> {
        namespaces(self.setting(flag)?)
    }

    /// The ConfigMap that a flag names as `NAMESPACE/NAME`.
    pub fn keys_from(&self, flag: &str) -> Result<Keys<'a>, Unknown> {
        let Some(reference) = self.setting(flag) else { return Ok(Keys(None)) };
        let (namespace, name) = reference.rsplit_once('/').unwrap_or(("", reference));
        let is_own = namespace.is_empty() || namespace.starts_with('$');
        Keys::named(if is_own { self.workload.namespace() } else { Some(namespace) }, name, self.index)
    }

    /// Its variables. One whose value the input lacks stays as `$(NAME)`.
    pub fn environment(&self) -> Result<BTreeMap<String, String>, Unknown> {
        let mut variables = BTreeMap::new();
        for source in items(&self.spec["envFrom"]) {
            let (kind, reference) = match source.get("secretRef") {
                Some(reference) => ("Secret", reference),
                None => ("ConfigMap", &source["configMapRef"]),
            };
            let entries = self.entries(kind, text(&reference["name"]))?;
            variables
                .extend(entries.into_iter().map(|(key, value)| (format!("{}{key}", text(&source["prefix"])), value)));
        }
        for name in items(&self.spec["env"]).map(|variable| text(&variable["name"])) {
            variables.insert(name.to_owned(), self.variable(name).unwrap_or_else(|| format!("$({name})")));
        }
        Ok(variables)
    }

    /// The files that volumes put at a path, or right below it, by their whole path.
    pub fn files_at(&self, path: &str) -> Result<BTreeMap<String, String>, Unknown> {
        let (path, mut files) = (Path::new(path), BTreeMap::new());
        for mount in items(&self.spec["volumeMounts"]) {
            let at = Path::new(text(&mount["mountPath"]));
            let is_one_file = mount["subPath"].is_string() && at.parent() == Some(path);
            if !path.starts_with(at) && !is_one_file {
                continue;
            }
            for (name, content) in self.volume(text(&mount["name"]))? {
                let Ok(below) = Path::new(&name).strip_prefix(text(&mount["subPath"])) else { continue };
                let file = at.join(below).components().collect::<std::path::PathBuf>();
                if file == path || file.parent() == Some(path) {
                    files.insert(file.display().to_string(), content);
                }
            }
        }
        Ok(files)
    }

    fn new(workload: &'a Manifest, spec: &'a Value, index: &'i Index<'a>) -> Self {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\(([\w.-]+)\)").expect("it is a constant"));
        let mut container = Self { workload, index, args: Vec::new(), spec };
        let mut words: Vec<String> =
            strings(&spec["command"]).chain(strings(&spec["args"])).map(str::to_owned).collect();
        if let [shell, option, script] = &words[..]
            && shell.ends_with("sh")
            && option.ends_with('c')
        {
            words = shlex::split(script).unwrap_or_default();
        }
        let fill = |found: &Captures<'_>| container.variable(&found[1]).unwrap_or_else(|| found[0].to_owned());
        let filled =
            |word: String| if word.contains("$(") { VARIABLE.replace_all(&word, fill).into_owned() } else { word };
        container.args = words.into_iter().map(filled).collect();
        container
    }

    fn variable(&self, name: &str) -> Option<String> {
        let variable = items(&self.spec["env"]).filter(|variable| variable["name"] == name).last()?;
        let Some(source) = variable.get("valueFrom") else {
            return Some(scalar(&variable["value"]).unwrap_or_default());
        };
        let reference = &source["configMapKeyRef"];
        self.entries("ConfigMap", reference["name"].as_str()?).ok()?.remove(text(&reference["key"]))
    }

    fn volume(&self, name: &str) -> Result<BTreeMap<String, String>, Unknown> {
        let unseen = || Unknown(format!("the input does not show what its volume {name} holds"));
        let volume =
            items(&pod(self.workload)["spec"]["volumes"]).find(|volume| volume["name"] == name).ok_or_else(unseen)?;
        let sources: Vec<&Value> = match volume.get("projected") {
            Some(projected) => items(&projected["sources"]).collect(),
            None => vec![volume],
        };
        let mut files = BTreeMap::new();
        for source in sources {
            let (kind, reference) = match (source.get("configMap"), source.get("secret")) {
                (Some(reference), _) => ("ConfigMap", reference),
                (_, Some(reference)) => ("Secret", reference),
                _ => return Err(unseen()),
            };
            let entries = self.entries(kind, text(reference.get("secretName").unwrap_or(&reference["name"])))?;
            let renamed =
                |item: &Value| Some((text(&item["path"]).to_owned(), entries.get(text(&item["key"]))?.clone()));
            match reference["items"].as_array() {
                Some(chosen) => files.extend(chosen.iter().filter_map(renamed)),
                None => files.extend(entries),
            }
        }
        Ok(files)
    }

    /// A Secret is not read, so that nothing from one can end up in a report.
    fn entries(&self, kind: &str, name: &str) -> Result<BTreeMap<String, String>, Unknown> {
        if kind == "Secret" {
            return Err(Unknown(format!("it has settings from the Secret {name}, which lblab does not read")));
        }
        Ok(Keys::named(self.workload.namespace(), name, self.index)?.entries().collect())
    }
}

impl<'a> Keys<'a> {
    pub fn named(namespace: Option<&str>, name: &str, index: &Index<'a>) -> Result<Self, Unknown> {
        match index.find("ConfigMap", namespace, name) {
            Some(config_map) => Ok(Self(Some(config_map))),
            None => Err(Unknown(format!("its ConfigMap {name} is not in the input"))),
        }
    }

    pub fn text(self, key: &str) -> Option<String> {
        scalar(&self.0?.object["data"][key]).filter(|value| !value.is_empty())
    }

    pub fn is_on(self, key: &str) -> Result<bool, Unknown> {
        match self.text(key) {
            Some(value) if is_placeholder(&value) => Err(Unknown(format!("{key} is {value}, to be filled in later"))),
            value => Ok(value.as_deref().and_then(go_bool) == Some(true)),
        }
    }

    pub fn entries(self) -> impl Iterator<Item = (String, String)> {
        let data = self.0.and_then(|config_map| config_map.object["data"].as_object());
        data.into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), scalar(value)?)))
    }

    /// A key, as advice names it.
    pub fn describe(self, key: &str) -> String {
        match self.0 {
            Some(config_map) => format!("{key} in the ConfigMap {}", config_map.name()),
            None => format!("{key} in a ConfigMap that a flag of the controller names"),
        }
    }

    pub fn switch(self, key: &str) -> Switch {
        let set = |value: &str| format!("set {}", self.describe(&format!("{key}: \"{value}\"")));
        Switch::new(set("true"), set("false"))
    }

    /// The description of the first of these keys that has a value.
    pub fn first_set(self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.demanding(key, |_| true))
    }

    /// The key's description, if it has a value of which `demands` holds.
    pub fn demanding(self, key: &str, demands: impl Fn(&str) -> bool) -> Option<String> {
        self.text(key).filter(|value| demands(value)).map(|_| self.describe(key))
    }
}

/// A list between commas, or `None` if a variable hides part of it.
pub fn namespaces(list: &str) -> Option<Vec<String>> {
    (!list.contains('$')).then(|| list.split(',').map(|name| name.trim().to_owned()).collect())
}

/// The first document of the YAML in a file or a setting, or why it cannot be read.
pub fn first_document(text: &Text) -> Result<Value, String> {
    let documents = Manifest::parse(text).map_err(|problem| problem.hint(None).to_string())?;
    Ok(documents.into_iter().next().map(|first| first.object).unwrap_or_default())
}

/// As Go writes one, or a bare number of seconds. Anything else counts as no time.
pub fn duration(value: &str) -> Duration {
    value.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(value)).unwrap_or_default()
}
