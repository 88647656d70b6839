//! The rows of each screen, filtered and in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::filter::Filter;
use super::{Layout, Open, Part, Scene};
use crate::analysis::{Detail, Event, Expiry, Family, Severity, Summary};
use crate::history::timeline;
use crate::observation::{GroupId, Partition, Time, TopicName, TopicPartition};

/// Two cells each, these fit 80 columns.
pub const HEAT_WIDTH: usize = 32;
/// With more partitions than this, members start folded.
const UNFOLDED: usize = 24;

#[derive(Debug, Clone)]
pub enum Row {
    Group(Arc<Summary>),
    /// A topic, through the groups that read it: each with the index of its entry for the topic.
    Topic(Vec<(Arc<Summary>, usize)>),
    Reader(Arc<Summary>, usize),
    Event(Arc<Event>),
    /// The rest index into the open group's detail.
    Member {
        index: usize,
        folded: bool,
    },
    /// Heads the partitions that no member owns.
    Unowned(Vec<usize>),
    Partition(usize),
    HeatTopic(Range<usize>),
    Heat(Range<usize>),
}

/// What the cursor holds on to while rows move.
#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    Group(GroupId),
    Topic(TopicName, Option<GroupId>),
    Event(Arc<Event>),
    Part(Part),
    Heading(TopicName, Option<Partition>),
}

impl Row {
    pub fn group(&self) -> Option<&GroupId> {
        match self {
            Self::Group(summary) | Self::Reader(summary, _) => Some(&summary.id),
            Self::Event(event) => Some(&event.group),
            _ => None,
        }
    }

