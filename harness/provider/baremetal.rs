//! Baremetal has no cloud controller. This is what OpenShift's operators put on the nodes: keepalived's
//! configuration, and the rules that carry HTTP-01 from the API VIP to the ingress VIP.

use std::net::Ipv4Addr;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VipAddresses {
    pub api: Ipv4Addr,
    pub ingress: Ipv4Addr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Redirect {
    Dnat,
    /// No operator ships this. It shows what the masquerade is for.
    DnatWithoutMasquerade,
    ReverseProxy {
        port: u16,
    },
}

/// Why the operator refuses a cluster. The first check that fails wins.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Degraded {
    #[error("the Infrastructure's status.platformStatus.type cannot be read")]
    Unreadable,
    #[error("the platform is {0}, and only BareMetal is supported")]
    Platform(String),
    #[error("baremetal.{0} holds no address")]
    NoAddress(&'static str),
    #[error("the API and the ingress share the VIP {0}, so the proxy is not needed")]
    SameAddress(String),
}

/// Checks an OpenShift `Infrastructure` object. Addresses are compared as strings, as the operator does.
pub fn validate(infrastructure: &Value) -> Result<(), Degraded> {
    let status = &infrastructure["status"]["platformStatus"];
    match status["type"].as_str().ok_or(Degraded::Unreadable)? {
        "BareMetal" => {}
        other => return Err(Degraded::Platform(other.to_owned())),
    }
    let addresses = |field: &'static str| {
        status["baremetal"][field].as_array().filter(|list| !list.is_empty()).ok_or(Degraded::NoAddress(field))
    };
    let (api, ingress) = (addresses("apiServerInternalIPs")?, addresses("ingressIPs")?);
    match api.iter().find(|address| ingress.contains(address)) {
        Some(shared) => Err(Degraded::SameAddress(shared.as_str().unwrap_or_default().to_owned())),
        None => Ok(()),
    }
}

impl Redirect {
    /// The table is declared, deleted and rebuilt, so loading it twice is safe.
    pub fn ruleset(self, table: &str, VipAddresses { api, ingress }: VipAddresses) -> String {
        let destination = match self {
            // The operator redirects to a local port. Naming the VIP lets scenarios share a node.
            Self::ReverseProxy { port } => format!("{api}:{port}"),
            _ => format!("{ingress}:80"),
        };
        let masquerade =
            if self == Self::Dnat { format!("ip daddr {ingress} tcp dport 80 masquerade") } else { String::new() };
        format!(
            "table inet {table}
delete table inet {table}
table inet {table} {{
  chain prerouting {{
    type nat hook prerouting priority 0;
    ip daddr {api} tcp dport 80 dnat ip to {destination}
  }}
  chain postrouting {{
    type nat hook postrouting priority 100;
    {masquerade}
  }}
}}
"
        )
    }
}

/// A oneshot unit that stays active, so that stopping it takes everything away again.
pub fn unit(table: &str, ruleset_path: &str, ingress: Ipv4Addr) -> String {
    let comment = format!("-m comment --comment {table} -j ACCEPT");
    let accepts = [
        format!("FORWARD -d {ingress} -p tcp --dport 80 {comment}"),
        format!("FORWARD -m conntrack --ctstate RELATED,ESTABLISHED {comment}"),
    ];
    let accepts: String = accepts
        .iter()
        .map(|rule| (format!("/bin/sh -c 'iptables -w -C {rule} || iptables -w -I {rule}'"), rule))
        .map(|(insert, rule)| format!("ExecStart={insert}\nExecReload={insert}\nExecStop=-iptables -w -D {rule}\n"))
        .collect();
    format!(
        "[Unit]
Description=Carries HTTP-01 from the API VIP to the ingress VIP

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
ExecStart=nft -f {ruleset_path}
ExecReload=nft -f {ruleset_path}
ExecStop=nft delete table inet {table}
{accepts}
[Install]
WantedBy=multi-user.target
"
    )
}

/// One VRRP instance. Every node starts as backup, and the highest priority takes the VIP.
pub fn keepalived_config(vip: Ipv4Addr, priority: u8) -> String {
    // A lab's VIPs differ in their last byte, which makes it a router id.
    let router_id = vip.octets()[3];
    format!(
        "vrrp_instance vip {{
  state BACKUP
  interface eth0
  virtual_router_id {router_id}
  priority {priority}
  advert_int 1
  virtual_ipaddress {{
    {vip}/32
  }}
}}
"
    )
}
