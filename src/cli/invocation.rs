//! What one run was asked, and where it works: flags, site config, console.

use std::cell::Cell;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::config::{self, Config};
use super::console::Console;
use super::flags::{Flags, flag_table};
use super::routing::CommandLine;
use crate::finding::{Code, Finding, Severity};
use crate::input::options::Options;
use crate::input::when;
use crate::journal::{Author, Claim, Contents, Journal, View};
use crate::logins;
use crate::model::{Owner, Snapshot};
use crate::outcome::{Outcome, Stop};
use crate::rules::accepted::Acceptance;
use crate::slurm::{Slurm, Witness};
use crate::temporary::{Ends, Slot, TemporaryChanges};

pub struct Invocation<'a> {
    pub flags: Flags,
    /// sacctmgr's own options.
    pub options: Options,
    pub console: &'a Console,
    /// Whether the batch came from stdin, which then cannot give an answer.
    pub stdin_used: Cell<bool>,
    /// Whether sudo has let us read an input file that the caller could not read.
    pub is_input_secret: Cell<bool>,
    pub now: Timestamp,
    /// When the change is to end. The undo of an undo brings its own end.
    pub until: Cell<Option<Timestamp>>,
    /// The start of the span of `--impact`.
    pub impact_since: Option<Timestamp>,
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
        let local = || now.to_zoned_datetime(TimeZone::system());
        let until = (flags.until.as_deref()).map(|text| when::end(text, &local()));
        let impact_since = (flags.impact.as_deref()).map(|text| when::span_start(text, &local()));
        Ok(Self {
            now,
            impact_since: impact_since.transpose()?,
            until: Cell::new(until.transpose()?),
            flags,
            options: line.options.clone(),
            sacctmgr_name: None,
            outcome_without_journal: Outcome::Failed,
            console,
            stdin_used: Cell::new(false),
            is_input_secret: Cell::new(false),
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

    /// A quiet run leaves out the notes.
    pub fn worth_telling(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        findings.retain(|it| !self.is_quiet() || it.severity > Severity::Note);
        findings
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
        let journal = Journal::new(self.config.journal_folder()?, self.config.timeout * 10);
        // Any other folder may be a sandbox's, which must not take a real journal away.
        if journal.path() == Path::new(config::TEAM_JOURNAL)
            && config::can_write(journal.path())
            && let Some(private) = config::private_journal()
        {
            journal.adopt(&private)?;
        }
        Ok(journal)
    }

    pub fn without_journal(&self, error: anyhow::Error) -> Stop {
        Stop {
            outcome: self.outcome_without_journal,
            ..error.into()
        }
    }

    /// Takes each entry at its word, which needs no Slurm.
    pub fn temporaries(&self) -> Result<TemporaryChanges> {
        let contents = &self.journal()?.read()?;
        View {
            contents,
            owner: Owner::User(logins::me()),
            proof: None,
        }
        .open()
    }

    /// Gives `gather` a view in which Slurm must confirm what others say of this owner's entries. The second result is
    /// an error if Slurm could not be asked, and nothing was confirmed for that reason.
    pub fn with_proof<T>(
        &self,
        contents: &Contents,
        owner: Owner,
        gather: impl FnOnce(View) -> T,
    ) -> (T, Result<()>) {
        let slurm = || self.slurm();
        let witness = Witness::new(&slurm);
        let proof = |uid, claim: Claim, since| witness.confirms(uid, claim, since);
        let gathered = gather(View {
            contents,
            owner,
            proof: Some(&proof),
        });
        (gathered, witness.finish())
    }

    /// Leaves an entry open if another author says that it has ended, and Slurm does not confirm that.
    pub fn proven_temporaries(
        &self,
        contents: &Contents,
        owner: Owner,
    ) -> Result<TemporaryChanges> {
        self.with_proof(contents, owner, |view| view.open()).0
    }

    /// Takes the text of a file that the caller could not read out of what is said about it.
    pub fn keep_secret(&self, findings: &mut [Finding]) {
        if self.is_input_secret.get() {
            findings.iter_mut().for_each(Finding::remove_text);
        }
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
            uid: logins::me(),
            sudo_user: logins::sudo_user(),
            command: self.arguments.clone(),
            reason: self.flags.reason.clone(),
        }
    }
}
