//! Waiting for a condition.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

/// The time allowed for something that should be prompt. It is long because many JVMs share few cores.
pub const PATIENCE: Duration = Duration::from_secs(90);

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// What one look at a condition gave: the awaited value, or why it is not there yet.
pub trait Outcome {
    type Value;

    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|reason| reason.to_string())
    }
}

/// Calls `look` until it gives `true`, `Some` or `Ok`. After `timeout` it panics with `what` and the last error.
#[track_caller]
pub fn until<O: Outcome>(what: &str, timeout: Duration, mut look: impl FnMut() -> O) -> O::Value {
    let deadline = Instant::now() + timeout;
    let mut pause = Duration::from_millis(1);
    loop {
        match look().into_result() {
            Ok(value) => return value,
            Err(reason) => assert!(Instant::now() < deadline, "waited {timeout:?} in vain for {what}\n{reason}"),
        }
        thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
