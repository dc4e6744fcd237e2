//! gRPC's health check, `grpc.health.v1.Health/Check`, as it is on the wire.
//!
//! Its request has one string and its answer one number, each in field 1. protobuf's own wrappers of a string and a
//! number have the same form, so no generated code is needed.

use bytes::{BufMut, Bytes};
use http::HeaderMap;
use prost::Message;

use super::{Failure, FailureKind, Response};

pub const CHECK_PATH: &str = "/grpc.health.v1.Health/Check";
pub const CONTENT_TYPE: &str = "application/grpc";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::FromRepr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[repr(i32)]
pub enum Health {
    Unknown,
    Serving,
    NotServing,
    ServiceUnknown,
}

/// A flag that says "not compressed", the length, and the message.
pub fn frame(message: &impl Message) -> Bytes {
    let mut framed = vec![0];
    framed.put_u32(message.encoded_len() as u32);
    framed.extend(message.encode_to_vec());
    framed.into()
}

pub fn unframe<M: Message + Default>(framed: &[u8]) -> Option<M> {
    let (length, message) = framed.strip_prefix(&[0])?.split_first_chunk()?;
    (u32::from_be_bytes(*length) as usize == message.len()).then(|| M::decode(message).ok())?
}

/// The response with the health as its body. Anything but a call that ended well is a failure.
pub(super) fn read_answer(response: Response, body: &[u8], trailers: &HeaderMap) -> Result<Response, Failure> {
    let failure = |detail: String| Failure::new(FailureKind::Grpc, detail);
    // A call that fails at once has its trailers among the headers.
    let field = |name: &str| trailers.get(name).and_then(|value| value.to_str().ok()).or(response.header(name));
    match field("grpc-status") {
        Some("0") if response.status == 200 => {}
        Some(code) => {
            return Err(failure(format!("grpc-status {code}: {}", field("grpc-message").unwrap_or_default())));
        }
        None => return Err(failure(format!("HTTP status {} with no grpc-status", response.status))),
    }
    let health = unframe(body).and_then(Health::from_repr).ok_or_else(|| failure("no health in the answer".into()))?;
    Ok(Response { body: health.to_string(), ..response })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_call_that_ended_well_has_a_health() {
        let read = |status: Option<&'static str>, body: &[u8]| {
            let trailers = status.map(|code| ("grpc-status".parse().unwrap(), code.parse().unwrap()));
            let response = Response { status: 200, headers: Vec::new(), body: String::new() };
            read_answer(response, body, &trailers.into_iter().collect()).map(|response| response.body).ok()
        };
        let serving = [0, 0, 0, 0, 2, 8, 1];
        assert_eq!(read(Some("0"), &serving).unwrap(), "SERVING");
        assert_eq!([read(None, &serving), read(Some("5"), &serving), read(Some("0"), b"ok")], [None, None, None]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_survives_its_frame_and_no_part_of_one_is_read(name in "\\PC{0,200}") {
            let framed = frame(&name);
            prop_assert_eq!(unframe::<String>(&framed[..framed.len() - 1]), None);
            prop_assert_eq!(unframe(&framed), Some(name));
        }
    }
}
