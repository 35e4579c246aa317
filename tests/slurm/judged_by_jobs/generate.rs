//! Random sites: a cluster's configuration, and a partition with its accounts and QOS.

use crate::support::Random;

/// Edits of slurm.conf and gres.conf, for sed.
pub fn configuration(random: &mut Random) -> String {
    let edits = [
        (30, "s/limits,qos/limits,qos,safe/"),
        (
            30,
            "s/ CPUs=64 / CPUs=64 Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 /",
        ),
        (20, "s/Gres=gpu:v100:/Gres=gpu:/; s/ Type=v100//"),
        // Not both: with the second, slurmctld does not show the first.
        (
            50,
            random.pick(&[
                "$a PriorityFlags=MAX_TRES",
                "s,priority/multifactor,priority/basic,",
            ]),
        ),
    ];
    let chosen = edits
        .into_iter()
        .filter(|(percent, _)| random.chance(*percent));
    Vec::from_iter(chosen.map(|(_, edit)| edit)).join("\n")
}

pub struct Generated {
    pub account: String,
    pub partition: String,
    pub qos: String,
    /// For sacctmgr.
    pub records: Vec<String>,
    /// For `scontrol create`.
    pub settings: String,
}

pub fn site(random: &mut Random, nth: u64, me: &str, is_new: bool) -> Generated {
    let [faculty, account, partition, qos, of_partition] =
        ["f", "l", "p", "j", "q"].map(|letter| format!("{letter}{nth}"));
    let (nodes, kind) = random.pick(&[("a[1-2]", "a100"), ("a[1-2]", "a100"), ("v[1-2]", "v100")]);
    let mut limits = Limits {
        random,
        kind,
        is_new,
    };
    let mut records = vec![
        format!("add qos {qos} {}", limits.of_qos()),
        format!("add qos {of_partition} {}", limits.of_qos()),
        format!("add account {faculty} cluster=alpha {}", limits.of_assoc()),
        format!(
            "add account {account} cluster=alpha parent={faculty} QOS={qos} DefaultQOS={qos} {}",
            limits.of_assoc()
        ),
        format!(
            "add user {me} account={account} cluster=alpha {}",
            limits.of_assoc()
        ),
    ];
    if limits.random.chance(20) {
        let own = limits.of_assoc();
        records.push(format!(
            "add user {me} account={account} cluster=alpha partition={partition} {own}"
        ));
    }
    let mut settings = format!("PartitionName={partition} Nodes={nodes}");
    let qos_setting = format!("QoS={of_partition}");
    let choices: [(u64, &[&str]); 9] = [
        (50, &[&qos_setting]),
        (
            60,
            &[
                "JobDefaults=DefCpuPerGPU=4",
                "JobDefaults=DefCpuPerGPU=12,DefMemPerGPU=32000",
                "JobDefaults=DefMemPerGPU=64000",
            ],
        ),
        (
            80,
            &[
                "DefMemPerCPU=2000",
                "DefMemPerCPU=1000",
                "DefMemPerNode=16000",
            ],
        ),
        (25, &["MaxMemPerCPU=4000", "MaxMemPerCPU=8000"]),
        (15, &["MaxNodes=1"]),
        (15, &["MaxCPUsPerNode=12", "MaxCPUsPerNode=30"]),
        (12, &["OverSubscribe=EXCLUSIVE"]),
        (
            50,
            &[
                "MaxTime=120",
                "DefaultTime=30",
                "MaxTime=240 DefaultTime=60",
            ],
        ),
        (
            40,
            &[
                "TRESBillingWeights=CPU=1,GRES/gpu=8",
                "TRESBillingWeights=CPU=0.5,Mem=0.25G,GRES/gpu=4",
            ],
        ),
    ];
    for (percent, options) in choices {
        if random.chance(percent) {
            settings += &format!(" {}", random.pick(options));
        }
    }
    Generated {
        account,
        partition,
        qos,
        records,
        settings,
    }
}

struct Limits<'a> {
    random: &'a mut Random,
    kind: &'a str,
    /// The release has Relative, and enforces MaxTRESRunMinsPU.
    is_new: bool,
}

