//! The shared broker, its certificates, and ways to run lagtop.

mod broker;
mod http;
mod lagtop;
mod pki;

use std::net::SocketAddr;

pub use broker::{GROUP, HIDDEN_NAME, KAFKA, LAG, address, works_for_kafka_and_lagtop};
pub use http::{Mock, Seen};
pub use lagtop::Home;
pub use pki::{KEY_PASSWORD, PKI, STORE_PASSWORD};
use rig::Relay;

/// A relay in front of a listener, and the mapping that leads lagtop through it.
pub fn tap(listener: &str) -> (Relay, String) {
    let broker: SocketAddr = address(listener).parse().expect("one address");
    let relay = Relay::start([(1, broker)]);
    let mapping = format!("--map={broker}={}", relay.address(1));
    (relay, mapping)
}

/// What clients sent to log in.
pub fn logins(relay: &Relay) -> Vec<String> {
    let logins = relay.requests().into_iter().filter(|request| request.api_key == rig::api::SASL_AUTHENTICATE);
    logins.map(|request| String::from_utf8_lossy(&request.body).into_owned()).collect()
}

pub fn plain_login(user: &str, password: &str) -> String {
    format!(
        "sasl.mechanism=PLAIN\nsasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n  \
         username=\"{user}\" \\\n  password=\"{password}\";\n"
    )
}
