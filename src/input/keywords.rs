//! sacctmgr's keywords: the one table behind the parser, completion and the man page.
//!
//! A key matches a keyword if it is a prefix of it, at least `min` long, in any case.
//! The first match wins, so order matters. The order is that of Slurm 26.05.

use crate::model::Field::{self, *};
use crate::request::{Entity, Filter};

#[derive(Clone, Copy, Debug)]
pub struct Keyword<M> {
    pub name: &'static str,
    pub min: usize,
    pub meaning: M,
}

const fn k<M>(name: &'static str, min: usize, meaning: M) -> Keyword<M> {
    Keyword { name, min, meaning }
}

impl<M> Keyword<M> {
    pub fn matches(&self, key: &str) -> bool {
        key.len() >= self.min
            && self
                .name
                .get(..key.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(key))
    }
}

pub fn find<'a, M>(
    table: impl IntoIterator<Item = &'a Keyword<M>>,
    key: &str,
) -> Option<&'a Keyword<M>> {
    table.into_iter().find(|keyword| keyword.matches(key))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Add,
    Modify,
    Delete,
    Load,
    Show,
    /// Changes nothing.
    Read,
    /// Changes something other than users, accounts, clusters and QOS.
    Write,
    /// Only means something at sacctmgr's own prompt.
    Switch,
    Exit,
}

pub const VERBS: &[Keyword<Verb>] = &[
    k("associations", 3, Verb::Switch),
    k("dump", 3, Verb::Write),
    k("help", 2, Verb::Read),
    k("load", 2, Verb::Load),
    k("oneliner", 1, Verb::Switch),
    k("quiet", 4, Verb::Switch),
    k("exit", 4, Verb::Exit),
    k("\\q", 2, Verb::Exit),
    k("quit", 4, Verb::Exit),
    k("add", 3, Verb::Add),
    k("create", 3, Verb::Add),
    k("archive", 3, Verb::Write),
    k("clear", 3, Verb::Write),
    k("show", 3, Verb::Show),
    k("list", 3, Verb::Show),
    k("modify", 1, Verb::Modify),
    k("update", 1, Verb::Modify),
    k("delete", 3, Verb::Delete),
    k("remove", 3, Verb::Delete),
    k("verbose", 4, Verb::Switch),
    k("ping", 4, Verb::Read),
    k("readonly", 4, Verb::Switch),
    k("reconfigure", 4, Verb::Write),
    k("rollup", 2, Verb::Write),
    k("shutdown", 4, Verb::Write),
    k("version", 4, Verb::Read),
];

/// The word after a verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Entity(Entity),
    Association,
    /// `show` offers to repair these.
    RunawayJobs,
    Other,
}

const USER: Object = Object::Entity(Entity::User);
const ACCOUNT: Object = Object::Entity(Entity::Account);
const CLUSTER: Object = Object::Entity(Entity::Cluster);
const QOS: Object = Object::Entity(Entity::Qos);

