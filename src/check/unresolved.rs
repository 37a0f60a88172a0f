//! Sorts the files that use the packages by their ranges.

use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Request;
use super::input::Input;
use super::ranges::{DeclaredRange, Ranges};
use crate::analysis::Analysis;
use crate::api::Timeline;
use crate::config::{Settings, Text};
use crate::packages::{EnvSet, Flavor, Package, Pair};
use crate::project::Project;
use crate::range::{Policy, Range, Supported, UnreadPin};

/// A scope whose range is not resolved yet.
pub(super) struct UnresolvedScope {
    pub(super) declared: Rc<DeclaredRange>,
    pub(super) policy: Policy,
    pub(super) paths: Vec<String>,
    /// It stands for the project, in which no file that was asked about uses the packages.
    is_kept: bool,
    unread: Vec<UnreadPin>,
}

impl UnresolvedScope {
    /// The declared range, with what the imports of its files add to it.
    pub(super) fn range(&self, timeline: &Timeline) -> Result<Range> {
        let mut range = self.declared.range.clone().for_code_using(timeline, &self.policy.used)?;
        range.unread.clone_from(&self.unread);
        range.check_markers()?;
        Ok(range)
    }

    pub(super) fn forced_pairs(all: &[Self], timeline: &Timeline) -> Result<Vec<Pair>> {
        let pairs = |scope: &Self| Ok(scope.range(timeline)?.forced_pairs(timeline.universe()));
        all.iter().map(pairs).flatten_ok().collect()
    }

    /// Looks in other files for the versions that the requirements of its packages lack.
    fn find_unread_pins(
        &mut self,
        ranges: &Ranges,
        project: &Project,
        timeline: &Timeline,
    ) -> Result<()> {
        let range = self.range(timeline)?;
        let is_used = |it: &Package| *it == Package::DSL || self.policy.uses(*it);
        let packages = timeline.universe().packages();
        let lacking = packages.filter(|it| is_used(it) && range.lacks_versions(*it)).collect_vec();
        if lacking.is_empty() {
            return Ok(());
        }
        let mut files = ranges.install_scripts(&self.declared);
        let own: FxHashSet<_> = self.paths.iter().collect();
        let code = project.files().map(|(_, file)| file).filter(|file| {
            file.is_user && (self.declared.label.is_none() || own.contains(&file.source.path))
        });
        files.extend(code.map(|file| file.source.clone()));
        self.unread = range.find_unread(&lacking, &files);
        Ok(())
    }
}

/// The places of the requirements, and the policy. Two folders that include one file are one.
type Identity = (Vec<(String, TextRange)>, Vec<Flavor>, bool, Option<EnvSet>);

pub(super) struct UnresolvedScopes<'a> {
    request: &'a Request,
    timeline: &'a Timeline,
    all: FxHashMap<Identity, UnresolvedScope>,
}

impl<'a> UnresolvedScopes<'a> {
    /// There is at least one. The root's comes first.
    pub(super) fn gather(
        request: &'a Request,
        input: &Input,
        ranges: &mut Ranges,
        project: &Project,
        timeline: &'a Timeline,
        analysis: &Analysis,
    ) -> Result<Vec<UnresolvedScope>> {
        let mut unresolved = Self { request, timeline, all: FxHashMap::default() };
        let at_root = ranges.at_root()?;
        if let Some(at_root) = &at_root {
            unresolved.entry(at_root.clone(), &input.settings.root)?;
        }
        let users: FxHashSet<_> =
            analysis.record.uses.iter().map(|at| at.site.node.module).collect();
        // flash-attn-4 imports quack, so code that imports the one uses the other too.
        let needs = analysis.needs(timeline).flat_map(|(package, at)| {
            let brought = timeline.universe().packages().filter(move |it| package.brings(*it));
            brought.filter(|it| *it != Package::DSL).map(|it| (at.site.node.module, it))
        });
        let needs = needs.into_group_map();

        for (id, file) in project.files() {
            let is_judged =
                file.is_reported && (users.contains(&id) || !file.narrowings.is_empty());
            // Another file's import brings a package into the range, as it would in a full run.
            if !is_judged && !needs.contains_key(&id) {
                continue;
            }
            let settings = input.settings.of(&file.path);
            match ranges.of(file).and_then(|declared| unresolved.entry(declared, settings)) {
                Ok(scope) => {
                    let used = needs.get(&id).into_iter().flatten().chain(&scope.policy.used);
                    scope.policy.used = used.copied().sorted().dedup().collect();
                    scope.paths.extend(is_judged.then(|| file.source.path.clone()));
                }
                Err(error) if is_judged => return Err(error),
                Err(_) => {}
            }
        }

        if unresolved.all.values().all(|scope| scope.paths.is_empty()) {
            let declared = at_root.unwrap_or_else(|| ranges.fallback());
            unresolved.entry(declared, &input.settings.root)?.is_kept = true;
        }
        ranges.refuse_unknown_choices()?;
        let used =
            unresolved.all.into_values().filter(|scope| scope.is_kept || !scope.paths.is_empty());
        let mut used = used
            .sorted_by_key(|it| (it.declared.label.clone(), it.paths.first().cloned()))
            .collect_vec();
        if ranges.are_from_files() {
            used.iter_mut()
                .try_for_each(|scope| scope.find_unread_pins(ranges, project, timeline))?;
        }
        Ok(used)
    }

    fn entry(
        &mut self,
        declared: Rc<DeclaredRange>,
        settings: &Settings,
    ) -> Result<&mut UnresolvedScope> {
        let policy = self.policy(settings, &declared.range)?;
        let places = declared.range.requirements.iter().map(|line| &line.location);
        let places = places.map(|at| (at.source.path.clone(), at.range)).collect();
        let supported = policy.supported.as_ref().map(|supported| supported.envs.clone());
        let identity = (places, policy.flavors.clone(), policy.prereleases, supported);
        Ok(self.all.entry(identity).or_insert(UnresolvedScope {
            declared,
            policy,
            paths: Vec::new(),
            is_kept: false,
            unread: Vec::new(),
        }))
    }

    fn policy(&self, settings: &Settings, range: &Range) -> Result<Policy> {
        let configured = settings.flavors.iter().map(Text::parse).try_collect()?;
        let installed = range.installed.clone().unwrap_or_default();
        let choices = [self.request.flavors.clone(), installed, configured, Flavor::ALL.into()];
        let flavors = choices.into_iter().find(|flavors| !flavors.is_empty());
        let supported = settings.supported.as_ref().map(|(alternatives, location)| {
            Supported::new(self.timeline.universe(), alternatives, location)
        });
        // What is installed is what will run, whether or not the project stands behind it.
        let applies = range.installed.is_none() && !self.request.includes_unsupported;
        Ok(Policy {
            supported: supported.transpose()?.filter(|_| applies),
            flavors: flavors.into_iter().flatten().sorted().dedup().collect(),
            prereleases: self.request.prereleases || settings.prereleases || range.prereleases,
            used: Vec::new(),
            is_installed: range.installed.is_some(),
        })
    }
}
