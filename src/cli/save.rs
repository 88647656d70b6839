//! The files that keys save. Nothing is ever overwritten.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::watch::create_recording;
use super::{Stage, Usage};
use crate::analysis::Severity;
use crate::app::rows::retention_severity;
use crate::app::{App, Mode, Screen};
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

/// The command that puts saved offsets back. Kafka's tool needs the same access that lagtop had, and more.
pub fn restore_command(settings: &Settings, live: bool, group: &GroupId, file: &str) -> String {
    let connection = &settings.connection;
    let bootstrap = connection.bootstrap.first().filter(|_| live).map_or("HOST:PORT", String::as_str);
    let access = if live && !connection.properties.is_empty() { " --command-config admin.properties" } else { "" };
    let [bootstrap, group, file] = [bootstrap, group, file].map(text::shell_word);
    format!(
        "kafka-consumer-groups.sh --bootstrap-server {bootstrap}{access} --group={group} --reset-offsets --from-file {file} --execute"
    )
}

pub fn refuse_redacted_offsets(settings: &Settings) -> Result<(), Usage> {
    if settings.redact {
        Err(Usage("a reset file needs the topics' real names; leave out --redact".into()))
    } else {
        Ok(())
    }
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
    refuse_redacted_offsets(stage.settings)?;
    let offsets = stage.session.offsets(group, stage.at())?;
    if offsets.is_empty() {
        bail!("{group} has no committed offsets to save");
    }
    let file = format!("{}.csv", free_stem(stage, &format!("{group}-offsets"), &[".csv"]));
    write_new(file.as_ref(), csv::reset_file(&offsets).as_bytes())?;
    Ok(format!("Saved. To restore: {}", restore_command(stage.settings, !stage.app.playhead.replay, group, &file)))
}

/// A folder with the postmortem's text, its pictures and the recording, as of the moment that is shown.
pub fn bundle(stage: &mut Stage, size: (u16, u16), now: Time) -> anyhow::Result<String> {
    let folder = PathBuf::from(free_stem(stage, "postmortem", &[""]));
    fs::create_dir(&folder).map_err(|error| explain(&error, &folder))?;
    stage.session.save_recording(create_recording(&folder.join(RECORDING))?)?;

    let at = stage.at();
    let report = Report::new(stage.session.history(), at);
    let troubled = markdown::troubled(&report).into_iter().take(MOST_PICTURED);
    let mut groups: Vec<_> =
        troubled.map(|summary| (summary.id.clone(), markdown::worst_moment(&report, summary))).collect();
    let open = stage.app.open.as_ref().map(|open| &open.group).filter(|open| groups.iter().all(|(id, _)| id != *open));
    groups.extend(open.map(|group| (group.clone(), at)));
    let counting_down = report.groups().any(|summary| retention_severity(summary) > Some(Severity::Note));
    let lists = [Some(Screen::Groups), counting_down.then_some(Screen::Retention)].into_iter().flatten();
    let shots = lists
        .map(|screen| (screen, None, at))
        .chain(groups.into_iter().map(|(group, time)| (Screen::Groups, Some(group), time)));

    let (mut pictures, size, playhead) = (Vec::new(), (size.0.max(80), size.1.max(24)), stage.app.playhead);
    let mut camera = Stage { settings: stage.settings, session: stage.session, app: App::new(playhead) };
    for (number, (screen, group, time)) in (1..).zip(shots) {
        (camera.app.screen, camera.app.open) = (screen, None);
        camera.app.playhead.mode = if time == at { playhead.mode } else { Mode::Paused(time) };
        group.iter().for_each(|group| camera.app.open_group(group.clone()));
        let file = format!(
            "{number}-{}.png",
            group.as_ref().map_or_else(|| screen.title().to_lowercase(), |group| text::file_stem(group))
        );
        let (buffer, paper) = camera.picture(size, now)?;
        write_new(&folder.join(&file), &export::png(&buffer, paper))?;
        pictures.push(Picture { file, group });
    }

    // Going back for a picture may have moved a long recording elsewhere.
    stage.session.seek(at)?;
    let mut document = Vec::new();
    markdown::write(&Report::new(stage.session.history(), at), &pictures, Some(RECORDING), &mut document)?;
    write_new(&folder.join("postmortem.md"), &document)?;
    Ok(format!(
        "Saved {}/ with postmortem.md, {} and the recording",
        folder.display(),
        text::plural(pictures.len(), "picture")
    ))
}
