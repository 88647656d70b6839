//! Child processes and folders that cannot outlive the test process.
//!
//! `Drop` is not enough: it never runs for a static, nor after SIGKILL. So each has a small shell beside it, which
//! blocks on a pipe from this process and cleans up when the kernel closes that pipe.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Output, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::until;

/// Runs `action` while no child is being started. A new pty is inheritable for a moment, and a child that
/// inherited its master would keep the terminal from ever hanging up.
pub(crate) fn without_spawning<T>(action: impl FnOnce() -> T) -> T {
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _alone = SPAWNING.lock().unwrap_or_else(PoisonError::into_inner);
    action()
}

fn spawn(command: &mut Command) -> Child {
    without_spawning(|| command.spawn()).unwrap_or_else(|error| {
        panic!("cannot start {}: {error}; tests/run installs what is needed", command.get_program().display())
    })
}

/// Runs a shell command on `$1` if this process ends first. Dropping it calls that off.
struct Watchdog(Child);

impl Watchdog {
    fn start(cleanup: &str, subject: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {cleanup}")).arg("watchdog").arg(subject);
        // In a process group of its own, it survives the Ctrl-C that ends the tests.
        Self(spawn(shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null())))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub(crate) struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("lagtop-rig-").expect("a temporary folder");
        // A broker that is being killed at the same moment can still add a file, hence the second go.
        let watchdog = Watchdog::start(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, folder.path());
        Self { folder, _watchdog: watchdog }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A child process, killed when this is dropped or the test process ends.
pub struct Process {
    child: Child,
    /// Gone once the child is reaped, since its id may then be given to a stranger.
    watchdog: Option<Watchdog>,
    leads_group: bool,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let child = spawn(command);
        let watchdog = Watchdog::start(r#"kill -s KILL "$1""#, child.id().to_string());
        Self { child, watchdog: Some(watchdog), leads_group: false }
    }

    /// Takes over a child that leads a process group of its own. The whole group is killed with it.
    pub(crate) fn adopt_leader(child: Child) -> Self {
        let watchdog = Watchdog::start(r#"kill -s KILL -- "-$1""#, child.id().to_string());
        Self { child, watchdog: Some(watchdog), leads_group: true }
    }

    /// Runs a command to its end, with no input, and collects what it prints.
    #[track_caller]
    pub fn run(command: &mut Command, timeout: Duration) -> Output {
        let mut process = Self::start(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        let stdout = collect(process.take_stdout());
        let stderr = collect(process.child.stderr.take().expect("standard error is piped"));
        let status = until(&format!("the end of {command:?}"), timeout, || process.status());
        until("its output to be closed", timeout, || stdout.is_finished() && stderr.is_finished());
        Output { status, stdout: stdout.join().expect("a reader"), stderr: stderr.join().expect("a reader") }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("standard input is piped")
    }

    pub fn take_stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().expect("standard output is piped")
    }

    pub fn signal(&mut self, signal: Signal) {
        assert_eq!(self.status(), None, "the process ended before it could be signalled");
        send_signal(self.id(), signal);
    }

    /// How the process ended, or `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the status of our own child")?;
        self.watchdog = None;
        Some(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.leads_group && self.watchdog.is_some() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }
}

fn collect(mut pipe: impl Read + Send + 'static) -> JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).expect("a child's output");
        bytes
    })
}

/// Signals a process that the test started, directly or not.
pub fn send_signal(id: u32, signal: Signal) {
    kill_process(Pid::from_raw(id as i32).expect("a process id"), signal).expect("a process to signal");
}

/// The live children of a process. Linux only.
pub fn children_of(parent: u32) -> Vec<u32> {
    fs::read_dir("/proc")
        .expect("Linux's /proc")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&id| parent_if_running(id) == Some(parent))
        .collect()
}

/// Whether a process exists and is not a zombie. Linux only.
pub fn is_running(id: u32) -> bool {
    parent_if_running(id).is_some()
}

fn parent_if_running(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // The program's name comes first, in brackets, and may itself hold spaces and brackets.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.next()?.parse().ok()
}
