//! sacctmgr's own question, for a script that pipes the answer in or waits on a terminal for it.

use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use rustix::process::{Signal, getpid, kill_process};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::cli::Console;
use crate::slurm::QUESTION;

const PATIENCE: Duration = Duration::from_secs(30);
/// This short wait finds an answer that was written without waiting for the question.
const GLANCE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub struct Reply {
    pub is_yes: bool,
    /// Whether the answer came before we had printed the question, so that sacctmgr is to print it.
    pub wants_question: bool,
}

/// Returns `None` if stdin has ended, or stays silent.
pub fn piped_reply(console: &Console, may_ask: bool) -> Option<Reply> {
    let was_asked = !has_input(GLANCE);
    if was_asked {
        if !may_ask {
            return None;
        }
        console.print(QUESTION);
        let has_answer = has_input(PATIENCE);
        console.print("\n");
        has_answer.then_some(())?;
    }
    let mut bytes = [0; 64];
    let length = rustix::io::read(io::stdin(), &mut bytes)
        .ok()
        .filter(|length| *length > 0)?;
    let text = String::from_utf8_lossy(&bytes[..length]).to_lowercase();
    // A y inside other text is no yes, since in a `while read` loop, stdin is a list of names.
    let line = text.lines().next().unwrap_or_default().trim();
    let is_yes = line == "yes" || !line.is_empty() && line.bytes().all(|byte| byte == b'y');
    Some(Reply {
        is_yes,
        wants_question: !was_asked,
    })
}

/// On a terminal, one key answers, with no Enter after it.
pub fn is_yes_key(console: &Console) -> io::Result<bool> {
    let stdin = io::stdin();
    let usual = tcgetattr(&stdin)?;
    let mut by_key = usual.clone();
    by_key.local_modes -= LocalModes::ICANON | LocalModes::ISIG;
    by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
    // What was typed before the diff was there is no answer to it.
    tcsetattr(&stdin, OptionalActions::Flush, &by_key)?;
    console.say(QUESTION);
    let mut key = [0];
    let has_key = has_input(PATIENCE) && rustix::io::read(&stdin, &mut key) == Ok(1);
    tcsetattr(&stdin, OptionalActions::Flush, &usual)?;
    console.say("\n");
    if has_key && key[0] == usual.special_codes[SpecialCodeIndex::VINTR] {
        kill_process(getpid(), Signal::INT)?;
    }
    Ok(has_key && key[0].eq_ignore_ascii_case(&b'y'))
}

fn has_input(patience: Duration) -> bool {
    let stdin = io::stdin();
    let timeout = Timespec::try_from(patience).unwrap_or_default();
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
}