#[rustfmt::skip]
pub fn objects(verb: Verb) -> &'static [Keyword<Object>] {
    use Object::{Association, Other, RunawayJobs};
    match verb {
        Verb::Add => const { &[
            k("account", 1, ACCOUNT), k("acct", 4, ACCOUNT), k("cluster", 2, CLUSTER), k("coordinator", 2, Other),
            k("federation", 1, Other), k("qos", 1, QOS), k("resource", 1, Other), k("user", 1, USER),
        ] },
        Verb::Modify => const { &[
            k("accounts", 1, ACCOUNT), k("acct", 4, ACCOUNT), k("clusters", 5, CLUSTER), k("federation", 1, Other),
            k("job", 1, Other), k("qoss", 1, QOS), k("resource", 1, Other), k("users", 1, USER),
        ] },
        Verb::Delete => const { &[
            k("accounts", 1, ACCOUNT), k("acct", 4, ACCOUNT), k("clusters", 2, CLUSTER), k("coordinators", 2, Other),
            k("federations", 1, Other), k("qos", 2, QOS), k("resource", 1, Other), k("users", 1, USER),
        ] },
        Verb::Show => const { &[
            k("configuration", 2, Other), k("accounts", 2, ACCOUNT), k("acct", 4, ACCOUNT),
            k("associations", 2, Association), k("clusters", 2, CLUSTER), k("events", 1, Other),
            k("federation", 1, Other), k("instances", 1, Other), k("problems", 1, Other),
            k("runawayjobs", 2, RunawayJobs), k("orphanjobs", 1, RunawayJobs), k("lostjobs", 1, RunawayJobs),
            k("qos", 1, QOS), k("resource", 4, Other), k("reservations", 4, Other), k("resv", 4, Other),
            k("stats", 1, Other), k("transactions", 1, Other), k("txn", 1, Other), k("users", 1, USER),
            k("wckeys", 1, Other), k("tres", 2, Other),
        ] },
        _ => &[],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Limit(Field),
    /// A legacy name for one key of a TRES field.
    Alias(Field, &'static str),
    /// The entity's own names.
    Names,
    Accounts,
    Clusters,
    Partitions,
    Filter(Filter),
    /// A condition that sacctmgr does not apply as one would think when it sets a limit.
    Unusable(&'static str),
    /// A bare word that only shapes the output of `show`.
    Switch,
    /// No limit: any text.
    Text,
    /// No limit: a whole number.
    Count,
    /// No limit: a list that takes `+=` and `-=`.
    List,
    /// A limit that `modify cluster` and `add cluster` reject.
    NotOnCluster,
}

use Key::{
    Accounts, Alias, Clusters, Count, Limit, List, Names, NotOnCluster, Partitions, Switch, Text,
    Unusable,
};

const IGNORED: Key = Unusable("sacctmgr ignores this condition when it sets a limit");
const UNRESOLVED: Key = Unusable("the clusters that this condition picks cannot be read reliably");

#[rustfmt::skip]
const WHERE_SWITCHES: &[Keyword<Key>] = &[
    k("WithAssoc", 5, Switch), k("WithCoordinators", 5, Switch), k("WithDeleted", 5, Switch),
    k("WithRawQOSLevel", 5, Switch), k("WOPLimits", 4, Switch),
];

#[rustfmt::skip]
const WHERE_USER: &[Keyword<Key>] = &[
    k("Names", 1, Names), k("Users", 1, Names), k("AdminLevel", 2, IGNORED), k("Clusters", 1, Clusters),
    k("DefaultAccount", 8, IGNORED), k("DefaultWCKey", 8, IGNORED), k("Format", 1, IGNORED), k("WCKeys", 1, IGNORED),
];

#[rustfmt::skip]
const WHERE_ACCOUNT: &[Keyword<Key>] = &[
    k("Names", 1, Names), k("Accounts", 1, Names), k("Acct", 4, Names), k("Descriptions", 1, IGNORED),
    k("Flags", 2, IGNORED), k("Format", 1, IGNORED), k("Organizations", 1, IGNORED),
    k("Users", 1, Unusable("with this condition sacctmgr changes the user's associations, not the account")),
];

#[rustfmt::skip]
const WHERE_ASSOC: &[Keyword<Key>] = &[
    k("Accounts", 2, Accounts), k("Acct", 4, Accounts), k("Ids", 1, Key::Filter(Filter::Id)),
    k("Associations", 2, Key::Filter(Filter::Id)), k("Clusters", 1, Clusters),
    k("DefaultQOS", 8, Key::Filter(Filter::DefaultQos)), k("Partitions", 3, Partitions),
    k("Parents", 4, Key::Filter(Filter::Parent)), k("QosLevel", 1, Key::Filter(Filter::Qos)),
];

#[rustfmt::skip]
const WHERE_CLUSTER: &[Keyword<Key>] = &[
    k("WithDeleted", 5, Switch), k("WithFed", 5, Switch), k("WOLimits", 3, Switch), k("Names", 1, Names),
    k("Clusters", 3, Names), k("Federations", 3, IGNORED), k("Classification", 3, UNRESOLVED),
    k("Flags", 2, UNRESOLVED), k("Format", 2, IGNORED), k("RPCVersions", 1, UNRESOLVED),
];

#[rustfmt::skip]
const WHERE_QOS: &[Keyword<Key>] = &[
    k("WithDeleted", 5, Switch), k("Names", 1, Names), k("QOSLevel", 1, Names),
    k("Clusters", 1, Unusable("a QOS belongs to no cluster, and sacctmgr compares this with its Description")),
    k("Descriptions", 1, Key::Filter(Filter::Description)), k("Format", 1, IGNORED),
    k("Ids", 1, Key::Filter(Filter::Id)), k("PreemptMode", 8, Key::Filter(Filter::PreemptMode)),
];

#[rustfmt::skip]
const SET_USER: &[Keyword<Key>] = &[
    k("AdminLevel", 2, Text), k("DefaultAccount", 8, Text), k("DefaultWCKey", 8, Text), k("NewName", 1, Text),
    k("RawUsage", 7, Text),
];

#[rustfmt::skip]
const ADD_USER: &[Keyword<Key>] = &[
    k("Names", 1, Names), k("Users", 1, Names), k("Accounts", 2, Accounts), k("Acct", 4, Accounts),
    k("AdminLevel", 2, Text), k("Clusters", 1, Clusters), k("DefaultAccount", 8, Text), k("DefaultWCKey", 8, Text),
    k("Partitions", 1, Partitions), k("WCKeys", 1, Text),
];

#[rustfmt::skip]
const SET_ACCOUNT: &[Keyword<Key>] = &[
    k("Accounts", 1, Names), k("Names", 1, Names), k("Acct", 4, Names), k("Clusters", 1, Clusters),
    k("Description", 1, Text), k("Flags", 2, List), k("Organization", 1, Text), k("RawUsage", 7, Text),
];

#[rustfmt::skip]
const SET_CLUSTER: &[Keyword<Key>] = &[
    k("Names", 1, Names), k("Clusters", 3, Names), k("Classification", 3, Text), k("Features", 2, List),
    k("Federation", 3, Text), k("FedState", 2, Text), k("GrpCPURunMins", 7, NotOnCluster),
    k("GrpTRESRunMins", 8, NotOnCluster), k("GrpCPUMins", 7, NotOnCluster), k("GrpTRESMins", 8, NotOnCluster),
    k("GrpWall", 4, NotOnCluster),
];

#[rustfmt::skip]
const SET_GROUP: &[Keyword<Key>] = &[
    k("GrpCPUMins", 7, Alias(GrpTRESMins, "cpu")), k("GrpCPURunMins", 7, Alias(GrpTRESRunMins, "cpu")),
    k("GrpCPUs", 7, Alias(GrpTRES, "cpu")), k("GrpJobs", 4, Limit(GrpJobs)), k("GrpJobsAccrue", 8, Limit(GrpJobsAccrue)),
    k("GrpMemory", 4, Alias(GrpTRES, "mem")), k("GrpNodes", 4, Alias(GrpTRES, "node")),
    k("GrpSubmitJobs", 4, Limit(GrpSubmitJobs)), k("GrpTRES", 7, Limit(GrpTRES)), k("GrpTRESMins", 8, Limit(GrpTRESMins)),
    k("GrpTRESRunMins", 8, Limit(GrpTRESRunMins)), k("GrpWall", 4, Limit(GrpWall)),
];

#[rustfmt::skip]
const SET_PER_JOB: &[Keyword<Key>] = &[
    k("MaxCPUMinsPerJob", 7, Alias(MaxTRESMins, "cpu")), k("MaxCPUsPerJob", 7, Alias(MaxTRES, "cpu")),
    k("MaxNodesPerJob", 4, Alias(MaxTRES, "node")), k("MaxTRES", 7, Limit(MaxTRES)), k("MaxTRESPJ", 9, Limit(MaxTRES)),
    k("MaxTRESPerJob", 11, Limit(MaxTRES)), k("MaxTRESPerNode", 11, Limit(MaxTRESPerNode)),
    k("MaxTRESPN", 9, Limit(MaxTRESPerNode)), k("MaxTRESMinsPerJob", 8, Limit(MaxTRESMins)),
    k("MaxTRESMinsPJ", 13, Limit(MaxTRESMins)), k("MaxWallDurationPerJob", 4, Limit(MaxWall)), k("MinPrioThresh", 4, Count),
];

#[rustfmt::skip]
const SET_ASSOC: &[Keyword<Key>] = &[
    k("Comment", 2, Text), k("DefaultQOS", 8, Text), k("Fairshare", 1, Count), k("Shares", 1, Count),
    k("MaxCPURunMins", 7, Alias(MaxTRESRunMins, "cpu")), k("MaxJobs", 4, Limit(MaxJobs)),
    k("MaxJobsAccrue", 8, Limit(MaxJobsAccrue)), k("MaxSubmitJobs", 4, Limit(MaxSubmitJobs)),
    k("MaxTRESRunMins", 8, Limit(MaxTRESRunMins)), k("Parent", 2, Text), k("Priority", 2, Count), k("QosLevel", 1, List),
];

#[rustfmt::skip]
const SET_QOS: &[Keyword<Key>] = &[
    k("Name", 1, Names), k("Description", 1, Text), k("Flags", 2, List), k("GraceTime", 3, Count), k("LimitFactor", 6, Text),
    k("MaxCPUsPerUser", 11, Alias(MaxTRESPU, "cpu")), k("MaxCPUsPU", 9, Alias(MaxTRESPU, "cpu")),
    k("MaxJobsAccruePerAccount", 17, Limit(MaxJobsAccruePA)), k("MaxJobsAccruePA", 15, Limit(MaxJobsAccruePA)),
    k("MaxJobsAccruePerUser", 17, Limit(MaxJobsAccruePU)), k("MaxJobsAccruePU", 15, Limit(MaxJobsAccruePU)),
    k("MaxJobsPerAccount", 11, Limit(MaxJobsPA)), k("MaxJobsPA", 9, Limit(MaxJobsPA)),
    k("MaxJobsPerUser", 4, Limit(MaxJobsPU)), k("MaxJobsPU", 4, Limit(MaxJobsPU)),
    k("MaxNodesPerUser", 8, Alias(MaxTRESPU, "node")), k("MaxNodesPU", 8, Alias(MaxTRESPU, "node")),
    k("MaxSubmitJobsPerAccount", 17, Limit(MaxSubmitJobsPA)), k("MaxSubmitJobsPA", 15, Limit(MaxSubmitJobsPA)),
    k("MaxSubmitJobsPerUser", 4, Limit(MaxSubmitJobsPU)), k("MaxSubmitJobsPU", 4, Limit(MaxSubmitJobsPU)),
    k("MaxTRESPerAccount", 11, Limit(MaxTRESPA)), k("MaxTRESPA", 9, Limit(MaxTRESPA)),
    k("MaxTRESPerUser", 11, Limit(MaxTRESPU)), k("MaxTRESPU", 9, Limit(MaxTRESPU)),
    k("MaxTRESRunMinsPerAccount", 24, Limit(MaxTRESRunMinsPA)), k("MaxTRESRunMinsPerAcct", 20, Limit(MaxTRESRunMinsPA)),
    k("MaxTRESRunMinsPA", 16, Limit(MaxTRESRunMinsPA)), k("MaxTRESRunMinsPerUser", 20, Limit(MaxTRESRunMinsPU)),
    k("MaxTRESRunMinsPU", 16, Limit(MaxTRESRunMinsPU)), k("MinCPUsPerJob", 7, Alias(MinTRES, "cpu")),
    k("MinTRESPerJob", 7, Limit(MinTRES)), k("PreemptMode", 8, Text), k("Preempt", 7, List),
    k("PreemptExemptTime", 8, Text), k("Priority", 3, Count), k("RawUsage", 7, Text), k("UsageFactor", 6, Text),
    k("UsageThreshold", 6, Text),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Where,
    Set,
    Add,
}

/// The keys of one clause of one entity, in the order in which they are tried.
pub fn keys(entity: Entity, clause: Clause) -> impl Iterator<Item = &'static Keyword<Key>> + Clone {
    let tables: &[&[Keyword<Key>]] = match (entity, clause) {
        (Entity::User, Clause::Where) => &[WHERE_SWITCHES, WHERE_USER, WHERE_ASSOC],
        (Entity::Account, Clause::Where) => &[WHERE_SWITCHES, WHERE_ACCOUNT, WHERE_ASSOC],
        (Entity::Cluster, Clause::Where) => &[WHERE_CLUSTER],
        (Entity::Qos, Clause::Where) => &[WHERE_QOS],
        (Entity::User, Clause::Set) => &[SET_USER, SET_GROUP, SET_PER_JOB, SET_ASSOC],
        (Entity::User, Clause::Add) => &[ADD_USER, SET_GROUP, SET_PER_JOB, SET_ASSOC],
        (Entity::Account, _) => &[SET_ACCOUNT, SET_GROUP, SET_PER_JOB, SET_ASSOC],
        (Entity::Cluster, _) => &[SET_CLUSTER, SET_GROUP, SET_PER_JOB, SET_ASSOC],
        (Entity::Qos, _) => &[SET_GROUP, SET_PER_JOB, SET_QOS],
    };
    tables.iter().copied().flatten()
}

impl Key {
    pub fn is_limit(self) -> bool {
        matches!(self, Limit(_) | Alias(..) | NotOnCluster)
    }
}

/// Whether a key is a limit, or is spelled so much like one that it must not go through unchecked.
pub fn resembles_limit(key: &str) -> bool {
    let starts = |start: &str| {
        key.get(..start.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(start))
    };
    ["max", "grp", "mint", "minc"].into_iter().any(starts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(entity: Entity, key: &str) -> Option<Key> {
        find(keys(entity, Clause::Set), key).map(|keyword| keyword.meaning)
    }

    #[test]
    fn the_name_that_we_send_selects_its_own_field() {
        for (entity, qos) in [
            (Entity::User, false),
            (Entity::Account, false),
            (Entity::Qos, true),
        ] {
            for field in Field::of(qos) {
                assert_eq!(meaning(entity, field.name()), Some(Limit(field)));
            }
        }
    }

    #[test]
    fn every_limit_keyword_resembles_one_at_its_shortest() {
        for entity in Entity::ALL {
            for keyword in keys(entity, Clause::Set).filter(|keyword| keyword.meaning.is_limit()) {
                assert!(
                    resembles_limit(&keyword.name[..keyword.min]),
                    "{}",
                    keyword.name
                );
            }
        }
    }

    #[test]
    fn abbreviations_land_where_sacctmgr_puts_them() {
        assert_eq!(
            meaning(Entity::Qos, "MaxCPUsPer"),
            Some(Alias(MaxTRES, "cpu"))
        );
        assert_eq!(
            meaning(Entity::Qos, "MaxNodesP"),
            Some(Alias(MaxTRES, "node"))
        );
        assert_eq!(meaning(Entity::Qos, "maxjobsper"), Some(Limit(MaxJobsPU)));
        assert_eq!(meaning(Entity::User, "GrpM"), Some(Alias(GrpTRES, "mem")));
        assert_eq!(meaning(Entity::Qos, "MaxTRESPer"), None);
        assert_eq!(meaning(Entity::Qos, "MaxTRESRunMins"), None);
    }
}
