//! Screen state and what keys do to it. It returns effects, and does no I/O.

mod filter;
pub mod keys;
mod playhead;
pub mod rows;
mod scene;

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use foldhash::HashMap;

pub use filter::Filter;
pub use playhead::{Mode, Playhead};
pub use rows::{Order, Row, Sort};
pub use scene::{Focus, Part, Scene};

use crate::analysis::Weight;
use crate::calendar::Calendar;
use crate::observation::{GroupId, MemberId, Time};
use keys::Action;
use rows::Key;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Groups,
    Topics,
    Events,
    Retention,
}

impl Screen {
    pub const ALL: [Self; 4] = [Self::Groups, Self::Topics, Self::Events, Self::Retention];

    pub fn title(self) -> &'static str {
        ["Groups", "Topics", "Events", "Retention"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Members,
    Partitions,
    Heat,
}

#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub index: usize,
    /// The first row on the screen.
    pub top: usize,
    /// `None` until the user moves: the cursor then stays on the first row, whichever that is.
    key: Option<Key>,
}

#[derive(Debug, Clone)]
pub struct Open {
    pub group: GroupId,
    pub layout: Layout,
    pub order: Order,
    pub filter: Filter,
    /// The member or partition whose own page is shown.
    pub part: Option<Part>,
    folds: HashMap<MemberId, bool>,
    cursor: Cursor,
}

#[derive(Debug, Clone)]
pub enum Prompt {
    Filter,
    Time(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Quit {
        keep_screen: bool,
    },
    Suspend,
    SavePicture,
    SaveBundle,
    Copy,
    SaveOffsets(GroupId),
    /// Play a recording on until this group, or any, has an event.
    FindNextEvent(Option<GroupId>),
}

#[derive(Debug, Clone)]
pub struct App {
    pub screen: Screen,
    pub open: Option<Open>,
    pub playhead: Playhead,
    pub filter: Filter,
    pub order: Order,
    pub prompt: Option<Prompt>,
    /// The first line of the help that is shown, while it is.
    pub help: Option<usize>,
    /// Shown until the next key.
    pub notice: Option<String>,
    pub rows: Vec<Row>,
    /// A key has been pressed since they were built.
    pub rows_are_stale: bool,
    /// How many rows the last frame had room for.
    pub page: usize,
    cursors: [Cursor; 4],
}

impl App {
    pub fn new(playhead: Playhead) -> Self {
        Self {
            screen: Screen::Groups,
            open: None,
            playhead,
            filter: Filter::default(),
            order: Order::default(),
            prompt: None,
            help: None,
            notice: None,
            rows: Vec::new(),
            rows_are_stale: true,
            page: 1,
            cursors: Default::default(),
        }
    }

    pub fn open_group(&mut self, group: GroupId) {
        let (order, filter, folds, cursor) = Default::default();
        self.open = Some(Open { group, layout: Layout::Members, order, filter, part: None, folds, cursor });
    }

    /// `seen` is how much lies before the shown moment.
    pub fn focus(&self, seen: Duration) -> Option<Focus> {
        let open = self.open.as_ref()?;
        Some(Focus { group: open.group.clone(), part: open.part.clone(), window: self.playhead.window(seen) })
    }

    pub fn cursor(&self) -> &Cursor {
        self.open.as_ref().map_or(&self.cursors[self.screen as usize], |open| &open.cursor)
    }

    fn cursor_mut(&mut self) -> &mut Cursor {
        self.open.as_mut().map_or(&mut self.cursors[self.screen as usize], |open| &mut open.cursor)
    }

    pub fn active_filter(&self) -> &Filter {
        self.open.as_ref().map_or(&self.filter, |open| &open.filter)
    }

    fn filter_mut(&mut self) -> &mut Filter {
        self.open.as_mut().map_or(&mut self.filter, |open| &mut open.filter)
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor().index)
    }

    /// The open group, or the one under the cursor.
    pub fn current_group(&self) -> Option<&GroupId> {
        self.open.as_ref().map(|open| &open.group).or_else(|| self.selected()?.group())
    }

