//! What has been lost, and what is about to be.

use std::time::Duration;

use super::{Case, Finding, Kind, Severity};
use crate::analysis::{Basis, Expiry, PartitionRow, expiry};
use crate::observation::{GroupState, Scan, Time};
use crate::text::{count, duration, exact, list, plural, rough};

const SKIP_SHOWN: Duration = Duration::from_mins(15);

pub fn examine(case: &Case) -> impl Iterator<Item = Finding> {
    let rules =
        [lost, offsets_expiring, records_expiring, expire_on_stop, past_end, skipped, never_committed, abandoned];
    rules.map(|rule| rule(case)).into_iter().flatten()
}

impl Expiry {
    /// `in 9h12m`, `in ~20h to 7d`, `within 7d`, or `any moment`.
    pub fn countdown(&self, now: Time) -> String {
        let (soonest, latest) = (self.earliest(now) - now, self.latest(now) - now);
        match () {
            () if latest.is_zero() => "any moment".into(),
            () if latest.saturating_sub(soonest) <= (latest / 50).max(Duration::from_secs(1)) => {
                format!("in {}", duration(soonest))
            }
            () if soonest.is_zero() => format!("within {}", rough(latest + latest / 200)),
            () => format!(
                "in {}{} to {}",
                if self.estimated { "~" } else { "" },
                rough(soonest),
                rough(latest + latest / 200)
            ),
        }
    }
}

fn lost(case: &Case) -> Option<Finding> {
    // One lost offset at the very end is the marker of the last transaction.
    let rows = || case.rows().filter(|row| row.lost > u64::from(row.lag == Some(0)));
    let worst = rows().max_by_key(|row| row.lost)?;
    let records = count(rows().map(|row| row.lost).fold(0, u64::saturating_add));
    let sentence = format!(
        "{records} records were deleted unread on {}. {} p{} is committed at {} and now starts at {}.",
        plural(rows().count(), "partition"),
        worst.topic,
        worst.partition,
        exact(worst.committed?),
        exact(worst.start?),
    );
    let only_compacts = |row: &PartitionRow| {
        case.world.topics.get(&row.topic).and_then(|topic| topic.settings).is_some_and(|settings| !settings.deletes)
    };
    let severity = if rows().all(only_compacts) { Severity::Note } else { Severity::Critical };
    let advice =
        "Raise the topic's retention to stop more going. With auto.offset.reset=latest a restart skips the rest too.";
    Some(Finding::new(Kind::RecordsLost, severity, format!("{records} lost"), sentence, advice).on_partition(worst))
}

/// The partitions whose offsets may be in their last stretch, and the first of their clocks.
fn nearly_expired<'a>(case: &'a Case, running: bool) -> Option<(Vec<&'a PartitionRow>, Expiry)> {
    let near = |expiry: Expiry| {
        expiry.is_running() == running && case.is_near(expiry.soonest_known(case.now), expiry.retention)
    };
    let rows: Vec<_> = case.rows().filter(|row| row.expiry.is_some_and(near)).collect();
    let first = expiry::first(rows.iter().filter_map(|row| row.expiry))?;
    Some((rows, first))
}

fn offsets_expiring(case: &Case) -> Option<Finding> {
    let (rows, expiry) = nearly_expired(case, true)?;
    let unread: u64 = rows.iter().filter(|row| row.has_unread()).filter_map(|row| row.lag).sum();
    let latest = expiry.latest(case.now);
    // The exact deadline is on its way, and may well clear the estimate.
    let being_read = matches!(case.world.cluster.scan, Some(Scan::Reading { .. }));
    let severity = match () {
        () if unread > 0 && !expiry.retention_assumed && case.is_imminent(latest, expiry.retention) => {
            Severity::Critical
        }
        () if case.is_near(latest, expiry.retention) => Severity::Warning,
        // A job that is at work may well be renewing its quiet partitions' commits.
        () if unread > 0 && !case.summary.self_assigned && !being_read => Severity::Warning,
        () => Severity::Note,
    };
    let sentence = format!(
        "The broker deletes {} {}{}. {} records are unread there.",
        plural(rows.len(), "committed offset"),
        expiry.countdown(case.now),
        if expiry.retention_assumed { ", if it keeps them for the default 7d" } else { "" },
        count(unread),
    );
    let advice = match expiry.basis {
        Basis::EmptySince => {
            "Starting any member restarts the clock; a commit alone does not. Save them with `lagtop offsets`."
        }
        _ => "A new commit on each partition restarts its clock. Save them with `lagtop offsets`.",
    };
    let left = expiry.earliest(case.now) - case.now;
    let label = match (left.is_zero(), expiry.estimated) {
        (true, true) => "may expire".to_owned(),
        (true, false) => "expires now".to_owned(),
        (false, estimated) => format!("expires {}{}", if estimated { "~" } else { "" }, rough(left)),
    };
    Some(Finding::new(Kind::OffsetsExpiring, severity, label, sentence, advice))
}

