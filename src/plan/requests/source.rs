use std::collections::BTreeSet;

use super::request::Request;
use super::user_move::UserMove;
use super::{dump, lines, roster, table};
use crate::finding::Finding;
use crate::input::{Input, Roster};
use crate::plan::undo::reversal::Reversal;

use crate::model::Attribute::{self, GrpTRESMins, GrpWall, MaxTRESMins, UsageFactor};
use crate::model::{Kind, Scope, Snapshot};

pub enum Source {
    Input(Input),
    Roster(Roster),
    Move(UserMove),
    Undo(Reversal),
}

impl Source {
    /// Without a snapshot, the requests go only as far as their syntax.
    pub fn requests<'a>(
        &'a self,
        snapshot: Option<&'a Snapshot>,
    ) -> Box<dyn Iterator<Item = Request<'a>> + 'a> {
        match self {
            Self::Input(Input::Script(script)) => Box::new(lines::requests(script, snapshot)),
            Self::Input(Input::Table(table)) => {
                Box::new(table::requests(table, snapshot).into_iter())
            }
            Self::Input(Input::Dump(dump)) => Box::new(dump::requests(dump, snapshot).into_iter()),
            Self::Roster(roster) => Box::new(roster::requests(roster, snapshot).into_iter()),
            Self::Move(it) => Box::new(snapshot.into_iter().flat_map(|state| it.requests(state))),
            Self::Undo(reversal) => Box::new(
                snapshot
                    .into_iter()
                    .flat_map(|snapshot| reversal.requests(snapshot)),
            ),
        }
    }

    /// What must be read to plan the source, and to run the rules.
    pub fn scope(&self) -> Scope {
        let mut scope = match self {
            Self::Input(Input::Script(script)) => lines::scope(script),
            Self::Input(Input::Table(table)) => table::scope(table),
            Self::Input(Input::Dump(dump)) => dump::scope(dump),
            Self::Roster(roster) => roster::scope(roster),
            Self::Move(it) => it.scope(),
            Self::Undo(reversal) => reversal.scope(),
        };
        let tables = self.tables_written();
        let sets = |attributes: &[Attribute]| {
            let limits = scope.exact.iter().map(|key| &key.attribute);
            limits
                .chain(&scope.attributes)
                .any(|it| attributes.contains(it))
        };
        // With these keys, a QOS can bring any association's jobs to a minutes limit.
        let may_kill = sets(&[UsageFactor, GrpTRESMins, MaxTRESMins, GrpWall]);
        scope.all_assocs |= may_kill && tables.contains(&Kind::Qos);
        // A QOS's Grp limit replaces the Grp limits of accounts.
        let sets_group = scope.exact.iter().any(|key| key.attribute.is_group());
        scope.add_context(sets_group || tables.contains(&Kind::Association));
        scope
    }

    /// Which of the two kinds that hold limits are written. Users, accounts and clusters count as their associations.
    pub fn tables_written(&self) -> BTreeSet<Kind> {
        match self {
            Self::Input(Input::Script(script)) => lines::tables_written(script),
            Self::Input(Input::Table(table)) => [table.kind()].into(),
            Self::Input(Input::Dump(_)) => [Kind::Qos, Kind::Association].into(),
            Self::Roster(_) | Self::Move(_) => [Kind::Association].into(),
            Self::Undo(reversal) => reversal.tables_written(),
        }
    }

    /// Whether the source describes a state, and not the steps that lead there.
    pub fn is_unordered(&self) -> bool {
        !matches!(
            self,
            Self::Input(Input::Script(_)) | Self::Roster(_) | Self::Move(_)
        )
    }

    pub fn reversal(&self) -> Option<&Reversal> {
        match self {
            Self::Input(_) | Self::Roster(_) | Self::Move(_) => None,
            Self::Undo(reversal) => Some(reversal),
        }
    }

    /// Whether a command line has an error that Slurm is not needed to see.
    pub fn has_offline_errors(&self) -> bool {
        let Self::Input(Input::Script(script)) = self else {
            return false;
        };
        script
            .lines
            .iter()
            .flat_map(|line| &line.parsed.findings)
            .any(Finding::is_error)
    }
}
