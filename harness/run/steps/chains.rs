//! Certificate chains: mint or read one, serve it, judge it.

use std::fmt;

use anyhow::{Context, Result, ensure};
use time::OffsetDateTime;

use super::typed::choice;
use super::words::Pattern;
use super::{Needs, Step, Subject, certificates};
use crate::lab::machines::{self, HTTPS_PORT};
use crate::lab::topology::{Library, Program};
use crate::net::client::Exchange;
use crate::net::pki::mint::{Flaw, Identity, KeyType, mint, reissue};
use crate::net::pki::{Chain, Profile, Rejection, judge, unchecked_signatures};
use crate::run::scenario::evidence::CurrentChain;
use crate::run::scenario::undo::{API_SERVER_CERTIFICATE, Undo, serve_from_api_server};
use crate::run::scenario::{World, requests, traffic};
use crate::support::read_limited;
use crate::support::wait::{at_once, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("a chain( of [RSA|ECDSA|Ed25519] keys) with the flaw {flaw}", minted)
            .starting(Subject::Chain)
            .means(
                "Mints a leaf, an intermediate and a root. The flaw `none` gives a sound chain.",
                r#"Given a chain with the flaw "skid-equals-akid""#,
            ),
        Step::preparation("the chain in the file {string}", from_file)
            .starting(Subject::Chain)
            .linted(read_file)
            .means("Reads PEM or DER from `scenarios`.", r#"Given the chain in the file "chains/shop.pem""#),
        Step::preparation("the chain issued for {name}( followed by the current certificate of {name})", issued)
            .starting(Subject::Chain)
            .on_cluster()
            .means(
                "Reads the chain from a Certificate's Secret. With `followed by`, the step pairs that leaf with the \
                 CA's present certificate, as a client would.",
                r#"Given the chain issued for "shop""#,
            ),
        Step::preparation("I take the chain that was served", take_served)
            .about(Subject::Request)
            .starting(Subject::Chain)
            .on_balancer()
            .means("Takes the chain from a TLS handshake of the request.", "When I take the chain that was served"),
        Step::assertion("the [azure|strict] profile accepts the chain", accepts).about(Subject::Chain).means(
            "A profile is a set of rules for a chain. These are the rules of `lblab inspect`. A signature that \
                 cannot be checked fails the step.",
            "Then the strict profile accepts the chain",
        ),
        Step::assertion("the [azure|strict] profile rejects the chain for {rule}( with {pattern})", rejects)
            .about(Subject::Chain)
            .means(
                "The pattern is looked for in the rejection's cause.",
                r#"Then the azure profile rejects the chain for "skid-equals-akid""#,
            ),
        Step::change("the backend {label} serves the chain", serve_from_backend)
            .about(Subject::Chain)
            .needs(Needs::Loopback)
            .means("From now on, the backend speaks TLS with this chain.", r#"And the backend "a" serves the chain"#),
        Step::change("the machine {label} serves the chain", serve_from_machine)
            .about(Subject::Chain)
            .on_cluster()
            .means(
                "Rotates the certificate of an `https-server` machine, and waits until it is served.",
                r#"And the machine "a" serves the chain"#,
            ),
        Step::change("the API server serves a leaf whose SKID [equals its AKID|is its own]", reissue_api_server)
            .on_cluster()
            .disruptive()
            .means(
                "Signs kube-apiserver's serving key anew with the cluster's CA, until the scenario ends.",
                "When the API server serves a leaf whose SKID equals its AKID",
            ),
    ]
}

choice!(ProfileName { Azure = "azure", Strict = "strict" });
choice!(Skid { EqualsAkid = "equals its AKID", Own = "is its own" });

async fn minted(world: &mut World, (key_type, flaw): (Option<KeyType>, Flaw)) -> Result<()> {
    let identity = mint(
        flaw,
        key_type.unwrap_or(KeyType::Ecdsa),
        &["server", "*"].map(|name| world.ground.variables().host(name)),
    )?;
    world.traffic.real_client.borrow_mut().trust.supply(&identity.chain_pem);
    set_chain(world, identity.chain_pem, Some(identity.key_pem));
    Ok(())
}

async fn from_file(world: &mut World, name: String) -> Result<()> {
    let chain_pem = read_file(&world.library, name)?.to_pem();
    set_chain(world, chain_pem, None);
    Ok(())
}

pub(super) fn read_file(library: &Library, name: String) -> Result<Chain> {
    let path = library.file(&name).map_err(anyhow::Error::msg)?;
    Chain::parse(&read_limited(&path, 1)?).with_context(|| path.display().to_string())
}

async fn issued(world: &mut World, (name, issuer): (String, Option<String>)) -> Result<()> {
    let mut identity = certificates::identity(world, &name).await?;
    if let Some(issuer) = issuer {
        let issuer = certificates::identity(world, &issuer).await?;
        let (leaf, issuer) = (Chain::parse(identity.chain_pem.as_bytes())?, Chain::parse(issuer.chain_pem.as_bytes())?);
        identity.chain_pem = Chain::from_der([&leaf.leaf().der[..], &issuer.leaf().der[..]])?.to_pem();
    }
    set_chain(world, identity.chain_pem, Some(identity.key_pem));
    Ok(())
}

async fn take_served(world: &mut World, (): ()) -> Result<()> {
    let has_chain = |exchange: &Exchange| require!(exchange.chain_pem.is_some(), "{exchange}");
    let exchange = requests::expect(world, traffic::Needs::Connection, "a TLS handshake".to_owned(), has_chain).await?;
    set_chain(world, exchange.chain_pem.context("it was just seen")?, None);
    Ok(())
}

async fn accepts(world: &mut World, profile: ProfileName) -> Result<()> {
    let verdict = Verdict::of(world, profile)?;
    at_once("the chain is accepted", require!(verdict.is_accepted(), "{verdict}"))
}

async fn rejects(world: &mut World, (profile, rule, wording): (ProfileName, String, Option<Pattern>)) -> Result<()> {
    let verdict = Verdict::of(world, profile)?;
    let is_it = |rejection: &Rejection| {
        rejection.rule.to_string() == rule && wording.as_ref().is_none_or(|wording| wording.is_in(&rejection.cause))
    };
    let with = wording.as_ref().map(|wording| format!(" with {wording}")).unwrap_or_default();
    at_once(&format!("a rejection for {rule}{with}"), require!(verdict.rejections.iter().any(is_it), "{verdict}"))
}

async fn serve_from_backend(world: &mut World, name: String) -> Result<()> {
    world.ground.loopback()?.backend(&name)?.serve_chain(&servable(world)?)
}

async fn serve_from_machine(world: &mut World, name: String) -> Result<()> {
    let (cluster, identity) = (world.ground.cluster()?, servable(world)?);
    let container = cluster.machines.container(&name)?;
    ensure!(
        world.ground.topology()?.machines[&name].runs == Program::HttpsServer,
        "only an https-server can be given a chain"
    );
    machines::serve_chain(container, &identity).await?;
    let url = format!("https://{}:{HTTPS_PORT}/", cluster.variables.host(&name));
    cluster.lab().agent.wait_for_chain(&url, &identity.chain_pem, world.change_timeout).await
}

async fn reissue_api_server(world: &mut World, skid: Skid) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let lab = cluster.lab().clone();
    let read = async |path: &str| lab.nodes.exec("control-plane", &["cat", path]).await;
    let (current, key) = (read(API_SERVER_CERTIFICATE).await?, read("/etc/kubernetes/pki/apiserver.key").await?);
    let ca = Identity {
        chain_pem: read("/etc/kubernetes/pki/ca.crt").await?,
        key_pem: read("/etc/kubernetes/pki/ca.key").await?,
    };
    let skid = Chain::parse(ca.chain_pem.as_bytes())?.leaf().skid.clone().filter(|_| skid == Skid::EqualsAkid);
    let leaf = reissue(Chain::parse(current.as_bytes())?.leaf(), &key, &ca, skid)?;
    cluster.tenant.will_undo(Undo::ApiServerCertificate(current))?;
    serve_from_api_server(&lab, &leaf, cluster.tenant.timeout).await
}

