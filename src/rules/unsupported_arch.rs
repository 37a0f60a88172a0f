//! An operation cannot be compiled for an architecture that its code is declared for.

use itertools::Itertools;
use ruff_text_size::TextRange;

use super::Context;
use super::architecture::{Fault, Judge, listed};
use crate::analysis::{Site, TargetRefusal};
use crate::arch::cuda::{BadOffer, Refusal};
use crate::finding::{Finding, Level, Rule};
use crate::gpu::{Arch, Suffix};
use crate::packages::{EnvSet, Package, covered};
use crate::syntax;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings =
        context.analysis.cuda.refusals.iter().map(|one| in_cuda(context, one)).collect_vec();
    findings.extend(context.analysis.cuda.bad_offers.iter().map(|offer| in_build(context, offer)));
    if let Some(judge) = Judge::new(context) {
        findings.extend(untargetable(&judge));
        findings.extend(pinned(&judge));
        findings.extend(turned_away(&judge));
        for at in judge.targeting.record.uses.iter().filter(|at| context.is_reported(&at.site)) {
            findings.extend(judge.faults(at).iter().flat_map(|fault| refused(&judge, fault)));
        }
    }
    findings
}

fn refused(judge: &Judge, fault: &Fault) -> Vec<Finding> {
    judge.report(Rule::UnsupportedArch, fault, |finding, lacking, admitted| {
        let hint = fault.with.as_ref().map(|with| format!(" with `{with}`")).unwrap_or_default();
        finding.message =
            format!("`{}`{hint} cannot be compiled for {}", fault.name, listed(lacking));
        finding.notes.extend(fault.through.iter().map(|inner| format!("it calls `{inner}`")));
        finding.label = format!("it admits {}", judge.describe(admitted));
        let has_specific =
            |arch: &Arch| admitted.contains(&Arch { suffix: Suffix::Specific, ..*arch });
        finding.help =
            (!finding.curable).then(|| help(lacking, has_specific, "a test of the target", "#"));
    })
}

fn help(
    lacking: &[Arch],
    has_specific: impl Fn(&Arch) -> bool,
    guard: &str,
    comment: &str,
) -> String {
    match lacking.iter().find(|arch| has_specific(arch)) {
        Some(arch) => {
            let specific = Arch { suffix: Suffix::Specific, ..*arch };
            format!("if this code is built for {specific}, declare that in place of {arch}")
        }
        None => format!("guard it with {guard}, or declare it with `{comment} dslcheck: arch ...`"),
    }
}

/// Releases that cannot compile anything for an architecture, at the first kernel of each file.
fn untargetable(judge: &Judge) -> Vec<Finding> {
    let traced = judge.targeting.record.gates.traced.iter();
    let traced =
        traced.filter(|site| judge.context.is_reported(site) && judge.targeting.is_declared(site));
    let (mut findings, mut left, mut file) = (Vec::new(), EnvSet::EMPTY, None);
    let is_doubted = |site| judge.targeting.extent(site).certain.is_empty();
    for site in traced.sorted_by_cached_key(|site| (site.node.module, is_doubted(*site), site.node))
    {
        if file.replace(site.node.module) != Some(site.node.module) {
            left = &covered(&judge.targets) - &judge.targetable;
        }
        let fault = Fault::new(
            site,
            Package::DSL.module(),
            left.clone(),
            Vec::new(),
            judge.targetable.clone(),
        );
        left -= &judge.targeting.extent(site).possible;
        findings.extend(judge.report(Rule::UnsupportedArch, &fault, |finding, lacking, _| {
            let which = if finding.curable {
                "this release of the DSL cannot"
            } else {
                "no known release of the DSL can"
            };
            finding.message = format!("{which} compile for {}", listed(lacking));
        }));
    }
    findings
}

/// The project's own gate refuses an architecture here, but lets it through in other environments.
fn turned_away(judge: &Judge) -> Vec<Finding> {
    let refusals = judge.targeting.record.gates.refusals.iter();
    let mut findings = Vec::new();
    for TargetRefusal { site, accepted } in
        refusals.filter(|it| judge.context.is_reported(&it.site))
    {
        let mut fault =
            Fault::new(site, Package::DSL.module(), EnvSet::ALL, Vec::new(), accepted.clone());
        if judge.targeting.is_tried(site.node) {
            fault.unsure = Some("a caller has a handler around it".into());
        }
        findings.extend(judge.report(Rule::UnsupportedArch, &fault, |finding, lacking, _| {
            finding.message = format!("this refuses {}, which it accepts in other environments", listed(lacking));
            if site.guard.as_ref().is_some_and(|guard| names_thor(judge, site, guard.range)) {
                finding.notes.push("with CUDA 12, `Arch.sm_110` is `Arch.sm_101` in some releases, and so comes before `sm_103`".into());
                finding.help = Some("list the members that are meant, or compare with `Arch.sm_120`".into());
            }
        }));
    }
    findings
}

