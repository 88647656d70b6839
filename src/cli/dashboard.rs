//! The dashboard's loop, live or on a recording. Keys come first; folding and drawing fit in between.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Context;

use super::watch::{create_recording, demo_tape, moment, open_tape};
use super::{Stage, Usage, save};
use crate::analysis::{EventKind, Severity};
use crate::app::{Effect, Mode, Playhead, Screen, event_beyond};
use crate::clock::Clock;
use crate::config::Settings;
use crate::export;
use crate::observation::{GroupId, Observation};
use crate::session::{Feed, Session};
use crate::terminal::{Input, Terminal};

/// The demo opens this far in, where its incidents overlap.
const DEMO_MOMENT: Duration = Duration::from_secs(205);
/// Folding stops this often to look for keys.
const SLICE: Duration = Duration::from_millis(3);
/// New data is drawn at most this often, and the clock at least once a second.
const FRAME: Duration = Duration::from_millis(40);
const IDLE_FRAME: Duration = Duration::from_secs(1);
const PLAYING_FRAME: Duration = Duration::from_millis(200);
/// Scrolling must rest this long before the rows on the screen are asked for at the fast pace.
const SCROLL_REST: Duration = Duration::from_millis(100);
const DATES_A_ROUND: usize = 400;
/// How long one press of `}` may search a recording.
const SEARCH: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct ReplayArgs {
    file: PathBuf,
    /// Open paused at this moment: 07:31, -5m from the end, +5m from the start, or a date and time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
}

enum Message {
    Input(Input),
    Batch(Vec<Observation>),
}

pub fn live(settings: &Settings, recording: Option<&Path>) -> anyhow::Result<u8> {
    needs_terminal()?;
    let clock = Clock::start();
    let job = settings.job(clock)?;
    let mut session = Session::live(settings, true, recording.map(create_recording).transpose()?);
    let (sender, messages) = mpsc::channel();
    let batches = sender.clone();
    let feed = Feed::start(job, settings, move |batch| batches.send(Message::Batch(batch)).is_ok())
        .context("cannot start the collector")?;
    let outcome = run(Stage::new(settings, &mut session, Playhead::live()), Some(feed), clock, sender, &messages);
    session.flush().context("cannot write the end of the recording")?;
    // Freeing an hour of history one piece at a time would only delay the exit.
    std::mem::forget(session);
    outcome
}

pub fn replay(settings: &Settings, args: &ReplayArgs) -> anyhow::Result<u8> {
    let session = Session::replay(settings, open_tape(&args.file)?);
    let span = session.span().unwrap_or_default();
    // A recording's first moments show only the connecting.
    let start = Mode::Playing((span.0 + Duration::from_secs(1)).min(span.1));
    play(settings, session, args.at.as_ref().map_or(Ok(start), |text| moment(settings, text, span).map(Mode::Paused))?)
}

pub fn demo(settings: &Settings) -> anyhow::Result<u8> {
    let mut session = Session::replay(settings, demo_tape()?);
    let start = session.span().unwrap_or_default().0 + DEMO_MOMENT;
    session.play_to(start)?;
    play(settings, session, Mode::Playing(start))
}

fn play(settings: &Settings, mut session: Session, mode: Mode) -> anyhow::Result<u8> {
    needs_terminal()?;
    let (sender, messages) = mpsc::channel();
    run(Stage::new(settings, &mut session, Playhead::replay(mode)), None, Clock::start(), sender, &messages)
}

fn needs_terminal() -> Result<(), Usage> {
    let advice = "the dashboard needs a terminal; use `lagtop report` for text, or `lagtop shot` for a picture";
    if io::stdout().is_terminal() && io::stdin().is_terminal() { Ok(()) } else { Err(Usage(advice.into())) }
}

fn run(
    stage: Stage,
    feed: Option<Feed>,
    clock: Clock,
    sender: Sender<Message>,
    messages: &Receiver<Message>,
) -> anyhow::Result<u8> {
    // Once the loop has ended, nobody needs the input.
    let terminal =
        Terminal::enter(move |input| drop(sender.send(Message::Input(input)))).context("cannot set up the terminal")?;
    let now = Instant::now();
    let mut dashboard = Dashboard { stage, feed, terminal, clock, events_told: 0, drawn: now, pressed: now };
    let (code, parting) = dashboard.run(messages)?;
    drop(dashboard);
    io::stdout().write_all(parting.as_bytes())?;
    Ok(code)
}

struct Dashboard<'a> {
    stage: Stage<'a>,
    feed: Option<Feed>,
    terminal: Terminal,
    clock: Clock,
    events_told: u64,
    drawn: Instant,
    pressed: Instant,
}

