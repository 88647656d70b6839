//! MSK IAM, with made-up credentials and mocks of AWS on loopback. Nothing here can reach the real services.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lagtop::config::{Flags, Settings};

use crate::support::{Home, Mock, Seen, address, logins, tap};

const ROLE: &str = "arn:aws:iam::000000000000:role/viewer";

fn properties(options: &str) -> String {
    format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM\n\
         sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required {options};\n\
         sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
    )
}

fn json_credentials(id: &str) -> String {
    format!(r#"{{"AccessKeyId":"{id}","SecretAccessKey":"hunter2","Token":"t","Expiration":"2200-01-01T00:00:00Z"}}"#)
}

fn aws(request: &Seen) -> (u16, String) {
    let header = |name: &str| request.headers.get(name).map(String::as_str);
    let all = format!("{} {}", request.line, request.body);
    match request.line.as_str() {
        "PUT /latest/api/token" => (200, "session".into()),
        line if line.starts_with("GET /latest/") && header("x-aws-ec2-metadata-token") != Some("session") => {
            (401, String::new())
        }
        "GET /latest/meta-data/iam/security-credentials/" => (200, "node\n".into()),
        "GET /latest/meta-data/iam/security-credentials/node" => (200, json_credentials("INSTANCE")),
        "GET /pod" if header("authorization") == Some("pod-token") => (200, json_credentials("CONTAINER")),
        _ if all.contains("role%2Fviewer") => {
            let fields = "<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>\
                          <SessionToken>t</SessionToken><Expiration>2200-01-01T00:00:00Z</Expiration>";
            (200, format!("<Response><Credentials>{fields}</Credentials></Response>"))
        }
        _ => (403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>".into()),
    }
}

/// A home in which every AWS address is the mock's.
fn home() -> (Home, Mock) {
    let mock = Mock::http(aws);
    let home = Home::new().with("AWS_REGION", "eu-west-1").with("AWS_ENDPOINT_URL_STS", &mock.origin);
    (home.with("AWS_EC2_METADATA_SERVICE_ENDPOINT", &mock.origin), mock)
}

fn with_keys(home: Home) -> Home {
    home.with("AWS_ACCESS_KEY_ID", "VARIABLES").with("AWS_SECRET_ACCESS_KEY", "hunter2")
}

fn key_id(token: &str) -> String {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).expect("base64")).expect("a URL");
    assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"), "{url}");
    url.split("X-Amz-Credential=").nth(1).and_then(|rest| rest.split("%2F").next()).expect("a key id").into()
}

/// The id of the key that signs the token. No broker is dialled.
fn signer(home: &Home, options: &str) -> Result<String, String> {
    let flags =
        Flags { command_config: Some(home.write("client.properties", &properties(options))), ..Flags::default() };
    let environment = home.environment();
    let connection = Settings::resolve_in(&flags, &environment).and_then(|settings| settings.connection.prepare());
    let token = connection.and_then(|connection| connection.bearer().expect("it uses tokens").token(&environment));
    token.map(|token| key_id(token.value.expose())).map_err(|error| format!("{error:#}"))
}

#[test]
fn the_signed_token_is_what_a_broker_is_sent() {
    let ((home, _aws), (relay, mapping)) = (home(), tap("TOKENS"));
    let file = home.write("client.properties", &properties(""));

    // Plain Kafka cannot know what to make of it.
    let run = with_keys(home).report(&["-b", &address("TOKENS"), "--command-config", &file, &mapping]);

    run.expect(1, &["invalid_token", "AWS IAM in eu-west-1"]);
    let login = &logins(&relay)[0];
    assert_eq!(key_id(login.split("Bearer ").nth(1).unwrap().split('\x01').next().unwrap()), "VARIABLES");
}

#[test]
fn variables_come_before_profiles_unless_the_file_names_one() {
    let (home, aws) = home();
    let keys = |name: &str| {
        format!("[{name}]\naws_access_key_id = {}\naws_secret_access_key = hunter2\n", name.to_uppercase())
    };
    home.write(".aws/credentials", &(keys("default") + &keys("team")));
    assert_eq!(signer(&home, "").as_deref(), Ok("DEFAULT"));
    let home = home.with("AWS_PROFILE", "team");
    assert_eq!(signer(&home, "").as_deref(), Ok("TEAM"));
    let home = with_keys(home);
    assert_eq!(signer(&home, "").as_deref(), Ok("VARIABLES"));
    assert_eq!(signer(&home, "awsProfileName='team'").as_deref(), Ok("TEAM"));
    assert!(signer(&home, "awsProfileName='gone'").unwrap_err().contains("there is no AWS profile gone"));
    assert!(aws.seen().is_empty());
}

#[test]
fn a_role_reached_through_a_credential_process() {
    let (home, aws) = home();
    let output = home.write("credentials.json", &json_credentials("PROCESS"));
    let profiles = format!(
        "[profile vault]\ncredential_process = cat {output}\n\
         [profile team]\nrole_arn = {ROLE}\nsource_profile = vault\nexternal_id = x1\n\
         [profile circle]\nrole_arn = {ROLE}\nsource_profile = circle\n"
    );
    home.write(".aws/config", &profiles);

    assert_eq!(signer(&home, "awsProfileName=vault").as_deref(), Ok("PROCESS"));
    assert_eq!(signer(&home, "awsProfileName=team").as_deref(), Ok("ROLE"));
    assert!(signer(&home, "awsProfileName=circle").unwrap_err().contains("in a circle"));
    let call = &aws.seen()[0].line;
    assert!(call.contains("Action=AssumeRole&ExternalId=x1&") && call.contains("X-Amz-Credential=PROCESS"), "{call}");
}

#[test]
fn a_role_named_in_the_file() {
    let (home, _aws) = home();
    let home = with_keys(home);
    assert_eq!(signer(&home, &format!("awsRoleArn='{ROLE}' awsRoleSessionName='me'")).as_deref(), Ok("ROLE"));
    let refusal = signer(&home, "awsRoleArn='arn:other'").unwrap_err();
    assert!(refusal.contains("cannot assume arn:other") && refusal.ends_with("answered AccessDenied"), "{refusal}");
}

#[test]
fn a_web_identity() {
    let (home, aws) = home();
    let token = home.write("token", "service-account\n");
    let home = home.with("AWS_WEB_IDENTITY_TOKEN_FILE", &token).with("AWS_ROLE_ARN", ROLE);

    assert_eq!(signer(&home, "").as_deref(), Ok("ROLE"));
    assert!(aws.seen()[0].body.ends_with("&WebIdentityToken=service-account"));
}

#[test]
fn a_container() {
    let (home, aws) = home();
    let token = home.write("token", "pod-token\n");
    let home = home.with("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{}/pod", aws.origin));

    assert_eq!(signer(&home.with("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token), "").as_deref(), Ok("CONTAINER"));
}

#[test]
fn an_instance_unless_its_metadata_is_turned_off() {
    let (home, aws) = home();
    assert!(signer(&home, "").unwrap_err().contains("no AWS credentials"));
    assert!(aws.seen().is_empty());

    assert_eq!(signer(&home.with("AWS_EC2_METADATA_DISABLED", "false"), "").as_deref(), Ok("INSTANCE"));
}
