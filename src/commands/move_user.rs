//! `move user NAME from=A to=B [cluster=C]`

use super::change;
use crate::cli::{Invocation, usage};
use crate::finding::Finding;
use crate::input::keywords::{self, Object, Verb};
use crate::input::names;
use crate::model::{Entity, Name};
use crate::outcome::Stop;
use crate::plan::{Source, UserMove};
use crate::text::{quoted, starts_with_ignoring_case};

const SYNOPSIS: &str = "move user NAME from=ACCOUNT to=ACCOUNT [cluster=NAME]";

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    Ok(change::run(invocation, &Source::Move(read(words)?)))
}

fn read(words: &[String]) -> Result<UserMove, Box<Finding>> {
    let object = words
        .first()
        .and_then(|it| keywords::find(keywords::objects(Verb::Modify), it));
    match object.map(|it| it.meaning) {
        Some(Object::Entity(Entity::User)) => {}
        Some(Object::Entity(Entity::Account)) => {
            return Err(usage(
                "an account is moved by giving it another parent",
                "modify account NAME set Parent=NAME",
            ));
        }
        _ => return Err(usage("move is for a user", SYNOPSIS)),
    }
    const KEYS: [&str; 4] = ["names", "from", "to", "clusters"];
    let mut lists: [Vec<Name>; 4] = Default::default();
    for word in words[1..]
        .iter()
        .filter(|it| !it.eq_ignore_ascii_case("where"))
    {
        let (key, value) = word.split_once('=').unwrap_or((KEYS[0], word));
        let at = KEYS
            .iter()
            .position(|it| !key.is_empty() && starts_with_ignoring_case(it, key));
        let at =
            at.ok_or_else(|| usage(format!("move does not take {}", quoted(word)), SYNOPSIS))?;
        lists[at].extend(names::expand(value)?.iter().map(|it| Name::new(it)));
    }
    match lists.each_ref().map(Vec::as_slice) {
        [[_], [from], [to], _] if from == to => {
            Err(usage("from= and to= name the same account", SYNOPSIS))
        }
        [[user], [from], [to], clusters] => Ok(UserMove {
            user: user.clone(),
            from: from.clone(),
            to: to.clone(),
            clusters: clusters.to_vec(),
        }),
        _ => Err(usage(
            "move takes one user, one account in from= and one in to=",
            SYNOPSIS,
        )),
    }
}
