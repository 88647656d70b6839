//! AWS Signature Version 4, for GET requests that carry it in their query.

use std::time::{Duration, SystemTime};

use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;

use super::credentials::Credentials;
use crate::access::http;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub struct Call<'a> {
    /// The scheme and the host.
    pub origin: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub parameters: &'a [(&'a str, &'a str)],
}

impl Call<'_> {
    pub fn presign(&self, credentials: &Credentials, now: SystemTime, life: Duration) -> anyhow::Result<String> {
        let time = jiff::Timestamp::try_from(now)?.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope_parts = [&time[..8], self.region, self.service, "aws4_request"];
        let scope = scope_parts.join("/");
        let (credential, life) = (format!("{}/{scope}", credentials.id), life.as_secs().to_string());

        let mut query = self.parameters.to_vec();
        query.extend([
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-Credential", &credential),
            ("X-Amz-Date", &time),
            ("X-Amz-Expires", &life),
            ("X-Amz-SignedHeaders", "host"),
        ]);
        query.extend(credentials.session_token.as_ref().map(|token| ("X-Amz-Security-Token", token.expose())));
        query.sort_unstable();
        let query = http::form(&query);

        let request = format!("GET\n/\n{query}\nhost:{}\n\nhost\n{}", http::authority(self.origin)?, hex(&sha256(b"")));
        let statement = format!("{ALGORITHM}\n{time}\n{scope}\n{}", hex(&sha256(request.as_bytes())));
        let first_key = format!("AWS4{}", credentials.secret.expose()).into_bytes();
        let signature =
            scope_parts.into_iter().chain([statement.as_str()]).try_fold(first_key, |key, text| hmac(&key, text))?;
        Ok(format!("{}/?{query}&X-Amz-Signature={}", self.origin, hex(&signature)))
    }
}

fn hmac(key: &[u8], text: &str) -> anyhow::Result<Vec<u8>> {
    let key = PKey::hmac(key)?;
    Ok(Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(text.as_bytes())?)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}
