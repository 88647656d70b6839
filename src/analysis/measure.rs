//! The arithmetic: lag, age, rates and catch-up, for partitions, members, topics and the group.

use std::time::Duration;

use super::group::{Group, Read};
use super::log::{Log, Topic};
use super::track::{Cycles, Track};
use super::{CatchUp, Dated, Detail, Health, MemberRow, PartitionRow, Problem, Summary, TopicRow, World, expiry};
use crate::observation::{GroupState, Partition, Protocol, Time};

const INPUT_SPAN: Duration = Duration::from_secs(15);
const SHORTEST_RATE: Duration = Duration::from_millis(900);
/// With no commit for this long and no rhythm known, a partition's output is taken to be zero.
const STILL: Duration = Duration::from_secs(30);
/// A backlog younger than this when a commit lands is just the records in flight.
const IN_FLIGHT: Duration = Duration::from_secs(3);

pub fn detail(group: &Group, world: &World) -> Detail {
    let seen = group.commits_read.map_or(group.membership.seen, |(asked, _)| asked);
    let mut partitions = Vec::with_capacity(group.reads.iter().map(|read| read.tracks.len()).sum());
    let (clocks, by_member) = (expiry::Clocks::new(group, world), cycles_of_members(group));
    for read in &group.reads {
        let topic = world.topics.get(&read.topic);
        // Members can go on holding the partitions of a topic that has been deleted.
        if topic.is_some_and(|topic| topic.partition_count == Some(0)) {
            continue;
        }
        for (partition, track) in (0..).zip(&read.tracks) {
            // A member can be assigned a partition that does not exist.
            let is_past_the_last =
                topic.and_then(|topic| topic.partition_count).is_some_and(|count| partition as usize >= count);
            if is_past_the_last && track.last_known_commit().is_none() {
                continue;
            }
            let log = topic.and_then(|topic| topic.logs.get(partition as usize));
            let mut row = partition_row(group, read, partition, track, topic, seen);

            let cycles = row.member.map_or_else(|| Cycles::of(&track.landing_times()), |member| by_member[member]);
            (row.in_rate, row.out_rate) = (in_rate(log, cycles), out_rate(group, track, &row, cycles, seen));
            row.failure = log.and_then(|log| log.failure.clone()).or_else(|| topic?.failure.clone());
            // Its commit has moved on since the last end was read, to where nothing is known.
            if let Some(pending) = track.pending.as_ref().filter(|_| row.failure.is_some()) {
                (row.oldest_unread, row.out_rate, row.moved) = (None, None, Some(pending.answered));
            }
            row.expiry = clocks.of_partition(read, partition, track, log);
            row.record_loss = expiry::record_loss(&row, topic.and_then(|topic| topic.settings), log, seen);
            partitions.push(row);
        }
    }
    Detail { seen, members: members(group, &partitions, seen), partitions }
}

fn partition_row(
    group: &Group,
    read: &Read,
    partition: Partition,
    track: &Track,
    topic: Option<&Topic>,
    seen: Time,
) -> PartitionRow {
    let log = topic.and_then(|topic| topic.logs.get(partition as usize));
    let (start, end) = track.edges.unzip();
    let paired = track.committed.zip(track.edges);
    let oldest = track.first_unread().and_then(|offset| Some((offset, log?.bracket(offset)?)));
    let mut row = PartitionRow {
        topic: read.topic.clone(),
        partition,
        start,
        committed: track.committed,
        end,
        lag: paired.map(|(committed, (start, end))| end.saturating_sub(committed.max(start))),
        lost: paired.filter(|_| track.overtaken).map_or(0, |(committed, (start, _))| start.saturating_sub(committed)),
        oldest_unread: oldest.map(|(offset, bracket)| bracket.dated(offset, seen)),
        moved: track.moved(),
        member: track.owner.map(|index| index as usize),
        past_owners: track.past_owners(),
        abandoned: read.abandoned.is_some(),
        compacted: topic.and_then(|topic| topic.settings).is_some_and(|settings| settings.compacts),
        signs: track.signs(log, oldest.map(|(_, bracket)| bracket.before.time)),
        ..PartitionRow::default()
    };
    if let (None, None, Some((start, end)), Some(_)) =
        (track.committed, &track.pending, track.edges, group.commits_read)
    {
        row.never_committed = end - start;
    }

    row
}

/// Each member's last whole commit cycles.
fn cycles_of_members(group: &Group) -> Vec<Option<Cycles>> {
    let mut landings = vec![Vec::new(); group.membership.members().len()];
    for track in group.reads.iter().flat_map(|read| &read.tracks) {
        if let Some(times) = track.owner.and_then(|owner| landings.get_mut(owner as usize)) {
            times.extend(track.landing_times());
        }
    }
    landings.iter().map(|times| Cycles::of(&times.iter().copied())).collect()
}

