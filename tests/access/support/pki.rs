//! A root, an intermediate, certificates under them, and the stores that Java's own keytool makes of those.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::hash::MessageDigest;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::Signer;
use openssl::symm::Cipher;
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};
use rig::{PATIENCE, Process};
use serde_json::json;

use super::HIDDEN_NAME;

pub const STORE_PASSWORD: &str = "store-secret";
pub const KEY_PASSWORD: &str = "key-secret";
const DAY: i64 = 86_400;

pub static PKI: LazyLock<Pki> = LazyLock::new(|| Pki::make().expect("the tests' certificates"));

pub struct Pki {
    folder: PathBuf,
    token_key: PKey<Private>,
    /// Only one run at a time may use the folder.
    _lock: fs::File,
}

struct Holder {
    key: PKey<Private>,
    certificate: X509,
}

enum Kind<'a> {
    Authority,
    Host(&'a str),
    ExpiredHost(&'a str),
    User,
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("a sane clock").as_secs() as i64
}

fn issue(name: &str, kind: &Kind, issuer: Option<&Holder>) -> Result<Holder> {
    let key = PKey::from_rsa(Rsa::generate(2048)?)?;
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_text("O", "tests")?;
    subject.append_entry_by_text("CN", name)?;
    let subject = subject.build();
    let mut draft = X509::builder()?;
    draft.set_version(2)?;
    draft.set_serial_number(&*BigNum::from_u32(fastrand::u32(1..))?.to_asn1_integer()?)?;
    draft.set_subject_name(&subject)?;
    draft.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.certificate.subject_name()))?;
    draft.set_pubkey(&key)?;
    draft.set_not_before(&*Asn1Time::from_unix(now() - 2 * DAY)?)?;
    draft
        .set_not_after(&*Asn1Time::from_unix(now() + if matches!(kind, Kind::ExpiredHost(_)) { -DAY } else { DAY })?)?;
    match kind {
        Kind::Authority => draft.append_extension(BasicConstraints::new().critical().ca().build()?)?,
        Kind::Host(host) | Kind::ExpiredHost(host) => {
            let mut names = SubjectAlternativeName::new();
            if *host == HIDDEN_NAME {
                names.dns(host)
            } else {
                names.ip(host)
            };
            draft.append_extension(names.build(&draft.x509v3_context(None, None))?)?;
        }
        Kind::User => {}
    }
    draft.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256())?;
    Ok(Holder { key, certificate: draft.build() })
}

impl Pki {
    fn make() -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("access-pki");
        let lock = fs::File::create(folder.with_extension("lock"))?;
        lock.lock()?;
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        let write = |name: &str, parts: &[&[u8]]| fs::write(folder.join(name), parts.concat());

        let root = issue("root", &Kind::Authority, None)?;
        let intermediate = issue("intermediate", &Kind::Authority, Some(&root))?;
        let stranger = issue("stranger", &Kind::Authority, None)?;
        let viewer = issue("viewer", &Kind::User, Some(&intermediate))?;
        let chain = intermediate.certificate.to_pem()?;
        for (name, holder) in [
            ("root", &root),
            ("intermediate", &intermediate),
            ("stranger", &stranger),
            ("viewer", &viewer),
            ("broker", &issue("broker", &Kind::Host("127.0.0.1"), Some(&intermediate))?),
            ("hidden", &issue("hidden", &Kind::Host(HIDDEN_NAME), Some(&intermediate))?),
            ("expired", &issue("expired", &Kind::ExpiredHost("127.0.0.1"), Some(&intermediate))?),
        ] {
            let (key, certificate) = (holder.key.private_key_to_pem_pkcs8()?, holder.certificate.to_pem()?);
            write(&format!("{name}.crt"), &[&certificate])?;
            write(&format!("{name}.key"), &[&key])?;
            write(&format!("{name}-chain.crt"), &[&certificate, &chain])?;
            write(&format!("{name}.pem"), &[&key, &certificate, &chain])?;
        }
        let locked = viewer.key.rsa()?.private_key_to_pem_passphrase(Cipher::aes_256_cbc(), KEY_PASSWORD.as_bytes())?;
        write("viewer-locked.key", &[&locked])?;
        let mut issuers = openssl::stack::Stack::new()?;
        issuers.push(intermediate.certificate)?;
        let mut store = Pkcs12::builder();
        store.name("viewer").pkey(&viewer.key).cert(&viewer.certificate).ca(issuers);
        write("openssl.p12", &[&store.build2(STORE_PASSWORD)?.to_der()?])?;

        let token_key = Rsa::generate(2048)?;
        let [n, e] = [token_key.n(), token_key.e()].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number.to_vec()));
        write("jwks.json", &[json!({"keys": [{"kty": "RSA", "kid": "k", "n": n, "e": e}]}).to_string().as_bytes()])?;

        let pki = Self { folder, token_key: PKey::from_rsa(token_key)?, _lock: lock };
        let import =
            format!("-importkeystore -srckeystore openssl.p12 -srcstorepass {STORE_PASSWORD} -srcalias viewer");
        pki.keytool(&format!("{import} -destkeystore viewer.jks -deststoretype JKS -destkeypass {KEY_PASSWORD}"));
        pki.keytool(&format!("{import} -destkeystore viewer.p12"));
        pki.keytool(&format!("{import} -destkeystore legacy.p12 -J-Dkeystore.pkcs12.legacy"));
        pki.keytool("-importcert -file root.crt -keystore trust.jks -storetype JKS");
        pki.keytool("-importcert -file root.crt -keystore trust.p12");
        Ok(pki)
    }

    fn keytool(&self, arguments: &str) {
        let mut keytool = Command::new("keytool");
        keytool.current_dir(&self.folder).args(arguments.split(' '));
        let output = Process::run(
            keytool.args(["-storepass", STORE_PASSWORD, "-noprompt", "-J-XX:TieredStopAtLevel=1"]),
            PATIENCE,
        );
        assert!(output.status.success(), "{output:?}");
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("one of the tests' PEM files")
    }

    /// The two properties that trust the brokers.
    pub fn trust(&self) -> String {
        format!("ssl.truststore.type=PEM\nssl.truststore.location={}\n", self.path("root.crt"))
    }

    /// A signed JWT for the viewer, which the broker takes if `audience` is `kafka`.
    pub fn token(&self, audience: &str, seconds: i64) -> String {
        let claims = json!({"sub": "viewer", "aud": audience, "iat": now(), "exp": now() + seconds, "scope": "lag"});
        let [head, claims] =
            [json!({"alg": "RS256", "kid": "k"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let mut signer = Signer::new(MessageDigest::sha256(), &self.token_key).expect("an RSA key");
        let signature = signer.sign_oneshot_to_vec(format!("{head}.{claims}").as_bytes()).expect("a signature");
        format!("{head}.{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
