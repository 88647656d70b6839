//! Finds AWS credentials where the AWS tools look for them.

use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::metadata;
use super::profiles::Profiles;
use super::sts::{Role, Sts};
use crate::access::{Environment, Secret, command};

/// More roles than this, each reached through the next, is a circle.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub id: String,
    pub secret: Secret,
    pub session_token: Option<Secret>,
    pub expires: Option<SystemTime>,
}

impl Credentials {
    /// From the fields that every AWS source uses, in JSON or in XML.
    pub fn from_fields<'a>(field: impl Fn(&str) -> Option<&'a str>) -> anyhow::Result<Self> {
        let expires = field("Expiration").map(|time| time.parse::<jiff::Timestamp>()?.try_into()).transpose();
        Ok(Self {
            id: field("AccessKeyId").context("the answer has no AccessKeyId")?.into(),
            secret: Secret::new(field("SecretAccessKey").context("the answer has no SecretAccessKey")?),
            session_token: field("SessionToken").or(field("Token")).map(Secret::new),
            expires: expires.ok().context("the answer's Expiration is not a time")?,
        })
    }

    pub fn from_json(text: &str) -> anyhow::Result<Self> {
        let json: serde_json::Value = serde_json::from_str(text).ok().context("the answer is not JSON")?;
        Self::from_fields(|name| json[name].as_str())
    }

    /// From the names that variables have in upper case, and profiles in lower.
    fn from_keys<'a>(key: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        Some(Self {
            id: key("aws_access_key_id")?.into(),
            secret: Secret::new(key("aws_secret_access_key")?),
            session_token: key("aws_session_token").map(Secret::new),
            expires: None,
        })
    }
}

pub struct Chain<'a> {
    environment: &'a Environment,
    profiles: Profiles,
    pub sts: Sts,
}

impl<'a> Chain<'a> {
    pub fn new(environment: &'a Environment, region: &str) -> anyhow::Result<Self> {
        Ok(Self { environment, profiles: Profiles::load(environment)?, sts: Sts::new(environment, region) })
    }

    /// A profile that was asked for is never passed over for another identity.
    pub fn find(&self, profile: Option<&str>) -> anyhow::Result<Credentials> {
        let variable = |name| self.environment.get(name);
        if let Some(name) = profile {
            return self.named_profile(name, 0);
        }
        if let Some(credentials) = self.variables() {
            return Ok(credentials);
        }
        if let Some(name) = variable("AWS_PROFILE") {
            return self.named_profile(name, 0);
        }
        if let (Some(file), Some(arn)) = (variable("AWS_WEB_IDENTITY_TOKEN_FILE"), variable("AWS_ROLE_ARN")) {
            let session = variable("AWS_ROLE_SESSION_NAME").map(Into::into);
            let role = Role { arn: arn.into(), session, external_id: None };
            return self.sts.assume_with_web_identity(&role, &self.environment.path(file, None));
        }
        if let Some(credentials) = self.profile("default", 0).context("the default AWS profile")? {
            return Ok(credentials);
        }
        if let Some(credentials) = metadata::container(self.environment)? {
            return Ok(credentials);
        }
        metadata::instance(self.environment)
            .context("no AWS credentials in the environment, a profile or a container; set AWS_PROFILE")
    }

    fn variables(&self) -> Option<Credentials> {
        Credentials::from_keys(|key| self.environment.get(&key.to_uppercase()))
    }

    fn named_profile(&self, name: &str, depth: usize) -> anyhow::Result<Credentials> {
        ensure!(self.profiles.has(name), "there is no AWS profile {name}");
        ensure!(depth < LONGEST_CHAIN, "source_profile leads in a circle");
        let found = self.profile(name, depth).and_then(|found| found.context("it has no credentials"));
        found.with_context(|| format!("AWS profile {name}"))
    }

    fn profile(&self, name: &str, depth: usize) -> anyhow::Result<Option<Credentials>> {
        let key = |key: &str| self.profiles.get(name, key);
        let own_keys = Credentials::from_keys(key);
        let by_hand = "make a profile with credential_process = aws configure export-credentials --profile";
        if let Some(arn) = key("role_arn").filter(|_| depth == 0 || own_keys.is_none()) {
            ensure!(key("mfa_serial").is_none(), "lagtop cannot ask for an MFA code; {by_hand} {name}");
            let (session, external_id) = (key("role_session_name").map(Into::into), key("external_id").map(Into::into));
            let role = Role { arn: arn.into(), session, external_id };
            if let Some(file) = key("web_identity_token_file") {
                return self.sts.assume_with_web_identity(&role, &self.environment.path(file, None)).map(Some);
            }
            let source = match (key("source_profile"), key("credential_source")) {
                (Some(source), _) => Some(self.named_profile(source, depth + 1)?),
                (_, Some("Environment")) => self.variables(),
                (_, Some("EcsContainer")) => metadata::container(self.environment)?,
                (_, Some("Ec2InstanceMetadata")) => Some(metadata::instance(self.environment)?),
                _ => bail!("role_arn needs a source_profile or a credential_source"),
            };
            return self.sts.assume(&role, &source.context("its credential_source has no credentials")?).map(Some);
        }
        let line = match key("credential_process") {
            _ if own_keys.is_some() => return Ok(own_keys),
            Some(line) => line.to_owned(),
            // Only the AWS CLI can renew a single sign-on session.
            None if ["sso_session", "sso_start_url", "login_session"].into_iter().any(|sign| key(sign).is_some()) => {
                format!("aws configure export-credentials --profile {}", crate::text::shell_word(name))
            }
            None => return Ok(None),
        };
        let what = if key("credential_process").is_some() { "credential_process" } else { &line };
        command::unattended(&line).and_then(|json| Credentials::from_json(&json)).context(what.to_owned()).map(Some)
    }
}
