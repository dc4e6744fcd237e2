//! A container's flags, environment and files, and the ConfigMaps that they name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use regex::{Captures, Regex};
use serde_json::Value;

use super::model::{Switch, Unknown};
use crate::objects::{Index, Manifest, Place, Workload};
use crate::provider::go_bool;
use crate::provider::settings::Version;
use crate::support::json::{is_placeholder, scalar};
use crate::support::{Text, shortened};

pub struct Container<'a, 'i> {
    pub workload: &'a Workload,
    pub index: &'i Index<'a>,
    /// Its command and arguments, with the variables that the manifests give filled in.
    pub args: Vec<String>,
    spec: &'a core::Container,
}

/// The keys of a ConfigMap. Without one, every key has its default.
#[derive(Clone, Copy)]
pub struct Keys<'a>(pub Option<&'a Manifest>);

impl<'a, 'i> Container<'a, 'i> {
    pub fn all_of(workload: &'a Workload, index: &'i Index<'a>) -> Vec<Self> {
        let all = workload.containers().chain(workload.pod().spec.init_containers.iter().flatten());
        all.map(|spec| Self::new(workload, spec, index)).collect()
    }

    /// Its repository, without tag or digest.
    pub fn image(&self) -> &'a str {
        let image = self.image_without_digest();
        image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(repository, _)| repository)
    }

    pub fn tag(&self) -> Option<&'a str> {
        self.image_without_digest().strip_prefix(self.image())?.strip_prefix(':')
    }

    /// That of its image's tag.
    pub fn version(&self) -> Option<Version> {
        self.tag()?.split('-').next()?.parse().ok()
    }

    /// Those that the kubelet sends.
    pub fn probes(&self) -> impl Iterator<Item = &'a core::Probe> {
        [&self.spec.startup_probe, &self.spec.readiness_probe, &self.spec.liveness_probe].into_iter().flatten()
    }

    /// The first argument that may decide a verdict, and that has a variable or an encrypted value.
    pub fn unfilled_argument(&self) -> Option<&str> {
        let decides = |argument: &str| {
            let name = argument.split('=').next().unwrap_or_default().to_lowercase();
            let is_list_of_ranges = name.ends_with("trustedips");
            is_unfilled(&name) || (!is_list_of_ranges && DECIDING.iter().any(|word| name.contains(word)))
        };
        self.args.iter().map(String::as_str).find(|argument| is_unfilled(argument) && decides(argument))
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
        let unreadable = |value: &str| Unknown(format!("its flag {flag} is `{value}`, which is not a port"));
        self.flag(flag).map_or(Ok(default), |value| value.parse().map_err(|_| unreadable(value)))
    }

    /// The namespaces in a flag, or `None` for all.
    pub fn namespaces(&self, flag: &str) -> Option<Vec<String>> {
        namespaces(self.setting(flag)?)
    }

    /// The namespace and the name of the object that a flag names as `NAMESPACE/NAME`.
    pub fn reference(&self, flag: &str) -> Option<(Option<String>, String)> {
        let reference = self.setting(flag)?;
        let (namespace, name) = reference.rsplit_once('/').unwrap_or(("", reference));
        let is_own = namespace.is_empty() || namespace.starts_with('$');
        Some((if is_own { self.workload.namespace() } else { Some(namespace) }.map(str::to_owned), name.to_owned()))
    }

    /// The ConfigMap that a flag names.
    pub fn keys_from(&self, flag: &str) -> Result<Keys<'a>, Unknown> {
        let Some((namespace, name)) = self.reference(flag) else { return Ok(Keys(None)) };
        Keys::named(namespace.as_deref(), &name, self.index)
    }

    /// Its variables. One whose value the input lacks stays as `$(NAME)`.
    pub fn environment(&self) -> Result<BTreeMap<String, String>, Unknown> {
        let mut variables = BTreeMap::new();
        for source in self.spec.env_from.iter().flatten() {
            let entries = match (&source.secret_ref, &source.config_map_ref) {
                (Some(secret), _) => return Err(unread_secret(&secret.name)),
                (None, Some(config_map)) => self.entries(&config_map.name)?,
                (None, None) => continue,
            };
            let prefix = source.prefix.as_deref().unwrap_or_default();
            variables.extend(entries.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
        }
        for name in self.spec.env.iter().flatten().map(|variable| &variable.name) {
            variables.insert(name.to_owned(), self.variable(name).unwrap_or_else(|| format!("$({name})")));
        }
        Ok(variables)
    }

    /// The files that volumes put at a path, or right below it, by their whole path.
    pub fn files_at(&self, path: &str) -> Result<BTreeMap<String, String>, Unknown> {
        let (path, mut files) = (Path::new(path), BTreeMap::new());
        for mount in self.spec.volume_mounts.iter().flatten() {
            let at = Path::new(&mount.mount_path);
            let is_one_file = mount.sub_path.is_some() && at.parent() == Some(path);
            if !path.starts_with(at) && !is_one_file {
                continue;
            }
            for (name, content) in self.volume(&mount.name)? {
                let Ok(below) = Path::new(&name).strip_prefix(mount.sub_path.as_deref().unwrap_or_default()) else {
                    continue;
                };
                let file = at.join(below).components().collect::<std::path::PathBuf>();
                if file == path || file.parent() == Some(path) {
                    files.insert(file.display().to_string(), content);
                }
            }
        }
        Ok(files)
    }

    fn new(workload: &'a Workload, spec: &'a core::Container, index: &'i Index<'a>) -> Self {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\(([\w.-]+)\)").expect("it is a constant"));
        let mut container = Self { workload, index, args: Vec::new(), spec };
        let mut words: Vec<String> = spec.command.iter().chain(&spec.args).flatten().cloned().collect();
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

    fn image_without_digest(&self) -> &'a str {
        self.spec.image.as_deref().and_then(|image| image.split('@').next()).unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Option<String> {
        let variable = self.spec.env.iter().flatten().rfind(|variable| variable.name == name)?;
        let Some(source) = &variable.value_from else { return Some(variable.value.clone().unwrap_or_default()) };
        if source.field_ref.as_ref().is_some_and(|field| field.field_path == "metadata.namespace") {
            return self.workload.namespace().map(str::to_owned);
        }
        let reference = source.config_map_key_ref.as_ref()?;
        self.entries(&reference.name).ok()?.remove(&reference.key)
    }

    fn volume(&self, name: &str) -> Result<BTreeMap<String, String>, Unknown> {
        let unseen = || Unknown(format!("the input does not show what its volume {name} holds"));
        let mut volumes = self.workload.pod().spec.volumes.iter().flatten();
        let volume = volumes.find(|volume| volume.name == name).ok_or_else(unseen)?;
        let projected = match (&volume.config_map, &volume.secret, &volume.projected) {
            (Some(config_map), ..) => return self.files_of(&config_map.name, config_map.items.as_deref()),
            (_, Some(secret), _) => return Err(unread_secret(secret.secret_name.as_deref().unwrap_or_default())),
            (_, _, projected) => projected.as_ref().ok_or_else(unseen)?,
        };
        let mut files = BTreeMap::new();
        for source in projected.sources.iter().flatten() {
            match (&source.config_map, &source.secret) {
                (Some(config_map), _) => files.extend(self.files_of(&config_map.name, config_map.items.as_deref())?),
                (_, Some(secret)) => return Err(unread_secret(&secret.name)),
                _ => return Err(unseen()),
            }
        }
        Ok(files)
    }

    fn files_of(
        &self,
        config_map: &str,
        chosen: Option<&[core::KeyToPath]>,
    ) -> Result<BTreeMap<String, String>, Unknown> {
        let entries = self.entries(config_map)?;
        let Some(chosen) = chosen else { return Ok(entries) };
        Ok(chosen.iter().filter_map(|item| Some((item.path.clone(), entries.get(&item.key)?.clone()))).collect())
    }

    fn entries(&self, config_map: &str) -> Result<BTreeMap<String, String>, Unknown> {
        Ok(Keys::named(self.workload.namespace(), config_map, self.index)?.entries().collect())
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
            Some(value) if is_placeholder(&value) => {
                Err(Unknown(format!("{key} is {}, to be filled in later", shortened(&value))))
            }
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
        Switch::new(set("true"), set("false")).written_at(self.place_of(key))
    }

    pub fn place_of(self, key: &str) -> Option<Place> {
        self.text(key).and(self.0).map(|config_map| config_map.place_of(&["data", key]))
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

/// Kubernetes' own `$(NAME)` is filled in when the pod starts, so it does not count.
fn is_unfilled(text: &str) -> bool {
    ["${", "ENC[", "<path:"].iter().any(|mark| text.to_uppercase().contains(&mark.to_uppercase()))
}

/// Words in the names of the flags that the rules read.
const DECIDING: [&str; 10] = [
    "proxy-protocol",
    "proxyprotocol",
    "class",
    "passthrough",
    "asdefault",
    "redirections",
    "acmebypass",
    "--ping",
    "providers.kubernetes",
    "health",
];

/// A Secret is not read, so that nothing from one can end up in a report.
fn unread_secret(name: &str) -> Unknown {
    Unknown(format!("it has settings from the Secret {name}, which lblab does not read"))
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
