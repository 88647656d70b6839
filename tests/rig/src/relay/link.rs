//! One client's connection through the relay.
//!
//! Each direction has a thread that reads and stamps whole frames, and one that writes each when it is due. So
//! pipelined requests overlap their delays, as they do on a real network.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use super::{Request, Shared};

/// Kafka's own default limit. Anything larger is not its plaintext protocol.
const LARGEST_FRAME: usize = 100 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Request,
    Reply,
}

pub struct Link {
    pub node: i32,
    client: TcpStream,
    broker: TcpStream,
    closed: AtomicBool,
    /// The API key and version of each request that awaits its reply. Brokers reply in order.
    asked: Mutex<VecDeque<(i16, i16)>>,
    shared: Arc<Shared>,
}

impl Link {
    pub fn open(node: i32, client: TcpStream, broker: TcpStream, shared: &Arc<Shared>) -> io::Result<()> {
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        let link = Arc::new(Self {
            node,
            client,
            broker,
            closed: AtomicBool::new(false),
            asked: Mutex::default(),
            shared: shared.clone(),
        });
        {
            let mut state = shared.state();
            state.links.retain(|old| old.strong_count() > 0);
            state.links.push(Arc::downgrade(&link));
        }
        for direction in [Direction::Request, Direction::Reply] {
            let (queue, due_frames) = mpsc::channel();
            let (reader, writer) = (link.clone(), link.clone());
            thread::spawn(move || reader.receive(direction, &queue));
            thread::spawn(move || {
                // A failed write and the end of the input mean the same: this connection is over.
                let _ = due_frames.iter().try_for_each(|(due, frame)| writer.deliver(direction, due, &frame));
                writer.close();
            });
        }
        Ok(())
    }

    pub fn close(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.broker.shutdown(Shutdown::Both);
        let _state = self.shared.state();
        self.closed.store(true, Ordering::Relaxed);
        self.shared.changed.notify_all();
    }

    fn receive(&self, direction: Direction, queue: &mpsc::Sender<(Instant, Vec<u8>)>) {
        let source = if direction == Direction::Request { &self.client } else { &self.broker };
        let mut source = BufReader::with_capacity(64 << 10, source);
        while let Some(frame) = read_frame(&mut source) {
            let frame = self.disguise(direction, frame);
            if queue.send((self.admit(direction, &frame), frame)).is_err() {
                break;
            }
        }
    }

    fn disguise(&self, direction: Direction, frame: Vec<u8>) -> Vec<u8> {
        let mut asked = self.asked.lock().expect("no panic in the relay");
        if direction == Direction::Request {
            let field = |at: usize| i16::from_be_bytes([frame[at], frame[at + 1]]);
            asked.push_back((field(4), field(6)));
            return frame;
        }
        let (api_key, version) = asked.pop_front().expect("a request before its reply");
        self.shared.state().disguise.rewrite(self.node, api_key, version, &frame).unwrap_or(frame)
    }

    /// Accounts for a frame, and says when it is due at the other end.
    fn admit(&self, direction: Direction, frame: &[u8]) -> Instant {
        let now = Instant::now();
        let mut state = self.shared.state();
        let due = now + state.round_trip / 2;
        if direction == Direction::Reply {
            state.traffic.reply_bytes += frame.len() as u64;
            return due;
        }
        let api_key = i16::from_be_bytes([frame[4], frame[5]]);
        state.traffic.request_bytes += frame.len() as u64;
        *state.traffic.requests.entry(api_key).or_default() += 1;
        if let Some(log) = &mut state.log {
            log.push(Request::parse(self.node, now, frame));
        }
        due + state.api_delays.get(&api_key).copied().unwrap_or_default()
    }

    fn deliver(&self, direction: Direction, due: Instant, frame: &[u8]) -> io::Result<()> {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let mut state = self.shared.state();
        while state.black_holes.contains(&self.node) && !self.closed.load(Ordering::Relaxed) {
            state = self.shared.changed.wait(state).expect("no panic in the relay");
        }
        let tear = direction == Direction::Reply && state.tear_next_reply.remove(&self.node);
        drop(state);
        let mut target = if direction == Direction::Request { &self.broker } else { &self.client };
        if tear {
            target.write_all(&frame[..frame.len() / 2])?;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        target.write_all(frame)
    }
}

/// One frame with its length prefix, or `None` when the connection has ended.
fn read_frame(source: &mut impl Read) -> Option<Vec<u8>> {
    let mut prefix = [0; 4];
    source.read_exact(&mut prefix).ok()?;
    let size = Some(u32::from_be_bytes(prefix) as usize).filter(|size| (4..=LARGEST_FRAME).contains(size))?;
    let mut frame = vec![0; 4 + size];
    frame[..4].copy_from_slice(&prefix);
    source.read_exact(&mut frame[4..]).ok()?;
    Some(frame)
}