fn out_rate(group: &Group, track: &Track, row: &PartitionRow, cycles: Option<Cycles>, seen: Time) -> Option<f64> {
    track.committed?;
    if group.state() == Some(GroupState::Empty) && group.memberless_moves == 0 && row.moved.is_some() {
        return Some(0.0);
    }
    let idle = row.moved.is_none() && (row.lag == Some(0) || group.state() == Some(GroupState::Empty));
    let overdue = match (row.signs.rhythm, cycles) {
        (Some(rhythm), _) => rhythm * 2 + IN_FLIGHT,
        (None, Some(cycles)) => ((cycles.to - cycles.from) * 2).max(STILL),
        (None, None) if idle => SHORTEST_RATE,
        (None, None) => STILL,
    };
    let last_commit = cycles.map_or(track.since, |cycles| cycles.to);
    if seen - last_commit > overdue { Some(0.0) } else { cycles.map(|cycles| track.out_rate(cycles)) }
}

fn in_rate(log: Option<&Log>, cycles: Option<Cycles>) -> Option<f64> {
    let span = cycles.map_or(INPUT_SPAN, |cycles| (cycles.to - cycles.from).clamp(INPUT_SPAN, Duration::from_mins(5)));
    let log = log.filter(|log| log.failure.is_none())?;
    let (_, asked) = log.end()?;
    log.input_rate(asked - span, asked, SHORTEST_RATE)
}

/// Sums over partitions. A lag is unknown only if every part is, and a rate if any part cannot be read.
#[derive(Default)]
pub struct Totals {
    pub lag: Option<u64>,
    pub oldest_unread: Option<Dated>,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
}

impl Totals {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a PartitionRow>) -> Self {
        let (mut totals, mut unpaced) = (Self::default(), false);
        let add = |sum: Option<f64>, part: Option<f64>| part.map(|part| part + sum.unwrap_or(0.0)).or(sum);
        let (mut vague, mut partial) = (false, false);
        for row in rows {
            totals.lag = row.lag.map(|lag| lag.saturating_add(totals.lag.unwrap_or(0))).or(totals.lag);
            totals.oldest_unread = row.oldest_unread.into_iter().chain(totals.oldest_unread).min();
            vague |= row.oldest_unread.is_some_and(|oldest| oldest.at_latest);
            totals.in_rate = add(totals.in_rate, row.in_rate);
            totals.out_rate = add(totals.out_rate, row.out_rate);
            partial |= row.failure.is_some();
            unpaced |= row.out_rate.is_none() && row.moved.is_some();
        }
        // Any partition that has only a bound may hold an older record still.
        totals.oldest_unread = totals.oldest_unread.map(|oldest| Dated { at_latest: vague, ..oldest });
        totals.out_rate = totals.out_rate.filter(|rate| !partial && (!unpaced || *rate > 0.0));
        totals.in_rate = totals.in_rate.filter(|_| !partial);
        totals
    }
}

fn catch_up<'a>(rows: impl Iterator<Item = &'a PartitionRow> + Clone, seen: Time) -> CatchUp {
    let in_flight = |row: &PartitionRow| {
        let (Some(written), true) = (row.signs.unread_since, row.has_unread()) else {
            return row.lag.is_some() || row.committed.is_none();
        };
        let cycle = row.signs.calm_rhythm.unwrap_or_default();
        row.signs.landed_after.is_some_and(|landed| landed - written < IN_FLIGHT)
            && seen - written <= cycle * 2 + IN_FLIGHT * 3
    };
    if rows.clone().all(in_flight) {
        return CatchUp::KeepingUp;
    }
    match Totals::of(rows) {
        Totals { lag: Some(lag), in_rate: Some(input), out_rate: Some(output), .. } => {
            // Closer than this, the two rates differ by their noise.
            let gaining = output > input * 1.05;
            Duration::try_from_secs_f64(lag as f64 / (output - input))
                .ok()
                .filter(|_| gaining)
                .map_or(CatchUp::Never, CatchUp::In)
        }
        _ => CatchUp::Unknown,
    }
}

