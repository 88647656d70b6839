//! `lagtop shot`.

use std::path::PathBuf;

use anyhow::Context;

use super::watch::{Depth, SourceArgs, Watch};
use super::{Stage, Usage, save};
use crate::app::{Layout, Mode, Playhead, Screen};
use crate::config::Settings;
use crate::{export, view};

const LARGEST: (u16, u16) = (400, 200);

#[derive(clap::Args)]
pub struct Args {
    /// The new file; its ending is .png, .svg or .txt
    file: PathBuf,
    /// What to draw [default: group with one -g, otherwise groups]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    screen: Option<Shown>,
    /// In cells
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "80x24", value_parser = size)]
    size: (u16, u16),
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shown {
    Groups,
    Topics,
    Events,
    Retention,
    Group,
    Partitions,
    Heat,
}

fn size(text: &str) -> Result<(u16, u16), String> {
    let (width, height) = text.split_once(['x', 'X']).unwrap_or_default();
    let size: Option<(u16, u16)> = width.trim().parse().ok().zip(height.trim().parse().ok());
    let (least, most) = (view::SMALLEST, LARGEST);
    let fits = |&(width, height): &(u16, u16)| {
        (least.0..=most.0.into()).contains(&width.into()) && (least.1..=most.1.into()).contains(&height.into())
    };
    size.filter(fits)
        .ok_or_else(|| format!("write it like 80x24, from {}x{} to {}x{}", least.0, least.1, most.0, most.1))
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let ending = args.file.extension().and_then(|ending| ending.to_str()).map(str::to_lowercase).unwrap_or_default();
    if !["png", "svg", "txt"].contains(&ending.as_str()) {
        return Err(Usage(format!("{} must end in .png, .svg or .txt", args.file.display())).into());
    }
    if args.file.exists() {
        return Err(save::explain(&std::io::ErrorKind::AlreadyExists.into(), &args.file));
    }
    let mut watch = Watch::gather(settings, &args.source, Depth::Full)?;
    let (code, now) = (watch.conclude(), watch.now());
    if code == 1 {
        return Ok(code);
    }
    let playhead = if args.source.from.is_some() { Playhead::replay(Mode::Paused(now)) } else { Playhead::live() };
    let mut stage = Stage::new(settings, &mut watch.session, playhead);
    let layout = match args.screen {
        Some(Shown::Group) => Some(Layout::Members),
        Some(Shown::Partitions) => Some(Layout::Partitions),
        Some(Shown::Heat) => Some(Layout::Heat),
        Some(list) => {
            (stage.app.screen, stage.app.open) = (Screen::ALL[list as usize], None);
            None
        }
        None => None,
    };
    if let Some(layout) = layout {
        stage.app.open.as_mut().context(Usage("that screen shows one group; name it with -g".into()))?.layout = layout;
    }
    let bytes = match ending.as_str() {
        "png" => stage.picture(args.size, now).map(|(buffer, paper)| export::png(&buffer, paper))?,
        "svg" => stage.picture(args.size, now).map(|(buffer, paper)| export::svg(&buffer, paper))?.into_bytes(),
        _ => export::text(&stage.render(args.size, &settings.look, now)?).into_bytes(),
    };
    save::write_new(&args.file, &bytes)?;
    Ok(code)
}
