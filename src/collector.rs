//! The parent's side of the collector process: starts it, feeds it wants, and restarts it when it ends.
//!
//! A fault in librdkafka's C ends its whole process, and the screen, the history and the
//! recording must outlive that. The child ends when its input closes, so it never outlives us.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::config::Job;
use crate::observation::{BrokerId, Cause, Fact, Failure, GroupId, Observation, Subject, Wants};
use crate::recording::{Decoder, read_frame};

/// The hidden command that makes this binary a collector.
pub const COMMAND: &str = "collect";
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A collector that ran this long was not in a restart loop.
const SETTLED: Duration = Duration::from_mins(1);
/// A collector writes every second, whatever the cluster does. After this many without a byte, it has hung.
const SILENT_SECONDS: u32 = 15;

pub struct Collector {
    wants: mpsc::Sender<Wants>,
}

struct Shared {
    job: Job,
    input: Option<std::process::ChildStdin>,
}

/// Each broker's last listing, to tell the next collector which groups there were.
#[derive(Default)]
struct Listings(BTreeMap<BrokerId, Arc<Fact>>);

impl Listings {
    fn note(&mut self, fact: &Arc<Fact>) {
        if let Fact::Listing { broker, .. } = **fact {
            self.0.insert(broker, fact.clone());
        }
    }

    fn groups(&self) -> Vec<&GroupId> {
        let listed = self.0.values().flat_map(|fact| match &**fact {
            Fact::Listing { groups, .. } => &groups[..],
            _ => &[],
        });
        listed.map(|listed| &listed.group).collect()
    }
}

/// A child's output, which fails when the child has hung.
struct Output(ChildStdout);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // One long wait would also run out when both processes have been suspended.
        for _ in 0..SILENT_SECONDS {
            let second = Timespec { tv_sec: 1, tv_nsec: 0 };
            if retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&second)))? > 0 {
                return self.0.read(buffer);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Collector {
    /// `deliver` gets whole batches, and returns false when nobody listens any more.
    /// On Linux the first child ends with the calling thread.
    pub fn start(
        job: Job,
        log: Option<PathBuf>,
        deliver: impl FnMut(Vec<Observation>) -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(Mutex::new(Shared { job, input: None }));
        let child = spawn(&shared, &[], log.as_ref())?;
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

fn spawn(shared: &Mutex<Shared>, known: &[&GroupId], log: Option<&PathBuf>) -> io::Result<Child> {
    // On Linux this name still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let errors = match log {
        Some(path) => std::fs::File::options().append(true).create(true).open(path)?.into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    // Its own process group keeps the terminal's Ctrl-C for us to handle. Secrets go by pipe, not by argument.
    command.arg0("lagtop").arg(COMMAND).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
    // glibc would keep a heap for each of librdkafka's threads, and over hours never give their peaks back.
    if !shared.lock().unwrap_or_else(PoisonError::into_inner).job.one_look {
        command.env("MALLOC_ARENA_MAX", "1");
    }
    let mut child = command.spawn()?;
    let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let mut input = child.stdin.take().expect("it was piped");
    // A child that is already dead is found out by reading from it.
    let _ = send(&mut input, &shared.job).and_then(|()| send(&mut input, &known));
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
    let mut listings = Listings::default();
    loop {
        let started = clock.now();
        if let Ok(child) = &mut child {
            let listening = relay(child, &mut listings, &mut deliver);
            // It may be alive, and have hung, written nonsense or lost its listener.
            let _ = child.kill();
            let _ = child.wait();
            if !listening {
                return;
            }
        }
        let now = clock.now();
        let failure = Failure { subject: Subject::Collector, cause: Cause::Exited };
        if !deliver(vec![Observation::new(now, now, Fact::Failure(failure))]) {
            return;
        }
        wait = if now - started > SETTLED { FIRST_WAIT } else { wait };
        thread::sleep(wait);
        wait = (wait * 2).min(LONGEST_WAIT);
        child = spawn(shared, &listings.groups(), log);
    }
}

/// Returns whether anyone still listens.
fn relay(child: &mut Child, listings: &mut Listings, deliver: &mut impl FnMut(Vec<Observation>) -> bool) -> bool {
    let mut output = BufReader::new(Output(child.stdout.take().expect("it was piped")));
    let mut decoder = Decoder::default();
    while let Ok(frame) = read_frame(&mut output) {
        let mut batch = Vec::new();
        if decoder.decode(&frame, |observation| batch.push(observation)).is_err() {
            break;
        }
        for observation in &batch {
            listings.note(&observation.fact);
        }
        if !deliver(batch) {
            return false;
        }
    }
    true
}
