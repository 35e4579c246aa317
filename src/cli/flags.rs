//! Our own flags. They are split off first, since no clap setting picks them out of sacctmgr's words.

use std::ffi::OsString;
use std::time::Duration;

use clap::{CommandFactory, Parser, ValueEnum};

use crate::finding::{Code, Finding, Severity};
use crate::input::Strictness;
use crate::input::options::SHORT_OPTIONS;
use crate::rules;
use crate::text::{PROGRAM, nearest, quoted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Debug, Default, Parser)]
#[command(name = PROGRAM, no_binary_name = true, args_override_self = true, disable_help_flag = true, max_term_width = 80)]
pub struct Flags {
    /// Do not ask. An error or a danger still stops it
    #[arg(short, long)]
    pub yes: bool,
    /// Show the diff and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run, give status 5 if anything would change
    #[arg(long)]
    pub exit_code: bool,
    /// Apply only the diff for which a dry run printed this digest
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,
    /// Also show the jobs of a past span, such as 30d, that the new limits would have held or rejected
    #[arg(long, value_name = "SPAN")]
    pub impact: Option<String>,
    /// Clear the values that a dump omits from its records
    #[arg(long)]
    pub exact: bool,
    /// Delete the records that a dump or a roster omits
    #[arg(long)]
    pub prune: bool,
    /// Take the logins of a roster from the column with this title
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// Accept a danger, or silence a warning or a note
    #[arg(long, value_name = "CODE[,CODE]", value_delimiter = ',', value_parser = allowable)]
    pub allow: Vec<Code>,
    /// Print text, or one JSON object
    #[arg(
        long,
        value_name = "text|json",
        default_value = "text",
        hide_possible_values = true,
        hide_default_value = true
    )]
    pub output: Format,
    /// Keep this reason in the journal
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// End the change at a date or a time, or after a span such as 14d
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Wait this long for each call of sacctmgr. The default is 60
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Choose when to use colour
    #[arg(
        long,
        value_name = "auto|always|never",
        default_value = "auto",
        hide_possible_values = true,
        hide_default_value = true
    )]
    pub color: Color,
}

impl Flags {
    /// The flags that say what a command does, for a command that we suggest in its place. `--yes` is left out, so that
    /// a pasted guess is seen first.
    pub fn to_carry(&self) -> Vec<String> {
        let switches = [(self.dry_run, "--dry-run"), (self.exit_code, "--exit-code")];
        let mut words: Vec<String> = (switches.into_iter().filter(|(is_on, _)| *is_on))
            .map(|(_, flag)| flag.to_owned())
            .collect();
        let allowed = Vec::from_iter(self.allow.iter().map(|code| code.name)).join(",");
        for (flag, value) in [
            ("--allow", Some(allowed).filter(|codes| !codes.is_empty())),
            ("--reason", self.reason.clone()),
            ("--until", self.until.clone()),
            ("--impact", self.impact.clone()),
            (
                "--timeout",
                self.timeout.map(|it| it.as_secs_f64().to_string()),
            ),
        ] {
            match value {
                Some(value) if value.starts_with('-') => words.push(format!("{flag}={value}")),
                Some(value) => words.extend([flag.to_owned(), value]),
                None => {}
            }
        }
        words
    }
}

pub fn allowable_codes() -> impl Iterator<Item = Code> {
    rules::codes().filter(|code| code.severity < Severity::Error)
}

pub fn allowable(name: &str) -> Result<Code, String> {
    match code_named(name)? {
        code if code.severity == Severity::Error => {
            Err(format!("{name} is an error, and errors cannot be allowed"))
        }
        code => Ok(code),
    }
}

pub fn code_named(name: &str) -> Result<Code, String> {
    rules::codes()
        .find(|code| code.name == name)
        .ok_or_else(|| {
            let help = match nearest(name, rules::codes().map(|code| code.name), 3) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("{PROGRAM} explain lists them"),
            };
            format!("there is no code {}; {help}", quoted(name))
        })
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "a timeout is a number of seconds above 0, up to 86400".to_owned())
}

pub struct FlagInfo {
    pub name: String,
    pub value: Option<String>,
    pub about: String,
}