fn set_chain(world: &mut World, pem: String, key_pem: Option<String>) {
    *world.state() = Some(CurrentChain { pem, key_pem });
}

fn chain(world: &World) -> Result<&CurrentChain> {
    CurrentChain::of(world).context("no step has minted or read a chain yet")
}

fn servable(world: &World) -> Result<Identity> {
    let CurrentChain { pem, key_pem } = chain(world)?;
    let key_pem = key_pem.clone().context("this chain was read without its key, so it cannot be served")?;
    Ok(Identity { chain_pem: pem.clone(), key_pem })
}

struct Verdict {
    rejections: Vec<Rejection>,
    unchecked: Vec<String>,
}

impl Verdict {
    fn of(world: &World, profile: ProfileName) -> Result<Self> {
        let profile = if profile == ProfileName::Azure { Profile::Azure } else { Profile::Strict };
        let chain = Chain::parse(chain(world)?.pem.as_bytes())?;
        let rejections = judge(&chain, profile, OffsetDateTime::now_utc());
        Ok(Self { rejections, unchecked: unchecked_signatures(&chain, profile) })
    }

    fn is_accepted(&self) -> bool {
        self.rejections.is_empty() && self.unchecked.is_empty()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unchecked = self.unchecked.iter().map(|signature| format!("not checked: {signature}"));
        let lines: Vec<String> = self.rejections.iter().map(ToString::to_string).chain(unchecked).collect();
        f.write_str(&if self.is_accepted() { "it is accepted".to_owned() } else { lines.join("\n  ") })
    }
}