fn names_thor(judge: &Judge, site: &Site, test: TextRange) -> bool {
    let code = &judge.context.project.file(site.node.module).source.text[test];
    syntax::words(code)
        .filter_map(|word| word.parse::<Arch>().ok())
        .any(|it| it.names_of_thor().is_some())
}

/// A build step may compile for other GPUs than the one it runs on, so this is only a warning.
fn pinned(judge: &Judge) -> Vec<Finding> {
    let pins = judge.targeting.record.gates.pins.iter();
    let pins = pins.filter(|pin| judge.context.is_reported(&pin.site)).collect_vec();
    let mut findings = Vec::new();
    for pin in pins.iter().filter(|pin| judge.targeting.is_declared(&pin.site)) {
        let siblings = pins.iter().filter(|other| other.site.node == pin.site.node);
        let served = siblings.fold(EnvSet::EMPTY, |served, other| {
            served
                | &(judge.universe().with_targets(|gpu| other.target.runs_on(gpu))
                    & &other.site.reach)
        });
        let mut fault =
            Fault::new(&pin.site, Package::DSL.module(), !&served, Vec::new(), EnvSet::EMPTY);
        fault.unsure = Some("the result may be meant for another machine".into());
        findings.extend(judge.report(Rule::UnsupportedArch, &fault, |finding, lacking, _| {
            finding.message = format!(
                "this compiles for {}, which does not run on {}",
                pin.target,
                listed(lacking)
            );
        }));
    }
    findings
}

fn in_cuda(context: &Context, Refusal { hit, architectures, included_by }: &Refusal) -> Finding {
    let level = if hit.gate.is_some() { Level::Warning } else { Rule::UnsupportedArch.level() };
    let name = hit.name();
    let message = format!("`{name}` cannot be compiled for {}", listed(architectures));
    let mut finding =
        Finding::at_level(Rule::UnsupportedArch, level, hit.location.clone(), message);
    (finding.symbol, finding.environments) = (name.into(), context.envs.clone());
    finding.architectures.clone_from(architectures);
    finding.label = format!("{} exists only on {}", hit.instruction.name(), hit.instruction.home());
    finding.notes.extend(included_by.iter().map(|path| format!("{path} includes this file")));
    finding.notes.extend(hit.gate.iter().map(|gate| {
        format!("this is a warning because the test at {gate} could not be evaluated")
    }));
    let has_specific =
        |arch: &Arch| hit.instruction.is_on(Arch { suffix: Suffix::Specific, ..*arch });
    finding.help = Some(help(architectures, has_specific, "an `#if` on the target", "//"));
    finding
}

fn in_build(context: &Context, offer: &BadOffer) -> Finding {
    let BadOffer { list, source, hit, architectures, is_conditional } = offer;
    let doubt = match &hit.gate {
        Some(gate) => Some(format!("the test at {gate} could not be evaluated")),
        None if hit.is_schedule() => Some("no kernel may be built with that schedule".into()),
        None => is_conditional.then(|| "the source or the GPU is listed under a condition".into()),
    };
    let level = if doubt.is_some() { Level::Warning } else { Rule::UnsupportedArch.level() };
    let (instruction, lacking) = (hit.instruction.name(), listed(architectures));
    let message = format!("`{source}` uses {instruction}, but is built for {lacking}");
    let mut finding = Finding::at_level(Rule::UnsupportedArch, level, list.clone(), message);
    (finding.symbol, finding.environments) = (source.clone(), context.envs.clone());
    finding.architectures.clone_from(architectures);
    finding.label = format!("{instruction} exists only on {}", hit.instruction.home());
    let name = hit.name();
    finding.notes.push(format!("it has `{name}` at {}", hit.location));
    finding.notes.extend(doubt.map(|why| format!("this is a warning because {why}")));
    finding.help =
        Some("take those GPUs off this list, or guard the code with an `#if` on the target".into());
    finding
}
