//! Baremetal has no cloud controller. This is what OpenShift's operator puts on the nodes: the rules that
//! carry HTTP-01 from the API VIP to the ingress VIP.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

use crate::net::addresses::Family;

/// Each VIP has an address of each of the cluster's families, the primary one first.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VipAddresses {
    pub api: Vec<IpAddr>,
    pub ingress: Vec<IpAddr>,
}

/// The way from the API VIP to the ingress VIP in one family.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VipPair {
    pub api: IpAddr,
    pub ingress: IpAddr,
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

impl VipAddresses {
    pub fn pairs(&self) -> impl Iterator<Item = VipPair> {
        self.api.iter().zip(&self.ingress).map(|(api, ingress)| VipPair { api: *api, ingress: *ingress })
    }
}

impl Redirect {
    /// The table is declared, deleted and rebuilt, so loading it twice is safe.
    pub fn ruleset(self, table: &str, pairs: &[VipPair]) -> String {
        let (mut dnat, mut masquerade) = (String::new(), String::new());
        for &VipPair { api, ingress } in pairs {
            let ip = Family::of(api).in_nftables();
            let destination = match self {
                // The operator redirects to a local port. Naming the VIP lets scenarios share a node.
                Self::ReverseProxy { port } => SocketAddr::new(api, port),
                _ => SocketAddr::new(ingress, 80),
            };
            dnat += &format!("{ip} daddr {api} tcp dport 80 dnat {ip} to {destination}; ");
            if self == Self::Dnat {
                masquerade += &format!("{ip} daddr {ingress} tcp dport 80 masquerade; ");
            }
        }
        format!(
            "table inet {table}
delete table inet {table}
table inet {table} {{
  chain prerouting {{
    type nat hook prerouting priority 0;
    {dnat}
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
pub fn unit(table: &str, ruleset_path: &str, pairs: &[VipPair]) -> String {
    let comment = format!("-m comment --comment {table} -j ACCEPT");
    let mut accepts = String::new();
    for VipPair { ingress, .. } in pairs {
        let program = if ingress.is_ipv4() { "iptables" } else { "ip6tables" };
        for rule in [
            format!("FORWARD -d {ingress} -p tcp --dport 80 {comment}"),
            format!("FORWARD -m conntrack --ctstate RELATED,ESTABLISHED {comment}"),
        ] {
            let insert = format!("/bin/sh -c '{program} -w -C {rule} || {program} -w -I {rule}'");
            accepts += &format!("ExecStart={insert}\nExecReload={insert}\nExecStop=-{program} -w -D {rule}\n");
        }
    }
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
