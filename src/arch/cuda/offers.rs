//! Finds the builds that offer a CUDA source to a GPU which lacks its instructions.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Hit;
use super::headers::Files;
use super::unit::Unit;
use crate::arch::builds;
use crate::gpu::Arch;
use crate::project::Project;
use crate::source::Location;

/// One list of GPUs, with the first instruction that some of them lack.
pub(crate) struct BadOffer {
    pub(crate) list: Location,
    /// The source's name, as the build has it.
    pub(crate) source: String,
    pub(crate) hit: Arc<Hit>,
    pub(crate) architectures: Vec<Arch>,
    /// The source or the GPU is added under a condition, so the two may never meet.
    pub(crate) is_conditional: bool,
}

pub(super) fn judge(project: &Project, files: &mut Files) -> Vec<BadOffer> {
    let (mut first_hits, mut found) = (FxHashMap::default(), Vec::<BadOffer>::new());
    let mut positions = FxHashMap::default();
    for build in builds::find(project) {
        let builder = &project.file(build.module).path;
        for (source, target) in build.sources.iter().cartesian_product(&build.targets) {
            // A file that says what it is for is judged by that.
            let file = files.named_by(builder, &source.item);
            let Some(file) = file.filter(|file| file.architectures.is_none()) else { continue };
            let first_hit =
                first_hits.entry((file.path.clone(), target.item)).or_insert_with(|| {
                    let hits = Unit::scan(files, &file, target.item).into_iter();
                    hits.min_by_key(|hit| hit.gate.is_some() || hit.is_schedule()).map(Arc::new)
                });
            let Some(hit) = first_hit.clone() else { continue };
            let is_conditional = source.is_conditional || target.is_conditional;
            let is_doubted = is_conditional || hit.gate.is_some() || hit.is_schedule();
            let key = (build.module, target.location.range, hit.instruction, is_doubted);
            let position = *positions.entry(key).or_insert_with(|| {
                let (list, source) = (target.location.clone(), source.item.clone());
                found.push(BadOffer {
                    list,
                    source,
                    hit,
                    architectures: Vec::new(),
                    is_conditional,
                });
                found.len() - 1
            });
            let architectures = &mut found[position].architectures;
            if let Err(at) = architectures.binary_search(&target.item) {
                architectures.insert(at, target.item);
            }
        }
    }
    found
}
