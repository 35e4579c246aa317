//! Prints findings as a compiler does.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::Style;

use super::appearance::{Appearance, CYAN, RED, YELLOW};
use super::like_errors::{self, Told};
use super::records;
use crate::finding::{Code, Finding, Mark, Severity};
use crate::render::fix;
use crate::rules::accepted::Acceptance;
use crate::rules::list::zero_limit;
use crate::text::{counted, plain};

const MAX_SHOWN: usize = 1000;
const MAX_RANGES: usize = 4;
/// An audit shows this many findings of each code.
const MAX_OF_A_KIND: usize = 10;

fn style(severity: Severity) -> Style {
    match severity {
        Severity::Error | Severity::Danger => RED.bold(),
        Severity::Warning => YELLOW.bold(),
        Severity::Note => CYAN.bold(),
    }
}

pub(super) fn title(severity: Severity, code: Code, look: Appearance) -> String {
    look.paint(
        style(severity),
        &format!("{}[{}]", severity.name(), code.name),
    ) + ": "
}

pub fn findings(findings: &[Finding], look: Appearance) -> String {
    let mut text = String::new();
    let (told, left_out) = like_errors::fold(findings, look.complete);
    for (at, Told { finding, lines }) in told.iter().enumerate().take(look.at_most(MAX_SHOWN)) {
        let next = told.get(at + 1).map(|it| it.finding);
        text += &look.line(
            &title(finding.severity, finding.code, look),
            &message(finding, lines, look),
        );
        if let Some(mark) = &finding.mark {
            text += &marked(mark, style(finding.severity), look);
        }
        let command = finding.fix.as_deref().map(fix::command).unwrap_or_default();
        // Like errors of a file share their help too.
        let is_repeated = finding.place.is_some()
            && finding.fix.is_none()
            && next.is_some_and(|it| {
                (it.code, &it.help, &it.fix) == (finding.code, &finding.help, &None)
            });
        if let Some(help) = &finding.help
            && !is_repeated
            && !(finding.is_help_in_fix && finding.fix.is_some())
        {
            text += &look.line("help: ", help);
        }
        // The faults of one line share their fix, which comes after the last fault.
        if finding.fix.is_some() && next.is_none_or(|next| next.fix != finding.fix) {
            text += &format!("help: {}\n", plain(&command));
        }
    }
    for (code, lines) in left_out {
        let lines = like_errors::lines(&lines, MAX_RANGES);
        text += &look.line(
            "",
            &format!("More {} errors are on {lines}; -v lists them.", code.name),
        );
    }
    text + &look.left_out(told.len(), MAX_SHOWN)
}

fn message(finding: &Finding, lines: &[usize], look: Appearance) -> String {
    match &finding.place {
        Some(place) if lines.iter().any(|it| *it != place.line) => {
            let lines = like_errors::lines(lines, look.at_most(MAX_RANGES));
            format!(
                "{}:{}: {} (on {lines})",
                place.file, place.line, finding.message
            )
        }
        Some(place) => format!("{}:{}: {}", place.file, place.line, finding.with_count()),
        None => finding.with_count(),
    }
}

/// The word, with carets under its faulty part.
fn marked(mark: &Mark, style: Style, look: Appearance) -> String {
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

/// `findings` must be sorted with the worst first.
pub fn audit(
    findings: &[Finding],
    accepted: &[(Finding, &str)],
    records: usize,
    look: Appearance,
) -> String {
    let mut text = String::new();
    for kind in findings.chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code)) {
        text += &look.line(
            &title(kind[0].severity, kind[0].code, look),
            &format!("{} ({})", kind[0].code.about, kind.len()),
        );
        let mut helps: Vec<&String> = Vec::new();
        for finding in kind.iter().take(look.at_most(MAX_OF_A_KIND)) {
            text += &look.line("  ", &with_record(finding));
            text.extend(
                finding
                    .fix
                    .as_ref()
                    .map(|fix| format!("    fix: {}\n", plain(&fix::command(fix)))),
            );
            helps.extend(finding.help.as_ref().filter(|help| !helps.contains(help)));
        }
        text += &look.left_out(kind.len(), MAX_OF_A_KIND);
        text.extend(helps.into_iter().map(|help| look.line("  help: ", help)));
        text.push('\n');
    }
    if look.complete {
        for (finding, reason) in accepted {
            let title = format!("accepted[{}]: ", finding.code.name);
            text += &look.line(&title, &format!("{} ({reason})", with_record(finding)));
        }
    }
    let mut summary = format!("{} in {}.", tally(findings), counted(records, "record"));
    if !accepted.is_empty() {
        summary += &format!(
            " The site config accepts {}.",
            counted(accepted.len(), "other")
        );
    }
    text + &how_to_accept(findings, look).unwrap_or_default() + &look.line("", &summary)
}

fn with_record(finding: &Finding) -> String {
    let assoc = finding.record.as_ref().filter(|id| id.assoc().is_some());
    assoc.map(|id| records::path(id) + ": ").unwrap_or_default() + &finding.message
}

/// Takes one of the findings as the example, and prefers a limit of 0, since such blocks are most often meant.
fn how_to_accept(findings: &[Finding], look: Appearance) -> Option<String> {
    let warnings = findings
        .iter()
        .filter(|it| it.severity == Severity::Warning);
    let keys = Acceptance::keys_for(warnings.min_by_key(|it| it.code != zero_limit::CODE)?)?;
    let mut text = look.line(
        "",
        "To accept a finding that is meant, add it to the site config:",
    );
    text += "  [[accept]]\n";
    for (key, value) in keys.into_iter().chain([("reason", "WHY".to_owned())]) {
        // A JSON string is also a valid string in TOML.
        text += &format!(
            "  {key} = {}\n",
            plain(&serde_json::Value::from(value).to_string())
        );
    }
    Some(text + "\n")
}

fn tally(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return "No findings".to_owned();
    }
    let by_severity = findings.chunk_by(|a, b| a.severity == b.severity);
    let counts: Vec<String> = by_severity
        .map(|same| counted(same.len(), same[0].severity.name()))
        .collect();
    counts.join(", ")
}
