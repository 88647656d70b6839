//! A history and the recording behind it, live or replayed, and any moment of them as a [`Scene`].

mod feed;
mod refold;

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

pub use feed::Feed;

use crate::analysis::{Rules, Summary};
use crate::app::{Focus, Scene};
use crate::config::Settings;
use crate::history::History;
use crate::observation::{Aliases, GroupId, Observation, Selection, Time, TopicOffsets};
use crate::recording::{self, Position, Recorder, RecordingFile, Tape};
use refold::Refold;

/// Bytes of entries that fold in about a tenth of a second. A longer seek starts again near its goal.
const SEEK_WEIGHT: usize = 700 << 10;
/// On a large cluster the present takes room too, and the ring gives up this much for each group past `FIRST_GROUPS`.
const BYTES_A_GROUP: usize = 4608;
const FIRST_GROUPS: usize = 1000;
/// Enough for rates and for findings to form again.
const WARM_UP: Duration = Duration::from_mins(3);

enum Source {
    /// Without a recorder there is no going back.
    Live(Option<Box<Recorder>>),
    Replay {
        tape: Tape,
        position: Position,
    },
}

pub struct Session {
    history: History,
    source: Source,
    rules: Rules,
    selection: Selection,
    named: Vec<GroupId>,
    budget: usize,
    /// Set when names are redacted.
    aliases: Option<Aliases>,
    /// Recorded already, and not yet folded.
    backlog: VecDeque<Observation>,
    refold: Option<Refold>,
}

impl Session {
    /// `ring` keeps the recent past in memory.
    pub fn live(settings: &Settings, ring: bool, file: Option<RecordingFile>) -> Self {
        let budget = if ring { settings.memory_budget / 3 * 2 } else { 0 };
        Self::new(settings, Source::Live((ring || file.is_some()).then(|| Recorder::new(budget, file).into())))
    }

    pub fn replay(settings: &Settings, tape: Tape) -> Self {
        Self::new(settings, Source::Replay { position: tape.position_before(Time(i64::MIN)), tape })
    }

    fn new(settings: &Settings, source: Source) -> Self {
        let (rules, selection, budget) =
            (settings.rules.clone(), settings.selection.clone(), settings.memory_budget / 3);
        let mut aliases = settings.redact.then(Aliases::default);
        let shown = |group: &GroupId| aliases.as_mut().map_or_else(|| group.clone(), |aliases| aliases.group(group));
        let mut session = Self {
            named: selection.groups.iter().map(shown).collect(),
            history: History::new(rules.clone(), Vec::new(), budget),
            aliases,
            backlog: VecDeque::new(),
            refold: None,
            source,
            rules,
            selection,
            budget,
        };
        session.restart_history();
        session
    }

