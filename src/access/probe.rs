//! A second look at a port that failed, for the causes that librdkafka gives the same words. No credential is sent.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::sync::mpsc;
use std::time::Duration;

use openssl::ssl::{HandshakeError, Ssl, SslContext, SslMethod, SslVerifyMode};
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509Ref, X509VerifyResult};

use super::stores::distinguished_name;
use super::tls::Anchors;
use super::{Address, Route, Tls};
use crate::observation::ConnectFault;
use crate::text;

const PATIENCE: Duration = Duration::from_secs(2);
/// ApiVersions, version 0, with correlation id 7: the one request that every broker answers before a login.
const API_VERSIONS: &[u8] = b"\0\0\0\x10\0\x12\0\0\0\0\0\x07\0\x06lagtop";

pub fn speaks_plain_kafka(route: &Route, address: &Address) -> bool {
    let mut head = [0; 8];
    let exchange =
        |mut stream: std::net::TcpStream| stream.write_all(API_VERSIONS).and_then(|()| stream.read_exact(&mut head));
    route.dial(address, PATIENCE).map(exchange).is_ok_and(|sent| sent.is_ok()) && head[4..] == API_VERSIONS[8..12]
}

pub fn speaks_tls(route: &Route, address: &Address) -> bool {
    matches!(rejection(route, address, None), Ok(Some(_)))
}

/// What is wrong with the certificate at `address`.
pub fn certificate_fault(route: &Route, address: &Address, tls: &Tls) -> (ConnectFault, String) {
    let Ok(Some((error, certificate))) = rejection(route, address, Some(tls)) else {
        return (ConnectFault::Certificate, format!("checked against {}", tls.trust.source));
    };
    // The numbers are OpenSSL's X509_V_ERR codes.
    match error.as_raw() {
        2 | 7 | 18..=21 => {
            let issuer = distinguished_name(certificate.issuer_name());
            (ConnectFault::UnknownCa, format!("{issuer} is not in {}", tls.trust.source))
        }
        62 | 64 => (ConnectFault::WrongHostName, format!("it names {}", text::list(names(&certificate)))),
        9 => (ConnectFault::Certificate, format!("it is not valid until {}", certificate.not_before())),
        10 => (ConnectFault::Certificate, format!("it expired on {}", certificate.not_after())),
        _ => (ConnectFault::Certificate, error.error_string().into()),
    }
}

/// The first certificate that a handshake rejects, and why. Without `tls`, none is trusted.
fn rejection(route: &Route, address: &Address, tls: Option<&Tls>) -> anyhow::Result<Option<(X509VerifyResult, X509)>> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    match tls.map(|tls| &tls.trust.anchors) {
        Some(Anchors::Location(folder)) if folder.is_dir() => context.load_verify_locations(None, Some(folder))?,
        Some(Anchors::Location(file)) => context.set_ca_file(file)?,
        Some(Anchors::Certificates(certificates)) => {
            for der in certificates {
                context.cert_store_mut().add_cert(X509::from_der(der)?)?;
            }
            context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        }
        None => {}
    }
    let (rejected, rejections) = mpsc::channel();
    context.set_verify_callback(SslVerifyMode::PEER, move |sound, check| {
        if let Some(certificate) = check.current_cert().filter(|_| !sound) {
            // The receiver outlives the handshake.
            let _ = rejected.send((check.error(), certificate.to_owned()));
        }
        sound
    });
    let mut ssl = Ssl::new(&context.build())?;
    let ip = address.host.parse::<IpAddr>().ok();
    if ip.is_none() {
        ssl.set_hostname(&address.host)?;
    }
    match ip {
        _ if !tls.is_some_and(|tls| tls.checks_host_name) => {}
        Some(ip) => ssl.param_mut().set_ip(ip)?,
        None => ssl.param_mut().set_host(&address.host)?,
    }
    match ssl.connect(route.dial(address, PATIENCE)?) {
        Err(HandshakeError::Failure(_)) => Ok(rejections.try_recv().ok()),
        _ => Ok(None),
    }
}

fn names(certificate: &X509Ref) -> Vec<String> {
    let Some(names) = certificate.subject_alt_names() else {
        return vec![distinguished_name(certificate.subject_name())];
    };
    let ip = |bytes: &[u8]| {
        let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|ip| ip.to_string())
    };
    names.iter().filter_map(|name| name.dnsname().map(Into::into).or_else(|| ip(name.ipaddress()?))).collect()
}
