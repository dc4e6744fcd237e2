//! Certificate chains: mint or read one, serve it, judge it.

use anyhow::{Context, Result};
use time::OffsetDateTime;

use super::{Args, Step, certificates};
use crate::input::read_limited;
use crate::lab::machines::{self, HTTPS_PORT};
use crate::pki::mint::{Identity, mint, reissue};
use crate::pki::{Chain, Profile, Rejection, judge};
use crate::scenario::World;
use crate::scenario::undo::{API_SERVER_CERTIFICATE, Undo};
use crate::topology::Library;
use crate::wait::require;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("a chain( of [RSA|ECDSA|Ed25519] keys) with the flaw {flaw}", async |world, args| {
            let key_type = if args.has(0) { args.text(0) } else { "ECDSA" };
            world.chain = Some(mint(args.text(1).parse()?, key_type.parse()?, &[world.variables().host("server")])?);
            Ok(())
        })
        .means(
            "Mints a leaf, an intermediate and a root. The flaw `none` gives a sound chain.",
            r#"Given a chain with the flaw "skid-equals-akid""#,
        ),
        Step::new("the chain in the file {string}", async |world, args| {
            world.chain =
                Some(Identity { chain_pem: from_file(args, &world.setting.library)?.to_pem(), key_pem: String::new() });
            Ok(())
        })
        .linted(|args, library| from_file(args, library).map(drop))
        .means("Reads PEM or DER from `scenarios`.", r#"Given the chain in the file "chains/shop.pem""#),
        Step::new(
            "the chain issued for {name}( followed by the current certificate of {name})",
            async |world, args| {
                let mut identity = certificates::identity(world.cluster()?, args.text(0)).await?;
                if args.has(1) {
                    let issuer = certificates::identity(world.cluster()?, args.text(1)).await?;
                    let (leaf, issuer) =
                        (Chain::parse(identity.chain_pem.as_bytes())?, Chain::parse(issuer.chain_pem.as_bytes())?);
                    identity.chain_pem = Chain::from_der([&leaf.leaf().der[..], &issuer.leaf().der[..]])?.to_pem();
                }
                world.chain = Some(identity);
                Ok(())
            },
        )
        .on_cluster()
        .means(
            "Reads a Certificate's Secret; or pairs its leaf with the CA as that is now, as a client would.",
            r#"Given the chain issued for "shop""#,
        ),
        Step::new("I take the chain that was served", async |world, _| {
            let exchange = world
                .expect("a TLS handshake".to_owned(), |exchange| require!(exchange.chain_pem.is_some(), "{exchange}"))
                .await?;
            world.chain = exchange.chain_pem.map(|chain_pem| Identity { chain_pem, key_pem: String::new() });
            Ok(())
        })
        .on_balancer()
        .means("Takes it from a handshake of the request.", "When I take the chain that was served"),
        Step::new("the [azure|strict] profile accepts the chain", async |world, args| {
            let rejections = rejections(world, args)?;
            require!(rejections.is_empty(), "expected: the chain is accepted\nlast seen: {}", describe(&rejections))
        })
        .means("The same rules as `lblab inspect`.", "Then the strict profile accepts the chain"),
        Step::new("the [azure|strict] profile rejects the chain for {rule}( with {pattern})", async |world, args| {
            let (rejections, wording) = (rejections(world, args)?, args.has(2).then(|| args.pattern(2)).transpose()?);
            let is_it = |rejection: &Rejection| {
                rejection.rule.to_string() == args.text(1)
                    && wording.as_ref().is_none_or(|wording| wording.is_in(&rejection.cause))
            };
            require!(
                rejections.iter().any(is_it),
                "expected: a rejection for {} {}\nlast seen: {}",
                args.text(1),
                args.text(2),
                describe(&rejections)
            )
        })
        .means(
            "The pattern is looked for in the rejection's cause.",
            r#"Then the azure profile rejects the chain for "skid-equals-akid""#,
        ),
        Step::new("the backend {label} serves the chain", async |world, args| {
            world.loopback.backend(args.text(0))?.serve_chain(servable(world)?)
        })
        .needs(super::Needs::Loopback)
        .means("From now on it speaks TLS.", r#"And the backend "a" serves the chain"#),
        Step::new("the machine {label} serves the chain", async |world, args| {
            let (cluster, identity) = (world.cluster()?, servable(world)?);
            machines::serve_chain(&cluster.container(args.text(0)), identity).await?;
            cluster
                .until_served(
                    &format!("https://{}:{HTTPS_PORT}/", cluster.variables.host(args.text(0))),
                    &identity.chain_pem,
                )
                .await
        })
        .on_cluster()
        .means(
            "Rotates the certificate of an `https-server` machine, and waits until it is served.",
            r#"And the machine "a" serves the chain"#,
        ),
        Step::new("the API server serves a leaf whose SKID [equals its AKID|is its own]", reissue_api_server)
            .on_cluster()
            .disruptive()
            .means(
                "Signs kube-apiserver's serving key anew with the cluster's CA, until the scenario ends.",
                "When the API server serves a leaf whose SKID equals its AKID",
            ),
    ]
}

async fn reissue_api_server(world: &mut World, args: &Args) -> Result<()> {
    let cluster = world.cluster_mut()?;
    let lab = cluster.lab.clone();
    let read = async |path: &str| lab.on_node("control-plane", &["cat", path]).await;
    let (current, key) = (read(API_SERVER_CERTIFICATE).await?, read("/etc/kubernetes/pki/apiserver.key").await?);
    let ca = Identity {
        chain_pem: read("/etc/kubernetes/pki/ca.crt").await?,
        key_pem: read("/etc/kubernetes/pki/ca.key").await?,
    };
    let skid = Chain::parse(ca.chain_pem.as_bytes())?.leaf().skid.clone().filter(|_| args.text(0) == "equals its AKID");
    let leaf = reissue(Chain::parse(current.as_bytes())?.leaf(), &key, &ca, skid)?;
    cluster.will_undo(Undo::ApiServerCertificate(current))?;
    cluster.serve_from_api_server(&leaf).await
}

fn from_file(args: &Args, library: &Library) -> Result<Chain> {
    let path = library.file(args.text(0)).map_err(anyhow::Error::msg)?;
    Chain::parse(&read_limited(&path, 1)?).with_context(|| path.display().to_string())
}

fn chain(world: &World) -> Result<&Identity> {
    world.chain.as_ref().context("no step has minted or read a chain yet")
}

fn servable(world: &World) -> Result<&Identity> {
    Some(chain(world)?)
        .filter(|identity| !identity.key_pem.is_empty())
        .context("this chain was read without its key, so it cannot be served")
}

fn rejections(world: &World, args: &Args) -> Result<Vec<Rejection>> {
    let profile = if args.text(0) == "azure" { Profile::Azure } else { Profile::Strict };
    Ok(judge(&Chain::parse(chain(world)?.chain_pem.as_bytes())?, profile, OffsetDateTime::now_utc()))
}

fn describe(rejections: &[Rejection]) -> String {
    if rejections.is_empty() {
        "it is accepted".to_owned()
    } else {
        rejections.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n  ")
    }
}
