//! OAUTHBEARER, against a broker that checks each token's signature, audience and expiry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lagtop::config::{Flags, Settings};
use lagtop::kafka::Handle;
use lagtop::observation::BrokerId;
use rig::{PATIENCE, Port, Terminal, until};
use serde_json::json;

use crate::support::{GROUP, Home, Mock, PKI, Seen, address, logins, tap, works_for_kafka_and_lagtop};

const OAUTH: &str = "org.apache.kafka.common.security.oauthbearer";
const BEARER: [&str; 2] = ["-Xsecurity.protocol=SASL_PLAINTEXT", "-Xsasl.mechanism=OAUTHBEARER"];

fn issue_for(seconds: i64) -> impl Fn(&Seen) -> (u16, String) {
    move |request| {
        if request.headers["authorization"] == format!("Basic {}", BASE64_STANDARD.encode("dashboard:hunter2")) {
            (200, json!({"access_token": PKI.token("kafka", seconds)}).to_string())
        } else {
            (401, json!({"error": "invalid_client", "error_description": "not hunter2"}).to_string())
        }
    }
}

/// As librdkafka spells them.
fn client_credentials(origin: &str, secret: &str) -> String {
    format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n\
         sasl.oauthbearer.method=oidc\nsasl.oauthbearer.token.endpoint.url={origin}/token\n\
         sasl.oauthbearer.client.id=dashboard\nsasl.oauthbearer.client.secret={secret}\n",
        address("TOKENS")
    )
}

#[test]
fn client_credentials_over_https_from_a_java_file() {
    let provider = Mock::https(issue_for(600));
    let properties = format!(
        "security.protocol=SASL_SSL\n{}sasl.mechanism=OAUTHBEARER\n\
         sasl.login.callback.handler.class={OAUTH}.OAuthBearerLoginCallbackHandler\n\
         sasl.oauthbearer.token.endpoint.url={}/token\n\
         sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required clientId='dashboard' clientSecret='hunter2' \\\n\
         scope='kafka:read' ssl.truststore.type='PEM' ssl.truststore.location='{}' extension_pool='blue';",
        PKI.trust(),
        provider.origin,
        PKI.path("root.crt"),
    );

    works_for_kafka_and_lagtop("SECURE", &properties);

    let ours = &provider.seen()[0];
    assert_eq!((&*ours.line, &*ours.body), ("POST /token", "grant_type=client_credentials&scope=kafka%3Aread"));
}

#[test]
fn client_credentials_in_strimzis_words() {
    let (provider, home) = (Mock::http(issue_for(600)), Home::new());
    let login = format!(
        "sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
         sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required oauth.client.id='dashboard' \
         oauth.client.secret='hunter2' oauth.audience='kafka' oauth.token.endpoint.uri='{}/token';",
        provider.origin
    );
    let file = home.write("client.properties", &login);

    home.expect_lag(&["-b", &address("TOKENS"), BEARER[0], BEARER[1], "--command-config", &file]);

    let bodies: Vec<_> = provider.seen().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, ["grant_type=client_credentials&audience=kafka"], "all of lagtop's clients share one token");
}

#[test]
fn a_token_command_with_extensions() {
    let (relay, mapping) = tap("TOKENS");
    let home = Home::new();
    home.write("token", &PKI.token("kafka", 600));
    let extensions = "-Xsasl.oauthbearer.extensions=logicalCluster=lkc-1,identityPoolId=pool-2";

    home.expect_lag(&["-b", &address("TOKENS"), BEARER[0], extensions, "--token-command", "cat ~/token", &mapping]);

    assert!(logins(&relay)[0].contains("\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01"));
}

#[test]
fn a_token_file() {
    let home = Home::new();
    let url = format!("-Xsasl.oauthbearer.token.endpoint.url=file://{}", home.write("token", &PKI.token("kafka", 600)));
    home.expect_lag(&["-b", &address("TOKENS"), BEARER[0], BEARER[1], &url]);
}

#[test]
fn tokens_are_renewed_long_after_the_first_has_expired() {
    let (provider, home) = (Mock::http(issue_for(12)), Home::new());
    let file = home.write("client.properties", &client_credentials(&provider.origin, "hunter2"));
    let settings = Settings::resolve_in(&Flags { command_config: Some(file), ..Flags::default() }, &home.environment());
    let handle = Handle::open(&settings.unwrap().connection.prepare().unwrap()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let read = || {
        runtime.block_on(handle.commits(BrokerId(1), &[GROUP.into()])).remove(0).map_err(|cause| format!("{cause:?}"))
    };
    handle.metadata(None, PATIENCE).unwrap();
    let before = read().unwrap();

    // Each is replaced halfway through its life, so by the fifth the first two are dead.
    until("the fifth token", PATIENCE, || {
        assert_eq!(read().as_ref(), Ok(&before));
        provider.seen().len() >= 5
    });

    assert_eq!(read(), Ok(before));
}

#[test]
fn a_token_that_cannot_be_had_says_why() {
    let (provider, untrusted, closed) = (Mock::http(issue_for(600)), Mock::https(issue_for(600)), Port::reserve());
    let home = Home::new();
    for (origin, secret, words) in [
        (provider.origin.clone(), "wrong", "answered invalid_client, with HTTP status 401"),
        (untrusted.origin.clone(), "hunter2", "certificate verify failed"),
        (format!("http://{}", closed.address()), "hunter2", "refused"),
    ] {
        let file = home.write("client.properties", &client_credentials(&origin, secret));
        home.expect_fault(
            &["--command-config", &file, "--timeout", "5m"],
            &["the token endpoint at 127.0.0.1:", words],
        );
    }
    assert!(untrusted.seen().is_empty());
}

#[test]
fn a_token_command_that_gives_no_good_token_says_why() {
    let home = Home::new();
    home.write("expired", &PKI.token("kafka", -5));
    home.write("foreign", &PKI.token("another service", 600));
    for (command, words) in [
        ("echo hunter2 >&2; exit 4", "exit status: 4"),
        ("echo log in first, hunter2", "not a token"),
        ("cat expired", "has expired"),
        ("cat foreign", "invalid_token"),
    ] {
        let flags = ["-b", &address("TOKENS"), BEARER[0], "--token-command", command, "--timeout", "5m"];
        home.expect_fault(&flags, &["the token command", words]);
    }
}

#[test]
fn the_dashboard_says_why_there_is_no_token_and_recovers_when_there_is_one() {
    let home = Home::new();
    let flags = ["-b", &address("TOKENS"), BEARER[0], "--token-command", "cat token", "--timeout", "5m"];

    let dashboard = Terminal::start(&home.command(&[], &flags), 200, 24);
    dashboard.wait_for("the cause", |screen| screen.contains("no valid token") && screen.contains("token command"));

    home.write("token", &PKI.token("kafka", 600));
    dashboard.wait_for("the group", |screen| screen.contains(GROUP));
}
