//! Kafka's config providers: `${env:NAME}`, `${file:PATH:KEY}` and `${dir:FOLDER:FILE}` inside a value.

use anyhow::{Context, bail};

use super::{Environment, Properties, Value, read_text, syntax};

/// As in Kafka, a reference to a provider that `config.providers` does not list is plain text.
pub fn expand(text: &str, properties: &Properties, environment: &Environment) -> anyhow::Result<String> {
    let setting = |key: &str| match properties.by_key.get(key).map(|property| &property.value) {
        Some(Value::Text(text)) => text.as_str(),
        _ => "",
    };
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        let reference = after.split_once('}').and_then(|(inside, after)| Some((inside.split_once(':')?, after)));
        let listed =
            |name: &str| !name.is_empty() && setting("config.providers").split(',').any(|each| each.trim() == name);
        if let Some(((name, place), after)) = reference.filter(|((name, _), _)| listed(name)) {
            let class = setting(&format!("config.providers.{name}.class"));
            expanded.push_str(&provide(class, place, environment)?);
            rest = after;
        } else {
            expanded.push_str("${");
            rest = after;
        }
    }
    Ok(expanded + rest)
}

fn provide(class: &str, place: &str, environment: &Environment) -> anyhow::Result<String> {
    let (path, key) = place.split_once(':').unwrap_or(("", place));
    let path = environment.path(path, None);
    match class.rsplit('.').next() {
        Some("EnvVarConfigProvider") => Value::Variable(key.into()).fetch(environment),
        Some("DirectoryConfigProvider") => Ok(read_text(&path.join(key))?.trim_end().to_owned()),
        Some("FileConfigProvider") => {
            let entries = syntax::parse(&read_text(&path)?).with_context(|| path.display().to_string())?;
            let entry = entries.into_iter().rfind(|entry| entry.key == key);
            Ok(entry.with_context(|| format!("{} has no key {key}", path.display()))?.value)
        }
        _ => {
            bail!("the config provider `{class}` is Java code; lagtop has Kafka's own for variables, files and folders")
        }
    }
}
