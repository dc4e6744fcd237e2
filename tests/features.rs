//! Every scenario of the catalogue, as a test. Some are left to the nightly run: MetalLB needs a long build, and
//! nftables and IPv6 alone each need another lab.

fn main() -> std::process::ExitCode {
    lblab::Suite::new()
        .ignoring("@metallb")
        .ignoring_cluster("kubeProxyMode", "nftables")
        .ignoring_cluster("ipFamily", "ipv6")
        .test("features")
}
