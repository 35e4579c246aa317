//! The options of sbatch that count against limits, read as sbatch reads them.

use super::amount;
use crate::finding::{Code, Finding};
use crate::model::{Amounts, Memory, Name, Submission, Tres, shown};
use crate::text::quoted;

/// sbatch's options. A `=` marks one that takes a value, and a `?` one that may have one attached. The letter after a `:` is
/// the short form.
const OPTIONS: &str = "account:A= acctg-freq= array:a= batch= bb= bbf= begin:b= chdir:D= cluster-constraint= clusters:M= \
    comment= consolidate-segments constraint:C= container= container-id= contiguous core-spec:S= cores-per-socket= cpu-freq= \
    cpus-per-gpu= cpus-per-task:c= deadline= delay-boot= dependency:d= distribution:m= error:e= exclude:x= exclusive? export= \
    export-file= extra= extra-node-info:B= get-user-env? gid= gpu-bind= gpu-freq= gpus:G= gpus-per-node= gpus-per-socket= \
    gpus-per-task= gres= gres-flags= help:h hint= hold:H ignore-pbs input:i= job-name:J= kill-on-invalid-dep= licenses:L= \
    mail-type= mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill:k? no-requeue \
    nodefile:F= nodelist:w= nodes:N= ntasks:n= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= \
    oom-kill-step? open-mode= output:o= overcommit:O oversubscribe:s parsable partition:p= prefer= priority= profile= \
    propagate? qos:q= quiet:Q reboot requeue? reservation= segment= signal= sockets-per-node= spread-job stepmgr switches= \
    tasks-per-node= test-only thread-spec= threads-per-core= time:t= time-min= tmp= tres-bind= tres-per-task= uid= \
    use-min-nodes verbose:v version:V wait:W wait-all-nodes= wckey= wrap=";

/// No cluster has more of anything, and the products of these numbers stay in range.
const MAX_COUNT: u64 = 1 << 24;

#[derive(Clone, Copy)]
struct SbatchOption {
    name: &'static str,
    short: Option<char>,
    needs_value: bool,
}

fn options() -> impl Iterator<Item = SbatchOption> + Clone {
    OPTIONS.split_whitespace().map(|word| {
        let (name, short) = word.trim_end_matches(['=', '?']).split_once(':').unzip();
        SbatchOption {
            name: name.unwrap_or(word.trim_end_matches(['=', '?'])),
            short: short.and_then(|it| it.chars().next()),
            needs_value: word.ends_with('='),
        }
    })
}

pub fn names() -> impl Iterator<Item = String> {
    options().map(|it| format!("--{}{}", it.name, if it.needs_value { "=" } else { "" }))
}

pub fn read(words: &[String]) -> Result<Submission, Box<Finding>> {
    let mut job = Submission::default();
    let mut words = words
        .strip_prefix(&["sbatch".to_owned()])
        .unwrap_or(words)
        .iter()
        .peekable();
    while let Some(word) = words.next() {
        if !word.starts_with('-') || word == "-" {
            // All that follows belongs to the script.
            job.unjudged.push(format!("the #SBATCH lines in {word}"));
            break;
        }
        let Some(found) = find(word)? else {
            job.unjudged
                .push(word.split('=').next().unwrap_or(word).to_owned());
            words.next_if(|next| !word.contains('=') && !next.starts_with('-'));
            continue;
        };
        for (option, attached) in found {
            let value = match attached {
                None if option.needs_value => words
                    .next()
                    .ok_or_else(|| fault(format!("--{} needs a value", option.name)))?,
                attached => attached.unwrap_or_default(),
            };
            let is_judged = take(&mut job, option.name, value).ok_or_else(|| {
                fault(format!(
                    "{} is not a value for --{}",
                    quoted(value),
                    option.name
                ))
            })?;
            job.unjudged
                .extend((!is_judged).then(|| format!("--{}", option.name)));
        }
    }
    job.unjudged.dedup();
    contradiction(&job).map_or(Ok(job), |why| Err(fault(why.to_owned())))
}

fn fault(why: String) -> Box<Finding> {
    let finding = Finding::new(
        Code::BAD_VALUE,
        format!("sbatch would refuse this line: {why}"),
    );
    finding.help("man sbatch describes its options").into()
}

/// An option, with the value that is attached to it in the same word.
type Typed<'a> = (SbatchOption, Option<&'a str>);

