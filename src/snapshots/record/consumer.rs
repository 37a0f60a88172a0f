//! Runs the analysis over quack's source, and turns its uses of the DSL into stored steps.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, Definition, Node, Site, Use, UseKind, analyse_everything};
use crate::api::{Link, SymbolId, Timeline};
use crate::packages::{Build, EnvSet, Package};
use crate::project::{ModuleId, Project};
use crate::snapshots::{Action, Condition, Step, body_key};

pub(super) struct Consumer<'a> {
    timeline: &'a Timeline,
    project: Project,
    analysis: Analysis,
}

impl<'a> Consumer<'a> {
    pub(super) fn read(timeline: &'a Timeline, package: &Path) -> Result<Self> {
        let project = Project::load_installed(package)?;
        let analysis = analyse_everything(&project, timeline);
        if analysis.imports(timeline, Package::Quack).next().is_some() {
            bail!("the wheel has no package named `{}`", Package::Quack.module());
        }
        Ok(Self { timeline, project, analysis })
    }

    /// Whether the package itself is expected to import on a DSL build, and how many modules do.
    pub(super) fn importable_modules(&self, build: &Build) -> (bool, usize) {
        let envs = self.timeline.universe().with_builds(Package::Dsl, |known| known == build);
        let importable = |module: &ModuleId| {
            self.analysis.import_failures.get(module).is_none_or(|failing| !envs.is_subset(failing))
        };
        let modules =
            self.project.files().map(|(module, _)| module).filter(importable).collect_vec();
        (modules.iter().any(|module| self.project.is_top_package(*module)), modules.len())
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
            let route = self.timeline.route(one.symbol).into();
            let action = match &one.kind {
                UseKind::Import => Action::Imports(route),
                UseKind::Read => Action::Reads(route),
                UseKind::Call(call) => Action::Calls(route, call.shape.clone()),
                _ => continue,
            };
            if !self.is_patched(one) {
                steps.extend(
                    self.step(&one.site, action, Some(one.symbol), &probed)
                        .map(|step| (one.site.node, step)),
                );
            }
        }
        let mut busy: BTreeSet<Node> = steps.iter().map(|(node, _)| *node).collect();
        let is_class = |node: &Node| definitions.get(node).is_some_and(|one| one.is_class);
        // A module that only mentions a function does not run it.
        let edges = record.edges.iter().filter(|edge| {
            (edge.runs || edge.site.node.start.is_some()) && !is_class(&edge.target)
        });
        let edges = edges
            .filter(|edge| edge.site.node != edge.target && !is_class(&edge.site.node))
            .collect_vec();
        while let Some(grown) = Some(
            edges
                .iter()
                .filter(|edge| busy.contains(&edge.target) && !busy.contains(&edge.site.node))
                .map(|edge| edge.site.node)
                .collect_vec(),
        )
        .filter(|grown| !grown.is_empty())
        {
            busy.extend(grown);
        }
        for edge in edges.iter().filter(|edge| busy.contains(&edge.target)) {
            let step = self.step(&edge.site, Action::Runs(key(edge.target).into()), None, &probed);
            steps.extend(
                step.map(|step| (edge.site.node, Step { maybe: step.maybe || !edge.runs, ..step })),
            );
        }

        let bodies = steps.into_iter().into_group_map();
        let lines = bodies.iter().flat_map(|(node, steps)| {
            let needed = steps.iter().filter(|step| !steps.iter().any(|other| other.implies(step)));
            let key = body_key(&key(*node));
            needed.map(move |step| format!("{key}\t{step}\n"))
        });
        lines.sorted().dedup().collect()
    }

    /// quack's own monkeypatches repair quack.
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
        let reach = universe.same_builds(Package::Dsl, &site.reach).non_empty()?;
        if reach != expected {
            let candidates = probed
                .iter()
                .flat_map(|id| [has(*id), Condition::Lacks(self.timeline.route(*id).into())]);
            let fitting = candidates
                .into_iter()
                .find(|condition| self.timeline.holds(condition) & &expected == reach);
            conditions
                .push(fitting.unwrap_or_else(|| Condition::On(universe.dsl_spans(&reach).into())));
        }
        let maybe = site.reach.intersects(&(&site.conditional | &site.doubt.envs));
        Some(Step { action, conditions, caught: site.caught, maybe })
    }

    /// `module:qualified.name`, as the introspector names the same thing.
    fn key(&self, node: Node, definitions: &FxHashMap<Node, &Definition>) -> String {
        let Some(definition) = definitions.get(&node) else {
            let path = self
                .project
                .ancestry(node.module)
                .take_while_inclusive(|module| !self.project.is_top_package(*module));
            return path
                .collect_vec()
                .into_iter()
                .rev()
                .map(|module| &self.project[module].name)
                .join(".");
        };
        let separator = match definitions.get(&definition.site.node) {
            None => ":",
            Some(container) if container.is_class => ".",
            Some(_) => ".<locals>.",
        };
        format!("{}{separator}{}", self.key(definition.site.node, definitions), definition.name)
    }
}
