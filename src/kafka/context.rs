//! librdkafka's callbacks. A failed call only says "timed out"; the real cause arrives here.

use std::sync::Arc;
use std::thread;

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;

use super::diagnosis::Complaint;
use super::dials::Dials;
use super::faults::Faults;
use crate::access::Connection;

pub struct Context {
    pub connection: Arc<Connection>,
    pub faults: Arc<Faults>,
    pub dials: Dials,
}

impl Context {
    pub fn new(connection: &Connection) -> Self {
        Self {
            connection: Arc::new(connection.clone()),
            faults: Arc::new(Faults::new(&connection.bootstrap)),
            dials: Dials::default(),
        }
    }
}

impl ClientContext for Context {
    // Two faults are only ever logged, so all are taken from the log.
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::info!(facility, "{message}");
        let failed = facility == "FAIL" && !matches!(level, RDKafkaLogLevel::Debug);
        let Some(complaint) = Complaint::parse(message).filter(|_| failed) else { return };
        let (connection, faults) = (self.connection.clone(), self.faults.clone());
        // A diagnosis may dial the broker again, and the next broker's complaint must not wait for that.
        thread::spawn(move || {
            if let Some((fault, detail)) = complaint.diagnose(&connection, &faults) {
                faults.record(complaint.broker, &complaint.address, fault, detail);
            }
        });
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!("{error}: {reason}");
    }
}

impl ConsumerContext for Context {}
