//! Amazon MSK's IAM authentication. The token is a presigned URL, which MSK takes over OAUTHBEARER.

mod credentials;
mod metadata;
mod profiles;
mod signature;
mod sts;

use std::time::{Duration, SystemTime};

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::reading::Reading;
use super::{Environment, Secret, Token};
use credentials::{Chain, Credentials};
use profiles::Profiles;
use sts::Role;

const LIFE: Duration = Duration::from_mins(15);

#[derive(Clone, Serialize, Deserialize)]
pub struct Iam {
    pub region: String,
    profile: Option<String>,
    /// A role to take on, and the keys to do that with if not the usual ones.
    role: Option<(Role, Option<Credentials>)>,
    sts_region: Option<String>,
}

impl Iam {
    /// From the JAAS options of AWS's Java library.
    pub fn read(options: &mut Reading, bootstrap: &[String]) -> anyhow::Result<Self> {
        options.accept(&["awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs", "awsAddDefaultProviders"]);
        let profile = options.text("awsProfileName")?;
        let mut role = None;
        if let Some(arn) = options.text("awsRoleArn")? {
            let (id, secret) = (options.text("awsRoleAccessKeyId")?, options.secret("awsRoleSecretAccessKey")?);
            let session_token = options.secret("awsRoleSessionToken")?;
            let keys = id.zip(secret).map(|(id, secret)| Credentials { id, secret, session_token, expires: None });
            let (session, external_id) = (options.text("awsRoleSessionName")?, options.text("awsRoleExternalId")?);
            role = Some((Role { arn, session, external_id }, keys));
        }
        let region = match bootstrap.iter().find_map(|address| region_in(address)) {
            Some(region) => region.to_owned(),
            None => configured_region(options.environment, profile.as_deref())?,
        };
        Ok(Self { region, profile, role, sts_region: options.text("awsStsRegion")? })
    }

    pub fn token(&self, environment: &Environment) -> anyhow::Result<Token> {
        let chain = Chain::new(environment, self.sts_region.as_ref().unwrap_or(&self.region))?;
        let credentials = match &self.role {
            None => chain.find(self.profile.as_deref())?,
            Some((role, Some(keys))) => chain.sts.assume(role, keys)?,
            Some((role, None)) => chain.sts.assume(role, &chain.find(self.profile.as_deref())?)?,
        };
        sign(&credentials, &self.region, SystemTime::now())
    }
}

fn sign(credentials: &Credentials, region: &str, now: SystemTime) -> anyhow::Result<Token> {
    let call = signature::Call {
        origin: &format!("https://kafka.{region}.amazonaws.com"),
        service: "kafka-cluster",
        region,
        parameters: &[("Action", "kafka-cluster:Connect")],
    };
    let url = format!("{}&User-Agent=lagtop", call.presign(credentials, now, LIFE)?);
    let expires = credentials.expires.map_or(now + LIFE, |expires| expires.min(now + LIFE));
    Ok(Token { value: Secret::new(BASE64_URL_SAFE_NO_PAD.encode(url)), subject: None, expires })
}

/// MSK's names end in `kafka.REGION.amazonaws.com` or `kafka-serverless.REGION.amazonaws.com`.
fn region_in(address: &str) -> Option<&str> {
    let (before, region) = address.split_once(".amazonaws.com")?.0.rsplit_once('.')?;
    matches!(before.rsplit_once('.')?.1, "kafka" | "kafka-serverless").then_some(region)
}

fn configured_region(environment: &Environment, profile: Option<&str>) -> anyhow::Result<String> {
    if let Some(region) = environment.get("AWS_REGION").or(environment.get("AWS_DEFAULT_REGION")) {
        return Ok(region.into());
    }
    let profiles = Profiles::load(environment)?;
    let region = profiles.get(profile.or(environment.get("AWS_PROFILE")).unwrap_or("default"), "region");
    Ok(region.context("the brokers' names do not tell their AWS region; set AWS_REGION")?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_in_the_brokers_name() {
        assert_eq!(region_in("b-1.orders.ab12cd.c3.kafka.eu-west-1.amazonaws.com:9098"), Some("eu-west-1"));
        assert_eq!(region_in("boot-x.c1.kafka-serverless.cn-north-1.amazonaws.com.cn:9098"), Some("cn-north-1"));
        assert_eq!(region_in("balancer.eu-west-1.elb.amazonaws.com:9098"), None);
    }

    /// The expected signature is botocore's, for the same made-up keys and time.
    #[test]
    fn signs_as_the_aws_sdk_does() {
        let credentials = Credentials {
            id: "DUMMYID".into(),
            secret: Secret::new("dummy/secret+key"),
            session_token: Some(Secret::new("dummy session/token+=")),
            expires: None,
        };
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let token = sign(&credentials, "eu-west-1", now).unwrap();
        assert_eq!(
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.value.expose()).unwrap()).unwrap(),
            "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&X-Amz-Algorithm=AWS4-HMAC-SHA256\
             &X-Amz-Credential=DUMMYID%2F20231114%2Feu-west-1%2Fkafka-cluster%2Faws4_request\
             &X-Amz-Date=20231114T221320Z&X-Amz-Expires=900&X-Amz-Security-Token=dummy%20session%2Ftoken%2B%3D\
             &X-Amz-SignedHeaders=host\
             &X-Amz-Signature=205ff8ae17575202d7c0ad1c7e92b53755ffe6892cbbc26b991a9549b0ae3960&User-Agent=lagtop"
        );
        assert_eq!(token.expires, now + LIFE);
    }
}
