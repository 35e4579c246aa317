//! Turns words, scripts, tables and dumps into requests. No I/O.

mod amount;
mod cells;
pub mod command;
mod conditions;
mod decode;
mod dump;
mod dump_syntax;
pub mod keywords;
mod limits;
mod names;
pub mod options;
mod rows;
mod script;
mod settings;
pub mod shell;
mod table;
mod table_header;
mod tres_key;
pub mod word;

use std::sync::Arc;

pub use decode::MAX_INPUT_BYTES;
pub use dump::{Dump, LoadArgs};
pub use script::{Line, Script, after_program, only_reads};
pub use table::Table;
pub use tres_key::KnownTres;

use crate::finding::{Code, Finding, Place};

/// The contents of a file.
pub enum Input {
    Script(Script),
    Table(Table),
    Dump(Dump),
}

/// Recognises the format from the content.
pub fn recognise(file: &str, bytes: &[u8]) -> Result<Input, Box<Finding>> {
    let file: Arc<str> = file.into();
    let text = decode::text(&file, bytes)?;
    if dump_syntax::is_dump(&text) {
        return Ok(Input::Dump(Dump::read(&file, &text, &LoadArgs::default())));
    }
    Ok(match table_header::find_in(&file, &text)? {
        Some(header) => Input::Table(Table::read(&file, &text, header)),
        None => Input::Script(Script::read(&file, &text)),
    })
}

/// The file of a `load` command.
pub fn load(args: &LoadArgs, bytes: &[u8]) -> Result<Input, Box<Finding>> {
    let file: Arc<str> = args.file.as_str().into();
    Ok(Input::Dump(Dump::read(
        &file,
        &decode::text(&file, bytes)?,
        args,
    )))
}

fn place(file: &Arc<str>, line: usize) -> Place {
    Place {
        file: file.clone(),
        line,
    }
}

fn bad_input(place: &Place, why: impl Into<String>) -> Finding {
    Finding::new(Code::BadInput, why).at(Some(place))
}
