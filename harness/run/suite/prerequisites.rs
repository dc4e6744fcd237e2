//! Finds the steps that must fail in a lab, because they speak of something that nothing before them has made.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::missing::Missing;
use super::provided::{OF_PROGRAMS, Provided};
use crate::lab::topology::{Library, Topology, Variables};
use crate::objects::Manifest;
use crate::run::steps::{Args, Mentions, Needs, Noun, Role, Step, Subject};
use crate::support::nearest;

pub struct Prerequisites {
    pub provided: Provided,
    /// Each subject that has been started, with its host if lint can tell whether that is served.
    started: HashMap<Subject, Option<String>>,
    /// A change has discarded the last sample.
    is_sample_stale: bool,
    /// What the last request and the last sample have asked for.
    asked: HashMap<Subject, BTreeSet<String>>,
    /// The one of those two that the other has followed, with a different request.
    superseded: Option<Subject>,
    /// For each host of a step's certificate, the issuer that it surely waits for.
    issuers: HashMap<String, String>,
    is_on_loopback: bool,
    /// HAProxy stands in for the load balancer, which then needs no topology.
    has_stand_in: bool,
    applies_objects: bool,
    /// One mistake is reported once, and not at each step that follows.
    reported: HashSet<Missing>,
    /// A step has come that may have done anything.
    is_blind: bool,
}

/// A step of a scenario, with the variables in its arguments filled in.
pub struct UsedStep<'a> {
    pub step: &'a Step,
    pub args: Args,
    pub is_negative: bool,
    /// It stands in `the step … fails with`, so it may lack what it needs.
    pub is_meant_to_fail: bool,
}

impl Prerequisites {
    pub fn new() -> Self {
        Self {
            provided: Provided::new(),
            started: HashMap::new(),
            is_sample_stale: false,
            asked: HashMap::new(),
            superseded: None,
            issuers: HashMap::new(),
            is_on_loopback: false,
            has_stand_in: false,
            applies_objects: false,
            reported: HashSet::new(),
            is_blind: false,
        }
    }

    /// For a user's own step, and for a line that lint could not read.
    pub fn stop_judging(&mut self) {
        self.is_blind = true;
    }

    /// Answers with what the step lacks, and notes what it makes.
    pub fn take(&mut self, used: &UsedStep, topology: &Topology, library: &Library) -> Vec<Missing> {
        // Lint does not make an edit that is meant to fail, and a lab may make a part of it.
        self.is_blind |= used.step.role == Role::Own || (used.is_meant_to_fail && used.step.is_edit());
        if self.is_blind {
            return Vec::new();
        }
        let mentions = Mentions::of(used.step, &used.args);
        self.is_on_loopback |= used.step.needs == Needs::Loopback;
        let mut missing = if used.is_meant_to_fail { Vec::new() } else { self.missing(used, &mentions, topology) };
        missing.retain(|one| self.reported.insert(one.clone()));
        self.note_subjects(used, &mentions);
        self.note_names(used, &mentions);
        self.note_objects(used, &mentions, library);
        missing
    }

    fn missing(&mut self, used: &UsedStep, mentions: &Mentions, topology: &Topology) -> Vec<Missing> {
        let mut missing = Vec::new();
        for subject in used.step.about.iter().filter(|subject| !self.started.contains_key(subject)) {
            let is_stale = *subject == Subject::Sample && self.is_sample_stale;
            missing.push(if is_stale { Missing::FreshSample } else { Missing::Subject(*subject) });
        }
        missing.extend(self.superseded.filter(|it| used.step.about.contains(it)).map(Missing::Superseded));
        let mut needs = mentions.needs.clone();
        // A Service of any type may be said to have no load balancer.
        if used.is_negative && mentions.shape.ends_with("does not exist") {
            needs.retain(|(noun, name)| *noun != Noun::Balancer || name.is_empty());
        }
        if self.is_on_loopback && !self.has_stand_in && used.step.needs == Needs::Balancer {
            needs.push((Noun::Ingress, String::new()));
        }
        if !used.is_negative && ISSUED.iter().any(|words| mentions.shape.contains(words)) {
            let certificates = mentions.needs.iter().filter(|(noun, _)| *noun == Noun::Certificate);
            let issuers = certificates.filter_map(|(_, name)| self.issuers.get(name));
            needs.extend(issuers.map(|issuer| (Noun::Issuer, issuer.clone())));
        }
        let has_ingress = self.provided.may_have(Noun::Ingress, "");
        needs.extend(self.host_that_must_answer(used, mentions, has_ingress).map(|host| (Noun::Host, host)));
        for (noun, name) in needs {
            // With no ingress, neither a route nor a default balancer can be there. The ingress is what to add.
            let has_no_balancer = !has_ingress && topology.frontends.is_empty();
            let needs_ingress = has_no_balancer && (noun == Noun::Host || (noun == Noun::Balancer && name.is_empty()));
            match self.lack(noun, name, used, topology) {
                Some(_) if needs_ingress => missing.push(Missing::Named(Noun::Ingress, String::new())),
                lack => missing.extend(lack),
            }
        }
        missing
    }

