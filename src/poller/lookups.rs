//! The one-off questions that the analysis asks: offsets at times, and last stable offsets.

use std::collections::BTreeMap;
use std::sync::mpsc;

use super::logs::CALL_SIZE;
use super::state::Poller;
use crate::observation::{BrokerId, Edge, Fact, GroupId, Stamp, Time, TopicPartition};

/// Each costs the broker a read of an index, and all else for that broker waits meanwhile.
const TIMES_A_CALL: usize = 200;

#[derive(Default)]
pub struct Lookups {
    serial: u64,
    pub awaited: usize,
    /// The way to the thread that reads `__consumer_offsets`, once it has been needed.
    pub scanner: Option<mpsc::Sender<super::scan::Request>>,
    pub scanned: Vec<GroupId>,
    pub scan: super::cadence::Cadence,
}

impl Lookups {
    pub fn finished(&self) -> Option<u64> {
        (self.awaited == 0).then_some(self.serial)
    }
}

impl Poller {
    pub fn look_up(&mut self) {
        let wants = self.wants.clone();
        if std::mem::replace(&mut self.lookups.serial, wants.serial) == wants.serial {
            return;
        }
        // A partition may be named only once in a call, so its nth question goes in the nth layer.
        let mut layers: BTreeMap<(usize, BrokerId), Vec<(TopicPartition, Time)>> = BTreeMap::new();
        let mut queries = wants.offsets_at_times.clone();
        queries.sort_unstable();
        for run in queries.chunk_by(|a, b| a.0 == b.0) {
            if let Some(leader) = self.answering_leader(&run[0].0) {
                run.iter()
                    .enumerate()
                    .for_each(|(nth, query)| layers.entry((nth, leader)).or_default().push(query.clone()));
            }
        }
        for ((_, leader), layer) in layers {
            layer.chunks(TIMES_A_CALL).for_each(|queries| self.ask_offsets_at_times(leader, queries.to_vec()));
        }

        let mut stable: BTreeMap<BrokerId, Vec<TopicPartition>> = BTreeMap::new();
        for at in &wants.stable_offsets {
            if let Some(leader) = self.answering_leader(at) {
                stable.entry(leader).or_default().push(at.clone());
            }
        }
        for (leader, mut partitions) in stable {
            partitions.sort_unstable();
            for chunk in partitions.chunks(CALL_SIZE) {
                self.lookups.awaited += 1;
                self.ask_edge(Edge::Stable, leader, chunk.to_vec(), |poller| poller.lookups.awaited -= 1);
            }
        }
    }

    fn answering_leader(&self, at: &TopicPartition) -> Option<BrokerId> {
        let tracked = self.topics.get(&at.topic).and_then(|topic| topic.leaders.as_ref());
        let leader = (*tracked.or_else(|| self.metadata.leaders(&at.topic))?.get(at.partition as usize)?)?;
        self.answers(leader).then_some(leader)
    }

    fn ask_offsets_at_times(&mut self, leader: BrokerId, queries: Vec<(TopicPartition, Time)>) {
        // Records are stamped by wall clocks.
        let (handle, step) = (self.handle, self.job.clock.wall_step_ms());
        let on_the_wall: Vec<_> = queries.iter().map(|(at, time)| (at.clone(), time.shifted(step))).collect();
        self.lookups.awaited += 1;
        self.ask(async move { handle.offsets_at_times(leader, &on_the_wall).await }, move |poller, timing, answers| {
            poller.lookups.awaited -= 1;
            // Where a look-up fails, the age stays the bound that it was.
            for ((at, time), answer) in queries.into_iter().zip(answers) {
                if let Ok(answer) = answer {
                    let found = answer.offset.map(|offset| Stamp { offset, time: answer.timestamp.shifted(-step) });
                    poller.outbox.emit(timing.asked, timing.answered, Fact::OffsetAtTime { at, time, found });
                }
            }
        });
    }
}
