//! Tries each step of connecting and each permission once, and says how to mend what fails.

mod acl;
mod permissions;

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use crate::access::{Connection, Environment, Sasl};
use crate::config::Settings;
use crate::kafka::{Handle, Metadata, together};
use crate::observation::{BrokerId, Cause, Failure, GroupId, Subject};
use crate::text;
use acl::Principal;
use permissions::Permissions;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Fine,
    /// Lag can be read, but a feature is missing or the connection is weak.
    Note,
    /// Some lag cannot be read.
    Incomplete,
    Failed,
}

pub struct Check {
    pub grade: Grade,
    topic: &'static str,
    finding: String,
    /// What to do, a line each.
    remedy: Vec<String>,
}

impl Check {
    fn new(grade: Grade, topic: &'static str, finding: impl Into<String>) -> Self {
        Self { grade, topic, finding: finding.into(), remedy: Vec::new() }
    }

    fn of_failure(grade: Grade, topic: &'static str, subject: Subject, cause: Cause) -> Self {
        let failure = Failure { subject, cause };
        Self::new(grade, topic, failure.to_string()).remedy(failure.advice().map(Into::into))
    }

    fn remedy(self, lines: impl IntoIterator<Item = String>) -> Self {
        Self { remedy: lines.into_iter().collect(), ..self }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.grade {
            Grade::Fine => "ok",
            Grade::Note => "note",
            Grade::Incomplete | Grade::Failed => "FAIL",
        };
        write!(f, "{mark:<5} {:<10} {}", self.topic, text::harmless(&self.finding))?;
        self.remedy.iter().try_for_each(|line| write!(f, "\n{:17}{}", "", text::harmless(line)))
    }
}

/// Gives `report` each check as it ends, and returns the worst grade.
pub fn examine(settings: &Settings, mut report: impl FnMut(&Check)) -> Grade {
    let mut worst = Grade::Fine;
    let mut tell = |check: Check| {
        worst = worst.max(check.grade);
        report(&check);
    };
    if let Err(check) = steps(settings, &mut tell) {
        tell(check);
    }
    worst
}

/// Stops at the first step without which no other can work.
fn steps(settings: &Settings, tell: &mut dyn FnMut(Check)) -> Result<(), Check> {
    let failed = |topic, error: anyhow::Error| Check::new(Grade::Failed, topic, format!("{error:#}"));
    let connection = settings.connection.prepare().map_err(|error| failed("settings", error))?;
    describe(&connection).into_iter().for_each(&mut *tell);

    let mut subject = None;
    if let Some(bearer) = connection.bearer() {
        let token = bearer.token(&Environment::current()).map_err(|error| failed("token", error))?;
        let life = text::duration(token.expires.duration_since(SystemTime::now()).unwrap_or_default());
        tell(Check::new(Grade::Fine, "token", format!("{} gave one that is good for {life}", bearer.source())));
        subject = token.subject;
    }

    let unreachable = |cause| Check::of_failure(Grade::Failed, "connect", Subject::Cluster, cause);
    let handle = Handle::open(&connection).map_err(unreachable)?;
    let metadata = handle.metadata(None, connection.timeout).map_err(|_| unreachable(handle.explain_silence(None)))?;
    let id = metadata.cluster_id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
    let size = text::plural(metadata.brokers.len(), "broker");
    tell(Check::new(Grade::Fine, "connect", format!("reached cluster{id}, which has {size}")));

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .map_err(|error| failed("lagtop", error.into()))?;
    runtime.block_on(async {
        let (brokers, listed) = list(handle, &metadata, tell).await?;
        let principal = Principal::of(&connection, subject);
        let permissions =
            Permissions { handle, connection: &connection, settings, metadata: &metadata, brokers, principal };
        permissions.check(listed, tell).await;
        Ok(())
    })
}

fn describe(connection: &Connection) -> Vec<Check> {
    let login = match &connection.sasl {
        Some(Sasl::Password { mechanism, user, .. }) => format!(", as {user} by {mechanism}"),
        Some(Sasl::Bearer(_)) => ", by OAUTHBEARER".into(),
        Some(Sasl::Kerberos(_)) => ", by Kerberos".into(),
        None => String::new(),
    };
    let proxy = connection.route.socks5.as_ref().map(|proxy| format!(", through {proxy}")).unwrap_or_default();
    let way = format!("{} to {}{login}{proxy}", connection.protocol(), text::list(&connection.bootstrap));
    let mut checks = vec![Check::new(Grade::Fine, "settings", way)];
    if !connection.ignored.is_empty() {
        let ignored = format!("ignored, as they do not concern lagtop: {}", connection.ignored.join(", "));
        checks.push(Check::new(Grade::Fine, "settings", ignored));
    }
    let Some(tls) = &connection.tls else {
        let in_clear = connection.sasl.as_ref().is_some_and(|sasl| match sasl {
            Sasl::Password { mechanism, .. } => mechanism == "PLAIN",
            Sasl::Bearer(_) => true,
            Sasl::Kerberos(_) => false,
        });
        checks.extend(
            in_clear.then(|| Check::new(Grade::Note, "tls", "without TLS, the credentials travel in the clear")),
        );
        return checks;
    };
    let trusting = format!("trusting the CAs in {}", tls.trust.source);
    checks.push(match (tls.checks_certificate, tls.checks_host_name) {
        (true, true) => Check::new(Grade::Fine, "tls", trusting),
        (true, false) => Check::new(Grade::Note, "tls", format!("{trusting}, for any host name")),
        (false, _) => Check::new(Grade::Note, "tls", "the brokers' certificates are not checked"),
    });
    if let Some(identity) = &tls.identity {
        checks.push(Check::new(
            Grade::Fine,
            "tls",
            format!("presenting {}, which expires {}", identity.subject, identity.expires),
        ));
    }
    checks
}

/// The brokers that answer, and the coordinator of each group that they list.
async fn list(
    handle: &'static Handle,
    metadata: &Metadata,
    tell: &mut dyn FnMut(Check),
) -> Result<(Vec<BrokerId>, BTreeMap<GroupId, BrokerId>), Check> {
    let listings = together(metadata.brokers.iter().map(|broker| handle.list_groups(*broker))).await;
    let (mut answering, mut listed) = (Vec::new(), BTreeMap::new());
    for (&broker, listing) in metadata.brokers.iter().zip(listings) {
        match listing {
            Ok(groups) => listed.extend(groups.into_iter().map(|each| (each.group, broker))),
            Err(Cause::TimedOut) => {
                let cause = handle.explain_silence(Some(broker));
                tell(Check::of_failure(Grade::Incomplete, "brokers", Subject::Broker(broker), cause));
                continue;
            }
            Err(_) => {
                let finding = format!("{broker} does not list its groups to this user; name them with -g");
                tell(Check::new(Grade::Note, "brokers", finding));
            }
        }
        answering.push(broker);
    }
    if answering.is_empty() {
        return Err(Check::new(Grade::Failed, "brokers", "none answers at the address that it advertises"));
    }
    tell(Check::new(
        Grade::Fine,
        "brokers",
        format!("{} of {} reached as advertised", answering.len(), metadata.brokers.len()),
    ));
    Ok((answering, listed))
}
