//! `lblab probe` and `lblab inspect`: the lab's prober and certificate rules, without a lab.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use http::Uri;
use serde_json::json;
use time::OffsetDateTime;

use super::exit::{Exit, Format};
use crate::cloud::probe::{self, ProbeResult, Verdict};
use crate::net::pki::{Chain, Profile, judge, unchecked_signatures};
use crate::net::proxy_protocol::Preamble;
use crate::provider::Provider;
use crate::provider::plan::{self, ProbeTls};
use crate::support::{Problem, read_limited};

#[derive(clap::Args)]
pub struct Probe {
    /// What to probe: https://HOST:PORT/PATH, http://… or tcp://HOST:PORT
    url: Uri,
    /// The provider whose probe to send. `strict` is Azure's probe with stricter rules for certificates
    #[arg(long = "as", value_name = "PROVIDER", default_value = "azure")]
    prober: String,
    /// Send a PROXY header of this version first
    #[arg(long, value_parser = ["v1", "v2"])]
    proxy: Option<String>,
    /// How long to wait for an answer. Default: the provider's timeout
    #[arg(long, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Inspect {
    /// A PEM or DER file with the leaf certificate first. Pass - for standard input
    #[arg(value_name = "CHAIN")]
    path: PathBuf,
    /// The rules to check the chain against
    #[arg(long = "as", value_enum, default_value_t = Profile::Azure)]
    profile: Profile,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

impl Probe {
    pub async fn run(self) -> Result<Exit> {
        let (probe, port) = self.plan()?;
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let found =
            tokio::time::timeout(probe.timeout, tokio::net::lookup_host((host, port))).await.ok().and_then(Result::ok);
        // The balancers probe over IPv4 where they can.
        let verdict = match found.and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6)) {
            Some(address) => probe::send(&probe, address).await,
            None => Verdict::new(ProbeResult::Failed, format!("{host} has no address")),
        };
        let is_healthy = verdict.outcome == ProbeResult::Passed;
        let text = format!("{}: {}", if is_healthy { "healthy" } else { "unhealthy" }, verdict.reason);
        let Verdict { outcome, reason, status, rejections, .. } = verdict;
        let json = json!({"url": self.url.to_string(), "as": self.prober, "healthy": is_healthy, "outcome": outcome, "reason": reason, "status": status, "rejections": rejections});
        self.format.print(text, &json).map(|()| Exit::passed_if(is_healthy))
    }

    fn plan(&self) -> Result<(plan::Probe, u16), Problem> {
        let (scheme, is_strict) = (self.url.scheme_str(), self.prober == "strict");
        let port = match (scheme, self.url.port_u16()) {
            (Some("http" | "https" | "tcp"), Some(port)) => port,
            _ if self.url.authority().is_some_and(|authority| authority.as_str() != authority.host())
                && scheme.is_some() =>
            {
                0
            }
            (Some("http"), None) => 80,
            (Some("https"), None) => 443,
            _ => 0,
        };
        if port == 0 {
            return Err(Problem::new(
                &self.url,
                "write https://HOST:PORT/PATH, http://HOST:PORT/PATH or tcp://HOST:PORT",
            ));
        }
        let provider = Provider::from_str(if is_strict { "azure" } else { &self.prober }, false).ok();
        let probe = provider.and_then(|provider| {
            provider.http_probe(self.url.path_and_query().map_or("/", |path| path.as_str()), scheme == Some("https"))
        });
        let mut probe = probe.ok_or_else(|| {
            Problem::new(
                "--as",
                format!("`{}` is neither `strict` nor a provider that sends health probes", self.prober),
            )
        })?;
        probe.http = probe.http.filter(|_| scheme != Some("tcp"));
        if let Some(tls) = probe.http.as_mut().and_then(|http| http.tls.as_mut()).filter(|_| is_strict) {
            *tls = ProbeTls::Judged(Profile::Strict);
        }
        probe.timeout = self.timeout.unwrap_or(probe.timeout);
        probe.preamble = self
            .proxy
            .as_ref()
            .map_or(Preamble::Omit, |version| if version == "v1" { Preamble::V1 } else { Preamble::PLAIN_V2 });
        Ok((probe, port))
    }
}

impl Inspect {
    pub fn run(self) -> Result<Exit> {
        let chain =
            Chain::parse(&read_limited(&self.path, 1)?).map_err(|cause| Problem::new(self.path.display(), cause))?;
        let rejections = judge(&chain, self.profile, OffsetDateTime::now_utc());
        let mut text = String::new();
        for (index, certificate) in chain.certificates().iter().enumerate() {
            let [skid, akid] = [&certificate.skid, &certificate.akid]
                .map(|id| id.as_ref().map_or("none".to_owned(), ToString::to_string));
            let (subject, issuer) = (certificate.subject.escape_debug(), certificate.issuer.escape_debug());
            text += &format!(
                "certificate {}: {subject}\n  issuer: {issuer}\n  SKID: {skid}\n  AKID: {akid}\n  signature: {}\n",
                index + 1,
                certificate.signature_algorithm
            );
        }
        text.extend(rejections.iter().map(|rejection| format!("rejected: {rejection}\n")));
        let unchecked = unchecked_signatures(&chain, self.profile);
        text.extend(unchecked.iter().map(|signature| format!("not checked: {}\n", signature.escape_debug())));
        let exit = match (&rejections[..], &unchecked[..]) {
            ([], []) => Exit::Passed,
            ([], _) => Exit::NothingSelected,
            _ => Exit::Failed,
        };
        if exit == Exit::Passed {
            text += beyond_the_rules(&chain, self.profile);
            text += "accepted";
        }
        let json = json!({"as": self.profile, "accepted": exit == Exit::Passed, "certificates": chain.certificates(), "rejections": rejections, "unchecked": unchecked});
        self.format.print(text, &json).map(|()| exit)
    }
}

/// The signatures that an accepted chain may have wrong, as a line.
fn beyond_the_rules(chain: &Chain, profile: Profile) -> &'static str {
    match profile {
        Profile::Azure => "note: Azure's probe verifies no signature. To verify signatures, pass --as strict\n",
        Profile::Strict if chain.certificates().last().is_some_and(|last| last.is_self_signed()) => "",
        Profile::Strict => {
            "note: the last certificate's issuer is not in the file, so that signature is not verified\n"
        }
    }
}
