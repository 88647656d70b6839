//! Keys and certificates out of JKS, PKCS#12 and PEM. A store's content tells its format, as it does in Java.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail};
use jks::{KeyStore, KeyStoreError};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::{X509, X509NameRef};
use regex::Regex;

use super::Secret;
use super::environment::read_bytes;

const JKS: &[u8] = b"\xfe\xed\xfe\xed";
const JCEKS: &[u8] = b"\xce\xce\xce\xce";
const CONVERT: &str = "convert it with keytool -importkeystore -deststoretype PKCS12";

#[derive(Default)]
pub struct Contents {
    pub key: Option<PKey<Private>>,
    /// With a key, its chain.
    pub certificates: Vec<X509>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Trust,
    /// With the key's own password, if it has one.
    Identity(Option<&'a Secret>),
}

pub fn open(path: &Path, password: Option<&Secret>, purpose: Purpose) -> anyhow::Result<Contents> {
    let bytes = read_bytes(path)?;
    let password = password.map(Secret::expose);
    let contents = if bytes.starts_with(JKS) {
        jks(&bytes, password, purpose)
    } else if bytes.starts_with(JCEKS) {
        Err(anyhow!("it is a JCEKS store; {CONVERT}"))
    } else if let Ok(store) = Pkcs12::from_der(&bytes) {
        pkcs12(&store, password)
    } else {
        pem(&String::from_utf8_lossy(&bytes), purpose)
    };
    contents.with_context(|| path.display().to_string())
}

fn jks(bytes: &[u8], password: Option<&str>, purpose: Purpose) -> anyhow::Result<Contents> {
    // The crate widens each byte to one of Java's 16-bit characters.
    let latin1 = |password: &str| {
        let bytes: Result<Vec<_>, _> = password.chars().map(u8::try_from).collect();
        bytes.map_err(|_| anyhow!("a JKS password can only have Latin-1 letters here; {CONVERT}"))
    };
    let mut store = KeyStore::new();
    match store.load(bytes, &latin1(password.unwrap_or_default())?) {
        Ok(()) => {}
        // As in Java, no password means no check of the store's integrity.
        Err(KeyStoreError::InvalidDigest) if password.is_none() => {}
        Err(KeyStoreError::InvalidDigest) => bail!("the store's password is wrong"),
        Err(_) => bail!("this JKS store is damaged or cut short"),
    }
    let mut aliases = store.aliases();
    aliases.sort();
    let parse =
        |certificate: &jks::Certificate| X509::from_der(&certificate.content).context("a certificate is damaged");
    let Purpose::Identity(key_password) = purpose else {
        let trusted = aliases.iter().filter_map(|alias| match store.get_trusted_certificate_entry(alias) {
            Ok(entry) => Some(entry.certificate),
            Err(_) => store.get_private_key_entry_certificate_chain(alias).ok()?.into_iter().next(),
        });
        return Ok(Contents { key: None, certificates: trusted.map(|each| parse(&each)).collect::<Result<_, _>>()? });
    };
    let keys: Vec<_> = aliases.iter().filter(|alias| store.is_private_key_entry(alias)).collect();
    let alias = match keys[..] {
        [] => return Ok(Contents::default()),
        [alias] => alias,
        _ => {
            bail!("it has {} keys; copy one into a store of its own with keytool -importkeystore -srcalias", keys.len())
        }
    };
    let key_password = latin1(key_password.map(Secret::expose).or(password).unwrap_or_default())?;
    let entry = store.get_private_key_entry(alias, &key_password).ok();
    let entry = entry.context("the key's password is wrong; check ssl.key.password")?;
    Ok(Contents {
        key: Some(PKey::private_key_from_pkcs8(&entry.private_key).ok().context("its key is of an unknown kind")?),
        certificates: store
            .get_private_key_entry_certificate_chain(alias)?
            .iter()
            .map(parse)
            .collect::<Result<_, _>>()?,
    })
}

/// Stores from Java 8 and OpenSSL 1 are encrypted with RC2.
fn allow_old_ciphers() -> anyhow::Result<()> {
    static LEGACY: LazyLock<Option<Provider>> = LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    LEGACY.as_ref().map(drop).context("this build's OpenSSL has no legacy provider")
}

fn pkcs12(store: &Pkcs12, password: Option<&str>) -> anyhow::Result<Contents> {
    allow_old_ciphers()?;
    let Ok(parsed) = store.parse2(password.unwrap_or_default()) else {
        bail!(if password.is_some() {
            "the store's password is wrong"
        } else {
            "this PKCS#12 store needs its password"
        })
    };
    Ok(Contents {
        key: parsed.pkey,
        certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
    })
}

pub fn pem(text: &str, purpose: Purpose) -> anyhow::Result<Contents> {
    static BLOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END").expect("a valid pattern"));
    let text = text.replace(r"\n", "\n");
    let mut contents = Contents::default();
    anyhow::ensure!(BLOCK.is_match(&text), "it is not JKS, PKCS#12 or PEM");
    for (_, [label, body]) in BLOCK.captures_iter(&text).map(|block| block.extract()) {
        // Inline PEM arrives as one line. Only an old encrypted key has headers, whose layout must stay.
        let body = if body.contains(':') { body.trim().to_owned() } else { body.split_whitespace().collect() };
        let block = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        match purpose {
            _ if label == "CERTIFICATE" => {
                contents.certificates.push(X509::from_pem(block.as_bytes()).ok().context("a certificate is damaged")?);
            }
            Purpose::Identity(password) if label.ends_with("PRIVATE KEY") => {
                allow_old_ciphers()?;
                let password = password.map_or("", Secret::expose);
                let key = PKey::private_key_from_pem_passphrase(block.as_bytes(), password.as_bytes()).ok();
                let hint = if block.contains("ENCRYPTED") { "check ssl.key.password" } else { "it is damaged" };
                contents.key = Some(key.with_context(|| format!("cannot open the private key; {hint}"))?);
            }
            _ => {}
        }
    }
    Ok(contents)
}

/// As Kafka writes it in a principal: the most specific part first.
pub fn distinguished_name(name: &X509NameRef) -> String {
    let part = |entry: &openssl::x509::X509NameEntryRef| {
        let value = String::from_utf8_lossy(entry.data().as_slice()).replace(',', r"\,");
        format!("{}={value}", entry.object().nid().short_name().unwrap_or("?"))
    };
    let mut parts: Vec<_> = name.entries().map(part).collect();
    parts.reverse();
    parts.join(",")
}
