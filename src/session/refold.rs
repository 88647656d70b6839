//! One group, folded again from the tape.

use std::sync::Arc;
use std::time::Duration;

use crate::analysis::{Analysis, Rules, Summary, Update};
use crate::app::{Focus, Part};
use crate::history::Sample;
use crate::observation::{Fact, GroupId, Observation, Time, TopicName};
use crate::recording::{self, Position, Tape};

/// Enough for rates over a few commit cycles.
const WARM_UP: Duration = Duration::from_mins(1);
const CHART_POINTS: u32 = 150;

pub struct Refold {
    group: GroupId,
    topics: Vec<TopicName>,
    rules: Rules,
    position: Position,
    /// What the tape has said about this group from `from` on, so that a step back need not read it again.
    observations: Vec<Observation>,
    from: Time,
    analysis: Analysis,
    applied: usize,
    summary: Option<Arc<Summary>>,
    part: Option<Part>,
    samples: Vec<Sample>,
}

fn lead(focus: &Focus) -> Duration {
    if focus.part.is_some() { focus.window + WARM_UP } else { WARM_UP }
}

impl Refold {
    pub fn new(tape: &Tape, at: Time, focus: &Focus, summary: &Summary, rules: &Rules) -> Self {
        // A little more than is needed, so that the next steps back are covered.
        let from = at - lead(focus) - WARM_UP / 2;
        Self {
            group: focus.group.clone(),
            topics: summary.topics.iter().map(|topic| topic.name.clone()).collect(),
            rules: rules.clone(),
            position: tape.position_before(from),
            observations: Vec::new(),
            from,
            analysis: Analysis::new(rules.clone(), Vec::new()),
            applied: 0,
            summary: None,
            part: None,
            samples: Vec::new(),
        }
    }

    pub fn serves(&self, at: Time, focus: &Focus, summary: &Summary) -> bool {
        let covered = (self.from..self.from + lead(focus) + WARM_UP * 10).contains(&(at - lead(focus)));
        self.group == focus.group && covered && summary.topics.iter().all(|topic| self.topics.contains(&topic.name))
    }

    pub fn go_to(
        &mut self,
        tape: &Tape,
        at: Time,
        focus: &Focus,
        mut admit: impl FnMut(Observation) -> Option<Observation>,
    ) -> Result<(), recording::Error> {
        let Self { group, topics, observations, .. } = self;
        tape.read(&mut self.position, at, |observation| {
            observations.extend(admit(observation).and_then(|next| about(next, group, topics)));
        })?;
        let is_tick = |observation: &Observation| matches!(*observation.fact, Fact::Tick(_));
        let end =
            self.observations.iter().rposition(|next| is_tick(next) && next.answered <= at).map_or(0, |tick| tick + 1);
        if end < self.applied || self.part != focus.part {
            (self.analysis, self.applied) = (Analysis::new(self.rules.clone(), Vec::new()), 0);
            (self.part, self.samples, self.summary) = (focus.part.clone(), Vec::new(), None);
        }
        for index in std::mem::replace(&mut self.applied, end)..end {
            let observation = &self.observations[index];
            let now = observation.answered;
            let sampled = self.samples.last().is_none_or(|last| now - last.at >= focus.window / CHART_POINTS);
            // Assessing is the costly part, and only the moments that are shown need it.
            if is_tick(observation) && index + 1 < end && !(self.part.is_some() && sampled) {
                continue;
            }
            let mut keep = |update| {
                if let Update::Assessed { summary, .. } = update {
                    self.summary = Some(summary);
                }
            };
            self.analysis.apply(observation, &mut keep);
            while self.analysis.work(&mut keep) {}
            if let (Some(part), true) = (&self.part, is_tick(observation) && sampled) {
                let lag = self.analysis.detail(&self.group).and_then(|detail| part.lag(&detail));
                self.samples.push(Sample { at: now, lag, behind_seconds: 0, state: None });
            }
        }
        Ok(())
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// The history's verdicts, which had the whole past to go by, with the figures of this very moment.
    pub fn sharpen(&self, kept: Arc<Summary>) -> Arc<Summary> {
        let Some(exact) = self.summary.as_deref().filter(|exact| exact.lag != kept.lag) else { return kept };
        let Summary { seen, lag, never_committed, lost, oldest_unread, .. } = *exact;
        Arc::new(Summary { seen, lag, never_committed, lost, oldest_unread, ..Summary::clone(&kept) })
    }
}

fn about(observation: Observation, group: &GroupId, topics: &[TopicName]) -> Option<Observation> {
    if let Fact::Listing { broker, groups } = &*observation.fact {
        let listed = groups.iter().find(|listed| listed.group == *group)?;
        let fact = Fact::Listing { broker: *broker, groups: vec![listed.clone()] };
        return Some(Observation::new(observation.asked, observation.answered, fact));
    }
    let fact = &observation.fact;
    (fact.group().is_none_or(|id| id == group) && fact.topic().is_none_or(|topic| topics.contains(topic)))
        .then_some(observation)
}
