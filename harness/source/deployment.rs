//! Follows the releases among some objects, and the releases that those deploy, until all that a cluster gets is read.

use std::collections::HashMap;
use std::sync::Arc;

use super::checkout::Checkout;
use super::context::{Notes, RenderContext};
use super::known::{Known, Position, Scope};
use super::release::{Kind, Release};
use crate::objects::{Gap, Manifest, Subject, may_be_one_namespace};

/// The objects that one release deploys, or those that the reading started from.
#[derive(Clone)]
pub struct Delivery {
    pub position: Position,
    pub objects: Vec<Arc<Manifest>>,
    pub notes: Notes,
}

/// How far the releases are followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Far enough to tell which files of the repository are deployed.
    Repository,
    Whole,
}

struct Deployment<'a> {
    repositories: &'a Known,
    checkout: Checkout,
    depth: Depth,
    known: Known,
    /// The releases that may deploy folders, by name. Each is followed once from each entry point.
    followed: HashMap<String, Vec<(Position, Release)>>,
    waiting: Vec<Pending>,
    rendered: Vec<Rendered>,
    delivered: Vec<Delivery>,
}

#[derive(Clone)]
struct Pending {
    release: Release,
    /// Where the release itself is.
    position: Position,
    /// The releases that led to it.
    above: Vec<Release>,
}

/// A release whose objects may still wait for their variables.
struct Rendered {
    pending: Pending,
    objects: Vec<Manifest>,
    notes: Notes,
}

/// The first delivery holds the objects that were given. `repositories` are those of the whole input.
pub fn follow(start: Vec<Arc<Manifest>>, repositories: &Known, depth: Depth, context: &RenderContext) -> Vec<Delivery> {
    let (checkout, known, followed, waiting, rendered, delivered) = Default::default();
    let mut deployment = Deployment { repositories, checkout, depth, known, followed, waiting, rendered, delivered };
    deployment.deliver(Delivery { position: Position::default(), objects: start, notes: Notes::default() }, &[]);
    deployment.checkout = deployment.checkout_of_entry_points(context);
    deployment.delivered[0].notes.assumed.extend(deployment.checkout.assumption());
    // A chart comes last, since its values may be in a ConfigMap that any Kustomization deploys.
    // An ApplicationSet waits too, for the Secrets of the clusters that it may deploy to.
    while deployment.render(|release| matches!(release.kind, Kind::Kustomization | Kind::Application), context)
        || deployment.finish(context)
        || deployment.render(Release::may_be_entry_point, context)
        || deployment.render(|_| true, context)
    {}
    deployment.delivered
}

