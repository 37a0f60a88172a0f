//! What every rule is given, and the one way in which a break becomes findings.

use std::collections::HashMap;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use ruff_text_size::TextSize;
use rustc_hash::FxHashMap;

use super::binding::{CallGroups, group_calls};
use super::patches::Patches;
use super::swallowed_break;
use crate::analysis::{Analysis, Node, Reason, Site, Use, UseKind};
use crate::api::{SymbolId, Timeline};
use crate::finding::{Finding, Level, Role, Rule};
use crate::memo::Memo;
use crate::packages::{EnvSet, Package, Universe};
use crate::project::{ModuleId, Project};
use crate::range::{Conflict, Range, demanded};
use crate::snapshots::{Catches, Exception};
use crate::source::Location;

/// For each attribute, the modules that assign it.
type Assignments<'a> = HashMap<&'a str, Vec<ModuleId>>;

pub(crate) struct Context<'a> {
    pub(super) project: &'a Project,
    pub(super) timeline: &'a Timeline,
    pub(super) analysis: &'a Analysis,
    pub(super) range: &'a Range,
    /// The environments of the range. If there are none, the conflict says why.
    pub(super) envs: &'a EnvSet,
    pub(super) conflict: Option<&'a Conflict>,
    pub(super) patches: Patches<'a>,
    /// The packages that an install may lack, each with where it does.
    pub(super) optional: Vec<(Package, EnvSet)>,
    added_members: Assignments<'a>,
    stray_names: Assignments<'a>,
    pub(super) calls: CallGroups<'a>,
    uses: Vec<&'a Use>,
    /// For each package, where its release is a guess, and the words for that doubt.
    guessed: Vec<(Package, EnvSet, String)>,
    /// For each package, the environments with the newest release that fits the others.
    pub(super) newest: Memo<Package, EnvSet>,
    unimportable: Memo<(SymbolId, Option<(Node, TextSize)>), EnvSet>,
    pub(super) helps: Memo<(SymbolId, EnvSet), Option<String>>,
}

/// Something that goes wrong at a use, before guards and the range are taken into account.
pub(super) struct Break<'a> {
    pub(super) rule: Rule,
    pub(super) at: &'a Use,
    pub(super) envs: EnvSet,
    /// What it raises, if a handler could catch that.
    pub(super) exception: Option<Exception>,
    /// Where it is not certain, and why not.
    pub(super) unsure: Option<(EnvSet, &'static str)>,
}

impl<'a> Break<'a> {
    pub(super) fn new(rule: Rule, at: &'a Use, envs: EnvSet) -> Self {
        Self { rule, at, envs, exception: None, unsure: None }
    }

    pub(super) fn raising(self, exception: Exception) -> Self {
        Self { exception: Some(exception), ..self }
    }

