//! The names of images, and the loaded ones that containers get.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// From the image that is asked for to the one that runs. A key without a tag stands for every tag.
pub type Replacements = BTreeMap<String, String>;

/// With Docker's defaults filled in, so that `nginx` and `docker.io/library/nginx` are one image.
#[derive(Debug, PartialEq)]
pub struct ImageName {
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    digest: Option<String>,
}

impl ImageName {
    pub fn parse(image: &str) -> Self {
        let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        let (path, tag) = without_tag(named);
        let is_host = |part: &str| part.contains(['.', ':']) || part == "localhost";
        let (registry, repository) = path.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((HUB, path));
        let is_official = registry == HUB && !repository.contains('/');
        Self {
            registry: registry.to_owned(),
            repository: if is_official { format!("library/{repository}") } else { repository.to_owned() },
            tag: tag.map(str::to_owned),
            digest: digest.map(str::to_owned),
        }
    }

    /// As containerd knows it: in full, and by its digest alone if it has one.
    pub fn in_full(&self) -> String {
        let Self { registry, repository, tag, digest } = self;
        match digest {
            Some(digest) => format!("{registry}/{repository}@{digest}"),
            None => format!("{registry}/{repository}:{}", tag.as_deref().unwrap_or("latest")),
        }
    }

    fn covers(&self, image: &Self) -> bool {
        (&self.registry, &self.repository) == (&image.registry, &image.repository)
            && self.tag.as_ref().is_none_or(|tag| tag == image.tag.as_deref().unwrap_or("latest"))
            && (self.digest.is_none() || self.digest == image.digest)
    }
}

/// What it takes for containers to run without a registry.
#[derive(Default)]
pub struct Loaded {
    /// The images that the host must load into the nodes.
    pub images: Vec<String>,
    pub notes: Vec<String>,
}

impl Loaded {
    /// Has a list of containers use what is in the nodes. A container with an invalid image or pull policy stays as it
    /// is, for the API server or the kubelet to refuse.
    pub fn use_in(&mut self, containers: &mut Value, replacements: &Replacements) {
        for container in containers.as_array_mut().into_iter().flatten() {
            let Some(asked) = container["image"].as_str().filter(|image| REFERENCE.is_match(image)) else { continue };
            let image = replaced(asked, replacements).to_owned();
            match &container["imagePullPolicy"] {
                Value::Null => {}
                Value::String(policy) if policy.is_empty() || policy == "IfNotPresent" => {}
                Value::String(policy) if policy == "Always" || policy == "Never" => {
                    self.notes.push(format!("{image} was loaded into the nodes, in spite of the pull policy {policy}"));
                }
                _ => continue,
            }
            self.notes.extend((image != asked).then(|| format!("{} {asked}", replacement_note(&image))));
            container["image"] = image.as_str().into();
            container["imagePullPolicy"] = "IfNotPresent".into();
            self.images.push(image);
        }
    }
}

/// How the note on a replaced image begins.
pub fn replacement_note(image: &str) -> String {
    format!("the image {image} ran in the place of")
}

/// An archive loses a digest, so it travels under a tag.
pub fn name_in_nodes(image: &str) -> String {
    let Some((named, digest)) = image.split_once("@sha256:") else { return image.to_owned() };
    format!("{}:sha256-{}", without_tag(named).0, digest.get(..16).unwrap_or(digest))
}

/// The key that says most about the image wins.
fn replaced<'a>(image: &'a str, replacements: &'a Replacements) -> &'a str {
    let name = ImageName::parse(image);
    let keys = replacements.iter().map(|(key, other)| (ImageName::parse(key), other));
    let fitting = keys.filter(|(key, _)| key.covers(&name));
    fitting.max_by_key(|(key, _)| (key.digest.is_some(), key.tag.is_some())).map_or(image, |(_, other)| other)
}

/// A colon before the last slash belongs to the registry's port.
fn without_tag(named: &str) -> (&str, Option<&str>) {
    named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((named, None), |(path, tag)| (path, Some(tag)))
}

const HUB: &str = "docker.io";

/// The grammar of github.com/distribution/reference, by which the kubelet parses an image.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let registry = format!(r"({label}(\.{label})*|\[[a-fA-F0-9:]+\])(:[0-9]+)?");
    let part = "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*";
    let tag = "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}";
    let digest = "sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}";
    Regex::new(&format!("^({registry}/)?{part}(/{part})*(:{tag})?(@({digest}))?$")).expect("it is a constant")
});

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_digest_becomes_a_tag() {
        for (image, name) in [
            ("r:5000/a:v1@sha256:0123456789abcdef99", "r:5000/a:sha256-0123456789abcdef"),
            ("r:5000/a@sha256:01", "r:5000/a:sha256-01"),
            ("a:v1", "a:v1"),
        ] {
            assert_eq!(name_in_nodes(image), name);
        }
    }

    #[test]
    fn a_replacement_fits_every_spelling_of_its_image_and_no_other_image() {
        let replacements = [("traefik", "any"), ("docker.io/library/traefik:v2", "old"), ("r.test/a:latest", "a")];
        let replacements = replacements.map(|(from, to)| (from.to_owned(), to.to_owned())).into();
        for (image, wanted) in [
            ("docker.io/traefik:v3@sha256:01", "any"),
            ("traefik:v2", "old"),
            ("r.test/a", "a"),
            ("r.test/a:v1", "r.test/a:v1"),
            ("traefik/whoami", "traefik/whoami"),
            ("r.test/traefik", "r.test/traefik"),
        ] {
            assert_eq!(replaced(image, &replacements), wanted);
        }
    }

    #[test]
    fn only_a_valid_image_with_a_valid_policy_is_replaced() {
        let replacements = [("a".to_owned(), "b:1".to_owned())].into();
        for (image, policy, is_valid) in [
            ("a:1", "Always", true),
            ("a:1", "always", false),
            ("a:", "Always", false),
            ("a:1 ", "Always", false),
            ("a@sha256:01", "Always", false),
        ] {
            let (mut loaded, mut containers) =
                (Loaded::default(), serde_json::json!([{"image": image, "imagePullPolicy": policy}]));
            loaded.use_in(&mut containers, &replacements);
            let wanted = if is_valid { ["b:1", "IfNotPresent"] } else { [image, policy] };
            assert_eq!([&containers[0]["image"], &containers[0]["imagePullPolicy"]], wanted);
            assert_eq!(loaded.notes.len(), if is_valid { 2 } else { 0 });
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn its_parts_name_the_same_image(image in "([a-z]{1,4}(\\.test|:5000)/)?([a-z]{1,4}/){0,2}[a-z]{1,4}:[a-z0-9.]{1,5}") {
            let name = ImageName::parse(&image);
            prop_assert_eq!(REFERENCE.is_match(&image), !image.contains(":."));
            prop_assert_eq!(ImageName::parse(&name.in_full()), name);
        }
    }
}
