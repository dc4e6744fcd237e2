//! Tells the findings that a change brings from those that were there before.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::check::located::Located;
use crate::check::state::{PortState, SetState};
use crate::objects::{Gap, Subject};
use crate::provider::plan::Mode;
use crate::provider::{Code, Severity};

/// What the sets of one cluster have shown of each finding.
#[derive(Default)]
pub struct Verdicts {
    new: HashSet<Identity>,
    present: HashSet<Identity>,
}

/// What stays of a finding when its lines and files move.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    code: Code,
    /// `None` for the one entry by which a report stands for the same finding of several objects.
    object: Option<String>,
    cause: String,
}

/// What a finding hits.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Target {
    Object,
    Port(u16),
    Host(String),
}

/// In ascending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Waived,
    Warning,
    Error,
}

/// The weight of each finding that hits a target, the heaviest first.
type Hits = HashMap<(Identity, Target), Vec<Weight>>;

impl Verdicts {
    /// Adds one set. `before` is empty for a set that the change has added.
    pub fn add(&mut self, before: &SetState, after: &SetState) {
        let (earlier, hits) = (hits(before), hits(after));
        let mut new = HashSet::new();
        for (key, weights) in &hits {
            let old = earlier.get(key).map_or(&[][..], Vec::as_slice);
            if weights.len() > old.len() || weights.iter().zip(old).any(|(weight, old)| weight > old) {
                new.insert(key.0.clone());
            }
        }
        for finding in after.findings.iter().filter(|finding| finding.code == Code::ClientAddressLost) {
            let Some(ports) = ports_of(finding, before, after) else { continue };
            if ports.iter().any(|(old, port)| needs_client_address(port) && !needs_client_address(old)) {
                new.insert(Identity::of(finding));
            } else if ports.iter().all(|(old, port)| prepares_for_header(old, port)) {
                new.remove(&Identity::of(finding));
            }
        }
        self.new.extend(new.into_iter().flat_map(Identity::with_counted));
        self.present.extend(hits.into_keys().flat_map(|(identity, _)| identity.with_counted()));
    }

    /// For a finding after the change. One that no set has shown counts as new.
    pub fn is_new(&self, finding: &Located) -> bool {
        let identity = Identity::of(finding);
        self.new.contains(&identity) || !self.present.contains(&identity)
    }

    /// For a finding before the change.
    pub fn is_fixed(&self, finding: &Located) -> bool {
        !self.present.contains(&Identity::of(finding))
    }
}

/// Whether the finding's waiver was written for other findings, and covers this one only by its code.
pub fn is_beyond_its_waiver(finding: &Located, waived_before: &[Located]) -> bool {
    let has_the_waiver =
        |one: &&Located| (one.code, &one.object, &one.waiver) == (finding.code, &finding.object, &finding.waiver);
    let covered: Vec<Identity> = waived_before.iter().filter(has_the_waiver).map(Identity::of).collect();
    !covered.is_empty() && !covered.contains(&Identity::of(finding))
}

/// The same for a host's gap.
pub fn gap_is_beyond_its_waiver(gap: &Gap, earlier: &[Gap]) -> bool {
    let is_waived = |one: &Gap| one.subject == Subject::Host && one.waiver.is_some();
    let covered =
        || earlier.iter().filter(|one| is_waived(one) && (&one.object, &one.waiver) == (&gap.object, &gap.waiver));
    is_waived(gap) && covered().next().is_some() && covered().all(|one| one.reason != gap.reason)
}

impl Identity {
    fn of(finding: &Located) -> Self {
        static COUNTED: LazyLock<Regex> = LazyLock::new(|| regex(r" \(named in \d+ places\)$"));
        // Counts, positions in lists, and the names of manifests.
        static INCIDENTAL: LazyLock<Regex> =
            LazyLock::new(|| regex(r" and \d+ more\b|\d+ more days|\[\d+\]|\bin \S+\.(ya?ml|json)\b(:\d+)?"));
        let cause = INCIDENTAL.replace_all(&COUNTED.replace(&finding.cause, ""), "").into_owned();
        // A finding of several ports names the first of them.
        let cause = match finding.ports.first() {
            Some(port) => cause.replace(&format!("port {port} "), "a port "),
            None => cause,
        };
        let object = (!COUNTED.is_match(&finding.cause)).then(|| finding.object.clone());
        Self { code: finding.code, object, cause }
    }

    fn with_counted(self) -> [Self; 2] {
        [Self { object: None, ..self.clone() }, self]
    }
}

fn hits(set: &SetState) -> Hits {
    let weight = |finding: &Located| match finding.severity {
        _ if finding.waiver.is_some() => Weight::Waived,
        Severity::Warning => Weight::Warning,
        Severity::Error => Weight::Error,
    };
    let (mut hits, mut identities) = (Hits::new(), HashMap::new());
    for finding in &set.findings {
        let identity = identities.entry(finding.identity()).or_insert_with(|| Identity::of(finding));
        let ports = finding.ports.iter().map(|port| Target::Port(*port));
        for target in ports.chain(finding.ports.is_empty().then_some(Target::Object)) {
            hits.entry((identity.clone(), target)).or_default().push(weight(finding));
        }
    }
    for (host, finding) in &set.on_paths {
        let identity = identities.entry(finding.identity()).or_insert_with(|| Identity::of(finding));
        hits.entry((identity.clone(), Target::Host(host.clone()))).or_default().push(weight(finding));
    }
    hits.values_mut().for_each(|weights| weights.sort_unstable_by(|one, other| other.cmp(one)));
    hits
}

/// Both states of each port that a Service's finding is about. `None` if one of the ports is new.
fn ports_of<'s>(
    finding: &Located,
    before: &'s SetState,
    after: &'s SetState,
) -> Option<Vec<(&'s PortState, &'s PortState)>> {
    let mut ports =
        Vec::from_iter(after.balancers.get(&finding.object)?.ports_since(before.balancers.get(&finding.object)?));
    ports.retain(|(_, port)| finding.ports.contains(&port.listener.port));
    let is_known = |number: &u16| ports.iter().any(|(_, port)| port.listener.port == *number);
    (!ports.is_empty() && finding.ports.iter().all(is_known)).then_some(ports)
}

fn needs_client_address(port: &PortState) -> bool {
    port.receiver.as_ref().is_some_and(|receiver| receiver.needs_client_address)
}

/// Whether this is the safe first step of turning PROXY on. The balancer hid the client's address before it too.
fn prepares_for_header(old: &PortState, port: &PortState) -> bool {
    let takes_header = |port: &PortState| port.receiver.as_ref().map(|receiver| receiver.takes_header);
    old.listener.mode == port.listener.mode
        && !matches!(port.listener.mode, Mode::Packets(_))
        && (takes_header(old), takes_header(port)) == (Some(false), Some(true))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is a constant")
}
