//! The two families of tensor-core instructions that later GPUs dropped, and CUTLASS's names for them.

use crate::gpu::{Arch, Suffix};
use crate::snapshots::instructions::{matches, mnemonics};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Instruction {
    Tcgen05,
    Wgmma,
}

const TCGEN05_ATOMS: [&str; 15] = [
    "Allocator1Sm",
    "Allocator2Sm",
    "KernelTmaWarpSpecialized1Sm*Sm10*",
    "KernelTmaWarpSpecialized2Sm*Sm10*",
    "SM100_MMA_*",
    "SM100_TMEM_LOAD*",
    "SM100_TMEM_STORE*",
    "SM100_UTCCP_*",
    "SM103_MXF4*",
    "SM107_MMA_*",
    "fence_view_async_tmem_*",
    "sm100_make_*tiled_mma",
    "umma_arrive",
    "umma_arrive_2x1SM",
    "umma_arrive_multicast*",
];
const WGMMA_ATOMS: [&str; 8] = [
    "GMMA_64x*",
    "MMA_64x*",
    "SM90_64x*",
    "rs_op_selector*",
    "ss_op_selector*",
    "warpgroup_arrive",
    "warpgroup_commit_batch",
    "warpgroup_wait",
];

impl Instruction {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Tcgen05 { "tcgen05" } else { "wgmma" }
    }

    /// The targets that have it, in words.
    pub(crate) fn home(self) -> &'static str {
        if self == Self::Tcgen05 { "the `a` and `f` targets of SM10x and SM110" } else { "sm_90a" }
    }

    pub(crate) fn is_on(self, arch: Arch) -> bool {
        match self {
            Self::Tcgen05 => arch.suffix != Suffix::None && [10, 11].contains(&arch.family()),
            Self::Wgmma => arch == Arch { number: 90, suffix: Suffix::Specific },
        }
    }

    /// What an atom of CUTLASS's, or a function of libcu++'s `ptx` namespace, is built on.
    pub(super) fn of_name(namespace: Option<&str>, name: &str) -> Option<Self> {
        let is_among = |atoms: &[&str]| atoms.iter().any(|pattern| matches(pattern, name));
        if is_among(&TCGEN05_ATOMS) || namespace == Some("ptx") && name.starts_with("tcgen05_") {
            Some(Self::Tcgen05)
        } else {
            is_among(&WGMMA_ATOMS).then_some(Self::Wgmma)
        }
    }

    /// The first one in a string literal as it is written, with its offset and spelling.
    pub(super) fn in_literal(literal: &str) -> Option<(Self, std::ops::Range<usize>)> {
        // Escapes keep their length, so that offsets hold.
        let assembly = literal.replace("\\n", " \n").replace("\\t", "  ");
        mnemonics(&assembly).find_map(|word| {
            let family = word.split('.').next();
            let found =
                [Self::Tcgen05, Self::Wgmma].into_iter().find(|it| family == Some(it.name()))?;
            let start = word.as_ptr().addr() - assembly.as_ptr().addr();
            Some((found, start..start + word.len()))
        })
    }
}
