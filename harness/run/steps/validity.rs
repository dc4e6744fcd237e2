//! The names that a certificate covers, and the days that it has left: in its Secret, or as it is served.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use time::{Duration, OffsetDateTime};

use super::claim::{self, Seen};
use super::issuance::ensure_no_dead_end;
use super::success::served_pem;
use super::typed::Polarity;
use super::words::HostNames;
use super::{Step, Subject, certificates};
use crate::net::client::Exchange;
use crate::net::pki::{Certificate, Chain};
use crate::run::scenario::dead_end::DeadEnd;
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::{World, last_change, settle};
use crate::support::wait::eventually;

pub fn of_secrets() -> Vec<Step> {
    vec![
        Step::assertion("the certificate for {name} [covers|does not cover] {names}", secret_covers)
            .held()
            .on_cluster()
            .means(
                "Reads the certificate in the Certificate's Secret, once the Certificate is issued and no renewal is \
                 under way. `covers` needs all of the names, and `does not cover` allows none of them. A wildcard \
                 stands for exactly one label, as it does for a client.",
                r#"Then the certificate for "shop" covers "shop, www""#,
            ),
        Step::assertion("the certificate for {name} [is|is not] valid for at least {int} day(s)", secret_lasts)
            .held()
            .on_cluster()
            .means(
                "Reads the chain in the Certificate's Secret, once the Certificate is issued and no renewal is under \
                 way. Each certificate of the chain must be valid now, and for that many days from now. The step \
                 looks only at the dates.",
                r#"Then the certificate for "shop" is valid for at least 30 days"#,
            ),
    ]
}

pub fn of_requests() -> Vec<Step> {
    vec![
        Step::assertion("the served certificate [covers|does not cover] {names}", served_covers)
            .about(Subject::Request)
            .held()
            .on_balancer()
            .means(
                "Reads the certificate that the request gets from its last server. `covers` needs all of the names, \
                 and `does not cover` allows none of them. The certificate need not be trusted.",
                r#"Then the served certificate covers "shop, www""#,
            ),
        Step::assertion("the served certificate [is|is not] valid for at least {int} day(s)", served_lasts)
            .about(Subject::Request)
            .held()
            .on_balancer()
            .means(
                "Reads the chain that the request gets from its last server. Each certificate of the chain must be \
                 valid now, and for that many days from now. The chain need not be trusted.",
                "Then the served certificate is valid for at least 30 days",
            ),
    ]
}

enum Property {
    Covers(Vec<String>),
    DaysLeft(u16),
}

async fn secret_covers(world: &mut World, (name, polarity, names): (String, Polarity, HostNames)) -> Result<()> {
    let property = Property::covering(world, &names);
    in_secret(world, &name, &polarity, &property).await
}

async fn secret_lasts(world: &mut World, (name, polarity, days): (String, Polarity, u16)) -> Result<()> {
    in_secret(world, &name, &polarity, &Property::DaysLeft(days)).await
}

async fn served_covers(world: &mut World, (polarity, names): (Polarity, HostNames)) -> Result<()> {
    let property = Property::covering(world, &names);
    as_served(world, polarity, property).await
}

async fn served_lasts(world: &mut World, (polarity, days): (Polarity, u16)) -> Result<()> {
    as_served(world, polarity, Property::DaysLeft(days)).await
}

async fn in_secret(world: &mut World, name: &str, polarity: &Polarity, property: &Property) -> Result<()> {
    let (cluster, mut dead_end) = (world.ground.cluster()?, DeadEnd::within(world.timeout));
    // cert-manager may have yet to take up a change, such as one to the Certificate's Ingress.
    if last_change::has_happened(cluster) {
        settle::for_controllers(world).await?;
    }
    let look = async || {
        let certificate = certificates::find(cluster, name).await?;
        if certificate.is_issuing() || !certificates::has_its_secret(&certificate) {
            ensure_no_dead_end(&mut dead_end, cluster, &certificate).await?;
            bail!("the Secret is still to be written: {}", certificate.status.conditions);
        }
        let chain = Chain::parse(certificates::secret_of(cluster, &certificate).await?.chain_pem.as_bytes())?;
        property.look_at(&chain, polarity, OffsetDateTime::now_utc())?.ensure_agrees_with(polarity)
    };
    eventually(&format!("the certificate for \"{name}\" {polarity} {property}"), world.timeout, look).await?;
    certificates::note_served(world, name).await
}

async fn as_served(world: &mut World, polarity: Polarity, property: Property) -> Result<()> {
    settle::for_certificates(world).await?;
    let verb = if matches!(property, Property::Covers(_)) { "for" } else { "that is" };
    let (what, written) = (format!("a certificate {verb} {property}"), polarity.clone());
    let look = move |exchange: &Exchange| {
        let pem = served_pem(exchange.chain_pem.as_deref(), exchange)?;
        property.look_at(&Chain::parse(pem.as_bytes())?, &written, OffsetDateTime::now_utc())
    };
    claim::expect(world, polarity, Needs::Connection, what, look).await
}

