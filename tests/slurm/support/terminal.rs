//! A program on a real pty.

use std::process::Command;
use std::sync::{Arc, Once};

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};
use signal_hook::consts::SIGINT;
use signal_hook::flag::register_conditional_default;

/// The session is dropped at the program's end, since rexpect's reader then spins and fills memory.
pub struct Terminal(Option<PtySession>);

impl Terminal {
    pub fn run(command: Command) -> Self {
        // A run in the background ignores Ctrl-C, and so would the program. It inherits no handler.
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            register_conditional_default(SIGINT, Arc::new(true.into())).unwrap();
        });
        let mut session = spawn_command(command, Some(120_000)).unwrap();
        session.process_mut().set_kill_timeout(Some(500));
        Self(Some(session))
    }

    fn session(&mut self) -> &mut PtySession {
        self.0.as_mut().unwrap()
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.session().send(keys).unwrap();
        self.session().flush().unwrap();
        self
    }

    /// Shows what is on the screen to a test that fails.
    pub fn drain(&mut self) {
        print!(
            "{}",
            String::from_iter(std::iter::from_fn(|| self.session().try_read())).escape_debug()
        );
    }

    /// All that came before `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        self.session().exp_string(text).unwrap()
    }

    /// Answers once the program reads: what comes earlier is dropped as typed ahead.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) -> String {
        let screen = self.until(question);
        self.types(keys);
        screen
    }

    /// The rest of the screen, and the status; 128 plus the signal that ended it.
    pub fn end(&mut self) -> (String, i32) {
        let mut session = self.0.take().unwrap();
        let rest = session.exp_eof().unwrap();
        match session.process().wait().unwrap() {
            WaitStatus::Exited(_, status) => (rest, status),
            WaitStatus::Signaled(_, signal, _) => (rest, 128 + signal as i32),
            other => panic!("{other:?}"),
        }
    }
}