impl Deployment<'_> {
    fn scope<'s>(&'s self, position: &'s Position) -> Scope<'s> {
        Scope { cluster: &self.known, repositories: self.repositories, checkout: &self.checkout, position }
    }

    fn checkout_of_entry_points(&self, context: &RenderContext) -> Checkout {
        let top = Position::default();
        let own = ["GitRepository", "OCIRepository"]
            .into_iter()
            .find_map(|kind| self.known.find(kind, None, "flux-system", &top));
        let paths = self.waiting.iter().flat_map(|Pending { release, .. }| {
            release.git_paths(&self.scope(&top)).into_iter().map(|path| (&*release.object, path))
        });
        Checkout::of(own.and_then(|source| source.text("/spec/url")), &paths.collect::<Vec<_>>(), &context.access)
    }

    /// Answers whether there was any to render.
    fn render(&mut self, is_due: fn(&Release) -> bool, context: &RenderContext) -> bool {
        let due: Vec<Pending> = self.waiting.extract_if(.., |pending| is_due(&pending.release)).collect();
        let results = context.each(&due, |one, context| one.release.render(&self.scope(&one.position), context));
        let has_any = !due.is_empty();
        self.rendered.extend(due.into_iter().zip(results).map(|(pending, (objects, notes))| Rendered {
            pending,
            objects,
            notes,
        }));
        has_any
    }

    /// Delivers the rendered releases that are readiest. Answers whether there was any.
    fn finish(&mut self, context: &RenderContext) -> bool {
        let waits: Vec<u8> = self.rendered.iter().map(|one| self.reason_to_wait(one)).collect();
        let Some(least) = waits.iter().copied().min() else { return false };
        let mut waits = waits.into_iter();
        let ready: Vec<Rendered> = self.rendered.extract_if(.., |_| waits.next() == Some(least)).collect();
        // A Kustomization may deploy the ConfigMap that it takes its variables from.
        ready.iter().filter(|_| least > 0).for_each(|one| {
            let objects: Vec<Arc<Manifest>> = one.objects.iter().cloned().map(Arc::new).collect();
            self.known.add(&one.pending.position, &objects);
        });
        let finish = |Rendered { pending, objects, .. }: &Rendered, context: &mut RenderContext| {
            pending.release.finish(objects.clone(), &self.scope(&pending.position), context)
        };
        let finished = context.each(&ready, finish);
        for (Rendered { pending, mut notes, .. }, (objects, more)) in ready.into_iter().zip(finished) {
            let Pending { release, position, mut above } = pending;
            let destination = release.destination(&self.known).or(position.destination);
            let chain =
                position.chain.join(format!("{} {}", release.object.kind(), release.object.name().replace('/', " ")));
            notes.add(more);
            let deployer = Some(release.object.clone());
            above.push(release);
            let deployed_by = Some(Arc::from(chain.as_path()));
            let mark = |mut object: Manifest| {
                object.deployed_by.clone_from(&deployed_by);
                object.deployer.clone_from(&deployer);
                Arc::new(object)
            };
            let objects = objects.into_iter().map(mark).collect();
            self.deliver(Delivery { position: Position { destination, chain }, objects, notes }, &above);
        }
        true
    }

    /// 0 where all of its variables are there. Of the others, those that may bring a missing source go first.
    fn reason_to_wait(&self, Rendered { pending, objects, .. }: &Rendered) -> u8 {
        let missing = pending.release.missing_sources(&self.scope(&pending.position));
        let may_bring_sources =
            objects.iter().any(|one| ["Kustomization", "ConfigMap", "Secret"].contains(&one.kind()));
        match (missing.is_empty(), missing.contains(&"ConfigMap"), may_bring_sources) {
            (true, ..) => 0,
            (false, false, true) => 1,
            (false, true, true) => 2,
            (false, _, false) => 3,
        }
    }

    fn deliver(&mut self, mut delivery: Delivery, above: &[Release]) {
        self.known.add(&delivery.position, &delivery.objects);
        for release in delivery.objects.iter().filter_map(Release::of) {
            let is_wanted = self.depth == Depth::Whole || release.may_read_the_repository();
            if !is_wanted
                || above.iter().any(|outer| outer.repeats(&release))
                || self.is_followed(&release, &delivery.position)
            {
                continue;
            }
            if above.len() >= DEEPEST || self.delivered.len() + self.rendered.len() + self.waiting.len() >= MOST {
                let reason = format!("releases nest deeper than {DEEPEST}, or there are more than {MOST}");
                delivery.notes.gaps.push(Gap::object(Subject::Damaged, &release.object, reason));
                continue;
            }
            self.waiting.push(Pending { release, position: delivery.position.clone(), above: above.to_vec() });
        }
        self.delivered.push(delivery);
    }

    /// Notes the release, and answers whether the same one was noted before.
    fn is_followed(&mut self, release: &Release, position: &Position) -> bool {
        if !release.may_be_entry_point() {
            return false;
        }
        let is_same = |(at, other): &(Position, Release)| {
            let (one, other) = (&release.object, &other.object);
            at.destination == position.destination
                && at.chain.iter().next().is_none_or(|root| position.chain.starts_with(root))
                && one.object["spec"] == other.object["spec"]
                && may_be_one_namespace(one.namespace(), other.namespace())
        };
        let namesakes = self.followed.entry(release.object.name().to_owned()).or_default();
        let is_followed = namesakes.iter().any(is_same);
        namesakes.push((position.clone(), release.clone()));
        is_followed
    }
}

const DEEPEST: usize = 12;
const MOST: usize = 20_000;
