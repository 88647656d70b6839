//! librdkafka's callbacks. A failed call only says "timed out"; the real cause arrives here.

use std::sync::{Mutex, PoisonError};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;

use crate::observation::{BrokerId, Cause, ConnectFault};

/// The first text that is found in librdkafka's message decides.
const SIGNS: &[(&str, ConnectFault)] = &[
    ("Connection refused", ConnectFault::Refused),
    ("Failed to resolve", ConnectFault::UnknownHost),
    ("Invalid username or password", ConnectFault::Credentials),
    ("invalid credentials", ConnectFault::Credentials),
    ("supported mechanisms", ConnectFault::Mechanism),
    ("invalid_token", ConnectFault::Token),
    ("certificate verify failed", ConnectFault::Certificate),
    ("alert bad certificate", ConnectFault::ClientCertificate),
    ("SSL handshake failed: Disconnected", ConnectFault::TlsNotSpoken),
    ("timed out", ConnectFault::Silent),
    ("state APIVERSION_QUERY", ConnectFault::TlsExpected),
    ("state UP", ConnectFault::SaslExpected),
];

#[derive(Default)]
pub struct Context {
    /// The latest fault of each connection, oldest first. Bootstrap connections have no broker id.
    faults: Mutex<Vec<(Option<BrokerId>, Cause)>>,
}

impl Context {
    /// Takes the latest fault of `broker`, or of any connection.
    pub fn take_fault(&self, broker: Option<BrokerId>) -> Option<Cause> {
        let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
        let index = faults.iter().rposition(|(id, _)| broker.is_none() || *id == broker)?;
        Some(faults.remove(index).1)
    }
}

impl ClientContext for Context {
    // Two faults are only ever logged, so all are taken from the log.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::info!(facility, "{message}");
        if let Some((broker, cause)) = parse_fault(message).filter(|_| facility == "FAIL") {
            let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
            faults.retain(|(id, _)| *id != broker);
            faults.push((broker, cause));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!("{error}: {reason}");
    }
}

impl ConsumerContext for Context {}

/// Reads `[thrd:NAME]: ssl://HOST:PORT/ID: TEXT`.
fn parse_fault(message: &str) -> Option<(Option<BrokerId>, Cause)> {
    let (connection, text) = message.rsplit("]: ").next()?.split_once(": ")?;
    let (address, id) = connection.rsplit("://").next()?.rsplit_once('/')?;
    let broker = id.parse().ok().map(BrokerId);
    let fault = match SIGNS.iter().find(|(sign, _)| text.contains(sign)).map(|(_, fault)| *fault) {
        // A broker that is known by id has already taken these settings once; it is going down.
        Some(ConnectFault::TlsExpected | ConnectFault::SaslExpected) if broker.is_some() => return None,
        fault => fault.unwrap_or(ConnectFault::Other),
    };
    let detail = if matches!(fault, ConnectFault::Other | ConnectFault::Mechanism) { text } else { "" };
    Some((broker, Cause::Connect { address: address.into(), fault, detail: detail.into() }))
}
