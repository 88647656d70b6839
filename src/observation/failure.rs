//! What could not be read, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BrokerId, GroupId, Name, Partition, TopicName};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub subject: Subject,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Cluster,
    Broker(BrokerId),
    Group(GroupId),
    Partitions(TopicName, Vec<Partition>),
    TopicSettings(TopicName),
    BrokerSettings(BrokerId),
    Collector,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    TimedOut,
    Denied,
    NoCoordinator,
    NoLeader,
    UnknownTopic,
    Unsupported,
    /// The collector process ended.
    Exited,
    Connect {
        address: Name,
        fault: ConnectFault,
        detail: Name,
    },
    /// Any other error, by librdkafka's name for its code.
    Kafka(Name),
    /// The partitions have a leader, which does not answer.
    SilentLeader(BrokerId),
    /// The broker has taken over a partition of `__consumer_offsets`, and is still reading it.
    Loading,
    /// Kafka describes a group of the newer types only to those who may describe every topic that it is assigned.
    HiddenTopic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConnectFault {
    Refused,
    UnknownHost,
    Silent,
    Credentials,
    Mechanism,
    Token,
    UnknownCa,
    WrongHostName,
    Certificate,
    ClientCertificate,
    TlsExpected,
    TlsNotSpoken,
    SaslExpected,
    Proxy,
    /// The client's own settings were refused before any connection was tried.
    Settings,
    Other,
    /// The address in the detail answered, and gave this one for a broker that has never been heard from.
    Advertised(BrokerId, Obstacle),
    SaslNotSpoken,
    HungUp,
    NotKafka,
    Kerberos,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    Refused,
    UnknownHost,
    NoRoute,
}

const USE_A_TUNNEL: &str = "If that broker is up, fix its advertised.listeners, or reach it with --map or --socks5.";

impl ConnectFault {
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Refused => ("connection refused", "Check the address and the port, and that the broker is running."),
            Self::UnknownHost => ("the name does not resolve", "Check the spelling, and this host's DNS."),
            Self::Silent => ("no answer", "Check firewalls and routes, or raise --timeout."),
            Self::Credentials => ("wrong user name or password", "Check the credentials in your client properties."),
            Self::Mechanism => ("the SASL mechanism is not enabled", "Set sasl.mechanism to one that the broker has."),
            Self::Token => ("it got no valid token", "Check the token's source, its audience and its expiry."),
            Self::UnknownCa => ("its certificate is from an unknown CA", "Give that CA in ssl.truststore.location."),
            Self::WrongHostName => {
                ("its certificate is for another host name", "Connect by a name that is in the certificate.")
            }
            Self::Certificate => ("its certificate was rejected", "Check its dates, its host names and its CA."),
            Self::ClientCertificate => {
                ("it wants a client certificate that it trusts", "Give one in ssl.keystore.location.")
            }
            Self::TlsExpected => ("it expects TLS", "Set security.protocol to SSL or SASL_SSL."),
            Self::TlsNotSpoken => {
                ("it does not speak TLS on this port", "Set security.protocol to PLAINTEXT or SASL_PLAINTEXT.")
            }
            Self::SaslExpected => (
                "it hung up at the first request, and probably expects SASL",
                "Set security.protocol to SASL_PLAINTEXT or SASL_SSL, with a mechanism and credentials.",
            ),
            Self::Proxy => ("the SOCKS5 proxy did not connect", "Check that the tunnel is up."),
            Self::Settings => ("the client settings were refused", "Check your client properties."),
            Self::Other => ("the connection failed", "Run with --log FILE for the details."),
            Self::Advertised(_, Obstacle::Refused) => (Self::Refused.words().0, USE_A_TUNNEL),
            Self::Advertised(_, Obstacle::UnknownHost) => (Self::UnknownHost.words().0, USE_A_TUNNEL),
            Self::Advertised(_, Obstacle::NoRoute) => (Self::Silent.words().0, USE_A_TUNNEL),
            Self::SaslNotSpoken => ("it takes no SASL on this port", "Set security.protocol to PLAINTEXT or SSL."),
            Self::HungUp => ("it hung up without a word", "If this is a tunnel or a balancer, check its far end."),
            Self::NotKafka => ("what answers there is not Kafka", "Check the port."),
            Self::Kerberos => ("the Kerberos login failed", "Check your ticket with klist, and the service name."),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster"),
            Self::Broker(broker) => write!(f, "{broker}"),
            Self::Group(group) => write!(f, "group {group}"),
            Self::Partitions(topic, _) => write!(f, "topic {topic}"),
            Self::TopicSettings(topic) => write!(f, "settings of topic {topic}"),
            Self::BrokerSettings(broker) => write!(f, "settings of {broker}"),
            Self::Collector => f.write_str("collector"),
        }
    }
}

