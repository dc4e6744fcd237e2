//! NGINX Gateway Fabric 2. Source: its `apis/v1alpha2/nginxproxy_types.go` and `internal/controller/provisioner/`.

use serde_json::Value;

use super::gateway::{GeneratedService, merged_spec, parameters, serving};
use super::model::{Expects, Ingress, Program, Speaks, Switch, Trusted, Unknown, Wants};
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::{Index, Manifest};
use crate::provider::{Code, Finding};
use crate::support::json::{items, text};

pub fn make<'a>(gateway: &'a Gateway, index: &Index<'a>) -> Result<GeneratedService<'a>, Unknown> {
    let proxies = parameters(gateway, "NginxProxy", index)?;
    let (spec, class) = (merged_spec(&proxies), gateway.class_name());
    // The chart puts its NginxProxy on the class.
    let ingress = match spec["rewriteClientIP"]["mode"].is_null() && index.find("GatewayClass", None, class).is_none() {
        true => Err(Unknown(format!("the GatewayClass {class} is not among these manifests, and may turn PROXY on"))),
        false => Ok(ingress(gateway, &spec["rewriteClientIP"], proxies.first().copied())),
    };
    let mut made = GeneratedService::new(gateway, format!("{}-{class}", gateway.name()), "Local", ingress);
    let settings = &spec["kubernetes"]["service"];
    made.adopt(settings);
    for patch in items(&settings["patches"]) {
        made.patch(text(&patch["type"]), &patch["value"])?;
    }
    made.parameters = proxies;
    Ok(made)
}

fn ingress<'a>(gateway: &'a Gateway, rewrite: &Value, proxy: Option<&Manifest>) -> Ingress<'a> {
    let place = proxy.map_or("an NginxProxy".to_owned(), |proxy| format!("the NginxProxy {}", proxy.name()));
    let switch = Switch::new(
        format!("set rewriteClientIP.mode: ProxyProtocol in {place}"),
        format!("remove rewriteClientIP from {place}"),
    );
    let switch = switch.trusting(format!("rewriteClientIP.trustedAddresses in {place}"));
    let addresses: Vec<&str> = items(&rewrite["trustedAddresses"]).map(|address| text(&address["value"])).collect();
    let reads_header = rewrite["mode"] == "ProxyProtocol";
    let mut ingress = serving(Program::NginxGatewayFabric, vec![gateway], &switch);
    for socket in &mut ingress.sockets {
        socket.expects = Expects::header_if(reads_header, Trusted::listed(&addresses.join(",")));
        socket.wants =
            (rewrite["mode"] == "XForwardedFor").then(|| Wants::Forwarded(format!("rewriteClientIP in {place}")));
        if let Speaks::Tls(tls) = &mut socket.speaks {
            tls.plain_http_gets = Some(400);
        }
    }
    let passes_through = |listener: &&Listener| {
        listener.protocol == "TLS"
            && listener.tls.as_ref().is_some_and(|tls| tls.mode.as_deref() == Some("Passthrough"))
    };
    // https://github.com/nginx/nginx-gateway-fabric/issues/5698
    if let Some(listener) = gateway.listeners().find(passes_through).filter(|_| reads_header) {
        let cause = format!(
            "{place} turns PROXY on for the whole Gateway. nginx then also demands the header on its internal \
             connection for the passthrough listener {}, where no header is sent",
            listener.name
        );
        let fix = "give that listener a Gateway of its own, without PROXY";
        ingress.findings.push(Finding::warning(Code::ProxyOnPassthrough, cause, fix));
    }
    ingress
}
