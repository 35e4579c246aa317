//! The TRES `billing`, which is a partition's weighted sum of the other TRES.

use crate::model::{Amounts, Controller, Partition};

pub fn billing(partition: &Partition, controller: &Controller, job: &Amounts) -> u64 {
    if partition.billing_weights.is_empty() {
        return job.get("cpu").copied().unwrap_or(0);
    }
    let sums_gres = controller.has_priority_flag("MAX_TRES_GRES");
    let takes_largest = sums_gres || controller.has_priority_flag("MAX_TRES");
    let (mut sum, mut largest) = (0.0, 0.0f64);
    for (tres, weight) in &partition.billing_weights {
        let cost = job.get(tres).copied().unwrap_or(0) as f64 * weight;
        let competes = match tres.as_str() {
            "cpu" | "mem" | "node" => takes_largest,
            other => takes_largest && !sums_gres && other.starts_with("gres/"),
        };
        if competes {
            largest = largest.max(cost);
        } else {
            sum += cost;
        }
    }
    (sum + largest) as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Name, Tres, shown};

    #[test]
    fn the_priority_flags_choose_between_sum_and_largest() {
        let weights = [
            ("cpu", 1.0),
            ("mem", 0.01),
            ("gres/gpu", 2.5),
            ("license/x", 3.0),
        ];
        let partition = Partition {
            billing_weights: weights.map(|(tres, it)| (Tres::new(tres), it)).into(),
            ..Partition::default()
        };
        let job = shown::read_amounts("cpu=4,mem=1000,gres/gpu=1,license/x=1");
        for (flags, wanted) in [("", 19), ("MAX_TRES", 13), ("MAX_TRES_GRES", 15)] {
            let controller = Controller {
                priority_flags: Name::list(flags),
                ..Controller::default()
            };
            assert_eq!(billing(&partition, &controller, &job), wanted, "{flags}");
        }
    }
}
