//! What the rules about architectures share: from the second pass's sets to findings.

mod operations;
mod results;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Context;
use crate::analysis::{Reason, Site, Targeting, UseKind};
use crate::arch::admitting;
use crate::finding::{Finding, Level, Rule};
use crate::gpu::Arch;
use crate::packages::{EnvSet, Package, PerEnv, Universe, covered};
use crate::snapshots::Admission;
use crate::source::Location;

/// How many callers up the test that lets an architecture through is looked for.
const GATE_DISTANCE: usize = 8;

/// Where an architecture fails, why that is only a warning, and whether another release would do.
type Failing<'a> = (EnvSet, Option<&'a str>, bool);

/// Its sets span the declared architectures, until `report` makes findings of them.
pub(super) struct Judge<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) targeting: &'a Targeting,
    /// What each release can compile for, and where that includes the architecture.
    pub(super) targets: PerEnv<Admission>,
    pub(super) targetable: EnvSet,
    /// The modules of the DSL in which the project touches what says which architectures are admitted.
    altered: Vec<String>,
    /// The names that the project assigns in the packages.
    replaced: FxHashSet<&'a str>,
}

/// Something that some architectures refuse, before gates and the range are taken into account.
pub(super) struct Fault<'a> {
    site: &'a Site,
    symbol: String,
    /// How the code spells it, and the argument that matters.
    pub(super) name: String,
    pub(super) with: Option<String>,
    /// The operation that a function of quack comes to.
    pub(super) through: Option<String>,
    envs: EnvSet,
    limits: PerEnv<Admission>,
    /// Where another release would do.
    accepted: EnvSet,
    pub(super) unsure: Option<String>,
}

impl<'a> Fault<'a> {
    pub(super) fn new(
        site: &'a Site,
        symbol: &str,
        envs: EnvSet,
        limits: PerEnv<Admission>,
        accepted: EnvSet,
    ) -> Self {
        let (name, symbol) = (symbol.into(), symbol.into());
        Self { site, symbol, name, with: None, through: None, envs, limits, accepted, unsure: None }
    }
}

