//! UDP: datagrams, flows and DNS queries. HTTP/3 is a form of the plain request.

use anyhow::Result;

use super::{Step, Subject};
use crate::net::addresses::Family;
use crate::net::client::Protocol;
use crate::run::scenario::traffic::Sending;
use crate::run::scenario::{Client, World, requests};

pub fn steps() -> Vec<Step> {
    vec![
        Step::request("{client} sends the datagram {string} to {name} on port {int}( over [IPv4|IPv6])", send)
            .starting(Subject::Request)
            .on_cluster()
            .means(
                "Sends the text in one UDP datagram, as the request that the next steps speak of. Each sending uses a \
                 new port. The datagram that comes back is the response's body. If none comes back, that is a timeout.",
                r#"When an outside client sends the datagram "hello" to "game" on port 5000"#,
            ),
        Step::preparation(
            "{client} keeps a flow open with the datagram {string} to {name} on port {int}( over [IPv4|IPv6])",
            keep_flow,
        )
        .starting(Subject::OpenConnection)
        .on_cluster()
        .means(
            "Sends the datagram, which must be answered. The client keeps its port, and that flow is the open \
             connection. A request on the open connection sends the same datagram from the same port.",
            r#"Given an outside client keeps a flow open with the datagram "hello" to "game" on port 5000"#,
        ),
        Step::request(
            "{client} asks {name}( on port {int})( over [IPv4|IPv6]) for the [A|AAAA|CNAME|NS|SOA|TXT] records of {name}",
            ask,
        )
        .starting(Subject::Request)
        .on_cluster()
        .means(
            "Sends a DNS query over UDP, as the request that the next steps speak of. The response's body has the \
             lines `code: No Error` and `records: 1`, and then a line such as `A: 203.0.113.1` for each record.",
            r#"When an outside client asks "${lab.publicDns}" for the AAAA records of "shop""#,
        ),
    ]
}

type Datagram = (Client, String, String, u16, Option<Family>);

async fn send(world: &mut World, datagram: Datagram) -> Result<()> {
    let sending = sending(world, datagram).await?;
    requests::send(world, sending).await
}

async fn keep_flow(world: &mut World, datagram: Datagram) -> Result<()> {
    let sending = sending(world, datagram).await?;
    requests::hold(world, sending, None).await
}

async fn ask(
    world: &mut World,
    (client, server, port, family, record_type, name): (Client, String, Option<u16>, Option<Family>, String, String),
) -> Result<()> {
    let mut sending = sending(world, (client, String::new(), server, port.unwrap_or(53), family)).await?;
    sending.request.protocol = Protocol::Dns { name: world.ground.variables().host(&name), record_type };
    requests::send(world, sending).await
}

async fn sending(world: &mut World, (client, text, host, port, family): Datagram) -> Result<Sending> {
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let mut sending = requests::sending(world, client, &format!("udp://{host}:{port}")).await?.over(family);
    (sending.request.protocol, sending.request.body) = (Protocol::Datagram, text);
    Ok(sending)
}
