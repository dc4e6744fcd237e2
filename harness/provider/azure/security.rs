//! Who the controller lets in, by its rules in the network security group. Source: its `loadbalancer/accesscontrol.go`.

use ipnet::IpNet;

use super::resource::Security;
use super::{DENY_THE_REST, INTERNAL, NO_SECURITY_RULE, is_on};
use crate::net::addresses::Families;
use crate::provider::annotations::Reader;
use crate::provider::{Code, Effects, Finding, Input, Severity};
use crate::support::json::is_placeholder;

/// An item of a list of ranges.
struct Item<'a> {
    /// `None` for the Service's own field.
    annotation: Option<&'static str>,
    text: &'a str,
    /// `None` where the controller drops it.
    range: Option<IpNet>,
}

pub fn rules(input: &Input<'_>, read: &mut Reader<'_>, effects: &mut Effects) -> Result<Security, Finding> {
    let items = items(input, read);
    let valid = |is_field: bool| -> Vec<IpNet> {
        items.iter().filter(|item| item.annotation.is_none() == is_field).filter_map(|item| item.range).collect()
    };
    let (of_field, of_annotations) = (valid(true), valid(false));
    let twice = items.iter().filter(|item| item.range.is_some()).find_map(|item| item.annotation);
    if let Some(name) = twice.filter(|_| !of_field.is_empty()) {
        return Err(read.refusal(
            name,
            "is set together with loadBalancerSourceRanges",
            "keep only one of the two settings",
        ));
    }
    let tags = read.text("azure-allowed-service-tags").into_iter().flat_map(|list| list.split(','));
    let mut allowed: Vec<String> = tags.map(|tag| tag.trim().to_owned()).collect();
    if !of_field.is_empty() && !allowed.is_empty() {
        effects.warnings.push(("ConflictConfiguration", "use azure-allowed-ip-ranges beside service tags".to_owned()));
    }
    let ranges = [of_field, of_annotations].concat();
    let (fitting, misfits): (Vec<IpNet>, Vec<IpNet>) =
        ranges.iter().partition(|range| fits(range, input.service.families));
    let admits_someone = !fitting.is_empty() || !allowed.is_empty();
    let dropped: Vec<&Item<'_>> = items.iter().filter(|item| item.range.is_none()).collect();
    dropped.iter().for_each(|item| report_dropped(item, admits_someone, read, effects));
    if let Some(range) = misfits.first() {
        let cause = format!("the range {range} is of a family that the Service does not have");
        effects.warnings.push(("IPRangeFamilyMismatch", cause.clone()));
        if !admits_someone {
            read.add(Finding::error(
                Code::LockedOut,
                format!("{cause}, so nobody gets in"),
                "add a range of the Service's own IP family",
            ));
        }
    }
    if is_on(read, NO_SECURITY_RULE) {
        return Ok(Security::default());
    }
    if allowed.is_empty() && items.is_empty() && !is_on(read, INTERNAL) {
        allowed.push("Internet".to_owned());
    }
    allowed.extend(IpNet::aggregate(&fitting).iter().map(ToString::to_string));
    allowed.sort();
    allowed.dedup();
    Ok(Security { allowed, denies_the_rest: !dropped.is_empty() || (is_on(read, DENY_THE_REST) && !ranges.is_empty()) })
}

fn items<'a>(input: &Input<'a>, read: &Reader<'a>) -> Vec<Item<'a>> {
    let of_field = input.service.source_ranges.iter().map(|text| (None, text.as_str()));
    let listed = |name: &'static str| {
        read.text(name).into_iter().flat_map(|list| list.split(',')).map(move |text| (Some(name), text))
    };
    let item = |(annotation, text): (_, &'a str)| {
        let range = text.trim().parse::<IpNet>().ok().filter(|range| *range == range.trunc());
        Item { annotation, text: text.trim(), range }
    };
    of_field
        .chain(["azure-allowed-ip-ranges", "load-balancer-source-ranges"].into_iter().flat_map(listed))
        .map(item)
        .collect()
}

fn fits(range: &IpNet, families: Families) -> bool {
    families == Families::Both || range.addr().is_ipv4() == (families == Families::V4)
}

/// The Service syncs all the same, so only an event tells.
fn report_dropped(item: &Item<'_>, admits_someone: bool, read: &mut Reader<'_>, effects: &mut Effects) {
    let (place, reason) = match item.annotation {
        Some(name) => (read.key(name), "InvalidAllowedIPRanges"),
        None => ("loadBalancerSourceRanges".to_owned(), "InvalidSourceRanges"),
    };
    let text = item.text;
    effects
        .warnings
        .push((reason, format!("Found invalid {place} [{text}], ignoring and adding a default DenyAll rule")));
    let meant = text.parse::<IpNet>().map(|range| range.trunc()).or(text.parse::<std::net::IpAddr>().map(IpNet::from));
    let fix = meant.map_or("use CIDR ranges between commas".to_owned(), |range| format!("write the range as {range}"));
    let (code, severity, effect) = match text {
        _ if is_placeholder(text) => (Code::RejectedValue, Severity::Error, "it is no range"),
        _ if is_on(read, NO_SECURITY_RULE) => return,
        _ if !admits_someone => (Code::LockedOut, Severity::Error, "nobody gets in"),
        "" => (Code::IgnoredValue, Severity::Warning, "the rest of the virtual network is locked out"),
        _ => (Code::LockedOut, Severity::Error, "those clients are locked out"),
    };
    let cause = format!(
        "{place} has `{text}`, which the controller drops as invalid. The controller then denies every address that \
         is not listed, so {effect}"
    );
    read.add(Finding { code, severity, cause, fix, annotation: item.annotation.map(|name| read.key(name)) });
}
