//! A session with the screen state that looks at it. The dashboard, `shot` and the bundle all draw through this.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::app::{App, Effect, Mode, Playhead, Scene};
use crate::calendar::Calendar;
use crate::config::{Look, Settings, ThemeName};
use crate::export::Paper;
use crate::observation::Time;
use crate::recording;
use crate::session::Session;
use crate::view::{self, Frame};

pub struct Stage<'a> {
    pub settings: &'a Settings,
    pub session: &'a mut Session,
    pub app: App,
}

impl<'a> Stage<'a> {
    /// With exactly one named group, it opens on that group.
    pub fn new(settings: &'a Settings, session: &'a mut Session, playhead: Playhead) -> Self {
        let mut app = App::new(playhead);
        if let ([group], None) = (session.named(), &settings.selection.pattern) {
            app.open_group(group.clone());
        }
        Self { settings, session, app }
    }

    pub fn at(&self) -> Time {
        self.app.playhead.at().unwrap_or(self.session.history().now())
    }

    pub fn calendar(&self) -> Calendar {
        let wall_step_ms = self.session.history().analysis().cluster().tick.wall_step_ms;
        Calendar { zone: self.settings.look.zone.clone(), wall_step_ms }
    }

    fn with_scene<T>(&mut self, act: impl FnOnce(&mut App, &Scene) -> T) -> Result<T, recording::Error> {
        let at = self.app.playhead.at();
        at.map_or(Ok(()), |at| self.session.seek(at))?;
        let seen = self.at() - self.session.span().map_or(Time::MAX, |span| span.0);
        let scene = self.session.scene(at, self.app.focus(seen).as_ref())?;
        Ok(act(&mut self.app, &scene))
    }

    pub fn press(&mut self, key: KeyEvent) -> Result<Option<Effect>, recording::Error> {
        let calendar = self.calendar();
        self.with_scene(|app, scene| {
            // A list's rows stand alone, and a key should act on the ones that the user saw.
            if app.open.is_some() || app.rows_are_stale {
                app.refresh(scene);
            }
            app.update(key, scene, &calendar)
        })
    }

    pub fn draw(&mut self, buffer: &mut Buffer, look: &Look, now: Time) -> Result<(), recording::Error> {
        let (settings, calendar) = (self.settings, self.calendar());
        let cluster_name = if settings.redact { "the cluster" } else { &settings.cluster_name };
        self.with_scene(|app, scene| {
            app.refresh(scene);
            let frame = Frame {
                scene,
                look,
                calendar,
                cluster_name,
                selection: selection(settings),
                now,
                interval: settings.interval,
            };
            view::draw(buffer, app, &frame);
        })
    }

    /// The screen as it would be on a terminal of this size, without the notice of the last key.
    pub fn render(&mut self, (width, height): (u16, u16), look: &Look, now: Time) -> Result<Buffer, recording::Error> {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        let notice = self.app.notice.take();
        let drawn = self.draw(&mut buffer, look, now);
        self.app.notice = notice;
        drawn.map(|()| buffer)
    }

    /// A picture cannot know the terminal's own palette, and has glyphs that the terminal may lack.
    pub fn picture(&mut self, size: (u16, u16), now: Time) -> Result<(Buffer, Paper), recording::Error> {
        let (theme, paper) = match self.settings.look.theme {
            ThemeName::Light => (ThemeName::Light, Paper::Light),
            ThemeName::Mono => (ThemeName::Mono, Paper::Light),
            ThemeName::Terminal | ThemeName::Dark => (ThemeName::Dark, Paper::Dark),
        };
        Ok((self.render(size, &Look { theme, ascii: false, ..self.settings.look.clone() }, now)?, paper))
    }

    pub fn is_live(&self) -> bool {
        self.app.playhead.mode == Mode::Live
    }
}

fn selection(settings: &Settings) -> Option<String> {
    let selection = &settings.selection;
    let flags = [
        (!selection.groups.is_empty()).then(|| crate::text::plural(selection.groups.len(), "named group")),
        selection
            .pattern
            .as_ref()
            .map(|pattern| if settings.redact { "--match".into() } else { format!("--match {pattern}") }),
        (!selection.topics.is_empty()).then(|| {
            if settings.redact {
                "--topic".into()
            } else {
                format!("readers of {}", crate::text::list(selection.topics.iter().map(|topic| &**topic)))
            }
        }),
    ];
    let flags: Vec<String> = flags.into_iter().flatten().collect();
    (!flags.is_empty()).then(|| format!("watching only {}", flags.join(", ")))
}
