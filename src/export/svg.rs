//! SVG. Letters are outlines, so no font is needed; invisible text over them can be searched and selected.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use ab_glyph::{Font, OutlineCurve};
use ratatui::buffer::Buffer;

use super::shapes::patches;
use super::{BASELINE, CELL, EM, FONTS, MARGIN, Mark, Paper, Rgb, line, marks, size};

pub fn svg(buffer: &Buffer, paper: Paper) -> String {
    let mut svg = String::new();
    write_svg(&mut svg, buffer, paper).expect("a string takes any write");
    svg
}

fn write_svg(svg: &mut String, buffer: &Buffer, paper: Paper) -> fmt::Result {
    let (width, height) = size(buffer);
    let marks: Vec<_> = marks(buffer, paper).collect();
    let shapes: BTreeMap<_, _> = marks.iter().map(|mark| (id(mark), mark)).collect();
    let shapes: BTreeMap<_, _> = shapes.into_iter().filter_map(|(id, mark)| Some((id, shape(mark)?))).collect();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{}" height="{}" viewBox="0 0 {width} {height}" font-family="monospace" font-size="{EM}">"#,
        width / 2,
        height / 2,
    )?;
    writeln!(svg, r#"<rect width="{width}" height="{height}" fill="{}"/>"#, hex(paper.background()))?;
    svg.push_str("<defs>\n");
    for (id, shape) in &shapes {
        writeln!(svg, r#"<g id="{id}">{shape}</g>"#)?;
    }
    svg.push_str("</defs>\n");
    for run in marks.chunk_by(|a, b| a.ink == b.ink && a.y == b.y) {
        write!(svg, r#"<g fill="{}" transform="translate(0 {})">"#, hex(run[0].ink), run[0].y)?;
        for mark in run {
            if shapes.contains_key(&id(mark)) {
                write!(svg, r##"<use xlink:href="#{}" x="{}"/>"##, id(mark), mark.x)?;
            } else {
                // The built-in font lacks it, and the viewer's may not.
                let middle = mark.x + mark.cells * CELL.0 / 2;
                write!(
                    svg,
                    r#"<text x="{middle}" y="{BASELINE}" text-anchor="middle">{}</text>"#,
                    escaped(&mark.letter.to_string())
                )?;
            }
        }
        svg.push_str("</g>\n");
    }
    for (y, text) in
        (0..buffer.area.height).map(|y| (usize::from(y), line(buffer, y))).filter(|(_, text)| !text.is_empty())
    {
        let (y, length) = (MARGIN + y * CELL.1 + BASELINE, crate::text::width(&text) * CELL.0);
        writeln!(
            svg,
            r#"<text x="{MARGIN}" y="{y}" textLength="{length}" fill-opacity="0" xml:space="preserve">{}</text>"#,
            escaped(&text)
        )?;
    }
    svg.write_str("</svg>\n")
}

fn id(mark: &Mark) -> String {
    format!("{}{:x}", if mark.bold { 'b' } else { 'r' }, mark.letter as u32)
}

fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// XML has no way to write its two non-characters.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "?")
}

fn shape(mark: &Mark) -> Option<String> {
    if let Some(patches) = patches(mark.letter) {
        let rects = patches.iter().map(|patch| {
            let (x, y, width, height, opacity) = (patch.x, patch.y, patch.width, patch.height, patch.opacity);
            format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" opacity="{opacity}" shape-rendering="crispEdges"/>"#)
        });
        return Some(rects.collect());
    }
    let font = &FONTS[usize::from(mark.bold)];
    let outline = font.outline(Some(font.glyph_id(mark.letter)).filter(|id| id.0 != 0)?)?;
    let (mut path, mut pen) = (Vec::new(), None);
    for curve in outline.curves {
        let (command, points) = match curve {
            OutlineCurve::Line(from, to) => ('L', vec![from, to]),
            OutlineCurve::Quad(from, control, to) => ('Q', vec![from, control, to]),
            OutlineCurve::Cubic(from, first, second, to) => ('C', vec![from, first, second, to]),
        };
        if pen != Some(points[0]) {
            path.push(format!("M{} {}", points[0].x, points[0].y));
        }
        path.push(command.to_string());
        path.extend(points[1..].iter().map(|point| format!("{} {}", point.x, point.y)));
        pen = points.last().copied();
    }
    let (scale, indent) = (EM / font.units_per_em()?, (mark.cells - 1) * CELL.0 / 2);
    Some(format!(
        r#"<path transform="matrix({scale:.5} 0 0 -{scale:.5} {indent} {BASELINE})" d="{}"/>"#,
        path.join(" ")
    ))
}
