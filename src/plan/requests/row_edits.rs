//! Where one row of a table differs from what `show` gives for one record.

use crate::finding::{Code, Finding};
use crate::input::cells::Setting;
use crate::input::table::{Table, TableRow};
use crate::input::{Assignment, Column, KnownTres, LimitReader, Op};
use crate::model::{Attribute, Key, Limits, Name, Quirk, RecordId, Shape, Snapshot, Value};
use crate::plan::simulate::assign::holder;
use crate::text::{only, quoted, trimmed};

pub struct RowEdits<'a> {
    pub id: RecordId,
    pub row: &'a TableRow,
    pub own: Vec<Assignment>,
    /// The values for the record's user, account or cluster, whether that changes them or not.
    pub of_owner: Vec<Assignment>,
    pub findings: Vec<Finding>,
}

impl<'a> RowEdits<'a> {
    pub fn read(table: &Table, row: &'a TableRow, id: RecordId, state: &Snapshot) -> Self {
        let mut reader = LimitReader::new(KnownTres::of(Some(state)));
        for cell in table.cells(row) {
            cell.read_edits(&mut reader, &in_force(state, &id, cell.keyword.attribute));
        }
        let mut edits = Self {
            id,
            row,
            own: reader.assignments,
            of_owner: Vec::new(),
            findings: reader.findings,
        };
        for (column, setting) in table.settings(row) {
            if let Err(finding) = edits.take(column, setting, state) {
                edits.findings.push(*finding);
            }
        }
        for (at, column) in table.columns().iter().enumerate() {
            edits.compare_id(*column, row.cell(at), state);
        }
        edits.compare_joined_texts(table, state);
        edits
    }

    /// Refuses each 0 that an old `show` may have printed, since it would keep every job from starting.
    pub fn refuse_doubtful_zeros(&mut self, table: &Table) {
        let zeros = self.own.extract_if(.., |it| {
            it.op == Op::Set(Value::Number(0))
                && table.has_doubtful_zero(self.row, it.key.attribute)
        });
        self.findings.extend(zeros.map(|Assignment { key, .. }| {
            let why = format!(
                "the 0 for {key} may not be an edit: in Slurm {}, show user and show account print 0 in a row without an association",
                Quirk::PrintsZerosWithoutAssoc.releases()
            );
            let help = "print the table with show assoc. If you do mean 0, add a Cluster column and fill it in";
            Finding::new(Code::BAD_INPUT, why).help(help)
        }));
    }

    fn take(
        &mut self,
        column: Column,
        setting: Setting,
        state: &Snapshot,
    ) -> Result<(), Box<Finding>> {
        let (id, attribute) = (&self.id, setting.attribute);
        let key = Key::from(attribute);
        if attribute == Attribute::Parent && id.is_user_assoc() {
            // Releases differ in whether they print the user's account or that account's parent.
            let mut above = state.lineage(id).skip(1).take(2);
            return match above.any(|(it, _)| *it.name() == Name::new(setting.text)) {
                true => Ok(()),
                false => Err(unapplied(id, "parent", setting.text).into()),
            };
        }
        if attribute == Attribute::DefaultAccount && !is_wanted_cluster(column, id, state) {
            return Ok(());
        }
        let why = match (state.release_needed_for(attribute), holder(id, &key)) {
            (Some(since), _) => format!("Slurm has it from {since}"),
            (_, None) if trimmed(&shown_text(id, attribute, state)) == setting.text => {
                return Ok(());
            }
            (_, None) => format!("it is not a key of {}", id.brief()),
            (_, Some((holder, _))) if holder != *id => {
                self.of_owner.push(Assignment::new(key, setting.read()?));
                return Ok(());
            }
            _ => {
                let shown = match key.shape() {
                    Shape::QosList => Value::set(state.allowed_qos(id)),
                    _ => state.in_force(id, &key).map(|it| it.value.clone()),
                };
                let op = setting.read_edit(shown.as_ref())?;
                self.own.extend(op.map(|op| Assignment::new(key, op)));
                return Ok(());
            }
        };
        let why = format!("the {} cell is not applied: {why}", attribute.name());
        Err(Finding::new(Code::IGNORED_COLUMN, why).into())
    }

