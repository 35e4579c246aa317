//! What the pipeline does for temporary changes: it finds what a plan means for them, and with whose rights one ends.

use anyhow::{Context, anyhow};

use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::journal::View;
use crate::logins::{self, Login};
use crate::model::{Attribute, Owner};
use crate::outcome::Stop;
use crate::plan::{Plan, Planned, Source, UndoKind};
use crate::slurm::Slurm;
use crate::temporary::{Repeats, Revival, TemporaryChanges, TemporaryEffect};
use crate::text::moment;

/// Gives a `Slurm` that runs its programs as this user, and the user's name.
pub fn as_author(slurm: &Slurm, uid: u32) -> anyhow::Result<(Slurm, String)> {
    let author = Login::of(uid)
        .with_context(|| format!("its author, uid {uid}, is no longer a user of this host"))?;
    logins::leave_groups().context("cannot give up root's groups")?;
    let name = author.name.clone();
    Ok((slurm.as_user(author), name))
}

/// An expiry runs Slurm's programs as the author of the entry, so that the timer gives nobody more than they have.
pub fn with_authors_rights(slurm: Slurm, source: &Source) -> Result<Slurm, Stop> {
    let Some(expiry) = source.reversal().filter(|it| it.role == UndoKind::Expiry) else {
        return Ok(slurm);
    };
    let uid = match expiry.owner {
        Owner::User(uid) if uid != logins::me() => uid,
        Owner::User(_) | Owner::Confirmed => return Ok(slurm),
        Owner::Unverified => {
            return Err(
                Finding::new(Code::UNVERIFIED_ENTRY, "root has not confirmed this entry").into(),
            );
        }
    };
    let (as_author, name) = as_author(&slurm, uid)?;
    // A record that the author cannot see would pass for deleted, and the entry would be closed.
    let (scope, seen) = (expiry.scope(), as_author.snapshot(&expiry.scope())?);
    let mut ids = expiry.changes.iter().filter_map(|it| it.id());
    if ids
        .clone()
        .any(|id| !seen.contains(id) || seen.is_hidden(id))
    {
        let all = slurm.snapshot(&scope)?;
        if let Some(id) =
            ids.find(|id| all.contains(id) && (!seen.contains(id) || seen.is_hidden(id)))
        {
            return Err(anyhow!("PrivateData hides {id} from its author, {name}").into());
        }
    }
    Ok(as_author)
}

/// Stops if the entry that `source` ends is no longer as it was found.
pub fn temporaries(invocation: &Invocation, source: &Source) -> Result<TemporaryChanges, Stop> {
    let Some(shown) = source.reversal().filter(|it| it.role != UndoKind::Undo) else {
        return match invocation.temporaries() {
            // An ordinary change finds out soon enough whether it can have an entry.
            Err(_) if invocation.until.get().is_none() => Ok(TemporaryChanges::default()),
            temporaries => temporaries.map_err(|error| invocation.without_journal(error)),
        };
    };
    let temporaries = invocation.proven_temporaries(&invocation.journal()?.read()?, shown.owner)?;
    let fresh = temporaries.reversal(shown.id, shown.role, invocation.now);
    if fresh.is_none_or(|it| (it.owner, &it.changes) != (shown.owner, &shown.changes)) {
        return Err(stale());
    }
    Ok(temporaries)
}

pub fn stale() -> Stop {
    Finding::new(
        Code::STALE_PLAN,
        "another run has begun or ended a temporary change of these values",
    )
    .help("run the command again")
    .into()
}

pub fn temporary(
    invocation: &Invocation,
    temporaries: &mut TemporaryChanges,
    source: &Source,
    planned: &mut Planned,
) -> Result<TemporaryEffect, Stop> {
    for (from, to) in planned.plan.renamed() {
        temporaries.follow_rename(from, to);
    }
    let until = invocation.until.get().map(|until| {
        let repeats = Repeats::of(temporaries, source, &planned.plan);
        if repeats.explain_errors {
            planned.findings.clear();
        }
        (until, repeats)
    });
    let mut effect = TemporaryEffect::of(temporaries, source, &planned.plan, until);
    if let Some(reverted) = source.reversal().filter(|it| !it.overrides.is_empty()) {
        let (contents, owner) = (&invocation.journal()?.read()?, Owner::User(logins::me()));
        let revivals = |view: View| -> anyhow::Result<_> {
            Ok(TemporaryEffect::revivals(
                &view.replaced_by(reverted)?,
                &reverted.overrides,
                &planned.plan,
                invocation.now,
            ))
        };
        effect.revivals = invocation.with_proof(contents, owner, revivals).0?;
        let mut unproven = revivals(View {
            contents,
            owner,
            proof: None,
        })?;
        unproven.retain(|it| !effect.revivals.contains(it));
        planned.findings.extend(unproven.iter().map(|Revival { entry, .. }| {
            let why = format!("a temporary value of entry {entry} comes back without its end, since Slurm's log does not show who made that entry");
            Finding::new(Code::NOT_REVERTED, why).help(format!("history {entry} shows the value to set again"))
        }));
    }
    planned.findings.extend(unprovable_repeat(
        invocation,
        temporaries,
        &effect,
        &planned.plan,
    ));
    Ok(effect)
}

/// `expire` would not believe that the caller may put off a colleague's end, so it must not be promised.
fn unprovable_repeat(
    invocation: &Invocation,
    temporaries: &TemporaryChanges,
    effect: &TemporaryEffect,
    plan: &Plan,
) -> Option<Finding> {
    let (expiry, me) = (effect.expiry.as_ref()?, logins::me());
    let is_operator = std::cell::LazyCell::new(|| {
        invocation
            .slurm()
            .is_ok_and(|it| it.is_operator(&logins::name_of(me)))
    });
    expiry.repeats.iter().find_map(|slot| {
        let (top, _) = temporaries.top(slot, &plan.before.site, None)?;
        let is_of_rights = slot
            .key()
            .is_some_and(|key| key.attribute == Attribute::AdminLevel);
        if Owner::User(me).speaks_for(top.owner())
            || top.until >= expiry.until
            || !is_of_rights && *is_operator
        {
            return None;
        }
        let why = format!(
            "{slot} ends at {} by entry {} of another author, and you cannot put that off",
            moment(top.until),
            top.id()
        );
        Some(
            Finding::new(Code::UNDO_CONFLICT, why)
                .help(format!("run undo {}, and then this again", top.id())),
        )
    })
}
