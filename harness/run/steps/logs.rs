//! Lines that programs have logged since the scenario began.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Step;
use super::subjects::query;
use super::timing::Negation;
use super::typed::choice;
use super::words::{ObjectWords, Pattern};
use crate::lab::add_ons::cert_manager;
use crate::lab::logs::without_colours;
use crate::objects::reference::{Query, Reference};
use crate::run::scenario::desired::is_service_of;
use crate::run::scenario::logs::{About, PodLog};
use crate::run::scenario::{World, settle};
use crate::support::wait::{QUIET, eventually, hopeless, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion(
            "[the ingress|cert-manager|the API server] [logs|does not log] {pattern}( for {duration})",
            of_program,
        )
        .negating(Negation::Event)
        .on_cluster()
        .linted(|_, (_, verb, wanted, window): (Program, Verb, Pattern, Option<Duration>)| {
            Claim::new(verb, wanted, window)
        })
        .means(
            "`logs` waits for a line with the pattern. `does not log` needs a log with no such line, from the \
                 start of the scenario until 3 s or the duration after this step. cert-manager and the API server \
                 log for every scenario. So a line of theirs must name this scenario's namespace or objects, unless \
                 the scenario is `@serial`. Colour codes are left out.",
            r#"Then the ingress logs "broken header""#,
        ),
        Step::assertion("{object} [logs|does not log] {pattern}( for {duration})", of_object)
            .negating(Negation::Event)
            .on_cluster()
            .linted(|_, (_, verb, wanted, window): (ObjectWords, Verb, Pattern, Option<Duration>)| {
                Claim::new(verb, wanted, window)
            })
            .means(
                "Reads the log of a pod, or of the pods of a workload or a Service. Every container and every \
                 restart counts, and so do pods that have been replaced.",
                r#"Then the Deployment "echo" does not log "error" for 2s"#,
            ),
        Step::assertion("the [machine|backend] {label} [logs|does not log] {pattern}( for {duration})", of_host)
            .negating(Negation::Event)
            .on_balancer()
            .linted(|_, (_, _, verb, wanted, window): (Host, String, Verb, Pattern, Option<Duration>)| {
                Claim::new(verb, wanted, window)
            })
            .means(
                "Reads the log of a machine of the topology, or of a backend on loopback.",
                r#"Then the machine "a" logs /TLS handshake error.*EOF/"#,
            ),
    ]
}

choice!(Program { Ingress = "the ingress", CertManager = "cert-manager", ApiServer = "the API server" });
choice!(Host { Machine = "machine", Backend = "backend" });
choice!(Verb { Logs = "logs", DoesNotLog = "does not log" });

enum Claim {
    Logs(Pattern),
    DoesNotLog(Pattern, Duration),
}

/// What a log has shown so far.
#[derive(Default)]
struct Reading {
    lines: usize,
    last: String,
    /// The first line with the pattern that is about this scenario, and the first that is about none.
    own_match: Option<String>,
    unowned_match: Option<String>,
}

async fn of_program(
    world: &mut World,
    (program, verb, wanted, window): (Program, Verb, Pattern, Option<Duration>),
) -> Result<()> {
    let cluster = world.ground.cluster()?;
    let at = match program {
        Program::CertManager => cert_manager::controller(),
        Program::ApiServer => Reference::new(
            "Pod",
            "kube-system",
            &format!("kube-apiserver-{}", cluster.lab().containers.name_of("control-plane")),
        ),
        Program::Ingress => ingress(world).await?,
    };
    of_pods(world, &program.to_string(), (&at).into(), Claim::new(verb, wanted, window)?).await
}

/// Its Service, or on baremetal its Deployment.
async fn ingress(world: &World) -> Result<Reference> {
    let (cluster, ingress) = (world.ground.cluster()?, world.ground.topology()?.ingress.as_ref());
    let ingress = ingress.context("the topology has no ingress")?;
    let applied = || cluster.objects.applied.iter();
    let service = applied().find(|one| is_service_of(ingress, one, &cluster.variables));
    if let Some(found) = service.or(applied().find(|one| one.kind() == "Deployment" && one.name() == ingress.name)) {
        return Ok(Reference::to(&found.object));
    }
    settle::for_ingress(world).await?;
    let (namespace, balancer) = world.ground.balancer(None).await.context("the ingress is gone")?;
    Ok(Reference::new("Service", &namespace, &balancer.name))
}

