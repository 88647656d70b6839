//! What lagtop does for librdkafka's connections: paces them, leads them through tunnels, and gives them tokens.
//!
//! librdkafka goes on using the advertised name, so TLS checks that name whichever way the bytes go.
#![expect(unsafe_code, reason = "rdkafka offers no hook for connecting, and no way to pass SASL extensions")]

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{ptr, thread};

use anyhow::ensure;
use libc::addrinfo;
use rdkafka::bindings as rd;
use rdkafka::consumer::Consumer;

use super::context::Context;
use super::handle::Client;
use super::native::{c_string, check, raw, text};
use crate::access::{Address, Token};

/// Failed logins lock accounts, and the password cannot change while lagtop runs.
const AFTER_WRONG_PASSWORD: Duration = Duration::from_mins(5);

type Resolve =
    unsafe extern "C" fn(*const c_char, *const c_char, *const addrinfo, *mut *mut addrinfo, *mut c_void) -> c_int;

unsafe extern "C" {
    /// Part of librdkafka's interface, but missing from the bindings.
    fn rd_kafka_conf_set_resolve_cb(conf: *mut rd::rd_kafka_conf_t, resolve: Resolve);
}

/// Must come before the client knows any broker.
pub fn install_route(client: &'static Client) {
    let route = &client.context().connection.route;
    // SAFETY: the client lives for ever and owns its settings, which are on the heap. Only threads of real brokers
    // read these two, and there is none yet.
    unsafe {
        let settings = rd::rd_kafka_conf(raw(client)).cast_mut();
        rd_kafka_conf_set_resolve_cb(settings, resolve);
        if route.socks5.is_some() {
            rd::rd_kafka_conf_set_connect_cb(settings, Some(connect));
        }
    }
}

/// # Safety
/// The arguments are those of `getaddrinfo`, or a null `host` and a list to free. rdkafka makes `opaque` our context.
unsafe extern "C" fn resolve(
    host: *const c_char,
    port: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
    opaque: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        if host.is_null() {
            libc::freeaddrinfo(*found);
            return 0;
        }
        let context: &Context = &*opaque.cast();
        let address = Address { host: text(host).into(), port: text(port).parse().unwrap_or(0) };
        // This is the one step of connecting that may block: it holds no lock, and has its broker's own thread.
        thread::sleep(context.dials.book(&address, Instant::now()));
        if context.faults.has_wrong_password() {
            thread::sleep(AFTER_WRONG_PASSWORD);
        }
        let route = &context.connection.route;
        if route.socks5.is_some() {
            // Any address will do: `connect` replaces the socket, and the name is for the proxy to resolve.
            let hints = addrinfo { ai_flags: libc::AI_NUMERICHOST, ai_family: libc::AF_INET, ..*hints };
            return libc::getaddrinfo(c"127.0.0.1".as_ptr(), port, &raw const hints, found);
        }
        match route.mapping(&address) {
            Some(to) => {
                libc::getaddrinfo(c_string(&to.host).as_ptr(), c_string(&to.port.to_string()).as_ptr(), hints, found)
            }
            None => libc::getaddrinfo(host, port, hints, found),
        }
    }
}

/// Swaps librdkafka's socket for one end of a pair. No port is opened that other users of this host could reach.
/// It must not block: librdkafka holds the broker's lock meanwhile.
///
/// # Safety
/// `socket` is open, `name` is a C string, and rdkafka makes `opaque` our context, which lives for ever.
unsafe extern "C" fn connect(
    socket: c_int,
    _: *const libc::sockaddr,
    _: c_int,
    name: *const c_char,
    opaque: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (context, name): (&'static Context, _) = unsafe { (&*opaque.cast(), text(name)) };
    let Ok(address) = Address::broker(&name) else { return libc::EINVAL };
    let swap = || {
        let (theirs, ours) = UnixStream::pair()?;
        theirs.set_nonblocking(true)?;
        // SAFETY: both descriptors are open, and `socket` stays librdkafka's to close.
        if unsafe {
            libc::dup2(theirs.as_raw_fd(), socket) < 0 || libc::fcntl(socket, libc::F_SETFD, libc::FD_CLOEXEC) < 0
        } {
            return Err(io::Error::last_os_error());
        }
        thread::Builder::new().spawn(move || tunnel(context, &address, &ours))
    };
    swap().map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |_| 0)
}

fn tunnel(context: &Context, address: &Address, near: &UnixStream) {
    let connection = &context.connection;
    // Shorter than librdkafka's own time-out, so that a stalling proxy gets the blame and not the broker.
    let dialled = connection.route.dial(address, connection.timeout.mul_f32(0.8));
    context.faults.set_proxy_fault(address, dialled.as_ref().err().map(|error| format!("{error:#}")));
    let Ok(far) = dialled else { return };
    if far.set_read_timeout(None).is_ok() {
        splice(near, &far);
    }
}

/// Either side's end, clean or not, ends the other; librdkafka sees that and reports it.
fn splice(mut near: &UnixStream, mut far: &TcpStream) {
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut near, &mut far);
            let _ = far.shutdown(Shutdown::Both);
        });
        let _ = io::copy(&mut far, &mut near);
        let _ = near.shutdown(Shutdown::Both);
    });
}

pub fn set_token(client: &Client, token: &Token, extensions: &[(String, String)]) -> anyhow::Result<()> {
    let texts: Vec<_> = extensions.iter().flat_map(|(name, value)| [c_string(name), c_string(value)]).collect();
    let mut pointers: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();
    let expires = token.expires.duration_since(UNIX_EPOCH)?.as_millis() as i64;
    // SAFETY: the client lives for ever, and librdkafka copies every string. With no room for its complaint, which
    // would quote the token, it writes none.
    let code = unsafe {
        rd::rd_kafka_oauthbearer_set_token(
            raw(client),
            c_string(token.value.expose()).as_ptr(),
            expires,
            c"lagtop".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            ptr::null_mut(),
            0,
        )
    };
    ensure!(check(code as i32).is_ok(), "the token expired before it could be used");
    Ok(())
}
