//! Tokens for OAUTHBEARER, wherever they come from. All the handles of a process share one.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Environment, Secret, aws, command, oauth, read_text};

/// For a token that does not tell when it expires.
const ASSUMED_LIFE: Duration = Duration::from_mins(5);
const LONGEST_LIFE: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub struct Token {
    pub value: Secret,
    pub subject: Option<String>,
    pub expires: SystemTime,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Source {
    Endpoint(oauth::Client),
    Command(Secret),
    File(PathBuf),
    Fixed(Secret),
    Aws(aws::Iam),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bearer {
    source: Source,
    pub extensions: Vec<(String, String)>,
    /// The latest token, and when to replace it.
    #[serde(skip)]
    latest: Arc<Mutex<Option<(Token, SystemTime)>>>,
}

impl Bearer {
    pub(super) fn new(source: Source, extensions: Vec<(String, String)>) -> Self {
        Self { source, extensions, latest: Arc::default() }
    }

    /// Blocks while it fetches a new token, which it does halfway through the life of the last.
    pub fn token(&self, environment: &Environment) -> anyhow::Result<Token> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((token, _)) = latest.as_ref().filter(|(_, due)| SystemTime::now() < *due) {
            return Ok(token.clone());
        }
        let token = self.fetch(environment).with_context(|| self.source())?;
        let now = SystemTime::now();
        let life = token.expires.duration_since(now).ok();
        let life =
            life.with_context(|| format!("{} gave a token that has expired, by this host's clock", self.source()))?;
        *latest = Some((token.clone(), now + life / 2));
        Ok(token)
    }

    fn fetch(&self, environment: &Environment) -> anyhow::Result<Token> {
        match &self.source {
            Source::Endpoint(client) => client.fetch(),
            Source::Command(line) => Token::parse(&command::unattended(line.expose())?),
            Source::File(path) => Token::parse(&read_text(path)?),
            Source::Fixed(token) => Token::parse(token.expose()),
            Source::Aws(iam) => iam.token(environment),
        }
    }

    pub fn source(&self) -> String {
        match &self.source {
            Source::Endpoint(client) => format!("the token endpoint at {}", client.host()),
            Source::Command(_) => "the token command".into(),
            Source::File(path) => format!("the token file {}", path.display()),
            Source::Fixed(_) => "oauth.access.token".into(),
            Source::Aws(iam) => format!("AWS IAM in {}", iam.region),
        }
    }

    pub fn is_aws(&self) -> bool {
        matches!(self.source, Source::Aws(_))
    }
}

impl Token {
    /// A bare token, or JSON as token endpoints and the clouds' command-line tools print it.
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        let json: Json = serde_json::from_str(text).unwrap_or_default();
        let value = if json.is_object() {
            let field = ["access_token", "accessToken", "token"].into_iter().find_map(|name| json[name].as_str());
            field.context("its JSON has no access_token, accessToken or token")?
        } else {
            json.as_str().unwrap_or(text.trim())
        };
        let sound = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(sound, "that is not a token; it must be one word, or JSON with an access_token");

        let claims = value.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let claims: Json = claims.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let seconds = |number: &Json| {
            let number = number.as_f64().or_else(|| number.as_str()?.parse().ok())?;
            Duration::try_from_secs_f64(number).ok()
        };
        let now = SystemTime::now();
        let expires = seconds(&claims["exp"]).and_then(|since| UNIX_EPOCH.checked_add(since));
        let expires = expires.or_else(|| now.checked_add(seconds(&json["expires_in"])?)).unwrap_or(now + ASSUMED_LIFE);
        Ok(Self {
            value: Secret::new(value),
            subject: claims["sub"].as_str().map(Into::into),
            expires: expires.min(now + LONGEST_LIFE),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jwt(claims: &str) -> String {
        format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    #[test]
    fn a_jwt_tells_its_own_expiry_and_subject() {
        let jwt = jwt(r#"{"sub":"ana","exp":1000}"#);
        for text in [format!("{jwt}\n"), format!("\"{jwt}\""), format!(r#"{{"accessToken":"{jwt}","expires_in":9}}"#)] {
            let token = Token::parse(&text).unwrap();
            assert_eq!((token.value.expose(), token.subject.as_deref()), (jwt.as_str(), Some("ana")));
            assert_eq!(token.expires, UNIX_EPOCH + Duration::from_secs(1000));
        }
    }

    #[test]
    fn an_opaque_token_lives_as_long_as_its_answer_says() {
        let before = SystemTime::now();
        let token = Token::parse(r#"{"access_token":"opaque","expires_in":"3600"}"#).unwrap();
        assert!((before..=SystemTime::now()).contains(&(token.expires - Duration::from_hours(1))));
    }

    #[test]
    fn no_expiry_overflows_and_no_error_quotes_the_text() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let number = format!("{}e{}", random.i64(..), random.i32(-30..30));
            for text in [jwt(&format!(r#"{{"exp":{number}}}"#)), format!(r#"{{"token":"t","expires_in":{number}}}"#)] {
                assert!(Token::parse(&text).unwrap().expires <= SystemTime::now() + LONGEST_LIFE);
            }
            let error = Token::parse(&format!("Your token: {number}")).err().unwrap();
            assert!(!format!("{error:#}").contains(&number));
        }
    }
}
