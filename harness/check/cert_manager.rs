//! What the input shows of the cluster's cert-manager: its version and its flags.

use serde::Serialize;
use serde_json::Value;

use super::ingress::Container;
use crate::objects::cert_manager::IssuerKind;
use crate::objects::{Clues, Gap, Index};
use crate::support::json::{scalar, strings};
use crate::support::shortened;

#[derive(Debug, Serialize)]
pub struct CertManager {
    /// The image's tag, or the version or the range that the release asks for.
    pub version: Option<String>,
    /// Those that bear on how certificates are issued.
    pub flags: Vec<String>,
}

impl CertManager {
    pub fn of_workload(index: &Index<'_>) -> Option<Self> {
        const IMAGE: &str = "cert-manager-controller";
        let workload = index.workloads().find(|one| one.has_image_with(IMAGE))?;
        let container = Container::all_of(workload, index).into_iter().find(|one| one.image().contains(IMAGE))?;
        let configuration = container.setting("config").and_then(|path| container.files_at(path).ok()?.remove(path));
        let has_gateways = configuration.is_some_and(|text| text.contains("enableGatewayAPI: true"));
        let flags = container.args.iter().cloned().chain(has_gateways.then(|| GATEWAY_API.to_owned()));
        Some(Self::new(container.tag().map(str::to_owned), flags))
    }

    /// For a release whose chart was not read. The official chart turns its values into these flags.
    pub fn of_release(clues: &Clues) -> Self {
        let from_value = |(pointer, flag): (&str, &str)| {
            let value = scalar(clues.value(pointer)?).filter(|value| !value.is_empty() && value != "false")?;
            Some(if value == "true" { flag.to_owned() } else { format!("{flag}={value}") })
        };
        let extra = strings(clues.value("/extraArgs").unwrap_or(&Value::Null)).map(str::to_owned);
        let version = clues.value("/image/tag").and_then(scalar).or(clues.version.clone());
        Self::new(version, FLAGS.into_iter().filter_map(from_value).chain(extra))
    }

    /// Whether the gap is cert-manager's release, and its values tell all that the rules need of it.
    pub fn is_told_by(gap: &Gap) -> bool {
        let has_more = gap.clues.value("/extraObjects").is_some_and(|objects| !objects[0].is_null());
        gap.clues.lacks_only_the_chart
            && gap.clues.sources.last().is_some_and(|chart| chart == "cert-manager")
            && !has_more
    }

    /// The kind and the name of the issuer for `kubernetes.io/tls-acme`, if it is one of cert-manager's own.
    pub fn default_issuer(&self) -> Option<(String, String)> {
        let flag = |name: &str| self.flags.iter().rev().find_map(|flag| flag.strip_prefix(name)?.strip_prefix('='));
        let kind = IssuerKind::named(
            flag("--default-issuer-kind").unwrap_or_default(),
            flag("--default-issuer-group").unwrap_or_default(),
        );
        Some((kind?.to_string(), flag("--default-issuer-name")?.to_owned()))
    }

    fn new(version: Option<String>, flags: impl Iterator<Item = String>) -> Self {
        let bears = |flag: &String| {
            let name = flag.split('=').next().unwrap_or_default();
            FLAGS.iter().any(|(_, known)| *known == name) || OTHER_FLAGS.contains(&name)
        };
        let flags = flags.filter(|flag| bears(flag) && !flag.contains("$("));
        Self { version: version.as_deref().map(shortened), flags: flags.map(|flag| shortened(&flag)).collect() }
    }
}

const GATEWAY_API: &str = "--enable-gateway-api";

/// Each value of the chart with the flag that it stands for.
const FLAGS: [(&str, &str); 9] = [
    ("/config/enableGatewayAPI", GATEWAY_API),
    ("/featureGates", "--feature-gates"),
    ("/clusterResourceNamespace", "--cluster-resource-namespace"),
    ("/enableCertificateOwnerRef", "--enable-certificate-owner-ref"),
    ("/ingressShim/defaultIssuerName", "--default-issuer-name"),
    ("/ingressShim/defaultIssuerKind", "--default-issuer-kind"),
    ("/ingressShim/defaultIssuerGroup", "--default-issuer-group"),
    ("/dns01RecursiveNameservers", "--dns01-recursive-nameservers"),
    ("/dns01RecursiveNameserversOnly", "--dns01-recursive-nameservers-only"),
];
const OTHER_FLAGS: [&str; 3] = ["--acme-http01-solver-nameservers", "--namespace", "--controllers"];
