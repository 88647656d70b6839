//! The rules, on recorded and simulated histories. No broker is needed.

#[path = "../support/incidents.rs"]
mod recorded;
#[path = "../support/samples.rs"]
mod samples;
#[path = "../support/simulator.rs"]
mod simulator;

mod gaps;
mod incidents;
mod resets;
mod simulated;

use std::sync::Arc;

use lagtop::analysis::{Finding, Rules, Severity, Summary};
use lagtop::history::History;
use lagtop::observation::Observation;

fn new_history() -> History {
    History::new(Rules::default(), Vec::new(), 64 << 20)
}

/// Folds a batch, and gives the first group's assessment after it.
fn fold(history: &mut History, batch: &[Observation]) -> Arc<Summary> {
    batch.iter().for_each(|observation| history.apply(observation));
    history.groups_at(history.now()).next().expect("a group").clone()
}

fn alarms(summary: &Summary) -> impl Iterator<Item = &Finding> {
    summary.findings.iter().filter(|finding| finding.severity > Severity::Note)
}
