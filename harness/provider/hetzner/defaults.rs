//! The defaults that the controller's environment gives, as far as its version reads them.

use super::HAS_MORE_DEFAULTS;
use crate::provider::{Input, environment as variable, go_bool};
use crate::support::go::go_seconds;

pub struct Defaults<'a> {
    /// `None` where the environment is unknown, and then empty for none.
    pub place: Option<(&'a str, &'a str)>,
    /// Believed where the environment is unknown.
    pub has_network: bool,
    /// `None` where the environment is unknown.
    pub use_private_ip: Option<bool>,
    pub disable_private_ingress: bool,
    pub disable_ipv6: bool,
    pub disable_public_network: Option<bool>,
    pub proxy: Option<bool>,
    pub algorithm: Option<String>,
    pub kind: Option<&'a str>,
    pub interval: Option<i64>,
    pub timeout: Option<i64>,
    pub retries: Option<i64>,
}

impl<'a> Defaults<'a> {
    pub fn of(input: &Input<'a>) -> Self {
        let get = |name: &str| input.settings.controller_env.get(name);
        let recent = |name: &str| get(name).filter(|value| !value.is_empty() && !input.is_before(HAS_MORE_DEFAULTS));
        let is_set = |number: &i64| *number != 0;
        let (location, zone) = (get(variable::LOCATION), get(variable::NETWORK_ZONE));
        Self {
            place: location.or(zone).map(|_| (location.unwrap_or_default(), zone.unwrap_or_default())),
            has_network: get(variable::NETWORK) != Some(""),
            use_private_ip: get(variable::USE_PRIVATE_IP).and_then(go_bool),
            disable_private_ingress: get(variable::DISABLE_PRIVATE_INGRESS).and_then(go_bool).unwrap_or(false),
            disable_ipv6: get(variable::DISABLE_IPV6).and_then(go_bool).unwrap_or(false),
            disable_public_network: recent(variable::DISABLE_PUBLIC_NETWORK).and_then(go_bool),
            proxy: recent(variable::USES_PROXY).and_then(go_bool),
            algorithm: recent(variable::ALGORITHM).map(str::to_lowercase),
            kind: recent(variable::TYPE),
            interval: recent(variable::CHECK_INTERVAL).and_then(go_seconds).filter(is_set),
            timeout: recent(variable::CHECK_TIMEOUT).and_then(go_seconds).filter(is_set),
            retries: recent(variable::CHECK_RETRIES).and_then(|value| value.parse().ok()).filter(is_set),
        }
    }
}
