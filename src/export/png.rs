//! PNG.

use ab_glyph::{Font, PxScale};
use foldhash::HashMap;
use ratatui::buffer::Buffer;

use super::shapes::patches;
use super::{BASELINE, CELL, EM, FONTS, Paper, marks, size};

/// Pixels from a cell's top left corner, each with how much of it the ink covers.
type Coverage = Vec<(i32, i32, f32)>;

pub fn png(buffer: &Buffer, paper: Paper) -> Vec<u8> {
    let (width, height) = size(buffer);
    let mut pixels = paper.background().repeat(width * height);
    let mut known: HashMap<(char, bool), Coverage> = HashMap::default();
    for mark in marks(buffer, paper) {
        for &(x, y, cover) in
            known.entry((mark.letter, mark.bold)).or_insert_with(|| coverage(mark.letter, mark.bold, mark.cells)).iter()
        {
            let index = (mark.y.wrapping_add_signed(y as isize) * width + mark.x.wrapping_add_signed(x as isize)) * 3;
            for (pixel, ink) in pixels.iter_mut().skip(index).zip(mark.ink) {
                *pixel = (f32::from(*pixel) + (f32::from(ink) - f32::from(*pixel)) * cover + 0.5) as u8;
            }
        }
    }
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::NoFilter);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&pixels))
        .expect("the sizes agree, and memory takes any write");
    file
}

fn coverage(letter: char, bold: bool, cells: usize) -> Coverage {
    let mut pixels = Coverage::new();
    let mut fill = |x: usize, y: usize, width: usize, height: usize, cover| {
        pixels.extend((y..y + height).flat_map(|y| (x..x + width).map(move |x| (x as i32, y as i32, cover))));
    };
    if let Some(patches) = patches(letter) {
        patches.iter().for_each(|patch| fill(patch.x, patch.y, patch.width, patch.height, patch.opacity));
    } else if FONTS[usize::from(bold)].glyph_id(letter).0 != 0 {
        outline(letter, bold, EM, (((cells - 1) * CELL.0 / 2) as f32, BASELINE as f32), &mut pixels);
    } else {
        // The font lacks it. Its code point, in a box of its size, still tells one name from another.
        let width = cells * CELL.0;
        fill(1, 3, width - 2, CELL.1 - 6, 0.15);
        let code = format!("{:04X}", letter as u32);
        let columns = code.len().div_ceil(2);
        let em = ((width - 4) as f32 / columns as f32 / 0.6).min(16.0);
        for (index, digit) in code.chars().enumerate() {
            let x = width as f32 / 2.0 + ((index % columns) as f32 - columns as f32 / 2.0) * em * 0.6;
            outline(digit, false, em, (x, if index < columns { 17.0 } else { 31.0 }), &mut pixels);
        }
    }
    pixels
}

fn outline(letter: char, bold: bool, em: f32, origin: (f32, f32), pixels: &mut Coverage) {
    let font = &FONTS[usize::from(bold)];
    let scale = PxScale::from(em * font.height_unscaled() / font.units_per_em().unwrap_or(2048.0));
    if let Some(glyph) = font.outline_glyph(font.glyph_id(letter).with_scale_and_position(scale, origin)) {
        let corner = glyph.px_bounds().min;
        glyph.draw(|x, y, cover| {
            if cover > 0.0 {
                pixels.push((corner.x as i32 + x as i32, corner.y as i32 + y as i32, cover.min(1.0)));
            }
        });
    }
}
