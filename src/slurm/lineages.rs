use anyhow::Result;

use super::client::Slurm;
use super::show::Cells;
use crate::model::{
    Kind, LikePatterns, Name, Names, Quirk, RecordId, Scope, Snapshot, has_former_name,
};

impl Slurm {
    /// Widens the scope by the users that Slurm could take for those whom it deletes.
    pub(super) fn with_lookalikes(&self, scope: &Scope) -> Result<Scope> {
        let mut scope = scope.clone();
        let wild = Vec::from_iter(scope.deleted_users.iter().filter(|it| it.contains('_')));
        if !wild.is_empty() && !scope.all_assocs {
            let likes: LikePatterns<()> = wild.iter().map(|name| (name.to_string(), ())).collect();
            let users = self.names_of(Kind::User)?.into_iter();
            scope
                .users
                .extend(users.filter(|user| likes.matching(user).next().is_some()));
        }
        Ok(scope)
    }

    /// If this release may have left a former name in a lineage, widens the scope by the users of both names.
    pub(super) fn with_renamed_users(&self, first: &Snapshot) -> Result<Option<Scope>> {
        let scope = &first.scope;
        let has_all = scope.lineages && scope.all_assocs;
        if scope.deleted_users.is_empty()
            || has_all
            || !first.has(Quirk::RenameLeavesOldLineage)
            || first.has(Quirk::LacksLineage)
        {
            return Ok(None);
        }
        let lineages = self.cells(Kind::Association, &[], &["Lineage"])?;
        let members = lineages
            .iter()
            .filter_map(|(id, cells)| Some((&id.assoc()?.user, cells.concat())));
        let mut users = Names::new();
        for (user, lineage) in members.filter(|(user, lineage)| has_former_name(lineage, user)) {
            let former = lineage
                .split('/')
                .filter_map(|part| part.strip_prefix("0-"));
            users.extend(former.map(Name::new).chain([user.clone()]));
        }
        let mut scope = scope.clone();
        scope.lineages = true;
        scope.users.extend(users.iter().cloned());
        Ok((!users.is_empty()).then_some(scope))
    }
}

pub fn add_stale(snapshot: &mut Snapshot, lineages: Cells) {
    for (id, cells) in lineages {
        let stored = cells.concat().to_ascii_lowercase();
        // PrivateData may hide the accounts that the true lineage is made of.
        let top = snapshot.lineage(&id).last().and_then(|(id, _)| id.assoc());
        let is_whole = top.is_some_and(|top| top.is_root());
        if is_whole && !stored.is_empty() && stored != snapshot.true_lineage(&id) {
            snapshot.stale_lineages.insert(id, stored);
        }
    }
}

/// slurmdbd finds a subtree by its lineages, so it misses the users whose lineage a move has left stale. This widens the
/// scope by the sub-accounts in which no user was found.
pub(super) fn with_misplaced_users(first: &Snapshot) -> Option<Scope> {
    if !first.has(Quirk::MoveLeavesOldLineage) || first.scope.all_assocs {
        return None;
    }
    let is_in_subtree = |id: &RecordId| {
        let mut above = first.lineage(id).skip(1);
        above.any(|(id, _)| first.scope.subtrees.contains(id.name()))
    };
    let empty = first.assocs().filter(|it| {
        first.in_account(&it.cluster, &it.account).nth(1).is_none()
            && is_in_subtree(&(*it).clone().into())
    });
    let mut scope = first.scope.clone();
    scope.members_of.extend(empty.map(|it| it.account.clone()));
    (scope.members_of != first.scope.members_of).then_some(scope)
}
