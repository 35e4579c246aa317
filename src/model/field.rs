use std::collections::BTreeMap;
use std::fmt;

use super::{Tres, Unit, shown};

/// What the numbers of a field count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Tres,
    TresMinutes,
    Jobs,
    Wall,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum On {
    Assoc,
    Qos,
    Both,
}

macro_rules! fields {
    ($($name:ident, $measure:ident, $on:ident, $about:literal;)*) => {
        /// A limit column. Every release takes these names in both `set` and `format=`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Field { $($name),* }

        impl Field {
            pub const ALL: &[Field] = &[$(Field::$name),*];

            pub const fn name(self) -> &'static str {
                match self { $(Field::$name => stringify!($name)),* }
            }

            pub const fn measure(self) -> Measure {
                match self { $(Field::$name => Measure::$measure),* }
            }

            pub const fn about(self) -> &'static str {
                match self { $(Field::$name => $about),* }
            }

            fn on(self) -> On {
                match self { $(Field::$name => On::$on),* }
            }
        }
    };
}

fields! {
    GrpTRES, Tres, Both, "all running jobs together";
    MaxTRES, Tres, Both, "per job";
    MaxTRESPerNode, Tres, Both, "per node of a job";
    MaxTRESPU, Tres, Qos, "per user";
    MaxTRESPA, Tres, Qos, "per account";
    MinTRES, Tres, Qos, "least per job";
    GrpTRESMins, TresMinutes, Both, "minutes, all jobs ever";
    GrpTRESRunMins, TresMinutes, Both, "minutes left to running jobs";
    MaxTRESMins, TresMinutes, Both, "minutes per job";
    MaxTRESRunMins, TresMinutes, Assoc, "running minutes, not enforced";
    MaxTRESRunMinsPU, TresMinutes, Qos, "running minutes per user";
    MaxTRESRunMinsPA, TresMinutes, Qos, "running minutes per account";
    GrpJobs, Jobs, Both, "running jobs together";
    GrpJobsAccrue, Jobs, Both, "jobs gaining age together";
    GrpSubmitJobs, Jobs, Both, "queued and running jobs together";
    MaxJobs, Jobs, Assoc, "running jobs per user";
    MaxJobsAccrue, Jobs, Assoc, "jobs gaining age per user";
    MaxSubmitJobs, Jobs, Assoc, "queued and running jobs per user";
    MaxJobsPU, Jobs, Qos, "running jobs per user";
    MaxJobsPA, Jobs, Qos, "running jobs per account";
    MaxJobsAccruePU, Jobs, Qos, "jobs gaining age per user";
    MaxJobsAccruePA, Jobs, Qos, "jobs gaining age per account";
    MaxSubmitJobsPU, Jobs, Qos, "queued and running jobs per user";
    MaxSubmitJobsPA, Jobs, Qos, "queued and running jobs per account";
    GrpWall, Wall, Both, "run time of all jobs ever";
    MaxWall, Wall, Both, "run time per job";
}

impl Field {
    /// The fields of a QOS, or of an association.
    pub fn of(qos: bool) -> impl Iterator<Item = Field> + Clone {
        let other = if qos { On::Assoc } else { On::Qos };
        Self::ALL
            .iter()
            .copied()
            .filter(move |field| field.on() != other)
    }

    pub fn named(name: &str) -> Option<Field> {
        Self::ALL.iter().copied().find(|field| field.name() == name)
    }

    pub fn has_tres(self) -> bool {
        matches!(self.measure(), Measure::Tres | Measure::TresMinutes)
    }

    /// A Grp limit is not inherited: it binds the whole subtree as one.
    pub fn is_group(self) -> bool {
        self.name().starts_with("Grp")
    }

    pub fn is_per_user(self) -> bool {
        self.name().ends_with("PU")
    }

    pub fn is_per_account(self) -> bool {
        self.name().ends_with("PA")
    }

    /// Whether slurmctld keeps a sum over jobs against it.
    pub fn is_running_total(self) -> bool {
        self.is_group() || self.is_per_user() || self.is_per_account()
    }

    /// The QOS fields that replace this field of an association.
    pub fn qos_namesakes(self) -> Vec<Field> {
        match self {
            Field::MaxJobs => vec![Field::MaxJobsPU, Field::MaxJobsPA],
            Field::MaxJobsAccrue => vec![Field::MaxJobsAccruePU, Field::MaxJobsAccruePA],
            Field::MaxSubmitJobs => vec![Field::MaxSubmitJobsPU, Field::MaxSubmitJobsPA],
            field => vec![field],
        }
    }

    /// The other fields that cap whatever this one counts.
    pub fn bounded_by(self) -> &'static [Field] {
        match self {
            Field::MaxTRESPerNode => &[
                Field::MaxTRES,
                Field::MaxTRESPU,
                Field::MaxTRESPA,
                Field::GrpTRES,
            ],
            Field::MaxTRES => &[Field::MaxTRESPU, Field::MaxTRESPA, Field::GrpTRES],
            Field::MaxTRESPU | Field::MaxTRESPA => &[Field::GrpTRES],
            Field::MaxTRESMins => &[Field::GrpTRESMins],
            Field::MaxTRESRunMinsPU | Field::MaxTRESRunMinsPA => &[Field::GrpTRESRunMins],
            Field::MaxJobs => &[Field::GrpJobs],
            Field::MaxSubmitJobs => &[Field::GrpSubmitJobs],
            _ => &[],
        }
    }
}

/// One number that a record can hold: a field and, in a TRES field, its key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Limit {
    pub field: Field,
    pub tres: Option<Tres>,
}

/// A record's own values. An absent limit is not zero.
pub type Limits = BTreeMap<Limit, u64>;

impl Limit {
    pub fn plain(field: Field) -> Self {
        Self { field, tres: None }
    }

    pub fn keyed(field: Field, tres: &str) -> Self {
        Self {
            field,
            tres: Some(Tres::new(tres)),
        }
    }

    pub fn in_field(&self, field: Field) -> Self {
        Self {
            field,
            tres: self.tres.clone(),
        }
    }

    pub fn key(&self) -> &str {
        self.tres.as_ref().map_or("", Tres::as_str)
    }

    pub fn unit(&self) -> Unit {
        self.tres.as_ref().map_or(Unit::Count, Tres::unit)
    }

    pub fn is_gpu(&self) -> bool {
        self.tres.as_ref().is_some_and(Tres::is_gpu)
    }

    pub fn gpu_type(&self) -> Option<&str> {
        self.tres.as_ref()?.gpu_type()
    }

    /// For people: exact, and fit to be typed back.
    pub fn display(&self, value: u64) -> String {
        match (self.field.measure(), self.unit()) {
            (Measure::Wall, _) => shown::wall(value),
            (_, Unit::Megabytes) => shown::whole_units(value),
            _ => value.to_string(),
        }
    }

    /// As `sacctmgr show` prints it, which may round.
    pub fn as_shown(&self, value: u64) -> String {
        if self.unit() == Unit::Megabytes {
            shown::megabytes(value)
        } else {
            self.display(value)
        }
    }

    /// The word that sets this limit: `MaxTRES=cpu=4`.
    pub fn word(&self, value: &str) -> String {
        match &self.tres {
            Some(tres) => format!("{}={tres}={value}", self.field.name()),
            None => format!("{}={value}", self.field.name()),
        }
    }

    pub fn with(&self, value: u64) -> String {
        self.word(&self.display(value))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tres {
            Some(tres) => write!(f, "{} {tres}", self.field.name()),
            None => f.write_str(self.field.name()),
        }
    }
}
