//! The audit findings that a site has accepted, each by one entry in its config.

use serde::Deserialize;

use crate::finding::{Code, Finding};
use crate::model::{Name, RecordId};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub code: String,
    cluster: Option<String>,
    account: Option<String>,
    user: Option<String>,
    partition: Option<String>,
    qos: Option<String>,
    limit: Option<String>,
    pub reason: String,
}

impl Acceptance {
    /// The keys of the entry that would accept just this finding, without its reason.
    pub fn keys_for(finding: &Finding) -> Option<Vec<(&'static str, String)>> {
        let [cluster, account, user, partition, qos] = finding.record.as_ref()?.names();
        let keys = [
            ("code", Some(finding.code.name)),
            ("cluster", cluster),
            ("account", account),
            ("user", user),
            ("partition", partition),
            ("qos", qos),
            ("limit", finding.topic.as_deref()),
        ];
        Some(
            (keys
                .into_iter()
                .filter_map(|(key, it)| Some((key, it?.to_owned()))))
            .collect(),
        )
    }

    pub fn names_a_record(&self) -> bool {
        [&self.cluster, &self.account, &self.user, &self.qos]
            .iter()
            .any(|it| it.is_some())
    }

    /// An entry may leave out a user's account, the cluster and the limit.
    fn fits(&self, finding: &Finding) -> bool {
        let Some([cluster, account, user, partition, qos]) =
            finding.record.as_ref().map(RecordId::names)
        else {
            return false;
        };
        let is = |own: &Option<String>, other: Option<&str>| {
            own.as_deref().map(Name::new) == other.map(Name::new)
        };
        let limit = self.limit.as_ref().map(|limit| limit.replacen('=', " ", 1));
        self.code == finding.code.name
            && is(&self.user, user)
            && is(&self.partition, partition)
            && is(&self.qos, qos)
            && (is(&self.account, account) || self.account.is_none() && user.is_some())
            && (is(&self.cluster, cluster) || self.cluster.is_none())
            && (is(&limit, finding.topic.as_deref()) || limit.is_none())
    }
}

/// Takes each accepted finding out of `findings`, and returns it with its reason. An entry that fits several findings
/// accepts none, or it would hide a new one.
pub fn take_accepted<'a>(
    entries: &'a [Acceptance],
    findings: &mut Vec<Finding>,
) -> Vec<(Finding, &'a str)> {
    let (mut reasons, mut notes) = (vec![None; findings.len()], Vec::new());
    for (nth, entry) in (1..).zip(entries) {
        let fitting: Vec<usize> = (0..findings.len())
            .filter(|at| entry.fits(&findings[*at]))
            .collect();
        let (count, help) = match fitting[..] {
            [at] => {
                reasons[at] = Some(entry.reason.as_str());
                continue;
            }
            [] => (
                "no finding".to_owned(),
                "if it is fixed, take the entry out",
            ),
            _ => (
                format!("{} findings, so it accepts none", fitting.len()),
                "give each an entry, with its cluster, account and limit",
            ),
        };
        let why = format!(
            "accept entry {nth} of the site config ({}) fits {count}",
            entry.code
        );
        notes.push(Finding::new(Code::SKIPPED, why).help(help));
    }
    let mut accepted = Vec::new();
    for (finding, reason) in std::mem::take(findings).into_iter().zip(reasons) {
        match reason {
            Some(reason) => accepted.push((finding, reason)),
            None => findings.push(finding),
        }
    }
    findings.append(&mut notes);
    accepted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    fn zero(path: &str, limit: &str) -> Finding {
        Finding::new(crate::rules::list::zero_limit::CODE, path)
            .about(&id(path))
            .on(limit)
    }

    fn left(entry: &str, mut findings: Vec<Finding>) -> Vec<String> {
        let entry = toml::from_str(&format!("code = 'zero-limit'\nreason = 'x'\n{entry}")).unwrap();
        take_accepted(&[entry], &mut findings);
        findings.into_iter().map(|it| it.message).collect()
    }

    #[test]
    fn an_entry_takes_one_finding_and_leaves_the_next() {
        let findings = || {
            vec![
                zero("alpha/chem/ada", "MaxJobs"),
                zero("alpha/chem/ada", "MaxTRES gres/gpu"),
                zero("alpha/chem", "MaxJobs"),
            ]
        };
        let of_ada = left("user = 'Ada'\nlimit = 'maxtres=gres/gpu'", findings());
        assert_eq!(of_ada, ["alpha/chem/ada", "alpha/chem"]);
        assert_eq!(left("account = 'chem'", findings()), ["alpha/chem/ada"; 2]);
        let unclear = left("user = 'ada'", findings());
        assert!(
            unclear.len() == 4 && unclear[3].contains("fits 2 findings"),
            "{unclear:?}"
        );
        assert!(left("user = 'bo'", findings())[3].ends_with("fits no finding"));
    }
}
