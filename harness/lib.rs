//! Cucumber scenarios for cloud load balancers in front of real kind clusters with cert-manager.
//!
//! The `lblab` command needs no Rust. The library is for running a suite from your own `cargo test`, with steps of
//! your own, in a test target that has `harness = false`:
//!
//! ```no_run
//! use lblab::{Step, Suite};
//!
//! fn main() -> std::process::ExitCode {
//!     let shop_is_up = Step::new("the shop is up", async |world, _| {
//!         world.run(r#"an outside client gets "shop" over HTTPS"#).await
//!     });
//!     Suite::new().step(shop_is_up.on_cluster()).test("features")
//! }
//! ```
//!
//! [`pki`] and [`proxy_protocol`] can be used on their own.

// The layers, each of which imports only from those before it.
mod support;

mod net;

mod objects;

mod source;

mod provider;

mod check;

mod cloud;

mod lab;

mod run;

mod cli;

pub use cli::Suite;
pub use net::client::Response;
pub use net::{pki, proxy_protocol};
pub use run::scenario::World;
pub use run::steps::{Args, Step};

/// Property tests draw the same cases on every run, unless `PROPTEST_RNG_SEED` says otherwise.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let from_environment = Config::default();
    let rng_seed =
        if from_environment.rng_seed == RngSeed::Random { RngSeed::Fixed(466) } else { from_environment.rng_seed };
    Config { rng_seed, failure_persistence: None, ..from_environment }
}
