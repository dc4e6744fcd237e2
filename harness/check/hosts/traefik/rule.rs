//! The `match` of an IngressRoute's route, as Traefik parses it.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::json::is_placeholder;
use crate::support::shortened;

/// Why Traefik cannot parse the rule.
pub fn flaw(rule: &str, is_v3: bool) -> Option<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"`[^`]*`|"(?:[^"\\]|\\.)*""#).expect("it is a constant"));
    static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+)\s*\(([^()]*)\)").expect("it is a constant"));
    let bare = QUOTED.replace_all(rule, "");
    if is_placeholder(&bare) {
        return None;
    }
    if bare.contains(['`', '"', '\'']) || bare.matches('(').count() != bare.matches(')').count() {
        return Some("has a quote or a bracket without its partner".to_owned());
    }
    CALL.captures_iter(&bare).find_map(|call| {
        let (_, [name, arguments]) = call.extract();
        let is_among = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        if !is_among(ONE_ARGUMENT) && !is_among(TWO_ARGUMENTS) && (is_v3 || !is_among(ONLY_V2)) {
            Some(format!("has the matcher {}, which this Traefik lacks", shortened(name)))
        } else {
            (is_v3 && is_among(ONE_ARGUMENT) && arguments.contains(','))
                .then(|| format!("gives {name} several values, and Traefik 3 takes one"))
        }
    })
}

const ONE_ARGUMENT: &str = "Host HostRegexp Path PathPrefix PathRegexp Method ClientIP";
const TWO_ARGUMENTS: &str = "Header HeaderRegexp Query QueryRegexp";
const ONLY_V2: &str = "Headers HeadersRegexp HostHeader";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_quoted_is_no_flaw(value in "[^`]{0,12}", is_v3: bool) {
            let rule = format!("Host(`a`) && !(PathRegexp(`{value}`) || Header(`a`, `{value}`))");
            prop_assert_eq!(flaw(&rule, is_v3), None);
            prop_assert!(flaw(&rule[..rule.len() - 1], is_v3).is_some());
        }
    }
}
