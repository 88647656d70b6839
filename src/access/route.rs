//! Addresses, and the tunnels that lead to them. TLS always checks the name that was asked for, not the tunnel's.

use std::fmt;
use std::io;
use std::net::{Ipv6Addr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::socks;

const KAFKA_PORT: u16 = 9092;
const SOCKS_PORT: u16 = 1080;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// `HOST`, `HOST:PORT` or `[IPV6]:PORT`, with or without a listener's name in front.
    pub fn broker(text: &str) -> anyhow::Result<Self> {
        Self::parse(text, KAFKA_PORT)
    }

    fn parse(text: &str, usual_port: u16) -> anyhow::Result<Self> {
        ensure!(!text.contains('@'), "an address cannot hold a user name or a password; write HOST:PORT");
        let bare = text.trim().rsplit("://").next().unwrap_or_default().trim_end_matches('/');
        let (host, port) = match bare.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
            None => (bare, Some(usual_port)),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let name = host.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        let sound = name && !host.chars().all(|letter| letter.is_ascii_digit()) || host.parse::<Ipv6Addr>().is_ok();
        let port = port.filter(|_| sound && host.len() <= 253);
        let port =
            port.with_context(|| format!("`{}` is not an address; write HOST:PORT", text.trim().escape_debug()))?;
        Ok(Self { host: host.into(), port })
    }

    fn connect(&self, timeout: Duration) -> io::Result<TcpStream> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (self.host.as_str(), self.port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout))?;
        Ok(stream)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Route {
    map: Vec<(Address, Address)>,
    pub socks5: Option<Address>,
}

impl Route {
    /// Takes `HOST:PORT=HOST:PORT`.
    pub fn add_mapping(&mut self, text: &str) -> anyhow::Result<()> {
        let (from, to) = text.split_once('=').context("write ADVERTISED_HOST:PORT=TUNNEL_HOST:PORT")?;
        let (from, to) = (Address::broker(from)?, Address::broker(to)?);
        ensure!(self.mapping(&from).is_none(), "{from} is mapped twice");
        self.map.push((from, to));
        Ok(())
    }

    pub fn set_proxy(&mut self, text: &str) -> anyhow::Result<()> {
        let scheme = text.split_once("://").map_or("socks5", |(scheme, _)| scheme);
        ensure!(["socks5", "socks5h"].contains(&scheme), "only SOCKS5 proxies work; write HOST:PORT");
        self.socks5 = Some(Address::parse(text, SOCKS_PORT)?);
        Ok(())
    }

    pub fn is_direct(&self) -> bool {
        self.map.is_empty() && self.socks5.is_none()
    }

    pub fn mapping(&self, address: &Address) -> Option<&Address> {
        let same = |from: &Address| from.port == address.port && from.host.eq_ignore_ascii_case(&address.host);
        self.map.iter().find(|(from, _)| same(from)).map(|(_, to)| to)
    }

    /// Mappings apply first, so that the proxy is asked for the mapped address. Reads time out too.
    pub fn dial(&self, address: &Address, timeout: Duration) -> anyhow::Result<TcpStream> {
        let address = self.mapping(address).unwrap_or(address);
        let Some(proxy) = &self.socks5 else { return Ok(address.connect(timeout)?) };
        let through = || {
            let mut stream = proxy.connect(timeout)?;
            socks::request(&mut stream, address)?;
            anyhow::Ok(stream)
        };
        through().with_context(|| format!("proxy {proxy}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for (text, meant) in [
            ("kafka", "kafka:9092"),
            (" SASL_SSL://b-1.example:9096/ ", "b-1.example:9096"),
            ("[::1]", "[::1]:9092"),
            ("[fe80::1]:19092", "[fe80::1]:19092"),
        ] {
            assert_eq!(Address::broker(text).unwrap().to_string(), meant);
        }
        for text in ["", ":9092", "19092", "a:0", "a:70000", "a b", "::1", "a:1;b:2", "\"a:1\""] {
            assert!(Address::broker(text).is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_is_accepted_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..9)).map(|_| *random.choice(b"a1:[]./ ").unwrap() as char).collect();
            if let Ok(address) = Address::broker(&text) {
                assert_eq!(Address::broker(&address.to_string()).unwrap(), address);
                accepted += 1;
            }
        }
        assert!(accepted > 500);
    }

    #[test]
    fn a_proxy_password_is_refused_unquoted() {
        let error = Route::default().set_proxy("socks5://me:hunter2@proxy:1080").unwrap_err();
        assert!(!format!("{error:#}").contains("hunter2"));
    }
}
