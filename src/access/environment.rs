//! The process's variables as a value, so that tests need not change the real ones, and the files they lead to.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// Far more than any store or settings file, and little enough that a wrong path is refused at once.
const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn current() -> Self {
        let home = std::env::home_dir().map(|home| ("HOME".into(), home.into_os_string()));
        let variables = home.into_iter().chain(std::env::vars_os());
        variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Expands `~`, and starts a relative path from `folder`.
    pub fn path(&self, text: &str, folder: Option<&Path>) -> PathBuf {
        match (Path::new(text).strip_prefix("~"), self.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => folder.unwrap_or(Path::new("")).join(text),
        }
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(variables: T) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

pub fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "{} is larger than 16 MiB; is it the right file?", path.display());
    Ok(bytes)
}

/// UTF-8, without a byte-order mark.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = String::from_utf8(read_bytes(path)?).ok().filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
