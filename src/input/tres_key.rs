//! TRES names: which are the site's, and what a wrong one was meant to be.

use crate::model::{SiteTres, Snapshot, Tres};
use crate::text::{nearest, only, quoted, some_of};

/// The site's TRES list, or `None` where there is no Slurm to ask.
#[derive(Clone, Copy, Default)]
pub struct KnownTres<'a>(Option<&'a [SiteTres]>);

impl<'a> KnownTres<'a> {
    pub const OFFLINE: KnownTres<'static> = KnownTres(None);

    pub fn of(snapshot: Option<&'a Snapshot>) -> Self {
        Self(snapshot.map(|snapshot| &snapshot.tres[..]))
    }

    pub fn find(self, key: &str) -> Option<Tres> {
        // Only these ids are the same in every database.
        if let Ok(id @ 1..=8) = key.parse::<usize>() {
            return Some(Tres::new(Tres::BUILT_IN[id - 1]));
        }
        match self.0 {
            Some(_) => self
                .all()
                .find(|tres| tres.as_str().eq_ignore_ascii_case(key))
                .cloned(),
            None => Some(Tres::new(key)).filter(is_plausible),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Tres> {
        self.0.into_iter().flatten().map(|known| &known.tres)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.all().map(Tres::as_str)
    }

    fn gpu_types(&self) -> impl Iterator<Item = &str> {
        self.all().filter_map(Tres::gpu_type)
    }

    /// The TRES that `key` is, or was certainly meant to be.
    pub fn meant(self, key: &str) -> Option<Tres> {
        if let Some(tres) = self.find(key) {
            return Some(tres);
        }
        let key = key.to_ascii_lowercase().replace(['"', '\''], "");
        if let Ok(id) = key.parse::<u32>() {
            let known = self.0?.iter().find(|known| known.id == Some(id))?;
            return Some(known.tres.clone());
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
        if let Some(tres) = self.find(alias) {
            return Some(tres);
        }
        // Without the site's list, any other name would be a guess.
        self.0?;
        let last_part = key.rsplit(['/', ':']).next();
        let of_that_name = self
            .names()
            .filter(|name| name.split_once('/').map(|(_, name)| name) == last_part);
        let untyped = self.names().filter(|name| !name.contains(':'));
        only(of_that_name)
            .map(Tres::new)
            .or_else(|| self.gpu_of_type(bare))
            .or_else(|| nearest(&key, untyped, usize::from(key.len() > 2)).map(Tres::new))
    }

    /// The typed GPU TRES that `typed` names, allowing for a slip but not for another model.
    pub fn gpu_of_type(self, typed: &str) -> Option<Tres> {
        if let Some(tres) = self.find(&gpu(typed)) {
            return Some(tres);
        }
        let typed = typed.to_ascii_lowercase();
        let known = only(
            self.gpu_types()
                .filter(|known| as_it_looks(known) == as_it_looks(&typed)),
        )
        .or_else(|| {
            only(
                self.gpu_types()
                    .filter(|known| known.split('_').any(|part| part == typed)),
            )
        })
        .or_else(|| {
            nearest(&typed, self.gpu_types(), 1).filter(|known| !is_other_model(known, &typed))
        })?;
        self.find(&gpu(known))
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

fn gpu(gpu_type: &str) -> String {
    format!("{}:{gpu_type}", Tres::GPU)
}

/// Replaces the letters that pass for digits, and drops separators.
fn as_it_looks(gpu_type: &str) -> String {
    gpu_type
        .replace('o', "0")
        .replace('l', "1")
        .replace(['-', '_'], "")
}

/// `h100` and `a800` are no slips for `a100`.
fn is_other_model(known: &str, typed: &str) -> bool {
    let changed_digits = (known.chars().zip(typed.chars()))
        .filter(|(a, b)| a != b && a.is_ascii_digit() && b.is_ascii_digit())
        .count();
    known.chars().next() != typed.chars().next()
        || known.len() == typed.len() && changed_digits == 1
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
        let list = names.map(|name| SiteTres {
            id: None,
            tres: Tres::new(name),
        });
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
