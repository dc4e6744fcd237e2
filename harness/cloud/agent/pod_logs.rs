//! Keeps the logs of every container run on the nodes.
//!
//! The API serves only a container's last two runs, only since the last rotation, and nothing of a deleted pod. So
//! the agent opens each log file as the runtime makes it, and keeps a copy when the kubelet deletes it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::{NamedTempFile, TempPath};

use super::command::{LogChunk, LogPage, ReadLogs};
use crate::net::client::now_ms;
use crate::support::descriptors;

#[derive(Default)]
pub struct PodLogs(Mutex<Files>);

#[derive(Default)]
struct Files {
    known: Vec<LogFile>,
    next_id: u64,
}

struct LogFile {
    id: u64,
    run: Run,
    contents: Contents,
    /// Its size at each scan that found it changed, so that a reader can skip what is older than its scenario.
    sizes: Vec<(u64, u64)>,
}

/// One run of one container.
#[derive(Clone, PartialEq)]
struct Run {
    namespace: String,
    pod: String,
    pod_uid: String,
    container: String,
    number: u32,
}

enum Contents {
    Open { file: File, inode: (u64, u64) },
    Copied { path: TempPath, at_ms: u64 },
}

impl PodLogs {
    /// Each folder is a node's `/var/log/pods`. A scan that fails loses nothing, and the next one catches up.
    pub fn scan(&self, folders: &[PathBuf]) -> io::Result<()> {
        let Files { known, next_id } = &mut *self.0.lock().unwrap();
        let runs = folders.iter().map(|folder| runs_in(folder)).collect::<io::Result<Vec<_>>>()?;
        for (run, path) in runs.into_iter().flatten() {
            // A file may go between the listing and this.
            let Some(file) = unless_gone(File::open(path))? else { continue };
            let metadata = file.metadata()?;
            let inode = (metadata.dev(), metadata.ino());
            if !known.iter().any(|log| matches!(log.contents, Contents::Open { inode: open, .. } if open == inode)) {
                *next_id += 1;
                known.push(LogFile { id: *next_id, run, contents: Contents::Open { file, inode }, sizes: Vec::new() });
            }
        }
        known.retain(|log| !matches!(log.contents, Contents::Copied { at_ms, .. } if at_ms + KEPT_MS < now_ms()));
        known.iter_mut().try_for_each(LogFile::follow)
    }

    pub fn read(&self, call: &ReadLogs) -> io::Result<LogPage> {
        let files = self.0.lock().unwrap();
        let is_wanted = |log: &&LogFile| log.run.namespace == call.namespace && call.pods.contains(&log.run.pod);
        let (mut page, mut room) = (LogPage::default(), PAGE_BYTES);
        for log in files.known.iter().filter(is_wanted) {
            let start = call.offsets.get(&log.id).copied().unwrap_or_else(|| log.size_before(call.since_ms));
            let bytes = if room == 0 { Vec::new() } else { log.lines_from(start)? };
            room = room.saturating_sub(bytes.len());
            page.has_more |= room == 0 || bytes.len() > PAGE_BYTES / 2;
            let Run { pod, container, number, .. } = log.run.clone();
            let earlier = number.checked_sub(1).map(|number| Run { number, ..log.run.clone() });
            let is_new = log.sizes.first().is_none_or(|(at_ms, _)| *at_ms >= call.since_ms);
            page.chunks.push(LogChunk {
                file: log.id,
                pod,
                container,
                end: start + bytes.len() as u64,
                text: String::from_utf8_lossy(&bytes).into_owned(),
                follows_a_gap: is_new && earlier.is_some_and(|run| files.known.iter().all(|other| other.run != run)),
            });
        }
        Ok(page)
    }
}

impl LogFile {
    fn follow(&mut self) -> io::Result<()> {
        let Contents::Open { file, .. } = &mut self.contents else { return Ok(()) };
        let metadata = file.metadata()?;
        if self.sizes.last().is_none_or(|(_, size)| *size != metadata.len()) {
            self.sizes.push((now_ms(), metadata.len()));
        }
        if metadata.nlink() == 0 {
            // The copy only frees a descriptor. While there is none for it, the log is read from the open file.
            let Ok(mut copy) = NamedTempFile::new() else { return Ok(()) };
            file.rewind()?;
            io::copy(file, &mut copy)?;
            self.contents = Contents::Copied { path: copy.into_temp_path(), at_ms: now_ms() };
        }
        Ok(())
    }

