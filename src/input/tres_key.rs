//! TRES names: which are the site's, and what a wrong one was meant to be.

use crate::model::Tres;
use crate::text::{nearest, quoted, some_of};

/// The site's TRES list, or `None` where there is no Slurm to ask.
#[derive(Clone, Copy)]
pub struct KnownTres<'a>(pub Option<&'a [(u32, Tres)]>);

impl KnownTres<'_> {
    pub const OFFLINE: KnownTres<'static> = KnownTres(None);

    pub fn find(self, key: &str) -> Option<Tres> {
        // Only these ids are the same in every database.
        if let Ok(id @ 1..=8) = key.parse::<usize>() {
            return Some(Tres::new(Tres::BUILT_IN[id - 1]));
        }
        match self.0 {
            Some(known) => known
                .iter()
                .map(|(_, tres)| tres)
                .find(|tres| tres.as_str().eq_ignore_ascii_case(key))
                .cloned(),
            None => Some(Tres::new(key)).filter(is_plausible),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.into_iter().flatten().map(|(_, tres)| tres.as_str())
    }

    fn gpu_types(&self) -> impl Iterator<Item = &str> {
        self.0
            .into_iter()
            .flatten()
            .filter_map(|(_, tres)| tres.gpu_type())
    }

    /// The TRES that `key` is, or was certainly meant to be.
    pub fn meant(self, key: &str) -> Option<Tres> {
        if let Some(tres) = self.find(key) {
            return Some(tres);
        }
        let key = key.to_ascii_lowercase().replace(['"', '\''], "");
        if let Ok(id) = key.parse::<u32>() {
            return self
                .0?
                .iter()
                .find(|(known, _)| *known == id)
                .map(|(_, tres)| tres.clone());
        }
        let bare = ["gres/", "gres:", "gres", "/"]
            .iter()
            .find_map(|start| key.strip_prefix(start))
            .unwrap_or(&key);
        if let Some(gpu_type) = ["gpu:", "gpu/", "gpus:"]
            .iter()
            .find_map(|start| bare.strip_prefix(start))
        {
            return self.gpu_of_type(gpu_type);
        }
        let alias = match bare {
            "c" | "cp" | "cpus" | "core" | "cores" | "ncpus" => "cpu",
            "m" | "me" | "memory" | "ram" => "mem",
            "n" | "no" | "nod" | "nodes" => "node",
            "gpu" | "gpus" => Tres::GPU,
            _ => &key,
        };
        let mut by_name = self.names().filter(|name| {
            name.split_once('/')
                .is_some_and(|(_, name)| Some(name) == key.rsplit(['/', ':']).next())
        });
        self.find(alias)
            .or_else(|| {
                by_name
                    .next()
                    .filter(|_| by_name.next().is_none())
                    .map(Tres::new)
            })
            .or_else(|| self.0.and_then(|_| self.gpu_of_type(bare)))
            .or_else(|| {
                nearest(
                    &key,
                    self.names().filter(|name| !name.contains(':')),
                    usize::from(key.len() > 2),
                )
                .map(Tres::new)
            })
    }

    /// The typed GPU TRES that `typed` names, allowing for a slip but not for another model.
    pub fn gpu_of_type(self, typed: &str) -> Option<Tres> {
        let key = |gpu_type: &str| format!("{}:{gpu_type}", Tres::GPU);
        if let Some(tres) = self.find(&key(typed)) {
            return Some(tres);
        }
        let typed = typed.to_ascii_lowercase();
        let only = |fits: &dyn Fn(&str) -> bool| {
            let mut found = self.gpu_types().filter(|known| fits(known));
            found.next().filter(|_| found.next().is_none())
        };
        let digits = |text: &str| {
            text.replace('o', "0")
                .replace('l', "1")
                .replace(['-', '_'], "")
        };
        let other_model = |known: &str| {
            let changed_digit =
                |(a, b): (char, char)| a != b && a.is_ascii_digit() && b.is_ascii_digit();
            known.chars().next() != typed.chars().next()
                || known.len() == typed.len()
                    && known
                        .chars()
                        .zip(typed.chars())
                        .filter(|pair| changed_digit(*pair))
                        .count()
                        == 1
        };
        only(&|known| digits(known) == digits(&typed))
            .or_else(|| only(&|known| known.split('_').any(|part| part == typed)))
            .or_else(|| nearest(&typed, self.gpu_types(), 1).filter(|known| !other_model(known)))
            .and_then(|known| self.find(&key(known)))
    }

    /// What to do about a key that `find` does not know.
    pub fn advice(self, key: &str) -> String {
        let lower = key.to_ascii_lowercase();
        if self.0.is_none() {
            "TRES are named like cpu, mem, node, billing, gres/gpu, gres/gpu:TYPE and license/NAME"
                .to_owned()
        } else if lower.contains("gpu:") {
            let tracked = Some(some_of(self.gpu_types(), 12)).filter(|types| !types.is_empty());
            format!(
                "the tracked GPU types are: {}. If {} is real, it belongs in AccountingStorageTRES in slurm.conf",
                tracked.as_deref().unwrap_or("none"),
                quoted(&lower)
            )
        } else {
            format!(
                "this site has {}. A new one belongs in AccountingStorageTRES in slurm.conf",
                some_of(self.names(), 20)
            )
        }
    }
}

fn is_plausible(tres: &Tres) -> bool {
    let Some((kind, name)) = tres.as_str().split_once('/') else {
        return tres.is_built_in();
    };
    ["gres", "license", "bb", "fs", "ic"].contains(&kind)
        && name.split(':').count() <= 2
        && !name.starts_with("gpu/")
        && name != "gpus"
        && name.split(':').all(|part| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "._-@+".contains(c))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggestions_are_made_only_where_certain() {
        let names = [
            "cpu",
            "mem",
            "billing",
            "gres/gpu",
            "gres/gpu:a100",
            "gres/gpu:a100_1g.5gb",
            "license/matlab",
        ];
        let list: Vec<_> = (1001..).zip(names.map(Tres::new)).collect();
        for (typed, meant) in [
            ("gpu", Some("gres/gpu")),
            ("gres:gpu:A100", Some("gres/gpu:a100")),
            ("a100", Some("gres/gpu:a100")),
            ("gres/gpu:a1OO", Some("gres/gpu:a100")),
            ("gres/gpu:a1000", Some("gres/gpu:a100")),
            ("gres/gpu:a010", Some("gres/gpu:a100")),
            ("1g.5gb", Some("gres/gpu:a100_1g.5gb")),
            ("licenses/matlab", Some("license/matlab")),
            ("biling", Some("billing")),
            ("gres/gpu:h100", None),
            ("gres/gpu:a800", None),
            ("p", None),
        ] {
            assert_eq!(
                KnownTres(Some(&list)).meant(typed),
                meant.map(Tres::new),
                "{typed}"
            );
        }
    }
}
