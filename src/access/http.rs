//! The few HTTP calls that fetch tokens and credentials. Errors name the host, and never a URL's secrets.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{self, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};

/// All but RFC 3986's unreserved characters, as AWS's signatures require.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub form: Option<&'a str>,
    /// Each is DER. With none, the system's CAs are trusted.
    pub roots: &'a [Vec<u8>],
    pub timeout: Duration,
}

pub struct Reply {
    pub host: String,
    pub status: u16,
    pub body: String,
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, url: &'a str) -> Self {
        Self { method, url, headers: Vec::new(), form: None, roots: &[], timeout: Duration::from_secs(10) }
    }

    pub fn send(&self) -> anyhow::Result<Reply> {
        let host = authority(self.url)?;
        let mut request = http::Request::builder().method(self.method).uri(self.url);
        let form_type = self.form.map(|_| ("Content-Type", "application/x-www-form-urlencoded"));
        for (name, value) in self.headers.iter().copied().chain(form_type) {
            request = request.header(name, value);
        }
        let unsendable = |_| anyhow!("a credential for {host} has a character that HTTP cannot carry");
        let sent = match self.method {
            "GET" => self.agent().run(request.body(()).map_err(unsendable)?),
            _ => self.agent().run(request.body(self.form.unwrap_or_default()).map_err(unsendable)?),
        };
        let read = sent.and_then(|mut reply| Ok((reply.status().as_u16(), reply.body_mut().read_to_string()?)));
        let (status, body) = read.map_err(|error| anyhow!("cannot reach {host}: {error}"))?;
        Ok(Reply { host, status, body })
    }

    fn agent(&self) -> ureq::Agent {
        let roots = match self.roots {
            [] => RootCerts::PlatformVerifier,
            roots => roots.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
        };
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build())
            .timeout_global(Some(self.timeout))
            .http_status_as_error(false)
            // Credentials go only to where they were meant for.
            .max_redirects(0)
            .user_agent("lagtop");
        if is_local(self.url) { config.proxy(None) } else { config }.build().into()
    }
}

impl Reply {
    pub fn success(self) -> anyhow::Result<String> {
        anyhow::ensure!(self.status == 200, "{} answered with HTTP status {}", self.host, self.status);
        Ok(self.body)
    }
}

/// The host, with the port if the URL has one.
pub fn authority(url: &str) -> anyhow::Result<String> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let host = uri.as_ref().and_then(|uri| uri.authority()?.as_str().rsplit('@').next());
    Ok(host.context("the endpoint is not a URL; write it like https://HOST/PATH")?.to_owned())
}

/// Whether the host is this machine or its metadata service, which no proxy can reach.
pub fn is_local(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else { return false };
    match uri.host().map(|host| host.trim_matches(['[', ']'])).map(|host| (host, host.parse())) {
        Some((_, Ok(IpAddr::V4(address)))) => address.is_loopback() || address.is_link_local(),
        Some((_, Ok(IpAddr::V6(address)))) => address.is_loopback() || address.segments()[..2] == [0xfd00, 0xec2],
        other => other.is_some_and(|(host, _)| host == "localhost"),
    }
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn form(pairs: &[(&str, &str)]) -> String {
    pairs.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect::<Vec<_>>().join("&")
}
