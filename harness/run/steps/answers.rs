//! Compares how URLs are answered before and after a change, and what the application sees of the client.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use tokio::time::Instant;

use super::client_address::is_seen_as_itself;
use super::{Step, Subject};
use crate::net::client::Exchange;
use crate::run::scenario::real_client::{Answer, Outcome};
use crate::run::scenario::requests::IN_A_ROW;
use crate::run::scenario::traffic::Sending;
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::{QUIET, Timer, hopeless};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("{client} notes how {url} is answered", note)
            .starting(Subject::NotedAnswers)
            .on_balancer()
            .means(
                "Use this step before a change. The request follows redirects. The step waits for 30 equal answers in \
                 a row, and notes that answer and what the application saw of the client. A 404 or a closed port is \
                 noted as \"not served\" after 30 s. For any other error, the step waits as long as an assertion does.",
                r#"Given an outside client notes how "https://shop/cart" is answered"#,
            ),
        Step::assertion("each noted URL is answered as before", is_as_before)
            .about(Subject::NotedAnswers)
            .on_balancer()
            .means(
                "Each URL that worked must still work, and a success must not have become a denial. An application \
                 that saw the client's own address, or HTTPS, must still see it. The report lists any other difference \
                 in what the application sees. A URL that was not served must work, or still not be served. If a URL \
                 gave another error before the change and does not work now, the scenario gets no verdict.",
                "Then each noted URL is answered as before",
            ),
    ]
}

#[derive(Default)]
struct Noted {
    answers: Vec<(Sending, Outcome)>,
    /// When the first URL was noted after a change, with that change's time. All URLs come up side by side, so they
    /// share one wait.
    first_look: Option<(u64, Instant)>,
}

/// The latest answers, which are all the same.
struct Streak {
    summary: String,
    length: usize,
    quiet: Timer,
}

/// What an echo application says of a request.
struct View {
    has_own_address: Option<bool>,
    fields: BTreeMap<&'static str, String>,
}

async fn note(world: &mut World, (client, url): (Client, String)) -> Result<()> {
    let sending = requests::sending(world, client, &url).await?.patient().following_redirects();
    settle::for_certificates(world).await?;
    let (change_ms, first_look) = (world.change_began_ms, world.state::<Noted>().first_look);
    let first_look = first_look.filter(|(its, _)| *its == change_ms).unwrap_or((change_ms, Instant::now()));
    let best = best_answer(world, &sending, first_look.1).await?;
    let (url, summary) = (&sending.request.url, best.summary());
    if best.answer.may_be_usual() {
        requests::take_as_usual(world, &sending.client, &best);
        let unseen = format!("not compared: what lies behind the {summary} of {url}");
        world.traffic.notes.get_mut().extend((best.answer != Answer::Success).then_some(unseen));
    } else {
        world.ensure_not_lost_to_starvation([&best])?;
        let note = format!("{url} did not work before the change: {} got {summary}", who(&sending));
        world.traffic.notes.get_mut().insert(note);
    }
    let noted = world.state::<Noted>();
    noted.first_look = Some(first_look);
    noted.answers.push((sending, best));
    Ok(())
}

/// Sends the request until its answers are steady, or the wait that began at `first_look` is over. The best answer
/// counts, so that lost requests cannot excuse the URL from the comparison.
async fn best_answer(world: &World, sending: &Sending, first_look: Instant) -> Result<Outcome> {
    let (mut best, mut streak, at_least) = (None::<Outcome>, None::<Streak>, Timer::started(QUIET));
    loop {
        let round = requests::judged_round(world, sending).await?;
        let (last, is_uniform) = (round[0].clone(), round.iter().all(|one| one.summary() == round[0].summary()));
        streak = is_uniform.then(|| Streak::after(streak.take(), last.summary(), round.len()));
        let best_so_far = best.take().into_iter().chain(round).min_by_key(rank).expect("a round is never empty");
        let is_steady = streak.as_ref().is_some_and(|streak| {
            streak.length >= IN_A_ROW && (last.answer == Answer::Success || streak.quiet.has_elapsed())
        });
        let has_come_up =
            last.answer.may_be_usual() || (is_not_served(&last) && first_look.elapsed() >= TIME_TO_COME_UP);
        let is_over = first_look.elapsed() >= world.timeout && at_least.has_elapsed();
        let has_been_better = best_so_far.answer.may_be_usual() && rank(&best_so_far) < rank(&last);
        if is_steady && has_come_up && !has_been_better {
            return Ok(last);
        }
        if is_over {
            return Ok(best_so_far);
        }
        best = Some(best_so_far);
        if streak.is_none() || last.answer != Answer::Success {
            tokio::time::sleep(PAUSE).await;
        }
    }
}

