//! The `lagtop` binary, seen from outside, against real Kafka.
//!
//! Tests run side by side on a few shared brokers. Each therefore has topics and groups of its own, and points lagtop
//! at only those; a test that needs a whole cluster starts one.

/// Turns each `fn name(&Cluster)` into two tests: one on the current Kafka, and one on the old group coordinator.
macro_rules! on_both_versions {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn kafka_4() {
                super::$name(&crate::support::KAFKA_4);
            }

            #[test]
            fn kafka_3() {
                super::$name(&crate::support::KAFKA_3);
            }
        }
    )+};
}

mod agreement;
mod behind;
mod connecting;
mod expiry;
mod findings;
mod lag;
mod load;
mod metrics;
mod odd_groups;
mod read_only;
mod record_loss;
mod resilience;
mod scripts;
mod states;
mod support;
mod terminal;