impl FlagInfo {
    fn of(arg: &clap::Arg) -> Self {
        let value = arg.get_value_names().and_then(<[_]>::first);
        Self {
            name: arg.get_long().unwrap_or_default().to_owned(),
            value: if arg.get_action().takes_values() {
                value.map(ToString::to_string)
            } else {
                None
            },
            about: arg.get_help().map(ToString::to_string).unwrap_or_default(),
        }
    }
}

pub fn flag_table() -> Vec<FlagInfo> {
    Flags::command().get_arguments().map(FlagInfo::of).collect()
}

/// Returns our flags, which count only when spelled in full, and all that is left for sacctmgr.
pub fn split(arguments: impl IntoIterator<Item = OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let table = flag_table();
    let (mut ours, mut rest) = (Vec::new(), Vec::new());
    let mut arguments = arguments.into_iter().peekable();
    while let Some(mut argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        let name = text
            .strip_prefix("--")
            .and_then(|long| long.split('=').next());
        if let Some(flag) = table.iter().find(|flag| name == Some(&flag.name)) {
            // `--reason $UNSET --dry-run` must not swallow the dry run.
            if flag.value.is_some()
                && !text.contains('=')
                && let Some(value) =
                    arguments.next_if(|next| !next.to_string_lossy().starts_with("--"))
            {
                argument.push("=");
                argument.push(value);
            }
            ours.push(argument);
        } else if is_cluster_with_y(&text) {
            ours.push("-y".into());
            rest.extend(
                Some(text.replace('y', ""))
                    .filter(|others| others != "-")
                    .map(OsString::from),
            );
        } else {
            rest.push(argument);
        }
    }
    (ours, rest)
}

/// Whether the argument has our `-y`, alone or among sacctmgr's short options.
fn is_cluster_with_y(argument: &str) -> bool {
    let Some(letters) = argument.strip_prefix('-') else {
        return false;
    };
    letters.contains('y')
        && letters
            .chars()
            .all(|letter| letter == 'y' || SHORT_OPTIONS.contains(letter))
}

impl Flags {
    /// The first flag that means something only with a diff.
    pub fn needing_diff(&self) -> Option<&'static str> {
        let flags = [
            (&self.expect, "--expect DIGEST"),
            (&self.impact, "--impact SPAN"),
        ];
        (flags.into_iter()).find_map(|(value, flag)| value.as_ref().and(Some(flag)))
    }

    pub fn strictness(&self) -> Strictness {
        Strictness::of_flags(self.exact, self.prune)
    }

    pub fn read(ours: &[OsString]) -> Result<Self, Box<Finding>> {
        let flags = Self::try_parse_from(ours).map_err(|error| {
            let text = error.to_string();
            bad_flag(
                text.lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: "),
            )
        })?;
        if flags.exit_code && !flags.dry_run {
            return Err(bad_flag("--exit-code goes with --dry-run"));
        }
        Ok(flags)
    }
}

fn bad_flag(why: &str) -> Box<Finding> {
    Finding::new(Code::USAGE, why)
        .help("COMMAND --help lists the flags of a command")
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(line: &str) -> (Result<Flags, Box<Finding>>, String) {
        let (ours, rest) = split(line.split(' ').map(OsString::from));
        (
            Flags::read(&ours),
            rest.join(" ".as_ref()).into_string().unwrap(),
        )
    }

    #[test]
    fn our_flags_stand_anywhere_and_only_in_full() {
        let (flags, rest) = parts(
            "modify -Qy --reason -x user --dry --y a -- --dry-run --allow=zero-limit,all-records",
        );
        let flags = flags.unwrap();
        assert!(flags.yes && flags.dry_run);
        assert_eq!(
            (flags.reason.as_deref(), &flags.allow[..]),
            (
                Some("-x"),
                &[crate::rules::list::zero_limit::CODE, Code::ALL_RECORDS][..]
            )
        );
        assert_eq!(rest, "modify -Q user --dry --y a --");
    }

    #[test]
    fn a_missing_value_does_not_swallow_a_flag() {
        assert!(parts("--reason --dry-run modify").0.is_err());
    }
}
