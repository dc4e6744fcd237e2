//! What lint says of something that a step needs and nothing has made.

use super::provided::Provided;
use crate::lab::topology::{Topology, Variables};
use crate::run::quoted::quote;
use crate::run::steps::{Noun, Subject, Vocabulary, kinds};
use crate::support::nearest;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Missing {
    Subject(Subject),
    /// A sample was sent, but before the last change.
    FreshSample,
    /// A request was followed by a sample of another request, or the other way round.
    Superseded(Subject),
    Named(Noun, String),
}

impl Missing {
    /// What is wrong, and what to do about it.
    pub fn describe(&self, provided: &Provided, topology: &Topology, vocabulary: &Vocabulary) -> (String, String) {
        match self {
            Self::Subject(Subject::Request) => (
                format!("no earlier step has {}", deed(Subject::Request)),
                add("When an outside client requests \"https://shop/\""),
            ),
            Self::Subject(subject) => {
                let starter = vocabulary.steps.iter().find(|step| step.starts.contains(subject));
                (format!("no earlier step has {}", deed(*subject)), add(starter.map_or("", |step| step.example)))
            }
            Self::FreshSample => (
                "no earlier step has sent many requests since the scenario's last change".to_owned(),
                "a change discards the requests that were sent before it, so send them again after the change"
                    .to_owned(),
            ),
            Self::Superseded(Subject::Sample) => (
                "this step would judge the many requests of an earlier step, and not the last request".to_owned(),
                "move this step up, to stand before the last request".to_owned(),
            ),
            Self::Superseded(_) => (
                "this step would judge an earlier request, and not those that `sends … requests to` has sent"
                    .to_owned(),
                "move this step up. To judge the requests that were sent last, write a step such as:\n    Then all of \
                 the requests succeed"
                    .to_owned(),
            ),
            Self::Named(noun, name) => {
                let name = name.strip_suffix(&format!(".{}", Variables::sample().domain())).unwrap_or(name);
                let nodes = topology.cluster.node_names();
                let others = if *noun == Noun::Node {
                    nodes.iter().map(String::as_str).collect()
                } else {
                    provided.names(*noun)
                };
                let (cause, remedy) = describe_named(*noun, name);
                let alternatives = alternatives(*noun, name, &others);
                let remedy = if alternatives.ends_with('?') { format!("if not, {remedy}") } else { remedy };
                (cause + &alternatives, remedy)
            }
        }
    }
}

fn deed(subject: Subject) -> &'static str {
    match subject {
        Subject::Request => "made a request, so there is no response to judge",
        Subject::Sample => "sent many requests, so there are none to count",
        Subject::SteadyTraffic => "started steady traffic",
        Subject::OpenConnection => "opened a connection",
        Subject::NotedAnswers => "noted how a URL is answered",
        Subject::Chain => "made or read a certificate chain",
        Subject::TrustedRoot => "said which root is trusted",
        Subject::Certbot => "run certbot",
        Subject::Vault => "made a Vault issuer",
    }
}

fn describe_named(noun: Noun, name: &str) -> (String, String) {
    let quoted = quote(name);
    match noun {
        Noun::Node => (
            format!("the cluster will have no node {quoted}"),
            "for more nodes, set `cluster.workers` in the topology".to_owned(),
        ),
        Noun::Machine => (
            format!("the topology has no machine {quoted}"),
            add(&format!("Given the topology has the settings:\n  | machines.{name}.runs | nothing |")),
        ),
        Noun::Backend => (
            format!("no earlier step has started a backend {quoted}"),
            add(&format!("Given a backend {quoted} on loopback")),
        ),
        Noun::Balancer if name.is_empty() => (
            "the topology has no ingress and several frontends, so `the load balancer` means none of them".to_owned(),
            "name the frontend, as in `the \"NAME\" load balancer`".to_owned(),
        ),
        Noun::Balancer => (
            format!("nothing before this step makes a load balancer {quoted}"),
            "a load balancer has the name of its ingress, its frontend or its LoadBalancer Service".to_owned(),
        ),
        Noun::Release => (
            format!("nothing before this step installs a release {quoted}"),
            add(&format!("Given I install the chart \"PATH\" as {quoted}")),
        ),
        Noun::Kind => (
            format!("nothing before this step defines the kind {name}"),
            "apply the kind's CustomResourceDefinition or install its chart first. If your lab has the kind already, \
             write the kind with its API group"
                .to_owned(),
        ),
        Noun::Certificate => (
            format!("nothing before this step requests a certificate for {quoted}"),
            add(&format!("When I request a certificate for {quoted} over HTTP-01")),
        ),
        Noun::StoredCertificate => (
            format!("no earlier step has stored a certificate {quoted}"),
            add(&format!("Given the certificate store holds {quoted}")),
        ),
        Noun::Issuer => (
            format!("nothing before this step makes the issuer {quoted}, so the certificate cannot be issued"),
            add(&format!("Given a self-signed issuer {quoted}")),
        ),
        Noun::Host => (
            format!("nothing before this step serves the host {quoted}, so no request to it can succeed"),
            add(&format!("Given the echo application is served as {quoted}")),
        ),
        Noun::Ingress => (
            "no earlier step has chosen a topology with an ingress".to_owned(),
            "start the scenario with a topology; `lblab topologies` lists the built-in ones, such as:\n    \
             Given the \"digitalocean/plain\" topology"
                .to_owned(),
        ),
        Noun::Baremetal => {
            ("no earlier step has chosen a baremetal topology".to_owned(), add("Given the \"baremetal/vips\" topology"))
        }
        Noun::Shipment => {
            ("no earlier step has shipped the working tree".to_owned(), add("When the working tree is shipped"))
        }
    }
}

fn alternatives(noun: Noun, name: &str, others: &[&str]) -> String {
    let listed = || others.iter().take(10).map(|other| quote(other)).collect::<Vec<_>>().join(", ");
    match (noun, nearest(name, others.iter().copied())) {
        (Noun::Kind, _) => kinds::meant_by(name).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default(),
        (Noun::Node, _) => format!("; its nodes are {}", listed()),
        (_, Some(meant)) => format!("; did you mean {}?", quote(meant)),
        (_, None) if others.is_empty() => String::new(),
        (_, None) => format!("; the scenario has {}", listed()),
    }
}

fn add(example: &str) -> String {
    format!("add a step before this one, such as:\n    {}", example.replace('\n', "\n    "))
}
