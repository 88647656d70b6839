//! Raw mode, input, signals and hang-ups. The terminal is put back on every way out.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use base64::Engine;
use crossterm::event::{Event, KeyEvent, KeyEventKind};
use crossterm::{cursor, execute, terminal};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

/// How long the main loop has to finish by itself. It cannot while it is stuck writing to a dead connection.
const GRACE: Duration = Duration::from_millis(600);

static ENTERED: AtomicBool = AtomicBool::new(false);

pub enum Input {
    Key(KeyEvent),
    Resized,
    Suspend,
    Resumed,
    /// With the signal, or SIGHUP for a terminal that has gone.
    End(i32),
}

pub struct Terminal {
    screen: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
}

impl Terminal {
    pub fn enter(send: impl Fn(Input) + Clone + Send + 'static) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            signal_hook::low_level::exit(101);
        }));
        // The theme has already honoured NO_COLOR. crossterm's own way would lose bold and reverse too.
        crossterm::style::force_color_output(true);
        watch_signals(send.clone())?;
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        let mut terminal = Self { screen };
        terminal.resume()?;
        let on_hang_up = send.clone();
        // crossterm's loop spins for ever once the terminal has gone, so that is watched for outside it.
        thread::spawn(move || {
            while !has_hung_up(None) {}
            end(&on_hang_up, SIGHUP);
        });
        thread::spawn(move || {
            while let Ok(event) = crossterm::event::read() {
                match event {
                    Event::Key(key) if key.kind != KeyEventKind::Release => send(Input::Key(key)),
                    Event::Resize(..) => send(Input::Resized),
                    _ => {}
                }
            }
            end(&send, SIGHUP);
        });
        Ok(terminal)
    }

    pub fn resume(&mut self) -> io::Result<()> {
        if !ENTERED.swap(true, Ordering::SeqCst) {
            terminal::enable_raw_mode()?;
            execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
        }
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Returns once the process has been continued.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        signal_hook::low_level::emulate_default_handler(SIGTSTP)?;
        self.resume()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        self.screen.draw(|frame| draw(frame.buffer_mut())).map(drop)
    }

    pub fn size(&self) -> io::Result<(u16, u16)> {
        self.screen.size().map(|size| (size.width, size.height))
    }

    /// Asks the user's terminal, across SSH, to put `text` on its clipboard.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        let request = format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text));
        // By default tmux drops the request, and passes it on only when its own command makes it.
        if std::env::var_os("TMUX").is_some() {
            let text = text.to_owned();
            thread::spawn(move || copy_through_tmux(&text));
        }
        self.send(&request)
    }

    pub fn ring_bell(&mut self) -> io::Result<()> {
        self.send("\x07")
    }

    fn send(&mut self, sequence: &str) -> io::Result<()> {
        self.screen.backend_mut().write_all(sequence.as_bytes())?;
        Write::flush(self.screen.backend_mut())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Otherwise ratatui would try for itself, and panic on telling a dead terminal that it had failed.
        if self.screen.show_cursor().is_err() {
            restore();
            signal_hook::low_level::exit(128 + SIGHUP);
        }
        restore();
    }
}

fn copy_through_tmux(text: &str) -> io::Result<()> {
    use std::process::{Command, Stdio};
    let mut tmux = Command::new("tmux");
    let mut tmux = tmux
        .args(["load-buffer", "-w", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let written = tmux.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    tmux.wait().and(written)
}

fn restore() {
    if ENTERED.swap(false, Ordering::SeqCst) {
        // Nothing more can be done for a terminal that refuses these.
        let _ = terminal::disable_raw_mode();
        let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
    }
}

/// Whether the other end of standard output has gone. Waits up to `timeout` for that, or for ever.
pub fn has_hung_up(timeout: Option<&Timespec>) -> bool {
    let stdout = io::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], timeout).is_ok_and(|ready| ready > 0)
}

fn watch_signals(send: impl Fn(Input) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    thread::spawn(move || {
        for signal in &mut signals {
            match signal {
                SIGTSTP => send(Input::Suspend),
                SIGCONT => send(Input::Resumed),
                _ => end(&send, signal),
            }
        }
    });
    Ok(())
}

fn end(send: &impl Fn(Input), signal: i32) -> ! {
    send(Input::End(signal));
    thread::sleep(GRACE);
    // Writing to the terminal may be what is stuck, so this gets a moment on another thread, and no more.
    thread::spawn(restore);
    thread::sleep(GRACE / 6);
    signal_hook::low_level::exit(128 + signal)
}
