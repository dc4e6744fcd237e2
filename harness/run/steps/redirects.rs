//! Whether a request is redirected, how often, and where to.

use anyhow::{Result, bail, ensure};
use url::Url;

use super::claim::{self, Seen, http_response};
use super::typed::Polarity;
use super::{Step, Subject};
use crate::net::client::{Exchange, FailureKind, Response};
use crate::run::scenario::traffic::Needs;
use crate::run::scenario::{World, requests};
use crate::support::wait::require;

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("the request [is|is not] redirected( to {url})", is_redirected)
            .about(Subject::Request)
            .held()
            .on_balancer()
            .linted(|_, (_, url): (Polarity, Option<String>)| ensure_no_fragment(url.as_deref()))
            .means(
                "Compares the whole URL, with its query. If the request does not follow redirects, the URL is the one \
                 in the response's `Location` header. If the request follows redirects, the last redirect must lead \
                 to the URL, and `is not` means that no redirect leads there, with or without a query.",
                r#"Then the request is redirected to "https://shop/cart""#,
            ),
        Step::assertion("the request is redirected {int} time(s)", is_redirected_times)
            .about(Subject::Request)
            .on_balancer()
            .means(
                "Counts the redirects of a request that was sent `following redirects`.",
                "Then the request is redirected 1 time",
            ),
    ]
}

async fn is_redirected(world: &mut World, (polarity, url): (Polarity, Option<String>)) -> Result<()> {
    ensure_no_fragment(url.as_deref())?;
    let wanted = url.map(|url| anyhow::Ok(Url::parse(&requests::full_url(world, &url)?)?)).transpose()?;
    let what = wanted.as_ref().map_or("a redirect".to_owned(), |url| format!("a redirect to {url}"));
    let is_negative = polarity.is_negative();
    if let Some((cluster, host)) = world.ground.cluster().ok().zip(wanted.as_ref().and_then(Url::host_str)) {
        let is_misspelt = is_negative && cluster.variables.owns_host(host) && !cluster.has_named(host);
        ensure!(!is_misspelt, "no object of the scenario has the host {host}, so no redirect could lead there");
    }
    let look = move |exchange: &Exchange| look_at(exchange, wanted.as_ref(), is_negative);
    // A redirect has been seen even if the host that it leads to is outside the lab.
    claim::expect(world, polarity, Needs::Connection, what, look).await
}

async fn is_redirected_times(world: &mut World, hops: usize) -> Result<()> {
    let meets = move |exchange: &Exchange| {
        let next = exchange.result.as_ref().ok().and_then(Response::redirect);
        ensure!(next.is_none(), "a redirect to {}, which the request does not follow", next.unwrap_or_default());
        require!(exchange.redirects.len() == hops, "redirects to {:?}", exchange.redirects)
    };
    requests::expect(world, Needs::Answer, format!("{hops} redirects"), meets).await.map(drop)
}

fn look_at(exchange: &Exchange, wanted: Option<&Url>, is_negative: bool) -> Result<Seen> {
    let location = exchange.result.as_ref().ok().and_then(Response::redirect);
    let unfollowed = exchange.unfollowed_redirect().or(location.map(str::to_owned));
    let targets: Vec<String> = exchange.redirects.iter().cloned().chain(unfollowed).collect();
    let Some(last) = targets.last() else {
        return Ok(Seen::new(false, format!("{} and no redirect", http_response(exchange)?.summary())));
    };
    let way = format!("a redirect to {}", targets.join(", and then to "));
    if let Err(failure) = &exchange.result {
        // Redirects that go round in a circle lead nowhere. After any failure, more redirects might have followed.
        if is_negative || (failure.kind == FailureKind::Other && !failure.is_lblabs_limit()) {
            bail!("{way}, and then {failure}");
        }
    }
    let is_wanted = |target: &String| wanted.is_none_or(|wanted| target == wanted.as_str());
    // A login page is still that page with a query that says where to return.
    let is_unwanted = |target: &String| {
        is_wanted(target) || target.split_once('?').is_some_and(|(page, _)| is_wanted(&page.to_owned()))
    };
    Ok(Seen::new(if is_negative { targets.iter().any(is_unwanted) } else { is_wanted(last) }, way))
}

fn ensure_no_fragment(url: Option<&str>) -> Result<()> {
    require!(
        url.is_none_or(|url| !url.contains('#')),
        "this step does not compare the part after #; use `the response header \"Location\" has` for that part"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::typed::Word;
    use super::*;

    /// Whether `is redirected` passes, and whether `is not redirected` does.
    fn verdicts(followed: &[&str], result: &Value, wanted: Option<&str>) -> [bool; 2] {
        let exchange = json!({
            "url": "http://shop.test/a/b", "redirects": followed, "version": "One", "result": result,
            "started_ms": 0, "ended_ms": 0,
        });
        let (exchange, wanted) = (serde_json::from_value(exchange).unwrap(), wanted.map(|url| url.parse().unwrap()));
        ["is", "is not"].map(|words| {
            let polarity = Polarity::parse(words).unwrap();
            let seen = look_at(&exchange, wanted.as_ref(), polarity.is_negative());
            seen.and_then(|seen| seen.ensure_agrees_with(&polarity)).is_ok()
        })
    }

    #[test]
    fn a_redirect_is_judged_by_where_it_leads() {
        let answer =
            |status: u16, to: &str| json!({"Ok": {"status": status, "headers": [["location", to]], "body": ""}});
        let failure = |kind: &str| json!({"Err": {"kind": kind, "detail": ""}});
        let (cart, login) = ("https://shop.test/cart", "https://shop.test/login");
        for (followed, result, wanted, expected) in [
            (&[][..], answer(308, "https://Shop.test:443/cart"), Some(cart), [true, false]),
            (&[], answer(302, "../cart"), Some("http://shop.test:80/cart"), [true, false]),
            (&[], answer(302, "/cart"), Some(cart), [false, true]),
            (&[], answer(308, "https://shop.test/cart?a"), Some(cart), [false, false]),
            (&[], answer(302, "mailto:a@shop.test"), None, [true, false]),
            (&[], answer(201, cart), None, [false, true]),
            (&[], failure("Timeout"), None, [false, false]),
            (&[cart, login], answer(200, ""), Some(login), [true, false]),
            (&[cart, login], answer(200, ""), Some(cart), [false, false]),
            (&[login], failure("Unresolved"), Some(login), [true, false]),
            (&[login], failure("Timeout"), Some(cart), [false, false]),
            (&[cart, cart], failure("Other"), Some(cart), [false, false]),
        ] {
            assert_eq!(verdicts(followed, &result, wanted), expected, "{followed:?} {result} {wanted:?}");
        }
    }
}
