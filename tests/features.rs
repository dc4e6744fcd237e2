//! Every scenario of the catalogue, as a test.

fn main() -> std::process::ExitCode {
    lblab::Suite::new().test("features")
}