    /// Where a text has a `|`, only an unedited row can be told from one whose cells have shifted.
    fn compare_joined_texts(&mut self, table: &Table, state: &Snapshot) {
        let Some(joined) = &self.row.joined_texts else {
            return;
        };
        let stored =
            (table.text_columns()).map(|(_, attribute)| shown_text(&self.id, attribute, state));
        let stored = Vec::from_iter(stored).join("|");
        if !stored.split('|').map(trimmed).eq(joined.split('|')) {
            let why = "the row has more cells than the header, and not because of a text that Slurm holds";
            let help = "check its '|' separators; to set a text that holds one, put the cell in double quotes";
            self.findings
                .push(Finding::new(Code::BAD_INPUT, why).help(help));
        }
    }

    fn compare_id(&mut self, column: Column, cell: &str, state: &Snapshot) {
        let (what, steps) = match column {
            Column::Id => ("id", 0),
            Column::ParentId => ("parent's id", 1),
            _ => return,
        };
        let Some((_, record)) = state
            .lineage(&self.id)
            .nth(steps)
            .filter(|(_, it)| !it.hidden)
        else {
            return;
        };
        if !cell.is_empty() && cell.parse::<f64>().ok() != record.number.map(f64::from) {
            self.findings.push(unapplied(&self.id, what, cell));
        }
    }
}

/// `show account withassoc` prints an account's texts in the rows of its users too.
pub fn shown_text(id: &RecordId, attribute: Attribute, state: &Snapshot) -> String {
    let key = Key::from(attribute);
    let account = || Some(RecordId::Account(id.assoc()?.account.clone()));
    let holder = holder(id, &key).map(|(holder, _)| holder).or_else(account);
    let text = holder.and_then(|it| Some(key.display(state.get(&it)?.own.get(&key)?)));
    text.unwrap_or_default()
}

/// Whether a row's default account is meant for this record's cluster.
fn is_wanted_cluster(column: Column, id: &RecordId, state: &Snapshot) -> bool {
    let local = || {
        state
            .local_cluster
            .clone()
            .or_else(|| only(state.clusters()))
    };
    id.assoc().is_some_and(|assoc| {
        column != Column::LocalDefaultAccount || local().is_some_and(|it| it == assoc.cluster)
    })
}

fn unapplied(id: &RecordId, what: &str, cell: &str) -> Finding {
    let why = format!(
        "the {what} of {id} is not {} in Slurm, and a table cannot change it",
        quoted(cell)
    );
    Finding::new(Code::UNAPPLIED_EDIT, why)
        .help("check that the row is about that record, or empty the cell")
}

/// What the row would give a record that has no values, and the row's faults.
pub fn on_no_record(
    table: &Table,
    row: &TableRow,
    known: KnownTres,
) -> (Vec<Assignment>, Vec<Finding>) {
    let mut reader = LimitReader::new(known);
    for cell in table.cells(row) {
        cell.read_edits(&mut reader, &Limits::new());
    }
    let LimitReader {
        mut assignments,
        mut findings,
        ..
    } = reader;
    for (_, setting) in table.settings(row) {
        match setting.read_edit(None) {
            Ok(op) => {
                assignments.extend(op.map(|op| Assignment::new(setting.attribute.into(), op)))
            }
            Err(fault) => findings.push(*fault),
        }
    }
    (assignments, findings)
}

fn in_force(state: &Snapshot, id: &RecordId, attribute: Attribute) -> Limits {
    let keys = state.keys_in_force(id, attribute).into_iter();
    keys.filter_map(|key| Some((key.clone(), state.in_force(id, key)?.amount())))
        .collect()
}
