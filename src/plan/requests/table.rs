//! The edits in a table.
//!
//! Each row is compared with what `show` gives now, not with what earlier rows make of it: an
//! edit to an account must not pin the old value on its users.

use std::collections::{HashMap, HashSet};

use super::repeated::{self, OwnerValue};
use super::request::Request;
use super::row_edits::{self, RowEdits};
use super::stale_rows;
use crate::finding::{Code, Finding, Fix};
use crate::input::table::{Table, TableRow};
use crate::input::{Action, Column, Command, KnownTres, Op};
use crate::model::{
    Attribute, Entity, Key, Kind, Quirk, RecordId, Scope, Selector, Settings, Snapshot, Value,
    setting_words,
};
use crate::plan::simulate::select::{select, whole_records};

/// Pairing rows that have the same names with their records takes time with the square of their number.
const MAX_ROWS_ALIKE: usize = 200;

pub fn scope(table: &Table) -> Scope {
    let mut scope = Scope {
        all_tres: true,
        kinds: [Kind::Cluster].into(),
        ..Scope::default()
    };
    let attributes = Vec::from_iter(table.columns().iter().filter_map(|it| it.attribute()));
    let second_readings = table.rows.iter().filter_map(|it| it.as_joined.as_deref());
    for row in table.rows.iter().chain(second_readings) {
        scope.add_selector(&row.selector);
        // Such a row may be about a user or an account that has no association.
        let is_bare = row.selector.has_only_names() && table.cells(row).next().is_none();
        match row.selector.entity {
            Entity::User if is_bare || attributes.iter().any(|it| it.is_on(Kind::User)) => {
                scope.add_whole_users(&row.selector);
            }
            Entity::Account if is_bare => scope.kinds.extend([Kind::Account]),
            _ => {}
        }
    }
    if attributes.iter().any(|it| it.is_on(Kind::Account)) && table.kind() != Kind::Qos {
        scope.kinds.insert(Kind::Account);
    }
    scope.lineages = attributes.contains(&Attribute::Parent);
    scope.attributes.extend(attributes);
    for column in table.columns() {
        if let Column::Limit(keyword) = column {
            scope.add_key(&Key::of_tres(keyword.attribute, "mem"));
        }
    }
    scope
}

pub fn requests<'a>(table: &Table, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut requests = vec![Request::reporting(table.faults.clone(), None)];
    let mut seen: HashMap<RecordId, &TableRow> = HashMap::new();
    let mut edits = Vec::new();
    let mut alike: HashMap<&Selector, Vec<&TableRow>> = HashMap::new();
    let rows = Vec::from_iter(table.rows.iter().map(|it| reading(table, it, snapshot)));
    for row in &rows {
        alike.entry(&row.selector).or_default().push(row);
    }
    let mut paired: HashSet<&Selector> = HashSet::new();
    for row in rows {
        if let Some(rows) = alike.remove(&row.selector)
            && let Some(pairs) = snapshot.and_then(|it| as_printed(table, &rows, it))
        {
            edits.extend(pairs);
            paired.insert(&row.selector);
        }
        if paired.contains(&row.selector) {
            continue;
        }
        let (ids, mut findings) = snapshot
            .map(|snapshot| records(table, row, snapshot))
            .unwrap_or_default();
        if row.had_zeros {
            let why = "the row names no association, so its zeros are not applied";
            findings.push(Finding::new(Code::SKIPPED, why));
        }
        if ids.is_empty() {
            findings.extend(row_edits::on_no_record(table, row, KnownTres::of(snapshot)).1);
        }
        for id in ids {
            match seen.insert(id.clone(), row) {
                Some(earlier) => findings.extend(conflict(table, &id, earlier, row)),
                None => edits.extend(snapshot.map(|it| RowEdits::read(table, row, id, it))),
            }
        }
        if !findings.is_empty() {
            requests.push(Request::reporting(findings, Some(&row.place)));
        }
    }
    let Some(snapshot) = snapshot else {
        return requests;
    };
    if snapshot.has(Quirk::PrintsZerosWithoutAssoc) {
        for edit in &mut edits {
            edit.refuse_doubtful_zeros(table);
        }
    }
    stale_rows::spare(table, snapshot, &mut edits);
    let mut owner_values = Vec::new();
    for RowEdits {
        id,
        row,
        own,
        of_owner,
        findings,
    } in edits
    {
        let place = &row.place;
        owner_values.extend(of_owner.into_iter().map(|assignment| OwnerValue {
            hit: id.clone(),
            assignment,
            place,
        }));
        if !own.is_empty() {
            requests.push(Request::new(
                Action::Set(id, Command::assigning(own)),
                Some(place),
            ));
        }
        if !findings.is_empty() {
            requests.push(Request::reporting(findings, Some(place)));
        }
    }
    requests.extend(repeated::requests(owner_values, snapshot, true));
    requests
}