/// Such as `sm_90a, sm_120a or sm_121a`.
pub(super) fn listed(architectures: &[Arch]) -> String {
    match architectures {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.iter().join(", ")),
        _ => architectures.iter().join(""),
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Option<Self> {
        let targeting = context.analysis.targeting.as_ref()?;
        let targets = targeting.timeline.targets();
        let targetable = admitting(targeting.timeline.universe(), &targets);
        let patches = targeting.record.uses.iter().filter(|at| matches!(at.kind, UseKind::Patch));
        let replaced = patches.map(|at| targeting.timeline[at.symbol].name()).collect();
        Some(Self {
            context,
            targeting,
            targets,
            targetable,
            altered: operations::altered(targeting),
            replaced,
        })
    }

    pub(super) fn universe(&self) -> &'a Universe {
        self.targeting.timeline.universe()
    }

    /// Makes a finding for each group of architectures that fail on the same releases. `explain`
    /// gets it with those, and with what the newest of the releases admits.
    pub(super) fn report(
        &self,
        rule: Rule,
        fault: &Fault,
        explain: impl Fn(&mut Finding, &[Arch], &[Arch]),
    ) -> Vec<Finding> {
        let (universe, extent) = (self.universe(), self.targeting.extent(fault.site));
        let Some(failing) = (&fault.envs & &extent.possible).non_empty() else { return Vec::new() };
        let unasked = self.context.range.unasked_flavor(self.context.timeline.universe());
        let unevaluated = match extent.doubted_by {
            Some(test) => {
                let place =
                    Location::new(&self.context.project.file(test.module).source, test.range);
                if test.reason == Reason::Unevaluated {
                    format!("the gate at {place} could not be evaluated")
                } else {
                    format!("a handler catches the failure at {place}")
                }
            }
            None => {
                "the code is shared, and its callers may keep this architecture away from it".into()
            }
        };

        let mut groups: Vec<(Failing, Vec<Arch>)> = Vec::new();
        for (arch, own) in universe.targets().filter(|(_, own)| own.intersects(&failing)) {
            let project = |envs: &EnvSet| universe.project(&(&own & envs)) & self.context.envs;
            let certain = project(&(&failing & &extent.certain));
            let doubted = project(&failing) - &certain;
            let is_unasked = certain.is_subset(&unasked);
            let flavor =
                is_unasked.then_some("only a machine with a CUDA 12 driver loads cu12 here");
            // A release far out of the range may have no limit only because none could be read.
            let is_curable = own.intersects(&(&fault.accepted & &covered(&fault.limits)))
                || fault.limits.is_empty() && own.intersects(&fault.accepted)
                || !project(&fault.accepted).is_empty();
            let guess = self.guess_behind(fault, &certain, is_curable);
            for (envs, why) in [(certain, guess.or(flavor)), (doubted, Some(&*unevaluated))] {
                let key = (envs, fault.unsure.as_deref().or(why), is_curable);
                match groups.iter_mut().find(|(known, _)| *known == key) {
                    Some((_, alike)) => alike.push(arch),
                    None => groups.push((key, vec![arch])),
                }
            }
        }
        let finding = |((envs, why, is_curable), lacking): (Failing, Vec<Arch>)| {
            let level = if why.is_some() { Level::Warning } else { rule.level() };
            let mut finding =
                Finding::at_level(rule, level, self.context.locate(fault.site), String::new());
            let newest = self.context.timeline.universe().indexes(&envs).next_back()?;
            let limit = fault.limits.iter().find(|(holds, _)| holds.contains(newest));
            (finding.symbol, finding.environments, finding.curable) =
                (fault.symbol.clone(), envs, is_curable);
            explain(&mut finding, &lacking, limit.map_or(&[], |(_, limit)| &limit.targets));
            finding.architectures.clone_from(&lacking);
            if why.is_none() {
                finding.notes.extend(self.leak(fault.site, &lacking));
            }
            finding.notes.extend(why.map(|why| format!("this is a warning because {why}")));
            Some(finding)
        };
        groups.into_iter().filter_map(finding).collect()
    }

    /// The words for the doubt, if a fault in `envs` depends on a release that is a guess.
    fn guess_behind(&self, fault: &Fault, envs: &EnvSet, is_curable: bool) -> Option<&str> {
        let is_in_quack =
            fault.through.is_some() || Package::from_path(&fault.symbol) == Some(Package::QUACK);
        [(Package::QUACK, is_in_quack), (Package::DSL, is_curable)].into_iter().find_map(
            |(package, decides)| {
                let (guessed, why) = self.context.guess(package)?;
                (decides && envs.is_subset(guessed)).then_some(why)
            },
        )
    }

    /// Names the nearest test of the architecture on a way to the site.
    fn leak(&self, site: &'a Site, lacking: &[Arch]) -> Option<String> {
        let envs = self.universe().with_targets(|arch| lacking.contains(&arch));
        let mut way =
            std::iter::successors(Some(site), |site| self.targeting.way_to(site.node, &envs));
        let (site, guard) = way.by_ref().take(GATE_DISTANCE).find_map(|site| {
            let guard = site.guard.as_ref()?;
            self.targeting.is_gate(site.node.module, guard.range).then_some((site, guard))
        })?;
        let place = Location::new(&self.context.project.file(site.node.module).source, guard.range);
        Some(if guard.ignored.intersects(&envs) {
            format!(
                "the DSL traces both branches of the plain `if` at {place}; wrap its condition in `cutlass.const_expr(...)`"
            )
        } else {
            format!("the test at {place} lets {} through", listed(lacking).replace(" or ", " and "))
        })
    }

    /// Such as `sm_90 and later`, or `sm_100a/f, sm_103a/f`.
    pub(super) fn describe(&self, admitted: &[Arch]) -> String {
        let Some(first) = admitted.first() else { return "no target of this release".into() };
        let is_all_later = |(_, known): &(EnvSet, Admission)| {
            known.targets.iter().filter(|arch| *arch >= first).eq(admitted)
        };
        if admitted.len() > 1 && self.targets.iter().any(is_all_later) {
            return format!("{first} and later");
        }
        let current = admitted.iter().filter(|arch| {
            arch.capability() == arch.number
                || !admitted.contains(&Arch { number: arch.capability(), ..**arch })
        });
        let groups = current.chunk_by(|arch| arch.number);
        let mut names = groups.into_iter().map(|(number, group)| {
            let stem = Arch::plain(number).to_string();
            let mut suffixes = group.map(|arch| arch.to_string().replace(&stem, ""));
            format!("{stem}{}", suffixes.join("/"))
        });
        names.join(", ")
    }
}
