//! One form of a source file's device code, and the GPUs that can load it.

use super::{Arch, Cuda, Doubt, Machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Image {
    Cubin(Arch),
    /// With the oldest release whose driver compiles it.
    Ptx(Arch, Cuda),
    /// Input for a link-time optimiser, which no driver loads by itself.
    Lto(Arch),
    /// An entry of this kind in a fatbin, which we cannot interpret.
    Unknown(u16),
}

/// How an image serves a GPU, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Cubin,
    Ptx(Cuda),
    Uncertain(Doubt),
    /// PTX that a driver of this release could compile, which the machine's cannot.
    PtxTooNew(Cuda),
    None,
}

impl Fit {
    pub(super) fn is_gap(self) -> bool {
        matches!(self, Self::PtxTooNew(_) | Self::None)
    }

    /// The driver takes the best image that it can use.
    pub(super) fn of(images: &[Image], machine: Machine) -> Self {
        images.iter().map(|image| image.fit(machine)).min().unwrap_or(Self::None)
    }
}

impl Image {
    fn fit(self, Machine { gpu, driver }: Machine) -> Fit {
        match self {
            Self::Cubin(arch) if arch.runs_on(gpu) => {
                let is_other = arch.capability() != gpu.capability();
                // A Jetson refuses the cubins of other GPUs. PyTorch allows them from CUDA 13.2.
                if is_other && gpu.is_tegra() && driver.is_none_or(|it| it.cuda < Cuda(13, 2)) {
                    Fit::None
                } else if is_other && (arch.is_tegra() || gpu.is_tegra()) {
                    Fit::Uncertain(Doubt::Tegra)
                } else if arch.number < gpu.number && !is_other {
                    Fit::Uncertain(Doubt::Renamed)
                } else {
                    Fit::Cubin
                }
            }
            Self::Ptx(arch, needs) if arch.compiles_for(gpu) => {
                match driver.map_or(Some(true), |driver| driver.supports(needs)) {
                    Some(true) => Fit::Ptx(needs),
                    Some(false) => Fit::PtxTooNew(needs),
                    None => Fit::Uncertain(Doubt::Driver(needs)),
                }
            }
            Self::Unknown(kind) => Fit::Uncertain(Doubt::Entry(kind)),
            Self::Cubin(_) | Self::Ptx(..) | Self::Lto(_) => Fit::None,
        }
    }

    /// As nvcc's `-gencode` option spells it.
    pub(crate) fn name(self) -> String {
        let spelled = |prefix: &str, arch: Arch| arch.to_string().replacen("sm", prefix, 1);
        match self {
            Self::Cubin(arch) => arch.to_string(),
            Self::Ptx(arch, _) => spelled("compute", arch),
            Self::Lto(arch) => spelled("lto", arch),
            Self::Unknown(kind) => format!("kind {kind:#x}"),
        }
    }
}
