//! How many scenarios fit into the kernel's limits. Past them, containers and connections fail at random, and a
//! scenario could take that for its outage.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow};

/// Those of the engine's machine.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub inotify_instances: u64,
    /// The lower of what a container and this process may open.
    pub open_files: u64,
    /// There, containerd takes an inotify instance for each container.
    pub has_cgroup_v2: bool,
}

/// How many scenarios can run at a time, and why no more.
pub struct Room {
    pub scenarios: NonZeroUsize,
    pub shortage: String,
}

impl Limits {
    /// With so many labs up, each of so many nodes. An error gives the remedy.
    pub fn room(&self, labs: u64, nodes: u64) -> Result<Room> {
        let per_container = u64::from(self.has_cgroup_v2);
        let per_node = INOTIFY_PER_NODE + CONTAINERS_PER_NODE * per_container;
        let per_lab = INOTIFY_PER_LAB + CONTAINERS_PER_LAB * per_container + nodes * per_node;
        let per_scenario = 1 + CONTAINERS_PER_SCENARIO * per_container;
        let by_inotify = self.inotify_instances.saturating_sub(labs * per_lab) / per_scenario;
        let by_files = self.open_files.saturating_sub(FILES_PER_LAB) / FILES_PER_SCENARIO;
        let shortage = if by_inotify <= by_files {
            let enough = (labs * per_lab + 24 * per_scenario).next_power_of_two().max(1024);
            format!(
                "the Docker engine's machine allows only {} inotify instances. On that machine, run: sudo sysctl \
                 fs.inotify.max_user_instances={enough}",
                self.inotify_instances
            )
        } else {
            format!(
                "only {} files may be open; raise the hard limit to 8192, for this shell (ulimit -Hn) and for \
                 containers (default-ulimits in Docker's daemon.json)",
                self.open_files
            )
        };
        match NonZeroUsize::new(usize::try_from(by_inotify.min(by_files)).unwrap_or(usize::MAX)) {
            Some(scenarios) => Ok(Room { scenarios, shortage }),
            None if labs > 1 => Err(anyhow!("there is no room for {labs} labs: {shortage}")),
            None => Err(anyhow!("there is no room for a lab: {shortage}")),
        }
    }
}

/// Counted on cgroup v1: systemd, the kubelet, containerd and kube-proxy.
const INOTIFY_PER_NODE: u64 = 15;
/// For the control plane's watches on its certificates.
const INOTIFY_PER_LAB: u64 = 13;
/// A pod is two containers at least. Each node runs kube-proxy and kindnet.
const CONTAINERS_PER_NODE: u64 = 4;
/// The control plane, CoreDNS, kind's storage, cert-manager, Pebble and the agent.
const CONTAINERS_PER_LAB: u64 = 20;
/// An ingress, the echo application and two solvers.
const CONTAINERS_PER_SCENARIO: u64 = 9;
const FILES_PER_LAB: u64 = 128;
/// Up to 50 requests are under way at once, and each takes four of the agent's sockets.
const FILES_PER_SCENARIO: u64 = 200;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const UBUNTU: Limits = Limits { inotify_instances: 128, open_files: 524_288, has_cgroup_v2: true };

    #[test]
    fn a_new_ubuntu_holds_one_lab_and_few_scenarios() {
        let room = UBUNTU.room(1, 3).unwrap();
        assert_eq!(room.scenarios.get(), 3);
        assert!(room.shortage.contains("sudo sysctl fs.inotify.max_user_instances=1024"));
        for (labs, nodes) in [(2, 3), (1, 9)] {
            assert!(UBUNTU.room(labs, nodes).err().unwrap().to_string().contains("sudo sysctl"));
        }
    }

    #[test]
    fn few_open_files_have_their_own_remedy() {
        let limits = |open_files| Limits { inotify_instances: 1280, open_files, ..UBUNTU };
        let room = limits(1024).room(1, 3).unwrap();
        assert_eq!((room.scenarios.get(), room.shortage.contains("default-ulimits")), (4, true));
        assert!(limits(256).room(1, 3).err().unwrap().to_string().contains("only 256 files"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_remedy_makes_room_for_the_most_that_run_by_default(labs in 1..9u64, nodes in 2..10u64) {
            let refusal = Limits { inotify_instances: 0, ..UBUNTU }.room(labs, nodes).err().unwrap().to_string();
            let advised = refusal.rsplit('=').next().unwrap().parse().unwrap();
            let remedied = Limits { inotify_instances: advised, open_files: 8192, ..UBUNTU };
            prop_assert!(remedied.room(labs, nodes).unwrap().scenarios.get() >= 24);
        }
    }
}
