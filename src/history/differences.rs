//! How one form of a name differs from another, in words.

use itertools::Itertools;

use super::form::{Form, Nature, spelled};
use crate::snapshots::{
    Choices, EnumMembers, Kind, Parameter, Signature,
    defaults::{differ, shown},
};

#[derive(Default)]
pub(super) struct Differences {
    /// Those after which working code may fail, or do something else.
    pub(super) breaking: Vec<String>,
    pub(super) compatible: Vec<String>,
}

impl Differences {
    pub(super) fn between(old: &Form, new: &Form) -> Self {
        let mut found = Self::default();
        // A bare value may be anything, so it differs from nothing.
        if old.nature != new.nature && ![old.nature, new.nature].contains(&Nature::Value) {
            let is_widened = (old.nature, new.nature) == (Nature::Function, Nature::Class);
            found.add(!is_widened, format!("was {}, is now {}", old.nature, new.nature));
        }
        if let (Some(before), Some(after)) = (old.value, new.value)
            && before != after
        {
            found.add(true, format!("was {before}, is now {after}"));
        }
        match (old.signatures, new.signatures) {
            ([], _) | (_, []) => {}
            ([before], [after]) => found.compare_signatures(before, after),
            (before, after) => found.compare_overloads(before, after),
        }
        found.compare_choices(old, new);
        found
    }

    pub(super) fn into_words(self) -> Vec<String> {
        [self.breaking, self.compatible].concat()
    }

    fn add(&mut self, is_breaking: bool, text: String) {
        if is_breaking { &mut self.breaking } else { &mut self.compatible }.push(text);
    }

    /// Says one thing about several parameters, if there are any.
    fn list<'a>(
        &mut self,
        is_breaking: bool,
        verb: &str,
        parameters: impl IntoIterator<Item = &'a Parameter>,
    ) {
        let names = parameters.into_iter().map(named).join(", ");
        if !names.is_empty() {
            self.add(is_breaking, format!("{verb} {names}"));
        }
    }

    fn compare_signatures(&mut self, old: &Signature, new: &Signature) {
        let pairs = old.parameters.iter().map(|before| (before, successor(before, old, new)));
        let kept = pairs.clone().filter_map(|(before, after)| Some((before, after?))).collect_vec();
        let is_added = |one: &&Parameter| !kept.iter().any(|(_, after)| after.name == one.name);
        let added = new.parameters.iter().filter(is_added).collect_vec();

        // `**kwargs` takes a dropped keyword, and `*args` with it takes anything.
        let takes_keywords = new.parameters.iter().any(|one| one.kind == Kind::VarKeyword);
        let is_absorbed = |one: &&Parameter| {
            new.takes_anything() || takes_keywords && one.kind == Kind::KeywordOnly
        };
        let dropped = pairs.filter(|(_, after)| after.is_none()).map(|(before, _)| before);
        let (absorbed, dropped): (Vec<_>, Vec<_>) = dropped.partition(is_absorbed);
        let is_required = |one: &&Parameter| one.default.is_none() && !one.is_variadic();
        let (required, optional): (Vec<_>, Vec<_>) = added.into_iter().partition(is_required);
        let is_shift_explained = dropped.iter().chain(&required).any(|one| one.is_positional());
        self.list(true, "drops", dropped);
        self.list(false, "no longer lists", absorbed);
        self.list(true, "requires a new", required);
        self.list(false, "adds optional", optional);

        let those = |test: &dyn Fn(&Parameter, &Parameter) -> bool| {
            let matching = kept.iter().filter(|(before, after)| test(before, after));
            matching.map(|(_, after)| *after).collect_vec()
        };
        let became = |kind| those(&|before, after| before.kind != kind && after.kind == kind);
        let is_moved = |before: &Parameter, after: &Parameter| {
            position(old, before).zip(position(new, after)).is_some_and(|(a, b)| a != b)
        };
        self.list(true, "moves", those(&is_moved).into_iter().filter(|_| !is_shift_explained));
        self.list(true, "takes only by keyword", became(Kind::KeywordOnly));
        self.list(true, "takes only by position", became(Kind::PositionalOnly));
        self.list(false, "takes by position or keyword", became(Kind::PositionalOrKeyword));
        self.list(true, "now requires", those(&|a, b| a.default.is_some() && b.default.is_none()));
        self.list(
            false,
            "makes optional",
            those(&|a, b| a.default.is_none() && b.default.is_some()),
        );

        for (before, after) in &kept {
            if before.name != after.name && !before.is_variadic() {
                let text = format!("renames {} to {}", named(before), named(after));
                self.add(before.kind != Kind::PositionalOnly, text);
            }
            if let (Some(a), Some(b)) = (&before.default, &after.default)
                && differ(a, b)
            {
                self.add(
                    true,
                    format!("{} defaults to {}, not {}", named(after), shown(b), shown(a)),
                );
            }
        }
    }

    fn compare_overloads(&mut self, old: &[Signature], new: &[Signature]) {
        let serves = |before: &Signature, after: &Signature| {
            let mut found = Self::default();
            found.compare_signatures(before, after);
            found.breaking.is_empty()
        };
        for before in old.iter().filter(|before| !new.iter().any(|after| serves(before, after))) {
            self.add(true, format!("drops the form `{}`", spelled(before)));
        }
        for after in new.iter().filter(|after| !old.iter().any(|before| serves(after, before))) {
            self.add(false, format!("adds the form `{}`", spelled(after)));
        }
    }

    fn compare_choices(&mut self, old: &Form, new: &Form) {
        let rejects_enums = |choices: &Choices| choices.enum_members == EnumMembers::Rejected;
        let mut stricter = Vec::new();
        for after in new.choices {
            let name = &after.parameter;
            let before = old.choices.iter().find(|before| before.parameter == *name);
            if rejects_enums(after) && !before.is_some_and(rejects_enums) {
                stricter.extend(old.signatures.iter().find_map(|one| one.parameter(name)));
            }
            let Some(before) = before else { continue };
            for (having, lacking, is_lost) in [(before, after, true), (after, before, false)] {
                let extra = having.strings.iter().filter(|one| !lacking.strings.contains(one));
                let extra = extra.map(|string| format!("'{string}'")).join(", ");
                if !extra.is_empty() {
                    let verb = if is_lost { "no longer" } else { "also" };
                    self.add(is_lost, format!("`{name}` {verb} takes {extra}"));
                }
            }
        }
        self.list(true, "takes a string, no longer an enum, for", stricter);
    }
}

/// The parameter of that name, or else the new one that took its place.
fn successor<'a>(before: &Parameter, old: &Signature, new: &'a Signature) -> Option<&'a Parameter> {
    if before.is_variadic() {
        return new.parameters.iter().find(|after| after.kind == before.kind);
    }
    new.parameter(&before.name).filter(|after| !after.is_variadic()).or_else(|| {
        let after = new.parameters.get(position(old, before)?)?;
        let is_alike = after.is_positional() && after.default.is_some() == before.default.is_some();
        let is_rename = is_alike && old.parameter(&after.name).is_none();
        is_rename.then_some(after)
    })
}

fn position(signature: &Signature, parameter: &Parameter) -> Option<usize> {
    let mut positional = signature.parameters.iter().take_while(|one| one.is_positional());
    positional.position(|one| one.name == parameter.name)
}

fn named(parameter: &Parameter) -> String {
    let stars = match parameter.kind {
        Kind::VarPositional => "*",
        Kind::VarKeyword => "**",
        _ => "",
    };
    format!("`{stars}{}`", parameter.name)
}
