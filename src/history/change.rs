//! What happened to one name between two builds.

use itertools::Itertools;
use serde::Serialize;

use super::differences::Differences;
use super::form::{Form, absence, holding, spelled};
use crate::api::{SymbolId, Timeline};
use crate::packages::EnvSet;
use crate::snapshots::{EnumMembers, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeKind {
    Removed,
    Moved,
    Changed,
    Deprecated,
    Added,
}

#[derive(Serialize)]
pub(crate) struct Change {
    pub(crate) kind: ChangeKind,
    pub(crate) symbol: String,
    /// Other spellings, to which the same happened.
    pub(crate) aliases: Vec<String>,
    /// Those in which it happened. quack has none.
    pub(crate) flavors: Vec<&'static str>,
    /// Code that worked may now fail, or do something else.
    pub(crate) breaking: bool,
    pub(crate) details: Vec<String>,
    pub(crate) replacement: Option<String>,
    pub(crate) old_signatures: Vec<String>,
    pub(crate) new_signatures: Vec<String>,
    /// Where the project uses the name, if a project was given.
    pub(crate) uses: Vec<Site>,
    /// Tells the spellings of one thing from those of another.
    #[serde(skip)]
    pub(super) definition: Option<Key>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Site {
    pub(crate) path: String,
    pub(crate) line: usize,
}

/// A name may both change and be deprecated. Where either side is unknown, nothing is said.
pub(super) fn changes(
    timeline: &Timeline,
    id: SymbolId,
    old: &EnvSet,
    new: &EnvSet,
) -> Vec<Change> {
    let (before, after) = (Form::of(timeline, id, old), Form::of(timeline, id, new));
    let signatures = |form: &Option<Form>| {
        form.iter().flat_map(|form| form.signatures).map(spelled).collect_vec()
    };
    let change = |kind, breaking, details, replacement| Change {
        kind,
        symbol: timeline[id].path.clone(),
        aliases: Vec::new(),
        flavors: Vec::new(),
        breaking,
        details,
        replacement,
        old_signatures: signatures(&before),
        new_signatures: signatures(&after),
        uses: Vec::new(),
        definition: before.iter().chain(&after).find_map(|form| form.definition).cloned(),
    };
    match (&before, &after) {
        (Some(_), None) if absence(timeline, id).intersects(new) => {
            let symbol = &timeline[id];
            let raised =
                holding(&symbol.raises, new).map(|what| format!("importing it raises {what}"));
            let other = timeline.replacement(id, new, new).map(|other| other.path);
            let is_moved =
                other.as_ref().is_some_and(|path| path.rsplit('.').next() == Some(symbol.name()));
            let kind = if is_moved { ChangeKind::Moved } else { ChangeKind::Removed };
            vec![change(kind, true, raised.into_iter().collect(), other)]
        }
        (None, Some(_)) if absence(timeline, id).intersects(old) => {
            vec![change(ChangeKind::Added, false, Vec::new(), None)]
        }
        (Some(before), Some(after)) => {
            let mut found = Vec::new();
            let differences = Differences::between(before, after);
            let breaking = !differences.breaking.is_empty();
            let details = differences.into_words();
            if !details.is_empty() {
                found.push(change(ChangeKind::Changed, breaking, details, None));
            }
            let (mut uses, known) = (deprecated_uses(after), deprecated_uses(before));
            uses.retain(|what| !known.contains(what));
            if let (None, Some(deprecation)) = (before.deprecation, after.deprecation) {
                let successor = deprecation.replacement.as_ref().map(ToString::to_string);
                found.push(change(ChangeKind::Deprecated, false, Vec::new(), successor));
            } else if !uses.is_empty() {
                found.push(change(ChangeKind::Deprecated, false, uses, None));
            }
            found
        }
        _ => Vec::new(),
    }
}

/// What a form warns about, apart from its name.
fn deprecated_uses(form: &Form) -> Vec<String> {
    let parameters =
        form.deprecated_parameters.iter().map(|name| format!("the parameter `{name}`"));
    let overloads = form.signatures.iter().filter(|signature| signature.deprecated);
    let enums = form.choices.iter().filter(|one| one.enum_members == EnumMembers::Deprecated);
    parameters
        .chain(overloads.map(|signature| format!("the form `{}`", spelled(signature))))
        .chain(enums.map(|choices| format!("an enum for `{}`", choices.parameter)))
        .collect()
}
