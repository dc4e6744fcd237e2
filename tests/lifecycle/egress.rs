//! What a lab's containers can reach beyond the lab. All that is dialled is a listener of the test's own, in the
//! engine's network namespace.

use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener};

use crate::common::{Folder, Warm};

/// Neither by the default route nor at the bridge's own address is the engine's host reached.
pub fn assert_lab_is_closed(lab: &str) {
    let folder = Folder::new();
    for listener in ["bridge", lab].map(|network| listen(gateways(network)[0])) {
        assert!(reaches(&passing_container("bridge"), listener), "the listener is deaf to all");
        for client in clients(lab) {
            assert!(!reaches(&client, listener), "`docker {client}` has reached {listener}");
        }
    }
    // With no server of a container's own, Docker's DNS would forward from the host.
    for part in ["control-plane", "worker", "agent"] {
        let servers = folder.run("docker", &format!("inspect --format {{{{.HostConfig.Dns}}}} {lab}-{part}"));
        assert_eq!(servers.exits(0).out.trim(), "[127.0.0.1]");
    }
}

pub fn only_listed_addresses_are_reached() {
    let (folder, listed) = (Folder::new(), listen(gateways("bridge")[0]));
    folder.write("open.yaml", format!("cluster: {{ipFamily: dual, workers: 1, allowedEgress: [{}/32]}}", listed.ip()));
    let up = folder.lblab("up --topology open.yaml --format json").exits(0).json();
    let lab = Warm(up["name"].as_str().unwrap().to_owned());
    let others: Vec<SocketAddr> = gateways(&lab.0).into_iter().map(listen).collect();
    assert!(
        others.iter().any(SocketAddr::is_ipv6)
            && others.iter().all(|other| reaches(&passing_container("host"), *other))
    );
    folder.run("docker", &format!("restart --signal KILL {}-worker", lab.0)).exits(0);
    for client in clients(&lab.0) {
        assert!(reaches(&client, listed), "`docker {client}` has not reached {listed}");
        assert!(
            !others.iter().any(|other| reaches(&client, *other)),
            "`docker {client}` has reached one of {others:?}"
        );
    }
}

/// The names of lblab's nftables tables on the engine's host.
pub fn tables() -> Vec<String> {
    let listing =
        Folder::new().run("docker", &format!("{} nft list tables", passing_container("host --cap-add=NET_ADMIN")));
    listing.exits(0).out.lines().filter(|line| line.contains("lblab")).map(str::to_owned).collect()
}

/// Each is the start of a `docker` command: for a node, a pod, the agent, and a container at its first moment.
fn clients(lab: &str) -> [String; 4] {
    let pods = Folder::new().run("docker", &format!("exec {lab}-control-plane ls /run/netns")).exits(0).out;
    let pod = format!("exec {lab}-control-plane nsenter --net=/run/netns/{}", pods.lines().next().unwrap());
    [format!("exec {lab}-worker"), pod, format!("exec {lab}-agent"), passing_container(lab)]
}

fn passing_container(network: &str) -> String {
    format!("run --rm --network {network} {}", Folder::new().lblab("images tools").exits(0).out.trim())
}

fn reaches(client: &str, listener: SocketAddr) -> bool {
    let ran = Folder::new()
        .run("docker", &format!("{client} curl --silent --noproxy * --connect-timeout 2 http://{listener}/"));
    // The others are curl's codes for a failed connection and a timeout.
    assert!(matches!(ran.code, Some(0 | 7 | 28)), "{ran:?}");
    ran.code == Some(0)
}

/// The engine's own addresses on that network. Each is the first of its subnet.
fn gateways(network: &str) -> Vec<IpAddr> {
    let details = Folder::new().run("docker", &format!("network inspect {network}")).exits(0).json();
    let subnets = details[0]["IPAM"]["Config"].as_array().unwrap().iter();
    let subnets = subnets.map(|range| range["Subnet"].as_str().unwrap().parse::<ipnet::IpNet>().unwrap());
    subnets.map(|subnet| subnet.hosts().find(|address| *address != subnet.network()).unwrap()).collect()
}

fn listen(address: IpAddr) -> SocketAddr {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let socket = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 1024]).and_then(|_| stream.write_all(b"HTTP/1.0 204 No Content\r\n\r\n"));
        }
    });
    socket
}
