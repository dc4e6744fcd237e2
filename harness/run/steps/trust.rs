//! A client that trusts one root, and whether the served chain satisfies it.

use anyhow::{Context, Result, bail};
use time::OffsetDateTime;

use super::words::Pattern;
use super::{Step, Subject, certificates, chains, vault};
use crate::lab::topology::Library;
use crate::net::client::Exchange;
use crate::net::pki::{Certificate, Chain, trust};
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::{World, requests, steady};
use crate::support::wait::require;

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("the only trusted root is Vault's", trust_vault)
            .about(Subject::Vault)
            .starting(Subject::TrustedRoot)
            .on_cluster()
            .means(
                "From now on, clients trust only the root of the scenario's Vault issuer.",
                "Given the only trusted root is Vault's",
            ),
        Step::preparation("the only trusted root is the ca.crt of the certificate for {name}", trust_secret)
            .starting(Subject::TrustedRoot)
            .on_cluster()
            .means(
                "From now on, clients trust only the `ca.crt` that this certificate's Secret holds at this step.",
                r#"Given the only trusted root is the ca.crt of the certificate for "shop""#,
            ),
        Step::preparation("the only trusted root is in the file {string}", trust_file)
            .starting(Subject::TrustedRoot)
            .linted(read_file)
            .means(
                "Reads PEM or DER from `scenarios`.",
                r#"Given the only trusted root is in the file "roots/company.pem""#,
            ),
        Step::assertion("the served chain verifies against that root", verifies)
            .about(Subject::Request)
            .about(Subject::TrustedRoot)
            .on_balancer()
            .means(
                "Verifies the certificates of the request's handshake, and uses no others. The root must be \
                 self-signed, as OpenSSL demands, and within its own dates. The leaf must be for the request's \
                 host, and usable by a server.",
                "Then the served chain verifies against that root",
            ),
        Step::assertion("the served chain fails against that root with {pattern}", fails)
            .about(Subject::Request)
            .about(Subject::TrustedRoot)
            .on_balancer()
            .means(
                "A chain is served, and it does not verify. The pattern is looked for in the reason.",
                r#"Then the served chain fails against that root with "UnknownIssuer""#,
            ),
    ]
}

async fn trust_vault(world: &mut World, (): ()) -> Result<()> {
    let root = only(&Chain::parse(vault::of(world)?.root_pem.as_bytes())?)?;
    trust_only(world, root).await
}

async fn trust_secret(world: &mut World, name: String) -> Result<()> {
    let pem = certificates::ca_of(world, &name).await?;
    trust_only(world, only(&Chain::parse(&pem).context("its ca.crt cannot be read")?)?).await
}

async fn trust_file(world: &mut World, name: String) -> Result<()> {
    trust_only(world, read_file(&world.library, name)?).await
}

async fn trust_only(world: &World, root: Certificate) -> Result<()> {
    steady::judge_received(world).await;
    world.traffic.real_client.borrow_mut().trust.only_root = Some(root);
    Ok(())
}

fn read_file(library: &Library, name: String) -> Result<Certificate> {
    only(&chains::read_file(library, name)?)
}

fn only(bundle: &Chain) -> Result<Certificate> {
    let [root] = bundle.certificates() else {
        bail!("it holds {} certificates, and not one", bundle.certificates().len())
    };
    Ok(root.clone())
}

async fn verifies(world: &mut World, (): ()) -> Result<()> {
    expect(world, "verifies".to_owned(), |verdict| verdict).await
}

async fn fails(world: &mut World, cause: Pattern) -> Result<()> {
    let what = format!("fails with {cause}");
    let is_so = move |verdict: Result<()>| match verdict {
        Ok(()) => bail!("it verifies"),
        Err(found) => require!(cause.is_in(&found.to_string()), "{found}"),
    };
    expect(world, what, is_so).await
}

async fn expect(world: &mut World, what: String, is_so: impl Fn(Result<()>) -> Result<()> + 'static) -> Result<()> {
    let root =
        world.traffic.real_client.borrow().trust.only_root.clone().context("no step has said which root is trusted")?;
    let what = format!("a chain that {what} against {}", root.subject);
    let meets = move |exchange: &Exchange| {
        let pem = exchange.chain_pem.as_ref().with_context(|| format!("no certificate, and {exchange}"))?;
        let (chain, url) = (Chain::parse(pem.as_bytes())?, exchange.last_url().parse::<http::Uri>()?);
        is_so(trust::verify(&chain, url.host().unwrap_or_default(), &[&root], OffsetDateTime::now_utc()))
    };
    requests::expect(world, Needs::Connection, what, meets).await.map(drop)
}