    /// The groups whose figures are on the screen.
    pub fn visible_groups(&self) -> Vec<GroupId> {
        let shown =
            self.rows.iter().skip(self.cursor().top).take(self.page).filter(|row| !matches!(row, Row::Event(_)));
        let mut groups: Vec<_> = shown.filter_map(Row::group).cloned().collect();
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    /// Builds the rows for `scene`. Do so before drawing it or passing it to [`Self::update`].
    pub fn refresh(&mut self, scene: &Scene) {
        self.rows_are_stale = false;
        self.rows = match (&self.open, self.screen) {
            (Some(open), _) => rows::of_group(scene, open),
            (None, Screen::Groups) => rows::groups(scene, &self.filter, self.order),
            (None, Screen::Topics) => rows::topics(scene, &self.filter),
            (None, Screen::Events) => rows::events(scene, &self.filter),
            (None, Screen::Retention) => rows::retention(scene, &self.filter),
        };
        let Cursor { index, key, .. } = self.cursor();
        let is_held = |row: &Row| key.as_ref() == Some(&row.key(&scene.detail));
        let found = match key {
            None => Some(0),
            Some(_) if self.rows.get(*index).is_some_and(is_held) => Some(*index),
            Some(_) => self.rows.iter().position(is_held),
        };
        self.cursor_mut().index = found.unwrap_or(*index).min(self.rows.len().saturating_sub(1));
    }

    /// Scrolls so that the cursor is among `room` rows, and returns the first of them.
    pub fn scroll(&mut self, room: usize) -> usize {
        self.page = room.max(1);
        let (page, count) = (self.page, self.rows.len());
        let cursor = self.cursor_mut();
        cursor.top =
            cursor.top.clamp((cursor.index + 1).saturating_sub(page), cursor.index).min(count.saturating_sub(page));
        cursor.top
    }

    pub fn update(&mut self, key: KeyEvent, scene: &Scene, calendar: &Calendar) -> Option<Effect> {
        (self.notice, self.rows_are_stale) = (None, true);
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return match key.code {
                KeyCode::Char('c') => Some(Effect::Quit { keep_screen: false }),
                KeyCode::Char('z') => Some(Effect::Suspend),
                _ => None,
            };
        }
        if let Some(prompt) = self.prompt.take() {
            self.type_into(&prompt, key.code, scene, calendar);
            return None;
        }
        let action = keys::action(key.code)?;
        if let Some(line) = self.help.take() {
            match action {
                Action::Move(lines) => self.help = Some(line.saturating_add_signed(lines)),
                Action::Page(pages) => self.help = Some(line.saturating_add_signed(pages * self.page as isize)),
                Action::Quit => return Some(Effect::Quit { keep_screen: false }),
                _ => {}
            }
            return None;
        }
        self.act(action, scene)
    }

    fn type_into(&mut self, prompt: &Prompt, key: KeyCode, scene: &Scene, calendar: &Calendar) {
        let mut text = match prompt {
            Prompt::Filter => self.active_filter().text.clone(),
            Prompt::Time(text) => text.clone(),
        };
        match key {
            KeyCode::Char(letter) if text.len() < 200 => text.push(letter),
            KeyCode::Backspace => drop(text.pop()),
            KeyCode::Esc => text.clear(),
            _ => {}
        }
        let done = matches!(key, KeyCode::Enter | KeyCode::Esc);
        match prompt {
            Prompt::Filter => {
                self.filter_mut().set(text);
                self.prompt = (!done).then_some(Prompt::Filter);
            }
            Prompt::Time(_) if !done => self.prompt = Some(Prompt::Time(text)),
            Prompt::Time(_) if text.is_empty() => {}
            Prompt::Time(_) => match calendar.parse(&text, scene.at, scene.span.1) {
                Ok(time) => self.travel(time, scene),
                Err(complaint) => self.notice = Some(complaint),
            },
        }
    }

    fn travel(&mut self, time: Time, scene: &Scene) {
        self.playhead.go_to(time, scene.span);
        if time < scene.span.0 {
            self.notice = Some("This is as far back as it goes.".into());
        } else if time > scene.span.1.shifted(999) && self.playhead.replay {
            self.notice = Some("This is the end of the recording.".into());
        }
    }

    fn act(&mut self, action: Action, scene: &Scene) -> Option<Effect> {
        match action {
            Action::Move(rows) => self.move_by(rows, scene),
            Action::Page(pages) => self.move_by(pages * self.page as isize, scene),
            Action::Open => self.enter(scene),
            Action::Back => self.leave(),
            Action::Fold(folded) => self.fold(folded, scene),
            Action::Show(screen) => (self.screen, self.open) = (screen, None),
            Action::NextScreen(step) => {
                (self.screen, self.open) = (Screen::ALL[(self.screen as isize + step).rem_euclid(4) as usize], None);
            }
            Action::Filter => self.prompt = Some(Prompt::Filter),
            Action::Sort | Action::Reverse | Action::Layout => self.rearrange(action),
            Action::Pause => self.playhead.toggle(scene.at, scene.span),
            Action::Step(direction) => {
                self.travel(scene.at.shifted(direction * self.playhead.step().as_millis() as i64), scene);
            }
            Action::JumpToEvent(direction) => return self.jump(direction, scene),
            Action::GoTo => self.prompt = Some(Prompt::Time(String::new())),
            Action::Speed(direction) => self.playhead.change_speed(direction),
            Action::Zoom(direction) => self.playhead.zoom(direction, scene.at - scene.span.0),
            Action::SavePicture => return Some(Effect::SavePicture),
            Action::SaveBundle => return Some(Effect::SaveBundle),
            Action::Copy => return Some(Effect::Copy),
            Action::SaveOffsets => return self.current_group().cloned().map(Effect::SaveOffsets),
            Action::Help => self.help = Some(0),
            Action::Quit => return Some(Effect::Quit { keep_screen: false }),
            Action::QuitKeepingScreen => return Some(Effect::Quit { keep_screen: true }),
        }
        None
    }

