//! Runs the analysis over a package's source, and turns its uses of the others into stored steps.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, Definition, Node, Seeds, Site, Use, UseKind, analyse_from};
use crate::api::{Link, SymbolId, Timeline};
use crate::closure::closure;
use crate::packages::{EnvSet, Package};
use crate::project::{File, ModuleId, Project};
use crate::snapshots::witnessed::CompileOption;
use crate::snapshots::{Action, Condition, Step, body_key};
use crate::source::Location;
use crate::syntax::{Nodes, script_block};

pub(super) struct Consumer<'a> {
    timeline: &'a Timeline,
    package: Package,
    site: PathBuf,
    project: Project,
    analysis: Analysis,
}

impl<'a> Consumer<'a> {
    /// Reads one module of a package from the folder that holds it, and runs the wanted files.
    pub(super) fn read(
        timeline: &'a Timeline,
        site: &Path,
        module: &str,
        is_wanted: impl Fn(&File) -> bool,
    ) -> Result<Self> {
        let folder = site.join(module.replace('.', "/"));
        let path =
            Some(folder.with_extension("py")).filter(|file| file.is_file()).unwrap_or(folder);
        let (Some(package), true) = (Package::from_path(module), path.exists()) else {
            bail!("the wheel has no package named `{module}`");
        };
        let project = Project::load_installed(site, &path)?;
        let wanted = project.files().filter(|(_, file)| is_wanted(file)).map(|(id, _)| id);
        let analysis =
            analyse_from(&project, timeline, &Seeds::whole(wanted.collect()), &EnvSet::ALL);
        Ok(Self { timeline, package, site: site.into(), project, analysis })
    }

    /// Whether the package itself is expected to import in some of `envs`, and how many modules do.
    pub(super) fn importable_modules(&self, envs: &EnvSet) -> (bool, usize) {
        let importable = |module: &ModuleId| {
            self.analysis.import_failures.get(module).is_none_or(|failing| !envs.is_subset(failing))
        };
        let modules =
            self.project.files().map(|(module, _)| module).filter(importable).collect_vec();
        (modules.iter().any(|module| self.project.is_top_package(*module)), modules.len())
    }

    /// The uses of the option's package on the lines that were seen to run, as that option's steps.
    pub(super) fn option_steps(
        &self,
        option: &CompileOption,
        has_run: impl Fn(&Path, usize) -> bool,
    ) -> String {
        let steps = self.analysis.record.uses.iter().filter_map(|one| {
            let file = self.project.file(one.site.node.module);
            let line = Location::new(&file.source, one.site.range).line();
            if self.timeline.entry(one.symbol).name() != option.package
                || !has_run(&file.path, line)
            {
                return None;
            }
            let step = self.step(&one.site, self.action(one)?, None, &[])?;
            // It ran, so only a test of the package's release can keep it from running again.
            let reach = self.timeline.universe().ignoring_presence(&one.site.reach);
            let maybe = !reach.further().is_empty() || reach.intersects(&one.site.doubt.envs);
            Some(Step { maybe, ..step })
        });
        lines(&option.key(), &steps.collect_vec()).sorted().dedup().collect()
    }

    fn action(&self, at: &Use) -> Option<Action> {
        let route = || self.timeline.route(at.symbol).into();
        Some(match &at.kind {
            UseKind::Import => Action::Imports(route()),
            UseKind::Read => Action::Reads(route()),
            UseKind::Call(call) => Action::Calls(route(), call.shape.clone()),
            UseKind::Option(option) => Action::Runs(option.key().into()),
            _ => return None,
        })
    }

