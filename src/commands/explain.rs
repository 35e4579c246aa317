//! Prints the manual's entry for a finding.

use crate::cli::pages::{self, FINDINGS};
use crate::cli::{Invocation, flags};
use crate::finding::{Code, Finding};
use crate::outcome::Stop;
use crate::render;
use crate::rules;

const MAX_WIDTH: u16 = 100;

pub fn run(invocation: &Invocation, names: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let console = invocation.console;
    let mut codes: Vec<Code> = names.iter().map(|it| find(it)).collect::<Result<_, _>>()?;
    if names.is_empty() {
        codes.extend(rules::codes());
        codes.sort_by_key(|it| (std::cmp::Reverse(it.severity), it.name));
    }
    let entries = |width: u16| {
        Vec::from_iter(codes.iter().map(|code| {
            let blocks = FINDINGS.entry(code.name).map(|it| it.blocks());
            (
                *code,
                pages::text(&blocks.unwrap_or_default(), width.into()),
            )
        }))
    };
    console.print(&match names {
        [] => render::codes(&codes, console.out),
        _ => render::explained(&entries(console.out.width.min(MAX_WIDTH)), console.out),
    });
    console.print_json(|| render::json::explained(entries(u16::MAX)));
    Ok(0)
}

/// People paste the code as a finding shows it, such as `error[no-match]:`.
fn find(typed: &str) -> Result<Code, Box<Finding>> {
    let name = typed.rsplit('[').next().unwrap_or(typed);
    let name = (name.trim_end_matches([']', ':']).to_lowercase()).replace('_', "-");
    flags::code_named(&name).map_err(|why| Finding::new(Code::USAGE, why).into())
}
