//! Writes observations to the parent in batches, closed by ticks.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::clock::Clock;
use crate::config::Job;
use crate::observation::{Cause, Fact, Failure, Observation, Subject, Tick, Time};
use crate::recording::{Encoder, write_frame};

/// Replies to one round of requests arrive within about this of each other.
const GATHER: Duration = Duration::from_millis(2);
/// While replies stream in, batches grow rather than multiply.
const BUSY_GATHER: Duration = Duration::from_millis(40);
const FRAME_BYTES: usize = 256 << 10;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Both ends forget their last values this often, and with them the groups that are gone.
const FORGET_EVERY: Duration = Duration::from_mins(30);

enum Item {
    Observation(Observation),
    Progress { swept: bool, looked_up: u64 },
}

#[derive(Clone)]
pub struct Outbox(mpsc::UnboundedSender<Item>);

impl Outbox {
    pub fn new<W: Write>(job: &Job, output: W) -> (Self, impl Future<Output = ()> + use<W>) {
        let (sender, items) = mpsc::unbounded_channel();
        (Self(sender), write_batches(job.clock, job.one_look, items, output))
    }

    pub fn emit(&self, asked: Time, answered: Time, fact: impl Into<Arc<Fact>>) {
        self.send(Item::Observation(Observation { asked, answered, fact: fact.into() }));
    }

    pub fn fail(&self, asked: Time, answered: Time, subject: Subject, cause: Cause) {
        let failure = Failure { subject, cause };
        tracing::warn!("{failure}");
        self.emit(asked, answered, Fact::Failure(failure));
    }

    pub fn progress(&self, swept: bool, looked_up: u64) {
        self.send(Item::Progress { swept, looked_up });
    }

    fn send(&self, item: Item) {
        // The writer stops only when the parent has gone, and then this process is ending.
        let _ = self.0.send(item);
    }
}

async fn write_batches(clock: Clock, one_look: bool, mut items: mpsc::UnboundedReceiver<Item>, mut output: impl Write) {
    let (mut encoder, mut forgotten) = (Encoder::default(), clock.now());
    let (mut tick, mut bytes) = (Tick::default(), Vec::new());
    loop {
        let (mut deadline, mut batched, mut ticks) = (Instant::now() + HEARTBEAT, 0, !one_look);
        while let Ok(Some(item)) = timeout_at(deadline, items.recv()).await {
            match item {
                Item::Observation(observation) => {
                    ticks |= matches!(*observation.fact, Fact::Scan(_));
                    encoder.encode(&observation, &mut bytes);
                }
                Item::Progress { swept, looked_up } => {
                    (tick.swept, tick.looked_up, ticks) = (swept, looked_up, true);
                    break;
                }
            }
            batched += 1;
            match batched {
                1 => deadline = Instant::now() + GATHER,
                64 => deadline += BUSY_GATHER,
                _ if bytes.len() > FRAME_BYTES => break,
                _ => {}
            }
        }
        let now = clock.now();
        tick.wall_step_ms = clock.wall_step_ms();
        if ticks {
            encoder.encode(&Observation::new(now, now, Fact::Tick(tick)), &mut bytes);
        }
        if write_frame(&mut output, &bytes).is_err() {
            return;
        }
        bytes.clear();
        // In one look nothing is said twice, so last values would only take up room.
        if one_look || now - forgotten > FORGET_EVERY {
            encoder.forget(&mut bytes);
            forgotten = now;
        }
    }
}
