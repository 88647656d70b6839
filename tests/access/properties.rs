//! What becomes of each kind of client property. Nothing here dials anything.

use lagtop::access::Connection;
use lagtop::config::{Flags, Settings};

use crate::support::{Home, address, plain_login};

fn prepare(properties: &str, extra: &[&str]) -> Result<Connection, String> {
    let home = Home::new().with("KAFKA_PASSWORD", "from-a-variable");
    let command_config = Some(home.write("client.properties", properties));
    let flags =
        Flags { command_config, properties: extra.iter().map(ToString::to_string).collect(), ..Flags::default() };
    let prepared = Settings::resolve_in(&flags, &home.environment()).and_then(|settings| settings.connection.prepare());
    prepared.map_err(|error| format!("{error:#}"))
}

fn native(connection: &Connection) -> Vec<String> {
    connection.properties().expect("no file is needed").0.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

fn plain(password: &str) -> String {
    format!("security.protocol=SASL_PLAINTEXT\n{}", plain_login("ana", password))
}

#[test]
fn no_key_that_could_write_gets_through() {
    let writers = [
        "allow.auto.create.topics",
        "auto.commit.enable",
        "enable.auto.commit",
        "group.id",
        "interceptor.classes",
        "plugin.library.paths",
        "transactional.id",
    ];
    let connection =
        prepare(&(writers.join("=true\n") + "=true"), &["group.protocol=consumer", "client.id=me"]).unwrap();

    assert_eq!(native(&connection), ["security.protocol=PLAINTEXT", "client.id=me"]);
    assert_eq!(connection.ignored.len(), writers.len() + 1);
}

#[test]
fn a_security_key_that_cannot_be_honoured_is_an_error() {
    let (tls, sasl) = ("security.protocol=SSL\n".to_owned(), plain("hunter2"));
    let bearer = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n".to_owned();
    for (start, rest, words) in [
        (&tls, "ssl.engine.factory.class=com.example.Hsm", "cannot honour"),
        (&tls, "ssl.provider=BCFIPS", "cannot honour"),
        (&tls, "ssl.keystore.type=PKCS11", "write JKS or PKCS12 or PEM"),
        (&tls, "ssl.enabled.protocols=TLSv1.3", "cannot be kept from using TLS 1.2"),
        (&tls, "ssl.cipher.suites=TLS_AES_256_GCM_SHA384", "cannot be kept from using TLS 1.2"),
        (&tls, "ssl.endpoint.identification.algorithm=ldaps", "write https"),
        (&tls, "ssl.trustore.location=/ca.jks", "did you mean ssl.truststore.location?"),
        (&sasl, "sasl.client.callback.handler.class=com.example.Vault", "it is Java code"),
        (&sasl, "sasl.jaas.config=com.example.Login required key='hunter2';", "is Java code"),
        (
            &sasl,
            "sasl.jaas.config=a.PlainLoginModule required username=a password=hunter2 tokenauth=true;",
            "tokenauth",
        ),
        (&sasl, "sasl.jaas.config=a.PlainLoginModule required\n username=a password=hunter2;", "needs a username"),
        (&sasl, "sasl.mechanism=\"PLAIN\"", "quotes are part of"),
        (&sasl, "sasl.mechanism=NTLM", "write PLAIN or"),
        (&bearer, "", "--token-command"),
        (
            &bearer,
            "sasl.oauthbearer.grant.type=urn:ietf:params:oauth:grant-type:jwt-bearer",
            "write client_credentials",
        ),
        (&String::new(), "SECURITY_PROTOCOL=SSL", "did you mean security.protocol?"),
        (&String::new(), "sasl.password=hunter2", "security.protocol is not set"),
    ] {
        let error = prepare(&format!("{start}{rest}"), &[]).err().unwrap_or_else(|| panic!("{rest} was accepted"));
        assert!(error.contains(words) && !error.contains("hunter2"), "{rest}: {error}");
    }
}

#[test]
fn kerberos_needs_its_feature() {
    let outcome = prepare("security.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=broker", &[]);
    if cfg!(feature = "kerberos") {
        assert!(native(&outcome.unwrap()).contains(&"sasl.kerberos.service.name=broker".into()));
    } else {
        assert!(outcome.err().unwrap().contains("--features kerberos"));
    }
}

#[test]
fn a_single_property_beats_the_file_across_dialects() {
    let connection = prepare(&plain("old"), &[r"sasl.password=n\ew"]).unwrap();
    assert_eq!(native(&connection)[2..], ["sasl.username=ana", r"sasl.password=n\ew"]);
}

#[test]
fn only_listed_config_providers_are_expanded() {
    let providers =
        "config.providers=env\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider";
    let properties = plain("${env:KAFKA_PASSWORD}${other:x}");
    let password = |properties: &str| native(&prepare(properties, &[]).unwrap()).pop().unwrap();

    assert_eq!(password(&properties), "sasl.password=${env:KAFKA_PASSWORD}${other:x}");
    assert_eq!(password(&(properties + providers)), "sasl.password=from-a-variable${other:x}");
}

#[test]
fn the_doctor_lists_ignored_keys_but_no_stray_line() {
    let home = Home::new();
    let file = home
        .write("client.properties", "acks=all\nschema.registry.url=https://u:hunter2@x\nhunter2\nssl.client.auth=none");
    let run = home.doctor(&["-b", &address("DIRECT"), "--command-config", &file]);
    run.expect(0, &["acks, the line at ", "client.properties:3, schema.registry.url, ssl.client.auth"]);
}
