//! The answer to sacctmgr's question, from a script that pipes it in.

use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::cli::Console;

/// As sacctmgr puts it. A program may wait for these words before it answers.
const QUESTION: &str = "Would you like to commit changes? (You have 30 seconds to decide)\n(N/y): ";
const PATIENCE: Duration = Duration::from_secs(30);
/// For an answer that was written without waiting for the question.
const GLANCE: Duration = Duration::from_millis(300);

pub struct Reply {
    pub is_yes: bool,
    /// We have printed the question, so sacctmgr must not.
    pub was_asked: bool,
}

/// `None` if stdin has ended, or stays silent.
pub fn reply(console: &Console, may_ask: bool) -> Option<Reply> {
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
    // Not any text with a y in it: in a `while read` loop, stdin is a list of names.
    let line = text.lines().next().unwrap_or_default().trim();
    let is_yes = line == "yes" || !line.is_empty() && line.bytes().all(|byte| byte == b'y');
    Some(Reply { is_yes, was_asked })
}

fn has_input(patience: Duration) -> bool {
    let stdin = io::stdin();
    let timeout = Timespec::try_from(patience).unwrap_or_default();
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
}
