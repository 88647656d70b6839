//! Blocks and lines, drawn as rectangles so that neighbours join without a seam.

use super::CELL;

/// A part of a cell, in pixels, with how much of the ink it takes.
pub struct Patch {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
    pub opacity: f32,
}

pub fn patches(letter: char) -> Option<Vec<Patch>> {
    let (width, height) = CELL;
    let solid = |x, y, width, height| Patch { x, y, width, height, opacity: 1.0 };
    Some(match letter {
        '▁'..='█' => {
            let filled = height * (letter as usize - '▁' as usize + 1) / 8;
            vec![solid(0, height - filled, width, filled)]
        }
        '▏' => vec![solid(0, height / 4, 2, height * 3 / 4)],
        '░'..='▓' => {
            vec![Patch { opacity: (letter as usize - '░' as usize + 1) as f32 / 4.0, ..solid(0, 0, width, height) }]
        }
        '─' => vec![solid(0, height / 2 - 1, width, 2)],
        '┤' => vec![solid(width / 2 - 1, 0, 2, height), solid(0, height / 2 - 1, width / 2, 2)],
        _ => return None,
    })
}
