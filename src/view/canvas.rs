//! Writing to the frame. All text passes through here, and is made harmless and kept inside its cells.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};

use super::theme::{self, Role};
use crate::config::ThemeName;
use crate::text;

/// A run of text with one role.
pub type Span = (String, Role);

pub fn span(text: impl Into<String>, role: Role) -> Span {
    (text.into(), role)
}

pub fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(|(text, _)| text::width(text)).sum()
}

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: ThemeName,
    pub width: usize,
    pub height: usize,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: ThemeName) -> Self {
        Self { width: buffer.area.width.into(), height: buffer.area.height.into(), buffer, theme }
    }

    /// Shortens the text to end before the right edge, and returns the column after it.
    pub fn put(&mut self, x: usize, y: usize, text: &str, role: Role) -> usize {
        if y >= self.height || x >= self.width {
            return x;
        }
        let (text, style) = (text::shorten(text, self.width - x), Style::reset().patch(theme::style(self.theme, role)));
        self.buffer.set_stringn(x as u16, y as u16, text, self.width - x, style).0.into()
    }

    pub fn put_spans(&mut self, x: usize, y: usize, spans: &[Span]) -> usize {
        spans.iter().fold(x, |x, (text, role)| self.put(x, y, text, *role))
    }

    /// Ends one column short of the right edge, and returns the column at which it starts.
    pub fn put_right(&mut self, y: usize, spans: &[Span]) -> usize {
        let x = self.width.saturating_sub(spans_width(spans) + 1);
        self.put_spans(x, y, spans);
        x
    }

    /// `── title ────` across the frame.
    pub fn rule(&mut self, y: usize, title: &str) {
        self.put(0, y, &"─".repeat(self.width), Role::Faint);
        self.put(2, y, &format!(" {} ", text::shorten(title, self.width.saturating_sub(6))), Role::Strong);
    }

    pub fn emphasise(&mut self, x: usize, y: usize, width: usize) {
        let area = Rect::new(x as u16, y as u16, width as u16, 1);
        self.buffer.set_style(area, Style::new().add_modifier(Modifier::BOLD));
    }

    /// Draws as many of `lines` as fit in `rows`, and marks the last if more were left.
    pub fn put_lines(&mut self, rows: std::ops::Range<usize>, lines: &[Vec<Span>]) {
        let cut = lines.len() > rows.len();
        for (y, line) in rows.clone().zip(lines) {
            let end = self.put_spans(1, y, line);
            if cut && y + 1 == rows.end {
                self.put(end.min(self.width.saturating_sub(2)), y, " …", Role::Faint);
            }
        }
    }

    /// `text` wrapped to the frame, with `lead` before its first line and the others indented to match.
    pub fn paragraph(&self, lead: Span, text: &str, role: Role) -> Vec<Vec<Span>> {
        let indent = text::width(&lead.0);
        let leads = std::iter::once(lead).chain(std::iter::repeat(span(" ".repeat(indent), Role::Plain)));
        let lines = text::wrap(text, self.width.saturating_sub(indent + 2));
        leads.zip(lines).map(|(lead, line)| vec![lead, span(line, role)]).collect()
    }

    pub fn prose(&self, text: &str, role: Role) -> Vec<Vec<Span>> {
        self.paragraph(span("", Role::Plain), text, role)
    }
}
