//! Faults, each with its undo. What a scenario leaves in place is undone when it ends.

use anyhow::{Result, ensure};

use super::{Args, Step};
use crate::agent::command::{self, Link};
use crate::balancer::Faults;
use crate::lab::docker;
use crate::scenario::World;
use crate::scenario::undo::Undo;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("{balancer} [resets|black-holes] connections", async |world, args| {
            let resets = args.text(1) == "resets";
            world.change_faults(&args.name_within(0), |faults| (faults.reset, faults.black_hole) = (resets, !resets)).await
        })
        .on_balancer()
        .means("A proxy does this to new connections, and a pass-through balancer to open ones too.", "When the load balancer resets connections"),
        Step::new("{balancer} delays connections by {duration}", async |world, args| {
            let latency = args.duration(1)?;
            world.change_faults(&args.name_within(0), |faults| faults.latency = latency).await
        })
        .on_balancer()
        .means("A proxy waits that long before it connects to a backend.", "When the load balancer delays connections by 300ms"),
        Step::new("{balancer} splits the PROXY header over two writes", async |world, args| {
            world.change_faults(&args.name_within(0), |faults| faults.split_header = true).await
        })
        .on_balancer()
        .means("The halves are 200 ms apart.", "When the load balancer splits the PROXY header over two writes"),
        Step::new("{balancer} fails its probes of {string}", async |world, args| {
            let (name, backend) = (args.name_within(0), args.text(1));
            let known: Vec<String> = world.snapshot(&name).await?.plan.backends.into_iter().map(|backend| backend.name).collect();
            ensure!(known.iter().any(|known| known == backend), "its backends are {}", known.join(", "));
            world.change_faults(&name, |faults| faults.failing_probes.push(backend.to_owned())).await
        })
        .on_balancer()
        .means("The backend itself goes on working.", r#"When the load balancer fails its probes of "worker""#),
        Step::new("{balancer} is healed", async |world, args| world.change_faults(&args.name_within(0), |faults| *faults = Faults::default()).await)
            .on_balancer()
            .means("Ends all the faults above.", "When the load balancer is healed"),
        Step::new("the node {string} is [cut off|reconnected|stopped|started|rebooted]", node).on_cluster().disruptive().means(
            "A node that is cut off drops every packet. Stopping one pulls its plug; starting one waits for its system pods.",
            r#"When the node "worker" is cut off"#,
        ),
        Step::new("Pebble is [stopped|restored]", async |world, args| {
            let cluster = world.cluster_mut()?;
            if args.text(0) == "restored" {
                return cluster.undo_now(&Undo::ResumePebble).await;
            }
            cluster.will_undo(Undo::ResumePebble)?;
            docker::cli(["pause", &cluster.lab.container("pebble")]).run().await?;
            cluster.lab.agent.call(command::SetLink { host: "pebble".to_owned(), link: Link::Refusing }).await
        })
        .on_cluster()
        .disruptive()
        .means("It is frozen and its port refuses, so that it keeps the accounts which it holds only in memory.", "When Pebble is stopped"),
    ]
}

async fn node(world: &mut World, args: &Args) -> Result<()> {
    let (cluster, node) = (world.cluster_mut()?, args.text(0).to_owned());
    cluster.lab.node_container(&node)?;
    let (reconnect, start) = (Undo::Reconnect(node.clone()), Undo::StartNode(node.clone()));
    match args.text(1) {
        "reconnected" => cluster.undo_now(&reconnect).await,
        "started" => cluster.undo_now(&start).await,
        "cut off" => {
            cluster.will_undo(reconnect)?;
            cluster.lab.agent.call(command::SetLink { host: node, link: Link::Silent }).await
        }
        verb => {
            cluster.will_undo(start.clone())?;
            cluster.lab.stop_node(&node).await?;
            if verb == "rebooted" { cluster.undo_now(&start).await } else { Ok(()) }
        }
    }
}
