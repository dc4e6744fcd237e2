//! What a real client would call the answer to a request.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use url::Url;

use super::ground::Ground;
use super::trust::{Issuance, Roots, Trust};
use super::wire::Client;
use super::world::World;
use crate::net::client::{Exchange, Failure};
use crate::objects::Manifest;
use crate::objects::names::host_fits;
use crate::support::json::mentions;

#[derive(Default)]
pub struct RealClient {
    pub trust: Trust,
    /// The scenario's host names. One that starts with `*.` stands for all below it.
    hosts: Vec<String>,
    /// What each URL gave each client before the change, for each method.
    usual: HashMap<((Client, String), String), Answer>,
    /// The URLs whose usual answer came with a publicly trusted certificate. Their clients learn no private root.
    public_sites: HashSet<(Client, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Success,
    /// 401 or 403. An application that wants a login says so, and so does an ingress that has locked its users out.
    Denied(u16),
    /// A redirect to a host that is not the scenario's, such as a login service. The URL has no query, which often
    /// differs from one request to the next.
    RedirectTo(String),
    RefusedCertificate(String),
    Failure,
}

/// A request, and whether it counts as a success.
#[derive(Clone)]
pub struct Outcome {
    pub exchange: Exchange,
    pub answer: Answer,
    pub is_success: bool,
}

/// Brings the scenario's hosts and roots up to date. Call it after the requests, so that it knows what they were served.
pub async fn refresh(world: &World) {
    let mut hosts = vec![world.ground.variables().host("*"), "*.svc".to_owned(), "*.cluster.local".to_owned()];
    let mut supplied: Vec<&str> = world.ground.stored_certificates().values().map(|it| it.chain_pem.as_str()).collect();
    let mut issuance = None;
    if let Ground::Cluster(cluster) = &world.ground {
        hosts.extend(cluster.names.published_hosts());
        supplied.extend(cluster.machines.default_chain());
        // A scenario may have cut the API server off. The roots that are known then have to do.
        issuance =
            tokio::time::timeout(Duration::from_secs(10), Issuance::read(cluster)).await.ok().and_then(Result::ok);
    }
    let mut client = world.traffic.real_client.borrow_mut();
    client.hosts = hosts;
    supplied.into_iter().for_each(|chain| client.trust.supply(chain));
    if let Some(issuance) = issuance {
        client.trust.learn(issuance);
    }
}

/// A change may move an issuer away from the staging directory, and leave its certificates as they are.
pub async fn before_a_change(world: &World) {
    let is_staging =
        |one: &Manifest| one.kind().ends_with("Issuer") && mentions(&one.object["spec"]["acme"]["server"], "staging");
    if world.ground.cluster().is_ok_and(|cluster| cluster.objects.applied.iter().any(is_staging)) {
        refresh(world).await;
    }
}

/// Whether the hosts and the roots matter for the verdict on these.
pub fn needs_refresh<'a>(exchanges: impl IntoIterator<Item = &'a Exchange>) -> bool {
    exchanges.into_iter().any(|one| one.chain_pem.is_some() || !one.redirects.is_empty())
}

impl RealClient {
    pub fn judge(&self, client: &Client, exchange: Exchange, roots: Roots) -> Outcome {
        let is_public = roots == Roots::All && self.public_sites.contains(&site(client, &exchange.url));
        let answer = self.answer(&exchange, if is_public { Roots::Public } else { roots });
        let is_usual = || self.usual(client, &exchange.method, &exchange.url) == Some(&answer);
        Outcome { is_success: answer == Answer::Success || is_usual(), exchange, answer }
    }

    pub(super) fn forget_answers(&mut self) {
        self.usual.clear();
        self.public_sites.clear();
    }

    pub fn usual(&self, client: &Client, method: &str, url: &str) -> Option<&Answer> {
        self.usual.get(&(site(client, url), method.to_owned()))
    }

