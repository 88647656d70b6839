//! The parent's side of the collector process: starts it, feeds it wants, and restarts it when it ends.
//!
//! One byte from a buggy consumer can make librdkafka abort, and the screen, the history and the
//! recording must outlive that. The child ends when its input closes, so it never outlives us.

use std::io::{self, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use crate::config::Job;
use crate::observation::{Cause, Fact, Failure, Observation, Subject, Wants};
use crate::recording::{Decoder, read_frame};

/// The hidden command that makes this binary a collector.
pub const COMMAND: &str = "collect";
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A collector that ran this long was not in a restart loop.
const SETTLED: Duration = Duration::from_secs(60);

pub struct Collector {
    wants: mpsc::Sender<Wants>,
}

struct Shared {
    job: Job,
    input: Option<std::process::ChildStdin>,
}

impl Collector {
    /// `deliver` gets whole batches, each ending in a tick, and returns false when nobody listens any more.
    pub fn start(
        job: Job,
        log: Option<PathBuf>,
        deliver: impl FnMut(Vec<Observation>) -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(Mutex::new(Shared { job, input: None }));
        let child = spawn(&shared, log.as_ref())?;
        let (wants, wanted) = mpsc::channel::<Wants>();
        let writer = shared.clone();
        // A write to a stuck child must not hold up the keys.
        thread::spawn(move || {
            for wants in wanted {
                let mut shared = writer.lock().unwrap_or_else(PoisonError::into_inner);
                if let Some(input) = &mut shared.input {
                    // If the child has just died, the next one is told in its job.
                    let _ = send(input, &wants);
                }
                shared.job.wants = wants;
            }
        });
        thread::spawn(move || supervise(child, &shared, log.as_ref(), deliver));
        Ok(Self { wants })
    }

    pub fn want(&self, wants: Wants) {
        self.wants.send(wants).expect("the writer runs as long as the collector");
    }
}

fn send(input: &mut impl Write, message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    input.write_all(&line)
}

fn spawn(shared: &Mutex<Shared>, log: Option<&PathBuf>) -> io::Result<Child> {
    // On Linux this name still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let errors = match log {
        Some(path) => std::fs::File::options().append(true).create(true).open(path)?.into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    // Its own process group keeps the terminal's Ctrl-C for us to handle. Secrets go by pipe, not by argument.
    command.arg0("lagtop").arg(COMMAND).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
    let mut child = command.spawn()?;
    let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let mut input = child.stdin.take().expect("it was piped");
    // A child that is already dead is found out by reading from it.
    let _ = send(&mut input, &shared.job);
    shared.input = Some(input);
    Ok(child)
}

fn supervise(
    first: Child,
    shared: &Mutex<Shared>,
    log: Option<&PathBuf>,
    mut deliver: impl FnMut(Vec<Observation>) -> bool,
) {
    let clock = shared.lock().unwrap_or_else(PoisonError::into_inner).job.clock;
    let (mut child, mut wait) = (Ok(first), FIRST_WAIT);
    loop {
        let started = clock.now();
        if let Ok(child) = &mut child {
            let listening = relay(child, &mut deliver);
            // It may be alive, and have written nonsense or lost its listener.
            let _ = child.kill();
            let signal = child.wait().ok().and_then(|status| status.signal());
            if !listening {
                return;
            }
            let aborted = matches!(signal, Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGBUS));
            shared.lock().unwrap_or_else(PoisonError::into_inner).job.aborts += u32::from(aborted);
        }
        let now = clock.now();
        let failure = Failure { subject: Subject::Collector, cause: Cause::Exited };
        if !deliver(vec![Observation::new(now, now, Fact::Failure(failure))]) {
            return;
        }
        wait = if now - started > SETTLED { FIRST_WAIT } else { wait };
        thread::sleep(wait);
        wait = (wait * 2).min(LONGEST_WAIT);
        child = spawn(shared, log);
    }
}

/// Returns whether anyone still listens.
fn relay(child: &mut Child, deliver: &mut impl FnMut(Vec<Observation>) -> bool) -> bool {
    let mut output = BufReader::new(child.stdout.take().expect("it was piped"));
    let mut decoder = Decoder::default();
    while let Ok(frame) = read_frame(&mut output) {
        let mut batch = Vec::new();
        if decoder.decode(&frame, |observation| batch.push(observation)).is_err() {
            break;
        }
        if !deliver(batch) {
            return false;
        }
    }
    true
}
