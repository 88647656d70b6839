//! What the relay remembers of the traffic.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::api;
use crate::wire::Decoder;

/// Totals, which are kept even when the log of requests is off.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub connections: u64,
    pub request_bytes: u64,
    pub reply_bytes: u64,
    /// The number of requests for each API key.
    pub requests: BTreeMap<i16, u64>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub node: i32,
    pub time: Instant,
    pub api_key: i16,
    pub version: i16,
    pub client_id: String,
    /// Bytes on the wire, with the length prefix.
    pub size: usize,
    /// All that follows the client id. In a flexible version it begins with the header's tagged fields.
    pub body: Vec<u8>,
}

impl Request {
    pub(super) fn parse(node: i32, time: Instant, frame: &[u8]) -> Self {
        let mut header = Decoder::new(frame.to_vec());
        let (_size, api_key, version, _correlation) = (header.i32(), header.i16(), header.i16(), header.i32());
        let client_id = header.string();
        Self { node, time, api_key, version, client_id, size: frame.len(), body: header.rest().to_vec() }
    }

    /// Whether this is a Metadata request that would have the broker create a missing topic.
    pub fn may_create_topics(&self) -> bool {
        if self.api_key != api::METADATA {
            return false;
        }
        let mut body = Decoder::new(self.body.clone()).flexible(self.version >= 9);
        body.tags();
        let topics = body.structs(|topic| {
            if self.version >= 10 {
                topic.uuid();
            }
            topic.string()
        });
        // The flag arrived with version 4. Before that, naming a topic was enough.
        !topics.is_empty() && (self.version < 4 || body.i8() != 0)
    }
}