    /// Lines of a key, a tab and a step.
    pub(super) fn steps(&self) -> String {
        let record = &self.analysis.record;
        let definitions: FxHashMap<Node, &Definition> =
            record.definitions.iter().map(|one| (one.node, one)).collect();
        let key = |node: Node| self.key(node, &definitions);
        let is_probe = |one: &&Use| {
            matches!(one.kind, UseKind::Probe)
                || matches!(one.kind, UseKind::Import | UseKind::Read) && one.site.caught.is_any()
        };
        let probed = record
            .uses
            .iter()
            .filter(is_probe)
            .map(|one| (self.timeline.route(one.symbol), one.symbol));
        let probed =
            probed.sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, symbol)| symbol).dedup().collect_vec();

        let mut steps = Vec::new();
        for one in &record.uses {
            let Some(action) = self.action(one) else { continue };
            if !self.is_patched(one) {
                steps.extend(
                    self.step(&one.site, action, Some(one.symbol), &probed)
                        .map(|step| (one.site.node, step)),
                );
            }
        }
        let ways = self.ways(&definitions);
        let callers = ways.iter().map(|(site, target, _)| (*target, site.node)).into_group_map();
        let users = steps.iter().map(|(node, _)| *node).collect::<BTreeSet<_>>();
        let busy = closure(users, |node| callers.get(&node).into_iter().flatten().copied());
        for (site, target, runs) in ways.into_iter().filter(|(_, target, _)| busy.contains(target))
        {
            let step = self.step(site, Action::Runs(key(target).into()), None, &probed);
            steps.extend(step.map(|step| (site.node, Step { maybe: step.maybe || !runs, ..step })));
        }

        let bodies = steps.into_iter().into_group_map();
        bodies.iter().flat_map(|(node, steps)| lines(&key(*node), steps)).sorted().dedup().collect()
    }

    /// The places from which one body leads to another, and whether that one is certain to run.
    fn ways(&self, definitions: &FxHashMap<Node, &'_ Definition>) -> Vec<(&Site, Node, bool)> {
        let record = &self.analysis.record;
        let is_class = |node: Node| definitions.get(&node).is_some_and(|one| one.is_class);
        // A module that only mentions a function does not run it.
        let edges = record.edges.iter().filter(|edge| edge.runs || edge.site.node.start.is_some());
        let edges =
            edges.map(|edge| (&edge.site, edge.target, edge.runs && !is_class(edge.target)));
        // The compiler, or torch's autograd, calls the methods of a class that it is handed.
        let methods = record.definitions.iter().filter(|one| is_class(one.site.node));
        let ways = edges.chain(methods.map(|one| (&one.site, one.node, false)));
        // For a base package, a method counts only where it is seen to be called.
        let ways = ways.filter(|(site, target, _)| {
            site.node != *target
                && !(self.package.is_base() && (is_class(site.node) || is_class(*target)))
        });
        ways.collect()
    }

    /// Whether a site of a top level is in a lambda or under `if __name__ == "__main__":`. The
    /// analysis takes both for a part of the code around them, but an import runs neither.
    fn is_skipped_by_import(&self, site: &Site) -> bool {
        let body = self.project.file(site.node.module).body();
        let expressions = Nodes::of(body).expressions;
        let lambdas = expressions.iter().filter(|part| part.is_lambda_expr()).map(Ranged::range);
        let scripted = body.iter().filter_map(script_block).flatten().map(Ranged::range);
        lambdas.chain(scripted).any(|range| range.contains_range(site.range))
    }

    /// A package's own monkeypatches repair it.
    fn is_patched(&self, at: &Use) -> bool {
        let name = self.timeline[at.symbol].name();
        let is_added = self.timeline[at.symbol].is_member
            && self.analysis.record.added_members.iter().any(|(_, added)| added == name);
        is_added
            || self.analysis.record.uses.iter().any(|one| {
                matches!(one.kind, UseKind::Patch) && self.timeline[one.symbol].name() == name
            })
    }

    fn step(
        &self,
        site: &Site,
        action: Action,
        symbol: Option<SymbolId>,
        probed: &[SymbolId],
    ) -> Option<Step> {
        if site.node.start.is_none()
            && !site.conditional.is_empty()
            && self.is_skipped_by_import(site)
        {
            return None;
        }
        // Steps are judged with the packages installed, so a test of that is no condition.
        let mut site = site.clone();
        site.reach = self.timeline.universe().ignoring_presence(&site.reach);
        // A guard that has always passed so far must still protect the use in a later release.
        let ancestors = symbol.into_iter().flat_map(|symbol| self.timeline.ancestry(symbol));
        let is_guarding = |id: &SymbolId| {
            let is_imported_root = !matches!(
                self.timeline[*id].parent,
                Some((_, Link::Attribute(_) | Link::Submodule(_)))
            );
            !is_imported_root
                && !site.caught.is_any()
                && probed.contains(id)
                && !site.reach.intersects(&self.timeline.lacking(*id))
        };
        let has = |id: SymbolId| Condition::Has(self.timeline.route(id).into());
        let mut conditions = ancestors.filter(is_guarding).take(1).map(has).collect_vec();

        let universe = self.timeline.universe();
        let expected = conditions
            .iter()
            .fold(EnvSet::ALL, |envs, condition| envs & &self.timeline.holds(condition));
        let reach = universe.same_builds(Package::DSL, &site.reach).non_empty()?;
        let fitting = |reach: &EnvSet| {
            let lacks = |id: SymbolId| Condition::Lacks(self.timeline.route(id).into());
            let mut candidates = probed.iter().flat_map(|id| [has(*id), lacks(*id)]);
            candidates.find(|condition| self.timeline.holds(condition) & &expected == *reach)
        };
        let mut maybe = site.reach.intersects(&(&site.conditional | &site.doubt.envs));
        if site.reach != expected {
            match fitting(&site.reach) {
                Some(condition) => conditions.push(condition),
                None if reach == expected => maybe = true,
                None => {
                    // Only a test of the DSL's version can be stored as a span.
                    maybe |= site.reach != reach;
                    let on = || Condition::On(universe.dsl_spans(&reach).into());
                    conditions.push(fitting(&reach).unwrap_or_else(on));
                }
            }
        }
        Some(Step { action, conditions, caught: site.caught, maybe })
    }

    /// `module:qualified.name`, as the introspector names the same thing.
    fn key(&self, node: Node, definitions: &FxHashMap<Node, &Definition>) -> String {
        let Some(definition) = definitions.get(&node) else {
            let path = self.project.path(node.module);
            let names = path.strip_prefix(&self.site).unwrap_or(&path).iter();
            return names.map(|name| name.to_string_lossy()).join(".");
        };
        let separator = match definitions.get(&definition.site.node) {
            None => ":",
            Some(container) if container.is_class => ".",
            Some(_) => ".<locals>.",
        };
        format!("{}{separator}{}", self.key(definition.site.node, definitions), definition.name)
    }
}

/// The lines for the steps of one body, less those that another step implies.
fn lines<'s>(key: &str, steps: &'s [Step]) -> impl Iterator<Item = String> + use<'s> {
    let key = body_key(key);
    let needed = steps.iter().filter(|step| !steps.iter().any(|other| other.implies(step)));
    needed.map(move |step| format!("{key}\t{step}\n"))
}
