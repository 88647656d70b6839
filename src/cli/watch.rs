//! Watching without a screen, from a cluster or from a recording. Every command but the dashboard starts here.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Usage;
use crate::calendar::Calendar;
use crate::clock::Clock;
use crate::config::{self, Settings};
use crate::observation::{Observation, Scan, Time};
use crate::recording::{self, RecordingFile, Tape};
use crate::report::Report;
use crate::session::{Feed, Session};
use crate::text;

/// `--from demo` reads the bundled recording.
const DEMO_NAME: &str = "demo";
const DEMO: &[u8] = include_bytes!("../../assets/demo.lagtop");
/// Each round narrows the age of a backlog about fourfold.
const DATE_ROUNDS: usize = 10;
const DATES_A_ROUND: usize = 50_000;
/// For commands that run on and on.
const DATES_A_SECOND: usize = 2000;
const PROGRESS_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args, Default)]
pub struct SourceArgs {
    /// Watch this long first
    #[arg(long = "for", value_name = "DURATION", value_parser = config::span, conflicts_with = "from")]
    pub watch_for: Option<Duration>,
    /// Read this recording instead of a cluster; `demo` is the bundled one
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// The moment in the recording: 07:31, -5m, or a date and time [default: its end]
    #[arg(long, value_name = "TIME", requires = "from", allow_hyphen_values = true)]
    pub at: Option<String>,
    /// Also record to this new file
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    pub record: Option<PathBuf>,
}

pub fn open_tape(path: &Path) -> anyhow::Result<Tape> {
    let tape =
        if path == Path::new(DEMO_NAME) && !path.is_file() { Tape::embedded(DEMO) } else { recording::open(path) };
    tape.with_context(|| format!("cannot read {}", path.display()))
}

pub fn demo_tape() -> anyhow::Result<Tape> {
    Ok(Tape::embedded(DEMO)?)
}

pub fn create_recording(path: &Path) -> anyhow::Result<RecordingFile> {
    RecordingFile::create(path).map_err(|error| super::save::explain(&error, path))
}

/// Reads `--at`. `-5m` counts from the recording's end, and `+5m` from its start.
pub fn moment(settings: &Settings, text: &str, (first, last): (Time, Time)) -> anyhow::Result<Time> {
    let calendar = Calendar { zone: settings.look.zone.clone(), wall_step_ms: 0 };
    let time = calendar.parse(text, if text.trim().starts_with('+') { first } else { last }, last).map_err(Usage)?;
    if time < first || time - last > Duration::from_mins(1) {
        bail!(
            "the recording runs from {} to {}, so it does not hold `{text}`",
            calendar.full(first),
            calendar.full(last)
        );
    }
    Ok(time.min(last))
}

/// How much to find out besides lag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Quick,
    Full,
}

struct Live {
    feed: Feed,
    batches: mpsc::Receiver<Vec<Observation>>,
    clock: Clock,
    recording: Option<PathBuf>,
}

pub struct Watch<'a> {
    pub session: Session,
    settings: &'a Settings,
    depth: Depth,
    live: Option<Live>,
    started: Instant,
    stop: Arc<AtomicBool>,
    progress_shown: bool,
}

impl<'a> Watch<'a> {
    /// A recording is folded up to its moment here; a cluster has only been dialled.
    pub fn start(settings: &'a Settings, source: &SourceArgs) -> anyhow::Result<Self> {
        Self::open(settings, source, Depth::Full, false)
    }

    /// Connects, watches for as long as was asked, and finishes the look-ups.
    pub fn gather(settings: &'a Settings, source: &SourceArgs, depth: Depth) -> anyhow::Result<Self> {
        let mut watch = Self::open(settings, source, depth, source.watch_for.is_none())?;
        watch.connect()?;
        let span = source.watch_for.unwrap_or_default();
        while watch.elapsed() < span && watch.step()? {
            let left = span.saturating_sub(watch.elapsed());
            watch.show_progress(|| format!("watching for another {}", text::duration(left)));
        }
        watch.look_up()?;
        watch.finish()?;
        Ok(watch)
    }

    fn open(settings: &'a Settings, source: &SourceArgs, depth: Depth, one_look: bool) -> anyhow::Result<Self> {
        let Some(path) = &source.from else { return Self::dial(settings, source.record.as_deref(), depth, one_look) };
        let (mut watch, until) = Self::load(settings, path, source.at.as_deref())?;
        watch.play(path, until, |_| Ok(()))?;
        Ok(watch)
    }

