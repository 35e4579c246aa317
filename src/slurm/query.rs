//! The questions that together read a scope: the words of each, and what its answer holds.

use anyhow::Result;

use super::client::{is_denial, text_of};
use super::conditions::{self, Conditions};
use super::rows::{Interned, Layout, show_words};
use super::show::{Cells, TRES_FORMAT, read_tres};
use super::wckeys;
use crate::model::{Attribute, Kind, Name, Record, RecordId, Scope, SiteTres};
use crate::process::Output;

/// This spares slurmdbd one call of a stored procedure for each account, and empties the column ParentName.
pub const WITHOUT_PARENTS: &str = "WOPInfo";

pub enum Query {
    Records(Kind, Conditions),
    Clusters,
    /// Asks for each user's default association on each cluster.
    Defaults,
    WcKeys,
    Lineages(Conditions),
    Tres,
    Config,
    Dump(Name),
}

pub enum Reply {
    Records(Vec<(RecordId, Record)>),
    Clusters(Cells),
    Defaults(Cells),
    /// There is no text if the caller is no operator.
    WcKeys(Option<String>),
    Lineages(Cells),
    Tres(Vec<SiteTres>),
    Config(String),
    Dump(String),
}

impl Query {
    /// The queries for a scope's records. A query that adds to records comes after the query that has them. `assocs`
    /// has the conditions of each `show assoc`.
    pub fn for_records(scope: &Scope, assocs: &[Conditions]) -> Vec<Self> {
        let mut own_values = ["WOPLimits", "WithRawQOSLevel"].map(String::from).to_vec();
        own_values.extend((!scope.has(Attribute::Parent)).then(|| WITHOUT_PARENTS.to_owned()));
        let of_assocs = assocs
            .iter()
            .map(|it| Self::Records(Kind::Association, [&own_values[..], it].concat()));
        let mut queries = Vec::from_iter(of_assocs);
        for &kind in &scope.kinds {
            match kind {
                Kind::User => {
                    let mut users = conditions::of_users(scope);
                    users.extend(
                        scope
                            .has(Attribute::Coordinator)
                            .then(|| "WithCoord".to_owned()),
                    );
                    queries.push(Self::Records(kind, users));
                    queries.extend(
                        scope
                            .has(Attribute::DefaultAccount)
                            .then_some(Self::Defaults),
                    );
                    queries.extend(scope.has(Attribute::WCKeys).then_some(Self::WcKeys));
                }
                Kind::Cluster => {
                    let has_values = Attribute::of(kind).any(|attribute| scope.has(attribute));
                    queries.extend(has_values.then(|| Self::Records(kind, Conditions::new())));
                    queries.push(Self::Clusters);
                }
                _ => queries.push(Self::Records(kind, Conditions::new())),
            }
        }
        queries
    }

    pub fn for_planning(scope: &Scope, assocs: &[Conditions]) -> Vec<Self> {
        let mut queries = Self::for_records(scope, assocs);
        queries.extend(scope.all_tres.then_some(Self::Tres));

        if scope.lineages {
            queries.extend(assocs.iter().cloned().map(Self::Lineages));
        }
        queries.extend(scope.dump.clone().map(Self::Dump));
        // The config comes last, since its complaint to a caller who is no administrator ends a session.
        queries.push(Self::Config);
        queries
    }

    fn layout(&self, scope: &Scope) -> Layout {
        match self {
            Self::Records(kind, _) => {
                Layout::of_records(*kind, &Vec::from_iter(scope.attributes.iter().copied()))
            }
            Self::Clusters => Layout::of_columns(Kind::Cluster, &["TRES"]),
            Self::Lineages(_) => Layout::of_columns(Kind::Association, &["Lineage"]),
            _ => Layout::of_columns(Kind::Association, &[]),
        }
    }

    pub fn words(&self, scope: &Scope) -> Vec<String> {
        let layout = self.layout(scope);
        let users = conditions::of_users(scope);
        match self {
            Self::Records(_, conditions) => layout.words(conditions),
            Self::Lineages(conditions) => {
                layout.words(&[&[WITHOUT_PARENTS.to_owned()], &conditions[..]].concat())
            }
            Self::Clusters => layout.words(&[]),
            Self::Defaults => {
                let switches = ["OnlyDefaults", WITHOUT_PARENTS].map(String::from);
                layout.words(&[&switches[..], &users].concat())
            }
            Self::WcKeys => show_words("wckey", &users, wckeys::FORMAT),
            Self::Tres => show_words("tres", &[], TRES_FORMAT),
            Self::Config => vec!["show".into(), "config".into()],
            Self::Dump(cluster) => vec![
                "dump".into(),
                format!("cluster={cluster}"),
                "file=/dev/stdout".into(),
            ],
        }
    }

    pub fn answer(&self, scope: &Scope, words: &[String], output: Output) -> Result<Reply> {
        let layout = self.layout(scope);
        let text = |output| text_of(words, output);
        Ok(match self {
            Self::Records(..) => {
                Reply::Records(layout.records(&text(output)?, &mut Interned::default())?)
            }
            Self::Clusters => Reply::Clusters(layout.cells(&text(output)?)?),
            Self::Defaults => Reply::Defaults(layout.cells(&text(output)?)?),
            Self::WcKeys if is_denial(&output.stderr) => Reply::WcKeys(None),
            Self::WcKeys => Reply::WcKeys(Some(text(output)?)),
            Self::Lineages(_) => Reply::Lineages(layout.cells(&text(output)?)?),
            Self::Tres => Reply::Tres(read_tres(&text(output)?)?),
            // The status is no guide. It is 0 without slurmdbd, and 1 for some callers who may not see all of the
            // config.
            Self::Config => Reply::Config(output.stdout),
            // A cluster that is not there yet has no dump. Then every line counts as edited.
            Self::Dump(_) => Reply::Dump(text(output).unwrap_or_default()),
        })
    }
}
