//! A rule's suggested command is itself planned and judged, and is left out if it would draw a finding.

use std::collections::{BTreeMap, HashMap};

use super::judge::about_plan;
use super::rule::RunFacts;
use crate::finding::{Code, Finding, Fix, Severity};
use crate::input::{Input, Script};
use crate::model::{Key, Live, Selector, Snapshot, setting_words};
use crate::plan::{self, Source, Tolerance};
use crate::text::shell_line;

/// `state` is the site on which the admin would run the commands.
pub fn try_fixes(state: &Snapshot, live: &Live, allowed: &[Code], findings: &mut [Finding]) {
    // An audit may have thousands of commands. Those for records at one depth do not bear on each other, so they are
    // tried as one batch.
    let mut batches: BTreeMap<_, Vec<(usize, String)>> = BTreeMap::new();
    let mut counts: HashMap<_, usize> = HashMap::new();
    for (at, finding) in findings.iter().enumerate() {
        if let Some(Fix::Set(id, settings)) = finding.fix.as_deref() {
            // A user's associations in one account do, so they take turns.
            let nth = counts
                .entry((id.owner(), id.assoc().map(|it| (&it.cluster, &it.account))))
                .and_modify(|it| *it += 1)
                .or_default();
            let words = Selector::of(id).modify_words(setting_words(settings, Key::display));
            let batch = (id.kind(), state.lineage(id).count(), *nth);
            batches
                .entry(batch)
                .or_default()
                .push((at, shell_line(words)));
        }
    }
    for batch in batches.into_values() {
        let text = String::from_iter(batch.iter().flat_map(|(_, line)| [line, "\n"]));
        let source = Source::Input(Input::Script(Script::read(&"".into(), &text)));
        let plan = plan::plan(&source, state.clone(), Tolerance::default()).plan;
        // These two tell what was not read here, and not what the command does.
        let ignored = [allowed, &[Code::NOT_CHECKED, Code::ROUNDED_VALUE]].concat();
        for drawn in about_plan(&plan, live, RunFacts::default())
            .iter()
            .filter(|it| !ignored.contains(&it.code))
        {
            let Some((at, _)) = drawn.place.as_ref().and_then(|it| batch.get(it.line - 1)) else {
                continue;
            };
            // To be rid of a warning is worth a note.
            if drawn.severity >= Severity::Warning || findings[*at].severity == Severity::Note {
                findings[*at].fix = None;
            }
        }
    }
}
