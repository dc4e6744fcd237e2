//! The steps of `features/live.feature`, which run the command as a user does.

use anyhow::{Context, Result, ensure};
use kube::config::{KubeConfigOptions, Kubeconfig};
use lblab::{Args, Step, Suite, World};
use regex::RegexBuilder;
use serde_json::{Value, json};

use crate::common::{Folder, LBLAB, Ran, Warm, in_checkout, run};

const USER: &str = "explainer";

pub fn suite() -> Suite {
    let command = Step::new("the command {string} exits with {int} and says:", command_says).with_doc_string();
    Suite::new()
        .step(command.on_cluster())
        .step(Step::new("the command has only the role of the manual", give_role).on_cluster())
        .step(
            Step::new("the API server has had no request from the command beyond that role", kept_to_role).on_cluster(),
        )
}

/// `--probe` needs a lab that stays. `ci/test.sh` has one up, and then names its agent.
pub fn run_the_feature() {
    let folder = Folder::new();
    let up = || Warm(folder.lblab("up --format json").exits(0).json()["name"].as_str().unwrap().to_owned());
    let _lab = std::env::var_os("LBLAB_AGENT").is_none().then(up);
    let line = format!("run '{}'", in_checkout("tests/explain/features").display());
    run(folder.command(std::env::current_exe().unwrap(), &line).env("LBLAB_AGENT", LBLAB), "")
        .exits(0)
        .says("1 passed");
}

async fn command_says(world: &mut World, args: &Args) -> Result<()> {
    let kubeconfig = world.kubeconfig().context("there is no lab")?;
    let lab = kubeconfig.parent().and_then(|folder| folder.file_name()).context("the lab has no folder")?.to_owned();
    let look = async |_: &mut World| {
        let mut command = tokio::process::Command::new(LBLAB);
        command.args(args.text(0).split(' ')).env("KUBECONFIG", "kubeconfig").env("LBLAB_LAB", &lab);
        let ran = Ran::of(command.output().await?);
        ensure!(ran.code == Some(args.number(1)?), "the exit code {:?}\n{}{}", ran.code, ran.out, ran.err);
        ensure!(!ran.out.contains("Unknown:"), "a kind that the role lacks\n{}", ran.out);
        for pattern in args.doc_string().unwrap_or_default().lines() {
            ensure!(
                RegexBuilder::new(pattern).multi_line(true).build()?.is_match(&ran.out),
                "no {pattern} in\n{}",
                ran.out
            );
        }
        Ok(())
    };
    world.eventually("the command says so", look).await
}

/// The API server counts the requests that each FlowSchema matches, whether or not it then allows them. The first
/// schema has the rules of the role, and the second all else that the user sends.
async fn give_role(world: &mut World, _: &Args) -> Result<()> {
    let role: Value = serde_saphyr::from_str(&std::fs::read_to_string(in_checkout("docs/explain-role.yaml"))?)?;
    let everywhere = |rule: &Value| {
        let mut rule = rule.clone();
        json_patch::merge(&mut rule, &json!({"clusterScope": true, "namespaces": ["*"]}));
        rule
    };
    let schema = |name: &str, precedence: u32, resources: Value, urls: Value| {
        let rules = json!([{"subjects": [{"kind": "User", "user": {"name": USER}}], "resourceRules": resources, "nonResourceRules": [urls]}]);
        let spec = json!({"matchingPrecedence": precedence, "priorityLevelConfiguration": {"name": "global-default"}, "rules": rules});
        json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": {"name": schema_name(world, name)}, "spec": spec})
    };
    let allowed: Value = role["rules"].as_array().context("the role has no rules")?.iter().map(everywhere).collect();
    let anything = json!([everywhere(&json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}))]);
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": USER},
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]}, "subjects": [{"kind": "User", "name": USER}],
    });
    let objects = [
        schema("within", 300, allowed, json!({"verbs": ["get"], "nonResourceURLs": ["/apis"]})),
        schema("beyond", 301, anything, json!({"verbs": ["*"], "nonResourceURLs": ["*"]})),
        role,
        binding,
    ];
    world.run_with_doc_string("I apply:", &objects.map(|object| format!("---\n{object}\n")).concat()).await?;
    let text = std::fs::read_to_string(world.kubeconfig().context("there is no lab")?)?;
    Ok(std::fs::write("kubeconfig", text.replace("\n  user:\n", &format!("\n  user:\n    as: {USER}\n")))?)
}

async fn kept_to_role(world: &mut World, _: &Args) -> Result<()> {
    let kubeconfig = Kubeconfig::read_from(world.kubeconfig().context("there is no lab")?)?;
    let mut admin = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    admin.proxy_url = None;
    let mut user = admin.clone();
    user.auth_info.impersonate = Some(USER.to_owned());
    let get = |path: &str| http::Request::get(path).body(Vec::new());
    let has_counted = async |name: &str| {
        let metrics = kube::Client::try_from(admin.clone())?.request_text(get("/metrics")?).await?;
        anyhow::Ok(
            metrics.contains(&format!("dispatched_requests_total{{flow_schema=\"{}\"", schema_name(world, name))),
        )
    };
    ensure!(has_counted("within").await? && !has_counted("beyond").await?, "it has had other requests, or none");
    // The count would have shown a Secret.
    ensure!(
        kube::Client::try_from(user)?.request_text(get("/api/v1/secrets")?).await.is_err(),
        "the role may list Secrets"
    );
    ensure!(has_counted("beyond").await?, "a request for Secrets is not counted");
    Ok(())
}

/// A warm lab keeps its counts.
fn schema_name(world: &World, name: &str) -> String {
    format!("{name}-{}", world.namespace().unwrap_or_default())
}
