//! The files of a Git repository at one revision, in a private folder.
//!
//! The files come from `git ls-tree` and `git cat-file`. Those commands read no index and no attributes, and run no
//! hooks or filters.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::access::repository_of;
use crate::support::Problem;
use crate::support::process::Program;

/// Its folder is removed when it is dropped.
#[derive(Debug)]
pub struct Revision {
    top: PathBuf,
    working_top: PathBuf,
    commit: String,
    missing_submodules: Vec<PathBuf>,
    _folder: TempDir,
}

/// A folder in which Git finds a repository: the top of a checkout, or a submodule's folder in `.git/modules`.
struct Repository(PathBuf);

/// One line of `git ls-tree`.
struct TreeEntry {
    mode: u32,
    id: String,
    size: u64,
    path: PathBuf,
}

/// What is written to the folder. Each path counts from its top.
struct Export<'a> {
    top: &'a Path,
    working_top: &'a Path,
    /// Each link and its target. Links are made last, so that nothing is written through one.
    links: Vec<(PathBuf, PathBuf)>,
    missing_submodules: Vec<PathBuf>,
}

impl Revision {
    /// Exports the repository that holds the file or folder `inside`, as it is at the revision `name`.
    ///
    /// The error is a [`Problem`] if there is no repository, or if the clone lacks the revision.
    pub fn export(inside: &Path, name: &str) -> Result<Self> {
        let existing = std::path::absolute(inside)?.ancestors().find_map(|path| path.canonicalize().ok());
        let Some(working_top) = existing.as_deref().and_then(repository_of).map(Path::to_owned) else {
            bail!(Problem::new(inside.display(), format!("is in no Git repository, so it has no revision {name}")));
        };
        let repository = Repository(working_top.clone());
        let commit = repository.resolve(name)?;
        let folder =
            tempfile::Builder::new().prefix("lblab-").permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        let top = folder.path().canonicalize()?.join(working_top.file_name().unwrap_or(OsStr::new("repository")));
        let mut export =
            Export { top: &top, working_top: &working_top, links: Vec::new(), missing_submodules: Vec::new() };
        let written = export.add(&repository, &commit, Path::new("")).and_then(|()| export.finish());
        let missing_submodules = written.with_context(|| format!("the revision {name} cannot be read"))?;
        Ok(Self { top, working_top, commit, missing_submodules, _folder: folder })
    }

    /// The same path in the export. It need not exist there. A path outside the repository is a [`Problem`].
    pub fn path_of(&self, working_path: &Path) -> Result<PathBuf> {
        let mut path = PathBuf::new();
        for part in std::path::absolute(working_path)?.components() {
            // A link in the repository is kept, since it may lead elsewhere at the revision.
            if part == Component::ParentDir || !path.starts_with(&self.working_top) {
                path.push(part);
                path = path.canonicalize().unwrap_or_else(|_| without_last_parent(&path));
            } else {
                path.push(part);
            }
        }
        match path.strip_prefix(&self.working_top) {
            Ok(below) => Ok(self.top.components().chain(below.components()).collect()),
            Err(_) => {
                let cause = format!("is outside the repository {}", self.working_top.display());
                bail!(Problem::new(working_path.display(), cause))
            }
        }
    }

    /// The top of the export. The path has no links.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The top of the working tree. The path has no links.
    pub fn working_top(&self) -> &Path {
        &self.working_top
    }

    /// The commit's full id.
    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// The submodules whose commit the clone lacks, from the top. The reader reports each one's folder as damaged.
    pub fn missing_submodules(&self) -> &[PathBuf] {
        &self.missing_submodules
    }
}

