//! The sums that jobs add to, kept as slurmctld keeps them.

use std::collections::HashMap;

use crate::model::Attribute::{GrpTRESMins, GrpWall};
use crate::model::{Amounts, Key, Shape, Tres, UsageKey};

/// Only the sums that a changed limit looks at are kept.
#[derive(Clone, Default)]
pub struct Ledger {
    places: HashMap<UsageKey, Vec<Place>>,
    sums: Vec<Sum>,
}

/// Where the sum of one TRES is kept. Without a TRES, it is the sum of the jobs themselves.
#[derive(Clone)]
pub struct Place {
    tres: Option<Tres>,
    at: usize,
}

/// The minutes of running jobs change all the time, so they are worked out from sums of moments.
#[derive(Clone, Default)]
struct Sum {
    count: i128,
    /// The count, with each job's UsageFactor in thousandths. It is the weight in the fields below.
    weight: i128,
    starts: i128,
    deadlines: i128,
    /// The seconds of the jobs that have ended.
    spent: i128,
}

/// What a job, or several equal jobs, add to the sums. The times are seconds.
#[derive(Clone, Copy)]
pub struct Charge<'a> {
    pub tres: &'a Amounts,
    pub jobs: u64,
    pub usage_factor: f64,
    pub start: i64,
    pub deadline: i64,
}

impl Ledger {
    pub fn watch(&mut self, owner: &UsageKey, key: &Key) {
        if self.find(owner, key).is_none() {
            let place = Place {
                tres: key.tres().cloned(),
                at: self.sums.len(),
            };
            self.places.entry(owner.clone()).or_default().push(place);
            self.sums.push(Sum::default());
        }
    }

    fn find(&self, owner: &UsageKey, key: &Key) -> Option<&Sum> {
        let place = self
            .places
            .get(owner)?
            .iter()
            .find(|it| it.tres.as_ref() == key.tres())?;
        Some(&self.sums[place.at])
    }

    pub fn places_of(&self, owners: &[UsageKey]) -> Vec<Place> {
        owners
            .iter()
            .filter_map(|it| self.places.get(it))
            .flatten()
            .cloned()
            .collect()
    }

    pub fn start(&mut self, places: &[Place], charge: Charge) {
        self.book(places, charge, 1, charge.start);
    }

    pub fn end(&mut self, places: &[Place], charge: Charge, now: i64) {
        self.book(places, charge, -1, now);
    }

    fn book(&mut self, places: &[Place], charge: Charge, sign: i128, now: i64) {
        for Place { tres, at } in places {
            let each = tres
                .as_ref()
                .map_or(1, |tres| charge.tres.get(tres).copied().unwrap_or(0));
            // These bounds are far above any real job, and keep the products in range.
            let count = i128::from(each.saturating_mul(charge.jobs).min(1 << 44));
            let weight = count * (charge.usage_factor.min(1e4) * 1000.0) as i128;
            let sum = &mut self.sums[*at];
            sum.count += sign * count;
            sum.weight += sign * weight;
            sum.starts += sign * weight * i128::from(charge.start);
            sum.deadlines += sign * weight * i128::from(charge.deadline);
            sum.spent += weight * i128::from(now - charge.start);
        }
    }

    /// What counts against the limit at that time, and the minutes that running jobs may still add to that.
    pub fn taken(&self, owner: &UsageKey, key: &Key, now: i64) -> (u64, u64) {
        let Some(sum) = self.find(owner, key) else {
            return (0, 0);
        };
        let whole = |amount: i128| u64::try_from(amount.max(0)).unwrap_or(u64::MAX);
        let present = sum.weight * i128::from(now);
        let [past, to_come] = [sum.spent + present - sum.starts, sum.deadlines - present]
            .map(|it| whole(it / 60_000));
        match key.attribute {
            GrpTRESMins | GrpWall => (past, to_come),
            _ if key.shape() == Shape::TresMinutes => (to_come, 0),
            _ => (whole(sum.count), 0),
        }
    }
}

/// Slurm takes a year for a job without a time limit.
pub fn deadline(start: i64, minutes: Option<u64>) -> i64 {
    start + 60 * minutes.unwrap_or(u64::MAX).min(365 * 1440) as i64
}
