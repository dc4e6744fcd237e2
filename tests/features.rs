//! Every scenario of the catalogue, as a test. MetalLB needs a long build, so its scenarios are left to the nightly run.

fn main() -> std::process::ExitCode {
    lblab::Suite::new().ignoring("@metallb").test("features")
}
