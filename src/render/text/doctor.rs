use super::appearance::{Appearance, GREEN, RED};
use crate::render::check::Check;
use crate::text::{counted, plain};

pub fn doctor(checks: &[Check], look: Appearance) -> String {
    let mut text = String::new();
    for Check {
        name,
        ok,
        message,
        fix,
    } in checks
    {
        let mark = if *ok {
            look.paint(GREEN, "ok   ")
        } else {
            look.paint(RED, "fault")
        };
        text += &look.line(&format!("{mark} {name}: "), &format!("{message}."));
        text.extend(
            fix.as_ref()
                .map(|fix| format!("      fix: {}\n", plain(fix))),
        );
    }
    text + &match checks.iter().filter(|it| !it.ok).count() {
        0 => "The guard is on.\n".to_owned(),
        faults => format!(
            "{} to mend. Most of these commands are for root.\n",
            counted(faults, "fault")
        ),
    }
}
