//! Types into the real binary on a pseudo-terminal, and reads its screen.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Site, eventually};

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    screen: Arc<Mutex<vt100::Parser>>,
    child: Box<dyn Child + Send + Sync>,
}

impl Terminal {
    pub fn open(site: &Site, columns: u16, rows: u16, script: &str) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(site.words(script).into_iter().map(Into::into).collect());
        command.env("TERM", "xterm-256color");
        command.env_remove("NO_COLOR");
        let child = pty.slave.spawn_command(command).unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0)));
        let (mut output, parser) = (pty.master.try_clone_reader().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                parser.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self { keyboard: pty.master.take_writer().unwrap(), master: pty.master, screen, child }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
    }

    /// Waits until `check` likes the screen, and returns its text.
    #[track_caller]
    pub fn until(&self, check: impl Fn(&vt100::Screen, &str) -> bool) -> String {
        eventually(|| {
            let parser = self.screen.lock().unwrap();
            let rows: Vec<String> = parser.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned()).collect();
            let text = rows.join("\n");
            if check(parser.screen(), &text) { Ok(text) } else { Err(format!("the screen stays at:\n{text}")) }
        })
    }

    #[track_caller]
    pub fn shows(&self, parts: &[&str]) -> String {
        self.until(|_, text| parts.iter().all(|part| text.contains(part)))
    }

    /// Waits for the screen to be the one in tests/screens/`name`.txt. `UPDATE=1` rewrites that file.
    #[track_caller]
    pub fn matches(&self, name: &str) {
        let path = format!("{}/tests/screens/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        // The header and the first message name the host and the job.
        let body = |text: &str| {
            text.lines()
                .skip(1)
                .filter(|row| !row.starts_with(" job ") && !row.contains(" ranks on "))
                .map(|row| row.to_owned() + "\n")
                .collect::<String>()
        };
        if std::env::var_os("UPDATE").is_some() {
            std::thread::sleep(std::time::Duration::from_secs(2));
            std::fs::write(&path, body(&self.shows(&[]))).unwrap();
        }
        let expected = std::fs::read_to_string(path).unwrap();
        self.until(|_, text| body(text) == expected);
    }

    pub fn finish(mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}
