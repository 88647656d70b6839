//! Loopback ports that stay free until they are used.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::process::without_spawning;

/// Below the ephemeral range, so that no outgoing connection takes a port before its broker binds it.
const RANGE: Range<u32> = 20_000..32_000;

/// A TCP port that no other rig will take.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock that other rigs respect. The kernel frees it when we die.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        // A child started meanwhile would hold the trial listener for a moment after we close it.
        without_spawning(|| Self::listen().0)
    }

    /// A reserved port that this process already listens on.
    pub fn listen() -> (Self, TcpListener) {
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let first = std::process::id() % 120 * 100;
        let span = RANGE.end - RANGE.start;
        RANGE
            .map(|_| RANGE.start + (first + TRIED.fetch_add(1, Ordering::Relaxed)) % span)
            .find_map(|number| Self::claim((Ipv4Addr::LOCALHOST, number as u16).into()))
            .expect("a free loopback port")
    }

    fn claim(address: SocketAddr) -> Option<(Self, TcpListener)> {
        let lock = UdpSocket::bind(address).ok()?;
        Some((Self { address, _lock: lock }, TcpListener::bind(address).ok()?))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
