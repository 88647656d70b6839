//! The thread that plays the terminal: it turns a program's output into a screen.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const CURSOR_QUERY: &[u8] = b"\x1b[6n";
const STOP_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub struct Display {
    pub parser: vt100::Parser,
    pub bytes: Vec<u8>,
}

pub struct Emulator {
    display: Arc<Mutex<Display>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Emulator {
    pub fn start(master: File, columns: u16, rows: u16) -> Self {
        let parser = vt100::Parser::new(cells(rows), cells(columns), 0);
        let display = Arc::new(Mutex::new(Display { parser, bytes: Vec::new() }));
        let stop = Arc::new(AtomicBool::new(false));
        let thread = thread::spawn({
            let (display, stop) = (display.clone(), stop.clone());
            move || emulate(master, &display, &stop)
        });
        Self { display, stop, thread: Some(thread) }
    }

    pub fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().expect("no panic in the emulator")
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.display().parser.set_size(cells(rows), cells(columns));
    }

    /// Whether all output has been read, and no process can write more.
    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Returns once the thread has closed its copy of the master.
    pub fn stop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.stop();
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a terminal of at least one cell")
}

fn emulate(mut master: File, display: &Mutex<Display>, stop: &AtomicBool) {
    let mut buffer = vec![0; 64 << 10];
    while !stop.load(Ordering::Relaxed) {
        if !poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&STOP_CHECK)).is_ok_and(|ready| ready > 0) {
            continue;
        }
        let Ok(count @ 1..) = master.read(&mut buffer) else { break };
        let output = &buffer[..count];
        let mut display = display.lock().expect("no panic while the screen was read");
        display.parser.process(output);
        display.bytes.extend_from_slice(output);
        // A program that asks where the cursor is waits for the answer.
        if output.windows(CURSOR_QUERY.len()).any(|window| window == CURSOR_QUERY) {
            let (row, column) = display.parser.screen().cursor_position();
            let _ = master.write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
        }
    }
}
