//! What the dashboard knows, for scripts and documents. One file for each format.

pub mod check;
pub mod csv;
pub mod events;
pub mod json;
pub mod markdown;
pub mod prometheus;
pub mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::analysis::{ClusterState, Detail, Summary};
use crate::calendar::Calendar;
use crate::history::History;
use crate::observation::{GroupId, Time};

pub struct Report<'a> {
    pub history: &'a History,
    pub at: Time,
    pub cluster: Arc<ClusterState>,
    pub calendar: Calendar,
    /// The groups that were named, under the names that they are shown by.
    pub named: &'a [GroupId],
    /// Only those were asked for, so a broker matters only through them.
    pub only_named: bool,
}

/// Something that lag depends on and that could not be read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Gap {
    pub scope: String,
    pub message: String,
}

impl<'a> Report<'a> {
    pub fn new(history: &'a History, at: Time) -> Self {
        let cluster = history.cluster_at(at);
        Self { history, at, calendar: Calendar::utc(cluster.tick.wall_step_ms), cluster, named: &[], only_named: false }
    }

    /// By id.
    pub fn groups(&self) -> impl Iterator<Item = &'a Arc<Summary>> + use<'a> {
        self.history.groups_at(self.at).filter(|summary| !summary.is_missing())
    }

    /// Those that were named and do not exist.
    pub fn missing(&self) -> impl Iterator<Item = &'a GroupId> {
        // A recording may simply not have it.
        let unheard_of = |id| {
            self.cluster.tick.swept && self.cluster.problems().next().is_none() && !self.history.analysis().knows(id)
        };
        self.named.iter().filter(move |id| {
            self.history
                .past(id)
                .and_then(|past| past.at(self.at))
                .map_or_else(|| unheard_of(id), |summary| summary.is_missing())
        })
    }

    /// As of the history's last tick, whatever `at` is.
    pub fn detail(&self, summary: &Summary) -> Detail {
        self.history.analysis().detail(&summary.id).unwrap_or_default()
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let of_cluster = self.cluster.problems().filter(|_| !self.only_named);
        let problems = of_cluster.chain(self.groups().filter_map(|summary| summary.problem.as_ref()));
        let mut gaps: BTreeSet<_> = problems
            .map(|problem| {
                let advice = problem.failure.advice().map_or(String::new(), |advice| format!(". {advice}"));
                Gap { scope: problem.failure.subject.to_string(), message: format!("{}{advice}", problem.failure) }
            })
            .collect();
        gaps.extend(self.cluster.hidden_groups().map(|message| Gap { scope: "cluster".into(), message }));
        let unread = self.groups().filter(|summary| summary.problem.is_none() && !summary.is_read).count();
        if unread > 0 || !self.cluster.tick.swept && gaps.is_empty() {
            let message = format!(
                "the cluster was still being read, with {} to go; raise --timeout",
                crate::text::plural(unread, "group")
            );
            gaps.insert(Gap { scope: "cluster".into(), message });
        }
        gaps.into_iter().collect()
    }
}

/// Seconds and rates to a thousandth, which is finer than any of them is known.
fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
