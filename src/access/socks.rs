//! The client's half of a SOCKS5 CONNECT (RFC 1928), without authentication. The proxy resolves the name.

use std::io::{self, ErrorKind, Read, Write};
use std::net::IpAddr;

use anyhow::{anyhow, bail, ensure};

use super::Address;

const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

pub fn request(proxy: &mut (impl Read + Write), to: &Address) -> anyhow::Result<()> {
    proxy.write_all(&[VERSION, 1, NO_AUTHENTICATION])?;
    let [version, method] = receive(proxy).map_err(|error| lost(&error, "our greeting; is it a SOCKS5 proxy?"))?;
    ensure!(version == VERSION, "it does not speak SOCKS5");
    ensure!(method == NO_AUTHENTICATION, "it wants a password, which lagtop cannot give");

    let host = match to.host.parse() {
        Ok(IpAddr::V4(address)) => [&[IPV4][..], &address.octets()].concat(),
        Ok(IpAddr::V6(address)) => [&[IPV6][..], &address.octets()].concat(),
        Err(_) => [&[NAME, to.host.len() as u8], to.host.as_bytes()].concat(),
    };
    proxy.write_all(&[&[VERSION, CONNECT, 0], &host[..], &to.port.to_be_bytes()].concat())?;
    // This is how `ssh -D` says that the far end could not connect.
    let [_, reply, _, kind, first] = receive(proxy).map_err(|error| lost(&error, &format!("our request for {to}")))?;
    match reply {
        0 => {}
        2 => bail!("its rules do not allow {to}"),
        3 | 4 | 6 => bail!("it cannot resolve or reach {to}"),
        5 => bail!("{to} refused it"),
        _ => bail!("it failed to connect to {to}"),
    }
    let rest_of_host = match kind {
        IPV4 => 3,
        IPV6 => 15,
        _ => usize::from(first),
    };
    Ok(proxy.read_exact(&mut vec![0; rest_of_host + size_of::<u16>()])?)
}

fn receive<const N: usize>(proxy: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    proxy.read_exact(&mut bytes).map(|()| bytes)
}

fn lost(error: &io::Error, at: &str) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!("it did not answer {at}"),
        _ => anyhow!("it hung up at {at}"),
    }
}
