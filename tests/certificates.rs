//! `lblab probe` and `lblab inspect`, against chains and a server that OpenSSL makes.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use common::{Folder, Running};

const SOUND: &str = "subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid\n";
const CA_ID: &str = "0A:0B:0C:0D:0E:0F:10:11:12:13";

/// Makes ca.pem, leaf.key, leaf.pem, and chain.pem with both.
fn chain(key: &str, extensions: &str, signing: &str) -> Folder {
    let folder = Folder::new();
    folder.write("extensions", extensions);
    let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
    for line in [
        format!(
            "req -x509 -newkey {key} -nodes -keyout ca.key -out ca.pem -subj /CN=ca -addext subjectKeyIdentifier={CA_ID} -addext authorityKeyIdentifier=none"
        ),
        format!("req -newkey {key} -nodes -keyout leaf.key -out leaf.csr -subj /CN=leaf"),
        format!("x509 -req -in leaf.csr -CA ca.pem -CAkey ca.key -out leaf.pem {extensions} {signing}"),
    ] {
        folder.run("openssl", &line).exits(0);
    }
    folder.write("chain.pem", folder.read("leaf.pem") + &folder.read("ca.pem"));
    folder
}

fn equal_ids() -> String {
    format!("subjectKeyIdentifier={CA_ID}\nauthorityKeyIdentifier=keyid\n")
}

const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

/// The server, and its URL.
fn serve(folder: &Folder, options: &str) -> (Running, String) {
    let mut command = folder.command("openssl", &format!("s_server -www -accept 127.0.0.1:0 {options}"));
    let mut server = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    (server, format!("https://{address}/"))
}

const LEAF: &str = "-cert leaf.pem -key leaf.key";

#[test]
fn the_probe_names_both_identifiers_of_a_bad_leaf() {
    let folder = chain("rsa:2048", &equal_ids(), "");
    let (_server, url) = serve(&folder, LEAF);
    folder.lblab(&format!("probe {url} --as azure")).exits(1).says(&format!("SKID {CA_ID} equal to its AKID {CA_ID}"));
    assert_eq!(folder.lblab(&format!("probe {url} --format json")).json()["rejections"][0]["rule"], "skid-equals-akid");
    folder.lblab(&format!("probe {url} --as hetzner")).exits(0);
}

#[test]
fn the_probe_passes_sound_self_signed_and_skidless_leaves() {
    let without_skid = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=keyid\n";
    for (key, extensions) in [("rsa:2048", SOUND), (EC, SOUND), ("ed25519", SOUND), (EC, without_skid), (EC, "")] {
        let folder = chain(key, extensions, "");
        let (_server, url) = serve(&folder, LEAF);
        folder.lblab(&format!("probe {url}")).exits(0).says("healthy: status 200");
    }
    let folder = Folder::new();
    folder.run("openssl", "req -x509 -newkey rsa:2048 -nodes -keyout leaf.key -out leaf.pem -subj /CN=self").exits(0);
    let (_server, url) = serve(&folder, LEAF);
    folder.lblab(&format!("probe {url} --as strict")).exits(0);
}

#[test]
fn azure_offers_only_tls_1_2_and_no_client_certificate() {
    let folder = chain(EC, SOUND, "");
    let (_server, url) = serve(&folder, &format!("{LEAF} -tls1_3"));
    folder.lblab(&format!("probe {url}")).exits(1).says("TLS error").says("offers only TLS 1.2");
    folder.lblab(&format!("probe {url} --as digitalocean")).exits(0);
    let (_server, url) = serve(&folder, &format!("{LEAF} -Verify 1"));
    assert!(!folder.lblab(&format!("probe {url}")).exits(1).out.contains("1.2"));
}

