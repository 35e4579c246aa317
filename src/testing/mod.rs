//! For tests that need no Slurm: a site in memory, and the fuzz targets.

#[cfg(test)]
mod advice;
pub mod fuzz;
#[cfg(test)]
mod layers;
#[cfg(test)]
mod mutation;
#[cfg(test)]
mod other_releases;
#[cfg(test)]
mod properties;
mod site;
#[cfg(test)]
mod what_fits;

#[cfg(test)]
pub use advice::{Advised, job};
pub use site::{TestSite, id, key};
