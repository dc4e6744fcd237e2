//! Sees each assertion fail, so that none can pass whatever the lab does.

fn main() -> std::process::ExitCode {
    lblab::Suite::new().ignoring("@metallb").test("tests/assertions")
}
