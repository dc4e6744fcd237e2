//! What a client outside got from the host, where `--probe` has asked.

use std::net::IpAddr;

use super::address::addresses;
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{CheckContext, Way};
use crate::objects::Manifest;
use crate::objects::names::name_covers;
use crate::objects::snapshot::{Answer, HostProbe, Note, ServedCertificate};
use crate::provider::{Code, Finding};
use crate::support::some_of;

/// `owner` is the route or the Certificate that can waive the findings.
pub fn judge(
    host: &str,
    owner: &Manifest,
    ways: &[Way<'_, '_>],
    context: &CheckContext<'_, '_>,
    trace: &mut Trace,
) -> Vec<Located> {
    let is_routed = trace.hops.contains_key(&Hop::Route);
    let Some(probe) = context.index.find(HostProbe::KIND, None, host).and_then(|one| HostProbe::of(one)?.ok()) else {
        if is_routed {
            trace.doubt(Hop::Dns, "not asked");
        }
        return Vec::new();
    };
    let HostProbe { url, address, answer, certificate } = probe;
    let shown = match &answer {
        Answer::Status(status) => format!("{url} gives the status {status}"),
        Answer::Failure(failure) => format!("{url} fails with {failure}"),
    };
    let locate = |finding: Finding| Located::about(finding, owner).shown_by([shown.clone()]);
    let Some(address) = address else {
        return vec![
            locate(Finding::error(Code::DnsMissing, format!("{host} has no address in DNS"), "add the DNS record"))
                .symptom_of(&[Hop::Address, Hop::Dns]),
        ];
    };
    trace.observe(Hop::Dns, address.to_string());
    let mut findings = Vec::from_iter(elsewhere(host, address, ways).map(locate));
    if !is_routed {
        return findings;
    }
    match answer {
        Answer::Status(status @ (..=399 | 401 | 403 | 405)) => {
            trace.observe(Hop::Route, format!("{url} gives {status}"))
        }
        // An application may have nothing at `/`, and an ingress without the route says the same.
        Answer::Status(..=499) => {
            findings.push(locate(failure(host).sure_if(false)).at(Hop::Route).symptom_of(Hop::TO_ANSWER))
        }
        Answer::Status(_) => findings.push(locate(failure(host)).at(Hop::Pods).symptom_of(Hop::TO_ANSWER)),
        Answer::Failure(_) => findings.push(locate(failure(host)).symptom_of(Hop::TO_ANSWER)),
    }
    if let Some(served) = certificate {
        let described = format!(
            "serves a certificate for {}, from {}, until {}",
            some_of(&served.dns_names),
            served.issuer,
            served.not_after
        );
        let wrong = refusal(host, &served).map(|why| {
            let finding = Finding::error(
                Code::WrongCertificate,
                format!("the certificate that {host} serves {why}"),
                "have the ingress serve a valid certificate for the host",
            );
            Located::about(finding, owner).shown_by([format!("{url} {described}")]).symptom_of(Hop::TO_ANSWER)
        });
        trace.hops.entry(Hop::Secret).or_default().doubt.take_if(|_| wrong.is_none());
        trace.observe(Hop::Secret, described);
        findings.extend(wrong);
    }
    findings
}

/// A CDN may stand in front, so this is no error.
fn elsewhere(host: &str, address: IpAddr, ways: &[Way<'_, '_>]) -> Option<Finding> {
    let own: Vec<String> = ways.iter().flat_map(|way| addresses(&way.front.service)).map(str::to_owned).collect();
    let parsed: Vec<IpAddr> = own.iter().map(|one| one.parse().ok()).collect::<Option<_>>()?;
    let cause = format!("DNS leads {host} to {address}, and its balancer has {}", some_of(&own));
    (!parsed.is_empty() && !parsed.contains(&address)).then(|| {
        Finding::warning(
            Code::DnsElsewhere,
            cause,
            "point the DNS record at the balancer, unless a proxy stands in front of the balancer",
        )
    })
}

fn failure(host: &str) -> Finding {
    Finding::error(
        Code::RequestFailed,
        format!("a request for {host} from outside does not succeed"),
        "read the logs of the ingress and of the application",
    )
}

fn refusal(host: &str, served: &ServedCertificate) -> Option<&'static str> {
    let refusals = [
        (!served.dns_names.iter().any(|name| name_covers(name, host)), "is for other names"),
        (served.is_expired, "has expired"),
        (served.is_self_signed, "is signed by itself"),
        (served.issuer.contains("(STAGING)"), "is from a staging CA, which clients do not trust"),
    ];
    refusals.into_iter().find_map(|(holds, why)| holds.then_some(why))
}