fn members(group: &Group, partitions: &[PartitionRow], seen: Time) -> Vec<MemberRow> {
    let Some(description) = &group.membership.description else { return Vec::new() };
    let names = group.membership.names.iter().enumerate();
    let mut members: Vec<_> =
        names.map(|(index, name)| MemberRow::new(description.clone(), index, name.clone())).collect();
    for (index, row) in partitions.iter().enumerate() {
        if let Some(member) = row.member.and_then(|member| members.get_mut(member)) {
            member.partitions.push(index);
        }
    }
    for member in &mut members {
        let rows = member.partitions.iter().map(|index| &partitions[*index]);
        let totals = Totals::of(rows.clone());
        member.catch_up = catch_up(rows, seen);
        let idle = member.partitions.is_empty() && member.member().assignment.is_some();
        member.lag = totals.lag.or(idle.then_some(0));
        (member.oldest_unread, member.in_rate, member.out_rate) =
            (totals.oldest_unread, totals.in_rate, totals.out_rate);
        member.joined = group.membership.joined.get(&member.member().id).copied();
    }
    members
}

fn topic_row(rows: &[PartitionRow]) -> TopicRow {
    let Totals { lag, oldest_unread, in_rate, out_rate } = Totals::of(rows);
    let busiest = rows.iter().filter_map(|row| row.in_rate).fold(0.0, f64::max);
    TopicRow {
        name: rows[0].topic.clone(),
        partitions: rows.len() as u32,
        abandoned: rows[0].abandoned,
        compacted: rows[0].compacted,
        input_skew: in_rate
            .filter(|total| *total > 0.0 && rows.len() > 1)
            .map(|total| busiest * rows.len() as f64 / total),
        lag,
        oldest_unread,
        in_rate,
        out_rate,
    }
}

/// Without findings or health, which are judged from it.
pub fn summary(group: &Group, detail: &Detail, world: &World) -> Summary {
    let live = || detail.partitions.iter().filter(|row| !row.abandoned);
    let totals = Totals::of(live());
    let description = group.membership.description.as_ref();
    let unread_part = live().find_map(|row| row.failure.clone()).map(|failure| {
        let read = |row: &PartitionRow| world.topics.get(&row.topic)?.logs.get(row.partition as usize)?.end();
        let since = live().filter(|row| row.failure.is_some()).filter_map(read).map(|(_, asked)| asked).min();
        Problem { failure, since: since.unwrap_or(group.first_seen) }
    });
    let problem = group.blinded_by.clone().or_else(|| group.hidden_topic.clone()).or(unread_part);
    let is_read = group.commits_read.is_some()
        && live().all(|row| row.end.is_some() && (row.committed.is_some() || !row.signs.moving));
    let is_share = group.protocol().is_some_and(Protocol::is_share);
    let unowned = live().filter(|row| row.member.is_none());
    let worst_member = detail.members.iter().filter_map(|member| member.lag).max();
    let (before, began) = group.membership.state_began;
    let mut topics: Vec<_> = detail.partitions.chunk_by(|a, b| a.topic == b.topic).map(topic_row).collect();
    // The history keeps many of these.
    topics.shrink_to_fit();
    Summary {
        id: group.id.clone(),
        seen: group.commits_read.map(|(asked, _)| asked),
        protocol: group.protocol().cloned(),
        state: group.state(),
        state_since: before.map(|_| began).or_else(|| expiry::empty_since(group)),
        self_assigned: group.is_self_assigned(),
        assignor: description.and_then(|description| description.assignor.clone()),
        coordinator: group.coordinator,
        members: description
            .filter(|description| description.state.is_some())
            .map(|description| description.members.len() as u32),
        rebalances: group.membership.rebalances,
        lag: totals.lag,
        lag_complete: is_read && !is_share && problem.is_none() && live().all(|row| row.never_committed == 0),
        never_committed: live().map(|row| row.never_committed).fold(0, u64::saturating_add),
        lost: live().map(|row| row.lost).fold(0, u64::saturating_add),
        retained: live()
            .filter_map(|row| row.committed?.min(row.end?).checked_sub(row.start?))
            .fold(0, u64::saturating_add),
        oldest_unread: totals.oldest_unread,
        in_rate: totals.in_rate,
        out_rate: totals.out_rate,
        catch_up: match totals.lag {
            None => CatchUp::Unknown,
            Some(_) => {
                detail.members.iter().map(|member| member.catch_up).fold(catch_up(unowned, detail.seen), Ord::max)
            }
        },
        skew: totals
            .lag
            .zip(worst_member)
            .filter(|(lag, _)| *lag > 0 && detail.members.len() > 1)
            .map(|(lag, worst)| worst as f64 / lag as f64),
        health: Health::Pending,
        is_read,
        problem,
        findings: Vec::new(),
        expiry: expiry::first(detail.partitions.iter().filter_map(|row| row.expiry)),
        record_loss: live().filter_map(|row| row.record_loss).min_by_key(|loss| loss.at),
        retention_known: group
            .reads
            .iter()
            .filter(|read| read.abandoned.is_none())
            .filter_map(|read| world.topics.get(&read.topic))
            .all(|topic| topic.settings.is_some() || topic.partition_count == Some(0)),
        topics,
    }
}