    /// Its answer must be one that [`Answer::may_be_usual`].
    pub fn set_usual(&mut self, client: &Client, Outcome { exchange, answer, .. }: &Outcome) {
        let site = site(client, &exchange.url);
        let has_tls = exchange.hops().any(|(_, chain)| chain.is_some());
        if has_tls && !matches!(self.answer(exchange, Roots::Public), Answer::RefusedCertificate(_)) {
            self.public_sites.insert(site.clone());
        }
        self.usual.entry((site, exchange.method.clone())).or_insert(answer.clone());
    }

    /// After a success, no denial is taken for the usual answer.
    pub fn note_success(&mut self, client: &Client, exchange: &Exchange) {
        if self.answer(exchange, Roots::Unverified) == Answer::Success {
            self.usual.entry((site(client, &exchange.url), exchange.method.clone())).or_insert(Answer::Success);
        }
    }

    pub fn answer(&self, exchange: &Exchange, roots: Roots) -> Answer {
        let first = host_of(&exchange.url);
        // A name without a dot, such as a pod's, is no login service.
        let is_foreign = |host: &str| host != first && host.contains('.') && !self.is_own(host);
        for (url, chain) in exchange.hops() {
            let host = host_of(url);
            if is_foreign(&host) {
                return Answer::redirect_to(url);
            }
            let verdict = chain.map(|chain| self.trust.verify(&host, chain, exchange.ended_ms, roots));
            if let Some(Err(cause)) = verdict {
                return Answer::RefusedCertificate(format!("{host}: {cause:#}"));
            }
        }
        if let Some(url) = exchange.unfollowed_redirect().filter(|url| is_foreign(&host_of(url))) {
            return Answer::redirect_to(&url);
        }
        if exchange.result.is_ok() && exchange.last_url().starts_with("https") && exchange.chain_pem.is_none() {
            return Answer::RefusedCertificate("it cannot be read".to_owned());
        }
        match exchange.result.as_ref().map(|response| response.status) {
            Ok(0) if exchange.echoed("code").is_some_and(|of_dns| of_dns != "No Error") => Answer::Failure,
            // A datagram's answer has the status 0, and a WebSocket's 101.
            Ok(0 | 101 | 200..300) => Answer::Success,
            Ok(status @ (401 | 403)) => Answer::Denied(status),
            _ => Answer::Failure,
        }
    }

    fn is_own(&self, host: &str) -> bool {
        // The request to an address that is not the lab's is never sent, and so fails.
        self.hosts.iter().any(|name| host_fits(name, host)) || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    }
}

impl Answer {
    fn redirect_to(url: &str) -> Self {
        Self::RedirectTo(url.split('?').next().unwrap_or(url).to_owned())
    }

    /// Whether a sound application may give it.
    pub fn may_be_usual(&self) -> bool {
        matches!(self, Self::Success | Self::Denied(_) | Self::RedirectTo(_))
    }
}

impl Outcome {
    /// Whether it got no answer, or a proxy's error in place of one.
    pub fn is_lost(&self) -> bool {
        self.answer == Answer::Failure
            && self.exchange.result.as_ref().map_or(true, |it| (502..=504).contains(&it.status))
    }

    /// Whether the request has succeeded. It is an error if a limit of lblab's own has kept it from seeing that.
    pub fn verdict(&self) -> anyhow::Result<bool> {
        let has_met_limit = self.exchange.result.as_ref().is_err_and(Failure::is_lblabs_limit);
        anyhow::ensure!(self.answer != Answer::Failure || !has_met_limit, "{self}, where a real client might succeed");
        Ok(self.is_success)
    }

