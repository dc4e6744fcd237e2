//! What the input shows of the cluster's own cloud controller: its version, and its settings.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ingress::{Container, Unknown, runs_an_ingress};
use crate::objects::edge::leads_to_ingress;
use crate::objects::{Gap, Index, Workload};
use crate::provider::Provider;
use crate::provider::environment::Environment;
use crate::provider::settings::{AwsController, Settings, Version};
use crate::support::json::pairs;

/// The settings for each provider whose controller is in the input.
pub struct Controllers(BTreeMap<Provider, Result<Settings, Unknown>>);

impl Controllers {
    /// What is given, as by flags, wins over what is read.
    pub fn of(index: &Index<'_>, given: &Settings) -> Self {
        let mut known = BTreeMap::new();
        for (provider, name) in PROGRAMS {
            let found = |index: &Index<'_>| {
                index
                    .workloads()
                    .filter(|one| !one.is_replica())
                    .filter_map(|one| read(one, provider, name, index, given))
                    .collect::<Vec<_>>()
            };
            let mut found =
                Some(found(index)).filter(|own| !own.is_empty()).or(index.apart().map(found)).unwrap_or_default();
            found.dedup();
            if found.len() > 1 {
                found = vec![Err(Unknown(format!("the input has {name} several times, with different settings")))];
            }
            known.extend(found.pop().map(|settings| (provider, settings)));
        }
        let has = |test: fn(&Index<'_>) -> bool| test(index) || index.apart().is_some_and(test);
        if has(has_shared_probe) {
            known
                .entry(Provider::Azure)
                .or_insert(Ok(given.clone()))
                .iter_mut()
                .for_each(|one| one.shared_health_probe = true);
        }
        if has(|index| index.workloads().any(|one| runs(one, "aws-load-balancer-controller"))) {
            let settings = known.entry(Provider::Aws).or_insert(Ok(given.clone())).iter_mut();
            settings.for_each(|one| {
                one.aws_controller = one.aws_controller.or(Some(AwsController::LoadBalancerController))
            });
        }
        Self(known)
    }

    pub fn settings<'s>(&'s self, provider: Provider, given: &'s Settings) -> Result<&'s Settings, Unknown> {
        self.0.get(&provider).map_or(Ok(given), |found| found.as_ref().map_err(Unknown::clone))
    }
}

/// The cloud whose controller the cluster runs, also where the controller's chart was not read.
pub fn provider_of(index: &Index<'_>, gaps: &[Gap]) -> Option<Provider> {
    let is_there = |(_, name): &(Provider, &str)| {
        index.workloads().any(|one| runs(one, name)) || gaps.iter().any(|gap| gap.clues.is_chart(name))
    };
    let programs = PROGRAMS.into_iter().chain([(Provider::Aws, "aws-load-balancer-controller")]);
    let providers: BTreeSet<Provider> = programs.filter(is_there).map(|(provider, _)| provider).collect();
    providers.first().copied().filter(|_| providers.len() == 1)
}

/// Whether the rules read the flags, the variables or the files of a workload.
pub fn reads_settings_of(workload: &Workload) -> bool {
    let mut images = workload.containers().filter_map(|container| container.image.as_deref());
    runs_an_ingress(workload, &Index::of([]))
        || images.any(|image| leads_to_ingress(image) || image.contains("cilium/") || image.contains("envoyproxy/"))
        || workload.is_cert_manager()
        || workload.is_metallb_speaker()
        || PROGRAMS.iter().map(|(_, name)| *name).chain(["external-dns", "istiod"]).any(|name| runs(workload, name))
}

fn runs(workload: &Workload, name: &str) -> bool {
    workload.name().contains(name) || workload.has_image_with(name)
}

fn read<'a>(
    workload: &'a Workload,
    provider: Provider,
    name: &str,
    index: &Index<'a>,
    given: &Settings,
) -> Option<Result<Settings, Unknown>> {
    if !runs(workload, name) {
        return None;
    }
    let containers = Container::all_of(workload, index);
    let container = containers.iter().find(|one| one.image().contains(name)).or(containers.first())?;
    let controller = given.controller.or(container.tag().and_then(|tag| tag.parse::<Version>().ok()));
    let environment = environment(container, provider, &given.controller_env)
        .map_err(|why| Unknown(format!("the settings of {} cannot be read: {why}", workload.name())));
    Some(environment.map(|controller_env| Settings { controller, controller_env, ..given.clone() }))
}

fn environment(container: &Container<'_, '_>, provider: Provider, given: &Environment) -> Result<Environment, String> {
    let mut environment = Environment::default();
    if matches!(provider, Provider::Hetzner | Provider::Digitalocean) {
        for (name, value) in container.environment().map_err(|Unknown(why)| why)? {
            if Environment::reader_of(&name) == Some(provider) && given.get(&name).is_none() {
                environment
                    .set(&name, &value)
                    .map_err(|why| format!("{why}; pass the variable's value with --controller-env"))?;
            }
        }
    }
    environment.extend(given);
    Ok(environment.as_whole())
}

/// Azure's controller can take its configuration from a Secret.
fn has_shared_probe(index: &Index<'_>) -> bool {
    let says_so = |config: &str| {
        let mode = config.split_once("clusterServiceLoadBalancerHealthProbeMode").map(|(_, rest)| rest.to_lowercase());
        mode.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ':', ' ']).starts_with("shared"))
    };
    let decoded =
        |value: &str| String::from_utf8_lossy(&BASE64_STANDARD.decode(value).unwrap_or_default()).into_owned();
    index.all("Secret").filter(|secret| secret.name().contains("azure")).any(|secret| {
        pairs(&secret.object["stringData"]).any(|(_, value)| says_so(value))
            || pairs(&secret.object["data"]).any(|(_, value)| says_so(&decoded(value)))
    })
}

/// As its workload or its image is named.
const PROGRAMS: [(Provider, &str); 6] = [
    (Provider::Digitalocean, "digitalocean-cloud-controller-manager"),
    (Provider::Hetzner, "hcloud-cloud-controller-manager"),
    (Provider::Azure, "azure-cloud-controller-manager"),
    (Provider::Scaleway, "scaleway-cloud-controller-manager"),
    (Provider::Octavia, "openstack-cloud-controller-manager"),
    (Provider::Aws, "aws-cloud-controller-manager"),
];
