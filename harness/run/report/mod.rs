//! A run's outcomes, and every report that is derived from them.

mod chart;
mod console;
pub mod coverage;
mod cucumber_json;
mod diagram;
pub mod folder;
pub mod github;
mod html;
mod junit;
mod markdown;
mod own_files;
mod results;
pub mod sarif;
mod summary;

pub use console::Console;
pub use results::{Results, ScenarioResult, Status, StepResult};
