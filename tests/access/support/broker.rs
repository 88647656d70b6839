//! One broker with a listener for each way in, and one group that lags.

use std::sync::{LazyLock, Mutex, PoisonError};

use rig::{Cluster, Listener, PASSWORD, PATIENCE, Process};

use super::{Home, PKI};

pub const GROUP: &str = "billing";
pub const LAG: u64 = 73;
/// No resolver knows it, and no test asks one.
pub const HIDDEN_NAME: &str = "kafka-1.internal.invalid";

const SECURITY: &str = "org.apache.kafka.common.security";
const ALLOWED_URLS: &str = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls";

pub static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let jwks = format!("file:{}", PKI.path("jwks.json"));
    let plain = format!(r#"{SECURITY}.plain.PlainLoginModule required user_viewer="{PASSWORD}";"#);
    let scram = format!("{SECURITY}.scram.ScramLoginModule required;");
    let mut plan = Cluster::builder()
        .acls(&["viewer", "tenant", "owner", "auditor", "newcomer"])
        .setting("super.users", "User:ANONYMOUS;User:viewer;User:CN=viewer,O=tests")
        .setting("ssl.keystore.type", "PEM")
        .setting("ssl.keystore.location", &PKI.path("broker.pem"))
        .setting("ssl.truststore.type", "PEM")
        .setting("ssl.truststore.location", &PKI.path("root.crt"))
        .listener(Listener::new("TLS", "SSL"))
        .listener(Listener::new("MUTUAL", "SSL"))
        .setting("listener.name.mutual.ssl.client.auth", "required")
        .listener(Listener::new("MISNAMED", "SSL"))
        .setting("listener.name.misnamed.ssl.keystore.location", &PKI.path("hidden.pem"))
        .listener(Listener::new("EXPIRED", "SSL"))
        .setting("listener.name.expired.ssl.keystore.location", &PKI.path("expired.pem"))
        .listener(Listener::new("HIDDEN", "SSL").advertising(HIDDEN_NAME))
        .setting("listener.name.hidden.ssl.keystore.location", &PKI.path("hidden.pem"))
        // It binds to 127.0.0.1 only.
        .listener(Listener::new("ASTRAY", "PLAINTEXT").advertising("127.0.0.2"))
        .listener(Listener::new("SECURE", "SASL_SSL"))
        .setting("listener.name.secure.sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER")
        .setting("listener.name.secure.plain.sasl.jaas.config", &plain)
        .listener(Listener::new("TOKENS", "SASL_PLAINTEXT"))
        .setting("listener.name.tokens.sasl.enabled.mechanisms", "OAUTHBEARER")
        .setting("sasl.oauthbearer.jwks.endpoint.url", &jwks)
        .setting("sasl.oauthbearer.expected.audience", "kafka")
        .setting("sasl.oauthbearer.clock.skew.seconds", "0")
        .setting("connections.max.reauth.ms", "3600000")
        .java_option(&format!("{ALLOWED_URLS}={jwks}"));
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        plan = plan
            .setting(&format!("listener.name.secure.{}.sasl.jaas.config", mechanism.to_lowercase()), &scram)
            .format_argument(&format!("--add-scram={mechanism}=[name=viewer,password={PASSWORD}]"));
    }
    for prefix in ["listener.name.secure.oauthbearer.sasl", "listener.name.tokens.oauthbearer.sasl"] {
        let (module, handler) = ("OAuthBearerLoginModule required;", "OAuthBearerValidatorCallbackHandler");
        plan = plan
            .setting(&format!("{prefix}.jaas.config"), &format!("{SECURITY}.oauthbearer.{module}"))
            .setting(&format!("{prefix}.server.callback.handler.class"), &format!("{SECURITY}.oauthbearer.{handler}"));
    }
    let kafka = plan.start();
    kafka.wire().create_topic("orders", 1);
    kafka.wire().produce("orders", [80]);
    kafka.wire().commit(GROUP, "orders", [7]);
    kafka
});

pub fn address(listener: &str) -> String {
    KAFKA.bootstrap_of(listener)
}

/// Gives one file to `kafka-consumer-groups.sh` and to lagtop, and expects the same lag from both.
#[track_caller]
pub fn works_for_kafka_and_lagtop(listener: &str, properties: &str) {
    // Side by side, the JVMs would starve the broker.
    static ONE_JVM: Mutex<()> = Mutex::new(());
    let home = Home::new();
    let file = home.write("client.properties", &format!("bootstrap.servers={}\n{properties}", address(listener)));
    home.expect_lag(&["--command-config", &file]);

    let endpoint = properties.lines().find_map(|line| line.strip_prefix("sasl.oauthbearer.token.endpoint.url="));
    let mut tool = KAFKA.tools().command("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand");
    tool.env("JDK_JAVA_OPTIONS", format!("{ALLOWED_URLS}={}", endpoint.unwrap_or_default()));
    tool.args(["--bootstrap-server", &address(listener), "--command-config", &file]);
    let _alone = ONE_JVM.lock().unwrap_or_else(PoisonError::into_inner);
    let output = Process::run(tool.args(["--timeout", "60000", "--describe", "--group", GROUP]), PATIENCE);
    let printed = String::from_utf8_lossy(&output.stdout);
    let row =
        printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).find(|row| row.first() == Some(&GROUP));
    assert_eq!(row.map(|row| row[5].parse()), Some(Ok(LAG)), "Kafka's own tool: {output:?}");
}
