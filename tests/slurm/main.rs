//! The built program against real Slurm. `support` starts the sandboxes.

#[macro_use]
mod support;

mod as_sacctmgr;
mod batches;
mod bulk;
mod cases;
mod changes;
mod clients;
mod completion;
mod daily_questions;
mod differential;
mod docs;
mod drop_in;
mod expire;
mod faults;
mod findings;
mod first_release;
mod generated_sites;
mod history;
mod interrupted;
mod jobs;
mod journal;
mod journal_index;
mod judged_by_jobs;
mod kills;
mod lineages;
mod link;
mod load;
mod no_nagging;
mod offline;
mod prompt;
mod record_cases;
mod records;
mod rights;
mod screens;
mod site_file;
mod tables;
mod temporary;
mod undo;
