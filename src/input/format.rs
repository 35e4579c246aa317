use std::sync::Arc;

use super::dump::Dump;
use super::load_args::LoadArgs;
use super::script::Script;
use super::table::Table;
use super::{decode, dump_syntax, export_marks, table_header};
use crate::finding::Finding;

pub enum Input {
    Script(Script),
    Table(Table),
    Dump(Dump),
}

pub fn recognise(file: &str, bytes: &[u8]) -> Result<Input, Box<Finding>> {
    let file: Arc<str> = file.into();
    let text = decode::text(&file, bytes)?;
    if dump_syntax::is_dump(&text) || export_marks::top(&file, &text)?.is_some() {
        return Ok(Input::Dump(Dump::read(&file, &text, &LoadArgs::default())));
    }
    Ok(match table_header::find_in(&file, &text)? {
        Some(header) => Input::Table(Table::read(&file, &text, header)),
        None => Input::Script(Script::read(&file, &text)),
    })
}

/// Reads the file of a `load` command.
pub fn load(args: &LoadArgs, bytes: &[u8]) -> Result<Dump, Box<Finding>> {
    let file: Arc<str> = args.file.as_str().into();
    let text = decode::text(&file, bytes)?;
    Ok(Dump::read(&file, &text, args))
}
