//! A frame as a picture or as text, cell for cell. The font is built in, so any host gives the same picture.

mod png;
mod shapes;
mod svg;

use std::sync::LazyLock;

use ab_glyph::FontRef;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

pub use png::png;
pub use svg::svg;

/// In pixels: twice a usual terminal's, so that a picture stays crisp on a dense screen and in print.
const CELL: (usize, usize) = (18, 36);
const BASELINE: usize = 27;
const MARGIN: usize = 24;
/// The font's em at which its advance is one cell.
const EM: f32 = 29.9;

static FONTS: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    let faces: [&[u8]; 2] = [
        include_bytes!("../../assets/font/DejaVuSansMono.ttf"),
        include_bytes!("../../assets/font/DejaVuSansMono-Bold.ttf"),
    ];
    faces.map(|face| FontRef::try_from_slice(face).expect("the built-in fonts are valid"))
});

type Rgb = [u8; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Paper {
    Dark,
    Light,
}

impl Paper {
    fn background(self) -> Rgb {
        if self == Self::Dark { [0x16, 0x19, 0x20] } else { [0xff; 3] }
    }

    /// Frames for export are drawn in the dark, light or mono theme, which use 256-colour numbers only.
    fn ink(self, colour: Color, modifier: Modifier) -> Rgb {
        match colour {
            Color::Indexed(grey @ 232..) => [8 + (grey - 232) * 10; 3],
            Color::Indexed(cube @ 16..) => {
                [36, 6, 1].map(|step| (cube - 16) / step % 6).map(|level| if level == 0 { 0 } else { 55 + level * 40 })
            }
            _ if modifier.contains(Modifier::DIM) => [0x88; 3],
            _ if self == Self::Dark => [0xe2, 0xe5, 0xea],
            _ => [0x1c, 0x20, 0x26],
        }
    }
}

/// A character that is to be drawn, at its top left pixel.
struct Mark {
    x: usize,
    y: usize,
    letter: char,
    cells: usize,
    bold: bool,
    ink: Rgb,
}

/// The cells of row `y` that begin a character, with their columns.
fn symbols(buffer: &Buffer, y: u16) -> impl Iterator<Item = (usize, &ratatui::buffer::Cell)> {
    let mut next = 0;
    (0..buffer.area.width).map(move |x| (usize::from(x), &buffer[(x, y)])).filter(move |(x, cell)| {
        let begins = *x >= next;
        if begins {
            next = x + cell.symbol().width();
        }
        begins
    })
}

fn marks(buffer: &Buffer, paper: Paper) -> impl Iterator<Item = Mark> {
    (0..buffer.area.height).flat_map(move |y| {
        symbols(buffer, y).filter_map(move |(x, cell)| {
            Some(Mark {
                x: MARGIN + x * CELL.0,
                y: MARGIN + usize::from(y) * CELL.1,
                letter: cell.symbol().chars().next().filter(|letter| *letter != ' ')?,
                cells: cell.symbol().width(),
                bold: cell.modifier.contains(Modifier::BOLD),
                ink: paper.ink(cell.fg, cell.modifier),
            })
        })
    })
}

fn size(buffer: &Buffer) -> (usize, usize) {
    (usize::from(buffer.area.width) * CELL.0 + 2 * MARGIN, usize::from(buffer.area.height) * CELL.1 + 2 * MARGIN)
}

fn line(buffer: &Buffer, y: u16) -> String {
    symbols(buffer, y).map(|(_, cell)| cell.symbol()).collect::<String>().trim_end().to_owned()
}

pub fn text(buffer: &Buffer) -> String {
    (0..buffer.area.height).map(|y| line(buffer, y) + "\n").collect()
}

/// Text with the terminal's own colour codes, for the scrollback.
pub fn ansi(buffer: &Buffer) -> String {
    use crossterm::style::{Attribute, ContentStyle, Stylize};
    use ratatui::backend::IntoCrossterm;
    let mut text = String::new();
    for y in 0..buffer.area.height {
        let cells: Vec<_> = symbols(buffer, y).map(|(_, cell)| cell).collect();
        let used = cells.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
        for run in cells[..used].chunk_by(|a, b| (a.fg, a.modifier) == (b.fg, b.modifier)) {
            let mut style = ContentStyle {
                foreground_color: (run[0].fg != Color::Reset).then(|| run[0].fg.into_crossterm()),
                ..ContentStyle::new()
            };
            for (modifier, attribute) in [(Modifier::BOLD, Attribute::Bold), (Modifier::DIM, Attribute::Dim)] {
                style = if run[0].modifier.contains(modifier) { style.attribute(attribute) } else { style };
            }
            text += &style.apply(run.iter().map(|cell| cell.symbol()).collect::<String>()).to_string();
        }
        text.push('\n');
    }
    text
}
