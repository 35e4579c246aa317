//! Adds, deletes, moves, renames, lists and rosters, some with a limit beside them.

use proptest::prelude::*;
use proptest::sample::select;

use super::generate::Line;
use crate::support::words;

/// Regular expressions, each with its weight. Few names, so that the lines meet. Those that start
/// with `x` are not in the tree.
#[rustfmt::skip]
const LINES: &[(u32, &str)] = &[
    (4, "add user (x1|x2|x1,x2|USER) account=(ACCOUNT|ACCOUNT,ACCOUNT)( cluster=alpha)?( partition=gpu)?( DefaultAccount=ACCOUNT)?( QOS=(ANY_Q,normal|\\+ANY_Q))?( Fairshare=[2-9])?( AdminLevel=Operator)?( MaxJobs=[1-9])?"),
    (2, "add account (xa|xb|xa,xb)( parent=ACCOUNT)?( cluster=alpha)?( 'Description=Two Words')?( Organization=uni)?( QOS\\+=ANY_Q)?( GrpTRES=gres/gpu=[1-9])?"),
    (1, "add qos (xq|xr)( Priority=[0-9])?( Flags=NoDecay)?( Preempt=ANY_Q)?( MaxTRESPU=gres/gpu:a100=[1-4])?"),
    (1, "add cluster xc( Fairshare=2)?( QOS=normal,ANY_Q)?( MaxJobs=3)?"),
    (2, "add coordinator account=(ACCOUNT|ACCOUNT,ACCOUNT) names=(USER|USER,USER)"),
    (1, "delete coordinator (account=ACCOUNT|name=USER|account=ACCOUNT name=USER)"),
    (5, "(delete|rem) user (USER|USER,USER|where name=USER)( account=ACCOUNT)?( cluster=(alpha|beta))?( partition=(gpu|))?"),
    (1, "delete (user account=ACCOUNT|user defaultaccount=ACCOUNT|account ACCOUNT user=USER|account parent=ACCOUNT)"),
    (4, "delete account (ACCOUNT|ACCOUNT,ACCOUNT)( cluster=(alpha|beta))?"),
    (2, "delete (qos ANY_Q|qos ANY_Q|qos ANY_Q,ANY_Q|cluster (beta|xc))"),
    (8, "modify account (ACCOUNT|ACCOUNT|ACCOUNT,ACCOUNT)( cluster=alpha)? set Parent=(root|ACCOUNT)( Fairshare=[1-9])?( MaxTRES=cpu=[1-9])?"),
    (3, "modify user USER( account=ACCOUNT)? set NewName=(x1|x3|x4)"),
    (8, "modify (user USER( account=ACCOUNT)?|account ACCOUNT)( cluster=alpha)? set QOS(|\\+|\\+|-|-)=(ANY_Q|normal|ANY_Q,normal)( QOS(\\+|-)=ANY_Q)?( GrpJobs=[1-9])?"),
    (3, "modify (user USER|account ACCOUNT) set (QOS=|DefaultQOS=(-1|normal|ANY_Q)|QOS\\+=workgroup DefaultQOS=workgroup|QOS=\\+ANY_Q,-normal)"),
    (3, "modify user USER( account=ACCOUNT)?( cluster=alpha)? set (DefaultAccount=ACCOUNT|AdminLevel=(None|Operator))( Fairshare=(-1|4|parent))?( Priority=(-1|0|7))?"),
    (2, "(add user USER( account=ACCOUNT)?( cluster=alpha)? WCKeys=(a|b,a|c)( DefaultWCKey=(a|d))?|delete user USER( cluster=alpha)? wckeys=(a|b,c)|modify user USER cluster=alpha set DefaultWCKey=a)"),
    (1, "modify account (ACCOUNT|parent=ACCOUNT) set (Description=(|Lab)|Organization=uni)( MinPrioThresh=(-1|3))?"),
    (2, "modify qos ANY_Q set (Flags(|\\+|-)=(NoDecay|DenyOnLimit)|UsageFactor=(-1|0\\.5)|GraceTime=(0|60))?( Preempt(|\\+|-)=ANY_Q)? (Priority=[0-9]|PreemptMode=(cluster|cancel))"),
];

/// The files that `members` reads, each with its text.
pub const ROSTERS: [(&str, &str); 3] = [
    ("one", "u1\n"),
    ("two", "x1\nu2\nbo\nx2\n"),
    ("three", "Course;\n\nName;Login\nA; ADA \nC;cy\nU;u3\n"),
];

pub fn line() -> impl Strategy<Value = Line> + Clone {
    let patterns = LINES
        .iter()
        .flat_map(|(weight, pattern)| std::iter::repeat_n(pattern.to_string(), *weight as usize));
    one_of(patterns.collect())
}

/// A write that sacctmgr does not have. Each move starts from one of these records.
pub fn own_write(records: &[Vec<String>]) -> impl Strategy<Value = Line> + use<> {
    let users = records
        .iter()
        .filter(|path| path.len() > 2 && path[2] != "root");
    let moves = users.map(|path| {
        format!(
            "move user {} from={} to=ACCOUNT( cluster={})?",
            path[2], path[1], path[0]
        )
    });
    prop_oneof![
        one_of(moves.collect()),
        one_of(vec![
            "members ACCOUNT (one|two|three)( cluster=alpha)?( --prune)?".to_owned()
        ]),
    ]
}

fn one_of(patterns: Vec<String>) -> BoxedStrategy<Line> {
    select(patterns)
        .prop_flat_map(|pattern| {
            let pattern = pattern
                .replace("ANY_Q", "(workgroup|gpu_normal|xq)")
                .replace("USER", "(u1|u2|u3|ada|bo|cy|x1)")
                .replace("ACCOUNT", "(t0|t0|t1|t2|physics|chem|science|xa)");
            proptest::string::string_regex(&pattern).unwrap()
        })
        .prop_map(|text| Line {
            typed: words(&text),
            plain: None,
            since: "",
            is_mutated: false,
        })
        .boxed()
}
