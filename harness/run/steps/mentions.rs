//! What a line of a built-in step needs and makes, read from the words of its phrase that stand before each value.
//! A new step that says `the node {string}` or `the certificate for {name}` is therefore linted like the others.

use super::phrase::Part;
use super::typed::Word;
use super::words::{BalancerWords, HostNames, ObjectWords};
use super::{Args, Needs, Step};
use crate::run::scenario::Client;

/// What a scenario's steps can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Noun {
    Node,
    Machine,
    /// A backend on loopback, or what a balancer in a lab sends to.
    Backend,
    /// With an empty name, it is the load balancer that a step means if it names none.
    Balancer,
    Release,
    /// A Kubernetes kind that is written without its API group.
    Kind,
    Certificate,
    StoredCertificate,
    Issuer,
    /// A host that an ingress has a route for.
    Host,
    // The rest have no name.
    Ingress,
    Baremetal,
    Shipment,
}

#[derive(Default)]
pub struct Mentions {
    /// What must be there when the step runs, or else the step fails.
    pub needs: Vec<(Noun, String)>,
    pub makes: Vec<(Noun, String)>,
    /// The issuer from which the step requests a certificate. It may come later.
    pub issuer: Option<String>,
    /// The step's first `{url}`.
    pub url: Option<String>,
    /// The file of manifests that the step applies.
    pub applied_file: Option<String>,
    /// The line with its placeholders in the place of its values, such as `the node {string} is stopped`.
    pub shape: String,
}

impl Mentions {
    /// The variables in the arguments must be filled in.
    pub fn of(step: &Step, args: &Args) -> Self {
        let mut mentions = Self::default();
        mentions.read(&step.grammar().parts, &mut args.values.as_slice());
        let says = |words: &str| mentions.shape.contains(words);
        let unnamed = [
            (
                Noun::Ingress,
                says("application is served") || says("the ingress log") || says("the ingress does not log"),
            ),
            (Noun::Ingress, says("{names} over HTTP-01")),
            (Noun::Baremetal, step.topic == "Baremetal" && step.needs == Needs::Deployment),
            (Noun::Shipment, says("accepts the change") || says("the change is rolled back")),
        ];
        mentions
            .needs
            .extend(unnamed.into_iter().filter(|(_, is_needed)| *is_needed).map(|(it, _)| (it, String::new())));
        mentions
    }

    fn read(&mut self, parts: &[Part], values: &mut &[Option<String>]) {
        for part in parts {
            match part {
                Part::Words(words) => self.shape += words,
                Part::Choice(_) => self.shape += next(values).unwrap_or_default(),
                Part::Value(placeholder) => {
                    if let Some(value) = next(values) {
                        self.note(placeholder.name, value);
                    }
                    self.shape.extend(["{", placeholder.name, "}"]);
                }
                Part::Optional(parts) => self.read_optional(parts, values),
                Part::AnyOrder(each) => each.iter().for_each(|parts| self.read_optional(parts, values)),
            }
        }
    }

    /// A part that has no value is left out of the shape, like one that was not written.
    fn read_optional(&mut self, parts: &[Part], values: &mut &[Option<String>]) {
        let (length, before) = (self.shape.len(), *values);
        self.read(parts, values);
        if before[..before.len() - values.len()].iter().all(Option::is_none) {
            self.shape.truncate(length);
        }
    }

    fn note(&mut self, placeholder: &str, value: &str) {
        let follows = |(words, _): &&(&str, &[Noun])| self.shape.ends_with(words);
        let each = |nouns: &'static [Noun], names: Vec<String>| {
            nouns.iter().flat_map(|noun| names.iter().map(|name| (*noun, name.clone()))).collect::<Vec<_>>()
        };
        match placeholder {
            "client" => self.needs.extend(match Client::parse(value) {
                Ok(Client::Node(name)) => Some((Noun::Node, name)),
                Ok(Client::Machine(name)) => Some((Noun::Machine, name)),
                _ => None,
            }),
            "balancer" => {
                self.needs.extend(BalancerWords::parse(value).map(|it| (Noun::Balancer, it.0.unwrap_or_default())))
            }
            "object" => {
                let object = ObjectWords::parse(value).ok().filter(|object| object.group.is_none());
                self.needs.extend(object.map(|object| (Noun::Kind, object.kind)));
            }
            "url" => self.url = self.url.take().or(Some(value.to_owned())),
            "string" if self.shape.ends_with("{names} from the ") => self.issuer = Some(value.to_owned()),
            "string" if self.shape == "I apply the file " => self.applied_file = Some(value.to_owned()),
            "string" | "label" | "name" | "names" => {
                let hosts = HostNames::parse(value).ok().filter(|_| placeholder == "names");
                let names = hosts.map_or_else(|| vec![value.to_owned()], |hosts| hosts.0);
                match (MADE_AFTER.iter().find(follows), NEEDED_AFTER.iter().find(follows)) {
                    (Some((_, nouns)), _) => self.makes.extend(each(nouns, names)),
                    (None, Some((_, nouns))) => self.needs.extend(each(nouns, names)),
                    (None, None) => {}
                }
            }
            _ => {}
        }
    }
}

fn next<'a>(values: &mut &'a [Option<String>]) -> Option<&'a str> {
    values.split_off_first()?.as_deref()
}

/// In both tables, the first entry that fits counts.
const MADE_AFTER: [(&str, &[Noun]); 7] = [
    ("I request a certificate for ", &[Noun::Certificate, Noun::Host]),
    (" is served as ", &[Noun::Host]),
    ("a CA issuer ", &[Noun::Issuer, Noun::Certificate]),
    (" issuer ", &[Noun::Issuer]),
    ("a backend ", &[Noun::Backend]),
    ("the chart {string} as ", &[Noun::Release]),
    ("the certificate store holds ", &[Noun::StoredCertificate]),
];

const NEEDED_AFTER: [(&str, &[Noun]); 15] = [
    ("the node ", &[Noun::Node]),
    ("the nodes ", &[Noun::Node]),
    ("the nodes {string} and ", &[Noun::Node]),
    ("the machine ", &[Noun::Machine]),
    ("the backend ", &[Noun::Backend]),
    ("its probes of ", &[Noun::Backend]),
    ("the release ", &[Noun::Release]),
    ("the certificate for ", &[Noun::Certificate]),
    (" issued for ", &[Noun::Certificate]),
    ("the current certificate of ", &[Noun::Certificate]),
    ("the Challenge for ", &[Noun::Certificate]),
    ("the challenge URL of ", &[Noun::Certificate]),
    ("{client} gets ", &[Noun::Certificate]),
    (" the stored ", &[Noun::StoredCertificate]),
    (" signed by ", &[Noun::Issuer]),
];
