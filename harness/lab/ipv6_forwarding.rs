//! Docker turns IPv6 forwarding on for the engine's machine when it makes an IPv6 network, and never turns it off.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::docker::Docker;
use super::images;
use super::kernel::{BOOT_ID, lock_settings, shell};
use crate::support::embedded::cache;

#[derive(Serialize, Deserialize)]
struct Forwarding {
    /// Any image with a shell, which the host has.
    image: String,
    /// The boot and the network namespace that the settings belong to.
    network_stack: String,
    /// By interface, with `all` and `default`.
    settings: BTreeMap<String, String>,
}

/// Saves the settings, and then lets `create` make an IPv6 network. What an earlier lab has saved stays.
pub(super) async fn save_before(
    docker: &Docker,
    image: &str,
    create: impl Future<Output = Result<()>> + Send + 'static,
) -> Result<()> {
    let lock = lock_settings().await?;
    let now = Forwarding::read(docker, image).await?;
    let earlier = Forwarding::saved().filter(|saved| saved.network_stack == now.network_stack);
    let settings = earlier.map_or(now.settings, |earlier| earlier.settings);
    fs::write(path(), serde_json::to_vec(&Forwarding { settings, ..now })?)?;
    // Until the network exists, the removal of another lab would find that nothing needs the saved settings.
    let create_under_lock = async move {
        let _lock = lock;
        create.await
    };
    docker.uninterrupted(create_under_lock).await
}

/// Puts back what was saved, unless the engine still has an IPv6 network.
pub(super) async fn restore(docker: &Docker) -> Result<()> {
    let _lock = lock_settings().await?;
    let Some(saved) = Forwarding::saved() else { return Ok(()) };
    // The settings may have waited so long that their image was pruned. The next IPv6 lab names a new one.
    if !images::is_on_host(&saved.image).await {
        return Ok(());
    }
    let now = Forwarding::read(docker, &saved.image).await?;
    let Some(writes) = saved.writes_to_restore(&now, docker.has_ipv6_network().await?) else { return Ok(()) };
    if !writes.is_empty() {
        // An interface may go at any moment, with its container.
        let script = r#"cd /proc/sys/net/ipv6/conf || exit
            while [ $# -gt 0 ]; do echo "$2" >"$1/forwarding" || [ ! -e "$1" ] || exit; shift 2; done"#;
        let args = writes.into_iter().flat_map(|(interface, value)| [interface.to_owned(), value.to_owned()]);
        shell(docker, &saved.image, &["--network=host", "--privileged"], script, args.collect()).await.with_context(
            || {
                format!(
                    "the IPv6 forwarding settings cannot be restored; {} has the earlier settings",
                    path().display()
                )
            },
        )?;
    }
    Ok(fs::remove_file(path())?)
}

impl Forwarding {
    async fn read(docker: &Docker, image: &str) -> Result<Self> {
        let script = r#"echo "$(cat "/proc/sys/$1") $(readlink /proc/self/ns/net)"
            cd /proc/sys/net/ipv6/conf && grep -sH . */forwarding; true"#;
        let listing = shell(docker, image, &["--network=host"], script, vec![BOOT_ID.to_owned()]).await;
        Ok(Self::parse(
            image,
            &listing.context("the IPv6 forwarding settings of the Docker engine's machine cannot be read")?,
        ))
    }

    fn parse(image: &str, listing: &str) -> Self {
        let mut lines = listing.lines();
        let network_stack = lines.next().unwrap_or_default().to_owned();
        let settings = lines.filter_map(|line| line.split_once("/forwarding:"));
        let settings = settings.map(|(interface, value)| (interface.to_owned(), value.to_owned())).collect();
        Self { image: image.to_owned(), network_stack, settings }
    }

    fn saved() -> Option<Self> {
        serde_json::from_slice(&fs::read(path()).ok()?).ok()
    }

    /// Each interface and its value, in order. `None` while the saved settings have to wait.
    fn writes_to_restore(&self, now: &Self, has_ipv6_network: bool) -> Option<Vec<(&str, &str)>> {
        if self.network_stack != now.network_stack {
            return Some(Vec::new());
        }
        if has_ipv6_network {
            return None;
        }
        // A write to `all` sets `default` and every interface too, so it comes first.
        let all = self.settings.get(ALL).filter(|value| now.settings.get(ALL) != Some(value));
        let others = self.settings.iter().filter(|(interface, value)| {
            *interface != ALL && now.settings.get(*interface).is_some_and(|current| all.unwrap_or(current) != *value)
        });
        let others = others.map(|(interface, value)| (interface.as_str(), value.as_str()));
        Some(all.map(|value| (ALL, value.as_str())).into_iter().chain(others).collect())
    }
}

fn path() -> PathBuf {
    cache().join("ipv6-forwarding.json")
}

const ALL: &str = "all";

#[cfg(test)]
mod tests {
    use super::*;

    fn forwarding(boot: &str, [all, default, eth0]: [u8; 3]) -> Forwarding {
        let settings = format!("all/forwarding:{all}\ndefault/forwarding:{default}\neth0/forwarding:{eth0}\n");
        Forwarding::parse("tools", &format!("{boot} net:[1]\n{settings}"))
    }

    #[test]
    fn forwarding_goes_off_only_with_the_last_ipv6_network() {
        let (saved, now) = (forwarding("a", [0, 0, 0]), forwarding("a", [1, 1, 1]));
        assert_eq!(saved.writes_to_restore(&now, true), None);
        assert_eq!(saved.writes_to_restore(&now, false), Some(vec![("all", "0")]));
    }

    #[test]
    fn what_forwarded_before_the_lab_still_does() {
        let now = forwarding("a", [1, 1, 1]);
        assert_eq!(now.writes_to_restore(&now, false), Some(vec![]));
        assert_eq!(forwarding("a", [1, 0, 1]).writes_to_restore(&now, false), Some(vec![("default", "0")]));
        assert_eq!(forwarding("a", [0, 0, 1]).writes_to_restore(&now, false), Some(vec![("all", "0"), ("eth0", "1")]));
    }

    #[test]
    fn settings_from_before_a_reboot_are_dropped() {
        assert_eq!(forwarding("a", [0, 0, 0]).writes_to_restore(&forwarding("b", [1, 1, 1]), false), Some(vec![]));
    }
}
