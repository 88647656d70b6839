//! A web server on loopback that stands in for an identity provider or for AWS.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use rig::Port;

use super::PKI;

pub struct Mock {
    /// The scheme and the address.
    pub origin: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _port: Port,
}

#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// The method and the target.
    pub line: String,
    /// By names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Mock {
    pub fn http(answer: impl Fn(&Seen) -> (u16, String) + Send + 'static) -> Self {
        Self::start(None, answer)
    }

    /// With the broker's certificate.
    pub fn https(answer: impl Fn(&Seen) -> (u16, String) + Send + 'static) -> Self {
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).expect("a TLS server");
        tls.set_certificate_chain_file(PKI.path("broker-chain.crt")).expect("its chain");
        tls.set_private_key_file(PKI.path("broker.key"), SslFiletype::PEM).expect("its key");
        Self::start(Some(tls.build()), answer)
    }

    fn start(tls: Option<SslAcceptor>, answer: impl Fn(&Seen) -> (u16, String) + Send + 'static) -> Self {
        let (port, listener) = Port::listen();
        let origin = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, port.address());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let answer = move |request: &Seen| {
            log.lock().expect("no panic in the mock").push(request.clone());
            answer(request)
        };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client that turns the certificate down, or leaves early, is the test's to judge.
                let _ = match &tls {
                    Some(tls) => tls.accept(stream).map_or(Ok(()), |stream| serve(stream, &answer)),
                    None => serve(stream, &answer),
                };
            }
        });
        Self { origin, seen, _port: port }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().expect("no panic in the mock").clone()
    }
}

fn serve(stream: impl Read + Write, answer: &impl Fn(&Seen) -> (u16, String)) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut request = Seen::default();
    for line in stream.by_ref().lines() {
        let line = line?;
        match line.split_once(": ") {
            _ if line.is_empty() => break,
            Some((name, value)) => drop(request.headers.insert(name.to_lowercase(), value.into())),
            None => request.line = line.trim_end_matches(" HTTP/1.1").into(),
        }
    }
    let length = request.headers.get("content-length").map_or(0, |length| length.parse().expect("a number"));
    stream.by_ref().take(length).read_to_string(&mut request.body)?;
    let (status, body) = answer(&request);
    let reply = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(reply.as_bytes())
}
