//! `lagtop report`.

use std::io::{self, BufWriter, Write};

use super::watch::{Depth, SourceArgs, Watch};
use crate::config::Settings;
use crate::report::{csv, json, markdown, prometheus, table};

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_name = "FORMAT", ignore_case = true, default_value = "table")]
    output: Format,
    /// Skip the look-ups of ages and retention
    #[arg(long)]
    quick: bool,
    /// With -o prometheus, add a series for each partition
    #[arg(long)]
    partitions: bool,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    Markdown,
    Prometheus,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let watch = Watch::gather(settings, &args.source, if args.quick { Depth::Quick } else { Depth::Full })?;
    let report = watch.report();
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match args.output {
        Format::Table => table::write(&report, &mut output),
        Format::Json => json::write(&report, &mut output),
        Format::Csv => csv::write(&report, &mut output),
        Format::Markdown => markdown::write(&report, &[], None, &mut output),
        Format::Prometheus => prometheus::write(&report, report.at, args.partitions, &mut output),
    }?;
    output.flush()?;
    let code = watch.conclude();
    if code == 0 && args.output == Format::Table && report.groups().next().is_none() {
        super::tell("no consumer groups; those that you may not Describe are not listed, and -g asks for one by name");
    }
    // The process is about to end, and freeing ten thousand groups one by one would only delay that.
    std::mem::forget(watch);
    Ok(code)
}
