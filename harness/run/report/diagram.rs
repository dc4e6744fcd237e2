//! Lays out a scenario's traffic report: clients, balancers and backends in three columns.

use serde::Serialize;

use super::ScenarioResult;
use crate::run::scenario::traffic_report::Way;

#[derive(Default, Serialize)]
pub struct Diagram {
    height: usize,
    boxes: Vec<Label>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Label {
    column: usize,
    row: usize,
    label: String,
    detail: String,
    class: &'static str,
}

#[derive(Serialize)]
struct Arrow {
    from: (usize, usize),
    to: (usize, usize),
    label: String,
    class: &'static str,
}

impl Diagram {
    pub fn of(outcome: &ScenarioResult) -> Self {
        let mut diagram = Self::default();
        for balancer in &outcome.traffic.balancers {
            let second = balancer.ipv6_address.map(|address| format!(", {address}")).unwrap_or_default();
            let middle = diagram.node(1, &balancer.name, format!("{}{second}", balancer.address), "balancer");
            for (client, count) in &balancer.clients {
                let from = diagram.node(0, client, String::new(), "client");
                diagram.arrows.push(Arrow { from, to: middle, label: count.to_string(), class: "used" });
            }
            for (backend, count) in &balancer.backends {
                let is_up = balancer.health.iter().all(|health| health.backend != *backend || health.is_up);
                let state = if is_up { "up" } else { "down" };
                let to = diagram.node(2, backend, state.to_owned(), state);
                let (label, class) = if *count == 0 { (String::new(), "unused") } else { (count.to_string(), "used") };
                diagram.arrows.push(Arrow { from: middle, to, label, class });
            }
        }
        for path in &outcome.traffic.paths {
            let (column, target, label) = match &path.way {
                Way::Through { .. } => continue,
                Way::Bypassed { .. } => (2, "the Service's pods".to_owned(), "bypass, by kube-proxy"),
                Way::Dropped { balancer } => (1, balancer.clone(), "no flow"),
                Way::Direct => {
                    (2, path.address.map_or("no address".to_owned(), |address| address.to_string()), "direct")
                }
            };
            let (from, to) = (
                diagram.node(0, &path.from, String::new(), "client"),
                diagram.node(column, &target, String::new(), "client"),
            );
            diagram.arrows.retain(|arrow| (arrow.from, arrow.to, arrow.label.as_str()) != (from, to, label));
            diagram.arrows.push(Arrow {
                from,
                to,
                label: label.to_owned(),
                class: if path.succeeded { "aside" } else { "failed" },
            });
        }
        diagram.height = diagram.boxes.iter().map(|node| node.row + 1).max().unwrap_or(0);
        diagram
    }

    /// The column and row of the box with this label, which is added if it is new.
    fn node(&mut self, column: usize, label: &str, detail: String, class: &'static str) -> (usize, usize) {
        let others: Vec<&Label> = self.boxes.iter().filter(|node| node.column == column).collect();
        let row = others.iter().position(|node| node.label == label).unwrap_or(others.len());
        if row == others.len() {
            self.boxes.push(Label { column, row, label: label.to_owned(), detail, class });
        }
        (column, row)
    }
}
