//! Findings, in the manner of a compiler.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::Style;

use super::{CYAN, Look, RED, YELLOW, records};
use crate::finding::{Finding, Mark, Severity};
use crate::text::{counted, plain};

const MAX_SHOWN: usize = 1000;
/// Of each code, in an audit.
const MAX_OF_A_KIND: usize = 10;

fn style(severity: Severity) -> Style {
    match severity {
        Severity::Error | Severity::Danger => RED.bold(),
        Severity::Warning => YELLOW.bold(),
        Severity::Note => CYAN.bold(),
    }
}

fn title(finding: &Finding, look: Look) -> String {
    look.paint(
        style(finding.severity),
        &format!("{}[{}]", finding.severity.name(), finding.code.name()),
    ) + ": "
}

pub fn findings(findings: &[Finding], look: Look) -> String {
    let mut text = String::new();
    for (at, finding) in findings.iter().enumerate().take(look.at_most(MAX_SHOWN)) {
        let place = finding
            .place
            .as_ref()
            .map(|place| format!("{}:{}: ", place.file, place.line))
            .unwrap_or_default();
        let more = if finding.count > 1 {
            format!(" (and {} more like it)", finding.count - 1)
        } else {
            String::new()
        };
        text += &look.line(
            &title(finding, look),
            &format!("{place}{}{more}", finding.message),
        );
        text.extend(
            finding
                .mark
                .as_ref()
                .map(|mark| marked(mark, style(finding.severity), look)),
        );
        let fix_has = |words: &str| finding.fix.as_ref().is_some_and(|fix| fix.contains(words));
        let help = finding
            .help
            .as_ref()
            .filter(|help| !help.strip_prefix("write ").is_some_and(fix_has));
        text.extend(help.map(|help| look.line("help: ", help)));
        // The faults of one line share their fix, which comes after the last.
        let is_last = findings
            .get(at + 1)
            .is_none_or(|next| next.fix != finding.fix);
        text.extend(
            finding
                .fix
                .as_ref()
                .filter(|_| is_last)
                .map(|fix| format!("help: {}\n", plain(fix))),
        );
    }
    text + &look.left_out(findings.len(), MAX_SHOWN)
}

/// The word, with carets under its faulty part.
fn marked(mark: &Mark, style: Style, look: Look) -> String {
    let start = plain(&mark.text[..mark.range.start]).len();
    let end = plain(&mark.text[..mark.range.end]).len();
    let label = (!mark.label.is_empty()).then(|| plain(&mark.label));
    let snippet = Snippet::source(plain(&mark.text))
        .line_numbering(false)
        .annotation(AnnotationKind::Primary.span(start..end).label(label));
    let renderer = Renderer::plain()
        .term_width(usize::from(look.width) - 1)
        .error(if look.color { style } else { Style::new() });
    let drawn = renderer.render(&[Group::with_level(Level::ERROR).element(snippet)]);
    // The first line is an empty margin.
    drawn
        .lines()
        .skip(1)
        .flat_map(|line| [" ", line, "\n"])
        .collect()
}

/// `findings` are sorted, worst first.
pub fn audit(findings: &[Finding], records: usize, look: Look) -> String {
    let mut text = String::new();
    for kind in findings.chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code)) {
        text += &look.line(
            &title(&kind[0], look),
            &format!("{} ({})", kind[0].code.about(), kind.len()),
        );
        let mut helps: Vec<&String> = Vec::new();
        for finding in kind.iter().take(look.at_most(MAX_OF_A_KIND)) {
            let record = finding
                .record
                .as_ref()
                .filter(|id| !id.is_qos())
                .map(|id| records::path(id) + ": ");
            text += &look.line("  ", &(record.unwrap_or_default() + &finding.message));
            text.extend(
                finding
                    .fix
                    .as_ref()
                    .map(|fix| format!("    fix: {}\n", plain(fix))),
            );
            helps.extend(finding.help.as_ref().filter(|help| !helps.contains(help)));
        }
        text += &look.left_out(kind.len(), MAX_OF_A_KIND);
        text.extend(helps.into_iter().map(|help| look.line("  help: ", help)));
        text.push('\n');
    }
    let tally = [Severity::Danger, Severity::Warning, Severity::Note]
        .into_iter()
        .filter_map(|severity| {
            let count = findings
                .iter()
                .filter(|finding| finding.severity == severity)
                .count();
            (count > 0).then(|| counted(count, severity.name()))
        });
    let tally = Some(tally.collect::<Vec<_>>().join(", ")).filter(|tally| !tally.is_empty());
    text + &look.line(
        "",
        &format!(
            "{} in {}.",
            tally.as_deref().unwrap_or("No findings"),
            counted(records, "record")
        ),
    )
}
