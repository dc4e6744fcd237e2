fn main() -> std::process::ExitCode {
    lblab::Suite::new().main()
}