    /// Opens a recording at its start, and gives the moment to play it to.
    pub fn load(settings: &'a Settings, path: &Path, at: Option<&str>) -> anyhow::Result<(Self, Time)> {
        let session = Session::replay(settings, open_tape(path)?);
        let span = session.span().unwrap_or_default();
        let until = at.map_or(Ok(span.1), |text| moment(settings, text, span))?;
        Ok((Self::new(session, settings, Depth::Quick, None), until))
    }

    /// Folds a recording a stretch at a time, calling `each` after every one.
    pub fn play(
        &mut self,
        path: &Path,
        until: Time,
        mut each: impl FnMut(&Session) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let first = self.session.span().map_or(until, |span| span.0);
        let (mut time, stretch) = (first, ((until - first) / 1000).max(Duration::from_secs(10)));
        loop {
            time = (time + stretch).min(until);
            self.session
                .play_to(time)
                .with_context(|| format!("cannot read all of {}; --at can stop before the fault", path.display()))?;
            each(&self.session)?;
            if time == until {
                self.clear_progress();
                return Ok(());
            }
            self.show_progress(|| {
                format!("reading the recording: {:.0}%", 100.0 * (time - first).div_duration_f64(until - first))
            });
        }
    }

    fn dial(settings: &'a Settings, recording: Option<&Path>, depth: Depth, one_look: bool) -> anyhow::Result<Self> {
        let clock = Clock::start();
        let job = config::Job { one_look, settings: depth == Depth::Full, ..settings.job(clock)? };
        let session = Session::live(settings, false, recording.map(create_recording).transpose()?);
        let (sender, batches) = mpsc::sync_channel(64);
        let feed = Feed::start(job, settings, move |batch| sender.send(batch).is_ok())
            .context("cannot start the collector")?;
        Ok(Self::new(
            session,
            settings,
            depth,
            Some(Live { feed, batches, clock, recording: recording.map(Path::to_owned) }),
        ))
    }

    fn new(session: Session, settings: &'a Settings, depth: Depth, live: Option<Live>) -> Self {
        Self { session, settings, depth, live, started: Instant::now(), stop: Arc::default(), progress_shown: false }
    }

