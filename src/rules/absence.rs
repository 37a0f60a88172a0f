//! What the three rules about missing things share.

use itertools::Itertools;

use super::Context;
use super::context::Break;
use crate::analysis::{Use, UseKind};
use crate::api::{Link, Symbol, SymbolId};
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package, covered};
use crate::range;
use crate::snapshots::Exception;

#[derive(PartialEq)]
pub(super) enum Thing {
    Module,
    Name,
    Member,
}

impl Thing {
    fn of(symbol: &Symbol) -> Self {
        let is_imported = !matches!(symbol.parent, Some((_, Link::Attribute(_))));
        if symbol.is_member {
            Self::Member
        } else if is_imported || symbol.is_module() || !symbol.raises.is_empty() {
            Self::Module
        } else {
            Self::Name
        }
    }
}

pub(super) fn check(context: &Context, rule: Rule, thing: &Thing) -> Vec<Finding> {
    let is_missing = |one: &&Use| {
        let symbol = &context.timeline[one.symbol];
        (symbol.absent.intersects(context.envs) || symbol.perhaps_absent.intersects(context.envs))
            && Thing::of(symbol) == *thing
            && !(symbol.is_member && context.may_add_member(one))
    };
    let faults = context.uses().filter(is_missing).flat_map(|one| breaks(context, rule, one));
    faults
        .flat_map(|fault| context.report(&fault, |finding| explain(context, &fault, finding)))
        .collect()
}

fn breaks<'a>(context: &Context, rule: Rule, at: &'a Use) -> Vec<Break<'a>> {
    let symbol = &context.timeline[at.symbol];
    let patched = context.patches.of(at);
    let absent = |envs: &EnvSet| {
        let why = "the project may assign this name itself";
        Break::new(rule, at, envs - &patched).unsure(
            if context.may_add_name(at) && !symbol.is_member {
                EnvSet::ALL
            } else {
                context.patches.perhaps_of(at)
            },
            why,
        )
    };
    match at.kind {
        UseKind::Import => symbol
            .import_failures()
            .iter()
            .map(|(envs, exception)| absent(envs).raising(*exception))
            .collect(),
        UseKind::Read => {
            let why = "the class does not set it here, but the package may set it in another way";
            let unlisted = absent(&symbol.perhaps_absent).unsure(EnvSet::ALL, why);
            [absent(&symbol.absent), unlisted].map(|it| it.raising(Exception::Attribute)).into()
        }
        UseKind::Item => vec![absent(&symbol.absent).raising(Exception::Key)],
        UseKind::Fallback => {
            vec![absent(&symbol.absent).unsure(
                at.site.conditional.clone(),
                "a run-time condition may keep it from being used",
            )]
        }
        UseKind::Annotation { is_kernel } => {
            let evaluated = context.timeline.witness("postponed-annotations-unevaluated").1;
            let is_certain = is_kernel || context.analysis.record.compiled.contains(&at.site.node);
            let unsure = if is_certain { EnvSet::EMPTY } else { EnvSet::ALL };
            let why =
                "the DSL evaluates this annotation only if the function is called from Python";
            vec![absent(&(evaluated & &symbol.absent)).unsure(unsure, why)]
        }
        _ => Vec::new(),
    }
}

fn explain(context: &Context, fault: &Break, finding: &mut Finding) {
    let symbol = &context.timeline[fault.at.symbol];
    let is_raising = finding.environments.is_subset(&covered(&symbol.raises));
    finding.curable = !symbol.present.is_empty()
        || !context.analysis.reach.of(&fault.at.site).possible.is_all()
            && fault.at.site.guard.is_some();
    finding.message = match fault.exception {
        Some(exception) if is_raising && exception != Exception::Attribute => {
            format!("importing `{}` raises {exception}", symbol.path)
        }
        _ if symbol.present.is_empty() => {
            format!("`{}` does not exist in any known release", symbol.path)
        }
        _ => format!("`{}` does not exist", symbol.path),
    };
    finding.label = match fault.at.kind {
        UseKind::Fallback => "only a placeholder is left here".into(),
        UseKind::Annotation { .. } => "the DSL evaluates this when it traces the function".into(),
        _ => history(context, symbol, &finding.environments),
    };
    let key = (fault.at.symbol, finding.environments.clone());
    finding.help = context.helps.get(&key, || key.clone(), || help(context, key.0, &key.1));
}

/// When it came or went, as seen from the environments that lack it.
fn history(context: &Context, symbol: &Symbol, envs: &EnvSet) -> String {
    let (universe, package) = (context.timeline.universe(), symbol.package());
    let (lacking, having) =
        (universe.releases_in(package, envs), universe.releases_in(package, &symbol.present));
    let (Some(first), Some(last)) = (lacking.first(), lacking.last()) else { return String::new() };
    if having.iter().any(|version| (first..=last).contains(&version)) {
        return String::new();
    }
    let is_final = |version: &&&pep440_rs::Version| !version.any_prerelease();
    let before = having.iter().filter(is_final).rfind(|version| *version < first);
    let after = having.iter().filter(is_final).find(|version| *version > last);
    let added = if before.is_some() { "back in" } else { "added in" };
    let events = [
        before.map(|version| format!("last in {version}")),
        after.map(|version| format!("{added} {version}")),
    ];
    events.into_iter().flatten().join(", ")
}

fn help(context: &Context, id: SymbolId, broken: &EnvSet) -> Option<String> {
    let timeline = context.timeline;
    if timeline[id].present.is_empty() {
        return timeline.near_miss(id).map(|name| format!("did you mean `{name}`?"));
    }
    context.suggest(id, broken)
}

impl Context<'_> {
    /// Offers the name that `compat` would use in `envs`, and says how much of the range has it. If
    /// `compat` would refuse every candidate, this gives its reason instead.
    pub(super) fn suggest(&self, id: SymbolId, envs: &EnvSet) -> Option<String> {
        let timeline = self.timeline;
        let (mut best, mut objection) = (None, None);
        // Finding other homes reads far more of the timeline, so stop at the first full cure.
        for candidate in timeline.candidates(id, self.envs) {
            match candidate {
                Ok(new) if self.envs.is_subset(&timeline[new].present) => {
                    let path = &timeline[new].path;
                    let retired = timeline.deprecated_in(new) & self.envs;
                    return Some(if retired.is_empty() {
                        format!("use `{path}`, which the whole range has")
                    } else {
                        format!("use `{path}` on {}", self.describe(envs, timeline[new].package()))
                    });
                }
                Ok(new) if envs.intersects(&timeline[new].present) => best = best.or(Some(new)),
                Ok(_) => {}
                Err(why) => objection = objection.or(Some(why)),
            }
        }
        let Some(new) = best.map(|new| &timeline[new]) else { return objection };
        let available = self.describe(&(&new.present & self.envs), new.package());
        Some(format!("use `{}` on {available}", new.path))
    }

    fn describe(&self, envs: &EnvSet, package: Package) -> String {
        range::describe(self.timeline.universe(), envs, self.envs, package)
    }
}
