//! Taking on an IAM role.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::credentials::Credentials;
use super::signature::Call;
use crate::access::http::{self, Request};
use crate::access::{Environment, read_text};

#[derive(Clone, Serialize, Deserialize)]
pub struct Role {
    pub arn: String,
    pub session: Option<String>,
    pub external_id: Option<String>,
}

impl Role {
    fn parameters(&self, action: &'static str) -> Vec<(&str, &str)> {
        // MSK refuses to reauthenticate a connection under another session name, so it never varies.
        let session = self.session.as_deref().unwrap_or("lagtop");
        vec![("Action", action), ("Version", "2011-06-15"), ("RoleArn", &self.arn), ("RoleSessionName", session)]
    }

    fn credentials(&self, request: &Request) -> anyhow::Result<Credentials> {
        let fetch = || {
            let reply = request.send()?;
            if let Some(code) = element(&reply.body, "Code") {
                bail!("{} answered {code}", reply.host);
            }
            let xml = reply.success()?;
            Credentials::from_fields(|name| element(&xml, name))
        };
        fetch().with_context(|| format!("cannot assume {}", self.arn))
    }
}

pub struct Sts {
    origin: String,
    region: String,
}

impl Sts {
    pub fn new(environment: &Environment, region: &str) -> Self {
        let origin = match environment.get("AWS_ENDPOINT_URL_STS").or(environment.get("AWS_ENDPOINT_URL")) {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if region.starts_with("cn-") => format!("https://sts.{region}.amazonaws.com.cn"),
            None => format!("https://sts.{region}.amazonaws.com"),
        };
        Self { origin, region: region.into() }
    }

    pub fn assume(&self, role: &Role, credentials: &Credentials) -> anyhow::Result<Credentials> {
        let mut parameters = role.parameters("AssumeRole");
        parameters.extend(role.external_id.as_deref().map(|id| ("ExternalId", id)));
        let call = Call { origin: &self.origin, service: "sts", region: &self.region, parameters: &parameters };
        role.credentials(&Request::new("GET", &call.presign(credentials, SystemTime::now(), Duration::from_mins(1))?))
    }

    pub fn assume_with_web_identity(&self, role: &Role, token_file: &Path) -> anyhow::Result<Credentials> {
        let token = read_text(token_file)?;
        let mut parameters = role.parameters("AssumeRoleWithWebIdentity");
        parameters.push(("WebIdentityToken", token.trim()));
        role.credentials(&Request { form: Some(&http::form(&parameters)), ..Request::new("POST", &self.origin) })
    }
}

/// The fields that are read are unique in an answer, and hold nothing that XML escapes.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim())
}
