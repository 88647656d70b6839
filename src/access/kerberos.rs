//! Kerberos, through the system's libsasl2 and `kinit`.

use anyhow::ensure;

use super::Native;
use super::reading::Reading;
use crate::text::shell_word;

pub const SIGNS: &[&str] = &["sasl.kerberos.service.name", "sasl.kerberos.keytab", "sasl.kerberos.principal"];
const RELOGIN: &str = "sasl.kerberos.min.time.before.relogin";

pub fn properties(reading: &mut Reading, options: &mut Reading) -> anyhow::Result<Native> {
    ensure!(cfg!(feature = "kerberos"), "this lagtop was built without Kerberos; build it with --features kerberos");
    let service = reading.text("sasl.kerberos.service.name")?.or(options.text("serviceName")?);
    let principal = reading.text("sasl.kerberos.principal")?.or(options.text("principal")?);
    let from_cache = options.choice("useKeyTab", &["true", "false"])? == Some("false");
    let keytab = reading.path("sasl.kerberos.keytab")?.or(options.path("keyTab")?.filter(|_| !from_cache));
    options.accept(&[
        "useTicketCache",
        "storeKey",
        "renewTicket",
        "renewTGT",
        "doNotPrompt",
        "refreshKrb5Config",
        "client",
    ]);

    let mut properties = vec![("sasl.kerberos.service.name", service.unwrap_or("kafka".into()))];
    if let Some(keytab) = keytab {
        ensure!(keytab.is_file(), "there is no keytab at {}", keytab.display());
        let principal = principal.as_deref().map(shell_word).unwrap_or_default();
        let kinit = format!("kinit -k -t {} {principal} </dev/null >&2", shell_word(&keytab.to_string_lossy()));
        properties.push(("sasl.kerberos.kinit.cmd", kinit));
    } else {
        // The user's own ticket is used as it is.
        properties.push((RELOGIN, "0".into()));
    }
    Ok(properties.into_iter().map(|(key, value)| (key.into(), value)).collect())
}
