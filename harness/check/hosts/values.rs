//! Values that several objects of an ingress hold. In each function, `owner` names the object in a message.

use std::net::IpAddr;

use ipnet::IpNet;

use super::verdict::{doubt, dropped};
use crate::check::hosts::routes::Dropped;
use crate::support::go::go_regex_compiles;
use crate::support::json::{is_placeholder, is_variable};
use crate::support::shortened;

pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

pub fn one_of(owner: &str, key: &str, value: &str, known: &str) -> Result<(), Dropped> {
    if value.is_empty() || is_variable(value) || is_among(known, value) {
        return Ok(());
    }
    let why = format!("{owner} has the unknown {key} {}", shortened(value));
    dropped(why, format!("use one of {}", known.replace(' ', ", ")))
}

pub fn pattern(owner: &str, value: &str) -> Result<(), Dropped> {
    match go_regex_compiles(value) {
        Some(true) => Ok(()),
        Some(false) if !is_placeholder(value) => dropped(
            format!("{owner} has the regular expression {}, which Go cannot compile", shortened(value)),
            "write it in Go's syntax, which has no lookahead, lookbehind or backreference",
        ),
        _ => doubt(format!("lblab cannot read the regular expression {} in {owner}", shortened(value))),
    }
}

pub fn range(owner: &str, value: &str) -> Result<(), Dropped> {
    if is_variable(value) || value.parse::<IpNet>().is_ok() || value.parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    let why = format!("{owner} has {}, which is not an address or a range", shortened(value));
    dropped(why, "give each address or CIDR range as an entry of its own")
}
