//! A real Vault, and what its own audit log says was done.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, json};

use super::issuers::{issuer, secret};
use super::timing::Negation;
use super::typed::{Table, choice};
use super::{Step, Subject};
use crate::lab::add_ons::vault::{Audited, SIGNING_PATH, Settings, Vault};
use crate::run::scenario::World;
use crate::support::wait::{QUIET, at_once, eventually, hopeless, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("a Vault issuer {label}( with the settings:)", start)
            .starting(Subject::Vault)
            .on_cluster()
            .linted(|_, (_, table): (String, Table)| settings(table))
            .means(
                "Starts a Vault for this scenario, with PKI, AppRole and TLS, and an Issuer with its `caBundle`. \
             Settings: `maxTtl`, `tokenTtl`, `backdate`, `policyPath`, and `signer`, which is `root`, `intermediate \
             with the root` or `intermediate without the root`: whether the signing mount was given the root too.",
                "Given a Vault issuer \"vault\" with the settings:\n  | maxTtl | 45s |",
            ),
        Step::assertion(
            "Vault has signed exactly {int} certificate(s), and no more( for {duration})",
            certificates_signed,
        )
        .negating(Negation::Presence)
        .about(Subject::Vault)
        .on_cluster()
        .means(
            "Waits until Vault's audit log has that many signings. The count must then stay for 3 s or the \
                 duration.",
            "Then Vault has signed exactly 1 certificate, and no more for 10s",
        ),
        Step::assertion(
            "Vault has signed exactly {int} distinct request(s), and no more( for {duration})",
            requests_signed,
        )
        .negating(Negation::Presence)
        .about(Subject::Vault)
        .on_cluster()
        .means(
            "Counts the signings in Vault's audit log, where a request that was sent twice counts once. \
                 cert-manager may send a request twice after a retry.",
            "Then Vault has signed exactly 2 distinct requests, and no more for 5s",
        ),
        Step::assertion("Vault has seen at most {int} login(s)", logins).about(Subject::Vault).on_cluster().means(
            "Vault must have seen at least one login. The count must stay within the limit for 3 s.",
            "Then Vault has seen at most 6 logins",
        ),
        Step::assertion("Vault's last signing used a login made after the first token had expired", fresh_login)
            .about(Subject::Vault)
            .on_cluster()
            .means(
                "Compares the tokens of the first and the last signing.",
                "Then Vault's last signing used a login made after the first token had expired",
            ),
        Step::change("Vault is [stopped|restored]", switch).about(Subject::Vault).on_cluster().means(
            "Stops Vault's process. Restoring starts and unseals Vault, with its data.",
            "When Vault is stopped",
        ),
    ]
}

choice!(VaultChange { Stopped = "stopped", Restored = "restored" });

#[derive(Default)]
struct OwnVault(Option<Vault>);

pub(super) fn of(world: &World) -> Result<&Vault> {
    world.existing_state::<OwnVault>().and_then(|own| own.0.as_ref()).ok_or_else(|| hopeless(NO_VAULT))
}

async fn start(world: &mut World, (name, table): (String, Table)) -> Result<()> {
    ensure!(world.state::<OwnVault>().0.is_none(), "a scenario has one Vault");
    let cluster = world.ground.cluster_mut()?;
    let (container, host, tenant) =
        (cluster.tenant.new_container("vault")?, cluster.variables.host("vault"), &cluster.tenant);
    let vault =
        Vault::start(tenant.lab.outside.clone(), tenant.namespace(), container, host, settings(table)?, tenant.timeout)
            .await?;
    let role = json!({"path": "approle", "roleId": vault.role_id, "secretRef": {"name": "approle", "key": "secretId"}});
    let spec = json!({"vault": {
        "server": vault.url, "path": SIGNING_PATH, "caBundle": BASE64_STANDARD.encode(&vault.ca_pem),
        "auth": {"appRole": role},
    }});
    cluster.apply(vec![secret("approle", json!({"secretId": vault.secret_id}))]).await?;
    world.traffic.real_client.borrow_mut().trust.supply(&vault.root_pem);
    world.state::<OwnVault>().0 = Some(vault);
    issuer(world, &name, spec).await
}

fn settings(Table(rows): Table) -> Result<Settings> {
    let fields: Map<_, _> = rows.into_iter().map(|(name, value)| (name, value.into())).collect();
    Ok(serde_json::from_value(fields.into())?)
}

async fn switch(world: &mut World, change: VaultChange) -> Result<()> {
    let vault = world.state::<OwnVault>().0.as_mut().context(NO_VAULT)?;
    match change {
        VaultChange::Stopped => vault.stop().await,
        VaultChange::Restored => vault.restore().await,
    }
}

async fn certificates_signed(world: &mut World, (wanted, window): (usize, Option<Duration>)) -> Result<()> {
    signs_exactly(world, wanted, window, <[Audited]>::len).await
}

async fn requests_signed(world: &mut World, (wanted, window): (usize, Option<Duration>)) -> Result<()> {
    let distinct = |signings: &[Audited]| signings.iter().map(|signing| &signing.csr).collect::<HashSet<_>>().len();
    signs_exactly(world, wanted, window, distinct).await
}

async fn signs_exactly(
    world: &World,
    wanted: usize,
    window: Option<Duration>,
    count: fn(&[Audited]) -> usize,
) -> Result<()> {
    let what = format!("Vault has signed exactly {wanted}");
    let signed = async || anyhow::Ok(count(&successes(world, SIGNING_PATH).await?));
    let has_enough = async || signed().await.and_then(|signed| require!(signed >= wanted, "{signed}"));
    eventually(&what, world.timeout, has_enough).await?;
    let has_no_more = async || signed().await.and_then(|signed| require!(signed == wanted, "it has signed {signed}"));
    throughout(&what, window.unwrap_or(QUIET), has_no_more).await
}

async fn logins(world: &mut World, most: usize) -> Result<()> {
    let look = async || {
        let logins = successes(world, LOGIN_PATH).await?.len();
        require!((1..=most).contains(&logins), "{logins}")
    };
    throughout(&format!("1 to {most} logins"), QUIET, look).await
}

async fn fresh_login(world: &mut World, (): ()) -> Result<()> {
    let (logins, signings) = (successes(world, LOGIN_PATH).await?, successes(world, SIGNING_PATH).await?);
    let login_of = |signing: Option<&Audited>| {
        logins.iter().find(|login| Some(&login.accessor) == signing.map(|signing| &signing.accessor))
    };
    let (first, last) =
        login_of(signings.first()).zip(login_of(signings.last())).context("Vault has signed nothing")?;
    let (apart, life) = (last.at - first.at, first.token_life);
    at_once(
        &format!("a login after the first token's {life:?}"),
        require!(!life.is_zero() && apart >= life, "one {apart:.1} after the first"),
    )
}

async fn successes(world: &World, path: &str) -> Result<Vec<Audited>> {
    let mut log = of(world)?.audit_log().await?;
    log.retain(|entry| entry.path == path && entry.error.is_empty());
    Ok(log)
}

const LOGIN_PATH: &str = "auth/approle/login";
const NO_VAULT: &str = "no step has made a Vault issuer";