    pub fn key(&self, detail: &Detail) -> Key {
        let partition =
            |index: usize| TopicPartition::new(&detail.partitions[index].topic, detail.partitions[index].partition);
        match self {
            Self::Group(summary) => Key::Group(summary.id.clone()),
            Self::Topic(readers) => Key::Topic(readers[0].0.topics[readers[0].1].name.clone(), None),
            Self::Reader(summary, topic) => Key::Topic(summary.topics[*topic].name.clone(), Some(summary.id.clone())),
            Self::Event(event) => Key::Event(event.clone()),
            Self::Member { index, .. } => Key::Part(Part::Member(detail.members[*index].member().id.clone())),
            Self::Partition(index) => Key::Part(Part::Partition(partition(*index))),
            Self::Unowned(_) => Key::Heading(TopicName::default(), None),
            Self::HeatTopic(range) => Key::Heading(partition(range.start).topic, None),
            Self::Heat(range) => Key::Heading(partition(range.start).topic, Some(partition(range.start).partition)),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    Worst,
    Lag,
    Behind,
    Name,
    State,
    Members,
    Input,
}

impl Sort {
    pub const ALL: [Self; 7] =
        [Self::Worst, Self::Lag, Self::Behind, Self::Name, Self::State, Self::Members, Self::Input];
    /// Those that mean something inside one group.
    pub const IN_GROUP: [Self; 5] = [Self::Worst, Self::Lag, Self::Behind, Self::Name, Self::Input];

    pub fn name(self) -> &'static str {
        ["worst", "lag", "behind", "name", "state", "members", "input"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Order {
    pub sort: Sort,
    pub reversed: bool,
}

impl Order {
    pub fn advance(&mut self, among: &[Sort]) {
        let next = among.iter().position(|sort| *sort == self.sort).map_or(0, |index| index + 1);
        *self = Self { sort: among[next % among.len()], reversed: false };
    }

    /// Largest key first. Items come by name, and ties stay so.
    fn apply<T>(self, items: &mut [T], key: impl Fn(&T) -> (u8, Option<u64>)) {
        items.sort_by_cached_key(|item| Reverse(key(item)));
        if self.reversed {
            items.reverse();
        }
    }
}

fn seconds(age: Option<crate::analysis::Age>) -> Option<u64> {
    age.map(|age| age.span.as_secs())
}

fn thousandths(rate: Option<f64>) -> Option<u64> {
    rate.map(|rate| (rate * 1000.0) as u64)
}

/// The sooner of a group's two clocks.
fn deadline(summary: &Summary, now: Time) -> Option<Time> {
    let expiry = summary.expiry.filter(Expiry::is_running);
    let expiry = expiry.map(|expiry| expiry.soonest_known(now));
    expiry.into_iter().chain(summary.record_loss.map(|loss| loss.at)).min()
}

fn soonest_first(deadline: Option<Time>) -> Option<u64> {
    deadline.map(|deadline| u64::MAX - deadline.0.max(0) as u64 / 60_000)
}

pub fn groups(scene: &Scene, filter: &Filter, order: Order) -> Vec<Row> {
    let mut groups: Vec<_> =
        scene.history.groups_at(scene.at).filter(|summary| filter.admits(&[&summary.id])).collect();
    order.apply(&mut groups, |summary| match order.sort {
        // Only coarse measures break ties, or rows would swap places at every commit.
        Sort::Worst => match summary.rank() {
            rank @ (3 | 4) => (u8::MAX - rank, soonest_first(deadline(summary, scene.at))),
            rank @ (0 | 1) => (u8::MAX - rank, Some(summary.health as u64)),
            rank @ 6 => {
                (u8::MAX - rank, (seconds(summary.behind(scene.at)).unwrap_or(0) / 60).checked_ilog2().map(u64::from))
            }
            rank => (u8::MAX - rank, None),
        },
        Sort::Lag => (0, summary.lag),
        Sort::Behind => (0, seconds(summary.behind(scene.at))),
        Sort::Name => (0, None),
        Sort::State => (0, summary.state.map(|state| u64::MAX - state as u64)),
        Sort::Members => (0, summary.members.map(u64::from)),
        Sort::Input => (0, thousandths(summary.in_rate)),
    });
    groups.into_iter().cloned().map(Row::Group).collect()
}

pub fn retention_severity(summary: &Summary) -> Option<Severity> {
    summary
        .findings
        .iter()
        .filter(|finding| finding.kind.family() == Family::Retention)
        .map(|finding| finding.severity)
        .max()
}

pub fn retention(scene: &Scene, filter: &Filter) -> Vec<Row> {
    let mut groups: Vec<_> =
        scene.history.groups_at(scene.at).filter(|summary| filter.admits(&[&summary.id])).collect();
    Order::default().apply(&mut groups, |summary| {
        let counting = summary.expiry.is_some_and(|expiry| expiry.is_running())
            || retention_severity(summary) > Some(Severity::Note);
        (
            retention_severity(summary).map_or(0, |severity| severity as u8),
            soonest_first(deadline(summary, scene.at).filter(|_| counting)),
        )
    });
    groups.into_iter().cloned().map(Row::Group).collect()
}

pub fn topics(scene: &Scene, filter: &Filter) -> Vec<Row> {
    let mut topics: BTreeMap<&TopicName, Vec<(Arc<Summary>, usize)>> = BTreeMap::new();
    for summary in scene.history.groups_at(scene.at) {
        for (index, topic) in
            summary.topics.iter().enumerate().filter(|(_, topic)| filter.admits(&[&topic.name, &summary.id]))
        {
            topics.entry(&topic.name).or_default().push((summary.clone(), index));
        }
    }
    let mut rows = Vec::new();
    for readers in topics.into_values() {
        rows.push(Row::Topic(readers.clone()));
        rows.extend(readers.into_iter().map(|(summary, index)| Row::Reader(summary, index)));
    }
    rows
}

pub fn events(scene: &Scene, filter: &Filter) -> Vec<Row> {
    let events = timeline(scene.history.events_until(scene.at));
    events.filter(|event| filter.admits(&[&event.group, &event.summary])).cloned().map(Row::Event).collect()
}

pub fn of_group(scene: &Scene, open: &Open) -> Vec<Row> {
    let Detail { members, partitions, seen } = &scene.detail;
    let owner = |index: usize| partitions[index].member.map_or("", |member| &members[member].name);
    let admitted = |index: &usize| open.filter.admits(&[&partitions[*index].topic, owner(*index)]);
    // While all is well the lag saw-tooths, and rows sorted by it would never rest.
    let troubled = scene.open.as_ref().is_some_and(|summary| {
        summary.health != crate::analysis::Health::Ok || summary.catch_up != crate::analysis::CatchUp::KeepingUp
    });
    let key = |lag, behind, input| match open.order.sort {
        Sort::Worst if !troubled => None,
        Sort::Worst | Sort::Lag => lag,
        Sort::Behind => seconds(behind),
        Sort::Input => thousandths(input),
        Sort::Name | Sort::State | Sort::Members => None,
    };
    let sorted = |indexes: &mut dyn Iterator<Item = usize>| {
        let mut indexes: Vec<_> = indexes.filter(admitted).collect();
        open.order.apply(&mut indexes, |index| {
            let row = &partitions[*index];
            (u8::from(!row.abandoned), key(row.lag, row.behind(*seen), row.in_rate))
        });
        indexes
    };
    let mut rows = Vec::new();
    match open.layout {
        Layout::Heat => {
            let mut start = 0;
            for topic in partitions.chunk_by(|a, b| a.topic == b.topic) {
                let end = start + topic.len();
                if open.filter.admits(&[&topic[0].topic]) {
                    rows.push(Row::HeatTopic(start..end));
                    rows.extend(
                        (start..end).step_by(HEAT_WIDTH).map(|first| Row::Heat(first..end.min(first + HEAT_WIDTH))),
                    );
                }
                start = end;
            }
        }
        Layout::Members if !members.is_empty() => {
            let blamed = scene.open.as_ref().and_then(|summary| summary.findings.first()?.member.as_ref());
            let mut order: Vec<_> = (0..members.len()).collect();
            order.sort_by_key(|index| &members[*index].name);
            open.order.apply(&mut order, |index| {
                let member = &members[*index];
                (
                    u8::from(open.order.sort == Sort::Worst && blamed == Some(&member.member().id)),
                    key(member.lag, member.behind(*seen), member.in_rate),
                )
            });
            for index in order {
                let member = &members[index];
                let folded = open.folds.get(&member.member().id).copied().unwrap_or(partitions.len() > UNFOLDED);
                if member.partitions.iter().any(admitted) || open.filter.admits(&[&member.name]) {
                    rows.push(Row::Member { index, folded });
                    rows.extend(
                        sorted(&mut member.partitions.iter().copied().filter(|_| !folded))
                            .into_iter()
                            .map(Row::Partition),
                    );
                }
            }
            let unowned = sorted(&mut (0..partitions.len()).filter(|index| partitions[*index].member.is_none()));
            rows.extend((!unowned.is_empty()).then(|| Row::Unowned(unowned.clone())));
            rows.extend(unowned.into_iter().map(Row::Partition));
        }
        Layout::Members | Layout::Partitions => {
            rows.extend(sorted(&mut (0..partitions.len())).into_iter().map(Row::Partition));
        }
    }
    rows
}