/// A `|` too many is part of a text if Slurm holds a text with one there.
fn reading<'a>(table: &Table, row: &'a TableRow, snapshot: Option<&Snapshot>) -> &'a TableRow {
    let (Some(joined), Some(snapshot)) = (&row.as_joined, snapshot) else {
        return row;
    };
    let has_bar = |id: &RecordId| {
        (table.text_columns()).any(|(_, it)| row_edits::shown_text(id, it, snapshot).contains('|'))
    };
    match records(table, joined, snapshot).0.iter().any(has_bar) {
        true => joined,
        false => row,
    }
}

/// Without a Partition or Cluster column, `show` prints several rows with the same names. They are
/// unedited if each fits another of the records that have those names.
fn as_printed<'a>(
    table: &Table,
    rows: &[&'a TableRow],
    snapshot: &Snapshot,
) -> Option<Vec<RowEdits<'a>>> {
    if !(2..=MAX_ROWS_ALIKE).contains(&rows.len()) {
        return None;
    }
    let mut ids = select(snapshot, &rows[0].selector).0;
    if ids.len() != rows.len() {
        return None;
    }
    let pair = |row: &&'a TableRow| {
        let tried = ids
            .iter()
            .map(|id| RowEdits::read(table, row, id.clone(), snapshot));
        let (at, edits) = tried
            .enumerate()
            .find(|(_, it)| it.own.is_empty() && !it.findings.iter().any(Finding::stops))?;
        ids.remove(at);
        Some(edits)
    };
    rows.iter().map(pair).collect()
}

fn records(table: &Table, row: &TableRow, snapshot: &Snapshot) -> (Vec<RecordId>, Vec<Finding>) {
    let (ids, mut faults) = select(snapshot, &row.selector);
    if !ids.is_empty() {
        return (ids, faults);
    }
    if table.kind() == Kind::Qos {
        faults = faults
            .into_iter()
            .map(|it| with_add_line(it, table, row, snapshot))
            .collect();
    }
    // A user or an account may have no association.
    let holder = row.selector.entity.kind();
    let is_of_owner = table.cells(row).next().is_none()
        && table
            .settings(row)
            .all(|(_, it)| it.attribute.is_on(holder));
    match whole_records(snapshot, &row.selector) {
        owners if is_of_owner && !owners.is_empty() => (owners, Vec::new()),
        _ => (ids, faults),
    }
}

/// A table creates nothing, since a name that is not here is as likely misspelt.
fn with_add_line(fault: Finding, table: &Table, row: &TableRow, snapshot: &Snapshot) -> Finding {
    let (assignments, findings) =
        row_edits::on_no_record(table, row, KnownTres::of(Some(snapshot)));
    let settings: Settings = (assignments.into_iter())
        .filter_map(|it| match it.op {
            Op::Set(value) => Some((it.key, Some(value))),
            Op::Edit(edit) => Some((it.key, Some(Value::set(edit.start?)?))),
            _ => None,
        })
        .collect();
    let mut words = vec!["add".to_owned(), "qos".to_owned()];
    words.extend(row.selector.names.iter().map(ToString::to_string));
    words.extend(setting_words(&settings, Key::display));
    let is_whole = !findings.iter().any(Finding::is_error);
    fault
        .help("check the spelling. If it is new here, add it first")
        .fix(is_whole.then_some(Fix::command(words)))
}

