#![allow(dead_code, reason = "each test target uses a part of this")]

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use process_control::{ChildExt, Control};

pub const LBLAB: &str = env!("CARGO_BIN_EXE_lblab");

/// A command that hangs must fail its test by name, and not use up the whole run's time. The suite of a chart, which
/// is the longest, needs half of this.
const LONGEST_COMMAND: Duration = Duration::from_mins(20);

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// A folder to run commands in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.0)
            // Many tests run into a timeout on purpose, while others keep the cores busy.
            .env("LBLAB_MAX_CPU_PRESSURE", "100")
            .env_remove("GITHUB_ACTIONS")
            .env_remove("LBLAB_OUT");
        command
    }

    pub fn lblab(&self, line: &str) -> Ran {
        run(&mut self.command(LBLAB, line), "")
    }

    pub fn run(&self, program: impl AsRef<OsStr>, line: &str) -> Ran {
        run(&mut self.command(program, line), "")
    }
}

#[track_caller]
pub fn run(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let ended = child.controlled_with_output().time_limit(LONGEST_COMMAND).terminate_for_timeout().wait().unwrap();
    Ran::of(ended.unwrap_or_else(|| panic!("{command:?} had not ended after {LONGEST_COMMAND:?}")).into_std_lossy())
}

impl Ran {
    pub fn of(output: std::process::Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "`{words}` is not in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.out, self.err))
    }
}

/// A child that is killed when the test ends, however it ends.
pub struct Running(pub std::process::Child);

impl Running {
    /// Waits for its end.
    pub fn exit_code(&mut self) -> Option<i32> {
        until("the command ends", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn in_checkout(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// A test that is ignored, with the reason, where `missing` names something. `ci/lab test` makes that a failure.
pub fn trial(name: &str, missing: fn() -> Option<String>, test: fn()) -> libtest_mimic::Trial {
    libtest_mimic::Trial::ignorable_test(name, move || match missing() {
        Some(what) if std::env::var("LBLAB_REQUIRE_ALL").is_ok_and(|value| value == "1") => {
            Err(format!("needs {what}").into())
        }
        // `ci/lab quick` excuses only the lack of Docker.
        Some(what)
            if std::env::var("LBLAB_REQUIRE_ALL").is_ok_and(|value| value == "except-docker")
                && !what.starts_with("Docker") =>
        {
            Err(format!("needs {what}").into())
        }
        Some(what) => Ok(libtest_mimic::Completion::ignored_with(format!("needs {what}"))),
        None => {
            test();
            Ok(libtest_mimic::Completion::Completed)
        }
    })
}

/// A test with Docker that only `--ignored` runs. A job of `ci/lab nightly` must ask for it.
pub fn nightly_trial(name: &str, test: fn()) -> libtest_mimic::Trial {
    trial(name, missing_docker, test).with_kind("nightly").with_ignored_flag(true)
}

pub fn missing_docker() -> Option<String> {
    let answers = Command::new("docker").arg("version").output().is_ok_and(|output| output.status.success());
    (!answers).then(|| "Docker, and no engine answers".to_owned())
}

pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_mins(10);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Removes the lab when the test ends, however it ends.
pub struct Warm(pub String);

impl Drop for Warm {
    fn drop(&mut self) {
        Folder::new().lblab(&format!("down {}", self.0));
    }
}

/// Serves a folder on loopback until the test ends, and answers with its URL.
pub fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = |mut stream: TcpStream, root: PathBuf| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let body = std::fs::read(root.join(&head.first()?.split(' ').nth(1)?[1..]));
        let status = if body.is_ok() { "200 OK" } else { "404 Not Found" };
        write!(stream, "HTTP/1.0 {status}\r\nContent-Type: text/html\r\n\r\n").ok()?;
        stream.write_all(&body.ok()?).ok()
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let root = root.clone();
            std::thread::spawn(move || answer(stream, root));
        }
    });
    url
}

/// The findings of a report of `lblab check`, each as some of its fields between spaces.
pub fn findings(report: &serde_json::Value, fields: &[&str]) -> Vec<String> {
    let holders = report["services"].as_array().unwrap().iter().chain([report]);
    let describe = |finding: &serde_json::Value| {
        fields.iter().map(|field| finding[field].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    holders.flat_map(|holder| holder["findings"].as_array().unwrap()).map(describe).collect()
}