    /// In a few words, without the body.
    pub fn summary(&self) -> String {
        match (&self.answer, &self.exchange.result) {
            (Answer::RefusedCertificate(cause), _) => format!("a refused certificate ({cause})"),
            (Answer::RedirectTo(url), _) => format!("a redirect to the other host {} ({url})", host_of(url)),
            (_, Ok(response)) => format!("status {}", response.status),
            (_, Err(failure)) => failure.to_string(),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.answer {
            Answer::RefusedCertificate(_) | Answer::RedirectTo(_) => f.write_str(&self.summary()),
            _ if self.exchange.redirects.is_empty() => write!(f, "{}", self.exchange),
            _ => write!(f, "{}, after a redirect to {}", self.exchange, self.exchange.last_url()),
        }
    }
}

/// `http://shop` and `http://shop:80/` are the same URL.
fn site(client: &Client, url: &str) -> (Client, String) {
    (client.clone(), Url::parse(url).map_or_else(|_| url.to_owned(), String::from))
}

fn host_of(url: &str) -> String {
    Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_lowercase)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::net::client::now_ms;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    /// Each hop is a URL and its server's chain.
    fn exchange(hops: &[(&str, Option<&str>)], status: u16) -> Exchange {
        let (urls, mut chains): (Vec<&str>, Vec<Option<&str>>) = hops.iter().copied().unzip();
        let last_chain = chains.pop();
        serde_json::from_value(json!({
            "url": urls[0], "redirects": urls[1..], "chain_pem": last_chain, "redirecting_chains": chains,
            "result": {"Ok": {"status": status, "headers": [], "body": ""}}, "started_ms": now_ms(), "ended_ms": now_ms(),
        }))
        .unwrap()
    }

    fn client() -> RealClient {
        RealClient { hosts: vec!["*.a.test".to_owned()], ..RealClient::default() }
    }

    #[test]
    fn every_hops_certificate_must_verify() {
        let [good, other] = [(); 2].map(|()| mint(Flaw::None, KeyType::Ecdsa, &["*.a.test".into()]).unwrap().chain_pem);
        let mut client = client();
        client.trust.supply(&good);
        let answer = |first: &str, second: &str| {
            let hops = [("https://www.a.test/", Some(first)), ("https://shop.a.test/", Some(second))];
            client.answer(&exchange(&hops, 200), Roots::All)
        };
        assert_eq!(answer(&good, &good), Answer::Success);
        assert!(matches!(answer(&other, &good), Answer::RefusedCertificate(cause) if cause.starts_with("www.a.test")));
        assert!(matches!(answer(&good, &other), Answer::RefusedCertificate(cause) if cause.starts_with("shop.a.test")));
    }

    #[test]
    fn a_name_servers_error_is_no_success() {
        for (code, wanted) in [("No Error", Answer::Success), ("Non-Existent Domain", Answer::Failure)] {
            let mut answer = exchange(&[("udp://names.a.test:53", None)], 0);
            answer.result.as_mut().unwrap().body = format!("code: {code}\nrecords: 0\n");
            assert_eq!(client().answer(&answer, Roots::All), wanted);
        }
    }

    #[test]
    fn a_denial_or_a_redirect_elsewhere_counts_only_for_the_client_that_usually_gets_it() {
        let url = "http://shop.a.test/";
        let answers = [
            exchange(&[(url, None)], 401),
            exchange(&[(url, None)], 403),
            exchange(&[(url, None), ("http://login.example.com/", None)], 200),
            exchange(&[(url, None), ("http://other.example.com/", None)], 200),
            exchange(&[(url, None), ("http://login.example.com/maintenance", None)], 200),
        ];
        for (index, usual) in answers.iter().enumerate() {
            let mut client = client();
            client.set_usual(&Client::Outside, &client.judge(&Client::Outside, usual.clone(), Roots::All));
            for (other, answer) in answers.iter().enumerate() {
                assert_eq!(client.judge(&Client::Outside, answer.clone(), Roots::All).is_success, other == index);
                let post = Exchange { method: "POST".to_owned(), ..answer.clone() };
                assert!(!client.judge(&Client::Outside, post, Roots::All).is_success);
                assert!(!client.judge(&Client::Pod, answer.clone(), Roots::All).is_success);
            }
        }
        assert_eq!(client().answer(&exchange(&[(url, None)], 302), Roots::All), Answer::Failure);
    }
}
