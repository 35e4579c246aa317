//! sacctmgr's keywords: the one table behind the parser, completion and the man page.
//!
//! A key matches a keyword if it is a prefix of it, at least `min` long, in any case.
//! The first match wins, so order matters. The order is that of Slurm 26.05.

use crate::model::Attribute::{self, *};
use crate::model::{Entity, Filter};
use crate::text::starts_with_ignoring_case;

#[derive(Clone, Copy, Debug)]
pub struct Keyword<M> {
    pub name: &'static str,
    pub min: usize,
    pub meaning: M,
}

pub(super) const fn k<M>(name: &'static str, min: usize, meaning: M) -> Keyword<M> {
    Keyword { name, min, meaning }
}

impl<M> Keyword<M> {
    pub fn matches(&self, key: &str) -> bool {
        key.len() >= self.min && starts_with_ignoring_case(self.name, key)
    }
}

pub fn find<'a, M>(
    table: impl IntoIterator<Item = &'a Keyword<M>>,
    key: &str,
) -> Option<&'a Keyword<M>> {
    table.into_iter().find(|keyword| keyword.matches(key))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum Verb {
    Add,
    Modify,
    Delete,
    Load,
    Archive,
    #[default]
    Show,
    Read,
    /// The verb changes something other than users, accounts, clusters and QOS.
    Write,
    /// The verb means something only at sacctmgr's own prompt, where it turns on the option with this letter.
    Switch(char),
    Exit,
}

pub const VERBS: &[Keyword<Verb>] = &[
    k("associations", 3, Verb::Switch('s')),
    k("dump", 3, Verb::Write),
    k("help", 2, Verb::Read),
    k("load", 2, Verb::Load),
    k("oneliner", 1, Verb::Switch('o')),
    k("quiet", 4, Verb::Switch('Q')),
    k("exit", 4, Verb::Exit),
    k("\\q", 2, Verb::Exit),
    k("quit", 4, Verb::Exit),
    k("add", 3, Verb::Add),
    k("create", 3, Verb::Add),
    k("archive", 3, Verb::Archive),
    k("clear", 3, Verb::Write),
    k("show", 3, Verb::Show),
    k("list", 3, Verb::Show),
    k("modify", 1, Verb::Modify),
    k("update", 1, Verb::Modify),
    k("delete", 3, Verb::Delete),
    k("remove", 3, Verb::Delete),
    k("verbose", 4, Verb::Switch('v')),
    k("ping", 4, Verb::Read),
    k("readonly", 4, Verb::Switch('r')),
    k("reconfigure", 4, Verb::Write),
    k("rollup", 2, Verb::Write),
    k("shutdown", 4, Verb::Write),
    k("version", 4, Verb::Read),
];

/// The word after a verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Entity(Entity),
    Coordinator,
    Association,
    /// `show` offers to repair runaway jobs, so it can write.
    RunawayJobs,
    Other,
}

const USER: Object = Object::Entity(Entity::User);
const ACCOUNT: Object = Object::Entity(Entity::Account);
const CLUSTER: Object = Object::Entity(Entity::Cluster);
const A_QOS: Object = Object::Entity(Entity::Qos);