fn expire_on_stop(case: &Case) -> Option<Finding> {
    let (rows, _) = nearly_expired(case, false)?;
    let proven = rows
        .iter()
        .filter(|row| row.expiry.is_some_and(|expiry| expiry.exact))
        .min_by_key(|row| row.expiry.map(|expiry| expiry.latest(case.now)));
    let (row, severity) = proven.map_or((rows[0], Severity::Note), |row| (row, Severity::Warning));
    let expiry = row.expiry?;
    let age = if expiry.exact {
        format!("was last committed {} ago", rough(case.now + expiry.retention - expiry.latest(case.now)))
    } else {
        "may not have been committed for a long time".to_owned()
    };
    let sentence = format!(
        "{} p{} {age}, and offsets are kept for {}. A group of this kind gets no grace when it stops: {} at risk.",
        row.topic,
        row.partition,
        rough(expiry.retention),
        plural(rows.len(), "offset"),
    );
    let advice = "Keep one member running through deploys, or commit unchanged positions too.";
    Some(Finding::new(Kind::OffsetsExpireOnStop, severity, "expires on stop", sentence, advice).on_partition(row))
}

fn records_expiring(case: &Case) -> Option<Finding> {
    // Between two commits, records that have been read look unread.
    let stuck_behind = |row: &&PartitionRow| {
        row.lost == 0
            && (!case.is_consuming()
                || case.backlog_age(row) >= case.patience(row)
                || row.signs.slipped >= case.tolerance)
    };
    let (row, loss) = case
        .rows()
        .filter(stuck_behind)
        .filter_map(|row| Some((row, row.record_loss?)))
        .min_by_key(|(_, loss)| loss.at)?;
    if !case.is_near(loss.at, loss.retention) {
        return None;
    }
    let severity =
        if !loss.by_size && case.is_imminent(loss.at, loss.retention) { Severity::Critical } else { Severity::Warning };
    let left = loss.at - case.now;
    let (label, when) = if left.is_zero() {
        ("deletion due".to_owned(), "is already past".to_owned())
    } else {
        (format!("deleted ~{}", rough(left)), format!("is ~{} from", rough(left)))
    };
    let limit = if loss.by_size {
        "the topic's size limit".to_owned()
    } else {
        format!("the topic's retention of {}", duration(loss.retention))
    };
    let sentence = format!("The oldest unread record on {} p{} {when} {limit}.", row.topic, row.partition);
    let advice = "Raise the topic's retention.ms or retention.bytes now; that takes effect at once.";
    Some(Finding::new(Kind::RecordsExpiring, severity, label, sentence, advice).on_partition(row))
}

fn past_end(case: &Case) -> Option<Finding> {
    let row = case.rows().find(|row| row.end.is_some() && row.committed > row.end)?;
    let sentence = format!(
        "{} p{} is committed at {}, but ends at {}.",
        row.topic,
        row.partition,
        exact(row.committed?),
        exact(row.end?)
    );
    let advice =
        "The topic was recreated or truncated, or the commit is wrong. Reset the offset before new records reach it.";
    Some(Finding::new(Kind::CommitPastEnd, Severity::Warning, "past end", sentence, advice).on_partition(row))
}

fn skipped(case: &Case) -> Option<Finding> {
    let (when, records) = case.group.skipped.filter(|(when, _)| case.now - *when < SKIP_SHOWN)?;
    let sentence = format!(
        "{} ago, commits jumped from a lost position to the end, past {} records.",
        rough(case.now - when),
        count(records)
    );
    let advice =
        "With auto.offset.reset=latest those were never read. Reset the offsets while the topic still has them.";
    Some(Finding::new(Kind::RecordsSkipped, Severity::Warning, "records skipped", sentence, advice))
}

fn never_committed(case: &Case) -> Option<Finding> {
    let rows = || case.rows().filter(|row| row.never_committed > 0 && case.summary.state != Some(GroupState::Dead));
    let first = rows().next()?;
    let sentence = format!(
        "There is no commit for {} holding {} records, which the lag leaves out.",
        plural(rows().count(), "partition"),
        count(case.summary.never_committed)
    );
    let advice = "After a restart, auto.offset.reset decides whether they are read or skipped.";
    Some(Finding::new(Kind::NeverCommitted, Severity::Note, "no commit", sentence, advice).on_partition(first))
}

fn abandoned(case: &Case) -> Option<Finding> {
    let topics: Vec<_> = case.summary.topics.iter().filter(|topic| topic.abandoned).collect();
    case.detail.partitions.iter().find(|row| row.abandoned).map(|first| {
        let lag = topics.iter().filter_map(|topic| topic.lag).sum();
        let sentence = format!(
            "No member reads {} any more. Its lag of {} is left out of the total.",
            list(topics.iter().map(|topic| &*topic.name)),
            count(lag)
        );
        Finding::new(
            Kind::AbandonedTopic,
            Severity::Note,
            "topic left",
            sentence,
            "Those offsets expire by themselves, or go with --delete-offsets.",
        )
        .on_partition(first)
    })
}
