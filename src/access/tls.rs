//! Whom to trust, and who we are.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::x509::{X509, X509VerifyResult};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::reading::Reading;
use super::stores::{self, Contents, Purpose};
use super::{Native, Secret};

const TRUST: &[&str] = &["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
const KEY: &[&str] = &["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];
const CHAIN: &[&str] = &["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"];
const STORE_TYPES: &[&str] = &["JKS", "PKCS12", "PEM"];
const HOST_CHECK: &str = "ssl.endpoint.identification.algorithm";
const NO_TLS_1_3_ONLY: &str = "librdkafka cannot be kept from using TLS 1.2";
/// What OpenSSL appends to a certificate to trust it for servers whoever issued it: `SEQUENCE { SEQUENCE { serverAuth } }`.
const TRUSTED_FOR_SERVERS: &[u8] = b"\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01";

#[derive(Clone, Serialize, Deserialize)]
pub struct Tls {
    pub trust: Trust,
    pub identity: Option<Identity>,
    pub checks_certificate: bool,
    pub checks_host_name: bool,
    limits: Native,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trust {
    /// The file or the key that the CAs came from.
    pub source: String,
    pub anchors: Anchors,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Anchors {
    /// A bundle or a hashed folder, which OpenSSL reads itself.
    Location(PathBuf),
    /// Each is DER.
    Certificates(Vec<Vec<u8>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub subject: String,
    pub expires: String,
    chain: String,
    key: Secret,
}

impl Tls {
    pub(super) fn read(reading: &mut Reading) -> anyhow::Result<Self> {
        let checks_host_name = match reading.text_or_empty(HOST_CHECK)?.map(|text| text.to_lowercase()).as_deref() {
            None | Some("https") => true,
            Some("" | "none") => false,
            Some(_) => return Err(reading.refuse(HOST_CHECK, "write https, or nothing to accept any host name")),
        };
        let verification = reading.choice("enable.ssl.certificate.verification", &["true", "false"])?;
        Ok(Self {
            trust: Trust::read(reading)?.map_or_else(Trust::system, Ok)?,
            identity: Identity::read(reading)?,
            checks_certificate: verification != Some("false"),
            checks_host_name,
            limits: limits(reading)?,
        })
    }

    /// With a file that must be kept until the client has been created.
    pub(super) fn properties(&self) -> anyhow::Result<(Native, Option<NamedTempFile>)> {
        let (mut properties, mut file) = (self.limits.clone(), None);
        let mut set = |key: &str, value: &str| properties.push((key.into(), value.into()));
        set("enable.ssl.certificate.verification", &self.checks_certificate.to_string());
        set(HOST_CHECK, if self.checks_host_name { "https" } else { "none" });
        if let Some(identity) = &self.identity {
            set("ssl.certificate.pem", &identity.chain);
            set("ssl.key.pem", identity.key.expose());
        }
        match &self.trust.anchors {
            Anchors::Location(path) => set("ssl.ca.location", &path.to_string_lossy()),
            Anchors::Certificates(roots) if roots.iter().all(|der| is_root(der)) => {
                set("ssl.ca.pem", &armour("CERTIFICATE", roots, &[]));
            }
            // Java trusts whatever is in a truststore, such as an intermediate CA or a broker's own certificate.
            // OpenSSL does so only for marked certificates, and librdkafka keeps the marks only in a file.
            Anchors::Certificates(any) => {
                let file = file.insert(NamedTempFile::new().context("cannot make a temporary file for the CAs")?);
                file.write_all(armour("TRUSTED CERTIFICATE", any, TRUSTED_FOR_SERVERS).as_bytes())?;
                set("ssl.ca.location", &file.path().to_string_lossy());
            }
        }
        Ok((properties, file))
    }
}

fn is_root(der: &[u8]) -> bool {
    X509::from_der(der).is_ok_and(|certificate| certificate.issued(&certificate) == X509VerifyResult::OK)
}

fn armour(label: &str, certificates: &[Vec<u8>], suffix: &[u8]) -> String {
    let block = |der: &Vec<u8>| {
        let lines: Vec<_> = [der, suffix].concat().chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
    };
    certificates.iter().map(block).collect()
}

/// Reads `key`, which names a file or holds PEM.
fn contents(reading: &mut Reading, key: &str, password: Option<&Secret>, purpose: Purpose) -> anyhow::Result<Contents> {
    let contents = if key.ends_with("location") {
        stores::open(&reading.path(key)?.unwrap_or_default(), password, purpose)
    } else {
        stores::pem(&reading.text(key)?.unwrap_or_default(), purpose)
    };
    contents.with_context(|| reading.place(key))
}

impl Trust {
    /// `None` leaves it to the system.
    pub(super) fn read(reading: &mut Reading) -> anyhow::Result<Option<Self>> {
        reading.choice("ssl.truststore.type", STORE_TYPES)?;
        let Some(key) = reading.latest(TRUST) else { return Ok(None) };
        let path = if key.ends_with("location") { reading.path(key)? } else { None };
        let source = path.as_ref().map_or(key.into(), |path| path.display().to_string());
        match path {
            Some(_) if reading.text(key)?.as_deref() == Some("probe") => return Ok(None),
            Some(folder) if folder.is_dir() => return Ok(Some(Self { source, anchors: Anchors::Location(folder) })),
            _ => {}
        }
        let password = reading.secret("ssl.truststore.password")?;
        let certificates = contents(reading, key, password.as_ref(), Purpose::Trust)?.certificates;
        ensure!(!certificates.is_empty(), reading.refuse(key, "it holds no certificate"));
        let certificates = certificates.iter().map(|certificate| certificate.to_der()).collect::<Result<_, _>>()?;
        Ok(Some(Self { source, anchors: Anchors::Certificates(certificates) }))
    }

    /// The OpenSSL inside lagtop knows nothing of where this system keeps its CAs.
    fn system() -> anyhow::Result<Self> {
        let found = openssl_probe::probe();
        let path = found.cert_file.or(found.cert_dir.into_iter().next());
        let path =
            path.context("this system has no CA bundle; install ca-certificates, or set ssl.truststore.location")?;
        Ok(Self { source: format!("the system's {}", path.display()), anchors: Anchors::Location(path) })
    }
}

impl Identity {
    fn read(reading: &mut Reading) -> anyhow::Result<Option<Self>> {
        reading.choice("ssl.keystore.type", STORE_TYPES)?;
        let Some(key_from) = reading.latest(KEY) else {
            let Some(chain) = reading.latest(CHAIN) else { return Ok(None) };
            bail!(reading.refuse(chain, "a certificate needs its key, in ssl.keystore.key or ssl.key.location"));
        };
        let (password, key_password) = (reading.secret("ssl.keystore.password")?, reading.secret("ssl.key.password")?);
        let purpose = Purpose::Identity(key_password.as_ref());
        let Contents { key, mut certificates } = contents(reading, key_from, password.as_ref(), purpose)?;
        let key = key.ok_or_else(|| reading.refuse(key_from, "it holds no private key; is it a truststore?"))?;
        if let Some(chain) = reading.latest(CHAIN).filter(|_| key_from != KEY[0] || certificates.is_empty()) {
            certificates = contents(reading, chain, None, Purpose::Trust)?.certificates;
        }
        let own = certificates.iter().position(|each| each.public_key().is_ok_and(|public| public.public_eq(&key)));
        let own = own.ok_or_else(|| reading.refuse(key_from, "no certificate was given that belongs to this key"))?;
        certificates[..=own].rotate_right(1);
        let chain: Vec<_> = certificates.iter().map(|certificate| certificate.to_der()).collect::<Result<_, _>>()?;
        Ok(Some(Self {
            subject: stores::distinguished_name(certificates[0].subject_name()),
            expires: certificates[0].not_after().to_string(),
            chain: armour("CERTIFICATE", &chain, &[]),
            key: Secret::new(String::from_utf8(key.private_key_to_pem_pkcs8()?)?),
        }))
    }
}

fn limits(reading: &mut Reading) -> anyhow::Result<Native> {
    reading.choice("ssl.protocol", &["TLS", "TLSv1.2", "TLSv1.3", "TLSv1.1", "TLSv1", "SSL"])?;
    if reading.text("ssl.enabled.protocols")?.is_some_and(|list| list.contains("1.3") && !list.contains("1.2")) {
        let reason = format!("{NO_TLS_1_3_ONLY}; to allow it, pass -X ssl.enabled.protocols=TLSv1.2,TLSv1.3");
        bail!(reading.refuse("ssl.enabled.protocols", &reason));
    }
    if reading
        .text("ssl.providers")?
        .is_some_and(|list| list.split(',').any(|name| !["default", "legacy"].contains(&name.trim())))
    {
        bail!(reading.refuse("ssl.providers", "lagtop has only OpenSSL's default and legacy providers"));
    }
    let mut limits = Vec::new();
    if let Some(suites) = reading.text("ssl.cipher.suites")? {
        let suites = cipher_list(&suites).with_context(|| reading.place("ssl.cipher.suites"))?;
        limits.push(("ssl.cipher.suites".into(), suites));
    }
    for key in ["ssl.curves.list", "ssl.sigalgs.list"] {
        limits.extend(reading.text(key)?.map(|list| (key.into(), list)));
    }
    limits
        .extend(reading.path("ssl.crl.location")?.map(|path| ("ssl.crl.location".into(), path.display().to_string())));
    Ok(limits)
}

/// Java lists suites by their standard names, and librdkafka takes OpenSSL's, for TLS 1.2.
fn cipher_list(suites: &str) -> anyhow::Result<String> {
    if !suites.starts_with("TLS_") {
        return Ok(suites.into());
    }
    let names = suites.split(',').map(|name| openssl::ssl::cipher_name(name.trim()));
    let names: Vec<_> = names.filter(|name| *name != "(NONE)" && !name.starts_with("TLS_")).collect();
    ensure!(!names.is_empty(), "{NO_TLS_1_3_ONLY}, and this lists no suite for it; add one");
    Ok(names.join(":"))
}