    fn restart_history(&mut self) {
        let mut topics = self.selection.topics.clone();
        if let Some(aliases) = &mut self.aliases {
            topics.iter_mut().for_each(|topic| *topic = aliases.topic(topic));
        }
        self.history = History::new(self.rules.clone(), topics, self.budget);
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The groups that the user named, under the names that they are shown by.
    pub fn named(&self) -> &[GroupId] {
        &self.named
    }

    fn tape(&self) -> Option<&Tape> {
        match &self.source {
            Source::Live(recorder) => recorder.as_ref().map(|recorder| &recorder.ring),
            Source::Replay { tape, .. } => Some(tape),
        }
    }

    /// The times that can be shown.
    pub fn span(&self) -> Option<(Time, Time)> {
        match &self.source {
            Source::Replay { tape, .. } => tape.span(),
            Source::Live(_) => {
                let (began, now) = self.history.span()?;
                Some((self.tape().and_then(Tape::span).map_or(began, |ring| ring.0.max(began)), now))
            }
        }
    }

    /// Takes a live batch. After an error the recording file has been closed, and all else goes on.
    pub fn receive(&mut self, batch: Vec<Observation>) -> io::Result<()> {
        if let Source::Live(Some(recorder)) = &mut self.source {
            let present = self.history.group_count().saturating_sub(FIRST_GROUPS) * BYTES_A_GROUP;
            recorder.limit_ring((self.budget * 2).saturating_sub(present).max(self.budget / 2));
        }
        let mut outcome = Ok(());
        for observation in batch {
            let observation = self.aliases.as_mut().map_or(observation.clone(), |aliases| aliases.redact(&observation));
            if let Source::Live(Some(recorder)) = &mut self.source {
                outcome = outcome.and(recorder.record(&observation));
            }
            self.backlog.push_back(observation);
        }
        outcome
    }

    /// Folds what has been received, stopping early at `deadline`. Returns whether all is done.
    pub fn catch_up(&mut self, deadline: Option<Instant>) -> bool {
        loop {
            for _ in 0..16 {
                if !self.history.work() {
                    let Some(observation) = self.backlog.pop_front() else { return true };
                    self.history.begin(&observation);
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.source {
            Source::Live(Some(recorder)) => recorder.flush(),
            _ => Ok(()),
        }
    }

    /// Folds a recording on to `until`, leaving nothing out.
    pub fn play_to(&mut self, until: Time) -> Result<(), recording::Error> {
        let Self { source: Source::Replay { tape, position }, history, selection, aliases, .. } = self else {
            return Ok(());
        };
        tape.read(position, until, |observation| {
            if let Some(observation) = admit(observation, selection, aliases) {
                history.apply(&observation);
            }
        })
    }

    /// Makes `at` showable, quickly: a far goal is reached by starting again a little before it.
    pub fn seek(&mut self, at: Time) -> Result<(), recording::Error> {
        let Source::Replay { tape, position } = &mut self.source else { return Ok(()) };
        let Some((first, _)) = tape.span() else { return Ok(()) };
        let (began, head) = self.history.span().unwrap_or((first, first));
        let cold = began > first && at < began + WARM_UP / 3;
        let coarse = self.history.is_thinned() && head - at > WARM_UP;
        if cold || coarse || at - head > WARM_UP * 2 && tape.weight(head, at) > SEEK_WEIGHT {
            *position = tape.position_before(if tape.weight(first, at) > SEEK_WEIGHT { at - WARM_UP } else { first });
            self.restart_history();
        }
        self.play_to(at)
    }

    /// Saves all that is on the tape as a recording, redacted if the session is.
    pub fn save_recording(&mut self, mut file: RecordingFile) -> Result<(), recording::Error> {
        self.flush()?;
        match &self.source {
            Source::Live(recorder) => Ok(recorder.iter().try_for_each(|recorder| recorder.ring.save(&mut file))?),
            Source::Replay { tape, .. } => {
                let (mut copy, mut outcome) = (Recorder::new(0, Some(file)), Ok(()));
                tape.read(&mut tape.position_before(Time(i64::MIN)), Time::MAX, |observation| {
                    if let Some(Err(error)) =
                        admit(observation, &self.selection, &mut self.aliases).map(|next| copy.record(&next))
                    {
                        outcome = Err(error);
                    }
                })?;
                Ok(outcome.and(copy.flush())?)
            }
        }
    }

    /// Folds one group again, for what the history does not keep: its partitions at a past moment, and the
    /// chart of one member or partition.
    fn refold(&mut self, at: Time, focus: &Focus, summary: &Summary) -> Result<&Refold, recording::Error> {
        let (tape, foreign) = match &mut self.source {
            Source::Replay { tape, .. } => (&*tape, true),
            Source::Live(Some(recorder)) => {
                if focus.part.is_none() && recorder.ring.span().is_none_or(|(_, last)| last < at) {
                    recorder.flush()?;
                }
                (&recorder.ring, false)
            }
            Source::Live(None) => return Err(recording::Error::Empty),
        };
        let reusable = self.refold.take().filter(|refold| refold.serves(at, focus, summary));
        let refold = self.refold.insert(reusable.unwrap_or_else(|| Refold::new(tape, at, focus, summary, &self.rules)));
        refold.go_to(tape, at, focus, |observation| {
            if foreign { admit(observation, &self.selection, &mut self.aliases) } else { Some(observation) }
        })?;
        Ok(refold)
    }

    /// The group's commits at `at`, with those that had vanished by then.
    pub fn offsets(&mut self, group: &GroupId, at: Time) -> Result<Vec<TopicOffsets>, recording::Error> {
        let summary =
            self.history.past(group).and_then(|past| past.at(at)).filter(|_| at < self.history.now()).cloned();
        let Some(summary) = summary else { return Ok(self.history.analysis().last_offsets(group)) };
        let focus = Focus { group: group.clone(), part: None, window: Duration::ZERO };
        Ok(self.refold(at, &focus, &summary)?.analysis().last_offsets(group))
    }

    /// `at` is `None` for the latest moment.
    pub fn scene(&mut self, at: Option<Time>, focus: Option<&Focus>) -> Result<Scene<'_>, recording::Error> {
        let head = self.history.now();
        let at = at.unwrap_or(head);
        let mut open = focus.and_then(|focus| self.history.past(&focus.group)?.at(at)).cloned();
        let (mut detail, mut part_samples) = (None, Vec::new());
        if let (Some(focus), Some(summary)) = (focus, open.clone()) {
            if at < head || focus.part.is_some() {
                let refold = self.refold(at, focus, &summary)?;
                part_samples = refold.samples().to_vec();
                if at < head {
                    detail = refold.analysis().detail(&focus.group);
                    open = Some(refold.sharpen(summary));
                }
            }
            if at >= head {
                detail = self.history.analysis().detail(&focus.group);
            }
        }
        if focus.is_none() {
            self.refold = None;
        }
        let span = self.span().unwrap_or((at, at));
        Ok(Scene {
            cluster: self.history.cluster_at(at),
            history: &self.history,
            at,
            span,
            open,
            detail: detail.unwrap_or_default(),
            part_samples,
        })
    }
}

/// A recorded observation as this session sees it.
fn admit(observation: Observation, selection: &Selection, aliases: &mut Option<Aliases>) -> Option<Observation> {
    let observation = selection.narrow(observation)?;
    Some(aliases.as_mut().map_or(observation.clone(), |aliases| aliases.redact(&observation)))
}
