//! A Namespace or a CustomResourceDefinition that is pruned, and takes with it objects that Git still has.

use std::collections::HashSet;

use crate::check::located::Located;
use crate::check::state::SetState;
use crate::objects::edge::{is_edge_object, is_for_deployment, is_routing_group};
use crate::objects::{Gap, Manifest, Object};
use crate::provider::{Code, Finding};
use crate::support::json::{items, mentions, strings};
use crate::support::some_of;

/// Whether an object is deleted from the cluster. In ascending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Deletion {
    Never,
    /// It depends on a person, on the order in which controllers act, or on something that was not read.
    Possible,
    Certain,
}

/// The finding is on the object as it was before the change. `gaps` are those after the change.
pub fn findings(before: &SetState, after: &SetState, gaps: &[Gap]) -> Vec<Located> {
    let finding = |old: &Manifest| {
        // Tools give these kinds a namespace too, so their titles may differ.
        let new = objects(after).find(|one| one.kind() == old.kind() && one.name() == old.name());
        let (what, deletion) = match new {
            None => (format!("removes the {} {}", old.kind(), old.name()), deletion(old, after, gaps)),
            Some(new) => {
                let (from, to) = old.deployer.as_deref().zip(new.deployer.as_deref())?;
                if from.title() == to.title() || current(from, after).is_some_and(|from| waits_for(from, to)) {
                    return None;
                }
                let what = format!("moves the {} {} to the {}", old.kind(), old.name(), to.title());
                (what, deletion(old, after, gaps).min(Deletion::Possible))
            }
        };
        let deployer =
            old.deployer.as_ref().map_or("the tool that applies it".to_owned(), |it| format!("the {}", it.title()));
        let verb = match deletion {
            Deletion::Never => return None,
            Deletion::Possible => "may delete",
            Deletion::Certain => "deletes",
        };
        let lost = Some(contents(old, after)).filter(|lost| !lost.is_empty())?;
        let cause = format!(
            "the change {what}, so {deployer} {verb} that {}. Kubernetes then also deletes {}",
            old.kind(),
            some_of(&lost)
        );
        let fix = format!("keep the {} where it is, or first {} in a change of its own", old.kind(), protection(old));
        Some(Located::about(
            Finding::error(Code::CascadingDelete, cause, fix).sure_if(deletion == Deletion::Certain),
            old,
        ))
    };
    objects(before)
        .filter(|one| ["Namespace", DEFINITION].contains(&one.kind()))
        .filter_map(|old| finding(old))
        .collect()
}

fn objects(set: &SetState) -> impl Iterator<Item = &Object> {
    set.objects.values().map(|object| &**object)
}

/// The titles of the objects that hosts need after the change, and that cannot exist without the holder.
fn contents(holder: &Manifest, after: &SetState) -> Vec<String> {
    let on_paths: HashSet<&String> = after.hosts.values().flatten().collect();
    let is_needed = |object: &&Object| {
        on_paths.contains(&object.title())
            || is_edge_object(object)
            || is_routing_group(object.group())
            || object.workload().is_some_and(|workload| workload.is_cert_manager())
            || (is_for_deployment(object) && object.name() == "cert-manager" && !object.kind().ends_with("Repository"))
    };
    let (name, group) = (Some(holder.name()), holder.text("/spec/group").unwrap_or_default());
    let holds = |object: &&Manifest| match holder.kind() {
        // cert-manager makes objects of each of its kinds, so an issuer needs them all.
        DEFINITION if ["cert-manager.io", "acme.cert-manager.io"].contains(&group) => {
            object.group() == "cert-manager.io"
        }
        DEFINITION => object.group() == group && holder.text("/spec/names/kind") == Some(object.kind()),
        _ => object.scope() == name || (is_for_deployment(object) && object.text("/spec/targetNamespace") == name),
    };
    // A release that is deleted takes its objects along, in whichever namespace they are.
    let held = objects(after).filter(is_needed).filter_map(|one| one.deployers().chain([&**one]).filter(holds).last());
    let mut titles: Vec<String> = held.map(Manifest::title).collect();
    titles.sort_unstable();
    titles.dedup();
    titles
}

/// What becomes of an object that its release no longer deploys.
fn deletion(object: &Manifest, after: &SetState, gaps: &[Gap]) -> Deletion {
    let Some(old) = object.deployer.as_deref() else {
        return if is_kept_from_flux(object) { Deletion::Never } else { Deletion::Possible };
    };
    let Some(new) = current(old, after) else {
        // A release that the change removes from the top of the cluster is meant to go.
        let of_release = old.deployer.as_ref().map_or(Deletion::Certain, |_| deletion(old, after, gaps));
        return of_release.min(with_release(object, old));
    };
    let is_unread = gaps.iter().any(|gap| gap.subject.hides_objects() && gap.object == Some(new.title()));
    // The release may see the new commit before it gets its own new settings.
    let by_settings = by_pruning(object, new).max(by_pruning(object, old).min(Deletion::Possible));
    by_settings.min(if is_unread { Deletion::Possible } else { Deletion::Certain })
}

