//! Downloads and compiled classes, kept between runs and outside the repository.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// The cached folder `name`, which `fill` makes if it is missing. `recipe` is what its content depends on.
///
/// It is filled under another name and then renamed, so a folder that exists is complete.
pub fn folder(name: &str, recipe: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let root = root();
    let name = format!("{name}-{:08x}", crc32c::crc32c(recipe.as_bytes()));
    let complete = root.join(&name);
    if complete.exists() {
        return complete;
    }
    fs::create_dir_all(&root).expect("a cache folder");
    // One lock for all entries, because Maven's own repository is not safe for two writers either.
    let lock = File::create(root.join("lock")).expect("a lock file in the cache");
    lock.lock().expect("the cache's lock");
    if !complete.exists() {
        let partial = root.join(format!("{name}.partial"));
        if partial.exists() {
            fs::remove_dir_all(&partial).expect("an interrupted attempt can be removed");
        }
        fs::create_dir(&partial).expect("a folder in the cache");
        fill(&partial);
        fs::rename(&partial, &complete).expect("a rename within the cache");
    }
    complete
}

fn root() -> PathBuf {
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .unwrap_or_else(|| env::home_dir().expect("a home folder").join(".cache"))
        .join("lagtop-rig")
}
