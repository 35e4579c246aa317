//! The screens of `explain`, and the line that points to it.

use super::appearance::Appearance;
use super::findings::title;
use crate::finding::{Code, Finding, Severity};
use crate::text::PROGRAM;

pub fn codes(codes: &[Code], look: Appearance) -> String {
    let line = |code: &Code| look.line(&title(code.severity, *code, look), code.about);
    codes.iter().map(line).collect()
}

pub fn explained(entries: &[(Code, String)], look: Appearance) -> String {
    let each = entries
        .iter()
        .map(|(code, text)| format!("{}\n{text}\n", codes(&[*code], look)));
    Vec::from_iter(each).join("\n")
}

/// Notes need no action, and the entries for a wrong flag or a failure add nothing to the message.
pub fn pointer(findings: &[Finding], look: Appearance) -> String {
    let mut names: Vec<&str> = Vec::new();
    for Finding { code, severity, .. } in findings {
        let is_plain = [Code::USAGE, Code::SYSTEM_FAILURE].contains(code);
        if *severity > Severity::Note && !is_plain && !names.contains(&code.name) {
            names.push(code.name);
        }
    }
    match names[..] {
        [] => String::new(),
        _ => look.line(
            "To learn more: ",
            &format!("{PROGRAM} explain {}", names.join(" ")),
        ),
    }
}
