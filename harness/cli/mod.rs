//! The commands, and the entry points for a user's own binary.

mod authoring;
mod certificates;
pub(crate) mod check;
mod commands;
mod doctor;
mod earlier;
mod editor;
pub(crate) mod exit;
mod explain;
mod host_probes;
mod init;
mod judging;
mod labs;
mod libtest;
mod matrix;
mod merge;
mod plain_balancer;
mod progress;
mod record;
mod rehearse;
mod renders;
mod repository_files;
mod run;
mod runner;
mod suite;
mod survey;
mod topology_file;

pub use suite::Suite;
