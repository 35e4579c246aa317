use serde::Serialize;

use super::document::{Address, Document};
use super::temporary::Temporary;
use crate::finding::Finding;
use crate::in_force::reports::budgets::ClusterBudgets;
use crate::temporary::Ends;

#[derive(Serialize)]
pub struct Body<'a> {
    budgets: Vec<Budget<'a>>,
    temporary: Vec<Temporary>,
}

#[derive(Serialize)]
struct Budget<'a> {
    cluster: &'a str,
    #[serde(flatten)]
    address: Address,
    minutes: Amounts<u64>,
    hours: Amounts<f64>,
    open_ended: bool,
    /// The half-life of the usage in minutes, or `None` if it does not decay or that is not known.
    half_life: Option<u64>,
    reset_period: Option<&'a str>,
    gaps: &'a [String],
}

/// An amount that is hidden is `None`.
#[derive(Serialize)]
struct Amounts<T> {
    given: Option<T>,
    used: Option<T>,
    committed: Option<T>,
    left: Option<T>,
}

impl<T> From<[Option<T>; 4]> for Amounts<T> {
    fn from([given, used, committed, left]: [Option<T>; 4]) -> Self {
        Self {
            given,
            used,
            committed,
            left,
        }
    }
}

pub fn budgets<'a>(
    clusters: &'a [ClusterBudgets],
    ends: &Ends,
    findings: &'a [Finding],
) -> Document<'a, Body<'a>> {
    let budgets = clusters.iter().flat_map(|on| {
        on.budgets.iter().map(|it| {
            let minutes = [Some(it.given), it.used, it.committed, it.left()];
            let controller = if it.keeps_usage { None } else { on.controller };
            Budget {
                cluster: on.cluster,
                address: Address::new(it.holder, Some(it.key)),
                minutes: minutes.into(),
                hours: minutes.map(|it| Some(it? as f64 / 60.0)).into(),
                open_ended: it.is_open_ended,
                half_life: controller.and_then(|it| it.half_life),
                reset_period: controller.and_then(|it| it.reset_period.as_deref()),
                gaps: &it.gaps,
            }
        })
    });
    let body = Body {
        budgets: budgets.collect(),
        temporary: Temporary::of_ends(ends),
    };
    Document::new("listed", body, findings)
}
