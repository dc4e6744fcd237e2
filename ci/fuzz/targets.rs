//! What must hold of any input to the PROXY reader and to the certificate rules.
//!
//! `ci/fuzz/run` builds this with libFuzzer. Plain `cargo test` checks the inputs that a search starts from.

#![cfg_attr(fuzzing, no_main)]

use std::path::Path;

use lblab::pki::{Chain, Profile, judge};
use lblab::proxy_protocol::{Extras, Preamble, read};
use time::OffsetDateTime;

struct Target {
    name: &'static str,
    /// Panics if a property is broken, and answers whether the input was accepted.
    check: fn(&[u8]) -> bool,
    seeds: fn() -> Vec<Vec<u8>>,
}

const TARGETS: [Target; 2] = [
    Target { name: "proxy", check: check_header, seeds: headers },
    Target { name: "certificates", check: check_chain, seeds: chains },
];

/// However the bytes are split over reads, the receiver comes to one verdict.
fn check_header(bytes: &[u8]) -> bool {
    let whole = read(bytes);
    for cut in 0..bytes.len() {
        match (read(&bytes[..cut]), &whole) {
            (Ok(None), Ok(Some(header))) => assert!(cut < header.length, "it waits although the header is whole"),
            (Ok(None), _) | (Err(_), Err(_)) => {}
            (early, _) => assert_eq!(early, whole, "later bytes changed the verdict at {cut}"),
        }
    }
    let Ok(Some(header)) = whole else { return false };
    assert!(header.length <= bytes.len());
    true
}

fn check_chain(bytes: &[u8]) -> bool {
    let Ok(chain) = Chain::parse(bytes) else { return false };
    let now = OffsetDateTime::from_unix_timestamp(1_800_000_000).unwrap();
    let [azure, strict] = [Profile::Azure, Profile::Strict].map(|profile| judge(&chain, profile, now));
    assert!(azure.iter().all(|rejection| strict.contains(rejection)), "strict lets by what azure rejects");
    for rejection in &strict {
        assert_eq!(rejection.subject, chain.certificates()[rejection.position - 1].subject);
    }
    serde_json::to_string(chain.certificates()).expect("`lblab inspect --format json` can show it");
    let saved = Chain::parse(chain.to_pem().as_bytes()).expect("it reads back as PEM");
    assert_eq!(judge(&saved, Profile::Strict, now), strict, "PEM and DER are judged alike");
    true
}

fn headers() -> Vec<Vec<u8>> {
    let preambles = [Preamble::V1, Preamble::PLAIN_V2, Preamble::V2(Extras { checksum: true, link_id: Some(7) })];
    let longest = "[2001:1db8:1111:2222:3333:4444:5555:6666]:65535";
    let sockets = ["192.0.2.1:40000", "[2001:db8::1]:443", longest].map(|socket| socket.parse().unwrap());
    let of = |preamble: Preamble| sockets.map(|at| [preamble.for_client(at, at), preamble.for_probe(at, at)]).concat();
    preambles.into_iter().flat_map(of).chain([b"PROXY UNKNOWN\r\nGET /".to_vec()]).collect()
}

/// A bundle as PEM, and as DER, in which a changed byte is a changed field.
fn chains() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("ci/fuzz/chains");
    let both_forms = |pem: Vec<u8>| {
        [Chain::parse(&pem).unwrap().certificates().iter().flat_map(|one| one.der.clone()).collect(), pem]
    };
    folder.read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()).flat_map(both_forms).collect()
}

#[cfg(not(fuzzing))]
fn main() {
    let trial = |Target { name, check, seeds }| {
        libtest_mimic::Trial::test(format!("the_seeds_of_{name}_are_accepted"), move || {
            let seeds = seeds();
            assert!(!seeds.is_empty() && seeds.iter().all(|seed| check(seed)));
            Ok(())
        })
    };
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), TARGETS.map(trial).into()).exit()
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|target| target.name == name).expect("the targets are proxy and certificates")
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: for (number, seed) in (CHOSEN.seeds)().iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    },
    |bytes: &[u8]| {
        (CHOSEN.check)(bytes);
    }
);
