//! The smallest change to a waiting job's request, or to the limit, that lets the job start.

use crate::in_force::admission::capacity::largest;
use crate::in_force::admission::placement::{Demand, Hardware};
use crate::in_force::admission::policy::{Hold, Policy};
use crate::model::{JobRequest, MAX_TRES, Memory, Shape, Tres};

/// Each round gets past one limit, and a job meets few.
const MAX_ROUNDS: usize = 12;

/// What a job would have to ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ask {
    Tres(Tres, u64),
    Minutes(u64),
    /// The job would have to do without `--exclusive`.
    SharedNodes,
}

/// The stored value, nearest to the present one, that lets the job past.
pub fn least_limit(hold: &Hold) -> Option<u64> {
    let counted = |stored: u64| hold.bound.scale.map_or(stored, |it| it.apply(stored));
    if hold.is_floor() {
        return largest(0, hold.bound.stored, |stored| counted(stored) <= hold.asked);
    }
    let needed = hold.asked.checked_add(hold.taken)?;
    let too_low = largest(0, MAX_TRES, |stored| counted(stored) < needed)?;
    (too_low < MAX_TRES).then_some(too_low + 1)
}

#[derive(Clone, Copy)]
pub struct Trial<'a, 'b> {
    pub policy: &'b Policy<'a>,
    pub hardware: &'b Hardware<'a>,
}

impl<'a> Trial<'a, '_> {
    /// The changes that together get the job past every limit. The list is empty if no changes can.
    pub fn changed_request(&self, request: &JobRequest) -> Vec<Ask> {
        let mut request = request.clone();
        let mut asks: Vec<Ask> = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let Ok(demand) = self.hardware.place(&request) else {
                break;
            };
            let ask = match self.policy.holds(&demand).next() {
                Some(hold) => self.past(&hold, &request, &demand),
                None if self.policy.barrier(&demand).is_none() => return asks,
                None => self.policy.max_time().map(Ask::Minutes),
            };
            let Some(ask) = ask else { break };
            request = self.asking(&request, &ask);
            asks.retain(|earlier| !earlier.is_of_same(&ask));
            asks.push(ask);
        }
        Vec::new()
    }

    /// Gets the job past the limit by asking for less of what the limit counts or, failing that, for fewer GPUs.
    fn past(&self, hold: &Hold, request: &JobRequest, demand: &Demand) -> Option<Ask> {
        let key = hold.bound.key;
        let now = |tres: Tres| Ask::Tres(tres.clone(), demand.amount(tres.as_str()));
        let gpus = (request.gpus.as_ref()).map(|(tres, count)| Ask::Tres(tres.clone(), *count));
        let own = match (key.shape(), key.item()) {
            (Shape::Minutes | Shape::TresMinutes, _) => {
                Some(Ask::Minutes(demand.minutes.unwrap_or(365 * 1440)))
            }
            _ if key.is_gpu() => gpus.clone(),
            (_, "billing") => Some(now(Tres::new("cpu"))),
            _ => key.tres().cloned().map(now),
        };
        let shared = self.asking(request, &Ask::SharedNodes);
        if request.is_exclusive && self.passes(&shared, hold) {
            return Some(Ask::SharedNodes);
        }
        [own, gpus].into_iter().flatten().find_map(|ask| {
            let passes = |amount: u64| self.passes(&self.asking(request, &ask.of(amount)), hold);
            let amount = match hold.is_floor() {
                true => Some(hold.bound.amount).filter(|amount| passes(*amount)),
                false => largest(1, ask.amount().saturating_sub(1), passes),
            };
            amount.map(|amount| ask.of(amount))
        })
    }

    fn passes(&self, request: &JobRequest, hold: &Hold) -> bool {
        self.hardware.place(request).is_ok_and(|demand| {
            (self.policy.holds(&demand)).all(|other| {
                (other.bound.holder, other.bound.key) != (hold.bound.holder, hold.bound.key)
            })
        })
    }

    fn asking(&self, request: &JobRequest, ask: &Ask) -> JobRequest {
        let mut changed = request.clone();
        match ask {
            Ask::SharedNodes => changed.is_exclusive = false,
            Ask::Minutes(minutes) => changed.minutes = Some(*minutes),
            Ask::Tres(tres, count) if tres.is_gpu() => {
                changed.gpus = Some((tres.clone(), *count));
                changed.nodes = request.nodes.min(*count);
            }
            Ask::Tres(tres, count) => match tres.as_str() {
                "node" => changed.nodes = *count,
                "cpu" => {
                    (changed.cpus, changed.cpus_per_node) = (*count, 1);
                    (changed.cpus_per_gpu, changed.takes_default_cpus) = (None, false);
                }
                "mem" => {
                    let nodes = self
                        .hardware
                        .place(request)
                        .map_or(1, |it| it.amount("node"));
                    changed.memory = Some(Memory::PerNode(count.div_ceil(nodes.max(1))));
                }
                _ => changed.others.extend([(tres.clone(), *count)]),
            },
        }
        changed
    }
}

impl Ask {
    fn amount(&self) -> u64 {
        match self {
            Self::Tres(_, amount) | Self::Minutes(amount) => *amount,
            Self::SharedNodes => 0,
        }
    }

    fn of(&self, amount: u64) -> Self {
        match self {
            Self::Tres(tres, _) => Self::Tres(tres.clone(), amount),
            Self::Minutes(_) => Self::Minutes(amount),
            Self::SharedNodes => Self::SharedNodes,
        }
    }

    fn is_of_same(&self, other: &Self) -> bool {
        self.of(0) == other.of(0)
    }
}