/// Gives the options in one word. As for getopt, a long one may be cut short.
fn find(word: &str) -> Result<Option<Vec<Typed<'_>>>, Box<Finding>> {
    let Some(long) = word.strip_prefix("--") else {
        let mut found = Vec::new();
        for (at, letter) in word.char_indices().skip(1) {
            let Some(option) = options().find(|it| it.short == Some(letter)) else {
                return Ok(None);
            };
            let rest = &word[at + 1..];
            found.push((
                option,
                (option.needs_value && !rest.is_empty()).then_some(rest),
            ));
            if option.needs_value {
                break;
            }
        }
        return Ok(Some(found));
    };
    let (name, value) = long
        .split_once('=')
        .map_or((long, None), |(name, value)| (name, Some(value)));
    let longer = Vec::from_iter(options().filter(|it| it.name.starts_with(name)));
    match (longer.iter().find(|it| it.name == name), &longer[..]) {
        (Some(option), _) | (None, [option]) => Ok(Some(vec![(*option, value)])),
        (None, []) => Ok(None),
        (None, [one, other, ..]) => Err(fault(format!(
            "--{name} may be --{} or --{}",
            one.name, other.name
        ))),
    }
}

/// Gives whether the option counts against limits, or `None` if its value cannot be read. A later value replaces an earlier one.
fn take(job: &mut Submission, name: &str, value: &str) -> Option<bool> {
    match name {
        "account" => job.account = Some(Name::new(value)),
        "qos" => job.qos = Name::list(value),
        "partition" => job.partitions = Vec::from_iter(value.split(',').map(str::to_owned)),
        "time" => job.minutes = Some(minutes(value)?),
        "nodes" => {
            let (least, most) = value.split_once('-').unwrap_or((value, value));
            job.nodes = Some(count(least)?..=count(most)?).filter(|it| !it.is_empty());
            job.nodes.as_ref()?;
        }
        "ntasks" => job.tasks = Some(count(value)?),
        "ntasks-per-node" | "tasks-per-node" => job.tasks_per_node = Some(count(value)?),
        "ntasks-per-gpu" => job.tasks_per_gpu = Some(count(value)?),
        "sockets-per-node" => job.sockets_per_node = Some(count(value)?),
        "cpus-per-task" => job.cpus_per_task = Some(count(value)?),
        "cpus-per-gpu" => job.cpus_per_gpu = Some(count(value)?),
        "mincpus" => job.cpus_per_node = Some(count(value)?),
        "mem" | "mem-per-cpu" | "mem-per-gpu" => {
            let memory = match (name, megabytes(value)?) {
                ("mem", size) | (_, size @ 0) => Memory::PerNode(size),
                ("mem-per-cpu", size) => Memory::PerCpu(size),
                (_, size) => Memory::PerGpu(size),
            };
            job.has_two_memories |= job
                .memory
                .is_some_and(|it| std::mem::discriminant(&it) != std::mem::discriminant(&memory));
            job.memory = Some(memory);
        }
        "gpus" => job.gpus = resources(value, "gres/gpu:")?,
        "gpus-per-node" => job.per_node = resources(value, "gres/gpu:")?,
        "gpus-per-socket" => job.gpus_per_socket = resources(value, "gres/gpu:")?,
        "gpus-per-task" => job.per_task = resources(value, "gres/gpu:")?,
        "gres" if value.eq_ignore_ascii_case("none") => job.per_node.clear(),
        "gres" => {
            job.per_node = resources(&value.replace("gres/", "").replace("gres:", ""), "gres/")?
        }
        "tres-per-task" => {
            job.per_task = resources(&value.replace('=', ":"), "")?;
            job.cpus_per_task = job.per_task.remove("cpu").or(job.cpus_per_task);
        }
        "licenses" if !value.contains('|') => job.licenses = resources(value, "license/")?,
        "exclusive" if value.is_empty() => job.is_exclusive = true,
        "array" => {
            job.array_tasks = Some(shown::count_tasks(
                value.split('%').next()?.trim_matches(['[', ']']),
            )?)
        }
        _ => return Some(false),
    }
    Some(true)
}

