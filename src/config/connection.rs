//! Gathers where a cluster is, and the client properties for it.

use anyhow::{Context, ensure};

use super::Flags;
use super::layers::{Given, Layers, Level};
use super::settings::duration;
use crate::access::{Address, ConnectionPlan, Properties, Route, Value};

pub fn plan(layers: &mut Layers, flags: &Flags) -> anyhow::Result<ConnectionPlan> {
    let (properties, bootstrap) = properties(layers, flags)?;
    if let Some(given) = bootstrap {
        layers.set("bootstrap", given);
    }
    if let Some(cluster) = layers.cluster.as_ref().filter(|_| layers.get("bootstrap").level == Level::Default) {
        anyhow::bail!("cluster `{}` names no broker; give it a `bootstrap` setting", cluster.items[0]);
    }
    let addresses =
        |list: &str| list.split([',', ' ']).filter(|item| !item.trim().is_empty()).map(Address::broker).collect();
    let mut bootstrap = Vec::new();
    for address in layers.each::<Vec<_>>("bootstrap", addresses)?.concat().iter().map(Address::to_string) {
        if !bootstrap.contains(&address) {
            bootstrap.push(address);
        }
    }
    ensure!(!bootstrap.is_empty(), "bootstrap ({}) names no broker; write HOST:PORT", layers.get("bootstrap").origin);

    let mut route = Route::default();
    let (map, proxy) = (layers.get("map"), layers.get("socks5"));
    let mut mappings = map.items.iter().flat_map(|item| item.split(','));
    mappings.try_for_each(|item| route.add_mapping(item)).with_context(|| format!("map ({})", map.origin))?;
    proxy
        .items
        .iter()
        .try_for_each(|item| route.set_proxy(item))
        .with_context(|| format!("socks5 ({})", proxy.origin))?;

    Ok(ConnectionPlan {
        bootstrap,
        timeout: layers.required("timeout", duration)?,
        route,
        properties,
        token_command: layers.get("token_command").items.first().cloned(),
        environment: layers.environment.clone(),
    })
}

/// The properties, and the brokers that they name. A properties file ranks with whatever named it, and just below
/// the single properties given there.
fn properties(layers: &Layers, flags: &Flags) -> anyhow::Result<(Properties, Option<Given>)> {
    let (mut properties, mut bootstrap) = (Properties::default(), None);
    let file = layers.path("command_config");
    for level in [Level::Cluster, Level::Variable, Level::Flag] {
        if let Some(path) = file.as_ref().filter(|_| layers.get("command_config").level == level) {
            // Kafka's tools start a relative path in the current directory, on which a named cluster must not depend.
            properties.load(path, path.parent().filter(|_| level == Level::Cluster))?;
        }
        for (key, value, origin) in layers.properties.iter().filter(|_| level == Level::Cluster) {
            properties.set(key, value.clone(), origin.clone(), layers.folder().as_deref());
        }
        for property in flags.properties.iter().filter(|_| level == Level::Flag) {
            let (key, value) = property.split_once('=').context("-X takes KEY=VALUE")?;
            properties.set(key.trim(), Value::Text(value.into()), "-X".into(), None);
        }
        if let Some(named) = properties.take_bootstrap().filter(|_| level > layers.get("bootstrap").level) {
            bootstrap = Some((named, level));
        }
    }
    // Only the list that wins is looked up: another's variable may well be unset.
    let bootstrap = bootstrap.map(|(named, level)| {
        let (list, origin) = named.bootstrap(layers.environment)?;
        anyhow::Ok(Given::one(&list, &origin, level))
    });
    Ok((properties, bootstrap.transpose()?))
}
