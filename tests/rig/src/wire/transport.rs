//! Requests and replies over pooled connections.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Mutex, MutexGuard};
use std::{fmt, result};

use super::codec::{Decoder, Encoder};
use crate::PATIENCE;

pub type Result<T> = result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Io(io::Error),
    /// One of Kafka's error codes.
    Refused(i16),
}

impl Failure {
    pub const UNKNOWN_TOPIC_OR_PARTITION: Self = Self::Refused(3);
    pub const LEADER_NOT_AVAILABLE: Self = Self::Refused(5);

    /// Whether the cluster only needs time: a leader or coordinator is new, loading or moving, or a transaction
    /// is still ending.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Io(_) | Self::Refused(3 | 5 | 6 | 7 | 14 | 15 | 16 | 19 | 41 | 51 | 78))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(formatter),
            Self::Refused(code) => write!(formatter, "Kafka error code {code}"),
        }
    }
}

pub fn check(code: i16) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Failure::Refused(code)) }
}

pub fn check_all(codes: impl IntoIterator<Item = i16>) -> Result<()> {
    codes.into_iter().try_for_each(check)
}

/// The kind of a request, and who sends it.
#[derive(Clone, Copy)]
pub struct Header<'a> {
    key: i16,
    version: i16,
    flexible: bool,
    client_id: &'a str,
}

impl<'a> Header<'a> {
    pub fn new(key: i16, version: i16) -> Self {
        Self { key, version, flexible: false, client_id: "rig" }
    }

    pub fn flexible(key: i16, version: i16) -> Self {
        Self { flexible: true, ..Self::new(key, version) }
    }

    pub fn sent_by(self, client_id: &'a str) -> Self {
        Self { client_id, ..self }
    }
}

/// A request whose reply has not been read. It has its connection to itself, since JoinGroup can block for long.
pub struct InFlight {
    broker: SocketAddr,
    stream: TcpStream,
    flexible: bool,
}

#[derive(Default)]
pub struct Pool {
    idle: Mutex<HashMap<SocketAddr, Vec<TcpStream>>>,
    /// Brokers that are known to be frozen, and so not worth waiting for.
    paused: Mutex<HashSet<SocketAddr>>,
}

impl Pool {
    pub fn call(
        &self,
        broker: SocketAddr,
        header: Header,
        body: impl FnOnce(&mut Encoder) -> &mut Encoder,
    ) -> Result<Decoder> {
        self.receive(self.send(broker, header, body)?)
    }

    pub fn send(
        &self,
        broker: SocketAddr,
        header: Header,
        body: impl FnOnce(&mut Encoder) -> &mut Encoder,
    ) -> Result<InFlight> {
        let mut request = Encoder::default();
        request.i16(header.key).i16(header.version).i32(0).string(header.client_id);
        let request = body(request.flexible(header.flexible).tags()).tags().finish();
        let mut stream = self.connection(broker)?;
        stream.write_all(&Encoder::default().bytes(&request).finish())?;
        Ok(InFlight { broker, stream, flexible: header.flexible })
    }

    pub fn receive(&self, InFlight { broker, mut stream, flexible }: InFlight) -> Result<Decoder> {
        let mut size = [0; 4];
        stream.read_exact(&mut size)?;
        let mut bytes = vec![0; u32::from_be_bytes(size) as usize];
        stream.read_exact(&mut bytes)?;
        self.idle().entry(broker).or_default().push(stream);
        let mut reply = Decoder::new(bytes).flexible(flexible);
        let _correlation = reply.i32();
        reply.tags();
        Ok(reply)
    }

    /// Closes the idle connections, which may lead to a broker that has since been restarted.
    pub fn clear(&self) {
        self.idle().clear();
    }

    pub fn paused(&self) -> MutexGuard<'_, HashSet<SocketAddr>> {
        self.paused.lock().expect("no panic while the pool was locked")
    }

    fn connection(&self, broker: SocketAddr) -> io::Result<TcpStream> {
        if self.paused().contains(&broker) {
            return Err(io::Error::other("the broker is paused"));
        }
        if let Some(stream) = self.idle().get_mut(&broker).and_then(Vec::pop) {
            return Ok(stream);
        }
        let stream = TcpStream::connect(broker)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE / 3))?;
        Ok(stream)
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<SocketAddr, Vec<TcpStream>>> {
        self.idle.lock().expect("no panic while the pool was locked")
    }
}
