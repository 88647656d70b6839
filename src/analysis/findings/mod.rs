//! Verdicts with their evidence. Rules are pure functions of a [`Case`]; the [`Board`] keeps them from flickering.

mod board;
mod case;
mod frozen;
mod kind;
mod membership;
mod pace;
mod progress;
mod retention;

pub(super) use board::Board;
pub(super) use case::Case;
pub use kind::{Family, Kind};

use super::{Health, MemberRow, PartitionRow, Summary};
use crate::observation::{MemberId, TopicPartition};

const FADING: &str = "clearing";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// Two words for the list.
    pub label: Box<str>,
    /// What was seen, in figures.
    pub summary: Box<str>,
    /// The next thing to check or change.
    pub advice: &'static str,
    pub member: Option<MemberId>,
    pub partition: Option<TopicPartition>,
    /// It began within the last few minutes, while lagtop watched.
    pub fresh: bool,
}

impl Finding {
    fn new(kind: Kind, severity: Severity, label: impl Into<Box<str>>, summary: String, advice: &'static str) -> Self {
        Self {
            kind,
            severity,
            label: label.into(),
            summary: summary.into(),
            advice,
            member: None,
            partition: None,
            fresh: false,
        }
    }

    /// Its evidence is gone, and it only waits to be sure of that. Its figures must not pass for current ones.
    fn fade(&mut self) {
        if &*self.label != FADING {
            (self.label, self.summary) = (FADING.into(), format!("No longer seen. Before: {}", self.summary).into());
            self.advice = "It clears after a few commits if that lasts.";
        }
    }

    fn on_member(self, member: Option<&MemberRow>) -> Self {
        Self { member: member.map(|member| member.member().id.clone()), ..self }
    }

    fn on_partition(self, row: &PartitionRow) -> Self {
        Self { partition: Some(TopicPartition::new(&row.topic, row.partition)), ..self }
    }

    /// `slow-member` as `Slow member`.
    pub fn title(&self) -> String {
        crate::text::capitalised(&self.kind.name().replace('-', " "))
    }
}

pub(super) fn examine(case: &Case) -> Vec<Finding> {
    let mut findings = membership::examine(case);
    if !findings.iter().any(|finding| finding.kind.explains_backlog()) {
        findings.extend(progress::examine(case));
    }
    findings.extend(progress::input_stopped(case));
    findings.extend(retention::examine(case));
    if case.group.throwaway {
        findings.iter_mut().for_each(|finding| (finding.severity, finding.fresh) = (Severity::Note, false));
    }
    findings
}

pub(super) fn health(summary: &Summary, blind: bool, too_early: bool) -> Health {
    match summary.findings.iter().map(|finding| finding.severity).max() {
        _ if blind || summary.is_missing() || summary.is_share() => Health::Unknown,
        Some(Severity::Critical) => Health::Critical,
        Some(Severity::Warning) => Health::Warning,
        _ if summary.problem.is_some() => Health::Unknown,
        _ if too_early || !summary.is_read => Health::Pending,
        _ => Health::Ok,
    }
}