impl Property {
    fn covering(world: &World, HostNames(names): &HostNames) -> Self {
        Self::Covers(names.iter().map(|name| world.ground.variables().host(name)).collect())
    }

    fn look_at(&self, chain: &Chain, polarity: &Polarity, now: OffsetDateTime) -> Result<Seen> {
        match self {
            Self::Covers(hosts) => {
                let covered = hosts.iter().map(|host| covers(chain.leaf(), host)).collect::<Result<Vec<bool>>>()?;
                let is_so = if polarity.is_negative() { covered.contains(&true) } else { !covered.contains(&false) };
                Ok(Seen::new(is_so, format!("a certificate for {:?}", chain.leaf().dns_names)))
            }
            Self::DaysLeft(days) => {
                let all = chain.certificates();
                let named = |one: &Certificate| match one.der == chain.leaf().der {
                    true => "the certificate".to_owned(),
                    false => format!("the chain's certificate {}", one.subject),
                };
                if let Some(early) = all.iter().find(|one| now < one.not_before) {
                    return Ok(Seen::new(false, format!("{} is not valid before {}", named(early), early.not_before)));
                }
                let first_to_end = all.iter().min_by_key(|one| one.not_after).unwrap_or(chain.leaf());
                let (left, end) = (first_to_end.not_after - now, first_to_end.not_after);
                let state = match left.is_negative() {
                    true => format!("expired at {end}"),
                    false => format!("has {} whole days left, and expires at {end}", left.whole_days()),
                };
                Ok(Seen::new(left >= Duration::days((*days).into()), format!("{} {state}", named(first_to_end))))
            }
        }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Covers(hosts) => f.write_str(&hosts.join(", ")),
            Self::DaysLeft(1) => f.write_str("valid for at least 1 day"),
            Self::DaysLeft(days) => write!(f, "valid for at least {days} days"),
        }
    }
}

/// rustls decides, as it does for a request. No client asks for a wildcard, so only the same wildcard covers one.
fn covers(leaf: &Certificate, host: &str) -> Result<bool> {
    if host.starts_with("*.") {
        return Ok(leaf.dns_names.iter().any(|name| name.eq_ignore_ascii_case(host)));
    }
    let der = CertificateDer::from(&leaf.der[..]);
    let parsed = ParsedCertificate::try_from(&der).context("a client cannot read the certificate")?;
    let verdict = verify_server_name(&parsed, &ServerName::try_from(host)?);
    // rustls also refuses a name for other reasons, and another client may then take it.
    ensure!(verdict.is_ok() || !leaf.covers(host), "the certificate lists {host} in a way that not all clients accept");
    Ok(verdict.is_ok())
}

#[cfg(test)]
mod tests {
    use super::super::typed::Word;
    use super::*;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    fn chain() -> Chain {
        let names = ["*.a.test", "Shop.b.test"].map(str::to_owned);
        Chain::parse(mint(Flaw::None, KeyType::Ecdsa, &names).unwrap().chain_pem.as_bytes()).unwrap()
    }

    /// Whether the statement passes, and whether its negative does.
    fn verdicts(property: &Property, chain: &Chain, now: OffsetDateTime) -> [bool; 2] {
        ["is", "is not"].map(|words| {
            let polarity = Polarity::parse(words).unwrap();
            property.look_at(chain, &polarity, now).and_then(|seen| seen.ensure_agrees_with(&polarity)).is_ok()
        })
    }

    #[test]
    fn names_count_as_a_client_counts_them() {
        let chain = chain();
        for (hosts, expected) in [
            ("www.a.test shop.b.test *.a.test", [true, false]),
            ("a.test deep.www.a.test *.b.test 192.0.2.1", [false, true]),
            ("www.a.test www.b.test", [false, false]),
        ] {
            let property = Property::Covers(hosts.split(' ').map(str::to_owned).collect());
            assert_eq!(verdicts(&property, &chain, OffsetDateTime::now_utc()), expected, "{hosts}");
        }
    }

    #[test]
    fn days_count_from_now_and_only_within_the_dates() {
        let (chain, second) = (chain(), Duration::SECOND);
        let start = chain.certificates().iter().map(|one| one.not_before).max().unwrap();
        let end = chain.certificates().iter().map(|one| one.not_after).min().unwrap();
        for (now, days, is_valid) in [
            (start - second, 0, false),
            (start, 1, true),
            (end - Duration::DAY, 1, true),
            (end - Duration::DAY + second, 1, false),
            (end + second, 0, false),
        ] {
            assert_eq!(verdicts(&Property::DaysLeft(days), &chain, now), [is_valid, !is_valid], "{now}");
        }
    }
}
