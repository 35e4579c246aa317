//! Slurm's word for each limit, built apart from the product's reading of it.

use serde_json::Value;

/// Whether a reason of squeue or sbatch names this limit of our JSON.
pub fn names(reason: &str, limit: &Value) -> bool {
    let side = if limit["record"]["qos"].is_null() {
        "assoc"
    } else {
        "qos"
    };
    let tres = limit["tres"].as_str().unwrap_or_default();
    let tres = tres.split('/').next().unwrap();
    let wanted = match limit["field"].as_str().unwrap() {
        "GrpTRES" => format!("{side}grp{tres}"),
        "GrpTRESMins" => format!("{side}grp{tres}minutes"),
        "GrpTRESRunMins" => format!("{side}grp{tres}runminutes"),
        "MaxTRES" => format!("{side}max{tres}perjob"),
        "MaxTRESPerNode" if tres == "node" => format!("{side}maxunknownpernode"),
        "MaxTRESPerNode" => format!("{side}max{tres}pernode"),
        "MaxTRESMins" => format!("{side}max{tres}minutesperjob"),
        "MaxTRESPU" => format!("qosmax{tres}peruser"),
        "MaxTRESPA" => format!("max{tres}peraccount"),
        "MaxTRESRunMinsPU" => format!("max{tres}runminsperuser"),
        "MaxTRESRunMinsPA" => format!("max{tres}runminsperaccount"),
        "MinTRES" => format!("qosmin{tres}"),
        "MaxWall" => format!("{side}maxwalldurationperjob"),
        "GrpWall" => format!("{side}grpwall"),
        "GrpJobs" => format!("{side}grpjobs"),
        "MaxJobs" => "assocmaxjobs".to_owned(),
        "MaxJobsPU" => "qosmaxjobsperuser".to_owned(),
        other => panic!("no reason is known for {other}"),
    };
    let reason = reason.to_ascii_lowercase().replace("memory", "mem");
    reason
        .trim_end_matches("limit")
        .trim_end_matches("notsatisfied")
        == wanted
}

pub fn is_of_a_limit(reason: &str) -> bool {
    ["Assoc", "QOS", "Max"]
        .iter()
        .any(|start| reason.starts_with(start))
}
