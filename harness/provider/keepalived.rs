//! keepalived's configuration for one VIP on one node.

use std::net::IpAddr;
use std::num::NonZeroU8;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::net::addresses::last_byte;

/// One of keepalived's `vrrp_script`s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct VipCheck {
    /// For sh, on the node. It passes with the exit status 0.
    pub script: String,
    /// Added to the priority while it passes, or if negative while it fails. With 0, a node on which it fails cannot
    /// hold the VIP.
    #[serde(default)]
    #[schemars(range(min = -253, max = 253))]
    pub weight: i16,
    /// Default: 1.
    pub interval_seconds: Option<NonZeroU8>,
    /// Default: the interval.
    pub timeout_seconds: Option<NonZeroU8>,
    /// How many passes in a row end a failure. Default: 1.
    pub rise: Option<NonZeroU8>,
    /// How many failures in a row begin one. Default: 1.
    pub fall: Option<NonZeroU8>,
}

/// How long after a change the VIP may still move: a check must turn, and a backup then miss three advertisements.
pub fn longest_reaction(checks: &[VipCheck]) -> Duration {
    let to_turn = |check: &VipCheck| {
        let run = or_one(check.interval_seconds.max(check.timeout_seconds));
        u64::from(run) * u64::from(or_one(check.rise.max(check.fall)))
    };
    Duration::from_secs(checks.iter().map(to_turn).max().unwrap_or(0) + 5)
}

/// One VRRP instance. Every node starts as backup, and the highest priority takes the VIP. Each check comes with the
/// command that runs its script, so no text of a user's gets into the file.
pub fn config(addresses: &[IpAddr], priority: u8, checks: &[(&VipCheck, String)]) -> String {
    let (mut scripts, mut tracked) = (String::new(), String::new());
    for (index, (check, command)) in checks.iter().enumerate() {
        let (interval, rise, fall) = (or_one(check.interval_seconds), or_one(check.rise), or_one(check.fall));
        let (timeout, weight) = (or_one(check.timeout_seconds.or(check.interval_seconds)), check.weight);
        scripts += &format!(
            "vrrp_script check{index} {{
  script \"{command}\"
  user root
  interval {interval}
  timeout {timeout}
  rise {rise}
  fall {fall}
  weight {weight}
}}
"
        );
        tracked += &format!("    check{index}\n");
    }
    // A lab's VIPs differ in their last byte, which makes it a router id.
    let router_id = last_byte(addresses[0]);
    let listed = |addresses: &[IpAddr]| addresses.iter().map(|address| format!("    {address}\n")).collect::<String>();
    // An instance advertises one family. The other's address moves with it.
    let blocks = [
        ("virtual_ipaddress", listed(&addresses[..1])),
        ("virtual_ipaddress_excluded", listed(&addresses[1..])),
        ("track_script", tracked),
    ];
    let blocks = blocks.iter().filter(|(_, lines)| !lines.is_empty());
    let blocks: String = blocks.map(|(name, lines)| format!("  {name} {{\n{lines}  }}\n")).collect();
    format!(
        "global_defs {{
  enable_script_security
}}
{scripts}vrrp_instance vip {{
  state BACKUP
  interface eth0
  virtual_router_id {router_id}
  priority {priority}
  advert_int 1
{blocks}}}
"
    )
}

fn or_one(number: Option<NonZeroU8>) -> u8 {
    number.map_or(1, NonZeroU8::get)
}
