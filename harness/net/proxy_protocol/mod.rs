//! PROXY protocol headers, versions 1 and 2: make them and read them. No I/O.

mod read;
mod write;

pub use read::{Header, Malformed, Tlv, Version, read};
pub use write::{Extras, Preamble};

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const CHECKSUM_TYPE: u8 = 0x03;
