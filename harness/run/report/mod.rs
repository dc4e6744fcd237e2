//! A run's outcomes, and every report that is derived from them.

mod console;
pub mod coverage;
mod cucumber_json;
mod diagram;
pub mod folder;
pub mod github;
mod html;
mod junit;
mod own_files;
mod results;
pub mod sarif;

pub use console::Console;
pub use results::{Results, ScenarioResult, Status, StepResult};
