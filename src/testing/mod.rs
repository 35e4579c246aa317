//! For tests that need no Slurm: a site in memory, and the fuzz targets.

mod advice;
pub mod fuzz;
mod fuzz_targets;
mod layers;
mod other_releases;
mod properties;
mod site;
mod what_fits;

pub use advice::{Advised, job};
pub use site::{TestSite, id, key};
