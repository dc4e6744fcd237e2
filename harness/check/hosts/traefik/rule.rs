//! The `match` of an IngressRoute's route. Traefik parses it as an expression of Go.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::check::hosts::routes::Dropped;
use crate::check::hosts::values::{is_among, pattern, range};
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::support::json::{is_placeholder, is_variable};
use crate::support::{REDACTED, shortened};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    V2,
    V3,
}

const STRING: &str = r#"`[^`]*`|"(?:[^"\\\n]|\\.)*""#;
/// Stands for a matcher with its values.
const MATCHER: &str = "\0";
const OWNER: &str = "its rule";
const FIX: &str = "write the route's `match` in the syntax of this version of Traefik";

/// A rule of an unknown syntax may be in either.
pub fn judge(rule: &str, syntax: Option<Syntax>) -> Result<(), Dropped> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let call = format!(r"(\w+)[ \t]*\(\s*((?:(?:{STRING})[ \t]*,\s*)*(?:{STRING})?)[ \t]*\)");
        Regex::new(&call).expect("it is a constant")
    });
    let Some(syntax) = syntax else {
        return judge(rule, Some(Syntax::V3)).or_else(|flaw| judge(rule, Some(Syntax::V2)).map_err(|_| flaw));
    };
    let outline = CALL.replace_all(rule.trim(), MATCHER);
    if is_placeholder(&outline) {
        return doubt("a part of its rule is to be filled in later");
    }
    if !is_expression(&outline) {
        let why = "its rule does not parse";
        let fix =
            "put each value in backticks, and join the matchers with && or ||. A line must end with that operator";
        return dropped(why, fix);
    }
    if !rule.contains('!') && rule.split("||").any(wants_two_hosts) {
        return dropped("its rule wants two hosts at once, so it takes no request", "join the hosts with ||");
    }
    worst(CALL.captures_iter(rule).map(|call| {
        let (_, [name, arguments]) = call.extract();
        matcher(name, arguments, syntax)
    }))
}

fn wants_two_hosts(conjunction: &str) -> bool {
    static HOST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bHost\(`([\w.-]+)`\)").expect("it is a constant"));
    let hosts = HOST.captures_iter(conjunction).map(|found| found[1].to_lowercase());
    hosts.collect::<HashSet<_>>().len() > 1
}

fn is_expression(outline: &str) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"&&|\|\||[^ \t\r]").expect("it is a constant"));
    let (mut depth, mut wants_operand) = (0_usize, true);
    for token in TOKEN.find_iter(outline) {
        match (wants_operand, token.as_str()) {
            // After an operand, Go takes the end of a line for the end of the expression.
            (true, "!" | "\n") => {}
            (true, "(") => depth += 1,
            (true, MATCHER) => wants_operand = false,
            (false, ")") if depth > 0 => depth -= 1,
            (false, "&&" | "||") => wants_operand = true,
            _ => return false,
        }
    }
    depth == 0 && !wants_operand
}

fn matcher(written: &str, arguments: &str, syntax: Syntax) -> Result<(), Dropped> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(STRING).expect("it is a constant"));
    let known = match syntax {
        Syntax::V2 => "Host HostHeader HostRegexp ClientIP Path PathPrefix Method Headers HeadersRegexp Query",
        Syntax::V3 => {
            "Host HostRegexp ClientIP Path PathPrefix PathRegexp Method Header HeaderRegexp Query QueryRegexp"
        }
    };
    let is_meant = |name: &&str| {
        let capitalised = name[..1].to_owned() + &name[1..].to_lowercase();
        [(*name).to_owned(), name.to_lowercase(), name.to_uppercase(), capitalised].iter().any(|one| one == written)
    };
    let Some(name) = known.split(' ').find(is_meant) else {
        return dropped(format!("its rule has the matcher {}, which this Traefik lacks", shortened(written)), FIX);
    };
    let unquoted = |quoted: &str| {
        let inner = quoted[1..quoted.len() - 1].to_owned();
        serde_json::from_str(quoted).unwrap_or(inner)
    };
    let values: Vec<String> = VALUE.find_iter(arguments).map(|found| unquoted(found.as_str())).collect();
    if values.iter().any(|value| value == REDACTED) {
        return Ok(());
    }
    let wanted = match (syntax, values.len()) {
        (_, count) if count == 0 || values.iter().any(String::is_empty) => Some("an empty value"),
        (Syntax::V2, count) => (name.starts_with("Headers") && count % 2 == 1).then_some("a name without a value"),
        (Syntax::V3, count) if name.starts_with("Header") => (count != 2).then_some("other than a name and a value"),
        (Syntax::V3, count) if name.starts_with("Query") => (count > 2).then_some("more than a name and a value"),
        (Syntax::V3, count) => (count > 1).then_some("several values, and Traefik 3 takes one"),
    };
    if let Some(flaw) = wanted {
        return dropped(format!("its rule gives {name} {flaw}"), FIX);
    }
    let is_key = |at: usize| at.is_multiple_of(2) && (name.starts_with("Header") || name.starts_with("Query"));
    let checked = values.iter().enumerate().filter(|(at, one)| !is_key(*at) && !is_variable(one));
    worst(checked.map(|(_, one)| value(name, one, syntax)))
}

