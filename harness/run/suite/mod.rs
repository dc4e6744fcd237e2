//! Feature files: read them, lint them, choose among their scenarios, and run those through Cucumber.

mod case;
mod dry_run;
mod gate;
mod gherkin_file;
mod lint;
mod missing;
mod places;
mod play;
mod prerequisites;
mod provided;
mod runner;
mod schedule;
mod selection;
mod sharing;
mod written_secrets;

pub use case::Case;
pub use lint::{load, load_text};
pub use runner::{Keep, Options, run};
pub use selection::{ProviderChoice, Selection, Shard};
