//! The full-screen front end. It never awaits a rank: it shows the latest view and sends commands.

mod actions;
mod app;
mod areas;
mod colours;
mod draw;
mod finder;
mod guide;
mod highlight;
mod keys;
mod looks;
mod mouse;
mod pane;
mod prompt;
mod rank_map;
mod readings;
mod row;
mod scrollback;
mod source;
mod theme;
mod values;

use std::io;
use std::time::Duration;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event, EventStream,
    KeyEventKind, MouseEventKind,
};
use crossterm::execute;
use futures_util::{FutureExt, StreamExt};
use ratatui::DefaultTerminal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until};

pub(crate) use self::guide::{Guide, Wish};
pub use self::keys::reference as key_reference;
pub(crate) use self::keys::{Bound, Key, Keymap};
pub(crate) use self::looks::Looks;
pub(crate) use self::theme::Theme;

use self::app::App;
use self::keys::Action;

use crate::model::Frame;
use crate::session::{Ending, Handle};
use crate::system::{self, EndSignals};

/// Floods of output are drawn no more often than this. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(30);

/// Owns the terminal, and gives it back when dropped, or before the message of a panic in any thread.
struct Screen(DefaultTerminal);

impl Screen {
    fn open(has_mouse: bool) -> io::Result<Self> {
        let screen = Self(ratatui::try_init()?);
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        ask_for_input(has_mouse).map(|()| screen)
    }

    /// The inner error is for the user.
    async fn lend_to_editor(&mut self, place: Frame, has_mouse: bool) -> io::Result<Result<(), String>> {
        restore();
        let outcome =
            tokio::task::spawn_blocking(move || system::edit(place.path.unwrap_or_default().as_ref(), place.line))
                .await?;
        execute!(io::stdout(), crossterm::terminal::EnterAlternateScreen)?;
        ask_for_input(has_mouse).and_then(|()| self.reset()).map(|()| outcome)
    }

    /// Takes the terminal again, and draws all of it next time.
    fn reset(&mut self) -> io::Result<()> {
        crossterm::terminal::disable_raw_mode().and_then(|()| crossterm::terminal::enable_raw_mode())?;
        let size = self.0.size()?;
        self.0.resize(size.into())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn ask_for_input(has_mouse: bool) -> io::Result<()> {
    execute!(io::stdout(), EnableBracketedPaste)?;
    if has_mouse { execute!(io::stdout(), EnableMouseCapture) } else { Ok(()) }
}

fn restore() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, DisableMouseCapture, crossterm::cursor::Show);
    let _ = ratatui::try_restore();
}

pub(crate) async fn run<'a>(
    mut session: Handle,
    script: Vec<String>,
    looks: &'a Looks,
    guide: Option<&'a mut dyn Guide>,
) -> io::Result<Ending> {
    let mut views = session.take_view().ok_or_else(|| io::Error::other("the session has no view"))?;
    let mut end_signals = EndSignals::new(&[SignalKind::quit()])?;
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut suspensions = signal(SignalKind::from_raw(libc::SIGTSTP))?;
    let mut resumptions = signal(SignalKind::from_raw(libc::SIGCONT))?;
    let mut screen = Screen::open(looks.has_mouse)?;
    // A mouse that only moves must not wake the screen.
    let is_idle =
        |event: &io::Result<Event>| matches!(event, Ok(Event::Mouse(mouse)) if mouse.kind == MouseEventKind::Moved);
    let listen = || EventStream::new().filter(|event| std::future::ready(!is_idle(event))).fuse();
    let mut events = listen();
    let (mut app, mut highlighted) = App::new(session, script, looks, guide);
    let mut next_frame = Instant::now();
    loop {
        let now = Instant::now();
        app.on_view(&views.borrow_and_update());
        if let Some(ending) = app.ending.take() {
            return Ok(ending);
        }
        if let Some(place) = app.to_edit.take() {
            // The editor's keys must not be read here.
            drop(events);
            app.on_edited(screen.lend_to_editor(place, looks.has_mouse).await?);
            // Nor was its Ctrl-C or Ctrl-Z meant for pdbg.
            let _ = (interrupts.recv().now_or_never(), suspensions.recv().now_or_never());
            events = listen();
        }
        let mut wake = app.wake(now);
        if Instant::now() < next_frame {
            wake = Some(next_frame);
        } else {
            next_frame = Instant::now() + FRAME;
            let drawn = screen.0.size().and_then(|size| {
                app.fit(draw::layout(size.into(), &app));
                screen.0.draw(|frame| draw::screen(frame, &app)).map(drop)
            });
            drawn.unwrap_or_else(|_| app.quit());
        }
        tokio::select! {
            biased;
            Some(event) = events.next(), if !app.quitting => {
                next_frame = Instant::now();
                match event {
                    Ok(Event::Key(key)) if looks.keymap.action(key) == Some(Action::Redraw) => screen.reset()?,
                    Ok(Event::Key(key)) if key.kind != KeyEventKind::Release => actions::on_key(&mut app, key),
                    Ok(Event::Mouse(event)) => mouse::on_mouse(&mut app, event),
                    Ok(Event::Paste(text)) => app.prompt.iter_mut().for_each(|prompt| prompt.paste(&text, &app.vocabulary)),
                    Ok(_) => {}
                    Err(_) => app.quit(),
                }
            }
            () = end_signals.recv() => app.quit(),
            _ = interrupts.recv() => app.session.interrupt(),
            _ = suspensions.recv() => actions::act(&mut app, Action::Suspend),
            _ = resumptions.recv() => screen.reset().unwrap_or_else(|_| app.quit()),
            Some(done) = highlighted.recv() => app.source.note_highlighted(done),
            Ok(()) = views.changed() => {}
            Some(()) = async { sleep_until(wake?).await; Some(()) } => {}
            notice = app.session.notice() => app.on_notices(notice),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    /// Runs itself a second time on a terminal, and panics there.
    #[test]
    fn a_panic_gives_the_terminal_back() {
        if std::env::var_os("ON_TERMINAL").is_some() {
            let mut screen = super::Screen::open(true).unwrap();
            screen.0.draw(|_| {}).unwrap();
            let _ = std::thread::spawn(|| panic!("on purpose")).join();
            std::process::exit(0);
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_gives_the_terminal_back"]);
        command.env("ON_TERMINAL", "1");
        command.env("RUST_BACKTRACE", "0");
        let settings = pty.master.get_termios();
        pty.slave.spawn_command(command).unwrap().wait().unwrap();
        assert_eq!(pty.master.get_termios(), settings);
        drop(pty.slave);
        let mut bytes = Vec::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut bytes);
        let mut terminal = vt100::Parser::default();
        terminal.process(&bytes);
        let screen = terminal.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert!(screen.contents().contains("on purpose"), "{}", screen.contents());
    }
}
