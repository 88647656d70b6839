//! lagtop stays up and truthful while its cluster fails.
//!
//! One cluster of three brokers is shared. A test that breaks it or its network has it alone, and those that only
//! change groups of their own run side by side.

mod brokers;
mod changes;
mod collector;
mod handover;
mod host;
mod network;
mod services;
mod stage;
#[path = "../kafka/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it is shared with the other tests on Kafka")]
mod support;
mod versions;

use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use stage::Stage;

static STAGE: LazyLock<RwLock<Stage>> = LazyLock::new(|| RwLock::new(Stage::start()));

/// The cluster in good health, whatever a failed test left behind, and for this test alone.
fn alone() -> RwLockWriteGuard<'static, Stage> {
    let stage = STAGE.write().unwrap_or_else(PoisonError::into_inner);
    stage.mend();
    stage
}

fn shared() -> RwLockReadGuard<'static, Stage> {
    let stage = STAGE.read().unwrap_or_else(PoisonError::into_inner);
    stage.mend();
    stage
}
