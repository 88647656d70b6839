//! The files that keys save. Nothing is ever overwritten.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::Stage;
use super::watch::create_recording;
use crate::app::{App, Screen};
use crate::config::Settings;
use crate::observation::{GroupId, Time};
use crate::report::markdown::{self, Picture};
use crate::report::{Report, csv};
use crate::{export, text};

const MOST_PICTURED: usize = 6;
const RECORDING: &str = "recording.lagtop";

pub fn explain(error: &io::Error, path: &Path) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => {
            anyhow!("{} exists, and lagtop never overwrites; choose another name", path.display())
        }
        _ => anyhow!("cannot write {}: {error}", path.display()),
    }
}

pub fn write_new(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    File::create_new(path).and_then(|mut file| file.write_all(bytes)).map_err(|error| explain(&error, path))
}

/// The address for a suggested command, where it is known and may be shown.
pub fn bootstrap(settings: &Settings, live: bool) -> &str {
    settings.connection.bootstrap.first().filter(|_| live && !settings.redact).map_or("HOST:PORT", String::as_str)
}

/// `lagtop-SUBJECT-TIME`, with a number added if any of `endings` is taken.
fn free_stem(stage: &Stage, subject: &str, endings: &[&str]) -> String {
    let stem = format!("lagtop-{}-{}", text::file_stem(subject), stage.calendar().for_file_name(stage.at()));
    let mut stems = std::iter::once(stem.clone()).chain((2..1000).map(|number| format!("{stem}-{number}")));
    stems.find(|stem| endings.iter().all(|ending| !Path::new(&format!("{stem}{ending}")).exists())).unwrap_or(stem)
}

pub fn picture(stage: &mut Stage, size: (u16, u16), now: Time) -> anyhow::Result<String> {
    let subject =
        stage.app.open.as_ref().map_or_else(|| stage.app.screen.title().to_lowercase(), |open| open.group.to_string());
    let stem = free_stem(stage, &subject, &[".png", ".svg", ".txt"]);
    let (buffer, paper) = stage.picture(size, now)?;
    write_new(format!("{stem}.png").as_ref(), &export::png(&buffer, paper))?;
    write_new(format!("{stem}.svg").as_ref(), export::svg(&buffer, paper).as_bytes())?;
    write_new(format!("{stem}.txt").as_ref(), export::text(&buffer).as_bytes())?;
    Ok(format!("Saved {stem}.png, .svg and .txt"))
}

pub fn offsets(stage: &mut Stage, group: &GroupId) -> anyhow::Result<String> {
    let offsets = stage.session.offsets(group, stage.at())?;
    if offsets.is_empty() {
        bail!("{group} has no committed offsets to save");
    }
    let file = format!("{}.csv", free_stem(stage, &format!("{group}-offsets"), &[".csv"]));
    write_new(file.as_ref(), csv::reset_file(&offsets).as_bytes())?;
    Ok(format!(
        "Saved. To restore: {}",
        csv::reset_command(bootstrap(stage.settings, !stage.app.playhead.replay), group, &file)
    ))
}

/// A folder with the postmortem's text, its pictures and the recording, as of the moment that is shown.
pub fn bundle(stage: &mut Stage, size: (u16, u16), now: Time) -> anyhow::Result<String> {
    let folder = PathBuf::from(free_stem(stage, "postmortem", &[""]));
    fs::create_dir(&folder).map_err(|error| explain(&error, &folder))?;
    stage.session.save_recording(create_recording(&folder.join(RECORDING))?)?;

    let at = stage.at();
    let troubled = markdown::troubled(&Report::new(stage.session.history(), at));
    let others = troubled.into_iter().map(|summary| &summary.id).filter(|id| Some(*id) != stage.app.current_group());
    let groups: Vec<_> = stage.app.current_group().into_iter().chain(others).take(MOST_PICTURED).cloned().collect();
    let lists = [Screen::Groups, Screen::Retention].map(|screen| (screen, None));
    let (mut pictures, size) = (Vec::new(), (size.0.max(80), size.1.max(24)));
    let mut camera = Stage { settings: stage.settings, session: stage.session, app: App::new(stage.app.playhead) };
    for (number, (screen, group)) in
        (1..).zip(lists.into_iter().chain(groups.into_iter().map(|group| (Screen::Groups, Some(group)))))
    {
        (camera.app.screen, camera.app.open) = (screen, None);
        group.iter().for_each(|group| camera.app.open_group(group.clone()));
        let file = format!(
            "{number}-{}.png",
            group.as_ref().map_or_else(|| screen.title().to_lowercase(), |group| text::file_stem(group))
        );
        let (buffer, paper) = camera.picture(size, now)?;
        write_new(&folder.join(&file), &export::png(&buffer, paper))?;
        pictures.push(Picture { file, group });
    }

    let mut document = Vec::new();
    markdown::write(&Report::new(stage.session.history(), at), &pictures, Some(RECORDING), &mut document)?;
    write_new(&folder.join("postmortem.md"), &document)?;
    Ok(format!(
        "Saved {}/ with postmortem.md, {} and the recording",
        folder.display(),
        text::plural(pictures.len(), "picture")
    ))
}
