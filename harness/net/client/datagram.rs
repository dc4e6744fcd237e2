//! One datagram and its answer: any text, or a DNS query.

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RecordType};
use tokio::net::UdpSocket;

use super::{Failure, FailureKind, Protocol, Request, Response};

/// The socket is connected.
pub(super) async fn ask(socket: &UdpSocket, request: &Request) -> Result<Response, Failure> {
    let body = match &request.protocol {
        Protocol::Dns { name, record_type } => {
            let record_type = record_type.parse().map_err(Failure::not_sent)?;
            let query = dns_query(name, record_type).map_err(Failure::not_sent)?;
            describe(&query, &exchange(socket, &query.to_vec().map_err(Failure::not_sent)?).await?)?
        }
        _ => String::from_utf8_lossy(&exchange(socket, request.body.as_bytes()).await?).into_owned(),
    };
    Ok(Response { status: 0, headers: Vec::new(), body })
}

async fn exchange(socket: &UdpSocket, datagram: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut answer = vec![0; 65_535];
    // A late answer to an earlier datagram is none to this one.
    while socket.try_recv(&mut answer).is_ok() {}
    socket.send(datagram).await?;
    let length = socket.recv(&mut answer).await?;
    answer.truncate(length);
    Ok(answer)
}

pub fn dns_query(name: &str, record_type: RecordType) -> anyhow::Result<Message> {
    let mut query = Message::query();
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(Name::from_ascii(format!("{}.", name.trim_end_matches('.')))?, record_type));
    Ok(query)
}

fn describe(query: &Message, bytes: &[u8]) -> Result<String, Failure> {
    let unusable = |why: &str| Failure::new(FailureKind::Other, format!("what came back {why}"));
    let answer = Message::from_vec(bytes).map_err(|_| unusable("is no DNS message"))?;
    if answer.metadata.id != query.metadata.id || answer.metadata.message_type == query.metadata.message_type {
        return Err(unusable("is no answer to the query"));
    }
    if answer.metadata.truncation {
        return Err(unusable("was cut short, and may lack records"));
    }
    let records = answer.answers.iter().map(|record| format!("{}: {}\n", record.record_type(), record.data));
    let head = format!("code: {}\nrecords: {}\n", answer.metadata.response_code, answer.answers.len());
    Ok(head + &records.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_an_echo_nor_a_cut_answer_says_that_there_are_no_records() {
        let query = dns_query("shop.example.test", RecordType::AAAA).unwrap();
        let mut answer = Message::response(query.metadata.id, query.metadata.op_code);
        assert_eq!(describe(&query, &answer.to_vec().unwrap()).unwrap(), "code: No Error\nrecords: 0\n");
        answer.metadata.truncation = true;
        for unusable in [answer.to_vec().unwrap(), query.to_vec().unwrap(), b"client: 192.0.2.1".to_vec()] {
            assert!(describe(&query, &unusable).is_err());
        }
    }
}
