//! Client properties, as Kafka's tools, librdkafka and kcat take them, turned into a way to connect.
//!
//! Only known keys get through, so nothing in a user's file can make lagtop write. No type here that holds a
//! secret has `Debug`, and no error repeats a value that could be one.

mod aws;
mod command;
mod connection;
mod environment;
mod http;
mod jaas;
mod kerberos;
mod oauth;
pub mod probe;
mod properties;
mod providers;
mod reading;
mod route;
mod sasl;
mod socks;
mod stores;
mod syntax;
mod tls;
mod token;

pub use connection::{Connection, ConnectionPlan};
pub use environment::{Environment, read_text};
pub use properties::{Properties, Secret, Value};
pub use reading::nearest;
pub use route::{Address, Route};
pub use sasl::Sasl;
pub use tls::Tls;
pub use token::{Bearer, Token};

/// Keys and values in librdkafka's terms.
type Native = Vec<(String, String)>;
