//! Cargo does not see the folders that `include_dir!` embeds.

fn main() {
    for folder in ["features", "scenarios", "ci/images", "ci/launcher", "ci/haproxytech"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
