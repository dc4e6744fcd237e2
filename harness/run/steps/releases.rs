//! Helm releases.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::Step;
use super::typed::DocString;
use crate::lab::topology::{Chart, Library, Variables};
use crate::objects::Manifest;
use crate::run::scenario::World;
use crate::run::scenario::releases::MoreValues;
use crate::support::{Text, yaml};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("I install the chart {string} as {label}( in the namespace {label})( with the values:)", install)
            .adding_objects()
            .on_cluster()
            .with_doc_string()
            .linted(chart)
            .means(
                "Installs a chart from `scenarios`, or from an oci:// address, and waits for its workloads. If the \
                 release exists, it is upgraded to this chart with only these values.",
                "When I install the chart \"charts/shop\" as \"shop\" with the values:\n  \"\"\"\n  \
                 host: shop.example.com\n  \"\"\"",
            ),
        Step::change("I upgrade the release {string} with the values:", upgrade)
            .on_cluster()
            .on_objects()
            .with_doc_string()
            .linted(|_, (_, written): (String, DocString)| values(written))
            .means(
                "Runs `helm upgrade`, and waits for the release's workloads. These values are laid over the values \
                 that the release was installed with. An earlier upgrade's values do not stay.",
                "When I upgrade the release \"edge\" with the values:\n  \"\"\"\n  replicas: 2\n  \"\"\"",
            ),
        Step::change("I upgrade the release {string} with the values file {string}", upgrade_with_file)
            .on_cluster()
            .on_objects()
            .linted(|library, (_, name): (String, String)| values_file(library, &name))
            .means(
                "Runs `helm upgrade` with the values of a file in `scenarios`, and waits for the release's \
                 workloads.",
                r#"When I upgrade the release "edge" with the values file "charts/edge/values.yaml""#,
            ),
        Step::change("I roll back the release {string}", roll_back).on_cluster().on_objects().means(
            "Runs `helm rollback`, to the revision before its last, and waits for its workloads.",
            r#"When I roll back the release "edge""#,
        ),
        Step::change("I uninstall the release {string}", uninstall).on_cluster().on_objects().means(
            "Runs `helm uninstall`, and waits until its objects, pods and balancers are gone.",
            r#"When I uninstall the release "edge""#,
        ),
    ]
}

type Installation = (String, String, Option<String>, Option<DocString>);

/// A release is a part of the topology, so that later edits keep it.
async fn install(world: &mut World, args: Installation) -> Result<()> {
    let mut chart = chart(&world.library, args)?;
    let known = world.topology.charts.iter().position(|known| known.release == chart.release);
    chart.namespace = chart.namespace.or(known.and_then(|index| world.topology.charts[index].namespace.clone()));
    // No edit would be seen, though a step may have upgraded the release since.
    if world.topology.charts.contains(&chart) {
        return world.ground.cluster_mut()?.upgrade_release(&chart.release, MoreValues::None).await;
    }
    let before = world.topology.clone();
    match known {
        Some(index) => world.topology.charts[index] = chart,
        None => world.topology.charts.push(chart),
    }
    world.deploy().await.inspect_err(|_| world.topology = before)
}

async fn upgrade(world: &mut World, (release, written): (String, DocString)) -> Result<()> {
    world.ground.cluster_mut()?.upgrade_release(&release, MoreValues::Written(values(written)?.into())).await
}

async fn upgrade_with_file(world: &mut World, (release, name): (String, String)) -> Result<()> {
    let ((path, documents), cluster) = (values_file(&world.library, &name)?, world.ground.cluster_mut()?);
    documents.iter().for_each(|values| cluster.objects.secrets.add_from(&values.object));
    cluster.upgrade_release(&release, MoreValues::File(path)).await
}

async fn roll_back(world: &mut World, release: String) -> Result<()> {
    world.ground.cluster_mut()?.roll_back_release(&release).await
}

async fn uninstall(world: &mut World, release: String) -> Result<()> {
    world.ground.cluster()?.ensure_it_has_release(&release)?;
    let variables = world.ground.variables();
    world.topology.charts.retain(|chart| variables.expand(&chart.release).as_ref() != Ok(&release));
    world.deploy().await
}

fn chart(library: &Library, (name, release, namespace, written): Installation) -> Result<Chart> {
    let chart = if name.contains("://") {
        name
    } else {
        library.file(&name).map_err(anyhow::Error::msg)?.display().to_string()
    };
    let values = written.map(values).transpose()?.unwrap_or_default();
    Ok(Chart { namespace, values, ..Chart::new(release, chart) })
}

fn values(DocString(text): DocString) -> Result<Map<String, Value>> {
    let values: Map<String, Value> = yaml::parse(&text)?;
    Variables::sample().expand_within(&mut values.clone().into()).map_err(anyhow::Error::msg)?;
    Ok(values)
}

fn values_file(library: &Library, name: &str) -> Result<(PathBuf, Vec<Manifest>)> {
    let path = library.file(name).map_err(anyhow::Error::msg)?;
    let documents = Manifest::parse(&Text::read(&path, 32)?)?;
    ensure!(documents.iter().all(|one| one.object.is_object()), "{} is no mapping of values", path.display());
    Ok((path, documents))
}
