//! One request to one broker, and its reply. librdkafka keeps the connection, and `kafka-protocol` the formats.
#![expect(unsafe_code, reason = "the request is carried by exchange.c")]

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use rdkafka::bindings as rd;
use rdkafka::consumer::Consumer;
use tokio::sync::oneshot;

use super::native::{check, items, raw};
use super::{Handle, Result};
use crate::observation::{BrokerId, Cause};

/// librdkafka spaces out its attempts to connect. This pause is for a broker that it does not know.
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(20);
/// From this version on, a request's header ends in tagged fields.
const TAGGED_HEADER: i16 = 2;

type Encode = dyn Fn(i16) -> Option<Vec<u8>> + Send + Sync;

/// The same as `exchange` in exchange.c.
#[repr(C)]
struct Exchange {
    api_key: i16,
    oldest_version: i16,
    newest_version: i16,
    encode: unsafe extern "C" fn(*mut Self, i16, *mut usize) -> *const u8,
    finish: unsafe extern "C" fn(*mut Self, c_int, *const u8, usize),
}

/// An [`Exchange`], followed by what only Rust looks at.
#[repr(C)]
struct Attempt {
    exchange: Exchange,
    encode: Arc<Encode>,
    /// With its version, once the connection is up.
    body: Option<(i16, Vec<u8>)>,
    outcome: oneshot::Sender<Outcome>,
}

enum Outcome {
    Replied {
        version: i16,
        reply: Bytes,
    },
    /// No connection came about. The broker's name may have another address, or it may be starting.
    Unsent,
    Failed(Cause),
}

unsafe extern "C" {
    fn lagtop_exchange(client: *mut rd::rd_kafka_t, broker: i32, exchange: *mut Exchange);
}

/// # Safety
/// `exchange` begins a live [`Attempt`] that nothing else is using, and `size` can be written.
unsafe extern "C" fn encode(exchange: *mut Exchange, version: i16, size: *mut usize) -> *const u8 {
    // SAFETY: the caller's promise.
    let (attempt, size) = unsafe { (&mut *exchange.cast::<Attempt>(), &mut *size) };
    let Some(body) = (attempt.encode)(version) else { return std::ptr::null() };
    *size = body.len();
    attempt.body.insert((version, body)).1.as_ptr()
}

/// # Safety
/// `exchange` begins a boxed [`Attempt`] that is never used again. `reply` is null or has `size` bytes.
unsafe extern "C" fn finish(exchange: *mut Exchange, error: c_int, reply: *const u8, size: usize) {
    // SAFETY: the caller's promise.
    let (attempt, reply) = unsafe { (Box::from_raw(exchange.cast::<Attempt>()), items(reply, size)) };
    let outcome = match (check(error), attempt.body) {
        // librdkafka has taken the correlation id, and any will do to make the header whole.
        (Ok(()), Some((version, _))) => Outcome::Replied { version, reply: [&[0; 4], reply].concat().into() },
        (Err(Cause::Unsupported), _) => Outcome::Failed(Cause::Unsupported),
        (_, None) => Outcome::Unsent,
        (Err(_), Some(_)) => Outcome::Failed(Cause::TimedOut),
    };
    // Nobody waits for a call that has run out.
    drop(attempt.outcome.send(outcome));
}

impl Handle {
    /// Sends `request` in the newest of `versions` that `broker` has. Whatever keeps a reply from coming is a time-out.
    pub(super) async fn call<Request, Response>(
        &self,
        broker: BrokerId,
        (key, versions): (ApiKey, RangeInclusive<i16>),
        request: Request,
    ) -> Result<Response>
    where
        Request: Encodable + HeaderVersion + Send + Sync + 'static,
        Response: Decodable + HeaderVersion,
    {
        let encode: Arc<Encode> = Arc::new(move |version| {
            let mut bytes = if Request::header_version(version) >= TAGGED_HEADER { vec![0] } else { Vec::new() };
            request.encode(&mut bytes, version).ok().map(|()| bytes)
        });
        let (faults, began) = (&self.client.context().faults, Instant::now());
        let attempts = async {
            loop {
                match self.attempt(broker, key, &versions, encode.clone()).await {
                    Ok(Outcome::Replied { version, reply }) => return Ok((version, reply)),
                    Ok(Outcome::Failed(cause)) => return Err(cause),
                    _ if faults.dooms(broker, began) => return Err(Cause::TimedOut),
                    _ => tokio::time::sleep(BETWEEN_ATTEMPTS).await,
                }
            }
        };
        let outcome = tokio::time::timeout(self.timeout, attempts).await.unwrap_or(Err(Cause::TimedOut));
        if outcome != Err(Cause::TimedOut) {
            faults.heard_from(broker);
        }
        let (version, mut reply) = outcome?;
        ResponseHeader::decode(&mut reply, Response::header_version(version))
            .and_then(|_| Response::decode(&mut reply, version))
            .map_err(|_| Cause::Kafka(format!("its reply to {key:?} cannot be decoded").as_str().into()))
    }

    fn attempt(
        &self,
        broker: BrokerId,
        key: ApiKey,
        versions: &RangeInclusive<i16>,
        encoder: Arc<Encode>,
    ) -> oneshot::Receiver<Outcome> {
        let (outcome, awaited) = oneshot::channel();
        let (oldest_version, newest_version) = (*versions.start(), *versions.end());
        let exchange = Exchange { api_key: key as i16, oldest_version, newest_version, encode, finish };
        let attempt = Box::new(Attempt { exchange, encode: encoder, body: None, outcome });
        // SAFETY: the client lives for ever. The attempt may move between threads, and is librdkafka's alone until
        // `finish` frees it.
        unsafe { lagtop_exchange(raw(self.client), broker.0, Box::into_raw(attempt).cast()) };
        awaited
    }
}
