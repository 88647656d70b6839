//! A broker that advertises a name which only the far end of a tunnel knows.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rig::{PATIENCE, Port, Process, until};

use crate::support::{HIDDEN_NAME, Home, PKI, address};

/// The address that the broker advertises, and the flags to reach it by that name with TLS.
fn hidden(home: &Home, name: &str) -> (String, String) {
    let advertised = address("HIDDEN").replace("127.0.0.1", name);
    let properties = format!("bootstrap.servers={advertised}\nsecurity.protocol=SSL\n{}", PKI.trust());
    (advertised, format!("--command-config={}", home.write("client.properties", &properties)))
}

/// `ssh -D`, to an sshd on a pipe that resolves `names` to loopback.
fn ssh_proxy(home: &Home, names: &str) -> (Port, Process) {
    for key in ["host", "user"] {
        let made = Process::run(
            Command::new("ssh-keygen").args(["-qt", "ed25519", "-N", "", "-f", &home.path(key)]),
            PATIENCE,
        );
        assert!(made.status.success(), "{made:?}");
    }
    if rustix::process::geteuid().is_root() {
        fs::create_dir_all("/run/sshd").expect("the folder that sshd needs when it runs as root");
    }
    let settings =
        format!("HostKey {}\nAuthorizedKeysFile {}\nStrictModes no\n", home.path("host"), home.path("user.pub"));
    let server = format!(
        "env LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_HOSTS={} /usr/sbin/sshd -i -f {}",
        home.write("hosts", &format!("127.0.0.1 {names}\n")),
        home.write("sshd_config", &settings),
    );
    let known =
        home.write("known_hosts", &format!("jump {}", fs::read_to_string(home.path("host.pub")).expect("a key")));
    let port = Port::reserve();
    let mut ssh = Command::new("ssh");
    ssh.args(["-qN", "-F", "none", "-i", &home.path("user"), "-D", &port.address().to_string()]);
    for option in [
        &format!("ProxyCommand={server}"),
        &format!("UserKnownHostsFile={known}"),
        "IdentityAgent=none",
        "BatchMode=yes",
    ] {
        ssh.args(["-o", option]);
    }
    let mut ssh = Process::start(ssh.arg("jump").stdin(Stdio::null()));
    until("ssh to listen", PATIENCE, || {
        assert_eq!(ssh.status(), None, "ssh ended");
        TcpStream::connect(port.address())
    });
    (port, ssh)
}

#[test]
fn through_a_mapping_with_the_advertised_name_checked() {
    let home = Home::new();
    let (advertised, file) = hidden(&home, HIDDEN_NAME);
    home.expect_lag(&[&file, "--map", &format!("{advertised}={}", address("HIDDEN"))]);

    let (impostor, file) = hidden(&home, "other.invalid");
    home.expect_fault(&[&file, "--map", &format!("{impostor}={}", address("HIDDEN"))], &["for another host name"]);
}

#[test]
fn a_mapping_whose_tunnel_is_down_says_so() {
    let (home, closed) = (Home::new(), Port::reserve());
    let (advertised, file) = hidden(&home, HIDDEN_NAME);
    let words = format!("{advertised}: connection refused (mapped to {})", closed.address());
    home.expect_fault(&[&file, "--map", &format!("{advertised}={}", closed.address())], &[&words]);
}

#[test]
fn through_a_real_ssh_proxy() {
    let home = Home::new();
    let (proxy, ssh) = ssh_proxy(&home, &format!("{HIDDEN_NAME} other.invalid"));
    let socks = format!("--socks5={}", proxy.address());

    home.expect_fault(&[&hidden(&home, "other.invalid").1, &socks], &["for another host name"]);
    let (_, file) = hidden(&home, HIDDEN_NAME);
    home.expect_lag(&[&file, &socks]);

    let closed = Port::reserve();
    let nowhere = format!("{HIDDEN_NAME}:{}", closed.address().port());
    home.expect_fault(&["-b", &nowhere, &socks], &["SOCKS5 proxy did not connect", &format!("request for {nowhere}")]);
    drop(ssh);
    home.expect_fault(&[&file, &socks], &["SOCKS5 proxy did not connect", "refused"]);
}

#[test]
fn a_proxy_that_stalls_is_blamed_and_not_the_broker() {
    let ((proxy, _listener), home) = (Port::listen(), Home::new());
    let flags = [&hidden(&home, HIDDEN_NAME).1, &format!("--socks5={}", proxy.address()), "--timeout=5s"];
    home.expect_fault(&flags, &["it did not answer our greeting"]);
}
