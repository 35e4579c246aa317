//! The forms that a value can have. Reading, printing and comparing go by these, not by attribute.

use super::id::{Kind, RecordId};
use super::name::Name;
use super::qos_list;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Count,
    /// A count, or the word `parent`.
    Shares,
    /// A duration that is kept in minutes.
    Minutes,
    /// A duration that is kept in seconds.
    Duration,
    /// A duration that is typed as a count of seconds.
    Seconds,
    TresList,
    /// An amount times minutes, for each TRES.
    TresMinutes,
    /// A number with six decimals, which is kept as millionths.
    Decimal,
    Text,
    OneOf(&'static [&'static str]),
    NameOf(Kind),
    /// The name of something that is not one of our records, such as a federation.
    Word,
    SetOf(Members),
    /// A list of QOS, or `+a` and `-b` on the inherited list. See `qos_list`.
    QosList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    Words(&'static [&'static str]),
    Names(Kind),
    /// The members are any names, such as those of wckeys.
    Free,
}

impl Shape {
    /// How Slurm stores `Fairshare=parent`.
    pub const PARENT_SHARES: u64 = i32::MAX as u64;
    /// The number that stands for 1 in a decimal.
    pub const ONE: u64 = 1_000_000;

    pub fn has_tres(self) -> bool {
        matches!(self, Self::TresList | Self::TresMinutes)
    }

    pub fn is_number(self) -> bool {
        !self.is_set()
            && !matches!(
                self,
                Self::Text | Self::OneOf(_) | Self::NameOf(_) | Self::Word
            )
    }

    /// Whether `+=` and `-=` add and remove members.
    pub fn is_set(self) -> bool {
        matches!(self, Self::SetOf(_) | Self::QosList)
    }

    /// The words that a value of this shape may be, as Slurm spells them.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::OneOf(words) | Self::SetOf(Members::Words(words)) => words,
            _ => &[],
        }
    }

    /// The record that a value, or a member of a set, stands for.
    pub fn record_named(self, name: &Name) -> Option<RecordId> {
        match self.refers_to()? {
            Kind::Qos if self == Self::QosList => {
                Some(RecordId::Qos(Name::new(qos_list::qos_of(name))))
            }
            Kind::Qos => Some(RecordId::Qos(name.clone())),
            Kind::Account => Some(RecordId::Account(name.clone())),
            _ => None,
        }
    }

    pub fn refers_to(self) -> Option<Kind> {
        match self {
            Self::NameOf(kind) | Self::SetOf(Members::Names(kind)) => Some(kind),
            Self::QosList => Some(Kind::Qos),
            _ => None,
        }
    }
}
