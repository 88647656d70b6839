//! Each reason for not connecting is named, by `report` and by `doctor`.
//!
//! The time-out is longer than a test waits, so a fault that was named only by running into it would fail here.

use std::collections::BTreeSet;
use std::io::Write;
use std::thread;

use rig::{PASSWORD, Port, Terminal};

use crate::support::{HIDDEN_NAME, Home, PKI, address, logins, plain_login, tap};

#[track_caller]
fn is_named(bootstrap: &str, properties: &str, words: &[&str]) {
    let home = Home::new();
    let file = home.write("client.properties", properties);
    home.expect_fault(&["-b", bootstrap, "--command-config", &file, "--timeout", "5m"], words);
}

fn tls() -> String {
    format!("security.protocol=SSL\n{}", PKI.trust())
}

/// A server that says `greeting` to everyone, and then no more.
fn server(greeting: &'static str) -> Port {
    let (port, listener) = Port::listen();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // Closing with the request unread would reset the connection, and the greeting could be lost.
            let _ = client.write_all(greeting.as_bytes()).and_then(|()| client.shutdown(std::net::Shutdown::Write));
            let _ = std::io::copy(&mut client, &mut std::io::sink());
        }
    });
    port
}

#[test]
fn refused_at_every_address() {
    let (first, second) = (Port::reserve(), Port::reserve());
    is_named(&first.address().to_string(), "", &[&first.address().to_string(), "connection refused"]);
    is_named(&format!("{},{}", first.address(), second.address()), "", &["connection refused"]);
}

#[test]
fn one_dead_address_among_several_is_no_fault() {
    let dead = Port::reserve();
    Home::new().expect_lag(&["-b", &format!("{},{}", dead.address(), address("DIRECT"))]);
}

#[test]
fn a_name_that_does_not_resolve() {
    // With an empty label, the resolver gives up without asking any server.
    is_named("kafka..invalid", "", &["kafka..invalid:9092", "does not resolve"]);
}

#[test]
fn the_dashboard_does_not_keep_trying_a_wrong_password() {
    let (home, (relay, mapping)) = (Home::new(), tap("SASL"));
    let file = home
        .write("client.properties", &format!("security.protocol=SASL_PLAINTEXT\n{}", plain_login("viewer", "hunter2")));
    let command = home.command(&[], &["-b", &address("SASL"), "--command-config", &file, &mapping]);

    let dashboard = Terminal::start(&command, 160, 24);

    let mut clocks = BTreeSet::new();
    dashboard.wait_for("the cause, for several turns of the header's clock", |screen| {
        clocks.extend(screen.lines().next().filter(|_| screen.contains("wrong user name")).map(String::from));
        clocks.len() > 5
    });
    // A second attempt can begin before the first has been understood.
    assert!(logins(&relay).len() <= 2, "{:?}", logins(&relay));
}

#[test]
fn a_wrong_password() {
    let plain = format!("security.protocol=SASL_SSL\n{}{}", PKI.trust(), plain_login("viewer", "hunter2"));
    is_named(&address("SECURE"), &plain, &["wrong user name or password (viewer, by PLAIN)"]);
    is_named(&address("SECURE"), &(plain + "sasl.mechanism=SCRAM-SHA-512"), &["wrong user name or password"]);
}

#[test]
fn a_mechanism_that_the_broker_lacks() {
    let login = plain_login("viewer", PASSWORD);
    let properties = format!("security.protocol=SASL_PLAINTEXT\n{login}sasl.mechanism=SCRAM-SHA-256");
    is_named(&address("SASL"), &properties, &["mechanism is not enabled (it has PLAIN)"]);
}

#[test]
fn an_unknown_ca() {
    let properties = format!("security.protocol=SSL\nssl.truststore.location={}", PKI.path("stranger.crt"));
    is_named(&address("TLS"), &properties, &["unknown CA", "CN=root,O=tests is not in", "stranger.crt"]);
}

#[test]
fn a_wrong_host_name() {
    is_named(&address("MISNAMED"), &tls(), &["for another host name", HIDDEN_NAME]);
}

#[test]
fn an_expired_certificate() {
    is_named(&address("EXPIRED"), &tls(), &["it expired on"]);
}

#[test]
fn a_missing_or_untrusted_client_certificate() {
    is_named(&address("MUTUAL"), &tls(), &["wants a client certificate", "none was offered"]);
    let stranger = format!("{}ssl.keystore.location={}", tls(), PKI.path("stranger.pem"));
    is_named(&address("MUTUAL"), &stranger, &["wants a client certificate", "CN=stranger,O=tests was offered"]);
}

#[test]
fn tls_on_one_side_only() {
    is_named(&address("TLS"), "", &["it expects TLS"]);
    is_named(&address("DIRECT"), &tls(), &["does not speak TLS"]);
}

#[test]
fn sasl_on_one_side_only() {
    is_named(&address("SASL"), "", &["expects SASL"]);
    is_named(&address("SECURE"), &tls(), &["expects SASL"]);
    let login = format!("security.protocol=SASL_PLAINTEXT\n{}", plain_login("viewer", PASSWORD));
    is_named(&address("DIRECT"), &login, &["takes no SASL"]);
}

#[test]
fn a_tunnel_to_nowhere_is_not_taken_for_a_tls_mismatch() {
    let tunnel = server("");
    is_named(&tunnel.address().to_string(), "", &["hung up without a word"]);
    is_named(&tunnel.address().to_string(), &tls(), &["hung up without a word"]);
}

#[test]
fn another_service_on_the_port() {
    let web = server("HTTP/1.1 400 Bad Request\r\n\r\n");
    is_named(&web.address().to_string(), "", &["is not Kafka"]);
}

#[test]
fn a_port_that_never_answers() {
    let (port, _listener) = Port::listen();
    Home::new().expect_fault(&["-b", &port.address().to_string(), "--timeout", "1s"], &["no answer"]);
}

#[test]
fn an_advertised_address_that_cannot_be_reached() {
    let given = address("ASTRAY");
    let advertised = given.replace("127.0.0.1", "127.0.0.2");
    let sentence = format!("reached {given}, but broker 1 advertises {advertised}: connection refused");
    let (home, flags) = (Home::new(), ["-b", &given, "--timeout", "5m"]);

    home.doctor(&flags).expect(1, &[&sentence, "--map"]);
    let report = home.report(&flags);
    assert!(report.code != Some(0) && report.stderr.contains(&sentence), "{report:?}");
}