/// The lowest is the best. Any other error comes before "not served", since it shows that a route may exist.
fn rank(outcome: &Outcome) -> (bool, bool, bool) {
    (outcome.answer != Answer::Success, !outcome.answer.may_be_usual(), is_not_served(outcome))
}

/// Whether no route takes the URL, or nothing takes connections on its port.
fn is_not_served(Outcome { exchange, answer, .. }: &Outcome) -> bool {
    let has_no_port = exchange.peer.is_some() && exchange.local.is_none() && exchange.redirects.is_empty();
    *answer == Answer::Failure && exchange.result.as_ref().map_or(has_no_port, |response| response.status == 404)
}

async fn is_as_before(world: &mut World, (): ()) -> Result<()> {
    let noted = world.state::<Noted>().answers.clone();
    let has_worked = noted.iter().any(|(_, before)| before.answer.may_be_usual());
    ensure!(has_worked, hopeless("no step has noted a URL that works"));
    settle::for_certificates(world).await?;
    let samples = try_join_all(noted.iter().map(|(sending, _)| answers_now(world, sending))).await?;
    let (mut differences, mut not_compared) = (Vec::new(), Vec::new());
    for ((sending, before), sample) in noted.iter().zip(samples) {
        let asked = format!("{} from {}", sending.request.url, who(sending));
        if is_not_served(before) && sample.iter().all(|now| now.answer.may_be_usual() || is_not_served(now)) {
            continue;
        }
        world.ensure_not_lost_to_starvation(&sample)?;
        if let Some(worse) = sample.iter().find_map(|now| ensure_is_no_worse(before, now).err()) {
            let is_comparable = before.answer.may_be_usual() || is_not_served(before);
            if is_comparable { &mut differences } else { &mut not_compared }.push(format!("{asked}: {worse}"));
        }
        let changes = View::of(&sample[0].exchange).changes_since(&View::of(&before.exchange));
        world.traffic.notes.get_mut().extend(changes.iter().map(|change| format!("{asked}: {change}")));
    }
    ensure!(differences.is_empty(), hopeless(differences.join("\n")));
    if not_compared.is_empty() {
        return Ok(());
    }
    let reason = format!(
        "lblab cannot tell what the change does to a URL that did not work before the change\n{}",
        not_compared.join("\n")
    );
    Err(match world.ground.cluster_mut() {
        Ok(cluster) => cluster.tenant.notes.cannot_run(reason),
        Err(_) => hopeless(reason),
    })
}

async fn answers_now(world: &World, sending: &Sending) -> Result<Vec<Outcome>> {
    let mut sample = Vec::new();
    while sample.len() < IN_A_ROW {
        sample.extend(requests::judged_round(world, sending).await?);
    }
    Ok(sample)
}

fn ensure_is_no_worse(before: &Outcome, now: &Outcome) -> Result<()> {
    let works = now.is_success || (!before.answer.may_be_usual() && now.answer.may_be_usual());
    ensure!(works, "it gave {}, and now gives {}", before.summary(), now.summary());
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

impl Streak {
    fn after(earlier: Option<Self>, summary: String, count: usize) -> Self {
        match earlier.filter(|earlier| earlier.summary == summary) {
            Some(earlier) => Self { length: earlier.length + count, ..earlier },
            None => Self { summary, length: count, quiet: Timer::started(QUIET) },
        }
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
/// How long a route may be on its way, and give a 404, after the ingress has had its time to reload.
const TIME_TO_COME_UP: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);