    fn lack(&mut self, noun: Noun, name: String, used: &UsedStep, topology: &Topology) -> Option<Missing> {
        let nodes = topology.cluster.node_names();
        let noun = match noun {
            // In a lab, a balancer's backend may also be a machine, a pod, or what a real controller calls it.
            Noun::Backend if !self.is_on_loopback => {
                let is_like_a_node = nearest(&name, nodes.iter().map(String::as_str)).is_some();
                let may_be_other = self.applies_objects
                    || !(topology.charts.is_empty() && topology.manifests.is_empty() && topology.repository.is_none())
                    || topology.cloud.real_controller
                    || self.provided.may_have(Noun::Machine, &name);
                (is_like_a_node && !may_be_other).then_some(Noun::Node)?
            }
            // The settings may name another issuer, and an Issuer `http01` that the user has applied needs no ingress.
            Noun::Issuer if has_setting(&used.args, "issuerRef") => return None,
            Noun::Ingress if used.step.phrase.contains("HTTP-01") && self.has_own_solver(topology) => return None,
            noun => noun,
        };
        let is_there = if noun == Noun::Node { nodes.contains(&name) } else { self.provided.may_have(noun, &name) };
        (!is_there).then_some(Missing::Named(noun, name))
    }

    fn has_own_solver(&self, topology: &Topology) -> bool {
        self.applies_objects || !topology.charts.is_empty() || !topology.manifests.is_empty()
    }

    /// A scenario may well expect a 404, or no DNS answer, from a host that nothing serves.
    fn host_that_must_answer(&self, used: &UsedStep, mentions: &Mentions, has_ingress: bool) -> Option<String> {
        let (step, shape) = (used.step, mentions.shape.as_str());
        if self.is_on_loopback || used.is_negative {
            return None;
        }
        // These wait for a success before the scenario goes on.
        if step.role == Role::Preparation && step.starts.iter().any(|subject| *subject != Subject::NotedAnswers) {
            return own_host(mentions.url.as_deref()?, &used.args);
        }
        let wants_success = match shape.strip_prefix("the response ") {
            Some("status is {int}") if has_ingress => used.args.values.iter().flatten().any(|it| it.starts_with('2')),
            Some(_) => !has_ingress,
            None => {
                shape.ends_with(" succeeds") || shape.ends_with(" succeed") || shape.starts_with("the gRPC health is")
            }
        };
        if !wants_success || step.role != Role::Assertion {
            return None;
        }
        match &mentions.url {
            Some(url) if !step.starts.is_empty() => own_host(url, &used.args),
            _ => self.started.get(step.about.first()?)?.clone(),
        }
    }

    fn note_subjects(&mut self, used: &UsedStep, mentions: &Mentions) {
        if used.step.role == Role::Change && !used.is_meant_to_fail {
            self.is_sample_stale |= self.started.remove(&Subject::Sample).is_some();
        }
        let host = mentions.url.as_deref().and_then(|url| own_host(url, &used.args));
        for subject in &used.step.starts {
            self.started.insert(*subject, host.clone().filter(|_| !used.is_meant_to_fail));
        }
        self.note_what_is_asked(used);
        self.has_stand_in |= mentions.shape.starts_with("HAProxy stands in");
    }