impl Failure {
    /// Whether it leaves a group's commits unread, and not just a part of its lag.
    pub fn hides_commits(&self) -> bool {
        !matches!(self.subject, Subject::Partitions(..)) && self.cause != Cause::HiddenTopic
    }

    /// A word or two for a table cell.
    pub fn label(&self) -> String {
        match (&self.subject, &self.cause) {
            (Subject::Broker(broker), _) | (_, Cause::SilentLeader(broker)) => broker.to_string(),
            (_, Cause::Denied | Cause::HiddenTopic) => "not authorised".into(),
            (_, Cause::Loading) => "loading".into(),
            (_, Cause::NoCoordinator) => "no coordinator".into(),
            (_, Cause::NoLeader) => "no leader".into(),
            (_, Cause::UnknownTopic) => "topic unseen".into(),
            (_, Cause::TimedOut) => "no answer".into(),
            _ => "cannot read".into(),
        }
    }

    /// What to try, where there is something.
    pub fn advice(&self) -> Option<&'static str> {
        match (&self.subject, &self.cause) {
            (Subject::Broker(_), Cause::Connect { fault: ConnectFault::Refused | ConnectFault::UnknownHost, .. }) => {
                Some(USE_A_TUNNEL)
            }
            (_, Cause::Connect { fault, .. }) => Some(fault.words().1),
            (_, Cause::HiddenTopic) => Some("Its lag leaves those topics out."),
            (_, Cause::Denied) => Some("`lagtop doctor` prints the kafka-acls line that grants it."),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = &self.subject;
        match (subject, &self.cause) {
            (_, Cause::Connect { address, fault: fault @ ConnectFault::Advertised(broker, _), detail }) => {
                let reached = if detail.is_empty() { "the cluster" } else { detail };
                write!(f, "reached {reached}, but {broker} advertises {address}: {}", fault.words().0)
            }
            (_, Cause::Connect { address, fault, detail }) => {
                match subject {
                    Subject::Broker(_) => write!(f, "reached the cluster, but {subject} advertises {address}")?,
                    _ => write!(f, "cannot connect to {address}")?,
                }
                write!(f, ": {}", fault.words().0)?;
                if detail.is_empty() { Ok(()) } else { write!(f, " ({detail})") }
            }
            (Subject::TopicSettings(_) | Subject::BrokerSettings(_), Cause::Denied) => {
                write!(f, "not authorised to read the {subject}: that needs DescribeConfigs")
            }
            (_, Cause::Denied) => write!(f, "not authorised to read {subject}: that needs Describe on it"),
            (Subject::Partitions(_, partitions), Cause::NoLeader) => {
                write!(f, "{subject} has no leader that answers for {} of its partitions", partitions.len())
            }
            (_, Cause::SilentLeader(broker)) => write!(f, "{broker} does not answer for its part of {subject}"),
            (_, Cause::TimedOut | Cause::NoLeader) => write!(f, "{subject} does not answer"),
            (Subject::Broker(_), Cause::NoCoordinator | Cause::Loading) => {
                write!(f, "{subject} cannot list its groups: its coordinator is not ready")
            }
            (_, Cause::NoCoordinator) => write!(f, "no broker answers as the coordinator of {subject}"),
            (_, Cause::Loading) => write!(f, "the new coordinator of {subject} is still loading it"),
            (_, Cause::HiddenTopic) => {
                write!(f, "not authorised to read the members of {subject}: that needs Describe on all its topics")
            }
            (_, Cause::UnknownTopic) => write!(f, "{subject} does not exist, or needs the Describe permission"),
            (_, Cause::Unsupported) => write!(f, "this service has no call to read {subject}"),
            (_, Cause::Exited) => write!(f, "the {subject} ended and is being restarted"),
            (_, Cause::Kafka(name)) => write!(f, "cannot read {subject}: {name}"),
        }
    }
}
