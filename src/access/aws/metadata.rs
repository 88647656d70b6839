//! The credentials that AWS hands to a container or to an instance.

use std::time::Duration;

use anyhow::{Context, ensure};

use super::credentials::Credentials;
use crate::access::http::{self, Request};
use crate::access::{Environment, read_text};

const CONTAINER: &str = "http://169.254.170.2";
const INSTANCE: &str = "http://169.254.169.254";
/// Outside EC2 nothing answers, and the user should hear of that soon.
const INSTANCE_PATIENCE: Duration = Duration::from_secs(1);

/// `None` outside ECS and EKS.
pub fn container(environment: &Environment) -> anyhow::Result<Option<Credentials>> {
    let relative = environment.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| format!("{CONTAINER}{path}"));
    let Some(url) = relative.as_deref().or(environment.get("AWS_CONTAINER_CREDENTIALS_FULL_URI")) else {
        return Ok(None);
    };
    let fetch = || {
        ensure!(url.starts_with("https:") || http::is_local(url), "its address must be local, or use https");
        let token = match environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            Some(file) => Some(read_text(file.as_ref())?),
            None => environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Into::into),
        };
        let headers = token.iter().map(|token| ("Authorization", token.trim())).collect();
        Credentials::from_json(&Request { headers, ..Request::new("GET", url) }.send()?.success()?)
    };
    fetch().context("the container's credentials").map(Some)
}

/// By version 2 of the metadata service, which every instance has.
pub fn instance(environment: &Environment) -> anyhow::Result<Credentials> {
    let disabled = environment.get("AWS_EC2_METADATA_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
    ensure!(!disabled, "instance metadata is turned off");
    let origin = environment.get("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(INSTANCE).trim_end_matches('/');
    let call = |method, path: &str, header: (&str, &str)| {
        let url = format!("{origin}/latest/{path}");
        Request { headers: vec![header], timeout: INSTANCE_PATIENCE, ..Request::new(method, &url) }.send()?.success()
    };
    let fetch = || {
        let session = call("PUT", "api/token", ("X-aws-ec2-metadata-token-ttl-seconds", "60"))?;
        let get = |role: &str| {
            call("GET", &format!("meta-data/iam/security-credentials/{role}"), ("X-aws-ec2-metadata-token", &session))
        };
        Credentials::from_json(&get(get("").context("this instance has no role")?.trim())?)
    };
    fetch().context("instance metadata")
}