impl Repository {
    fn resolve(&self, name: &str) -> Result<String> {
        let is_shallow = self.text(&["rev-parse", "--is-shallow-repository"])? == "true";
        // The second step takes a tag to its commit. Some forms of a name would take the suffix for their own text.
        let object = self.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
        let object = object.filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let hint = if is_shallow {
            "this clone is shallow; run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`"
        } else {
            "name a branch, a tag or a commit that has been fetched, such as origin/main"
        };
        let unknown = || Problem::new(name, format!("is no revision of the repository {}", self.0.display()));
        Ok(object.and_then(|id| self.commit_of(&id)).ok_or_else(|| unknown().hint(hint.to_owned()))?)
    }

    fn commit_of(&self, id: &str) -> Option<String> {
        self.text(&["rev-parse", "--verify", "--quiet", &format!("{id}^{{commit}}")]).ok()
    }

    fn entries(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let listing = self.run(&["ls-tree", "-r", "-l", "-z", "--full-tree", commit], String::new());
        let listing = listing.context(PARTIAL_CLONE)?;
        listing.split(|byte| *byte == 0).filter(|line| !line.is_empty()).map(TreeEntry::parse).collect()
    }

    /// Calls `take` with the content of each entry.
    fn read(&self, entries: &[&TreeEntry], mut take: impl FnMut(&TreeEntry, &[u8]) -> Result<()>) -> Result<()> {
        let ids = entries.iter().map(|entry| entry.id.clone() + "\n").collect();
        let output = self.run(&["cat-file", "--batch"], ids).context(PARTIAL_CLONE)?;
        let mut rest = output.as_slice();
        for entry in entries {
            let content = rest.strip_prefix(format!("{} blob {}\n", entry.id, entry.size).as_bytes());
            let content = content.and_then(|content| content.split_at_checked(usize::try_from(entry.size).ok()?));
            let (content, after) = content.with_context(|| format!("Git did not give {}", entry.path.display()))?;
            take(entry, content).with_context(|| format!("{} cannot be written", entry.path.display()))?;
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(())
    }

    /// Where Git keeps the submodule that `commit` has at `path`. It stays there when the submodule is moved or removed.
    fn stored_submodule(&self, commit: &str, path: &Path) -> Option<Self> {
        let settings =
            self.text(&["config", "--no-includes", "-z", "--list", "--blob", &format!("{commit}:.gitmodules")]);
        let (settings, ending) = (settings.ok()?, format!(".path\n{}", path.display()));
        let name = settings.split('\0').find_map(|line| line.strip_prefix("submodule.")?.strip_suffix(&ending))?;
        let name = Some(name).filter(|name| is_plain(Path::new(name)))?;
        Some(Self(self.0.join(self.text(&["rev-parse", "--git-path", &format!("modules/{name}")]).ok()?)))
    }

    fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args, String::new())?).trim_end().to_owned())
    }

    fn run(&self, args: &[&str], input: String) -> Result<Vec<u8>> {
        // A Git hook that runs lblab sets variables which name its own repository.
        let git = Program::new("git")
            .with_only_variables(|name| !name.starts_with("GIT_") || name.starts_with("GIT_CONFIG_"))
            .env("GIT_CEILING_DIRECTORIES", self.0.parent().unwrap_or(&self.0))
            // A partial clone would download what it lacks into `.git`.
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "none");
        // A stored submodule's settings name a working tree that may be gone.
        let git = git.env("GIT_WORK_TREE", &self.0).args([OsStr::new("-C"), self.0.as_os_str()]).args(args);
        let output = git.input(input).within(Duration::from_mins(5)).output_blocking()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`git {}` failed in {}: {}", args[0], self.0.display(), said.trim());
        Ok(output.stdout)
    }
}

impl TreeEntry {
    fn parse(line: &[u8]) -> Result<Self> {
        let unreadable = || format!("Git lists an entry as {:?}", String::from_utf8_lossy(line));
        let tab = line.iter().position(|byte| *byte == b'\t').with_context(unreadable)?;
        let (head, path) = (String::from_utf8_lossy(&line[..tab]), Path::new(OsStr::from_bytes(&line[tab + 1..])));
        let [mode, _, id, size] = head.split_whitespace().collect::<Vec<_>>()[..] else { bail!(unreadable()) };
        ensure!(is_plain(path), "it has the path {}, which Git would not check out", path.display());
        let mode = u32::from_str_radix(mode, 8).with_context(unreadable)?;
        let size = if mode == SUBMODULE { 0 } else { size.parse().context(PARTIAL_CLONE)? };
        Ok(Self { mode, id: id.to_owned(), size, path: path.to_owned() })
    }
}

