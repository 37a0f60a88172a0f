//! Why a binary has no image for a GPU, and what to change.

use itertools::Itertools;

use super::wording::listed;
use crate::gpu::binary::DeviceCode;
use crate::gpu::{Arch, Cuda, Gap, Gpu, Image, Suffix};

/// Why an image that looks as if it should do does not.
pub(super) fn near_miss(code: &DeviceCode, gap: &Gap, gpus: &[&Gpu]) -> Option<String> {
    let images = code.judged().iter().flat_map(|fatbins| &fatbins.images);
    let mut pairs = images.cartesian_product(gpus).filter(|_| gap.lacking == gap.total);
    pairs.find_map(|(image, Gpu { arch: gpu, .. })| match *image {
        Image::Cubin(built) if built.runs_on(*gpu) && gpu.is_tegra() => {
            Some(format!("a Jetson board needs a cubin of its own: {built} does not serve {gpu}"))
        }
        Image::Cubin(built) if built.family() != gpu.family() || built.runs_on(*gpu) => None,
        Image::Cubin(built) if built.number > gpu.number => Some(format!(
            "a cubin runs on the later GPUs of its family, never the earlier: {built} does not \
             serve {gpu}"
        )),
        Image::Cubin(built) => {
            let family = Arch { suffix: Suffix::Family, ..built };
            Some(format!("{built} runs on no other GPU; {family} would also serve {gpu}"))
        }
        Image::Lto(built) if built.compiles_for(*gpu) => {
            Some("no driver loads LTO IR: it must first be linked, with `nvcc -dlink -dlto`".into())
        }
        _ => None,
    })
}

/// Why the toolkit that built the code could not have served these GPUs.
pub(super) fn toolkit(gap: &Gap, gpus: &[&Gpu]) -> Option<String> {
    let unbuildable = gpus.iter().copied().filter(|gpu| !can_build(gap, gpu.arch)).collect_vec();
    let toolkit = gap.toolkit.filter(|_| gap.cured_by.is_none() && !unbuildable.is_empty())?;
    let age = if needed_toolkit(gap, gpus).is_some() {
        "which is too old to"
    } else {
        "which can no longer"
    };
    Some(format!("it was built with CUDA {toolkit}, {age} target {}", listed(&unbuildable)))
}

fn can_build(gap: &Gap, gpu: Arch) -> bool {
    gap.toolkit.is_none_or(|toolkit| {
        Cuda::first_to_cover(gpu).is_none_or(|first| first <= toolkit)
            && Cuda::major_without(gpu).is_none_or(|major| toolkit.0 < major)
    })
}

/// The release to move up to, if the one that was used is too old.
fn needed_toolkit(gap: &Gap, gpus: &[&Gpu]) -> Option<Cuda> {
    let needed = gpus.iter().filter_map(|gpu| Cuda::first_to_cover(gpu.arch)).max();
    needed.filter(|needed| gap.toolkit.is_some_and(|toolkit| toolkit < *needed))
}

fn newer_driver(gap: &Gap) -> String {
    gap.cured_by.map(|needs| format!("use {} or later, or ", needs.driver())).unwrap_or_default()
}

pub(super) fn reinstall(gap: &Gap, gpus: &[&Gpu]) -> String {
    format!("{}install a build that has a cubin for {}", newer_driver(gap), listed(gpus))
}

pub(super) fn rebuild(gap: &Gap, gpus: &[&Gpu]) -> String {
    let newer = needed_toolkit(gap, gpus);
    let older = gpus.iter().filter(|gpu| !can_build(gap, gpu.arch));
    let older = older.filter_map(|gpu| Cuda::major_without(gpu.arch)).min();
    let rebuild = match (older, newer) {
        (Some(major), _) => format!("build with CUDA {} and ", major - 1),
        (None, Some(needed)) => format!("build with CUDA {needed} or later and "),
        (None, None) => String::new(),
    };
    let targets = targets(gpus, newer.or(gap.toolkit));
    let list = targets.iter().map(|number| format!("{}.{}", number / 10, number % 10)).join(";");
    let flag = match targets[..] {
        [number] => format!(" (for nvcc, `-gencode arch=compute_{number},code=sm_{number}`)"),
        _ => " (for nvcc, a `-gencode` for each)".into(),
    };
    format!("{}{rebuild}add {list} to TORCH_CUDA_ARCH_LIST{flag}", newer_driver(gap))
}

pub(super) fn allow(file: Option<&str>) -> String {
    let glob = file.map_or("GLOB".into(), |file| format!("'{}'", pattern(file)));
    format!("if it is meant for other GPUs, pass `--allow {glob}`")
}

/// The fewest targets that serve these GPUs, among those that the toolkit has.
fn targets(gpus: &[&Gpu], toolkit: Option<Cuda>) -> Vec<u32> {
    let is_too_new = |gpu| Cuda::first_for(gpu).zip(toolkit).is_some_and(|(first, it)| it < first);
    let mut targets: Vec<Arch> = Vec::new();
    for gpu in gpus.iter().map(|gpu| gpu.arch) {
        if gpu.is_tegra() || !targets.iter().any(|target| target.runs_on(gpu) && !target.is_tegra())
        {
            targets.push(if is_too_new(gpu) { gpu.oldest_of_family() } else { gpu });
        }
    }
    targets.iter().map(|target| target.number).collect()
}

/// A glob that holds for the module's builds for every Python and platform, and is safe to paste.
fn pattern(file: &str) -> String {
    let stem = file.split('.').next().unwrap_or(file);
    let plain =
        stem.replace(|letter: char| !letter.is_alphanumeric() && !"_-+".contains(letter), "?");
    if stem == file { plain } else { format!("{plain}.*") }
}
