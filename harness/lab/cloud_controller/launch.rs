//! The flags, variables and files that point each controller at the simulated API, and keep it from asking elsewhere.

use serde_json::json;

use crate::lab::docker::Container;
use crate::net::addresses::API_SERVER_RELAY_PORT;
use crate::net::pki::mint::Identity;
use crate::provider::Provider;
use crate::provider::api::{AZURE_NAME, AZURE_SUBSCRIPTION, DIGITALOCEAN_REGION, PORT};
use crate::provider::environment::Environment;
use crate::provider::settings::{Settings, Version};

/// `identity` is the API's, where that speaks TLS.
pub fn container(provider: Provider, settings: &Settings, identity: Option<&Identity>) -> Container {
    let name = if provider == Provider::Hetzner { "hcloud".to_owned() } else { provider.to_string() };
    let flags = "--kubeconfig=/lblab/kubeconfig --leader-elect=false --secure-port=0 \
        --allow-untagged-cloud --kube-api-content-type=application/json \
        --kube-api-qps=200 --kube-api-burst=400 --v=2 --vmodule=controller=4";
    let args = flags
        .split(' ')
        .map(str::to_owned)
        .chain([
            format!("--cloud-provider={name}"),
            format!("--controllers={}", service_controller(provider, settings)),
        ])
        .collect();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": format!("http://127.0.0.1:{API_SERVER_RELAY_PORT}")}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
    });
    let own = settings
        .controller_env
        .iter()
        .filter(|(name, value)| Environment::reader_of(name) == Some(provider) && !value.is_empty());
    let env = own.map(|(name, value)| (name, value.to_owned())).collect();
    let mut container = Container {
        // Before v0.1.68 the image names its program in `CMD`, which the flags replace.
        entrypoint: (provider == Provider::Digitalocean).then_some("/bin/digitalocean-cloud-controller-manager"),
        args,
        env,
        files: vec![("/lblab/kubeconfig", kubeconfig.to_string().into())],
        ..Container::default()
    };
    match provider {
        Provider::Digitalocean => container.env.extend([
            ("DO_OVERRIDE_URL", format!("http://127.0.0.1:{PORT}")),
            ("DO_ACCESS_TOKEN", "made-up".to_owned()),
            // Without it, the controller asks the metadata address.
            ("REGION", DIGITALOCEAN_REGION.to_owned()),
        ]),
        Provider::Hetzner => container.env.extend([
            ("HCLOUD_ENDPOINT", format!("http://127.0.0.1:{PORT}/v1")),
            ("HCLOUD_TOKEN", "0".repeat(64)),
            // The check asks the metadata address.
            ("HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK", "true".to_owned()),
            ("HCLOUD_METRICS_ENABLED", "false".to_owned()),
        ]),
        _ => for_azure(&mut container, settings, identity),
    }
    container
}

/// Kubernetes 1.28 renamed it, and Azure's program kept the old name.
fn service_controller(provider: Provider, settings: &Settings) -> &'static str {
    let renamed_in = match provider {
        Provider::Digitalocean => Version(0, 1, 45),
        Provider::Hetzner => Version(1, 18, 0),
        _ => return "service",
    };
    if settings.controller.is_some_and(|version| version < renamed_in) { "service" } else { "service-lb-controller" }
}

fn for_azure(container: &mut Container, settings: &Settings, identity: Option<&Identity>) {
    let api = format!("https://127.0.0.1:{PORT}/");
    let endpoints = json!({
        "name": "AzureStackCloud", "resourceManagerEndpoint": api, "activeDirectoryEndpoint": api, "tokenAudience": api,
        "serviceManagementEndpoint": api,
    });
    let config = json!({
        // Any other cloud ignores the file of endpoints, and any other tenant is looked up at Microsoft's login host.
        "cloud": "AzureStackCloud", "disableAzureStackCloud": true, "tenantId": "adfs",
        "useInstanceMetadata": false, "useManagedIdentityExtension": false,
        "aadClientId": "made-up", "aadClientSecret": "made-up", "subscriptionId": AZURE_SUBSCRIPTION,
        "resourceGroup": AZURE_NAME, "location": AZURE_NAME, "vnetName": AZURE_NAME, "subnetName": AZURE_NAME,
        "securityGroupName": AZURE_NAME, "vmType": "standard", "loadBalancerSku": "standard",
        "loadBalancerBackendPoolConfigurationType": "nodeIP",
        "clusterServiceLoadBalancerHealthProbeMode": if settings.shared_health_probe { "shared" } else { "servicenodeport" },
    });
    container.args.push("--cloud-config=/lblab/azure.json".to_owned());
    container.env.extend(
        [("AZURE_ENVIRONMENT_FILEPATH", ENDPOINTS), ("SSL_CERT_FILE", ROOTS)]
            .map(|(name, path)| (name, path.to_owned())),
    );
    container
        .files
        .extend([("/lblab/azure.json", config.to_string().into()), (ENDPOINTS, endpoints.to_string().into())]);
    container.files.extend(identity.map(|identity| (ROOTS, identity.chain_pem.clone().into())));
}

const ENDPOINTS: &str = "/lblab/endpoints.json";
const ROOTS: &str = "/lblab/roots.pem";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digitaloceans_image_is_given_an_entry_point() {
        let entry_point = |provider| container(provider, &Settings::default(), None).entrypoint;
        assert_eq!(entry_point(Provider::Digitalocean), Some("/bin/digitalocean-cloud-controller-manager"));
        assert_eq!([Provider::Hetzner, Provider::Azure].map(entry_point), [None; 2]);
    }
}