fn contradiction(job: &Submission) -> Option<&'static str> {
    let has_gpus = [
        &job.gpus,
        &job.per_node,
        &job.per_task,
        &job.gpus_per_socket,
    ]
    .iter()
    .any(|it| it.keys().any(Tres::is_gpu));
    let all = [
        (
            job.has_two_memories,
            "--mem, --mem-per-cpu and --mem-per-gpu exclude each other",
        ),
        (
            job.cpus_per_task.is_some() && job.cpus_per_gpu.is_some(),
            "--cpus-per-task and --cpus-per-gpu exclude each other",
        ),
        (
            !job.gpus_per_socket.is_empty() && job.sockets_per_node.is_none(),
            "--gpus-per-socket needs --sockets-per-node",
        ),
        (
            !has_gpus
                && job.tasks_per_gpu.is_none()
                && (job.cpus_per_gpu.is_some() || matches!(job.memory, Some(Memory::PerGpu(_)))),
            "an amount per GPU needs a request for GPUs",
        ),
    ];
    all.into_iter()
        .find_map(|(applies, why)| applies.then_some(why))
}

fn count(text: &str) -> Option<u64> {
    text.parse().ok().filter(|it| (1..=MAX_COUNT).contains(it))
}

/// Gives `Some(None)` for no time limit.
fn minutes(text: &str) -> Option<Option<u64>> {
    if amount::is_clear(text) {
        return Some(None);
    }
    Some(Some(amount::seconds(text)?.div_ceil(60)).filter(|it| *it > 0))
}

fn megabytes(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let number: u64 = digits.parse().ok().filter(|it| *it <= MAX_COUNT << 16)?;
    match text[digits.len()..]
        .to_ascii_uppercase()
        .trim_end_matches('B')
    {
        "K" => Some(number.div_ceil(1024)),
        "" | "M" => Some(number),
        "G" => Some(number << 10),
        "T" => Some(number << 20),
        _ => None,
    }
}

/// Reads a list such as `a100:2` or `gpu:2,mps`, in which a missing count is 1. `start` comes before each name.
fn resources(list: &str, start: &str) -> Option<Amounts> {
    let items = list.split(',').map(|item| {
        let (name, last) = item.rsplit_once(':').unwrap_or(("", item));
        let (name, amount) = match last.parse::<u64>() {
            Ok(amount) => (name, amount),
            Err(_) => (item, 1),
        };
        let is_sound = !item.is_empty() && amount <= MAX_COUNT;
        is_sound.then(|| {
            (
                Tres::new(format!("{start}{name}").trim_end_matches(':')),
                amount,
            )
        })
    });
    let mut amounts: Amounts = items.collect::<Option<_>>()?;
    amounts.retain(|_, amount| *amount > 0);
    Some(amounts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Result<Submission, String> {
        read(&shlex::split(line).unwrap()).map_err(|it| it.message)
    }

    #[test]
    fn each_spelling_of_an_option_means_the_same() {
        let plain = of("--account=lab --time=90 --nodes=2 --gres=gpu:a100:2 --mem=2048").unwrap();
        for line in [
            "-A lab -t 1:30:00 -N2 --gpus-per-node a100:2 --mem 2G",
            "sbatch -Alab --time 0-1:30 -N 1 -N 2-2 --gres=gres/gpu:A100:2 --mem=2gb",
            "--acco=lab -t 89:01 --nodes 2 --gres gpu:a100:2 --mem=2097152K",
        ] {
            assert_eq!(of(line).unwrap(), plain, "{line}");
        }
    }

    #[test]
    fn other_options_are_named_and_take_their_values_along() {
        let job = of("-HJ name --output -t --future 7 -n 2 --exclusive=user job.sh -n 9").unwrap();
        assert_eq!(
            job.unjudged,
            [
                "--hold",
                "--job-name",
                "--output",
                "--future",
                "--exclusive",
                "the #SBATCH lines in job.sh"
            ]
        );
        assert_eq!((job.tasks, job.minutes), (Some(2), None));
    }

    #[test]
    fn what_sbatch_cannot_read_is_an_error() {
        for line in [
            "-t",
            "-t soon",
            "--mem=1.5G",
            "-N 3-2",
            "-n 0",
            "--gpu=1",
            "--mem=1 --mem-per-cpu=1",
            "-a x",
            "--cpus-per-gpu=2",
        ] {
            assert!(
                of(line).unwrap_err().starts_with("sbatch would refuse"),
                "{line}"
            );
        }
    }
}