pub fn objects(verb: Verb) -> &'static [Keyword<Object>] {
    use Object::{Association, Coordinator, Other, RunawayJobs};
    match verb {
        Verb::Add => {
            const {
                &[
                    k("account", 1, ACCOUNT),
                    k("acct", 4, ACCOUNT),
                    k("cluster", 2, CLUSTER),
                    k("coordinator", 2, Coordinator),
                    k("federation", 1, Other),
                    k("qos", 1, A_QOS),
                    k("resource", 1, Other),
                    k("user", 1, USER),
                ]
            }
        }
        Verb::Modify => {
            const {
                &[
                    k("accounts", 1, ACCOUNT),
                    k("acct", 4, ACCOUNT),
                    k("clusters", 5, CLUSTER),
                    k("federation", 1, Other),
                    k("job", 1, Other),
                    k("qoss", 1, A_QOS),
                    k("resource", 1, Other),
                    k("users", 1, USER),
                ]
            }
        }
        Verb::Delete => {
            const {
                &[
                    k("accounts", 1, ACCOUNT),
                    k("acct", 4, ACCOUNT),
                    k("clusters", 2, CLUSTER),
                    k("coordinators", 2, Coordinator),
                    k("federations", 1, Other),
                    k("qos", 2, A_QOS),
                    k("resource", 1, Other),
                    k("users", 1, USER),
                ]
            }
        }
        Verb::Show => {
            const {
                &[
                    k("configuration", 2, Other),
                    k("accounts", 2, ACCOUNT),
                    k("acct", 4, ACCOUNT),
                    k("associations", 2, Association),
                    k("clusters", 2, CLUSTER),
                    k("events", 1, Other),
                    k("federation", 1, Other),
                    k("instances", 1, Other),
                    k("problems", 1, Other),
                    k("runawayjobs", 2, RunawayJobs),
                    k("orphanjobs", 1, RunawayJobs),
                    k("lostjobs", 1, RunawayJobs),
                    k("qos", 1, A_QOS),
                    k("resource", 4, Other),
                    k("reservations", 4, Other),
                    k("resv", 4, Other),
                    k("stats", 1, Other),
                    k("transactions", 1, Other),
                    k("txn", 1, Other),
                    k("users", 1, USER),
                    k("wckeys", 1, Other),
                    k("tres", 2, Other),
                ]
            }
        }
        _ => &[],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Sets(Attribute),
    /// A legacy name for one TRES of a limit.
    Alias(Attribute, &'static str),
    NewName,
    RawUsage,
    /// A key that we don't model.
    PassedOn,

    /// A limit that `modify cluster` and `add cluster` reject.
    NotOnCluster,
    Names,
    Accounts,
    Clusters,
    Partitions,
    /// `user=` among an account's conditions, which turns the command to its users' associations.
    Members,
    Filter(Filter),
    /// With this condition, `delete user` deletes wckeys.
    WcKeys,
    /// A condition that sacctmgr does not apply as one would think.
    Unusable(&'static str),
    /// A bare word that only shapes the output of `show`.
    Switch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitKeyword {
    pub attribute: Attribute,
    /// The one TRES that the keyword sets, if it is a legacy name such as `GrpCPUs`.
    pub tres: Option<&'static str>,
}

impl LimitKeyword {
    pub fn takes_list(self) -> bool {
        self.attribute.shape().has_tres() && self.tres.is_none()
    }
}

impl Meaning {
    pub fn limit(self) -> Option<LimitKeyword> {
        match self {
            Sets(attribute) if attribute.is_limit() => Some(LimitKeyword {
                attribute,
                tres: None,
            }),
            Alias(attribute, tres) => Some(LimitKeyword {
                attribute,
                tres: Some(tres),
            }),
            _ => None,
        }
    }

    pub fn is_limit(self) -> bool {
        self.limit().is_some() || self == NotOnCluster
    }

    pub fn names_records(self) -> bool {
        matches!(self, Names | Accounts | Clusters | Partitions)
    }

    pub fn takes_operators(self) -> bool {
        match self {
            Sets(attribute) => attribute.shape().is_set(),
            _ => false,
        }
    }
}

use Meaning::{
    Accounts, Alias, Clusters, Names, NewName, NotOnCluster, Partitions, PassedOn, RawUsage, Sets,
    Switch, Unusable,
};

pub const IS_IGNORED: &str = "sacctmgr ignores this condition here";
const IGNORED: Meaning = Unusable(IS_IGNORED);
const UNRESOLVED: Meaning =
    Unusable("the clusters that this condition picks cannot be read reliably");
const BY_ID: Meaning = Meaning::Filter(Filter::Id);

const fn by(attribute: Attribute) -> Meaning {
    Meaning::Filter(Filter::Value(attribute))
}

const WHERE_SWITCHES: &[Keyword<Meaning>] = &[
    k("WithAssoc", 5, Switch),
    k("WithCoordinators", 5, Switch),
    k("WithDeleted", 5, Switch),
    k("WithRawQOSLevel", 5, Switch),
    k("WOPLimits", 4, Switch),
];

const WHERE_USER: &[Keyword<Meaning>] = &[
    k("Names", 1, Names),
    k("Users", 1, Names),
    k("AdminLevel", 2, by(AdminLevel)),
    k("Clusters", 1, Clusters),
    k("DefaultAccount", 8, by(DefaultAccount)),
    k("DefaultWCKey", 8, IGNORED),
    k("Format", 1, IGNORED),
    k("WCKeys", 1, Meaning::WcKeys),
];

const WHERE_ACCOUNT: &[Keyword<Meaning>] = &[
    k("Names", 1, Names),
    k("Accounts", 1, Names),
    k("Acct", 4, Names),
    k("Descriptions", 1, by(Description)),
    k("Flags", 2, by(AccountFlags)),
    k("Format", 1, IGNORED),
    k("Organizations", 1, by(Organization)),
    k("Users", 1, Meaning::Members),
];

const WHERE_ASSOC: &[Keyword<Meaning>] = &[
    k("Accounts", 2, Accounts),
    k("Acct", 4, Accounts),
    k("Ids", 1, BY_ID),
    k("Associations", 2, BY_ID),
    k("Clusters", 1, Clusters),
    k("DefaultQOS", 8, by(DefaultQOS)),
    k("Partitions", 3, Partitions),
    k("Parents", 4, by(Parent)),
    k("QosLevel", 1, by(QOS)),
];

const WHERE_CLUSTER: &[Keyword<Meaning>] = &[
    k("WithDeleted", 5, Switch),
    k("WithFed", 5, Switch),
    k("WOLimits", 3, Switch),
    k("Names", 1, Names),
    k("Clusters", 3, Names),
    k("Federations", 3, by(Federation)),
    k("Classification", 3, UNRESOLVED),
    k("Flags", 2, UNRESOLVED),
    k("Format", 2, IGNORED),
    k("RPCVersions", 1, UNRESOLVED),
];

const WHERE_QOS: &[Keyword<Meaning>] = &[
    k("WithDeleted", 5, Switch),
    k("Names", 1, Names),
    k("QOSLevel", 1, Names),
    k("Clusters", 1, Clusters),
    k("Descriptions", 1, by(Description)),
    k("Format", 1, IGNORED),
    k("Ids", 1, BY_ID),
    k("PreemptMode", 8, by(PreemptMode)),
];

const SET_USER: &[Keyword<Meaning>] = &[
    k("AdminLevel", 2, Sets(AdminLevel)),
    k("DefaultAccount", 8, Sets(DefaultAccount)),
    k("DefaultWCKey", 8, Sets(DefaultWCKey)),
    k("NewName", 1, NewName),
    k("RawUsage", 7, RawUsage),
];

const ADD_USER: &[Keyword<Meaning>] = &[
    k("Names", 1, Names),
    k("Users", 1, Names),
    k("Accounts", 2, Accounts),
    k("Acct", 4, Accounts),
    k("AdminLevel", 2, Sets(AdminLevel)),
    k("Clusters", 1, Clusters),
    k("DefaultAccount", 8, Sets(DefaultAccount)),
    k("DefaultWCKey", 8, Sets(DefaultWCKey)),
    k("Partitions", 1, Partitions),
    k("WCKeys", 1, Sets(WCKeys)),
];

const SET_ACCOUNT: &[Keyword<Meaning>] = &[
    k("Accounts", 1, Names),
    k("Names", 1, Names),
    k("Acct", 4, Names),
    k("Clusters", 1, Clusters),
    k("Description", 1, Sets(Description)),
    k("Flags", 2, Sets(AccountFlags)),
    k("Organization", 1, Sets(Organization)),
    k("RawUsage", 7, RawUsage),
];

const SET_CLUSTER: &[Keyword<Meaning>] = &[
    k("Names", 1, Names),
    k("Clusters", 3, Names),
    k("Classification", 3, Sets(Classification)),
    k("Features", 2, Sets(Features)),
    k("Federation", 3, Sets(Federation)),
    k("FedState", 2, PassedOn),
    k("GrpCPURunMins", 7, NotOnCluster),
    k("GrpTRESRunMins", 8, NotOnCluster),
    k("GrpCPUMins", 7, NotOnCluster),
    k("GrpTRESMins", 8, NotOnCluster),
    k("GrpWall", 4, NotOnCluster),
];

const SET_GROUP: &[Keyword<Meaning>] = &[
    k("GrpCPUMins", 7, Alias(GrpTRESMins, "cpu")),
    k("GrpCPURunMins", 7, Alias(GrpTRESRunMins, "cpu")),
    k("GrpCPUs", 7, Alias(GrpTRES, "cpu")),
    k("GrpJobs", 4, Sets(GrpJobs)),
    k("GrpJobsAccrue", 8, Sets(GrpJobsAccrue)),
    k("GrpMemory", 4, Alias(GrpTRES, "mem")),
    k("GrpNodes", 4, Alias(GrpTRES, "node")),
    k("GrpSubmitJobs", 4, Sets(GrpSubmitJobs)),
    k("GrpTRES", 7, Sets(GrpTRES)),
    k("GrpTRESMins", 8, Sets(GrpTRESMins)),
    k("GrpTRESRunMins", 8, Sets(GrpTRESRunMins)),
    k("GrpWall", 4, Sets(GrpWall)),
    k("TresDecayHalfLife", 17, PassedOn),
];

const SET_PER_JOB: &[Keyword<Meaning>] = &[
    k("MaxCPUMinsPerJob", 7, Alias(MaxTRESMins, "cpu")),
    k("MaxCPUsPerJob", 7, Alias(MaxTRES, "cpu")),
    k("MaxNodesPerJob", 4, Alias(MaxTRES, "node")),
    k("MaxTRES", 7, Sets(MaxTRES)),
    k("MaxTRESPJ", 9, Sets(MaxTRES)),
    k("MaxTRESPerJob", 11, Sets(MaxTRES)),
    k("MaxTRESPerNode", 11, Sets(MaxTRESPerNode)),
    k("MaxTRESPN", 9, Sets(MaxTRESPerNode)),
    k("MaxTRESMinsPerJob", 8, Sets(MaxTRESMins)),
    k("MaxTRESMinsPJ", 13, Sets(MaxTRESMins)),
    k("MaxWallDurationPerJob", 4, Sets(MaxWall)),
];

const SET_ASSOC: &[Keyword<Meaning>] = &[
    k("MinPrioThresh", 4, Sets(MinPrioThresh)),
    k("Comment", 2, Sets(Comment)),
    k("DefaultQOS", 8, Sets(DefaultQOS)),
    k("Fairshare", 1, Sets(Fairshare)),
    k("Shares", 1, Sets(Fairshare)),
    k("MaxCPURunMins", 7, Alias(MaxTRESRunMins, "cpu")),
    k("MaxJobs", 4, Sets(MaxJobs)),
    k("MaxJobsAccrue", 8, Sets(MaxJobsAccrue)),
    k("MaxSubmitJobs", 4, Sets(MaxSubmitJobs)),
    k("MaxTRESRunMins", 8, Sets(MaxTRESRunMins)),
    k("Parent", 2, Sets(Parent)),
    k("Priority", 2, Sets(Priority)),
    k("QosLevel", 1, Sets(QOS)),
];

const SET_QOS: &[Keyword<Meaning>] = &[
    k("MinPrioThresh", 4, Sets(QosMinPrioThresh)),
    k("Name", 1, Names),
    k("Description", 1, Sets(Description)),
    k("Flags", 2, Sets(QosFlags)),
    k("GraceTime", 3, Sets(GraceTime)),
    k("LimitFactor", 6, Sets(LimitFactor)),
    k("MaxCPUsPerUser", 11, Alias(MaxTRESPU, "cpu")),
    k("MaxCPUsPU", 9, Alias(MaxTRESPU, "cpu")),
    k("MaxJobsAccruePerAccount", 17, Sets(MaxJobsAccruePA)),
    k("MaxJobsAccruePA", 15, Sets(MaxJobsAccruePA)),
    k("MaxJobsAccruePerUser", 17, Sets(MaxJobsAccruePU)),
    k("MaxJobsAccruePU", 15, Sets(MaxJobsAccruePU)),
    k("MaxJobsPerAccount", 11, Sets(MaxJobsPA)),
    k("MaxJobsPA", 9, Sets(MaxJobsPA)),
    k("MaxJobsPerUser", 4, Sets(MaxJobsPU)),
    k("MaxJobsPU", 4, Sets(MaxJobsPU)),
    k("MaxNodesPerUser", 8, Alias(MaxTRESPU, "node")),
    k("MaxNodesPU", 8, Alias(MaxTRESPU, "node")),
    k("MaxSubmitJobsPerAccount", 17, Sets(MaxSubmitJobsPA)),
    k("MaxSubmitJobsPA", 15, Sets(MaxSubmitJobsPA)),
    k("MaxSubmitJobsPerUser", 4, Sets(MaxSubmitJobsPU)),
    k("MaxSubmitJobsPU", 4, Sets(MaxSubmitJobsPU)),
    k("MaxTRESPerAccount", 11, Sets(MaxTRESPA)),
    k("MaxTRESPA", 9, Sets(MaxTRESPA)),
    k("MaxTRESPerUser", 11, Sets(MaxTRESPU)),
    k("MaxTRESPU", 9, Sets(MaxTRESPU)),
    k("MaxTRESRunMinsPerAccount", 24, Sets(MaxTRESRunMinsPA)),
    k("MaxTRESRunMinsPerAcct", 20, Sets(MaxTRESRunMinsPA)),
    k("MaxTRESRunMinsPA", 16, Sets(MaxTRESRunMinsPA)),
    k("MaxTRESRunMinsPerUser", 20, Sets(MaxTRESRunMinsPU)),
    k("MaxTRESRunMinsPU", 16, Sets(MaxTRESRunMinsPU)),
    k("MinCPUsPerJob", 7, Alias(MinTRES, "cpu")),
    k("MinTRESPerJob", 7, Sets(MinTRES)),
    k("PreemptMode", 8, Sets(PreemptMode)),
    k("Preempt", 7, Sets(Preempt)),
    k("PreemptExemptTime", 8, Sets(PreemptExemptTime)),
    k("Priority", 3, Sets(QosPriority)),
    k("RawUsage", 7, RawUsage),
    k("UsageFactor", 6, Sets(UsageFactor)),
    k("UsageThreshold", 6, Sets(UsageThreshold)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Where,
    Set,
    Add,
}

/// The keys of one clause of one entity, in the order in which they are tried.
pub fn keys(
    entity: Entity,
    clause: Clause,
) -> impl Iterator<Item = &'static Keyword<Meaning>> + Clone {
    let tables: &[&[Keyword<Meaning>]] = match (entity, clause) {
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

pub fn key(entity: Entity, clause: Clause, typed: &str) -> Option<&'static Keyword<Meaning>> {
    find(keys(entity, clause), typed)
}

/// Whether a key is a limit, or is spelled so much like one that it must not go through unchecked.
pub fn resembles_limit(key: &str) -> bool {
    ["max", "grp", "mint", "minc"]
        .into_iter()
        .any(|start| starts_with_ignoring_case(key, start))
}

/// Other titles of a column, mostly those that `show` prints, by the name that we know it by.
pub const OTHER_TITLES: &[(&str, &[&str])] = &[
    ("account", &["acct"]),
    ("user", &["username", "login"]),
    ("name", &["qosname"]),
    ("fairshare", &["share", "shares"]),
    ("qos", &["qoslevel"]),
    ("defaultqos", &["defqos"]),
    ("parent", &["parname", "parentname"]),
    ("parentid", &["parid"]),
    ("minpriothresh", &["minpriothres"]),
    ("usagethreshold", &["usagethres"]),
    ("description", &["descr"]),
    ("maxsubmitjobspu", &["maxsubmitpu"]),
    ("maxsubmitjobspa", &["maxsubmitpa"]),
];

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(entity: Entity, typed: &str) -> Option<Meaning> {
        key(entity, Clause::Set, typed).map(|keyword| keyword.meaning)
    }

    #[test]
    fn the_name_that_we_send_selects_its_own_attribute() {
        for entity in Entity::ALL {
            // These two keys are lists that only `add` and `delete` change.
            let own = Attribute::of(entity.kind()).filter(|it| ![Coordinator, WCKeys].contains(it));
            // A cluster's limits are sent to its root account.
            let of_holder = Attribute::of(entity.limit_holder());
            let sent: Vec<_> = if entity == Entity::Cluster {
                own.collect()
            } else {
                own.chain(of_holder).collect()
            };
            for attribute in sent {
                assert_eq!(
                    meaning(entity, attribute.name()),
                    Some(Sets(attribute)),
                    "{entity:?}"
                );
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
        assert_eq!(meaning(Entity::Qos, "maxjobsper"), Some(Sets(MaxJobsPU)));
        assert_eq!(meaning(Entity::User, "GrpM"), Some(Alias(GrpTRES, "mem")));
        assert_eq!(meaning(Entity::Qos, "MaxTRESPer"), None);
        assert_eq!(meaning(Entity::Qos, "MaxTRESRunMins"), None);
    }
}