/// As in sections 4.3.2 to 4.3.5 and 4.3.11 of NIST's PKITS.
#[test]
fn an_issuers_name_matches_whatever_its_case_and_spaces() {
    let folder = chain(EC, SOUND, "");
    let authority = |file: &str, name: &str| {
        folder.run("openssl", &format!("req -x509 -key ca.key -utf8 -out {file} -subj '{name}'")).exits(0);
    };
    authority("signer.pem", "/O=Grüne Test/CN=Good CA");
    folder
        .run("openssl", "x509 -req -in leaf.csr -CA signer.pem -CAkey ca.key -out leaf.pem -extfile extensions")
        .exits(0);
    for (name, code) in [
        ("/O=GRÜNE TEST/CN=good ca", 0),
        ("/O=Grüne    Test/CN=  Good CA  ", 0),
        ("/O=Grüne Test/CN=GoodCA", 1),
        ("/CN=Good CA/O=Grüne Test", 1),
    ] {
        authority("ca.pem", name);
        folder.write("chain.pem", folder.read("leaf.pem") + &folder.read("ca.pem"));
        let ran = folder.lblab("inspect chain.pem --as strict").exits(code);
        assert_eq!(ran.out.contains("not in the chain"), code == 1, "{name}");
    }
}

#[test]
fn azure_sends_no_sni() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let hello = std::thread::spawn(move || {
        let mut bytes = vec![0; 4096];
        let length = listener.accept().unwrap().0.read(&mut bytes).unwrap();
        bytes[..length].to_vec()
    });
    folder.lblab(&format!("probe https://localhost:{port}/")).exits(1);
    let hello = hello.join().unwrap();
    assert!(hello[0] == 0x16 && !String::from_utf8_lossy(&hello).contains("localhost"));
}

/// Sends `head`, then `filler` until the prober hangs up. With no filler it stalls.
fn probe_of_a_backend_that_sends(head: &'static str, filler: &'static str, scheme: &str) -> common::Ran {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let backend = std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let _ = stream.read(&mut [0; 4096]);
        let _ = stream.write_all(head.as_bytes());
        while !filler.is_empty() && stream.write_all(filler.as_bytes()).is_ok() {}
        let _ = stream.read_to_end(&mut Vec::new());
    });
    let ran = Folder::new().lblab(&format!("probe {scheme}://{address}/ --timeout 2s"));
    backend.join().unwrap();
    ran
}

#[test]
fn a_backend_that_stalls_or_never_ends_gets_a_verdict() {
    probe_of_a_backend_that_sends("", "", "https").exits(1).says("no answer within 2s");
    probe_of_a_backend_that_sends("HTTP/1.1 200 OK\r\n", "", "http").exits(1).says("no answer within 2s");
    probe_of_a_backend_that_sends("HTTP/1.1 200 OK\r\n", "a: b\r\n", "http").exits(1);
    probe_of_a_backend_that_sends("", "HTTP/1.1 100 Continue\r\n\r\n", "http").exits(1).says("no answer within 2s");
    probe_of_a_backend_that_sends("HTTP/1.1 200 OK\r\n\r\n", "more", "http").exits(0);
    probe_of_a_backend_that_sends("HTTP/1.1 204 No Content\r\n\r\n", "", "http").exits(1).says("only 200 passes");
}

#[test]
fn a_bad_url_or_prober_is_bad_input() {
    for line in [
        "probe ftp://127.0.0.1/",
        "probe 127.0.0.1:1",
        "probe tcp://127.0.0.1",
        "probe http://127.0.0.1:99999/",
        "probe http://127.0.0.1:1 --as baremetal",
    ] {
        Folder::new().lblab(line).exits(2);
    }
}

#[test]
fn inspect_gives_one_verdict_however_the_chain_is_saved() {
    let folder = chain(EC, &equal_ids(), "");
    let clean = folder.lblab("inspect chain.pem").exits(1).says("skid-equals-akid: certificate 1 (CN=leaf)");
    let (leaf, ca, key) = (folder.read("leaf.pem"), folder.read("ca.pem"), folder.read("leaf.key"));
    let dump = folder.run("openssl", "x509 -in leaf.pem -text").out;
    for (index, saved) in [
        format!("\u{feff}{leaf}{ca}").replace('\n', "\r\n"),
        format!("# the shop, für später\n{key}\n\n{leaf}\n# its CA\n{ca}\n"),
        format!("{dump}{}", ca.trim_end()),
        format!("{leaf}{ca}").replace('\n', " \n    "),
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(folder.write("saved.pem", saved).lblab("inspect saved.pem").out, clean.out, "form {index}");
    }
    folder.run("openssl", "x509 -in leaf.pem -outform der -out leaf.der").exits(0);
    assert_eq!(folder.lblab("inspect leaf.der --format json").exits(1).json()["certificates"][0]["skid"], CA_ID);
}