fn conflict(table: &Table, id: &RecordId, earlier: &TableRow, row: &TableRow) -> Option<Finding> {
    let mut columns = table.columns().iter().enumerate();
    if !columns.any(|(at, column)| column.has_values() && earlier.cell(at) != row.cell(at)) {
        return None;
    }
    let why = format!(
        "line {} is also about {id}, with other values",
        earlier.place.line
    );
    let help = "keep one row for each record; Cluster, Account, User and Partition columns tell records apart";
    Some(Finding::new(Code::CONFLICTING_VALUES, why).help(help))
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn only_what_differs_from_an_export_is_an_edit() {
        assert_eq!(TestSite::seeded().calls("Cluster,Account,User,MaxTRES\nalpha,physics,,cpu=96\nalpha,physics,cy,cpu=128\nalpha,chem,ada,\n"), ["modify account where name=physics cluster=alpha set MaxTRES=cpu=96"]);
    }

    #[test]
    fn a_key_that_is_left_out_stays() {
        assert_eq!(
            TestSite::seeded().findings("User,MaxTRES\nada,cpu=40\n"),
            ["key-stays: MaxTRES keeps gres/gpu, mem, which the file leaves out"]
        );
    }

    #[test]
    fn two_rows_for_one_record_must_agree() {
        assert!(
            TestSite::seeded()
                .findings("User,MaxJobs\nada,1\nada,1\n")
                .is_empty()
        );
        assert!(
            TestSite::seeded().findings("User,MaxJobs\nada,1\nada,2\n")[0]
                .starts_with("conflicting-values")
        );
    }

    #[test]
    fn each_column_that_names_a_key_is_applied() {
        let site = TestSite::seeded().after(
            "Account,User,Cluster,Share,QOS,Def QOS,AdminLevel,Description\nchem,,alpha,5,\"normal, workgroup\",,,Wet lab\nchem,ada,alpha,1,normal,workgroup,Operator,\n",
        );
        assert_eq!(
            site.own("alpha/chem"),
            "Parent=science Fairshare=5 QOS=normal,workgroup"
        );
        assert!(
            site.own("alpha/chem/ada")
                .ends_with("mem=200G DefaultQOS=workgroup")
        );
        assert!(site.own("user/ada").starts_with("AdminLevel=Operator"));
        assert!(site.own("account/chem").starts_with("Description=wet lab"));
    }

    #[test]
    fn a_spreadsheets_spelling_of_the_same_value_is_no_edit() {
        let site = TestSite::seeded();
        let table = |cells: &str| {
            format!("Name;UsageFactor;GraceTime;PreemptMode;Priority\nnormal;{cells}\n")
        };
        assert!(site.calls(&table("1,0;0:00:00;cluster;0")).is_empty());
        assert_eq!(
            site.calls(&table("0,5;0:10:00;cluster;0")),
            ["modify qos where name=normal set GraceTime=600 UsageFactor=0.5"]
        );
    }

    #[test]
    fn a_row_without_a_cluster_is_about_the_user_or_the_account_itself() {
        let site = TestSite::seeded();
        let table =
            |row: &str| format!("User,Account,Cluster,Description,Share,MaxJobs,MaxWall\n{row}\n");
        for values in [",,", "0,0,00:00:00", "0,0,0:00:00"] {
            let findings = site.findings(&table(&format!("ada,,,,{values}")));
            assert_eq!(findings.len(), usize::from(values.contains('0')));
            assert!(findings.iter().all(|it| it.starts_with("skipped")));
            assert!(site.calls(&table(&format!("ada,,,,{values}"))).is_empty());
            let edited = site.calls(&table(&format!(",chem,,lab,{values}")));
            assert_eq!(
                edited,
                ["modify account where name=chem set Description=lab"]
            );
        }
        for row in [
            "ada,,,,,0,",
            "ada,,,,0,0,",
            "ada,,,,,0,00:00:00",
            "ada,,,,0,4,00:00:00",
            "ada,chem,,,0,0,00:00:00",
            ",chem,,,,4,",
        ] {
            assert_eq!(
                site.findings(&table(row)),
                ["empty-name: the Cluster cell is empty"]
            );
        }
    }

    #[test]
    fn a_zero_that_an_old_show_may_have_printed_is_refused() {
        let (old, new) = (
            TestSite::seeded().on_release(22, 5),
            TestSite::seeded().on_release(23, 2),
        );
        for table in [
            "User|MaxJobs\nada|0\n",
            "User;GrpJobs;MaxWall\nada;5;0:00:00\n",
            "User,Partition,Share\nada,,0\n",
            "User,MaxJobs\nada,0.0\n",
            "Account,User,MaxCPUs\nchem,,0\n",
        ] {
            let findings = old.findings(table);
            let is_refusal = |it: &&String| it.starts_with("bad-input: the 0 for");
            assert_eq!(findings.iter().filter(is_refusal).count(), 1, "{table}");
            assert_eq!(new.calls(table).len(), 1, "{table}");
        }
        for table in [
            "User,Cluster,MaxJobs\nada,alpha,0\n",
            "User,Account,MaxJobs\nada,chem,0\n",
            "User,MaxTRES\nada,cpu=0\n",
            "User,MaxJobs\nada,10\n",
        ] {
            assert_eq!(old.calls(table).len(), 1, "{table}");
        }
        let stored = old.after("modify user ada set MaxJobs=0");
        assert!(stored.findings("User|MaxJobs\nada|0\n").is_empty());
    }

    #[test]
    fn the_site_tells_whether_one_bar_too_many_is_in_a_text() {
        let table = "Account|Descr|MaxJobs\nchem|lab|4|\n";
        assert!(
            TestSite::seeded()
                .after(table)
                .own("alpha/chem")
                .contains("MaxJobs=4")
        );
        let site = TestSite::seeded().after("modify account chem set 'Description=lab|4'");
        assert!(site.calls(table).is_empty() && site.findings(table).is_empty());
        assert!(site.findings(&table.replace('4', "5"))[0].starts_with("bad-input"));
        assert_eq!(
            site.calls("Account|Descr|MaxJobs\nchem|lab|4|7\n"),
            ["modify account where name=chem cluster=alpha set MaxJobs=7"]
        );
    }

    #[test]
    fn an_edit_of_an_id_is_a_danger() {
        assert!(
            TestSite::seeded().findings("Name,ID\nnormal,77\n")[0].starts_with("unapplied-edit")
        );
    }

    #[test]
    fn a_qos_that_is_not_here_comes_with_the_line_that_adds_it() {
        assert_eq!(
            TestSite::seeded().fixes("Name|Priority|GraceTime|Flags|PreemptMode|MaxTRESPU\nlong|5|00:00:00|DenyOnLimit|cluster|gres/gpu=2\n"),
            ["add qos long MaxTRESPU=gres/gpu=2 Priority=5 Flags=DenyOnLimit"]
        );
    }
}
