//! Changes only. Both ends keep the last fact of each kind in numbered slots, so a repeat costs a few bytes.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Error;
use crate::observation::{
    BrokerId, Edge, Fact, GroupId, Observation, Offset, Partition, Subject, Time, TopicName, TopicPartition,
};

/// Nothing that is still being watched goes unasked this long.
const STALE: Duration = Duration::from_mins(15);
/// Dates of records are asked only once, so they are kept by number instead.
const KEPT_DATES: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    /// Milliseconds from the previous entry's answer to this one's.
    since_previous: i64,
    latency: i64,
    body: Body<'a>,
}

#[derive(Serialize, Deserialize)]
enum Body<'a> {
    /// The slot's fact again.
    Same(u32),
    /// The slot's fact with these added to its offsets.
    Moved(u32, Cow<'a, [i64]>),
    /// Fills the slot, or the next free one.
    Put(u32, Cow<'a, Fact>),
    /// Fills the next free slot with an earlier fact, for a reader who starts here.
    Recall(Cow<'a, Fact>),
    /// Empties all slots, and counts time from zero.
    Forget,
}

#[derive(PartialEq, Eq, Hash, Clone)]
enum Key {
    Tick,
    Cluster,
    Scan,
    Topic(TopicName),
    Listing(BrokerId),
    Description(GroupId),
    Commits(GroupId),
    Offsets(Edge, TopicName, Option<Partition>),
    OffsetAtTime(TopicPartition, Time),
    TopicSettings(TopicName),
    OffsetsRetention(BrokerId),
    CommitTimes(GroupId),
    Failure(String),
}

fn key(fact: &Fact) -> Key {
    match fact {
        Fact::Tick(_) => Key::Tick,
        Fact::Cluster(_) => Key::Cluster,
        Fact::Scan(_) => Key::Scan,
        Fact::Topic { name, .. } => Key::Topic(name.clone()),
        Fact::Listing { broker, .. } => Key::Listing(*broker),
        Fact::Description { group, .. } => Key::Description(group.clone()),
        Fact::Commits { group, .. } => Key::Commits(group.clone()),
        Fact::Offsets { edge, offsets, .. } => {
            Key::Offsets(*edge, offsets.topic.clone(), offsets.offsets.first().map(|first| first.0))
        }
        Fact::OffsetAtTime { at, time, .. } => Key::OffsetAtTime(at.clone(), *time),
        Fact::TopicSettings { name, .. } => Key::TopicSettings(name.clone()),
        Fact::OffsetsRetention { broker, .. } => Key::OffsetsRetention(*broker),
        Fact::CommitTimes { group, .. } => Key::CommitTimes(group.clone()),
        Fact::Failure(failure) => Key::Failure(failure.subject.to_string()),
    }
}

/// The differences that turn `old` into `new`, if they differ only in their offsets.
fn deltas(old: &Fact, new: &Fact) -> Option<Vec<i64>> {
    let (old, new) = match (old, new) {
        (Fact::Commits { coordinator: a, topics: old, .. }, Fact::Commits { coordinator: b, topics: new, .. })
            if a == b && old.len() == new.len() =>
        {
            (&old[..], &new[..])
        }
        (Fact::Offsets { leader: a, offsets: old, .. }, Fact::Offsets { leader: b, offsets: new, .. }) if a == b => {
            (std::slice::from_ref(old), std::slice::from_ref(new))
        }
        _ => return None,
    };
    let mut deltas = Vec::with_capacity(new.iter().map(|topic| topic.offsets.len()).sum());
    for (old, new) in old.iter().zip(new) {
        if old.topic != new.topic || !old.offsets.iter().map(|old| old.0).eq(new.offsets.iter().map(|new| new.0)) {
            return None;
        }
        deltas.extend(old.offsets.iter().zip(&new.offsets).map(|(old, new)| new.1.wrapping_sub(old.1) as i64));
    }
    Some(deltas)
}

fn apply_deltas(fact: &mut Fact, deltas: &[i64]) -> Option<()> {
    let topics = match fact {
        Fact::Commits { topics, .. } => &mut topics[..],
        Fact::Offsets { offsets, .. } => std::slice::from_mut(offsets),
        _ => return None,
    };
    let mut deltas = deltas.iter();
    for (_, offset) in topics.iter_mut().flat_map(|topic| &mut topic.offsets) {
        *offset = offset.wrapping_add(*deltas.next()? as Offset);
    }
    Some(())
}

#[derive(Default)]
pub struct Encoder {
    slots: HashMap<Key, u32>,
    last: Vec<Observation>,
    previous: Time,
}

impl Encoder {
    pub fn encode(&mut self, observation: &Observation, bytes: &mut Vec<u8>) {
        let fact = &observation.fact;
        let slot = *self.slots.entry(key(fact)).or_insert(self.last.len() as u32);
        let body = match self.last.get(slot as usize).map(|last| &last.fact) {
            Some(last) if Arc::ptr_eq(last, fact) || last == fact => Body::Same(slot),
            last => match last.and_then(|last| deltas(last, fact)) {
                Some(deltas) => Body::Moved(slot, deltas.into()),
                None => Body::Put(slot, Cow::Borrowed(fact)),
            },
        };
        self.write(observation, body, bytes);
        match self.last.get_mut(slot as usize) {
            Some(last) => *last = observation.clone(),
            None => self.last.push(observation.clone()),
        }
    }

    pub fn forget(&mut self, bytes: &mut Vec<u8>) {
        append(&Entry { since_previous: 0, latency: 0, body: Body::Forget }, bytes);
        *self = Self::default();
    }

    /// Starts afresh with a full picture, from which a reader can begin.
    pub fn recall(&mut self, bytes: &mut Vec<u8>) {
        let (mut last, now) = (std::mem::take(&mut self.last), self.previous);
        self.forget(bytes);
        last.sort_by_key(|observation| std::cmp::Reverse(observation.answered));
        let mut dates = 0;
        last.retain(|observation| match &*observation.fact {
            Fact::OffsetAtTime { .. } => {
                dates += 1;
                dates <= KEPT_DATES
            }
            Fact::Cluster(_) | Fact::Failure(crate::observation::Failure { subject: Subject::Broker(_), .. }) => true,
            _ => now - observation.answered < STALE,
        });
        // In the order in which they came, with the tick last: it has the rest judged.
        last.reverse();
        last.sort_by_key(|observation| matches!(*observation.fact, Fact::Tick(_)));
        for observation in last {
            self.write(&observation, Body::Recall(Cow::Borrowed(&observation.fact)), bytes);
            self.slots.insert(key(&observation.fact), self.last.len() as u32);
            self.last.push(observation);
        }
    }

    fn write(&mut self, observation: &Observation, body: Body, bytes: &mut Vec<u8>) {
        let Observation { asked, answered, .. } = *observation;
        append(&Entry { since_previous: answered.0 - self.previous.0, latency: answered.0 - asked.0, body }, bytes);
        self.previous = answered;
    }
}

fn append(entry: &Entry, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(entry, std::mem::take(bytes)).expect("facts always serialise");
}

#[derive(Default)]
pub struct Decoder {
    slots: Vec<Arc<Fact>>,
    previous: Time,
    /// A reader who has seen facts already needs no full picture.
    under_way: bool,
}

impl Decoder {
    pub fn decode(&mut self, mut bytes: &[u8], mut each: impl FnMut(Observation)) -> Result<(), Error> {
        while !bytes.is_empty() {
            let entry: Entry;
            (entry, bytes) = postcard::take_from_bytes(bytes).map_err(|_| Error::Damaged)?;
            let answered = self.previous.shifted(entry.since_previous);
            self.previous = answered;
            let recalled = matches!(entry.body, Body::Recall(_));
            let Some(fact) = self.fact(entry.body).ok_or(Error::Damaged)? else { continue };
            if !(recalled && self.under_way) {
                each(Observation { asked: answered.shifted(entry.latency.saturating_neg()), answered, fact });
            }
            self.under_way |= !recalled;
        }
        Ok(())
    }

    /// `None` when the entry makes no sense, and `Some(None)` when it holds no fact.
    #[expect(clippy::option_option, reason = "private, and explained above")]
    fn fact(&mut self, body: Body) -> Option<Option<Arc<Fact>>> {
        let (slot, fact) = match body {
            Body::Same(slot) => return Some(Some(self.slots.get(slot as usize)?.clone())),
            Body::Moved(slot, deltas) => {
                let fact = self.slots.get_mut(slot as usize)?;
                apply_deltas(Arc::make_mut(fact), &deltas)?;
                return Some(Some(fact.clone()));
            }
            Body::Put(slot, fact) => (slot as usize, fact),
            Body::Recall(fact) => (self.slots.len(), fact),
            Body::Forget => {
                (self.slots, self.previous) = (Vec::new(), Time::default());
                return Some(None);
            }
        };
        let fact = Arc::new(fact.into_owned());
        if slot == self.slots.len() {
            self.slots.push(fact.clone());
        } else {
            *self.slots.get_mut(slot)? = fact.clone();
        }
        Some(Some(fact))
    }
}

#[cfg(test)]
mod tests {
    use crate::observation::{Cause, ConnectFault, Edge, GroupState, Obstacle, Protocol, Scan, Subject};

    fn number(variant: &impl serde::Serialize) -> u8 {
        postcard::to_stdvec(variant).unwrap()[0]
    }

    /// The pinned recording holds only some variants. One that is removed, or put in the middle, moves these.
    #[test]
    fn the_last_variants_of_version_1_keep_their_numbers() {
        assert_eq!([number(&GroupState::NotReady), number(&Protocol::Streams)], [6, 4]);
        assert_eq!([number(&Edge::Stable), number(&Scan::Failed), number(&Subject::Collector)], [2, 4, 6]);
        assert_eq!(
            [number(&Cause::HiddenTopic), number(&ConnectFault::Kerberos), number(&Obstacle::NoRoute)],
            [11, 20, 2]
        );
    }
}
