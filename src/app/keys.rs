//! The one table of keys. Dispatch, the footer, the help screen and the manual's check all read it.

use crossterm::event::KeyCode::{
    self, BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

use super::Screen;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(isize),
    Page(isize),
    Open,
    Back,
    Fold(bool),
    Show(Screen),
    NextScreen(isize),
    Filter,
    Sort,
    Reverse,
    Layout,
    Pause,
    Step(i64),
    JumpToEvent(i64),
    GoTo,
    Speed(i32),
    Zoom(isize),
    SavePicture,
    SaveBundle,
    Copy,
    SaveOffsets,
    Help,
    Quit,
    QuitKeepingScreen,
}

pub struct Binding {
    /// As the help screen and the manual write them.
    pub keys: &'static str,
    pub meaning: &'static str,
    actions: &'static [(KeyCode, Action)],
}

const fn bind(keys: &'static str, meaning: &'static str, actions: &'static [(KeyCode, Action)]) -> Binding {
    Binding { keys, meaning, actions }
}

use Action as A;

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("↑ ↓ k j", "move", &[(Up, A::Move(-1)), (Down, A::Move(1)), (Char('k'), A::Move(-1)), (Char('j'), A::Move(1))]),
    bind("PgUp PgDn", "move by a page", &[(PageUp, A::Page(-1)), (PageDown, A::Page(1))]),
    bind("g G", "first row, last row", &[
        (Char('g'), A::Move(isize::MIN)), (Char('G'), A::Move(isize::MAX)), (Home, A::Move(isize::MIN)), (End, A::Move(isize::MAX)),
    ]),
    bind("Enter", "open the group, member, partition or event", &[(Enter, A::Open)]),
    bind("Esc", "back, or clear the filter", &[(Esc, A::Back)]),
    bind("← → h l", "fold or unfold a member", &[
        (Left, A::Fold(true)), (Right, A::Fold(false)), (Char('h'), A::Fold(true)), (Char('l'), A::Fold(false)),
    ]),
    bind("1 2 3 4 Tab", "Groups, Topics, Events, Retention, next screen", &[
        (Char('1'), A::Show(Screen::Groups)), (Char('2'), A::Show(Screen::Topics)), (Char('3'), A::Show(Screen::Events)),
        (Char('4'), A::Show(Screen::Retention)), (Tab, A::NextScreen(1)), (BackTab, A::NextScreen(-1)),
    ]),
    bind("/", "filter as you type: smart-case regex, ! inverts", &[(Char('/'), A::Filter)]),
    bind("s S", "sort by the next column, reverse", &[(Char('s'), A::Sort), (Char('S'), A::Reverse)]),
    bind("v", "by member, by partition, heat map", &[(Char('v'), A::Layout)]),
    bind("Space", "pause, or back to live; collecting goes on", &[(Char(' '), A::Pause)]),
    bind("[ ]", "step back or forward in time", &[(Char('['), A::Step(-1)), (Char(']'), A::Step(1))]),
    bind("{ }", "jump to the previous or next event", &[(Char('{'), A::JumpToEvent(-1)), (Char('}'), A::JumpToEvent(1))]),
    bind("t", "go to a time, such as 07:31 or -5m", &[(Char('t'), A::GoTo)]),
    bind("< >", "play a recording slower or faster", &[(Char('<'), A::Speed(-1)), (Char('>'), A::Speed(1))]),
    bind("+ -", "zoom the chart in or out", &[(Char('+'), A::Zoom(-1)), (Char('='), A::Zoom(-1)), (Char('-'), A::Zoom(1))]),
    bind("e", "save this screen as PNG, SVG and text", &[(Char('e'), A::SavePicture)]),
    bind("E", "save a postmortem bundle", &[(Char('E'), A::SaveBundle)]),
    bind("y", "copy this screen to the clipboard (OSC 52)", &[(Char('y'), A::Copy)]),
    bind("w", "save the group's offsets as a reset file", &[(Char('w'), A::SaveOffsets)]),
    bind("?", "help", &[(Char('?'), A::Help)]),
    bind("q Ctrl-C", "quit", &[(Char('q'), A::Quit)]),
    bind("Q", "quit, and leave the screen in the scrollback", &[(Char('Q'), A::QuitKeepingScreen)]),
    bind("Ctrl-Z", "suspend", &[]),
];

pub fn action(key: KeyCode) -> Option<Action> {
    BINDINGS.iter().flat_map(|binding| binding.actions).find(|(bound, _)| *bound == key).map(|(_, action)| *action)
}

/// How the footer names the key for `action`: a pair such as `[ ]` whole, and otherwise the first.
pub fn hint(action: Action) -> &'static str {
    let keys = BINDINGS
        .iter()
        .find(|binding| binding.actions.iter().any(|(_, bound)| *bound == action))
        .map_or("", |binding| binding.keys);
    match action {
        A::Step(_) | A::JumpToEvent(_) | A::Speed(_) | A::Zoom(_) | A::Page(_) => keys,
        _ => keys.split(' ').next().unwrap_or(keys),
    }
}
