//! Lines that programs have logged since the scenario began.

use anyhow::{Context, Result, ensure};

use super::{Args, Step};
use crate::lab::kubernetes::Reference;
use crate::lab::{cert_manager, docker};
use crate::scenario::World;
use crate::wait::{eventually, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new(
            "[the ingress|cert-manager|the API server] [logs|does not log] {pattern}( for {duration})",
            async |world, args| {
                let cluster = world.cluster()?;
                let at = match args.text(0) {
                    "cert-manager" => cert_manager::controller(),
                    "the API server" => Reference::new(
                        "Pod",
                        "kube-system",
                        &format!("kube-apiserver-{}", cluster.lab.container("control-plane")),
                    ),
                    _ => {
                        let name = &world.topology.ingress.as_ref().context("the topology has no ingress")?.name;
                        let applied = cluster.applied.iter().find(|manifest| {
                            manifest.name() == name && ["Service", "Deployment"].contains(&manifest.kind())
                        });
                        Reference::to(&applied.context("the ingress is gone")?.object)
                    }
                };
                judge(world, args, 1, async || pods(world, &at).await).await
            },
        )
        .on_cluster()
        .means(
            "Waits for such a line; with `does not log`, sees none for the duration. Only running pods have logs.",
            r#"Then the ingress logs "broken header""#,
        ),
        Step::new("{object} [logs|does not log] {pattern}( for {duration})", async |world, args| {
            let at = args.object(0, &world.cluster()?.scope());
            judge(world, args, 1, async || pods(world, &at).await).await
        })
        .on_cluster()
        .means(
            "The same for a pod, or for the pods of a workload or a Service.",
            r#"Then the Deployment "echo" does not log "error" for 2s"#,
        ),
        Step::new(
            "the [machine|backend] {label} [logs|does not log] {pattern}( for {duration})",
            async |world, args| {
                let read = async || match args.text(0) {
                    "backend" => world.loopback.backend(args.text(1))?.log(),
                    _ => docker::logs(&world.cluster()?.container(args.text(1)), "2000").await,
                };
                judge(world, args, 2, read).await
            },
        )
        .on_balancer()
        .means(
            "The same for a machine of the topology, or a backend on loopback.",
            r#"Then the machine "a" logs /TLS handshake error.*EOF/"#,
        ),
    ]
}

async fn pods(world: &World, at: &Reference) -> Result<String> {
    let cluster = world.cluster()?;
    let pods = cluster.lab.kubernetes.pods_of(at).await?;
    ensure!(!pods.is_empty(), "{at} has no pods");
    Ok(cluster.lab.kubernetes.logs(&pods, cluster.started.elapsed()).await)
}

/// `verb` is the place of `logs` or `does not log`. The pattern and the duration follow it.
async fn judge(world: &World, args: &Args, verb: usize, read: impl AsyncFn() -> Result<String>) -> Result<()> {
    let (wanted, window) = (args.pattern(verb + 1)?, args.optional_duration(verb + 2)?);
    let what = format!(
        "{} {} {wanted}",
        (0..verb).map(|index| args.text(index)).collect::<Vec<_>>().join(" "),
        args.text(verb)
    );
    if args.text(verb) == "does not log" {
        let silent = async || {
            read().await?.lines().find(|line| wanted.is_in(line)).map_or(Ok(()), |line| anyhow::bail!("{line}"))
        };
        return throughout(&what, window.unwrap_or_default(), silent).await;
    }
    ensure!(window.is_none(), "a line that was logged stays logged, so only `does not log` takes a duration");
    let look = async || {
        let log = read().await?;
        require!(
            wanted.is_in(&log),
            "{} lines, the last of them {:?}",
            log.lines().count(),
            log.lines().last().unwrap_or_default()
        )
    };
    eventually(&what, world.timeout, look).await
}
