//! How long an ingress may take to act on a change of its routes, Secrets or endpoints.

use std::time::Duration;

use super::container::Container;
use super::recognise::runs_an_ingress;
use super::traefik_settings::Settings;
use super::{haproxytech, traefik};
use crate::objects::{Index, Workload};

/// ingress-nginx reloads at most every 3.3 s by default, and HAProxy's controllers every 2 to 5 s.
pub const UNKNOWN_RELOAD_DELAY: Duration = Duration::from_secs(5);

/// `None` for a workload that runs no known ingress.
pub fn reload_delay<'a>(workload: &'a Workload, index: &Index<'a>) -> Option<Duration> {
    let containers = Container::all_of(workload, index);
    if let Some(container) = containers.iter().find(|container| haproxytech::runs_in(container)) {
        let period = container.setting("sync-period").and_then(|written| humantime::parse_duration(written).ok());
        return Some(period.unwrap_or_default().max(UNKNOWN_RELOAD_DELAY));
    }
    match containers.iter().find(|container| traefik::runs_in(container)) {
        Some(container) => Some(Settings::of(container).map_or(UNKNOWN_RELOAD_DELAY, |settings| of_traefik(&settings))),
        None => runs_an_ingress(workload, index).then_some(UNKNOWN_RELOAD_DELAY),
    }
}

/// A provider's own throttle comes on top of the one that all providers share.
fn of_traefik(settings: &Settings) -> Duration {
    let duration = |name: &str| {
        let written = settings.text(&format!("providers.{name}"))?;
        // A bare number is seconds.
        written.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(written)).ok()
    };
    let own =
        settings.sections("providers").into_iter().filter_map(|name| duration(&format!("{name}.throttleduration")));
    duration("providersthrottleduration").unwrap_or(Duration::from_secs(2)) + own.max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::{Manifest, Object};

    #[test]
    fn a_long_sync_period_of_haproxy_is_waited_for() {
        for (period, seconds) in [("1s", 5), ("1m30s", 90)] {
            let args = [format!("--sync-period={period}")];
            let pod = json!({"containers": [{"name": "a", "image": "haproxytech/kubernetes-ingress", "args": args}]});
            let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": pod});
            let objects = [Object::parse(Manifest::rendered("a", object))];
            let delay = reload_delay(objects[0].workload().unwrap(), &Index::of(&objects));
            assert_eq!(delay, Some(Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn traefiks_throttles_add_up() {
        for (providers, milliseconds) in [
            (json!({"kubernetesIngress": {}}), 2000),
            (json!({"providersThrottleDuration": "100ms"}), 100),
            (json!({"providersThrottleDuration": 10, "kubernetesCRD": {"throttleDuration": "1m30s"}}), 100_000),
        ] {
            assert_eq!(of_traefik(&Settings::from_tree(&json!({"providers": providers}))).as_millis(), milliseconds);
        }
    }
}
