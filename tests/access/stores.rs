//! TLS and mutual TLS, from each kind of store.

use crate::support::{Home, KEY_PASSWORD, PKI, STORE_PASSWORD, address, plain_login, works_for_kafka_and_lagtop};

fn keystore(name: &str, kind: &str) -> String {
    let location = PKI.path(name);
    format!(
        "security.protocol=SSL\nssl.keystore.type={kind}\nssl.keystore.location={location}\nssl.keystore.password={STORE_PASSWORD}\n"
    )
}

/// Java needs real line breaks only between the certificates of a chain.
fn inline(name: &str) -> String {
    PKI.text(name).trim().replace("\n-----BEGIN", "\\n\n-----BEGIN").replace('\n', " \\\n  ")
}

#[test]
fn jks_with_a_key_password_and_a_truststore_without_any() {
    let rest = format!("ssl.key.password={KEY_PASSWORD}\nssl.truststore.location={}", PKI.path("trust.jks"));
    works_for_kafka_and_lagtop("MUTUAL", &(keystore("viewer.jks", "JKS") + &rest));
}

#[test]
fn pkcs12_that_is_called_jks_as_java_allows() {
    let rest = format!("ssl.truststore.location={}\nssl.truststore.password={STORE_PASSWORD}", PKI.path("trust.p12"));
    works_for_kafka_and_lagtop("MUTUAL", &(keystore("viewer.p12", "JKS") + &rest));
}

#[test]
fn pkcs12_encrypted_with_rc2() {
    const PBE_WITH_RC2: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x01\x06";
    let store = std::fs::read(PKI.path("legacy.p12")).unwrap();
    assert!(store.windows(PBE_WITH_RC2.len()).any(|bytes| bytes == PBE_WITH_RC2));

    works_for_kafka_and_lagtop("MUTUAL", &(keystore("legacy.p12", "PKCS12") + &PKI.trust()));
}

#[test]
fn pem_files_trusting_only_an_intermediate_and_with_chosen_suites() {
    let properties = format!(
        "security.protocol=SSL\nssl.keystore.type=PEM\nssl.keystore.location={}\nssl.truststore.type=PEM\n\
         ssl.truststore.location={}\nssl.enabled.protocols=TLSv1.2,TLSv1.3\n\
         ssl.cipher.suites=TLS_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
        PKI.path("viewer.pem"),
        PKI.path("intermediate.crt"),
    );
    works_for_kafka_and_lagtop("MUTUAL", &properties);
}

#[test]
fn inline_pem() {
    let properties = format!(
        "security.protocol=SSL\nssl.keystore.type=PEM\nssl.truststore.type=PEM\nssl.keystore.key={}\n\
         ssl.keystore.certificate.chain={}\nssl.truststore.certificates={}",
        inline("viewer.key"),
        inline("viewer-chain.crt"),
        inline("root.crt"),
    );
    works_for_kafka_and_lagtop("MUTUAL", &properties);
}

#[test]
fn an_empty_identification_algorithm_accepts_another_hosts_certificate() {
    let properties = format!(
        "security.protocol=SSL\nssl.endpoint.identification.algorithm=\nssl.truststore.location={}\n\
         ssl.truststore.password={STORE_PASSWORD}",
        PKI.path("trust.jks")
    );
    works_for_kafka_and_lagtop("MISNAMED", &properties);
}

#[test]
fn librdkafkas_pem_files_with_an_encrypted_key() {
    let home = Home::new();
    let properties = format!(
        "security.protocol=ssl\nssl.ca.location={}\nssl.certificate.location={}\nssl.key.location={}\n\
         ssl.key.password={KEY_PASSWORD}",
        PKI.path("root.crt"),
        PKI.path("viewer-chain.crt"),
        PKI.path("viewer-locked.key"),
    );
    home.expect_lag(&["-b", &address("MUTUAL"), "--command-config", &home.write("client.conf", &properties)]);
}

#[test]
fn with_no_truststore_the_systems_bundle_decides() {
    let flags = ["-b", &address("TLS"), "-Xsecurity.protocol=SSL"];
    Home::new().expect_fault(&flags, &["unknown CA", "is not in the system's /"]);
    Home::new().with("SSL_CERT_FILE", &PKI.path("root.crt")).expect_lag(&flags);
}

#[test]
fn a_file_from_windows_with_accents_and_a_tilde() {
    let home = Home::new();
    std::fs::copy(PKI.path("trust.jks"), home.write("clés/sécurité.jks", "")).unwrap();
    let login = plain_login("viewer", rig::PASSWORD);
    let text = format!(
        "\u{feff}security.protocol=SASL_SSL\n# C:\\users\\zoë\nssl.truststore.location=~/clés/sécurité.jks\n{login}"
    );
    home.write("clés/client.properties", &text.replace('\n', "  \r\n"));

    home.expect_lag(&["-b", &address("SECURE"), "--command-config=~/clés/client.properties"]);
}

#[test]
fn a_store_that_cannot_be_opened_says_which_and_why() {
    let home = Home::new();
    let cut = home.path("cut.jks");
    std::fs::write(&cut, &std::fs::read(PKI.path("viewer.jks")).unwrap()[..300]).unwrap();
    for (store, password, words) in [
        (PKI.path("viewer.jks"), "hunter2", "the store's password is wrong"),
        (PKI.path("viewer.jks"), STORE_PASSWORD, "the key's password is wrong"),
        (PKI.path("viewer.p12"), "hunter2", "the store's password is wrong"),
        (PKI.path("viewer.p12"), "", "needs its password"),
        (PKI.path("trust.jks"), STORE_PASSWORD, "holds no private key"),
        (PKI.path("viewer-locked.key"), "", "check ssl.key.password"),
        (PKI.path("viewer.key"), "", "no certificate was given that belongs to this key"),
        (PKI.path("jwks.json"), "", "not JKS, PKCS#12 or PEM"),
        (cut, STORE_PASSWORD, "damaged or cut short"),
        (home.path("missing.jks"), "", "No such file"),
    ] {
        let text = format!("security.protocol=SSL\nssl.keystore.location={store}\nssl.keystore.password={password}\n");
        let flags =
            ["-b", &address("MUTUAL"), "--command-config", &home.write("client.properties", &(text + &PKI.trust()))];
        home.expect_fault(&flags, &["ssl.keystore.location (", "client.properties:2", words]);
    }
}
