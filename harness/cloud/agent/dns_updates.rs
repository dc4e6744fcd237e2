//! The DNS API of the lab's cloud: TXT records for any name, set over RFC 2136 with no key.

use std::collections::HashSet;
use std::sync::Mutex;

use hickory_proto::op::Query;
use hickory_proto::rr::rdata::{NS, SOA, TXT};
use hickory_proto::rr::{DNSClass, Name, RData, Record, RecordType};

pub const NAME_SERVER: &str = "ns.lblab.test";

#[derive(Default)]
pub struct Updates(Mutex<HashSet<(Name, TXT)>>);

impl Updates {
    /// RFC 2136 §2.5: the class says whether a record is added, removed, or stands for all of its name.
    pub fn apply(&self, updates: &[Record]) {
        let mut records = self.0.lock().unwrap();
        for update in updates.iter().filter(|update| update.record_type() == RecordType::TXT) {
            match (update.dns_class, &update.data) {
                (DNSClass::IN, RData::TXT(text)) => drop(records.insert((update.name.clone(), text.clone()))),
                (DNSClass::NONE, RData::TXT(text)) => drop(records.remove(&(update.name.clone(), text.clone()))),
                _ => records.retain(|(name, _)| *name != update.name),
            }
        }
    }

    /// A solver asks for its name's zone and that zone's servers. Here every top-level domain is a zone.
    pub fn answers(&self, query: &Query) -> Vec<Record> {
        let (name, server) = (query.name(), Name::from_ascii(format!("{NAME_SERVER}.")).expect("it is a constant"));
        let found = match (query.query_type(), name.num_labels()) {
            (RecordType::SOA, 1) => vec![RData::SOA(SOA::new(server.clone(), server, 1, 60, 60, 60, 0))],
            (RecordType::NS, 1) => vec![RData::NS(NS(server))],
            (RecordType::TXT, _) => {
                let records = self.0.lock().unwrap();
                records.iter().filter(|(its, _)| its == name).map(|(_, text)| RData::TXT(text.clone())).collect()
            }
            _ => Vec::new(),
        };
        found.into_iter().map(|data| Record::from_rdata(name.clone(), 0, data)).collect()
    }
}