    pub(super) fn unsure(self, envs: EnvSet, why: &'static str) -> Self {
        Self { unsure: envs.non_empty().map(|envs| (envs, why)).or(self.unsure), ..self }
    }
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        project: &'a Project,
        timeline: &'a Timeline,
        analysis: &'a Analysis,
        range: &'a Range,
        envs: &'a EnvSet,
        conflict: Option<&'a Conflict>,
    ) -> Self {
        let all = || analysis.record.uses.iter();
        let is_reported = |at: &&Use| project.file(at.site.node.module).is_reported;
        let (calls, uses) = rayon::join(
            || group_calls(all().filter(|at| at.call().is_some()).filter(is_reported)),
            || without_routine(timeline, envs, all()).filter(is_reported).collect(),
        );
        Self {
            calls,
            uses,
            project,
            timeline,
            analysis,
            range,
            envs,
            conflict,
            patches: Patches::new(project, timeline, analysis),
            optional: range.optional_packages(timeline, envs).collect(),
            added_members: by_name(&analysis.record.added_members),
            stray_names: by_name(&analysis.record.stray_names),
            guessed: guesses(timeline, range, envs),
            newest: Memo::default(),
            unimportable: Memo::default(),
            helps: Memo::default(),
        }
    }

    /// Whether code that a use works with may add this member to objects of the packages.
    pub(super) fn may_add_member(&self, at: &Use) -> bool {
        self.is_assigned(&self.added_members, at)
    }

    /// Whether such code assigns this name on an object that may be one of the packages' modules.
    pub(super) fn may_add_name(&self, at: &Use) -> bool {
        self.is_assigned(&self.stray_names, at)
    }

    fn is_assigned(&self, assignments: &Assignments, at: &Use) -> bool {
        let mut writers = assignments.get(self.timeline[at.symbol].name()).into_iter().flatten();
        writers.any(|writer| self.project.can_affect(*writer, at.site.node.module))
    }

    /// The uses in the files that were asked about, as [`without_routine`] leaves them.
    pub(super) fn uses(&self) -> impl Iterator<Item = &'a Use> {
        self.uses.iter().copied()
    }

    pub(super) fn is_reported(&self, site: &Site) -> bool {
        self.project[site.node.module].file.as_ref().is_some_and(|file| file.is_reported)
    }

    pub(super) fn locate(&self, site: &Site) -> Location {
        Location::new(&self.project.file(site.node.module).source, site.range)
    }

    /// The environments of the range in which a use is judged.
    pub(super) fn judged(&self, at: &Use) -> EnvSet {
        let reach = self.with_fallbacks(at, self.analysis.reach.of(&at.site)).possible;
        (reach & self.envs) - &self.unimportable_above(at.symbol, at)
    }

    /// Where a package fails before it gets as far as this symbol. That is reported at the import.
    fn unimportable_above(&self, id: SymbolId, at: &Use) -> EnvSet {
        let symbol = &self.timeline[id];
        let Some((parent, _)) =
            symbol.parent.as_ref().filter(|_| self.timeline.entry(id) != Package::DSL)
        else {
            return EnvSet::EMPTY;
        };
        // A patch may repair the import for one use and not for another.
        let key = (*parent, self.patches.exist().then(|| (at.site.node, at.site.range.start())));
        self.unimportable.get(
            &key,
            || key,
            || {
                let failures =
                    self.patches.unrepaired(self.timeline.import_failures(*parent), Some(at));
                let certain =
                    failures.iter().filter(|failure| !failure.maybe).map(|failure| &failure.envs);
                EnvSet::union_of(certain) | &self.unimportable_above(*parent, at)
            },
        )
    }

    /// The environments whose release of a package is a guess, and the words for that doubt.
    pub(super) fn guess(&self, package: Package) -> Option<(&EnvSet, &str)> {
        let (_, envs, why) = self.guessed.iter().find(|(guessed, ..)| *guessed == package)?;
        Some((envs, why))
    }

    /// Where a break might not happen if the guess of a package's release were wrong.
    fn doubt_of_guess(&self, fault: &Break, package: Package) -> Option<(EnvSet, &str)> {
        let (guessed, why) = self.guess(package)?;
        let symbol = fault.at.symbol;
        if !package.is_base() {
            let reach = self.analysis.reach.of(&fault.at.site).possible;
            // A guard that only asks whether it is installed does not depend on the release.
            let reach = self.timeline.universe().ignoring_presence(&reach);
            let decides = [&fault.envs, &reach].iter().any(|it| it.further().contains(&package));
            return decides.then(|| (guessed.clone(), why));
        }
        let is_involved = self.timeline[symbol].package() == package
            || fault.rule == Rule::BrokenDependency
            || package == Package::QUACK && self.timeline.entry(symbol) == package;
        if is_involved {
            return Some((guessed.clone(), why));
        }
        // A break in the other package still depends on the guess if a guard tests this one.
        let universe = self.timeline.universe();
        let avoided = universe.with_package(Package::QUACK)
            - &self.analysis.reach.of(&fault.at.site).possible;
        let other = if package == Package::DSL { Package::QUACK } else { Package::DSL };
        Some((universe.same_builds(other, &avoided) & guessed, why))
    }

    /// Turns a break into an error where it is certain, and a warning where it is not. `explain`
    /// gets each finding with its environments set, and writes the words.
    pub(super) fn report(&self, fault: &Break, explain: impl Fn(&mut Finding)) -> Vec<Finding> {
        let site = &fault.at.site;
        let catches = |handlers: Catches| {
            fault.exception.is_some_and(|exception| handlers.contains(exception))
        };
        let is_recovered = catches(site.caught) && !catches(site.unrecovered);
        let dead_feature = self.analysis.dead_feature(site).filter(|_| is_recovered);
        if !fault.envs.intersects(self.envs) || is_recovered && dead_feature.is_none() {
            return Vec::new();
        }
        let failing = self.settled(&fault.envs);
        let Some(mut rest) = (self.judged(fault.at) & &failing).non_empty() else {
            return Vec::new();
        };
        let extent = self.analysis.uncaught(self.project, site, fault.exception);
        let extent = self.with_fallbacks(fault.at, extent);
        rest &= &extent.possible;
        let everywhere = &failing & &self.timeline.universe().ignoring_presence(&extent.possible);
        let old_releases = self.needing_old_releases(&failing);
        let unasked = self.range.unasked_flavor(self.timeline.universe());
        let place = |module, range| Location::new(&self.project.file(module).source, range);
        let unevaluated = extent
            .doubted_by
            .map(|test| explain_doubt(test.reason, &place(test.module, test.range)));
        let swallowed = if let Some((envs, raise)) = dead_feature {
            rest &= &envs;
            Some((
                envs,
                format!(
                    "the handler hides it here, and {} then fails",
                    place(raise.module, raise.range)
                ),
            ))
        } else if catches(site.swallowed) {
            Some((
                EnvSet::ALL,
                "the handler hides it, and nothing takes the failed code's place".into(),
            ))
        } else {
            let is_swallowed =
                extent.doubted_by.is_some_and(|test| test.reason == Reason::Swallowed);
            unevaluated.clone().filter(|_| is_swallowed).map(|why| (!&extent.certain, why))
        };
        let swallowed = swallowed.as_ref().map(|(envs, why)| (envs.clone(), why.as_str()));
        let guesses = self.guessed.iter().rev().map(|(it, ..)| self.doubt_of_guess(fault, *it));
        let doubts = [
            catches(site.unrecovered).then_some((
                EnvSet::ALL,
                "the handler may raise too, or only defines stand-ins that do",
            )),
            fault.unsure.clone(),
            Some((
                !&extent.certain,
                unevaluated.as_deref().unwrap_or("a test of the packages could not be evaluated"),
            )),
        ];
        let mut parts = Vec::new();
        let doubts = [swallowed.clone()].into_iter().chain(guesses).chain(doubts).flatten();
        let doubts = doubts.chain(old_releases.iter().map(|(envs, why)| (envs.clone(), &**why)));
        for (envs, why) in doubts.filter(|_| fault.rule.level() == Level::Error) {
            parts.push((&rest & &envs, Some(why)));
            rest -= &envs;
        }
        let is_unasked = rest.is_subset(&unasked) && fault.rule.level() == Level::Error;
        parts.push((
            rest,
            is_unasked.then_some("only a machine with a CUDA 12 driver loads cu12 here"),
        ));

        let finding = |(envs, why): (EnvSet, Option<&str>)| {
            let level = if why.is_some() { Level::Warning } else { fault.rule.level() };
            let symbol = &self.timeline[fault.at.symbol];
            let mut finding =
                Finding::at_level(fault.rule, level, self.locate(site), String::new());
            (finding.symbol, finding.package, finding.curable) =
                (symbol.path.clone(), symbol.package(), true);
            // A guard may test a package that is not in the range, and any answer is possible.
            let outside = envs.further().iter().filter(|it| !self.envs.further().contains(it));
            let envs = outside.fold(envs, |envs, it| self.timeline.universe().whatever(*it, &envs));
            (finding.environments, finding.everywhere) = (envs.non_empty()?, everywhere.clone());
            explain(&mut finding);
            if why.is_some() && why == swallowed.as_ref().map(|(_, why)| *why) {
                swallowed_break::claim(&mut finding)?;
            }
            if site
                .guard
                .as_ref()
                .is_some_and(|guard| guard.outcome.is_some() || !self.envs.is_subset(&site.reach))
            {
                explain_guard(site, &mut finding);
            }
            finding.notes.extend(why.map(|why| format!("this is a warning because {why}")));
            Some(finding)
        };
        parts.into_iter().filter_map(finding).collect()
    }
}