async fn of_object(
    world: &mut World,
    (object, verb, wanted, window): (ObjectWords, Verb, Pattern, Option<Duration>),
) -> Result<()> {
    let query = query(world, &object).await?;
    of_pods(world, &object.to_string(), query, Claim::new(verb, wanted, window)?).await
}

async fn of_pods(world: &World, who: &str, query: Query, claim: Claim) -> Result<()> {
    let (mut log, mut reading) = (PodLog::new(world.ground.cluster()?, query)?, Reading::default());
    let what = claim.describe(who);
    let Claim::DoesNotLog(_, window) = claim else {
        let look = async || {
            log.read(|line, about| reading.take(&claim, line, about)).await?;
            reading.judge(&claim)
        };
        return eventually(&what, world.timeout, look).await;
    };
    settle::caught_up(world).await?;
    let has_started = async || {
        log.read(|line, about| reading.take(&claim, line, about)).await?;
        reading.judge(&claim).map_err(hopeless)?;
        log.ensure_started()
    };
    eventually(&what, world.timeout, has_started).await?;
    let is_silent = async || {
        log.read(|line, about| reading.take(&claim, line, about)).await?;
        reading.judge(&claim)?;
        log.ensure_whole()
    };
    throughout(&what, window, is_silent).await
}

async fn of_host(world: &mut World, args: (Host, String, Verb, Pattern, Option<Duration>)) -> Result<()> {
    let (host, name, verb, wanted, window) = args;
    let claim = Claim::new(verb, wanted, window)?;
    let look = async || {
        let log = match host {
            Host::Backend => world.ground.loopback()?.backend(&name)?.log()?,
            Host::Machine => world.ground.cluster()?.machines.log(&name).await?,
        };
        let mut reading = Reading::default();
        without_colours(&log).lines().for_each(|line| reading.take(&claim, line, About::ThisScenario));
        reading.judge(&claim)
    };
    let what = claim.describe(&format!("the {host} \"{name}\""));
    match claim {
        Claim::Logs(_) => eventually(&what, world.timeout, look).await,
        Claim::DoesNotLog(_, window) => throughout(&what, window, look).await,
    }
}

impl Claim {
    fn new(verb: Verb, wanted: Pattern, window: Option<Duration>) -> Result<Self> {
        if verb == Verb::DoesNotLog {
            return Ok(Self::DoesNotLog(wanted, window.unwrap_or(QUIET)));
        }
        ensure!(window.is_none(), "a line that was logged stays logged, so only `does not log` takes a duration");
        Ok(Self::Logs(wanted))
    }

    fn describe(&self, who: &str) -> String {
        match self {
            Self::Logs(wanted) => format!("{who} logs {wanted}"),
            Self::DoesNotLog(unwanted, _) => format!("{who} does not log {unwanted}"),
        }
    }
}

impl Reading {
    fn take(&mut self, claim: &Claim, line: &str, about: About) {
        let (Claim::Logs(pattern) | Claim::DoesNotLog(pattern, _)) = claim;
        let first = match about {
            About::AnotherScenario => return,
            About::ThisScenario => &mut self.own_match,
            About::Nobody => &mut self.unowned_match,
        };
        if first.is_none() && pattern.is_in(line) {
            *first = Some(line.to_owned());
        }
        if about == About::ThisScenario {
            self.lines += 1;
            line.clone_into(&mut self.last);
        }
    }

    /// A line that names no scenario, such as a panic, breaks a silence, and proves nothing else.
    fn judge(&self, claim: &Claim) -> Result<()> {
        match (claim, &self.own_match, &self.unowned_match) {
            (Claim::Logs(_), Some(_), _) | (Claim::DoesNotLog(..), None, None) => Ok(()),
            (Claim::DoesNotLog(..), Some(line), _) | (Claim::DoesNotLog(..), _, Some(line)) => bail!("{line}"),
            (Claim::Logs(_), None, Some(_)) => {
                bail!("such a line, but one that may be another scenario's; tag this one @serial to count it")
            }
            (Claim::Logs(_), None, None) => bail!("{} lines, the last of them {:?}", self.lines, self.last),
        }
    }
}