    /// From here on the first Ctrl-C, SIGTERM or SIGHUP ends the watch in good order, and a second ends the process.
    pub fn stop_on_signals(&self) -> io::Result<()> {
        [SIGINT, SIGTERM, SIGHUP].into_iter().try_for_each(|signal| {
            signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, self.stop.clone())?;
            signal_hook::flag::register(signal, self.stop.clone()).map(drop)
        })
    }

    pub fn report(&self) -> Report<'_> {
        let selection = &self.settings.selection;
        let history = self.session.history();
        let only_named = selection.pattern.is_none() && !selection.groups.is_empty();
        Report { named: self.session.named(), only_named, ..Report::new(history, history.now()) }
    }

    pub fn now(&self) -> Time {
        self.live.as_ref().map_or(self.session.history().now(), |live| live.clock.now())
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Takes in what arrives within a moment. Returns false once there will be no more.
    fn receive(&mut self) -> anyhow::Result<bool> {
        let Some(live) = &self.live else { return Ok(false) };
        if let Ok(batch) = live.batches.recv_timeout(Duration::from_millis(50)) {
            let received = self.session.receive(batch);
            self.session.catch_up(None);
            received.with_context(|| self.cannot_write())?;
        }
        Ok(!self.stop.load(Ordering::Relaxed))
    }

    fn cannot_write(&self) -> String {
        let path = self.live.as_ref().and_then(|live| live.recording.as_deref()).unwrap_or(Path::new(""));
        format!("cannot write to {}; what it holds so far can be read", path.display())
    }

    /// Like [`Self::receive`], and keeps ages and deadlines coming.
    pub fn step(&mut self) -> anyhow::Result<bool> {
        let before = self.session.history().now();
        let running = self.receive()?;
        let new_second = before.0 / 1000 != self.session.history().now().0 / 1000;
        if let Some(live) = self.live.as_mut().filter(|_| self.depth == Depth::Full) {
            live.feed.look_up_at_leisure(&self.session, DATES_A_SECOND, Duration::from_millis(250));
            if new_second {
                self.want_deadlines();
            }
        }
        Ok(running)
    }

    /// Returns whether the list has changed.
    fn want_deadlines(&mut self) -> bool {
        let Some(live) = self.live.as_mut().filter(|_| self.settings.scan_budget > 0) else { return false };
        let deadlines = self.session.history().analysis().groups_with_deadlines(None);
        let changed = deadlines != live.feed.deadlines();
        live.feed.watch(&self.session, None, Vec::new(), deadlines);
        changed
    }

    /// Waits until `done`, but not past `deadline`.
    fn wait(
        &mut self,
        deadline: Instant,
        doing: impl Fn(&Self) -> String,
        done: impl Fn(&Self) -> bool,
    ) -> anyhow::Result<()> {
        while !done(self) && Instant::now() < deadline && self.receive()? {
            let message = doing(self);
            self.show_progress(|| message);
        }
        Ok(())
    }

    /// Waits until everything has been asked once. It is an error if the cluster has not answered by then.
    pub fn connect(&mut self) -> anyhow::Result<()> {
        // The collector gives up on each broker after the time-out, and this is for a collector that does not.
        let deadline = Instant::now() + self.settings.connection.timeout * 3 + Duration::from_secs(30);
        let reading = |watch: &Self| match watch.session.history().analysis().cluster().cluster {
            None => "connecting".to_owned(),
            Some(_) => "reading groups".to_owned(),
        };
        self.wait(deadline, reading, |watch| watch.session.history().analysis().cluster().tick.swept)?;
        self.clear_progress();
        let report = self.report();
        let hopeless = report.cluster.cluster.as_ref().is_none_or(|cluster| {
            report.groups().all(|summary| summary.seen.is_none())
                && cluster.brokers.iter().all(|broker| report.cluster.failing_brokers.contains_key(broker))
        });
        match report.cluster.problems().next() {
            Some(problem) if hopeless => bail!(
                "{}. {}",
                problem.failure,
                problem.failure.advice().unwrap_or("`lagtop doctor` checks each step.")
            ),
            None if hopeless => bail!("nothing has been heard from the cluster; --log FILE may say why"),
            _ => Ok(()),
        }
    }

    /// Dates every backlog and reads every deadline, for no longer than the time-out.
    pub fn look_up(&mut self) -> anyhow::Result<()> {
        if self.depth == Depth::Quick || self.live.is_none() {
            return Ok(());
        }
        let deadline = Instant::now() + self.settings.connection.timeout;
        let mut asked = self.want_deadlines().then(|| self.now());
        for _ in 0..DATE_ROUNDS {
            let looking =
                |watch: &Self| watch.live.as_ref().is_some_and(|live| live.feed.is_looking_up(&watch.session));
            self.wait(deadline, |_| "dating backlogs".into(), |watch| !looking(watch))?;
            if Instant::now() >= deadline
                || !self.live.as_mut().is_some_and(|live| live.feed.look_up(&self.session, DATES_A_ROUND))
            {
                break;
            }
        }
        // Dates can show that a quiet partition's commit may be old.
        if self.want_deadlines() {
            asked = Some(self.now());
        }
        let wanted = self.live.as_ref().is_some_and(|live| !live.feed.deadlines().is_empty());
        let scanned = |watch: &Self| {
            let cluster = watch.session.history().analysis().cluster();
            match cluster.scan {
                Some(Scan::Done) => asked.is_none_or(|asked| cluster.scan_began >= asked),
                Some(Scan::Denied | Scan::OverBudget | Scan::Failed) => true,
                Some(Scan::Reading { .. }) | None => !wanted,
            }
        };
        let progress = |watch: &Self| match watch.session.history().analysis().cluster().scan {
            Some(Scan::Reading { partitions_done, partitions: partitions @ 1.., bytes }) => {
                format!("reading __consumer_offsets: {partitions_done} of {partitions} partitions, {} MiB", bytes >> 20)
            }
            _ => "reading __consumer_offsets".to_owned(),
        };
        self.wait(deadline, progress, |watch| !wanted || scanned(watch))
    }

    pub fn finish(&mut self) -> anyhow::Result<()> {
        self.clear_progress();
        self.session.flush().with_context(|| self.cannot_write())
    }

    pub fn show_progress(&mut self, message: impl FnOnce() -> String) {
        if self.elapsed() >= PROGRESS_AFTER && io::stderr().is_terminal() {
            self.progress_shown = write!(io::stderr(), "\r\x1b[K{}", message()).is_ok();
        }
    }

    pub fn clear_progress(&mut self) {
        if std::mem::take(&mut self.progress_shown) {
            self.progress_shown = write!(io::stderr(), "\r\x1b[K").is_err();
        }
    }

    /// Says what is missing from the results, and gives the exit code for them.
    pub fn conclude(&self) -> u8 {
        let report = self.report();
        let gaps = report.gaps();
        gaps.iter().take(20).for_each(|gap| super::tell(&format!("incomplete: {}", gap.message)));
        if gaps.len() > 20 {
            super::tell(&format!("incomplete: and {} more", gaps.len() - 20));
        }
        let missing: Vec<_> = report.missing().collect();
        for group in &missing {
            super::tell(&format!("group {group} does not exist; `lagtop report --quick` lists those that do"));
        }
        if !missing.is_empty() {
            1
        } else if gaps.is_empty() {
            0
        } else {
            super::INCOMPLETE
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.clear_progress();
    }
}