    fn move_by(&mut self, rows: isize, scene: &Scene) {
        let index = self.cursor().index.saturating_add_signed(rows).min(self.rows.len().saturating_sub(1));
        let key = self.rows.get(index).map(|row| row.key(&scene.detail));
        if let (Some(Open { part: Some(part), .. }), Some(Key::Part(next))) = (&mut self.open, &key) {
            part.clone_from(next);
        }
        let cursor = self.cursor_mut();
        (cursor.index, cursor.key) = (index, key);
    }

    fn enter(&mut self, scene: &Scene) {
        self.move_by(0, scene);
        let Some(row) = self.selected().cloned() else { return };
        if let Row::Event(event) = &row {
            self.playhead.go_to(event.time, scene.span);
        }
        match (&mut self.open, row.key(&scene.detail), row.group()) {
            (Some(open), Key::Part(part), _) => open.part = Some(part),
            (None, _, Some(group)) => self.open_group(group.clone()),
            _ => {}
        }
    }

    fn leave(&mut self) {
        match &mut self.open {
            Some(open) if open.part.is_some() => open.part = None,
            Some(open) if open.filter.text.is_empty() => self.open = None,
            _ => self.filter_mut().set(String::new()),
        }
    }

    fn fold(&mut self, folded: bool, scene: &Scene) {
        let member = match self.selected() {
            Some(Row::Member { index, .. }) => Some(*index),
            Some(Row::Partition(index)) => scene.detail.partitions[*index].member,
            _ => None,
        };
        if let (Some(open @ Open { layout: Layout::Members, .. }), Some(member)) = (&mut self.open, member) {
            let id = scene.detail.members[member].member().id.clone();
            open.cursor.key = Some(Key::Part(Part::Member(id.clone())));
            open.folds.insert(id, folded);
        }
    }

    fn rearrange(&mut self, action: Action) {
        match (&mut self.open, action) {
            (Some(open), Action::Layout) => open.layout = open.layout.next(),
            (Some(open), Action::Sort) => open.order.advance(&Sort::IN_GROUP),
            (Some(open), _) => open.order.reversed ^= true,
            (None, Action::Sort) if self.screen == Screen::Groups => self.order.advance(&Sort::ALL),
            (None, Action::Reverse) if self.screen == Screen::Groups => self.order.reversed ^= true,
            (None, _) => return,
        }
        // Whoever sorts wants to see what comes first.
        *self.cursor_mut() = Cursor::default();
    }

    fn jump(&mut self, direction: i64, scene: &Scene) -> Option<Effect> {
        let group = self.open.as_ref().map(|open| open.group.clone());
        match event_beyond(scene.history, scene.at, direction, group.as_ref()) {
            Some(time) => self.playhead.go_to(time, scene.span),
            None if direction > 0 && self.playhead.replay => return Some(Effect::FindNextEvent(group)),
            None => {
                self.notice = Some(format!("There is no {} event.", if direction < 0 { "earlier" } else { "later" }));
            }
        }
        None
    }
}

impl Layout {
    pub fn next(self) -> Self {
        match self {
            Self::Members => Self::Partitions,
            Self::Partitions => Self::Heat,
            Self::Heat => Self::Members,
        }
    }
}

/// The time of the nearest event before or after `at`, of `group` or of any.
pub fn event_beyond(
    history: &crate::history::History,
    at: Time,
    direction: i64,
    group: Option<&GroupId>,
) -> Option<Time> {
    let events = history
        .events_until(Time::MAX)
        .filter(|event| event.weight > Weight::Minor && group.is_none_or(|group| *group == event.group));
    let mut times = events.map(|event| event.time);
    if direction < 0 { times.rfind(|time| *time < at) } else { times.find(|time| *time > at) }
}
