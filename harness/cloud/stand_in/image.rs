//! The names of images, and the loaded ones that containers get.

use std::collections::BTreeMap;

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

/// Has a list of containers use what is in the nodes, and answers with the images that must be loaded for it.
pub fn use_loaded(containers: &mut Value, replacements: &Replacements) -> Vec<String> {
    let mut found = Vec::new();
    for container in containers.as_array_mut().into_iter().flatten() {
        let Some(image) = container["image"].as_str() else { continue };
        let image = replaced(image, replacements).to_owned();
        container["image"] = image.as_str().into();
        container["imagePullPolicy"] = "IfNotPresent".into();
        found.push(image);
    }
    found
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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn its_parts_name_the_same_image(image in "([a-z]{1,4}(\\.test|:5000)/)?([a-z]{1,4}/){0,2}[a-z]{1,4}:[a-z0-9.]{1,5}") {
            let name = ImageName::parse(&image);
            prop_assert_eq!(ImageName::parse(&name.in_full()), name);
        }
    }
}
