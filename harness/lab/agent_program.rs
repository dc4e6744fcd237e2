//! The program that runs as the agent, in a container of Debian 13: this very one, unless `LBLAB_AGENT` names another.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use elf::ElfBytes;
use elf::abi::{EM_AARCH64, EM_X86_64, PT_INTERP};
use elf::endian::AnyEndian;

use crate::support::embedded::{RECIPES, digest};

pub struct AgentProgram {
    path: PathBuf,
    pub bytes: Vec<u8>,
}

/// What a program asks of the system that it runs on.
#[derive(Default)]
struct Demands {
    machine: u16,
    /// A static program has none.
    loader: Option<String>,
    /// The `N` of the newest `GLIBC_2.N` that it names.
    glibc: u32,
}

impl AgentProgram {
    pub fn read() -> Result<Self> {
        let path = match std::env::var_os("LBLAB_AGENT") {
            Some(named) => PathBuf::from(named),
            // Unlike the program's path, this still leads to it after a rebuild.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe()?,
        };
        let bytes =
            std::fs::read(&path).with_context(|| format!("the agent's program {} cannot be read", path.display()))?;
        Ok(Self { path, bytes })
    }

    /// The architecture is the engine's, as Docker names it.
    pub fn ensure_it_can_run(&self, architecture: &str) -> Result<()> {
        let verdict = Demands::of(&self.bytes).and_then(|demands| demands.ensure_met(architecture));
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        verdict
            .with_context(|| format!("{} cannot be the agent, which runs in a container of Debian 13", path.display()))
    }

    /// Tells whether a warm lab's agent is this one.
    pub fn digest(&self) -> String {
        digest([&self.bytes[..], RECIPES.digest().as_bytes()])
    }

    /// One command that builds a program which can be the agent, and names it.
    pub fn remedy() -> String {
        let build = if cfg!(all(target_os = "linux", target_env = "gnu")) && !PathBuf::from("/etc/NIXOS").exists() {
            format!(
                "RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --path . --root target/agent \
                 --target {}-unknown-linux-gnu",
                std::env::consts::ARCH
            )
        } else {
            "docker run --rm --volume \"$PWD:/src\" --workdir /src rust:1.95-trixie cargo install --locked --path . \
             --root target/agent --target-dir /tmp/build"
                .to_owned()
        };
        format!("in lblab's source folder, run: {build} && export LBLAB_AGENT=$PWD/target/agent/bin/lblab")
    }
}

impl Demands {
    fn of(bytes: &[u8]) -> Result<Self> {
        let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).map_err(|_| anyhow!("it is not a Linux program"))?;
        let mut demands = Self { machine: file.ehdr.e_machine, ..Self::default() };
        if let Some(segment) = file.segments().into_iter().flatten().find(|segment| segment.p_type == PT_INTERP) {
            let loader = String::from_utf8_lossy(file.segment_data(&segment)?);
            demands.loader = Some(loader.trim_end_matches('\0').to_owned());
        }
        let Some(((symbols, _), versions)) = file.dynamic_symbol_table()?.zip(file.symbol_version_table()?) else {
            return Ok(demands);
        };
        for index in 0..symbols.len() {
            let minor = versions.get_requirement(index)?.and_then(|needed| needed.name.strip_prefix("GLIBC_2."));
            demands.glibc = demands.glibc.max(minor.and_then(|minor| minor.parse().ok()).unwrap_or(0));
        }
        Ok(demands)
    }

    fn ensure_met(&self, architecture: &str) -> Result<()> {
        let is_foreign = matches!((self.machine, architecture), (EM_X86_64, "arm64") | (EM_AARCH64, "amd64"));
        ensure!(!is_foreign, "it is built for another processor than the Docker engine's {architecture}");
        if let Some(loader) = &self.loader {
            ensure!(LOADERS.contains(&loader.as_str()), "it needs the loader {loader}");
        }
        ensure!(self.glibc <= GLIBC, "it needs glibc 2.{}, and Debian 13 has 2.{GLIBC}", self.glibc);
        Ok(())
    }
}

const LOADERS: [&str; 2] = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"];
const GLIBC: u32 = 41;

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn what_debian_cannot_run_is_named() {
        let usual = || Demands { machine: EM_X86_64, loader: Some(LOADERS[0].to_owned()), glibc: 39 };
        usual().ensure_met("amd64").unwrap();
        Demands { loader: None, glibc: 0, ..usual() }.ensure_met("amd64").unwrap();
        for (demands, architecture, cause) in [
            (usual(), "arm64", "another processor"),
            (Demands { loader: Some("/nix/store/ld.so".to_owned()), ..usual() }, "amd64", "/nix/store/ld.so"),
            (Demands { glibc: 42, ..usual() }, "amd64", "needs glibc 2.42"),
        ] {
            assert!(demands.ensure_met(architecture).unwrap_err().to_string().contains(cause));
        }
        assert!(Demands::of(b"\xcf\xfa\xed\xfe").err().unwrap().to_string().contains("not a Linux program"));
    }

    #[test]
    fn a_programs_demands_are_read() {
        let demands = Demands::of(&std::fs::read("/proc/self/exe").unwrap()).unwrap();
        assert!(demands.loader.is_some_and(|loader| loader.contains("/ld-linux")) && demands.glibc >= 17);
    }
}
