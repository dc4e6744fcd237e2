//! What the input shows of the cluster's cert-manager: its version and its flags.

use serde::Serialize;
use serde_json::{Value, json};

use super::ingress::{Container, first_document};
use crate::objects::cert_manager::IssuerKind;
use crate::objects::{Clues, Gap, Index};
use crate::provider::go_bool;
use crate::provider::settings::Version;
use crate::support::json::{is_placeholder, scalar, strings};
use crate::support::{Text, shorten_quotes, shortened};

#[derive(Clone, Debug, Serialize)]
pub struct CertManager {
    /// The image's tag, or the version or the range that the release asks for.
    pub version: Option<String>,
    /// Those that bear on how certificates are issued.
    pub flags: Vec<String>,
    /// None of its settings is in a file or a variable that the input lacks.
    #[serde(skip)]
    is_fully_read: bool,
}

impl CertManager {
    pub fn of_workload(index: &Index<'_>) -> Option<Self> {
        let workload = index.workloads().find(|one| one.is_cert_manager() && !one.is_replica())?;
        let containers = Container::all_of(workload, index);
        let container = containers.iter().find(|one| one.image().contains("cert-manager")).or(containers.first())?;
        let read = |path: &str| first_document(&Text::new(path, &container.files_at(path).ok()?.remove(path)?)).ok();
        let configuration = container.setting("config").map_or(Some(Value::Null), read);
        let values = Clues { values: vec![json!({"config": configuration})], ..Clues::default() };
        let mut flags = container.args.clone();
        flags.extend(Self::of_release(&values).flags);
        let read = Self::new(container.tag().map(str::to_owned), flags.into_iter());
        Some(Self { is_fully_read: read.is_fully_read && configuration.is_some(), ..read })
    }

    /// For a release whose chart was not read. The official chart turns its values into these flags.
    pub fn of_release(clues: &Clues) -> Self {
        let from_value = |(pointer, flag): (&str, &str)| {
            let value = scalar(clues.value(pointer)?).filter(|value| !value.is_empty() && value != "false")?;
            Some(if value == "true" { flag.to_owned() } else { format!("{flag}={value}") })
        };
        let extra = strings(clues.value("/extraArgs").unwrap_or(&Value::Null)).map(str::to_owned);
        let version = clues.value("/image/tag").and_then(scalar).or(clues.version.clone());
        let gates = clues.value("/config/featureGates").and_then(Value::as_object).into_iter().flatten();
        let gates = gates.map(|(name, is_on)| format!("--feature-gates={name}={is_on}"));
        Self::new(version, FLAGS.into_iter().filter_map(from_value).chain(extra).chain(gates))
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
        let kind = IssuerKind::named(
            self.flag("--default-issuer-kind").unwrap_or_default(),
            self.flag("--default-issuer-group").unwrap_or_default(),
        );
        Some((kind?.to_string(), self.flag("--default-issuer-name")?.to_owned()))
    }

    pub fn only_namespace(&self) -> Option<&str> {
        self.flag("--namespace").filter(|name| !name.is_empty() && !is_placeholder(name))
    }

    /// `None` for a range, and for a tag that is no version.
    pub fn is_at_least(&self, least: Version) -> Option<bool> {
        Some(self.version.as_ref()?.split('-').next()?.parse::<Version>().ok()? >= least)
    }

    /// `None` where that cannot be told. Before 1.15 a feature gate turned it on.
    pub fn has_gateway_api(&self) -> Option<bool> {
        let has_flag =
            self.flags.iter().any(|flag| [GATEWAY_API, "--enable-gateway-api=true"].contains(&flag.as_str()));
        match (has_flag, self.gate("ExperimentalGatewayAPISupport")) {
            (true, gate) => Some(gate != Some(false)),
            (false, Some(true)) => self.is_at_least(Version(1, 15, 0)).map(|is_newer| !is_newer),
            (false, _) => self.is_fully_read.then_some(false),
        }
    }

    /// Whether the path of its solver's Ingress has the type Exact. `None` where that cannot be told.
    pub fn has_exact_paths(&self) -> Option<bool> {
        self.gate("ACMEHTTP01IngressPathTypeExact").or(self.is_at_least(Version(1, 18, 0)))
    }

    fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().rev().find_map(|flag| flag.strip_prefix(name)?.strip_prefix('='))
    }

    fn gate(&self, name: &str) -> Option<bool> {
        let gates =
            self.flags.iter().filter_map(|flag| flag.strip_prefix("--feature-gates=")).flat_map(|list| list.split(','));
        gates.filter_map(|gate| go_bool(gate.trim().strip_prefix(name)?.strip_prefix('=')?)).next_back()
    }

    fn new(version: Option<String>, flags: impl Iterator<Item = String>) -> Self {
        let flags: Vec<String> = flags.collect();
        let is_open = |flag: &String| is_placeholder(flag) && (!flag.starts_with("--") || flag.contains("gate"));
        let is_fully_read = !flags.iter().any(is_open);
        let bears = |flag: &String| {
            let name = flag.split('=').next().unwrap_or_default();
            FLAGS.iter().any(|(_, known)| *known == name) || OTHER_FLAGS.contains(&name)
        };
        let flags = flags.into_iter().filter(|flag| bears(flag) && !flag.contains("$("));
        Self {
            version: version.as_deref().map(shortened),
            flags: flags.map(|flag| shorten_quotes(&flag)).collect(),
            is_fully_read,
        }
    }
}

const GATEWAY_API: &str = "--enable-gateway-api";

/// Each value of the chart with the flag that it stands for.
const FLAGS: [(&str, &str); 10] = [
    ("/config/gatewayAPI/enabled", GATEWAY_API),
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
