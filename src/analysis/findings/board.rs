//! The findings that a group has now. One clears only when its evidence has been gone for a few commit cycles.

use std::cmp::Reverse;
use std::time::Duration;

use super::{Family, Finding, Kind, Severity};
use crate::analysis::events::{EventKind, Journal, Weight};
use crate::observation::Time;

const SHORTEST_HOLD: Duration = Duration::from_secs(15);
const LONGEST_HOLD: Duration = Duration::from_mins(2);

#[derive(Default)]
pub struct Board {
    /// Each with the last time at which it had evidence.
    held: Vec<(Finding, Time)>,
    /// The time between commits before the trouble. The commit that ends a stall would stretch it.
    rhythm: Option<Duration>,
}

impl Board {
    pub fn findings(&self) -> Vec<Finding> {
        self.held.iter().map(|(finding, _)| finding.clone()).collect()
    }

    pub fn is_lagging(&self) -> bool {
        self.held.iter().any(|(finding, _)| finding.kind.is_about_pace() && finding.severity > Severity::Note)
    }

    pub fn update(&mut self, mut found: Vec<Finding>, now: Time, rhythm: Option<Duration>, journal: &mut Journal) {
        let troubled = found.iter().any(|new| new.kind.explains_backlog() && new.severity > Severity::Note);
        let cause = self.held.iter().find(|(held, _)| held.kind.explains_backlog() && held.severity > Severity::Note);
        if cause.is_none() || self.rhythm.is_none() {
            self.rhythm = rhythm;
        }
        let hold = (self.rhythm.unwrap_or_default() * 3).clamp(SHORTEST_HOLD, LONGEST_HOLD);
        if let Some((held, _)) = cause.filter(|(held, evidence)| lingers(held.kind) && now - *evidence < hold) {
            let named = matches!(held.kind, Kind::HotPartition | Kind::SlowMember | Kind::Surge);
            let gives_way = |new: &Finding| {
                new.severity == Severity::Note || named && new.kind.is_about_pace() && new.kind != held.kind
            };
            found.retain(|new| !(new.kind.explains_backlog() && gives_way(new)));
        }
        let explained = found.iter().any(|new| new.kind.explains_backlog());
        self.held.retain_mut(|(held, evidence)| {
            let replaced = explained && held.kind.explains_backlog();
            let stays = found.iter().any(|new| new.kind == held.kind)
                || !replaced && lingers(held.kind) && now - *evidence < hold;
            if stays && !troubled && held.kind.explains_backlog() && held.severity > Severity::Note {
                held.fade();
            }
            if !stays {
                let weight = if replaced { Weight::Minor } else { weight(held) };
                journal.add(
                    now,
                    EventKind::FindingCleared(held.kind, held.severity),
                    weight,
                    format!("Cleared: {}", held.title().to_lowercase()),
                );
            }
            stays
        });
        for new in found {
            let before =
                self.held.iter().position(|(held, _)| held.kind == new.kind).map(|index| self.held.remove(index).0);
            if before.is_none_or(|before| before.severity < new.severity) {
                let summary = format!("{}: {}", new.title(), new.summary);
                journal.add(now, EventKind::FindingRaised(new.kind, new.severity), weight(&new), summary);
            }
            self.held.reserve_exact(1);
            self.held.push((new, now));
        }
        self.held.sort_by_key(|(finding, _)| (Reverse(finding.severity), finding.kind));
    }
}

/// Findings that rest on noisy evidence. The others state plain facts, and go with them.
fn lingers(kind: Kind) -> bool {
    match kind {
        Kind::NoMembers | Kind::RebalanceStuck | Kind::NotReady => false,
        Kind::RecordsExpiring | Kind::MixedSubscriptions | Kind::IdleMembers | Kind::UnevenAssignment => true,
        _ => kind.family() == Family::Progress,
    }
}

fn weight(finding: &Finding) -> Weight {
    if finding.severity == Severity::Note { Weight::Minor } else { Weight::Line }
}
