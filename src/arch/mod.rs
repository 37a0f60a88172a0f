//! The architectures that a project declares, and what can be judged of them without the DSL.

mod builds;
pub(crate) mod cuda;
pub(crate) mod names;

use itertools::Itertools;
use ruff_text_size::{TextRange, TextSize};

use crate::gpu::Arch;
use crate::packages::{EnvSet, Universe};
use crate::project::{ModuleId, Project};
use crate::snapshots::Admission;

/// Every architecture that some Python code is declared for.
pub(crate) fn declared(project: &Project) -> Vec<Arch> {
    let lists = project.files().flat_map(|(_, file)| {
        file.targeted.iter().map(|comment| &comment.architectures).chain([&file.architectures])
    });
    lists.flatten().copied().sorted().dedup().collect()
}

/// Where a limit holds and admits the architecture. A release that knows Thor by only one of its
/// names compiles for it under either.
pub(crate) fn admitting(universe: &Universe, limits: &[(EnvSet, Admission)]) -> EnvSet {
    let admits = |(envs, limit): &(EnvSet, Admission)| {
        let is_listed = |arch: Arch| {
            arch.names_of_thor().unwrap_or([arch; 2]).iter().any(|it| limit.targets.contains(it))
        };
        universe.with_targets(is_listed) & envs
    };
    limits.iter().map(admits).fold(EnvSet::EMPTY, |all, one| all | &one)
}

/// What some code is compiled for.
pub(crate) struct Declaration {
    pub(crate) envs: EnvSet,
    /// It was made for this code, rather than for the whole project.
    pub(crate) is_specific: bool,
}

/// For each module, the regions that have a declaration. `None` is the whole file.
pub(crate) struct Declarations(Vec<Vec<(Option<TextRange>, Declaration)>>);

impl Declarations {
    /// The universe spans the declared architectures.
    pub(crate) fn new(project: &Project, universe: &Universe) -> Self {
        let declare = |listed: &[Arch], is_specific| Declaration {
            envs: universe.with_targets(|arch| listed.contains(&arch)),
            is_specific,
        };
        let regions = |id: ModuleId| {
            let Some(file) = &project[id].file else { return Vec::new() };
            let comments = file.targeted.iter().rev().sorted_by_key(|one| one.region.len());
            let comments =
                comments.map(|one| (Some(one.region), declare(&one.architectures, true)));
            let whole = (!file.architectures.is_empty())
                .then(|| (None, declare(&file.architectures, file.has_own_architectures)));
            comments.chain(whole).collect()
        };
        Self(project.ids().map(regions).collect())
    }

    /// The innermost declaration around a place.
    pub(crate) fn at(&self, module: ModuleId, place: TextSize) -> Option<&Declaration> {
        let mut regions = self.0[module.index()].iter();
        let found = regions.find(|(region, _)| region.is_none_or(|region| region.contains(place)));
        found.map(|(_, declaration)| declaration)
    }
}
