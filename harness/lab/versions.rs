//! The versions of Kubernetes and cert-manager that lblab is tested with.

use anyhow::{Result, ensure};

use crate::provider::settings::Version;
use crate::support::embedded::pinned;

#[derive(Clone, Copy, strum::Display)]
pub enum Product {
    Kubernetes,
    #[strum(to_string = "cert-manager")]
    CertManager,
}

impl Product {
    pub fn default_version(self) -> Version {
        listed(self.key())[0]
    }

    pub fn ensure_packaged(self, wanted: Version) -> Result<()> {
        let packaged = self.packaged();
        let names: Vec<String> = packaged.iter().map(Version::to_string).collect();
        ensure!(
            packaged.contains(&wanted),
            "with --images packages, the packages give only {self} {}; {wanted} needs --images upstream",
            names.join(", ")
        );
        Ok(())
    }

    /// What to tell a user whose version is outside the supported range.
    pub fn caveat(self, wanted: Version) -> Option<String> {
        let (packaged, minor) = (self.packaged(), |version: &Version| (version.0, version.1));
        let (oldest, newest) = (minor(packaged.first()?), minor(packaged.last()?));
        (!(oldest..=newest).contains(&minor(&wanted))).then(|| {
            let range = format!("{}.{} to {}.{}", oldest.0, oldest.1, newest.0, newest.1);
            format!("{self} {wanted} is outside the supported {range}, so a failure may be caused by lblab itself")
        })
    }

    fn packaged(self) -> Vec<Version> {
        listed(&format!("ALL_{}", self.key()))
    }

    fn key(self) -> &'static str {
        match self {
            Self::Kubernetes => "KUBERNETES",
            Self::CertManager => "CERT_MANAGER",
        }
    }
}

pub(super) fn listed(key: &str) -> Vec<Version> {
    pinned(key).split(' ').map(|word| word.parse().expect("versions.env holds versions")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_packaged() {
        for product in [Product::Kubernetes, Product::CertManager] {
            product.ensure_packaged(product.default_version()).unwrap();
        }
    }

    #[test]
    fn any_patch_of_a_packaged_minor_version_is_supported() {
        for supported in [Version(1, 30, 0), Version(1, 34, 99)] {
            assert_eq!(Product::Kubernetes.caveat(supported), None);
            assert!(Product::Kubernetes.ensure_packaged(supported).is_err());
        }
        for outside in [Version(1, 14, 7), Version(1, 22, 0)] {
            assert!(Product::CertManager.caveat(outside).unwrap().contains("outside the supported 1.15 to 1.21"));
        }
    }
}
