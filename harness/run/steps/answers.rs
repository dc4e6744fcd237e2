//! Compares how URLs are answered before and after a change, and what the application sees of the client.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;

use super::client_address::is_seen_as_itself;
use super::{Step, Subject};
use crate::net::client::Exchange;
use crate::run::scenario::real_client::{Answer, Outcome};
use crate::run::scenario::traffic::Sending;
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::hopeless;

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("{client} notes how {url} is answered", note).starting(Subject::NotedAnswers).on_balancer().means(
            "Use it before a change. It follows redirects, and notes the answer and what the application has seen of \
             the client. If the URL does not work, the report says so, and it is not compared.",
            r#"Given an outside client notes how "https://shop/cart" is answered"#,
        ),
        Step::assertion("each noted URL is answered as before", is_as_before).about(Subject::NotedAnswers).on_balancer().means(
            "Each one that worked still works, and a success has not become a denial. An application that saw the \
             client's own address, or HTTPS, still does. The report has any other difference in what it sees.",
            "Then each noted URL is answered as before",
        ),
    ]
}

#[derive(Default)]
struct Noted(Vec<(Sending, Outcome)>);

/// What an echo application says of a request.
struct View {
    has_own_address: Option<bool>,
    fields: BTreeMap<&'static str, String>,
}

async fn note(world: &mut World, (client, url): (Client, String)) -> Result<()> {
    let sending = requests::sending(world, client, &url).await?.patient().following_redirects();
    settle::for_certificates(world).await?;
    let mut round = requests::judged_round(world, &sending).await?;
    // The best answer counts, so that one lost request cannot excuse the URL from the comparison.
    round.sort_by_key(|one| (one.answer != Answer::Success, !one.answer.may_be_usual()));
    let best = round.remove(0);
    if best.answer.may_be_usual() {
        requests::take_as_usual(world, &sending.client, &best);
        let unseen = format!("not compared: what lies behind the {} of {}", best.summary(), sending.request.url);
        world.traffic.notes.get_mut().extend((best.answer != Answer::Success).then_some(unseen));
        world.state::<Noted>().0.push((sending, best));
    } else {
        world.ensure_not_lost_to_starvation([&best])?;
        let note = format!(
            "not compared: {} gave {} {} before the change",
            sending.request.url,
            who(&sending),
            best.summary()
        );
        world.traffic.notes.get_mut().insert(note);
    }
    Ok(())
}

async fn is_as_before(world: &mut World, (): ()) -> Result<()> {
    let noted = world.state::<Noted>().0.clone();
    ensure!(!noted.is_empty(), hopeless("no step has noted a URL that works"));
    settle::for_certificates(world).await?;
    let world = &*world;
    let rounds = try_join_all(noted.iter().map(|(sending, _)| requests::judged_round(world, sending))).await?;
    let mut differences = Vec::new();
    for ((sending, before), round) in noted.iter().zip(rounds) {
        world.ensure_not_lost_to_starvation(&round)?;
        let asked = format!("{} from {}", sending.request.url, who(sending));
        if let Some(worse) = round.iter().find_map(|now| ensure_is_no_worse(before, now).err()) {
            differences.push(format!("{asked}: {worse}"));
        }
        let changes = View::of(&round[0].exchange).changes_since(&View::of(&before.exchange));
        world.traffic.notes.borrow_mut().extend(changes.iter().map(|change| format!("{asked}: {change}")));
    }
    ensure!(differences.is_empty(), hopeless(differences.join("\n")));
    Ok(())
}

fn ensure_is_no_worse(before: &Outcome, now: &Outcome) -> Result<()> {
    ensure!(now.is_success, "it gave {}, and now gives {}", before.summary(), now.summary());
    let (before, now) = (View::of(&before.exchange), View::of(&now.exchange));
    if (before.has_own_address, now.has_own_address) == (Some(true), Some(false)) {
        bail!("the application saw the client's own address, and now sees another");
    }
    // A stand-in answers on each port that its application declares, also on one for metrics.
    let field = |view: &View, name: &str| view.fields.get(name).cloned().unwrap_or_default();
    let (old, new) = (field(&before, "port"), field(&now, "port"));
    if old != new
        && field(&before, "application") == field(&now, "application")
        && field(&now, "ports").split(' ').any(|it| it == old)
    {
        bail!(
            "it reached the application's port {old}, and now reaches its port {new}. If that is meant, keep the application"
        );
    }
    let is_secure = |view: &View| view.fields.get(SCHEME).map(|scheme| scheme == "https");
    ensure!(
        (is_secure(&before), is_secure(&now)) != (Some(true), Some(false)),
        "the application is no longer told of HTTPS"
    );
    Ok(())
}

fn who(sending: &Sending) -> String {
    match &sending.client {
        Client::Outside => "an outside client".to_owned(),
        Client::Pod => "a pod".to_owned(),
        Client::Node(name) | Client::Machine(name) => name.clone(),
    }
}

impl View {
    fn of(exchange: &Exchange) -> Self {
        let field = |name: &'static str| Some((name, exchange.echoed(name)?.to_owned()));
        let fields = ["application", "port", "ports", "host", "path", SCHEME, "x-forwarded-port"]
            .into_iter()
            .filter_map(field)
            .collect();
        Self { has_own_address: is_seen_as_itself(exchange), fields }
    }

    fn changes_since(&self, before: &Self) -> Vec<String> {
        let changed = |(name, now): (&&str, &String)| {
            let old = before.fields.get(name).filter(|old| *old != now)?;
            Some(format!("the {name} was \"{old}\", and is now \"{now}\""))
        };
        let has_gained = (before.has_own_address, self.has_own_address) == (Some(false), Some(true));
        let gain = has_gained.then(|| "the application now sees the client's own address".to_owned());
        self.fields.iter().filter_map(changed).chain(gain).collect()
    }
}

const SCHEME: &str = "x-forwarded-proto";
