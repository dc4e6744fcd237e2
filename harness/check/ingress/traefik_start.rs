//! What keeps Traefik's container from starting, or from becoming ready.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::Probe;

use super::container::Container;
use super::traefik_settings::Settings;
use crate::objects::names::is_misspelling;
use crate::provider::{Code, Finding};
use crate::support::shortened;

/// Each with the argument that is at fault, if one.
pub fn failures<'c>(container: &'c Container<'_, '_>) -> Vec<(Finding, Option<&'c str>)> {
    let of_argument =
        |argument: &'c String| Some((misspelt(argument).or(bad_port(argument))?, Some(argument.as_str())));
    let failures: Vec<_> = container.args.iter().filter_map(of_argument).collect();
    if failures.is_empty() { Vec::from_iter(no_ping(container).map(|finding| (finding, None))) } else { failures }
}

/// A flag that resembles no known one may be of another version, or of Traefik Hub.
fn misspelt(argument: &str) -> Option<Finding> {
    let flag = argument.strip_prefix("--")?.split('=').next()?;
    let name = flag.to_lowercase();
    if CHANGEABLE.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    let mut section = &*TREE;
    for part in name.split('.').map(|part| part.split('[').next().unwrap_or(part)) {
        let Some(below) = section.0.get(part).or(section.0.get("<name>")) else {
            let meant = section.0.keys().find(|own| is_misspelling(part, own))?;
            let cause = format!("Traefik has no flag --{}, so it fails to start", shortened(flag));
            return Some(Finding::error(Code::IngressWillNotStart, cause, format!("write {meant} for {part}")));
        };
        section = below;
    }
    None
}

fn bad_port(argument: &str) -> Option<Finding> {
    let (flag, address) = argument.split_once('=')?;
    let is_address = flag.to_lowercase().starts_with("--entrypoints.") && flag.to_lowercase().ends_with(".address");
    let port: u64 = address.rsplit_once(':').filter(|_| is_address)?.1.split('/').next()?.parse().ok()?;
    let cause = format!("{} has the port {port}, which does not exist, so Traefik fails to start", shortened(flag));
    (port > u16::MAX.into()).then(|| Finding::error(Code::IngressWillNotStart, cause, "use a port up to 65535"))
}

fn no_ping(container: &Container<'_, '_>) -> Option<Finding> {
    let settings = Settings::of(container).ok().filter(|settings| settings.ensure_filled_in().is_ok())?;
    let asks_for_ping = |probe: &Probe| probe.http_get.as_ref().is_some_and(|get| get.path.as_deref() == Some("/ping"));
    let cause = "the kubelet probes /ping, and Traefik's ping is off, so its pods never serve for long";
    (container.probes().any(asks_for_ping) && !settings.is_on("ping"))
        .then(|| Finding::error(Code::IngressWillNotStart, cause, "give Traefik the flag --ping=true"))
}

/// The parts that may follow the start of a flag.
#[derive(Default)]
struct Section(BTreeMap<&'static str, Section>);

static TREE: LazyLock<Section> = LazyLock::new(|| {
    let mut root = Section::default();
    for flag in FLAGS.lines() {
        flag.split('.').fold(&mut root, |section, part| section.0.entry(part).or_default());
    }
    root
});

/// Those of Traefik 3.7. `ci/fields/traefik` writes the file.
const FLAGS: &str = include_str!("traefik_flags.txt");
/// In these sections, other versions have flags that differ by a letter.
const CHANGEABLE: [&str; 6] =
    ["metrics.", "tracing.", "experimental.", "providers.consul", "providers.nomad", "providers.docker"];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_flag_of_another_version_is_left_alone() {
        for flag in ["--metrics.influxdb=true", "--hub.token=a", "--pilot.token=a", "--providers.rancher"] {
            assert_eq!(misspelt(flag), None, "{flag}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_known_flag_passes_and_a_doubled_letter_does_not(flag in prop::sample::select(Vec::from_iter(FLAGS.lines()))) {
            let flag = flag.replace("<name>", "web");
            prop_assert_eq!(misspelt(&format!("--{}=a", flag.to_uppercase())), None);
            prop_assert!(misspelt(&["--", &flag[..1], &flag].concat()).is_some(), "{}", flag);
        }
    }
}
