//! A site in memory, with the records that `scripts/sandbox` seeds.
//!
//! A path names a record: `alpha/chem`, `alpha/physics/bo/short`, `qos/normal`, `user/ada`,
//! `account/chem` or `cluster/alpha`.

use crate::finding::{Finding, Fix};
use crate::input::{self, Input, LoadArgs, Script};
use crate::model::{
    AssocId, Attribute, Key, Name, Record, RecordId, Release, Settings, Shape, SiteTres, Snapshot,
    Tres, Value, setting_words, shown,
};
use crate::plan::{self, Plan, Planned, Source};
use crate::slurm::arguments;

const TRACKED: [&str; 4] = [
    "gres/gpu",
    "gres/gpu:a100",
    "gres/gpu:v100",
    "gres/gpu:p100",
];
const CAPACITY: &str =
    "cpu=280,mem=1625G,node=6,gres/gpu=16,gres/gpu:a100=8,gres/gpu:v100=4,gres/gpu:p100=2";
/// This TRES was once tracked, and so is still accepted.
const RETIRED: &str = "gres/gpu:k80";

const SEED: &[(&str, &str)] = &[
    ("cluster/alpha", ""),
    ("cluster/beta", ""),
    ("qos/normal", "Description=default"),
    ("qos/workgroup", "GrpTRES=cpu=248,gres/gpu:a100=2"),
    ("qos/gpu_normal", "MaxTRESPU=gres/gpu=4"),
    (
        "account/science",
        "Description=science Organization=science",
    ),
    (
        "account/physics",
        "Description=physics Organization=science",
    ),
    ("account/chem", "Description=chem Organization=science"),
    (
        "user/root",
        "AdminLevel=Administrator DefaultAccount=alpha=root,beta=root",
    ),
    ("user/ada", "DefaultAccount=alpha=chem"),
    ("user/bo", "DefaultAccount=alpha=physics,beta=physics"),
    ("user/cy", "DefaultAccount=alpha=physics"),
    ("alpha/root", "QOS=normal"),
    ("alpha/root/root", ""),
    ("alpha/science", "Parent=root GrpTRES=gres/gpu=12"),
    (
        "alpha/physics",
        "Parent=science MaxTRES=cpu=128,gres/gpu:v100=4",
    ),
    ("alpha/physics/bo", ""),
    ("alpha/physics/bo/short", "MaxJobs=2"),
    ("alpha/physics/cy", "GrpTRES=mem=1536G,gres/gpu:a100=2"),
    ("alpha/chem", "Parent=science"),
    ("alpha/chem/ada", "MaxTRES=cpu=40,gres/gpu=8,mem=200G"),
    ("alpha/chem/cy", ""),
    ("beta/root", "QOS=normal"),
    ("beta/root/root", ""),
    ("beta/science", "Parent=root GrpTRES=gres/gpu=12"),
    (
        "beta/physics",
        "Parent=science MaxTRES=cpu=128,gres/gpu:v100=4",
    ),
    ("beta/physics/bo", ""),
];

pub fn id(path: &str) -> RecordId {
    let mut parts = path.split('/').map(Name::new);
    let [first, name, user, partition] = [(); 4].map(|()| parts.next().unwrap_or_default());
    match first.as_str() {
        "cluster" => RecordId::Cluster(name),
        "qos" => RecordId::Qos(name),
        "account" => RecordId::Account(name),
        "user" => RecordId::User(name),
        _ => AssocId {
            cluster: first,
            account: name,
            user,
            partition,
        }
        .into(),
    }
}

/// Reads a key such as `MaxJobs` or `MaxTRES cpu`.
pub fn key(text: &str) -> Key {
    let (name, tres) = text
        .split_once(' ')
        .map_or((text, None), |(name, tres)| (name, Some(Tres::new(tres))));
    Key::new(
        *Attribute::ALL.iter().find(|it| it.name() == name).unwrap(),
        tres,
    )
}

#[derive(Clone, Debug)]
pub struct TestSite(pub Snapshot);

impl TestSite {
    pub fn seeded() -> Self {
        let mut snapshot = Snapshot::default();
        snapshot.scope.add_site();
        snapshot.preserves_user_case = Some(false);
        snapshot.release = Some(Release(26, 5, 0));
        let tracked: Vec<Tres> = Tres::BUILT_IN
            .into_iter()
            .chain(TRACKED)
            .map(Tres::new)
            .collect();
        let known = tracked.iter().cloned().chain([Tres::new(RETIRED)]);
        snapshot.tres = known.map(|tres| SiteTres { id: None, tres }).collect();
        let mut has = shown::read_amounts(CAPACITY);
        for tres in tracked {
            has.entry(tres).or_default();
        }
        snapshot.tracked.insert(Name::new("alpha"), has);
        let mut site = SEED.iter().fold(Self(snapshot), |site, (path, values)| {
            site.with(path, values)
        });
        site.0
            .get_mut(&id("alpha/physics/bo/short"))
            .unwrap()
            .lacks_default_mark = true;
        let root = id("account/root");
        site.0
            .insert(root.clone(), plan::new_record(&root, None, &site.0));
        site
    }

