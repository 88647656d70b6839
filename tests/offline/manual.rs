//! The manual's tables say what the program does.

use std::collections::BTreeSet;
use std::fs;

use clap::CommandFactory;
use lagtop::analysis::Kind;
use lagtop::app::keys::BINDINGS;

use crate::{VERSION_1, printed};

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).expect("the page")
}

/// The cells of each row of the tables under `heading`.
fn rows(page: &str, heading: &str) -> Vec<Vec<String>> {
    let section =
        page.split(&format!("\n## {heading}\n")).nth(1).expect("the heading").split("\n## ").next().expect("its text");
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|line| line.trim_matches('|').split(" | ").map(|cell| cell.trim().to_owned()).collect()).collect()
}

fn first_words(page: &str, heading: &str) -> BTreeSet<String> {
    let names = |row: Vec<String>| {
        row[0]
            .split('`')
            .skip(1)
            .step_by(2)
            .map(|name| name.split(' ').next().unwrap_or_default().to_owned())
            .collect::<Vec<_>>()
    };
    rows(page, heading).into_iter().flat_map(names).collect()
}

#[test]
fn keys() {
    let bound: Vec<_> =
        BINDINGS.iter().map(|binding| vec![format!("`{}`", binding.keys), binding.meaning.to_owned()]).collect();
    assert_eq!(rows(&page("docs/dashboard.md"), "Keys"), bound);
}

#[test]
fn commands_and_flags() {
    let (cli, page) = (lagtop::cli::Cli::command(), page("docs/commands.md"));
    assert_eq!(
        first_words(&page, "Commands"),
        cli.get_subcommands().map(|command| command.get_name().to_owned()).collect()
    );
    let arguments = cli.get_subcommands().chain([&cli]).flat_map(clap::Command::get_arguments);
    let spellings = |argument: &clap::Arg| {
        [argument.get_short().map(|short| format!("-{short}")), argument.get_long().map(|long| format!("--{long}"))]
    };
    assert_eq!(first_words(&page, "Flags"), arguments.flat_map(spellings).flatten().collect());
}

#[test]
fn findings() {
    let page = page("docs/findings.md");
    let documented: BTreeSet<_> =
        ["Progress", "Membership", "Retention"].iter().flat_map(|family| first_words(&page, family)).collect();
    assert_eq!(documented, Kind::ALL.iter().map(|kind| kind.name().to_owned()).collect());
}

#[test]
fn metrics() {
    let served = printed(&["report", "--from", VERSION_1, "-o", "prometheus", "--partitions"]);
    let names = served.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next().map(str::to_owned));
    assert_eq!(first_words(&page("docs/metrics.md"), "Series"), names.collect());
}

#[test]
fn json_fields() {
    fn keys(value: &serde_json::Value) -> Vec<String> {
        match value {
            serde_json::Value::Object(fields) => {
                fields.iter().flat_map(|(key, value)| [vec![key.clone()], keys(value)].concat()).collect()
            }
            serde_json::Value::Array(items) => items.iter().flat_map(keys).collect(),
            _ => Vec::new(),
        }
    }
    let page = page("docs/json.md");
    let report =
        serde_json::from_str(&printed(&["report", "--from", VERSION_1, "--at", "+205s", "-o", "json"])).unwrap();
    let missing: BTreeSet<_> = keys(&report).into_iter().filter(|key| !page.contains(&format!("`{key}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = page("README.md");
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(readme.contains(&format!("(docs/{name})")), "{name}");
    }
}