/// The release as it is after the change. It may be in another cluster than its objects.
fn current<'s>(release: &Manifest, after: &'s SetState) -> Option<&'s Manifest> {
    let is_it = |one: &&Manifest| {
        (one.kind(), one.name(), one.namespace()) == (release.kind(), release.name(), release.namespace())
    };
    objects(after).flat_map(|one| one.deployers().chain([&**one])).find(is_it)
}

/// Flux prunes only what still has the Kustomization's labels, and a dependency has put its own there by then.
fn waits_for(release: &Manifest, other: &Manifest) -> bool {
    let names_it = |one: &serde_json::Value| one["name"] == other.name();
    [release, other].iter().all(|one| one.kind() == "Kustomization")
        && release.object["spec"]["sourceRef"] == other.object["spec"]["sourceRef"]
        && items(&release.object["spec"]["dependsOn"]).any(names_it)
}

/// For a release that stays.
fn by_pruning(object: &Manifest, release: &Manifest) -> Deletion {
    let (spec, policy) = (&release.object["spec"], &release.object["spec"]["syncPolicy"]);
    match release.kind() {
        // The Kustomization of a FluxInstance always prunes, and lblab gives it no such field.
        "Kustomization" if spec["prune"] == false || is_kept_from_flux(object) => Deletion::Never,
        "Kustomization" => Deletion::Certain,
        "Application" => {
            let is_managed = object.kind() == "Namespace"
                && spec["destination"]["namespace"] == object.name()
                && !policy["managedNamespaceMetadata"].is_null();
            let is_automatic = policy["automated"]["prune"] == true && policy["automated"]["enabled"] != false;
            match sync_option("Prune", object, release) {
                Some("false") => Deletion::Never,
                _ if is_managed => Deletion::Never,
                // Not every version of Argo CD tracks definitions.
                None | Some("true") if is_automatic && object.kind() != DEFINITION => Deletion::Certain,
                _ => Deletion::Possible,
            }
        }
        "ApplicationSet" => Deletion::Certain,
        _ => by_helm(object),
    }
}

/// For a release that is deleted.
fn with_release(object: &Manifest, release: &Manifest) -> Deletion {
    let spec = &release.object["spec"];
    match release.kind() {
        "Kustomization" => match spec["deletionPolicy"].as_str() {
            _ if is_kept_from_flux(object) || spec["suspend"] == true => Deletion::Never,
            None | Some("MirrorPrune") => by_pruning(object, release),
            Some("Orphan") => Deletion::Never,
            Some(_) => Deletion::Certain,
        },
        "Application" => {
            let of_set = release.deployer.as_ref().filter(|set| set.kind() == "ApplicationSet");
            let cascades = mentions(&release.object["metadata"]["finalizers"], "resources-finalizer")
                || of_set.is_some_and(|set| set.object["spec"]["syncPolicy"]["preserveResourcesOnDeletion"] != true);
            match sync_option("Delete", object, release) {
                _ if !cascades || object.kind() == DEFINITION || is_kept_from_helm(object) => Deletion::Never,
                Some("false") => Deletion::Never,
                Some("confirm") => Deletion::Possible,
                _ => Deletion::Certain,
            }
        }
        _ => by_pruning(object, release),
    }
}

/// Helm deletes neither its hooks nor the definitions in a chart's folder `crds`.
fn by_helm(object: &Manifest) -> Deletion {
    let file = object.place_of(&[]).file;
    let is_in = |folder: &str| file.split('/').any(|part| part == folder);
    if is_kept_from_helm(object) || object.annotation("helm.sh/hook").is_some() {
        Deletion::Never
    } else if object.kind() != DEFINITION || is_in("templates") {
        Deletion::Certain
    } else if is_in("crds") {
        Deletion::Never
    } else {
        Deletion::Possible
    }
}

fn is_kept_from_helm(object: &Manifest) -> bool {
    object.annotation("helm.sh/resource-policy") == Some("keep")
}

fn is_kept_from_flux(object: &Manifest) -> bool {
    ["kustomize.toolkit.fluxcd.io/prune", "kustomize.toolkit.fluxcd.io/reconcile"].iter().any(|key| {
        [object.annotation(key), object.label(key)].iter().flatten().any(|it| it.eq_ignore_ascii_case("disabled"))
    })
}

/// The object's own option wins over that of its Application.
fn sync_option<'m>(name: &str, object: &'m Manifest, application: &'m Manifest) -> Option<&'m str> {
    let own = object.annotation("argocd.argoproj.io/sync-options").unwrap_or_default().split(',');
    let mut all = own.chain(strings(&application.object["spec"]["syncPolicy"]["syncOptions"]));
    all.find_map(|option| option.trim().strip_prefix(name)?.strip_prefix('='))
}

fn protection(object: &Manifest) -> &'static str {
    match object.deployer.as_deref().map(Manifest::kind) {
        Some("Kustomization") => "annotate it with kustomize.toolkit.fluxcd.io/prune: disabled",
        Some("Application") => "annotate it with argocd.argoproj.io/sync-options: Prune=false,Delete=false",
        Some(_) => "annotate it with helm.sh/resource-policy: keep",
        None => "exempt it from pruning",
    }
}

const DEFINITION: &str = "CustomResourceDefinition";
