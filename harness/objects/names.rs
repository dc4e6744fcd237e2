//! The rules for names of objects.

/// Whether it can be one part of a DNS name, and so the name of an object or a container.
pub fn is_label(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&name.len()) && name.bytes().all(allowed) && name.trim_matches('-') == name
}

/// A `*` at the end of the pattern stands for the rest of the name.
pub fn name_fits(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// A `*` at the start of the pattern stands for one or more labels, as it does in DNS and in a route.
pub fn host_fits(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == host, |end| host.ends_with(end))
}

/// In a certificate, a `*` stands for exactly one label.
pub fn name_covers(name: &str, host: &str) -> bool {
    let parent = host.split_once('.').map(|(_, parent)| parent);
    name.eq_ignore_ascii_case(host)
        || name.strip_prefix("*.").zip(parent).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
}

/// Whether two different words are a slip of the keyboard apart.
pub fn is_misspelling(written: &str, meant: &str) -> bool {
    let most = if meant.len() < 6 { 1 } else { 2 };
    written != meant
        && written.len().abs_diff(meant.len()) <= most
        && strsim::damerau_levenshtein(written, meant) <= most
}

pub fn qualified(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

/// A name within the cluster, such as a webhook's, is none that a client asks for. The name is in lowercase.
pub fn is_public(name: &str, namespaces: &[&str]) -> bool {
    let host = name.trim_start_matches("*.");
    host.split_once('.').is_some_and(|(_, rest)| !namespaces.contains(&rest))
        && host.split('.').all(|label| is_label(label) && label != "svc")
        && !host.ends_with(".local")
}
