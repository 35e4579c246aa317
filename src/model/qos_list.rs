//! An association's QOS list. Its items are either all plain names, which replace the parent's
//! list, or all signed (`+a`, `-b`), which amend it.

use std::collections::BTreeSet;

use super::name::Name;
use super::value::Names;

const SIGNS: [char; 2] = ['+', '-'];

pub fn qos_of(item: &str) -> &str {
    item.strip_prefix(SIGNS).unwrap_or(item)
}

pub fn replaces_parents(items: &Names) -> bool {
    items.iter().any(|item| !item.starts_with(SIGNS))
}

/// Whether the list has both plain and signed items, which Slurm cannot hold.
pub fn mixes_forms(items: &Names) -> bool {
    replaces_parents(items) && items.iter().any(|item| item.starts_with(SIGNS))
}

/// Whether one of two signed lists adds a QOS that the other takes away.
pub fn contradict(one: &Names, other: &Names) -> bool {
    let is_opposed = |item: &Name| {
        other
            .iter()
            .any(|it| it != item && qos_of(it) == qos_of(item))
    };
    one.iter().any(is_opposed)
}

/// The QOS that jobs may use, given those that the parent allows.
pub fn allowed(items: &Names, mut inherited: Names) -> Names {
    if replaces_parents(items) {
        inherited.clear();
    }
    for item in items {
        if item.starts_with('-') {
            inherited.remove(qos_of(item));
        } else {
            inherited.insert(Name::new(qos_of(item)));
        }
    }
    inherited
}

/// The items after `QOS+=added QOS-=removed`.
pub fn edited(items: &Names, added: &Names, removed: &Names, inherited: &Names) -> Names {
    if replaces_parents(items) {
        let kept = &(items | added) - removed;
        if !kept.is_empty() {
            return kept;
        }
        // An empty list inherits, which must not bring back what was removed.
        return signed('-', &(removed & inherited)).collect();
    }
    let named = added | removed;
    let kept = items
        .iter()
        .filter(|item| !named.contains(qos_of(item)))
        .cloned();
    kept.chain(signed('+', added))
        .chain(signed('-', removed))
        .collect()
}

/// Whether signed items can take a list from `before` to `after`. They cannot take an item away.
pub fn only_adds_signs(before: &Names, after: &Names) -> bool {
    let named: BTreeSet<&str> = after.iter().map(|item| qos_of(item)).collect();
    !replaces_parents(before) && before.iter().all(|item| named.contains(qos_of(item)))
}

fn signed(sign: char, names: &Names) -> impl Iterator<Item = Name> {
    names
        .iter()
        .map(move |name| Name::new(&format!("{sign}{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Names {
        Name::list(list).into_iter().collect()
    }

    #[test]
    fn a_list_replaces_and_signs_amend() {
        for (items, wanted) in [("", "a,b"), ("c", "c"), ("+c,-a", "b,c"), ("-z", "a,b")] {
            assert_eq!(
                allowed(&names(items), names("a,b")),
                names(wanted),
                "{items}"
            );
        }
    }

    #[test]
    fn an_edit_keeps_the_form_of_the_list() {
        for (items, added, removed, wanted) in [
            ("", "c", "a", "+c,-a"),
            ("+c,-a", "a", "", "+a,+c"),
            ("a,c", "d", "a", "c,d"),
            ("c", "d", "c", "d"),
            ("c", "", "c", ""),
            ("a", "", "a", "-a"),
        ] {
            let edited = edited(&names(items), &names(added), &names(removed), &names("a,b"));
            assert_eq!(edited, names(wanted), "{items} +{added} -{removed}");
        }
    }
}
