use crate::finding::{Finding, Fix};
use crate::model::{Key, Selector, setting_words};
use crate::text::our_command;

pub fn command(fix: &Fix) -> String {
    Vec::from_iter(lines(fix).into_iter().map(our_command)).join(" && ")
}

/// Puts the flags before each command that the findings suggest.
pub fn add_flags(findings: &mut [Finding], flags: &[String]) {
    for fix in findings.iter_mut().filter_map(|it| it.fix.as_deref_mut()) {
        let lines = lines(fix).into_iter();
        *fix = Fix::Several(lines.map(|words| [flags, &words].concat()).collect());
    }
}

fn lines(fix: &Fix) -> Vec<Vec<String>> {
    match fix {
        Fix::Several(lines) => lines.clone(),
        Fix::Set(id, settings) => {
            let settings = setting_words(settings, Key::display);
            vec![Selector::of(id).modify_words(settings)]
        }
    }
}
