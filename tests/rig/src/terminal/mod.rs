//! A program in a pseudo-terminal, seen as its user would see it.

mod emulator;

use std::fs::File;
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use emulator::Emulator;
use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::termios::{ControlModes, InputModes, LocalModes, OutputModes, Winsize, tcgetattr, tcsetwinsize};

use crate::process::without_spawning;
use crate::{PATIENCE, Process, Signal, children_of, until};

/// What a full-screen program changes, and must put back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modes {
    pub termios: (InputModes, OutputModes, ControlModes, LocalModes),
    pub alternate_screen: bool,
    pub cursor_hidden: bool,
    /// The sequences that would set its keypad, paste and mouse modes.
    pub input_modes: String,
}

impl Modes {
    fn read(master: &File, emulator: &Emulator) -> Self {
        let termios = tcgetattr(master).expect("the terminal's settings");
        let display = emulator.display();
        let screen = display.parser.screen();
        Self {
            termios: (termios.input_modes, termios.output_modes, termios.control_modes, termios.local_modes),
            alternate_screen: screen.alternate_screen(),
            cursor_hidden: screen.hide_cursor(),
            input_modes: screen.input_mode_formatted(),
        }
    }

    pub fn is_raw(&self) -> bool {
        !self.termios.3.intersects(LocalModes::ICANON | LocalModes::ECHO)
    }
}

pub struct Terminal {
    process: Process,
    emulator: Emulator,
    /// `None` after a hang-up.
    master: Option<File>,
    initial_modes: Modes,
}

impl Terminal {
    /// Runs `command` as the leader of a new session, in a UTF-8 colour terminal unless its environment says otherwise.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        let size = PtySize { rows, cols: columns, ..PtySize::default() };
        let pty = without_spawning(|| native_pty_system().openpty(size)).expect("a pseudo-terminal");
        let master = duplicate(&*pty.master);
        let emulator = Emulator::start(duplicate(&*pty.master), columns, rows);
        let initial_modes = Modes::read(&master, &emulator);
        let child: Box<dyn portable_pty::Child> =
            without_spawning(|| pty.slave.spawn_command(translate(command))).expect("the program starts");
        let child = child.downcast::<Child>().expect("an ordinary child process on Unix");
        Self { process: Process::adopt_leader(*child), emulator, master: Some(master), initial_modes }
    }

    /// Types `keys`: text, or sequences such as `"\r"` for Enter and `"\x03"` for Ctrl-C.
    pub fn send(&self, keys: &str) {
        self.master().write_all(keys.as_bytes()).expect("the terminal takes input");
    }

    /// The text on the screen, a line for each row.
    pub fn text(&self) -> String {
        let display = self.emulator.display();
        let screen = display.parser.screen();
        screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
    }

    /// The screen with its colours and attributes.
    pub fn screen(&self) -> vt100::Screen {
        self.emulator.display().parser.screen().clone()
    }

    /// Everything that the program has written.
    pub fn output(&self) -> Vec<u8> {
        self.emulator.display().bytes.clone()
    }

    /// Waits until the screen's text satisfies `accept`, and returns it. A failure shows the screen.
    #[track_caller]
    pub fn wait_for(&self, what: &str, accept: impl FnMut(&str) -> bool) -> String {
        self.wait_within(what, PATIENCE, accept)
    }

    #[track_caller]
    pub fn wait_within(&self, what: &str, timeout: Duration, mut accept: impl FnMut(&str) -> bool) -> String {
        let (shown, text) = until(what, timeout, || {
            let (ended, text) = (self.emulator.has_ended(), self.text());
            let shown = accept(&text);
            if shown || ended { Ok((shown, text)) } else { Err(text) }
        });
        assert!(shown, "the program ended before showing {what}\n{text}");
        text
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.emulator.resize(columns, rows);
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(self.master(), size).expect("the terminal takes a new size");
    }

    /// The modes before the program started.
    pub fn initial_modes(&self) -> &Modes {
        &self.initial_modes
    }

    pub fn modes(&self) -> Modes {
        Modes::read(self.master(), &self.emulator)
    }

    /// Takes the terminal away, as a dropped SSH connection does.
    pub fn hang_up(&mut self) {
        self.emulator.stop();
        self.master = None;
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn children(&self) -> Vec<u32> {
        children_of(self.id())
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// How the program ended, or `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.status()
    }

    /// Waits for the program to end, and for its last output to reach the screen.
    #[track_caller]
    pub fn wait_for_exit(&mut self, timeout: Duration) -> ExitStatus {
        let status = until("the program to end", timeout, || self.status().ok_or_else(|| self.text()));
        until("every process to let go of the terminal", PATIENCE, || self.emulator.has_ended());
        status
    }

    fn master(&self) -> &File {
        self.master.as_ref().expect("a terminal that has not hung up")
    }
}

/// portable-pty's own reader cannot be interrupted and its writer types Ctrl-D when dropped. Neither would do for
/// a hang-up.
#[expect(unsafe_code, reason = "portable-pty gives the descriptor only as a number")]
fn duplicate(master: &dyn MasterPty) -> File {
    let number = master.as_raw_fd().expect("a descriptor on Unix");
    // SAFETY: `master` owns the descriptor, and is borrowed for as long as it is used here.
    let borrowed = unsafe { BorrowedFd::borrow_raw(number) };
    borrowed.try_clone_to_owned().expect("a second descriptor").into()
}

fn translate(command: &Command) -> CommandBuilder {
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.cwd(command.get_current_dir().unwrap_or(&std::env::current_dir().expect("a working folder")));
    builder.env("TERM", "xterm-256color");
    builder.env("LC_ALL", "C.UTF-8");
    builder.env_remove("NO_COLOR");
    for (key, value) in command.get_envs() {
        match value {
            Some(value) => builder.env(key, value),
            None => builder.env_remove(key),
        }
    }
    builder
}