    /// After a request and a sample of another request, a reader takes a step for being about the later of the two.
    fn note_what_is_asked(&mut self, used: &UsedStep) {
        let [subject, other] = match used.step.starts[..] {
            [Subject::Sample] => [Subject::Sample, Subject::Request],
            [.., Subject::Request] => [Subject::Request, Subject::Sample],
            _ => return,
        };
        let is_of_the_request =
            |value: &&String| value.parse::<u16>().is_err() && !WAYS_TO_SEND.contains(&value.as_str());
        let asked: BTreeSet<String> = used.args.values.iter().flatten().filter(is_of_the_request).cloned().collect();
        let differs = self.asked.get(&other).is_some_and(|earlier| *earlier != asked);
        self.superseded = (differs && used.step.role == Role::Request).then_some(other);
        self.asked.insert(subject, asked);
    }

    fn note_names(&mut self, used: &UsedStep, mentions: &Mentions) {
        let is_plain = !has_setting(&used.args, "issuerRef") && !has_setting(&used.args, "secretName");
        let certificates = || mentions.makes.iter().filter(|(noun, _)| *noun == Noun::Certificate);
        if let Some(issuer) = mentions.issuer.as_ref().filter(|_| is_plain)
            && !certificates().any(|(noun, name)| self.provided.may_have(*noun, name))
        {
            self.issuers.extend(certificates().map(|(_, name)| (name.clone(), issuer.clone())));
        } else if certificates().next().is_some() {
            // This request may replace an earlier one, or find its Secret.
            self.issuers.clear();
        }
        mentions.makes.iter().for_each(|(noun, name)| self.provided.add(*noun, name));
        if ["dnsNames", "commonName", "ipAddresses"].iter().any(|key| has_setting(&used.args, key)) {
            self.provided.allow_any(&[Noun::Certificate]);
        }
    }

    fn note_objects(&mut self, used: &UsedStep, mentions: &Mentions, library: &Library) {
        let (step, document) = (used.step, used.args.attachment.document());
        self.applies_objects |= step.adds_objects;
        let file = mentions.applied_file.as_ref().and_then(|name| library.file(name).ok());
        match (file, document) {
            (Some(path), _) => self.provided.add_file(path),
            (None, Some(text)) if mentions.shape == "I apply:" => self.provided.add_objects(Manifest::parse(text).ok()),
            _ if step.adds_objects => self.provided.allow_any(&OF_PROGRAMS),
            // A patch can change any name, and can give a pod an account.
            (None, Some(_)) if step.changes_objects => self.provided.allow_any(&OF_PROGRAMS[1..]),
            _ if step.topic == "DNS" => self.provided.allow_any(&[Noun::Host]),
            // A flag can make any annotation ask for a certificate.
            _ if mentions.shape.starts_with("cert-manager runs with") => self.provided.allow_any(&[Noun::Certificate]),
            _ => {}
        }
    }
}

fn has_setting(args: &Args, key: &str) -> bool {
    args.pairs().any(|(path, _)| path.starts_with(key))
}

/// The URL's host, if only a route of the scenario can answer the request. A literal name may have got its record from
/// `lblab dns`, a header may name another host, and lblab's ingress answers `/healthz` for all hosts.
fn own_host(url: &str, args: &Args) -> Option<String> {
    let (url, variables) = (url.parse::<http::Uri>().ok()?, Variables::sample());
    let host = url.host().filter(|host| variables.owns_host(&variables.host(host)))?;
    let has_other_host = args.pairs().any(|(header, _)| header.eq_ignore_ascii_case("host"));
    (url.port().is_none() && !url.path().contains("healthz") && !has_other_host).then(|| host.to_owned())
}

/// The words of the steps that pass only once their certificate has been issued.
const ISSUED: [&str; 4] = ["{name} is issued", "{name} is renewed", " issued for ", "{client} gets "];
const WAYS_TO_SEND: [&str; 2] = ["following redirects", "one at a time"];
