//! The collector process: decides what to ask next, and emits what it hears.
//!
//! One [`Poller`] watches the selection. When the user opens a group, a second one follows that group on
//! a handle of its own, so that it never queues behind a sweep.

mod cadence;
mod call_size;
mod commits;
mod descriptions;
mod groups;
mod lanes;
mod listings;
mod logs;
mod lookups;
mod metadata;
mod outbox;

mod scan;
mod settings;
mod state;
mod watched;

use std::io::{BufRead, Write};
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use tokio::sync::{Notify, watch};

use crate::config::Job;
use crate::kafka::Handle;
use crate::observation::{Cause, Fact, Failure, GroupId, Subject, Wants};
use outbox::Outbox;
use state::{Poller, Role};

/// Reads a [`Job`], the groups known so far, and then [`Wants`], a line of JSON each. Returns when `input` closes.
pub fn collect(input: impl BufRead, output: impl Write + Send + 'static) -> anyhow::Result<()> {
    let mut lines = input.lines();
    let job: Arc<Job> = Arc::new(serde_json::from_str(&lines.next().context("no settings were sent")??)?);
    let known = serde_json::from_str(&lines.next().context("no groups were sent")??)?;
    let (wants, wanted) = watch::channel(Arc::new(job.wants.clone()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    thread::spawn(move || runtime.block_on(run(job, known, wanted, output)));
    for line in lines {
        wants.send_replace(Arc::new(serde_json::from_str(&line?)?));
    }
    Ok(())
}

async fn run(
    job: Arc<Job>,
    known: Vec<GroupId>,
    wants: watch::Receiver<Arc<Wants>>,
    output: impl Write + Send + 'static,
) {
    let (outbox, writer) = Outbox::new(&job, output);
    let polling = async {
        if let Err(cause) = poll(&job, known, wants, &outbox).await {
            let now = job.clock.now();
            outbox.emit(now, now, Fact::Failure(Failure { subject: Subject::Cluster, cause }));
            outbox.progress(true, 0);
        }
    };
    tokio::join!(writer, polling);
}

async fn poll(
    job: &Arc<Job>,
    known: Vec<GroupId>,
    wants: watch::Receiver<Arc<Wants>>,
    outbox: &Outbox,
) -> Result<(), Cause> {
    let role = if job.names_few() { Role::Named } else { Role::Sweep };
    let relisted = Arc::new(Notify::new());
    let start = |role| {
        Handle::open(&job.connection)
            .map(|handle| Poller::new(role, handle, job.clone(), outbox.clone(), relisted.clone()))
    };
    let main = start(role)?.inherit(known);
    let open_group = async {
        let mut wants = wants.clone();
        if role == Role::Sweep && wants.wait_for(|wants| wants.open.is_some()).await.is_ok() {
            start(Role::Open)?.run(wants).await;
        }
        Ok(())
    };
    tokio::join!(main.run(wants.clone()), open_group).1
}
