//! The step that schedules the judge. The judge itself is judge/judge.sh.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lblab::{Args, Step, World};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::fault::Fault;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", content = "reason", rename_all = "kebab-case")]
pub enum Verdict {
    /// By the API server, in a dry run.
    Refused(String),
    Broken(String),
    Sound,
    None(String),
}

/// The namespace as the judge has left it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Dump {
    pub objects: Vec<Value>,
    pub events: Vec<Value>,
}

struct Judge {
    folder: PathBuf,
    environment: Vec<(&'static str, String)>,
}

pub const PHRASE_START: &str = "the judge takes the fault";

pub fn step() -> Step {
    Step::new("the judge takes the fault {string} with the variables:", take_fault).on_cluster()
}

/// Where the judge works on one fault of the suite in `folder`.
pub fn folder_of(folder: &Path, id: &str) -> PathBuf {
    folder.join("judge").join(id)
}

/// Leaves the edited object for the step, and nothing of an earlier run.
pub fn prepare(folder: &Path, fault: &Fault) -> Result<()> {
    let folder = folder_of(folder, &fault.id());
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(fs::write(folder.join(TEMPLATE), fault.object.to_string())?)
}

/// What the judge has found, if its scenario came that far.
pub fn findings(folder: &Path, fault: &Fault) -> (Verdict, Dump) {
    let read = || serde_json::from_slice(&fs::read(folder_of(folder, &fault.id()).join(FINDINGS)).ok()?).ok();
    read().unwrap_or_else(|| (Verdict::None("the judge did not run".to_owned()), Dump::default()))
}

/// The dry run comes now, before the edit. The rest comes when lblab's steps have passed or failed.
async fn take_fault(world: &mut World, args: &Args) -> Result<()> {
    let judge = Judge::new(world, args)?;
    let mut interrupts = signal(SignalKind::interrupt())?;
    let dry_run = judge.ask("dry-run").await;
    world.will_undo(async move |_| {
        tokio::select! {
            biased;
            _ = interrupts.recv() => Ok(()),
            saved = judge.conclude(dry_run) => saved,
        }
    });
    Ok(())
}

impl Judge {
    fn new(world: &World, args: &Args) -> Result<Self> {
        let folder = folder_of(&std::env::current_dir()?, args.text(0));
        let fill = |text: String, (name, value): (&str, &str)| text.replace(&format!("${{lab.{name}}}"), value);
        let object = args.pairs().fold(fs::read_to_string(folder.join(TEMPLATE))?, fill);
        ensure!(!object.contains("${lab."), "the table lacks a variable of {object}");
        fs::write(folder.join("object.json"), object)?;

        let kubeconfig = world.kubeconfig().context("the scenario has no cluster")?;
        let mut environment = vec![("KUBECONFIG", kubeconfig.display().to_string())];
        for (setting, variable) in SETTINGS {
            let (_, value) = args.pairs().find(|(name, _)| *name == variable).context("the table lacks a variable")?;
            environment.push((setting, value.to_owned()));
        }
        Ok(Self { folder, environment })
    }

    /// A judge that fails has no verdict. That must not fail the scenario, whose status is lblab's verdict.
    async fn conclude(&self, dry_run: Result<String>) -> Result<()> {
        let findings = async {
            let answer = match dry_run? {
                answer if answer == "accepted" => self.ask("observe").await?,
                refusal => refusal,
            };
            let verdict = match answer.split_once(' ').unwrap_or((&answer, "")) {
                ("refused", reason) => Verdict::Refused(reason.to_owned()),
                ("broken", reason) => Verdict::Broken(reason.to_owned()),
                ("sound", _) => Verdict::Sound,
                _ => bail!("the judge said: {answer}"),
            };
            Ok((verdict, serde_json::from_str(&self.ask("dump").await?)?))
        };
        let findings = findings.await.unwrap_or_else(|error| (Verdict::None(format!("{error:#}")), Dump::default()));
        Ok(fs::write(self.folder.join(FINDINGS), serde_json::to_vec(&findings)?)?)
    }

    async fn ask(&self, command: &str) -> Result<String> {
        let mut script = Command::new(crate::home().join("judge/judge.sh"));
        script.arg(command).arg(&self.folder).envs(self.environment.clone()).kill_on_drop(true);
        let output = script.output().await?;
        ensure!(output.status.success(), "{command} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        // kubectl names the file that it has read.
        Ok(String::from_utf8(output.stdout)?.trim().replace(&format!("{}/", self.folder.display()), ""))
    }
}

/// The script's environment, with the lab's variable for each.
const SETTINGS: [(&str, &str); 5] = [
    ("LAB", "name"),
    ("NAMESPACE", "namespace"),
    ("DOMAIN", "domain"),
    ("OUTSIDE_CLIENT", "outsideClient"),
    ("PUBLIC_DNS", "publicDns"),
];
const TEMPLATE: &str = "object.template.json";
const FINDINGS: &str = "findings.json";