    /// Adds values, written as `show` prints them, to a record that may be new.
    pub fn with(mut self, path: &str, values: &str) -> Self {
        let id = id(path);
        let mut record: Record = self.0.get(&id).cloned().unwrap_or_default();
        for (name, cell) in values
            .split_whitespace()
            .map(|word| word.split_once('=').unwrap())
        {
            let attribute = Attribute::of(id.kind())
                .find(|it| it.name() == name)
                .unwrap();
            add_cell(&mut record, attribute, cell);
        }
        self.0.insert(id, record);
        self
    }

    pub fn on_release(mut self, year: u8, month: u8) -> Self {
        self.0.release = Some(Release(year, month, 0));
        self
    }

    /// Reads one command, or a file in any format.
    pub fn source(text: &str) -> Source {
        Source::Input(match text.contains('\n') {
            true => input::recognise("file", text.as_bytes()).unwrap(),
            false => Input::Script(Script::of_command(shlex::split(text).unwrap())),
        })
    }

    pub fn planned(&self, text: &str) -> Planned {
        self.plan_source(&Self::source(text))
    }

    pub fn plan_source(&self, source: &Source) -> Planned {
        plan::plan(source, self.0.clone(), plan::Tolerance::default())
    }

    pub fn loaded(&self, arguments: &str, dump: &str) -> Planned {
        let arguments = LoadArgs::parse(&shlex::split(arguments).unwrap()).unwrap();
        let dump = input::load(&arguments, dump.as_bytes()).unwrap();
        self.plan_source(&Source::Input(Input::Dump(dump)))
    }

    /// Plans an `apply`, with or without `--exact` and `--prune`.
    pub fn applied(&self, dump: &str, exact: bool, prune: bool) -> Planned {
        let arguments = LoadArgs {
            strictness: input::Strictness::of_flags(exact, prune),
            ..LoadArgs::default()
        };
        let dump = input::load(&arguments, dump.as_bytes()).unwrap();
        self.plan_source(&Source::Input(Input::Dump(dump)))
    }

    /// Plans an input that must have no error.
    #[track_caller]
    pub fn plan(&self, text: &str) -> Plan {
        let Planned { plan, findings } = self.planned(text);
        assert!(!findings.iter().any(Finding::is_error), "{findings:#?}");
        plan
    }

    #[track_caller]
    pub fn after(&self, text: &str) -> Self {
        Self(self.plan(text).after)
    }

    /// Prints each finding of the planner as `code: message`.
    pub fn findings(&self, text: &str) -> Vec<String> {
        let findings = self.planned(text).findings.into_iter();
        findings
            .map(|finding| format!("{}: {}", finding.code.name, finding.message))
            .collect()
    }

    #[track_caller]
    pub fn calls(&self, text: &str) -> Vec<String> {
        Self::calls_of(&self.plan(text))
    }

    pub fn fixes(&self, text: &str) -> Vec<String> {
        let fixes = self
            .planned(text)
            .findings
            .into_iter()
            .filter_map(|finding| finding.fix);
        let lines = fixes.map(|fix| match *fix {
            Fix::Several(lines) => Vec::from_iter(lines.iter().map(|it| it.join(" "))).join(" && "),
            other => panic!("{other:?}"),
        });
        lines.collect()
    }

    pub fn calls_of(plan: &Plan) -> Vec<String> {
        let runs = plan.calls.iter().flat_map(|call| arguments(call, plan));
        runs.map(crate::text::shell_line).collect()
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains(&id(path))
    }

    /// The own values of a record, as one would type them.
    #[track_caller]
    pub fn own(&self, path: &str) -> String {
        let own = &self.0.get(&id(path)).unwrap().own;
        let settings: Settings = own
            .iter()
            .map(|(key, value)| (key.clone(), Some(value.clone())))
            .collect();
        setting_words(&settings, with_cluster).join(" ")
    }
}

fn with_cluster(key: &Key, value: &Value) -> String {
    match key.cluster() {
        Some(cluster) => format!("{cluster}={}", key.display(value)),
        None => key.display(value),
    }
}

fn add_cell(record: &mut Record, attribute: Attribute, cell: &str) {
    let items = cell.split(',').filter_map(|item| item.split_once('='));
    match attribute.shape() {
        _ if attribute.row().is_by_cluster => {
            for (cluster, name) in items {
                record.set(
                    &Key::on_cluster(attribute, &Name::new(cluster)),
                    Some(Value::Name(Name::new(name))),
                );
            }
        }
        Shape::TresList | Shape::TresMinutes => {
            for (tres, amount) in items {
                let (key, reading) = (
                    Key::of_tres(attribute, tres),
                    shown::read_number(amount).unwrap(),
                );
                record.set(&key, Some(Value::Number(reading.value)));
                record.rounded.extend(reading.rounded.then_some(key));
            }
        }
        shape => record.set(
            &attribute.into(),
            Some(shown::read_value(shape, cell).unwrap()),
        ),
    }
}