#[test]
fn inspect_knows_openssls_signatures() {
    for (key, signing, code) in [
        ("rsa:2048", "-sha512", 0),
        ("rsa:1024", "", 0),
        ("rsa:2048", "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest", 0),
        ("ec -pkeyopt ec_paramgen_curve:P-384", "-sha384", 0),
        ("ec -pkeyopt ec_paramgen_curve:P-521", "-sha512", 0),
        ("ed25519", "", 0),
        ("rsa:2048", "-sha1", 1),
        ("rsa:2048", "-sha224", 1),
        ("rsa:2048", "-md5", 1),
        ("rsa:2048", "-sha1 -sigopt rsa_padding_mode:pss", 1),
        (EC, "-sha1", 1),
        (EC, "-sha224", 1),
    ] {
        let folder = chain(key, SOUND, signing);
        for profile in ["azure", "strict"] {
            let ran = folder.lblab(&format!("inspect chain.pem --as {profile}"));
            assert_eq!(
                (ran.code, ran.out.contains("weak-signature"), ran.out.contains("bad-signature")),
                (Some(code), code == 1, false),
                "{key} {signing}: {ran:?}"
            );
        }
    }
}

#[test]
fn inspect_accepts_no_signature_that_is_forged_or_that_it_cannot_check() {
    let curve = |name: &str| format!("ec -pkeyopt ec_paramgen_curve:{name}");
    for (key, signing, codes) in [
        (curve("P-521"), "-sha512", [0, 1]),
        (curve("P-521"), "-sha384", [0, 1]),
        (curve("P-521"), "-sha256", [0, 1]),
        (curve("P-384"), "-sha512", [0, 1]),
        (curve("P-256"), "-sha512", [0, 1]),
        ("rsa:1024".to_owned(), "-sha256", [0, 1]),
        ("rsa:1024".to_owned(), "-sha384", [4, 4]),
        ("rsa:2048".to_owned(), "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max", [4, 4]),
        (curve("secp256k1"), "-sha256", [4, 4]),
        ("ed448".to_owned(), "", [4, 4]),
    ] {
        // The other CA has the same name and key identifier.
        let (folder, other) = (chain(&key, SOUND, signing), chain(&key, SOUND, signing));
        folder.write("forged.pem", other.read("leaf.pem") + &folder.read("ca.pem"));
        for (file, code) in ["chain.pem", "forged.pem"].into_iter().zip(codes) {
            let ran = folder.lblab(&format!("inspect {file} --as strict"));
            let says = ["accepted", "bad-signature", "not checked"].map(|words| ran.out.contains(words));
            assert_eq!((ran.code, says), (Some(code), [0, 1, 4].map(|one| one == code)), "{key} {signing}: {ran:?}");
        }
    }
}

#[test]
fn a_signature_that_cannot_be_checked_fails_the_step_too() {
    let folder = chain("ed448", SOUND, "");
    assert_eq!(folder.lblab("inspect chain.pem --as strict --format json").exits(4).json()["accepted"], false);
    folder.lblab("inspect chain.pem --as azure").exits(0).says("verifies no signature");
    let feature = "Feature: A\nScenario: B\nGiven the chain in the file \"chain.pem\"\n\
        Then the strict profile accepts the chain";
    folder.write("scenarios/chain.pem", folder.read("chain.pem")).write("features/a.feature", feature);
    folder.lblab("run").exits(1).says("not checked: the signature of certificate 1 (CN=leaf)");
}

#[test]
fn an_empty_truncated_or_oversized_file_exits_2_with_the_cause() {
    let folder = chain(EC, SOUND, "");
    folder.run("openssl", "x509 -in leaf.pem -outform der -out leaf.der").exits(0);
    let (pem, der) = (folder.read("chain.pem"), std::fs::read(folder.path("leaf.der")).unwrap());
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (pem.as_bytes()[..pem.len() - 60].to_vec(), "truncated"),
        (der[..der.len() - 10].to_vec(), "truncated"),
        (folder.read("leaf.key").into_bytes(), "no certificate"),
        (pem.repeat(20).into_bytes(), "more than 32"),
        (vec![b'#'; (1 << 20) + 1], "larger than the limit of 1 MiB"),
    ] {
        folder.write("bad", bytes).lblab("inspect bad").exits(2).says("bad: ").says(cause);
    }
    folder.lblab("inspect absent.pem").exits(2).says("absent.pem: cannot be read");
}