fn value(matcher: &str, value: &str, syntax: Syntax) -> Result<(), Dropped> {
    let flaw = |how: &str, fix: &str| dropped(format!("its rule gives {matcher} {}, {how}", shortened(value)), fix);
    let is_path = is_among("Path PathPrefix", matcher);
    match matcher {
        "ClientIP" => range(OWNER, value),
        "Host" if !value.is_ascii() => flaw("which is not ASCII", "write the host in Punycode"),
        _ if is_path && !value.starts_with('/') => flaw("which does not start with /", "start the path with /"),
        _ if is_path && syntax == Syntax::V3 && value.contains('{') => {
            flaw("and Traefik 3 takes the braces literally", "use PathRegexp")
        }
        // Traefik 2 has templates here.
        "HostRegexp" if syntax == Syntax::V2 => Ok(()),
        _ if matcher.ends_with("Regexp") => pattern(OWNER, value),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_refused(rule: &str, syntax: Option<Syntax>) -> bool {
        matches!(judge(rule, syntax), Err(Dropped::Surely(_)))
    }

    #[test]
    fn what_traefik_refuses_is_refused() {
        let mut rules =
            [", Host(`b`)", "| Path(`/`)", "& Path(`/`)", "and Path(`/`)", "Path(`/`)", "&&", "\n&& Path(`/`)"]
                .map(|rest| format!("Host(`a`) {rest}"))
                .to_vec();
        rules.extend(
            ["Path(/a)", "Path('/a')", "Path(`a`)", "Path()", "Host(``)", "ClientIP(`10/8`)", "pathPrefix(`/`)", ""]
                .map(str::to_owned),
        );
        rules.extend(
            ["Host(`a`) && Host(`b`)", "Header(`a`)", "PathRegexp(`^/(?!a)`)", "Headers(`a`)"].map(str::to_owned),
        );
        for rule in rules {
            assert!(is_refused(&rule, None), "{rule}");
        }
    }

    #[test]
    fn each_syntax_has_its_own_matchers() {
        for (rule, own, other) in [
            ("Header(`a`, `b`)", Syntax::V3, Syntax::V2),
            (
                r#"host("a") &&
                PathRegexp("\\.js$")"#,
                Syntax::V3,
                Syntax::V2,
            ),
            ("Headers(`a`, `b`)", Syntax::V2, Syntax::V3),
            ("Path(`/{id:[0-9]+}`)", Syntax::V2, Syntax::V3),
        ] {
            assert!(judge(rule, Some(own)).is_ok() && judge(rule, None).is_ok(), "{rule}");
            assert!(is_refused(rule, Some(other)), "{rule}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_quoted_is_no_flaw(value in "[^`]{1,12}") {
            let rule = format!("Host(`a`) && !(Method(`{value}`) || Query(`{value}`))");
            prop_assert!(judge(&rule, Some(Syntax::V2)).is_ok() && judge(&rule, Some(Syntax::V3)).is_ok());
            prop_assert!(is_refused(&rule[..rule.len() - 1], None));
        }
    }
}
