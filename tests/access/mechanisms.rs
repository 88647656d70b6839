//! Each way of logging in with a password.

use rig::PASSWORD;

use crate::support::{Home, PKI, address, plain_login, works_for_kafka_and_lagtop};

fn scram(mechanism: &str) -> String {
    format!(
        "security.protocol=SASL_SSL\nsasl.mechanism={mechanism}\n{}\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
         username='viewer' password='{PASSWORD}';",
        PKI.trust()
    )
}

#[test]
fn plain_without_tls() {
    works_for_kafka_and_lagtop(
        "SASL",
        &format!("security.protocol=SASL_PLAINTEXT\n{}", plain_login("viewer", PASSWORD)),
    );
}

#[test]
fn plain_with_its_password_from_a_config_provider() {
    let home = Home::new();
    let secrets = home.write("secrets.properties", &format!("password={PASSWORD}"));
    let properties = format!(
        "security.protocol=SASL_SSL\n{}{}config.providers=file\n\
         config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider",
        PKI.trust(),
        plain_login("viewer", &format!("${{file:{secrets}:password}}")),
    );
    works_for_kafka_and_lagtop("SECURE", &properties);
}

#[test]
fn scram_sha_256() {
    works_for_kafka_and_lagtop("SECURE", &scram("SCRAM-SHA-256"));
}

#[test]
fn scram_sha_512() {
    works_for_kafka_and_lagtop("SECURE", &scram("SCRAM-SHA-512"));
}

#[test]
fn a_kcat_file() {
    let home = Home::new();
    let file = format!(
        "metadata.broker.list={}\nsecurity.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=viewer\n\
         sasl.password={PASSWORD}\nssl.ca.location={}\ntopic.auto.offset.reset=earliest\n",
        address("SECURE"),
        PKI.path("root.crt"),
    );
    home.expect_lag(&["--command-config", &home.write("kcat.conf", &file)]);
}

#[test]
fn a_jaas_file_named_in_kafka_opts() {
    let home = Home::new();
    let section =
        format!("KafkaClient {{\n a.PlainLoginModule required\n username=viewer\n password=\"{PASSWORD}\";\n}};");
    let options = format!("-Xmx1g -Djava.security.auth.login.config={}", home.write("jaas.conf", &section));
    let flags = ["-b", &address("SASL"), "-Xsecurity.protocol=SASL_PLAINTEXT", "-Xsasl.mechanism=PLAIN"];
    home.with("KAFKA_OPTS", &options).expect_lag(&flags);
}

#[test]
fn no_secret_reaches_even_the_fullest_log() {
    let home = Home::new();
    let identity = format!("\nssl.keystore.location={}\ndebug=all", PKI.path("viewer.pem"));
    let file = home.write("client.properties", &(scram("SCRAM-SHA-512") + &identity));
    home.expect_lag(&["-b", &address("SECURE"), "--command-config", &file, "--log", "log"]);

    let log = std::fs::read_to_string(home.path("log")).unwrap();
    assert!(log.contains("sasl.password") && log.contains("ssl.key.pem"), "the settings are dumped:\n{log}");
    assert!(!log.contains(PASSWORD) && !log.contains("PRIVATE KEY"), "{log}");
}
