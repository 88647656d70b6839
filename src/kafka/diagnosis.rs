//! From librdkafka's complaint about a connection to what is really wrong with it.

use super::faults::Faults;
use crate::access::{Address, Connection, Sasl, probe};
use crate::observation::{BrokerId, ConnectFault};

/// The first text that is found in a complaint decides.
const SIGNS: &[(&str, ConnectFault)] = &[
    ("Connection refused", ConnectFault::Refused),
    ("Failed to resolve", ConnectFault::UnknownHost),
    ("No route to host", ConnectFault::Silent),
    ("Network is unreachable", ConnectFault::Silent),
    ("not valid in current SASL state", ConnectFault::SaslNotSpoken),
    ("supported mechanisms", ConnectFault::Mechanism),
    ("GSSAPI Error", ConnectFault::Kerberos),
    ("No worthy mechs", ConnectFault::Kerberos),
    ("SASL authentication error", ConnectFault::Credentials),
    ("SASL OAUTHBEARER", ConnectFault::Credentials),
    ("certificate verify failed", ConnectFault::Certificate),
    ("alert bad certificate", ConnectFault::ClientCertificate),
    ("alert certificate", ConnectFault::ClientCertificate),
    ("alert unknown ca", ConnectFault::ClientCertificate),
    ("wrong version number", ConnectFault::TlsNotSpoken),
    ("Invalid response size", ConnectFault::NotKafka),
    ("imed out", ConnectFault::Silent),
    ("Disconnected", ConnectFault::HungUp),
    ("Connection reset", ConnectFault::HungUp),
    ("Broken pipe", ConnectFault::HungUp),
    ("unexpected eof", ConnectFault::HungUp),
];

pub struct Complaint {
    /// Bootstrap connections have none.
    pub broker: Option<BrokerId>,
    pub address: Address,
    text: String,
}

/// Reads librdkafka's name for a connection, `ssl://HOST:PORT/ID`.
pub fn connection_name(name: &str) -> Option<(Option<BrokerId>, Address)> {
    let (address, id) = name.rsplit_once('/')?;
    Some((id.parse().ok().map(BrokerId), Address::broker(address).ok()?))
}

impl Complaint {
    /// Reads `[thrd:NAME]: NAME: TEXT`.
    pub fn parse(message: &str) -> Option<Self> {
        let (name, text) = message.split_once("]: ").map_or(message, |(_, rest)| rest).split_once(": ")?;
        let (broker, address) = connection_name(name)?;
        Some(Self { broker, address, text: text.into() })
    }

    /// `None` for a connection that merely ended. Blocks while it takes a second look.
    pub fn diagnose(&self, connection: &Connection, faults: &Faults) -> Option<(ConnectFault, String)> {
        let (route, address) = (&connection.route, &self.address);
        if let Some(detail) = faults.proxy_fault(address) {
            return Some((ConnectFault::Proxy, detail));
        }
        let sign = SIGNS.iter().find(|(sign, _)| self.text.contains(sign)).map(|(_, fault)| *fault);
        let fault = match (sign.unwrap_or(ConnectFault::Other), &connection.tls) {
            (ConnectFault::Certificate, Some(tls)) => return Some(probe::certificate_fault(route, address, tls)),
            (ConnectFault::Credentials | ConnectFault::Kerberos, _) => return Some(self.refused_login(connection)),
            (ConnectFault::Mechanism, _) => {
                let offered = self.words().rsplit("mechanisms: ").next().unwrap_or_default();
                return Some((ConnectFault::Mechanism, format!("it has {offered}")));
            }
            (ConnectFault::Other, Some(_)) if self.text.contains("alert") && self.follows_handshake() => {
                return Some(refused_certificate(connection));
            }
            (ConnectFault::Other, _) => return Some((ConnectFault::Other, self.words().into())),
            (ConnectFault::ClientCertificate, _) => return Some(refused_certificate(connection)),
            // These settings have worked, so the broker is going down or has closed an idle connection.
            (ConnectFault::HungUp, _) if faults.has_been_reached() && self.text.contains("state UP") => return None,
            (ConnectFault::HungUp, _) if faults.has_been_reached() => ConnectFault::HungUp,
            (ConnectFault::HungUp, _) if self.text.contains("state UP") && connection.sasl.is_none() => {
                ConnectFault::SaslExpected
            }
            (ConnectFault::HungUp | ConnectFault::NotKafka, None) if probe::speaks_tls(route, address) => {
                ConnectFault::TlsExpected
            }
            // The alert can be lost when the connection is reset.
            (ConnectFault::HungUp, Some(_)) if self.follows_handshake() => {
                return Some(refused_certificate(connection));
            }
            (ConnectFault::HungUp, Some(_)) if probe::speaks_plain_kafka(route, address) => ConnectFault::TlsNotSpoken,
            (fault, _) => fault,
        };
        Some((fault, route.mapping(address).map(|to| format!("mapped to {to}")).unwrap_or_default()))
    }

    fn refused_login(&self, connection: &Connection) -> (ConnectFault, String) {
        match &connection.sasl {
            Some(Sasl::Password { user, mechanism, .. }) => {
                (ConnectFault::Credentials, format!("{user}, by {mechanism}"))
            }
            Some(Sasl::Bearer(bearer)) => {
                let answer = self.words().rsplit("error: ").next().unwrap_or_default();
                (ConnectFault::Token, format!("it answered {answer} to one from {}", bearer.source()))
            }
            _ => (ConnectFault::Kerberos, self.words().rsplit("GSSAPI Error: ").next().unwrap_or_default().into()),
        }
    }

    /// In TLS 1.3 this is when a client's certificate is turned down.
    fn follows_handshake(&self) -> bool {
        self.text.contains("state APIVERSION_QUERY")
    }

    /// Without the timing, which would make every repeat of a fault look new.
    fn words(&self) -> &str {
        self.text.rsplit_once(" (after ").map_or(&self.text, |(words, _)| words)
    }
}

fn refused_certificate(connection: &Connection) -> (ConnectFault, String) {
    let identity = connection.tls.as_ref().and_then(|tls| tls.identity.as_ref());
    (ConnectFault::ClientCertificate, format!("{} was offered", identity.map_or("none", |identity| &identity.subject)))
}