/// Leaves out the reads and calls of the DSL's names that all of `envs` have and none deprecates.
/// That is nearly every use, and only the arguments of such a call can be wrong.
fn without_routine<'a>(
    timeline: &Timeline,
    envs: &EnvSet,
    uses: impl Iterator<Item = &'a Use>,
) -> impl Iterator<Item = &'a Use> {
    let is_stable = move |id: SymbolId| {
        let symbol = &timeline[id];
        !(&symbol.absent | &symbol.perhaps_absent).intersects(envs)
            && symbol.deprecations.is_empty()
            && timeline.entry(id) == Package::DSL
    };
    let mut verdicts = FxHashMap::default();
    uses.filter(move |at| {
        !matches!(at.kind, UseKind::Read | UseKind::Call(_))
            || !*verdicts.entry(at.symbol).or_insert_with(|| is_stable(at.symbol))
    })
}

/// Points at the test that was meant to keep these environments away, and did not.
fn explain_guard(site: &Site, finding: &mut Finding) {
    let Some(guard) = site.guard.as_ref().filter(|guard| guard.range != site.range) else { return };
    let mut role = Role::Guard(guard.outcome);
    if finding.environments.intersects(&guard.ignored) && finding.is_error() {
        role = Role::TracedTest;
        finding.message.push_str(", and a plain `if` guards nothing in traced code");
        finding.help = Some("wrap the condition in `cutlass.const_expr(...)`".into());
    }
    finding.related = Some((Location::new(&finding.location.source, guard.range), role));
}

