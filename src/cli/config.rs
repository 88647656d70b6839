//! `lagtop config`.

use std::io::{self, Write};

use super::Usage;
use crate::access::Environment;
use crate::config::{self, Flags};
use crate::text;

const EXAMPLE: &str = include_str!("../../config/lagtop.toml");
/// A longer value pushes its own origin aside, and no other.
const VALUE_WIDTH: usize = 28;

#[derive(clap::Args)]
pub struct Args {
    /// Print a commented configuration file instead, with every setting at its default
    #[arg(long)]
    example: bool,
}

pub fn run(flags: &Flags, args: &Args) -> anyhow::Result<u8> {
    let mut output = io::stdout().lock();
    if args.example {
        output.write_all(EXAMPLE.as_bytes())?;
        return Ok(0);
    }
    if flags.redact {
        return Err(
            Usage("config prints addresses and names as they are set, so it cannot take --redact".into()).into()
        );
    }
    let rows = config::effective(flags, &Environment::current()).map_err(|error| Usage(format!("{error:#}")))?;
    let name_width = rows.iter().map(|[name, ..]| text::width(name)).max().unwrap_or(0);
    for row in &rows {
        let [name, value, origin] = row.each_ref().map(|cell| text::harmless(cell));
        writeln!(output, "{name:name_width$}  {value:VALUE_WIDTH$}  {origin}")?;
    }
    Ok(0)
}
