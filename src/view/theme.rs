//! Roles and their styles, and the one table from glyphs to ASCII. Words always say what a colour says.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use unicode_width::UnicodeWidthStr;

use crate::analysis::{Health, Severity};
use crate::config::ThemeName;
use crate::observation::GroupState;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Strong,
    Faint,
    Accent,
    /// Large areas, which in a bright colour would outshout the words.
    Chart,
    Good,
    Warning,
    Critical,
    /// Not known, or old.
    Unknown,
}

impl Role {
    pub fn of_health(health: Health) -> Self {
        match health {
            Health::Ok => Self::Good,
            Health::Pending => Self::Faint,
            Health::Unknown => Self::Unknown,
            Health::Warning => Self::Warning,
            Health::Critical => Self::Critical,
        }
    }

    pub fn of_severity(severity: Severity) -> Self {
        match severity {
            Severity::Note => Self::Faint,
            Severity::Warning => Self::Warning,
            Severity::Critical => Self::Critical,
        }
    }

    pub fn of_state(state: GroupState) -> Self {
        match state {
            GroupState::Stable => Self::Good,
            GroupState::Empty => Self::Critical,
            GroupState::Dead => Self::Unknown,
            _ => Self::Warning,
        }
    }
}

/// No theme sets a background or the colour of plain text: the terminal's own stay.
pub fn style(theme: ThemeName, role: Role) -> Style {
    // The terminal's own palette, then 256-colour numbers for dark and for light backgrounds.
    let (own, dark, light) = match role {
        Role::Plain => return Style::new(),
        Role::Strong => return Style::new().add_modifier(Modifier::BOLD),
        Role::Faint if matches!(theme, ThemeName::Terminal | ThemeName::Mono) => {
            return Style::new().add_modifier(Modifier::DIM);
        }
        Role::Faint => (Color::Reset, 246, 242),
        Role::Accent => (Color::Cyan, 75, 25),
        Role::Chart => (Color::Blue, 67, 110),
        Role::Good => (Color::Green, 114, 28),
        Role::Warning => (Color::Yellow, 214, 130),
        Role::Critical => (Color::Red, 203, 160),
        Role::Unknown => (Color::Magenta, 176, 91),
    };
    let bold = role == Role::Critical || role == Role::Warning && theme == ThemeName::Mono;
    let style = if bold { Style::new().add_modifier(Modifier::BOLD) } else { Style::new() };
    match theme {
        ThemeName::Terminal => style.fg(own),
        ThemeName::Dark => style.fg(Color::Indexed(dark)),
        ThemeName::Light => style.fg(Color::Indexed(light)),
        ThemeName::Mono => style,
    }
}

const GLYPHS: &str = "▁▂▃▄▅▆▇█▏░▒▓─┤·›→←↑↓…▾▸◆≤";
const IN_ASCII: &str = "__--=###|:+*-|.>><^v~v>*<";

/// Every glyph becomes its stand-in, and any other character outside ASCII a `?` for each of its cells.
pub fn to_ascii(buffer: &mut Buffer) {
    let mut covered = 0;
    for cell in &mut buffer.content {
        let letter = cell.symbol().chars().next().filter(|letter| !letter.is_ascii());
        if let Some(letter) = letter {
            covered = cell.symbol().width();
            cell.set_char(
                GLYPHS.chars().zip(IN_ASCII.chars()).find(|(glyph, _)| *glyph == letter).map_or('?', |pair| pair.1),
            );
        } else if covered > 0 {
            cell.set_char('?');
        }
        covered = covered.saturating_sub(1);
    }
}
