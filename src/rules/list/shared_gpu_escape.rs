//! A job with `--gres=shard:2` or `mps:50` runs on a card, and no GPU limit counts it.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::in_force::reachable_partitions;
use crate::model::{MAX_TRES, Shape, Tres};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning(
    "shared-gpu-escape",
    "Shards or mps reach the cards past a GPU limit",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let gpus = subject.key.tres().filter(|tres| tres.is_gpu())?;
    let controller = site.controller_for(subject.id)?;
    let mut nodes = controller.partitions.iter().flat_map(|it| &it.nodes);
    if !subject.is_ceiling()
        || subject.key.shape() != Shape::TresList
        || subject.amount > MAX_TRES
        || nodes.all(|node| node.shared.is_empty())
    {
        return None;
    }
    let partitions = reachable_partitions(site.state, controller, subject.id);
    let nodes = partitions.iter().flat_map(|partition| &partition.nodes);
    let with_such_cards = nodes.filter(|node| node.gpus_of(gpus) > 0);
    let shared: BTreeSet<&Tres> = with_such_cards.flat_map(|node| &node.shared).collect();
    let tracked = site.state.tracked.get(&controller.cluster);
    let is_tracked = |tres: &Tres| tracked.is_none_or(|tracked| tracked.contains_key(tres));
    let open = (shared.into_iter())
        .find(|tres| !is_tracked(tres) || site.lowest_cap(subject, tres.as_str()).is_none())?;
    let why = format!(
        "a job that asks for {open} runs on the cards, and gets past {}",
        subject.described()
    );
    let limit = format!(
        "limit it too, as with {}={open}=N",
        subject.key.attribute.name()
    );
    Some(Finding::new(CODE, why).help(match is_tracked(open) {
        true => limit,
        false => format!("add {open} to AccountingStorageTRES, and {limit}"),
    }))
}

#[cfg(test)]
mod tests {
    use super::Tres;

    use crate::testing::Advised;

    const LINE: &str = "modify user ada set MaxTRES=gres/gpu=0";

    fn with_shards() -> Advised {
        Advised::by(super::CODE)
            .with_controller(|it| it.partitions[1].nodes[0].shared = vec![Tres::new("gres/shard")])
    }

    #[test]
    fn shards_get_past_a_limit_on_their_cards() {
        Advised::by(super::CODE).is_silent(LINE);
        with_shards().says(LINE, &["asks for gres/shard"]);
        with_shards().is_silent("modify user ada set MaxTRES=gres/gpu:v100=0");
        assert!(!with_shards().in_audit().is_empty());
    }

    #[test]
    fn a_limit_on_them_counts_if_they_are_tracked() {
        let mut rule = with_shards().with("alpha/science", "GrpTRES=gres/shard=4");
        rule.says(LINE, &["warning"]);
        let tracked = rule.site.0.tracked.get_mut("alpha").unwrap();
        tracked.insert(Tres::new("gres/shard"), 8);
        rule.is_silent(LINE);
    }

    #[test]
    fn those_of_a_closed_partition_do_not_count() {
        with_shards()
            .with_controller(|it| it.partitions[1].deny_accounts = crate::model::Name::list("chem"))
            .is_silent(LINE);
    }
}