impl Limits<'_> {
    fn of_assoc(&mut self) -> String {
        self.some(
            &["GrpTRES", "GrpTRES", "MaxTRES", "MaxTRES", "MaxTRESPerNode"],
            &[],
            false,
        )
    }

    fn of_qos(&mut self) -> String {
        let is_relative = self.is_new && self.random.chance(12);
        let counts = [
            "GrpTRES",
            "MaxTRES",
            "MaxTRESPerNode",
            "MaxTRESPU",
            "MaxTRESPA",
            "MinTRES",
        ];
        let minutes: &[&str] = match self.is_new {
            true => &["MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"],
            false => &[],
        };
        let mut words = self.some(&counts, minutes, is_relative);
        let mut flags = Vec::from_iter(is_relative.then_some("Relative"));
        for flag in [
            "OverPartQOS",
            "DenyOnLimit",
            "PartitionMaxNodes",
            "PartitionTimeLimit",
        ] {
            flags.extend(self.random.chance(20).then_some(flag));
        }
        if self.random.chance(20) {
            words += self
                .random
                .pick(&[" LimitFactor=0.5", " LimitFactor=1.5", " LimitFactor=2"]);
        }
        if self.random.chance(20) {
            words += self
                .random
                .pick(&[" UsageFactor=0", " UsageFactor=0.5", " UsageFactor=2"]);
            flags.extend(self.random.chance(50).then_some("UsageFactorSafe"));
        }
        if !flags.is_empty() {
            words += &format!(" Flags={}", flags.join(","));
        }
        words
    }

    fn some(&mut self, counts: &[&str], more_minutes: &[&str], is_relative: bool) -> String {
        let minutes = [
            &["MaxTRESMins", "GrpTRESMins", "GrpTRESRunMins"],
            more_minutes,
        ]
        .concat();
        let mut words: Vec<String> = Vec::new();
        for _ in 0..self.random.below(3) {
            let word = match self.random.below(10) {
                0..=5 => {
                    let field = self.random.pick(counts);
                    format!("{field}={}", self.count(field == "MinTRES", is_relative))
                }
                6..=7 if !is_relative => {
                    let tres = self
                        .random
                        .pick(&["gres/gpu", "gres/gpu", "cpu", "billing"]);
                    let amount = self.random.pick(&[3, 5, 60, 200, 1000, 5000]);
                    format!("{}={tres}={amount}", self.random.pick(&minutes))
                }
                8 => self
                    .random
                    .pick(&["MaxWall=45", "MaxWall=600", "GrpWall=90"])
                    .to_owned(),
                _ => self
                    .random
                    .pick(&["GrpJobs=1", "MaxJobs=1", "MaxJobs=2"])
                    .to_owned(),
            };
            let field = |word: &str| word.split('=').next().unwrap().to_owned();
            if words.iter().all(|earlier| field(earlier) != field(&word)) {
                words.push(word);
            }
        }
        words.join(" ")
    }

    fn count(&mut self, is_floor: bool, is_relative: bool) -> String {
        let typed = format!("gres/gpu:{}", self.kind);
        let choices: [(&str, &[u64]); 8] = [
            ("gres/gpu", &[1, 2, 3, 4, 5, 6]),
            ("gres/gpu", &[2, 3, 7]),
            (&typed, &[0, 1, 2, 3, 5]),
            (&typed, &[2, 3, 4, 6]),
            ("cpu", &[1, 3, 16, 24, 40, 70]),
            ("mem", &[8000, 64000, 150_000, 300_000]),
            ("node", &[1, 1, 2]),
            ("billing", &[10, 20, 40, 90]),
        ];
        let (tres, amounts) = self.random.pick(&choices);
        let amount = match (is_relative, is_floor) {
            (true, true) => self.random.pick(&[5, 25]),
            (true, false) => self.random.pick(&[25, 40, 50, 75]),
            (false, true) => self.random.pick(&amounts[..2]),
            (false, false) => self.random.pick(amounts),
        };
        format!("{tres}={amount}")
    }
}