impl Export<'_> {
    fn add(&mut self, repository: &Repository, commit: &str, below: &Path) -> Result<()> {
        // The reader knows the top of a repository by this name.
        fs::create_dir_all(self.top.join(below).join(".git"))?;
        let entries = repository.entries(commit)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for entry in &entries {
            if entry.mode == SUBMODULE {
                self.add_submodule(repository, commit, entry, below)?;
                continue;
            }
            batch.push(entry);
            bytes += entry.size;
            if bytes > BATCH_BYTES {
                repository.read(&std::mem::take(&mut batch), |entry, content| self.write(entry, content, below))?;
                bytes = 0;
            }
        }
        repository.read(&batch, |entry, content| self.write(entry, content, below))
    }

    fn add_submodule(&mut self, parent: &Repository, commit: &str, entry: &TreeEntry, below: &Path) -> Result<()> {
        let path = below.join(&entry.path);
        let checked_out = Some(self.working_top.join(&path)).filter(|folder| folder.join(".git").exists());
        let mut places = checked_out.map(Repository).into_iter().chain(parent.stored_submodule(commit, &entry.path));
        if let Some(repository) = places.find(|repository| repository.commit_of(&entry.id).is_some()) {
            return self.add(&repository, &entry.id, &path);
        }
        // The reader reports a manifest that it cannot open. It would say nothing of an empty folder.
        fs::create_dir_all(self.top.join(&path))?;
        self.links.push((path.join("submodule-was-not-fetched.yaml"), entry.id.clone().into()));
        self.missing_submodules.push(path);
        Ok(())
    }

    fn write(&mut self, entry: &TreeEntry, content: &[u8], below: &Path) -> Result<()> {
        let path = self.top.join(below).join(&entry.path);
        fs::create_dir_all(path.parent().unwrap_or(self.top))?;
        if entry.mode == LINK {
            self.links.push((below.join(&entry.path), OsStr::from_bytes(content).into()));
            return Ok(());
        }
        let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(entry.mode & 0o755).open(path)?;
        Ok(file.write_all(content)?)
    }

    /// Makes the links, and answers with the missing submodules. Each link's folder exists, so no link takes its place.
    fn finish(self) -> Result<Vec<PathBuf>> {
        for (path, target) in &self.links {
            symlink(target, self.top.join(path)).with_context(|| format!("{} cannot be written", path.display()))?;
        }
        Ok(self.missing_submodules)
    }
}

/// Whether a path stays below its folder and out of `.git`.
fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

/// Takes `a/b/..` for `a`.
fn without_last_parent(path: &Path) -> PathBuf {
    path.ancestors().nth(2).filter(|_| path.ends_with("..")).unwrap_or(path).to_owned()
}

