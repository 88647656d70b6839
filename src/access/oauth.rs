//! OAuth's client-credentials grant, in the spellings of Kafka, librdkafka and Strimzi.

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::http::{self, Request};
use super::reading::Reading;
use super::tls::{Anchors, Trust};
use super::token::Source;
use super::{Properties, Secret, Token, Value};

const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    url: Secret,
    id: String,
    secret: Secret,
    /// Whether the id and the secret are percent-encoded in the header, as RFC 6749 asks and Kafka by default does not.
    encodes: bool,
    scope: Option<String>,
    audience: Option<String>,
    /// Each is DER.
    roots: Vec<Vec<u8>>,
}

pub fn source(reading: &mut Reading, options: &mut Reading) -> anyhow::Result<Source> {
    reading.choice("sasl.oauthbearer.method", &["oidc", "default"])?;
    reading.choice("sasl.oauthbearer.grant.type", &["client_credentials"])?;
    if let Some(token) = options.secret("oauth.access.token")? {
        return Ok(Source::Fixed(token));
    }
    let Some(url) = reading.text(ENDPOINT)?.or(options.text("oauth.token.endpoint.uri")?) else {
        bail!("OAUTHBEARER needs tokens from somewhere; set {ENDPOINT}, or pass --token-command");
    };
    if let Some(path) = url.strip_prefix("file:") {
        let path = percent_encoding::percent_decode_str(path.strip_prefix("//").unwrap_or(path)).decode_utf8_lossy();
        return Ok(Source::File(reading.environment.path(&path, None)));
    }
    http::authority(&url).with_context(|| reading.place(ENDPOINT))?;
    let mut field = |key: &str, names: &[&str]| anyhow::Ok(reading.text(key)?.or(options.any(names)?));
    let id = field("sasl.oauthbearer.client.id", &["clientId", "oauth.client.id"])?;
    let secret = field("sasl.oauthbearer.client.secret", &["clientSecret", "oauth.client.secret"])?;
    let scope = field("sasl.oauthbearer.scope", &["scope", "oauth.scope"])?;
    let missing = "the token endpoint needs clientId and clientSecret in sasl.jaas.config, \
                   or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret";
    Ok(Source::Endpoint(Client {
        url: Secret::new(url),
        id: id.context(missing)?,
        secret: Secret::new(secret.context(missing)?),
        encodes: reading.choice("sasl.oauthbearer.header.urlencode", &["true", "false"])? == Some("true"),
        scope,
        audience: options.text("oauth.audience")?,
        roots: roots(reading, options)?,
    }))
}

/// The endpoint has CAs of its own, apart from the brokers'.
fn roots(reading: &mut Reading, options: &mut Reading) -> anyhow::Result<Vec<Vec<u8>>> {
    let mut own = Properties::default();
    for part in ["location", "certificates", "password", "type"] {
        let key = format!("ssl.truststore.{part}");
        if let Some(value) = options.any(&[&key, &format!("oauth.{key}")])? {
            own.set(&key, Value::Text(value), "in sasl.jaas.config".into(), None);
        }
    }
    if let Some(path) = reading.path("https.ca.location")?.filter(|path| !path.ends_with("probe")) {
        own.set("ssl.ca.location", Value::Text(path.display().to_string()), "https.ca.location".into(), None);
    }
    if let Some(pem) = reading.text("https.ca.pem")? {
        own.set("ssl.ca.pem", Value::Text(pem), "https.ca.pem".into(), None);
    }
    match Trust::read(&mut Reading::new(&own, reading.environment))?.map(|trust| trust.anchors) {
        Some(Anchors::Location(_)) => bail!("the token endpoint's CAs must be in a file, not in a folder"),
        Some(Anchors::Certificates(roots)) => Ok(roots),
        None => Ok(Vec::new()),
    }
}

pub fn extensions(reading: &mut Reading, options: &mut Reading) -> anyhow::Result<Vec<(String, String)>> {
    let mut extensions = Vec::new();
    for option in options.left() {
        if let Some(name) = option.strip_prefix("extension_").or(option.strip_prefix("oauth.sasl.extension.")) {
            extensions.push((name.to_owned(), options.text(option)?.unwrap_or_default()));
        }
    }
    for pair in reading.text(EXTENSIONS)?.iter().flat_map(|list| list.split(',')) {
        let (name, value) = pair.split_once('=').ok_or_else(|| reading.refuse(EXTENSIONS, "write NAME=VALUE,..."))?;
        extensions.retain(|(earlier, _)| earlier != name.trim());
        extensions.push((name.trim().into(), value.trim().into()));
    }
    for (name, value) in &extensions {
        let sound = !name.is_empty() && name != "auth" && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        ensure!(sound, "a SASL extension's name must be letters only, and not `auth`");
        ensure!(value.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "the SASL extension {name} must be ASCII");
    }
    Ok(extensions)
}

impl Client {
    pub fn host(&self) -> String {
        http::authority(self.url.expose()).unwrap_or_default()
    }

    pub fn fetch(&self) -> anyhow::Result<Token> {
        let part = |text: &str| if self.encodes { http::encode(text) } else { text.to_owned() };
        let login = BASE64_STANDARD.encode(format!("{}:{}", part(&self.id), part(self.secret.expose())));
        let login = format!("Basic {login}");
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        form.extend(self.audience.as_deref().map(|audience| ("audience", audience)));
        let form = http::form(&form);
        let request = Request {
            headers: vec![("Authorization", &login), ("Accept", "application/json")],
            form: Some(&form),
            roots: &self.roots,
            ..Request::new("POST", self.url.expose())
        };
        let reply = request.send()?;
        // The standard's code is safe to show. The description beside it may quote the request.
        let json: serde_json::Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let is_code =
            |code: &&str| code.len() <= 40 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        if let Some(code) = json["error"].as_str().filter(is_code) {
            bail!("{} answered {code}, with HTTP status {}", reply.host, reply.status);
        }
        let body = reply.success()?;
        ensure!(json.is_object(), "its answer is not JSON; check the endpoint's path");
        Token::parse(&body)
    }
}