    fn size_before(&self, time_ms: u64) -> u64 {
        self.sizes.iter().rfind(|(at_ms, _)| *at_ms < time_ms).map_or(0, |(_, size)| *size)
    }

    /// Whole lines, up to a page of them. The runtime splits longer lines than 16 KiB.
    fn lines_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        let file = match &self.contents {
            Contents::Open { file, .. } => file.try_clone()?,
            Contents::Copied { path, .. } => File::open(path)?,
        };
        let mut bytes = vec![0; (file.metadata()?.len().saturating_sub(offset) as usize).min(PAGE_BYTES)];
        file.read_exact_at(&mut bytes, offset)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
        Ok(bytes)
    }
}

/// The kubelet's layout is `NAMESPACE_POD_UID/CONTAINER/RUN.log`.
fn runs_in(folder: &Path) -> io::Result<Vec<(Run, PathBuf)>> {
    let mut runs = Vec::new();
    for (name, pod_folder) in entries(folder)? {
        let parts: Vec<String> = name.split('_').map(str::to_owned).collect();
        let Ok([namespace, pod, pod_uid]) = <[String; 3]>::try_from(parts) else { continue };
        for (container, container_folder) in entries(&pod_folder)? {
            for (file, path) in entries(&container_folder)? {
                let Some(number) = file.strip_suffix(".log").and_then(|number| number.parse().ok()) else { continue };
                let [namespace, pod, pod_uid, container] = [&namespace, &pod, &pod_uid, &container].map(String::clone);
                runs.push((Run { namespace, pod, pod_uid, container, number }, path));
            }
        }
    }
    Ok(runs)
}

/// A node that is down, or a pod that has just gone, has none. A reader checks that each started container has a log.
fn entries(folder: &Path) -> io::Result<HashMap<String, PathBuf>> {
    let entries = unless_gone(fs::read_dir(folder))?.into_iter().flatten().flatten();
    Ok(entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect())
}

/// A shortage of descriptors says nothing about a file, so it must not pass for a log that is not there.
fn unless_gone<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened {
        Err(error) if descriptors::is_shortage(&error) => Err(error),
        opened => Ok(opened.ok()),
    }
}

const PAGE_BYTES: usize = 1 << 20;
/// How long the lab remembers a pod after its end.
pub const KEPT_MS: u64 = 12 * 60 * 60 * 1000;

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn read(logs: &PodLogs, offsets: BTreeMap<u64, u64>) -> LogPage {
        logs.read(&ReadLogs { namespace: "shop".into(), pods: vec!["web".into()], since_ms: 0, offsets }).unwrap()
    }

    fn text(page: &LogPage) -> String {
        page.chunks.iter().map(|chunk| chunk.text.as_str()).collect()
    }

    #[test]
    fn a_log_outlives_its_rotation_and_its_pod() {
        let (node, logs) = (tempfile::tempdir().unwrap(), PodLogs::default());
        let (folders, container) = ([node.path().to_owned()], node.path().join("shop_web_1/main"));
        fs::create_dir_all(&container).unwrap();
        fs::write(container.join("0.log"), "first\n").unwrap();
        logs.scan(&folders).unwrap();
        fs::rename(container.join("0.log"), container.join("0.log.20260101")).unwrap();
        fs::write(container.join("0.log"), "second\nunfinished").unwrap();
        logs.scan(&folders).unwrap();
        fs::remove_dir_all(&container).unwrap();
        logs.scan(&folders).unwrap();

        let page = read(&logs, BTreeMap::new());
        assert_eq!(text(&page), "first\nsecond\n");
        assert_eq!(text(&read(&logs, page.chunks.iter().map(|chunk| (chunk.file, chunk.end)).collect())), "");
    }

    #[test]
    fn a_run_that_was_missed_is_owned_up_to() {
        let (node, logs) = (tempfile::tempdir().unwrap(), PodLogs::default());
        let container = node.path().join("shop_web_1/main");
        fs::create_dir_all(&container).unwrap();
        fs::write(container.join("1.log"), "again\n").unwrap();
        logs.scan(&[node.path().to_owned()]).unwrap();
        assert!(read(&logs, BTreeMap::new()).chunks[0].follows_a_gap);
    }
}