impl Dashboard<'_> {
    /// Returns the exit code, and what to leave in the scrollback.
    fn run(&mut self, messages: &Receiver<Message>) -> anyhow::Result<(u8, String)> {
        let (mut next_frame, mut folding) = (Instant::now(), false);
        loop {
            let wait = if folding { Duration::ZERO } else { next_frame.saturating_duration_since(Instant::now()) };
            let mut news = folding;
            for message in messages.recv_timeout(wait).into_iter().chain(messages.try_iter().take(32)) {
                match message {
                    Message::Batch(batch) => {
                        news = true;
                        if let Err(error) = self.stage.session.receive(batch) {
                            self.stage.app.notice =
                                Some(format!("Recording has stopped: {error}. What the file holds can be read."));
                        }
                    }
                    Message::Input(input) => {
                        if let Some(end) = self.on_input(&input)? {
                            return Ok(end);
                        }
                        next_frame = Instant::now();
                    }
                }
            }
            if Instant::now() < next_frame || next_frame > self.pressed + FRAME {
                folding = !self.stage.session.catch_up(Some(Instant::now() + SLICE));
                if news && self.stage.is_live() {
                    next_frame = next_frame.min(self.drawn + self.frame_gap());
                }
            } else {
                folding = news;
            }
            if Instant::now() >= next_frame {
                self.draw()?;
                let resting = self.pressed.elapsed() >= SCROLL_REST;
                let playing = matches!(self.stage.app.playhead.mode, Mode::Playing(_));
                next_frame = self.drawn
                    + if !resting {
                        SCROLL_REST
                    } else if playing {
                        PLAYING_FRAME
                    } else {
                        IDLE_FRAME
                    };
                if resting || self.stage.app.open.is_some() {
                    self.steer();
                }
            }
            if let Some(feed) = self.feed.as_mut().filter(|_| news && !folding) {
                feed.look_up_at_leisure(self.stage.session, DATES_A_ROUND, SCROLL_REST / 2);
            }
        }
    }

    /// A long list costs more to build, and is drawn less often.
    fn frame_gap(&self) -> Duration {
        let rows = if self.stage.app.open.is_some() { 0 } else { self.stage.app.rows.len() as u32 };
        // While the first figures come in, they are what the user waits for.
        let filling = self.stage.session.history().analysis().cluster().settled_since.is_none();
        FRAME * (1 + rows / 1000).min(if filling { 2 } else { 12 })
    }

    fn draw(&mut self) -> anyhow::Result<()> {
        let Self { stage, terminal, clock, .. } = self;
        let elapsed = std::mem::replace(&mut self.drawn, Instant::now()).elapsed();
        if let Some(span) = stage.session.span() {
            stage.app.playhead.advance(elapsed.min(IDLE_FRAME), span);
        }
        let mut drawn = Ok(());
        terminal.draw(|buffer| drawn = stage.draw(buffer, &stage.settings.look, clock.now()))?;
        drawn.context("cannot read the recording")?;
        let (total, mut new) = stage.session.history().events_after(self.events_told);
        let critical = new.any(|event| matches!(event.kind, EventKind::FindingRaised(_, Severity::Critical)));
        self.events_told = total;
        if critical && stage.settings.bell && self.feed.is_some() {
            terminal.ring_bell()?;
        }
        Ok(())
    }

    /// Tells the collector what is being looked at.
    fn steer(&mut self) {
        let (Some(feed), Stage { app, session, .. }) = (&mut self.feed, &self.stage) else { return };
        let open = app.open.as_ref().map(|open| open.group.clone());
        let deadlines = match &open {
            Some(group) => session.history().analysis().groups_with_deadlines(Some(std::slice::from_ref(group))),
            None if app.screen == Screen::Retention => session.history().analysis().groups_with_deadlines(None),
            None => Vec::new(),
        };
        feed.watch(session, open, app.visible_groups(), deadlines);
    }

    fn on_input(&mut self, input: &Input) -> anyhow::Result<Option<(u8, String)>> {
        self.pressed = Instant::now();
        let effect = match *input {
            Input::Key(key) => self.stage.press(key).context("cannot read the recording")?,
            Input::Suspend => Some(Effect::Suspend),
            Input::Resumed => self.terminal.resume().map(|()| None)?,
            Input::Resized => None,
            Input::End(signal) => return Ok(Some((128 + signal as u8, String::new()))),
        };
        let Some(effect) = effect else { return Ok(None) };
        let (size, now, look) = (self.terminal.size()?, self.clock.now(), &self.stage.settings.look);
        let outcome = match effect {
            Effect::Quit { keep_screen: false } => return Ok(Some((0, String::new()))),
            Effect::Quit { keep_screen: true } => {
                return Ok(Some((0, export::ansi(&self.stage.render(size, look, now)?))));
            }
            Effect::Suspend => return Ok(self.terminal.suspend().map(|()| None)?),
            Effect::FindNextEvent(group) => return self.find_next_event(group.as_ref()).map(|()| None),
            Effect::SavePicture => save::picture(&mut self.stage, size, now),
            Effect::SaveBundle => {
                self.stage.app.notice = Some("Saving the postmortem bundle…".into());
                self.draw()?;
                save::bundle(&mut self.stage, size, now)
            }
            Effect::SaveOffsets(group) => save::offsets(&mut self.stage, &group),
            Effect::Copy => {
                self.terminal.copy(&export::text(&self.stage.render(size, look, now)?))?;
                Ok("Copied, if your terminal allows OSC 52.".into())
            }
        };
        self.stage.app.notice = Some(outcome.unwrap_or_else(|error| crate::text::capitalised(&format!("{error:#}"))));
        Ok(None)
    }

    fn find_next_event(&mut self, group: Option<&GroupId>) -> anyhow::Result<()> {
        let (from, span, began) = (self.stage.at(), self.stage.session.span().unwrap_or_default(), Instant::now());
        let mut reached = from;
        while reached < span.1 && began.elapsed() < SEARCH {
            reached = reached + Duration::from_secs(10);
            self.stage.session.play_to(reached)?;
            if let Some(time) = event_beyond(self.stage.session.history(), from, 1, group) {
                self.stage.app.playhead.go_to(time, span);
                return Ok(());
            }
        }
        self.stage.app.playhead.go_to(reached, span);
        self.stage.app.notice = Some(
            if reached < span.1 { "No event up to here. } searches on." } else { "There is no later event." }.into(),
        );
        Ok(())
    }
}
