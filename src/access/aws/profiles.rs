//! AWS's shared `config` and `credentials` files.

use std::collections::BTreeMap;

use crate::access::{Environment, read_text};

#[derive(Default)]
pub struct Profiles(BTreeMap<String, BTreeMap<String, String>>);

impl Profiles {
    pub fn load(environment: &Environment) -> anyhow::Result<Self> {
        let mut profiles = Self::default();
        for (variable, usual, prefix) in [
            ("AWS_CONFIG_FILE", "~/.aws/config", "profile "),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", ""),
        ] {
            let path = environment.path(environment.get(variable).unwrap_or(usual), None);
            if path.exists() {
                profiles.add(&read_text(&path)?, prefix);
            }
        }
        Ok(profiles)
    }

    /// In the config file, the sections that are profiles have a prefix, except for the default one.
    fn add(&mut self, text: &str, prefix: &str) {
        let mut section = None;
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let name = name.trim();
                let name = if name == "default" { Some(name) } else { name.strip_prefix(prefix) };
                section = name.map(|name| self.0.entry(name.trim().into()).or_default());
            } else if let (Some(section), Some((key, value))) = (&mut section, line.split_once('=')) {
                section.insert(key.trim().to_lowercase(), value.trim().into());
            }
        }
    }

    pub fn has(&self, profile: &str) -> bool {
        self.0.contains_key(profile)
    }

    pub fn get(&self, profile: &str, key: &str) -> Option<&str> {
        self.0.get(profile)?.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_in_its_profile_whatever_surrounds_it() {
        let mut random = fastrand::Rng::with_seed(2);
        let noise = ["", "# key = no", "; [profile b]", "other = [x]", "s3 =", "  nested = 1", "stray"];
        for _ in 0..500 {
            let lines = ["[ profile a ] # note", "Key = x=y  ", "[sso-session a]", "key = no", "[default]", "key=z"];
            let text = lines.map(|line| format!("{line}\r\n{}\n", random.choice(noise).unwrap())).concat();
            let mut profiles = Profiles::default();
            profiles.add(&text, "profile ");
            assert_eq!([profiles.get("a", "key"), profiles.get("default", "key")], [Some("x=y"), Some("z")], "{text}");
            assert!(!profiles.has("b"));
        }
    }
}