fn explain_doubt(reason: Reason, place: &Location) -> String {
    match reason {
        Reason::Unevaluated => {
            format!("the test of the packages at {place} could not be evaluated")
        }
        Reason::Caught | Reason::Swallowed => {
            format!("{place} catches the failure, but leaves the feature broken")
        }
        Reason::OutsideCaller => format!(
            "the project guards its own calls of `{}` ({place}), but other code can call it too",
            place.text()
        ),
        Reason::OutsideImporter => format!(
            "no declared architecture gets to the import at {place}, but other code can import it too"
        ),
        Reason::HandedToHandler => {
            format!("it is handed to `{}` ({place}), which catches failures", place.text())
        }
        Reason::SupportQuery => {
            "its class says that it is not supported there, and callers may ask it first".into()
        }
        Reason::MayNeedQuack => {
            format!("it runs only without quack, which the code at {place} needs")
        }
        Reason::UnknownOptions => format!("it is not seen which options the call at {place} gets"),
        Reason::EmptyKeywords => {
            format!("no caller in the project fills `{}`, though another could", place.text())
        }
    }
}

fn by_name(assigned: &[(ModuleId, Name)]) -> Assignments<'_> {
    assigned.iter().map(|(module, name)| (name.as_str(), *module)).unique().into_group_map()
}

/// A URL names no release, and nor does the import of a further package that no line names.
fn guesses(timeline: &Timeline, range: &Range, envs: &EnvSet) -> Vec<(Package, EnvSet, String)> {
    let guess = |package: Package| {
        let guessed = if package.is_base() || range.on(package).next().is_some() {
            range.guessed(timeline.universe(), package)
        } else {
            !&demanded(timeline, package, envs.further())
        };
        Some((package, guessed.non_empty()?, format!("the release of {package} is a guess")))
    };
    Universe::packages_of(envs).filter_map(guess).collect()
}
