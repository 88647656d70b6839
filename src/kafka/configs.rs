//! Settings of brokers and topics.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{ApiKey, DescribeConfigsRequest, DescribeConfigsResponse};

use super::native::check;
use super::{Handle, Result, wire};
use crate::observation::{BrokerId, Cause, TopicName};

#[derive(Debug, Clone)]
pub enum ConfigResource {
    Broker(BrokerId),
    Topic(TopicName),
}

pub type Configs = Vec<(String, String)>;

impl ConfigResource {
    fn type_and_name(&self) -> (i8, String) {
        match self {
            Self::Topic(name) => (2, name.to_string()),
            Self::Broker(id) => (4, id.0.to_string()),
        }
    }
}

impl Handle {
    /// The values of `keys` for each of `resources`, in their order.
    pub async fn configs(&self, broker: BrokerId, resources: &[ConfigResource], keys: &[&str]) -> Vec<Result<Configs>> {
        let resources: Vec<_> = resources.iter().map(ConfigResource::type_and_name).collect();
        let asked = resources.iter().map(|(kind, name)| {
            DescribeConfigsResource::default()
                .with_resource_type(*kind)
                .with_resource_name(wire(name))
                .with_configuration_keys(Some(keys.iter().map(|key| wire(key)).collect()))
        });
        let request = DescribeConfigsRequest::default().with_resources(asked.collect());
        let reply: Result<DescribeConfigsResponse> = self.call(broker, (ApiKey::DescribeConfigs, 1..=4), request).await;
        let read = |(kind, name): &(i8, String)| {
            let mut results = reply.as_ref().map_err(Cause::clone)?.results.iter();
            let result = results.find(|result| result.resource_type == *kind && *result.resource_name == **name);
            let result = result.ok_or(Cause::Unsupported)?;
            check(result.error_code.into())?;
            let pairs = result.configs.iter();
            Ok(pairs.map(|entry| (entry.name.to_string(), entry.value.as_deref().unwrap_or_default().into())).collect())
        };
        resources.iter().map(read).collect()
    }
}
