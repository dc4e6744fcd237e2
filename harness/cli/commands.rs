//! The command line.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::exit::Exit;
use super::{
    authoring, certificates, check, doctor, explain, init, labs, matrix, merge, plain_balancer, record, rehearse, run,
};
use crate::run::steps::Vocabulary;
use crate::support::output::say;

/// Test Kubernetes ingresses and certificates behind a simulated cloud load balancer
///
/// A lab is a local kind cluster with real cert-manager, behind a simulated cloud load balancer. lblab runs Cucumber
/// scenarios in labs. It also checks manifests and explains a running cluster, and needs no lab for either.
#[derive(Parser)]
#[command(name = "lblab", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the scenarios of Cucumber feature files
    Run(run::Run),
    /// Check manifests: show the load balancers that a cloud would build, and what would break. Needs no Docker
    Check(check::Check),
    /// Find out why a host or its certificate is broken in a running cluster. Only reads the cluster
    Explain(explain::Explain),
    /// Try a change in a lab: deploy a Git revision, apply the working tree, and report the requests that fail
    Rehearse(rehearse::Rehearse),
    /// Send one health probe to a URL, as a cloud provider's load balancer does
    Probe(certificates::Probe),
    /// Check a certificate chain in a file
    Inspect(certificates::Inspect),

    /// Find mistakes in features and what they name, without a lab
    Lint {
        /// Feature files or folders. FILE:LINE is the scenario at that line. Default: ./features, or else builtin:
        paths: Vec<PathBuf>,
    },
    /// List every step with its meaning and an example, or search the steps for words
    Steps(authoring::Steps),
    /// Print the JSON Schema of topology files, which describe what a scenario deploys
    Schema,
    /// List the built-in topologies, or print a topology
    Topologies {
        /// The topology to print. Default: list all
        name: Option<String>,
    },
    /// Start a suite in a folder: an example, or one for your chart or cluster
    Init(init::Init),

    /// Start a lab (a kind cluster with a simulated cloud) and leave it running, for kubectl, helm and later runs
    Up(labs::Up),
    /// Send an HTTP request in a running lab
    Request(labs::Request),
    /// Show a running lab's load balancers
    Balancers(labs::Balancers),
    /// Point a host name at a Service's load balancer in a running lab
    Dns(labs::Dns),
    /// Load images into a running lab's nodes
    Load(labs::Load),
    /// Remove labs
    Down {
        /// The labs to remove. Default: every lab that no run is using
        names: Vec<String>,
    },

    /// Check that this machine can run labs
    Doctor(doctor::Doctor),
    /// Pull or build the lab's images
    Images(labs::Images),
    /// Split scenarios into jobs, and print the jobs as a GitHub Actions matrix
    Matrix(matrix::Matrix),
    /// Merge the reports of several runs
    Merge(merge::Merge),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },

    #[command(hide = true)]
    Agent {
        #[arg(long, env = "LBLAB_AGENT_TOKEN", hide_env_values = true)]
        token: String,
    },
    #[command(hide = true)]
    Balance(plain_balancer::Balance),
    /// Record real controllers' answers to generated Services
    #[command(hide = true)]
    Record(record::Record),
}

impl Command {
    pub async fn run(self, vocabulary: Rc<Vocabulary>) -> Result<Exit> {
        match self {
            Self::Run(command) => command.run(vocabulary).await,
            Self::Check(command) => command.run(),
            Self::Explain(command) => command.run().await,
            Self::Rehearse(command) => command.run(vocabulary).await,
            Self::Probe(command) => command.run().await,
            Self::Inspect(command) => command.run(),
            Self::Lint { paths } => authoring::lint(&paths, &vocabulary),
            Self::Steps(command) => command.run(&vocabulary),
            Self::Schema => authoring::schema().map(say).map(|()| Exit::Passed),
            Self::Topologies { name } => authoring::topologies(name.as_deref()),
            Self::Init(command) => command.run(&vocabulary),
            Self::Up(command) => command.run().await,
            Self::Request(command) => command.run().await,
            Self::Balancers(command) => command.run().await,
            Self::Dns(command) => command.run().await,
            Self::Load(command) => command.run().await,
            Self::Down { names } => labs::down(&names).await,
            Self::Doctor(command) => command.run().await,
            Self::Images(command) => command.run().await,
            Self::Matrix(command) => command.run(&vocabulary),
            Self::Merge(command) => command.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "lblab", &mut script);
                say(String::from_utf8(script)?);
                Ok(Exit::Passed)
            }
            Self::Agent { token } => crate::cloud::agent::serve(token).await.map(|()| Exit::Passed),
            Self::Balance(command) => command.run().await,
            Self::Record(command) => command.run().await,
        }
    }
}

const EXIT_CODES: &str = "Exit codes:
  0    passed
  1    a scenario, probe or check failed
  2    bad input or usage
  3    the lab could not be set up, the cluster could not be read, or output could not be written
  4    nothing was selected, or a part that matters was not checked
  130  stopped by SIGINT
  143  stopped by SIGTERM";
