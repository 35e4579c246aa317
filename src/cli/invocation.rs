//! What one run was asked, and where it works: flags, site config, console.

use std::cell::Cell;
use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::config::{self, Config};
use super::console::Console;
use super::flags::{Flags, flag_table};
use super::routing::CommandLine;
use crate::finding::{Code, Finding};
use crate::input::options::Options;
use crate::input::when;
use crate::journal::{Author, Journal};
use crate::model::Snapshot;
use crate::outcome::{Outcome, Stop};
use crate::rules::accepted::Acceptance;
use crate::slurm::Slurm;
use crate::temporary::{Ends, Slot, TemporaryChanges};

pub struct Invocation<'a> {
    pub flags: Flags,
    /// sacctmgr's own options.
    pub options: Options,
    pub console: &'a Console,
    /// Whether the batch came from stdin, which then cannot give an answer.
    pub stdin_used: Cell<bool>,
    pub now: Timestamp,
    /// When the change is to end. The undo of an undo brings its own end.
    pub until: Cell<Option<Timestamp>>,
    /// The name that sacctmgr's messages are to give it, in place of its path.
    pub sacctmgr_name: Option<OsString>,
    /// How a write ends for which the journal cannot be written.
    pub outcome_without_journal: Outcome,
    config: Config,
    arguments: Vec<String>,
}

impl<'a> Invocation<'a> {
    pub fn new(
        flags: Flags,
        line: &CommandLine,
        mut config: Config,
        console: &'a Console,
        arguments: Vec<String>,
    ) -> Result<Self, Stop> {
        config.timeout = flags.timeout.unwrap_or(config.timeout);
        let now = config::now()?;
        let until = (flags.until.as_deref())
            .map(|text| when::end(text, &now.to_zoned_datetime(TimeZone::system())));
        Ok(Self {
            now,
            until: Cell::new(until.transpose()?),
            flags,
            options: line.options.clone(),
            sacctmgr_name: None,
            outcome_without_journal: Outcome::Failed,
            console,
            stdin_used: Cell::new(false),
            config,
            arguments,
        })
    }

    pub fn yes(&self) -> bool {
        self.flags.yes || self.options.has('i')
    }

    /// Whoever is asked, or runs dry, needs the diff.
    pub fn is_quiet(&self) -> bool {
        self.options.has('Q') && self.yes() && !self.flags.dry_run
    }

    pub fn slurm(&self) -> Result<Slurm> {
        Slurm::find(
            self.config.sacctmgr.as_ref(),
            self.config.timeout,
            self.config.controller_timeout,
        )
        .map(|slurm| slurm.named(self.sacctmgr_name.clone()))
    }

    pub fn journal(&self) -> Result<Journal> {
        // The run ahead of us may be a long batch.
        Ok(Journal::new(
            self.config.journal_folder()?,
            self.config.timeout * 10,
        ))
    }

    pub fn without_journal(&self, error: anyhow::Error) -> Stop {
        Stop {
            outcome: self.outcome_without_journal,
            ..error.into()
        }
    }

    pub fn temporaries(&self) -> Result<TemporaryChanges> {
        self.journal()?.read()?.temporaries()
    }

    /// Most users cannot read the admins' journal, and see no marks for temporary values.
    pub fn ends(&self, state: &Snapshot, is_shown: impl Fn(&Slot) -> bool) -> Ends {
        Ends::of(&self.temporaries().unwrap_or_default(), state, is_shown)
    }

    pub fn max_records(&self) -> Option<NonZeroUsize> {
        self.config.max_records
    }

    pub fn allowed(&self) -> Vec<Code> {
        [&self.flags.allow[..], &self.config.allow].concat()
    }

    pub fn accepted(&self) -> &[Acceptance] {
        &self.config.accept
    }

    /// A flag that nobody knows may have been meant to stop the command.
    pub fn require_known_flags(&self) -> Result<(), Box<Finding>> {
        match self.options.unknown {
            Some(_) => self.require_flags_for_write(),
            None => Ok(()),
        }
    }

    /// Refuses an unknown flag, and also `--readonly`, which forbids a write.
    pub fn require_flags_for_write(&self) -> Result<(), Box<Finding>> {
        let ours = flag_table();
        let fault = self
            .options
            .fault(ours.iter().map(|flag| flag.name.as_str()));
        fault.map_or(Ok(()), |fault| Err(fault.into()))
    }

    pub fn author(&self) -> Author {
        Author {
            user: config::user_name(),
            uid: rustix::process::getuid().as_raw(),
            sudo_user: env::var("SUDO_USER").ok().filter(|name| !name.is_empty()),
            command: self.arguments.clone(),
            reason: self.flags.reason.clone(),
        }
    }
}
