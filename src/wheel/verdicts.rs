//! From each module's coverage to its subject's. A union of the modules' images would hide gaps.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::scan::{Module, Scanned};
use super::{Criteria, Kind, Verdict};
use crate::gpu::Coverage;

/// How one subject stands on one GPU.
pub(super) struct Standing {
    pub(super) verdict: Verdict,
    /// For each module, why a gap in it does not count.
    pub(super) excuses: Vec<Option<Excuse>>,
    /// How many other subjects do better, if at least half of them all do.
    pub(super) outdone_by: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excuse {
    Allowed,
    /// Nothing in it is ever launched.
    NoKernels,
    /// Its twin for another CUDA version has an image, and a package loads just one of them.
    OtherVariant,
    /// NVIDIA's libraries have fatbins for single architectures, and choose among them.
    Dispatches,
}

/// For each subject, for each GPU.
pub(super) fn of_subjects(subjects: &[Scanned], criteria: &Criteria) -> Vec<Vec<Standing>> {
    let gpus = 0..criteria.machines.len();
    let of_subject = |subject| gpus.clone().map(|gpu| standing(subject, gpu)).collect_vec();
    let mut all = subjects.iter().map(of_subject).collect_vec();
    if subjects.iter().all(|subject| subject.kind != Kind::Distribution) {
        for gpu in gpus {
            let verdicts = all.iter().map(|standings| standings[gpu].verdict).counts();
            for standing in all.iter_mut().map(|standings| &mut standings[gpu]) {
                let is_better =
                    |verdict: &Verdict| *verdict < standing.verdict && *verdict != Verdict::Unknown;
                let better =
                    verdicts.iter().filter(|(it, _)| is_better(it)).map(|(_, count)| count).sum();
                let is_odd = standing.verdict >= Verdict::Partial && better * 2 >= subjects.len();
                standing.outdone_by = is_odd.then_some(better);
            }
        }
    }
    all
}

fn standing(subject: &Scanned, gpu: usize) -> Standing {
    let modules = &subject.modules;
    let launches = |module: &Module| module.code.may_launch();
    let any_launches = modules.iter().any(launches);
    let is_idle = |module: &Module| any_launches && !launches(module);
    let serving = modules.iter().filter(|module| !is_idle(module) && serves(&module.coverage[gpu]));
    let variants: HashSet<_> = serving.clone().filter_map(without_cuda_version).collect();
    let excuse = |module: &Module| match &module.coverage[gpu] {
        _ if is_idle(module) => Some(Excuse::NoKernels),
        Coverage::Cubin | Coverage::Ptx { .. } => None,
        _ if module.is_allowed => Some(Excuse::Allowed),
        gap if serves(gap) => is_from_nvidia(module).then_some(Excuse::Dispatches),
        _ => without_cuda_version(module)
            .filter(|it| variants.contains(it))
            .map(|_| Excuse::OtherVariant),
    };
    let excuses = modules.iter().map(excuse).collect_vec();

    let counted = modules.iter().zip(&excuses).map(|(module, excuse)| match excuse {
        None => Verdict::of(&module.coverage[gpu]).min(Verdict::Partial),
        Some(Excuse::Dispatches) => Verdict::of(&module.coverage[gpu]),
        Some(_) => Verdict::Cubin,
    });
    let is_served = serving.into_iter().any(|module| !module.is_vendored);
    let verdict = match (is_served, subject.unreadable.is_empty() && subject.nested.is_empty()) {
        (true, true) => counted.max().unwrap_or(Verdict::Missing),
        (true, false) => counted.fold(Verdict::Unknown, Verdict::max),
        (false, true) => Verdict::Missing,
        (false, false) => Verdict::Unknown,
    };
    Standing { verdict, excuses, outdone_by: None }
}

/// Whether any kernel of a module loads, or may.
pub(super) fn serves(coverage: &Coverage) -> bool {
    match coverage {
        Coverage::Missing(_) => false,
        Coverage::Partial(gap) => gap.lacking < gap.total,
        Coverage::Cubin | Coverage::Ptx { .. } | Coverage::Unknown(_) => true,
    }
}

fn is_from_nvidia(module: &Module) -> bool {
    const LIBRARIES: &str = "cublas cudnn cufft curand cusolver cusparse cutensor cudss cupti nccl \
                             npp nvjpeg nvshmem nvcomp nvinfer nvperf checkpoint";
    let name = module.file_name();
    let is_library = name.starts_with("lib") || name.to_lowercase().contains(".dll");
    is_library && LIBRARIES.split(' ').any(|it| name.trim_start_matches("lib").starts_with(it))
}

/// Whether they are builds of one library for different releases of CUDA.
pub(super) fn are_twins(one: &Module, other: &Module) -> bool {
    without_cuda_version(one).is_some_and(|name| Some(name) == without_cuda_version(other))
}

/// `libbitsandbytes_cuda126.so` gives what `libbitsandbytes_cuda118.so` gives.
fn without_cuda_version(module: &Module) -> Option<String> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([_/-]cu(?:da)?_?)1\d{1,2}([_./-])").expect("the pattern is valid")
    });
    VERSION.is_match(&module.path).then(|| VERSION.replace_all(&module.path, "$1$2").into_owned())
}
