//! Which SASL mechanism, and its credentials.

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::reading::Reading;
use super::token::Source;
use super::{Bearer, Native, Secret, aws, jaas, kerberos, oauth};

const MECHANISMS: &[&str] = &["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"];
const MODULES: &[&str] =
    &["", "PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule", "IAMLoginModule", "Krb5LoginModule"];
const CLASS_KEYS: &[&str] = &[
    "sasl.login.callback.handler.class",
    "sasl.client.callback.handler.class",
    "sasl.oauthbearer.jwt.retriever.class",
];
const AWS_CLASSES: &[&str] = &["IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"];
/// Java classes whose work lagtop does itself.
const OAUTH_CLASSES: &[&str] = &[
    "OAuthBearerLoginCallbackHandler",
    "JaasClientOauthLoginCallbackHandler",
    "DefaultJwtRetriever",
    "ClientCredentialsJwtRetriever",
    "FileJwtRetriever",
];

#[derive(Clone, Serialize, Deserialize)]
pub enum Sasl {
    Password { mechanism: String, user: String, password: Secret },
    Bearer(Box<Bearer>),
    Kerberos(Native),
}

impl Sasl {
    pub(super) fn read(reading: &mut Reading, bootstrap: &[String], command: Option<&str>) -> anyhow::Result<Self> {
        let mechanism = reading.choice("sasl.mechanism", MECHANISMS)?;
        if let Some(line) = command {
            if mechanism.is_some_and(|mechanism| mechanism != "OAUTHBEARER") {
                bail!(reading.refuse("sasl.mechanism", "a token command needs OAUTHBEARER"));
            }
            // The command stands in for whatever Java code the file names.
            let login = jaas::login(reading)?;
            let extensions = oauth::extensions(reading, &mut Reading::new(&login.options, reading.environment))?;
            return Ok(Self::Bearer(Bearer::new(Source::Command(Secret::new(line)), extensions).into()));
        }
        let login = jaas::login(reading)?;
        if !MODULES.contains(&login.module.as_str()) {
            bail!(reading.refuse(jaas::KEY, "its login module is Java code, which lagtop cannot run"));
        }
        let options = &mut Reading::new(&login.options, reading.environment);
        let on_aws = names_aws(reading)? || login.module == "IAMLoginModule";
        let sasl = match mechanism {
            Some(name @ ("AWS_MSK_IAM" | "OAUTHBEARER")) if on_aws || name == "AWS_MSK_IAM" => {
                Self::Bearer(Bearer::new(Source::Aws(aws::Iam::read(options, bootstrap)?), Vec::new()).into())
            }
            Some("OAUTHBEARER") => {
                Self::Bearer(Bearer::new(oauth::source(reading, options)?, oauth::extensions(reading, options)?).into())
            }
            Some("GSSAPI") => Self::Kerberos(kerberos::properties(reading, options)?),
            // Kerberos is the default of both Java and librdkafka.
            None if login.module == "Krb5LoginModule" || reading.latest(kerberos::SIGNS).is_some() => {
                Self::Kerberos(kerberos::properties(reading, options)?)
            }
            None => bail!("sasl.mechanism is not set; write {}", MECHANISMS.join(" or ")),
            Some(mechanism) => password(mechanism, reading, options)?,
        };
        options.accept(&["serviceName", "debug"]);
        match options.left().first() {
            Some(option) => Err(options.refuse(option, "lagtop cannot honour this option with this mechanism")),
            None => Ok(sasl),
        }
    }

    pub(super) fn properties(&self) -> Native {
        let pair = |key: &str, value: &str| (key.to_owned(), value.to_owned());
        match self {
            Self::Password { mechanism, user, password } => vec![
                pair("sasl.mechanism", mechanism),
                pair("sasl.username", user),
                pair("sasl.password", password.expose()),
            ],
            Self::Bearer(_) => vec![pair("sasl.mechanism", "OAUTHBEARER")],
            Self::Kerberos(properties) => [&[pair("sasl.mechanism", "GSSAPI")], &properties[..]].concat(),
        }
    }
}

/// Refuses the classes that lagtop cannot stand in for.
fn names_aws(reading: &mut Reading) -> anyhow::Result<bool> {
    let mut aws = false;
    for key in CLASS_KEYS {
        let Some(class) = reading.text(key)? else { continue };
        let name = class.rsplit('.').next().unwrap_or_default();
        aws |= AWS_CLASSES.contains(&name);
        if !AWS_CLASSES.contains(&name) && !OAUTH_CLASSES.contains(&name) {
            bail!(reading.refuse(key, "it is Java code, which lagtop cannot run; for a token, use --token-command"));
        }
    }
    Ok(aws)
}

fn password(mechanism: &str, reading: &mut Reading, options: &mut Reading) -> anyhow::Result<Sasl> {
    let mut field = |key: &'static str, option: &str| {
        let in_jaas = options.text(option)?;
        let own =
            if in_jaas.is_none() || reading.latest(&[key, jaas::KEY]) == Some(key) { reading.text(key)? } else { None };
        own.or(in_jaas).with_context(|| format!("{mechanism} needs a {option}; give it in {} or {key}", jaas::KEY))
    };
    let user = field("sasl.username", "username")?;
    Ok(Sasl::Password { mechanism: mechanism.into(), user, password: Secret::new(field("sasl.password", "password")?) })
}