const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;
/// How much is asked of Git at once.
const BATCH_BYTES: u64 = 32 << 20;
const PARTIAL_CLONE: &str = "the clone may lack its files; clone without `--filter` and without a sparse checkout";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{Access, RenderContext, read};

    fn git(folder: &Path, line: &str) -> String {
        let settings = "-c user.name=a -c user.email=a@example.test -c protocol.file.allow=always";
        let git = Program::new("git").with_only_variables(|name| name == "PATH");
        let git = git.args([OsStr::new("-C"), folder.as_os_str()]).args(settings.split(' ').chain(line.split(' ')));
        git.run_blocking().unwrap().trim().to_owned()
    }

    fn commit(top: &Path, files: &[(&str, &str)]) {
        for (name, text) in files {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            fs::write(top.join(name), text).unwrap();
        }
        ["init -q", "add -A", "commit -q -m change"].iter().for_each(|line| drop(git(top, line)));
    }

    fn contents(top: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
    }

    #[test]
    fn the_export_has_the_committed_bytes_and_leaves_the_repository_alone() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path();
        symlink("a", top.join("link")).unwrap();
        let attributes = "a/* export-ignore\nb export-subst ident eol=crlf\n";
        commit(top, &[(".gitattributes", attributes), ("a/é f", "old"), ("b", "$Format:%H$ $Id$\n"), ("empty", "")]);
        git(top, "tag -a -m first first");
        commit(top, &[("a/é f", "new")]);
        let untouched = contents(top);

        let revision = Revision::export(&top.join("a/é f"), "first").unwrap();
        let text = |name: &str| fs::read_to_string(revision.path_of(&top.join(name)).unwrap()).unwrap();
        assert_eq!([text("link/é f"), text("absent/../b"), text("empty")], ["old", "$Format:%H$ $Id$\n", ""]);
        assert_eq!(fs::read_link(revision.path_of(&top.join("link")).unwrap()).unwrap(), Path::new("a"));
        assert_eq!(revision.commit(), git(top, "rev-parse HEAD~"));
        assert_eq!(repository_of(&revision.top().join("a")), Some(revision.top()));
        assert!(revision.path_of(&top.join("..")).unwrap_err().is::<Problem>());
        assert_eq!(contents(top), untouched);
        let exported = revision.top().to_owned();
        drop(revision);
        assert!(!exported.exists());
    }

    #[test]
    fn a_revision_that_is_not_there_is_bad_input_with_a_hint() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join("whole");
        let error = |top: &Path, name| Revision::export(top, name).unwrap_err().downcast::<Problem>().unwrap();
        assert!(error(folder.path(), "HEAD").cause.starts_with("is in no Git repository"));
        commit(&top, &[("a", "1")]);
        commit(&top, &[("a", "2")]);
        let unknown_id = "1".repeat(40);
        for name in ["absent", "--all", "-h", "", "^HEAD", "HEAD~..HEAD", "HEAD:a", &unknown_id] {
            assert!(error(&top, name).cause.starts_with("is no revision"), "{name}");
        }
        git(folder.path(), &format!("clone -q --depth 1 file://{} shallow", top.display()));
        assert!(error(&folder.path().join("shallow"), "HEAD~").hint.unwrap().contains("fetch-depth: 0"));
    }

    #[test]
    fn a_submodule_is_exported_or_reads_as_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join("outer");
        commit(&folder.path().join("inner"), &[("a", "inner")]);
        commit(&top, &[("b", "outer")]);
        git(&top, "submodule -q add ../inner parts/inner");
        commit(&top, &[]);
        let inner = || fs::read_to_string(Revision::export(&top, "HEAD").unwrap().top().join("parts/inner/a"));
        assert_eq!(inner().unwrap(), "inner");
        git(&top, "rm -q parts/inner");
        assert_eq!(inner().unwrap(), "inner");

        fs::remove_dir_all(top.join(".git/modules")).unwrap();
        let revision = Revision::export(&top, "HEAD").unwrap();
        assert_eq!(revision.missing_submodules(), [Path::new("parts/inner")]);
        let paths = [revision.top().to_owned()];
        let context = RenderContext::sharing(Access::around(&paths, false).unwrap(), Default::default());
        let inventories = read(&paths, &[], context).unwrap();
        assert_eq!(inventories[0].gaps[0].subject, crate::objects::Subject::Damaged);
    }

    #[test]
    fn a_path_that_leaves_the_export_is_refused() {
        for path in ["../a", "/a", "a/.GIT/config"] {
            assert!(TreeEntry::parse(format!("100644 blob 1 1\t{path}").as_bytes()).is_err(), "{path}");
        }
    }
}
