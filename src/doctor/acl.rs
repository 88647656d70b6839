//! The line that grants a missing permission.

use crate::access::{Connection, Sasl};
use crate::text::shell_word;

#[derive(Clone, Copy)]
pub enum Need<'a> {
    DescribeGroup(&'a str),
    DescribeTopic(&'a str),
    TopicSettings(&'a str),
    BrokerSettings,
    ReadTopic(&'a str),
}

pub enum Principal {
    /// As Kafka's default rules name it.
    Kafka {
        user: String,
        bootstrap: String,
    },
    AwsIam,
}

impl Principal {
    pub fn of(connection: &Connection, token_subject: Option<String>) -> Self {
        let certificate = connection.tls.as_ref().and_then(|tls| Some(tls.identity.as_ref()?.subject.clone()));
        let user = match &connection.sasl {
            Some(Sasl::Bearer(bearer)) if bearer.is_aws() => return Self::AwsIam,
            Some(Sasl::Password { user, .. }) => user.clone(),
            Some(Sasl::Bearer(_) | Sasl::Kerberos(_)) => token_subject.unwrap_or("YOUR_NAME".into()),
            None => certificate.unwrap_or("ANONYMOUS".into()),
        };
        Self::Kafka { user, bootstrap: connection.bootstrap[0].clone() }
    }

    pub fn grant(&self, need: Need) -> String {
        let (operation, action, kind, name) = match need {
            Need::DescribeGroup(group) => ("Describe", "DescribeGroup", "group", Some(group)),
            Need::DescribeTopic(topic) => ("Describe", "DescribeTopic", "topic", Some(topic)),
            Need::TopicSettings(topic) => {
                ("DescribeConfigs", "DescribeTopicDynamicConfiguration", "topic", Some(topic))
            }
            Need::BrokerSettings => ("DescribeConfigs", "DescribeClusterDynamicConfiguration", "cluster", None),
            Need::ReadTopic(topic) => ("Read", "ReadData", "topic", Some(topic)),
        };
        let name = name.map(|name| format!(" {}", shell_word(name))).unwrap_or_default();
        match self {
            Self::Kafka { user, bootstrap } => format!(
                "kafka-acls.sh --bootstrap-server {} --command-config admin.properties --add --allow-principal {} \
                 --operation {operation} --{kind}{name}",
                shell_word(bootstrap),
                shell_word(&format!("User:{user}")),
            ),
            Self::AwsIam => format!("Allow kafka-cluster:{action} on the {kind}{name} in your IAM policy."),
        }
    }
}
